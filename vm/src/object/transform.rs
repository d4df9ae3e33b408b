//! Quaternions and matrices: immutable values that are too large to sit in a register.
//!
//! A table compares keys by their bits, so of all equal transforms only one may be a key. The
//! [`TransformKeys`] find it, and like the strings' interner do not keep it alive.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use glam::{Mat3A, Mat4, Quat};
use hashbrown::HashTable;

use super::{Allocator, Gc, Kind, Object, OutOfMemory, Pages};

/// Followed by its lanes, a matrix's column by column. Their number tells the type.
#[repr(C, align(8))]
pub struct Transform {
    object: Object<Transform>,
    lane_count: u8,
    is_key: bool,
    /// With this the lanes start at 16 bytes, so that no column straddles a cache line.
    key_hash: u64,
}

/// The glam types that a [`Transform`] holds.
pub trait TransformType: Copy + 'static {
    const LANES: usize;
    type Lanes: AsRef<[f32]>;

    fn from_lanes(lanes: &[f32]) -> Self;
    fn to_lanes(self) -> Self::Lanes;
}

macro_rules! transform_types {
    ($($type:ident $lanes:literal $to:ident $from:expr;)*) => {$(
        impl TransformType for $type {
            const LANES: usize = $lanes;
            type Lanes = [f32; $lanes];

            #[inline(always)]
            fn from_lanes(lanes: &[f32]) -> $type {
                let lanes = lanes.first_chunk().unwrap_or_else(|| unreachable!("the caller has counted the lanes"));
                $from(lanes)
            }

            #[inline(always)]
            fn to_lanes(self) -> [f32; $lanes] {
                self.$to()
            }
        }
    )*};
}

transform_types! {
    Quat 4 to_array |lanes: &[f32; 4]| Quat::from_array(*lanes);
    Mat3A 9 to_cols_array Mat3A::from_cols_array;
    Mat4 16 to_cols_array Mat4::from_cols_array;
}

impl Transform {
    #[inline(always)]
    pub fn size(lanes: usize) -> usize {
        size_of::<Transform>() + lanes * size_of::<f32>()
    }

    /// Whether this is the one that stands for its equals as a key.
    #[inline(always)]
    pub fn is_key(&self) -> bool {
        self.is_key
    }
}

impl Gc<Transform> {
    /// The lanes, which last as long as the transform is rooted.
    #[inline(always)]
    pub fn lanes<'a>(self) -> &'a [f32] {
        // SAFETY: `write_transform` wrote that many there, and they never change.
        unsafe { std::slice::from_raw_parts(self.tail().as_ptr(), self.lane_count.into()) }
    }

    #[inline(always)]
    pub fn get<T: TransformType>(self) -> Option<T> {
        (self.lanes().len() == T::LANES).then(|| T::from_lanes(self.lanes()))
    }
}

impl Pages {
    /// `lanes` are those of a [`TransformType`].
    #[inline(always)]
    pub fn new_transform(&mut self, lanes: &[f32]) -> Result<Gc<Transform>, OutOfMemory> {
        self.write_transform(lanes, None)
    }

    #[inline(always)]
    fn write_transform(
        &mut self,
        lanes: &[f32],
        key_hash: Option<u64>,
    ) -> Result<Gc<Transform>, OutOfMemory> {
        let transform = Transform {
            object: Object::new(Kind::Transform, self.new_mark),
            lane_count: lanes.len().try_into()?,
            is_key: key_hash.is_some(),
            key_hash: key_hash.unwrap_or(0),
        };
        let cell = self.take(Kind::Transform, Transform::size(lanes.len()))?;
        // SAFETY: the cell is fresh, with room for the transform and its lanes.
        unsafe {
            let transform = Gc::initialise(cell, transform);
            let tail = transform.tail::<f32>().as_ptr();
            tail.copy_from_nonoverlapping(lanes.as_ptr(), lanes.len());
            Ok(transform)
        }
    }
}

/// The transforms that are, or have been, keys.
pub struct TransformKeys {
    keys: HashTable<Gc<Transform>, Allocator>,
    hasher: RandomState,
}

impl TransformKeys {
    pub fn new(allocator: &Allocator) -> TransformKeys {
        TransformKeys {
            keys: HashTable::new_in(allocator.clone()),
            hasher: RandomState::default(),
        }
    }

    fn hash(&self, lanes: &[f32]) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        // Adding zero turns -0 into 0.
        for lane in lanes {
            hasher.write_u32((lane + 0.0).to_bits());
        }
        hasher.finish()
    }

    /// May find a key that is dead but not yet swept.
    pub fn find(&self, lanes: &[f32]) -> Option<Gc<Transform>> {
        let found = self.keys.find(self.hash(lanes), |key| key.lanes() == lanes);
        found.copied()
    }

    /// Adds a key that [`TransformKeys::find`] did not find. No lane is NaN.
    pub fn insert(
        &mut self,
        pages: &mut Pages,
        lanes: &[f32],
    ) -> Result<Gc<Transform>, OutOfMemory> {
        self.keys.try_reserve(1, |key| key.key_hash)?;
        let mut positive = [0.0; Mat4::LANES];
        for (to, from) in positive.iter_mut().zip(lanes) {
            *to = from + 0.0;
        }
        let hash = self.hash(lanes);
        let key = pages.write_transform(&positive[..lanes.len()], Some(hash))?;
        self.keys.insert_unique(hash, key, |key| key.key_hash);
        Ok(key)
    }

    pub fn remove(&mut self, key: Gc<Transform>) {
        if let Ok(entry) = self.keys.find_entry(key.key_hash, |other| *other == key) {
            entry.remove();
        }
        if self.keys.is_empty() {
            self.keys = HashTable::new_in(self.keys.allocator().clone());
        }
    }
}
