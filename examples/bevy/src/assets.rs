//! Scripts as assets, and the files of each mod.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use bevy_asset::io::Reader;
use bevy_asset::{
    Asset, AssetEvent, AssetLoader, AssetPath, AssetServer, Assets, Handle, LoadContext,
};
use bevy_ecs::prelude::*;
use bevy_reflect::TypePath;
use futures_lite::StreamExt;
use perilune::mods::{Files, Manifest};

use crate::Scripts;

const MANIFEST: &str = "mod.toml";
const EXTENSIONS: [&str; 2] = ["lua", "plb"];

type Contents = HashMap<String, Arc<[u8]>>;

/// One file of source or bytecode, or a `mod.toml` with all such files in its folder.
#[derive(Asset, TypePath, Clone, Debug)]
pub struct Script {
    files: Contents,
}

/// `AssetServer::load_folder` would fail at any file that has no loader, such as a README.
#[derive(TypePath)]
pub struct ScriptLoader(pub AssetServer);

impl AssetLoader for ScriptLoader {
    type Asset = Script;
    type Settings = ();
    type Error = BevyError;

    async fn load(
        &self,
        reader: &mut dyn Reader,
        _: &(),
        context: &mut LoadContext<'_>,
    ) -> Result<Script> {
        let (own, mut bytes) = (context.path().clone(), Vec::new());
        reader.read_to_end(&mut bytes).await?;
        let root = own.path().parent().ok_or("a script is a file")?;
        let name = with_slashes(own.path().strip_prefix(root)?);
        let mut folders = Vec::from_iter((name == MANIFEST).then(|| root.to_owned()));
        let mut files = Contents::from([(name, bytes.into())]);
        let source = self.0.get_source(own.source().clone())?.reader();
        while let Some(folder) = folders.pop() {
            let paths: Vec<_> = source.read_directory(&folder).await?.collect().await;
            for path in paths {
                if source.is_directory(&path).await? {
                    folders.push(path);
                } else if path
                    .extension()
                    .is_some_and(|own| EXTENSIONS.iter().any(|it| own.eq_ignore_ascii_case(it)))
                {
                    // Read in this way, a change to the file loads the whole asset again.
                    let bytes = context
                        .read_asset_bytes(
                            AssetPath::from_path(&path).with_source(own.source().clone()),
                        )
                        .await?;
                    files.insert(with_slashes(path.strip_prefix(root)?), bytes.into());
                }
            }
        }
        Ok(Script { files })
    }

    fn extensions(&self) -> &[&str] {
        &EXTENSIONS
    }
}

/// The files of a mod as they were last read, by their paths within it.
#[derive(Clone, Default)]
pub struct Snapshot(Arc<Mutex<Contents>>);

impl Files for Snapshot {
    fn read(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(self.0.lock().unwrap().get(path).map(|bytes| bytes.to_vec()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Reading,
    /// Its files are newer than what runs.
    Changed,
    Current,
}

/// A script, or the folder of a mod.
pub struct Source {
    pub path: String,
    is_folder: bool,
    handle: Option<Handle<Script>>,
    pub files: Snapshot,
    pub stage: Stage,
    /// Its name among the mods, once it has been added to them.
    pub name: Option<String>,
}

fn with_slashes(path: &Path) -> String {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    parts.join("/")
}

impl Source {
    pub fn script(path: String) -> Source {
        Source {
            path,
            is_folder: false,
            handle: None,
            files: Snapshot::default(),
            stage: Stage::Reading,
            name: None,
        }
    }

    pub fn folder(path: String) -> Source {
        Source {
            is_folder: true,
            ..Source::script(path.trim_end_matches('/').into())
        }
    }

    pub fn is_loading(&self) -> bool {
        self.stage != Stage::Current
    }

    pub fn manifest(&self) -> Result<Manifest, String> {
        if self.is_folder {
            return Manifest::read(&self.files)?.ok_or(format!("there is no {MANIFEST}"));
        }
        let entry = self
            .files
            .0
            .lock()
            .unwrap()
            .keys()
            .next()
            .cloned()
            .ok_or("it cannot be read")?;
        let stem = entry.rsplit_once('.').map_or(&*entry, |(stem, _)| stem);
        let mut manifest = Manifest::new(
            stem.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"),
            "0",
        );
        manifest.entry = entry;
        Ok(manifest)
    }

    /// Its files, which are none if they cannot be read, unless they are still being read.
    fn read(&mut self, server: &AssetServer, scripts: &Assets<Script>) -> Option<Contents> {
        let handle = self.handle.get_or_insert_with(|| match self.is_folder {
            true => server.load(format!("{}/{MANIFEST}", self.path)),
            false => server.load(self.path.clone()),
        });
        let files = scripts.get(&*handle).map(|script| script.files.clone());
        files.or_else(|| server.load_state(&*handle).is_failed().then(Contents::new))
    }
}

/// Starts reading new sources, and notes those whose files have changed.
pub fn gather_files(
    mut all: ResMut<Scripts>,
    server: Res<AssetServer>,
    scripts: Res<Assets<Script>>,
    mut events: MessageReader<AssetEvent<Script>>,
) {
    let has_news = events.read().count() > 0;
    for source in all
        .sources
        .iter_mut()
        .filter(|source| has_news || source.stage == Stage::Reading)
    {
        let Some(contents) = source.read(&server, &scripts) else {
            continue;
        };
        let mut files = source.files.0.lock().unwrap();
        if *files != contents || source.stage == Stage::Reading {
            (*files, source.stage) = (contents, Stage::Changed);
        }
    }
}
