//! Any bytes give a syntax error or code that passes the verifier, at every level alike.
#![no_main]

use perilune::{Libraries, Lua, OptLevel};

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    let [plain, optimised] = [OptLevel::O0, OptLevel::O2].map(|level| {
        let mut lua = Lua::builder()
            .libraries(Libraries::empty())
            .opt_level(level)
            .build()
            .unwrap();
        let error = lua.scope(|cx| perilune::load(cx, source, "=input").err());
        error.map(|error| error.to_string())
    });
    if let Some(message) = &plain {
        assert!(!message.starts_with("the compiler made"), "{message}");
    }
    assert_eq!(plain, optimised);
});
