//! Rust's collections as tables. A conversion copies, and its errors name the element.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, Hash};

use castaway::cast;

use super::{FromValue, IntoValue, Scope, Str, Table, Value};
use crate::control::has_native_stack;
use crate::error::{Error, Result};

/// How deep the tables of one conversion may nest. A table that holds itself ends here.
const MAX_DEPTH: usize = 100;
/// How many more nils than values a list may have.
const MAX_HOLES: usize = 1 << 16;

/// What a collection or a derived type can hold: an [`IntoValue`], or a tuple, which becomes a list.
pub trait IntoItem<'s> {
    /// Like [`IntoValue::into_value`].
    fn into_item(self, cx: &Scope<'s>) -> Result<Value<'s>>;

    /// Like [`IntoValue::annotation`].
    fn item_annotation() -> String;
}

/// What a collection or a derived type can hold: a [`FromValue`], or a tuple, which takes a list.
pub trait FromItem<'s>: Sized {
    /// Like [`FromValue::from_value`].
    fn from_item(value: Value<'s>, cx: &Scope<'s>) -> Result<Self>;

    /// Like [`FromValue::annotation`].
    fn item_annotation() -> String;
}

/// Within another type, the language server takes no `?`, and a union needs brackets.
fn enclosed(annotation: String) -> String {
    match annotation.replace('?', "|nil") {
        union if union.contains('|') => format!("({union})"),
        single => single,
    }
}

impl<'s, T: IntoValue<'s>> IntoItem<'s> for T {
    #[inline(always)]
    fn into_item(self, cx: &Scope<'s>) -> Result<Value<'s>> {
        self.into_value(cx)
    }

    fn item_annotation() -> String {
        enclosed(T::annotation())
    }
}

impl<'s, T: FromValue<'s>> FromItem<'s> for T {
    #[inline(always)]
    fn from_item(value: Value<'s>, cx: &Scope<'s>) -> Result<T> {
        // Many items may be one long string, which each of them copies.
        if let Value::Str(text) = value {
            cx.count_copied(text.len())?;
        }
        T::from_value(value, cx)
    }

    fn item_annotation() -> String {
        enclosed(T::annotation())
    }
}

/// A tuple as one value, a list, where it would otherwise be several arguments or results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tuple<T>(pub T);

impl<'s, T: IntoItem<'s>> IntoValue<'s> for Tuple<T> {
    fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
        self.0.into_item(cx)
    }

    fn annotation() -> String {
        T::item_annotation()
    }
}

impl<'s, T: FromItem<'s>> FromValue<'s> for Tuple<T> {
    fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
        T::from_item(value, cx).map(Tuple)
    }

    fn annotation() -> String {
        T::item_annotation()
    }

    fn is_natural(value: Value<'s>) -> bool {
        is_list(value)
    }
}

/// Leaves a level of a conversion, also when that panics.
struct Level<'a, 's>(&'a Scope<'s>);

impl Drop for Level<'_, '_> {
    fn drop(&mut self) {
        self.0.state().host.copying.depth -= 1;
    }
}

impl<'s> Scope<'s> {
    /// Runs `convert` one level deeper within a conversion, unless tables nest 100 deep or the native
    /// stack is short. A [`FromValue`] that may recurse uses this, since a table can hold itself.
    pub fn descend<R>(&self, convert: impl FnOnce() -> Result<R>) -> Result<R> {
        self.charge(1)?;
        let mut state = self.state();
        let copying = &mut state.host.copying;
        if copying.depth >= MAX_DEPTH || !has_native_stack() {
            return Err(self_nesting(copying.depth));
        } else if copying.depth == 0 {
            copying.bytes = 0;
        }
        copying.depth += 1;
        drop(state);
        let _level = Level(self);
        convert()
    }

    /// A few shared tables can stand for a huge copy, so one conversion gets no more than the VM's limit.
    fn count_copied(&self, bytes: usize) -> Result<()> {
        self.charge(bytes / 16)?;
        let mut state = self.state();
        let (limit, copying) = (state.heap.allocator().own_limit(), &mut state.host.copying);
        copying.bytes = copying.bytes.saturating_add(bytes);
        match copying.depth > 0 && copying.bytes > limit {
            true => Err(Error::memory()),
            false => Ok(()),
        }
    }

