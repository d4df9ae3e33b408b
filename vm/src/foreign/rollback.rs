//! Determinism, snapshots and images, for a VM that foreign code owns.

use super::{Client, ForeignStack};
use crate::error::Result;
use crate::image::Catalog;
use crate::state::Snapshot;

const STANDARD_FILES: usize = 3;

impl<C: Client> ForeignStack<C> {
    pub fn is_main_thread(self) -> bool {
        self.fields().is_main.get()
    }

    /// For a VM that has run nothing yet.
    pub fn make_deterministic(self) {
        self.vm(|vm| vm.make_deterministic());
    }

    /// Follows the making of the standard files, whose finalizers are nobody's concern.
    pub fn exempt_standard_files(self) {
        self.vm(|vm| {
            if vm.collector.listed().len() == STANDARD_FILES {
                vm.exempt_finalizers()
            }
        });
    }

    pub fn set_time(self, seconds: i64) {
        self.vm(|vm| vm.host.time = seconds);
    }

    pub fn snapshot(self) -> Result<Snapshot> {
        self.vm(|vm| vm.snapshot())
    }

    /// This must be the main thread, since any other may be gone afterwards.
    pub fn restore(self, snapshot: &Snapshot) -> Result<()> {
        self.vm(|vm| vm.restore(snapshot))
    }

    pub fn checksum(self, catalog: &Catalog) -> Result<u64> {
        self.vm(|vm| vm.checksum(catalog))
    }

    pub fn describe(self, catalog: &Catalog) -> Result<Vec<u8>> {
        self.vm(|vm| vm.describe_state(catalog))
    }

    pub fn save_image(self, catalog: &Catalog) -> Result<Vec<u8>> {
        self.vm(|vm| vm.save_image(catalog))
    }

    pub fn load_image(self, catalog: &Catalog, image: &[u8]) -> Result<()> {
        self.vm(|vm| vm.load_image(catalog, image))
    }
}
