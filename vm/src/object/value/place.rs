//! The places that hold values.

use std::cell::UnsafeCell;
use std::mem::transmute;
use std::ptr;

use glam::{Vec3A, Vec4};

use super::{Packed, VEC3_LANE};

/// Somewhere that holds a value: a register, slot, item or upvalue.
///
/// A load that is wider than the store before it stalls, so values are written and read as 8-byte
/// halves. The accesses are volatile where the optimiser would otherwise merge the halves.
#[repr(transparent)]
pub struct Place(UnsafeCell<Packed>);

impl Place {
    #[inline(always)]
    pub const fn new(value: Packed) -> Place {
        Place(UnsafeCell::new(value))
    }

    #[inline(always)]
    pub fn get(&self) -> Packed {
        let value = self.0.get();
        // SAFETY: a place is not `Sync` and never lends out its contents.
        unsafe {
            Packed {
                low: (*value).low,
                high: (*value).high,
            }
        }
    }

    #[inline(always)]
    pub fn set(&self, new: Packed) {
        let value = self.0.get();
        // SAFETY: as in `get`.
        unsafe {
            (&raw mut (*value).low).write_volatile(new.low);
            (&raw mut (*value).high).write_volatile(new.high);
        }
    }

    /// Sets each place to `value(index)`, in order.
    ///
    /// Handlers use this, not iterators: an adaptor that fails to inline takes the address of a
    /// local, and then the next dispatch is no jump. Runs are short, so the loop is not unrolled.
    #[inline(always)]
    pub fn set_each(places: &[Place], mut value: impl FnMut(usize) -> Packed) {
        let mut index = 0;
        while index < places.len() {
            places[index].set(value(index));
            index += 1;
            std::hint::black_box(());
        }
    }

    /// Like [`Place::set_each`], for values whose number is known, so that they stay in registers.
    #[inline(always)]
    pub fn set_all<const COUNT: usize>(places: &[Place], values: [Packed; COUNT]) {
        let mut index = 0;
        while index < COUNT {
            places[index].set(values[index]);
            index += 1;
        }
    }

    /// Copies values from first to last, with nil for those that `from` lacks.
    #[inline(always)]
    pub fn copy(to: &[Place], from: &[Place]) {
        Place::set_each(to, |index| {
            if index < from.len() {
                from[index].get()
            } else {
                Packed::NIL
            }
        });
    }

    /// Like `get().as_vec3()`, but straight into a SIMD register.
    #[inline(always)]
    pub fn get_vec3(&self) -> Option<Vec3A> {
        let halves = self.0.get().cast::<f64>();
        // SAFETY: as in `get`; any bits are valid as floats, and both types are 16 bytes.
        unsafe {
            (halves.cast::<i32>().add(3).read() == VEC3_LANE).then(|| {
                let halves = [halves.read_volatile(), halves.add(1).read_volatile()];
                Vec3A::from_vec4(transmute::<[f64; 2], Vec4>(halves))
            })
        }
    }

    /// Like `set(Packed::vec3(value))`, but straight from a SIMD register.
    #[inline(always)]
    pub fn set_vec3(&self, value: Vec3A) {
        let tag = Vec4::splat(f32::from_bits(VEC3_LANE as u32));
        // The mask's type depends on glam's features.
        let tagged = Vec4::select([true, true, true, false].into(), value.extend(0.0), tag);
        // SAFETY: as in `get`. `select` copies bits, so the last lane is the tag of a `vec3`.
        unsafe { self.0.get().cast::<Vec4>().write_unaligned(tagged) }
    }
}

/// The address of a place inside a table, as lookup caches keep it.
///
/// Like the rooting rule, the **stamp rule** is left to the caller: read one only while the class
/// that the lookup started from is alive and has the stamp that it had then.
#[derive(Clone, Copy)]
pub struct PlaceAddress(ptr::NonNull<Place>);

impl PlaceAddress {
    pub fn of(place: &Place) -> PlaceAddress {
        PlaceAddress(place.into())
    }

    #[inline(always)]
    pub fn get(self) -> Packed {
        // SAFETY: the stamp changes before a table on the way moves its values or leads elsewhere.
        unsafe { self.0.as_ref() }.get()
    }

    pub fn bits(self) -> u64 {
        self.0.as_ptr().expose_provenance() as u64
    }
}
