//! The declarations of the modules that chunks import. Such a module is parsed, and never run.
//!
//! Its own imports are noted by name, and followed only as far as a chunk needs them. So modules may
//! import each other, and what was found holds for as long as the resolver gives the same text.

use crate::Options;
use crate::ast::{Expr, ExprKind, Field, Function};
use crate::declarations::{Declarations, Link, Origin};
use crate::limits::{MAX_IMPORT_DEPTH, MAX_SOURCE};
use crate::literal::{Literal, Literals};
use crate::parser::{self, Reading};
use crate::records::RecordId;
use crate::resolve::{Names, Resolver};
use crate::spelling::nearest;
use crate::stack::{self, StackFloor};
use bumpalo::Bump;
use hashbrown::HashMap;
use perilune_bytecode::ModuleSource;
use std::sync::Arc;

/// The native stack that finding a module may take, besides the usual reserve.
const RESOLVER_STACK: usize = 16 << 10;
/// Past this size the cache forgets all that the latest chunk has not used.
const MAX_CACHED_BYTES: usize = 8 << 20;

/// Why a record cannot be imported.
#[derive(Clone)]
pub enum Failure {
    /// The module cannot be read.
    Module(String),
    /// It has no such record.
    Record(String),
    /// The fault is in its text, or in what it imports.
    Elsewhere(String),
}

impl Failure {
    pub fn reason(&self) -> &str {
        let (Self::Module(reason) | Self::Record(reason) | Self::Elsewhere(reason)) = self;
        reason
    }
}

type Outcome = Result<Arc<Declarations>, Failure>;

/// The name of a module, and a key of the table that it returns.
pub type Export = (Box<[u8]>, Box<[u8]>);

struct Parsed {
    source: Arc<Vec<u8>>,
    owner: Option<Arc<str>>,
    outcome: Outcome,
}

impl Parsed {
    fn footprint(&self) -> usize {
        let found = self
            .outcome
            .as_ref()
            .map_or_else(|it| it.reason().len(), |it| it.footprint);
        self.source.len() + found + 256
    }
}

/// The modules that earlier chunks have imported, by their chunk names.
#[derive(Default)]
pub struct ImportCache {
    parsed: HashMap<Vec<u8>, Arc<Parsed>>,
    bytes: usize,
}

/// The modules that one chunk imports, directly or not.
#[derive(Default)]
pub struct Imports {
    by_name: HashMap<Box<[u8]>, Outcome>,
    /// By chunk name, since two names may lead to one module.
    used: HashMap<Vec<u8>, Arc<Parsed>>,
}

/// What it takes to read other modules.
pub struct Sources<'s> {
    pub imports: &'s mut Imports,
    pub options: &'s Options<'s>,
    pub floor: StackFloor,
}

