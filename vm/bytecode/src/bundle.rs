//! Bundles: the compiled files of a folder, under the paths of their sources.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::Verified;
use crate::format::{self, FormatError, Kind};
use crate::wire::Wire;

/// The module that runs when a bundle does.
pub const ENTRY: &str = "main.lua";

/// Paths are relative, with `/` between parts.
#[derive(Clone, Debug, Default)]
pub struct Bundle {
    /// The files whose paths end in `.lua`.
    pub modules: BTreeMap<String, Arc<Verified>>,
    /// The others, such as a mod's manifest.
    pub data: BTreeMap<String, Vec<u8>>,
}

impl Bundle {
    pub fn encode(&self) -> Vec<u8> {
        let mut files = self.data.clone();
        let modules = self.modules.iter();
        files.extend(modules.map(|(path, module)| (path.clone(), format::encode(module))));
        format::write(Kind::Bundle, |out| {
            (files.len() as u64).write(out);
            for (path, contents) in &files {
                out.blob(path.as_bytes());
                out.blob(contents);
            }
        })
    }

    /// Verifies every module.
    pub fn decode(bytes: &[u8]) -> Result<Bundle, FormatError> {
        let mut bundle = Bundle::default();
        for (path, contents) in files(bytes)? {
            if is_module(path) {
                let module = Arc::new(format::decode(contents)?);
                bundle.modules.insert(path.into(), module);
            } else {
                bundle.data.insert(path.into(), contents.into());
            }
        }
        Ok(bundle)
    }
}

pub fn is_bundle(bytes: &[u8]) -> bool {
    Kind::of(bytes) == Some(Kind::Bundle)
}

pub fn is_module(path: &str) -> bool {
    path.ends_with(".lua")
}

/// The paths and contents in a bundle, in order of path. The modules are still to be decoded.
pub fn files(bytes: &[u8]) -> Result<Vec<(&str, &[u8])>, FormatError> {
    format::read(bytes, Kind::Bundle, |input| {
        let files = input.list(3, |file| {
            let (path, contents) = (str::from_utf8(file.blob()?).ok()?, file.blob()?);
            // So a bundle holds no source, and no other bundle.
            let is_chunk = Kind::of(contents) == Some(Kind::Chunk);
            (!path.is_empty() && is_module(path) == is_chunk).then_some((path, contents))
        })?;
        files.is_sorted_by(|a, b| a.0 < b.0).then_some(files)
    })
}

/// Where the module that `require` calls `name` may be, in the order to look.
pub fn paths_of(name: &str) -> [String; 2] {
    let stem = name.replace('.', "/");
    [format!("{stem}.lua"), format!("{stem}/init.lua")]
}
