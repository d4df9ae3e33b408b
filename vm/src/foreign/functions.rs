//! Foreign functions as values, the way from a script into one, and library functions that foreign
//! code runs as its own.
//!
//! Each foreign function gets one [`Native`] for the life of its VM. So it is equal to itself, and
//! pushing it takes nothing from the heap, as hosts expect when they set up a protected call.

use std::ptr;

use super::continuations::Rest;
use super::{Client, Departure, Detour, ForeignStack, Unrooted};
use crate::error::Result;
use crate::object::{
    After, Body, Callee, Control, Flow, FlowKind, Gc, Native, NativeBody, NativeClosure, NativeFn,
    Packed, Place,
};
use crate::state::{ForeignNative, Scope, State};

/// The room that a function or a thread starts with.
pub(super) const FREE_VALUES: usize = 20;

#[inline(always)]
fn native_of(function: Packed) -> Option<&'static Native> {
    match function.as_native_closure() {
        Some(closure) if let NativeBody::Static(native) = closure.body => Some(native),
        _ => function.as_native(),
    }
}

/// # Safety
/// The body of `native` is foreign.
#[inline(always)]
unsafe fn address_in(native: &Native) -> usize {
    let address = ptr::from_ref(native).addr();
    // SAFETY: only `new_native` makes such a body, as the first field of a `ForeignNative`.
    unsafe { (*ptr::with_exposed_provenance::<ForeignNative>(address)).address }
}

impl Unrooted {
    /// The address of a foreign function, with or without upvalues.
    pub fn as_foreign_function(self) -> Option<usize> {
        let native = native_of(self.0).filter(|it| matches!(it.body, Body::Foreign(..)))?;
        // SAFETY: just checked.
        Some(unsafe { address_in(native) })
    }

    /// The code of a library function, with or without upvalues. It is the same in every VM.
    pub fn as_library_function(self) -> Option<&'static Native> {
        native_of(self.0).filter(|it| !matches!(it.body, Body::Foreign(..)))
    }
}

