//! The roots of an image, and their taking the place of the VM's.

use hashbrown::HashSet;

use super::census::LoadedCensus;
use super::threads::{LoadedHook, can_run};
use super::{Loader, Made, mismatch};
use crate::collector::{Census, FinalizerLists, GcSettings};
use crate::error::Result;
use crate::heap::{Addresses, Heap, Spelling};
use crate::image::Catalog;
use crate::image::wire::{Items, Kind, damaged, require};
use crate::object::{
    ClassId, Gc, NativeBody, OutOfMemory, Packed, TYPE_COUNT, Table, Userdata, try_push,
};
use crate::state::{Alarm, GLOBALS_KEY, Line, MAIN_THREAD_KEY, Patron, Schedule, State};

/// No count of an image is so large that adding to it could overflow.
const MAX_COUNT: u64 = 1 << 62;

/// A state that has passed every check.
pub(super) struct Replacement {
    globals: Gc<Table>,
    registry: Gc<Table>,
    schedule: Schedule,
    type_classes: [ClassId; TYPE_COUNT],
    finalizers: FinalizerLists,
    hook: Option<LoadedHook>,
    addresses: Addresses,
    steps: u64,
    census: (Census, u64),
    census_under_way: Option<LoadedCensus>,
    overlays: Vec<(Gc<Table>, Gc<Table>)>,
    anchors: Vec<(Gc<Userdata>, ClassId, Vec<Packed>)>,
    made: Vec<Made>,
}

fn bounded(count: u64) -> Result<u64> {
    require(count <= MAX_COUNT, "a number is out of range").map(|()| count)
}

impl Loader<'_, '_> {
    fn script(&mut self, schedule: &mut Schedule, items: &mut Items) -> Result<()> {
        let threads = items.optional_id()?.zip(items.optional_id()?);
        let threads = threads
            .map(|(own, innermost)| {
                self.thread(own)
                    .and_then(|own| Ok((own, self.thread(innermost)?)))
            })
            .transpose()?;
        let patron = Patron {
            owner: self.value(items)?,
            steps: items.number()?,
        };
        if let Some((own, innermost)) = threads {
            let outermost = innermost.and_resumers().last();
            let is_sound = !own.is_main.get()
                && can_run(innermost)
                && outermost == Some(own)
                && own.script.get() == 0;
            require(is_sound, "a script has threads that cannot go on")?;
        }
        Ok(schedule.append(threads, patron, items.number()?, items.hidden()?)?)
    }

    fn schedule(&mut self, mut items: Items) -> Result<Schedule> {
        let mut schedule = Schedule::new(self.state.heap.allocator());
        schedule.passed = [
            f64::from_bits(items.number()?),
            f64::from_bits(items.number()?),
        ];
        require(
            schedule.passed.iter().all(|passed| passed.is_finite()),
            "the scheduler has no time",
        )?;
        schedule.audiences = self.value(&mut items)?;
        require(
            schedule.audiences.is_nil() || schedule.audiences.as_table().is_some(),
            "the scheduler has no audiences",
        )?;
        for signal in self.list(&mut items)? {
            try_push(&mut schedule.signals, signal)?;
        }
        (schedule.last_signal, schedule.turns) = (items.small()?, bounded(items.number()?)?);
        require(
            schedule.last_signal <= schedule.signals.len(),
            "a signal is missing",
        )?;
        for _ in 0..items.length()? {
            self.script(&mut schedule, &mut items)?;
        }
        let script = |schedule: &Schedule, items: &mut Items| {
            let index: u32 = items.small()?;
            schedule
                .scripts
                .get(index as usize)
                .map(|it| (index, it.threads.is_some()))
                .ok_or_else(|| damaged("a script is missing"))
        };
        for line in Line::ALL {
            for _ in 0..items.length()? {
                let (index, is_alive) = script(&schedule, &mut items)?;
                require(
                    !is_alive || !matches!(line, Line::Unused),
                    "a script is alive and unused",
                )?;
                schedule.enqueue(line, index);
            }
        }
        for measure in 0..schedule.alarms.len() {
            for _ in 0..items.length()? {
                let (due, turn) = (f64::from_bits(items.number()?), items.number()?);
                require(!due.is_nan(), "an alarm has no time")?;
                let alarm = Alarm {
                    due,
                    turn,
                    script: script(&schedule, &mut items)?.0,
                };
                try_push(&mut schedule.alarms[measure], alarm)?;
            }
        }
        Ok(schedule)
    }

