//! The tables and arrays of a save in the order of their contents, and the path to each.

use std::iter::successors;

use perilune_vm::library::*;
use perilune_vm::{Error, ErrorKind, Result, Scope, Table, Value};

use crate::support::to_int;

/// A long path shows this many steps at each end.
const STEPS_AT_AN_END: usize = 12;
/// A message shows this much of a name or key.
const SHOWN_BYTES: usize = 60;

/// Where a value is. The numbers are positions in the queue.
#[derive(Clone, Copy)]
pub(super) enum Route<'s> {
    Root,
    Field(usize, Value<'s>),
    Key(usize),
    Metatable(usize),
}

impl Route<'_> {
    pub fn item(holder: usize, key: usize) -> Self {
        Route::Field(holder, Value::Int(to_int(key)))
    }

    fn holder(self) -> Option<usize> {
        match self {
            Route::Root => None,
            Route::Field(holder, _) | Route::Key(holder) | Route::Metatable(holder) => Some(holder),
        }
    }
}

/// Where a container first appeared. Its holder is earlier in the queue.
struct Origin {
    holder: Option<usize>,
    is_field: bool,
}

pub(super) struct Queue<'s> {
    /// "save" or "load", for errors.
    verb: &'static str,
    containers: Table<'s>,
    /// The key of each container that is a field; false for the others.
    keys: Table<'s>,
    origins: Vec<Origin>,
}

impl<'s> Queue<'s> {
    pub fn new(cx: &Scope<'s>, verb: &'static str) -> Result<Self> {
        Ok(Self {
            verb,
            containers: cx.table()?,
            keys: cx.table()?,
            origins: Vec::new(),
        })
    }

    pub fn len(&self) -> usize {
        self.origins.len()
    }

    pub fn push(&mut self, cx: &Scope<'_>, container: Value<'_>, place: Route<'_>) -> Result<()> {
        let (key, is_field) = match place {
            Route::Field(_, key) => (key, true),
            _ => (Value::Bool(false), false),
        };
        self.origins.try_reserve(1)?;
        self.origins.push(Origin {
            holder: place.holder(),
            is_field,
        });
        self.containers.set(cx, self.len(), container)?;
        self.keys.set(cx, self.len(), key)
    }

    pub fn get<'n>(&self, cx: &Scope<'n>, position: usize) -> Result<Value<'n>>
    where
        's: 'n,
    {
        self.containers.get(cx, position + 1)
    }

    /// Where the container at a position first appeared.
    pub fn place_of<'n>(&self, cx: &Scope<'n>, position: usize) -> Result<Route<'n>>
    where
        's: 'n,
    {
        let Origin { holder, is_field } = self.origins[position];
        Ok(match holder {
            None => Route::Root,
            Some(holder) if is_field => Route::Field(holder, self.keys.get(cx, position + 1)?),
            Some(holder) => Route::Key(holder),
        })
    }

    /// "cannot save units[3].on_hit: problem".
    #[cold]
    pub fn error(&self, cx: &Scope<'_>, place: Route<'_>, problem: &str) -> Error {
        match self.path(cx, place) {
            Ok(path) => cx.error(format!("cannot {} {path}: {problem}", self.verb)),
            Err(error) => error,
        }
    }

    /// Adds the path to the error of a store, or of a function that was called for the place.
    #[cold]
    pub fn blame(&self, cx: &Scope<'_>, place: Route<'_>, error: Error) -> Error {
        let is_text = matches!(error.to_value(cx), Ok(Value::Str(_)));
        if !is_text || !matches!(error.kind(), ErrorKind::Runtime | ErrorKind::Conversion) {
            return error;
        }
        let message = error.message();
        let problem = message.strip_prefix(&cx.location(1)[..]).unwrap_or(message);
        self.error(cx, place, &String::from_utf8_lossy(problem))
    }

    fn path(&self, cx: &Scope<'_>, place: Route<'_>) -> Result<String> {
        let holders = || successors(place.holder(), |&position| self.origins[position].holder);
        // The outermost holder is the root, which adds no step, and `place` adds one.
        let step_count = holders().count();
        cx.charge(step_count)?;
        let hidden = STEPS_AT_AN_END..step_count.saturating_sub(STEPS_AT_AN_END);
        let mut path = step(cx, place)?;
        for (from_end, position) in (1..).zip(holders()) {
            if !hidden.contains(&from_end) {
                path.insert_str(0, &step(cx, self.place_of(cx, position)?)?);
            } else if from_end == hidden.start {
                path.insert_str(0, &format!(".<{} more>", hidden.len()));
            }
        }
        Ok(match path.strip_prefix('.') {
            Some(bare) => bare.into(),
            None if path.is_empty() => "the value".into(),
            None => path,
        })
    }
}

fn step(cx: &Scope<'_>, place: Route<'_>) -> Result<String> {
    Ok(match place {
        Route::Root => String::new(),
        Route::Key(_) => ".<key>".into(),
        Route::Metatable(_) => ".<metatable>".into(),
        Route::Field(_, Value::Str(name)) if is_name(&name) => format!(".{}", shown(&name)),
        Route::Field(_, Value::Str(text)) => format!("[\"{}\"]", shown(&text)),
        // Its text would hold an address, or come from a metamethod.
        Route::Field(_, key) if has_identity(key) => format!("[<{}>]", key.type_name()),
        Route::Field(_, key) => format!("[{}]", shown(&cx.to_str(key)?)),
    })
}

fn is_name(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit())
        && text
            .iter()
            .take(SHOWN_BYTES)
            .all(|&byte| byte == b'_' || byte.is_ascii_alphanumeric())
}

/// Whether a value is more than its contents, so that two which look alike can differ.
pub(super) fn has_identity(value: Value<'_>) -> bool {
    use Value::*;
    !matches!(
        value,
        Nil | Bool(_)
            | Int(_)
            | Float(_)
            | Str(_)
            | Vec2(_)
            | Vec3(_)
            | Vec4(_)
            | Quat(_)
            | Mat3(_)
            | Mat4(_)
    )
}

/// Untrusted text, made short and printable.
pub(super) fn shown(text: &[u8]) -> String {
    match text.split_at_checked(SHOWN_BYTES) {
        Some((start, [_, ..])) => format!("{}...", start.escape_ascii()),
        _ => text.escape_ascii().to_string(),
    }
}
