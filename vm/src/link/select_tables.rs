//! Plans for constructors, fields and indexing.

use perilune_bytecode::{Shape, StrConst};

use super::select::Selector;
use crate::exec::{lane_index, named_lanes, swizzle_code};
use crate::heap::{Event, item_index};
use crate::object::{
    ClassId, FieldPlan, Gc, Inherited, KeyPlan, LayoutId, Packed, Plan, SlotsSeen, Str, Table,
    TableSize,
};
use crate::steps;

impl Selector<'_> {
    pub fn get_field(&mut self, object: Packed, key: StrConst, is_method: bool) -> Plan {
        let Some(name) = self.frame.name(key).as_str() else {
            return Plan::Generic;
        };
        let usual_slot = self.usual_slot(object, name).filter(|_| !is_method);
        let guess = match object.as_table() {
            _ if self.has_function(self.end_of_chain(object, name), name, Event::Index) => {
                Some(FieldPlan::Metamethod)
            }
            _ if self.is_settled => usual_slot.map(FieldPlan::UsualSlot),
            Some(table) => self.get_from_table(table, name),
            None => self.get_from_other(object, name, is_method),
        };
        Plan::Field(guess.unwrap_or(FieldPlan::Any))
    }

    /// Whether an access calls a function that is the object's own metamethod.
    fn has_function(&self, object: Packed, name: Gc<Str>, event: Event) -> bool {
        let lacks_it = match object.as_table() {
            Some(table) => self.state.heap.get_name(table, name).is_nil(),
            None => object.as_userdata().is_some() || object.as_opaque().is_some(),
        };
        // Asking also records that there is no such metamethod, which the fast forms test.
        self.state
            .metamethod(object, event)
            .is_some_and(Packed::is_function)
            && lacks_it
    }

    fn end_of_chain(&self, object: Packed, name: Gc<Str>) -> Packed {
        let end = object
            .as_table()
            .and_then(|table| self.state.heap.end_of_chain(table, name.into()));
        end.map_or(object, Packed::from)
    }

    /// Notes the slot that `object` has for the name, and gives the only one so far, if there is one.
    /// Instances of a class and of its subclasses differ in layout, but tend to agree in that.
    fn usual_slot(&mut self, object: Packed, name: Gc<Str>) -> Option<u16> {
        let slot = object.as_table().and_then(|table| self.slot(table, name));
        self.site.slots = match (self.site.slots, slot) {
            (SlotsSeen::None, Some(slot)) => SlotsSeen::Only(slot),
            (SlotsSeen::Only(usual), Some(slot)) if slot != usual => SlotsSeen::Several,
            (seen, _) => seen,
        };
        if let SlotsSeen::Only(slot) = self.site.slots {
            Some(slot)
        } else {
            None
        }
    }

    fn slot(&self, table: Gc<Table>, name: Gc<Str>) -> Option<u16> {
        Some(self.state.heap.layouts.slot(table.layout(), name)? as u16)
    }

    /// What a class gives, if that costs no steps.
    fn inherited(&mut self, class: ClassId, name: Gc<Str>) -> Option<Inherited> {
        let found = self.state.heap.find_inherited(class, name)?;
        (steps::chain(found.hops.into()) == 0).then_some(found)
    }

    fn get_from_table(&mut self, table: Gc<Table>, name: Gc<Str>) -> Option<FieldPlan> {
        let (heap, layout) = (&self.state.heap, table.layout());
        if let Some(slot) = self.slot(table, name) {
            Some(FieldPlan::Slot { layout, slot })
        } else if heap.layout_proves_absence(table, name) {
            Some(FieldPlan::Inherited(
                layout,
                self.inherited(table.class.get(), name)?,
            ))
        } else {
            Some(FieldPlan::Entry(heap.live_entry(table, name)? as u32))
        }
    }

    fn get_from_other(
        &mut self,
        object: Packed,
        name: Gc<Str>,
        is_method: bool,
    ) -> Option<FieldPlan> {
        if let Some(lane) = lane_index(name)
            && named_lanes(object).is_some()
        {
            return Some(FieldPlan::Lane(lane as u8));
        }
        let found = self.inherited(self.state.class_of(object), name)?;
        if let (None, Some(_), Some(code)) = (found.place, object.as_vector(), swizzle_code(name)) {
            return Some(FieldPlan::Swizzle(found, code));
        }
        match found.place?.get().as_getter() {
            Some(_) => {
                (!is_method && named_lanes(object).is_none()).then_some(FieldPlan::Getter(found))
            }
            // The guard is on the class, which a script can give to a type that has lanes as well.
            None => lane_index(name)
                .is_none()
                .then_some(FieldPlan::OfType(found)),
        }
    }

    pub fn set_field(&mut self, object: Packed, key: StrConst) -> Plan {
        let Some(name) = self.frame.name(key).as_str() else {
            return Plan::Generic;
        };
        let (usual_slot, is_event) = (
            self.usual_slot(object, name),
            name.bytes().starts_with(b"__"),
        );
        let guess = match object.as_table() {
            _ if self.has_function(object, name, Event::NewIndex) && !is_event => {
                Some(FieldPlan::Metamethod)
            }
            Some(table) if !self.is_settled => self.set_in_table(table, name),
            _ => usual_slot.map(FieldPlan::UsualSlot),
        };
        Plan::Field(match guess {
            // Changing a metamethod concerns the caches, and only this form leaves classes alone.
            Some(guess @ FieldPlan::NewSlot { .. }) => guess,
            _ if is_event => FieldPlan::Event,
            guess => guess.unwrap_or(FieldPlan::Any),
        })
    }

    fn set_in_table(&mut self, table: Gc<Table>, name: Gc<Str>) -> Option<FieldPlan> {
        let (slot, layout) = (self.slot(table, name), table.layout());
        let heap = &mut self.state.heap;
        if table.is_read_only() {
            return None;
        } else if let Some(slot) = slot {
            return Some(match heap.declared_field(table, name.into()) {
                Some(_) => FieldPlan::TypedSlot { layout, slot },
                None => FieldPlan::Slot { layout, slot },
            });
        } else if let Some(position) = heap.live_entry(table, name) {
            return Some(FieldPlan::Entry(position as u32));
        }
        let may_add = heap
            .indexes
            .classes
            .lacks(table.class.get(), Event::NewIndex);
        if !may_add
            || heap.is_sealed(table)
            || table.hash().is_some()
            || !heap.can_take_slot(table, name)
        {
            return None;
        }
        let slot = heap.layouts.names(layout).len() as u16;
        let to = heap
            .layouts
            .transition(layout, name, heap.pages.new_mark)
            .ok()??;
        Some(FieldPlan::NewSlot {
            from: layout,
            to,
            slot,
        })
    }

    fn element(&self, object: Packed) -> Option<KeyPlan> {
        let ty = object.as_array()?.element.ty;
        let is_plain = !self.is_settled && !ty.is_array() && !ty.is_optional;
        Some(KeyPlan::Element(is_plain.then_some(ty.kind)))
    }

    pub fn get_index(&self, object: Packed, key: Packed) -> KeyPlan {
        match (object.as_table(), key.as_str(), key.as_int()) {
            (Some(table), Some(name), _)
                if table.layout() == LayoutId::EMPTY
                    || self.state.heap.live_entry(table, name).is_some() =>
            {
                KeyPlan::Entry
            }
            (_, Some(_), _) => KeyPlan::Name,
            // A list that lacks the key now is often filled later.
            (Some(table), _, Some(key))
                if table.hash().is_none() || key == 0 || item_index(key) <= table.span() =>
            {
                KeyPlan::Item
            }
            _ => self.element(object).unwrap_or(KeyPlan::Any),
        }
    }

    pub fn set_index(&self, object: Packed, key: Packed) -> KeyPlan {
        self.element(object).unwrap_or(match key.as_str() {
            Some(_) => KeyPlan::Entry,
            None if key.as_int().is_some() => KeyPlan::Item,
            None => KeyPlan::Any,
        })
    }

    pub fn new_table(&mut self, shape: Shape, items: u32) -> Plan {
        let learnt = match self.site.plan {
            Plan::Learning { size, .. } if self.is_settled => size,
            plan @ Plan::Learning { .. } => return plan,
            _ => {
                return Plan::Learning {
                    size: TableSize::default(),
                    last: None,
                };
            }
        };
        let proto = self.frame.closure.proto;
        let Ok(layout) = self.state.heap.shape_layout(proto, shape) else {
            return Plan::Generic;
        };
        let names = self.state.heap.layouts.names(layout).len();
        let items = steps::constructor_items(proto.function(), items);
        let size = learnt.widened_for(names, items);
        size.map_or(Plan::Generic, |size| Plan::Table { layout, size })
    }
}
