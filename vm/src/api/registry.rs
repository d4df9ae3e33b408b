//! Building the metatable of a host's type.
//!
//! Methods and getters share one table, which is the `__index`, so that a site can cache either. The
//! VM calls a getter that it finds there instead of returning it.

use std::marker::PhantomData;

use super::spelling::suggestion;
use super::{
    Flow, FromValue, FromValues, Function, IntoValue, IntoValues, Native, Scope, Table, UserData,
    UserDataRef, UserDataRefMut, Value, Wait,
};
use crate::error::{ErrorKind, Result};
use crate::native;
use crate::object::{NativeBody, Packed};

/// What [`UserData::register`] adds members to.
pub struct UserDataRegistry<'s, T> {
    cx: &'s Scope<'s>,
    metatable: Table<'s>,
    members: Table<'s>,
    setters: Table<'s>,
    /// The first failure, which is reported when registering ends.
    outcome: Result<()>,
    rejects_unknown: bool,
    of_type: PhantomData<fn(T) -> T>,
}

/// Its upvalues are the members and the type's own `__index`.
pub(super) static INDEX: Native = native!("userdata.index", index);
/// Its upvalues are the setters, the type's own `__newindex` and its name.
pub(super) static NEW_INDEX: Native = native!("userdata.newindex", new_index);

/// The `__index` of the members of a type that has no others. Its upvalue is the type's name.
pub(super) static NO_MEMBER: Native = native!("userdata.index", no_member);

fn index<'s>(cx: &Scope<'s>, (object, key): (Value<'s>, Value<'s>)) -> Result<Value<'s>> {
    match cx.get(cx.upvalue(0), key)? {
        Value::Nil => cx.call_one(cx.upvalue(1), (object, key)),
        Value::Function(getter) if getter.is_getter() => cx.call_one(getter.into(), object),
        member => Ok(member),
    }
}

/// " (did you mean 'x'?)" among the names in a table, or nothing.
fn suggest<'s>(cx: &Scope<'s>, key: &[u8], known: Value<'s>) -> Result<String> {
    let pairs = known
        .as_table()
        .into_iter()
        .flat_map(|known| known.pairs::<&str, Value>(cx));
    let names: Vec<_> = pairs.filter_map(|pair| Some(pair.ok()?.0)).collect();
    cx.charge(names.len() * 8)?;
    Ok(str::from_utf8(key).map_or(String::new(), |key| suggestion(key, names)))
}

fn no_member<'s>(cx: &Scope<'s>, (members, key): (Value<'s>, Value<'s>)) -> Result<()> {
    let (name, key) = (cx.to_str(cx.upvalue(0))?, cx.to_str(key)?);
    let hint = suggest(cx, &key, members)?;
    Err(cx.error([&name[..], b" has no member '", &key, b"'", hint.as_bytes()].concat()))
}

fn new_index<'s>(cx: &Scope<'s>, (): ()) -> Result<Flow> {
    let (setters, key) = (cx.upvalue(0), cx.packed_arg(2));
    let setter = match setters.as_table() {
        Some(setters) => cx.state().heap.get(setters.0.raw, key),
        None => Packed::NIL,
    };
    let outcome = match setter
        .as_native_closure()
        .map(|closure| cx.root_object(closure).raw.body())
    {
        // A setter reads the same three arguments, so it needs no frame of its own.
        Some(NativeBody::Boxed(setter)) => setter(cx),
        _ if cx.upvalue(1).is_nil() => {
            let (name, key) = (cx.to_str(cx.upvalue(2))?, cx.to_str(cx.arg(2))?);
            let hint = suggest(cx, &key, setters)?;
            return Err(cx.error(
                [
                    &name[..],
                    b" has no field '",
                    &key,
                    b"' that can be set",
                    hint.as_bytes(),
                ]
                .concat(),
            ));
        }
        _ => cx
            .call_one(cx.upvalue(1), (cx.arg(1), cx.arg(2), cx.arg(3)))
            .and_then(|_| cx.finish(())),
    };
    outcome.map_err(|error| match error.kind() {
        ErrorKind::Conversion => cx.error(error.message()).in_place_of(error),
        _ => error,
    })
}

