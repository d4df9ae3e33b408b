//! Hooks. A thread with a foreign hook has [`call_hook`] as its hook function.

use super::{Client, ForeignStack};
use crate::error::Result;
use crate::object::{Flow, FlowKind, ForeignThread, FrameKind, Packed};
use crate::state::Scope;

/// What a hook is called for.
#[derive(Clone, Copy)]
pub struct HookEvent {
    /// Its place in [`HookEvent::NAMES`].
    pub kind: usize,
    pub line: Option<i32>,
}

impl HookEvent {
    /// As scripts see them, in the order of Lua's numbers.
    pub const NAMES: [&[u8]; 5] = [b"call", b"return", b"line", b"count", b"tail call"];
    pub const LINE: usize = 2;
    const COUNT: usize = 3;
}

/// When a thread's hook is called.
#[derive(Clone, Copy)]
pub struct HookSetting {
    /// Lua's mask.
    pub events: u8,
    pub count: u32,
}

/// Its frame is hidden meanwhile, so that level 0 is the function that the hook is about.
pub(super) fn call_hook<C: Client>(cx: &Scope<'_>) -> Result<Flow> {
    let own = ForeignStack::<C>::of_scope(cx);
    let (stack, foreign) = (own.stack(), &own.fields().foreign);
    let name = own.get(1).and_then(|name| name.as_bytes());
    let kind = HookEvent::NAMES.iter().position(|&it| Some(it) == name);
    let caller = stack.frames().iter().nth_back(1);
    let is_hook = caller.is_some_and(|frame| frame.kind() == FrameKind::Hook);
    let (hook @ 1.., Some(kind), true) = (foreign.hook.get(), kind, is_hook) else {
        return Ok(Flow(FlowKind::Return));
    };
    let line = own.get(2).and_then(|line| Some(line.as_int()? as _));
    stack.top.set(stack.base());
    stack.frame().extra.set(0);
    stack.frame().set_kind(FrameKind::Host);
    let may_yield = u8::from(matches!(kind, HookEvent::LINE | HookEvent::COUNT));
    foreign.yieldable_calls.update(|calls| calls + may_yield);
    let event = HookEvent { kind, line };
    let outcome = C::hook(own, hook, event, stack.frames().len() - 3);
    own.take_back_control();
    foreign.yieldable_calls.update(|calls| calls - may_yield);
    if let Err(error) = outcome {
        stack.pop_frame();
        return Err(error);
    }
    stack.frame().set_kind(FrameKind::Native);
    own.finish(Ok(0))
}

impl<C: Client> ForeignStack<C> {
    /// The address 0 removes the hook. A signal handler may call this.
    pub fn set_hook(self, hook: usize, setting: HookSetting) {
        self.fields()
            .set_foreign_hook(hook, setting.events, setting.count);
    }

    /// The address of the hook, which is 0 if there is none and `None` if a script has set it.
    pub fn hook(self) -> (Option<usize>, HookSetting) {
        let own = &self.fields().foreign;
        let (events, count) = (own.hook_events.get(), own.hook_count.get());
        match self.script_hook() {
            Some(setting) => (None, setting),
            None => (Some(own.hook.get()), HookSetting { events, count }),
        }
    }

    fn script_hook(self) -> Option<HookSetting> {
        let thread = self.fields();
        if thread.foreign.hook.get() != 0 || thread.foreign.hook_is_new.get() {
            return None;
        }
        let foreign = self.vm(|vm| vm.host.foreign.hook.map(Packed::native));
        let hook = thread.hook.borrow();
        let mask = hook
            .as_ref()
            .filter(|it| Some(it.function) != foreign)?
            .mask;
        let events = [
            (mask.call, ForeignThread::CALL_EVENTS),
            (mask.ret, ForeignThread::RETURN_EVENTS),
            (mask.line, ForeignThread::LINE_EVENTS),
            (mask.count > 0, ForeignThread::COUNT_EVENTS),
        ];
        Some(HookSetting {
            events: events.iter().map(|&(on, bit)| bit * u8::from(on)).sum(),
            count: mask.count,
        })
    }
}
