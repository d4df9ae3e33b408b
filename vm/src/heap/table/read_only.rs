//! Read-only tables.
//!
//! Most handlers need no test for one, since it fails a guard that they already have:
//! - It has a layout of its own, for which the linker chooses no form that stores.
//! - Its class is never known to lack `__newindex`. Without a metatable that is
//!   [`ClassId::READ_ONLY`], so it is no plain table either.

use crate::error::Result;
use crate::heap::Heap;
use crate::object::{ClassId, Gc, OutOfMemory, Table};

impl Heap {
    pub fn set_read_only(&mut self, table: Gc<Table>, on: bool) -> Result<(), OutOfMemory> {
        if on == table.is_read_only() {
            return Ok(());
        }
        if on {
            let layout = self
                .layouts
                .private_copy(table.layout(), &[], self.pages.new_mark)?;
            if self.marker.is_marking() {
                self.marker.shade_layout(&self.layouts, layout);
            }
            table.set_layout(layout, self.layouts.names(layout).len());
        }
        self.invalidate(table);
        match table.class.get() {
            ClassId::NONE => table.class.set(ClassId::READ_ONLY),
            ClassId::READ_ONLY => table.class.set(ClassId::NONE),
            class => self.indexes.classes.guard_stores(class),
        }
        table.set_read_only(on);
        Ok(())
    }
}
