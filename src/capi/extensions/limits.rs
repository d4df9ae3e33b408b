//! Limits on memory and steps, tasks, and the collector's time budget.

use std::ffi::c_int;
use std::time::Duration;

use perilune_vm::foreign::Unrooted;
use perilune_vm::library::*;
use perilune_vm::{NativeCode, Progress, Result, Scope, Task, Value};

use crate::capi::handle::LuaState;
use crate::capi::types::{OK, Out, YIELD};

#[unsafe(no_mangle)]
extern "C" fn perilune_setmemorylimit(lua: LuaState, bytes: usize) {
    let limit = if bytes == 0 { usize::MAX } else { bytes };
    lua.set_memory_limit(limit);
}

#[unsafe(no_mangle)]
extern "C" fn perilune_setsteplimit(lua: LuaState, steps: u64) {
    lua.set_step_limit((steps != 0).then_some(steps));
}

#[unsafe(no_mangle)]
extern "C" fn perilune_setfiberstack(lua: LuaState, bytes: usize) {
    lua.set_fiber_stack(bytes);
}

#[unsafe(no_mangle)]
extern "C" fn perilune_steps(lua: LuaState) -> u64 {
    lua.inspect(|cx| cx.steps_taken())
}

#[unsafe(no_mangle)]
extern "C" fn perilune_interrupt(lua: LuaState) {
    lua.interrupt();
}

#[unsafe(no_mangle)]
extern "C" fn perilune_collectfor(lua: LuaState, seconds: f64) -> c_int {
    let budget = Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX);
    lua.paying(|| lua.collect_while(crate::lua::within(budget)))
        .into()
}

#[unsafe(no_mangle)]
extern "C" fn perilune_setgcstress(lua: LuaState, is_on: c_int) {
    lua.set_gc_stress(is_on != 0);
}

#[unsafe(no_mangle)]
extern "C" fn perilune_setnative(lua: LuaState, mode: c_int) -> c_int {
    const MODES: [NativeCode; 3] = [NativeCode::Off, NativeCode::Hot, NativeCode::All];
    let Some(&mode) = MODES.get(mode as usize) else {
        return -1;
    };
    // No payer is current here, so the thread gets none of a host's blocks to free.
    let mode = lua.set_native_code(mode, lua.client().payer.get().is_some());
    MODES.iter().position(|&it| it == mode).unwrap_or(0) as c_int
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_newtask(lua: LuaState, arguments: c_int) {
    lua.attempt(|| {
        let count = arguments.max(0).wrapping_add(1);
        lua.require(count)?;
        let values: Vec<Unrooted> = (-count..0).map(|index| lua.value(index)).collect();
        let task = lua.push_made(|cx| {
            let values: Vec<Value> = values.iter().map(|value| value.root(cx)).collect();
            let Value::Function(function) = values[0] else {
                return Err(cx.error(format!(
                    "a task needs a function, not a {}",
                    values[0].type_name()
                )));
            };
            Ok(cx
                .userdata(Task::new(cx, function, &values[1..])?, None, 0)?
                .into())
        })?;
        lua.pop(count as usize + 1);
        lua.push(task)
    });
}

/// Pushes the results, and says whether the task has ended.
fn run_task(cx: &Scope<'_>, task: Unrooted, steps: u64) -> Result<bool> {
    let mut task = match task.root(cx) {
        Value::Userdata(task) if task.is::<Task>() => task.borrow_mut::<Task>(),
        other => return Err(cx.error(format!("task expected, got {}", other.type_name()))),
    };
    let task = task
        .as_mut()
        .ok_or_else(|| cx.error("the task is running"))?;
    let Progress::Finished(results) = task.run(cx, steps)? else {
        return Ok(false);
    };
    results
        .into_iter()
        .try_for_each(|result| cx.push(result))
        .map(|()| true)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_runtask(
    lua: LuaState,
    index: c_int,
    steps: u64,
    results: Out<c_int>,
) -> c_int {
    let (task, top) = (lua.value(index), lua.height());
    let status = lua.attempt(|| {
        Ok(match lua.scope(|cx| run_task(cx, task, steps)) {
            Ok(true) => OK,
            Ok(false) => YIELD,
            Err(error) => {
                lua.pop((lua.height() - top) as usize);
                lua.report(error) as c_int
            }
        })
    });
    results.set(lua.height() - top);
    lua.after_catching(status)
}
