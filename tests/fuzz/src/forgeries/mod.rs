//! Images that have been tampered with, item by item, and a VM that loads and runs them.

use std::collections::HashMap;

use fastrand::Rng;
use perilune::mods::{Manifest, Mods};
use perilune::{Function, Libraries, Lua, Result, load};
use perilune_vm::seal;

const HEADER_BYTES: usize = 20;
const MOD: &str =
    "local calls = 0 return function(f, ...) calls = calls + 1 return f(...), calls end";
const CENSUS: &str = "
    local values, keys = setmetatable({}, { __mode = 'v' }), setmetatable({}, { __mode = 'k' })
    ballast = { values, keys }
    for i = 3, 33000 do ballast[i] = false end
    for i = 1, 20 do values[i] = setmetatable({}, { __gc = i % 2 == 0 and print or nil }) keys[values[i]] = {} end
    for turn = 1, ... do
      local garbage, key = setmetatable({}, { __mode = 'k' }), {}
      collectgarbage 'step'
      garbage[1], garbage[values[turn] or 2], key[1] = &keys[key], {}, setmetatable({ values[20] }, getmetatable(values))
    end";
/// Enough for one to reach its last stage.
pub const MOST_TURNS: u8 = 19;
const NODE_KINDS: u8 = 23;

/// Its scripts cannot reach the system.
fn new_vm(is_deterministic: bool) -> (Lua, Mods) {
    let libraries = Libraries::all() - Libraries::IO - Libraries::OS - Libraries::DEBUG;
    let builder = Lua::builder()
        .libraries(libraries)
        .deterministic(is_deterministic);
    let (mut lua, mut mods) = (builder.build().unwrap(), Mods::new());
    lua.set_output(std::io::sink()).unwrap();
    lua.exec("dofile, loadfile, package.loadlib, package.searchpath, package.searchers = nil, nil, nil, nil, { package.searchers[1] }", "=setup").unwrap();
    mods.add(
        Manifest::new("guest", "1"),
        HashMap::from([("main.lua".into(), MOD.into())]),
    )
    .unwrap();
    assert!(lua.scope(|cx| mods.load(cx)).is_empty());
    lua.set_memory_limit(Some(32 << 20));
    (lua, mods)
}

/// With `turns`, a census has taken that many.
pub fn seed(turns: u8) -> Vec<u8> {
    let (mut lua, mods) = new_vm(true);
    let started: Result<()> = lua.scope(|cx| {
        let arguments = (
            cx.scheduler().library()?,
            mods.get("guest").unwrap().exports(cx)?,
        );
        load(cx, include_str!("seed.lua"), "=seed")?.call::<()>(cx, arguments)?;
        cx.scheduler().set_frame_budget(Some(500));
        cx.scheduler()
            .update(0.1)
            .map(|errors| assert!(errors.is_empty()))
    });
    started.unwrap();
    if turns > 0 {
        lua.scope(|cx| load(cx, CENSUS, "=census")?.call::<()>(cx, turns))
            .unwrap();
    }
    lua.save_image().unwrap()
}

/// `None` if the image is refused, which must leave the VM as it was.
pub fn run(image: &[u8]) -> Option<Result<()>> {
    let (mut lua, _mods) = new_vm(!image.len().is_multiple_of(3));
    let before = lua.checksum().unwrap();
    lua.set_step_limit(Some(200_000));
    if lua.load_image(image).is_err() {
        assert_eq!(lua.checksum().unwrap(), before);
        return None;
    }
    lua.save_image().ok();
    let outcome = lua.scope(|cx| {
        (0..3).try_for_each(|_| cx.collect_step(0).map(drop))?;
        cx.collect()?;
        cx.scheduler().set_frame_budget(Some(2000));
        (0..4).try_for_each(|_| cx.scheduler().update(0.6).map(drop))?;
        cx.global::<Function>("go")?
            .call::<()>(cx, ())
            .and(cx.collect())
    });
    if let Ok(later) = lua.save_image() {
        perilune::first_difference(image, &later).ok();
    }
    Some(outcome)
}

struct Node {
    /// Its kind, and any address.
    head: Vec<u8>,
    items: Vec<Vec<u8>>,
}

fn read_number(rest: &mut &[u8]) -> Option<usize> {
    let length = rest.iter().take(9).position(|&byte| byte < 0x80)? + 1;
    Some(
        rest.split_off(..length)?
            .iter()
            .rfold(0, |number, &byte| number << 7 | usize::from(byte & 0x7f)),
    )
}

