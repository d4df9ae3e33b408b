//! Loading an image, which nothing vouches for.
//!
//! All objects are made and checked beside those of the VM, with no collection meanwhile. Only then do
//! they take their place, so a failure leaves nothing but garbage.

mod census;
mod commit;
mod objects;
mod records;
mod tables;
mod threads;

use std::rc::Rc;
use std::sync::Arc;

use glam::Vec4;
use hashbrown::{HashMap, HashSet};
use perilune_bytecode::Verified;
use perilune_bytecode::number::float_from_bits;

use self::commit::Replacement;
use super::Catalog;
use super::wire::{Document, Item, Items, Kind, damaged, lanes_of};
use crate::error::{Error, ErrorKind, Result};
use crate::object::{
    Charge, ClassId, Edition, Gc, LayoutId, Packed, Proto, Str, Table, Thread, Upvalue, Userdata,
};
use crate::state::State;

/// What has been made of a node.
#[derive(Clone, Copy)]
enum Made {
    Nothing,
    Value(Packed),
    Upvalue(Gc<Upvalue>),
    /// With whether each table is to have a copy of its own.
    Layout(LayoutId, bool),
    /// A native that only a frame may name.
    Continuation(&'static crate::object::Native),
}

type LoadedModule = (Arc<Verified>, Charge, Option<Rc<Edition>>);

struct Loader<'a, 'b> {
    state: &'a mut State,
    catalog: &'a Catalog,
    document: &'a Document<'b>,
    made: Vec<Made>,
    /// What the VM has under each name.
    named: HashMap<Rc<str>, Packed>,
    modules: HashMap<u32, LoadedModule>,
    protos: HashMap<(u32, u32), Gc<Proto>>,
    /// For each function, how many registers may be open at each instruction.
    open_limits: HashMap<Gc<Proto>, Vec<u16>>,
    editions: HashMap<(&'b [u8], u64), Rc<Edition>>,
    /// The VM's own objects that are to get the image's contents: a prescribed record and a table
    /// with those, and a userdata with its class and values.
    overlays: HashMap<u32, (Gc<Table>, Gc<Table>)>,
    anchors: Vec<(Gc<Userdata>, ClassId, Vec<Packed>)>,
    /// The threads that wait for one that they have resumed.
    resumers: HashSet<Gc<Thread>>,
}

#[cold]
fn mismatch(what: String) -> Error {
    Error::runtime(format!("the image does not fit this VM: {what}"))
}

fn shown(name: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(&name[..name.len().min(200)])
}

macro_rules! objects {
    ($($name:ident $type:ident $accessor:ident;)*) => {$(
        #[inline(always)]
        fn $name(&self, id: u32) -> Result<Gc<$type>> {
            self.node(id)?.$accessor().ok_or_else(|| damaged("an object is of the wrong type"))
        }
    )*};
}

impl<'b> Loader<'_, 'b> {
    #[inline(always)]
    fn node(&self, id: u32) -> Result<Packed> {
        match self.made.get(id as usize) {
            Some(&Made::Value(value)) => Ok(value),
            _ => Err(damaged("a node is no value")),
        }
    }

    objects! {
        table Table as_table;
        thread Thread as_thread;
        string Str as_str;
    }

    fn upvalue(&self, id: u32) -> Result<Gc<Upvalue>> {
        match self.made.get(id as usize) {
            Some(&Made::Upvalue(upvalue)) => Ok(upvalue),
            _ => Err(damaged("a node is no upvalue")),
        }
    }

    #[inline(always)]
    fn value_of(&mut self, item: Item) -> Result<Packed> {
        Ok(match item {
            Item::Nil => Packed::NIL,
            Item::Bool(truth) => Packed::bool(truth),
            Item::Int(int) => Packed::int(int),
            Item::Float(bits) => Packed::float(float_from_bits(bits)),
            Item::Light(bits) => Packed::light(bits),
            Item::Vector(bytes) => {
                Packed::vector(Vec4::from_array(lanes_of(bytes)), bytes.len() / 4)
            }
            Item::Transform(bytes) => self
                .state
                .heap
                .transform_from_lanes(&lanes_of::<16>(bytes)[..bytes.len() / 4])?,
            Item::Node(id) => self.node(id)?,
            Item::Text(_) | Item::Count(_) | Item::Hidden(_) => {
                return Err(damaged("an item is no value"));
            }
        })
    }

