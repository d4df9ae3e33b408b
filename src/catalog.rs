//! All the natives that an image can have, apart from the host's.

use std::sync::LazyLock;

use perilune_stdlib::catalog::{LOCAL_KEYS, NAMED_KEYS, natives};
use perilune_vm::{Catalog, Vm};

pub static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let local_keys = [LOCAL_KEYS, &["_C_PROGRAM", "_MODS", "_SANDBOX"]].concat();
    Catalog::new(
        [Vm::natives(), natives(), crate::mods::natives().into()].concat(),
        local_keys,
        NAMED_KEYS.into(),
    )
});
