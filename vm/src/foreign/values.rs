//! Values as foreign code holds them, and making those that are objects.

use std::slice;

use glam::{Vec2, Vec3A, Vec4};
use perilune_bytecode::number::Number;
use perilune_bytecode::{Float, Int};

use super::{Client, ForeignStack};
use crate::api::Value;
use crate::error::Result;
use crate::heap::Heap;
use crate::object::{Gc, OutOfMemory, Packed, Place, Str, TransformType};
use crate::state::Scope;

/// How many strings a client can have remembered.
pub(super) const REMEMBERED: usize = 257;

/// A value that nothing keeps alive. `==` compares bits.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Unrooted(pub(super) Packed);

/// An [`Unrooted`] string that has a NUL after it.
#[derive(Clone, Copy, PartialEq)]
pub struct Terminated(pub(super) Gc<Str>);

impl Terminated {
    /// A NUL follows them.
    #[inline(always)]
    pub fn bytes<'a>(self) -> &'a [u8] {
        self.0.bytes()
    }
}

impl From<Terminated> for Unrooted {
    #[inline(always)]
    fn from(string: Terminated) -> Unrooted {
        Unrooted(string.0.into())
    }
}

macro_rules! as_packed {
    (
        makers { $($maker:ident($($name:ident: $type:ty),*);)* }
        readers { $($reader:ident -> $result:ty;)* }
    ) => {
        $(#[inline(always)]
        pub fn $maker($($name: $type),*) -> Unrooted {
            Unrooted(Packed::$maker($($name),*))
        })*
        $(#[inline(always)]
        pub fn $reader(self) -> $result {
            self.0.$reader()
        })*
    };
}

impl Unrooted {
    pub const NIL: Unrooted = Unrooted(Packed::NIL);

    as_packed! {
        makers {
            bool(value: bool);
            int(value: Int);
            float(value: Float);
            number(value: Number);
            light(bits: u64);
            opaque(bits: u64, host_type: u32);
            vec2(value: Vec2);
            vec3(value: Vec3A);
            vec4(value: Vec4);
        }
        readers {
            is_nil -> bool;
            is_truthy -> bool;
            is_function -> bool;
            as_int -> Option<Int>;
            as_number -> Option<Number>;
            to_float -> Option<Float>;
            as_light -> Option<u64>;
            as_opaque -> Option<(u64, u32)>;
            as_vec2 -> Option<Vec2>;
            as_vec3 -> Option<Vec3A>;
            as_vec4 -> Option<Vec4>;
            type_name -> &'static str;
            address -> Option<usize>;
        }
    }

    #[inline(always)]
    pub fn as_transform<T: TransformType>(self) -> Option<T> {
        self.0.as_transform_of()
    }

    /// The bytes of a string, which need not have a NUL after them.
    #[inline(always)]
    pub fn as_bytes<'a>(self) -> Option<&'a [u8]> {
        self.0.as_str().map(Gc::bytes)
    }

    /// A string that C can take as it is. For any other, see [`ForeignStack::spell`].
    #[inline(always)]
    pub fn as_terminated(self) -> Option<Terminated> {
        let string = self.0.as_str()?;
        if string.is_view() {
            string.twin()
        } else {
            Some(string)
        }
        .map(Terminated)
    }

    #[inline(always)]
    pub fn is_table(self) -> bool {
        self.0.as_table().is_some()
    }

    #[inline(always)]
    pub fn is_thread(self) -> bool {
        self.0.as_thread().is_some()
    }

    #[inline(always)]
    pub fn is_script(self) -> bool {
        self.0.as_closure().is_some()
    }

    #[inline(always)]
    pub fn raw_equal(self, other: Unrooted) -> bool {
        self.0.raw_equal(other.0)
    }

    /// The value in the safe interface.
    pub fn root<'s>(self, cx: &Scope<'s>) -> Value<'s> {
        cx.root(self.0)
    }

    /// The inverse of [`Unrooted::root`].
    pub fn of<'s>(cx: &Scope<'s>, value: impl Into<Value<'s>>) -> Result<Unrooted> {
        value.into().within(cx).map(Unrooted)
    }
}

/// The VM collects before it allocates. C code often passes the bytes of a string that it has just
/// popped, as Lua lets it, so here the collector runs afterwards, once the new object is pushed.
impl<C: Client> ForeignStack<C> {
    /// This collects only if memory has run out.
    #[inline(always)]
    pub(super) fn allocate<T>(
        self,
        mut make: impl FnMut(&mut Heap) -> Result<T, OutOfMemory>,
    ) -> Result<T> {
        self.vm(|vm| {
            make(&mut vm.heap).or_else(|_| {
                std::hint::cold_path();
                vm.allocating(&[], make)
            })
        })
    }

    /// Pushes an object that has just been made, and lets the collector have its turn.
    #[inline(always)]
    pub fn push_new(self, value: Unrooted) -> Result<()> {
        self.push(value)?;
        self.collect_if_due();
        Ok(())
    }

    /// Like [`ForeignStack::push_new`], while the collector has nothing to do.
    #[inline(always)]
    pub fn try_push_new(self, value: Unrooted) -> bool {
        !self.collection_is_due() && self.try_push(value)
    }

    /// The collector ends the slice of fuel when it has queued finalizers.
    #[inline(always)]
    fn collection_is_due(self) -> bool {
        self.vm(|vm| vm.collection_is_due() || vm.budget.fuel < 0)
    }

    #[inline(always)]
    pub fn collect_if_due(self) {
        if self.collection_is_due() {
            self.pay_for_allocation();
        }
    }

    #[inline(never)]
    fn pay_for_allocation(self) {
        let paid = self.vm(|vm| vm.allocating(&[], |_| Ok(())));
        self.absorb(paid);
        self.run_finalizers();
    }

    #[inline]
    pub fn new_string(self, bytes: &[u8]) -> Result<Terminated> {
        self.allocate(|heap| heap.new_string(bytes)).map(Terminated)
    }

    /// A quaternion or a matrix, by the number of lanes.
    pub fn new_transform(self, lanes: &[f32]) -> Result<Unrooted> {
        self.allocate(|heap| heap.transform_from_lanes(lanes))
            .map(Unrooted)
    }

    /// The text of a number, or of a string.
    pub fn spell(self, value: Unrooted) -> Result<Option<Terminated>> {
        let place = Place::new(value.0);
        let string = self.allocate(|heap| match value.0.as_str() {
            Some(string) => heap.make_name(string).map(Some),
            None => heap.join(slice::from_ref(&place)),
        })?;
        Ok(string.map(Terminated))
    }

    /// The string in one of the `REMEMBERED` entries that keep theirs alive. Each starts with some string.
    #[inline(always)]
    pub fn remembered(self, entry: usize) -> Option<Terminated> {
        self.vm(|vm| vm.host.foreign.names.get(entry).copied())
            .map(Terminated)
    }

    /// Makes a string that is not to be pushed, and puts it in `entry`.
    pub fn remember(self, bytes: &[u8], entry: Option<usize>) -> Result<Terminated> {
        let name = self.allocate(|heap| heap.intern(bytes)).map(Terminated)?;
        self.vm(|vm| {
            if let Some(entry) = entry {
                vm.host.foreign.names[entry] = name.0;
            }
            // This pays for the string, now that the bytes have been copied.
            vm.allocating(&[name.0.into()], |_| Ok(name))
        })
    }
}
