//! Paths and values, in the words of a script.

use perilune_bytecode::number;
use perilune_bytecode::{Float, Type, TypeKind, Verified, format};

use super::compare::{Difference, Ways};
use super::wire::{Document, Item, Items, Kind, StoredFrame, THREAD_HEAD, lanes_of};
use crate::object::{Packed, stride};

const LONGEST_TEXT: usize = 60;

/// A step from a node to one of its parts.
#[derive(Clone, Copy)]
pub(super) enum Label<'b> {
    /// To the value at a key.
    Key(Item<'b>),
    /// To a key itself, by its place in the order of `pairs`.
    KeyAt(usize),
    Fixed(&'static str),
    /// To an item of a node, by its position.
    Item(u32, usize),
}

fn quoted(text: &[u8]) -> String {
    let more = if text.len() > LONGEST_TEXT { "..." } else { "" };
    format!(
        "{:?}{more}",
        String::from_utf8_lossy(&text[..text.len().min(LONGEST_TEXT)])
    )
}

pub(super) fn describe(document: &Document, item: Item) -> String {
    let lanes = |name: &str, bytes: &[u8]| {
        let lanes: Vec<_> = lanes_of::<16>(bytes)[..bytes.len() / 4]
            .iter()
            .map(f32::to_string)
            .collect();
        format!("{name}({})", lanes.join(", "))
    };
    match item {
        Item::Nil => "nil".into(),
        Item::Bool(truth) => truth.to_string(),
        Item::Int(int) => int.to_string(),
        // With every digit, since a desync may start in the last.
        Item::Float(bits) => format!("{:?}", number::float_from_bits(bits)),
        Item::Light(bits) => format!("light userdata {bits:#x}"),
        Item::Vector(bytes) => lanes(&format!("vec{}", bytes.len() / 4), bytes),
        Item::Transform(bytes) => lanes(["quat", "mat3", "mat4"][bytes.len() / 32], bytes),
        Item::Text(text) => quoted(text),
        Item::Count(count) | Item::Hidden(count) => count.to_string(),
        Item::Node(id) => match document
            .nodes
            .get(id as usize)
            .map(|node| (node.kind, node.items))
        {
            Some((Kind::String, text)) => quoted(text.0),
            Some((Kind::Table | Kind::Pairs, _)) => "a table".into(),
            Some((Kind::Closure, _)) => "a script function".into(),
            Some((Kind::Native | Kind::NativeClosure, _)) => "a library function".into(),
            Some((Kind::Named, _)) => "something of the host's".into(),
            Some((Kind::Thread | Kind::MainThread, _)) => "a thread".into(),
            Some((Kind::Array, _)) => "an array".into(),
            Some((Kind::Userdata | Kind::Opaque, _)) => "a userdata".into(),
            Some((Kind::Reference, _)) => "a reference".into(),
            _ => "one".into(),
        },
    }
}

/// The module of a closure, and the index of its function.
fn code_of(document: &Document, closure: Item) -> Option<(Verified, usize)> {
    let Item::Node(closure) = closure else {
        return None;
    };
    let mut items = document.items(closure, Kind::Closure).ok()?;
    let module = format::decode(
        document
            .items(items.id().ok()?, Kind::Module)
            .ok()?
            .text()
            .ok()?,
    )
    .ok()?;
    let index = items
        .small()
        .ok()
        .filter(|&index| index < module.functions.len())?;
    Some((module, index))
}

fn frame_label(document: &Document, mut items: Items, mut at: usize) -> Option<String> {
    let mut frames = Vec::new();
    while !items.is_empty() {
        let before = items;
        let frame = StoredFrame::read(&mut items).ok()?;
        frames.push((
            frame,
            Iterator::count(Items(&before.0[..before.0.len() - items.0.len()])),
        ));
    }
    for (index, (frame, count)) in frames.iter().enumerate() {
        if let Some(rest) = at.checked_sub(*count) {
            at = rest;
            continue;
        }
        let level = frames.len() - 1 - index;
        let first_value = 7 + Iterator::count(frame.crossings) + Iterator::count(frame.varargs);
        let register = at
            .checked_sub(first_value)
            .filter(|&it| it < Iterator::count(frame.values));
        let local = register.and_then(|register| {
            let ((module, index), Item::Count(pc)) =
                (code_of(document, frame.callee)?, frame.detail)
            else {
                return None;
            };
            let mut locals = module.functions[index].debug.locals.iter();
            let local = locals.rfind(|it| {
                usize::from(it.reg.0) == register && (it.start.into()..it.end.into()).contains(&pc)
            })?;
            Some(format!("local {}", String::from_utf8_lossy(&local.name)))
        });
        let what = local.or(register.map(|register| format!("value {}", register + 1)));
        let what = what.unwrap_or_else(|| {
            ["kind", "function", "position"]
                .get(at)
                .unwrap_or(&"state")
                .to_string()
        });
        return Some(format!("(level {level}, {what})"));
    }
    None
}

fn item_label(document: &Document, id: u32, at: usize) -> Option<String> {
    let node = document.nodes.get(id as usize)?;
    let fixed = |names: &[&str]| names.get(at).map(|name| name.to_string());
    let numbered =
        |first: usize, what: &str| Some(format!("({what} {})", at.checked_sub(first)? + 1));
    match node.kind {
        Kind::Roots => fixed(&[
            "",
            "(registry)",
            "(scheduler)",
            "(metatables)",
            "(prescribed)",
            "(mods)",
            "(finalizable)",
            "(to finalize)",
            "(hook)",
            "(addresses shown)",
        ]),
        Kind::List if { document.nodes[0].items }.nth(3) == Some(Item::Node(id)) => {
            Some(format!(".{}", Packed::type_names().get(at)?))
        }
        Kind::List => Some(format!("[{}]", at + 1)),
        Kind::Array => fixed(&["(type)"; 4])
            .or(fixed(&["(length)"; 5]))
            .or_else(|| Some(format!("[{}]", at - 4))),
        Kind::Closure => fixed(&["(chunk)", "(function)"]).or_else(|| {
            let name = code_of(document, Item::Node(id)).and_then(|(module, index)| {
                module.functions[index]
                    .debug
                    .upvalue_names
                    .get(at - 2)
                    .cloned()
            });
            name.map(|name| format!("(upvalue {})", String::from_utf8_lossy(&name)))
                .or(numbered(2, "upvalue"))
        }),
        Kind::Upvalue => Some(String::new()),
        Kind::Module => fixed(&["", "(mod)", "(load)"]),
        Kind::Native | Kind::Named => fixed(&["(name)"]),
        Kind::NativeClosure => fixed(&["", "(mod)", "(load)"]).or(numbered(3, "upvalue")),
        Kind::Userdata => fixed(&["(form)", "(name)", "(data)", "(metatable)", "(values)"])
            .or(numbered(5, "value")),
        Kind::Opaque => fixed(&["(type)", "(data)"]),
        Kind::Reference => fixed(&["(target)", "(key)"]),
        Kind::Thread => fixed(&[
            "(status)",
            "(failed)",
            "(error)",
            "(resumer)",
            "(hook)",
            "(mod)",
            "(load)",
        ])
        .or_else(|| {
            let mut frames = node.items;
            frames.run(THREAD_HEAD).ok()?;
            frame_label(document, frames, at - THREAD_HEAD)
        }),
        Kind::Schedule => fixed(&[
            "(seconds)",
            "(frames)",
            "(audiences)",
            "(signals)",
            "(signals due)",
            "(turns)",
            "(scripts)",
        ])
        .or_else(|| {
            let Some(Item::Count(scripts)) = { node.items }.nth(6) else {
                return None;
            };
            let (script, part) = (
                (at - 7) / (5 + usize::from(document.is_image)),
                (at - 7) % (5 + usize::from(document.is_image)),
            );
            let part = ["", "(innermost)", "(owner)", "(budget)", "(turn)"].get(part)?;
            Some(if (script as u64) < scripts {
                format!("[{}]{part}", script + 1)
            } else {
                "(queues)".into()
            })
        }),
        _ => None,
    }
}

fn step(document: &Document, label: Label) -> String {
    match label {
        Label::Key(Item::Node(id))
            if let Ok(Items(name)) = document.items(id, Kind::String)
                && is_name(name) =>
        {
            format!(".{}", String::from_utf8_lossy(name))
        }
        Label::Key(key) => format!("[{}]", describe(document, key)),
        Label::KeyAt(position) => format!("(key {} in order)", position + 1),
        Label::Fixed(text) => text.into(),
        Label::Item(id, at) => {
            item_label(document, id, at).unwrap_or_else(|| format!("(part {})", at + 1))
        }
    }
}

fn is_name(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit())
        && text
            .iter()
            .all(|&byte| byte == b'_' || byte.is_ascii_alphanumeric())
}

