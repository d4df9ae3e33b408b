//! Handles: values that Rust code keeps beyond a scope.
//!
//! A handle is a root, unless all its clones are inside userdata, the *holders*. Then it is an edge
//! from those, so that a userdata and a callback which refers to it are collected together.
//! Nothing rests on the search for clones being right: the data of dead holders is dropped before
//! marking ends, and every handle that is still there afterwards keeps its value.

use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use super::{Gc, ModLoad, Packed, Tenant, Userdata, adjacent_words};

/// Keeps a value alive until the last clone is dropped. It is only valid with the VM that made it.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Handle {
    proof: Arc<Proof>,
    index: usize,
}

#[derive(Debug)]
struct Proof {
    /// Only for a function or a thread.
    made_by: Option<ModLoad>,
    /// It was made while that mod was calling.
    is_registered: bool,
    is_retired: AtomicBool,
}

impl Handle {
    /// For a function, the load of the mod that was calling when the handle was made, or else the
    /// one whose code it is. For a coroutine, the one that [made](crate::Thread::made_by) that.
    pub fn made_by(&self) -> Option<&ModLoad> {
        self.proof.made_by.as_ref()
    }

    /// Whether a reload or the mod's end has retired its function or coroutine, which does nothing
    /// from then on. The handle can be dropped.
    pub fn is_retired(&self) -> bool {
        self.proof.is_retired.load(Ordering::Relaxed)
    }

    pub(crate) fn is_registered(&self) -> bool {
        self.proof.is_registered
    }

    /// Whether its load has been retired, and it has not.
    pub(crate) fn is_due(&self) -> bool {
        !self.is_retired() && self.made_by().is_some_and(ModLoad::is_retired)
    }

    /// The two words by which every clone is known in memory.
    fn words(&self) -> [usize; 2] {
        // SAFETY: a handle is a pointer and an integer, with no padding.
        unsafe { std::mem::transmute_copy(self) }
    }

    fn clones_elsewhere(&self) -> usize {
        Arc::strong_count(&self.proof) - 1
    }
}

/// Is shown the handles that a userdata owns.
pub struct HandleVisitor<'a> {
    /// The addresses of the userdata's own bytes, which are searched anyway.
    searched: Range<usize>,
    found: &'a mut dyn FnMut([usize; 2]),
}

impl HandleVisitor<'_> {
    pub(crate) fn visit_handle(&mut self, handle: &Handle) {
        if !self.searched.contains(&std::ptr::from_ref(handle).addr()) {
            (self.found)(handle.words());
        }
    }
}

/// The VM's own clone of each handle proves who made it, and tells when all others are gone.
#[derive(Default)]
pub struct Handles {
    entries: Vec<Option<(Handle, Packed)>>,
    unused: Vec<usize>,
    holders: Vec<Gc<Userdata>>,
    /// Marking finds no new holders, since a deterministic VM's scripts could tell when it has run.
    pub finds_no_holders: bool,
    /// The mod that is running.
    pub keeper: Option<Rc<Tenant>>,
}

/// The handles of one time, each with its value and whether it was retired. It keeps none from being dropped.
pub struct HandlesCopy {
    entries: Vec<Option<(Weak<Proof>, Packed, bool)>>,
    holders: Vec<Gc<Userdata>>,
}

impl Handles {
    /// How many things marking the roots goes through.
    pub fn count(&self) -> usize {
        self.entries.len() + self.holders.len()
    }

    pub fn save(&self) -> HandlesCopy {
        let save = |(handle, value): &(Handle, Packed)| {
            (Arc::downgrade(&handle.proof), *value, handle.is_retired())
        };
        HandlesCopy {
            entries: self
                .entries
                .iter()
                .map(|entry| entry.as_ref().map(save))
                .collect(),
            holders: self.holders.clone(),
        }
    }

    /// Any later handle has another proof than the entry at its index, and so has no value.
    pub fn restore(&mut self, copy: &HandlesCopy) {
        self.entries.clear();
        self.unused.clear();
        for (index, saved) in copy.entries.iter().enumerate() {
            let entry = saved.as_ref().and_then(|(proof, value, is_retired)| {
                let proof = proof.upgrade()?;
                proof.is_retired.store(*is_retired, Ordering::Relaxed);
                Some((Handle { proof, index }, *value))
            });
            self.unused.extend(entry.is_none().then_some(index));
            self.entries.push(entry);
        }
        self.holders.clone_from(&copy.holders);
    }

    /// Every other handle has no value from now on.
    pub fn keep_only(&mut self, stays: impl Fn(Packed) -> bool) {
        for (index, entry) in self.entries.iter_mut().enumerate() {
            self.unused
                .extend(entry.take_if(|(_, value)| !stays(*value)).map(|_| index));
        }
    }

