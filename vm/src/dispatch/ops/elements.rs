//! Typed arrays. The operands are those of the operations on items and of the loops over them.

use perilune_bytecode::number::int_to_i32;
use perilune_bytecode::{Float, Int, TypeKind};

use super::items::key;
use super::loops::go_round;
use super::{GetItem, Returned, SetItem, op};
use crate::dispatch::{A, B, Cx, Op, Then};
use crate::heap::item_index;
use crate::object::{Array, Gc, Packed, Storage};
use crate::state::State;

/// A kind of element that has forms of its own.
pub trait Element: 'static {
    const KIND: TypeKind;

    fn read(storage: &Storage, index: usize) -> Option<Returned>;
    /// Replaces an element, if the value needs no more than the usual conversion.
    fn write(storage: &mut Storage, index: usize, value: Packed) -> Option<()>;
}

macro_rules! elements {
    ($($name:ident $kind:ident $variant:ident $([$chunks:ident $chunks_mut:ident])?: |$entry:ident| $read:expr, |$value:ident| $write:expr;)*) => {$(
        pub struct $name;

        impl Element for $name {
            const KIND: TypeKind = TypeKind::$kind;

            #[inline(always)]
            fn read(storage: &Storage, index: usize) -> Option<Returned> {
                let Storage::$variant(list) = storage else { return None };
                let $entry = *list $(.$chunks().0)? .get(index)?;
                Some(Returned::from($read))
            }

            #[inline(always)]
            fn write(storage: &mut Storage, index: usize, $value: Packed) -> Option<()> {
                let Storage::$variant(list) = storage else { return None };
                *list $(.$chunks_mut().0)? .get_mut(index)? = $write;
                Some(())
            }
        }
    )*};
}

elements! {
    U8Element U8 Bytes: |entry| Packed::int(entry.into()), |value| value.as_int()?.try_into().ok()?;
    I8Element I8 I8s: |entry| Packed::int(entry as Int), |value| value.as_int()?.try_into().ok()?;
    I16Element I16 I16s: |entry| Packed::int(entry as Int), |value| value.as_int()?.try_into().ok()?;
    U16Element U16 U16s: |entry| Packed::int(entry as Int), |value| value.as_int()?.try_into().ok()?;
    U32Element U32 U32s: |entry| Packed::int(entry as Int), |value| value.as_int()?.try_into().ok()?;
    I32Element I32 I32s: |entry| Packed::int(entry as Int), |value| int_to_i32(value.as_int()?)?;
    IntElement Int Ints: |entry| Packed::int(entry), |value| value.as_int()?;
    F32Element F32 Lanes: |entry| Packed::float(entry as Float), |value| value.to_lane()?;
    FloatElement Float Floats: |entry| Packed::float(entry), |value| value.to_float()?;
    Vec3Element Vec3 Lanes [as_chunks as_chunks_mut]: |entry| glam::Vec3A::from_array(entry), |value| value.as_vec3()?.to_array();
}

#[inline(always)]
fn array_of<E: Element>(cx: &Cx) -> Option<Gc<Array>> {
    let array = cx.get(B).as_array()?;
    (array.element.ty.kind == E::KIND).then_some(array)
}

/// Replaces or appends an element, if that needs no error and no collection.
#[inline(never)]
pub fn try_store(state: &mut State, array: Gc<Array>, index: usize, value: Packed) -> bool {
    let has_room = index < array.len() || index == array.len() && !state.collection_is_due();
    let admitted = state.heap.admit(array.element, value);
    has_room
        && !array.is_lent()
        && admitted.is_some_and(|value| state.heap.set_element(array, index, value).is_ok())
}

op! {
    /// `R[a]` = an element of the kind that the site has seen.
    GetElement<E: Element>[KEY](cx, K) {
        let Some(array) = array_of::<E>(cx) else { return cx.miss::<K>() };
        let index = key::<KEY>(cx).as_int().map(item_index);
        match index.and_then(|index| E::read(&*array.storage().try_borrow().ok()?, index)) {
            Some(Returned::Value(value)) => cx.produce::<K>(value),
            Some(Returned::Vec3(value)) => cx.produce_vec3::<K>(value),
            _ => {
                std::hint::cold_path();
                cx.divert::<GetAnyElement<KEY>, K>()
            }
        }
    }

    /// `R[a]` = an element of any kind, or nil.
    GetAnyElement[KEY](cx, K) {
        let (Some(array), Some(key)) = (cx.get(B).as_array(), key::<KEY>(cx).as_int()) else {
            return if cx.get(B).as_table().is_some() { cx.divert::<GetItem<KEY>, K>() } else { cx.step::<K>() };
        };
        match array.peek(item_index(key)) {
            Some(element) => cx.produce::<K>(element),
            None if item_index(key) >= array.len() => cx.produce::<K>(Packed::NIL),
            None => cx.step::<K>(),
        }
    }

    /// Replaces an element of the kind that the site has seen.
    SetElement<E: Element>[KEY, CONSTANT](cx, K) {
        let Some(array) = array_of::<E>(cx) else { return cx.miss::<K>() };
        let (index, value) = (key::<KEY>(cx).as_int().map(item_index), cx.source::<CONSTANT>());
        if index.and_then(|index| E::write(&mut *array.storage().try_borrow_mut().ok()?, index, value)).is_some() {
            return cx.next::<K>();
        }
        std::hint::cold_path();
        cx.divert::<SetAnyElement<KEY, CONSTANT>, K>()
    }

    /// Replaces or appends an element of any kind.
    SetAnyElement[KEY, CONSTANT](cx, K) {
        let (Some(array), Some(key)) = (cx.get(B).as_array(), key::<KEY>(cx).as_int()) else {
            return if cx.get(B).as_table().is_some() { cx.divert::<SetItem<KEY, CONSTANT>, K>() } else { cx.step::<K>() };
        };
        let value = cx.source::<CONSTANT>();
        if try_store(cx.state_mut(), array, item_index(key), value) { cx.next::<K>() } else { cx.step::<K>() }
    }

    /// A loop over an array by `next`, or if `INDEXED` by `ipairs`. The iterator is the constant.
    IterElements[INDEXED](cx, K) {
        let [function, array, control] = cx.window(A);
        let (Some(array), true) = (array.get().as_array(), function.get() == cx.constant()) else { return cx.miss::<K>() };
        let done = if !INDEXED && control.get().is_nil() { Some(0) } else { control.get().as_int() };
        let Some(Ok(index)) = done.map(usize::try_from) else { return cx.step::<K>() };
        match array.peek(index) {
            Some(element) if !element.is_nil() => go_round::<K>(cx, Packed::int(index as Int + 1), element),
            _ if index == array.len() => cx.skip(2).dispatch::<K>(),
            _ => cx.step::<K>(),
        }
    }
}
