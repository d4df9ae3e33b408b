//! Making objects, and reaching the ones that every VM has.

use std::any::Any;
use std::rc::Rc;

use perilune_bytecode::number;
use perilune_bytecode::number::Number;

use super::value::Rooted;
use super::{Flow, Function, Native, Scope, Str, Table, Thread, Userdata, Value};
use crate::error::Result;
use crate::heap::Layouts;
use crate::object::{LayoutId, NativeBody, Packed};
use crate::state::WarningHandler;
use crate::steps;

impl<'s> Scope<'s> {
    /// The string with these bytes.
    #[inline]
    pub fn str(&self, bytes: impl AsRef<[u8]>) -> Result<Str<'s>> {
        let bytes = bytes.as_ref();
        Ok(Str(Rooted::new(
            self.rooted(|state| {
                state.budget.spend(steps::string(bytes.len()));
                state.allocating(&[], |heap| heap.new_string(bytes))
            })?,
            self.owner(),
        )))
    }

    pub(crate) fn number_to_str(&self, value: Number) -> Result<Str<'s>> {
        self.state().budget.spend(number::writing_steps(value));
        let mut text = self.buffer();
        let maths = self.state().heap.maths;
        maths.write(value, text.reserve(64)?);
        text.finish(self)
    }

    /// An empty table.
    pub fn table(&self) -> Result<Table<'s>> {
        self.table_with_capacity(0, 0)
    }

    /// A table with room for named fields and for the keys 1 to `items`, as `lua_createtable` makes.
    pub fn table_with_capacity(&self, items: usize, fields: usize) -> Result<Table<'s>> {
        let slots = fields.min(Layouts::MAX_NAMES);
        let table = self.rooted(|state| {
            state.allocating(&[], |heap| heap.new_table(LayoutId::EMPTY, slots, items))
        })?;
        Ok(Table(Rooted::new(table, self.owner())))
    }

    fn native_closure(&self, body: NativeBody, upvalues: &[Packed]) -> Result<Function<'s>> {
        let mut body = Some(body);
        let closure = self.rooted(|state| {
            state.allocating(&[], |heap| heap.new_native_closure(&mut body, upvalues))
        })?;
        Ok(Function(Rooted::new(closure.into(), self.owner())))
    }

    /// A native with values that it can reach through [`Scope::upvalue`].
    pub(crate) fn closure(
        &self,
        native: &'static Native,
        upvalues: &[Value<'s>],
    ) -> Result<Function<'s>> {
        let upvalues = upvalues
            .iter()
            .map(|value| value.within(self))
            .collect::<Result<Vec<_>>>()?;
        let function = self.native_closure(NativeBody::Static(native), &upvalues)?;
        if let (Some(closure), Some(tenant)) = (
            function.0.raw.as_native_closure(),
            &self.state().tenants.running,
        ) && !matches!(native.body, crate::object::Body::Control(_))
        {
            closure.tenant_key.set(tenant.identity.key);
        }
        Ok(function)
    }

    /// A function that runs a Rust closure. A panic in it becomes a script error.
    pub(crate) fn function(
        &self,
        body: impl for<'n> Fn(&Scope<'n>) -> Result<Flow> + Send + 'static,
    ) -> Result<Function<'s>> {
        let function = self.native_closure(NativeBody::Boxed(Rc::new(body)), &[])?;
        self.state().expect_name(function.0.raw);
        Ok(function)
    }

    /// A userdata that owns `data`, and drops it when it is freed.
    pub(crate) fn userdata<T: Any + Send>(
        &self,
        data: T,
        metatable: Option<Table<'s>>,
        user_values: usize,
    ) -> Result<Userdata<'s>> {
        let userdata = self.empty_userdata::<T>(metatable, user_values)?;
        userdata.0.raw.own(data);
        Ok(userdata)
    }

    pub(crate) fn empty_userdata<T: Any>(
        &self,
        metatable: Option<Table<'s>>,
        user_values: usize,
    ) -> Result<Userdata<'s>> {
        let userdata =
            self.rooted(|state| state.allocating(&[], |heap| heap.new_userdata::<T>(user_values)))?;
        let userdata = Userdata(Rooted::new(userdata, self.owner()));
        self.set_metatable(userdata.into(), metatable)
            .map(|()| userdata)
    }

    /// A coroutine that has not started.
    pub fn thread(&self, body: Function<'s>) -> Result<Thread<'s>> {
        let body = body.0.within(self)?;
        let thread = self.rooted(|state| state.new_thread())?;
        thread.stack.set(0, body);
        thread.stack.top.set(1);
        let mut state = self.state();
        state.budget.spend(steps::THREAD);
        if let Some((hook, mask)) = &state.host.hook {
            thread.replace_hook(state.host.handles.get(hook).map(|hook| (hook, *mask)));
        }
        state.note_maker(thread, body);
        Ok(Thread(Rooted::new(thread, self.owner())))
    }

    /// The table that scripts know as `_G`.
    pub fn globals(&self) -> Table<'s> {
        Table(Rooted::new(self.state().current_globals(), self.owner()))
    }

    /// A table for Rust code's own use. Its `_LOADED` gives functions their names in errors.
    pub fn registry(&self) -> Table<'s> {
        Table(Rooted::new(self.state().registry, self.owner()))
    }

    /// The thread that is no coroutine.
    pub fn main_thread(&self) -> Thread<'s> {
        Thread(Rooted::new(self.state().main_thread, self.owner()))
    }

    /// The running thread.
    pub fn current_thread(&self) -> Thread<'s> {
        let thread = self.state().thread;
        Thread(self.root_object(thread))
    }

    /// Frees everything unreachable, and runs the finalizers that are due.
    pub fn collect(&self) -> Result<()> {
        let mut state = self.state();
        state.collect_on_request();
        state.run_finalizers()
    }

    /// Collects as much as allocating that much would, and says whether a cycle ended.
    pub fn collect_step(&self, kilobytes: usize) -> Result<bool> {
        let mut state = self.state();
        let ended = state.collect_step(kilobytes.saturating_mul(1024));
        state.run_finalizers().map(|()| ended)
    }

    /// The bytes that objects take, whether reachable or not yet freed.
    pub fn memory_used(&self) -> usize {
        self.state().heap.pages.used_exactly()
    }

    /// Sets where `warn` and errors in finalizers go, one whole message at a time.
    pub fn set_warning_handler(&self, handler: WarningHandler) {
        self.state().host.warning_handler = Some(handler);
    }

    /// Gives one whole message to the warning handler.
    pub fn warn(&self, message: &[u8]) {
        self.state().warn(&[message]);
    }
}
