//! Hooks.

use std::ffi::c_int;
use std::mem::{MaybeUninit, transmute};

use perilune_vm::foreign::{HookEvent, HookSetting};
use perilune_vm::{Result, Value};

use super::debug::Record;
use super::handle::LuaState;

type Hook = extern "C-unwind" fn(LuaState, *mut Record);

fn hook_at(address: usize) -> Option<Hook> {
    // SAFETY: only `lua_sethook` gives the VM such an address.
    unsafe { transmute::<usize, Option<Hook>>(address) }
}

pub fn call(lua: LuaState, hook: usize, event: HookEvent, frame: usize) -> Result<()> {
    let mut record = MaybeUninit::<Record>::zeroed();
    // SAFETY: zeros are valid in every field.
    let fields = unsafe { record.assume_init_mut() };
    fields.event = event.kind as c_int;
    fields.current_line = event.line.unwrap_or(-1);
    fields.frame = frame;
    let record = record.as_mut_ptr();
    let call = || {
        if let Some(hook) = hook_at(hook) {
            hook(lua, record);
        }
        0
    };
    lua.guarded(call).map(drop)
}

/// A signal handler may call this.
#[unsafe(no_mangle)]
extern "C" fn lua_sethook(lua: LuaState, hook: Option<Hook>, events: c_int, count: c_int) {
    let hook = hook.filter(|_| events != 0).map_or(0, |hook| hook as usize);
    let events = if hook == 0 { 0 } else { events as u8 };
    let count = count.max(0) as u32;
    lua.set_hook(hook, HookSetting { events, count });
}

/// What `lua_gethook` gives for a hook that a script has set. It calls that hook's function.
extern "C-unwind" fn script_hook(lua: LuaState, record: *mut Record) {
    // SAFETY: the C contract.
    let (event, line) = unsafe { ((*record).event as usize, (*record).current_line) };
    let name = HookEvent::NAMES.get(event).copied();
    let line = (event == HookEvent::LINE).then_some(line);
    lua.attempt(|| {
        lua.scope(
            |cx| match perilune_stdlib::foreign::script_hook(cx, cx.current_thread())? {
                Value::Nil => Ok(()),
                hook => cx.call_one(hook, (name, line)).map(drop),
            },
        )
    });
}

#[unsafe(no_mangle)]
extern "C" fn lua_gethook(lua: LuaState) -> Option<Hook> {
    lua.hook().0.map_or(Some(script_hook), hook_at)
}

#[unsafe(no_mangle)]
extern "C" fn lua_gethookmask(lua: LuaState) -> c_int {
    lua.hook().1.events.into()
}

#[unsafe(no_mangle)]
extern "C" fn lua_gethookcount(lua: LuaState) -> c_int {
    lua.hook().1.count as c_int
}
