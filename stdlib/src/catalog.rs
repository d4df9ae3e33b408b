//! What images have to know of the libraries. Stored images count on every name here.

use std::slice::from_ref as one;

use perilune_vm::{Group, Reach};

use crate::*;

/// The registry's fields that belong to the process.
pub const LOCAL_KEYS: &[&str] = &[
    "LUA_NOENV",
    "_CLOSE_ON_EXIT",
    "_EXIT_RULE",
    "_HOST_LOADER",
    "_IMPORTED",
    "_IO_observer",
    "_LINKER",
    "_LOAD_OBSERVER",
];

/// The registry's fields whose userdata every VM has its own of.
pub const NAMED_KEYS: &[&str] = &["_IO_stdin", "_IO_stdout", "_IO_stderr"];

pub fn natives() -> Vec<Group> {
    use transform::{camera, matrix};
    use vector::functions as lanes;
    #[rustfmt::skip]
    let harmless = [
        array::FUNCTIONS, coroutine::FUNCTIONS, math::FUNCTIONS, &math::random::FUNCTIONS, table::FUNCTIONS,
        string::FUNCTIONS, string::arithmetic::METAMETHODS, one(&string::search::NEXT_MATCH),
        utf8::FUNCTIONS, one(&utf8::NEXT_STRICT), one(&utf8::NEXT_LAX),
        one(&vector::NEW_VEC2), one(&vector::NEW_VEC3), one(&vector::NEW_VEC4),
        lanes::SHARED, lanes::WITH_LANE,
        one(&transform::NEW_QUAT), one(&transform::NEW_MAT3), one(&transform::NEW_MAT4),
        transform::quat::FUNCTIONS, matrix::mat3::FUNCTIONS, matrix::mat4::FUNCTIONS,
        camera::QUAT, camera::MAT4, camera::SHORT_NAMES,
        one(&random::LOADER), random::FUNCTIONS, random::METHODS, random::METAMETHODS,
        one(&reflect::LOADER), reflect::FUNCTIONS, one(&reflect::CLONE),
        one(&serial::LOADER), serial::FUNCTIONS,
    ];
    #[rustfmt::skip]
    let guarded = [
        base::FUNCTIONS, debug::FUNCTIONS, os::FUNCTIONS,
        io::FUNCTIONS, io::METHODS, io::METAMETHODS,
        package::FUNCTIONS, one(&package::REQUIRE), &package::SEARCHERS, one(&package::host::SEARCHER),
    ];
    #[rustfmt::skip]
    let of_mods = [one(&sandbox::COLLECT_GARBAGE), one(&sandbox::WARN), one(&sandbox::LOAD), debug::FOR_MODS];
    let mut all = Vec::from(harmless.map(|natives| ("lib", Reach::Harmless, natives)));
    all.extend(guarded.map(|natives| ("lib", Reach::Guarded, natives)));
    all.extend(of_mods.map(|natives| ("mod", Reach::Harmless, natives)));
    let own = [
        ("vec2", lanes::VEC2),
        ("vec3", lanes::VEC3),
        ("vec4", lanes::VEC4),
    ];
    all.extend(own.map(|(size, natives)| (size, Reach::Harmless, natives)));
    // It only reads a file that the image has got in another way.
    all.push(("lib", Reach::Harmless, one(&io::read::NEXT_LINE)));
    all.extend(
        [&base::AFTER_PAIRS, &package::AFTER_REQUIRE]
            .map(|it| ("lib", Reach::Continuation, one(it))),
    );
    all
}
