//! Any source that compiles runs without a crash; short source with a collection at every allocation.
#![no_main]

use perilune::Lua;

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    let mut lua = perilune_fuzz::limited(Lua::builder().gc_stress(source.len() < 200));
    lua.set_output(std::io::sink()).unwrap();
    // These are the only ways in which the opened libraries reach files.
    lua.exec("dofile, loadfile = nil", "=setup").unwrap();
    lua.set_step_limit(Some(10_000));
    if let Err(error) = lua.exec(source, "=input") {
        assert!(
            !error.to_string().starts_with("the compiler made"),
            "{error}"
        );
    }
});
