//! Making prototypes, and what their constructors make.

use std::cell::{Cell, OnceCell};

use std::sync::Arc;

use perilune_bytecode::{Capture, Child, Constant, Shape, Verified};

use super::{Heap, Layouts, Marker};
use crate::object::{
    Charge, Closure, Code, Form, Gc, Handler, HeapVec, LayoutId, Linked, OutOfMemory, Packed,
    Place, Plan, Proto, Site, SlotsSeen, Table, TableSize, Thread,
};
use crate::steps;

/// A constructor learns no longer a list than this, since most of its tables may be shorter.
const MAX_LEARNT_ITEMS: usize = 8;

impl Heap {
    pub fn new_proto(
        &mut self,
        module: &Arc<Verified>,
        index: u32,
        charge: Charge,
    ) -> Result<Gc<Proto>, OutOfMemory> {
        let function = &module.functions[index as usize];
        let proto = self.prepare(size_of::<Proto>())?.new_proto(|object| Proto {
            object,
            params: function.params,
            registers: function.registers,
            upvalue_count: function.captures.len() as u16,
            is_vararg: function.is_vararg,
            index,
            charge,
            steps: steps::call(function, &module.functions),
            module: module.clone(),
            known_records: Place::new(Packed::NIL),
            linked: OnceCell::new(),
            profiled: Cell::default(),
            edition: OnceCell::new(),
        });
        self.listed(proto)
    }

    pub fn entry_proto(&mut self, module: &Arc<Verified>) -> Result<Gc<Proto>, OutOfMemory> {
        let bytes = module.footprint();
        self.new_proto(module, 0, Charge::new(self.allocator(), bytes)?)
    }

    pub fn child_proto(
        &mut self,
        parent: Gc<Proto>,
        Child(child): Child,
    ) -> Result<Gc<Proto>, OutOfMemory> {
        let slot = &parent.running().children[child as usize];
        if let Some(known) = slot.get() {
            return Ok(known);
        }
        let proto = self.new_proto(
            &parent.module,
            parent.function().children[child as usize],
            parent.charge.clone(),
        )?;
        if let Some(edition) = parent.edition.get() {
            proto.edition.get_or_init(|| edition.clone());
        }
        if self.marker.has_reached(parent) {
            self.marker.shade_object(proto);
        }
        slot.set(Some(proto));
        Ok(proto)
    }

    fn filled<T: Clone>(&self, count: usize, item: T) -> Result<HeapVec<T>, OutOfMemory> {
        let mut list = self.allocator().vec(count)?;
        list.resize(count, item);
        Ok(list)
    }

    /// Gives a function its linked form, with every instruction unspecialised.
    pub fn link(&mut self, proto: Gc<Proto>, handler: Handler) -> Result<(), OutOfMemory> {
        let function = proto.function();
        let mut constants = self.allocator().vec(function.constants.len())?;
        for constant in &function.constants {
            let value = match constant {
                Constant::Nil => Packed::NIL,
                Constant::Bool(value) => Packed::bool(*value),
                Constant::Int(value) => Packed::int(*value),
                Constant::Float(value) => Packed::float(*value),
                Constant::Str(text) => self.intern(text)?.into(),
            };
            self.marker.barrier(proto, value);
            constants.push(Place::new(value));
        }
        let length = function.code.len();
        let linked = Linked {
            code: self.filled(
                length,
                Code {
                    handler: Cell::new(handler),
                    operands: Cell::default(),
                },
            )?,
            sites: OnceCell::new(),
            constants,
            children: self.filled(function.children.len(), Cell::default())?,
            shapes: self.filled(function.shapes.len(), Cell::default())?,
        };
        proto.linked.get_or_init(|| linked);
        Ok(())
    }

    /// Gives a linked function its sites, all with this form, unless it has them.
    pub fn make_sites(&self, proto: Gc<Proto>, form: &'static Form) -> Result<(), OutOfMemory> {
        let linked = proto.running();
        if linked.sites.get().is_none() {
            let unseen = Site {
                plan: Plan::Unseen,
                form,
                overlay: None,
                misses: 0,
                slots: SlotsSeen::None,
            };
            let sites = self.filled(linked.code.len(), Cell::new(unseen))?;
            linked.sites.get_or_init(|| sites);
        }
        Ok(())
    }

