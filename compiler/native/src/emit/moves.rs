//! Moves between registers, the stack and constants.

use super::{RegionEmitter, width_of};
use crate::Location;
use crate::allocate::Move;
use crate::ir::Bank;
use crate::target::{Assembler, Source};

impl<A: Assembler> RegionEmitter<'_, A> {
    fn scratch(bank: Bank, index: usize) -> Location {
        Location::Register(match bank {
            Bank::Int => A::REGISTERS.scratch[index],
            Bank::Float | Bank::Vector => A::REGISTERS.vector_scratch[index],
        })
    }

    pub(super) fn copy(&mut self, Move { bank, to, from }: Move) {
        let (stack, width) = (A::REGISTERS.stack, width_of(bank));
        match (to, from) {
            (Location::Register(to), Location::Stack(from)) => {
                self.asm.load(width, to, (stack, from.into()))
            }
            (Location::Register(to), Location::Constant(from)) if bank != Bank::Int => {
                self.asm.load_lanes(to, self.halves(from));
            }
            (Location::Register(to), _) => self.asm.copy(to, self.source(from)),
            (Location::Stack(to), Location::Register(from)) => {
                self.asm
                    .store(width, (stack, to.into()), Source::Register(from));
            }
            _ => {
                let between = Self::scratch(bank, 1);
                self.copy(Move {
                    bank,
                    to: between,
                    from,
                });
                self.copy(Move {
                    bank,
                    to,
                    from: between,
                });
            }
        }
    }

    pub(super) fn copy_int(&mut self, register: u8, from: Location) -> u8 {
        let (bank, to) = (Bank::Int, Location::Register(register));
        self.copy(Move { bank, to, from });
        register
    }

    /// Makes moves to different places as if all at once.
    pub(super) fn copy_all(&mut self, mut moves: Vec<Move>) {
        moves.retain(|it| it.to != it.from);
        while !moves.is_empty() {
            let is_safe = |candidate: &Move| moves.iter().all(|other| other.from != candidate.to);
            if let Some(index) = moves.iter().position(is_safe) {
                self.copy(moves.swap_remove(index));
                continue;
            }
            // Only cycles are left. A register may hold a float for one move and get a vector from another.
            let Move { bank, from, .. } = moves[0];
            let to = Self::scratch(bank, 0);
            self.copy(Move { bank, to, from });
            moves[0].from = to;
        }
    }
}