    pub fn keep(&mut self, value: Packed) -> Handle {
        // Throwing values in a loop makes handles without making garbage.
        if self.unused.is_empty() && self.entries.len() == self.entries.capacity() {
            self.retain_held(&[], |_| {});
            self.entries
                .reserve(self.entries.len().saturating_sub(2 * self.unused.len()));
        }
        let index = self.unused.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() - 1
        });
        let calling = || Some(self.keeper.as_ref()?.load.borrow().clone());
        let of_code = || Some(value.as_closure()?.proto.edition.get()?.load.clone());
        let proof = Arc::new(Proof {
            made_by: match value.as_thread() {
                Some(thread) => {
                    // A task that has stopped inside coroutines is known by the innermost.
                    let outermost = thread.and_resumers().last();
                    let is_stopped = thread.status.get() == super::ThreadStatus::Normal;
                    outermost
                        .filter(|it| is_stopped && !it.is_main.get())
                        .unwrap_or(thread)
                        .made_by()
                }
                None if value.is_function() => calling().or_else(of_code),
                None => None,
            },
            is_registered: self.keeper.is_some(),
            is_retired: AtomicBool::new(false),
        });
        let handle = Handle { proof, index };
        self.entries[index] = Some((handle.clone(), value));
        handle
    }

    #[inline]
    pub fn get(&self, handle: &Handle) -> Option<Packed> {
        let (own, value) = self.entries.get(handle.index)?.as_ref()?;
        Arc::ptr_eq(&own.proof, &handle.proof).then_some(*value)
    }

    /// The handles that have not been dropped. A new value must be one that is alive anyway.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&Handle, &mut Packed)> {
        let entries = self.entries.iter_mut().flatten();
        entries
            .map(|(handle, value)| (&*handle, value))
            .filter(|(handle, _)| handle.clones_elsewhere() > 0)
    }

    /// The values of those handles.
    pub fn held(&self) -> impl Iterator<Item = Packed> {
        let entries = self.entries.iter().flatten();
        entries
            .filter(|(handle, _)| handle.clones_elsewhere() > 0)
            .map(|&(_, value)| value)
    }

    /// The caller runs the barrier.
    pub fn replace(&mut self, handle: &Handle, value: Packed, is_retired: bool) {
        if let Some(Some((_, place))) = self.entries.get_mut(handle.index) {
            *place = value;
            handle.proof.is_retired.store(is_retired, Ordering::Relaxed);
        }
    }

    /// Forgets the handles that have been dropped. Reports the values of those that have more
    /// clones than `claimed` says are in holders.
    fn retain_held(&mut self, claimed: &[usize], mut held: impl FnMut(Packed)) {
        for (index, entry) in self.entries.iter_mut().enumerate() {
            let Some((handle, value)) = entry else {
                continue;
            };
            match handle.clones_elsewhere() {
                0 => {
                    *entry = None;
                    self.unused.push(index);
                }
                clones if clones > claimed.get(index).copied().unwrap_or(0) => held(*value),
                _ => {}
            }
        }
    }

    /// Reports the index and value of each handle in a userdata, unless that is borrowed.
    pub fn search(&self, userdata: Gc<Userdata>, mut report: impl FnMut(usize, Packed)) {
        let value_of = |words: [usize; 2]| {
            let (own, value) = self.entries.get(words[1])?.as_ref()?;
            (own.words() == words).then_some(*value)
        };
        userdata.inspect(|data, visit| {
            // Padding may have a stale copy of a field, so a handle counts once among the bytes.
            let mut seen = Vec::new();
            let searched = adjacent_words(data, |words| {
                if let Some(value) = value_of(words).filter(|_| !seen.contains(&words[1])) {
                    seen.push(words[1]);
                    report(words[1], value);
                }
            });
            let found = &mut |words| {
                value_of(words)
                    .into_iter()
                    .for_each(|it| report(words[1], it))
            };
            visit(data, &mut HandleVisitor { searched, found });
        });
    }

    /// Notes that a userdata may be about to get a handle.
    pub fn suspect(&mut self, userdata: Gc<Userdata>) {
        if userdata.may_hold_handles() && !userdata.is_holder.replace(true) {
            self.holders.push(userdata);
        }
    }

    /// Reports the values of the handles in a userdata, which is a holder from now on if it has any.
    pub fn trace(&mut self, userdata: Gc<Userdata>, mut held: impl FnMut(Packed)) {
        let mut has_any = false;
        self.search(userdata, |_, value| {
            has_any = true;
            held(value);
        });
        if has_any {
            self.suspect(userdata);
        }
    }

    /// Reports the values of all handles. Those that only holders have which `is_in_doubt` come with each of those.
    pub fn trace_roots(
        &mut self,
        is_in_doubt: impl Fn(Gc<Userdata>) -> bool,
        mut held: impl FnMut(Packed, Option<Gc<Userdata>>),
    ) {
        let mut claimed = Vec::new();
        for &holder in self.holders.iter().filter(|&&holder| is_in_doubt(holder)) {
            claimed.resize(self.entries.len(), 0);
            self.search(holder, |index, value| {
                claimed[index] += 1;
                held(value, Some(holder));
            });
        }
        self.retain_held(&claimed, |value| held(value, None));
    }

    /// Drops the data of the holders that marking has not reached, and reports the values of the
    /// handles that are left.
    pub fn release_holders(&mut self, mark: u8, held: impl FnMut(Packed)) {
        if self.holders.is_empty() {
            return;
        }
        let is_lost = |holder: &mut Gc<Userdata>| !holder.erase().has_colour(mark);
        for holder in self.holders.extract_if(.., is_lost) {
            holder.is_holder.set(false);
            holder.drop_data();
        }
        self.holders.shrink_to(self.holders.len() * 4);
        self.retain_held(&[], held);
    }
}
