//! `lua_State *`, and the pseudo-indices that it has beside those of its stack.
//!
//! The commonest API functions have a quick path that calls nothing, and end in a jump to a full
//! one that starts over.

use std::ffi::c_int;
use std::ops::Deref;

use perilune_vm::foreign::{ForeignStack, Unrooted};
use perilune_vm::{Result, Scope, Value};

use super::context::Context;
use super::types::{GLOBALS_KEY, REGISTRY, type_code};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct LuaState(pub ForeignStack<Context>);

impl Deref for LuaState {
    type Target = ForeignStack<Context>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl LuaState {
    /// The running thread of a scope's VM, for the native that has the scope.
    pub fn of(cx: &Scope<'_>) -> Result<LuaState> {
        // SAFETY: the C contract keeps the rules, and no native keeps the result.
        unsafe { ForeignStack::join(cx, Context::default) }.map(LuaState)
    }

    /// Pushes what `make` gives, and returns it.
    pub fn push_made(
        self,
        make: impl for<'s> FnOnce(&Scope<'s>) -> Result<Value<'s>>,
    ) -> Result<Unrooted> {
        let value = self.scope(|cx| Unrooted::of(cx, make(cx)?))?;
        self.push_new(value).map(|()| value)
    }

    /// Like [`LuaState::get`] for a quick path, which leaves pseudo-indices to the full one.
    #[inline(always)]
    pub fn peek(self, index: c_int) -> Option<Unrooted> {
        if index > 0 {
            self.0.get(index)
        } else {
            (index > REGISTRY).then(|| self.0.get(index))?
        }
    }

    #[inline(always)]
    pub fn get(self, index: c_int) -> Option<Unrooted> {
        match index {
            _ if index > REGISTRY => self.0.get(index),
            REGISTRY => Some(self.registry()),
            _ => self.upvalue(upvalue_number(index)),
        }
    }

    /// Nil for an index that has no value.
    #[inline(always)]
    pub fn value(self, index: c_int) -> Unrooted {
        self.get(index).unwrap_or(Unrooted::NIL)
    }

    /// What the registry has for the globals, which a host may replace.
    #[inline(always)]
    pub fn globals(self) -> Unrooted {
        self.registered_at(GLOBALS_KEY.into())
    }

    /// Does nothing for an index that has no value, or for the registry.
    #[inline(always)]
    pub fn set(self, index: c_int, value: Unrooted) {
        if index > REGISTRY {
            self.0.set(index, value);
        } else if index < REGISTRY {
            self.set_upvalue(upvalue_number(index), value);
        }
    }

    /// A whole API function that pushes a value which is no object. Its quick path needs no frame.
    #[inline(always)]
    pub fn put(self, value: Unrooted) {
        if !self.try_push_plain(value) {
            let lua = self;
            in_full!((lua: LuaState, value: Unrooted) { lua.attempt(|| lua.push(value)) });
        }
    }

    /// Pushes a value, and gives its `lua_type`.
    #[inline(always)]
    pub fn push_typed(self, value: Unrooted) -> Result<c_int> {
        self.push(value).map(|()| type_code(value))
    }
}

/// Counting from 0.
#[inline(always)]
fn upvalue_number(index: c_int) -> usize {
    (REGISTRY - 1 - index) as usize
}
