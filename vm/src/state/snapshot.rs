//! Snapshots: the bits of the machine and of its arena, and copies of what those own elsewhere.
//!
//! - Before its bits are copied, the machine swaps what it has on the global allocator for empty
//!   values, which own nothing. That is the [`Outside`], which is cloned.
//! - Objects that own something outside the arena are listed, and their [`Belongings`] are cloned.
//! - The rest of the machine's boxes never move or change, or else are caches.
#![allow(unsafe_code)]

use std::any::TypeId;
use std::mem::MaybeUninit;
use std::sync::{Arc, Weak};

use super::{HostType, Machine, Names, State, TenantStates, Tenants, TypeRule};
use crate::collector::FinalizerLists;
use crate::error::{Error, Result};
use crate::heap::{Event, Heap, MarkerLists, Tally};
use crate::object::{
    AccountCopy, Belongings, Gc, Handle, HandlesCopy, Header, Keeping, Packed, Str, Thread,
    Userdata, contain,
};

/// The field by which a C host lets snapshots copy userdata that have a finalizer. If it is "bytes",
/// images may have their blocks.
pub const C_PERMISSION: &[u8] = b"__snapshot";

/// The state of a VM at one time, to which it can go back any number of times.
///
/// The VM has the memory. It reuses that for a later snapshot once all clones of this are dropped.
#[derive(Clone, Debug)]
pub struct Snapshot(Arc<()>);

#[derive(Clone, Default)]
struct Outside {
    marker: MarkerLists,
    tally: Tally,
    finalizers: FinalizerLists,
    tenants: Tenants,
}

/// What the host's side has of the machine's objects.
struct Ties {
    handles: HandlesCopy,
    names: Names,
    types: Vec<HostType>,
    type_indices: hashbrown::HashMap<TypeId, u32>,
    type_records: Vec<Handle>,
    stand_ins: Vec<(TypeId, Handle)>,
    foreign: (Vec<Gc<Str>>, Option<Gc<Thread>>),
}

struct Saved {
    ticket: Weak<()>,
    machine: Box<MaybeUninit<Machine>>,
    account: AccountCopy,
    outside: Outside,
    belongings: Vec<(Gc<Header>, Belongings)>,
    tenants: TenantStates,
    ties: Ties,
    /// Some cells may lead to machine code, which is gone by the time of a restore.
    has_overlays: bool,
    has_breakpoints: bool,
}

#[derive(Default)]
pub struct Snapshots {
    saved: Vec<Saved>,
    /// The memory of the last that was dropped.
    spare: Vec<MaybeUninit<u8>>,
}

impl Machine {
    fn swap_outside(&mut self, outside: &mut Outside) {
        // A new field that owns memory outside the arena has to be swapped here.
        let Machine {
            heap,
            collector,
            tenants,
            thread: _,
            budget: _,
            builtins: _,
            resume_depth: _,
            main_thread: _,
            globals: _,
            registry: _,
            prescribed: _,
            type_classes: _,
            type_names: _,
            status_names: _,
            memory_message: _,
            schedule: _,
        } = self;
        let Heap {
            marker,
            scratch,
            tally,
            seed: _,
            owed: _,
            markings: _,
            maths: _,
            pages: _,
            indexes: _,
            layouts: _,
            inherited: _,
            entry_hints: _,
            reads_through_parents: _,
            selectors: _,
            characters: _,
            event_names: _,
            addresses: _,
            weak_growth: _,
        } = heap;
        *scratch = Vec::new();
        marker.swap_lists(&mut outside.marker);
        std::mem::swap(tally.get_mut(), &mut outside.tally);
        collector.swap_lists(&mut outside.finalizers);
        std::mem::swap(tenants, &mut outside.tenants);
    }
}

