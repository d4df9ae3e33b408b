//! The debugger's end on the VM's thread, which decides when to stop.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Weak};

use perilune_bytecode::Verified;
use perilune_vm::library::*;
use serde_json::{Value as Json, json};

use super::breakpoints::{Breakpoint, Lines};
use super::connection::{Mail, Server};
use super::evaluate::{Evaluator, Level};
use super::setup::Setup;
use super::sources::Sources;
use super::stop::{Failure, Stop};
use super::wire::Outbox;
use super::{apart_from_host, describe};
use crate::{Error, ErrorKind, Scope};

/// A module's breakpoints, each with a function and a position that it falls on.
type Placed = Arc<[(u32, usize, Breakpoint)]>;

/// What is kept for one client.
pub struct Session {
    pub outbox: Arc<Outbox>,
    pub setup: Setup,
    pub sources: Sources,
    pub evaluator: Evaluator,
    /// By address, the numbers of the coroutines.
    pub threads: HashMap<usize, usize>,
    /// No number is given twice, so one from an earlier stop means nothing.
    pub last_id: usize,
    /// By the address of a module, which the weak pointer keeps from being used again.
    placed: HashMap<usize, (Weak<Verified>, Placed)>,
    hits: HashMap<u32, u64>,
    /// The reason to give when the step under way ends.
    step_reason: &'static str,
}

impl Session {
    fn new(outbox: Arc<Outbox>) -> Session {
        Session {
            outbox,
            setup: Setup::default(),
            sources: Sources::default(),
            evaluator: Evaluator::default(),
            threads: HashMap::new(),
            last_id: super::connection::MAIN_THREAD,
            placed: HashMap::new(),
            hits: HashMap::new(),
            step_reason: "step",
        }
    }

    fn placed(&mut self, origin: &CodeOrigin) -> Option<Placed> {
        let address = Arc::as_ptr(&origin.module).addr();
        if self.setup.breakpoints.is_empty() {
            return None;
        } else if let Some((_, placed)) = self.placed.get(&address) {
            return Some(placed.clone());
        }
        let source = self.sources.locate(origin, &self.setup)?;
        let shift = u32::from(self.setup.lines_start_at_0);
        let breakpoints = self.setup.breakpoints.get_mut(&source)?;
        let (lines, mut placed) = (Lines::of(&origin.module), Vec::new());
        for breakpoint in breakpoints {
            let Some(line) = lines.place(breakpoint.line) else {
                continue;
            };
            if breakpoint.reported.replace(line) != Some(line) {
                let moved = json!({ "id": breakpoint.id, "verified": true, "line": line.saturating_sub(shift) });
                (self.outbox).event(
                    "breakpoint",
                    json!({ "reason": "changed", "breakpoint": moved }),
                );
            }
            placed
                .extend((lines.on(line)).map(|(function, pc)| (function, pc, breakpoint.clone())));
        }
        if self.placed.len() == self.placed.capacity() {
            self.placed
                .retain(|_, (module, _)| module.strong_count() > 0);
        }
        let placed = Placed::from(placed);
        (self.placed).insert(address, (Arc::downgrade(&origin.module), placed.clone()));
        Some(placed)
    }

    /// Counts, tests and logs a hit, and says whether to stop.
    fn stops_at<'s>(&mut self, cx: &Scope<'s>, level: Level<'s>, breakpoint: &Breakpoint) -> bool {
        if let Some(condition) = &breakpoint.condition {
            match self.evaluator.run(cx, Some(level), condition) {
                Ok(values) if values.first().is_some_and(|it| it.is_truthy()) => {}
                Ok(_) => return false,
                Err(problem) => {
                    let text = format!("the condition '{condition}' has failed: {problem}\n");
                    self.outbox.output("console", &text);
                    return breakpoint.message.is_none();
                }
            }
        }
        let hits = self.hits.entry(breakpoint.id).or_default();
        *hits += 1;
        if breakpoint.hit_rule.is_some_and(|rule| !rule.admits(*hits)) {
            return false;
        }
        let Some(message) = &breakpoint.message else {
            return true;
        };
        let text = interpolate(message, |code| {
            match self.evaluator.run(cx, Some(level), code) {
                Ok(values) => describe::for_log(cx, &values),
                Err(problem) => format!("<{problem}>"),
            }
        });
        self.outbox.output("console", &(text + "\n"));
        false
    }

    /// The numbers of the breakpoints that stop before the current instruction.
    fn hit_breakpoints(&mut self, cx: &Scope<'_>) -> Option<Vec<u32>> {
        let level = Level::top(cx.current_thread());
        let (function, pc) = (level.function(cx)?, level.thread.position(0)?);
        let (index, placed) = (function.code()?.1, self.placed(&function.origin()?)?);
        let here = placed.iter().filter(|it| (it.0, it.1) == (index, pc));
        let hit = here.filter(|it| self.stops_at(cx, level, &it.2));
        Some(hit.map(|it| it.2.id).collect())
    }
}

/// Replaces each `{code}`, in which braces may nest.
fn interpolate(message: &str, mut value_of: impl FnMut(&str) -> String) -> String {
    let (mut text, mut depth, mut start) = (String::new(), 0_usize, 0);
    for (at, brace) in message.match_indices(['{', '}']) {
        match (brace, depth) {
            ("{", 0) => text += &message[std::mem::replace(&mut start, at)..at],
            ("}", 1) => text += &value_of(&message[std::mem::replace(&mut start, at + 1) + 1..at]),
            _ => {}
        }
        depth = if brace == "{" {
            depth + 1
        } else {
            depth.saturating_sub(1)
        };
    }
    text + &message[start..]
}

