//! Compiled chunks, apart from any VM.

use std::{fmt, sync::Arc};

use perilune_bytecode::{Verified, format};

use crate::{Error, ErrorKind, Function, Result, Scope, Table};

/// A compiled chunk. It never changes, so its clones share it, among VMs and threads alike.
#[derive(Clone)]
pub struct Module(Arc<Verified>);

impl Module {
    /// Takes what [`load`](crate::load) takes, and compiles with the settings and layouts of this VM.
    pub fn new(cx: &Scope<'_>, chunk: impl AsRef<[u8]>, name: impl AsRef<[u8]>) -> Result<Module> {
        let code = cx.nested(|cx| crate::load(cx, chunk, name).map(Function::code))?;
        code.map(|(module, _)| Module(module))
            .ok_or_else(|| Error::new(ErrorKind::Syntax, "the chunk has no bytecode"))
    }

    /// Reads and verifies stored bytecode.
    pub fn from_bytes(bytes: &[u8]) -> Result<Module> {
        match format::decode(bytes) {
            Ok(module) => Ok(Module(Arc::new(module))),
            Err(problem) => Err(Error::new(
                ErrorKind::Syntax,
                format!("bad binary format ({problem})"),
            )),
        }
    }

    /// The stored bytecode, which a build without the compiler can run.
    pub fn to_bytes(&self) -> Vec<u8> {
        format::encode(&self.0)
    }

    /// The chunk as a function whose globals are `environment`, usually [`Scope::globals`].
    pub fn instantiate<'s>(&self, cx: &Scope<'s>, environment: Table<'s>) -> Result<Function<'s>> {
        cx.instantiate(self.0.clone(), environment.into())
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Module").finish_non_exhaustive()
    }
}
