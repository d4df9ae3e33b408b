//! The operations. In their documentation `R[a]` is the register at the offset in field `a`.

mod arith;
mod calls;
mod closing;
mod compare;
mod coroutines;
mod data;
mod elements;
mod fields;
pub mod inline;
mod items;
mod library;
mod loops;
#[cfg(jit)]
mod machine_code;
mod metamethods;
mod operand;
mod returns;
mod rust_calls;
mod stores;
mod transforms;
mod typed;

pub use arith::*;
pub use calls::*;
pub use closing::*;
pub use compare::*;
pub use coroutines::*;
pub use data::*;
pub use elements::*;
pub use fields::*;
pub use items::*;
pub use library::*;
pub use loops::*;
#[cfg(jit)]
pub use machine_code::*;
pub use metamethods::*;
pub use operand::*;
pub use returns::*;
pub use rust_calls::*;
pub use stores::*;
pub use transforms::*;
pub use typed::*;

use super::{Cx, Op, Then};
use crate::object::{Access, Exit};

/// Declares operations: `op! { Name<generics>(cx, K) { body } }`, where `K` is what follows.
/// One that finishes a named field access without a lookup says how: `finds Static` or `finds Cached`.
macro_rules! op {
    ($(
        $(#[$doc:meta])*
        $name:ident $(<$($type:ident: $bound:path),*>)? $([$($flag:ident),*])? ($cx:ident, $then:ident)  $(finds $access:ident)? $body:block
    )*) => {$(
        $(#[$doc])*
        pub struct $name<$($($type,)*)? $($(const $flag: bool,)*)?>(std::marker::PhantomData<($($($type,)*)?)>);

        impl<$($($type: $bound,)*)? $($(const $flag: bool,)*)?> Op for $name<$($($type,)*)? $($($flag,)*)?> {

            $(const ACCESS: $crate::object::Access = $crate::object::Access::$access;)?

            #[inline(always)]
            fn run<$then: Then>($cx: &mut Cx) -> $crate::object::Exit $body
        }
    )*};
}
use op;

/// Runs the stored instruction.
pub struct Generic;

impl Op for Generic {
    #[inline(always)]
    fn run<K: Then>(cx: &mut Cx) -> Exit {
        cx.slow::<K>(|state| state.step().and_then(|next| state.settle(next)))
    }
}

/// Lets the debugger look, then runs the stored instruction.
pub struct Breakpoint;

impl Op for Breakpoint {
    #[inline(always)]
    fn run<K: Then>(cx: &mut Cx) -> Exit {
        cx.slow::<K>(|state| {
            state.reach_breakpoint();
            state.step().and_then(|next| state.settle(next))
        })
    }
}

/// `O` with its rarer cases, such as the collector's barrier. They would cost the common one registers.
pub struct Careful<O>(std::marker::PhantomData<O>);

impl<O: Op> Op for Careful<O> {
    const ACCESS: Access = O::ACCESS;

    #[inline(always)]
    fn run<K: Then>(cx: &mut Cx) -> Exit {
        cx.is_careful = true;
        O::run::<K>(cx)
    }
}

/// Lets the linker choose a form, then runs the stored instruction.
pub struct Specialise;

impl Op for Specialise {
    #[inline(always)]
    fn run<K: Then>(cx: &mut Cx) -> Exit {
        cx.save();
        cx.state_mut().specialise();
        cx.divert::<Generic, K>()
    }
}

/// Stops before the instruction, for the run loop to start a new slice.
pub struct EndSlice;

impl Op for EndSlice {
    #[inline(always)]
    fn run<K: Then>(cx: &mut Cx) -> Exit {
        cx.save();
        Exit::Leave
    }
}
