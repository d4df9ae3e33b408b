//! The removed keys of a deterministic VM's hash parts.
//!
//! Such a key keeps its entry, and takes its old place if it is set again during a traversal. That
//! must not depend on whether its object was freed meanwhile, or on what got its address. So a key
//! that is a value stays alive, and one that has an identity is wiped before its object is freed.

use super::Marker;
use crate::object::{Entry, Gc, Table};

/// How many entries are looked at without a break.
const GROUP: usize = 256;

#[derive(Clone, Default)]
pub struct RemovedKeys {
    tables: Vec<Gc<Table>>,
    /// How far the last of those is done.
    done: usize,
}

impl Marker {
    /// For some entries of a table that is being scanned.
    pub fn watch_removed_keys(&mut self, table: Gc<Table>, entries: &[Entry]) {
        let mut is_listed = false;
        for entry in entries.iter().filter(|entry| !entry.is_live()) {
            is_listed |= self.is_lost(entry.key);
        }
        let tables = &mut self.weak.removed_keys.tables;
        if is_listed && tables.last() != Some(&table) {
            tables.push(table);
        }
    }

    /// Wipes the dead ones until `work` is done. Returns what is left of it, if that was all.
    pub fn forget_removed_keys(&mut self, mut work: usize) -> Option<usize> {
        let RemovedKeys { tables, done } = &mut self.weak.removed_keys;
        while let Some(&table) = tables.last() {
            let end = table.entries().len().min(*done + GROUP);
            work = work.checked_sub(1 + end.saturating_sub(*done))?;
            if let Some(hash) = table.hash() {
                hash.borrow_mut().wipe_dead_keys(*done..end, self.current);
            }
            *done = end;
            if end == table.entries().len() {
                tables.pop();
                *done = 0;
            }
        }
        Some(work)
    }
}
