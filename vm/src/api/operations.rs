//! The language's operations, metamethods included, for Rust code.

use std::fmt::Write;

use perilune_bytecode::{CompareOp, Int};

use super::value::Rooted;
use super::{IntoValue, Scope, Str, Table, Value};
use crate::error::Result;
use crate::exec::Origin;
use crate::heap::{Event, Spelling};
use crate::object::{ClassId, Gc, Packed, Place};

impl<'s> Scope<'s> {
    /// Stores a value in a place of `owner`, and says whether it was one of this VM's.
    #[inline]
    pub(crate) fn store<T>(&self, owner: Gc<T>, place: &Place, value: Value<'s>) -> bool {
        let Ok(value) = value.within(self) else {
            return false;
        };
        let mut state = self.state();
        state.before_store_in(owner.erase(), place);
        state.heap.barrier(owner, place, value);
        place.set(value);
        true
    }

    /// `object[key]`
    pub fn get(&self, object: Value<'s>, key: impl IntoValue<'s>) -> Result<Value<'s>> {
        let (object, key) = (object.within(self)?, key.into_value(self)?.within(self)?);
        let value = self
            .state()
            .resolve(|state| state.index(object, key, Origin::Unknown))?;
        Ok(self.root(value))
    }

    /// `object[key] = value`
    pub fn set(
        &self,
        object: Value<'s>,
        key: impl IntoValue<'s>,
        value: impl IntoValue<'s>,
    ) -> Result<()> {
        let (object, key) = (object.within(self)?, key.into_value(self)?.within(self)?);
        let value = value.into_value(self)?.within(self)?;
        self.state()
            .resolve(|state| {
                state.new_index(object, key, value, Spelling::Computed, Origin::Unknown)
            })
            .map(drop)
    }

    #[inline(always)]
    pub(crate) fn plain_table(&self, object: Value<'s>) -> Option<Gc<crate::object::Table>> {
        let Value::Table(table) = object else {
            return None;
        };
        table
            .0
            .within(self)
            .ok()
            .filter(|table| table.class.get() == ClassId::NONE)
    }

    /// [`Scope::get`], quick for the items of a plain table.
    #[inline(always)]
    pub(crate) fn get_int(&self, object: Value<'s>, key: Int) -> Result<Value<'s>> {
        let Some(table) = self.plain_table(object) else {
            return self.get(object, key);
        };
        let value = self.state().heap.get_int(table, key);
        Ok(self.root(value))
    }

    /// `#object`, which must be an integer.
    #[inline]
    pub fn len(&self, object: Value<'s>) -> Result<Int> {
        let object = object.within(self)?;
        let length = self
            .state()
            .resolve(|state| state.length(object, Origin::Unknown))?;
        if let Some(length) = length.as_int() {
            return Ok(length);
        }
        self.charged(self.root(length))?
            .to_int()
            .ok_or_else(|| self.error("object length is not an integer"))
    }

    /// `a < b`
    pub fn less_than(&self, a: Value<'s>, b: Value<'s>) -> Result<bool> {
        let (a, b) = (a.within(self)?, b.within(self)?);
        Ok(self
            .state()
            .resolve(|state| state.compare(CompareOp::Lt, a, b))?
            .is_truthy())
    }

    /// What `tostring` returns.
    pub fn to_str(&self, value: Value<'s>) -> Result<Str<'s>> {
        let packed = value.within(self)?;
        let handler = self.state().metamethod(packed, Event::ToString);
        if let Some(handler) = handler {
            let text = self.state().first_result(handler, &[packed])?;
            return match (self.root(text), text.as_number()) {
                (Value::Str(text), _) => Ok(text),
                (_, Some(number)) => self.number_to_str(number),
                _ => Err(self.error("'__tostring' must return a string")),
            };
        }
        if let Some(transform) = packed.as_transform() {
            return self.lanes_to_str(packed, transform.lanes());
        }
        match (value, packed.as_number(), packed.as_vector()) {
            (Value::Str(text), ..) => Ok(text),
            (Value::Nil, ..) => self.str("nil"),
            (Value::Bool(truth), ..) => self.str(if truth { "true" } else { "false" }),
            (_, Some(number), _) => self.number_to_str(number),
            (.., Some((lanes, size))) => self.lanes_to_str(packed, &lanes.to_array()[..size]),
            _ => {
                let address = self
                    .state()
                    .allocating(&[], |heap| heap.shown_address(packed))?;
                let name = self
                    .state()
                    .metamethod(packed, Event::Name)
                    .and_then(Packed::as_str);
                let name = name.map_or(packed.type_name().as_bytes(), |name| name.bytes());
                self.str([name, format!(": {:#x}", address.unwrap_or(0)).as_bytes()].concat())
            }
        }
    }

    fn lanes_to_str(&self, value: Packed, lanes: &[f32]) -> Result<Str<'s>> {
        const STEPS_PER_LANE: usize = 4;
        self.state().budget.spend(lanes.len() * STEPS_PER_LANE);
        self.str(lanes_text(value, lanes))
    }

    /// The metatable of any value, whatever its `__metatable` says.
    pub fn metatable(&self, value: Value<'s>) -> Option<Table<'s>> {
        let value = value.within(self).ok()?;
        let metatable = self.state().metatable(value)?;
        self.root(metatable.into());
        Some(Table(Rooted::new(metatable, self.owner())))
    }

    /// For a value that is neither a table nor a userdata, this sets the metatable of its type.
    pub fn set_metatable(&self, value: Value<'s>, metatable: Option<Table<'s>>) -> Result<()> {
        let (value, metatable) = (
            value.within(self)?,
            metatable.map(|table| table.0.within(self)).transpose()?,
        );
        let mut state = self.state();
        if let Some(table) = value.as_table() {
            state.check_writable(table, Packed::NIL)?;
        }
        let class = state.allocating(&[], |heap| {
            metatable.map_or(Ok(ClassId::NONE), |table| {
                heap.indexes.classes.define(table)
            })
        })?;
        state.set_class(value, class);
        Ok(())
    }
}

/// Each lane as the shortest decimal that reads back as the same `f32`.
fn lanes_text(value: Packed, lanes: &[f32]) -> String {
    let mut text = format!("{}(", value.type_name());
    for (index, lane) in lanes.iter().enumerate() {
        let separator = if index + 1 < lanes.len() { ", " } else { ")" };
        let is_plain = *lane == 0.0 || lane.is_infinite() || (1e-5..1e16).contains(&lane.abs());
        // Writing to a string cannot fail.
        let _ = match lane {
            _ if lane.is_nan() => write!(text, "nan{separator}"),
            _ if is_plain => write!(text, "{lane}{separator}"),
            _ => write!(text, "{lane:e}{separator}"),
        };
    }
    text
}
