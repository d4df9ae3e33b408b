//! Short ways to do what scripts often do with tables, functions and values.

use super::{
    Flow, FromValue, FromValues, Function, IntoValue, IntoValues, Native, Scope, Str, Table,
    Thread, Userdata, Value, Variadic,
};
use crate::error::{Error, Result};
use crate::object::FlowKind;

impl<'s> Table<'s> {
    /// Whether it has a value at `key`. Like the methods that follow, this is raw.
    pub fn contains_key(self, cx: &Scope<'s>, key: impl IntoValue<'s>) -> Result<bool> {
        self.get(cx, key).map(|value| !value.is_nil())
    }

    /// Whether it has no keys.
    pub fn is_empty(self, cx: &Scope<'s>) -> Result<bool> {
        self.next(cx, Value::Nil).map(|first| first.is_none())
    }

    /// Appends an item.
    pub fn push(self, cx: &Scope<'s>, value: impl IntoValue<'s>) -> Result<()> {
        let value = value.into_value(cx)?;
        self.set(cx, self.raw_len() + 1, value)
    }

    /// Removes the last item and returns it, or nil if there is none.
    pub fn pop(self, cx: &Scope<'s>) -> Result<Value<'s>> {
        match self.raw_len() {
            0 => Ok(Value::Nil),
            last => self.remove(cx, last),
        }
    }

    /// Like `table.insert`. Positions count from 1.
    pub fn insert(self, cx: &Scope<'s>, position: usize, value: impl IntoValue<'s>) -> Result<()> {
        let (value, end) = (value.into_value(cx)?, self.raw_len() + 1);
        check_position(position, end)?;
        for key in (position..end).rev() {
            cx.nested(|cx| self.set(cx, key + 1, self.get(cx, key)?))?;
        }
        self.set(cx, position, value)
    }

    /// Like `table.remove`.
    pub fn remove(self, cx: &Scope<'s>, position: usize) -> Result<Value<'s>> {
        let last = self.raw_len();
        check_position(position, last)?;
        let removed = self.get(cx, position)?;
        for key in position..last {
            cx.nested(|cx| self.set(cx, key, self.get(cx, key + 1)?))?;
        }
        self.set(cx, last, Value::Nil).map(|()| removed)
    }

    /// Removes every key. The metatable stays.
    pub fn clear(self, cx: &Scope<'s>) -> Result<()> {
        cx.nested(|cx| {
            let pairs = self.pairs::<Value, Value>(cx).collect::<Result<Vec<_>>>()?;
            pairs
                .into_iter()
                .rev()
                .try_for_each(|(key, _)| self.set(cx, key, Value::Nil))
        })
    }
}

fn check_position(position: usize, last: usize) -> Result<()> {
    match (1..=last).contains(&position) {
        true => Ok(()),
        false => Err(Error::runtime(format!(
            "position {position} is out of bounds"
        ))),
    }
}

impl<'s> Scope<'s> {
    /// `object:name(...)`, in the way of [`Function::call`].
    pub fn call_method<R: FromValues<'s>>(
        &self,
        object: impl IntoValue<'s>,
        name: &str,
        args: impl IntoValues<'s>,
    ) -> Result<R> {
        let object = object.into_value(self)?;
        let method = Function::from_value(self.get(object, name)?, self);
        method
            .map_err(|error| error.about(format_args!("method '{name}'")))?
            .call(self, (object, args))
    }

    /// `a == b`, which may call `__eq`.
    pub fn equals(&self, a: Value<'s>, b: Value<'s>) -> Result<bool> {
        let (a, b) = (a.within(self)?, b.within(self)?);
        let equal =
            |state: &mut crate::state::State| state.compare(perilune_bytecode::CompareOp::Eq, a, b);
        Ok(self.state().resolve(equal)?.is_truthy())
    }
}

/// Its upvalues are the count of those that follow, a function, and its first arguments.
pub(super) static BOUND: Native = Native::new("bound function", |cx| {
    let count = usize::from_value(cx.upvalue(0), cx)?;
    (1..=count).try_for_each(|index| cx.push(cx.upvalue(index)))?;
    (1..=cx.arg_count()).try_for_each(|position| cx.push(cx.arg(position)))?;
    Ok(Flow(FlowKind::Call(&super::builtins::RETURN_RESULTS)))
});

impl<'s> Function<'s> {
    /// A function that calls this one with `args` before its own arguments. It can yield and wait.
    pub fn bind(self, cx: &Scope<'s>, args: impl IntoValues<'s>) -> Result<Function<'s>> {
        let mut upvalues: Variadic<Value> = cx.convert((Value::Nil, self, args))?;
        upvalues[0] = (upvalues.len() - 1).into_value(cx)?;
        cx.closure(&BOUND, &upvalues)
    }
}

macro_rules! accessors {
    ($($name:ident $variant:ident $type:ty;)*) => {
        impl<'s> Value<'s> {$(
            #[doc = concat!("The contents of a [`Value::", stringify!($variant), "`].")]
            #[inline]
            pub fn $name(self) -> Option<$type> {
                if let Value::$variant(it) = self { Some(it) } else { None }
            }
        )*}
    };
}

accessors! {
    as_bool Bool bool;
    as_str Str Str<'s>;
    as_table Table Table<'s>;
    as_function Function Function<'s>;
    as_thread Thread Thread<'s>;
    as_userdata Userdata Userdata<'s>;
}