fn discard(belongings: impl IntoIterator<Item = Belongings>) {
    for it in belongings {
        match it {
            Belongings::Code(..) | Belongings::Thread(..) => {}
            _ => contain(|| drop(it)),
        }
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        discard(self.belongings.drain(..).map(|(_, it)| it));
    }
}

impl Snapshots {
    fn reclaim(&mut self) {
        for mut dropped in self
            .saved
            .extract_if(.., |saved| saved.ticket.strong_count() == 0)
        {
            self.spare = std::mem::take(&mut dropped.account.arena.contents);
        }
    }
}

impl State {
    /// Fails unless no script and no scope has anything on a native stack.
    pub fn check_at_rest(&self, action: &str) -> Result<()> {
        let is_parked = self
            .host
            .foreign
            .strands
            .iter()
            .any(|strand| strand.thread.is_some());
        let is_calling = self.host.call_depth > 0
            || self.thread != self.main_thread
            || self.thread.stack.frames().len() > 1;
        match is_parked || is_calling || !self.host.roots.is_empty() {
            true => Err(Error::runtime(format!(
                "cannot {action} while a call is under way"
            ))),
            false => Ok(()),
        }
    }

    /// A type that has no rule is the libraries' own, and is shared.
    fn keeping(&self, userdata: Gc<Userdata>) -> Keeping {
        if userdata.block().is_none() {
            let rule = self
                .host
                .types
                .rule(userdata.type_id)
                .filter(|_| userdata.owns_data());
            return rule.map_or(Keeping::Shared, |rule| rule.keeping);
        }
        // A finalizer that ran again after a restore would free something twice.
        let metatable = self
            .metatable(userdata.into())
            .filter(|_| !self.collector.has_condemned(&self.heap, userdata.erase()));
        let is_allowed = metatable.is_none_or(|it| {
            !userdata.finalizable.get() || self.heap.get_text(it, C_PERMISSION).is_truthy()
        });
        match is_allowed || self.collector.is_exempt(userdata.into()) {
            true => Keeping::Shared,
            false => Keeping::Refused,
        }
    }

    /// What messages call the type of a userdata.
    pub fn userdata_name(&self, userdata: Gc<Userdata>) -> String {
        let named = self
            .metamethod(userdata.into(), Event::Name)
            .and_then(Packed::as_str);
        let rule = self
            .host
            .types
            .rule(userdata.type_id)
            .map(|rule: &TypeRule| rule.name);
        named.map_or(rule.unwrap_or("userdata").into(), |name| {
            String::from_utf8_lossy(name.bytes()).into()
        })
    }

    fn gather_belongings(&self) -> Result<Vec<(Gc<Header>, Belongings)>, Gc<Userdata>> {
        let mut all = Vec::with_capacity(self.heap.owners().size_hint().0);
        let app_data: Vec<_> = self
            .app_userdata()
            .map(|(_, userdata)| userdata.erase())
            .collect();
        for owner in self.heap.owners().filter(|owner| !app_data.contains(owner)) {
            all.extend(
                owner
                    .belongings(|userdata| self.keeping(userdata))?
                    .map(|it| (owner, it)),
            );
        }
        Ok(all)
    }

    /// The userdata of the host's data, each after its position.
    fn app_userdata(&self) -> impl Iterator<Item = (usize, Gc<Userdata>)> {
        let entries = self.host.app_data.iter().enumerate();
        entries.filter_map(|(at, entry)| {
            Some((
                at,
                self.host
                    .handles
                    .get(entry.owned.as_ref()?)?
                    .as_userdata()?,
            ))
        })
    }

    /// Takes the host's data out of its userdata, since no snapshot is to have it.
    fn lift_app_data(&self) -> Vec<(usize, Belongings)> {
        self.app_userdata()
            .filter_map(|(at, userdata)| Some((at, userdata.disown()?)))
            .collect()
    }

