//! Limits on memory and steps, tasks, and the collector's time budget.

use std::ffi::c_int;
use std::time::Duration;

use perilune_vm::foreign::{self, Packed};
use perilune_vm::{Progress, Result, Scope, Task, Value};

use crate::capi::context::Context;
use crate::capi::handle::LuaState;
use crate::capi::types::{OK, Out, YIELD};

#[unsafe(no_mangle)]
extern "C" fn perilune_setmemorylimit(lua: LuaState, bytes: usize) {
    let limit = if bytes == 0 { usize::MAX } else { bytes };
    lua.state().heap.allocator().set_limit(limit);
    lua.state()
        .with_collection(|collection| collection.schedule());
}

#[unsafe(no_mangle)]
extern "C" fn perilune_setsteplimit(lua: LuaState, steps: u64) {
    lua.state().budget.set_limit((steps != 0).then_some(steps));
}

#[unsafe(no_mangle)]
extern "C" fn perilune_steps(lua: LuaState) -> u64 {
    lua.state().budget.now()
}

#[unsafe(no_mangle)]
extern "C" fn perilune_interrupt(lua: LuaState) {
    // SAFETY: the VM may be running, so this borrows neither it nor its context. It reads only
    // pointers that keep their values, and then stores to an atomic.
    unsafe {
        let context = &raw const (*lua.state_pointer().as_ptr()).host.foreign.context;
        if let Some(context) = &*context {
            (*(&raw const **context).cast::<Context>())
                .interrupter
                .interrupt();
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn perilune_collectfor(lua: LuaState, seconds: f64) -> c_int {
    let budget = Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX);
    let ended = lua
        .state()
        .collecting(|collection| collection.collect_while(crate::lua::within(budget)));
    lua.absorb(lua.state().run_finalizers());
    ended.into()
}

#[unsafe(no_mangle)]
extern "C" fn perilune_setgcstress(lua: LuaState, is_on: c_int) {
    lua.state()
        .with_collection(|collection| collection.set_stress(is_on != 0));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_newtask(lua: LuaState, arguments: c_int) {
    lua.attempt(|| {
        let func = lua.function_below(arguments)?;
        let values: Vec<Packed> = (func..lua.top()).map(|at| lua.stack().get(at)).collect();
        let task = lua.push_made(|cx| {
            let values: Vec<Value> = values.iter().map(|&it| foreign::to_value(cx, it)).collect();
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
        lua.stack().top.set(func);
        lua.push(task)
    });
}

/// Pushes the results, and says whether the task has ended.
fn run_task(cx: &Scope<'_>, task: Packed, steps: u64) -> Result<bool> {
    let mut task = match foreign::to_value(cx, task) {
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
    let (task, top) = (lua.value(index), lua.top());
    let status = lua.attempt(|| {
        Ok(match lua.scope(|cx| run_task(cx, task, steps)) {
            Ok(true) => OK,
            Ok(false) => YIELD,
            Err(error) => {
                lua.stack().top.set(top);
                lua.report(error)
            }
        })
    });
    results.set((lua.top() - top) as c_int);
    status
}
