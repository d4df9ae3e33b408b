//! Named fields, globals and methods. Each site caches a slot or an address behind a guard; one that
//! sees many layouts uses the VM's shared caches instead.

use perilune_bytecode::Float;

use super::metamethods::call_new_index;
use super::{Generic, GetByMetamethod, op};
use crate::dispatch::{A, B, Cx, Op, Then};
use crate::exec::named_lanes;
use crate::heap::{Event, Spelling};
use crate::object::{Access, ClassId, Exit, Gc, Holds, LayoutId, Packed, Place, Table, TableSize};

/// Where the indexed value is.
pub trait Holder: 'static {
    fn get(cx: Cx) -> Packed;
}

/// `R[b]`
pub struct InRegister;
/// `U[b]`
pub struct InUpvalue;

impl Holder for InRegister {
    #[inline(always)]
    fn get(cx: Cx) -> Packed {
        cx.get(B)
    }
}

impl Holder for InUpvalue {
    #[inline(always)]
    fn get(cx: Cx) -> Packed {
        cx.upvalue().place().get()
    }
}

/// A guess about where a field is.
pub trait Guess: 'static {
    const HOLDS: Holds;
    const ACCESS: Access = Access::Cached;

    fn find(cx: Cx, object: Packed) -> Option<Packed>;

    /// Stores what was found in `R[a]`, and goes on.
    #[inline(always)]
    fn produce<K: Then>(cx: Cx, _object: Packed, value: Packed) -> Exit {
        cx.produce::<K>(value)
    }
}

