//! `screen` and `input`, the libraries that the playground adds.

use perilune::{Result, Scope, glam::Vec2};

use crate::page;

const SIZE: Vec2 = Vec2::new(480.0, 320.0);

type Colour<'s> = Option<&'s str>;

fn draw(cx: &Scope<'_>, colour: Colour<'_>, shape: impl FnOnce()) -> Result<()> {
    let colour = colour.unwrap_or("white");
    let drawn = page::set_colour(colour).then(shape);
    drawn.ok_or_else(|| cx.error(format!("'{colour}' is no colour")))
}

pub fn open(cx: &Scope<'_>) -> Result<()> {
    let clear = cx.create_function(|cx, colour: &str| {
        draw(cx, Some(colour), || page::rect(0.0, 0.0, SIZE.x, SIZE.y))
    })?;
    let rect = cx.create_function(|cx, (at, size, colour): (Vec2, Vec2, Colour)| {
        draw(cx, colour, || page::rect(at.x, at.y, size.x, size.y))
    })?;
    let circle = cx.create_function(|cx, (at, radius, colour): (Vec2, f32, Colour)| {
        draw(cx, colour, || page::circle(at.x, at.y, radius.max(0.0)))
    })?;
    let line = cx.create_function(|cx, (from, to, colour): (Vec2, Vec2, Colour)| {
        draw(cx, colour, || page::line(from.x, from.y, to.x, to.y))
    })?;
    let text = cx.create_function(|cx, (at, text, colour): (Vec2, &[u8], Colour)| {
        draw(cx, colour, || page::text(at, text))
    })?;
    let down = cx.create_function(|_, key: &str| Ok(page::is_down(key)))?;
    let pointer = cx.create_function(|_, ()| Ok(page::pointer()))?;
    let functions = [
        ("screen.clear", clear),
        ("screen.rect", rect),
        ("screen.circle", circle),
        ("screen.line", line),
        ("screen.text", text),
        ("input.down", down),
        ("input.pointer", pointer),
    ];
    for (name, function) in functions {
        cx.set_global(name, function)?;
    }
    cx.set_global("screen.size", SIZE)
}