pub struct Agent {
    server: Arc<Server>,
    inbox: Receiver<Mail>,
    session: Option<Session>,
}

impl Agent {
    pub fn new(server: Arc<Server>, inbox: Receiver<Mail>) -> Agent {
        Agent {
            server,
            inbox,
            session: None,
        }
    }

    /// Says whether the scripts are to go on, if they have stopped.
    fn open(&mut self, mail: Mail, stop: &mut Stop<'_, '_>, orders: &mut Orders) -> bool {
        match (mail, &mut self.session) {
            (Mail::Attached(outbox), _) => self.session = Some(Session::new(outbox)),
            (Mail::Detached, _) => {
                self.session = None;
                (orders.step, orders.has_new_breakpoints) = (Some(Step::Run), true);
                return true;
            }
            (_, None) => {}
            (Mail::Changed(setup), Some(session)) => {
                orders.has_new_breakpoints |=
                    !(setup.breakpoints.is_empty() && session.setup.breakpoints.is_empty());
                session.setup = *setup;
                session.placed.clear();
                session.sources.forget_files();
            }
            (Mail::Pause(_), _) if stop.is_halted => {}
            (Mail::Pause(reason), Some(session)) => {
                (orders.step, session.step_reason) = (Some(Step::Pause), reason)
            }
            (Mail::Request(request), Some(session)) => match stop.resumption(&request) {
                Some(Ok(step)) => {
                    (orders.step, session.step_reason) = (Some(step), "step");
                    self.server.is_stopped.store(false, Ordering::Release);
                    let body = (request.command == "continue")
                        .then(|| json!({ "allThreadsContinued": true }));
                    session
                        .outbox
                        .respond(&request, Ok(body.unwrap_or_default()));
                    return true;
                }
                Some(Err(problem)) => session.outbox.respond(&request, Err(problem)),
                None => {
                    let answer = stop.answer(session, &request);
                    session.outbox.respond(&request, answer);
                }
            },
        }
        false
    }

    /// The body of the `stopped` event, if there is to be one.
    fn reason_to_stop(&mut self, cx: &Scope<'_>, event: DebugEvent<'_>) -> Option<Json> {
        let session = self.session.as_mut()?;
        match event {
            DebugEvent::Called => None,
            DebugEvent::Failed { error, .. } => {
                Some(json!({ "reason": "exception", "text": describe::error(cx, error) }))
            }
            DebugEvent::Reached {
                is_breakpoint,
                ends_step,
            } => match is_breakpoint.then(|| session.hit_breakpoints(cx)).flatten() {
                Some(ids) if !ids.is_empty() => {
                    Some(json!({ "reason": "breakpoint", "hitBreakpointIds": ids }))
                }
                _ => ends_step.then(|| json!({ "reason": session.step_reason })),
            },
        }
    }

    fn react(&mut self, cx: &Scope<'_>, mut event: DebugEvent<'_>) -> Orders {
        let (mut orders, mut stop) = (Orders::default(), Stop::new(cx));
        // A breakpoint may have been taken away just now, or its client have gone.
        while let Ok(mail) = self.inbox.try_recv() {
            if self.open(mail, &mut stop, &mut orders) {
                event = DebugEvent::Called;
            }
        }
        let (Some(mut body), Some(session)) = (self.reason_to_stop(cx, event), &mut self.session)
        else {
            return orders;
        };
        stop.is_halted = true;
        if let DebugEvent::Failed { error, is_caught } = event {
            let message = describe::error(cx, error);
            let value = error.to_value(cx).unwrap_or_default();
            stop.failure = Some(Failure {
                message,
                kind: error.kind(),
                value,
                is_caught,
            });
        }
        body["threadId"] = stop.number(session, cx.current_thread()).into();
        body["allThreadsStopped"] = true.into();
        self.server.is_stopped.store(true, Ordering::Release);
        session.outbox.event("stopped", body);
        while let Ok(mail) = self.inbox.recv()
            && !self.open(mail, &mut stop, &mut orders)
        {}
        self.server.is_stopped.store(false, Ordering::Release);
        orders
    }
}

impl Debugger for Agent {
    fn breakpoints(&mut self, code: &CodeOrigin, function: u32) -> Vec<usize> {
        let placed = apart_from_host(|| self.session.as_mut()?.placed(code));
        let own = placed
            .iter()
            .flat_map(|all| all.iter())
            .filter(|it| it.0 == function);
        let mut positions: Vec<_> = own.map(|it| it.1).collect();
        positions.sort_unstable();
        positions
    }

    fn wants_error(&self, error: &Error, is_caught: bool) -> bool {
        !matches!(error.kind(), ErrorKind::Exit(_) | ErrorKind::Interrupted)
            && self.session.as_ref().is_some_and(|it| match is_caught {
                true => it.setup.stops_on_caught,
                false => it.setup.stops_on_uncaught,
            })
    }

    fn handle(&mut self, cx: &Scope<'_>, event: DebugEvent<'_>) -> Orders {
        apart_from_host(|| self.react(cx, event))
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        apart_from_host(|| self.server.close());
    }
}