    #[inline(always)]
    fn value(&mut self, items: &mut Items) -> Result<Packed> {
        self.value_of(items.item()?)
    }

    /// All the items that are left.
    fn values(&mut self, mut items: Items) -> Result<Vec<Packed>> {
        std::iter::from_fn(|| (!items.is_empty()).then(|| self.value(&mut items))).collect()
    }

    fn list(&mut self, items: &mut Items) -> Result<Vec<Packed>> {
        self.values(self.document.items(items.id()?, Kind::List)?)
    }

    /// A string that can be a key.
    fn name(&mut self, items: &mut Items) -> Result<Gc<Str>> {
        let string = self.string(items.id()?)?;
        Ok(self.state.heap.make_name(string)?)
    }

    fn class(&mut self, metatable: Option<u32>) -> Result<ClassId> {
        let Some(id) = metatable else {
            return Ok(ClassId::NONE);
        };
        let metatable = self.table(id)?;
        Ok(self.state.heap.indexes.classes.define(metatable)?)
    }

    /// Runs one pass over the nodes.
    #[inline(always)]
    fn each(
        &mut self,
        mut pass: impl FnMut(&mut Self, u32, Kind, Items<'b>) -> Result<()>,
    ) -> Result<()> {
        let document = self.document;
        document
            .nodes
            .iter()
            .zip(0..)
            .try_for_each(|(node, id)| pass(self, id, node.kind, node.items))
    }

    fn load(&mut self) -> Result<Replacement> {
        self.each(Loader::make_simple)?;
        self.each(Loader::make_composite)?;
        self.each(|loader, id, kind, _| {
            if kind == Kind::Reference {
                loader.make_reference(id)
            } else {
                Ok(())
            }
        })?;
        // Values are checked against types, so all must have theirs first.
        self.each(|loader, id, kind, _| {
            if kind == Kind::Table {
                loader.declare(id)
            } else {
                Ok(())
            }
        })?;
        self.each(Loader::give_type)?;
        self.check_defaults()?;
        let mut removed_keys = self
            .document
            .items(self.made.len() as u32 - 1, Kind::RemovedKeys)?;
        self.each(|loader, id, kind, items| match kind {
            Kind::Table => loader.fill_table(id, items, &mut removed_keys),
            Kind::Thread => loader.fill_thread(id, items),
            _ => loader.fill_object(id, kind, items),
        })?;
        self.check_chains()?;
        self.replacement()
    }
}

impl State {
    fn prepare_image(&mut self, catalog: &Catalog, document: &Document) -> Result<Replacement> {
        // With no cycle under way, no store needs a barrier.
        self.with_collection(|collection| collection.finish_cycle());
        let homes = self.homes().into_iter().map(|it| (it.name, it.value));
        let tables = self
            .host_tables()
            .into_iter()
            .map(|(name, table)| (name.into(), table.into()));
        let named = self
            .host
            .names
            .named
            .iter()
            .map(|it| (it.name.clone(), it.value));
        let named = named.chain(tables).chain(homes).collect();
        let mut made = Vec::new();
        made.try_reserve_exact(document.nodes.len())?;
        made.resize(document.nodes.len(), Made::Nothing);
        let mut loader = Loader {
            named,
            state: self,
            catalog,
            document,
            made,
            modules: HashMap::new(),
            protos: HashMap::new(),
            open_limits: HashMap::new(),
            editions: HashMap::new(),
            overlays: HashMap::new(),
            anchors: Vec::new(),
            resumers: HashSet::new(),
        };
        loader.load()
    }

    pub fn load_image(&mut self, catalog: &Catalog, bytes: &[u8]) -> Result<()> {
        self.check_at_rest("load an image")?;
        self.check_not_profiled("load an image")?;
        let document = Document::read(bytes)?;
        if !document.is_image {
            return Err(Error::runtime(
                "this is a description of a state, and no image",
            ));
        }
        self.update_names(catalog, false);
        let owed = self.heap.owed.get();
        let replacement = self.prepare_image(catalog, &document).or_else(|error| {
            // There may be room after a collection, or the host has stored something since the last search.
            match error.kind() {
                ErrorKind::Memory => self.collect(),
                _ if error.message().starts_with(b"the image does not fit") => {
                    self.update_names(catalog, true)
                }
                _ => return Err(error),
            }
            self.prepare_image(catalog, &document)
        });
        self.heap.owed.set(owed);
        self.replace_state(catalog, replacement?)
    }
}
