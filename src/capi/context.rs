//! What the C API keeps for each VM, and the cache from C strings to the VM's.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use perilune_vm::foreign::{Gc, Packed, Spelling, State, Str};
use perilune_vm::{Interrupter, Result, Vm};

use super::errors::Departure;
use super::handle::LuaState;
use super::types::{CFunction, GLOBALS_KEY, MAIN_THREAD_KEY, Text};
use super::{debug, extensions, functions, hooks, linker, warnings};

const CACHED_NAMES: usize = 256;
/// The cache keeps its strings alive, so it takes no longer ones.
const LONGEST_CACHED_NAME: usize = 128;

pub struct Context {
    /// Where an error in the innermost C function jumps to; null outside any.
    pub landing: *mut c_void,
    /// The reason for the jump that is under way.
    pub departure: Option<Departure>,
    pub panic: Option<CFunction>,
    /// The VM, boxed, if C code made it and so is to close it.
    pub owner: Option<NonNull<Vm>>,
    pub interrupter: Interrupter,
    pub functions: functions::Functions,
    pub warnings: warnings::Warnings,
    pub texts: debug::Texts,
    pub extensions: extensions::Extensions,
    pub libraries: linker::Libraries,
}

impl Context {
    /// Prepares a VM for C code, unless that has been done.
    pub fn install(state: &mut State) -> Result<()> {
        if state.host.foreign.context.is_some() {
            return Ok(());
        }
        let (registry, main, globals) = (state.registry, state.main_thread, state.globals);
        for (key, value) in [
            (MAIN_THREAD_KEY, main.into()),
            (GLOBALS_KEY, globals.into()),
        ] {
            state.raw_set(registry, Packed::int(key), value, Spelling::Computed)?;
        }
        state.host.foreign.names = vec![state.memory_message; CACHED_NAMES];
        state.host.foreign.hook = Some(&hooks::CALL_HOOK);
        state.host.foreign.context = Some(Box::new(Context {
            landing: ptr::null_mut(),
            departure: None,
            panic: None,
            owner: None,
            interrupter: state.interrupter(),
            functions: Default::default(),
            warnings: Default::default(),
            texts: Default::default(),
            extensions: Default::default(),
            libraries: Default::default(),
        }));
        Ok(())
    }
}

impl LuaState {
    /// The string with this text. Names are mostly literals, so the address predicts it, which
    /// saves measuring and hashing.
    #[inline(always)]
    pub fn name(self, text: Text) -> Result<Gc<Str>> {
        match self.predicted_name(text) {
            Some(name) if text.spells(name) => Ok(name),
            _ => self.cache_name(text),
        }
    }

    /// Like [`LuaState::name`], for a quick path.
    #[inline(always)]
    pub fn short_name(self, text: Text) -> Option<Gc<Str>> {
        self.predicted_name(text)
            .filter(|&name| text.spells_short(name))
    }

    #[inline(always)]
    fn predicted_name(self, text: Text) -> Option<Gc<Str>> {
        self.state().host.foreign.names.get(entry_of(text)).copied()
    }

    #[inline(never)]
    fn cache_name(self, text: Text) -> Result<Gc<Str>> {
        let name = self.string(text.bytes())?;
        if name.bytes().len() <= LONGEST_CACHED_NAME {
            self.state().host.foreign.names[entry_of(text)] = name;
        }
        // This pays for the string, now that the text has been copied.
        self.state().allocating(&[name.into()], |_| Ok(name))
    }
}

#[inline(always)]
fn entry_of(text: Text) -> usize {
    let address = text.pointer().addr();
    (address ^ address >> 8) % CACHED_NAMES
}
