//! From bytecode and what it has seen to SSA form, one region at a time.
//!
//! A region runs from an entry until it leaves for a handler: at a call that is not inlined, a return,
//! or an instruction that it has no code for. Building one is running the bytecode on symbolic values.
//! Each instruction first makes its guards, which leave with the state before it, and then its changes.

mod arithmetic;
mod arrays;
mod calls;
mod choice;
mod compare;
mod fields;
mod fold;
mod guards;
mod instructions;
mod items;
mod leaving;
mod library;
mod lookups;
mod loops;
mod memory;
mod merge;
mod path;
mod returns;
mod sinking;
mod types;
mod values;
mod vectors;
mod walk;

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use perilune_bytecode::Verified;

use self::fold::{Key, Known};
use self::path::Path;
use self::values::Val;
use self::walk::Scope;
use crate::flow::Flow;
use crate::ir::{Bank, Block, Graph, Op, Value};
use crate::variables::Variables;
use crate::{Request, Runtime, Seen};

/// A unit gets no further region once it has this many instructions.
const MAX_UNIT_SIZE: usize = 40_000;
const MAX_REGIONS: usize = 2000;

/// Why building a path has stopped before the end of its instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    /// Nothing is left of the path.
    Ended,
    /// This way of doing the instruction does not suit its operands.
    Unsuited,
    /// Its handler is to run it.
    HandOver,
    /// An inlined function is too large for the region.
    Refused,
}

type Built<T = ()> = Result<T, Stop>;

/// What the regions of a unit share.
pub struct Batch<'a> {
    request: &'a Request,
    flows: Vec<Option<Rc<Flow>>>,
    variables: HashMap<*const Verified, Variables<'a>>,
    waiting: VecDeque<u32>,
    /// Those that have a region, or are to get one.
    entries: HashSet<u32>,
    /// For each instruction of the first function, how many regions have it.
    copies: Vec<u8>,
    /// The starts of loops that leave for a handler in every pass.
    flat_loops: HashSet<u32>,
    /// The functions that have turned out not to be worth inlining.
    refused: HashSet<u32>,
    pub assumed: HashSet<u64>,
    pub inlined: HashSet<u32>,
    /// Numbers the names of fields, by their addresses.
    names: HashMap<u64, usize>,
    size: usize,
    regions: usize,
}

impl<'a> Batch<'a> {
    pub fn new(request: &'a Request) -> Batch<'a> {
        Batch {
            request,
            flows: vec![None; request.functions.len()],
            variables: HashMap::new(),
            waiting: request.entries.iter().copied().collect(),
            entries: request.entries.iter().copied().collect(),
            copies: vec![0; request.functions[0].sites.len()],
            flat_loops: HashSet::new(),
            refused: HashSet::new(),
            assumed: HashSet::new(),
            inlined: HashSet::new(),
            names: HashMap::new(),
            size: 0,
            regions: 0,
        }
    }

    /// The next region that does any work, with its entry.
    pub fn next_region(&mut self) -> Option<(u32, Graph)> {
        if self.regions == 0 && self.flow(0).is_too_deep() {
            return None;
        }
        while self.size < MAX_UNIT_SIZE && self.regions < MAX_REGIONS {
            let (entry, flat_loops) = (self.waiting.pop_front()?, self.flat_loops.len());
            let mut builder = Builder::new(self, entry);
            builder.build_region();
            let Builder {
                graph,
                wanted,
                mut visited,
                work,
                ..
            } = builder;
            self.size += graph.insts.len();
            if self.flat_loops.len() > flat_loops {
                self.waiting.push_front(entry);
                continue;
            }
            visited.sort_unstable();
            visited.dedup();
            for pc in visited {
                self.copies[pc as usize] = self.copies[pc as usize].saturating_add(1);
            }
            let new = wanted.into_iter().filter(|&pc| self.entries.insert(pc));
            self.waiting.extend(new);
            if work > 0 {
                self.regions += 1;
                return Some((entry, graph));
            }
        }
        None
    }

    fn flow(&mut self, function: u32) -> Rc<Flow> {
        let given = &self.request.functions[function as usize];
        let make = || Rc::new(Flow::new(given.stored(), &given.module.functions));
        self.flows[function as usize]
            .get_or_insert_with(make)
            .clone()
    }

    fn is_fixed(&mut self, function: u32, upvalue: u16) -> bool {
        let function = &self.request.functions[function as usize];
        (self.variables.entry(Arc::as_ptr(&function.module)))
            .or_insert_with(|| Variables::new(&function.module.functions))
            .is_fixed(function.index, upvalue)
    }
}

struct Builder<'a, 'b> {
    batch: &'b mut Batch<'a>,
    request: &'a Request,
    runtime: &'a Runtime,
    entry: u32,
    graph: Graph,
    /// Whether each block has its place in the order.
    is_placed: Vec<bool>,
    path: Path,
    /// The functions being built, from the region's own to the innermost inlined one.
    scopes: Vec<Scope>,
    /// For each attempt under way, the paths on which it has failed.
    failures: Vec<Vec<Path>>,
    constants: HashMap<(Op, Bank), Value>,
    known: HashMap<Key, Known>,
    /// The values that places are known to hold, by their address and the version of their memory.
    places: HashMap<(Value, i32, u32), (Val, Block)>,
    tables: HashMap<Vec<u64>, u32>,
    /// The text of each string constant that has been read.
    texts: HashMap<u64, &'a [u8]>,
    /// The last number that has been given to a version of memory or a table.
    serial: u32,
    /// The values and the frames that inlined calls need.
    room: (u32, u32),
    uses_closure: bool,
    /// The unmade tables that have been of any use.
    read_tables: HashSet<u32>,
    /// What the instruction has seen that ends the region's own frame.
    return_site: Option<Seen>,
    /// Strings that are known to be short.
    short_strings: HashSet<Value>,
    /// The entries that the region leaves for.
    wanted: Vec<u32>,
    /// The instructions of the first function that it has.
    visited: Vec<u32>,
    /// How many it finishes, on one path or another.
    work: usize,
    /// The shares of the paths that have left for a cell from the innermost scope.
    left: f32,
    /// How likely the next test is to hold.
    odds: Option<f32>,
}
