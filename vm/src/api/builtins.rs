//! The library functions that the VM itself implements or must recognise.

use perilune_bytecode::Int;

use super::{Flow, Function, Native, Scope, Table, Value};
use crate::error::Result;
use crate::native;
use crate::object::Control;
use crate::state::Builtins;
use crate::steps::Intrinsic;

pub static PCALL: Native = Native::control("pcall", Control::Pcall);
pub static XPCALL: Native = Native::control("xpcall", Control::Xpcall);
pub static RESUME: Native = Native::control("coroutine.resume", Control::Resume);
pub static YIELD: Native = Native::control("coroutine.yield", Control::Yield);
pub static WRAP: Native = native!("coroutine.wrap", wrap);
pub static NEXT: Native = Intrinsic::Next.of(native!("next", next));
/// The iterator that `ipairs` returns.
pub static IPAIRS_STEP: Native = Intrinsic::IpairsStep.of(native!("ipairs.step", ipairs_step));
/// The `__call` of every record.
pub(crate) static CONSTRUCT: Native = native!("record.construct", construct);
pub(super) static UNDECLARED: Native = native!("record.undeclared", undeclared);
/// The continuation of a native that returns the results of its call.
pub static RETURN_RESULTS: Native = Native::new("return", |cx| cx.finish(()));
pub(crate) static ALL: Builtins = Builtins {
    next: &NEXT,
    ipairs_step: &IPAIRS_STEP,
    construct: &CONSTRUCT,
    undeclared: &UNDECLARED,
};
pub(super) static WRAPPED: Native = Native::control("coroutine.wrapped", Control::Wrapped);

fn wrap<'s>(cx: &Scope<'s>, body: Function<'s>) -> Result<Function<'s>> {
    cx.closure(&WRAPPED, &[cx.thread(body)?.into()])
}

fn next(cx: &Scope<'_>, (): ()) -> Result<Flow> {
    let pair = match cx.arg(1) {
        Value::Array(array) => array.next(cx, cx.arg(2))?,
        _ => cx.check::<Table>(1)?.next(cx, cx.arg(2))?,
    };
    match pair {
        Some(pair) => cx.finish(pair),
        None => cx.finish(Value::Nil),
    }
}

fn ipairs_step(cx: &Scope<'_>, (): ()) -> Result<Flow> {
    let index = cx.check::<Int>(2)?.wrapping_add(1);
    match cx.get_int(cx.arg(1), index)? {
        Value::Nil => cx.finish(Value::Nil),
        value => cx.finish((index, value)),
    }
}

fn undeclared<'s>(cx: &Scope<'s>, record: Table<'s>) -> Result<()> {
    let record = record.0.within(cx)?;
    cx.state().refuse_stand_in(Some(record), "used")
}

fn construct<'s>(cx: &Scope<'s>, record: Table<'s>) -> Result<Table<'s>> {
    let record = record
        .as_record(cx)
        .ok_or_else(|| cx.type_error(1, "record"))?;
    match cx.arg(2) {
        Value::Nil => record.construct(cx, None),
        Value::Table(from) => record.construct(cx, Some(from)),
        other => {
            let rest = format!("' (table expected, got {})", other.type_name());
            Err(cx.error(
                [
                    b"bad argument #1 to '",
                    &record.name(cx)[..],
                    rest.as_bytes(),
                ]
                .concat(),
            ))
        }
    }
}