    fn settle_app_data(&mut self, lifted: Vec<(usize, Belongings)>) -> Result<()> {
        for (at, data) in lifted {
            let known = self.app_userdata().find(|&(other, _)| other == at);
            let userdata = match known {
                Some((_, userdata)) => userdata,
                None => {
                    let id = self.host.app_data[at].id;
                    let userdata = self.without_limit(|heap| heap.new_userdata_of(id, 0, 0))?;
                    self.host.app_data[at].owned = Some(self.host.handles.keep(userdata.into()));
                    userdata
                }
            };
            // SAFETY: it is a userdata of the data's type, and has no data.
            unsafe { userdata.adopt(data) };
        }
        Ok(())
    }

    /// For a step that must not be left half done.
    pub fn without_limit<T>(&mut self, work: impl FnOnce(&mut Heap) -> T) -> T {
        let allocator = self.heap.allocator().clone();
        allocator.without_limit(|| work(&mut self.heap))
    }

    fn ties(&self) -> Ties {
        let (host, types) = (&self.host, &self.host.types);
        Ties {
            handles: host.handles.save(),
            names: host.names.clone(),
            types: types.all.clone(),
            type_indices: types.indices.clone(),
            type_records: types.records.clone(),
            stand_ins: host
                .app_data
                .iter()
                .filter_map(|it| Some((it.id, it.stand_in.clone()?)))
                .collect(),
            foreign: (host.foreign.names.clone(), host.foreign.resumer),
        }
    }

    fn restore_ties(&mut self, ties: &Ties) {
        let host = &mut self.host;
        host.handles.restore(&ties.handles);
        host.names.clone_from(&ties.names);
        host.types.all.clone_from(&ties.types);
        host.types.indices.clone_from(&ties.type_indices);
        host.types.records.clone_from(&ties.type_records);
        for entry in &mut host.app_data {
            let stand_in = ties.stand_ins.iter().find(|(id, _)| *id == entry.id);
            entry.stand_in = stand_in.map(|(_, handle)| handle.clone());
        }
        host.foreign.names.clone_from(&ties.foreign.0);
        host.foreign.resumer = ties.foreign.1;
        host.forget_the_past();
    }

