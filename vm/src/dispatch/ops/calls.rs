//! Calls. `R[a]` is the function, `b` counts the arguments unless `OPEN`, and `c` is what the
//! caller wants.

use std::hint::cold_path;
use std::ptr::NonNull;

use perilune_bytecode::MAX_REGISTERS;

use super::closing::close_from;
use super::{CallRust, TailCallRust, op};
use crate::dispatch::{A, Cx, Op, Then};
use crate::heap::Event;
use crate::object::{Callee, Closure, Code, FrameKind, Gc, Place, REGISTER_BYTES, Wanted};
use crate::state::Next;
use crate::steps;

#[inline(always)]
pub fn wanted(cx: &Cx) -> Wanted {
    Wanted(cx.op().c as u16)
}

/// An open run can be as long as the number that stands for no arity; a fixed one cannot.
#[inline(always)]
fn direct_entry<const OPEN: bool>(closure: Gc<Closure>, args: usize) -> Option<*const Code> {
    if OPEN && args > MAX_REGISTERS {
        None
    } else {
        closure.direct_entry(args)
    }
}

/// How to start a script function.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub code: *const Code,
    /// How far extra arguments push the base up.
    pub shift: usize,
}

impl Start {
    /// `None` until the function is linked.
    #[inline(always)]
    fn of(closure: Gc<Closure>, args: usize) -> Option<Start> {
        let has_extra = closure.proto.is_vararg && args > usize::from(closure.proto.params);
        Some(Start {
            code: closure.open_entry()?,
            shift: if has_extra { args + 1 } else { 0 },
        })
    }

    /// The values from the first argument to the last parameter, if the stack has them.
    #[inline(always)]
    fn places<'a>(
        self,
        cx: &Cx,
        closure: Gc<Closure>,
        func: NonNull<Place>,
    ) -> Option<&'a [Place]> {
        cx.stack_run(func, 1 + self.shift + usize::from(closure.proto.params))?
            .get(1..)
    }

    /// Fits the `args` arguments at the start of `places` to the parameters at its end.
    #[inline(always)]
    fn adjust(self, places: &[Place], args: usize) {
        if self.shift > 0 {
            Place::copy(places.get(self.shift..).unwrap_or_default(), places);
        } else {
            Place::copy(places.get(args..).unwrap_or_default(), &[]);
        }
    }
}

/// Fits `args` arguments to the parameters of the function at `func`, if it is linked and has room.
#[inline(always)]
pub(super) fn call_script(
    cx: &Cx,
    closure: Gc<Closure>,
    func: NonNull<Place>,
    args: usize,
) -> Option<Start> {
    let start = Start::of(closure, args).filter(|start| cx.can_call(closure, func, start.shift))?;
    // Often no parameter has to be copied, and none is missing.
    if usize::from(closure.proto.params) > if start.shift > 0 { 0 } else { args } {
        start.adjust(start.places(cx, closure, func)?, args);
    }
    Some(start)
}