impl Sources<'_> {
    /// The record that `module` has under `key`, and each export by which it is passed on.
    pub fn find(
        &mut self,
        module: &[u8],
        key: &[u8],
        may_suggest: bool,
    ) -> Result<(Origin, Vec<Export>), Failure> {
        let (mut path, mut next): (Vec<Export>, Export) = (Vec::new(), (module.into(), key.into()));
        loop {
            let found =
                self.export(&next, may_suggest)
                    .map_err(|failure| match path.is_empty() {
                        true => failure,
                        false => passed_on(&next, &failure),
                    })?;
            path.push(next);
            next = match found {
                Ok(origin) => return Ok((origin, path)),
                Err(_) if path.len() == MAX_IMPORT_DEPTH => {
                    return Err(Failure::Record("too many nested imports".into()));
                }
                Err(next) if path.contains(&next) => {
                    return Err(Failure::Record(
                        "the modules import it from each other, and none declares it".into(),
                    ));
                }
                Err(next) => next,
            };
        }
    }

    /// The record that a field or a parent in `file` names.
    pub fn follow(&mut self, link: &Link, file: &Arc<Declarations>) -> Result<Origin, String> {
        link.from(file).or_else(|export| {
            let found = self.find(&export.0, &export.1, false);
            found
                .map(|(origin, _)| origin)
                .map_err(|failure| passed_on(export, &failure).reason().into())
        })
    }

    /// The record, or else where the module has it from.
    fn export(
        &mut self,
        (module, key): &Export,
        may_suggest: bool,
    ) -> Result<Result<Origin, Export>, Failure> {
        let file = self.module(module)?;
        if let Some(link) = file.export(key) {
            return Ok(link.from(&file).map_err(Export::clone));
        }
        let known = file.exported_names().flat_map(str::from_utf8);
        let near = may_suggest
            .then(|| nearest(&String::from_utf8_lossy(key), known))
            .flatten();
        let near = near.map(|near| format!("; did you mean '{near}'?"));
        Err(Failure::Record(format!(
            "the module declares no such record{}",
            near.unwrap_or_default()
        )))
    }

    fn module(&mut self, name: &[u8]) -> Outcome {
        if let Some(known) = self.imports.by_name.get(name) {
            return known.clone();
        } else if !self.floor.has_room(RESOLVER_STACK) {
            return Err(Failure::Module(stack::USED_UP.into()));
        }
        let outcome = self.read(name);
        self.imports.by_name.insert(name.into(), outcome.clone());
        outcome
    }

    fn read(&mut self, name: &[u8]) -> Outcome {
        let options = self.options;
        let resolver = options
            .resolver
            .ok_or_else(|| "no modules can be read here".into());
        let found = resolver
            .and_then(|resolver| resolver(name))
            .map_err(Failure::Module)?;
        if found.source.len() > MAX_SOURCE {
            return Err(Failure::Module("the module is too large".into()));
        }
        let cached = || {
            options
                .cache?
                .imports()
                .parsed
                .get(&found.chunk_name)
                .cloned()
        };
        let known = self
            .imports
            .used
            .get(&found.chunk_name)
            .cloned()
            .or_else(cached);
        let known = known.filter(|known| {
            known.owner == found.owner
                && (Arc::ptr_eq(&known.source, &found.source) || known.source == found.source)
        });
        let parsed = known.unwrap_or_else(|| parse(&found, options));
        let outcome = parsed.outcome.clone();
        // Another time there may be more stack or memory.
        let is_lasting = outcome
            .as_ref()
            .err()
            .is_none_or(|it| !it.reason().contains(stack::USED_UP));
        if is_lasting && options.afford(0).is_ok() {
            self.imports.used.insert(found.chunk_name, parsed);
        }
        outcome
    }
}

fn passed_on((module, key): &Export, failure: &Failure) -> Failure {
    let [module, key] = [module, key].map(|text| String::from_utf8_lossy(text));
    Failure::Elsewhere(format!(
        "it needs record '{key}' from '{module}': {}",
        failure.reason()
    ))
}

#[inline(never)]
fn parse(found: &ModuleSource, options: &Options) -> Arc<Parsed> {
    let (source, arena, mut literals) = (&found.source[..], Bump::new(), Literals::new());
    let mut reading = Box::new(Reading::new(source, &arena, &mut literals, options));
    reading.is_outline = true;
    let mut resolver = Box::<Resolver>::default();
    let outcome = match parser::parse_in(&mut reading, &mut resolver, &mut Imports::default()) {
        Ok(main) => {
            let exports = exports(main, &resolver.names);
            found
                .owner
                .iter()
                .for_each(|owner| reading.known.qualify_imports(owner));
            Ok(Arc::new(reading.known.declare(exports, reading.literals)))
        }
        Err(fault) => Err(Failure::Elsewhere(
            fault.into_error(source, &found.chunk_name).to_string(),
        )),
    };
    Arc::new(Parsed {
        source: found.source.clone(),
        owner: found.owner.clone(),
        outcome,
    })
}

impl Imports {
    /// Keeps what has been read for later chunks.
    pub fn share(self, options: &Options) {
        let Some(cache) = options.cache.filter(|_| !self.used.is_empty()) else {
            return;
        };
        let mut cache = cache.imports();
        let used: usize = self.used.values().map(|it| it.footprint()).sum();
        if cache.bytes > MAX_CACHED_BYTES.max(2 * used) {
            *cache = ImportCache::default();
        }
        for (chunk_name, parsed) in self.used {
            cache.bytes += parsed.footprint();
            let old = cache.parsed.insert(chunk_name, parsed);
            cache.bytes -= old.map_or(0, |old| old.footprint());
        }
    }
}

/// A module's records under their own names, and then under the keys of a constructor that it returns.
fn exports(main: &Function, names: &Names) -> Vec<(Literal, RecordId)> {
    let mut exports: Vec<_> = names.outer_records().collect();
    if let [
        Expr {
            kind: ExprKind::Table(table),
            ..
        },
        ..,
    ] = main.results()
    {
        for field in table.fields {
            if let Field::Keyed([key, value], _) = field
                && let (ExprKind::Literal(name), ExprKind::Local(binding)) = (key.kind, value.kind)
                && let Some(record) = names.variables[binding].record
                && record.binding == Some(binding)
            {
                exports.push((name, record.id));
            }
        }
    }
    exports
}
