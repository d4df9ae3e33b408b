//! The names that a whole program defines.

use crate::Layouts;
use hashbrown::{HashMap, HashSet};

/// Records are known by name here, since each file has its own numbers for them.
#[derive(Default)]
pub struct Definitions {
    pub(super) globals: HashSet<String>,
    /// The fields and methods of each record, and the contents of each global table.
    members: HashMap<String, HashSet<String>>,
    /// The global tables that the VM provides.
    libraries: HashSet<String>,
    children: HashMap<String, HashSet<String>>,
    /// The fields that are assigned in values of unknown type, which may be instances.
    pub(super) untyped_stores: HashSet<String>,
    /// Every field that is stored anywhere, and every string, which may be a key.
    pub(super) keys: HashSet<String>,
}

impl Definitions {
    pub fn add_global(&mut self, name: &str) {
        add(&mut self.globals, name);
    }

    pub fn add_layouts(&mut self, layouts: &Layouts) {
        let text = String::from_utf8_lossy;
        for (name, parent, fields) in layouts
            .declarations()
            .into_iter()
            .flat_map(|it| it.outlines())
        {
            fields.for_each(|field| self.add_member(&text(name), &text(field)));
            parent
                .into_iter()
                .for_each(|parent| self.add_child(&text(parent), &text(name)));
        }
    }

    /// Adds a function or constant of one of the VM's libraries.
    pub fn add_to_library(&mut self, library: &str, name: &str) {
        add(&mut self.libraries, library);
        self.add_member(library, name);
    }

    pub(super) fn is_library(&self, name: &str) -> bool {
        self.libraries.contains(name)
    }

    pub(super) fn add_member(&mut self, owner: &str, name: &str) {
        add(self.members.entry_ref(owner).or_default(), name);
    }

    pub(super) fn add_child(&mut self, parent: &str, child: &str) {
        add(self.children.entry_ref(parent).or_default(), child);
    }

    pub(super) fn members(&self, owner: &str) -> impl Iterator<Item = &str> {
        let members = self.members.get(owner).into_iter().flatten();
        members.map(String::as_str)
    }

    pub(super) fn has_member(&self, owner: &str, name: &str) -> bool {
        self.members
            .get(owner)
            .is_some_and(|members| members.contains(name))
    }

    /// Whether a record or any below it has the member, since a child passes as its parent.
    pub(super) fn family_has_member(&self, record: &str, name: &str) -> bool {
        let (mut waiting, mut seen) = (vec![record], HashSet::new());
        while let Some(record) = waiting.pop() {
            if self.has_member(record, name) {
                return true;
            }
            let children = self.children.get(record).into_iter().flatten();
            waiting.extend(
                children
                    .map(String::as_str)
                    .filter(|&child| seen.insert(child)),
            );
        }
        false
    }
}

pub(super) fn add(names: &mut HashSet<String>, name: &str) {
    names.get_or_insert_with(name, str::to_owned);
}
