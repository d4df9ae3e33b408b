//! Shading a little later than a scan finds the object, so that its memory has arrived by then.

use super::Marker;
use crate::object::{Gc, Header, Packed, Place, prefetch};

/// About as many misses as a processor can have under way.
const DEPTH: usize = 16;
const CACHE_LINE: usize = 64;
/// A smaller heap is in the cache anyway.
const MIN_BYTES: usize = 128 << 10;

/// A queue, which is empty except while the collector scans.
#[derive(Default)]
pub struct Ahead {
    objects: [Option<Gc<Header>>; DEPTH],
    next: usize,
    length: usize,
}

impl Marker {
    /// Like [`Marker::shade`], for a caller that goes on to [`Marker::catch_up`].
    #[inline(always)]
    pub fn shade_soon(&mut self, value: Packed) {
        let Some(object) = value.as_object().filter(|_| self.live_bytes > MIN_BYTES) else {
            return self.shade(value);
        };
        prefetch(object.address());
        prefetch(object.address() + CACHE_LINE);
        let ahead = &mut self.ahead;
        let oldest = ahead.objects[ahead.next % DEPTH].replace(object);
        ahead.next = ahead.next.wrapping_add(1);
        match oldest {
            Some(oldest) => self.shade_object(oldest),
            None => ahead.length += 1,
        }
        self.list_selector(value);
    }

    /// The same for each value. Runs that have no object, as in a library or a list of numbers, pass quickly.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub fn shade_all_soon(&mut self, places: &[Place]) {
        let (groups, rest) = places.as_chunks::<4>();
        for group in groups {
            if !Packed::are_scalars(group.each_ref().map(Place::get)) {
                for place in group {
                    self.shade_soon(place.get());
                }
            }
        }
        for place in rest {
            self.shade_soon(place.get());
        }
    }

    /// Shades the object that has waited longest, and says whether there was any.
    #[inline(always)]
    pub fn catch_up(&mut self) -> bool {
        let ahead = &mut self.ahead;
        let Some(oldest) = ahead.objects[ahead.next.wrapping_sub(ahead.length) % DEPTH].take()
        else {
            return false;
        };
        ahead.length -= 1;
        self.shade_object(oldest);
        true
    }
}
