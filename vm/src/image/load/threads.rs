//! Loading threads, and the verifier of their frames.
//!
//! The handlers trust a frame's base, what it wants of its callee, and that no upvalue stays open once
//! its register is another frame's. So an image gives none of the first two: they follow from the
//! instruction that each frame is at, and the values that it has must be those that this leaves.

use perilune_bytecode::{Count, Instr};

use super::{Loader, Made};
use crate::error::Result;
use crate::image::wire::{Item, Items, Kind, StoredFrame, damaged, require};
use crate::object::{
    Callee, Closure, Crossing, FrameKind, Gc, HookMask, MAX_PROTECTED_CALLS, MAX_STACK, Packed,
    Tenancy, Thread, ThreadStatus, Wanted, try_push,
};

/// The room above the top that a native may count on.
const SPARE_VALUES: usize = 4;

/// What a script that has so many values at an instruction wants of its callee, if it can have one.
fn wanted_at(instr: Instr, live: usize, values: usize, callee: &StoredFrame) -> Option<Wanted> {
    let at = |reg: perilune_bytecode::Reg| usize::from(reg.0);
    let (is_sound, wanted) = match instr {
        Instr::Call { func, results, .. } => (values == at(func), Wanted::of(results)),
        Instr::TailCall { func, .. } => (
            values == at(func) && !callee.kind.is_script(),
            Wanted::RETURN,
        ),
        Instr::IterCall { base, vars } => (values == at(base) + 4, Wanted(vars)),
        Instr::Concat { first, count, .. } => (
            values >= at(first) && values + 2 <= at(first) + usize::from(count),
            Wanted::FINISH,
        ),
        Instr::Return {
            first,
            count: Count::Open,
            close,
        } => (close && values >= at(first), Wanted::FINISH),
        Instr::GetMethod { dst, .. } => (values == live.max(at(dst) + 2), Wanted::FINISH),
        Instr::Compare { .. } | Instr::JumpCompare { .. } if callee.is_negated => {
            (values == live, Wanted::FINISH_NEGATED)
        }
        Instr::Return { close: true, .. }
        | Instr::Close { .. }
        | Instr::GetUpField { .. }
        | Instr::GetUpSlot { .. }
        | Instr::GetSlot { .. }
        | Instr::GetField { .. }
        | Instr::GetIndex { .. }
        | Instr::GetRef { .. }
        | Instr::SetUpField { .. }
        | Instr::SetUpSlot { .. }
        | Instr::SetSlot { .. }
        | Instr::SetField { .. }
        | Instr::SetIndex { .. }
        | Instr::SetRef { .. }
        | Instr::Binary { .. }
        | Instr::Unary { .. }
        | Instr::Compare { .. }
        | Instr::JumpCompare { .. } => (values == live, Wanted::FINISH),
        _ => return None,
    };
    is_sound.then_some(wanted)
}

/// What a frame of a thread that can go on wants of its callee. For the top one that means nothing.
fn verify_frame(
    (frame, position): (&StoredFrame, Option<(Gc<Closure>, usize)>),
    values: usize,
    callee: Option<&StoredFrame>,
    status: ThreadStatus,
) -> Option<Wanted> {
    use FrameKind::*;
    let is_task = status == ThreadStatus::Normal;
    let is_sound = match (frame.kind, position, callee) {
        (_, Some((closure, pc)), _) => {
            let function = closure.proto.function();
            let (instr, live) = (function.code[pc], function.live[pc].into());
            match (callee, instr.open_run_start()) {
                (Some(callee), _) => return wanted_at(instr, live, values, callee),
                (None, Some(start)) => is_task && values >= start,
                (None, None) => is_task && values == live,
            }
        }
        (Bottom, _, None) => !is_task,
        (Bottom, _, Some(_)) => true,
        (Traced, _, callee) => is_task && (values == 0) == callee.is_some(),
        (Native, _, None) => !is_task && values == 0,
        (Continuing, _, callee) => {
            frame.arguments as usize == values && (is_task || callee.is_some())
        }
        (Pcall, _, Some(_)) => values == 0,
        (Xpcall, _, Some(_)) => values == 1,
        (PcallClosing, _, Some(_)) => true,
        (XpcallClosing, _, Some(_)) => values > 0,
        (Resume | Wrap, _, None) => is_task && values == 0,
        _ => false,
    };
    is_sound.then_some(Wanted::NATIVE)
}

