//! Handles: values that Rust code keeps beyond a scope.

use std::sync::Arc;

use crate::object::Packed;

/// Keeps a value alive until the last clone is dropped. It is only valid with the VM that made it.
#[derive(Clone, Debug)]
pub struct Handle(Arc<usize>);

/// The VM's own clone of each handle proves who made it, and tells when all others are gone.
#[derive(Default)]
pub struct Handles {
    entries: Vec<Option<(Handle, Packed)>>,
    unused: Vec<usize>,
}

impl Handles {
    pub fn keep(&mut self, value: Packed) -> Handle {
        // Throwing values in a loop makes handles without making garbage.
        if self.unused.is_empty() && self.entries.len() == self.entries.capacity() {
            self.retain_held(|_| {});
            self.entries
                .reserve(self.entries.len().saturating_sub(2 * self.unused.len()));
        }
        let index = self.unused.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() - 1
        });
        let handle = Handle(Arc::new(index));
        self.entries[index] = Some((handle.clone(), value));
        handle
    }

    #[inline]
    pub fn get(&self, handle: &Handle) -> Option<Packed> {
        let (own, value) = self.entries.get(*handle.0)?.as_ref()?;
        Arc::ptr_eq(&own.0, &handle.0).then_some(*value)
    }

    /// Forgets the handles that have been dropped, and reports the values of the others.
    pub fn retain_held(&mut self, mut held: impl FnMut(Packed)) {
        for (index, entry) in self.entries.iter_mut().enumerate() {
            match entry {
                Some((handle, value)) if Arc::strong_count(&handle.0) > 1 => held(*value),
                Some(_) => {
                    *entry = None;
                    self.unused.push(index);
                }
                None => {}
            }
        }
    }
}