impl<'s, T: UserData> UserDataRegistry<'s, T> {
    pub(crate) fn fill(cx: &'s Scope<'s>, metatable: Table<'s>) -> Result<()> {
        let (members, setters) = (cx.table()?, cx.table()?);
        metatable.set_field(cx, "__name", T::NAME)?;
        // Scripts that share a VM must not change the type for each other.
        metatable.set_field(cx, "__metatable", T::NAME)?;
        metatable.set_field(cx, "__members", members)?;
        metatable.set_field(cx, "__doc", T::DOC)?;
        let mut registry = UserDataRegistry {
            cx,
            metatable,
            members,
            setters,
            outcome: Ok(()),
            rejects_unknown: false,
            of_type: PhantomData,
        };
        T::register(&mut registry);
        registry.outcome?;
        let index: Value = match metatable.get(cx, "__index")? {
            Value::Nil if registry.rejects_unknown => {
                // Sites still find the members that exist, and cache them.
                let (strict, reject) = (
                    cx.table()?,
                    cx.closure(&NO_MEMBER, &[cx.str(T::NAME)?.into()])?,
                );
                strict.set_field(cx, "__index", reject)?;
                cx.set_metatable(members.into(), Some(strict))?;
                members.into()
            }
            Value::Nil => members.into(),
            fallback => cx.closure(&INDEX, &[members.into(), fallback])?.into(),
        };
        let upvalues = [
            setters.into(),
            metatable.get(cx, "__newindex")?,
            cx.str(T::NAME)?.into(),
        ];
        metatable.set_field(cx, "__index", index)?;
        metatable.set_field(cx, "__newindex", cx.closure(&NEW_INDEX, &upvalues)?)
    }

    fn add(&mut self, table: Table<'s>, name: &str, value: Result<impl IntoValue<'s>>) {
        if self.outcome.is_ok() {
            self.outcome = value.and_then(|value| table.set_field(self.cx, name, value));
        }
    }

