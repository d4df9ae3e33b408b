//! Calls between the host and scripts, with Rust types on the host's side.

use std::cell::RefCell;
use std::rc::Rc;

use super::convert::Results;
use super::{
    FromValue, FromValues, Function, Handle, HandleVisitor, HoldsHandles, IntoValue, IntoValues,
    Scope, Thread, Value, builtins,
};
use crate::error::{Error, Result};
use crate::object::{Doc, FrameKind, Signature};

impl Signature {
    pub(super) fn of<'s, This: FromValues<'s>, A: FromValues<'s>, R: IntoValues<'s>>() -> Signature
    {
        let mut results = Vec::new();
        R::annotate(&mut results);
        Signature {
            parameters: [This::parameters(), A::parameters()].concat(),
            results,
        }
    }
}

impl<'s> Scope<'s> {
    /// A function that runs a Rust closure. The closure's types check the arguments, with Lua's
    /// "bad argument" errors, and a panic in it becomes a script error.
    pub fn create_function<A, R>(
        &self,
        body: impl Fn(&Scope<'s>, A) -> Result<R> + Send + 'static,
    ) -> Result<Function<'s>>
    where
        A: FromValues<'s>,
        R: IntoValues<'s>,
    {
        self.typed_function::<(), A, R>(move |cx| body(cx, A::from_args(cx, 0)?))
    }

    /// Like [`Scope::create_function`], for a closure that changes what it has captured. Calling it
    /// while it runs is an error.
    ///
    /// It could keep what it is given, so its arguments and results borrow nothing from the scope:
    /// it takes a `String` for a `&str`, and a [`Handle`] or [`Callback`] for a table or function.
    pub fn create_function_mut<A, R>(
        &self,
        body: impl for<'n> FnMut(&Scope<'n>, A) -> Result<R> + Send + 'static,
    ) -> Result<Function<'s>>
    where
        A: for<'n> FromValues<'n>,
        R: for<'n> IntoValues<'n>,
    {
        let body = RefCell::new(body);
        self.create_function(move |cx, args| {
            let mut body = body
                .try_borrow_mut()
                .map_err(|_| cx.error("host function is running already"))?;
            body(cx, args)
        })
    }

    /// A function that reads its own arguments, and is described as taking `This` and then `A`.
    pub(crate) fn typed_function<This: FromValues<'s>, A: FromValues<'s>, R: IntoValues<'s>>(
        &self,
        body: impl Fn(&Scope<'s>) -> Result<R> + Send + 'static,
    ) -> Result<Function<'s>> {
        let function = self.function(Scope::in_any_scope(move |cx: &Scope<'s>| {
            cx.finish(body(cx)?)
        }))?;
        function.set_signature(Signature::of::<This, A, R>);
        Ok(function)
    }
}

impl<'s> Function<'s> {
    /// Calls it. It cannot yield, and an error carries a traceback.
    #[inline]
    pub fn call<R: FromValues<'s>>(self, cx: &Scope<'s>, args: impl IntoValues<'s>) -> Result<R> {
        cx.call_as(FrameKind::Traced, self.into(), args, |results| {
            R::from_results(cx, &results)
        })
    }

    pub(super) fn set_signature(self, signature: fn() -> Signature) {
        if let Some(closure) = self.0.raw.as_native_closure() {
            closure.signature.set(Some(signature));
        }
    }

    /// Gives a host function, once, the text and the names of parameters that editors show.
    #[must_use]
    pub fn documented(self, text: &str, parameters: &[&str]) -> Function<'s> {
        if let Some(closure) = self.0.raw.as_native_closure() {
            let (text, parameters) = (
                text.into(),
                parameters.iter().map(|&name| name.into()).collect(),
            );
            closure
                .doc
                .get_or_init(|| Rc::new(Doc { text, parameters }));
        }
        self
    }

    /// Whether it reads a field of a userdata.
    pub(crate) fn is_getter(self) -> bool {
        self.0.raw.as_getter().is_some()
    }
}

impl<'s> Thread<'s> {
    /// Runs the coroutine until it yields or returns, and gives the values that it passed.
    /// [`Thread::status`] tells which it did. An error carries the coroutine's traceback.
    pub fn resume<R: FromValues<'s>>(self, cx: &Scope<'s>, args: impl IntoValues<'s>) -> Result<R> {
        let resume = (&builtins::RESUME).into_value(cx)?;
        cx.call_as(FrameKind::Traced, resume, (self, args), |results| {
            if results.get(cx, 1).is_truthy() {
                return R::from_results(cx, &Results(results.0.start + 1..results.0.end));
            }
            let thrown = results.get(cx, 2).within(cx)?;
            let mut error = cx.state().rethrow(thrown);
            if error.traceback().is_none() {
                error.0.traceback = Some(self.traceback(cx, 0));
            }
            Err(error)
        })
    }
}

/// A function that the host keeps from scope to scope. It is only valid with the VM that made it.
#[derive(Clone, Debug)]
pub struct Callback(Handle);

impl Callback {
    /// The load of the mod that registered it, or else the one whose function it is.
    pub fn made_by(&self) -> Option<&crate::ModLoad> {
        self.0.made_by()
    }

    /// Whether a reload or the mod's end has retired it. It can then be dropped.
    pub fn is_retired(&self) -> bool {
        self.0.is_retired()
    }

    /// Like [`Function::call`]. One that is retired does nothing, and returns no values.
    #[inline]
    pub fn call<'s, R: FromValues<'s>>(
        &self,
        cx: &Scope<'s>,
        args: impl IntoValues<'s>,
    ) -> Result<R> {
        // The handle outlives the call, so the function needs no root.
        let function = Value::borrowed(self.0.packed(cx)?, cx.owner());
        cx.call_as(FrameKind::Traced, function, args, |results| {
            R::from_results(cx, &results).map_err(|error| {
                match self.made_by().filter(|_| self.is_retired()) {
                    Some(load) => Error::runtime(format!(
                        "the callback of mod '{}' has been retired",
                        load.name()
                    )),
                    None => error,
                }
            })
        })
    }
}

impl HoldsHandles for Callback {
    fn show(&self, visitor: &mut HandleVisitor<'_>) {
        visitor.visit(&self.0);
    }
}

impl<'s> FromValue<'s> for Callback {
    fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
        Function::from_value(value, cx)?;
        Handle::from_value(value, cx).map(Callback)
    }

    fn annotation() -> String {
        "function".into()
    }

    fn is_natural(value: Value<'s>) -> bool {
        Function::is_natural(value)
    }
}

impl<'s> IntoValue<'s> for &Callback {
    fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
        self.0.get(cx)
    }

    fn annotation() -> String {
        "function".into()
    }
}

impl<'s> IntoValue<'s> for Callback {
    fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
        self.0.get(cx)
    }

    fn annotation() -> String {
        "function".into()
    }
}