/// Whether a task whose innermost thread this is can go on.
pub(super) fn can_run(thread: Gc<Thread>) -> bool {
    thread.status.get() == ThreadStatus::Normal
        && !matches!(
            thread.stack.frame().kind(),
            FrameKind::Resume | FrameKind::Wrap
        )
}

pub(super) struct LoadedHook(Packed, HookMask, u32, u32);

impl LoadedHook {
    pub fn function(&self) -> Packed {
        self.0
    }

    pub fn install(self, thread: Gc<Thread>) {
        thread.replace_hook(Some((self.0, self.1)));
        thread
            .hook
            .borrow_mut()
            .iter_mut()
            .for_each(|hook| hook.count_left = self.2);
        thread.last_pc.set(self.3);
    }
}

impl<'b> Loader<'_, 'b> {
    /// The host's hook comes before any that an image has, since it may be a watchdog.
    pub(super) fn hook(&mut self, node: Option<u32>) -> Result<Option<LoadedHook>> {
        let host = &self.state.host;
        if let Some((hook, mask)) = &host.hook
            && let Some(function) = host.handles.get(hook)
        {
            return Ok(Some(LoadedHook(function, *mask, mask.count, u32::MAX)));
        }
        let Some(node) = node else { return Ok(None) };
        let mut items = self.document.items(node, Kind::Hook)?;
        let function = self.value(&mut items)?;
        let mask = HookMask {
            call: items.flag()?,
            ret: items.flag()?,
            line: items.flag()?,
            count: items.small()?,
        };
        Ok(Some(LoadedHook(
            function,
            mask,
            items.small()?,
            items.small()?,
        )))
    }

    fn callee(&mut self, frame: &StoredFrame) -> Result<Callee> {
        let value = self.value_of(frame.callee)?;
        let callee = match frame.kind {
            kind if kind.is_hidden() => Some(Callee::None),
            kind if kind.is_script() => value.as_closure().map(Callee::Script),
            _ => value
                .as_native()
                .map(Callee::Native)
                .or(value.as_native_closure().map(Callee::NativeClosure)),
        };
        callee.ok_or_else(|| damaged("a frame has no function of its kind"))
    }

    /// How many of a frame's values may be captured, and how many may be still to close.
    fn open_limits(
        &mut self,
        kind: FrameKind,
        position: Option<(Gc<Closure>, usize)>,
    ) -> (usize, usize) {
        let Some((closure, pc)) = position else {
            let is_closing = matches!(kind, FrameKind::PcallClosing | FrameKind::XpcallClosing);
            return (0, if is_closing { usize::MAX } else { 0 });
        };
        let proto = closure.proto;
        let limits = self
            .open_limits
            .entry(proto)
            .or_insert_with(|| proto.module.open_registers(proto.index as usize));
        (limits[pc].into(), limits[pc].into())
    }

    /// Opens the upvalues and lists the variables to close, of the frame that has `values` from `base`.
    fn open_variables(
        &mut self,
        thread: Gc<Thread>,
        frame: &StoredFrame,
        (base, values): (usize, usize),
        limits: (usize, usize),
    ) -> Result<()> {
        let (stack, mut open, mut closing) = (&thread.stack, frame.open, frame.closing);
        while !open.is_empty() {
            let (register, upvalue): (usize, _) = (open.small()?, self.upvalue(open.id()?)?);
            require(
                register < values.min(limits.0) && stack.reopen(upvalue, base + register),
                "an upvalue cannot be open there",
            )?;
        }
        while !closing.is_empty() {
            let register: usize = closing.small()?;
            let is_sound =
                register < values.min(limits.1) && stack.next_to_close(base + register).is_none();
            require(is_sound, "a variable cannot be closed there")?;
            try_push(&mut stack.closing.borrow_mut(), (base + register) as u32)?;
        }
        Ok(())
    }

    /// Lists the crossings of the frame at `depth`, and gives what the frame itself has for `wanted`.
    fn cross(
        &mut self,
        tenancy: &mut Tenancy,
        frame: &StoredFrame<'b>,
        depth: usize,
        mut wanted: Wanted,
        is_dead: bool,
    ) -> Result<Wanted> {
        let (mut items, mut is_first) = (frame.crossings, true);
        while !items.is_empty() {
            let (tenant, is_unwound) = (
                self.edition(&mut items)?.map(|it| it.tenant.clone()),
                items.flag()?,
            );
            let is_in_place = match is_unwound {
                true => matches!(
                    frame.kind,
                    FrameKind::PcallClosing | FrameKind::XpcallClosing
                ),
                false => is_first && !frame.kind.is_hidden(),
            };
            require(
                is_dead || is_in_place && tenant.is_some(),
                "a call into a mod is out of place",
            )?;
            tenancy.crossings.push(Crossing {
                tenant,
                depth,
                wanted,
                is_unwound,
            });
            (wanted, is_first) = (if is_unwound { wanted } else { Wanted::CROSSED }, false);
        }
        Ok(wanted)
    }

    pub(super) fn fill_thread(&mut self, id: u32, mut items: Items<'b>) -> Result<()> {
        let (thread, statuses) = (
            self.thread(id)?,
            [
                ThreadStatus::Suspended,
                ThreadStatus::Normal,
                ThreadStatus::Dead,
            ],
        );
        let number = items.number()?;
        let status = statuses
            .into_iter()
            .find(|&it| it as u64 == number)
            .ok_or_else(|| damaged("a coroutine is running"))?;
        let (stack, is_dead) = (&thread.stack, status == ThreadStatus::Dead);
        thread.status.set(status);
        thread.failed.set(items.flag()?);
        thread.error.set(self.value(&mut items)?);
        thread.resumer.set(
            items
                .optional_id()?
                .map(|resumer| self.thread(resumer))
                .transpose()?,
        );
        require(
            is_dead || !thread.failed.get(),
            "a coroutine has failed and is not dead",
        )?;
        self.hook(items.optional_id()?)?
            .into_iter()
            .for_each(|hook| hook.install(thread));
        let mut tenancy = Tenancy {
            maker: self
                .edition(&mut items)?
                .map(|it| (it.tenant.clone(), it.load.clone())),
            crossings: Vec::new(),
        };
        let frames =
            std::iter::from_fn(|| (!items.is_empty()).then(|| StoredFrame::read(&mut items)));
        let frames = frames.collect::<Result<Vec<_>>>()?;
        require(!frames.is_empty(), "a coroutine has no frames")?;
        let allocator = self.state.heap.allocator().clone();
        if frames.len() >= stack.frame_capacity() {
            stack.resize_frames(&allocator, frames.len() + 1)?;
        }

        let (mut top, mut wanted) = (0, Wanted::NATIVE);
        for (index, frame) in frames.iter().enumerate() {
            let (kind, callee) = (frame.kind, self.callee(frame)?);
            let (varargs, values) = (self.values(frame.varargs)?, self.values(frame.values)?);
            let is_in_place = (kind == FrameKind::Bottom) == (index == 0)
                && (is_dead || kind != FrameKind::Traced || index == 1 && top == 0);
            require(
                is_in_place && frame.arguments as usize <= values.len(),
                "a frame is out of place",
            )?;
            let (position, shift, window) = match (callee, frame.detail) {
                (Callee::Script(closure), Item::Count(pc)) => {
                    let proto = closure.proto;
                    require(
                        pc < proto.function().code.len() as u64
                            && (proto.is_vararg || varargs.is_empty()),
                        "a frame does not fit its function",
                    )?;
                    self.state.link_without_collecting(proto)?;
                    let shift = if varargs.is_empty() {
                        0
                    } else {
                        usize::from(proto.params) + varargs.len() + 1
                    };
                    (Some((closure, pc as usize)), shift, proto.registers.into())
                }
                _ => require(
                    !kind.is_script() && varargs.is_empty(),
                    "a frame does not fit its function",
                )
                .map(|()| (None, 0, 0))?,
            };
            let base = top + usize::from(!kind.is_hidden()) + shift;
            let end = base + values.len().max(window) + SPARE_VALUES;
            require(end <= MAX_STACK, "a stack is too deep")?;
            if end > stack.values().len() {
                stack.resize_values(
                    &allocator,
                    end.max(stack.values().len() * 3 / 2).min(MAX_STACK),
                )?;
            }
            if !kind.is_hidden() {
                let is_closing = matches!(kind, FrameKind::PcallClosing | FrameKind::XpcallClosing);
                stack.set(
                    top,
                    if is_closing {
                        self.value_of(frame.detail)?
                    } else {
                        callee.value()
                    },
                );
                (base - 1 - varargs.len()..)
                    .zip(varargs)
                    .for_each(|(at, value)| stack.set(at, value));
            }
            (base..)
                .zip(&values)
                .for_each(|(at, &value)| stack.set(at, value));
            top = base + values.len();

            let own_wanted = self.cross(&mut tenancy, frame, index + 1, wanted, is_dead)?;
            if index > 0 {
                let plain_kind = if kind == FrameKind::Continuing {
                    FrameKind::Native
                } else {
                    kind
                };
                let pushed = stack.push_frame(plain_kind, callee, base, own_wanted);
                pushed.extra.set(if kind.is_script() {
                    shift as u32
                } else if kind.is_hidden() {
                    0
                } else {
                    frame.arguments
                });
                position.into_iter().for_each(|(_, pc)| pushed.jump(pc));
            }
            if kind == FrameKind::Continuing {
                let made = if let Item::Node(id) = frame.detail {
                    self.made.get(id as usize)
                } else {
                    None
                };
                let Some(&Made::Continuation(then)) = made else {
                    return Err(damaged("a frame has no continuation"));
                };
                stack.frame().set_continuation(then);
            }
            let mut limits = (usize::MAX, usize::MAX);
            if !is_dead {
                let verified = verify_frame(
                    (frame, position),
                    values.len(),
                    frames.get(index + 1),
                    status,
                );
                wanted = verified.ok_or_else(|| damaged("a frame cannot be in that state"))?;
                limits = match position {
                    _ if wanted == Wanted::RETURN
                        || frame.open.is_empty() && frame.closing.is_empty() =>
                    {
                        (0, 0)
                    }
                    position => self.open_limits(kind, position),
                };
            }
            self.open_variables(thread, frame, (base, values.len()), limits)?;
        }
        stack.top.set(top);
        self.count_calls(thread, &frames)?;
        if tenancy.maker.is_some() || !tenancy.crossings.is_empty() {
            thread.change_tenancy(|own| *own = tenancy);
        }
        Ok(())
    }

    fn count_calls(&mut self, thread: Gc<Thread>, frames: &[StoredFrame]) -> Result<()> {
        use FrameKind::*;
        let protected = frames
            .iter()
            .filter(|it| matches!(it.kind, Pcall | Xpcall | PcallClosing | XpcallClosing))
            .count();
        require(
            protected <= MAX_PROTECTED_CALLS.into(),
            "protected calls nest too deeply",
        )?;
        thread.protected_calls.set(protected as u16);
        let is_task = frames.get(1).is_some_and(|it| it.kind == Traced);
        thread.host_calls.set(is_task.into());
        // A thread that waits is a task's own, or else was resumed.
        let is_sound = match (thread.status.get(), thread.resumer.get()) {
            (ThreadStatus::Normal, Some(resumer)) => !is_task && self.resumers.insert(resumer),
            (ThreadStatus::Normal, None) => is_task,
            (_, resumer) => resumer.is_none(),
        };
        require(is_sound, "a coroutine has the wrong resumer")
    }

    /// Each resumer waits for its coroutine, and following them ends at a task.
    pub(super) fn check_chains(&mut self) -> Result<()> {
        let is_waiting = |it: &Gc<Thread>| {
            !it.is_main.get() && it.status.get() == ThreadStatus::Normal && !can_run(*it)
        };
        require(
            self.resumers.iter().all(is_waiting),
            "a coroutine has the wrong resumer",
        )?;
        let mut followed = 0;
        self.each(|loader, id, kind, _| {
            // No two have one resumer, so a chain that has an end has no loop.
            if kind == Kind::Thread && !loader.resumers.contains(&loader.thread(id)?) {
                followed +=
                    std::iter::successors(loader.thread(id)?.resumer.get(), |it| it.resumer.get())
                        .count();
            }
            Ok(())
        })?;
        require(
            followed == self.resumers.len(),
            "coroutines have resumed each other",
        )
    }
}
