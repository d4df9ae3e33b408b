//! `perilune.random`: streams and noise that are the same everywhere. `spec/random.md` defines them.
//!
//! A stream is a userdata whose one value is an array of bytes, so all of its state is in the heap.

mod noise;

use perilune_bytecode::number::{int_to_bits, widen_float, widen_int};
use perilune_vm::library::*;
use perilune_vm::{Array, Float, Int, Native, Result, Scope, Str, Table, TypeKind, Value, native};

use crate::support::{charge_bytes, registry_table};
use crate::xoshiro::{Generator, fraction};
use perilune_vm::Rollback;

/// The name of the type in messages and saves, and of its metatable in the registry.
pub(crate) const STREAM: &str = "perilune.stream";
const STATE_BYTES: usize = 32;

pub(crate) static FUNCTIONS: &[Native] = &[
    native!("random.new", new),
    native!("random.noise", noise::noise),
];
pub(crate) static METHODS: &[Native] = &[
    native!("stream.clone", clone),
    native!("stream.float", float),
    native!("stream.int", int),
    native!("stream.pick", pick),
    native!("stream.shuffle", shuffle),
];
pub(crate) static METAMETHODS: &[Native] = &[
    native!("stream.__restore", restore),
    native!("stream.__save", save),
];

pub(crate) static LOADER: Native = native!("perilune.random", open);

/// Its state is its user value.
pub(crate) struct Stream;

impl perilune_vm::UserData for Stream {
    const NAME: &'static str = STREAM;
    const ROLLBACK: Rollback<Self> =
        Rollback::shared().with_bytes(|_, _| {}, |bytes| bytes.is_empty().then_some(Stream));
}

fn open<'s>(cx: &Scope<'s>, (): ()) -> Result<Table<'s>> {
    cx.library(FUNCTIONS)
}

pub(crate) fn metatable<'s>(cx: &Scope<'s>) -> Result<Table<'s>> {
    let metatable = registry_table(cx, STREAM)?;
    if metatable.get(cx, "__index")?.is_nil() {
        for native in METAMETHODS {
            metatable.set_field(cx, native.short_name(), native)?;
        }
        metatable.set_field(cx, "__name", STREAM)?;
        metatable.set_field(cx, "__metatable", STREAM)?;
        metatable.set_field(cx, "__index", cx.library(METHODS)?)?;
    }
    Ok(metatable)
}

/// The output function of SplitMix64.
fn mix(bits: u64) -> u64 {
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// The output of SplitMix64 with this number, counting from 1.
fn split(seed: u64, number: u64) -> u64 {
    mix(seed.wrapping_add(number.wrapping_mul(0x9e37_79b9_7f4a_7c15)))
}

/// The first argument: an integer as it is, another number's bits, or the FNV-1a hash of a string.
fn seed(cx: &Scope) -> Result<u64> {
    Ok(match cx.arg(1) {
        Value::Str(text) => {
            charge_bytes(cx, 4 * text.len())?;
            let step =
                |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
            text.iter().fold(0xcbf2_9ce4_8422_2325, step)
        }
        number if let Some(whole) = number.to_int() => widen_int(whole).cast_unsigned(),
        Value::Float(float) if !float.is_nan() => widen_float(float).to_bits(),
        Value::Float(_) => return Err(cx.arg_error(1, "the seed is NaN")),
        _ => return Err(cx.type_error(1, "number or string")),
    })
}

fn stream<'s>(cx: &Scope<'s>, state: &[u8]) -> Result<Value<'s>> {
    let array = cx.array(TypeKind::U8, None, 0)?;
    array.read_bytes(cx, state)?;
    let stream = cx.userdata(Stream, Some(metatable(cx)?), 1)?;
    stream.set_user_value(cx, 0, array.into());
    Ok(stream.into())
}

