//! Installing units, and dropping them when what they count on has gone.

use perilune_native::{Request, Unit};

use super::Jit;
use super::feedback::Function;
use super::memory::Executable;
use super::request::Grounds;
use super::worker::Worker;
use crate::heap::Heap;
use crate::object::{Gc, Proto, Trust, Upvalue};
use crate::state::{Dispatch, NativeCode, State};

/// What asking for a unit and installing it cost, as so much more code.
const BYTES_OF_UPKEEP: usize = 1500;

pub struct Installed {
    pub grounds: Grounds,
    pub unit: Unit,
    /// `None` while it is being compiled.
    pub code: Option<Executable>,
    pub is_eager: bool,
    /// For each exit, how often it has been taken lately, and the time of the first of those.
    pub hits: Vec<(u32, u64)>,
    pub all_hits: usize,
    /// How often an exit has had its functions watched again.
    pub rewatches: u8,
    bytes: usize,
}

impl Jit {
    pub(super) fn function(&mut self, proto: Gc<Proto>) -> &mut Function {
        self.functions.entry(proto.address()).or_insert_with(|| {
            self.bytes += size_of::<Function>();
            Function::new(proto)
        })
    }

    /// Whether it may have laid anything over a cell.
    pub fn is_in_use(&self) -> bool {
        self.functions.values().any(|it| !it.sites.is_empty())
    }

    /// Takes a unit's regions off their cells, and frees it.
    pub(super) fn drop_unit(&mut self, number: u32, dispatch: Dispatch) {
        let Some(installed) = self.units.remove(&number) else {
            return;
        };
        self.bytes -= installed.bytes;
        let Some(function) = self
            .functions
            .get_mut(&installed.grounds.functions[0].0.address())
        else {
            return;
        };
        function.next_unit.take_if(|it| *it == number);
        if function.unit.take_if(|it| *it == number).is_some() {
            std::mem::take(&mut function.regions)
                .keys()
                .for_each(|&pc| function.cover(pc, dispatch));
        }
    }

    /// Marks what an exit is holding, and once in a cycle the layouts that are kept.
    pub fn mark(&mut self, heap: &mut Heap) {
        self.leaving.mark(heap);
        if self.marked_for.replace(heap.markings) != Some(heap.markings) {
            let of_units = self.units.values().map(|it| &it.grounds.layouts);
            of_units
                .chain(self.functions.values().map(|it| &it.layouts))
                .for_each(|it| it.mark(heap));
        }
    }

    /// For the end of marking, when the dead have yet to be swept.
    pub fn forget_dead(&mut self, heap: &Heap, mark: u8, dispatch: Dispatch) {
        let mut doomed = Vec::new();
        for (&number, Installed { grounds, .. }) in &mut self.units {
            if grounds
                .objects
                .iter()
                .any(|object| !object.has_colour(mark))
                || grounds.layouts.drop_freed(heap)
            {
                doomed.push(number);
            }
            for (_, held) in &mut grounds.held {
                held.take_if(|object| !object.has_colour(mark));
            }
        }
        doomed
            .into_iter()
            .for_each(|number| self.drop_unit(number, dispatch));
        self.pool.recount();
        self.functions.retain(|_, function| {
            let is_alive = function.proto.erase().has_colour(mark);
            match is_alive {
                true => function.forget_dead(heap, mark, dispatch),
                false => self.bytes -= function.bytes,
            }
            is_alive
        });
    }
}

impl State {
    pub fn set_native_code(&mut self, mode: NativeCode) {
        self.forget_machine_code();
        self.host.jit.mode = if super::runtime::is_supported() {
            mode
        } else {
            NativeCode::Off
        };
    }

    /// Drops all machine code and all feedback. What is still hot is compiled again. This comes
    /// before anything else is laid over a cell.
    pub fn forget_machine_code(&mut self) {
        let (jit, dispatch) = (&mut self.host.jit, self.host.dispatch);
        let numbers: Vec<u32> = jit.units.keys().copied().collect();
        numbers
            .into_iter()
            .for_each(|number| jit.drop_unit(number, dispatch));
        jit.functions
            .drain()
            .for_each(|(_, mut function)| function.watch(0, dispatch));
        (jit.bytes, jit.marked_for) = (0, None);
        jit.pool.recount();
    }

    /// Has all machine code tell a census of its stores from now on.
    pub fn watch_machine_code(&mut self) {
        if !std::mem::replace(&mut self.host.jit.is_watched, true) {
            self.forget_machine_code();
        }
    }

