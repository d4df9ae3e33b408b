//! Forms for constructors, fields and indexing.

use perilune_bytecode::{Count, Reg, Shape, Src, StrConst};

use super::select::{Choice, Selector, choose, with_flag};
use crate::dispatch::ops;
use crate::dispatch::ops::{Get, Holder};
use crate::exec::{lane_index, named_lanes};
use crate::heap::{Event, Inherited, item_index};
use crate::object::{Gc, LayoutId, Operands, Packed, Site, SlotsSeen, Str, Table, TableSize};

impl Selector<'_> {
    pub fn get_field<H: Holder, const METHOD: bool>(
        &self,
        object: Packed,
        key: StrConst,
        operands: Operands,
    ) -> Choice {
        let Some(name) = self.frame.name(key).as_str() else {
            return self.generic();
        };
        let usual_slot = self.usual_slot(object, name).filter(|_| !METHOD);
        let guess = match object.as_table() {
            _ if self.is_settled => usual_slot.map(|c| {
                choose::<ops::GetUsual<H>>(Operands {
                    c,
                    x: name.address() as u64,
                    ..operands
                })
            }),
            Some(table) => self.get_from_table::<H, METHOD>(table, name, operands),
            None => self.get_from_other::<H, METHOD>(object, name, operands),
        };
        guess.unwrap_or_else(|| {
            choose::<ops::GetAny<H, METHOD>>(Operands {
                x: name.address() as u64,
                ..operands
            })
        })
    }

    /// Notes the slot that `object` has for the name, and gives the only one so far, if there is one.
    /// Instances of a class and of its subclasses differ in layout, but tend to agree in that.
    fn usual_slot(&self, object: Packed, name: Gc<Str>) -> Option<u32> {
        let site = &self.frame.closure.proto.running().sites[self.frame.pc];
        let slot = object
            .as_table()
            .and_then(|table| self.state.heap.layouts.slot(table.layout(), name));
        let slots = match (site.get().slots, slot.map(|slot| slot as u16)) {
            (SlotsSeen::None, Some(slot)) => SlotsSeen::Only(slot),
            (SlotsSeen::Only(usual), Some(slot)) if slot != usual => SlotsSeen::Several,
            (seen, _) => seen,
        };
        site.update(|site| Site { slots, ..site });
        match slots {
            SlotsSeen::Only(slot) => Some(slot.into()),
            _ => None,
        }
    }

    fn get_from_table<H: Holder, const METHOD: bool>(
        &self,
        table: Gc<Table>,
        name: Gc<Str>,
        operands: Operands,
    ) -> Option<Choice> {
        let heap = &self.state.heap;
        if let Some(slot) = heap.layouts.slot(table.layout(), name) {
            return Some(choose::<Get<H, ops::Slot, METHOD>>(Operands {
                c: slot as u32,
                x: table.layout().0.into(),
                ..operands
            }));
        }
        if table.hash().is_some() {
            let position = heap.live_entry(table, name)?;
            return Some(choose::<Get<H, ops::Entry, METHOD>>(Operands {
                c: position as u32,
                x: name.address() as u64,
                ..operands
            }));
        }
        let operands = Operands {
            c: heap.epoch,
            x: table.identity(),
            ..operands
        };
        Some(
            match heap
                .find_inherited(table.class.get(), name)
                .filter(|_| heap.identity_proves_absence(table, name))?
            {
                Inherited::At(place) => choose::<Get<H, ops::FromClass, METHOD>>(Operands {
                    y: place.bits(),
                    ..operands
                }),
                Inherited::Absent => choose::<Get<H, ops::Missing, METHOD>>(operands),
            },
        )
    }

    fn get_from_other<H: Holder, const METHOD: bool>(
        &self,
        object: Packed,
        name: Gc<Str>,
        operands: Operands,
    ) -> Option<Choice> {
        match lane_index(name) {
            Some(lane) => {
                let choices = [
                    choose::<Get<H, ops::Lane<0>, METHOD>>,
                    choose::<Get<H, ops::Lane<1>, METHOD>>,
                    choose::<Get<H, ops::Lane<2>, METHOD>>,
                    choose::<Get<H, ops::Lane<3>, METHOD>>,
                ];
                named_lanes(object).map(|_| choices[lane](operands))
            }
            None => {
                let (heap, class) = (&self.state.heap, self.state.class_of(object));
                let Inherited::At(place) = heap.find_inherited(class, name)? else {
                    return None;
                };
                let operands = Operands {
                    c: heap.epoch,
                    x: class.0.into(),
                    y: place.bits(),
                    ..operands
                };
                match place.get().as_getter() {
                    Some(_) => (!METHOD).then(|| choose::<ops::CallGetter<H>>(operands)),
                    None => Some(choose::<Get<H, ops::FromType, METHOD>>(operands)),
                }
            }
        }
    }

    /// Changing a metamethod invalidates caches, which only the full store sees to.
    pub fn ordinary_name(&self, key: StrConst) -> Option<Gc<Str>> {
        self.frame
            .name(key)
            .as_str()
            .filter(|name| !name.bytes().starts_with(b"__"))
    }

    pub fn set_field<H: Holder>(
        &mut self,
        object: Packed,
        holder: u16,
        key: StrConst,
        src: Src,
    ) -> Choice {
        let (source, is_constant) = self.source(src);
        let operands = Operands {
            b: holder,
            ..source
        };
        let Some(name) = self.ordinary_name(key) else {
            return self.generic();
        };
        let any = Operands {
            x: name.address() as u64,
            ..operands
        };
        let table = object.as_table().filter(|_| !self.is_settled);
        if let Some(c) = self.usual_slot(object, name).filter(|_| self.is_settled) {
            return with_flag!(CONSTANT = is_constant => choose::<ops::SetUsual<H, CONSTANT>>(Operands { c, ..any }));
        }
        with_flag!(CONSTANT = is_constant => table
            .and_then(|table| self.set_in_table::<H, CONSTANT>(table, name, operands))
            .unwrap_or_else(|| choose::<ops::SetAny<H, CONSTANT>>(any)))
    }

    fn set_in_table<H: Holder, const CONSTANT: bool>(
        &mut self,
        table: Gc<Table>,
        name: Gc<Str>,
        operands: Operands,
    ) -> Option<Choice> {
        let (heap, layout) = (&mut self.state.heap, table.layout());
        // Asking records that the class has no such metamethod, which the fast forms test.
        heap.metamethod(table.class.get(), Event::NewIndex);
        if table.is_read_only() || heap.declared_field(table, name.into()).is_some() {
            return None;
        }
        if let Some(slot) = heap.layouts.slot(layout, name) {
            return Some(choose::<ops::SetSlot<H, CONSTANT>>(Operands {
                c: slot as u32,
                x: layout.0.into(),
                ..operands
            }));
        }
        if let Some(position) = heap.live_entry(table, name) {
            return Some(choose::<ops::SetEntry<H, CONSTANT>>(Operands {
                c: position as u32,
                x: name.address() as u64,
                ..operands
            }));
        }
        let may_add = heap
            .indexes
            .classes
            .lacks(table.class.get(), Event::NewIndex);
        if !may_add || table.hash().is_some() || !heap.can_take_slot(table, name) {
            return None;
        }
        let (slot, next) = (
            heap.layouts.names(layout).len(),
            heap.layouts
                .transition(layout, name, heap.pages.new_mark)
                .ok()??,
        );
        let x = u64::from(layout.0) | u64::from(next.0) << 32;
        Some(choose::<ops::AddSlot<H, CONSTANT>>(Operands {
            c: slot as u32,
            x,
            ..operands
        }))
    }

    /// The operands of a key, in `c` or `x`, and whether it is a constant, which must be an integer.
    fn key(&self, key: Src, operands: Operands) -> Option<(Operands, bool)> {
        Some(match key {
            Src::Reg(reg) => (
                Operands {
                    c: Operands::offset(reg).into(),
                    ..operands
                },
                false,
            ),
            Src::Const(_) => (
                Operands {
                    x: self.frame.read(key).as_int()? as u64,
                    ..operands
                },
                true,
            ),
        })
    }

    /// Whether an access is to an item, or to the key after the last one.
    fn is_item(&self, object: Packed, key: Src) -> bool {
        let count = object.as_table().map_or(0, |table| table.items().len());
        self.frame
            .read(key)
            .as_int()
            .is_some_and(|key| item_index(key) <= count)
    }

    pub fn get_index(&self, operands: Operands, object: Packed, key: Src) -> Choice {
        let Some((operands, is_constant)) = self.key(key, operands) else {
            return self.generic();
        };
        if let Some(name) = self.frame.read(key).as_str() {
            let is_dictionary = object.as_table().is_some_and(|table| {
                table.layout() == LayoutId::EMPTY
                    || self.state.heap.live_entry(table, name).is_some()
            });
            let choice = if is_dictionary {
                choose::<ops::GetHinted>
            } else {
                choose::<ops::GetByString>
            };
            return choice(operands);
        }
        if let Some(array) = object.as_array() {
            return with_flag!(KEY = is_constant => self.get_element::<KEY>(array, operands));
        }
        with_flag!(KEY = is_constant => {
            if self.is_item(object, key) { choose::<ops::GetItem<KEY>>(operands) } else { choose::<ops::GetByKey<KEY>>(operands) }
        })
    }

    pub fn set_index(&self, table: Reg, key: Src, src: Src) -> Choice {
        let (source, is_constant) = self.source(src);
        let Some((operands, key_is_constant)) = self.key(
            key,
            Operands {
                b: Operands::offset(table),
                ..source
            },
        ) else {
            return self.generic();
        };
        let is_integer = self.frame.read(key).as_int().is_some();
        with_flag!(KEY = key_is_constant => with_flag!(CONSTANT = is_constant => {
            if let Some(array) = self.frame.get(table).as_array() {
                return self.set_element::<KEY, CONSTANT>(array, operands);
            }
            if self.frame.read(key).as_str().is_some() {
                return choose::<ops::SetHinted<CONSTANT>>(operands);
            }
            if is_integer { choose::<ops::SetItem<KEY, CONSTANT>>(operands) } else { choose::<ops::SetByKey<KEY, CONSTANT>>(operands) }
        }))
    }

    pub fn new_table(&mut self, dst: Reg, shape: Shape, items: u32) -> Choice {
        let proto = self.frame.closure.proto;
        if !self.is_settled {
            // The operands hold the table that it is learning from.
            return choose::<ops::LearnTable>(proto.running().code[self.frame.pc].operands());
        }
        let Ok(layout) = self.state.heap.shape_layout(proto, shape) else {
            return self.generic();
        };
        let (names, items, learnt) = (
            self.state.heap.layouts.names(layout).len(),
            items as usize,
            self.site.learnt,
        );
        let fits =
            |size: &TableSize| usize::from(size.slots) >= names && usize::from(size.items) >= items;
        let generous = TableSize::fitting(
            names.max(learnt.slots.into()),
            items.max(learnt.items.into()),
        );
        match [generous, TableSize::fitting(names, items)]
            .into_iter()
            .find(fits)
        {
            Some(size) => choose::<ops::NewTable>(Operands {
                b: size.slots.into(),
                c: size.items.into(),
                x: layout.0.into(),
                ..Operands::of(dst)
            }),
            None => self.generic(),
        }
    }

    pub fn init_list(&self, table: Reg, first: Reg, count: Count, offset: u32) -> Choice {
        let operands = Operands {
            c: Operands::offset(table).into(),
            x: offset.into(),
            ..Self::run(first, count)
        };
        with_flag!(OPEN = count == Count::Open => choose::<ops::InitList<OPEN>>(operands))
    }
}
