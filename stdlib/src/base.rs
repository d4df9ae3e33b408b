//! The basic functions, manual §6.1.

mod collector;
pub(crate) mod loaders;
pub(crate) mod warning;

use perilune_vm::library::*;
use perilune_vm::{
    Error, Flow, Int, Intrinsic, Native, Result, Scope, Str, Table, Value, builtins, native, steps,
};

use crate::io::write;
use crate::support::{join, metatable_arg, push_args, to_int};

pub(crate) static FUNCTIONS: &[Native] = &[
    Intrinsic::Assert.of(native!("assert", assert)),
    native!("collectgarbage", collector::collect_garbage),
    native!("dofile", loaders::do_file),
    native!("error", error),
    Intrinsic::GetMetatable.of(native!("getmetatable", get_metatable)),
    Intrinsic::Ipairs.of(native!("ipairs", ipairs)),
    native!("load", loaders::load),
    native!("loadfile", loaders::load_file),
    Intrinsic::Pairs.of(native!("pairs", pairs)),
    native!("print", write::print),
    Intrinsic::RawEqual.of(native!("rawequal", raw_equal)),
    Intrinsic::RawGet.of(native!("rawget", raw_get)),
    native!("rawlen", raw_len),
    Intrinsic::RawSet.of(native!("rawset", raw_set)),
    Intrinsic::Select.of(native!("select", select)),
    Intrinsic::SetMetatable.of(native!("setmetatable", set_metatable)),
    native!("tonumber", to_number),
    native!("tostring", to_string),
    Intrinsic::Type.of(native!("type", type_name)),
    native!("warn", warning::warn),
];

pub(crate) fn open<'s>(cx: &Scope<'s>) -> Result<Table<'s>> {
    let globals = cx.globals();
    cx.add_functions(globals, FUNCTIONS)?;
    globals.set_field(cx, "next", &builtins::NEXT)?;
    globals.set_field(cx, "pcall", &builtins::PCALL)?;
    globals.set_field(cx, "xpcall", &builtins::XPCALL)?;
    globals.set_field(cx, "_VERSION", "Lua 5.4")?;
    warning::install(cx)?;
    Ok(globals)
}

/// The error for `value`, which gains the position of `level` if it is a string.
fn raise<'s>(cx: &Scope<'s>, value: Value<'s>, level: Int) -> Error {
    match (value, usize::try_from(level)) {
        (Value::Str(text), Ok(level @ 1..)) => join(cx, &[&cx.location(level), &text])
            .map_or_else(|error| error, |message| cx.throw(message.into())),
        _ => cx.throw(value),
    }
}

fn assert<'s>(cx: &Scope<'s>, condition: Value<'s>) -> Result<()> {
    if condition.is_truthy() {
        push_args(cx, 1)
    } else if cx.arg_count() > 1 {
        Err(raise(cx, cx.arg(2), 1))
    } else {
        Err(cx.error("assertion failed!"))
    }
}

fn error(cx: &Scope<'_>, (): ()) -> Result<()> {
    let level: Option<Int> = cx.check(2)?;
    Err(raise(cx, cx.arg(1), level.unwrap_or(1)))
}

fn get_metatable<'s>(cx: &Scope<'s>, value: Value<'s>) -> Result<Value<'s>> {
    Ok(match cx.metafield(value, "__metatable") {
        Value::Nil => cx.metatable(value).map_or(Value::Nil, Value::Table),
        disguise => disguise,
    })
}

fn set_metatable<'s>(cx: &Scope<'s>, table: Table<'s>) -> Result<Table<'s>> {
    let metatable = metatable_arg(cx, 2)?;
    if table.has_metatable() && !cx.metafield(table.into(), "__metatable").is_nil() {
        return Err(cx.error("cannot change a protected metatable"));
    }
    cx.set_metatable(table.into(), metatable)?;
    Ok(table)
}

