//! Perilune's stored bytecode. Internal: use the `perilune` crate.
#![deny(unsafe_code)]

pub mod bundle;
pub mod clock;
pub mod data;
mod debug;
mod debug_file;
mod disassemble;
pub mod format;
mod instr;
mod module;
pub mod native_stack;
pub mod number;
mod record;
mod text;
mod types;
mod verify;
mod wire;

pub use debug::{NameKind, chunk_id};
pub use debug_file::DebugFile;
pub use disassemble::{
    disassemble, disassemble_decorated, disassemble_with_source, list_function, source_lines,
};
pub use format::FormatError;
pub use instr::*;
pub use module::*;
pub use number::{Float, Int, Number, UInt};
pub use record::{FieldDecl, FieldDefault, RecordDecl};
pub use text::Text;
pub use types::{Type, TypeKind};
pub use verify::{Rule, Verified, VerifyError};
