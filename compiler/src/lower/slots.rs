//! Static slots: what is proved of the layout of each value.
//!
//! A proof holds only if the value is a table, so nil needs no case of its own. Slots never move,
//! so a proof lasts as long as the value stays in its variable.

use super::Lowering;
use super::assignment::Lvalue;
use crate::ir::{Op, Var};
use crate::records::{NamedRecord, RecordId};
use crate::resolve::Binding;
use perilune_bytecode::{Shape, Type, TypeKind};

/// The flag of a record is false for a value that may have come by another way than a tested store:
/// a nil field falls through to its record. The VM keeps slots right then, but no kind follows.
#[derive(Clone, Copy, Default)]
pub(super) enum Layout {
    #[default]
    Unknown,
    /// A value of a built-in type, which is not nil.
    Kind(TypeKind),
    Instance(RecordId, bool),
    ArrayOf(RecordId, bool),
    /// The table that a constructor made for this variable.
    Constructed(Binding),
    /// A function with so many results, whose types are those of the variables from this one on.
    Returns(Binding, u16),
}

impl Layout {
    pub(super) fn of(ty: Type, record: Option<RecordId>, is_tested: bool) -> Self {
        match record {
            Some(_) if ty.depth > 1 => Self::Unknown,
            Some(id) if ty.is_array() => Self::ArrayOf(id, is_tested),
            Some(id) => Self::Instance(id, is_tested),
            None if is_tested && !ty.is_array() && !ty.is_optional => Self::Kind(ty.kind),
            None => Self::Unknown,
        }
    }

    /// What is left for a variable without a type, in which a debugger may put anything. Slots are
    /// guarded as they run, so they stay; what would spare a test goes.
    fn as_guess(self) -> Self {
        match self {
            Self::Kind(_) => Self::Unknown,
            Self::Instance(id, _) => Self::Instance(id, false),
            Self::ArrayOf(id, _) => Self::ArrayOf(id, false),
            other => other,
        }
    }
}

impl Lowering<'_, '_, '_> {
    /// The slot of `place` if it is proved, and the layout of the value there.
    pub(super) fn locate(&self, place: Lvalue) -> (Option<u16>, Layout) {
        let of_upvalue = |upvalue| self.chunk.layouts[self.captured(upvalue)];
        let (table, name) = match place {
            Lvalue::Local(var) => return (None, self.layouts[var]),
            Lvalue::Upvalue(upvalue) => return (None, of_upvalue(upvalue)),
            Lvalue::Field(table, name) => (self.layouts[table], name),
            Lvalue::UpField(table, name) => (of_upvalue(table), name),
            // Any other key of an array reaches the library's table, which may hold anything.
            Lvalue::Index(table, key)
                if let Layout::ArrayOf(id, is_tested) = self.layouts[table]
                    && self.layout(key).is_number() =>
            {
                return (None, Layout::Instance(id, is_tested));
            }
            Lvalue::Index(..) | Lvalue::Referent(_) => return (None, Layout::Unknown),
        };
        match table {
            Layout::Instance(id, is_tested)
                if let Some((slot, field)) = self.records.find(id, name) =>
            {
                (
                    Some(slot),
                    Layout::of(field.ty, field.record, is_tested && !field.ty.is_optional),
                )
            }
            Layout::Constructed(binding) => (
                self.chunk.constructed.get(&(binding, name)).copied(),
                Layout::Unknown,
            ),
            _ => (None, Layout::Unknown),
        }
    }

    pub(super) fn set_layout(&mut self, var: Var, layout: Layout) {
        // Most values have none, and then the map need not grow.
        if !matches!(
            (layout, self.layouts[var]),
            (Layout::Unknown, Layout::Unknown)
        ) {
            self.layouts[var] = layout;
        }
    }

    /// Whether a variable without a type keeps the layout of its first value.
    pub(super) fn keeps_layout(&self, binding: Binding) -> bool {
        self.chunk.infers && !self.names.variables[binding].is_assigned
    }

    /// Decides what holds for the whole life of `binding`, whose first value is in `var`.
    pub(super) fn settle_layout(&mut self, binding: Binding, var: Var) {
        let variable = &self.names.variables[binding];
        let layout = match (variable.annotation, self.layouts[var]) {
            (Some(written), _) => {
                Layout::of(written.ty, written.record.map(|record| record.id), true)
            }
            (None, first @ Layout::Returns(..)) if !variable.is_assigned => first,
            (None, first) if self.keeps_layout(binding) => first.as_guess(),
            (None, _) => Layout::Unknown,
        };
        self.set_layout(var, layout);
        if variable.is_captured {
            self.chunk.layouts[binding] = layout;
        }
    }

    /// Notes that `var`, the first value of `binding`, was made by a constructor of `shape`.
    pub(super) fn note_constructed(&mut self, binding: Binding, var: Var, shape: Shape) {
        let names = self.body.shapes.names(shape).iter();
        let slots = names.zip(0..).map(|(&name, slot)| ((binding, name), slot));
        self.chunk.constructed.extend(slots);
        self.set_layout(var, Layout::Constructed(binding));
    }

    /// Lowers a method's body for a `self` that is an instance of `owner`, and leaves control at a
    /// point where any other `self` arrives. The ordinary copy must follow: inner functions are
    /// shared, and they see what the last copy proved.
    pub(super) fn static_copy(&mut self, owner: NamedRecord, receiver: Binding) {
        let (function, floor, parameters) = (self.function, self.top, self.innermost());
        let (src, target) = (self.local(receiver), self.new_block());
        let record = self.record(owner, function.first_line);
        self.emit(
            Op::JumpIs {
                src,
                record,
                when: false,
                target,
            },
            function.first_line,
        );
        self.top = floor;
        self.set_layout(src, Layout::Instance(owner.id, true));
        self.function_body();
        self.forget(parameters, function.last_line);
        self.set_layout(src, Layout::Unknown);
        self.labels.clear();
        self.next_child = 0;
        self.start_block(target);
    }
}
