//! `lua_getstack` and `lua_getinfo`, and the C strings that debug information is given in.

use std::ffi::{c_char, c_int};
use std::sync::{Arc, Weak};

use hashbrown::{HashMap, HashSet};
use perilune_bytecode::{Verified, chunk_id};
use perilune_vm::foreign::{FrameRef, Packed};
use perilune_vm::{Int, Result, Value};

use super::handle::LuaState;
use super::types::Text;

const SHORT_SOURCE_BYTES: usize = 60;

/// `lua_Debug`. C code may leave any of it uninitialised, so it is only reached by pointer.
#[repr(C)]
pub struct Record {
    pub event: c_int,
    name: Text,
    name_kind: Text,
    what: Text,
    source: Text,
    source_length: usize,
    pub current_line: c_int,
    first_line: c_int,
    last_line: c_int,
    upvalues: u8,
    parameters: u8,
    is_vararg: c_char,
    is_tail_call: c_char,
    first_transferred: u16,
    transferred: u16,
    short_source: [u8; SHORT_SOURCE_BYTES],
    /// The index of the frame.
    pub frame: usize,
}

/// Writes fields of the record that a pointer from C code leads to.
macro_rules! fill {
    ($record:expr, $($field:ident: $value:expr),* $(,)?) => {{$(
        let (record, value): (*mut Record, _) = ($record, $value);
        // SAFETY: the C contract.
        unsafe { (&raw mut (*record).$field).write(value) };
    )*}};
}

/// Copies with a NUL of the names in each module, which last for as long as it does.
#[derive(Default)]
pub struct Texts {
    /// By the address of the module. Under 0 are those that belong to none.
    modules: HashMap<usize, ModuleTexts>,
    /// How many modules there were after the dead ones were last removed.
    survivors: usize,
}

#[derive(Default)]
struct ModuleTexts {
    /// This also keeps the address from being used again.
    module: Weak<Verified>,
    source: Option<Box<[u8]>>,
    names: HashSet<Box<[u8]>>,
}

fn terminated(bytes: &[u8]) -> Box<[u8]> {
    [bytes, b"\0"].concat().into()
}

impl Texts {
    fn of(&mut self, function: Packed) -> &mut ModuleTexts {
        if self.modules.len() > 2 * self.survivors + 8 {
            self.modules
                .retain(|&address, texts| address == 0 || texts.module.strong_count() > 0);
            self.survivors = self.modules.len();
        }
        let Some((module, _)) = code_of(function) else {
            return self.modules.entry(0).or_default();
        };
        let entry = self.modules.entry(Arc::as_ptr(&module).addr());
        entry.or_insert_with(|| ModuleTexts {
            module: Arc::downgrade(&module),
            ..ModuleTexts::default()
        })
    }

    /// A name that the code of `function` holds.
    pub fn name(&mut self, function: Packed, name: &[u8]) -> Text {
        let kept = self.of(function).names.get_or_insert(terminated(name));
        // SAFETY: it ends in a NUL, and is kept for as long as the function's code is.
        unsafe { Text::new(kept.as_ptr().cast()) }
    }

    fn source(&mut self, function: Packed, source: &[u8]) -> Text {
        let kept = self
            .of(function)
            .source
            .get_or_insert_with(|| terminated(source));
        // SAFETY: as in `name`.
        unsafe { Text::new(kept.as_ptr().cast()) }
    }
}

/// The module of a script function, and its index there.
pub fn code_of(function: Packed) -> Option<(Arc<Verified>, u32)> {
    let proto = function.as_closure()?.proto;
    Some((proto.module.clone(), proto.index))
}

impl LuaState {
    /// The frame that a record from `lua_getstack` or a hook describes, if it is still there.
    pub fn frame_of(self, record: *const Record) -> Option<FrameRef> {
        // SAFETY: the C contract.
        let index = unsafe { (*record).frame };
        let frame = self.stack().frames().get(index)?;
        (!frame.kind().is_hidden()).then(|| FrameRef::at(self.thread(), index))
    }

