//! What a compiler keeps from one chunk to the next.

use crate::generate::Generator;
use crate::imports::ImportCache;
use crate::literal::LiteralIndex;
use crate::resolve::Resolver;
use bumpalo::Bump;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// It changes no result. All chunks that share one must have the same layouts.
#[derive(Default)]
pub struct Cache {
    imports: Mutex<ImportCache>,
    workspace: Mutex<Option<Box<Workspace>>>,
}

/// Lists that keep their room. Allocating them would take most of the time of a small chunk.
#[derive(Default)]
pub(crate) struct Workspace {
    pub arena: Bump,
    pub index: Option<LiteralIndex>,
    pub resolver: Resolver,
    pub generator: Generator,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cache {
    pub(crate) fn imports(&self) -> MutexGuard<'_, ImportCache> {
        lock(&self.imports)
    }

    /// No lock is held while a chunk is compiled, since the resolver may compile another.
    pub(crate) fn take_workspace(&self) -> Option<Box<Workspace>> {
        lock(&self.workspace).take()
    }

    /// Keeps the workspace if it has stayed small.
    pub(crate) fn keep_workspace(&self, mut workspace: Box<Workspace>) {
        if workspace.arena.allocated_bytes() <= 16 << 10 && workspace.generator.is_small() {
            workspace.arena.reset();
            *lock(&self.workspace) = Some(workspace);
        }
    }
}

impl std::fmt::Debug for Cache {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Cache").finish_non_exhaustive()
    }
}
