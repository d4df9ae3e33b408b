//! Making prototypes, and what their constructors make.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;

use perilune_bytecode::{Capture, Child, Constant, Shape, Verified};

use super::{Heap, Layouts, Marker};
use crate::object::{
    Charge, Closure, Code, Form, Gc, Handler, HeapVec, Holds, LayoutId, Linked, Operands,
    OutOfMemory, Packed, Place, Proto, Site, SlotsSeen, Table, TableSize, Thread, remembered_table,
};
use crate::steps::STEP_LENGTH;

/// A constructor learns no longer a list than this, since most of its tables may be shorter.
const MAX_LEARNT_ITEMS: usize = 8;

/// An id is reused once its layout is freed, so a guard keeps the layouts that it compares.
pub fn shade_layouts(marker: &mut Marker, layouts: &Layouts, operands: Operands) {
    for id in [operands.x as u32, (operands.x >> 32) as u32] {
        marker.shade_layout(layouts, LayoutId(id));
    }
}

impl Heap {
    fn new_proto(
        &mut self,
        module: &Arc<Verified>,
        index: u32,
        charge: Rc<Charge>,
    ) -> Result<Gc<Proto>, OutOfMemory> {
        let function = &module.functions[index as usize];
        let size = function.code.len() + usize::from(function.registers) / 2;
        // An error searches the locals, of which edited code may have any number.
        let surplus_locals = function.debug.locals.len().saturating_sub(4 * size);
        self.prepare(size_of::<Proto>())?.new_proto(|object| Proto {
            object,
            params: function.params,
            registers: function.registers,
            upvalue_count: function.captures.len() as u16,
            is_vararg: function.is_vararg,
            index,
            charge,
            steps: (1 + (size + surplus_locals) / STEP_LENGTH) as u32,
            module: module.clone(),
            known_records: Place::new(Packed::NIL),
            linked: OnceCell::new(),
            profiled: Cell::default(),
            owner: OnceCell::new(),
        })
    }

    pub fn entry_proto(&mut self, module: &Arc<Verified>) -> Result<Gc<Proto>, OutOfMemory> {
        let bytes = module.footprint();
        self.new_proto(module, 0, Rc::new(Charge::new(self.allocator(), bytes)?))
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
        if let Some(owner) = parent.owner.get() {
            proto.owner.get_or_init(|| owner.clone());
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
    pub fn link(
        &mut self,
        proto: Gc<Proto>,
        form: &'static Form,
        handler: Handler,
    ) -> Result<(), OutOfMemory> {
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
            sites: self.filled(
                length,
                Cell::new(Site {
                    form,
                    misses: 0,
                    learnt: TableSize::default(),
                    slots: SlotsSeen::None,
                }),
            )?,
            constants,
            children: self.filled(function.children.len(), Cell::default())?,
            shapes: self.filled(function.shapes.len(), Cell::default())?,
        };
        proto.linked.get_or_init(|| linked);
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
        let layout = self.shape_layout(proto, shape)?;
        let linked = proto.running();
        let learnt = linked.sites[pc].get().learnt;
        self.new_table(layout, learnt.slots.into(), items.max(learnt.items.into()))
            .inspect(|&table| {
                self.learn(linked, pc, table);
            })
    }

    /// A learning constructor remembers its last table, and looks at it the next time.
    fn learn(&self, linked: &Linked, pc: usize, table: Gc<Table>) {
        let (mut site, code) = (linked.sites[pc].get(), &linked.code[pc]);
        if site.form.holds != Holds::Epoch || self.epochs_are_spent() {
            return;
        }
        if let Some(last) = remembered_table(code.operands(), self.epoch) {
            let slots = self
                .layouts
                .names(last.layout())
                .len()
                .max(site.learnt.slots.into());
            let items = last
                .items()
                .len()
                .min(MAX_LEARNT_ITEMS)
                .max(site.learnt.items.into());
            site.learnt = TableSize::fitting(slots, items);
            linked.sites[pc].set(site);
        }
        code.operands.set(Operands {
            c: self.epoch,
            x: table.address() as u64,
            ..Operands::default()
        });
    }
}

impl Proto {
    /// Marks what the linked form refers to, and returns the work done.
    pub fn trace(&self, marker: &mut Marker, layouts: &Layouts, forget_epochs: bool) -> usize {
        marker.shade(self.known_records.get());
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
        for (site, code) in linked.sites.iter().zip(&linked.code) {
            match site.get().form.holds {
                Holds::Layouts => shade_layouts(marker, layouts, code.operands()),
                // No epoch is zero.
                Holds::Epoch if forget_epochs => code.operands.set(Operands {
                    c: 0,
                    ..code.operands()
                }),
                _ => {}
            }
        }
        linked.constants.len() + linked.code.len() / 2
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
