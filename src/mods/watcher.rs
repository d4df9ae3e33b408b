//! Reloading mods when their files are saved.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use notify::event::{CreateKind, ModifyKind};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::{ModError, Mods};
use crate::Scope;

/// Saving takes several steps, so a mod waits until its files have been left alone for this long.
const QUIET: Duration = Duration::from_millis(100);

/// Watches the folders and bundles of some [`Mods`].
pub struct Watcher {
    watcher: RecommendedWatcher,
    events: Receiver<(Instant, notify::Result<Event>)>,
    /// By name, where each mod is as the game says it and as the system does.
    locations: HashMap<String, (PathBuf, PathBuf)>,
    /// By name, when a mod's files last changed.
    changed: HashMap<String, Instant>,
}

impl Watcher {
    /// Starts watching. Mods that are added later are watched from the next [`Watcher::reload_changed`].
    pub fn new(mods: &Mods) -> io::Result<Watcher> {
        let (sender, events) = channel();
        let send = move |event: notify::Result<Event>| {
            // Loading a mod reads its files.
            if !event.as_ref().is_ok_and(|event| event.kind.is_access()) {
                _ = sender.send((Instant::now(), event));
            }
        };
        let mut watcher = Watcher {
            watcher: notify::recommended_watcher(send).map_err(io::Error::other)?,
            events,
            locations: HashMap::new(),
            changed: HashMap::new(),
        };
        for (name, path) in locations(mods) {
            watcher.watch(name, path)?;
        }
        Ok(watcher)
    }

    /// Saving through a rename replaces a file, so it is the folder around it that is watched.
    fn watch(&mut self, name: &str, given: &Path) -> io::Result<()> {
        let path = given.canonicalize();
        self.locations.insert(
            name.into(),
            (given.into(), path.as_deref().unwrap_or(given).into()),
        );
        let path = path?;
        if let Some(parent) = path.parent() {
            self.watcher
                .watch(parent, RecursiveMode::NonRecursive)
                .map_err(io::Error::other)?;
        }
        if path.is_dir() {
            self.watcher
                .watch(&path, RecursiveMode::Recursive)
                .map_err(io::Error::other)?;
        }
        Ok(())
    }

    fn take_events(&mut self) {
        let mut replaced = Vec::new();
        for (time, event) in self.events.try_iter() {
            // After an error or an overflow, anything may have changed.
            let event = event.ok().filter(|event| !event.need_rescan());
            for (name, (given, root)) in &self.locations {
                if event.as_ref().is_none_or(|event| {
                    event
                        .paths
                        .iter()
                        .any(|path| matters(event.kind, root, path))
                }) {
                    self.changed.insert(name.clone(), time);
                }
                if event
                    .as_ref()
                    .is_some_and(|event| event.paths.contains(root))
                {
                    replaced.push((name.clone(), given.clone()));
                }
            }
        }
        // One that is gone is watched again when it is back.
        replaced
            .into_iter()
            .for_each(|(name, given)| _ = self.watch(&name, &given));
    }

    /// Reloads the mods whose scripts or manifests have been saved, in their order, and gives the name
    /// or the error of each. It does not wait, so call it once a frame.
    pub fn reload_changed(
        &mut self,
        cx: &Scope<'_>,
        mods: &mut Mods,
    ) -> Vec<Result<String, ModError>> {
        let mut outcomes = Vec::new();
        for (name, path) in locations(mods) {
            if self
                .locations
                .get(name)
                .is_none_or(|(given, _)| given != path)
                && let Err(error) = self.watch(name, path)
            {
                let reason =
                    crate::Error::runtime(format!("cannot watch {}: {error}", path.display()));
                outcomes.push(Err(ModError::new(name, super::Problem::Script(reason))));
            }
        }
        self.take_events();
        let is_due = |name: &&str| {
            self.changed
                .get(*name)
                .is_some_and(|time| time.elapsed() >= QUIET)
        };
        let due: Vec<String> = locations(mods)
            .map(|(name, _)| name)
            .filter(is_due)
            .map(String::from)
            .collect();
        for name in due {
            self.changed.remove(&name);
            let was_loaded = mods.get(&name).is_some();
            outcomes.push(mods.reload(cx, &name).map(|()| name.clone()));
            if !was_loaded && mods.get(&name).is_some() {
                // Those that failed for want of it get their turn.
                let waiting = mods
                    .mods
                    .iter()
                    .filter(|it| it.sandbox.is_none() && it.manifest.dependencies.contains(&name));
                self.changed
                    .extend(waiting.map(|it| (it.manifest.name.clone(), Instant::now())));
            }
        }
        outcomes
    }
}

fn locations(mods: &Mods) -> impl Iterator<Item = (&str, &Path)> {
    mods.mods
        .iter()
        .filter_map(|entry| Some((&entry.manifest.name[..], entry.files.location()?)))
}

/// Leaves out hidden files, editors' backups and a mod's pictures.
fn matters(kind: EventKind, root: &Path, path: &Path) -> bool {
    let Ok(inside) = path.strip_prefix(root) else {
        return false;
    };
    let is_hidden = inside
        .iter()
        .any(|part| part.as_encoded_bytes().starts_with(b"."));
    let has_ending = |ending: &str| {
        path.extension()
            .is_some_and(|own| own.eq_ignore_ascii_case(ending))
    };
    // The scripts in a folder that arrives have no events of their own.
    let is_arrival = matches!(
        kind,
        EventKind::Create(CreateKind::Folder | CreateKind::Any)
            | EventKind::Modify(ModifyKind::Name(_))
    );
    !is_hidden
        && (has_ending("lua")
            || has_ending("toml")
            || if path.is_dir() {
                is_arrival
            } else {
                path == root
            })
}

impl std::fmt::Debug for Watcher {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_list()
            .entries(self.locations.keys())
            .finish()
    }
}