    pub fn snapshot(&mut self) -> Result<Snapshot> {
        self.check_at_rest("take a snapshot")?;
        if !self.heap.allocator().has_arena() {
            return Err(Error::runtime("this VM was not built to take snapshots"));
        }
        self.host.snapshots.reclaim();
        let belongings = self.gather_belongings().or_else(|_| {
            // What is in the way may be garbage.
            self.collect();
            self.gather_belongings()
        });
        let belongings = belongings.map_err(|userdata| {
            let name = self.userdata_name(userdata);
            Error::runtime(format!(
                "cannot take a snapshot: the type '{name}' does not say how it is rolled back"
            ))
        })?;
        self.tenants.close_editions();
        let (tenants, ties) = (
            self.tenants.save(belongings.iter().map(|(_, it)| it)),
            self.ties(),
        );
        let (lifted, mut outside) = (self.lift_app_data(), Outside::default());
        self.machine.swap_outside(&mut outside);
        let mut machine = Box::<Machine>::new_uninit();
        // SAFETY: the copy is only ever bits, which nothing drops.
        unsafe {
            machine
                .as_mut_ptr()
                .copy_from_nonoverlapping(&self.machine, 1)
        };
        let spare = std::mem::take(&mut self.host.snapshots.spare);
        let (account, copy) = (self.heap.allocator().save(spare), outside.clone());
        self.machine.swap_outside(&mut outside);
        self.collector.count_listed();
        self.settle_app_data(lifted)?;
        let snapshot = Snapshot(Arc::default());
        self.host.snapshots.saved.push(Saved {
            ticket: Arc::downgrade(&snapshot.0),
            machine,
            account: account?,
            outside: copy,
            belongings,
            tenants,
            ties,
            has_overlays: self.host.jit.is_in_use(),
            has_breakpoints: self.host.debugging.is_some(),
        });
        Ok(snapshot)
    }

    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.check_at_rest("restore a snapshot")?;
        self.check_not_profiled("restore a snapshot")?;
        self.host.snapshots.reclaim();
        let all = &self.host.snapshots.saved;
        let position = all
            .iter()
            .position(|saved| saved.ticket.as_ptr() == Arc::as_ptr(&snapshot.0));
        let position =
            position.ok_or_else(|| Error::runtime("the snapshot belongs to another VM"))?;
        if all[position].ties.foreign.1.is_none() && self.host.foreign.resumer.is_some() {
            return Err(Error::runtime(
                "cannot restore a snapshot from before a binary module was loaded",
            ));
        }
        // The host's code runs only before anything has changed, and after all has.
        let mut incoming = Vec::with_capacity(all[position].belongings.len());
        for (owner, belongings) in &all[position].belongings {
            let copy = belongings
                .duplicate()
                .ok_or_else(|| Error::runtime("a userdata could not be copied"));
            incoming.push((*owner, copy?));
        }
        let saved = self.host.snapshots.saved.swap_remove(position);
        self.forget_machine_code();
        let lifted = self.lift_app_data();
        // SAFETY: the snapshot is this VM's, which is at rest, and the ties are restored at once.
        let outgoing = unsafe { self.machine.go_back(&saved, incoming) };
        self.restore_ties(&saved.ties);
        self.after_restore(&saved);
        self.host.snapshots.saved.push(saved);
        let settled = self.settle_app_data(lifted);
        discard(outgoing);
        settled
    }

    pub fn check_not_profiled(&self, action: &str) -> Result<()> {
        match self.host.profiler {
            Some(_) => Err(Error::runtime(format!(
                "cannot {action} while a profile is being recorded"
            ))),
            None => Ok(()),
        }
    }

    /// The memory is back, and no script has run. Cells are as they were at the snapshot, so whatever
    /// patches them from outside the machine puts them right here, by way of `Heap::protos`.
    fn after_restore(&mut self, saved: &Saved) {
        if saved.has_overlays {
            self.uncover_cells();
        }
        if saved.has_breakpoints || self.host.debugging.is_some() {
            self.lay_breakpoints();
        }

        self.heap.forget_lookups();
    }
}

impl Machine {
    /// Gives what the objects of the present owned.
    ///
    /// # Safety
    /// `saved` is this machine's, and `incoming` duplicates its belongings. No pointer to an object
    /// of the present is used afterwards.
    unsafe fn go_back(
        &mut self,
        saved: &Saved,
        incoming: Vec<(Gc<Header>, Belongings)>,
    ) -> Vec<Belongings> {
        let (steps_left, settings) = (self.budget.steps_left(), self.collector.settings());
        let (stamp, allocator) = (
            self.heap.indexes.classes.last_stamp(),
            self.heap.allocator().clone(),
        );
        self.tenants.close_editions();
        self.swap_outside(&mut Outside::default());
        let mut outgoing = Vec::with_capacity(incoming.len());
        // SAFETY: the objects and the machine own nothing outside the arena when they are overwritten,
        // and each object that did so at the snapshot gets its like back.
        unsafe {
            outgoing.extend(
                self.heap
                    .owners()
                    .filter_map(|owner| owner.take_belongings()),
            );
            allocator.restore(&saved.account);
            std::ptr::from_mut(self).copy_from_nonoverlapping(saved.machine.as_ptr(), 1);
            for (owner, belongings) in incoming {
                owner.put_belongings(belongings);
            }
        }
        self.swap_outside(&mut saved.outside.clone());
        saved.tenants.restore();
        self.collector.count_listed();
        self.heap.indexes.classes.skip_stamps(stamp);
        self.budget.set_limit(steps_left);
        if self.heap.is_deterministic() {
            self.collector.keep_settings(settings);
        }
        outgoing
    }
}
