//! The requests that look at threads, frames and values.

use std::collections::HashMap;
use std::sync::Arc;

use perilune_vm::library::*;
use serde_json::{Value as Json, json};

use super::agent::Session;
use super::connection::{MAIN_THREAD, NOT_STOPPED};
use super::describe::{self, LINE, WHOLE, lossy};
use super::evaluate::{Level, peek};
use super::variables::{Contents, Place};
use super::wire::{Answer, Request};
use crate::{ErrorKind, Function, Scope, Thread, Value};

/// The most frames or variables in one answer.
const PAGE: usize = 1000;

pub struct Failure<'s> {
    pub message: String,
    pub kind: ErrorKind,
    pub value: Value<'s>,
    pub is_caught: bool,
}

#[derive(Clone)]
struct Container<'s> {
    contents: Contents<'s>,
    /// The frame in which new values for its parts are worked out.
    level: Option<Level<'s>>,
    /// How many parts earlier pages have shown, and whether those left out the list.
    shown: usize,
    is_only_named: bool,
}

/// What a client has been shown since the scripts last ran.
pub struct Stop<'a, 's> {
    cx: &'a Scope<'s>,
    /// False if they only pause for the mail.
    pub is_halted: bool,
    pub failure: Option<Failure<'s>>,
    threads: HashMap<usize, Thread<'s>>,
    frames: HashMap<usize, Level<'s>>,
    containers: HashMap<usize, Container<'s>>,
    /// By the address of a module, the names that it defines its functions by.
    names: HashMap<usize, HashMap<u32, String>>,
}

fn new_id(session: &mut Session) -> usize {
    session.last_id += 1;
    session.last_id
}

impl<'a, 's> Stop<'a, 's> {
    pub fn new(cx: &'a Scope<'s>) -> Self {
        Stop {
            cx,
            is_halted: false,
            failure: None,
            threads: HashMap::new(),
            frames: HashMap::new(),
            containers: HashMap::new(),
            names: HashMap::new(),
        }
    }

    /// What the client knows a thread by.
    pub fn number(&mut self, session: &mut Session, thread: Thread<'s>) -> usize {
        if thread == self.cx.main_thread() {
            return MAIN_THREAD;
        }
        let (address, unused) = (
            Value::from(thread).address().unwrap_or(0),
            session.last_id + 1,
        );
        let number = *session.threads.entry(address).or_insert(unused);
        session.last_id = session.last_id.max(number);
        self.threads.insert(number, thread);
        number
    }

