//! What the compiler is told of this VM: offsets, helpers, and the library functions that it knows.

use std::mem::offset_of;
use std::sync::Arc;

use perilune_native::{
    Builtin, Helper, Helpers, Inline, Kind, Library, Runtime, StateOffsets, Target,
};

use super::helpers;
use crate::dispatch::ops::{self, Inlined, inline};
use crate::dispatch::{ForInlined, with_inlined};
use crate::heap::{Classes, Event};
use crate::object::{self, Form, Packed, Site, offsets};
use crate::state::{Dispatch, State};
use crate::steps::Intrinsic;

pub const TARGET: Target = if cfg!(target_arch = "x86_64") {
    Target::X64
} else {
    Target::Arm64
};

const _: () = {
    use perilune_native::Event as Known;
    assert!(
        Known::Index as u8 == Event::Index as u8 && Known::NewIndex as u8 == Event::NewIndex as u8
    );
    assert!(Known::Gc as u8 == Event::Gc as u8 && Known::Len as u8 == Event::Len as u8);
    assert!(Known::Eq as u8 == Event::Eq as u8 && Known::Pairs as u8 == Event::Pairs as u8);
    assert!(
        crate::heap::Cursor::FIRST_ENTRY.0
            == (perilune_native::layout::table::CURSOR_IN_ENTRIES as u64) << 32
    );
};

macro_rules! helper {
    ($name:ident $(::<$type:ty>)?) => {
        Helper {
            name: stringify!($name),
            address: (helpers::$name $(::<$type>)? as *const ()).expose_provenance() as u64,
        }
    };
}

/// Whether this processor has the instructions that the compiler uses.
pub fn is_supported() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("sse4.1");
    #[cfg(not(target_arch = "x86_64"))]
    true
}

impl State {
    pub(super) fn runtime(&mut self) -> Arc<Runtime> {
        let runtime = self
            .host
            .jit
            .runtime
            .take()
            .unwrap_or_else(|| Arc::new(self.describe_runtime()));
        self.host.jit.runtime.insert(runtime).clone()
    }

    fn describe_runtime(&self) -> Runtime {
        let (machine, heap) = (&self.machine, &self.machine.heap);
        let offset = |address: usize| (address - std::ptr::from_ref(self).addr()) as i32;
        fn of<T>(field: &T) -> usize {
            std::ptr::from_ref(field).addr()
        }
        let type_index = |kind: Kind| {
            Packed::type_index_of(kind.tag().unwrap_or(if kind == Kind::Vec3 {
                -2 << 32
            } else {
                0
            }))
        };
        let kinds: [Kind; Kind::ALL.len()] = std::array::from_fn(|index| Kind::ALL[index]);
        let made = &heap.pages.made[object::Kind::Table as usize];
        let vector = offsets::Vector::measure(heap.allocator());

        Runtime {
            state: StateOffsets {
                thread: offset(of(&machine.thread)),
                free_lists: offset(heap.pages.free_lists()),
                birth_mark: offset(of(&heap.pages.birth_mark)),
                barrier_mark: offset(of(&heap.marker.barrier_mark)),
                watch: offset(of(&heap.marker.watch)),
                tables_made: [of(&made.count), of(&made.bytes)].map(offset),
                owed: offset(of(&heap.owed)),
                classes: offset(heap.indexes.classes.list()) + vector.start,
                type_classes: kinds.map(|kind| offset(of(&machine.type_classes[type_index(kind)]))),
                characters: offset(of(&heap.characters)),
                arguments: offset(of(&self.host.jit.arguments)),
            },
            thread: vector.in_thread(&machine.thread),
            class: Classes::OFFSETS,
            hash: vector.in_hash_part(heap.allocator()),
            array: vector.in_array(heap.allocator()),
            helpers: Helpers {
                get: helper!(get),
                get_raw: helper!(get_raw),
                get_name: helper!(get_name),
                set: helper!(set),
                set_element: helper!(set_element),
                set_name: helper!(set_name),
                advance: helper!(advance),
                arithmetic: helper!(arithmetic),
                compare: helper!(compare),
                concat: helper!(concat),
                init_list: helper!(init_list),
                new_closure: helper!(new_closure),
                close: helper!(close),
                is_instance: helper!(is_instance),
                admit: helper!(admit),
                modulo: helper!(modulo),
                power: helper!(power),
                serve: helper!(serve).address,
                resume: Form::of::<ops::ResumeInterpreting>().handler(self.host.dispatch) as usize
                    as u64,
            },
            site_bytes: size_of::<Site>() as u32,
            form_handler: match self.host.dispatch {
                Dispatch::Threaded => offset_of!(Form, threaded),
                Dispatch::Loop => offset_of!(Form, looped),
            } as i32,
            next: Packed::native(machine.builtins.next).to_bits()[0],
            ipairs_step: Packed::native(machine.builtins.ipairs_step).to_bits()[0],
            type_names: kinds.map(|kind| machine.type_names[type_index(kind)].address() as u64),
        }
    }
}