fn ipairs<'s>(cx: &Scope<'s>, object: Value<'s>) -> Result<Flow> {
    cx.finish((&builtins::IPAIRS_STEP, object, Value::Int(0)))
}

fn pairs<'s>(cx: &Scope<'s>, object: Value<'s>) -> Result<Flow> {
    match cx.metafield(object, "__pairs") {
        Value::Nil => cx.finish((&builtins::NEXT, object, Value::Nil)),
        handler => cx.call_then(handler, object, &AFTER_PAIRS),
    }
}

pub(crate) static AFTER_PAIRS: Native = Native::new("pairs.after", |cx| {
    cx.truncate_pushed(cx.pushed_count().min(3));
    cx.finish(&[Value::Nil; 3][cx.pushed_count()..])
});

fn raw_equal<'s>(cx: &Scope<'s>, (a, b): (Value<'s>, Value<'s>)) -> Result<bool> {
    if let (Value::Str(a), Value::Str(b)) = (a, b) {
        cx.charge(steps::comparison(a.len().min(b.len())))?;
    }
    Ok(a == b)
}

fn raw_get<'s>(cx: &Scope<'s>, (table, key): (Table<'s>, Value<'s>)) -> Result<Value<'s>> {
    table.get(cx, key)
}

fn raw_len(cx: &Scope<'_>, (): ()) -> Result<usize> {
    match cx.arg(1) {
        Value::Table(table) => Ok(table.raw_len()),
        Value::Str(text) => Ok(text.len()),
        _ => Err(cx.type_error(1, "table or string")),
    }
}

fn raw_set<'s>(
    cx: &Scope<'s>,
    (table, key, value): (Table<'s>, Value<'s>, Value<'s>),
) -> Result<Table<'s>> {
    table.set(cx, key, value)?;
    Ok(table)
}

fn select(cx: &Scope<'_>, (): ()) -> Result<()> {
    let count = to_int(cx.arg_count()) - 1;
    if matches!(cx.arg(1), Value::Str(text) if text.starts_with(b"#")) {
        return cx.push(count);
    }
    let index: Int = cx.check(1)?;
    let skipped = if index < 0 {
        count + index
    } else {
        (index - 1).min(count)
    };
    let skipped = usize::try_from(skipped).map_err(|_| cx.arg_error(1, "index out of range"))?;
    push_args(cx, skipped + 2)
}

fn to_number(cx: &Scope<'_>, (): ()) -> Result<()> {
    cx.charged(cx.arg(1))?;
    let Some(base) = cx.check::<Option<Int>>(2)? else {
        return cx.push(cx.check::<Value>(1)?.to_number());
    };
    let Value::Str(text) = cx.arg(1) else {
        return Err(cx.type_error(1, "string"));
    };
    match u8::try_from(base) {
        Ok(base @ 2..=36) => cx.push(parse_in_base(&text, base)),
        _ => Err(cx.arg_error(2, "base out of range")),
    }
}

/// Reads a signed integer between white space, wrapping on overflow.
fn parse_in_base(text: &[u8], base: u8) -> Option<Int> {
    let is_visible = |byte: &u8| !matches!(byte, b' ' | b'\t'..=b'\r');
    let text = &text[text.iter().position(is_visible)?..=text.iter().rposition(is_visible)?];
    let (sign, digits) = match text {
        [b'-', digits @ ..] => (-1, digits),
        [b'+', digits @ ..] | digits => (1, digits),
    };
    let magnitude = digits.iter().try_fold(0, |sum: Int, &byte| {
        let digit = char::from(byte).to_digit(base.into())?;
        Some(sum.wrapping_mul(base.into()).wrapping_add(digit as Int))
    })?;
    (!digits.is_empty()).then(|| magnitude.wrapping_mul(sign))
}

fn to_string<'s>(cx: &Scope<'s>, value: Value<'s>) -> Result<Str<'s>> {
    cx.to_str(value)
}

fn type_name<'s>(_: &Scope<'s>, value: Value<'s>) -> Result<&'static str> {
    Ok(value.type_name())
}