    fn method<A: FromValues<'s>, R: IntoValues<'s>>(
        &self,
        body: impl Fn(&Scope<'s>, &T, A) -> Result<R> + Send + 'static,
    ) -> Result<Function<'s>> {
        self.cx
            .typed_function::<UserDataRef<'s, T>, A, R>(move |cx| {
                let this: UserDataRef<T> = cx.check(1)?;
                body(cx, &this, A::from_args(cx, 1)?)
            })
    }

    fn method_mut<A: FromValues<'s>, R: IntoValues<'s>>(
        &self,
        body: impl Fn(&Scope<'s>, &mut T, A) -> Result<R> + Send + 'static,
    ) -> Result<Function<'s>> {
        self.cx
            .typed_function::<UserDataRef<'s, T>, A, R>(move |cx| {
                let mut this: UserDataRefMut<T> = cx.check(1)?;
                body(cx, &mut this, A::from_args(cx, 1)?)
            })
    }

    /// The scope in which the type is being registered.
    pub fn scope(&self) -> &'s Scope<'s> {
        self.cx
    }

    /// Makes reading a member that the type lacks an error with a suggestion, where it would give nil.
    /// An `__index` of the type's own takes precedence.
    pub fn reject_unknown_members(&mut self) {
        self.rejects_unknown = true;
    }

    /// Gives a method, function or getter that has been added the text and names that editors show.
    pub fn document(&mut self, member: &str, text: &str, parameters: &[&str]) {
        if let Ok(Value::Function(function)) = self.members.get(self.cx, member) {
            _ = function.documented(text, parameters);
        }
    }

    /// A plain value in the metatable.
    pub fn add_meta_field(&mut self, name: &str, value: impl IntoValue<'s>) {
        self.add(self.metatable, name, Ok(value));
    }

    /// `object:name(...)`
    pub fn add_method<A: FromValues<'s>, R: IntoValues<'s>>(
        &mut self,
        name: &str,
        body: impl Fn(&Scope<'s>, &T, A) -> Result<R> + Send + 'static,
    ) {
        self.add(self.members, name, self.method(body));
    }

    /// `object:name(...)`, which changes the object.
    pub fn add_method_mut<A: FromValues<'s>, R: IntoValues<'s>>(
        &mut self,
        name: &str,
        body: impl Fn(&Scope<'s>, &mut T, A) -> Result<R> + Send + 'static,
    ) {
        self.add(self.members, name, self.method_mut(body));
    }

    /// `object.name(...)`
    pub fn add_function<A: FromValues<'s>, R: IntoValues<'s>>(
        &mut self,
        name: &str,
        body: impl Fn(&Scope<'s>, A) -> Result<R> + Send + 'static,
    ) {
        self.add(self.members, name, self.cx.create_function(body));
    }

    /// `object:name(...)`, which [waits for a future](Wait::future). `body` takes from the object
    /// what the future needs, so the object is not borrowed meanwhile.
    pub fn add_async_method<A, R, F>(
        &mut self,
        name: &str,
        body: impl Fn(&Scope<'s>, &T, A) -> F + Send + 'static,
    ) where
        A: FromValues<'s>,
        R: for<'n> IntoValues<'n>,
        F: Future<Output = Result<R>> + Send + 'static,
    {
        self.add_method(name, move |cx, this, args| {
            Ok(Wait::future(body(cx, this, args)))
        });
    }

    /// Like [`UserDataRegistry::add_async_method`], and `body` can change the object.
    pub fn add_async_method_mut<A, R, F>(
        &mut self,
        name: &str,
        body: impl Fn(&Scope<'s>, &mut T, A) -> F + Send + 'static,
    ) where
        A: FromValues<'s>,
        R: for<'n> IntoValues<'n>,
        F: Future<Output = Result<R>> + Send + 'static,
    {
        self.add_method_mut(name, move |cx, this, args| {
            Ok(Wait::future(body(cx, this, args)))
        });
    }

    /// `object.name(...)`, as [`Scope::create_async_function`] makes it.
    pub fn add_async_function<A, R, F>(
        &mut self,
        name: &str,
        body: impl Fn(&Scope<'s>, A) -> F + Send + 'static,
    ) where
        A: FromValues<'s>,
        R: for<'n> IntoValues<'n>,
        F: Future<Output = Result<R>> + Send + 'static,
    {
        self.add(self.members, name, self.cx.create_async_function(body));
    }

    /// `object.name`, the same for all objects.
    pub fn add_field(&mut self, name: &str, value: impl IntoValue<'s>) {
        self.add(self.members, name, Ok(value));
    }

    /// `object.name`
    pub fn add_field_method_get<R: IntoValue<'s>>(
        &mut self,
        name: &str,
        body: impl Fn(&Scope<'s>, &T) -> Result<R> + Send + 'static,
    ) {
        let getter = self
            .method(move |cx, this, ()| body(cx, this))
            .inspect(|getter| {
                if let Some(closure) = getter.0.raw.as_native_closure() {
                    closure.is_getter.set(true);
                }
            });
        self.add(self.members, name, getter);
    }

    /// `object.name = value`. For an opaque handle, `body` gets a copy.
    pub fn add_field_method_set<V: FromValue<'s>>(
        &mut self,
        name: &str,
        body: impl Fn(&Scope<'s>, &mut T, V) -> Result<()> + Send + 'static,
    ) {
        let field = format!("value for field '{}.{name}'", T::NAME);
        let setter = self.cx.typed_function::<(), (), ()>(move |cx| {
            let quick = cx.packed_arg(3).as_number().and_then(V::from_number);
            let value = quick.map_or_else(|| V::from_value(cx.arg(3), cx), Ok);
            let value = value.map_err(|error| error.about(format_args!("{field}")))?;
            match cx.decode::<T>(cx.packed_arg(1)) {
                Some(mut handle) => body(cx, &mut handle, value),
                None => body(cx, &mut *UserDataRefMut::from_value(cx.arg(1), cx)?, value),
            }
        });
        self.add(self.setters, name, setter);
    }

    /// Lets `perilune.serial` save values of the type. `save` gives anything that can be saved, and
    /// `restore` gets that back and gives what the loaded value holds instead, such as the entity's
    /// new handle. A save may be forged, so `restore` must check what it gets.
    pub fn add_saving<Saved: IntoValue<'s>, Loaded: FromValue<'s>, Restored: IntoValue<'s>>(
        &mut self,
        save: impl Fn(&Scope<'s>, &T) -> Result<Saved> + Send + 'static,
        restore: impl Fn(&Scope<'s>, Loaded) -> Result<Restored> + Send + 'static,
    ) {
        self.add_meta_method("__save", move |cx, this, ()| save(cx, this));
        self.add_meta_function("__restore", move |cx, saved: Value<'s>| {
            restore(cx, Loaded::from_value(saved, cx)?)
        });
    }

    /// A metamethod whose first operand is the object, such as `__tostring`, `__len` or `__call`.
    /// `__index` and `__newindex` get the keys that are no member's.
    pub fn add_meta_method<A: FromValues<'s>, R: IntoValues<'s>>(
        &mut self,
        name: &str,
        body: impl Fn(&Scope<'s>, &T, A) -> Result<R> + Send + 'static,
    ) {
        self.add(self.metatable, name, self.method(body));
    }

    /// Like [`UserDataRegistry::add_meta_method`], for one that changes the object.
    pub fn add_meta_method_mut<A: FromValues<'s>, R: IntoValues<'s>>(
        &mut self,
        name: &str,
        body: impl Fn(&Scope<'s>, &mut T, A) -> Result<R> + Send + 'static,
    ) {
        self.add(self.metatable, name, self.method_mut(body));
    }

    /// A metamethod that gets its operands as the script wrote them, so the object may be either.
    pub fn add_meta_function<A: FromValues<'s>, R: IntoValues<'s>>(
        &mut self,
        name: &str,
        body: impl Fn(&Scope<'s>, A) -> Result<R> + Send + 'static,
    ) {
        self.add(self.metatable, name, self.cx.create_function(body));
    }

    /// A binary operator, such as `__mul`, that does the same with its operands in either order.
    pub fn add_commutative_operator<V: FromValue<'s>, R: IntoValue<'s>>(
        &mut self,
        name: &str,
        body: impl Fn(&Scope<'s>, &T, V) -> Result<R> + Send + 'static,
    ) {
        let operator = self
            .cx
            .typed_function::<UserDataRef<'s, T>, V, R>(move |cx| {
                let own = if cx.holds::<T>(cx.arg(1)) { 1 } else { 2 };
                let this: UserDataRef<T> = cx.check(own)?;
                body(cx, &this, cx.check(3 - own)?)
            });
        self.add(self.metatable, name, operator);
    }
}