    /// Also gives the growth that brings the next nearer.
    fn census(items: &mut Items) -> Result<(Census, u64)> {
        let [size, time, credit, exempt, started, weak_growth] =
            [(); 6].map(|()| items.hidden().and_then(bounded));
        let (patience, pause, step_multiplier): (u8, _, _) =
            (items.small()?, items.small()?, items.small()?);
        let [expects_weak, running, generational] =
            [(); 3].map(|()| items.hidden().map(|flag| flag != 0));
        let census = Census {
            started: started?,
            size: size?,
            time: time?,
            patience: patience.min(Census::MAX_PATIENCE),
            progress: None,
            credit: credit?,
            expects_weak: expects_weak?,
            exempt: exempt?,
            settings: GcSettings {
                running: running?,
                generational: generational?,
                pause,
                step_multiplier,
            },
        };
        Ok((census, weak_growth?))
    }

    fn addresses(&self, count: u64) -> Result<Addresses> {
        let mut addresses = Addresses::new(&self.state.heap.allocator().common());
        addresses.count = count;
        for &(id, number) in &self.document.addresses {
            let object = self.made[id as usize].identity();
            object.map_or(Ok(()), |object| addresses.set(object, number))?;
        }
        Ok(addresses)
    }

    pub(super) fn replacement(&mut self) -> Result<Replacement> {
        let mut items = self.document.nodes[0].items;
        let (globals, registry) = (items.id()?, items.id()?);
        // Neither may be a table that the VM has already.
        self.document
            .items(globals, Kind::Table)
            .and(self.document.items(registry, Kind::Pairs))?;
        let (globals, registry) = (self.table_to_fill(globals)?, self.table(registry)?);
        let schedule = self.schedule(self.document.items(items.id()?, Kind::Schedule)?)?;
        let mut type_classes = [ClassId::NONE; TYPE_COUNT];
        let mut metatables = self.document.items(items.id()?, Kind::List)?;
        for class in &mut type_classes {
            *class = self.class(metatables.optional_id()?)?;
        }
        let (_prescribed, homes) = (self.list(&mut items)?, self.list(&mut items)?);
        if let Some(extra) = self
            .state
            .homes()
            .iter()
            .find(|home| !homes.contains(&home.value))
        {
            return Err(mismatch(format!("it lacks the {}", extra.name)));
        }
        let (listed, queued) = (self.list(&mut items)?, self.list(&mut items)?);
        let mut seen = HashSet::new();
        let is_sound = |it: &Packed| {
            (it.as_table().is_some() || it.as_userdata().is_some()) && seen.insert(it.to_bits())
        };
        require(
            listed.iter().chain(&queued).all(is_sound),
            "an object cannot be finalized",
        )?;
        Ok(Replacement {
            globals,
            registry,
            schedule,
            type_classes,
            finalizers: FinalizerLists::new(listed, queued.into()),
            hook: self.hook(items.optional_id()?)?,
            addresses: self.addresses(items.number()?)?,
            steps: bounded(items.hidden()?)?,
            census: Loader::census(&mut items)?,
            census_under_way: self.census_under_way()?,
            overlays: self.overlays.values().copied().collect(),
            anchors: std::mem::take(&mut self.anchors),
            made: std::mem::take(&mut self.made),
        })
    }
}

/// Gives a table the keys and values of another.
fn overwrite(heap: &mut Heap, table: Gc<Table>, contents: Gc<Table>) -> Result<(), OutOfMemory> {
    let mut stores = Vec::new();
    heap.each_pair(table, usize::MAX, |key, _| {
        stores.push((key, Packed::NIL, Spelling::Computed))
    });
    heap.each_pair(contents, usize::MAX, |key, value| {
        let has_slot = key
            .as_str()
            .is_some_and(|name| heap.layouts.slot(contents.layout(), name).is_some());
        stores.push((
            key,
            value,
            if has_slot {
                Spelling::Name
            } else {
                Spelling::Restored
            },
        ));
    });
    heap.set_read_only(table, false)?;
    stores
        .into_iter()
        .try_for_each(|(key, value, spelling)| heap.set(table, key, value, spelling))?;
    heap.set_read_only(table, contents.is_read_only())
}

