//! What every test of the compiler needs.

use perilune_bytecode::Verified;
use perilune_compiler::{OptLevel, Options, SyntaxError};

/// Compiles a chunk named `test`, and checks that the verifier accepts the result.
pub fn compile(source: impl AsRef<[u8]>, opt_level: OptLevel) -> Result<Verified, SyntaxError> {
    let module = perilune_compiler::compile(
        source.as_ref(),
        b"=test",
        &Options {
            opt_level,
            ..Options::default()
        },
    )?;
    Ok(module.verify().expect("the compiler's output verifies"))
}
