//! Connects the compiler to a virtual machine.

use std::sync::{Arc, Mutex};

use perilune_bytecode::{Lender, Module, Resolver, Verified};
use perilune_compiler::{CONSTANT_GLOBALS, Cache, Layouts, Options, SyntaxError, SystemLender};
use perilune_vm::Vm;
use perilune_vm::library::*;

use crate::{Error, ErrorKind, OptLevel, Result, Scope, Value};

/// What applies to all source that one VM loads.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub opt_level: OptLevel,
    pub checked: bool,
    /// The source and chunk name of a layouts file.
    pub layouts: Option<(Vec<u8>, Vec<u8>)>,
}

impl Settings {
    /// Prescribes the records of the layouts file, once the libraries are open.
    pub fn prescribe(&self, cx: &Scope) -> Result<()> {
        self.layouts
            .as_ref()
            .map_or(Ok(()), |(source, name)| prescribe(cx, source, name))
    }

    /// `layouts` declares all prescribed records.
    pub fn configure(&self, layouts: &[u8]) -> Result<Configured> {
        let layouts = match layouts {
            [] => Layouts::default(),
            source => {
                perilune_compiler::compile_layouts(source, b"=layouts")
                    .map_err(syntax_error)?
                    .0
            }
        };
        Ok(Configured {
            opt_level: self.opt_level,
            checked: self.checked,
            layouts,
            cache: Arc::default(),
        })
    }

    /// Gives `vm` its compiler.
    pub fn install(&self, vm: &mut Vm, layouts: &[u8]) -> Result<()> {
        let (names, configured) = (vm.host_type_names(), self.configure(layouts)?);
        // With how many of those names it knows.
        let latest = Mutex::new((configured, 0));
        vm.set_compiler(Arc::new(move |source, chunk_name, resolver, lender| {
            let configured = {
                let (names, mut latest) = (names.lock().unwrap(), latest.lock().unwrap());
                let (configured, known) = &mut *latest;
                if *known < names.len() {
                    configured.layouts.add_host_types(&names[*known..]);
                    *known = names.len();
                }
                configured.clone()
            };
            configured.compile(source, chunk_name, resolver, Some(lender))
        }));
        Ok(())
    }

    /// A compiler for a VM that has no Rust types.
    #[cfg(feature = "capi")]
    pub fn compiler(&self, layouts: &[u8]) -> Result<perilune_vm::Compiler> {
        let configured = self.configure(layouts)?;
        Ok(Arc::new(move |source, chunk_name, resolver, lender| {
            configured.compile(source, chunk_name, resolver, Some(lender))
        }))
    }
}

/// The compiler with its options.
#[derive(Clone, Debug)]
pub(crate) struct Configured {
    opt_level: OptLevel,
    checked: bool,
    layouts: Layouts,
    cache: Arc<Cache>,
}

impl Configured {
    pub fn compile(
        &self,
        source: &[u8],
        chunk_name: &[u8],
        resolver: Resolver,
        lender: Option<Lender>,
    ) -> Result<Verified> {
        let system = SystemLender::default();
        let ask_system = |bytes| system.lend(bytes);
        // A C host's allocator refuses through `lender`, and wants no call of the system's.
        #[cfg(feature = "capi")]
        let ask_system = |bytes| crate::capi::has_payer() || ask_system(bytes);
        let lender = |bytes| lender.is_none_or(|lend| lend(bytes)) && ask_system(bytes);
        let options = Options {
            opt_level: self.opt_level,
            checked: self.checked,
            layouts: self.layouts.clone(),
            resolver: Some(resolver),
            lender: Some(&lender),
            cache: Some(&self.cache),
            ..Options::default()
        };
        match perilune_compiler::compile(source, chunk_name, &options) {
            Ok(module) => verified(module),
            Err(_) if system.has_refused() => Err(Error::memory()),
            Err(error) => Err(syntax_error(error)),
        }
    }
}

fn prescribe(cx: &Scope, source: &[u8], name: &[u8]) -> Result<()> {
    let source = perilune_stdlib::load::strip_file_prefix(source);
    let (_, module) = perilune_compiler::compile_layouts(source, name).map_err(syntax_error)?;
    // Defaults have globals of their own, so that a script may define another `vec3`.
    let globals = cx.table()?;
    for name in CONSTANT_GLOBALS {
        globals.set_field(cx, name, cx.globals().get(cx, name)?)?;
    }
    let declare = cx.instantiate(Arc::new(verified(module)?), globals.into())?;
    for result in cx.call(declare.into(), ())? {
        if let Value::Table(table) = result
            && let Some(record) = table.as_record(cx)
        {
            cx.prescribe(record)?;
        }
    }
    Ok(())
}

fn syntax_error(details: SyntaxError) -> Error {
    Error::new(ErrorKind::Syntax, details.message.clone()).caused_by(details)
}

fn verified(module: Module) -> Result<Verified> {
    module.verify().map_err(|error| {
        Error::new(
            ErrorKind::Syntax,
            format!("the compiler made invalid code: {error}"),
        )
    })
}