/// The path to a node, and on by a `last` step, which may be in another document.
pub(super) fn path(
    document: &Document,
    ways: &Ways,
    id: u32,
    last: Option<(&Document, Label)>,
) -> String {
    /// Each step may take reading a module, and nobody reads a path through a long list.
    const MOST_STEPS: usize = 24;
    let labels: Vec<_> = std::iter::successors(ways.get(&id), |(from, _)| ways.get(from))
        .map(|&(_, label)| label)
        .collect();
    let mut text = String::new();
    for (at, &label) in labels.iter().rev().enumerate() {
        if at < MOST_STEPS || at + MOST_STEPS >= labels.len() {
            text += &step(document, label);
        } else if at == MOST_STEPS {
            text += &format!("({} more steps)", labels.len() - 2 * MOST_STEPS);
        }
    }
    text.extend(last.map(|(document, label)| step(document, label)));
    match (text.strip_prefix('.'), labels.last()) {
        (Some(rest), _) => rest.into(),
        (None, Some(Label::Item(0, 0))) => format!("_G{text}"),
        _ => text,
    }
}

/// One element of a packed array, from the bytes of all.
fn element(ty: Type, bytes: &[u8], byte: usize) -> Option<(usize, String)> {
    use TypeKind::*;
    let size = match ty.kind {
        U8 | I8 | Boolean => 1,
        I16 | U16 => 2,
        Int | Float => size_of::<self::Float>(),
        _ => 4 * stride(ty),
    };
    let (index, mut word) = (byte / size, [0; 8]);
    let bytes = bytes.get(index * size..)?.get(..size)?;
    word[..size.min(8)].copy_from_slice(&bytes[..size.min(8)]);
    let (word, unused) = (u64::from_le_bytes(word), 64 - 8 * size.min(8));
    let text = match ty.kind {
        Boolean => (word != 0).to_string(),
        U8 | U16 | U32 => word.to_string(),
        I8 | I16 | I32 | Int => ((word << unused).cast_signed() >> unused).to_string(),
        Float => format!("{:?}", number::float_from_bits(word)),
        _ => format!("{:?}", &lanes_of::<16>(bytes)[..size / 4]),
    };
    Some((index, text))
}

