//! The functions that machine code calls. `Helpers` in the compiler's crate says what each does.
//!
//! None collects, runs a script, or looks at the frames or the fuel, which machine code keeps in
//! registers. Each is given the VM that is running, and objects of the types that it names.
#![allow(unsafe_code)]

use std::ptr::NonNull;

use perilune_bytecode::{BinaryOp, CompareOp, Type, TypeKind, native_stack, number};
use perilune_native::{SavedRegisters, Service};

use super::runtime::TARGET;
use crate::dispatch::apply_inlined;
use crate::dispatch::ops::{Inlined, try_store};
use crate::exec::{self, lane_index, named_lanes, order, swizzle_code};
use crate::heap::{Cursor, Event, Spelling, item_index};
use crate::object::{
    Array, Closure, Gc, Header, LayoutId, Packed, Place, Proto, Str, Table, ValueType,
};
use crate::state::{SLICE, State};
use crate::steps;

/// The bits of a real value, as two arguments or two results.
#[repr(C)]
pub struct Halves(u64, u64);

impl Halves {
    #[inline(always)]
    fn get(&self) -> Packed {
        // SAFETY: machine code passes only real values.
        unsafe { Packed::from_bits([self.0, self.1]) }
    }

    #[inline(always)]
    fn of(value: Option<Packed>) -> Halves {
        let [bits, tag] = Packed::or_none(value).to_bits();
        Halves(bits, tag)
    }
}

