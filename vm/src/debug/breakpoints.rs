//! Laying breakpoints over linked cells, and what happens at one. Code without any runs as ever.

use super::{Event, Origin};
use crate::dispatch::{self, breakpoint};
use crate::exec::Activation;
use crate::object::{Form, Gc, Header, Proto, View};
use crate::state::State;

impl Origin {
    pub(crate) fn of(proto: &Proto) -> Origin {
        let identity = proto.edition.get().map(|it| &it.tenant.identity);
        Origin {
            module: proto.module.clone(),
            folder: identity.and_then(|it| Some((it.name.clone(), it.folder.get()?.clone()))),
        }
    }
}

impl State {
    /// Asks the debugger about every linked function, and covers the cells that a step must see.
    pub fn lay_breakpoints(&mut self) {
        self.forget_machine_code();
        if let Some(debugging) = &mut self.host.debugging {
            debugging.breakpoints.clear();
            debugging.is_behind = false;
        }
        // Some are dead and yet to be swept, and their cells are still their own.
        let as_linked = |object: Gc<Header>| match object.view() {
            View::Proto(proto) => proto.linked().map(|_| proto),
            _ => None,
        };
        let protos: Vec<_> = self.heap.pages.objects().filter_map(as_linked).collect();
        protos
            .into_iter()
            .for_each(|proto| self.lay_breakpoints_in(proto));
    }

    /// The same for one linked function.
    #[cold]
    pub fn lay_breakpoints_in(&mut self, proto: Gc<Proto>) {
        let (mut positions, mut is_stepped) = (Vec::new(), false);
        if let Some(debugging) = &mut self.host.debugging {
            match &mut debugging.debugger {
                Some(debugger) => {
                    positions = debugger.breakpoints(&Origin::of(&proto), proto.index)
                }
                None => debugging.is_behind = true,
            }
            match positions.is_empty() {
                true => debugging.breakpoints.remove(&proto.address()),
                false => (debugging.breakpoints).insert(proto.address(), positions.clone()),
            };
            is_stepped = (debugging.stepping.as_ref()).is_some_and(|it| it.watches(proto));
        }
        if is_stepped || !positions.is_empty() {
            // Only a lack of memory in the whole system can lose a breakpoint.
            self.beyond_limits(|state| state.heap.make_sites(proto, Form::unspecialised()).ok());
        }
        for pc in 0..proto.running().sites.get().map_or(0, |sites| sites.len()) {
            let is_wanted = is_stepped || positions.binary_search(&pc).is_ok();
            if is_wanted != proto.has_breakpoint(pc) {
                let overlay = is_wanted.then(|| breakpoint(self.host.dispatch));
                dispatch::lay_over(proto, pc, overlay, self.host.dispatch);
            }
        }
    }

    /// For whoever runs the current instruction without its cell's handler.
    #[inline(always)]
    pub fn look_for_breakpoint(&mut self) {
        if self.host.debugging.is_some() {
            let Activation { closure, pc, .. } = Activation::current(self);
            if closure.proto.has_breakpoint(pc) {
                self.reach_breakpoint();
            }
        }
    }

    /// Comes before an instruction whose cell is covered.
    #[inline(never)]
    pub fn reach_breakpoint(&mut self) {
        let frame = Activation::current(self);
        let Some(debugging) = self.host.debugging.as_ref() else {
            return;
        };
        if debugging.debugger.is_none() {
            return;
        }
        let positions = debugging.breakpoints.get(&frame.closure.proto.address());
        let is_breakpoint = positions.is_some_and(|all| all.binary_search(&frame.pc).is_ok());
        let ends_step = self.follow_step(frame);
        if is_breakpoint || ends_step {
            self.consult(Event::Reached {
                is_breakpoint,
                ends_step,
            });
        }
    }
}
