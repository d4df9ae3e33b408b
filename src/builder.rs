//! The choices that are fixed when a virtual machine is made.

use perilune_vm::Vm;

#[cfg(feature = "compiler")]
use crate::OptLevel;
use crate::{Dispatch, Libraries, Lua, Result};

/// Makes a [`Lua`]. Start from [`Lua::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    libraries: Libraries,
    #[cfg(feature = "compiler")]
    opt_level: OptLevel,
    dispatch: Dispatch,
    gc_stress: bool,
    ignore_environment: bool,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            libraries: Libraries::all(),
            #[cfg(feature = "compiler")]
            opt_level: OptLevel::O2,
            dispatch: Dispatch::fastest(),
            gc_stress: false,
            ignore_environment: false,
        }
    }
}

impl Builder {
    /// The libraries to open. The default is all, including `io`, `os` and `debug`.
    pub fn libraries(mut self, libraries: Libraries) -> Self {
        self.libraries = libraries;
        self
    }

    /// How hard to optimise all source that the VM loads. The default is [`OptLevel::O2`].
    #[cfg(feature = "compiler")]
    pub fn opt_level(mut self, opt_level: OptLevel) -> Self {
        self.opt_level = opt_level;
        self
    }

    /// The default is the fastest. A build without [`Dispatch::Threaded`] uses the loop instead.
    pub fn dispatch(mut self, dispatch: Dispatch) -> Self {
        self.dispatch = dispatch;
        self
    }

    /// Runs a full collection before every allocation, to find faults. Very slow.
    pub fn gc_stress(mut self, on: bool) -> Self {
        self.gc_stress = on;
        self
    }

    /// Keeps `LUA_PATH` and `LUA_CPATH` out of the `package` library.
    pub fn ignore_environment(mut self, ignore: bool) -> Self {
        self.ignore_environment = ignore;
        self
    }

    /// Makes the VM and opens its libraries. Fails only for lack of memory.
    pub fn build(self) -> Result<Lua> {
        let mut vm = Vm::new(self.dispatch)?;
        #[cfg(feature = "compiler")]
        vm.set_compiler(compiler(self.opt_level));
        vm.set_gc_stress(self.gc_stress);
        let options = perilune_stdlib::Options {
            ignore_environment: self.ignore_environment,
        };
        vm.scope(|cx| perilune_stdlib::open(cx, self.libraries, &options))?;
        Ok(Lua { vm })
    }
}

#[cfg(feature = "compiler")]
fn compiler(opt_level: OptLevel) -> perilune_vm::Compiler {
    let options = perilune_compiler::Options { opt_level };
    Box::new(move |source, chunk_name| {
        perilune_compiler::compile(source, chunk_name, &options)
            .map_err(|error| error.message)?
            .verify()
            .map_err(|error| format!("the compiler made invalid code: {error}").into_bytes())
    })
}