/// Declares functions with the convention of handlers, which abort rather than unwind.
macro_rules! helpers {
    ($($(#[$doc:meta])* fn $name:ident $(<$type:ident: $bound:path>)? ($($arg:ident: $kind:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        $(#[$doc])*
        #[cfg(target_arch = "x86_64")]
        pub extern "sysv64" fn $name $(<$type: $bound>)? ($($arg: $kind),*) $(-> $result)? $body

        $(#[$doc])*
        #[cfg(not(target_arch = "x86_64"))]
        pub extern "C" fn $name $(<$type: $bound>)? ($($arg: $kind),*) $(-> $result)? $body
    )*};
}

helpers! {
    fn get(state: &mut State, object: Halves, key: Halves) -> Halves {
        Halves::of(index(state, object.get(), key.get()))
    }

        fn get_raw(state: &mut State, table: Gc<Table>, key: Halves) -> Halves {
        let (key, heap) = (key.get(), &state.heap);
        Halves::of(match key.as_int() {
            Some(key) => Some(table.guessed_entry(key).map_or_else(|| heap.get_int(table, key), Place::get)),
            None => key.as_str().is_none_or(|name| !name.is_long()).then(|| heap.get(table, key)),
        })
    }

    fn get_name(state: &mut State, object: Halves, name: Gc<Str>) -> Halves {
        Halves::of(field(state, object.get(), name))
    }

    fn set(state: &mut State, table: Gc<Table>, key: Halves, value: Halves) -> usize {
        store(state, table, key.get(), value.get()).into()
    }

    fn set_element(state: &mut State, array: Gc<Array>, key: Halves, value: Halves) -> usize {
        key.get().as_int().is_some_and(|key| try_store(state, array, item_index(key), value.get())).into()
    }

    fn set_name(state: &mut State, table: Gc<Table>, name: Gc<Str>, value: Halves) -> usize {
        let (value, slot) = (value.get(), state.heap.layouts.slot(table.layout(), name));
        let (is_event, may_allocate) = (name.bytes().starts_with(b"__"), !state.collection_is_due());
        let is_done = match slot {
            Some(slot) if is_event => table.slots()[slot].get() == value && !value.is_nil() && !table.is_read_only(),
            Some(slot) => state.heap.store_in_slot(table, slot, value),
            None => !is_event && state.heap.store_recalled(table, name, value, may_allocate),
        };
        (is_done || store_in_full(state, table, name.into(), value, Spelling::Name)).into()
    }

    fn advance(state: &mut State, table: Gc<Table>, cursor: u64) -> u64 {
        let Some((key, value, Cursor(next))) = state.heap.advance(table, Cursor(cursor)) else {
            return 0;
        };
        Place::set_all(&state.host.jit.arguments, [key, value]);
        next
    }

    fn arithmetic(state: &mut State, lhs: Halves, rhs: Halves, op: usize) -> Halves {
        let (op, lhs, rhs) = (BinaryOp::ALL[op], lhs.get(), rhs.get());
        if op == BinaryOp::Mul && lhs.as_transform().is_some() {
            return Halves::of(state.try_product(lhs, rhs));
        }
        let result = exec::arithmetic(state.heap.maths, op, lhs, rhs);
        if let (BinaryOp::Mod, Some(a), Some(b), Some(_)) = (op, lhs.to_float(), rhs.to_float(), result.and_then(Packed::as_float)) {
            state.heap.owe(steps::remainder(a, b));
        }
        Halves::of(result)
    }

    fn compare(state: &mut State, lhs: Halves, rhs: Halves, op: usize) -> Halves {
        Halves::of(comparison(state, CompareOp::ALL[op], lhs.get(), rhs.get()).map(Packed::bool))
    }

    fn concat(state: &mut State, count: usize) -> Option<Gc<Str>> {
        (!state.collection_is_due()).then(|| state.machine.heap.try_join(&state.host.jit.arguments[..count]))?
    }

    fn init_list(state: &mut State, table: Gc<Table>, offset: usize, count: usize) -> usize {
        let is_plain = !table.is_read_only() && !state.collection_is_due();
        (is_plain && state.machine.heap.init_items(table, offset, &state.host.jit.arguments[..count]).is_ok()).into()
    }

    fn new_closure(state: &mut State, child: Gc<Proto>, parent: Gc<Closure>, base: NonNull<Place>) -> Option<Gc<Closure>> {
        let (thread, base) = (state.thread, state.thread.stack.index_of(base));
        (!state.collection_is_due()).then(|| state.heap.instantiate_child(child, parent, thread, base).ok())?
    }

    fn close(state: &mut State, from: NonNull<Place>) -> usize {
        let index = state.thread.stack.index_of(from);
        let is_all = state.thread.stack.next_to_close(index).is_none();
        is_all.then(|| state.close_upvalues(index)).is_some().into()
    }

    fn is_instance(state: &mut State, value: Halves, record: Gc<Table>) -> usize {
        state.heap.is_instance(value.get(), record).into()
    }

    fn admit(state: &mut State, value: Halves, record: Option<Gc<Table>>, code: u32) -> Halves {
        let [kind, depth, is_optional, _] = code.to_le_bytes();
        let ty = Type { kind: TypeKind::ALL[usize::from(kind)], depth, is_optional: is_optional != 0 };
        Halves::of(state.heap.admit(ValueType { ty, record }, value.get()))
    }

    /// NaN where it would cost steps.
    fn modulo(_state: &mut State, a: f64, b: f64) -> f64 {
        if steps::remainder(a, b) == 0 { number::float_mod(a, b) } else { f64::NAN }
    }

    fn power(state: &mut State, a: f64, b: f64) -> f64 {
        state.heap.maths.power(a, b)
    }

    fn builtin<F: Inlined>(state: &mut State, count: usize, wants_all: usize) -> Halves {
        let arguments: *const [Place] = &state.host.jit.arguments[..count];
        // SAFETY: no library function looks at the list, or moves the VM.
        Halves::of(apply_inlined::<F>(state, unsafe { &*arguments }, wants_all != 0))
    }

    fn of_float<F: Inlined>(state: &mut State, x: f64) -> f64 {
        let result = apply_inlined::<F>(state, &[Place::new(Packed::float(x))], false);
        result.and_then(Packed::as_float).unwrap_or(f64::NAN)
    }

    fn of_floats<F: Inlined>(state: &mut State, x: f64, y: f64) -> f64 {
        let result = apply_inlined::<F>(state, &[x, y].map(|it| Place::new(Packed::float(it))), false);
        result.and_then(Packed::as_float).unwrap_or(f64::NAN)
    }

    fn serve(registers: &mut SavedRegisters) {
        let numbers = TARGET.registers();
        // SAFETY: the routine that calls this has saved all registers. One has the VM, and the scratch
        // registers say what `Service` documents.
        unsafe {
            let int = |register: u8| registers.ints[usize::from(register)].assume_init();
            let state = &mut *std::ptr::with_exposed_provenance_mut::<State>(int(numbers.state) as usize);
            let [argument, request] = numbers.scratch.map(int);
            let container = || Gc::<Header>::from_address(int((request >> 8) as u8) as usize);
            let result = match Service::ALL[usize::from(request as u8)] {
                Service::Refuel => {
                    state.budget.fuel = int(numbers.fuel) as isize;
                    let has_started = state.start_slice_in_place(request >> 8 != 0);
                    registers.ints[usize::from(numbers.fuel)].write(state.budget.fuel as u64);
                    has_started.into()
                }
                Service::Refill => (!state.collection_is_due() && state.heap.prepare(argument as usize).is_ok()).into(),
                Service::StoreObject => return state.heap.marker.note_stored_object(container(), Gc::from_address(argument as usize)),
                Service::StoreValue => return state.heap.marker.note_store(container(), Packed::from_bits([argument, int((request >> 16) as u8)])),
                Service::Watch => return state.heap.note_place(container(), argument as usize),
                Service::Length => Gc::<Table>::from_address(argument as usize).length() as u64,
                Service::Exit => return state.write_out(registers, (request >> 8) as u32, argument as u32),
            };
            registers.ints[usize::from(numbers.scratch[0])].write(result);
        }
    }
}

impl State {
    /// Starts the next slice, unless the run loop has anything to do first.
    fn start_slice_in_place(&mut self, skips_tables: bool) -> bool {
        // A script may be making tables in order to see a collection, so that has to come in the end.
        const SKIPPED_BYTES: isize = 256;
        const MAX_PILE: usize = 32 << 10;

        if skips_tables {
            self.heap.pages.pace_offset += SKIPPED_BYTES;
            if self.collection_is_due() {
                return false;
            }
        }

        let is_debugger_called = self.debugger_is_called();
        let (budget, jit) = (&mut self.machine.budget, &mut self.host.jit);
        // Should a handler have called the next and not jumped, only the run loop frees their frames.
        let has_piled_up = jit.loop_position.wrapping_sub(native_stack::position()) > MAX_PILE;
        let is_needed = is_debugger_called
            || has_piled_up
            || self.machine.collector.queued() > 0
            || self.machine.thread.hooked.get()
            || jit.worker.as_ref().is_some_and(|worker| worker.has_unit());
        if is_needed {
            return false;
        }
        let slice = budget.now() / SLICE;
        jit.compiled_slices += u64::from(std::mem::replace(&mut jit.last_slice, slice) != slice);
        let longest =
            (self.host.profiler.as_mut()).map_or(SLICE, |it| it.longest_slice(budget.now()));
        if longest == 0 {
            jit.cool_until = budget.after(SLICE);
        }
        longest > 0 && budget.renew(longest)
    }
}

#[inline(always)]
fn index(state: &mut State, object: Packed, key: Packed) -> Option<Packed> {
    let Some(table) = object.as_table() else {
        let (array, index) = (object.as_array()?, item_index(key.as_int()?));
        return array
            .peek(index)
            .or((index >= array.len()).then_some(Packed::NIL));
    };
    let heap = &mut state.heap;
    let value = match (key.as_int(), key.as_str()) {
        (Some(key), _) if let Some(entry) = table.guessed_entry(key) => entry.get(),
        (Some(key), _) => heap.get_int(table, key),
        (_, Some(name)) if table.layout() == LayoutId::EMPTY && name.is_interned() => {
            heap.get_hashed_name(table, name)
        }
        (_, Some(name)) => heap.get_name(table, name),
        _ => heap.get(table, key),
    };
    if !value.is_nil() || heap.indexes.classes.lacks(table.class.get(), Event::Index) {
        return Some(value);
    } else if let Some(name) = key.as_str() {
        return heap.lookup(table, name).get();
    }
    let end = heap.end_of_chain(table, key)?;
    Some(heap.get(end, key))
        .filter(|value| !value.is_nil() || heap.metamethod(end.class.get(), Event::Index).is_none())
}

#[inline(always)]
fn field(state: &mut State, object: Packed, name: Gc<Str>) -> Option<Packed> {
    if let Some(table) = object.as_table() {
        let slot = state
            .heap
            .layouts
            .cached_slot(table.layout(), name)
            .and_then(|slot| table.slots().get(slot));
        let own = slot.map(Place::get).filter(|value| !value.is_nil());
        return own
            .or_else(|| state.heap.recall(table, name).get())
            .or_else(|| state.heap.lookup(table, name).get());
    }
    match (named_lanes(object), lane_index(name)) {
        (Some((lanes, size)), Some(lane)) => {
            (lane < size).then(|| Packed::float(lanes[lane].into()))
        }
        (Some(_), None) if swizzle_code(name).is_some() => None,
        _ => {
            let class = state.class_of(object);
            state.heap.lookup_by_class(class, name).get()
        }
    }
}

#[inline(always)]
fn store(state: &mut State, table: Gc<Table>, key: Packed, value: Packed) -> bool {
    let is_plain = table.is_unguarded()
        && state
            .heap
            .indexes
            .classes
            .lacks(table.class.get(), Event::NewIndex);
    let is_entry = match key.as_int().map(item_index) {
        Some(index)
            if is_plain
                && index == table.items().len()
                && !value.is_nil()
                && table.try_extend() =>
        {
            state.heap.barrier(table, &table.items()[index], value);
            table.items()[index].set(value);
            return true;
        }
        Some(index) => index > table.span(),
        None if let Some(name) = key.as_str() => {
            state.heap.layouts.is_known_absent(table.layout(), name)
        }
        None => key.as_container().is_some(),
    };
    is_entry && is_plain && state.heap.try_set_entry(table, key, value)
        || store_in_full(state, table, key, value, Spelling::Computed)
}

#[inline(never)]
fn store_in_full(
    state: &mut State,
    table: Gc<Table>,
    key: Packed,
    value: Packed,
    spelling: Spelling,
) -> bool {
    let Some(key) = key
        .to_key()
        .filter(|_| !table.is_read_only() && !state.collection_is_due())
    else {
        return false;
    };
    let heap = &mut state.heap;
    let is_raw = heap
        .metamethod(table.class.get(), Event::NewIndex)
        .is_none()
        || !heap.get(table, key).is_nil();
    is_raw
        && heap
            .admit_field(table, key, value)
            .is_some_and(|value| heap.set(table, key, value, spelling).is_ok())
}

fn comparison(state: &mut State, op: CompareOp, lhs: Packed, rhs: Packed) -> Option<bool> {
    match (op, lhs.as_str().zip(rhs.as_str())) {
        (CompareOp::Eq, Some((a, b))) if a != b && a.is_long() => state.heap.equal_strings(a, b),
        (CompareOp::Eq, _) => {
            let may_call = lhs.has_tag_of(rhs)
                && (lhs.as_table().is_some() || lhs.as_userdata().is_some())
                && lhs != rhs;
            let calls = may_call
                && [lhs, rhs]
                    .iter()
                    .any(|&it| state.metamethod(it, Event::Eq).is_some());
            (!calls).then(|| lhs.raw_equal(rhs))
        }
        (_, Some((a, b))) => {
            let (a, b) = (a.bytes(), b.bytes());
            state.heap.owe(steps::comparison(a.len().min(b.len())));
            Some(if op == CompareOp::Le { a <= b } else { a < b })
        }
        _ => order(op, lhs, rhs),
    }
}
