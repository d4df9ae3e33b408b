//! The files of a program, and what the VM and the engine give them.

use super::summary::{Claim, Summary, Symbol, Symbols};
use super::{Analysis, examine};
use crate::Options;
use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::{HashMap, HashSet};
use std::{mem::replace, sync::Arc};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u32);
entity_impl!(FileId);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Script,
    /// Its annotations give types, as do those of a script that starts with `---@meta`.
    Definitions,
    /// Its records are globals and types in every file.
    Layouts,
    /// Definitions that are there for an editor to show, and draw no warning.
    Manual,
}

/// What a file gets when it requires a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Module {
    File(FileId),
    /// One that exists, and has no source to read.
    Opaque,
    /// With the name that was probably meant.
    Missing(Option<String>),
}

pub(super) struct File {
    pub source: Arc<Vec<u8>>,
    pub role: Role,
    /// For a file of a mod, the one by which that mod is known.
    pub realm: Option<FileId>,
    pub summary: Summary,
    pub modules: HashMap<Symbol, Module>,
}

#[derive(Default)]
pub struct Project {
    pub(super) symbols: Symbols,
    pub(super) files: PrimaryMap<FileId, File>,
    pub(super) globals: HashSet<Symbol>,
    /// The global tables that the VM provides, each with its functions and constants.
    pub(super) libraries: HashMap<Symbol, HashSet<Symbol>>,
}

impl Project {
    pub fn add_global(&mut self, name: &str) {
        self.globals.insert(self.symbols.add(name));
    }

    pub fn add_to_library(&mut self, library: &str, name: &str) {
        let members = self.libraries.entry(self.symbols.add(library)).or_default();
        members.insert(self.symbols.add(name));
    }

    /// A file that is empty until it is [read](Self::read).
    pub fn add_file(&mut self, role: Role) -> FileId {
        self.files.push(File {
            source: Arc::default(),
            role,
            realm: None,
            summary: Summary::default(),
            modules: HashMap::new(),
        })
    }

    /// Makes a file part of the mod that `first` stands for. Only that mod sees the globals that it sets.
    pub fn share_globals(&mut self, file: FileId, first: FileId) {
        self.files[file].realm = Some(first);
    }

    /// Gives a file its text, from which any byte-order mark and `#!` line have been removed. Returns
    /// the names that it requires, each of which the caller is to [link](Self::link).
    pub fn read(&mut self, file: FileId, source: Arc<Vec<u8>>, options: &Options) -> Vec<String> {
        let file = &mut self.files[file];
        file.summary = examine(&source, options, file.role, &mut self.symbols);
        file.source = source;
        file.modules.clear();
        let mut seen = HashSet::new();
        let names = file
            .summary
            .requires
            .iter()
            .filter(|&&name| seen.insert(name));
        names.map(|&name| self.symbols[name].into()).collect()
    }

    pub fn link(&mut self, file: FileId, name: &str, module: Module) {
        self.files[file]
            .modules
            .insert(self.symbols.add(name), module);
    }

    pub fn source(&self, file: FileId) -> &Arc<Vec<u8>> {
        &self.files[file].source
    }

    pub fn file_ids(&self) -> impl Iterator<Item = FileId> {
        self.files.keys()
    }

    pub fn imports_records(&self, file: FileId) -> bool {
        let mut claims = self.files[file].summary.claims.iter();
        claims.any(|claim| matches!(claim, Claim::Exported(..)))
    }

    pub fn has_errors(&self, file: FileId) -> bool {
        self.files[file].summary.is_broken
    }

    /// It takes time by the number of stores in the project. All else is worked out when it is asked for.
    pub fn analyse(&self) -> Analysis<'_> {
        Analysis::new(self, false)
    }

    /// Like [`Self::analyse`], for an editor's questions, where a likely answer is better than none.
    pub fn guess(&self) -> Analysis<'_> {
        Analysis::new(self, true)
    }

    /// Asks about the project as it would be if a file had the text `source`, and required no other modules.
    pub(super) fn supposing<T>(
        &mut self,
        file: FileId,
        source: Vec<u8>,
        options: &Options,
        ask: impl FnOnce(&mut Analysis) -> T,
    ) -> T {
        let entry = &mut self.files[file];
        let summary = examine(&source, options, entry.role, &mut self.symbols);
        let real = (
            replace(&mut entry.summary, summary),
            replace(&mut entry.source, source.into()),
        );
        let answer = ask(&mut self.guess());
        let entry = &mut self.files[file];
        (entry.summary, entry.source) = real;
        answer
    }
}
