//! Recording profiles, and their reports.

use std::ffi::c_int;

use crate::capi::allocator::with_payer;
use crate::capi::handle::LuaState;
use crate::capi::types::Text;
use crate::{HeapSnapshot, Profile, ProfileMode};
use perilune_vm::library::*;

/// From `PERILUNE_PROFILEFULL` and from `PERILUNE_REPORTTEXT`, which are 0.
const MODES: [ProfileMode; 4] = [
    ProfileMode::Full,
    ProfileMode::Sampling,
    ProfileMode::Timeline,
    ProfileMode::Heap,
];
const REPORTS: [fn(&Profile) -> String; 5] = [
    Profile::text,
    Profile::json,
    Profile::folded,
    Profile::speedscope,
    Profile::trace,
];

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_startprofile(lua: LuaState, mode: c_int) {
    lua.attempt(|| {
        let chosen = MODES.get(mode as usize);
        let &chosen =
            chosen.ok_or_else(|| lua.error(format!("invalid mode of profile ({mode})")))?;
        // The clock's thread frees some of this, and the host's allocator may not expect that.
        with_payer(None, || lua.0.inspect(|cx| Profile::start(cx, chosen)));
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_stopprofile(lua: LuaState) -> c_int {
    lua.attempt(|| {
        let Some(profile) = lua.inspect(Profile::stop) else {
            return Ok(0);
        };
        lua.client().extensions.profile.replace(Some(profile));
        Ok(1)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_pushprofile(lua: LuaState, report: c_int) -> Text {
    lua.attempt(|| {
        let write = REPORTS.get(report as usize);
        let write = write.ok_or_else(|| lua.error(format!("invalid kind of report ({report})")))?;
        let text = lua.client().extensions.profile.borrow().as_ref().map(write);
        lua.push_bytes(
            text.ok_or_else(|| lua.error("no profile has been recorded"))?
                .as_bytes(),
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn perilune_markframe(lua: LuaState) {
    lua.inspect(|cx| cx.mark_frame());
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_pushheap(lua: LuaState, report: c_int, earlier: Text) -> Text {
    lua.attempt(|| {
        let write = [HeapSnapshot::text, HeapSnapshot::json]
            .get(report as usize)
            .copied();
        let write = write.ok_or_else(|| lua.error(format!("invalid kind of report ({report})")))?;
        let mut snapshot = lua.inspect(HeapSnapshot::take);
        if !earlier.pointer().is_null() {
            snapshot = snapshot.since(&HeapSnapshot::from_json(&String::from_utf8_lossy(
                earlier.bytes(),
            ))?);
        }
        lua.push_bytes(write(&snapshot).as_bytes())
    })
}