/// The state of the stream that is the first argument.
fn state<'s>(cx: &Scope<'s>) -> Result<Array<'s>> {
    match cx.arg(1) {
        Value::Userdata(stream)
            if stream.is::<Stream>()
                && let Some(Value::Array(state)) = stream.user_value(cx, 0) =>
        {
            Ok(state)
        }
        _ => Err(cx.type_error(1, STREAM)),
    }
}

/// Lets `work` draw from the stream that is the first argument.
#[inline]
fn draw<R>(cx: &Scope, work: impl FnOnce(&mut Generator) -> R) -> Result<R> {
    let state = state(cx)?;
    cx.before_view(state)?;
    let mut bytes = state.as_slice_mut::<u8>()?;
    let Ok(words) = <&mut [_; 4]>::try_from(bytes.as_chunks_mut().0) else {
        return Err(cx.arg_error(1, "the stream's state has been replaced"));
    };
    let mut generator = Generator(words.map(u64::from_le_bytes));
    let result = work(&mut generator);
    *words = generator.0.map(u64::to_le_bytes);
    Ok(result)
}

fn draw_between(cx: &Scope, low: Int, high: Int) -> Result<Int> {
    let offset = draw(cx, |generator| {
        let bits = generator.next();
        generator.project(bits, int_to_bits(high.wrapping_sub(low)))
    })?;
    Ok(low.wrapping_add(offset as Int))
}

fn new<'s>(cx: &Scope<'s>, (): ()) -> Result<Value<'s>> {
    let seed = seed(cx)?;
    stream(
        cx,
        [1, 2, 3, 4]
            .map(|number| split(seed, number).to_le_bytes())
            .as_flattened(),
    )
}

fn save<'s>(cx: &Scope<'s>, (): ()) -> Result<Str<'s>> {
    let words = draw(cx, |generator| generator.0.map(u64::to_le_bytes))?;
    cx.str(words.as_flattened())
}

fn restore<'s>(cx: &Scope<'s>, state: Str<'s>) -> Result<Value<'s>> {
    // From all zeros the generator never moves, and no seed leads there.
    if state.len() != STATE_BYTES || state.iter().all(|&byte| byte == 0) {
        return Err(cx.error("this is no state of a stream"));
    }
    stream(cx, &state)
}

fn clone<'s>(cx: &Scope<'s>, (): ()) -> Result<Value<'s>> {
    stream(cx, &save(cx, ())?)
}

fn float(cx: &Scope, (): ()) -> Result<Float> {
    draw(cx, |generator| fraction(generator.next()))
}

fn int(cx: &Scope, (): ()) -> Result<Int> {
    state(cx)?;
    let (low, high): (Int, Int) = match cx.arg_count() {
        ..=2 => (1, cx.check(2)?),
        _ => (cx.check(2)?, cx.check(3)?),
    };
    if low > high {
        return Err(cx.arg_error(cx.arg_count().min(3), "interval is empty"));
    }
    draw_between(cx, low, high)
}

fn list<'s>(cx: &Scope<'s>) -> Result<(Value<'s>, Int)> {
    state(cx)?;
    match cx.arg(2) {
        list @ (Value::Table(_) | Value::Array(_)) => Ok((list, cx.len(list)?)),
        _ => Err(cx.type_error(2, "table")),
    }
}

fn pick<'s>(cx: &Scope<'s>, (): ()) -> Result<Value<'s>> {
    match list(cx)? {
        (list, length @ 1..) => cx.get_int(list, draw_between(cx, 1, length)?),
        _ => Ok(Value::Nil),
    }
}

fn shuffle<'s>(cx: &Scope<'s>, (): ()) -> Result<Value<'s>> {
    let (list, length) = list(cx)?;
    for last in (2..=length).rev() {
        cx.charge(4)?;
        cx.nested(|cx| {
            let other = draw_between(cx, 1, last)?;
            let (high, low) = (cx.get_int(list, last)?, cx.get_int(list, other)?);
            cx.set_int(list, other, high)?;
            cx.set_int(list, last, low)
        })?;
    }
    Ok(list)
}