    /// A table with these keys and values.
    pub fn create_table_from<K: IntoItem<'s>, V: IntoItem<'s>>(
        &self,
        pairs: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Table<'s>> {
        let table = self.table()?;
        for (key, value) in pairs {
            self.charge(1)?;
            let key = key
                .into_item(self)
                .map_err(|error| error.about(format_args!("key")))?;
            let value = value
                .into_item(self)
                .map_err(|error| about_value(error, key))?;
            table.set(self, key, value)?;
        }
        Ok(table)
    }
}

/// Not of the kind `Conversion`, which every level would add its name to.
#[cold]
fn self_nesting(depth: usize) -> Error {
    Error::runtime(format!(
        "table is nested too deeply to convert (more than {depth} levels)"
    ))
}

/// A key as an error shows it.
pub(super) fn spelt(key: Value<'_>) -> String {
    match key {
        Value::Str(text) => format!("'{}'", String::from_utf8_lossy(&text[..text.len().min(60)])),
        Value::Int(number) => number.to_string(),
        Value::Float(number) => format!("{number:?}"),
        Value::Bool(truth) => truth.to_string(),
        other => format!("<{}>", other.type_name()),
    }
}

fn about_value(error: Error, key: Value<'_>) -> Error {
    error.about(format_args!("value at key {}", spelt(key)))
}

fn about_item(error: Error, index: usize) -> Error {
    error.about(format_args!("item {}", index + 1))
}

fn is_list(value: Value<'_>) -> bool {
    matches!(value, Value::Table(_) | Value::Array(_))
}

/// The largest key of a list, or its field `n` if that is more. Any other key is an error.
fn list_length<'s>(cx: &Scope<'s>, list: Value<'s>) -> Result<usize> {
    let table = match list {
        Value::Array(array) => return Ok(array.len()),
        other => Table::from_value(other, cx)?,
    };
    let sizes = table.sizes(cx)?;
    if sizes.slots + sizes.entries == 0 && sizes.items == table.raw_len() {
        return Ok(sizes.items);
    }
    cx.nested(|cx| {
        let (mut length, mut count) = (0, 0);
        for pair in table.pairs(cx) {
            let last = match pair? {
                (Value::Int(key @ 1..), _) => key,
                (Value::Str(key), Value::Int(n @ 0..)) if *key == *b"n" => n,
                (key, _) => {
                    return Err(Error::conversion(format!(
                        "list expected, got table with key {}",
                        spelt(key)
                    )));
                }
            };
            (length, count) = (
                length.max(usize::try_from(last).unwrap_or(usize::MAX)),
                count + 1,
            );
        }
        cx.charge(count)?;
        match length > 2 * count + MAX_HOLES {
            true => Err(Error::conversion(
                "list expected, got table that is mostly holes",
            )),
            false => Ok(length),
        }
    })
}

fn item_at<'s, T: FromItem<'s>>(cx: &Scope<'s>, list: Value<'s>, index: usize) -> Result<T> {
    let item = match list {
        Value::Array(array) => array.get(cx, index)?,
        other => Table::from_value(other, cx)?.get(cx, index + 1)?,
    };
    T::from_item(item, cx).map_err(|error| about_item(error, index))
}

fn read_list<'s, T: FromItem<'s>>(list: Value<'s>, cx: &Scope<'s>) -> Result<Vec<T>> {
    cx.descend(|| {
        let (length, mut items) = (list_length(cx, list)?, Vec::new());
        cx.count_copied(length.saturating_mul(size_of::<T>().max(16)))?;
        items.try_reserve_exact(length)?;
        for index in 0..length {
            items.push(item_at(cx, list, index)?);
        }
        Ok(items)
    })
}

/// A list with a nil in it gets the field `n`, as from `table.pack`, so that none is lost.
fn write_list<'s, T: IntoItem<'s>>(
    items: impl ExactSizeIterator<Item = T>,
    cx: &Scope<'s>,
) -> Result<Value<'s>> {
    let (length, mut has_holes) = (items.len(), false);
    cx.charge(length)?;
    let table = cx.table_with_capacity(length, 0)?;
    for (index, item) in items.enumerate() {
        let item = item
            .into_item(cx)
            .map_err(|error| about_item(error, index))?;
        has_holes |= item.is_nil();
        table.set(cx, index + 1, item)?;
    }
    if has_holes {
        table.set_field(cx, "n", length)?;
    }
    Ok(table.into())
}

