//! `collectgarbage`.

use perilune_vm::library::*;
use perilune_vm::{Flow, GcSettings, Int, Result, Scope, Value};

use crate::support::{choice, kilobytes_used};

#[derive(Clone, Copy)]
enum Request {
    Collect,
    Count,
    Step,
    Run(bool),
    IsRunning,
    SetPause,
    SetStepMultiplier,
    Incremental,
    Generational,
}

const REQUESTS: &[(&str, Request)] = &[
    ("collect", Request::Collect),
    ("count", Request::Count),
    ("step", Request::Step),
    ("stop", Request::Run(false)),
    ("restart", Request::Run(true)),
    ("isrunning", Request::IsRunning),
    ("setpause", Request::SetPause),
    ("setstepmul", Request::SetStepMultiplier),
    ("incremental", Request::Incremental),
    ("generational", Request::Generational),
];

pub(super) fn collect_garbage(cx: &Scope<'_>, (): ()) -> Result<Flow> {
    let request = choice(cx, 1, Some(Request::Collect), REQUESTS)?;
    if cx.in_finalizer() {
        return cx.finish(Value::Nil);
    }
    let old = cx.gc_settings();
    let old_mode = if old.generational {
        "generational"
    } else {
        "incremental"
    };
    match request {
        Request::Collect => {
            cx.collect()?;
            cx.finish(Value::Int(0))
        }
        Request::Count => cx.finish(kilobytes_used(cx)?),
        Request::Step => cx.finish(cx.collect_step(amount(cx, 2)? as usize)?),
        Request::Run(running) => {
            cx.set_gc_settings(GcSettings { running, ..old });
            cx.finish(Value::Int(0))
        }
        Request::IsRunning => cx.finish(old.running),
        Request::SetPause => {
            cx.set_gc_settings(GcSettings {
                pause: amount(cx, 2)?,
                ..old
            });
            cx.finish(old.pause as usize)
        }
        Request::SetStepMultiplier => {
            cx.set_gc_settings(GcSettings {
                step_multiplier: amount(cx, 2)?,
                ..old
            });
            cx.finish(old.step_multiplier as usize)
        }
        Request::Incremental => {
            let (pause, multiplier, _step_size) = (amount(cx, 2)?, amount(cx, 3)?, amount(cx, 4)?);
            let unless_zero = |new, old| if new == 0 { old } else { new };
            cx.set_gc_settings(GcSettings {
                generational: false,
                pause: unless_zero(pause, old.pause),
                step_multiplier: unless_zero(multiplier, old.step_multiplier),
                ..old
            });
            cx.finish(old_mode)
        }
        Request::Generational => {
            let (_minor, _major) = (amount(cx, 2)?, amount(cx, 3)?);
            cx.set_gc_settings(GcSettings {
                generational: true,
                ..old
            });
            cx.finish(old_mode)
        }
    }
}

/// An optional size or percentage, brought into range.
fn amount(cx: &Scope<'_>, position: usize) -> Result<u32> {
    let amount = cx.check::<Option<Int>>(position)?.unwrap_or(0);
    Ok(u32::try_from(amount.max(0)).unwrap_or(u32::MAX))
}
