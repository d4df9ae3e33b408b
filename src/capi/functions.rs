//! C functions as values, and the way from a script into one.
//!
//! Each C function gets one [`Native`] for the life of its VM. So it is equal to itself, and pushing
//! it takes nothing from the heap, as hosts expect when they set up a protected call.

use std::ffi::c_int;
use std::ptr;

use hashbrown::HashMap;
use perilune_vm::foreign::{self, After, Callee, NativeBody, Packed, Place, State};
use perilune_vm::{Error, Flow, Handle, Native, Result, Scope};

use super::calls::lua_callk;
use super::errors::Departure;
use super::handle::LuaState;
use super::stack::{lua_gettop, lua_rotate};
use super::types::{ALL_RESULTS, CFunction, MIN_STACK};

const MAX_UPVALUES: c_int = 255;

#[repr(C)]
struct CNative {
    native: Native,
    function: CFunction,
}

#[derive(Default)]
pub struct Functions {
    /// The value of each C function, by its address.
    values: HashMap<usize, Packed>,
    /// By their own addresses.
    natives: HashMap<usize, Box<CNative>>,
    /// The Rust functions that C code has asked for, each kept alive, in the order of [`STAND_INS`].
    stood_for: Vec<(Packed, Handle)>,
}

impl LuaState {
    #[inline]
    pub fn function_value(self, function: CFunction) -> Packed {
        let known = self.context().functions.values.get(&(function as usize));
        known.copied().unwrap_or_else(|| {
            let value = Packed::native(self.native_for(function));
            self.context()
                .functions
                .values
                .insert(function as usize, value);
            value
        })
    }

    #[cold]
    fn native_for(self, function: CFunction) -> &'static Native {
        let native = foreign::native("?", call_c_function, call_from_script);
        let boxed = Box::new(CNative { native, function });
        let address = ptr::from_ref(&*boxed).expose_provenance();
        self.context().functions.natives.insert(address, boxed);
        // SAFETY: the context keeps the box, and outlives every value of its VM.
        unsafe { &*ptr::with_exposed_provenance(address) }
    }

    /// Ends the running C function, which has returned a count or been left.
    #[inline(always)]
    pub fn finish(self, outcome: Result<c_int, Departure>) -> Result<Flow> {
        let returned = outcome.and_then(|count| {
            let (stack, first) = (self.stack(), self.first_of(count)?);
            if stack.has_closables() {
                self.close_on_return(count)?;
            }
            stack.frame().extra.set((first - stack.base()) as u32);
            Ok(foreign::RETURN)
        });
        returned.or_else(Departure::into_flow)
    }

    /// A C function that calls a function of Rust's, while there are any left.
    fn stand_in_for(self, value: Packed) -> Option<CFunction> {
        let list = &self.context().functions.stood_for;
        let known = list.iter().position(|&(other, _)| other == value);
        let stand_in = *STAND_INS.as_flattened().get(known.unwrap_or(list.len()))?;
        if known.is_none() {
            let handle = self.state().keep(value);
            let functions = &mut self.context().functions;
            functions.stood_for.push((value, handle));
            functions.values.insert(stand_in as usize, value);
        }
        Some(stand_in)
    }
}

#[inline(always)]
fn native_of(callee: Callee) -> Option<&'static Native> {
    match callee {
        Callee::Native(native) => Some(native),
        Callee::NativeClosure(closure) if let NativeBody::Static(native) = closure.body => {
            Some(native)
        }
        _ => None,
    }
}

/// Runs the C function of the top frame, and gives the number of its results. Meanwhile the frame
/// counts no value as an argument, since C code may pop them all.
///
/// # Safety
/// `native` is that of a [`CNative`].
#[inline(always)]
unsafe fn run(lua: LuaState, native: &Native) -> Result<c_int, Departure> {
    let address = ptr::from_ref(native).addr();
    // SAFETY: the caller's promise, and a native is the first field.
    let function = unsafe { (*ptr::with_exposed_provenance::<CNative>(address)).function };
    lua.stack().frame().extra.set(0);
    if !lua.stack().has_room(MIN_STACK) {
        std::hint::cold_path();
        lua.promise(MIN_STACK)?;
    }
    lua.guard(function, lua.pointer())
}

