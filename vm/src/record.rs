//! Records, as the rest of the VM sees them. No table is a record.

use crate::heap::Heap;
use crate::raw::{Gc, Packed, Table};

impl Heap {
    pub fn is_record(&self, _table: Gc<Table>) -> bool {
        false
    }

    /// Whether the value is an instance of the record or of one of its descendants.
    pub fn is_instance(&self, _value: Packed, _record: Gc<Table>) -> bool {
        false
    }

    pub fn record_name(&self, _record: Gc<Table>) -> Vec<u8> {
        b"record".to_vec()
    }
}
