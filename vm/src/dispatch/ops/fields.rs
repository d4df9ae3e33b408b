//! Reading named fields, globals and methods. Each site caches a slot or an address behind a guard; one that
//! sees many layouts uses the VM's shared caches instead.

use perilune_bytecode::Float;

use super::metamethods::call_index;
use super::op;
use crate::dispatch::{A, B, Cx, Op, Then};
use crate::exec::{lane_index, named_lanes, swizzle, swizzle_code};
use crate::object::{Access, ClassId, Exit, Gc, LayoutId, Packed, Place, Str, Table};

/// Where the indexed value is.
pub trait Holder: 'static {
    fn get(cx: &Cx) -> Packed;
}

/// `R[b]`
pub struct InRegister;
/// `U[b]`
pub struct InUpvalue;

impl Holder for InRegister {
    #[inline(always)]
    fn get(cx: &Cx) -> Packed {
        cx.get(B)
    }
}

impl Holder for InUpvalue {
    #[inline(always)]
    fn get(cx: &Cx) -> Packed {
        cx.upvalue().place().get()
    }
}

/// A guess about where a field is.
pub trait Guess: 'static {
    const ACCESS: Access = Access::Cached;

    fn find(cx: &Cx, object: Packed) -> Option<Packed>;

    /// Stores what was found in `R[a]`, and goes on.
    #[inline(always)]
    fn produce<K: Then>(cx: &mut Cx, _object: Packed, value: Packed) -> Exit {
        cx.produce::<K>(value)
    }

    #[inline(always)]
    fn give_up<H: Holder, const METHOD: bool, K: Then>(cx: &mut Cx) -> Exit {
        cx.miss::<K>()
    }
}

macro_rules! guesses {
    ($($(#[$doc:meta])* $name:ident $(<$lane:ident>)?  $(finds $access:ident)? |$cx:pat_param, $object:ident| $find:block)*) => {$(
        $(#[$doc])*
        pub struct $name $(<const $lane: usize>)?;

        impl $(<const $lane: usize>)? Guess for $name $(<$lane>)? {
            $(const ACCESS: Access = Access::$access;)?

            #[inline(always)]
            fn find($cx: &Cx, $object: Packed) -> Option<Packed> $find
        }
    )*};
}

#[inline(always)]
fn present(value: Packed) -> Option<Packed> {
    (!value.is_nil()).then_some(value)
}

/// Whether the object has the layout `c`, no keys beyond that layout's, and a class with the stamp `x`.
#[inline(always)]
fn is_as_cached(cx: &Cx, object: Packed) -> bool {
    object.as_table().is_some_and(|table| {
        table.layout().0 == cx.op().c && table.hash().is_none() && cx.has_stamp(table.class.get())
    })
}

/// Slot `c` of the layout `x`.
pub struct Slot;

impl Guess for Slot {
    const ACCESS: Access = Access::Slot;

    #[inline(always)]
    fn find(cx: &Cx, object: Packed) -> Option<Packed> {
        let table = object.as_table()?;
        let value = cx.guarded_slot(&table)?.get();
        if value.is_nil() {
            std::hint::cold_path();
            return (table.class.get() == ClassId::NONE).then_some(value);
        }
        Some(value)
    }

    #[inline(always)]
    fn produce<K: Then>(cx: &mut Cx, object: Packed, value: Packed) -> Exit {
        match object
            .as_table()
            .as_ref()
            .and_then(|table| cx.guarded_slot(table))
        {
            Some(slot) => cx.produce_from::<K>(value, slot),
            None => cx.produce::<K>(value),
        }
    }

    #[inline(always)]
    fn give_up<H: Holder, const METHOD: bool, K: Then>(cx: &mut Cx) -> Exit {
        std::hint::cold_path();
        cx.divert::<GetEmptySlot<H, METHOD>, K>()
    }
}

#[inline(always)]
pub(super) fn of_type(cx: &Cx, object: Packed) -> Option<Packed> {
    let matches = object.as_table().is_none() && cx.has_stamp(cx.state().class_of(object));
    if matches {
        present(cx.indirect())
    } else {
        None
    }
}

guesses! {
    /// Entry `c` of the hash part, whose key is the name `x`.
    Entry |cx, object| {
        present(cx.guarded_entry(&*object.as_table()?)?.get())
    }

    /// Inherited from the address `y`.
    FromClass |cx, object| {
        if is_as_cached(cx, object) { present(cx.indirect()) } else { None }
    }

    /// Neither the table nor its classes have it.
    Missing |cx, object| {
        is_as_cached(cx, object).then_some(Packed::NIL)
    }

    /// At the address `y`, for a value that is no table, and whose class has the stamp `x`.
    FromType |cx, object| { of_type(cx, object).filter(|value| value.as_getter().is_none()) }
    Lane<LANE> finds Static |_, object| {
        let (lanes, size) = named_lanes(object)?;
        (LANE < size).then(|| Packed::float(lanes.to_array()[LANE] as Float))
    }

    /// The lanes with the code `c`, of a vector whose class has the stamp `x`.
    Swizzle finds Static |cx, object| {
        swizzle(object, cx.op().c as u16).filter(|_| cx.has_stamp(cx.state().class_of(object)))
    }
}

/// Stores a field in `R[a]`, and for a method its object after that.
#[inline(always)]
pub(super) fn deliver<K: Then, const METHOD: bool>(
    cx: &mut Cx,
    object: Packed,
    value: Packed,
) -> Exit {
    if METHOD {
        cx.window::<2>(A)[1].set(object);
    }
    cx.produce::<K>(value)
}

/// The same for what a lookup has found, which may owe steps.
#[inline(always)]
fn deliver_owing<K: Then, const METHOD: bool>(cx: &mut Cx, object: Packed, value: Packed) -> Exit {
    if METHOD {
        cx.window::<2>(A)[1].set(object);
    }
    cx.produce_owing::<K>(value)
}

/// The name that a layout gives slot `c`.
#[inline(always)]
pub(super) fn name_of_slot(cx: &Cx, layout: LayoutId) -> Option<Gc<Str>> {
    cx.heap()
        .layouts
        .try_names(layout)?
        .get(cx.op().c as usize)
        .copied()
}

/// Reads a field by a guess.
pub struct Get<H, G, const METHOD: bool>(std::marker::PhantomData<(H, G)>);

impl<H: Holder, G: Guess, const METHOD: bool> Op for Get<H, G, METHOD> {
    const ACCESS: Access = G::ACCESS;

    #[inline(always)]
    fn run<K: Then>(cx: &mut Cx) -> Exit {
        let object = H::get(cx);
        match G::find(cx, object) {
            Some(value) if METHOD => deliver::<K, METHOD>(cx, object, value),
            Some(value) => G::produce::<K>(cx, object, value),
            None => G::give_up::<H, METHOD, K>(cx),
        }
    }
}

/// Slot `c`, if the table's layout gives that the name `x` and it is not nil.
#[inline(always)]
pub(super) fn usual_slot<'t>(cx: &Cx, table: &'t Table) -> Option<&'t Place> {
    let (names, index) = (
        cx.heap().layouts.try_names(table.layout())?,
        cx.op().c as usize,
    );
    if *names.get(index)? != cx.name() {
        return None;
    }
    table.slots().get(index).filter(|slot| !slot.get().is_nil())
}