macro_rules! guesses {
    ($($(#[$doc:meta])* $name:ident $(<$lane:ident>)? holds $holds:ident $(finds $access:ident)? |$cx:pat_param, $object:ident| $find:block)*) => {$(
        $(#[$doc])*
        pub struct $name $(<const $lane: usize>)?;

        impl $(<const $lane: usize>)? Guess for $name $(<$lane>)? {
            const HOLDS: Holds = Holds::$holds;
            $(const ACCESS: Access = Access::$access;)?

            #[inline(always)]
            fn find($cx: Cx, $object: Packed) -> Option<Packed> $find
        }
    )*};
}

#[inline(always)]
fn present(value: Packed) -> Option<Packed> {
    (!value.is_nil()).then_some(value)
}

/// Whether the object has the identity in `x` and no keys beyond its layout's, in the epoch `c`.
#[inline(always)]
fn is_as_cached(cx: Cx, object: Packed) -> bool {
    object.as_table().is_some_and(|table| {
        table.identity() == cx.op().x && table.hash().is_none() && cx.heap().epoch == cx.op().c
    })
}

/// Slot `c` of the layout `x`.
pub struct Slot;

impl Guess for Slot {
    const HOLDS: Holds = Holds::Layouts;
    const ACCESS: Access = Access::Slot;

    #[inline(always)]
    fn find(cx: Cx, object: Packed) -> Option<Packed> {
        let table = object.as_table()?;
        let value = cx.guarded_slot(&table)?.get();
        if value.is_nil() {
            std::hint::cold_path();
            return (table.class.get() == ClassId::NONE).then_some(value);
        }
        Some(value)
    }

    #[inline(always)]
    fn produce<K: Then>(cx: Cx, object: Packed, value: Packed) -> Exit {
        match object
            .as_table()
            .as_ref()
            .and_then(|table| cx.guarded_slot(table))
        {
            Some(slot) => cx.produce_from::<K>(value, slot),
            None => cx.produce::<K>(value),
        }
    }
}

guesses! {
    /// Entry `c` of the hash part, whose key is the name `x`.
    Entry holds Nothing |cx, object| {
        present(cx.guarded_entry(&*object.as_table()?)?.get())
    }

    /// Inherited from the address `y`.
    FromClass holds Epoch |cx, object| {
        if is_as_cached(cx, object) { present(cx.indirect()) } else { None }
    }

    /// Neither the table nor its classes have it.
    Missing holds Epoch |cx, object| {
        is_as_cached(cx, object).then_some(Packed::NIL)
    }

    /// At the address `y`, for a value that is no table and has the class `x`.
    FromType holds Epoch |cx, object| {
        let matches = object.as_table().is_none() && u64::from(cx.state().class_of(object).0) == cx.op().x;
        if matches && cx.heap().epoch == cx.op().c { present(cx.indirect()) } else { None }
    }

    Lane<LANE> holds Nothing finds Static |_, object| {
        let (lanes, size) = named_lanes(object)?;
        (LANE < size).then(|| Packed::float(lanes.to_array()[LANE] as Float))
    }
}

/// Stores a field in `R[a]`, and for a method its object after that.
#[inline(always)]
fn deliver<K: Then, const METHOD: bool>(cx: Cx, object: Packed, value: Packed) -> Exit {
    if METHOD {
        cx.window::<2>(A)[1].set(object);
    }
    cx.produce::<K>(value)
}

/// Reads a field by a guess.
pub struct Get<H, G, const METHOD: bool>(std::marker::PhantomData<(H, G)>);

impl<H: Holder, G: Guess, const METHOD: bool> Op for Get<H, G, METHOD> {
    const HOLDS: Holds = G::HOLDS;
    const ACCESS: Access = G::ACCESS;

    #[inline(always)]
    fn run<K: Then>(cx: Cx) -> Exit {
        let object = H::get(cx);
        match G::find(cx, object) {
            Some(value) if METHOD => deliver::<K, METHOD>(cx, object, value),
            Some(value) => G::produce::<K>(cx, object, value),
            None => cx.miss::<K>(),
        }
    }
}

/// Whether a key can be added without calling `__newindex` or telling a cache.
#[inline(always)]
fn gains_keys_freely(cx: Cx, table: Gc<Table>) -> bool {
    !table.is_observed()
        && cx
            .heap()
            .indexes
            .classes
            .lacks(table.class.get(), Event::NewIndex)
}

/// The store that is left when the quick cases have failed.
#[inline(always)]
pub(super) fn store_slowly<K: Then>(
    cx: Cx,
    table: Gc<Table>,
    key: Packed,
    value: Packed,
    spelling: Spelling,
) -> Exit {
    if key
        .to_key()
        .is_some_and(|key| cx.state().try_set(table, key, value, spelling))
    {
        cx.next::<K>()
    } else {
        std::hint::cold_path();
        call_new_index::<K>(cx, table, key, value)
    }
}

/// Slot `c`, if the table's layout gives that the name `x` and it is not nil.
#[inline(always)]
fn usual_slot(cx: Cx, table: &Table) -> Option<&Place> {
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

    /// Stores in the field `x`, which many layouts have in slot `c`.
    SetUsual<H: Holder>[CONSTANT](cx, K) finds Slot {
        let value = cx.source::<CONSTANT>();
        if let Some(table) = H::get(cx).as_table()
            && let Some(slot) = usual_slot(cx, &table)
            && table.can_replace(slot.get(), value)
            && cx.may_store(table, value)
        {
            slot.set(value);
            return cx.next::<K>();
        }
        cx.divert::<SetAny<H, CONSTANT>, K>()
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
            None => cx.divert::<GetRecalled<H, METHOD>, K>(),
        }
    }

    /// The rarer cases of [`GetAny`] that the shared caches can answer.
    GetRecalled<H: Holder>[METHOD](cx, K) finds Cached {
        let object = H::get(cx);
        match object.as_table().and_then(|table| cx.heap().recall(table, cx.name()).get()) {
            Some(value) => deliver::<K, METHOD>(cx, object, value),
            None => cx.divert::<LookUp<H, METHOD>, K>(),
        }
    }

    /// Reads the field `x` of any table, filling the shared caches.
    LookUp<H: Holder>[METHOD](cx, K) {
        let object = H::get(cx);
        match object.as_table().and_then(|table| cx.heap().lookup(table, cx.name()).get()) {
            Some(value) => deliver::<K, METHOD>(cx, object, value),
            None if METHOD => cx.step::<K>(),
            None => cx.divert::<GetByMetamethod<H>, K>(),
        }
    }

    /// Stores in slot `c` of the layout `x`.
    SetSlot<H: Holder>[CONSTANT](cx, K) holds Layouts finds Slot {
        let Some(table) = H::get(cx).as_table() else { return cx.miss::<K>() };
        let Some(slot) = cx.guarded_slot(&table) else { return cx.miss::<K>() };
        let value = cx.source::<CONSTANT>();
        if slot.get().is_nil() && !(cx.is_careful && gains_keys_freely(cx, table)) || !cx.may_store(table, value) {
            return cx.take_care::<Self, Generic, K>();
        }
        cx.store(slot, value);
        cx.next::<K>()
    }

    /// Stores in entry `c` of the hash part, whose key is the name `x`.
    SetEntry<H: Holder>[CONSTANT](cx, K) finds Cached {
        let Some(table) = H::get(cx).as_table() else { return cx.miss::<K>() };
        let Some(entry) = cx.guarded_entry(&table) else { return cx.miss::<K>() };
        let value = cx.source::<CONSTANT>();
        if value.is_nil() || !table.can_replace(entry.get(), value) || !cx.may_store(table, value) {
            return cx.take_care::<Self, SetByName<H, CONSTANT>, K>();
        }
        cx.store(entry, value);
        cx.next::<K>()
    }

    /// Adds slot `c`, going from the layout in the low half of `x` to the one in the high half.
    AddSlot<H: Holder>[CONSTANT](cx, K) holds Layouts finds Cached {
        let Some(table) = H::get(cx).as_table().filter(|table| table.layout().0 == cx.op().x as u32 && table.hash().is_none()) else {
            return cx.miss::<K>();
        };
        let (value, index) = (cx.source::<CONSTANT>(), cx.op().c as usize);
        let Some(slot) = table.slots().get(index) else { return cx.step::<K>() };
        if value.is_nil() || !gains_keys_freely(cx, table) {
            return cx.step::<K>();
        }
        let layout = LayoutId((cx.op().x >> 32) as u32);
        if cx.heap().marker.has_reached(table) {
            if !cx.is_careful {
                return cx.take_care::<Self, Generic, K>();
            }
            cx.heap().shade_new_slot(layout, value);
        }
        table.set_layout(layout, index + 1);
        slot.set(value);
        cx.next::<K>()
    }

    /// Stores in the field `x` through the shared cache.
    SetAny<H: Holder>[CONSTANT](cx, K) finds Cached {
        let Some(table) = H::get(cx).as_table() else { return cx.step::<K>() };
        let value = cx.source::<CONSTANT>();
        match cx.heap().layouts.cached_slot(table.layout(), cx.name()).and_then(|slot| table.slots().get(slot)) {
            Some(slot) if table.can_replace(slot.get(), value) => {
                if !cx.may_store(table, value) {
                    return cx.take_care::<Self, Generic, K>();
                }
                slot.set(value);
                cx.next::<K>()
            }
            _ => cx.divert::<SetRecalled<H, CONSTANT>, K>(),
        }
    }

    /// The rarer cases of [`SetAny`] that the shared caches can answer, such as adding the field.
    SetRecalled<H: Holder>[CONSTANT](cx, K) finds Cached {
        let may_allocate = !cx.state().collection_is_due();
        match H::get(cx).as_table() {
            Some(table) if cx.heap().store_recalled(table, cx.name(), cx.source::<CONSTANT>(), may_allocate) => cx.next::<K>(),
            _ => cx.divert::<SetByName<H, CONSTANT>, K>(),
        }
    }

    /// Stores in the field `x` of any table.
    SetByName<H: Holder>[CONSTANT](cx, K) {
        let Some(table) = H::get(cx).as_table() else { return cx.step::<K>() };
        store_slowly::<K>(cx, table, cx.name().into(), cx.source::<CONSTANT>(), Spelling::Name)
    }

    /// `R[a]` = a table of the layout `x`, with room for `b` slots and `c` items.
    NewTable(cx, K) {
        let size = TableSize { slots: cx.op().b as u8, items: cx.op().c as u8 };
        let Some(table) = cx.heap().pages.new_table(LayoutId(cx.op().x as u32), size) else { return cx.step::<K>() };
        cx.produce::<K>(table.into())
    }

    /// Stores in slot `c` of `R[b]`, a table under construction.
    InitSlot[CONSTANT](cx, K) {
        let Some(table) = cx.get(B).as_table() else { return cx.step::<K>() };
        let value = cx.source::<CONSTANT>();
        match table.slots().get(cx.op().c as usize) {
            Some(slot) if table.is_unguarded() && cx.may_store(table, value) => cx.store(slot, value),
            _ => return cx.take_care::<Self, Generic, K>(),
        }
        cx.next::<K>()
    }
}
