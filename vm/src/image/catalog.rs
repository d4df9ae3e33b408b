//! The library's natives, by the names that images give them.

use hashbrown::HashMap;

use crate::object::Native;

/// What lets an image have a native.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// It touches nothing outside the VM.
    Harmless,
    /// Only a VM whose own scripts can reach it loads it.
    Guarded,
    /// It only goes on with the work of another.
    Continuation,
}

/// Natives whose own names are distinct. An image puts the group's name before each.
pub type Group = (&'static str, Reach, &'static [Native]);

pub struct Catalog {
    by_name: HashMap<Box<[u8]>, (&'static Native, Reach)>,
    by_address: HashMap<usize, Box<[u8]>>,
    /// The registry's fields that belong to the process. An image neither has nor replaces them.
    pub(super) local_keys: Vec<&'static str>,
    /// The registry's fields whose userdata every VM has its own of. An image may refer to them, but not replace them.
    pub(super) named_keys: Vec<&'static str>,
}

pub(super) fn address_of(native: &Native) -> usize {
    std::ptr::from_ref(native).addr()
}

impl Catalog {
    pub fn new(
        groups: Vec<Group>,
        local_keys: Vec<&'static str>,
        named_keys: Vec<&'static str>,
    ) -> Catalog {
        let (mut by_name, mut by_address) = (HashMap::new(), HashMap::new());
        for (group, reach, natives) in groups {
            for native in natives {
                let name: Box<[u8]> = format!("{group}:{}", native.name).as_bytes().into();
                let earlier = by_name.insert(name.clone(), (native, reach));
                assert!(earlier.is_none(), "two natives are {group}:{}", native.name);
                by_address.insert(address_of(native), name);
            }
        }
        Catalog {
            by_name,
            by_address,
            local_keys,
            named_keys,
        }
    }

    pub(super) fn name_of(&self, native: &Native) -> Option<&[u8]> {
        self.by_address
            .get(&address_of(native))
            .map(|name| &name[..])
    }

    pub(super) fn find(&self, name: &[u8]) -> Option<(&'static Native, Reach)> {
        self.by_name.get(name).copied()
    }

    pub(super) fn is_local(&self, key: &[u8]) -> bool {
        self.local_keys.iter().any(|local| local.as_bytes() == key)
    }
}
