//! What the code that the macros write relies on. A conversion written by hand can use it too.

use std::cell::RefCell;

use perilune_vm::spelling::nearest;
pub use perilune_vm::spelling::suggestion;

use crate::{
    Error, ErrorKind, FromItem, FromValue, HandleVisitor, HoldsHandles, IntoItem, Result, Scope,
    Table, UserDataRegistry, Value,
};

fn failure(message: String) -> Error {
    Error::new(ErrorKind::Conversion, message)
}

/// A table that stands for a struct or for a variant of an enum.
pub struct Fields<'a, 's> {
    cx: &'a Scope<'s>,
    table: Table<'s>,
}

impl<'a, 's> Fields<'a, 's> {
    /// An empty table, with room for so many items and named fields.
    pub fn new(cx: &'a Scope<'s>, items: usize, names: usize) -> Result<Self> {
        let table = cx.table_with_capacity(items, names)?;
        Ok(Fields { cx, table })
    }

    /// Fails unless `value` is a table. `expected` is the name of the Rust type.
    pub fn of(cx: &'a Scope<'s>, value: Value<'s>, expected: &str) -> Result<Self> {
        let table = value
            .as_table()
            .ok_or_else(|| cx.conversion_error(expected, value))?;
        Ok(Fields { cx, table })
    }

    /// The table.
    pub fn table(&self) -> Table<'s> {
        self.table
    }

    /// Sets a named field.
    pub fn set(&self, name: &str, value: impl IntoItem<'s>) -> Result<()> {
        let value = value
            .into_item(self.cx)
            .map_err(|error| error.about(format_args!("field '{name}'")))?;
        self.table.set_field(self.cx, name, value)
    }

    /// Sets an item, counting from 1.
    pub fn set_item(&self, key: usize, value: impl IntoItem<'s>) -> Result<()> {
        let value = value
            .into_item(self.cx)
            .map_err(|error| error.about(format_args!("item {key}")))?;
        self.table.set(self.cx, key, value)
    }

    /// A named field, as a script would read it, or `default` if that is nil. In that case a key that
    /// is none of the `known` names, and looks like a slip of this one, is an error.
    pub fn get<T: FromItem<'s>>(
        &self,
        name: &str,
        known: &[&str],
        default: Option<fn() -> T>,
    ) -> Result<T> {
        let value = self.cx.get(self.table.into(), name)?;
        if value.is_nil() {
            self.reject_slips(name, known)?;
            if let Some(default) = default {
                return Ok(default());
            }
        }
        T::from_item(value, self.cx).map_err(|error| error.about(format_args!("field '{name}'")))
    }

    fn reject_slips(&self, name: &str, known: &[&str]) -> Result<()> {
        self.cx.nested(|cx| {
            for pair in self.table.pairs::<Value, Value>(cx) {
                cx.charge(1)?;
                if let Some(key) = pair?.0.as_str().filter(|key| key.len() <= name.len() + 4)
                    && let Ok(key) = key.to_str()
                    && !known.contains(&key)
                    && nearest(key, [name]).is_some()
                {
                    return Err(failure(format!(
                        "unknown field '{key}'; did you mean '{name}'?"
                    )));
                }
            }
            Ok(())
        })
    }

    /// An item, counting from 1.
    pub fn item<T: FromItem<'s>>(&self, key: usize) -> Result<T> {
        let value = self.table.get(self.cx, key)?;
        T::from_item(value, self.cx).map_err(|error| error.about(format_args!("item {key}")))
    }
}

/// Which of `names` a value is: as a string, or in the field `tag` of a table.
pub fn variant<'s>(
    cx: &Scope<'s>,
    value: Value<'s>,
    of: &str,
    tag: &str,
    names: &[&str],
) -> Result<usize> {
    let name = match value {
        Value::Table(table) => table.field::<&str>(cx, tag)?,
        Value::Str(_) => <&str>::from_value(value, cx)?,
        other => return Err(cx.conversion_error(of, other)),
    };
    names
        .iter()
        .position(|known| *known == name)
        .ok_or_else(|| {
            let mut hint = suggestion(name, names.iter().copied());
            if hint.is_empty() {
                hint = format!(" (it has '{}')", names.join("', '"));
            }
            failure(format!("{of} has no variant '{name:.60}'{hint}"))
        })
}

/// What `spell` gives for the type `name`, or "table" where that type holds itself.
pub fn annotation(name: &'static str, spell: impl FnOnce() -> String) -> String {
    thread_local! {
        static OPEN: RefCell<Vec<&'static str>> = const { RefCell::new(Vec::new()) };
    }
    if OPEN.with_borrow(|open| open.contains(&name)) {
        return "table".into();
    }
    OPEN.with_borrow_mut(|open| open.push(name));
    let text = spell();
    OPEN.with_borrow_mut(Vec::pop);
    text
}

/// Stands in for the function that the attribute `methods` writes, for a type without that.
pub trait NoMethods: Sized {
    /// Does nothing.
    fn register_methods(_: &mut UserDataRegistry<'_, Self>) {}
}

impl<T> NoMethods for T {}

/// A field of any type. Its own `show` takes precedence over that of [`HoldsNothing`].
pub struct Part<'a, T>(pub &'a T);

impl<T: HoldsHandles> Part<'_, T> {
    /// Shows the field's handles.
    pub fn show(&self, visitor: &mut HandleVisitor<'_>) {
        visitor.visit(self.0);
    }
}

/// For a [`Part`] whose type is not known to hold handles.
pub trait HoldsNothing {
    /// Does nothing.
    fn show(&self, _: &mut HandleVisitor<'_>) {}
}

impl<T> HoldsNothing for Part<'_, T> {}
