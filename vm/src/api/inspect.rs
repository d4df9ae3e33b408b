//! Hooks, and looking at functions and stacks.

use perilune_bytecode::Int;

use super::value::Rooted;
use super::{Function, HookMask, Scope, Thread, Value};
use crate::error::Result;
use crate::object::{Gc, Header, View};

/// What a hook is called for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HookEvent {
    /// A function has been entered.
    Call,
    /// One has taken the place of its caller, which gets no `Return`.
    TailCall,
    /// A function is about to return.
    Return,
    /// This line is about to run. Stripped code has none.
    Line(Option<u32>),
    /// The count of instructions has run.
    Count,
}

/// Where a script function comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionInfo {
    /// The name of its chunk, as messages show it.
    pub source: String,
    /// Zero for a main chunk.
    pub first_line: u32,
    /// The line of its `end`.
    pub last_line: u32,
    /// How many named parameters it has.
    pub parameter_count: usize,
    /// Whether it takes `...`.
    pub is_vararg: bool,
}

/// One level of a call stack, as it was when it was asked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StackFrame<'s> {
    /// The function that runs there. [`Function::info`] tells its file.
    pub function: Function<'s>,
    /// The current line of a script function.
    pub line: Option<u32>,
    /// The name that it was called by.
    pub name: Option<String>,
    /// Whether it has taken the place of its caller.
    pub is_tail_call: bool,
    /// The named variables in scope, outermost first.
    pub locals: Vec<(String, Value<'s>)>,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

impl<'s> Function<'s> {
    /// `None` for a native function.
    pub fn info(self) -> Option<FunctionInfo> {
        let (module, index) = self.code()?;
        let function = &module.functions[index as usize];
        Some(FunctionInfo {
            source: text(&module.short_source(index)),
            first_line: function.first_line,
            last_line: function.last_line,
            parameter_count: function.params.into(),
            is_vararg: function.is_vararg,
        })
    }

    /// The names and values of a script function's upvalues, `_ENV` included. Stripped code has none.
    pub fn upvalues(self, cx: &Scope<'s>) -> Vec<(String, Value<'s>)> {
        let Some((module, index)) = self.code() else {
            return Vec::new();
        };
        let names = module.functions[index as usize].debug.upvalue_names.iter();
        let named = names
            .enumerate()
            .map_while(|(at, name)| Some((text(name), self.upvalue(cx, at)?)));
        named.collect()
    }
}

impl<'s> Thread<'s> {
    /// A level of its stack, where 0 is the innermost.
    pub fn inspect_stack(self, cx: &Scope<'s>, level: usize) -> Option<StackFrame<'s>> {
        let frame = self.frame(cx, level)?;
        let locals = (1..=Int::MAX).map_while(|index| self.local(cx, level, index));
        let named = locals.filter(|(name, _)| !name.starts_with(b"("));
        Some(StackFrame {
            function: frame.function,
            line: frame.current_line,
            name: frame.name.map(|(_, name)| text(&name)),
            is_tail_call: frame.is_tail_call,
            locals: named.map(|(name, value)| (text(&name), value)).collect(),
        })
    }
}

impl<'s> Scope<'s> {
    /// A level of the running thread's stack. In a host function or a hook, level 0 is that itself,
    /// and 1 is the function that it was called from.
    pub fn inspect_stack(&self, level: usize) -> Option<StackFrame<'s>> {
        self.current_thread().inspect_stack(self, level)
    }

    fn hook_function(
        &self,
        hook: impl Fn(&Scope<'s>, HookEvent) -> Result<()> + Send + 'static,
    ) -> Result<Function<'s>> {
        self.create_function(move |cx, (event, line): (&[u8], Option<u32>)| {
            let event = match event {
                b"call" => HookEvent::Call,
                b"tail call" => HookEvent::TailCall,
                b"return" => HookEvent::Return,
                b"line" => HookEvent::Line(line),
                _ => HookEvent::Count,
            };
            hook(cx, event)
        })
    }

    /// Has every thread, also those made later, call `hook` for the events of `mask`, in place of
    /// any hook that it has. An error of the hook's is raised in the script.
    ///
    /// Hooked code runs several times slower, and finding the threads takes a full collection.
    pub fn set_hook(
        &self,
        mask: HookMask,
        hook: impl Fn(&Scope<'s>, HookEvent) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.hook_all(Some((self.hook_function(hook)?, mask)));
        Ok(())
    }

    /// Removes the hooks of all threads.
    pub fn remove_hook(&self) {
        self.hook_all(None);
    }

    fn hook_all(&self, hook: Option<(Function<'s>, HookMask)>) {
        let kept = hook.map(|(function, mask)| (self.keep(function.into()), mask));
        let mut state = self.state();
        state.host.hook = kept;
        state.collecting(|collection| collection.collect());
        let as_thread = |object: Gc<Header>| match object.view() {
            View::Thread(thread) => Some(thread),
            _ => None,
        };
        let threads: Vec<_> = state.heap.pages.objects().filter_map(as_thread).collect();
        drop(state);
        for thread in threads {
            // Nothing collects meanwhile.
            Thread(Rooted::new(thread, self.owner())).set_hook(self, hook);
        }
    }

    /// Like [`Scope::set_hook`], for one thread alone. An empty mask removes its hook.
    pub fn set_thread_hook(
        &self,
        thread: Thread<'s>,
        mask: HookMask,
        hook: impl Fn(&Scope<'s>, HookEvent) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        thread.0.within(self)?;
        let hook = (self.hook_function(hook)?, mask);
        thread.set_hook(self, Some(hook).filter(|_| mask != HookMask::default()));
        Ok(())
    }
}
