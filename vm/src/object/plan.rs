//! What an instruction has seen, and so what its linked form counts on.
//!
//! The linker chooses a plan, and `dispatch/encode.rs` turns it into a handler and its operands. A
//! plan is only a guess: whoever acts on one must check it against the values at hand.

use perilune_bytecode::TypeKind;

use super::{ClassId, Gc, LayoutId, Native, Packed, PlaceAddress, Proto, Stamp, Table, TableSize};

#[derive(Clone, Copy)]
pub enum Plan {
    /// Nothing is known, and the instruction goes to the linker when it runs.
    Unseen,
    /// The stored instruction runs in full.
    Generic,
    /// The instruction has one fast form, which needs no guess.
    Plain,
    /// Arithmetic or a comparison, on operands of these types.
    Operands(Seen, Seen),
    Product(Product),
    Field(FieldPlan),
    Key(KeyPlan),
    Call(CallPlan),
    /// A numeric loop over integers, up by one or else down by one.
    CountByOne {
        is_up: bool,
    },
    /// A generic loop with `next` or the iterator of `ipairs`, over a table or else a typed array.
    Traverse {
        iterator: &'static Native,
        is_array: bool,
    },
    /// A constructor that is finding out how large its tables get. It looks at the last one the
    /// next time, if `Heap::markings` is still as noted.
    Learning {
        size: TableSize,
        last: Option<(Gc<Table>, u64)>,
    },
    /// A constructor whose tables fit in one cell.
    Table {
        layout: LayoutId,
        size: TableSize,
    },
    Child(Gc<Proto>),
    /// A type check that this value has passed. Only its tag is looked at, so it need not be alive.
    Like(Packed),
    /// A prescribed record, which is never replaced or freed.
    Prescribed(Gc<Table>),
}

/// The type of an operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seen {
    Int,
    Float,
    Vec3,
    Other,
    IntConstant,
    FloatConstant,
    OtherConstant,
}

/// A multiplication whose first operand is a quaternion or matrix.
#[derive(Clone, Copy)]
pub enum Product {
    Quats,
    Mat3s,
    Mat4s,
    QuatAndVec3,
    Mat3AndVec3,
    Mat4AndVec4,
}

/// Where a named field is.
#[derive(Clone, Copy)]
pub enum FieldPlan {
    Slot {
        layout: LayoutId,
        slot: u16,
    },
    /// A declared field of a record, whose type a store checks.
    TypedSlot {
        layout: LayoutId,
        slot: u16,
    },
    /// A store adds the slot, which leads to another layout.
    NewSlot {
        from: LayoutId,
        to: LayoutId,
        slot: u16,
    },
    /// Many layouts have it in this slot.
    UsualSlot(u16),
    /// At this position in the hash part.
    Entry(u32),
    /// A table of this layout lacks it.
    Inherited(LayoutId, Inherited),
    /// The value is no table, and its class gives it.
    OfType(Inherited),
    /// The same, and what the class gives is a getter to call.
    Getter(Inherited),
    /// Of a vector or quaternion.
    Lane(u8),
    /// Several lanes of a vector, by their code, as long as its class lacks the name.
    Swizzle(Inherited, u16),
    /// The object lacks it, and an `__index` or `__newindex` function is called.
    Metamethod,
    /// A store under a name that may be a metamethod's.
    Event,
    /// Wherever the VM's shared caches say.
    Any,
}

/// The end of a chain of `__index` tables. It holds while the class has the stamp.
#[derive(Clone, Copy)]
pub struct Inherited {
    pub class: ClassId,
    pub stamp: Stamp,
    /// `None` if no table of the chain has the name.
    pub place: Option<PlaceAddress>,
    /// How many tables were looked at, not counting the object.
    pub hops: u8,
}

/// What a computed key selects.
#[derive(Clone, Copy)]
pub enum KeyPlan {
    Item,
    /// A string in the hash part.
    Entry,
    /// A string that has a slot, or is inherited.
    Name,
    /// An element of a typed array, of this kind if it is always the same.
    Element(Option<TypeKind>),
    Any,
}

/// What is called.
#[derive(Clone, Copy)]
pub enum CallPlan {
    /// A script function, whose parameters match the arguments unless it `adjusts`.
    Script { adjusts: bool },
    /// This library function, or for a vector constructor a table that has it as `__call`.
    Known(&'static Native),
    /// A function from `coroutine.wrap`.
    Wrapped,
    /// A native without upvalues.
    Native,
    /// A closure of the host's.
    Boxed,
    /// A native with upvalues.
    NativeClosure,
    /// A table that has `__call`.
    Table,
}

impl Plan {
    /// The layouts that its guard compares. An id is reused once its layout is freed, so a site
    /// keeps them alive.
    pub fn layouts(self) -> [LayoutId; 2] {
        use FieldPlan::*;
        match self {
            Plan::Field(Slot { layout, .. } | TypedSlot { layout, .. } | Inherited(layout, _)) => {
                [layout; 2]
            }
            Plan::Field(NewSlot { from, to, .. }) => [from, to],
            _ => [LayoutId::EMPTY; 2],
        }
    }

    pub fn inherited(self) -> Option<Inherited> {
        match self {
            Plan::Field(
                FieldPlan::Inherited(_, found)
                | FieldPlan::OfType(found)
                | FieldPlan::Swizzle(found, _)
                | FieldPlan::Getter(found),
            ) => Some(found),
            _ => None,
        }
    }
}