op! {
    /// Calls a script function that takes exactly these arguments.
    CallScript[OPEN](cx, K) {
        let Some(closure) = cx.get(A).as_closure() else {
            cold_path();
            return cx.divert::<CallRust<OPEN>, K>();
        };
        match direct_entry::<OPEN>(closure, cx.count::<OPEN>(1)) {
            Some(entry) if cx.can_call(closure, cx.address(A), 0) => cx.call::<K>(closure, entry, cx.address(A), 0, wanted(cx)),
            _ => {
                cold_path();
                cx.divert::<CallAdjusted<OPEN>, K>()
            }
        }
    }

    /// Calls a script function with any arguments.
    CallAdjusted[OPEN](cx, K) {
        if let Some(closure) = cx.get(A).as_closure()
            && let Some(entry) = call_script(cx, closure, cx.address(A), cx.count::<OPEN>(1))
        {
            return cx.call::<K>(closure, entry.code, cx.address(A), entry.shift, wanted(cx));
        }
        cold_path();
        cx.divert::<CallAny<OPEN>, K>()
    }

    /// Calls a table whose `__call` is a function.
    CallTable[OPEN](cx, K) {
        let Some(table) = cx.get(A).as_table() else { return cx.divert::<CallScript<OPEN>, K>() };
        let handler = cx.heap().metamethod(table.class.get(), Event::Call).filter(|handler| handler.is_function());
        let (Some(handler), Some(places)) = (handler, cx.stack_run(cx.address(A), cx.count::<OPEN>(1) + 2)) else {
            cold_path();
            return cx.divert::<CallAny<OPEN>, K>();
        };
        let mut displaced = handler;
        Place::set_each(places, |index| std::mem::replace(&mut displaced, places[index].get()));
        cx.set_top(cx.address(A), places.len());
        cx.spend(steps::values(places.len())).divert::<CallScript<true>, K>()
    }

    /// `pcall` of a script function, or if `HANDLED` `xpcall`. The constant is that native.
    CallProtected[OPEN, HANDLED](cx, K) {
        let Some(native) = cx.get(A).as_native().filter(|_| cx.get(A) == cx.constant()) else { return cx.miss::<K>() };
        let (args, thread) = (cx.count::<OPEN>(1), cx.state().thread);
        let (kind, skipped) = if HANDLED { (FrameKind::Xpcall, 2) } else { (FrameKind::Pcall, 1) };
        if let Some(own) = cx.places(A, 1 + args).get(1..=skipped)
            && let (Some(closure), last) = (own[0].get().as_closure(), own[skipped - 1].get())
            && last.is_function()
            && thread.can_protect()
            && let Some(inner) = cx.write_native_frame((kind, Callee::Native(native)), cx.address(A), args, wanted(cx), 2)
            && let Some(entry) = call_script(cx, closure, cx.address_after(A, skipped), args - skipped)
        {
            if HANDLED {
                own[0].set(last);
                own[1].set(closure.into());
            }
            thread.protected_calls.update(|depth| depth + 1);
            let func = cx.address_after(A, skipped);
            return cx.spend(native.steps.into()).as_native(inner).call::<K>(closure, entry.code, func, entry.shift, Wanted::NATIVE);
        }
        cx.divert::<CallAny<OPEN>, K>()
    }

    /// Calls anything.
    CallAny[OPEN](cx, K) {
        let (func, wanted) = (cx.stack().index_of(cx.address(A)), wanted(cx));
        if !OPEN {
            cx.set_top(cx.address(A), 1 + cx.count::<OPEN>(1));
        }
        cx.slow::<K>(move |state| state.settle(Next::call(func, wanted)))
    }

    /// Gives the frame to a script function that takes exactly these arguments.
    TailCall[OPEN, CLOSE](cx, K) {
        let args = cx.count::<OPEN>(1);
        if let Some(closure) = cx.get(A).as_closure()
            && let Some(entry) = direct_entry::<OPEN>(closure, args)
            && cx.fits(cx.result_address(), REGISTER_BYTES + closure.frame_bytes())
            && (!CLOSE || close_from(cx, cx.base()))
        {
            Place::copy(cx.result_places(1 + args), cx.places(A, 1 + args));
            return cx.spend(steps::values(args)).tail_call::<K>(closure, entry, 0);
        }
        cold_path();
        cx.divert::<TailCallAdjusted<OPEN, CLOSE>, K>()
    }

    /// Gives the frame to a script function with any arguments.
    TailCallAdjusted[OPEN, CLOSE](cx, K) {
        let Some(closure) = cx.get(A).as_closure() else { return cx.divert::<TailCallRust<OPEN, CLOSE>, K>() };
        let (args, func) = (cx.count::<OPEN>(1), cx.result_address());
        if let Some(start) = Start::of(closure, args)
            && cx.fits(func, (1 + start.shift) * REGISTER_BYTES + closure.frame_bytes())
            && let Some(places) = start.places(cx, closure, func)
            && (!CLOSE || close_from(cx, cx.base()))
        {
            Place::copy(cx.result_places(1 + args), cx.places(A, 1 + args));
            start.adjust(places, args);
            return cx.spend(steps::values(args)).tail_call::<K>(closure, start.code, start.shift);
        }
        cx.step::<K>()
    }
}
