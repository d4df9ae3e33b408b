//! Loading and dumping chunks.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr;

use perilune_bytecode::format;
use perilune_stdlib::load;
use perilune_vm::{ErrorKind, Function, Result, Scope, Value};

use super::handle::LuaState;
use super::types::{Bytes, FILE_ERROR, OK, SYNTAX_ERROR, Text};

type Reader = extern "C-unwind" fn(LuaState, *mut c_void, *mut usize) -> Bytes;
type Writer = extern "C-unwind" fn(LuaState, *const u8, usize, *mut c_void) -> c_int;

impl LuaState {
    /// Pushes the function that `load` makes over the globals, or its error.
    fn load(
        self,
        load: impl for<'s> FnOnce(&Scope<'s>, Value<'s>) -> Result<Function<'s>>,
    ) -> Result<()> {
        let globals = self.globals();
        self.push_made(|cx| load(cx, globals.root(cx)).map(Value::from))
            .map(drop)
    }

    fn load_chunk(self, bytes: &[u8], name: Text, mode: Text) -> Result<()> {
        // The name may be a string that the collector could free.
        let name = name.get().unwrap_or(b"?").to_vec();
        self.load(|cx, globals| load::chunk(cx, bytes, &name, mode_of(mode), globals))
    }

    /// What a function that loads returns. It pushes any error.
    pub fn load_status(self, outcome: Result<()>) -> c_int {
        outcome.map_or_else(
            |error| {
                let is_syntax = error.kind() == ErrorKind::Syntax;
                let status = self.report(error);
                if is_syntax {
                    SYNTAX_ERROR
                } else {
                    status as c_int
                }
            },
            |()| OK,
        )
    }

    fn read_all(self, reader: Reader, data: *mut c_void) -> Result<Vec<u8>> {
        let mut chunk = Vec::new();
        loop {
            let (start, size) = (Cell::new(Bytes(ptr::null())), Cell::new(0));
            self.call_back(|| {
                start.set(reader(self, data, size.as_ptr()));
                0
            })?;
            if start.get().0.is_null() || size.get() == 0 {
                return Ok(chunk);
            }
            // A reader that never ends must meet the limit on memory.
            self.check_room(chunk.len(), size.get())?;
            chunk.try_reserve(size.get())?;
            chunk.extend_from_slice(start.get().get(size.get()));
        }
    }
}

fn mode_of<'a>(mode: Text) -> &'a [u8] {
    mode.get().unwrap_or(b"bt")
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_load(
    lua: LuaState,
    reader: Reader,
    data: *mut c_void,
    name: Text,
    mode: Text,
) -> c_int {
    let status = lua.attempt(|| {
        let top = lua.height();
        let chunk = lua.read_all(reader, data);
        let chunk = chunk.inspect_err(|_| lua.pop((lua.height() - top).max(0) as usize));
        Ok(lua.load_status(chunk.and_then(|chunk| lua.load_chunk(&chunk, name, mode))))
    });
    lua.after_catching(status)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_loadbufferx(
    lua: LuaState,
    bytes: Bytes,
    length: usize,
    name: Text,
    mode: Text,
) -> c_int {
    lua.attempt(|| Ok(lua.load_status(lua.load_chunk(bytes.get(length), name, mode))))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_loadstring(lua: LuaState, source: Text) -> c_int {
    lua.attempt(|| Ok(lua.load_status(lua.load_chunk(source.bytes(), source, Text::NULL))))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_loadfilex(lua: LuaState, path: Text, mode: Text) -> c_int {
    lua.attempt(|| {
        let path = path.get().map(<[u8]>::to_vec);
        let outcome =
            lua.load(|cx, globals| load::file(cx, path.as_deref(), mode_of(mode), globals));
        let is_unreadable = matches!(&outcome, Err(error) if error.kind() == ErrorKind::Runtime);
        let status = lua.load_status(outcome);
        Ok(if is_unreadable { FILE_ERROR } else { status })
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_dump(
    lua: LuaState,
    writer: Writer,
    data: *mut c_void,
    strip: c_int,
) -> c_int {
    lua.attempt(|| {
        let Some((module, index)) = lua.value(-1).code() else {
            return Ok(1);
        };
        let bytes = format::encode(&module.extract(index, strip != 0));
        let (start, length) = (bytes.as_ptr(), bytes.len());
        lua.call_back(|| writer(lua, start, length, data))
    })
}