    /// Takes every overlay off, for cells that a snapshot has brought back.
    pub fn uncover_cells(&mut self) {
        for proto in self.heap.protos() {
            let sites = (0..).map_while(|pc| Some((pc, proto.site(pc)?.get())));
            for (pc, _) in sites.filter(|(_, site)| site.overlay.is_some()) {
                crate::dispatch::lay_over(proto, pc, None, self.host.dispatch);
            }
        }
    }

    /// For an upvalue that is about to be changed or shared by other means than its program's instructions.
    pub fn distrust_upvalue(&mut self, upvalue: Gc<Upvalue>) {
        if upvalue.trust.replace(Trust::Lost) == Trust::Given {
            let (jit, address) = (&mut self.host.jit, upvalue.address());
            let has_it = |installed: &Installed| {
                let closures = installed
                    .grounds
                    .objects
                    .iter()
                    .filter_map(|object| object.as_closure());
                closures.into_iter().any(|closure| {
                    closure
                        .upvalues()
                        .iter()
                        .any(|it| it.get().map(Gc::address) == Some(address))
                })
            };
            let doomed: Vec<u32> = jit
                .units
                .iter()
                .filter(|it| has_it(it.1))
                .map(|it| *it.0)
                .collect();
            doomed
                .into_iter()
                .for_each(|number| jit.drop_unit(number, self.host.dispatch));
        }
    }

    /// Has a request compiled: at once for tests and listings, and otherwise on the compiler's thread.
    pub(super) fn submit(&mut self, request: Request, grounds: Grounds) {
        let (jit, number) = (&mut self.host.jit, request.number);
        jit.drop_unit(number, self.host.dispatch);
        jit.function(grounds.functions[0].0).next_unit = Some(number);
        let waiting = Installed {
            grounds,
            unit: Unit::default(),
            code: None,
            is_eager: request.is_eager,
            hits: Vec::new(),
            all_hits: 0,
            rewatches: 0,
            bytes: 0,
        };
        jit.units.insert(number, waiting);
        if jit.mode == NativeCode::All || jit.trial.keeps_listings {
            return self.install_unit(number, perilune_native::compile(&request));
        }
        self.start_compiler_thread();
        if let Some(worker) = &mut self.host.jit.worker {
            worker.send(request);
        }
    }

    pub fn start_compiler_thread(&mut self) {
        let jit = &mut self.host.jit;
        if jit.mode == NativeCode::Hot && jit.worker.is_none() {
            jit.worker = Worker::start();
            if jit.worker.is_none() {
                self.set_native_code(NativeCode::Off);
            }
        }
    }

    pub(super) fn install_finished(&mut self) {
        while let Some((number, unit)) = self.host.jit.worker.as_mut().and_then(Worker::take) {
            self.install_unit(number, unit);
        }
    }

    fn install_unit(&mut self, number: u32, mut unit: Unit) {
        let (jit, dispatch) = (&mut self.host.jit, self.host.dispatch);
        jit.bytes_ever += (unit.code.len() + BYTES_OF_UPKEEP) as u64;
        let Some(installed) = jit.units.get_mut(&number) else {
            return;
        };
        let grounds = &mut installed.grounds;
        let held = std::mem::take(&mut grounds.held)
            .into_iter()
            .filter(|it| unit.assumed.contains(&it.0));
        let (Some(held), false) = (
            held.map(|it| it.1).collect::<Option<Vec<_>>>(),
            unit.regions.is_empty(),
        ) else {
            return jit.drop_unit(number, dispatch);
        };
        grounds.objects.extend(held);
        let Some(code) = jit.pool.add(&std::mem::take(&mut unit.code)) else {
            return self.set_native_code(NativeCode::Off);
        };
        let proto = grounds.functions[0].0;
        let regions = unit
            .regions
            .iter()
            .map(|region| (region.entry, code.handler(region.start)))
            .collect();
        let inlined: Vec<_> = unit
            .inlined
            .iter()
            .map(|&index| grounds.functions[index as usize].0)
            .collect();
        installed.hits = vec![(0, 0); unit.exits.len()];
        installed.bytes = unit.table_bytes()
            + size_of_val(&installed.hits[..])
            + size_of_val(&grounds.objects[..]);
        jit.bytes += installed.bytes;
        (installed.unit, installed.code) = (unit, Some(code));

        inlined
            .into_iter()
            .for_each(|callee| jit.function(callee).is_inlined = true);
        if let Some(old) = jit.function(proto).unit {
            jit.drop_unit(old, dispatch);
        }
        let function = jit.function(proto);
        (
            function.unit,
            function.next_unit,
            function.regions,
            function.heat,
        ) = (Some(number), None, regions, 0);
        function
            .regions
            .keys()
            .for_each(|&pc| function.cover(pc, dispatch));
        jit.list_for_perf(number);
    }
}
