//! Closures that borrow from the host, for the length of one call.

use std::cell::RefCell;

use super::{Flow, FromValues, Function, IntoValues, Native, Scope, Value};
use crate::error::Result;
use crate::object::{Lent, Signature};
use crate::state::LentBody;

/// Its upvalue is a userdata to which a [`LentBody`] is lent.
pub(super) static CALL_LENT: Native = Native::new("lent function", call_lent);

fn call_lent(cx: &Scope<'_>) -> Result<Flow> {
    let body = match cx.upvalue(0) {
        Value::Userdata(userdata) => userdata.borrow::<LentBody>(),
        _ => None,
    };
    body.ok_or_else(|| cx.error("host function is no longer lent"))?
        .call(cx)
}

impl<'s> Scope<'s> {
    /// Gives `body` a function that runs `closure`, which may borrow and need not be `Send`. Afterwards
    /// calling that function is an error. `body` runs in a [nested](Scope::nested) scope.
    ///
    /// The arguments and results are as for [`Scope::create_function_mut`].
    pub fn lend_function<A, R, T>(
        &self,
        closure: impl for<'n> FnMut(&Scope<'n>, A) -> Result<R>,
        body: impl for<'n> FnOnce(&Scope<'n>, Function<'n>) -> Result<T>,
    ) -> Result<T>
    where
        A: for<'n> FromValues<'n>,
        R: for<'n> IntoValues<'n>,
    {
        let closure = RefCell::new(closure);
        let call = |cx: &Scope<'_>| {
            let running = |_| cx.error("host function is running already");
            let args = A::from_args(cx, 0)?;
            let results = closure.try_borrow_mut().map_err(running)?(cx, args)?;
            cx.finish(results)
        };
        self.nested(|cx| {
            let userdata = cx.empty_userdata::<LentBody>(None, 0)?;
            let function = cx.closure(&CALL_LENT, &[userdata.into()])?;
            function.set_signature(Signature::of::<(), A, R>);
            LentBody::with(&call, |lent| {
                userdata
                    .0
                    .raw
                    .lend(Lent::Shared(lent), || cx.nested(|cx| body(cx, function)))
            })
        })
    }
}
