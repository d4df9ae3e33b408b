//! What a host tells the compiler: the records that it prescribes, and how hard to optimise.

use std::ffi::c_int;

use perilune_vm::Result;

use crate::capi::handle::LuaState;
use crate::capi::types::{Bytes, Text};

#[cfg(feature = "compiler")]
#[derive(Clone, Default)]
pub struct Compiler {
    settings: crate::compiler::Settings,
    /// The declarations of all prescribed records.
    layouts: Vec<u8>,
}

#[cfg(feature = "compiler")]
impl LuaState {
    /// Changes the settings and layouts, if the compiler accepts them.
    fn configure(self, change: impl FnOnce(&mut Compiler) -> Result<()>) -> Result<()> {
        if !self.client().is_owner {
            return Err(self.error("only the program that made a state can set up its compiler"));
        }
        let kept = &self.client().extensions.compiler;
        let mut new = kept.borrow().clone();
        change(&mut new)?;
        self.set_compiler(new.settings.compiler(&new.layouts)?);
        kept.replace(new);
        Ok(())
    }

    pub fn install_compiler(self) -> Result<()> {
        self.configure(|_| Ok(()))
    }

    fn prescribe(self, source: &[u8], name: &[u8]) -> Result<()> {
        self.configure(|compiler| {
            compiler.settings.layouts = Some((source.into(), name.into()));
            self.scope(|cx| compiler.settings.prescribe(cx))?;
            compiler
                .layouts
                .extend(perilune_stdlib::load::strip_file_prefix(source));
            compiler.layouts.push(b'\n');
            Ok(())
        })
    }

    fn set_opt_level(self, level: c_int) -> Result<()> {
        use crate::OptLevel::{O0, O1, O2};
        let chosen = [O0, O1, O2].get(level as usize).copied();
        let chosen =
            chosen.ok_or_else(|| self.error(format!("invalid level of optimisation ({level})")))?;
        self.configure(|compiler| {
            compiler.settings.opt_level = chosen;
            Ok(())
        })
    }
}

#[cfg(not(feature = "compiler"))]
impl LuaState {
    pub fn install_compiler(self) -> Result<()> {
        Ok(())
    }

    fn prescribe(self, _: &[u8], _: &[u8]) -> Result<()> {
        Err(self.error("this build has no compiler, so it reads no layouts"))
    }

    fn set_opt_level(self, _: c_int) -> Result<()> {
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_prescribe(
    lua: LuaState,
    source: Bytes,
    size: usize,
    name: Text,
) -> c_int {
    lua.attempt(|| Ok(lua.load_status(lua.prescribe(source.get(size), name.get().unwrap_or(b"?")))))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_setoptlevel(lua: LuaState, level: c_int) {
    lua.attempt(|| lua.set_opt_level(level));
}
