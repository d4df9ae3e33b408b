//! Snapshots, checksums and images.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::LazyLock;

use perilune_vm::foreign::ForeignSlot;
use perilune_vm::{Catalog, Error, Result, Snapshot, first_difference};

use super::handles::HandleType;
use crate::capi::allocator::with_payer;
use crate::capi::handle::LuaState;
use crate::capi::types::{Bytes, OK, Out, Text};
use crate::catalog::CATALOG;

/// C code knows a snapshot by a number that is never used again.
#[derive(Default)]
pub struct Snapshots {
    by_number: BTreeMap<u64, Saved>,
    count: u64,
}

/// With what C code had registered by then, which points into the heap.
#[derive(Clone)]
struct Saved(Snapshot, Vec<ForeignSlot>, Vec<HandleType>);

/// It outlives every state, so no host's allocator may have it.
fn catalog() -> &'static Catalog {
    with_payer(None, || LazyLock::force(&CATALOG))
}

impl LuaState {
    /// Runs what needs the whole state at rest, and pushes the message if it fails.
    fn at_rest(self, work: impl FnOnce() -> Result<()>) -> c_int {
        self.attempt(|| {
            let outcome = match self.is_main_thread() {
                true => work(),
                false => Err(Error::runtime("only the main thread can do this")),
            };
            Ok(outcome.map_or_else(|error| self.report(error) as c_int, |()| OK))
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn perilune_settime(lua: LuaState, seconds: i64) {
    lua.set_time(seconds);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_snapshot(lua: LuaState, number: Out<u64>) -> c_int {
    lua.at_rest(|| {
        let own = &lua.client().extensions;
        let saved = Saved(
            lua.snapshot()?,
            own.slots.borrow().clone(),
            own.handle_types.borrow().clone(),
        );
        let Snapshots { by_number, count } = &mut *own.snapshots.borrow_mut();
        *count += 1;
        by_number.insert(*count, saved);
        number.set(*count);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_restore(lua: LuaState, number: u64) -> c_int {
    lua.at_rest(|| {
        let own = &lua.client().extensions;
        let saved = own.snapshots.borrow().by_number.get(&number).cloned();
        let Saved(snapshot, slots, handle_types) =
            saved.ok_or_else(|| Error::runtime("there is no such snapshot"))?;
        lua.restore(&snapshot)?;
        own.slots.replace(slots);
        own.handle_types.replace(handle_types);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn perilune_freesnapshot(lua: LuaState, number: u64) {
    lua.paying(|| {
        drop(
            lua.client()
                .extensions
                .snapshots
                .borrow_mut()
                .by_number
                .remove(&number),
        )
    });
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_checksum(lua: LuaState, out: Out<u64>) -> c_int {
    lua.at_rest(|| lua.checksum(catalog()).map(|checksum| out.set(checksum)))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_pushimage(lua: LuaState) -> c_int {
    lua.at_rest(|| lua.push_bytes(&lua.save_image(catalog())?).map(drop))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_pushdescription(lua: LuaState) -> c_int {
    lua.at_rest(|| lua.push_bytes(&lua.describe(catalog())?).map(drop))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_loadimage(lua: LuaState, image: Bytes, size: usize) -> c_int {
    lua.at_rest(|| lua.load_image(catalog(), image.get(size)))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_pushdifference(
    lua: LuaState,
    first: Bytes,
    first_size: usize,
    second: Bytes,
    second_size: usize,
) -> c_int {
    lua.attempt(
        || match first_difference(first.get(first_size), second.get(second_size)) {
            Ok(Some(difference)) => lua
                .push_bytes(difference.to_string().as_bytes())
                .map(|_| OK),
            Ok(None) => lua.push(perilune_vm::foreign::Unrooted::NIL).map(|()| OK),
            Err(error) => Ok(lua.report(error) as c_int),
        },
    )
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_nameforimages(lua: LuaState, index: c_int, name: Text) {
    let value = lua.value(index);
    lua.attempt(|| {
        lua.scope(|cx| cx.name_for_images(&String::from_utf8_lossy(name.bytes()), value.root(cx)))
    });
}
