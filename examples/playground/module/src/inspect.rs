//! What the editor shows of a script that is not running.

use std::error::Error as _;

use perilune::{Lua, Module, SyntaxError};
use perilune_bytecode::{disassemble_with_source, format};

use crate::{CHUNK, CHUNK_NAME, page};

/// Compiles the chunk, and gives the page its listing or its error.
#[unsafe(no_mangle)]
extern "C" fn inspect() {
    CHUNK.with_borrow(|source| {
        match Lua::new().and_then(|mut lua| lua.scope(|cx| Module::new(cx, source, CHUNK_NAME))) {
            Ok(module) => {
                if let Ok(code) = format::decode(&module.to_bytes()) {
                    page::list(&disassemble_with_source(&code, source));
                }
            }
            Err(error) => match error
                .source()
                .and_then(|it| it.downcast_ref::<SyntaxError>())
            {
                Some(fault) => {
                    let hint = fault.hint.as_deref().unwrap_or_default();
                    page::mark(fault.span.clone(), format!("{fault}\n{hint}").trim_end());
                }
                None => page::mark(0..0, &error.to_string()),
            },
        }
    });
}
