//! Functions written in Rust.

use crate::error::Result;
use crate::state::{Scope, State};
use crate::steps::{self, Intrinsic};

/// How a native ends. `Scope::finish` and `Scope::call_then` make one.
#[must_use]
pub struct Flow(pub(crate) FlowKind);

pub enum FlowKind {
    /// Return what has been pushed.
    Return,
    /// Call what has been pushed, and then this.
    Call(&'static Native),
    /// Leave the run loop. The frame has a continuation.
    Suspend(Suspend),
}

/// Why a run loop is left although its call has not ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suspend {
    /// A coroutine yields the values from `first` to the top of its stack, and native code is in the way.
    Yield { first: u32 },
    /// A task has used its slice.
    Pause,
    /// A native of a task has nothing to return yet.
    Wait,
}

/// The body of a [`Native`].
pub type NativeFn = for<'s> fn(&Scope<'s>) -> Result<Flow>;

#[derive(Clone, Copy)]
pub enum Body {
    Function(NativeFn),
    Control(Control),
    /// Foreign code, and the short way into it that the handlers take.
    Foreign(NativeFn, ShortWay),
}

/// A function without state. Its identity is its address, so keep it in a `static`.
pub struct Native {
    pub(crate) name: &'static str,
    short_name_start: u8,
    /// What a call costs, before anything that it charges itself.
    pub(crate) steps: u8,
    pub(crate) body: Body,
    pub(crate) intrinsic: Option<Intrinsic>,
}

const fn after_last_dot(name: &str) -> u8 {
    let mut start = name.len();
    while start > 0 && name.as_bytes()[start - 1] != b'.' {
        start -= 1;
    }
    assert!(start <= u8::MAX as usize, "the name is too long");
    start as u8
}

impl Native {
    /// `name` is the function's full name, such as "string.rep".
    pub const fn new(name: &'static str, function: NativeFn) -> Native {
        Native {
            name,
            short_name_start: after_last_dot(name),
            steps: steps::NATIVE_CALL,
            body: Body::Function(function),
            intrinsic: None,
        }
    }

    pub(crate) const fn control(name: &'static str, control: Control) -> Native {
        Native {
            name,
            short_name_start: after_last_dot(name),
            steps: steps::NATIVE_CALL,
            body: Body::Control(control),
            intrinsic: None,
        }
    }

    /// The body of a continuation.
    #[inline(always)]
    pub(crate) fn function(&self) -> NativeFn {
        match self.body {
            Body::Function(function) | Body::Foreign(function, _) => function,
            Body::Control(_) => unreachable!("what moves control is no continuation"),
        }
    }

    /// The part of its name after the last dot.
    #[inline]
    pub fn short_name(&self) -> &'static str {
        &self.name[self.short_name_start.into()..]
    }
}

impl Intrinsic {
    /// The native as this intrinsic, which it must behave like.
    pub const fn of(self, native: Native) -> Native {
        Native {
            intrinsic: Some(self),
            steps: self.steps(),
            ..native
        }
    }
}

/// The same function, with another cost for a call.
pub const fn costing(steps: u8, native: Native) -> Native {
    Native { steps, ..native }
}

/// A [`Native`] for a function that takes a scope and typed arguments, which are checked as Lua does.
#[macro_export]
macro_rules! native {
    ($name:expr, $function:expr) => {
        $crate::Native::new($name, |cx| {
            let args = $crate::ReadValues::from_args(cx, 0)?;
            $crate::IntoFlow::into_flow($function(cx, args)?, cx)
        })
    };
}

/// The library functions that move control, and so are part of the VM.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Control {
    Pcall,
    Xpcall,
    Resume,
    /// The function that `coroutine.wrap` returns.
    Wrapped,
    Yield,
}

/// What [`State::run_function`] does, for one kind of native, which is the argument.
pub type ShortWay = fn(&mut State, &'static Native) -> After;

/// Where the handlers go on after Rust code.
#[derive(Clone, Copy)]
pub enum After {
    /// The results are where the instruction that made the call wants them.
    Returned,
    /// At the top frame's instruction.
    Current,
    /// They return to the run loop.
    Leave,
}

/// The types of a host function, as the Lua language server spells them. A variadic one starts
/// with `...`.
pub struct Signature {
    pub parameters: Vec<String>,
    pub results: Vec<String>,
}

/// What editors show of a host function.
#[derive(Clone, Default)]
pub struct Doc {
    pub text: String,
    /// The names of its last parameters. A method's object has none.
    pub parameters: Vec<String>,
}