struct AsHelper;

impl ForInlined for AsHelper {
    type Output = (Helper, bool);

    fn of<F: Inlined>(self) -> (Helper, bool) {
        let name = std::any::type_name::<F>()
            .rsplit("::")
            .next()
            .unwrap_or_default();
        (
            Helper {
                name,
                ..helper!(builtin::<F>)
            },
            F::OWES,
        )
    }
}

pub fn library(intrinsic: Intrinsic) -> Library {
    use Intrinsic::*;
    let named = |name, helper, count| Inline::OfFloats(Helper { name, ..helper }, count);
    let inline = match intrinsic {
        Floor => Inline::Floor,
        Ceil => Inline::Ceil,
        Abs => Inline::Abs,
        Sqrt => Inline::Sqrt,
        Sin => named("sin", helper!(of_float::<inline::Sin>), 1),
        Cos => named("cos", helper!(of_float::<inline::Cos>), 1),
        Exp => named("exp", helper!(of_float::<inline::Exp>), 1),
        Atan => named("atan", helper!(of_floats::<inline::Atan>), 2),
        Min => Inline::Min,
        Max => Inline::Max,
        Type => Inline::Type,
        Select => Inline::Select,
        Assert => Inline::Assert,
        Next => Inline::Next,
        Pairs => Inline::Pairs,
        Ipairs => Inline::Ipairs,
        IpairsStep => Inline::IpairsStep,
        StringByte => Inline::Byte,
        StringSub => Inline::Sub,
        StringLen => Inline::Len,
        TableInsert => Inline::Insert,
        TableRemove => Inline::Remove,
        TableUnpack => Inline::Unpack,
        NewVec2 => Inline::NewVector(2),
        NewVec3 => Inline::NewVector(3),
        NewVec4 => Inline::NewVector(4),
        Dot => Inline::Dot,
        Cross => Inline::Cross,
        Length => Inline::Length,
        LengthSquared => Inline::LengthSquared,
        Distance => Inline::Distance,
        Normalize => Inline::Normalize,
        Lerp => Inline::Lerp,
        VectorMin => Inline::VectorMin,
        VectorMax => Inline::VectorMax,
        TransformPoint3 => Inline::Transform3(true),
        TransformVector3 => Inline::Transform3(false),
        _ => Inline::No,
    };
    let helper = with_inlined(intrinsic, AsHelper);
    let builtin = Builtin {
        helper: helper.map(|it| it.0),
        steps: intrinsic.steps(),
        owes: helper.is_some_and(|it| it.1),
        has_result: !matches!(intrinsic, TableInsert | ArrayPush),
        has_effects: matches!(
            intrinsic,
            SetMetatable | RawSet | TableInsert | TableRemove | ArrayPush
        ),
    };
    Library { inline, builtin }
}