fn call_c_function(cx: &Scope<'_>) -> Result<Flow> {
    let lua = LuaState::of(cx);
    // SAFETY: this is the body of no native but those in a `CNative`, and the top frame is its own.
    let count = unsafe {
        run(
            lua,
            native_of(lua.stack().frame().callee()).unwrap_unchecked(),
        )
    };
    lua.finish(count)
}

/// [`call_c_function`] with no scope, and with the commonest return dealt with at once.
fn call_from_script(state: &mut State, native: &'static Native) -> After {
    if state.host.profiler.is_some() {
        return state.run_function(call_c_function);
    }
    let thread = state.thread;
    let lua = LuaState::new(state.into(), thread);
    // SAFETY: this is the short way of no native but those in a `CNative`, and afterwards the top
    // frame is still its own.
    unsafe {
        match run(lua, native) {
            Ok(count)
                if lua.state().can_dispatch() && lua.stack().pop_with_top_result(count as u32) =>
            {
                After::Returned
            }
            outcome => return_in_full(lua, outcome),
        }
    }
}

#[inline(never)]
fn return_in_full(lua: LuaState, outcome: Result<c_int, Departure>) -> After {
    let flow = lua.finish(outcome);
    lua.state().leave_after(flow)
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_pushcclosure(lua: LuaState, function: CFunction, upvalues: c_int) {
    lua.attempt(|| match upvalues {
        0 => lua.push(lua.function_value(function)),
        1..=MAX_UPVALUES => push_closure(lua, function, upvalues),
        _ => Err(Error::runtime("too many upvalues")),
    });
}

#[inline(never)]
fn push_closure(lua: LuaState, function: CFunction, upvalues: c_int) -> Result<()> {
    let first = lua.first_of(upvalues)?;
    let native = lua.function_value(function).as_native();
    let native = native.unwrap_or_else(|| lua.native_for(function));
    let mut values = [Packed::NIL; 4];
    let many: Vec<Packed>;
    let places = &lua.stack().values()[first..lua.top()];
    let values = if let Some(few) = values.get_mut(..places.len()) {
        few.iter_mut()
            .zip(places)
            .for_each(|(value, place)| *value = place.get());
        &*few
    } else {
        many = places.iter().map(Place::get).collect();
        &many
    };
    let mut body = Some(NativeBody::Static(native));
    let closure = lua.allocate(|heap| heap.new_native_closure(&mut body, values))?;
    lua.stack().top.set(first);
    lua.push_new(closure.into())
}

#[unsafe(no_mangle)]
extern "C" fn lua_iscfunction(lua: LuaState, index: c_int) -> c_int {
    let value = lua.value(index);
    (value.is_function() && value.as_closure().is_none()).into()
}

#[unsafe(no_mangle)]
extern "C" fn lua_tocfunction(lua: LuaState, index: c_int) -> Option<CFunction> {
    let value = lua.value(index);
    let callee = match value.as_native() {
        Some(native) => Callee::Native(native),
        None => Callee::NativeClosure(value.as_native_closure()?),
    };
    let natives = &lua.context().functions.natives;
    let own = native_of(callee).and_then(|native| natives.get(&ptr::from_ref(native).addr()));
    own.map(|own| own.function)
        .or_else(|| lua.stand_in_for(value))
}

fn call_stood_for(lua: LuaState, number: usize) -> c_int {
    lua.attempt(|| match lua.context().functions.stood_for.get(number) {
        Some(&(function, _)) => lua.push(function),
        None => Err(lua.error("the function belongs to another state")),
    });
    lua_rotate(lua, 1, 1);
    lua_callk(lua, lua_gettop(lua) - 1, ALL_RESULTS, 0, None);
    lua_gettop(lua)
}

extern "C-unwind" fn stand_in<const ROW: usize, const COLUMN: usize>(lua: LuaState) -> c_int {
    call_stood_for(lua, ROW * 16 + COLUMN)
}

macro_rules! stand_ins {
    (@row $row:literal [$($column:literal)*]) => { [$(stand_in::<$row, $column>),*] };
    (@rows [$($row:literal)*] $columns:tt) => { [$(stand_ins!(@row $row $columns)),*] };
    ($numbers:tt) => { stand_ins!(@rows $numbers $numbers) };
}

static STAND_INS: [[CFunction; 16]; 16] = stand_ins!([0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15]);
