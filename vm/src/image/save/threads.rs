//! Writing threads. A frame has its own values and no positions, which the loader works out itself.

use super::{Source, Writer};
use crate::image::wire::{FRAME_KINDS, Item, Kind};
use crate::object::{
    Body, Callee, Frame, FrameKind, Gc, HookState, Packed, Thread, ThreadStatus, Wanted,
};

impl Writer<'_> {
    /// The host's own hooks are left out.
    pub(super) fn hook_of(&mut self, thread: Gc<Thread>) {
        let is_of_script = |hook: &HookState| {
            let native = hook.function.as_native();
            hook.function.as_closure().is_some()
                || native.is_some_and(|it| {
                    self.catalog.name_of(it).is_some() && !matches!(it.body, Body::Foreign(..))
                })
        };
        match thread.hook.borrow().as_deref().is_some_and(is_of_script) {
            true => self.own_node(Source::Hook(thread)),
            false => self.put(Item::Nil),
        }
    }

    pub(super) fn hook(&mut self, thread: Gc<Thread>) -> Kind {
        if let Some(hook) = &*thread.hook.borrow() {
            self.value(hook.function);
            [hook.mask.call, hook.mask.ret, hook.mask.line]
                .into_iter()
                .for_each(|it| self.put(Item::Bool(it)));
            self.put(Item::Count(hook.mask.count.into()));
            self.hidden(hook.count_left.into());
            self.hidden(thread.last_pc.get().into());
        }
        Kind::Hook
    }

    /// A dead thread never goes on, so it only matters which of its frames a traceback shows.
    fn kind_of(&mut self, frame: &Frame, is_dead: bool) -> FrameKind {
        match frame.kind() {
            kind @ (FrameKind::Bottom
            | FrameKind::Traced
            | FrameKind::Script
            | FrameKind::TailScript) => kind,
            kind if kind.is_hidden() => {
                if !is_dead && self.is_image() {
                    self.refuse(|| "a coroutine that is suspended inside a C function".into());
                }
                FrameKind::Host
            }
            _ if is_dead => FrameKind::Native,
            kind => kind,
        }
    }

    fn detail(&mut self, frame: &Frame, kind: FrameKind, below_base: Packed) {
        match (kind, frame.position(), frame.continuation()) {
            (_, Some((_, pc)), _) => self.count(pc),
            (FrameKind::Continuing, _, Some(then)) => {
                if self.is_image() && self.catalog.name_of(then).is_none() {
                    self.refuse(|| "a coroutine that is suspended inside a C function".into());
                }
                self.value(Packed::native(then));
            }
            (FrameKind::PcallClosing | FrameKind::XpcallClosing, ..) => self.value(below_base),
            _ => self.put(Item::Nil),
        }
    }

    pub(super) fn thread(&mut self, thread: Gc<Thread>) -> Kind {
        let (stack, status) = (&thread.stack, thread.status.get());
        let tenancy = thread
            .read_tenancy(|tenancy| Some(tenancy.clone()))
            .unwrap_or_default();
        self.count(status as usize);
        self.put(Item::Bool(thread.failed.get()));
        self.value(if thread.failed.get() {
            thread.error.get()
        } else {
            Packed::NIL
        });
        self.optional(
            thread
                .resumer
                .get()
                .filter(|_| status == ThreadStatus::Normal),
        );
        self.hook_of(thread);
        let maker = tenancy
            .maker
            .as_ref()
            .map(|(tenant, load)| (&**tenant, load));
        Writer::load_items(maker, false)
            .into_iter()
            .for_each(|item| self.put(item));

        // Each is lowest first, and what a frame has comes off their fronts.
        let mut open: Vec<_> = stack
            .open_upvalues()
            .map(|it| (stack.index_of(it.place().into()), it))
            .collect();
        open.reverse();
        let (closing, frames) = (stack.closing.borrow(), stack.frames());
        let (mut open, mut closing, mut crossings) =
            (&open[..], &closing[..], &tenancy.crossings[..]);
        for (frame, depth) in frames.iter().zip(1..) {
            let (kind, base) = (
                self.kind_of(frame, status == ThreadStatus::Dead),
                stack.base_of(frame),
            );
            let end = match (frames.get(depth), kind) {
                (Some(callee), _) => stack.start_of(callee),
                // Their arguments have gone to another thread.
                (None, FrameKind::Resume | FrameKind::Wrap) => base,
                (None, _) => stack.live_end(),
            };
            let end = end.min(stack.values().len()).max(base);
            let is_last = depth == frames.len();
            let own_crossings = take_front(&mut crossings, |it| it.depth <= depth || is_last);
            let own_open = take_front(&mut open, |&(index, _)| index < end);
            let own_closing = take_front(&mut closing, |&index| (index as usize) < end);
            let wanted = own_crossings
                .first()
                .filter(|it| !it.is_unwound)
                .map_or(frame.wanted.get(), |it| it.wanted);

            self.count(FRAME_KINDS.iter().position(|&it| it == kind).unwrap_or(0));
            self.value(frame.callee().value());
            self.detail(
                frame,
                kind,
                base.checked_sub(1)
                    .map_or(Packed::NIL, |below| stack.get(below)),
            );
            self.put(Item::Bool(wanted == Wanted::FINISH_NEGATED));
            self.count(own_crossings.len());
            for crossing in own_crossings {
                self.tenant(crossing.tenant.as_deref());
                self.put(Item::Bool(crossing.is_unwound));
            }
            self.count(stack.varargs(frame).len());
            stack
                .varargs(frame)
                .for_each(|index| self.value(stack.get(index)));
            self.count(end - base);
            for index in base..end {
                // The frames that an error has ended have left all else.
                let is_needed = match kind {
                    FrameKind::XpcallClosing if index == base => true,
                    FrameKind::PcallClosing | FrameKind::XpcallClosing => {
                        own_closing.binary_search(&(index as u32)).is_ok()
                    }
                    _ => true,
                };
                self.value(if is_needed {
                    stack.get(index)
                } else {
                    Packed::NIL
                });
            }
            let has_arguments = matches!(kind, FrameKind::Native | FrameKind::Continuing)
                && !matches!(frame.callee(), Callee::None);
            self.count((frame.extra.get() as usize).min(end - base) * usize::from(has_arguments));
            self.count(own_open.len());
            for &(index, upvalue) in own_open {
                self.count(index.saturating_sub(base));
                self.upvalue(upvalue);
            }
            self.count(own_closing.len());
            own_closing
                .iter()
                .for_each(|&index| self.count((index as usize).saturating_sub(base)));
        }
        Kind::Thread
    }
}

fn take_front<'l, T>(list: &mut &'l [T], belongs: impl Fn(&T) -> bool) -> &'l [T] {
    let front;
    (front, *list) = list.split_at(list.iter().take_while(|it| belongs(it)).count());
    front
}
