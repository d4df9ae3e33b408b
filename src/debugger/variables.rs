//! What a client can unfold, and the places that it can set.

use perilune_vm::library::*;

use super::describe::{self, LANE_NAMES, lossy};
use super::evaluate::{Level, upvalues};
use crate::glam::{Vec2, Vec3A, Vec4};
use crate::{Array, Error, Float, Function, Int, Result, Scope, Table, Value};

/// Where a value is kept.
#[derive(Clone)]
pub enum Place<'s> {
    Local(Level<'s>, Int),
    Upvalue(Function<'s>, usize),
    Entry(Table<'s>, Value<'s>),
    Element(Array<'s>, usize),
    /// Of the vector in another place.
    Lane(Box<Place<'s>>, usize),
    /// Nowhere that can be set.
    Fixed(Value<'s>),
}

impl<'s> Place<'s> {
    pub fn get(&self, cx: &Scope<'s>) -> Value<'s> {
        let value = match *self {
            Place::Local(level, index) => {
                level.thread.local(cx, level.number, index).map(|it| it.1)
            }
            Place::Upvalue(function, index) => function.upvalue(cx, index),
            Place::Entry(table, key) => table.get(cx, key).ok(),
            Place::Element(array, index) => array.get(cx, index).ok(),
            Place::Lane(ref whole, index) => describe::lanes(whole.get(cx))
                .and_then(|lanes| Some(Value::Float(*lanes.get(index)? as Float))),
            Place::Fixed(value) => Some(value),
        };
        value.unwrap_or_default()
    }

    pub fn set(&self, cx: &Scope<'s>, value: Value<'s>) -> Result<()> {
        let is_set = match *self {
            Place::Local(level, index) => level
                .thread
                .set_local(cx, level.number, index, value)
                .is_some(),
            Place::Upvalue(function, index) => function.set_upvalue(cx, index, value),
            Place::Entry(table, key) => return table.set(cx, key, value),
            Place::Element(array, index) => return array.set(cx, index, value),
            Place::Lane(ref whole, index) => {
                let number = value
                    .to_float()
                    .ok_or_else(|| Error::runtime("a lane must be a number"))?;
                let vector = whole.get(cx);
                let mut lanes = describe::lanes(vector).unwrap_or_default();
                if let Some(lane) = lanes.get_mut(index) {
                    *lane = number as _;
                }
                return match vector {
                    Value::Vec2(_) => whole.set(cx, Value::Vec2(Vec2::from_slice(&lanes))),
                    Value::Vec3(_) => whole.set(cx, Value::Vec3(Vec3A::from_slice(&lanes))),
                    Value::Vec4(_) => whole.set(cx, Value::Vec4(Vec4::from_slice(&lanes))),
                    _ => Err(Error::runtime(format!(
                        "a {} can only be set whole",
                        vector.type_name()
                    ))),
                };
            }
            Place::Fixed(_) => false,
        };
        (is_set.then_some(())).ok_or_else(|| Error::runtime("this cannot be set"))
    }
}

#[derive(Clone)]
pub enum Contents<'s> {
    Locals(Level<'s>),
    Upvalues(Function<'s>),
    /// A value, and where it was found.
    Parts(Value<'s>, Place<'s>),
}

pub type Named<'s> = Vec<(String, Place<'s>)>;

/// Marks each variable that a later one hides.
fn unshadowed<'s>(variables: Vec<(Vec<u8>, Place<'s>)>) -> Named<'s> {
    let named = variables.iter().enumerate().map(|(at, (name, place))| {
        let hiders = variables[at + 1..]
            .iter()
            .filter(|later| later.0 == *name)
            .count();
        let mark = match hiders {
            0 => String::new(),
            1 => " (shadowed)".into(),
            _ => format!(" (shadowed {hiders} times)"),
        };
        (lossy(name) + &mark, place.clone())
    });
    named.collect()
}

/// A record's fields in their order, even if they are nil, and then the other keys beyond the list.
fn entries<'s>(cx: &Scope<'s>, table: Table<'s>) -> Named<'s> {
    let declared = table
        .record(cx)
        .map_or(Vec::new(), |record| record.fields(cx));
    let declared: Vec<Value> = declared.iter().map(|field| field.name.into()).collect();
    let (mut others, mut key, length) = (Vec::new(), Value::Nil, table.raw_len());
    while let Ok(Some((next, _))) = table.next(cx, key) {
        key = next;
        let is_item = matches!(key, Value::Int(index @ 1..) if index as usize <= length);
        if !is_item && !declared.contains(&key) {
            others.push(key);
        }
    }
    let order = |key: &Value<'s>| match *key {
        Value::Int(index) => (0, index, &[][..]),
        Value::Str(text) => (1, 0, text.as_bytes()),
        _ => (2, 0, &[][..]),
    };
    others.sort_by_key(order);
    let keys = declared.into_iter().chain(others);
    keys.map(|key| (describe::key(cx, key), Place::Entry(table, key)))
        .collect()
}

impl<'s> Contents<'s> {
    /// `None` if the value has no parts.
    pub fn of(cx: &Scope<'s>, value: Value<'s>, place: &Place<'s>) -> Option<Contents<'s>> {
        let has_parts = match value {
            Value::Function(function) => {
                return (!upvalues(function).is_empty()).then_some(Contents::Upvalues(function));
            }
            Value::Table(_) | Value::Array(_) | Value::Ref(_) => true,
            Value::Userdata(_) | Value::Opaque(_) => cx.metatable(value).is_some(),
            _ => describe::lanes(value).is_some(),
        };
        has_parts.then(|| Contents::Parts(value, place.clone()))
    }

    /// How many parts go by their positions.
    pub fn length(&self) -> usize {
        match *self {
            Contents::Parts(Value::Table(table), _) => table.raw_len(),
            Contents::Parts(Value::Array(array), _) => array.len(),
            _ => 0,
        }
    }

    /// One of those, counting from 0.
    pub fn item(&self, index: usize) -> Option<(String, Place<'s>)> {
        let place = match *self {
            _ if index >= self.length() => return None,
            Contents::Parts(Value::Table(table), _) => {
                Place::Entry(table, Value::Int(index as Int + 1))
            }
            Contents::Parts(Value::Array(array), _) => Place::Element(array, index),
            _ => return None,
        };
        Some((format!("[{}]", index + 1), place))
    }

    /// The other parts.
    pub fn named(&self, cx: &Scope<'s>) -> Named<'s> {
        let fixed = |name: &str, value| (name.to_owned(), Place::Fixed(value));
        match *self {
            Contents::Locals(level) => {
                let varargs = (1..).zip(level.varargs(cx));
                let varargs = varargs
                    .map(|(number, _)| (format!("...[{number}]"), Place::Local(level, -number)));
                unshadowed(level.locals(cx))
                    .into_iter()
                    .chain(varargs)
                    .collect()
            }
            Contents::Upvalues(function) => unshadowed(
                upvalues(function)
                    .into_iter()
                    .filter(|it| it.0 != b"_ENV")
                    .collect(),
            ),
            Contents::Parts(value, ref place) if let Some(lanes) = describe::lanes(value) => {
                let rows = if lanes.len() > 4 {
                    lanes.len().isqrt()
                } else {
                    0
                };
                let name = |index: usize| match index.checked_div(rows) {
                    Some(column) => {
                        format!("{}_axis.{}", LANE_NAMES[column], LANE_NAMES[index % rows])
                    }
                    None => LANE_NAMES[index].into(),
                };
                (0..lanes.len())
                    .map(|at| (name(at), Place::Lane(Box::new(place.clone()), at)))
                    .collect()
            }
            Contents::Parts(Value::Ref(reference), _) => match reference.referent(cx) {
                Some(Referent::Variable(value)) => vec![fixed("value", value)],
                Some(Referent::Element(object, key)) => {
                    vec![fixed("object", object), fixed("key", key)]
                }
                None => Vec::new(),
            },
            Contents::Parts(Value::Array(_), _) => Vec::new(),
            Contents::Parts(value, _) => {
                let (mut parts, is_instance) = match value {
                    Value::Table(table) => (entries(cx, table), table.record(cx).is_some()),
                    _ => (Vec::new(), false),
                };
                let metatable = cx.metatable(value).filter(|_| !is_instance);
                parts.extend(metatable.map(|it| fixed("(metatable)", it.into())));
                parts
            }
        }
    }
}