impl State {
    /// The scripts' own finalizers go with their state, but those of userdata may free what the host has.
    fn finalize_old_userdata(&mut self, new: &Replacement, kept: &HashSet<[u64; 2]>) {
        let is_due = |it: &Packed| it.as_userdata().is_some() && !kept.contains(&it.to_bits());
        let all = self
            .collector
            .waiting()
            .chain(self.collector.listed().iter().rev().copied());
        let queued: std::collections::VecDeque<_> = all.filter(is_due).collect();
        if queued.is_empty() {
            return;
        }
        let values = new.made.iter().filter_map(|made| match *made {
            Made::Value(value) => Some(value),
            Made::Upvalue(upvalue) => Some(Packed::reference(upvalue.erase(), 0)),
            _ => None,
        });
        let held = new
            .anchors
            .iter()
            .flat_map(|(_, _, values)| values.iter().copied());
        let roots = values
            .chain(held)
            .chain(new.census_under_way.iter().flat_map(LoadedCensus::roots))
            .chain(new.overlays.iter().map(|&(_, contents)| contents.into()));
        self.host
            .roots
            .extend(roots.chain(new.hook.as_ref().map(LoadedHook::function)));
        new.schedule.trace(|value| self.host.roots.push(value));
        self.collector
            .replace_lists(FinalizerLists::new(Vec::new(), queued));
        // One that fails for good must not keep the others from running.
        while self.run_finalizers().is_err() {}
        self.with_collection(|collection| collection.finish_cycle());
        self.host.roots.clear();
    }

    /// What is the host's or is in the image too, and so stays behind any handle.
    fn lasting_objects(&self, new: &Replacement) -> HashSet<[u64; 2]> {
        let host = &self.host;
        let app_data = host
            .app_data
            .iter()
            .flat_map(|it| [&it.owned, &it.stand_in])
            .flatten();
        let handles = app_data
            .chain(&host.types.records)
            .chain(host.hook.as_ref().map(|(hook, _)| hook));
        let named = host.names.named.iter().map(|it| it.value);
        let records = new.overlays.iter().map(|&(record, _)| record.into());
        let own = handles.filter_map(|handle| host.handles.get(handle));
        own.chain(named)
            .chain(records)
            .chain([self.main_thread.into()])
            .map(Packed::to_bits)
            .collect()
    }

    pub(super) fn replace_state(&mut self, catalog: &Catalog, new: Replacement) -> Result<()> {
        let (lasting, steps_left) = (self.lasting_objects(&new), self.budget.steps_left());
        self.conclude_census();
        self.finalize_old_userdata(&new, &lasting);
        let (old_registry, main_thread, has_client) = (
            self.registry,
            self.main_thread,
            self.host.foreign.client.is_some(),
        );
        self.without_limit(|heap| {
            for key in catalog.local_keys.iter().chain(&catalog.named_keys) {
                let (key, value) = (
                    heap.intern(key.as_bytes())?,
                    heap.get_text(old_registry, key.as_bytes()),
                );
                heap.set(new.registry, key.into(), value, Spelling::Name)?;
            }
            for (key, value) in [
                (MAIN_THREAD_KEY, main_thread.into()),
                (GLOBALS_KEY, new.globals.into()),
            ]
            .into_iter()
            .filter(|_| has_client)
            {
                heap.set(new.registry, Packed::int(key), value, Spelling::Computed)?;
            }
            new.overlays
                .iter()
                .try_for_each(|&(record, contents)| overwrite(heap, record, contents))
        })?;

        for (userdata, class, values) in new.anchors {
            userdata.class.set(class);
            userdata
                .user_values()
                .iter()
                .zip(values)
                .for_each(|(place, value)| place.set(value));
        }
        (self.globals, self.registry, self.type_classes) =
            (new.globals, new.registry, new.type_classes);
        (self.schedule, self.heap.addresses) = (new.schedule, new.addresses);
        (self.collector.census, self.heap.weak_growth) = new.census;
        self.collector.replace_lists(new.finalizers);
        if self.heap.is_deterministic() {
            self.take_over_census(&new.made, new.census_under_way);
        }
        self.stop_pacing();
        match new.hook {
            Some(hook) => hook.install(main_thread),
            None if main_thread.foreign.hook.get() == 0 => main_thread.replace_hook(None),
            None => {}
        }
        self.host.handles.keep_only(|value| {
            let is_of_host = value
                .as_native_closure()
                .is_some_and(|it| matches!(it.body(), NativeBody::Boxed(_)));
            value.as_object().is_none_or(Gc::is_plain_data)
                || is_of_host
                || lasting.contains(&value.to_bits())
        });
        self.host.forget_the_past();
        self.forget_machine_code();
        self.heap.owed.set(0);
        self.budget.end_slice();
        self.budget.slice_start = new.steps;
        self.budget.set_limit(steps_left);
        self.plan_census();
        let settings = self.collector.census.settings;
        self.with_collection(|collection| {
            // The host says whether the collector runs, and in a deterministic VM how.
            if !collection.heap.is_deterministic() {
                collection.set_settings(GcSettings {
                    running: collection.collector.settings().running,
                    ..settings
                });
            }
        });
        Ok(())
    }
}
