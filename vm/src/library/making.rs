//! Making libraries, natives and chunks, and steering the collector.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use easy_ext::ext;
use perilune_bytecode::{Constant, Lender, Resolver, Verified, native_stack};

use crate::api::value::Rooted;
use crate::api::{Flow, Function, GcSettings, Native, Scope, Str, Table, Userdata, Value};
use crate::error::{Error, ErrorKind, Result};
use crate::object::Packed;

#[ext(Making)]
pub impl<'s> Scope<'s> {
    /// The bytes of a string in a range, which must lie within it.
    #[inline]
    fn substring(&self, text: Str<'s>, range: Range<usize>) -> Result<Str<'s>> {
        let text = text.0.within(self)?;
        let part =
            self.rooted(|state| state.allocating(&[], |heap| heap.substring(text, range.clone())))?;
        Ok(Str(Rooted::new(part, self.owner())))
    }

    /// A table that has each function under its short name.
    fn library(&self, functions: &'static [Native]) -> Result<Table<'s>> {
        self.library_of(&[functions])
    }

    /// The same for several lists. No two functions have one short name.
    fn library_of(&self, lists: &[&'static [Native]]) -> Result<Table<'s>> {
        let table = self.rooted(|state| state.allocating(&[], |heap| heap.new_library(lists)))?;
        Ok(Table(Rooted::new(table, self.owner())))
    }

    /// Stores each function in `table` under its short name.
    fn add_functions(&self, table: Table<'s>, functions: &'static [Native]) -> Result<()> {
        let (table, mut state) = (table.0.within(self)?, self.state());
        if table.is_read_only() || table.is_instance() {
            return Err(state.library_error(b"a library must be a plain table"));
        }
        state.allocating(&[], |heap| heap.add_functions(table, functions))
    }

    /// A native with values that it can reach through `Scope::upvalue`.
    #[inline(always)]
    fn closure(&self, native: &'static Native, upvalues: &[Value<'s>]) -> Result<Function<'s>> {
        self.closure(native, upvalues)
    }

    /// A function that runs a Rust closure. A panic in it becomes a script error.
    #[inline(always)]
    fn function(
        &self,
        body: impl for<'n> Fn(&Scope<'n>) -> Result<Flow> + Send + 'static,
    ) -> Result<Function<'s>> {
        self.function(body)
    }

    /// A userdata that owns `data`, and drops it when it is freed.
    #[inline(always)]
    fn userdata<T: Any + Send>(
        &self,
        data: T,
        metatable: Option<Table<'s>>,
        user_values: usize,
    ) -> Result<Userdata<'s>> {
        self.userdata(data, metatable, user_values)
    }

    /// Compiles source with the VM's compiler.
    fn compile(
        &self,
        source: &[u8],
        chunk_name: &[u8],
        resolver: Resolver,
        lender: Lender,
    ) -> Result<Verified> {
        zone!(
            "Lua compiler",
            &*String::from_utf8_lossy(&chunk_name[..chunk_name.len().min(60)])
        );
        // A copy, because the resolver uses the VM while the compiler runs.
        let compiler = self.state().host.compiler.clone();
        let missing = || {
            Error::new(
                ErrorKind::Syntax,
                "this build has no compiler, so it loads only bytecode",
            )
        };
        let compile = || compiler.ok_or_else(missing)?(source, chunk_name, resolver, lender);
        let depth = self.state().host.call_depth;
        let left = self.state().host.foreign.fiber_stack_left(depth);
        match left {
            Some(bytes) => native_stack::assuming(bytes, compile),
            None => compile(),
        }
    }

    /// The entry function of a module, with fresh upvalues of which the first is `env`.
    fn instantiate(&self, module: Arc<Verified>, env: Value<'s>) -> Result<Function<'s>> {
        let env = env.within(self)?;
        self.state().name_early();
        if self.state().heap.is_deterministic() && names_weakness(&module) {
            self.state().expect_census(true);
        }
        let closure = self.rooted(|state| {
            state.allocating(&[], |heap| {
                let proto = heap.entry_proto(&module)?;
                heap.new_closure(proto, |heap, index| {
                    heap.new_upvalue(if index == 0 { env } else { Packed::NIL })
                })
            })
        })?;
        Ok(Function(Rooted::new(closure.into(), self.owner())))
    }

    fn in_finalizer(&self) -> bool {
        self.state().collector.in_finalizer
    }

    /// The settings as scripts know them.
    fn gc_settings(&self) -> GcSettings {
        let state = self.state();
        match state.heap.is_deterministic() {
            true => state.collector.census.settings,
            false => state.collector.settings(),
        }
    }

    fn set_gc_settings(&self, settings: GcSettings) {
        let mut state = self.state();
        if state.heap.is_deterministic() {
            state.collector.census.settings = settings;
            state.plan_census();
        } else {
            state.with_collection(|collection| collection.set_settings(settings));
        }
    }
}

/// Whether code has the text `__mode`, also inside packed data.
fn names_weakness(module: &Verified) -> bool {
    let mut constants = module
        .functions
        .iter()
        .flat_map(|function| &function.constants);
    constants.any(|constant| matches!(constant, Constant::Str(text) if text.windows(6).any(|part| part == b"__mode")))
}
