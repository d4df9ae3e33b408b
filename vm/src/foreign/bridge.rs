//! Bridges between the VM's insides and its safe interface, for the C API.
//!
//! These are not methods, because hosts can reach every method of a scope.

use std::ptr::NonNull;

use crate::api::{Interrupter, Value, Vm};
use crate::error::Result;
use crate::exec::Outcome;
use crate::object::{
    Allocator, Body, ClassId, Flow, FlowKind, Handle, Native, NativeFn, Packed, ShortWay, Source,
    Suspend,
};
use crate::state::{Dispatch, Scope, State};

/// Returns the values of the running native that lie above its arguments.
pub const RETURN: Flow = Flow(FlowKind::Return);

/// Leaves the running native, which has a continuation.
pub fn suspend(why: Suspend) -> Flow {
    Flow(FlowKind::Suspend(why))
}

/// A native that the handlers enter by `short_way`, and all else by `function`.
pub fn native(name: &'static str, function: NativeFn, short_way: ShortWay) -> Native {
    let mut native = Native::new(name, function);
    native.body = Body::Foreign(function, short_way);
    native
}

/// A VM whose heap comes from `source`.
pub fn new_vm(source: Source) -> Result<Vm> {
    let allocator = Allocator::with_source(source);
    Ok(Vm(State::new(
        Dispatch::fastest(),
        allocator,
        crate::api::builtins::ALL,
    )?))
}

pub fn state_of_vm(vm: &mut Vm) -> &mut State {
    &mut vm.0
}

#[inline(always)]
pub fn state_of(cx: &Scope<'_>) -> NonNull<State> {
    cx.state_pointer()
}

pub fn to_value<'s>(cx: &Scope<'s>, value: Packed) -> Value<'s> {
    cx.root(value)
}

pub fn to_packed<'s>(cx: &Scope<'s>, value: impl Into<Value<'s>>) -> Result<Packed> {
    value.into().within(cx)
}

impl State {
    /// A scope above the running native's values.
    pub fn scope<R>(&mut self, body: impl for<'s> FnOnce(&Scope<'s>) -> R) -> R {
        let roots = self.host.roots.len();
        let result = Scope::enter(self, body);
        self.host.roots.truncate(roots);
        result
    }

    /// The result of an operation, with any metamethod called.
    #[inline(always)]
    pub fn operate(&mut self, work: impl FnOnce(&mut State) -> Result<Outcome>) -> Result<Packed> {
        self.resolve(work)
    }

    pub fn interrupter(&self) -> Interrupter {
        Interrupter(self.budget.request.clone())
    }

    pub fn keep(&mut self, value: Packed) -> Handle {
        self.host.handles.keep(value)
    }

    /// Adds a type of opaque handle that no Rust type stands for, and gives its number.
    pub fn add_handle_type(&mut self, class: ClassId) -> u32 {
        self.host.types.add_foreign(class)
    }
}