    pub fn shape_layout(
        &mut self,
        proto: Gc<Proto>,
        Shape(shape): Shape,
    ) -> Result<LayoutId, OutOfMemory> {
        let slot = &proto.running().shapes[shape as usize];
        if let Some(known) = slot.get() {
            return Ok(known);
        }
        let names = proto.function().shapes[shape as usize]
            .iter()
            .filter_map(|name| proto.constant(name.0).as_str());
        let layout = self
            .layouts
            .for_names(&names.collect::<Vec<_>>(), self.pages.new_mark)?;
        if self.marker.is_marking() {
            self.marker.shade_layout(&self.layouts, layout);
        }
        slot.set(Some(layout));
        Ok(layout)
    }

    /// A table for the constructor at `pc`, which meanwhile learns how large its tables get.
    pub fn construct(
        &mut self,
        proto: Gc<Proto>,
        pc: usize,
        shape: Shape,
        items: usize,
    ) -> Result<Gc<Table>, OutOfMemory> {
        let (layout, plan) = (self.shape_layout(proto, shape)?, proto.plan(pc));
        let size = match plan {
            Plan::Learning {
                size,
                last: Some((last, markings)),
            } if markings == self.markings => {
                let slots = self.layouts.names(last.layout()).len();
                let items = last.items().len().min(MAX_LEARNT_ITEMS);
                TableSize::fitting(slots.max(size.slots.into()), items.max(size.items.into()))
            }
            Plan::Learning { size, .. } | Plan::Table { size, .. } => size,
            _ => TableSize::default(),
        };
        let table = self.new_roomy_table(
            layout,
            size.slots.into(),
            items,
            items.max(size.items.into()),
        )?;
        if let (Plan::Learning { .. }, Some(site)) = (plan, proto.site(pc)) {
            let plan = Plan::Learning {
                size,
                last: Some((table, self.markings)),
            };
            site.update(|site| Site { plan, ..site });
        }
        Ok(table)
    }
}

impl Proto {
    /// Marks what the linked form refers to, and returns the work done.
    pub fn trace(&self, marker: &mut Marker, layouts: &Layouts) -> usize {
        marker.shade(self.known_records.get());
        marker.live_bytes += size_of::<Proto>() + size_of_val(&self.function().code[..]);
        let Some(linked) = self.linked() else {
            return 0;
        };
        linked
            .constants
            .iter()
            .for_each(|constant| marker.shade(constant.get()));
        linked
            .children
            .iter()
            .filter_map(Cell::get)
            .for_each(|child| marker.shade_object(child));
        linked
            .shapes
            .iter()
            .filter_map(Cell::get)
            .for_each(|layout| marker.shade_layout(layouts, layout));
        marker.live_bytes += size_of_val(&linked.code[..]);
        linked.constants.len()
    }

    /// The same for the layouts that its sites have cached.
    pub fn trace_sites(&self, marker: &mut Marker, layouts: &Layouts) -> usize {
        let sites = self
            .linked()
            .and_then(|linked| linked.sites.get())
            .map_or(&[][..], |sites| sites);
        for layout in sites
            .iter()
            .flat_map(|site| site.get().plan.layouts())
            .filter(|&layout| layout != LayoutId::EMPTY)
        {
            marker.shade_layout(layouts, layout);
        }
        marker.live_bytes += size_of_val(sites);
        sites.len() / 2
    }
}

impl Heap {
    /// A closure of `child`, made by `parent` running at `base` of the thread.
    #[inline(never)]
    pub fn instantiate_child(
        &mut self,
        child: Gc<Proto>,
        parent: Gc<Closure>,
        thread: Gc<Thread>,
        base: usize,
    ) -> Result<Gc<Closure>, OutOfMemory> {
        let captures = &child.function().captures;
        self.new_closure(child, |heap, index| match captures[index] {
            Capture::Register(reg) => heap.capture(&thread.stack, base + usize::from(reg.0)),
            Capture::Upvalue(upvalue) => parent.upvalue(upvalue.0.into()).ok_or(OutOfMemory),
        })
    }
}
