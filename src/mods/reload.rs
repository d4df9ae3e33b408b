//! Running a mod's files again, and finding what the two runs have under the same names.
//!
//! An entry file that waits makes a reload go on in *stages*, one at each update until it returns.

use std::sync::Mutex;

use perilune_vm::library::*;

use super::require::{Home, Part, weaken};
use crate::{Handle, Progress, Result, Scope, Table, Task, Value, Wait};

// The keys of what `Part::Former` has for a file.
const RESULT: usize = 1;
const LOCALS: usize = 2;
const LATE: usize = 3;
const BUNDLED: usize = 4;
const IS_ENTRY: usize = 5;

pub fn start<'s>(cx: &Scope<'s>, home: Home<'s>, entry: &str, steps: u64) -> Result<Renewal<'s>> {
    set_aside(cx, home)?;
    let exports = home.get(cx, Part::Exports);
    if exports.is_nil() {
        // It has never returned, and may well be a loop that never will.
        home.start_entry(cx, entry)?;
        return renewal(cx, home, exports, true);
    }
    home.set(cx, Part::Starter, Value::Nil);
    let mut task = home.entry_task(cx, entry)?;
    let renewal = advance(cx, home, &mut task)?;
    if !renewal.is_last {
        go_on_later(cx, home, task, steps)?;
    }
    Ok(renewal)
}

fn advance<'s>(cx: &Scope<'s>, home: Home<'s>, task: &mut Task) -> Result<Renewal<'s>> {
    let exports = home.get(cx, Part::Exports);
    let progress = task.run(cx, u64::MAX)?;
    renewal(cx, home, exports, matches!(progress, Progress::Finished(_)))
}

fn go_on_later<'s>(cx: &Scope<'s>, home: Home<'s>, task: Task, steps: u64) -> Result<()> {
    let task = Mutex::new(Some(task));
    let stages = cx.create_function(move |_, home: Handle| {
        let mut task = task.lock().ok().and_then(|mut task| task.take());
        Ok(Wait::until(move |cx| {
            let (Some(task), false) = (&mut task, cx.is_reloading()) else {
                return Ok(None);
            };
            let home = Home::of(home.get(cx)?)?;
            let lease = home.origin()?.lease;
            let run = || lease.continue_reload(cx, steps, || advance(cx, home, task));
            home.while_loading(run)?;
            task.has_ended()
                .then(|| weaken_locals(cx, home))
                .transpose()
        }))
    })?;
    let script = cx.scheduler().spawn(stages, home.value())?;
    home.set(cx, Part::Starter, script.into());
    Ok(())
}

/// Moves what is known of the files to [`Part::Former`], which may still have some of an earlier load.
fn set_aside<'s>(cx: &Scope<'s>, home: Home<'s>) -> Result<()> {
    let (former, entry) = (home.table(cx, Part::Former)?, home.origin()?.entry);
    for pair in home.table(cx, Part::Loaded)?.pairs::<&str, Value>(cx) {
        let (path, result) = pair?;
        if !former.contains_key(cx, path)? {
            let facts = cx.table()?;
            facts.set(cx, RESULT, result)?;
            for (key, part) in [
                (LOCALS, Part::Locals),
                (LATE, Part::Late),
                (BUNDLED, Part::Bundled),
            ] {
                facts.set(cx, key, home.table(cx, part)?.get(cx, path)?)?;
            }
            facts.set(cx, IS_ENTRY, *entry == *path)?;
            former.set(cx, path, facts)?;
        }
    }
    let parts = [
        Part::Loaded,
        Part::Bundled,
        Part::Locals,
        Part::Late,
        Part::Calls,
    ];
    parts.into_iter().try_for_each(|part| home.clear(cx, part))
}

/// Pairs the files that have run again by now. The last stage deals with the others too.
fn renewal<'s>(
    cx: &Scope<'s>,
    home: Home<'s>,
    exports: Value<'s>,
    is_last: bool,
) -> Result<Renewal<'s>> {
    let (mut named, former) = (
        vec![(exports, home.get(cx, Part::Exports), true)],
        home.table(cx, Part::Former)?,
    );
    for pair in former.pairs::<&str, Table>(cx).collect::<Vec<_>>() {
        let (path, facts) = pair?;
        let of = |part| home.table(cx, part)?.get(cx, path);
        if is_last && of(Part::Loaded)?.is_nil() && !facts.get(cx, IS_ENTRY)?.is_truthy() {
            catch_up(cx, home, path, facts)?;
        }
        if !is_last && !of(Part::Loaded)?.is_truthy() {
            continue;
        }
        former.set(cx, path, Value::Nil)?;
        named.push((facts.get(cx, RESULT)?, of(Part::Loaded)?, true));
        // What a new table holds counts as kept by the new code, and gets no successor.
        facts.set(cx, RESULT, Value::Nil)?;
        if let (Value::Table(old), Value::Table(new)) = (facts.get(cx, LOCALS)?, of(Part::Locals)?)
        {
            for pair in new.pairs::<Value, Value>(cx) {
                let (name, value) = pair?;
                named.push((old.get(cx, name)?, value, false));
            }
        }
    }
    Ok(Renewal { named, is_last })
}

/// Deals with a file that the new code has not required.
fn catch_up<'s>(cx: &Scope<'s>, home: Home<'s>, path: &str, facts: Table<'s>) -> Result<()> {
    let has_records = match home.table(cx, Part::Records)?.get(cx, path)? {
        Value::Table(known) => known.next(cx, Value::Nil)?.is_some(),
        _ => false,
    };
    let was_late = facts.get(cx, LATE)?;
    if was_late.is_truthy() || has_records {
        // Live instances must not wait for a callback to require it.
        home.start_file(cx, path)?;
        home.table(cx, Part::Late)?.set(cx, path, was_late)
    } else if facts.get(cx, BUNDLED)?.is_nil() {
        // It would otherwise fail too late, should a callback require it now.
        cx.nested(|cx| home.load_file(cx, path).map(drop))
    } else {
        Ok(())
    }
}

pub fn weaken_locals<'s>(cx: &Scope<'s>, home: Home<'s>) -> Result<()> {
    let mut tables = home.table(cx, Part::Locals)?.pairs::<Value, Table>(cx);
    tables.try_for_each(|pair| weaken(cx, pair?.1))
}
