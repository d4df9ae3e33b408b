//! From a tree to a module, one function at a time.

use crate::allocate::Registers;
use crate::ast::Tree;
use crate::emit::Emitter;
use crate::error::Fault;
use crate::literal::Literals;
use crate::lower::{self, Scratch};
use crate::passes::Optimiser;
use crate::{Options, cost};
use perilune_bytecode::Module;

/// The stages, whose lists are reused from function to function.
#[derive(Default)]
pub struct Generator {
    scratch: Scratch,
    optimiser: Optimiser,
    registers: Registers,
    emitter: Emitter,
}

impl Generator {
    pub fn is_small(&self) -> bool {
        self.scratch.body.insts.capacity() <= 512
    }

    pub fn generate<'a>(
        &mut self,
        tree: &Tree<'a>,
        literals: &mut Literals<'a>,
        chunk_name: &[u8],
        options: &Options,
    ) -> Result<Module, Box<Fault>> {
        let mut chunk = lower::Chunk::new(options);
        let mut functions = Vec::with_capacity(1);
        let mut next = Some(tree.main);
        while let Some(function) = next {
            lower::lower(
                function,
                tree,
                literals,
                options,
                &mut chunk,
                &mut self.scratch,
            )?;
            let (body, level) = (&mut self.scratch.body, options.opt_level);
            self.optimiser.run(body, literals, level);
            self.registers.allocate(body, function)?;
            let emitted = self.emitter.emit(
                body,
                function,
                &self.registers,
                tree,
                literals,
                &mut chunk.tab,
            )?;
            chunk.tab.owe(cost::of_function(&emitted))?;
            next = chunk.queue.get(functions.len()).copied();
            functions.push(emitted);
        }
        chunk.tab.owe(chunk_name.len())?;
        chunk.tab.settle()?;
        Ok(Module {
            source: Some(chunk_name.into()),
            stamp: None,
            functions,
        })
    }
}
