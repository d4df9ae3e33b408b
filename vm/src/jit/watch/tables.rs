//! What fields and indexing meet.

use perilune_bytecode::StrConst;
use perilune_native::{Cases, Element, Kind, Kinds, Store, StoreKind};

use super::Watcher;
use crate::exec::{lane_index, swizzle_code};
use crate::heap::{Event, item_index};
use crate::jit::feedback::{Sighting, kind_of};
use crate::object::{ClassId, Gc, Inherited, Packed, PlaceAddress, Storage, Str, Table};
use crate::steps;

impl Watcher<'_> {
    /// What a class gives, if that costs no steps. Otherwise it notes why not.
    fn inherited(&mut self, class: ClassId, name: Gc<Str>) -> Option<Inherited> {
        let found = self.state.heap.find_inherited(class, name);
        match found {
            Some(found) if steps::chain(found.hops.into()) == 0 => return Some(found),
            Some(_) => self.site.note(Cases::UNUSUAL),
            None => self.site.note(Cases::HARD),
        }
        None
    }

    fn lacks(&self, table: Gc<Table>, event: Event) -> bool {
        self.state
            .heap
            .metamethod(table.class.get(), event)
            .is_none()
    }

    fn has_function(&self, table: Gc<Table>, event: Event) -> bool {
        (self.state.heap.metamethod(table.class.get(), event)).is_some_and(Packed::is_function)
    }

    pub(super) fn get_field(&mut self, object: Packed, key: StrConst) {
        let Some(name) = self.frame.name(key).as_str() else {
            return self.site.note(Cases::HARD);
        };
        let Some(table) = object.as_table() else {
            return self.get_of_type(object, name);
        };
        let (heap, class, layout) = (&self.state.heap, table.class.get(), table.layout());
        let (own, is_absent) = (
            heap.get_name(table, name),
            heap.layout_proves_absence(table, name),
        );
        let has_slot = heap.layouts.slot(layout, name).is_some();
        self.site.note_class(object);
        if !own.is_nil() {
            self.site.note_result(own);
            let entry = heap
                .live_entry(table, name)
                .map(|position| Sighting::Entry(position as u32));
            self.site.sight(entry.unwrap_or(Sighting::Layout(layout)));
        } else if is_absent && self.has_function(table, Event::Index) {
            return self.metamethod(object, Event::Index, Some(layout));
        } else {
            let Some(found) = self.inherited(class, name) else {
                return;
            };
            if !is_absent && !has_slot {
                return self.site.note(Cases::UNUSUAL);
            }
            self.site
                .note_result(found.place.map_or(Packed::NIL, PlaceAddress::get));
            self.site.sight(Sighting::Layout(layout));
            self.note_heir(class);
        }
        self.site.note(Cases::USUAL);
    }

    /// Objects that each have a metatable of their own are known by their parent.
    fn note_heir(&mut self, class: ClassId) {
        let (heap, jit) = (&self.state.machine.heap, &mut self.state.host.jit);
        let Some((metatable, parent)) = heap.parentage(class) else {
            return self.site.sight(Sighting::Heir(class));
        };
        let is_sibling = |sighting: &Sighting| match *sighting {
            Sighting::Heir(other) => {
                other != class && heap.parentage(other).is_some_and(|it| it.1 == parent)
            }
            _ => false,
        };
        let is_shared = self.site.has_passing_classes || self.site.sightings.iter().any(is_sibling);
        if jit.note_parent(parent, is_shared) && parent != metatable {
            self.site
                .sight(Sighting::Parent(metatable.layout(), parent.own_class()));
        } else {
            self.site.sight(Sighting::Heir(class));
        }
    }

    fn get_of_type(&mut self, object: Packed, name: Gc<Str>) {
        let (kind, class) = (kind_of(object), self.state.class_of(object));
        if lane_index(name).is_some() && (Kinds::VECTORS | Kind::Quat).has(kind) {
            self.site.note(if kind == Kind::Quat {
                Cases::UNUSUAL
            } else {
                Cases::USUAL
            });
            return self.site.sight(Sighting::OfType(kind, ClassId::NONE));
        }
        let Some(found) = self.inherited(class, name) else {
            return;
        };
        match found.place.map(PlaceAddress::get) {
            Some(_) if kind == Kind::Other => return self.site.note(Cases::UNUSUAL),
            Some(value) if value.as_getter().is_none() => self.site.note_result(value),
            None if Kinds::VECTORS.has(kind) && swizzle_code(name).is_some() => {}
            _ => return self.site.note(Cases::HARD),
        }
        self.site.note(Cases::USUAL);
        self.site.sight(Sighting::OfType(kind, class));
    }

    pub(super) fn set_field(&mut self, object: Packed, key: StrConst, value: Packed) {
        let (Some(name), Some(table)) = (
            self.frame.name(key).as_str(),
            object.as_table().filter(|it| !it.is_read_only()),
        ) else {
            return self.site.note(Cases::HARD);
        };
        let (old, layout) = (self.state.heap.get_name(table, name), table.layout());
        if old.is_nil() && !self.lacks(table, Event::NewIndex) {
            return match self.state.heap.layout_proves_absence(table, name) {
                true => self.metamethod(object, Event::NewIndex, Some(layout)),
                false => self.site.note(Cases::HARD),
            };
        }
        self.site.note_class(object);
        let heap = &mut self.state.heap;
        let is_free = !table.is_observed() && !table.is_instance();
        let store = |slot, kind| {
            Sighting::Store(Store {
                layout: layout.0,
                slot,
                kind,
            })
        };
        let sighting = match heap.layouts.slot(layout, name).map(|slot| slot as u16) {
            _ if name.bytes().starts_with(b"__") => None,
            Some(slot) if heap.declared_field(table, name.into()).is_some() => {
                let is_boolean = |it| Kinds::BOOLEANS.has(kind_of(it));
                let is_like = table.can_replace(old, value) || is_boolean(old) && is_boolean(value);
                is_like.then_some(store(slot, StoreKind::Typed))
            }
            Some(slot) if !old.is_nil() || !table.is_observed() => {
                self.site.note_result(old);
                Some(store(slot, StoreKind::Plain))
            }
            Some(_) => None,
            None if !is_free || value.is_nil() => None,
            None if let Some(position) = heap.live_entry(table, name) => {
                Some(Sighting::Entry(position as u32))
            }
            None if table.hash().is_none() && heap.can_take_slot(table, name) => {
                let slot = heap.layouts.names(layout).len();
                if slot >= table.slots().len() {
                    self.site.note(Cases::UNUSUAL);
                }
                let to = heap
                    .layouts
                    .transition(layout, name, heap.pages.new_mark)
                    .ok()
                    .flatten();
                let (slot, steps) = (slot as u16, steps::new_slot(slot) as u8);
                to.map(|to| store(slot, StoreKind::New { to: to.0, steps }))
            }
            None => None,
        };
        self.site.note(if sighting.is_some() {
            Cases::USUAL
        } else {
            Cases::UNUSUAL
        });
        sighting.into_iter().for_each(|it| self.site.sight(it));
    }

    /// Notes the elements of an array, and says whether machine code can read them.
    pub(super) fn element(&mut self, value: Packed) -> bool {
        let Some((array, Ok(storage))) = value
            .as_array()
            .map(|array| (array, array.storage().try_borrow()))
        else {
            return false;
        };
        self.site.sight(Sighting::Element(Element {
            kind: array.element.ty.kind,
            variant: storage.variant(),
            is_boxed: matches!(*storage, Storage::Values(_)),
        }));
        drop(storage);
        array.len() == 0 || array.peek(0).is_some()
    }

    /// Whether a string is the key of the entry that its hint names, and has a value there.
    fn is_hinted(table: Gc<Table>, key: Packed) -> bool {
        let entry = key
            .as_str()
            .and_then(|name| table.entry_at(name.hint(), name));
        entry.is_some_and(|entry| !entry.get().is_nil())
    }

    fn is_in_row(table: Gc<Table>, key: Packed) -> bool {
        key.as_int()
            .is_some_and(|key| table.guessed_entry(key).is_some())
    }

    pub(super) fn get_index(&mut self, object: Packed, key: Packed) {
        let index = key.as_int().map(item_index);
        if let (Some(array), Some(index)) = (object.as_array(), index) {
            let value = array.peek(index).filter(|_| self.element(object));
            self.site.note(if value.is_some() {
                Cases::USUAL
            } else {
                Cases::UNUSUAL
            });
            return value
                .into_iter()
                .for_each(|value| self.site.note_result(value));
        }
        let Some(table) = object.as_table() else {
            return self.site.note(Cases::HARD);
        };
        self.site.note_class(object);
        let (is_hinted, heap) = (Self::is_hinted(table, key), &self.state.heap);
        let value = heap.get(table, key);
        if self.has_function(table, Event::Index) && !key.as_str().is_some_and(|it| it.is_long()) {
            if value.is_nil() {
                return self.metamethod(object, Event::Index, None);
            }
            self.site.note_result(value);
        }

        let case = match index {
            _ if value.is_nil() && !self.lacks(table, Event::Index) => {
                let end = heap.end_of_chain(table, key);
                let is_settled = end.is_some_and(|end| {
                    !heap.get(end, key).is_nil() || self.lacks(end, Event::Index)
                });
                if is_settled {
                    Cases::UNUSUAL
                } else {
                    Cases::HARD
                }
            }
            Some(index) if index < table.items().len() => Cases::USUAL,
            Some(_) if table.hash().is_none() => Cases::ABSENT,
            Some(_) if Self::is_in_row(table, key) => Cases::IN_ROW,
            None if is_hinted => Cases::ENTRY,
            _ => Cases::UNUSUAL,
        };
        if [Cases::USUAL, Cases::ENTRY, Cases::IN_ROW].contains(&case) {
            self.site.note_result(value);
        }
        self.site.note(case);
    }

    pub(super) fn set_index(&mut self, object: Packed, key: Packed, value: Packed) {
        let index = key.as_int().map(item_index);
        if let (Some(array), Some(index)) = (object.as_array(), index) {
            let is_packed = self.element(object)
                && array
                    .storage()
                    .try_borrow()
                    .is_ok_and(|it| !matches!(*it, Storage::Values(_)));
            let is_converted = self
                .state
                .heap
                .admit(array.element, value)
                .is_some_and(|it| {
                    it.as_int().is_some() != value.as_int().is_some() && it.as_int().is_some()
                });
            return self
                .site
                .note(if is_packed && index < array.len() && !is_converted {
                    Cases::USUAL
                } else {
                    Cases::UNUSUAL
                });
        }
        let Some(table) = object.as_table().filter(|table| !table.is_read_only()) else {
            return self.site.note(Cases::HARD);
        };
        self.site.note_class(object);
        let is_hinted = Self::is_hinted(table, key);
        let (old, is_plain) = (
            self.state.heap.get(table, key),
            self.lacks(table, Event::NewIndex),
        );
        if old.is_nil()
            && self.has_function(table, Event::NewIndex)
            && !key.as_str().is_some_and(|it| it.is_long())
        {
            return self.metamethod(object, Event::NewIndex, None);
        }
        self.site.note(match index {
            _ if old.is_nil() && !is_plain => Cases::HARD,
            Some(index) if index < table.items().len() && (is_plain || old.has_type_of(value)) => {
                Cases::USUAL
            }
            Some(_) if Self::is_in_row(table, key) && table.is_unguarded() && !value.is_nil() => {
                Cases::IN_ROW
            }
            None if is_hinted && table.is_unguarded() && !value.is_nil() => Cases::ENTRY,
            _ => Cases::UNUSUAL,
        });
        if index.is_some_and(|index| index < table.items().len()) {
            self.site.note_result(old);
        }
    }
}
