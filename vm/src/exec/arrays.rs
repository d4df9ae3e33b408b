//! Typed arrays as scripts meet them: the checks, and the errors when those fail.

use perilune_bytecode::number::Number;

use crate::error::{Error, ErrorKind, Result};
use crate::heap::item_index;
use crate::object::{Array, Gc, Packed};
use crate::state::State;

/// The index that a key selects; out of any range unless it is a whole number from 1 up.
#[inline(always)]
pub fn element_index(key: Packed) -> usize {
    let whole = key.as_number().and_then(Number::to_int);
    whole.map_or(usize::MAX, item_index)
}

impl State {
    #[cold]
    pub fn placed_error(&self, pieces: &[&[u8]]) -> Error {
        let text = [self.running_location(), pieces.concat()].concat();
        Error::new(ErrorKind::Runtime, text)
    }

    #[inline]
    pub fn check_not_lent(&self, array: Gc<Array>) -> Result<()> {
        if array.is_lent() {
            return Err(self.placed_error(&[b"array is borrowed by the host"]));
        }
        Ok(())
    }

    /// An element, or nil if there is none.
    #[inline]
    pub fn get_element(&mut self, array: Gc<Array>, index: usize) -> Result<Packed> {
        if let Some(element) = array.peek(index) {
            return Ok(element);
        }
        self.check_not_lent(array)?;
        self.allocating(&[array.into()], |heap| heap.element(array, index))
    }

    /// The first element at `from` or later that is not nil, and its index.
    pub fn next_element(
        &mut self,
        array: Gc<Array>,
        from: usize,
    ) -> Result<Option<(usize, Packed)>> {
        for index in from..array.len() {
            let element = self.get_element(array, index)?;
            if !element.is_nil() {
                return Ok(Some((index, element)));
            }
            self.budget.spend(usize::from(index % 8 == 0));
        }
        Ok(None)
    }

    /// The value as the array would hold it.
    #[inline]
    pub fn admit_element(&self, array: Gc<Array>, value: Packed) -> Result<Packed> {
        self.check_not_lent(array)?;
        let admitted = self.heap.admit(array.element, value);
        admitted.ok_or_else(|| self.mismatch(&[b"array element"], array.element, value))
    }

    /// `array[key] = value`
    #[inline]
    pub fn store_element(&mut self, array: Gc<Array>, key: Packed, value: Packed) -> Result<()> {
        let index = element_index(key);
        if index > array.len() {
            return Err(self.array_index_error(array, key));
        }
        let value = self.admit_element(array, value)?;
        self.before_array_change(array)?;
        self.allocating(&[array.into(), value], |heap| {
            heap.set_element(array, index, value)
        })
    }

    #[cold]
    fn array_index_error(&self, array: Gc<Array>, key: Packed) -> Error {
        let mut given = Vec::new();
        match key.as_number() {
            Some(number) => self.heap.maths.write(number, &mut given),
            None => given = self.type_name(key),
        }
        let wanted = format!("integer from 1 to {} expected, got ", array.len() + 1);
        self.placed_error(&[b"bad array index (", wanted.as_bytes(), &given, b")"])
    }
}
