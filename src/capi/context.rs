//! What the C API keeps for each VM, the VM's ways into C code, and the cache from C strings to the VM's.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::mem::transmute;

use perilune_vm::foreign::{
    Client, Continuation, Departure, ForeignStack, HookEvent, Status, Terminated,
};
use perilune_vm::{Error, Native, Result, Scope};

use super::allocator::{Payer, make_current};
use super::handle::LuaState;
use super::types::{CContinuation, CFunction, Text};
use super::{debug, exits, extensions, hooks, linker, stand_ins, warnings};

/// The cache keeps its strings alive, so it takes no longer ones.
const LONGEST_CACHED_NAME: usize = 128;
/// The entries before this one go by address.
const FILE_ENTRY: usize = 256;

#[derive(Default)]
pub struct Context {
    /// The host's allocator, if it has given one.
    pub payer: Cell<Option<Payer>>,
    pub exits: exits::Exits,
    pub panic: Cell<Option<CFunction>>,
    /// C code made the VM, and so is to free it.
    pub is_owner: bool,
    pub warnings: warnings::Warnings,
    pub texts: RefCell<debug::Texts>,
    pub extensions: extensions::Extensions,
    pub libraries: RefCell<linker::Libraries>,
}

impl Client for Context {
    #[inline(always)]
    fn call(stack: ForeignStack<Self>, function: usize) -> Result<c_int, Departure> {
        // SAFETY: the VM gives back only the addresses that it got as functions.
        let function = unsafe { transmute::<usize, CFunction>(function) };
        LuaState(stack).guard(function, stack.as_ptr())
    }

    fn go_on(
        stack: ForeignStack<Self>,
        Continuation { address, context }: Continuation,
        why: Status,
    ) -> Result<c_int, Departure> {
        // SAFETY: only `continuation` makes one.
        let then = unsafe { transmute::<usize, CContinuation>(address) };
        let lua = LuaState(stack);
        lua.guard_any(move || then(lua, why as c_int, context))
    }

    fn hook(stack: ForeignStack<Self>, hook: usize, event: HookEvent, frame: usize) -> Result<()> {
        hooks::call(LuaState(stack), hook, event, frame)
    }

    fn warn(stack: ForeignStack<Self>, pieces: &[&[u8]]) {
        warnings::tell_host(LuaState(stack), pieces);
    }

    fn note_caught(stack: ForeignStack<Self>, error: &Error) -> bool {
        LuaState(stack).honour_exit(error);
        stack.client().exits.note_caught(error)
    }

    fn library_function(address: usize) -> Option<&'static Native> {
        stand_ins::stood_for(address)
    }
}

#[inline(always)]
pub fn continuation(then: Option<CContinuation>, context: isize) -> Option<Continuation> {
    let address = then? as usize;
    Some(Continuation { address, context })
}

impl LuaState {
    /// Has the host's allocator get what `work` allocates. That does not leave C code.
    #[inline(always)]
    pub fn paying<T>(self, work: impl FnOnce() -> T) -> T {
        let outer = self.payer().and_then(|payer| make_current(Some(payer)));
        let result = work();
        // Asking again keeps the compiler from making two copies of the work, and inlining neither.
        if self.payer().is_some() {
            make_current(outer);
        }
        result
    }

    #[inline(always)]
    pub fn payer(self) -> Option<Payer> {
        self.client().payer.get()
    }

    /// Reads values with the safe interface, and calls nothing.
    pub fn inspect<T>(self, work: impl for<'s> FnOnce(&Scope<'s>) -> T) -> T {
        self.paying(|| self.0.inspect(work))
    }

    /// The string with this text. Names are mostly literals, so the address predicts it, which
    /// saves measuring and hashing.
    #[inline(always)]
    pub fn name(self, text: Text) -> Result<Terminated> {
        match self.cached_name(text) {
            Some(name) => Ok(name),
            None => self.cache_name(text),
        }
    }

    /// Like [`LuaState::name`], for a quick path.
    #[inline(always)]
    pub fn short_name(self, text: Text) -> Option<Terminated> {
        self.remembered(entry_of(text))
            .filter(|&name| text.spells_short(name))
    }

    /// Like [`LuaState::name`], if the cache has it.
    #[inline(always)]
    pub fn cached_name(self, text: Text) -> Option<Terminated> {
        self.remembered(entry_of(text))
            .filter(|&name| text.spells(name))
    }

    /// `LUA_FILEHANDLE`. Every `lua_setmetatable` needs it, so it has an entry of its own.
    #[inline(always)]
    pub fn file_type_name(self) -> Result<Terminated> {
        const NAME: &[u8] = b"FILE*";
        match self.remembered(FILE_ENTRY) {
            Some(name) if name.bytes() == NAME => Ok(name),
            _ => self.remember(NAME, Some(FILE_ENTRY)),
        }
    }

    #[inline(never)]
    fn cache_name(self, text: Text) -> Result<Terminated> {
        let bytes = text.bytes();
        let entry = (bytes.len() <= LONGEST_CACHED_NAME).then(|| entry_of(text));
        self.remember(bytes, entry)
    }
}

#[inline(always)]
fn entry_of(text: Text) -> usize {
    let address = text.pointer().addr();
    (address ^ address >> 8) % FILE_ENTRY
}
