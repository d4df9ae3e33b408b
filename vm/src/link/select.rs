//! Choosing the plan of an instruction.

use std::cell::Cell;

use perilune_bytecode::{BinaryOp, Instr, Reg, Src, Type, TypeKind};

use crate::dispatch;
use crate::exec::Activation;
use crate::object::{Form, Gc, Plan, Product, Proto, Seen, Site, Unpacked};
use crate::state::State;

/// What a wrong guess adds to a site's misses. One that was right until a class changed adds 1.
const MISS: u8 = 8;
/// With this many, an instruction gets a plan that never brings it back.
const SETTLED: u8 = 6 * MISS;

/// An instruction that is about to run, with its operands in place.
pub(super) struct Selector<'a> {
    pub state: &'a mut State,
    pub frame: Activation,
    pub site: Site,
    /// Guesses have failed too often.
    pub is_settled: bool,
}

impl State {
    /// Gives the current instruction the plan that suits the values that it has now.
    #[inline(never)]
    pub fn specialise(&mut self) {
        let frame = Activation::current(self);
        let (proto, pc) = (frame.closure.proto, frame.pc);
        // Code that runs once is not worth the trouble, and a first pass is often unlike the rest.
        if dispatch::note_first_run(&proto, pc) {
            return;
        }
        let Some(mut site) = self.site_of(proto, pc) else {
            return;
        };
        site.misses = site
            .misses
            .saturating_add(if self.heap.is_stale(site.plan) {
                1
            } else {
                MISS
            });
        let mut selector = Selector {
            state: self,
            frame,
            site,
            is_settled: site.misses >= SETTLED,
        };
        site = Site {
            plan: selector.select(),
            ..selector.site
        };
        let heap = &mut self.machine.heap;
        if heap.marker.is_marking() {
            site.plan
                .layouts()
                .into_iter()
                .for_each(|layout| heap.marker.shade_layout(&heap.layouts, layout));
        }
        dispatch::install(proto, pc, site, self.host.dispatch);
    }

    /// `None` if there is no memory for the function's sites.
    fn site_of(&self, proto: Gc<Proto>, pc: usize) -> Option<Site> {
        self.heap.make_sites(proto, Form::unspecialised()).ok()?;
        proto.site(pc).map(Cell::get)
    }
}

impl Selector<'_> {
    /// For operands that have no fast form now, but may have one next time.
    fn undecided(&self) -> Plan {
        if self.is_settled {
            Plan::Generic
        } else {
            Plan::Unseen
        }
    }

    fn select(&mut self) -> Plan {
        let frame = self.frame;
        let upvalue = |index| frame.upvalue(index).place().get();
        match frame.instr() {
            Instr::GetUpField { table, key, .. } | Instr::GetUpSlot { table, key, .. } => {
                self.get_field(upvalue(table), key, false)
            }
            Instr::GetField { table, key, .. } | Instr::GetSlot { table, key, .. } => {
                self.get_field(frame.get(table), key, false)
            }
            Instr::GetMethod { object, key, .. } => self.get_field(frame.get(object), key, true),
            Instr::SetUpField { table, key, .. } | Instr::SetUpSlot { table, key, .. } => {
                self.set_field(upvalue(table), key)
            }
            Instr::SetField { table, key, .. } | Instr::SetSlot { table, key, .. } => {
                self.set_field(frame.get(table), key)
            }
            Instr::GetIndex { table, key, .. } => {
                Plan::Key(self.get_index(frame.get(table), frame.read(key)))
            }
            Instr::SetIndex { table, key, .. } => {
                Plan::Key(self.set_index(frame.get(table), frame.read(key)))
            }
            Instr::NewTable { shape, items, .. } => self.new_table(shape, items),
            Instr::Binary {
                op: BinaryOp::Mul,
                lhs,
                rhs,
                ..
            } if let Some(product) = self.product(lhs, rhs) => Plan::Product(product),
            Instr::Binary { lhs, rhs, .. }
            | Instr::Compare { lhs, rhs, .. }
            | Instr::JumpCompare { lhs, rhs, .. } => Plan::Operands(self.seen(lhs), self.seen(rhs)),
            Instr::Call { func, args, .. } | Instr::TailCall { func, args, .. } => {
                Plan::Call(self.call(frame.get(func), args))
            }
            Instr::ForLoop { base, .. } => match frame.get(Reg(base.0 + 2)).as_int() {
                Some(step @ (1 | -1)) => Plan::CountByOne { is_up: step > 0 },
                _ => Plan::Plain,
            },
            Instr::IterCall { base, .. } => {
                self.iterate(frame.get(base), frame.get(Reg(base.0 + 1)))
            }
            Instr::Closure { child, .. } => {
                let child = self.state.heap.child_proto(frame.closure.proto, child);
                child.map_or(self.undecided(), Plan::Child)
            }
            Instr::GetPrescribed { decl, .. } => {
                let record = self.state.prescribed_record(frame, decl).ok();
                record
                    .and_then(|record| record.as_table())
                    .map_or(self.undecided(), Plan::Prescribed)
            }
            Instr::CheckType {
                reg, ty, record, ..
            } => self.check_type(reg, ty, record),
            _ => Plan::Plain,
        }
    }

    fn seen(&self, src: Src) -> Seen {
        let value = self.frame.read(src);
        match src {
            Src::Const(_) if value.as_int().is_some() => Seen::IntConstant,
            Src::Const(_) if value.as_float().is_some() => Seen::FloatConstant,
            Src::Const(_) => Seen::OtherConstant,
            Src::Reg(_) if self.is_settled => Seen::Other,
            Src::Reg(_) if value.as_int().is_some() => Seen::Int,
            Src::Reg(_) if value.as_float().is_some() => Seen::Float,
            Src::Reg(_) if value.as_vec3().is_some() => Seen::Vec3,
            Src::Reg(_) => Seen::Other,
        }
    }

    fn product(&self, lhs: Src, rhs: Src) -> Option<Product> {
        use Unpacked::{Mat3, Mat4, Quat, Vec3, Vec4};
        let (Src::Reg(lhs), Src::Reg(rhs), false) = (lhs, rhs, self.is_settled) else {
            return None;
        };
        Some(
            match (self.frame.get(lhs).unpack(), self.frame.get(rhs).unpack()) {
                (Quat(_), Quat(_)) => Product::Quats,
                (Mat3(_), Mat3(_)) => Product::Mat3s,
                (Mat4(_), Mat4(_)) => Product::Mat4s,
                (Quat(_), Vec3(_)) => Product::QuatAndVec3,
                (Mat3(_), Vec3(_)) => Product::Mat3AndVec3,
                (Mat4(_), Vec4(_)) => Product::Mat4AndVec4,
                _ => return None,
            },
        )
    }

    fn check_type(&self, reg: Reg, ty: Type, record: Src) -> Plan {
        if ty.kind == TypeKind::Record && !ty.is_array() {
            return Plan::Plain;
        }
        match self
            .state
            .heap
            .admit(self.frame.value_type(ty, record), self.frame.get(reg))
        {
            Some(sample) if !ty.is_array() && !sample.is_nil() => Plan::Like(sample),

            _ => self.undecided(),
        }
    }
}
