//! Compiled code, apart from any VM.

use std::{fmt, io, sync::Arc};

use perilune_bytecode::bundle::{self, Bundle};
use perilune_bytecode::{FormatError, Verified, format};
use perilune_stdlib::Arrival;
use perilune_stdlib::load::strip_file_prefix;
use perilune_vm::library::*;

use crate::{Error, ErrorKind, Function, Result, Scope, Table, mods::Files};

/// A compiled chunk, or a bundle of them. It never changes, so its clones share it, among VMs and
/// threads alike.
#[derive(Clone)]
pub struct Module(pub(crate) Code);

#[derive(Clone)]
pub(crate) enum Code {
    Chunk(Arc<Verified>),
    Bundle(Arc<Bundle>),
}

impl Module {
    /// Takes what [`load`](crate::load) takes, and compiles with the settings and layouts of this VM.
    pub fn new(cx: &Scope<'_>, chunk: impl AsRef<[u8]>, name: impl AsRef<[u8]>) -> Result<Module> {
        if bundle::is_bundle(strip_file_prefix(chunk.as_ref())) {
            return Module::from_bytes(chunk.as_ref());
        }
        let code = cx.nested(|cx| crate::load(cx, chunk, name).map(Function::code))?;
        code.map(|(module, _)| Module(Code::Chunk(module)))
            .ok_or_else(|| Error::new(ErrorKind::Syntax, "the chunk has no bytecode"))
    }

    /// Reads and verifies a compiled file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Module> {
        let bytes = strip_file_prefix(bytes);
        let code = if bundle::is_bundle(bytes) {
            Bundle::decode(bytes).map(|bundle| Code::Bundle(Arc::new(bundle)))
        } else {
            format::decode(bytes).map(|chunk| Code::Chunk(Arc::new(chunk)))
        };
        code.map(Module).map_err(bad_format)
    }

    /// The compiled file, which a build without the compiler can run.
    pub fn to_bytes(&self) -> Vec<u8> {
        match &self.0 {
            Code::Chunk(chunk) => format::encode(chunk),
            Code::Bundle(bundle) => bundle.encode(),
        }
    }

    /// The chunk as a function whose globals are `environment`, usually [`Scope::globals`].
    ///
    /// For a bundle that is its `main.lua`. If `environment` has the VM's `require`, that finds the
    /// bundle's modules from now on. It is an error if an earlier bundle has other code for one of them.
    pub fn instantiate<'s>(&self, cx: &Scope<'s>, environment: Table<'s>) -> Result<Function<'s>> {
        self.instantiate_as(cx, environment, Arrival::New)
    }

    /// Like [`Module::instantiate`], for a patch or a new build: its modules take the place of those
    /// of earlier bundles. One that has been required stays in `package.loaded`.
    pub fn instantiate_replacing<'s>(
        &self,
        cx: &Scope<'s>,
        environment: Table<'s>,
    ) -> Result<Function<'s>> {
        self.instantiate_as(cx, environment, Arrival::Replacing)
    }

    fn instantiate_as<'s>(
        &self,
        cx: &Scope<'s>,
        environment: Table<'s>,
        arrival: Arrival,
    ) -> Result<Function<'s>> {
        match &self.0 {
            Code::Chunk(chunk) => cx.instantiate(chunk.clone(), environment.into()),
            Code::Bundle(bundle) => {
                perilune_stdlib::instantiate_bundle(cx, bundle, environment.into(), arrival)
            }
        }
    }

    /// The same code without its lines and the names of its variables, and the file that has those.
    pub fn strip(&self) -> (Module, DebugFile) {
        let mut debug_file = perilune_bytecode::DebugFile::default();
        let mut code = self.0.clone();
        let strip = |chunk: &mut Arc<Verified>| *chunk = Arc::new(debug_file.strip(chunk));
        match &mut code {
            Code::Chunk(chunk) => [chunk].into_iter().for_each(strip),
            Code::Bundle(bundle) => Arc::make_mut(bundle).modules.values_mut().for_each(strip),
        }
        (Module(code), DebugFile(debug_file))
    }
}

/// A bundle is the files of a mod, and a single chunk is its `main.lua`.
impl Files for Module {
    fn read(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(match &self.0 {
            Code::Chunk(chunk) => (path == bundle::ENTRY).then(|| format::encode(chunk)),
            Code::Bundle(bundle) => match bundle.modules.get(path) {
                Some(chunk) => Some(format::encode(chunk)),
                None => bundle.data.get(path).cloned(),
            },
        })
    }

    fn in_other_case(&self, path: &str) -> Option<String> {
        let Code::Bundle(bundle) = &self.0 else {
            return None;
        };
        crate::mods::letter_case::find(bundle.modules.keys(), path)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Module").finish_non_exhaustive()
    }
}

/// What [`Module::strip`] removed, for reading the errors of the stripped code.
#[derive(Clone)]
pub struct DebugFile(pub(crate) perilune_bytecode::DebugFile);

impl DebugFile {
    /// Reads a file from [`DebugFile::to_bytes`] or from `perilune compile --strip`.
    pub fn from_bytes(bytes: &[u8]) -> Result<DebugFile> {
        let contents = perilune_bytecode::DebugFile::decode(bytes);
        contents.map(DebugFile).map_err(bad_format)
    }

    /// The file, which `perilune retrace` takes.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.encode()
    }

    /// `text`, such as a message or a traceback, with a file and line for each place in the stripped
    /// code. Places in other code, or in another build of it, stay as they are.
    pub fn retrace(&self, text: impl AsRef<[u8]>) -> Vec<u8> {
        self.0.translate(text.as_ref()).0
    }
}

impl fmt::Debug for DebugFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("DebugFile").finish_non_exhaustive()
    }
}

fn bad_format(problem: FormatError) -> Error {
    Error::new(ErrorKind::Syntax, format!("bad binary format ({problem})"))
}
