//! Running a client's code among the variables of a frame.

use std::collections::HashMap;
use std::sync::Arc;

use perilune_bytecode::Verified;
use perilune_vm::library::*;
use perilune_vm::{Flow, Native, native};

use super::describe;
use super::variables::Place;
use super::wire::Answer;
use crate::{ErrorKind, Function, Int, Result, Scope, Table, Thread, Value};

/// What one evaluation may take.
const STEPS: u64 = 10_000_000;
const MAX_COMPILED: usize = 256;
/// How many `__index` tables are followed.
const MAX_PARENTS: usize = 100;

/// One level of a thread's stack, where 0 is the innermost.
#[derive(Clone, Copy)]
pub struct Level<'s> {
    pub thread: Thread<'s>,
    pub number: usize,
}

pub fn upvalues<'s>(function: Function<'s>) -> Vec<(Vec<u8>, Place<'s>)> {
    let Some((module, index)) = function.code() else {
        return Vec::new();
    };
    let names = module.functions[index as usize].debug.upvalue_names.iter();
    let named = names.enumerate();
    named
        .map(|(at, name)| (name.to_vec(), Place::Upvalue(function, at)))
        .collect()
}

impl<'s> Level<'s> {
    pub fn top(thread: Thread<'s>) -> Level<'s> {
        Level { thread, number: 0 }
    }

    pub fn function(self, cx: &Scope<'s>) -> Option<Function<'s>> {
        Some(self.thread.frame(cx, self.number)?.function)
    }

    /// In the order of their declarations.
    pub fn locals(self, cx: &Scope<'s>) -> Vec<(Vec<u8>, Place<'s>)> {
        let local = |index| {
            Some((
                self.thread.local(cx, self.number, index)?.0,
                Place::Local(self, index),
            ))
        };
        let all = (1..=Int::MAX).map_while(local);
        all.filter(|(name, _)| !name.starts_with(b"(")).collect()
    }

    pub fn varargs(self, cx: &Scope<'s>) -> impl Iterator<Item = Value<'s>> {
        (1..=Int::MAX).map_while(move |index| Some(self.thread.local(cx, self.number, -index)?.1))
    }

    fn variable(self, cx: &Scope<'s>, name: &[u8]) -> Option<Place<'s>> {
        let mut all = upvalues(self.function(cx)?)
            .into_iter()
            .chain(self.locals(cx));
        Some(all.rfind(|it| it.0 == name)?.1)
    }

    /// A function that names no global has no `_ENV`, and is given its mod's or the VM's.
    pub fn globals(self, cx: &Scope<'s>) -> Value<'s> {
        let of_mod = || crate::mods::globals::of(cx, self.function(cx)?.made_by()?.name());
        let own = self.variable(cx, b"_ENV").map(|place| place.get(cx));
        own.or_else(of_mod).unwrap_or(cx.globals().into())
    }
}

// The upvalues of both are the globals, and while the evaluation lasts, a thread and how many of its
// levels are below the frame. Evaluating adds levels above it.
static READ: Native = native!("", read);
static WRITE: Native = native!("", write);

fn variable_meant<'s>(cx: &Scope<'s>) -> Option<Place<'s>> {
    let (Value::Thread(thread), Value::Int(below), Value::Str(name)) =
        (cx.upvalue(1), cx.upvalue(2), cx.arg(2))
    else {
        return None;
    };
    let number = thread
        .depth()
        .checked_sub(usize::try_from(below).ok()? + 1)?;
    Level { thread, number }.variable(cx, &name)
}

fn read(cx: &Scope, (): ()) -> Result<Flow> {
    match variable_meant(cx) {
        Some(place) => cx.finish(place.get(cx)),
        None => cx.finish(cx.get(cx.upvalue(0), cx.arg(2))?),
    }
}

fn write(cx: &Scope, (): ()) -> Result<Flow> {
    match variable_meant(cx) {
        Some(place) => place.set(cx, cx.arg(3))?,
        None => cx.set(cx.upvalue(0), cx.arg(2), cx.arg(3))?,
    }
    cx.finish(())
}

fn call_in<'s>(
    cx: &Scope<'s>,
    level: Option<Level<'s>>,
    module: Arc<Verified>,
) -> Result<Vec<Value<'s>>> {
    let Some(level) = level else {
        return cx.protected_call(
            cx.instantiate(module, cx.globals().into())?.into(),
            (),
            false,
        );
    };
    let below = level.thread.depth().saturating_sub(level.number + 1);
    let context = [
        level.globals(cx),
        level.thread.into(),
        Value::Int(below as Int),
    ];
    let accessors = [cx.closure(&READ, &context)?, cx.closure(&WRITE, &context)?];
    let (names, metatable) = (cx.table()?, cx.table()?);
    metatable.set_field(cx, "__index", accessors[0])?;
    metatable.set_field(cx, "__newindex", accessors[1])?;
    cx.set_metatable(names.into(), Some(metatable))?;
    let varargs: Vec<_> = level.varargs(cx).collect();
    let outcome = cx.protected_call(
        cx.instantiate(module, names.into())?.into(),
        &varargs[..],
        false,
    );
    // A function that the code has stored somewhere must not reach the frame later.
    for accessor in accessors {
        accessor.set_upvalue(cx, 1, Value::Nil);
    }
    outcome
}

/// Keeps what it has compiled, since a condition may run thousands of times a second.
#[derive(Default)]
pub struct Evaluator(HashMap<String, Arc<Verified>>);

impl Evaluator {
    fn compile(&mut self, cx: &Scope<'_>, code: &str) -> Result<Arc<Verified>> {
        if let Some(known) = self.0.get(code) {
            return Ok(known.clone());
        }
        let no_imports = |_: &[u8]| Err("an evaluation imports no records".into());
        let compile =
            |source: &str| cx.compile(source.as_bytes(), b"=(debugger)", &no_imports, &|_| true);
        let module = Arc::new(compile(&format!("return {code}")).or_else(|_| compile(code))?);
        if self.0.len() == MAX_COMPILED {
            self.0.clear();
        }
        self.0.insert(code.into(), module.clone());
        Ok(module)
    }

