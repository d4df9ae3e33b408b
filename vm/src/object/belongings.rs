//! What objects own outside the VM's arena, which a copy of their bits would not count.

use std::any::Any;
use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use perilune_bytecode::Verified;

use super::{
    Doc, Edition, ForeignWaits, Gc, Header, HookState, HostFunction, NativeBody, Proto, SharedData,
    Tenancy, Userdata, View,
};

/// Copies the value of a userdata.
pub type CopyData = fn(&dyn Any) -> Option<Box<dyn Any>>;

/// What a snapshot does with the value of a userdata.
#[derive(Clone, Copy)]
pub enum Keeping {
    Refused,
    Shared,
    Copied(CopyData),
}

pub enum Belongings {
    Code(Arc<Verified>, Option<Rc<Edition>>),
    Thread(
        Option<Box<HookState>>,
        Option<Box<Tenancy>>,
        Option<Box<dyn ForeignWaits>>,
    ),
    Native(Option<Rc<HostFunction>>, Option<Rc<Doc>>),
    Shared(Rc<SharedData>),
    Copied(Box<dyn Any>, Option<CopyData>),
}

impl Belongings {
    /// What another object with the same bits would need. This runs the host's `Clone`.
    pub fn duplicate(&self) -> Option<Belongings> {
        Some(match self {
            Belongings::Code(module, edition) => Belongings::Code(module.clone(), edition.clone()),
            Belongings::Thread(hook, tenancy, waits) => Belongings::Thread(
                hook.clone(),
                tenancy.clone(),
                waits.as_ref().map(|it| it.duplicate()),
            ),
            Belongings::Native(body, doc) => Belongings::Native(body.clone(), doc.clone()),
            Belongings::Shared(data) => Belongings::Shared(data.clone()),
            Belongings::Copied(data, copy) => Belongings::Copied((*copy)?(&**data)?, *copy),
        })
    }
}

impl Gc<Header> {
    /// Copies or shares of what it owns, if anything. The error is a userdata that cannot be kept.
    pub fn belongings(
        self,
        keeping: impl Fn(Gc<Userdata>) -> Keeping,
    ) -> Result<Option<Belongings>, Gc<Userdata>> {
        Ok(match self.view() {
            View::Proto(proto) => {
                // A new field that owns memory outside the arena has to be listed here.
                let Proto {
                    module,
                    edition,
                    object: _,
                    params: _,
                    registers: _,
                    upvalue_count: _,
                    is_vararg: _,
                    index: _,
                    steps: _,
                    charge: _,
                    known_records: _,
                    linked: _,
                    profiled: _,
                } = &*proto;
                Some(Belongings::Code(module.clone(), edition.get().cloned()))
            }
            View::Thread(thread) => {
                let (hook, waits) = (thread.hook.borrow().clone(), thread.foreign.waits.take());
                let tenancy = thread.read_tenancy(|tenancy| Some(Box::new(tenancy.clone())));
                let copy = waits.as_ref().map(|waits| waits.duplicate());
                thread.foreign.waits.set(waits);
                (hook.is_some() || tenancy.is_some() || copy.is_some())
                    .then(|| Belongings::Thread(hook, tenancy, copy))
            }
            View::NativeClosure(closure) => match (&closure.body, closure.doc.get().cloned()) {
                (NativeBody::Boxed(body), doc) => Some(Belongings::Native(Some(body.clone()), doc)),
                (NativeBody::Static(_), doc) => doc.map(|doc| Belongings::Native(None, Some(doc))),
            },
            View::Userdata(userdata) => match keeping(userdata) {
                Keeping::Refused => return Err(userdata),
                _ if !userdata.owns_data() => None,
                Keeping::Shared => userdata.share().map(Belongings::Shared),
                Keeping::Copied(copy) => {
                    let data = userdata.with_data(copy).flatten().ok_or(userdata)?;
                    Some(Belongings::Copied(data, Some(copy)))
                }
            },
            _ => None,
        })
    }

    /// Moves out what it owns.
    ///
    /// # Safety
    /// The object is overwritten, or forgotten, before anything looks at it again.
    pub unsafe fn take_belongings(self) -> Option<Belongings> {
        // SAFETY: the caller's promise makes each of these reads a move.
        unsafe {
            match self.view() {
                View::Proto(proto) => {
                    let edition = std::ptr::read(&proto.edition).into_inner();
                    Some(Belongings::Code(std::ptr::read(&proto.module), edition))
                }
                View::Thread(thread) => match (
                    thread.hook.take(),
                    thread.tenancy.take(),
                    thread.foreign.waits.take(),
                ) {
                    (None, None, None) => None,
                    (hook, tenancy, waits) => Some(Belongings::Thread(hook, tenancy, waits)),
                },
                View::NativeClosure(closure) => match (
                    std::ptr::read(&closure.body),
                    std::ptr::read(&closure.doc).into_inner(),
                ) {
                    (NativeBody::Boxed(body), doc) => Some(Belongings::Native(Some(body), doc)),
                    (NativeBody::Static(_), doc) => {
                        doc.map(|doc| Belongings::Native(None, Some(doc)))
                    }
                },
                View::Userdata(userdata) => userdata.disown(),
                _ => None,
            }
        }
    }

    /// # Safety
    /// The object's bits have just come back from when it had the like of these belongings.
    pub unsafe fn put_belongings(self, belongings: Belongings) {
        fn once<T>(value: Option<T>) -> OnceCell<T> {
            value.map_or_else(OnceCell::new, OnceCell::from)
        }
        // SAFETY: what these fields hold is stale, so it is overwritten and not dropped.
        unsafe {
            match (self.view(), belongings) {
                (View::Proto(proto), Belongings::Code(module, edition)) => {
                    let proto = proto.as_ptr().as_ptr();
                    (&raw mut (*proto).module).write(module);
                    (&raw mut (*proto).edition).write(once(edition));
                }
                (View::Thread(thread), Belongings::Thread(hook, tenancy, waits)) => {
                    thread.hook.as_ptr().write(hook);
                    thread.tenancy.as_ptr().write(tenancy);
                    thread.foreign.waits.as_ptr().write(waits);
                }
                (View::NativeClosure(closure), Belongings::Native(body, doc)) => {
                    let closure = closure.as_ptr().as_ptr();
                    if let Some(body) = body {
                        (&raw mut (*closure).body).write(NativeBody::Boxed(body));
                    }
                    (&raw mut (*closure).doc).write(once(doc));
                }
                (View::Userdata(userdata), belongings) => userdata.adopt(belongings),
                _ => unreachable!("belongings go back to their own object"),
            }
        }
    }
}
