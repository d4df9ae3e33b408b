//! Tests, and the jumps and stores that use them.

use std::marker::PhantomData;

use perilune_bytecode::{CompareOp, Float, Int};

use super::{CompareByMetamethod, Operand, op};
use crate::dispatch::{A, C, Cx, Op, Then};
use crate::exec::order;
use crate::heap::Event;
use crate::object::{Exit, Packed};
use crate::steps;

/// A condition on `R[a]` and on `R[b]` or the constant.
pub trait Test: 'static {
    fn test(cx: &mut Cx) -> Option<bool>;

    #[inline(always)]
    fn give_up<K: Then>(cx: &mut Cx) -> Exit {
        cx.step::<K>()
    }
}

pub struct Truthy;

impl Test for Truthy {
    #[inline(always)]
    fn test(cx: &mut Cx) -> Option<bool> {
        Some(cx.get(A).is_truthy())
    }
}

/// Equality with a constant that is nil, a boolean or a short string.
pub struct SameBits;

impl Test for SameBits {
    #[inline(always)]
    fn test(cx: &mut Cx) -> Option<bool> {
        Some(cx.get(A) == cx.constant())
    }
}

pub struct Equal<L, R>(PhantomData<(L, R)>);

impl<L: Operand<Value = Int>, R: Operand<Value = Int>> Test for Equal<L, R> {
    #[inline(always)]
    fn test(cx: &mut Cx) -> Option<bool> {
        Some(L::read(cx)? == R::read(cx)?)
    }

    #[inline(always)]
    fn give_up<K: Then>(cx: &mut Cx) -> Exit {
        cx.miss::<K>()
    }
}

pub struct EqualAny<R>(PhantomData<R>);

impl<R: Operand<Value = Packed>> Test for EqualAny<R> {
    #[inline(always)]
    fn test(cx: &mut Cx) -> Option<bool> {
        let (lhs, rhs) = (cx.get(A), R::read(cx)?);
        if let (Some(lhs), Some(rhs)) = (lhs.as_table(), rhs.as_table()) {
            let lacks_eq = |class| cx.heap().indexes.classes.lacks(class, Event::Eq);
            return (lhs == rhs || lacks_eq(lhs.class.get()) && lacks_eq(rhs.class.get()))
                .then_some(lhs == rhs);
        }
        if let (Some(lhs), Some(rhs)) = (lhs.as_int(), rhs.as_int()) {
            return Some(lhs == rhs);
        }
        if let (Some(lhs), Some(rhs)) = (lhs.as_str(), rhs.as_str())
            && lhs != rhs
            && lhs.is_long()
        {
            return cx.heap_mut().equal_strings(lhs, rhs);
        }
        let is_equal = if lhs.is_compared_by_bits() {
            lhs == rhs
        } else {
            lhs.raw_equal(rhs)
        };
        (is_equal || lhs.as_userdata().is_none() || rhs.as_userdata().is_none()).then_some(is_equal)
    }

    #[inline(always)]
    fn give_up<K: Then>(cx: &mut Cx) -> Exit {
        std::hint::cold_path();
        if R::IS_REGISTER {
            cx.divert::<CompareByMetamethod<false, false>, K>()
        } else {
            cx.step::<K>()
        }
    }
}

/// A type that `<` and `<=` are specialised for.
pub trait Ordered: Sized {
    const IS_A_GUESS: bool = true;

    fn precedes(self, other: Self, or_equal: bool) -> Option<bool>;
}

macro_rules! ordered_numbers {
    ($($number:ty),*) => {$(
        impl Ordered for $number {
            #[inline(always)]
            fn precedes(self, other: $number, or_equal: bool) -> Option<bool> {
                Some(if or_equal { self <= other } else { self < other })
            }
        }
    )*};
}

ordered_numbers!(Int, Float);

impl Ordered for Packed {
    const IS_A_GUESS: bool = false;

    #[inline(always)]
    fn precedes(self, other: Packed, or_equal: bool) -> Option<bool> {
        if let (Some(lhs), Some(rhs)) = (self.as_str(), other.as_str()) {
            let (lhs, rhs) = (lhs.bytes(), rhs.bytes());
            return (steps::comparison(lhs.len().min(rhs.len())) == 0)
                .then(|| if or_equal { lhs <= rhs } else { lhs < rhs });
        }
        order(
            if or_equal {
                CompareOp::Le
            } else {
                CompareOp::Lt
            },
            self,
            other,
        )
    }
}

pub struct Order<L, R, const OR_EQUAL: bool>(PhantomData<(L, R)>);

impl<L: Operand<Value: Ordered>, R: Operand<Value = L::Value>, const OR_EQUAL: bool> Test
    for Order<L, R, OR_EQUAL>
{
    #[inline(always)]
    fn test(cx: &mut Cx) -> Option<bool> {
        L::read(cx)?.precedes(R::read(cx)?, OR_EQUAL)
    }

    #[inline(always)]
    fn give_up<K: Then>(cx: &mut Cx) -> Exit {
        std::hint::cold_path();
        if <L::Value as Ordered>::IS_A_GUESS {
            cx.miss::<K>()
        } else if L::IS_REGISTER && R::IS_REGISTER {
            cx.divert::<CompareByMetamethod<true, OR_EQUAL>, K>()
        } else {
            cx.step::<K>()
        }
    }
}

op! {
    /// Jumps by `c`.
    Jump[BACK](cx, K) {
        cx.jump::<K, BACK>()
    }

    /// Jumps by `c` if the test gives `WHEN`.
    Branch<T: Test>[WHEN, BACK](cx, K) {
        match T::test(cx) {
            Some(truth) if truth == WHEN => cx.jump::<K, BACK>(),
            Some(_) => cx.next::<K>(),
            None => T::give_up::<K>(cx),
        }
    }

    /// `R[c]` = whether the test gives `WHEN`.
    StoreTruth<T: Test>[WHEN](cx, K) {
        let Some(truth) = T::test(cx) else { return T::give_up::<K>(cx) };
        cx.place(C).set(Packed::bool(truth == WHEN));
        cx.next::<K>()
    }
}