    fn describe_source(self, function: Packed, record: *mut Record) {
        let code = code_of(function);
        let (source, lines, what): (&[u8], _, _) = match &code {
            Some((module, index)) => {
                let function = &module.functions[*index as usize];
                let what = if function.first_line == 0 {
                    c"main"
                } else {
                    c"Lua"
                };
                let lines = [function.first_line, function.last_line].map(|line| line as c_int);
                (module.source.as_deref().unwrap_or(b"=?"), lines, what)
            }
            None => (b"=[C]", [-1; 2], c"C"),
        };
        let mut short = [0; SHORT_SOURCE_BYTES];
        let shown = short[..SHORT_SOURCE_BYTES - 1]
            .iter_mut()
            .zip(chunk_id(source));
        shown.for_each(|(to, byte)| *to = byte);
        fill!(record,
            source: self.context().texts.source(function, source),
            source_length: source.len(),
            short_source: short,
            first_line: lines[0],
            last_line: lines[1],
            what: Text::constant(what),
        );
    }

    fn describe_name(self, frame: Option<FrameRef>, record: *mut Record) {
        let Some((frame, (kind, name))) = frame.zip(frame.and_then(FrameRef::name)) else {
            return fill!(record, name: Text::NULL, name_kind: Text::constant(c""));
        };
        let caller = FrameRef::at(self.thread(), frame.index - 1).function();
        fill!(record,
            name: self.context().texts.name(caller, &name),
            name_kind: self.context().texts.name(Packed::NIL, kind.as_bytes()),
        );
    }

    fn describe_transfer(self, frame: Option<FrameRef>, record: *mut Record) {
        let thread = self.thread();
        let transfer = thread.hook.borrow().as_ref().map(|hook| hook.transfer);
        let is_hooked = frame.is_some_and(FrameRef::is_hooked);
        let (first, count) = transfer.filter(|_| is_hooked).unwrap_or_default();
        fill!(record, first_transferred: first as u16, transferred: count as u16);
    }

    fn push_active_lines(self, function: Packed) -> Result<()> {
        let Some((module, index)) = code_of(function) else {
            return self.push_plain(Packed::NIL);
        };
        let made = self.state().scope(|cx| {
            perilune_vm::foreign::to_value(cx, function);
            let active = cx.table()?;
            for &line in &module.functions[index as usize].debug.lines {
                active.set(cx, line as Int, true)?;
            }
            perilune_vm::foreign::to_packed(cx, Value::from(active))
        });
        self.push(made?)
    }
}

fn describe_parameters(function: Packed, record: *mut Record) {
    let (upvalues, parameters, is_vararg) = match function.as_closure() {
        Some(closure) => (
            closure.upvalues().len(),
            closure.proto.params,
            closure.proto.is_vararg,
        ),
        None => {
            let closure = function.as_native_closure();
            (
                closure.map_or(0, |closure| closure.upvalues().len()),
                0,
                true,
            )
        }
    };
    fill!(record, upvalues: upvalues as u8, parameters: parameters as u8, is_vararg: is_vararg.into());
}

#[unsafe(no_mangle)]
extern "C" fn lua_getstack(lua: LuaState, level: c_int, record: *mut Record) -> c_int {
    let Some(frame) = FrameRef::at_level(lua.thread(), level as usize) else {
        return 0;
    };
    fill!(record, frame: frame.index);
    1
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_getinfo(lua: LuaState, options: Text, record: *mut Record) -> c_int {
    lua.attempt(|| {
        let (options, frame, function) = match options.bytes() {
            [b'>', options @ ..] => (options, None, lua.value(-1)),
            options if let Some(frame) = lua.frame_of(record) => {
                (options, Some(frame), frame.function())
            }
            _ => return Ok(0),
        };
        lua.pop(frame.is_none().into());
        let mut is_valid = true;
        for option in options {
            match option {
                b'S' => lua.describe_source(function, record),
                b'n' => lua.describe_name(frame, record),
                b'r' => lua.describe_transfer(frame, record),
                b'u' => describe_parameters(function, record),
                b'l' => {
                    let line = frame.and_then(FrameRef::current_line);
                    fill!(record, current_line: line.map_or(-1, |line| line as c_int));
                }
                b't' => {
                    fill!(record, is_tail_call: frame.is_some_and(FrameRef::is_tail_call).into())
                }
                b'f' | b'L' => {}
                _ => is_valid = false,
            }
        }
        if options.contains(&b'f') {
            lua.push(function)?;
        }
        if options.contains(&b'L') {
            lua.push_active_lines(function)?;
        }
        Ok(is_valid.into())
    })
}