impl<C: Client> ForeignStack<C> {
    #[inline]
    fn native_for(self, address: usize) -> &'static Native {
        self.vm(|vm| vm.host.foreign.functions.get(&address).copied())
            .unwrap_or_else(|| self.new_native(address))
    }

    #[cold]
    fn new_native(self, address: usize) -> &'static Native {
        let library_function = C::library_function(address);
        self.vm(|vm| {
            let foreign = &mut vm.host.foreign;
            let native = library_function.unwrap_or_else(|| {
                let mut native = Native::new("?", call_function::<C>);
                native.body = Body::Foreign(call_function::<C>, call_from_script::<C>);
                let boxed = Box::new(ForeignNative { native, address });
                let exposed = ptr::from_ref(&*boxed).expose_provenance();
                foreign.natives.push(boxed);
                // SAFETY: the host part of a VM keeps the box, and outlives all its values.
                unsafe { &*ptr::with_exposed_provenance(exposed) }
            });
            foreign.functions.insert(address, native);
            vm.host.names.is_stale = true;
            native
        })
    }

    /// The value of the function at `address`.
    #[inline]
    pub fn function(self, address: usize) -> Unrooted {
        Unrooted(Packed::native(self.native_for(address)))
    }

    /// Replaces the top values by a function that has them as its upvalues.
    #[inline(never)]
    pub fn push_closure(self, address: usize, upvalues: i32) -> Result<()> {
        let first = self.first_of(upvalues)?;
        let places = &self.stack().values()[first..self.top()];
        let closure = self.new_closure(self.native_for(address), places)?;
        self.stack().top.set(first);
        self.push_new(closure)
    }

    fn new_closure(self, native: &'static Native, upvalues: &[Place]) -> Result<Unrooted> {
        let mut values = [Packed::NIL; 4];
        let many: Vec<Packed>;
        let values = if let Some(few) = values.get_mut(..upvalues.len()) {
            few.iter_mut()
                .zip(upvalues)
                .for_each(|(value, place)| *value = place.get());
            &*few
        } else {
            many = upvalues.iter().map(Place::get).collect();
            &many
        };
        let mut body = Some(NativeBody::Static(native));
        let closure = self.allocate(|heap| heap.new_native_closure(&mut body, values))?;
        Ok(Unrooted(closure.into()))
    }

    #[inline(always)]
    fn closure(self) -> Option<Gc<NativeClosure>> {
        match self.stack().frame().callee() {
            Callee::NativeClosure(closure) => Some(closure),
            _ => None,
        }
    }

    /// An upvalue of the running function, counting from 0.
    #[inline(always)]
    pub fn upvalue(self, number: usize) -> Option<Unrooted> {
        Some(Unrooted(self.closure()?.upvalues().get(number)?.get()))
    }

    /// Does nothing if there is no such upvalue.
    #[inline]
    pub fn set_upvalue(self, number: usize, value: Unrooted) {
        if let Some(closure) = self.closure()
            && let Some(place) = closure.upvalues().get(number)
        {
            self.vm(|vm| vm.heap.barrier(closure, place, value.0));
            place.set(value.0);
        }
    }

    /// Runs a library function as the rest of the running one, with its values as the arguments and
    /// with its upvalues. Gives the number of results.
    pub fn run_as_own(self, native: &'static Native) -> Result<i32, Departure> {
        let function = match (native.body, self.closure()) {
            (Body::Function(function), _) => {
                return self.run_in_frame(function, self.height() as usize);
            }
            (Body::Control(Control::Wrapped), Some(own)) => {
                self.new_closure(native, own.upvalues())?
            }
            _ => Unrooted(Packed::native(native)),
        };
        self.push(function)?;
        self.rotate(1, 1);
        self.call_at(self.stack().base(), -1, Some(Rest::Return(0)))?;
        Ok(self.height())
    }

    pub(super) fn run_in_frame(
        self,
        mut function: NativeFn,
        mut args: usize,
    ) -> Result<i32, Departure> {
        loop {
            self.stack().frame().extra.set(args as u32);
            let flow = self.running(|vm| vm.run_body(&function));
            if let Ok(Flow(FlowKind::Suspend(why))) = flow {
                return Err(Detour::suspending(why));
            }
            args = self.stack().frame().extra.replace(0) as usize;
            let pushed = self.height() - args as i32;
            match flow?.0 {
                FlowKind::Call(then) if pushed > 0 => function = then.function(),
                _ => return Ok(pushed),
            }
            let rest = Rest::Native(function, args);
            self.call_at(self.stack().base() + args, -1, Some(rest))?;
        }
    }

    /// Runs the function of the top frame, and gives the number of its results. Meanwhile the frame
    /// counts no value as an argument, since foreign code may pop them all.
    #[inline(always)]
    fn run(self, address: usize) -> Result<i32, Departure> {
        self.stack().frame().extra.set(0);
        if !self.stack().has_room(FREE_VALUES) {
            std::hint::cold_path();
            self.reserve(FREE_VALUES, usize::MAX)?;
        }
        C::call(self, address)
    }
}

fn call_function<C: Client>(cx: &Scope<'_>) -> Result<Flow> {
    let stack = ForeignStack::<C>::of_scope(cx);
    let callee = stack.stack().frame().callee().value();
    // SAFETY: this is the body of no native but foreign ones, and the top frame is its own.
    let address = unsafe { address_in(native_of(callee).unwrap_unchecked()) };
    stack.finish(stack.run(address))
}

/// [`call_function`] with no scope, and with the commonest return dealt with at once.
fn call_from_script<C: Client>(state: &mut State, native: &'static Native) -> After {
    if state.host.profiler.is_some() {
        return state.run_function(call_function::<C>);
    }
    let stack = ForeignStack::<C>::of_running(state);
    // SAFETY: this is the short way of no native but foreign ones, and afterwards the top frame is
    // still its own.
    unsafe {
        match stack.run(address_in(native)) {
            Ok(count)
                if stack.is_running()
                    && stack.vm(|vm| vm.can_dispatch())
                    && stack.stack().pop_with_top_result(count as u32) =>
            {
                After::Returned
            }
            Ok(count) => return_in_full(stack, count),
            Err(departure) => depart(stack, departure),
        }
    }
}

#[inline(never)]
fn return_in_full<C: Client>(stack: ForeignStack<C>, count: i32) -> After {
    let flow = stack.finish(Ok(count));
    stack.vm(|vm| vm.leave_after(flow))
}

#[cold]
#[inline(never)]
fn depart<C: Client>(stack: ForeignStack<C>, departure: Departure) -> After {
    let flow = stack.finish(Err(departure));
    stack.vm(|vm| vm.leave_after(flow))
}
