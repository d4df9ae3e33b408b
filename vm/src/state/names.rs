//! The names by which images know the host's functions and shared userdata.

use std::rc::Rc;
use std::sync::{Arc, Weak};

use hashbrown::{HashMap, HashSet};
use perilune_bytecode::Verified;

use crate::object::Packed;

#[derive(Clone)]
pub struct Named {
    pub name: Rc<str>,
    pub value: Packed,
    /// Its name never keeps it alive.
    pub is_weak: bool,
}

#[derive(Clone, Default)]
pub struct Names {
    /// Of several with one name, the last is the one that an image gets.
    pub named: Rc<Vec<Named>>,
    /// What the host has made outside any call, and so would make again in another VM.
    pub unnamed: Vec<Packed>,
    /// Something may have come that a search would name.
    pub is_stale: bool,
    /// The VM is known to use images, so what has a name stays for them to find.
    pub keeps_alive: bool,
    /// The natives that its scripts have been seen to reach.
    pub reached: Rc<HashSet<usize>>,
}

impl Names {
    pub fn roots(&self) -> impl Iterator<Item = Packed> {
        let kept = self
            .named
            .iter()
            .filter(|named| self.keeps_alive && !named.is_weak);
        kept.map(|named| named.value)
    }

    /// Forgets the objects that lack `mark`.
    pub fn sweep(&mut self, mark: u8) {
        let is_alive = |value: &Packed| {
            value
                .as_object()
                .is_none_or(|object| object.has_colour(mark))
        };
        self.unnamed.retain(is_alive);
        if !self.named.iter().all(|named| is_alive(&named.value)) {
            Rc::make_mut(&mut self.named).retain(|named| is_alive(&named.value));
        }
    }

    pub fn add(&mut self, name: &str, value: Packed, is_weak: bool) {
        let all = Rc::make_mut(&mut self.named);
        all.retain(|named| named.value != value);
        all.iter_mut()
            .for_each(|named| named.is_weak |= *named.name == *name);
        all.push(Named {
            name: name.into(),
            value,
            is_weak,
        });
        self.is_stale = true;
    }
}

impl super::State {
    /// Has the next search name something new of the host's, unless a call has made that.
    pub fn expect_name(&mut self, value: Packed) {
        if self.host.call_depth == 0 {
            self.host.names.unnamed.push(value);
            self.host.names.is_stale = true;
        }
    }
}

/// A module as an image has it, and a digest of that.
pub struct Encoded {
    pub module: Weak<Verified>,
    pub bytes: Vec<u8>,
    pub digest: u128,
}

/// Saves encoding all code again for every checksum.
#[derive(Default)]
pub struct EncodedModules(HashMap<usize, Rc<Encoded>>);

impl EncodedModules {
    pub fn of(&mut self, module: &Arc<Verified>) -> Rc<Encoded> {
        if self.0.len() == self.0.capacity() {
            self.0
                .retain(|_, encoded| encoded.module.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        // The weak pointer keeps the address from being used again.
        let encoded = self.0.entry(Arc::as_ptr(module).addr()).or_insert_with(|| {
            let bytes = perilune_bytecode::format::encode(module);
            Rc::new(Encoded {
                module: Arc::downgrade(module),
                digest: twox_hash::XxHash3_128::oneshot(&bytes),
                bytes,
            })
        });
        encoded.clone()
    }
}
