//! References: values that name a place.
//!
//! A reference is an object and a 31-bit selector, so it fits in a value and allocates nothing. A
//! selector is a small integer key itself, or the number of any other key in a VM-wide list. Each
//! key has one number, so references to one place have the same bits, and are equal also as keys.
//! For a variable the object is its upvalue, and the selector gives its type.

use std::cell::Cell;

use hashbrown::{DefaultHashBuilder, HashMap};
use perilune_bytecode::{Int, Type, TypeKind};

use super::slab::{Slab, shrink_map};
use crate::object::{Allocator, Gc, OutOfMemory, Packed, Upvalue, ValueType, View};

/// Smaller selectors are integer keys.
pub const FIRST_LISTED: u32 = 1 << 30;
const MAX_LISTED: u32 = 1 << 29;

/// The place that a reference names.
pub enum Target {
    /// With its type, if it has one.
    Variable(Gc<Upvalue>, Option<ValueType>),
    Element {
        object: Packed,
        key: Packed,
    },
}

/// A key, or the record and type of a variable.
type Meaning = (Packed, Option<Type>);

struct Listed {
    meaning: Option<Meaning>,
    mark: Cell<u8>,
}

/// The listed selectors. The collector marks them through the references that use them.
pub struct Selectors {
    listed: Slab<Listed>,
    numbers: HashMap<([u64; 2], Option<Type>), u32, DefaultHashBuilder, Allocator>,
}

impl Selectors {
    pub fn new(allocator: &Allocator) -> Result<Selectors, OutOfMemory> {
        Ok(Selectors {
            listed: Slab::new(allocator, 0)?,
            numbers: HashMap::new_in(allocator.clone()),
        })
    }

    /// A key must be in the form that tables keep. New selectors get `mark`.
    #[inline(always)]
    pub fn of_key(&mut self, key: Packed, mark: u8) -> Result<u32, OutOfMemory> {
        match key.as_int().map(u32::try_from) {
            Some(Ok(index @ ..FIRST_LISTED)) => Ok(index),
            _ => self.number((key, None), mark),
        }
    }

    pub fn of_variable(
        &mut self,
        ValueType { ty, record }: ValueType,
        mark: u8,
    ) -> Result<u32, OutOfMemory> {
        if ty.kind == TypeKind::Any && !ty.is_array() {
            return Ok(0);
        }
        self.number((record.map_or(Packed::NIL, Packed::from), Some(ty)), mark)
    }

    #[inline(never)]
    fn number(&mut self, meaning: Meaning, mark: u8) -> Result<u32, OutOfMemory> {
        let name = (meaning.0.to_bits(), meaning.1);
        if let Some(&number) = self.numbers.get(&name) {
            return Ok(FIRST_LISTED + number);
        }
        self.numbers.try_reserve(1)?;
        let listed = Listed {
            meaning: Some(meaning),
            mark: Cell::new(mark),
        };
        let number = self.listed.add(listed, MAX_LISTED)?;
        self.numbers.insert(name, number);
        Ok(FIRST_LISTED + number)
    }

    #[inline(always)]
    fn listed(&self, selector: u32) -> Option<&Listed> {
        self.listed
            .get(selector.checked_sub(FIRST_LISTED)? as usize)
    }

    #[inline(always)]
    pub fn target(&self, reference: Packed) -> Option<Target> {
        let (object, selector) = reference.as_reference()?;
        let meaning = self.listed(selector).and_then(|listed| listed.meaning);
        let (key, ty) = meaning.unwrap_or((Packed::int(selector as Int), None));
        let object = match object.view() {
            View::Upvalue(upvalue) => {
                return Some(Target::Variable(
                    upvalue,
                    ty.map(|ty| ValueType {
                        ty,
                        record: key.as_table(),
                    }),
                ));
            }
            View::Table(table) => table.into(),
            View::Array(array) => array.into(),
            View::Userdata(userdata) => userdata.into(),
            _ => return None,
        };
        Some(Target::Element { object, key })
    }

    /// The key or record that a listed selector refers to.
    pub fn meaning(&self, selector: u32) -> Packed {
        let meaning = self.listed(selector).and_then(|listed| listed.meaning);
        meaning.map_or(Packed::NIL, |(value, _)| value)
    }

    /// Marks a selector, and gives the value that this reaches.
    pub fn mark(&self, selector: u32, mark: u8) -> Option<Packed> {
        let listed = self
            .listed(selector)
            .filter(|listed| listed.mark.replace(mark) != mark)?;
        listed.meaning.map(|(value, _)| value)
    }

    /// Frees the selectors that lack `mark`, and gives how many it may have looked at.
    pub fn sweep(&mut self, mark: u8, is_young: bool) -> usize {
        let numbers = self.listed.start_sweep(is_young);
        let mut next = numbers.start;
        while let Some(number) = self.listed.first_in_use(next..numbers.end) {
            next = number + 1;
            let listed = &mut self.listed[number];
            if listed.mark.get() != mark
                && let Some((value, ty)) = listed.meaning.take()
            {
                self.numbers.remove(&(value.to_bits(), ty));
                self.listed.release(number);
            }
        }
        self.listed.shrink();
        shrink_map(&mut self.numbers);
        numbers.len()
    }
}
