//! `luaL_Buffer`. It has one value on the stack: a placeholder, or the userdata that it has grown into.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr;

use perilune_vm::Result;

use super::handle::LuaState;
use super::types::{Bytes, Text};
use super::values::{lua_pushlightuserdata, lua_pushlstring};

/// `LUAL_BUFFERSIZE`.
const INLINE_BYTES: usize = 16 * size_of::<usize>() * size_of::<f64>();

/// The first `used` of the `size` bytes at `start` are written. Macros in C code change `used`.
#[repr(C)]
struct Buffer {
    start: Cell<*mut u8>,
    size: Cell<usize>,
    used: Cell<usize>,
    lua: LuaState,
    inline: UnsafeCell<MaybeUninit<[u8; INLINE_BYTES]>>,
}

impl Buffer {
    /// Where `count` more bytes go. The buffer's own value is at `index`.
    #[inline(always)]
    fn room(&self, count: usize, index: c_int) -> *mut u8 {
        if self.size.get() - self.used.get() < count {
            self.lua.attempt(|| self.grow(count, index));
        }
        self.start.get().wrapping_add(self.used.get())
    }

    #[cold]
    #[inline(never)]
    fn grow(&self, count: usize, index: c_int) -> Result<()> {
        let (lua, used) = (self.lua, self.used.get());
        let needed = used.checked_add(count);
        let needed = needed.ok_or_else(|| lua.error("buffer too large"))?;
        let size = needed.max(self.size.get().saturating_mul(2));
        // Collecting could free the bytes that are about to be added, so `luaL_pushresult` pays.
        let (userdata, block) = lua.new_block(0, size)?;
        // SAFETY: the new block is another, and no smaller.
        unsafe { ptr::copy_nonoverlapping(self.start.get(), block, used) };
        lua.set(index, userdata);
        self.start.set(block);
        self.size.set(size);
        Ok(())
    }

    #[inline(always)]
    fn add(&self, bytes: &[u8], index: c_int) {
        let end = self.room(bytes.len(), index);
        // SAFETY: there is room for that many.
        unsafe { ptr::copy(bytes.as_ptr(), end, bytes.len()) };
        self.used.set(self.used.get() + bytes.len());
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_buffinit(lua: LuaState, buffer: *mut Buffer) {
    // SAFETY: the C contract gives room for a buffer, which does not move afterwards.
    unsafe {
        (&raw mut (*buffer).start).write(Cell::new((&raw mut (*buffer).inline).cast()));
        (&raw mut (*buffer).size).write(Cell::new(INLINE_BYTES));
        (&raw mut (*buffer).used).write(Cell::new(0));
        (&raw mut (*buffer).lua).write(lua);
    }
    lua_pushlightuserdata(lua, buffer.cast());
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_buffinitsize(lua: LuaState, buffer: *mut Buffer, size: usize) -> *mut u8 {
    luaL_buffinit(lua, buffer);
    // SAFETY: it has just been initialised.
    luaL_prepbuffsize(unsafe { &*buffer }, size)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_prepbuffsize(buffer: &Buffer, size: usize) -> *mut u8 {
    buffer.room(size, -1)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_addlstring(buffer: &Buffer, bytes: Bytes, length: usize) {
    buffer.add(bytes.get(length), -1);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_addstring(buffer: &Buffer, text: Text) {
    buffer.add(text.bytes(), -1);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_addvalue(buffer: &Buffer) {
    let lua = buffer.lua;
    if let Some(string) = lua.attempt(|| lua.coerce_to_string(-1)) {
        buffer.add(string.bytes(), -2);
    }
    lua.pop(1);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_addgsub(buffer: &Buffer, text: Text, from: Text, to: Text) {
    let (mut rest, from, to) = (text.bytes(), from.bytes(), to.bytes());
    while !from.is_empty()
        && let Some(start) = rest.windows(from.len()).position(|window| window == from)
    {
        buffer.add(&rest[..start], -1);
        buffer.add(to, -1);
        rest = &rest[start + from.len()..];
    }
    buffer.add(rest, -1);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_pushresult(buffer: &Buffer) {
    let lua = buffer.lua;
    lua_pushlstring(lua, Bytes(buffer.start.get()), buffer.used.get());
    let result = lua.value(-1);
    lua.pop(1);
    lua.set(-1, result);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_pushresultsize(buffer: &Buffer, added: usize) {
    buffer.used.set(buffer.used.get() + added);
    luaL_pushresult(buffer);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_gsub(lua: LuaState, text: Text, from: Text, to: Text) -> Text {
    let mut buffer = MaybeUninit::uninit();
    luaL_buffinit(lua, buffer.as_mut_ptr());
    // SAFETY: it has just been initialised.
    let buffer = unsafe { buffer.assume_init_ref() };
    luaL_addgsub(buffer, text, from, to);
    luaL_pushresult(buffer);
    lua.value(-1).as_terminated().map_or(Text::NULL, Text::of)
}