/// The difference between two texts at a step from a node, which may be elements or code.
pub(super) fn of_bytes(
    document: &Document,
    ways: &Ways,
    (id, label): (u32, Label),
    bytes: [&[u8]; 2],
    shown: [String; 2],
) -> Difference {
    let byte = bytes[0]
        .iter()
        .zip(bytes[1])
        .take_while(|(a, b)| a == b)
        .count();
    let kind = document
        .items(id, Kind::Array)
        .and_then(|mut items| items.small::<usize>())
        .ok()
        .and_then(|it| TypeKind::ALL.get(it));
    let elements = kind.map(|&kind| {
        bytes.map(|bytes| {
            element(
                Type {
                    kind,
                    depth: 0,
                    is_optional: false,
                },
                bytes,
                byte,
            )
        })
    });
    if let Some([Some((index, first)), Some((_, second))]) = elements {
        let path = format!("{}[{}]", path(document, ways, id, None), index + 1);
        return Difference {
            path,
            first,
            second,
        };
    }
    let [first, second] = match bytes.map(format::decode) {
        [Ok(a), Ok(b)] if a.source == b.source => [
            format!(
                "the code of {}",
                quoted(a.source.as_deref().unwrap_or_default())
            ),
            "other code".into(),
        ],
        [Ok(a), Ok(b)] => [a, b].map(|module| {
            format!(
                "the chunk {}",
                quoted(module.source.as_deref().unwrap_or_default())
            )
        }),
        _ if bytes.iter().all(|it| {
            it.iter()
                .all(|byte| byte.is_ascii_graphic() || *byte == b' ')
        }) =>
        {
            shown
        }
        _ => bytes.map(|it| {
            format!(
                "{:02x?} from byte {byte}",
                &it[byte..it.len().min(byte + 8)]
            )
        }),
    };
    Difference {
        path: path(document, ways, id, Some((document, label))),
        first,
        second,
    }
}