fn write_number(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn read_item(rest: &mut &[u8]) -> Option<Vec<u8>> {
    let start = *rest;
    let length = match rest.split_off_first()? {
        3 => size_of::<perilune::Float>(),
        4 | 7 | 0x7f | 0xbf | 0xff => read_number(rest).map_or(0, |_| 0),
        5 | 6 | 8 => read_number(rest).unwrap_or(0),
        _ => 0,
    };
    *rest = rest.get(length..).unwrap_or_default();
    Some(start[..start.len() - rest.len()].into())
}

fn read_node(rest: &mut &[u8]) -> Option<Node> {
    let start = *rest;
    if *rest.split_off_first()? >= 0x80 {
        read_number(rest)?;
    }
    let head = start[..start.len() - rest.len()].into();
    let length = read_number(rest)?;
    let mut body = rest.split_off(..length)?;
    Some(Node {
        head,
        items: std::iter::from_fn(|| read_item(&mut body)).collect(),
    })
}

/// Each kind of node is as likely as another, though most are strings and natives.
fn pick(nodes: &[Node], random: &mut Rng) -> usize {
    const THREAD: u8 = 18;
    const CENSUS: u8 = 22;
    let has_census = nodes[nodes.len() - 2].head[0] == CENSUS;
    let kind = match random.u8(..3) {
        0 => THREAD,
        1 if has_census => CENSUS,
        _ => random.u8(..NODE_KINDS),
    };
    let of_kind: Vec<_> = (0..nodes.len())
        .filter(|&at| nodes[at].head[0] & 0x7f == kind)
        .collect();
    random
        .choice(of_kind)
        .unwrap_or_else(|| random.usize(..nodes.len()))
}

fn change(nodes: &mut [Node], random: &mut Rng) {
    let (at, other) = (pick(nodes, random), pick(nodes, random));
    let (borrowed, mut reference) = (random.choice(&nodes[other].items).cloned(), vec![7]);
    write_number(other, &mut reference);
    let Node { head, items } = &mut nodes[at];
    if items.is_empty() {
        return items.extend(borrowed);
    }
    let (mut position, second) = (random.usize(..items.len()), random.usize(..items.len()));
    let mut next_with = |wanted: fn(u8) -> bool| {
        position = (position..items.len())
            .find(|&at| wanted(items[at][0]))
            .unwrap_or(position);
        position
    };
    match random.u8(..16) {
        0..4 => {
            let at = next_with(|tag| tag == 7);
            items[at] = reference
        }
        4..8 => {
            let at = next_with(|tag| tag >= 0x40);
            *items[at].last_mut().unwrap() = items[at]
                .last()
                .unwrap()
                .wrapping_add_signed(random.i8(-2..3));
        }
        8 => {
            let at = next_with(|tag| tag >= 0x40);
            items[at] = vec![items[at][0] | 0x3f];
            write_number(usize::MAX >> random.u32(..usize::BITS), &mut items[at])
        }
        9 => items[position] = vec![random.u8(..3)],
        10 => items[position] = borrowed.unwrap_or(reference),
        11 => items.swap(position, second),
        // A list changes along with its count.
        12 => {
            let at = next_with(|tag| (0x40..0x7e).contains(&tag));
            items[at][0] = items[at][0].wrapping_add(1);
            (0..random.u8(1..4)).for_each(|_| items.insert(at + 1, items[second].clone()));
        }
        13 => {
            let at = next_with(|tag| (0x41..0x7f).contains(&tag));
            items[at][0] = items[at][0].wrapping_sub(1);
            items.drain(at + 1..items.len().min(at + random.usize(2..5)));
        }
        14 => {
            let byte = random.usize(..items[position].len());
            items[position][byte] = random.u8(..)
        }
        _ if random.bool() => drop(items.drain(position.min(second)..position.max(second))),
        _ => head[0] = head[0] & 0x80 | random.u8(..NODE_KINDS),
    }
}

/// Another image, whose header is right.
pub fn mutate(image: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut rest = image.get(HEADER_BYTES..).unwrap_or_default();
    let mut nodes: Vec<_> = std::iter::from_fn(|| read_node(&mut rest)).collect();
    if nodes.len() < 10 {
        return seed(if random.bool() {
            0
        } else {
            random.u8(..=MOST_TURNS)
        });
    }
    (0..random.u8(1..3)).for_each(|_| change(&mut nodes, random));
    let mut out = image[..HEADER_BYTES].to_vec();
    for Node { head, items } in nodes {
        out.extend(head);
        write_number(items.iter().map(Vec::len).sum(), &mut out);
        out.extend(items.concat());
    }
    seal(&mut out);
    out
}
