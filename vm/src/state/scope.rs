//! Scopes: access to a VM, and the roots of the values that it hands out.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use crate::error::Result;
use crate::object::{Flow, Packed};
use crate::state::State;

// SAFETY: a state moves with all that can reach its objects and its `Rc`s:
// - Whatever else has such a pointer, like a value or a buffer, is not `Send` and borrows a scope,
//   which borrows the VM. So no scope is open when the VM moves. One that was forgotten is never used.
// - A handle has only an `Arc` and an index.
// - Every closure, userdata and cause that the state owns is `Send`. Data that is only lent need not
//   be, and is withdrawn before its scope ends.
// - What the C API stores follows Lua's rule for a `lua_State`, which is its caller's promise.
unsafe impl Send for State {}

/// Access to a VM. Every value that a scope hands out stays alive until the scope ends, and cannot
/// outlive it. So a loop over many values wraps each pass in [`Scope::nested`].
pub struct Scope<'s> {
    state: NonNull<State>,
    is_lent: Cell<bool>,
    lifetime: PhantomData<&'s ()>,
}

/// The VM, borrowed from a scope.
pub(crate) struct Borrow<'a> {
    state: &'a mut State,
    is_lent: &'a Cell<bool>,
}

impl Deref for Borrow<'_> {
    type Target = State;

    #[inline(always)]
    fn deref(&self) -> &State {
        self.state
    }
}

impl DerefMut for Borrow<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut State {
        self.state
    }
}

impl Drop for Borrow<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.is_lent.set(false);
    }
}

impl<'s> Scope<'s> {
    /// The caller drops the roots that `body` adds.
    #[inline(always)]
    pub(crate) fn enter<R>(state: &mut State, body: impl for<'n> FnOnce(&Scope<'n>) -> R) -> R {
        body(&Scope {
            state: NonNull::from(state),
            is_lent: Cell::new(false),
            lifetime: PhantomData,
        })
    }

    /// Lets a closure that was written for the lifetime of one scope run in any other. Rust infers
    /// the types of a closure's arguments and results only for one lifetime.
    #[inline(always)]
    pub(crate) fn in_any_scope<R: 'static>(
        body: impl Fn(&Scope<'s>) -> R + Send + 'static,
    ) -> impl for<'n> Fn(&Scope<'n>) -> R + Send + 'static {
        // SAFETY: no value of `'s` outlives the call. Every scope's lifetime is universally quantified,
        // so it is never known to be `'static`, while all that the closure captures or returns is.
        // This trusts `'static` as `Any` does; rustc's issue 84366 can forge that bound for both.
        move |cx| body(unsafe { &*std::ptr::from_ref(cx).cast::<Scope<'s>>() })
    }

    #[inline(always)]
    pub(crate) fn state(&self) -> Borrow<'_> {
        assert!(
            !self.is_lent.replace(true),
            "only the innermost scope may be used"
        );
        Borrow {
            // SAFETY: the scope holds an exclusive borrow of the VM, and the flag lets one loan out at a time.
            state: unsafe { &mut *self.state.as_ptr() },
            is_lent: &self.is_lent,
        }
    }

    #[inline(always)]
    pub(crate) fn state_pointer(&self) -> NonNull<State> {
        self.state
    }

    #[inline(always)]
    pub(crate) fn owner(&self) -> Owner {
        Owner(self.state.addr().get())
    }

    /// Runs `body` in a scope of its own, whose values are released afterwards. It can use outer
    /// values, and what it pushes stays.
    ///
    /// # Panics
    /// If `body` uses an outer scope.
    #[inline]
    pub fn nested<R>(&self, body: impl for<'n> FnOnce(&Scope<'n>) -> R) -> R {
        let mut state = self.state();
        let roots = state.host.roots.len();
        let result = Scope::enter(&mut state, body);
        state.host.roots.truncate(roots);
        result
    }

    /// Makes an object, and roots it.
    #[inline(always)]
    pub(crate) fn rooted<T: Copy + Into<Packed>>(
        &self,
        make: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        let mut state = self.state();
        let object = make(&mut state)?;
        state.host.roots.push(object.into());
        Ok(object)
    }
}

type Body<'a> = dyn for<'n> Fn(&Scope<'n>) -> Result<Flow> + 'a;

/// The body of a native that borrows, as a `'static` type. Only a reference to one can be had.
pub struct LentBody(NonNull<Body<'static>>);

impl LentBody {
    pub fn with<R>(body: &Body<'_>, work: impl FnOnce(&LentBody) -> R) -> R {
        // SAFETY: this changes only the lifetime, and `work` cannot keep or copy what it is shown.
        work(&LentBody(unsafe {
            std::mem::transmute::<NonNull<Body<'_>>, NonNull<Body<'static>>>(body.into())
        }))
    }

    pub fn call(&self, cx: &Scope<'_>) -> Result<Flow> {
        // SAFETY: `with` is still running, so its borrow lasts.
        (unsafe { self.0.as_ref() })(cx)
    }
}

/// Identifies a VM while one of its scopes is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner(pub usize);
