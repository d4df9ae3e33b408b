//! Values as text. Nothing here runs a metamethod.

use perilune_bytecode::number::{self, Number};
use perilune_vm::library::*;

use crate::{Array, Error, Scope, Table, Value};

pub const LANE_NAMES: [&str; 4] = ["x", "y", "z", "w"];
/// How many bytes of a string are shown inside another value, in a list, and when it is asked for.
const GLIMPSE: usize = 32;
pub const LINE: usize = 200;
pub const WHOLE: usize = 1 << 20;
/// How many of a table's entries stand in its own line.
const PREVIEW: usize = 6;

const KEYWORDS: &str = "and break do else elseif end false for function goto if in local nil not or repeat return then true until while";

pub fn is_name(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit())
        && text.len() <= LINE
        && text
            .iter()
            .all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !KEYWORDS.split(' ').any(|word| word.as_bytes() == text)
}

pub fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// A literal, which ends in its length if it is cut short.
fn quoted(bytes: &[u8], most: usize) -> String {
    let mut text = String::from('"');
    for chunk in bytes[..bytes.len().min(most)].utf8_chunks() {
        for letter in chunk.valid().chars() {
            match letter {
                '"' | '\\' | '\n' | '\r' | '\t' => text.extend(letter.escape_default()),
                _ if letter.is_control() => text.extend(letter.escape_unicode()),
                _ => text.push(letter),
            }
        }
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02X}")));
    }
    match bytes.len() > most {
        true => format!("{text}\"... ({} bytes)", bytes.len()),
        false => text + "\"",
    }
}

fn numeral(value: Number) -> String {
    let mut text = Vec::new();
    number::write(value, &mut text);
    lossy(&text)
}

/// The components of a vector, a quaternion or a matrix.
pub fn lanes(value: Value<'_>) -> Option<Vec<f32>> {
    Some(match value {
        Value::Vec2(it) => it.to_array().into(),
        Value::Vec3(it) => it.to_array().into(),
        Value::Vec4(it) => it.to_array().into(),
        Value::Quat(it) => it.lanes().into(),
        Value::Mat3(it) => it.lanes().into(),
        Value::Mat4(it) => it.lanes().into(),
        _ => return None,
    })
}

/// Its type as an annotation has it, or as its metatable names it.
pub fn type_name<'s>(cx: &Scope<'s>, value: Value<'s>) -> String {
    match (value, cx.metafield(value, "__name")) {
        (Value::Table(table), _) if table.as_record(cx).is_some() => "record".into(),
        (Value::Table(table), _) if let Some(record) = table.record(cx) => lossy(&record.name(cx)),
        (Value::Array(array), _) => {
            format!("[{}]", lossy(&array.kind_name(cx).unwrap_or_default()))
        }
        (Value::Table(_) | Value::Userdata(_) | Value::Opaque(_), Value::Str(name))
            if name.len() <= LINE =>
        {
            lossy(&name)
        }
        _ => value.type_name().into(),
    }
}

/// How a table's key is written in a constructor.
pub fn key<'s>(cx: &Scope<'s>, key: Value<'s>) -> String {
    match key {
        Value::Str(name) if is_name(&name) => lossy(&name),
        Value::Table(_) | Value::Array(_) | Value::Function(_) | Value::Thread(_) => {
            format!(
                "[{}: {:#x}]",
                type_name(cx, key),
                key.address().unwrap_or(0)
            )
        }
        _ => format!("[{}]", brief(cx, key, LINE)),
    }
}

/// Without what it contains.
fn brief<'s>(cx: &Scope<'s>, value: Value<'s>, most: usize) -> String {
    let kind = type_name(cx, value);
    match value {
        Value::Nil => kind,
        Value::Bool(truth) => truth.to_string(),
        Value::Int(number) => numeral(Number::Int(number)),
        Value::Float(number) => numeral(Number::Float(number)),
        Value::Str(text) => quoted(&text, most),
        _ if let Some(lanes) = lanes(value) => {
            let lanes: Vec<_> = lanes
                .iter()
                .map(|lane| format!("{lane:?}").replace("NaN", "nan"))
                .collect();
            let lanes: Vec<_> = lanes
                .iter()
                .map(|lane| lane.trim_end_matches(".0"))
                .collect();
            format!("{kind}({})", lanes.join(", "))
        }
        Value::Table(table) if let Some(record) = table.as_record(cx) => {
            format!("record {}", lossy(&record.name(cx)))
        }
        Value::Table(_) if kind == "table" => "{...}".into(),
        Value::Table(_) | Value::Array(_) => format!("{kind} {{...}}"),
        Value::Function(function) => match function.info() {
            Some(info) => format!("function ({}:{})", info.source, info.first_line),
            None => "function (native)".into(),
        },
        Value::Thread(thread) => format!("coroutine ({})", thread.status().name()),
        _ => value
            .address()
            .map_or(kind.clone(), |address| format!("{kind}: {address:#x}")),
    }
}

fn braced(head: &str, mut parts: Vec<String>) -> String {
    if let Some(last) = parts.get_mut(PREVIEW) {
        *last = "...".into();
    }
    format!("{head}{{{}}}", parts.join(", "))
}

fn table<'s>(cx: &Scope<'s>, table: Table<'s>) -> String {
    let (mut parts, mut last) = (Vec::new(), Value::Nil);
    while parts.len() <= PREVIEW
        && let Ok(Some((next, value))) = table.next(cx, last)
    {
        let text = brief(cx, value, GLIMPSE);
        let is_item = matches!(next, Value::Int(index) if index as usize == parts.len() + 1);
        parts.push(if is_item {
            text
        } else {
            format!("{} = {text}", key(cx, next))
        });
        last = next;
    }
    match &*type_name(cx, table.into()) {
        "table" => braced("", parts),
        name => braced(&format!("{name} "), parts),
    }
}

fn array<'s>(cx: &Scope<'s>, array: Array<'s>) -> String {
    let elements = (0..array.len().min(PREVIEW + 1)).map_while(|index| array.get(cx, index).ok());
    let head = format!("{} ({}) ", type_name(cx, array.into()), array.len());
    braced(&head, elements.map(|it| brief(cx, it, GLIMPSE)).collect())
}

/// One line, with at most `most` bytes of a string.
pub fn value<'s>(cx: &Scope<'s>, value: Value<'s>, most: usize) -> String {
    match value {
        Value::Table(it) if it.as_record(cx).is_none() => table(cx, it),
        Value::Array(it) => array(cx, it),
        Value::Ref(it) => match it.referent(cx) {
            Some(Referent::Variable(value)) => format!("ref to {}", brief(cx, value, GLIMPSE)),
            Some(Referent::Element(object, name)) => {
                format!("ref to {} of {}", key(cx, name), brief(cx, object, GLIMPSE))
            }
            None => "ref".into(),
        },
        _ => brief(cx, value, most),
    }
}

/// Strings stand as they are.
pub fn for_log<'s>(cx: &Scope<'s>, values: &[Value<'s>]) -> String {
    let texts = values.iter().map(|&it| match it {
        Value::Str(text) => lossy(&text[..text.len().min(WHOLE)]),
        _ => value(cx, it, LINE),
    });
    texts.collect::<Vec<_>>().join(", ")
}

pub fn error(cx: &Scope<'_>, error: &Error) -> String {
    match error.to_value(cx) {
        Ok(thrown) => for_log(cx, &[thrown]),
        Err(_) => lossy(error.message()),
    }
}
