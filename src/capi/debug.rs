//! `lua_getstack` and `lua_getinfo`, and the C strings that debug information is given in.

use std::ffi::{c_char, c_int};
use std::sync::{Arc, Weak};

use hashbrown::{HashMap, HashSet};
use perilune_bytecode::{Verified, chunk_id};
use perilune_vm::foreign::{ForeignFrame, Unrooted};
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
    fn of(&mut self, function: Unrooted) -> &mut ModuleTexts {
        if self.modules.len() > 2 * self.survivors + 8 {
            self.modules
                .retain(|&address, texts| address == 0 || texts.module.strong_count() > 0);
            self.survivors = self.modules.len();
        }
        let Some((module, _)) = function.code() else {
            return self.modules.entry(0).or_default();
        };
        let entry = self.modules.entry(Arc::as_ptr(&module).addr());
        entry.or_insert_with(|| ModuleTexts {
            module: Arc::downgrade(&module),
            ..ModuleTexts::default()
        })
    }

    fn name(&mut self, function: Unrooted, name: &[u8]) -> Text {
        let kept = self.of(function).names.get_or_insert(terminated(name));
        // SAFETY: it ends in a NUL, and is kept for as long as the function's code is.
        unsafe { Text::new(kept.as_ptr().cast()) }
    }

    fn source(&mut self, function: Unrooted, source: &[u8]) -> Text {
        let kept = self
            .of(function)
            .source
            .get_or_insert_with(|| terminated(source));
        // SAFETY: as in `name`.
        unsafe { Text::new(kept.as_ptr().cast()) }
    }
}

impl LuaState {
    /// The frame that a record from `lua_getstack` or a hook describes, if it is still there.
    pub fn frame_of(self, record: *const Record) -> Option<ForeignFrame> {
        // SAFETY: the C contract.
        let index = unsafe { (*record).frame };
        self.frame(index)
    }

    fn describe_source(self, function: Unrooted, record: *mut Record) {
        let code = function.code();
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
            source: self.client().texts.borrow_mut().source(function, source),
            source_length: source.len(),
            short_source: short,
            first_line: lines[0],
            last_line: lines[1],
            what: Text::constant(what),
        );
    }

    fn describe_name(self, frame: Option<ForeignFrame>, record: *mut Record) {
        let Some((caller, kind, name)) = frame.and_then(ForeignFrame::name) else {
            return fill!(record, name: Text::NULL, name_kind: Text::constant(c""));
        };
        fill!(record,
            name: self.lasting_name(caller, &name),
            name_kind: self.lasting_name(Unrooted::NIL, kind.as_bytes()),
        );
    }

    /// A name that the code of `function` holds.
    pub fn lasting_name(self, function: Unrooted, name: &[u8]) -> Text {
        self.paying(|| self.client().texts.borrow_mut().name(function, name))
    }

    fn push_active_lines(self, function: Unrooted) -> Result<()> {
        let Some((module, index)) = function.code() else {
            return self.push(Unrooted::NIL);
        };
        let made = self.inspect(|cx| {
            function.root(cx);
            let active = cx.table()?;
            for &line in &module.functions[index as usize].debug.lines {
                active.set(cx, line as Int, true)?;
            }
            Unrooted::of(cx, Value::from(active))
        });
        self.push(made?)
    }
}

fn describe_parameters(function: Unrooted, record: *mut Record) {
    let (upvalues, parameters, is_vararg) = function.arity();
    fill!(record, upvalues: upvalues as u8, parameters: parameters as u8, is_vararg: is_vararg.into());
}

#[unsafe(no_mangle)]
extern "C" fn lua_getstack(lua: LuaState, level: c_int, record: *mut Record) -> c_int {
    let Some(frame) = lua.frame_number(level as usize) else {
        return 0;
    };
    fill!(record, frame: frame);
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
                b'r' => {
                    let (first, count) = frame.and_then(ForeignFrame::transfer).unwrap_or_default();
                    fill!(record, first_transferred: first as u16, transferred: count as u16);
                }
                b'u' => describe_parameters(function, record),
                b'l' => {
                    let line = frame.and_then(ForeignFrame::current_line);
                    fill!(record, current_line: line.map_or(-1, |line| line as c_int));
                }
                b't' => {
                    fill!(record, is_tail_call: frame.is_some_and(ForeignFrame::is_tail_call).into())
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
