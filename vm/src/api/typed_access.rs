//! Reading and writing globals, fields and references as Rust types. Metamethods apply.

use super::{FromValue, IntoItem, IntoValue, Ref, Scope, Table, Value};
use crate::error::Result;
use crate::exec::Origin;

impl<'s> Scope<'s> {
    /// A global, or with dots in `path` a field within one. It is nil if a table on the way is.
    pub fn global<T: FromValue<'s>>(&self, path: &str) -> Result<T> {
        let mut value = Value::from(self.globals());
        for name in path.split('.') {
            if !value.is_nil() {
                value = self.get(value, name)?;
            }
        }
        T::from_value(value, self).map_err(|error| error.about(format_args!("global '{path}'")))
    }

    /// Sets what [`Scope::global`] reads, and makes the tables on the way that are missing.
    pub fn set_global(&self, path: &str, value: impl IntoValue<'s>) -> Result<()> {
        let (mut holder, mut rest) = (Value::from(self.globals()), path);
        while let Some((name, after)) = rest.split_once('.') {
            let mut inner = self.get(holder, name)?;
            if inner.is_nil() {
                inner = self.table()?.into();
                self.set_named(holder, name, inner)?;
            }
            (holder, rest) = (inner, after);
        }
        self.set_named(holder, rest, value.into_value(self)?)
    }

    fn set_named(&self, holder: Value<'s>, name: &str, value: Value<'s>) -> Result<()> {
        match holder {
            Value::Table(table) if !table.has_metatable() => table.set_field(self, name, value),
            _ => self.set(holder, name, value),
        }
    }

    /// Has `require(name)` give `module`.
    pub fn register_module(&self, name: &str, module: impl IntoValue<'s>) -> Result<()> {
        match self.registry().get(self, "_LOADED")? {
            Value::Table(loaded) => loaded.set(self, name, module),
            _ => Err(crate::Error::runtime("the VM has no table of modules")),
        }
    }

    /// A table with these items, from key 1 on.
    pub fn create_sequence_from<T: IntoItem<'s>>(
        &self,
        items: impl IntoIterator<Item = T>,
    ) -> Result<Table<'s>> {
        let table = self.table()?;
        for (index, item) in items.into_iter().enumerate() {
            table.set(self, index + 1, item.into_item(self)?)?;
        }
        Ok(table)
    }
}

impl<'s> Table<'s> {
    /// What a script reads as `table.name`. A conversion error names the field.
    pub fn field<T: FromValue<'s>>(self, cx: &Scope<'s>, name: &str) -> Result<T> {
        T::from_value(cx.get(self.into(), name)?, cx)
            .map_err(|error| error.about(format_args!("field '{name}'")))
    }

    /// The items from key 1 up to the first nil.
    pub fn sequence_values<T: FromValue<'s>>(
        self,
        cx: &Scope<'s>,
    ) -> impl Iterator<Item = Result<T>> {
        (1_usize..)
            .map_while(move |key| match self.get(cx, key) {
                Ok(Value::Nil) => None,
                item => Some(
                    item.and_then(|item| T::from_value(item, cx))
                        .map_err(|error| error.about(format_args!("item {key}"))),
                ),
            })
            .take(self.raw_len())
    }

    /// The keys and values, in the order of `next`.
    pub fn pairs<K: FromValue<'s>, V: FromValue<'s>>(
        self,
        cx: &Scope<'s>,
    ) -> impl Iterator<Item = Result<(K, V)>> {
        let mut previous = Some(Value::Nil);
        std::iter::from_fn(move || {
            let pair = self.next(cx, previous.take()?).transpose()?;
            Some(pair.and_then(|(key, value)| {
                previous = Some(key);
                Ok((K::from_value(key, cx)?, V::from_value(value, cx)?))
            }))
        })
    }
}

impl<'s> Ref<'s> {
    /// What a script reads as `reference[]`.
    pub fn get<T: FromValue<'s>>(self, cx: &Scope<'s>) -> Result<T> {
        let reference = self.0.within(cx)?;
        let value = cx
            .state()
            .resolve(|state| state.read_through(reference, Origin::Unknown))?;
        T::from_value(cx.root(value), cx)
            .map_err(|error| error.about(format_args!("referenced value")))
    }

    /// Like `reference[] = value`.
    pub fn set(self, cx: &Scope<'s>, value: impl IntoValue<'s>) -> Result<()> {
        let (reference, value) = (self.0.within(cx)?, value.into_value(cx)?.within(cx)?);
        cx.state()
            .resolve(|state| state.write_through(reference, value, Origin::Unknown))
            .map(drop)
    }
}
