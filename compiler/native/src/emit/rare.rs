//! The paths that seldom run, after a region's blocks.

use super::RegionEmitter;
use crate::Service;
use crate::ir::{Cond, IntOp, Width};
use crate::kinds::{FIRST_OBJECT_TAG, FIRST_REFERENCE_TAG, NIL_TAG};
use crate::layout::{MARK, table};
use crate::target::{Assembler, Label, Source};

#[derive(Clone, Copy)]
pub enum Rare {
    Exit(u32),
    Refuel {
        back: Label,
        exit: Label,
    },
    Refill {
        bytes: u16,
        again: Label,
        exit: Label,
    },
    Shade {
        container: u8,
        tag: Source,
        bits: u8,
        back: Label,
    },
    Watch {
        container: u8,
        place: (u8, i32),
        back: Label,
    },
    Length {
        to: u8,
        table: u8,
        labels: [Label; 5],
    },
}

impl<A: Assembler> RegionEmitter<'_, A> {
    pub(super) fn add_rare(&mut self, rare: Rare) -> Label {
        let label = self.label();
        self.rare.push((label, rare));
        label
    }

    pub(super) fn rare_paths(&mut self) {
        let (leave, argument) = (self.label(), A::REGISTERS.scratch[0]);
        let mut paths = std::mem::take(&mut self.rare);
        paths.sort_by_key(|it| matches!(it.1, Rare::Exit(_)));
        for (label, rare) in paths {
            self.bind(label);
            let last = match rare {
                Rare::Exit(number) => {
                    self.asm.copy(argument, Source::Int(number.into()));
                    leave
                }
                Rare::Refuel { back, exit } => {
                    self.serve(Service::Refuel, self.graph.skips_tables.into());
                    self.asm.branch(Cond::Ne, argument, Source::Int(0), back);
                    exit
                }
                Rare::Refill { bytes, again, exit } => {
                    self.asm.copy(argument, Source::Int(bytes.into()));
                    self.serve(Service::Refill, 0);
                    self.asm.branch(Cond::Ne, argument, Source::Int(0), again);
                    exit
                }
                Rare::Shade {
                    container,
                    tag,
                    bits,
                    back,
                } => self.shade(container, tag, bits, back),
                Rare::Watch {
                    container,
                    place: (base, offset),
                    back,
                } => {
                    self.asm
                        .int(IntOp::Add, argument, base, Source::Int(offset.into()));
                    self.serve(Service::Watch, container.into());
                    back
                }
                Rare::Length { to, table, labels } => self.other_lengths(to, table, labels),
            };
            self.asm.jump(last);
        }
        self.bind(leave);
        self.serve(Service::Exit, self.request.number);
        self.asm.copy(
            argument,
            Source::Int(self.request.runtime.helpers.resume as i64),
        );
        self.leave();
    }

    /// Branches if the object's mark has any of the bits at this offset of the VM, which stay in the second scratch register.
    pub(super) fn branch_on_mark(&mut self, object: u8, offset: i32, to: Label) {
        let [mark, bits] = A::REGISTERS.scratch;
        self.asm.load(Width::U8, mark, (object, MARK));
        self.asm.load(Width::U8, bits, (A::REGISTERS.state, offset));
        self.asm
            .branch(Cond::Overlaps, mark, Source::Register(bits), to);
    }

    /// The second scratch register has the current colour.
    fn shade(&mut self, container: u8, tag: Source, bits: u8, back: Label) -> Label {
        let ([argument, mark], call) = (A::REGISTERS.scratch, self.label());
        let (service, detail) = match tag {
            Source::Register(tag) => {
                self.asm
                    .branch(Cond::Gt, tag, Source::Int(FIRST_OBJECT_TAG), back);
                self.asm
                    .branch(Cond::Le, tag, Source::Int(FIRST_REFERENCE_TAG), call);
                (Service::StoreValue, u32::from(tag))
            }
            Source::Int(_) => (Service::StoreObject, 0),
        };
        self.asm.load(Width::U8, argument, (bits, MARK));
        self.asm
            .branch(Cond::Overlaps, argument, Source::Register(mark), back);
        self.bind(call);
        self.asm.copy(argument, Source::Register(bits));
        self.serve(service, u32::from(container) | detail << 8);
        back
    }

    /// `to` has the last border. For `full` the scratch registers have the count and the items, and for
    /// `grown` and `shrunk` the first has the address of the item after that border.
    fn other_lengths(
        &mut self,
        to: u8,
        table: u8,
        [search, full, grown, shrunk, done]: [Label; 5],
    ) -> Label {
        let ([end, items], nil, found) = (A::REGISTERS.scratch, Source::Int(NIL_TAG), self.label());
        self.asm.copy(end, Source::Register(table));
        self.serve(Service::Length, 0);
        self.asm.copy(to, Source::Register(end));
        self.asm.jump(done);

        self.bind(full);
        self.asm.branch(Cond::Ne, to, Source::Register(end), search);
        self.asm.branch(Cond::Eq, to, Source::Int(0), done);
        self.asm.int(IntOp::Shl, end, end, Source::Int(4));
        self.asm.int(IntOp::Add, end, end, Source::Register(items));
        self.asm
            .branch_on_memory(Cond::Ne, Width::I64, (end, -8), nil, done);
        self.asm.jump(search);

        // The last item is nil, so the next one exists.
        self.bind(grown);
        self.asm
            .branch_on_memory(Cond::Ne, Width::I64, (end, 24), nil, search);
        self.asm.int(IntOp::Add, to, to, Source::Int(1));
        self.asm.jump(found);

        self.bind(shrunk);
        self.asm.int(IntOp::Add, to, to, Source::Int(-1));
        self.asm.branch(Cond::Eq, to, Source::Int(0), found);
        self.asm
            .branch_on_memory(Cond::Eq, Width::I64, (end, -24), nil, search);
        self.bind(found);
        self.asm
            .store(Width::U32, (table, table::BORDER), Source::Register(to));
        done
    }
}
