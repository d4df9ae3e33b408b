//! `math.random` and `math.randomseed`. A seed gives the same numbers as it does in Lua 5.4.

use std::cell::RefMut;
use std::hash::{BuildHasher, RandomState};

use perilune_bytecode::clock;
use perilune_bytecode::number::int_to_bits;
use perilune_vm::library::*;
use perilune_vm::{Int, Native, Number, Result, Scope, Table, Value, native};

use crate::xoshiro::{Generator, fraction};

/// Both have the VM's generator as their upvalue.
pub(crate) static FUNCTIONS: [Native; 2] = [
    native!("math.random", random),
    native!("math.randomseed", randomseed),
];

fn seeded((first, second): (Int, Int)) -> Generator {
    let mut generator = Generator([int_to_bits(first), 0xff, int_to_bits(second), 0]);
    // Similar seeds start with similar outputs, until their bits have spread.
    for _ in 0..16 {
        generator.next();
    }
    generator
}

fn unpredictable_seed() -> (Int, Int) {
    // Where the system has no randomness for the hasher, only the time differs between runs.
    let (hasher, time) = (RandomState::new(), clock::calendar_time());
    let half = |index| hasher.hash_one((index, time)) as Int;
    (half(0), half(1))
}

pub(crate) fn install<'s>(cx: &Scope<'s>, library: Table<'s>) -> Result<()> {
    let seed = if cx.is_deterministic() {
        (0, 0)
    } else {
        unpredictable_seed()
    };
    cx.add_type_rule::<Generator>();
    let generator = cx.userdata(seeded(seed), None, 0)?;
    FUNCTIONS.iter().try_for_each(|native| {
        library.set_field(
            cx,
            native.short_name(),
            cx.closure(native, &[generator.into()])?,
        )
    })
}

#[inline]
fn generator<'s>(cx: &Scope<'s>) -> Result<RefMut<'s, Generator>> {
    if let Value::Userdata(userdata) = cx.upvalue(0)
        && let Some(generator) = userdata.borrow_mut::<Generator>()
    {
        if cx.is_reloading() {
            keep_for_undo(cx, userdata.into(), generator.0)?;
        }
        return Ok(generator);
    }
    Err(cx.error("the random generator has been replaced"))
}

#[cold]
fn keep_for_undo<'s>(cx: &Scope<'s>, userdata: Value<'s>, state: [u64; 4]) -> Result<()> {
    cx.undo_on_failure(userdata, move |userdata| {
        if let Value::Userdata(userdata) = userdata
            && let Some(mut generator) = userdata.borrow_mut::<Generator>()
        {
            generator.0 = state;
        }
    })
}

fn random(cx: &Scope, (): ()) -> Result<Number> {
    let mut generator = generator(cx)?;
    // Drawn first, so that a call that fails advances the sequence as it does in Lua.
    let bits = generator.next();
    let (low, high): (Int, Int) = match cx.arg_count() {
        0 => return Ok(Number::Float(fraction(bits))),
        1 => match cx.check(1)? {
            0 => return Ok(Number::Int(bits as Int)),
            high => (1, high),
        },
        2 => (cx.check(1)?, cx.check(2)?),
        _ => return Err(cx.error("wrong number of arguments")),
    };
    if low > high {
        return Err(cx.arg_error(1, "interval is empty"));
    }
    let offset = generator.project(bits, int_to_bits(high.wrapping_sub(low)));
    Ok(Number::Int(low.wrapping_add(offset as Int)))
}

fn randomseed(cx: &Scope, (): ()) -> Result<(Int, Int)> {
    let seed = match cx.arg_count() {
        0 if cx.is_deterministic() => {
            let mut generator = generator(cx)?;
            (generator.next() as Int, generator.next() as Int)
        }
        0 => unpredictable_seed(),
        _ => (cx.check(1)?, cx.check::<Option<Int>>(2)?.unwrap_or(0)),
    };
    *generator(cx)? = seeded(seed);
    Ok(seed)
}