    fn thread(&mut self, session: &mut Session, request: &Request) -> Answer<Thread<'s>> {
        let number = request.number("threadId")?;
        if number != MAIN_THREAD && !self.threads.contains_key(&number) {
            self.list_threads(session);
        }
        self.known_thread(number)
    }

    fn known_thread(&self, number: usize) -> Answer<Thread<'s>> {
        let main = (number == MAIN_THREAD).then(|| self.cx.main_thread());
        (main.or(self.threads.get(&number).copied()))
            .ok_or_else(|| format!("there is no thread {number}"))
    }

    fn frame(&self, number: usize) -> Answer<Level<'s>> {
        (self.frames.get(&number).copied()).ok_or_else(|| format!("there is no frame {number} now"))
    }

    fn container(&self, request: &Request) -> Answer<Container<'s>> {
        let number = request.number("variablesReference")?;
        (self.containers.get(&number).cloned())
            .ok_or_else(|| format!("there are no variables {number} now"))
    }

    /// `None` for a request that lets nothing run.
    pub fn resumption(&self, request: &Request) -> Option<Answer<Step>> {
        let step: fn(_) -> Step = match &*request.command {
            "continue" | "next" | "stepIn" | "stepOut" if !self.is_halted => {
                return Some(Err(NOT_STOPPED.into()));
            }
            "continue" => return Some(Ok(Step::Run)),
            "next" => Step::Over,
            "stepIn" => Step::In,
            "stepOut" => Step::Out,
            _ => return None,
        };
        let thread = request
            .number("threadId")
            .and_then(|number| self.known_thread(number));
        Some(thread.map(|thread| step(self.cx.keep_for_tool(thread.into()))))
    }

    pub fn answer(&mut self, session: &mut Session, request: &Request) -> Answer {
        match &*request.command {
            "threads" => Ok(self.list_threads(session)),
            "stackTrace" if !self.is_halted => Err(NOT_STOPPED.into()),
            "stackTrace" => self.stack_trace(session, request),
            "scopes" => self.scopes(session, self.frame(request.number("frameId")?)?),
            "variables" => self.variables(session, request),
            "setVariable" => self.set_variable(session, request),
            "evaluate" => self.evaluate(session, request, request.text("expression")?, "result"),
            "setExpression" => {
                let (place, value) = (request.text("expression")?, request.text("value")?);
                self.evaluate(
                    session,
                    request,
                    &format!("{place} = {value}\nreturn {place}"),
                    "value",
                )
            }
            "exceptionInfo" => {
                let failure = self
                    .failure
                    .as_ref()
                    .ok_or("no error has stopped the scripts")?;
                let mode = if failure.is_caught {
                    "always"
                } else {
                    "unhandled"
                };
                let kind = format!("{:?} error", failure.kind);
                Ok(
                    json!({ "exceptionId": kind, "description": failure.message, "breakMode": mode }),
                )
            }
            "source" => {
                let text = session.sources.text(request.number("sourceReference")?);
                Ok(
                    json!({ "content": lossy(text.ok_or("the VM does not have this source")?), "mimeType": "text/x-lua" }),
                )
            }
            command => Err(format!("the request '{command}' is not supported")),
        }
    }

    fn name_of(&mut self, function: Function<'s>) -> Option<String> {
        let (module, index) = function.code()?;
        let names = self.names.entry(Arc::as_ptr(&module).addr());
        let names = names.or_insert_with(|| crate::profile::defined_names(&module));
        let is_main = module.functions[index as usize].first_line == 0;
        names
            .get(&index)
            .cloned()
            .or(is_main.then(|| "main chunk".into()))
    }

    fn list_threads(&mut self, session: &mut Session) -> Json {
        let (cx, mut all) = (self.cx, Vec::new());
        for thread in cx.live_threads() {
            let number = self.number(session, thread);
            let status = if thread.is_parked(cx) {
                "waiting"
            } else {
                thread.status().name()
            };
            let body = thread.body(cx);
            let place = body
                .and_then(Function::info)
                .map(|it| format!("{}:{}", it.source, it.first_line));
            let name = body
                .and_then(|it| self.name_of(it))
                .or(place)
                .unwrap_or("of the host".into());
            all.push(match number {
                MAIN_THREAD => (number, "main".into()),
                _ => (number, format!("coroutine {name} ({status})")),
            });
        }
        session
            .threads
            .retain(|_, number| self.threads.contains_key(number));
        all.sort();
        let all = all
            .into_iter()
            .map(|(id, name)| json!({ "id": id, "name": name }));
        json!({ "threads": all.collect::<Vec<_>>() })
    }

    /// Natives are left out at both ends, so that the first frame is a line of a script.
    fn stack_trace(&mut self, session: &mut Session, request: &Request) -> Answer {
        let (cx, thread) = (self.cx, self.thread(session, request)?);
        let is_script = |&number: &usize| thread.position(number).is_some();
        let first = (0..thread.depth()).find(is_script).unwrap_or(0);
        let end = (0..thread.depth())
            .rfind(is_script)
            .map_or(0, |last| last + 1);
        let count = request
            .optional_number("levels")?
            .filter(|&it| it > 0)
            .unwrap_or(PAGE);
        let numbers = (first..end).skip(request.optional_number("startFrame")?.unwrap_or(0));
        let mut frames = Vec::new();
        for number in numbers.take(count.min(PAGE)) {
            let Some(info) = thread.frame(cx, number) else {
                continue;
            };
            let id = new_id(session);
            self.frames.insert(id, Level { thread, number });
            let name = self
                .name_of(info.function)
                .or(info.name.map(|it| lossy(&it.1)));
            let name = name.unwrap_or("function".into());
            let code = info
                .function
                .origin()
                .zip(info.function.code())
                .zip(thread.position(number));
            frames.push(match code {
                None => json!({ "id": id, "name": name + " [native]", "line": 0, "column": 0, "presentationHint": "subtle" }),
                Some(((origin, (module, index)), pc)) => {
                    let line = source_line(&module, &module.functions[index as usize], pc);
                    let (setup, sources) = (&session.setup, &mut session.sources);
                    json!({
                        "id": id, "name": name, "source": sources.show(&origin, setup),
                        "line": setup.line(line.unwrap_or(0)), "column": u8::from(!setup.columns_start_at_0),
                    })
                }
            });
        }
        Ok(json!({ "stackFrames": frames, "totalFrames": end - first }))
    }

    /// The number by which the client can unfold it. None lasts while the scripts run.
    fn offer(&mut self, session: &mut Session, container: Container<'s>) -> usize {
        if !self.is_halted {
            return 0;
        }
        let id = new_id(session);
        self.containers.insert(id, container);
        id
    }

    fn offer_whole(
        &mut self,
        session: &mut Session,
        contents: Contents<'s>,
        level: Option<Level<'s>>,
    ) -> usize {
        self.offer(
            session,
            Container {
                contents,
                level,
                shown: 0,
                is_only_named: false,
            },
        )
    }

    fn scopes(&mut self, session: &mut Session, level: Level<'s>) -> Answer {
        let cx = self.cx;
        let parts = |value| Contents::Parts(value, Place::Fixed(value));
        let function = level.function(cx).ok_or("the frame has ended")?;
        let thrown = self
            .failure
            .as_ref()
            .map(|it| it.value)
            .filter(|it| matches!(it, Value::Table(_)));
        let scopes = [
            ("Locals", Contents::Locals(level)),
            ("Upvalues", Contents::Upvalues(function)),
            ("Globals", parts(level.globals(cx))),
        ];
        let scopes = scopes
            .into_iter()
            .chain(thrown.map(|it| ("Error", parts(it))));
        let scopes = scopes.map(|(name, contents)| {
            let id = self.offer_whole(session, contents, Some(level));
            let mut scope =
                json!({ "name": name, "variablesReference": id, "expensive": name == "Globals" });
            if name == "Locals" {
                scope["presentationHint"] = "locals".into();
            }
            scope
        });
        Ok(json!({ "scopes": scopes.collect::<Vec<_>>() }))
    }

    /// What all answers say of a value. Its text goes under `key`.
    fn show(
        &mut self,
        session: &mut Session,
        place: &Place<'s>,
        level: Option<Level<'s>>,
        (key, most): (&str, usize),
    ) -> Json {
        let (cx, value) = (self.cx, place.get(self.cx));
        let mut shown = json!({ key: describe::value(cx, value, most), "type": describe::type_name(cx, value), "variablesReference": 0 });
        if let Some(contents) = Contents::of(cx, value, place) {
            if let length @ 1.. = contents.length() {
                shown["indexedVariables"] = length.min(i32::MAX as usize).into();
            }
            shown["variablesReference"] = self.offer_whole(session, contents, level).into();
        }
        shown
    }

    fn variables(&mut self, session: &mut Session, request: &Request) -> Answer {
        let container = self.container(request)?;
        let Container {
            contents, level, ..
        } = &container;
        let filter = &request.arguments["filter"];
        let is_only_named = container.is_only_named || filter == "named";
        let length = if is_only_named { 0 } else { contents.length() };
        let named = if filter == "indexed" {
            Vec::new()
        } else {
            contents.named(self.cx)
        };
        let start = container
            .shown
            .saturating_add(request.optional_number("start")?.unwrap_or(0));
        let count = request
            .optional_number("count")?
            .filter(|&it| it > 0)
            .unwrap_or(usize::MAX);
        let end = start
            .saturating_add(count)
            .min(length.saturating_add(named.len()));
        let page = start..end.min(start.saturating_add(PAGE));
        let part = |at: usize| {
            if at < length {
                contents.item(at)
            } else {
                named.get(at - length).cloned()
            }
        };
        let mut variables = Vec::new();
        for (name, place) in page.clone().filter_map(part) {
            let mut variable = self.show(session, &place, *level, ("value", LINE));
            if !matches!(contents, Contents::Parts(..)) && describe::is_name(name.as_bytes()) {
                variable["evaluateName"] = name.clone().into();
            }
            variable["name"] = name.into();
            variables.push(variable);
        }
        if page.end < end {
            let rest = self.offer(
                session,
                Container {
                    shown: page.end,
                    is_only_named,
                    ..container
                },
            );
            variables.push(json!({ "name": "...", "value": format!("{} more", end - page.end), "variablesReference": rest }));
        }
        Ok(json!({ "variables": variables }))
    }

    fn set_variable(&mut self, session: &mut Session, request: &Request) -> Answer {
        let (cx, name) = (self.cx, request.text("name")?);
        let Container {
            contents, level, ..
        } = self.container(request)?;
        let position = name.trim_matches(['[', ']']).parse::<usize>().ok();
        let item = position.and_then(|position| contents.item(position.checked_sub(1)?));
        let part = item.or_else(|| contents.named(cx).into_iter().find(|part| part.0 == name));
        let (_, place) = part.ok_or_else(|| format!("there is no variable '{name}' here"))?;
        let values = session.evaluator.run(cx, level, request.text("value")?)?;
        let &value = values.first().ok_or("that has no value")?;
        place
            .set(cx, value)
            .map_err(|error| lossy(error.message()))?;
        Ok(self.show(session, &place, level, ("value", LINE)))
    }

    fn evaluate(
        &mut self,
        session: &mut Session,
        request: &Request,
        code: &str,
        key: &str,
    ) -> Answer {
        let cx = self.cx;
        let level = request
            .optional_number("frameId")?
            .map(|number| self.frame(number))
            .transpose()?;
        let values = match request.arguments["context"].as_str() {
            Some("hover") => vec![
                peek(cx, level, code)
                    .ok_or("only a variable or a field is shown on hovering")??,
            ],
            _ => session.evaluator.run(cx, level, code)?,
        };
        Ok(match values[..] {
            [value] => self.show(session, &Place::Fixed(value), level, (key, WHOLE)),
            _ => {
                let texts = values
                    .iter()
                    .take(PAGE)
                    .map(|&it| describe::value(cx, it, LINE));
                json!({ key: texts.collect::<Vec<_>>().join(", "), "variablesReference": 0 })
            }
        })
    }
}
