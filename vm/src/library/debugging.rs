//! Attaching a debugger, and what it needs beyond the debug library.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use easy_ext::ext;

use crate::api::value::Rooted;
use crate::api::{Function, Handle, Ref, Scope, Thread, ThreadStatus, Value};
pub use crate::debug::{
    Debugger, Event as DebugEvent, Orders, Origin as CodeOrigin, Step, source_line, stops,
};
use crate::exec::FrameRef;
use crate::heap::Target;
use crate::object::{Gc, Header, View};

#[ext(Debugging)]
pub impl<'s> Scope<'s> {
    /// Another thread sets the flag to have the debugger called soon.
    fn set_debugger(&self, debugger: Option<(Box<dyn Debugger>, Arc<AtomicBool>)>) {
        self.state().set_debugger(debugger);
    }

    /// The main thread, and then every coroutine that has not ended and can be reached.
    fn live_threads(&self) -> Vec<Thread<'s>> {
        let as_coroutine = |object: Gc<Header>| match object.view() {
            View::Thread(it) if !it.is_main.get() && it.status.get() != ThreadStatus::Dead => {
                Some(it)
            }
            _ => None,
        };
        let state = self.state();
        let mut threads = vec![state.main_thread];
        if (state.heap.pages.objects()).any(|object| as_coroutine(object).is_some()) {
            let nodes = state.reachable().into_iter();
            threads.extend(nodes.filter_map(|node| as_coroutine(node.object)));
        }
        drop(state);
        let rooted = threads.into_iter().map(|it| Thread(self.root_object(it)));
        rooted.collect()
    }

    /// Lets the scripts that `body` calls take `steps` steps, whichever mods they cross to.
    fn with_step_limit<R>(&self, steps: u64, body: impl FnOnce() -> R) -> R {
        let outer = self.state().budget.vm_limit;
        self.state().budget.set_limit(Some(steps));
        let result = body();
        self.state().budget.vm_limit = outer;
        result
    }

    /// A handle that no mod counts as having registered.
    fn keep_for_tool(&self, value: Value<'s>) -> Handle {
        let keeper = self.state().host.handles.keeper.take();
        let handle = self.keep(value);
        self.state().host.handles.keeper = keeper;
        handle
    }
}

#[ext(ThreadDebugging)]
pub impl<'s> Thread<'s> {
    /// How many levels its stack has.
    fn depth(self) -> usize {
        FrameRef::levels(self.0.raw).count()
    }

    /// The position of the current instruction at a level that runs a script function.
    fn position(self, level: usize) -> Option<usize> {
        Some(
            FrameRef::at_level(self.0.raw, level)?
                .record()
                .position()?
                .1,
        )
    }

    /// Whether it is part of a task that is waiting or paused.
    fn is_parked(&self, cx: &Scope<'s>) -> bool {
        let mut running = cx.state().thread.and_resumers();
        self.status() == ThreadStatus::Normal && !running.any(|it| it == self.0.raw)
    }

    /// The function that it was made with.
    fn body(self, cx: &Scope<'s>) -> Option<Function<'s>> {
        let stack = &self.0.within(cx).ok()?.stack;
        let outermost = stack.frames().iter().find(|it| !it.kind().is_hidden());
        let unstarted = || (stack.top.get() > 0).then(|| stack.get(0));
        match cx.root(outermost.map(|it| it.callee().value()).or_else(unstarted)?) {
            Value::Function(function) => Some(function),
            _ => None,
        }
    }
}

#[ext(FunctionDebugging)]
pub impl<'s> Function<'s> {
    /// `None` for a native.
    fn origin(self) -> Option<CodeOrigin> {
        Some(CodeOrigin::of(&self.0.raw.as_closure()?.proto))
    }
}

/// The place that a reference names.
pub enum Referent<'s> {
    /// With its value.
    Variable(Value<'s>),
    /// An object and a key.
    Element(Value<'s>, Value<'s>),
}

#[ext(RefDebugging)]
pub impl<'s> Ref<'s> {
    fn referent(self, cx: &Scope<'s>) -> Option<Referent<'s>> {
        let reference = Rooted::within(self.0, cx).ok()?;
        let target = cx.state().heap.selectors.target(reference)?;
        Some(match target {
            Target::Variable(upvalue, _) => Referent::Variable(cx.root(upvalue.place().get())),
            Target::Element { object, key } => Referent::Element(cx.root(object), cx.root(key)),
        })
    }
}