op! {
    /// Reads the field `x`, which many layouts have in slot `c`.
    GetUsual<H: Holder>(cx, K) finds Slot {
        if let Some(table) = H::get(cx).as_table()
            && let Some(slot) = usual_slot(cx, &table)
        {
            return cx.produce::<K>(slot.get());
        }
        cx.divert::<GetAny<H, false>, K>()
    }



    /// Reads the field `x` through the shared caches.
    GetAny<H: Holder>[METHOD](cx, K) finds Cached {
        let (object, heap) = (H::get(cx), cx.heap());
        let cached = object.as_table().and_then(|table| {
            if METHOD && table.hash().is_none() && let Some(method) = heap.cached_inherited(table.identity(), cx.name()) {
                return Some(method);
            }
            match table.slots().get(heap.layouts.cached_slot(table.layout(), cx.name())?).map(Place::get) {
                Some(value) if !value.is_nil() || table.class.get().is_none() => Some(value),
                // The empty layout stands in for one whose slot is nil.
                Some(_) => heap.cached_inherited(table.class.get().bare_identity(), cx.name()),
                None if METHOD || table.hash().is_some() => None,
                None if table.class.get().is_none() => Some(Packed::NIL),
                None => heap.cached_inherited(table.identity(), cx.name()),
            }
        });
        match cached {
            Some(value) => deliver::<K, METHOD>(cx, object, value),
            None if object.as_table().is_none() => cx.divert::<LookUp<H, METHOD>, K>(),
            None => cx.divert::<GetRecalled<H, METHOD>, K>(),
        }
    }

    /// Reads what a table inherits for slot `c` of the layout `x`, which is nil.
    GetEmptySlot<H: Holder>[METHOD](cx, K) finds Slot {
        let object = H::get(cx);
        let Some(table) = object.as_table().filter(|table| cx.guarded_slot(table).is_some()) else { return cx.miss::<K>() };
        let Some(name) = name_of_slot(cx, table.layout()) else { return cx.step::<K>() };
        if let Some(value) = cx.heap().cached_inherited(table.class.get().bare_identity(), name) {
            return deliver::<K, METHOD>(cx, object, value);
        }
        let class = table.class.get();
        match cx.heap_mut().fall_through(class, name).get() {
            Some(value) => deliver_owing::<K, METHOD>(cx, object, value),
            None => call_index::<K, METHOD>(cx, object, name.into()),
        }
    }

    /// The rarer cases of [`GetAny`] that the shared caches can answer.
    GetRecalled<H: Holder>[METHOD](cx, K) finds Cached {
        let (object, name) = (H::get(cx), cx.name());
        if let Some(table) = object.as_table() && let Some(value) = cx.heap_mut().recall(table, name).get() {
            return deliver::<K, METHOD>(cx, object, value);
        }
        cx.divert::<LookUp<H, METHOD>, K>()
    }

    /// Reads the field `x` of anything, filling the shared caches.
    LookUp<H: Holder>[METHOD](cx, K) {
        let (object, name) = (H::get(cx), cx.name());
        let found = match object.as_table() {
            Some(table) => cx.heap_mut().lookup(table, name),
            None if named_lanes(object).is_some() && (lane_index(name).is_some() || swizzle_code(name).is_some()) => return cx.step::<K>(),
            None => {
                let class = cx.state().class_of(object);
                cx.heap_mut().lookup_by_class(class, name)
            }
        };
        match found.get() {
            Some(value) => deliver_owing::<K, METHOD>(cx, object, value),
            None => call_index::<K, METHOD>(cx, object, name.into()),
        }
    }
}