    /// The values of expressions, or else the results of statements.
    pub fn run<'s>(
        &mut self,
        cx: &Scope<'s>,
        level: Option<Level<'s>>,
        code: &str,
    ) -> Answer<Vec<Value<'s>>> {
        let outcome = (self.compile(cx, code))
            .and_then(|module| cx.with_step_limit(STEPS, || call_in(cx, level, module)));
        outcome.map_err(|error| match error.kind() {
            ErrorKind::StepLimit => {
                format!("the evaluation has used up its budget of {STEPS} steps")
            }
            ErrorKind::Exit(_) => "an evaluation cannot end the program".into(),
            _ => describe::error(cx, &error)
                .trim_start_matches("(debugger):1: ")
                .into(),
        })
    }
}

fn field<'s>(cx: &Scope<'s>, mut object: Value<'s>, key: Value<'s>) -> Answer<Value<'s>> {
    if let (Some(lanes), Value::Str(name)) = (describe::lanes(object), key)
        && let Some(at) = describe::LANE_NAMES
            .iter()
            .position(|it| it.as_bytes() == &*name)
        && let Some(&lane) = lanes.get(at).filter(|_| lanes.len() <= 4)
    {
        return Ok(Value::Float(lane as crate::Float));
    } else if let (Value::Array(array), Value::Int(index @ 1..)) = (object, key) {
        return Ok(array.get(cx, index as usize - 1).unwrap_or_default());
    }
    for _ in 0..MAX_PARENTS {
        let own = |table: Table<'s>| table.get(cx, key).unwrap_or_default();
        object = match (object, cx.metafield(object, "__index")) {
            (Value::Table(table), _) if !own(table).is_nil() => return Ok(own(table)),
            (Value::Table(_), Value::Nil) => return Ok(Value::Nil),
            (_, Value::Nil) => return Err(format!("a {} value has no fields", object.type_name())),
            (_, Value::Function(_)) => break,
            (_, parent) => parent,
        };
    }
    Err("finding this would run a metamethod".into())
}

/// The value of a path such as `a.b[i]:c`, which runs nothing. `None` if the code is no path.
pub fn peek<'s>(cx: &Scope<'s>, level: Option<Level<'s>>, path: &str) -> Option<Answer<Value<'s>>> {
    let name = |word: &str| {
        describe::is_name(word.as_bytes())
            .then(|| cx.str(word).ok().map(Value::from))
            .flatten()
    };
    let variable = |word: &str| {
        let key = name(word)?;
        let place = level.and_then(|level| level.variable(cx, word.as_bytes()));
        let globals = || level.map_or(cx.globals().into(), |level| level.globals(cx));
        Some(place.map_or_else(|| field(cx, globals(), key), |place| Ok(place.get(cx))))
    };
    let marks = ['.', ':', '['];
    let (first, mut rest) = path.split_at(path.find(marks).unwrap_or(path.len()));
    let mut value = variable(first.trim())?;
    while let Some(mark) = rest.chars().next() {
        let after = &rest[1..];
        let word;
        (word, rest) = after.split_at(after.find(marks).unwrap_or(after.len()));
        let key = match (mark, word.trim().strip_suffix(']').map(str::trim)) {
            ('[', Some(index)) if let Ok(index) = index.parse() => Ok(Value::Int(index)),
            ('[', index) => variable(index?)?,
            _ => Ok(name(word.trim())?),
        };
        value = value.and_then(|object| field(cx, object, key?));
    }
    Some(value)
}
