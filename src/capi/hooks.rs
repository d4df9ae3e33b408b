//! Hooks. A thread with a C hook has [`CALL_HOOK`] as its hook function.

use std::ffi::c_int;
use std::mem::{MaybeUninit, transmute};

use perilune_vm::foreign::{ForeignThread, FrameKind, Packed};
use perilune_vm::{Flow, Native, Result, Scope};

use super::debug::Record;
use super::handle::LuaState;

type Hook = extern "C-unwind" fn(LuaState, *mut Record);

/// In the order of `LUA_HOOKCALL` and the rest.
const EVENTS: [&[u8]; 5] = [b"call", b"return", b"line", b"count", b"tail call"];
const LINE: usize = 2;
const COUNT: usize = 3;

pub static CALL_HOOK: Native = Native::new("hook", call_hook);

fn hook_of(lua: LuaState) -> Option<Hook> {
    // SAFETY: only `lua_sethook` stores an address there.
    unsafe { transmute::<usize, Option<Hook>>(lua.thread().foreign.hook.get()) }
}

/// Its frame is hidden meanwhile, so that level 0 is the function that the hook is about.
fn call_hook(cx: &Scope<'_>) -> Result<Flow> {
    let lua = LuaState::of(cx);
    let (stack, thread) = (lua.stack(), lua.thread());
    let name = lua.value(1).as_str().map(|name| name.bytes());
    let event = EVENTS.iter().position(|&event| Some(event) == name);
    let hooked = stack
        .frames()
        .iter()
        .nth_back(1)
        .filter(|it| it.kind() == FrameKind::Hook);
    let (Some(hook), Some(event), Some(_)) = (hook_of(lua), event, hooked) else {
        return cx.finish(());
    };
    let mut record = MaybeUninit::<Record>::zeroed();
    // SAFETY: zeros are valid in every field.
    let fields = unsafe { record.assume_init_mut() };
    fields.event = event as c_int;
    fields.current_line = lua.value(2).as_int().map_or(-1, |line| line as c_int);
    fields.frame = stack.frames().len() - 3;
    let record = record.as_mut_ptr();

    stack.top.set(stack.base());
    stack.frame().extra.set(0);
    stack.frame().set_kind(FrameKind::Host);
    let may_yield = u8::from(matches!(event, LINE | COUNT));
    let yieldable = &thread.foreign.yieldable_calls;
    yieldable.update(|calls| calls + may_yield);
    let outcome = lua.guarded(|| {
        hook(lua, record);
        0
    });
    yieldable.update(|calls| calls - may_yield);
    if let Err(error) = outcome {
        stack.pop_frame();
        return Err(error);
    }
    stack.frame().set_kind(FrameKind::Native);
    lua.finish(Ok(0))
}

/// A signal handler may call this.
#[unsafe(no_mangle)]
extern "C" fn lua_sethook(lua: LuaState, hook: Option<Hook>, events: c_int, count: c_int) {
    let hook = hook.filter(|_| events != 0).map_or(0, |hook| hook as usize);
    let events = if hook == 0 { 0 } else { events as u8 };
    lua.thread()
        .set_foreign_hook(hook, events, count.max(0) as u32);
}

/// What `lua_gethook` gives for a hook that a script has set. It calls that hook's function.
extern "C-unwind" fn script_hook(lua: LuaState, record: *mut Record) {
    // SAFETY: the C contract.
    let (event, line) = unsafe { ((*record).event as usize, (*record).current_line) };
    lua.attempt(|| {
        lua.scope(|cx| {
            let line = (event == LINE).then_some(line);
            match perilune_stdlib::foreign::script_hook(cx, cx.current_thread())? {
                perilune_vm::Value::Nil => Ok(()),
                hook => cx
                    .call_one(hook, (EVENTS.get(event).copied(), line))
                    .map(drop),
            }
        })
    });
}

/// The events and count of a hook that a script has set.
fn script_settings(lua: LuaState) -> Option<(u8, u32)> {
    let thread = lua.thread();
    if thread.foreign.hook.get() != 0 || thread.foreign.hook_is_new.get() {
        return None;
    }
    let hook = thread.hook.borrow();
    let mask = hook
        .as_ref()
        .filter(|hook| hook.function != Packed::native(&CALL_HOOK))?
        .mask;
    let events = [
        (mask.call, ForeignThread::CALL_EVENTS),
        (mask.ret, ForeignThread::RETURN_EVENTS),
        (mask.line, ForeignThread::LINE_EVENTS),
        (mask.count > 0, ForeignThread::COUNT_EVENTS),
    ];
    Some((
        events.iter().map(|&(on, bit)| bit * u8::from(on)).sum(),
        mask.count,
    ))
}

fn settings(lua: LuaState) -> (u8, u32) {
    let own = &lua.thread().foreign;
    script_settings(lua).unwrap_or((own.hook_events.get(), own.hook_count.get()))
}

#[unsafe(no_mangle)]
extern "C" fn lua_gethook(lua: LuaState) -> Option<Hook> {
    script_settings(lua).map_or(hook_of(lua), |_| Some(script_hook))
}

#[unsafe(no_mangle)]
extern "C" fn lua_gethookmask(lua: LuaState) -> c_int {
    settings(lua).0.into()
}

#[unsafe(no_mangle)]
extern "C" fn lua_gethookcount(lua: LuaState) -> c_int {
    settings(lua).1 as c_int
}