fn is_byte<T>() -> bool {
    cast!(Vec::<T>::new(), Vec<u8>).is_ok()
}

/// A list. A `Vec<u8>` is a string.
impl<'s, T: IntoItem<'s>> IntoValue<'s> for Vec<T> {
    fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
        match cast!(self, Vec<u8>) {
            Ok(bytes) => Ok(cx.str(bytes)?.into()),
            Err(items) => write_list(items.into_iter(), cx),
        }
    }

    fn annotation() -> String {
        if is_byte::<T>() {
            "string".into()
        } else {
            T::item_annotation() + "[]"
        }
    }
}

/// A list or a typed array. A `Vec<u8>` also takes a string, or a number as text.
impl<'s, T: FromItem<'s>> FromValue<'s> for Vec<T> {
    fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
        let mut items = Vec::<T>::new();
        match cast!(&mut items, &mut Vec<u8>) {
            Ok(bytes) if !is_list(value) => *bytes = Str::from_value(value, cx)?.to_vec(),
            _ => items = read_list(value, cx)?,
        }
        Ok(items)
    }

    fn annotation() -> String {
        if is_byte::<T>() {
            "string".into()
        } else {
            T::item_annotation() + "[]"
        }
    }

    fn is_natural(value: Value<'s>) -> bool {
        if is_byte::<T>() {
            Str::is_natural(value)
        } else {
            is_list(value)
        }
    }
}

fn wrong_length(expected: usize, found: usize) -> Error {
    Error::conversion(format!("list of {expected} expected, got list of {found}"))
}

macro_rules! lists {
    ($([$($parameter:tt)*] $type:ty => $convert:expr;)*) => {$(
        impl<'s, T: IntoItem<'s>, $($parameter)*> IntoValue<'s> for $type {
            fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
                write_list(self.into_iter(), cx)
            }

            fn annotation() -> String {
                T::item_annotation() + "[]"
            }
        }

        impl<'s, T: FromItem<'s>, $($parameter)*> FromValue<'s> for $type {
            fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
                read_list::<T>(value, cx).and_then($convert)
            }

            fn annotation() -> String {
                T::item_annotation() + "[]"
            }

            fn is_natural(value: Value<'s>) -> bool {
                is_list(value)
            }
        }
    )*};
}

lists! {
    [] Box<[T]> => |items| Ok(items.into());
    [] VecDeque<T> => |items| Ok(items.into());
    [const N: usize] [T; N] => |items| items.try_into().map_err(|items: Vec<T>| wrong_length(N, items.len()));
}

macro_rules! tuples {
    ($($length:literal ($($type:ident $index:tt)*))*) => {$(
        impl<'s, $($type: IntoItem<'s>),*> IntoItem<'s> for ($($type,)*) {
            fn into_item(self, cx: &Scope<'s>) -> Result<Value<'s>> {
                let items = [$(self.$index.into_item(cx).map_err(|error| about_item(error, $index))?),*];
                write_list(items.into_iter(), cx)
            }

            fn item_annotation() -> String {
                format!("[{}]", [$($type::item_annotation()),*].join(", "))
            }
        }

        impl<'s, $($type: FromItem<'s>),*> FromItem<'s> for ($($type,)*) {
            fn from_item(list: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
                cx.descend(|| match list_length(cx, list)? {
                    0..=$length => Ok(($(item_at::<$type>(cx, list, $index)?,)*)),
                    found => Err(wrong_length($length, found)),
                })
            }

            fn item_annotation() -> String {
                format!("[{}]", [$($type::item_annotation()),*].join(", "))
            }
        }
    )*};
}

