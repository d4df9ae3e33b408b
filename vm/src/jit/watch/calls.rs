//! What calls, returns and generic loops meet.

use perilune_bytecode::{Count, Reg};
use perilune_native::Cases;

use super::Watcher;
use crate::heap::{Cursor, Event, item_index};
use crate::jit::feedback::{Only, SeenCallee, Sighting, kind_of};
use crate::object::{LayoutId, Packed, Wanted};
use crate::steps::Intrinsic;

/// A longer function is not inlined, and so is not watched for its callers' sake.
pub const MAX_INLINED: usize = 160;

impl Watcher<'_> {
    /// Gives the library function that it is, if machine code has that inline.
    fn callee(&mut self, function: Packed) -> Option<Intrinsic> {
        if let Some(closure) = function.as_closure() {
            self.site
                .note_callee(SeenCallee::Script(closure.proto, Only::This(closure)));
            if closure.proto.function().code.len() <= MAX_INLINED {
                self.state.start_watching(closure.proto);
            }
            return None;
        }
        let Some(native) = function
            .as_native()
            .filter(|native| native.intrinsic.is_some())
        else {
            self.site.note(Cases::HARD);
            return None;
        };
        self.site.note_callee(SeenCallee::Library(native));
        native.intrinsic
    }

    /// For a table whose metatable has the event.
    pub(super) fn metamethod(&mut self, table: Packed, event: Event, lacking: Option<LayoutId>) {
        let class = self.state.class_of(table);
        let Some(metatable) = self.state.heap.indexes.classes.metatable(class) else {
            return self.site.note(Cases::HARD);
        };
        self.site.has_grown |= self.site.class.add(class);
        self.site
            .sight(Sighting::Metamethod(metatable.layout(), lacking));
        self.callee(self.state.metamethod(table, event).unwrap_or(Packed::NIL));
    }

    pub(super) fn call(&mut self, func: Reg, count: Count) {
        let (frame, count) = (self.frame, self.length(Reg(func.0 + 1), count));
        let arg = |position: u16| (position < count).then(|| frame.get(Reg(func.0 + 1 + position)));
        if frame.get(func).as_table().is_some() {
            return self.metamethod(frame.get(func), Event::Call, None);
        }
        let Some(intrinsic) = self.callee(frame.get(func)) else {
            return;
        };
        let (table, int) = (arg(0).and_then(Packed::as_table), |position| {
            arg(position)?.as_int()
        });
        arg(0)
            .into_iter()
            .for_each(|first| self.site.note_class(first));
        let is_usual = match (intrinsic, table) {
            (Intrinsic::StringSub | Intrinsic::StringByte, _) => {
                let length = arg(0)
                    .and_then(Packed::as_str)
                    .map_or(0, |it| it.bytes().len());
                let is_one = count < 3 && intrinsic == Intrinsic::StringByte || int(1) == int(2);
                is_one && item_index(int(1).unwrap_or(1)) < length
            }
            (Intrinsic::TableInsert | Intrinsic::TableRemove, _)
                if count > 1 + u16::from(intrinsic == Intrinsic::TableInsert) =>
            {
                return self.site.note(Cases::HARD);
            }
            (Intrinsic::TableInsert, Some(table)) => table
                .known_length()
                .is_some_and(|it| it < table.items().len()),
            (Intrinsic::TableUnpack, Some(table)) => {
                let last = int(2).unwrap_or(table.used_items() as i64);
                self.site.note_count(
                    last.saturating_sub(int(1).unwrap_or(1))
                        .saturating_add(1)
                        .clamp(0, 15) as usize,
                );
                true
            }
            (Intrinsic::SetMetatable, Some(table)) => {
                let class = arg(1)
                    .and_then(Packed::as_table)
                    .map(|it| it.own_class())
                    .filter(|it| !it.is_none());
                class
                    .into_iter()
                    .for_each(|class| self.site.sight(Sighting::Class(class, LayoutId::EMPTY)));
                class.is_some() && table.class.get().is_none() && !table.is_observed()
            }
            _ => true,
        };
        self.site.note(if is_usual {
            Cases::USUAL
        } else {
            Cases::UNUSUAL
        });
    }

    pub(super) fn note_wanted(&mut self) {
        let case = match self.state.thread.stack.frame().wanted.get() {
            Wanted(0 | 1) => Cases::WANTS_FEW,
            Wanted::ALL => Cases::WANTS_ALL,
            Wanted(count @ ..8) if self.site.note_number(count.into()) => return,
            _ => Cases::WANTS_OTHER,
        };
        self.site.note(case);
    }

    pub(super) fn vararg(&mut self, dst: Reg) {
        let stack = &self.state.thread.stack;
        let varargs = stack.varargs(stack.frame());
        self.site.note_count(varargs.len());
        for (index, register) in varargs.take(8).zip(dst.0..) {
            self.site.note_register(register, stack.get(index));
        }
    }

    pub(super) fn iterate(&mut self, base: Reg) {
        let [function, subject, control, cursor] =
            self.frame.loop_places(base).each_ref().map(|it| it.get());
        self.site.note_class(subject);
        let next = match (self.callee(function), subject.as_table(), cursor.as_light()) {
            (Some(Intrinsic::Next), Some(table), Some(at)) => {
                let next = self.state.heap.advance_nearby(table, Cursor(at));
                match next {
                    Some((key, ..)) if at >= Cursor::FIRST_ENTRY.0 => {
                        self.site.note(Cases::ENTRY);
                        self.site.seen.other |= kind_of(key);
                    }
                    Some(_) if at < table.items().len() as u64 => self.site.note(Cases::USUAL),
                    _ => return,
                }
                next.map(|(_, value, _)| value)
            }
            (Some(Intrinsic::IpairsStep), table, None) => {
                let index = control.as_int().map_or(usize::MAX, |done| done as usize);
                match (table, subject.as_array()) {
                    (Some(table), _)
                        if self
                            .state
                            .heap
                            .metamethod(table.class.get(), Event::Index)
                            .is_none() =>
                    {
                        table.items().get(index).map(|item| item.get())
                    }
                    (_, Some(array)) if self.element(subject) => array.peek(index),
                    _ => return self.site.note(Cases::HARD),
                }
            }
            (Some(_), ..) => return self.site.note(Cases::HARD),
            _ => None,
        };
        next.filter(|value| !value.is_nil())
            .into_iter()
            .for_each(|value| self.site.note_result(value));
    }
}
