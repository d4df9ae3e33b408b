//! Static slots: what is proved of the layout of each value.
//!
//! A proof holds only if the value is a table, so nil needs no case of its own. Slots never move,
//! so a proof lasts as long as the value stays in its variable.

use super::Lowering;
use super::assignment::Place;
use crate::ast::Table;
use crate::ir::{Op, Var};
use crate::literal::Literal;
use crate::records::{NamedRecord, RecordId};
use crate::resolve::Binding;

#[derive(Clone, Copy, Default)]
pub(super) enum Layout {
    #[default]
    Unknown,
    Instance(RecordId),
    ArrayOf(RecordId),
    /// The table that a constructor made for this variable.
    Constructed(Binding),
}

impl Layout {
    fn of(record: Option<RecordId>, is_array: bool) -> Self {
        record.map_or(
            Self::Unknown,
            if is_array {
                Self::ArrayOf
            } else {
                Self::Instance
            },
        )
    }
}

impl<'a> Lowering<'_, 'a> {
    /// The slot of `place` if it is proved, and the layout of the value there.
    pub(super) fn locate(&self, place: Place) -> (Option<u16>, Layout) {
        let of_upvalue = |upvalue| self.chunk.layouts[self.captured(upvalue)];
        let (table, name) = match place {
            Place::Local(var) => return (None, self.layouts[var]),
            Place::Upvalue(upvalue) => return (None, of_upvalue(upvalue)),
            Place::Field(table, name) => (self.layouts[table], Some(name)),
            Place::UpField(table, name) => (of_upvalue(table), Some(name)),
            Place::Index(table, _) => (self.layouts[table], None),
            Place::Referent(_) => (Layout::Unknown, None),
        };
        match (table, name) {
            (Layout::Instance(id), Some(name))
                if let Some((slot, field)) = self.records.find(id, name) =>
            {
                (Some(slot), Layout::of(field.record, field.ty.is_array))
            }
            (Layout::Constructed(binding), Some(name)) => (
                self.chunk.constructed.get(&(binding, name)).copied(),
                Layout::Unknown,
            ),
            (Layout::ArrayOf(id), None) => (None, Layout::Instance(id)),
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
        let layout = match variable.annotation {
            Some(written) => {
                Layout::of(written.record.map(|record| record.id), written.ty.is_array)
            }
            None if self.keeps_layout(binding) => self.layouts[var],
            None => Layout::Unknown,
        };
        self.set_layout(var, layout);
        if variable.is_captured {
            self.chunk.layouts[binding] = layout;
        }
    }

    /// Notes that `var`, the first value of `binding`, was made by `constructor`.
    pub(super) fn note_constructed(
        &mut self,
        binding: Binding,
        var: Var,
        constructor: &Table,
        later: &[Literal],
    ) {
        let slots = self.shape(constructor.fields, later).1;
        self.chunk.constructed.extend(
            slots
                .into_iter()
                .map(|(name, slot)| ((binding, name), slot)),
        );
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
        self.set_layout(src, Layout::Instance(owner.id));
        self.function_body();
        self.forget(parameters, function.last_line);
        self.set_layout(src, Layout::Unknown);
        self.labels.clear();
        self.next_child = 0;
        self.start_block(target);
    }
}