tuples! {
    1 (A 0) 2 (A 0 B 1) 3 (A 0 B 1 C 2) 4 (A 0 B 1 C 2 D 3) 5 (A 0 B 1 C 2 D 3 E 4)
    6 (A 0 B 1 C 2 D 3 E 4 F 5) 7 (A 0 B 1 C 2 D 3 E 4 F 5 G 6) 8 (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
}

/// `insert` says whether the key was new. Two keys can convert to one, as 1 and "1" do.
fn read_map<'s, K: FromItem<'s>, V: FromItem<'s>>(
    table: Value<'s>,
    cx: &Scope<'s>,
    mut insert: impl FnMut(K, V) -> bool,
) -> Result<()> {
    cx.descend(|| {
        for pair in Table::from_value(table, cx)?.pairs::<Value, Value>(cx) {
            let (key, value) = pair?;
            cx.count_copied(size_of::<(K, V)>() + 16)?;
            let own = K::from_item(key, cx)
                .map_err(|error| error.about(format_args!("key {}", spelt(key))))?;
            if !insert(
                own,
                V::from_item(value, cx).map_err(|error| about_value(error, key))?,
            ) {
                return Err(Error::conversion(format!(
                    "key {} repeats another",
                    spelt(key)
                )));
            }
        }
        Ok(())
    })
}

/// The keys whose values are true, if all values are booleans, and otherwise the items of a list.
fn read_set<'s, T: FromItem<'s>>(value: Value<'s>, cx: &Scope<'s>) -> Result<Vec<T>> {
    let is_flag = |pair: Result<(Value, Value)>| matches!(pair, Ok((_, Value::Bool(_))));
    let flags = match value {
        Value::Table(table) if table.pairs(cx).take(1).all(is_flag) => table,
        list => return read_list(list, cx),
    };
    let mut members = Vec::new();
    read_map(flags.into(), cx, |member, flag: Flag| {
        members.extend(flag.0.then_some(member));
        true
    })?;
    Ok(members)
}

/// A boolean, and no other value.
struct Flag(bool);

impl<'s> FromValue<'s> for Flag {
    fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Flag> {
        match value {
            Value::Bool(flag) => Ok(Flag(flag)),
            other => Err(cx.conversion_error("boolean", other)),
        }
    }
}

macro_rules! keyed {
    ($($map:ident $set:ident [$($hasher:ident)?] [$($bound:tt)*];)*) => {$(
        impl<'s, K: IntoItem<'s>, V: IntoItem<'s> $(, $hasher)?> IntoValue<'s> for $map<K, V $(, $hasher)?> {
            fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
                cx.create_table_from(self).map(Value::from)
            }

            fn annotation() -> String {
                format!("table<{}, {}>", K::item_annotation(), V::item_annotation())
            }
        }

        impl<'s, K: FromItem<'s> + $($bound)*, V: FromItem<'s> $(, $hasher: BuildHasher + Default)?> FromValue<'s>
            for $map<K, V $(, $hasher)?>
        {
            fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
                let mut map = Self::default();
                read_map(value, cx, |key, value| map.insert(key, value).is_none()).map(|()| map)
            }

            fn annotation() -> String {
                format!("table<{}, {}>", K::item_annotation(), V::item_annotation())
            }

            fn is_natural(value: Value<'s>) -> bool {
                Table::is_natural(value)
            }
        }

        /// A table with true at each member.
        impl<'s, K: IntoItem<'s> $(, $hasher)?> IntoValue<'s> for $set<K $(, $hasher)?> {
            fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
                cx.create_table_from(self.into_iter().map(|member| (member, true))).map(Value::from)
            }

            fn annotation() -> String {
                format!("table<{}, boolean>", K::item_annotation())
            }
        }

        /// A table with true at each member, or a list of them.
        impl<'s, K: FromItem<'s> + $($bound)* $(, $hasher: BuildHasher + Default)?> FromValue<'s> for $set<K $(, $hasher)?> {
            fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
                read_set(value, cx).map(Self::from_iter)
            }

            fn annotation() -> String {
                format!("table<{0}, boolean>|{0}[]", K::item_annotation())
            }

            fn is_natural(value: Value<'s>) -> bool {
                is_list(value)
            }
        }
    )*};
}

keyed! {
    HashMap HashSet [S] [Eq + Hash];
    BTreeMap BTreeSet [] [Ord];
}
