//! The C API's constants, and its parameter types.

use std::ffi::{CStr, c_char, c_int};
use std::{ptr, slice};

use perilune_bytecode::number::{self, Number};
use perilune_vm::Float;
use perilune_vm::foreign::{Terminated, Unrooted};

use super::handle::LuaState;

pub type CFunction = extern "C-unwind" fn(LuaState) -> c_int;
pub type CContinuation = extern "C-unwind" fn(LuaState, c_int, isize) -> c_int;

pub const OK: c_int = 0;
pub const YIELD: c_int = 1;
pub const SYNTAX_ERROR: c_int = 3;
pub const FILE_ERROR: c_int = 6;

pub const NONE: c_int = -1;
pub const NIL: c_int = 0;
const BOOLEAN: c_int = 1;
pub const LIGHT_USERDATA: c_int = 2;
const NUMBER: c_int = 3;
const STRING: c_int = 4;
pub const TABLE: c_int = 5;
const FUNCTION: c_int = 6;
pub const USERDATA: c_int = 7;
const THREAD: c_int = 8;

pub const MAX_STACK: usize = 1_000_000;
/// Indices below this one are upvalues.
pub const REGISTRY: c_int = -(MAX_STACK as c_int) - 1000;
/// The registry's key for the globals.
pub const GLOBALS_KEY: u8 = 2;

const SHORT_NAME: usize = 15;

/// What `lua_type` gives. The types that Lua lacks are userdata.
#[inline(always)]
pub fn type_code(value: Unrooted) -> c_int {
    match value {
        _ if value.as_number().is_some() => NUMBER,
        _ if value.is_table() => TABLE,
        _ if value.as_bytes().is_some() => STRING,
        _ if value.is_function() => FUNCTION,
        _ if value.is_nil() => NIL,
        _ if value == Unrooted::bool(value.is_truthy()) => BOOLEAN,
        _ if value.as_light().is_some() => LIGHT_USERDATA,
        _ if value.is_thread() => THREAD,
        _ => USERDATA,
    }
}

pub fn type_code_name(code: c_int) -> &'static CStr {
    match code {
        NIL => c"nil",
        BOOLEAN => c"boolean",
        LIGHT_USERDATA | USERDATA => c"userdata",
        NUMBER => c"number",
        STRING => c"string",
        TABLE => c"table",
        FUNCTION => c"function",
        THREAD => c"thread",
        _ => c"no value",
    }
}

/// A `lua_Integer` as a value. One that a 32-bit build cannot hold becomes a float, as its numeral would.
#[inline(always)]
pub fn integer(wide: i64) -> Unrooted {
    number::narrow_int(wide).map_or(Unrooted::float(wide as Float), Unrooted::int)
}

/// The number that a value is, or that a string spells.
#[inline(always)]
pub fn to_number(value: Unrooted) -> Option<Number> {
    value
        .as_number()
        .or_else(|| number::parse(value.as_bytes()?))
}

/// A C string, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub const NULL: Text = Text(ptr::null());

    pub const fn constant(text: &'static CStr) -> Text {
        Text(text.as_ptr())
    }

    /// # Safety
    /// `text` is null, or ends in a NUL and lasts for as long as the result is used.
    pub unsafe fn new(text: *const c_char) -> Text {
        Text(text)
    }

    /// The bytes of a string, which end in a NUL and last for as long as it is rooted.
    #[inline(always)]
    pub fn of(string: Terminated) -> Text {
        Text(string.bytes().as_ptr().cast())
    }

    #[inline(always)]
    pub fn pointer(self) -> *const c_char {
        self.0
    }

    #[inline]
    pub fn get<'a>(self) -> Option<&'a [u8]> {
        // SAFETY: the C contract.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    /// Null counts as empty.
    #[inline]
    pub fn bytes<'a>(self) -> &'a [u8] {
        self.get().unwrap_or_default()
    }

    /// Like [`Text::spells`], with no call. It is the faster of the two for a short string.
    #[inline(always)]
    pub fn spells_short(self, string: Terminated) -> bool {
        if self.0.is_null() || string.bytes().len() > SHORT_NAME {
            return false;
        }
        let (own, other, mut index) = (self.0, Text::of(string).0, 0);
        // SAFETY: both end in a NUL, and the loop ends at the first in either.
        while let (byte, expected) = unsafe { (own.add(index).read(), other.add(index).read()) }
            && byte == expected
        {
            if byte == 0 {
                return true;
            }
            index += 1;
        }
        false
    }

    /// Whether it has the bytes of `string`, which holds no NUL.
    #[inline(always)]
    pub fn spells(self, string: Terminated) -> bool {
        // SAFETY: the C contract, and strings end in a NUL.
        !self.0.is_null() && unsafe { libc::strcmp(self.0, Text::of(string).0) } == 0
    }
}

/// The start of some bytes, whose number is another argument.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Bytes(pub *const u8);

impl Bytes {
    #[inline(always)]
    pub fn get<'a>(self, length: usize) -> &'a [u8] {
        if length == 0 {
            return &[];
        }
        // SAFETY: the C contract.
        unsafe { slice::from_raw_parts(self.0, length) }
    }
}

/// Where a result goes, unless it is null.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub const NOWHERE: Out<T> = Out(ptr::null_mut());

    #[inline(always)]
    pub fn set(self, value: T) {
        if !self.0.is_null() {
            // SAFETY: the C contract.
            unsafe { self.0.write(value) }
        }
    }
}

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Out<T> {}
