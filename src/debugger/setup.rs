//! What a client has asked for, which takes no VM to answer.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use perilune_compiler::Options;
use serde_json::{Value, json};

use super::breakpoints::{Breakpoint, HitRule, Lines};
use super::sources::Source;
use super::wire::{Answer, Request};

const MAX_SOURCE: u64 = 64 << 20;

#[derive(Clone, Default)]
pub struct Setup {
    pub lines_start_at_0: bool,
    pub columns_start_at_0: bool,
    pub breakpoints: HashMap<Source, Vec<Breakpoint>>,
    /// How the client writes each real path.
    pub spellings: HashMap<PathBuf, PathBuf>,
    /// The folders that chunk names are relative to, before the current one.
    pub roots: Vec<PathBuf>,
    pub stops_on_caught: bool,
    pub stops_on_uncaught: bool,
    last_id: u32,
}

/// The lines of a file that compiles by itself. Those of others are known once the VM loads them.
fn lines_of(path: &Path) -> Option<Lines> {
    let facts = path.metadata().ok();
    facts.filter(|it| it.is_file() && it.len() <= MAX_SOURCE)?;
    let bytes = std::fs::read(path).ok()?;
    let source = perilune_stdlib::load::strip_file_prefix(&bytes);
    let module = perilune_compiler::compile(source, b"=", &Options::default()).ok()?;
    Some(Lines::of(&module))
}

fn check_condition(condition: &str) -> Answer<()> {
    let source = format!("return {condition}");
    let compiled =
        perilune_compiler::compile(source.as_bytes(), b"=condition", &Options::default());
    (compiled.map(drop)).map_err(|error| String::from_utf8_lossy(&error.message).into())
}

impl Setup {
    /// `None` for a request of another kind.
    pub fn answer(&mut self, request: &Request) -> Option<Answer> {
        Some(match &*request.command {
            "initialize" => self.initialize(&request.arguments),
            "setBreakpoints" => self.set_breakpoints(&request.arguments),
            "setExceptionBreakpoints" => request.texts("filters").map(|filters| {
                let has = |name: &str| filters.iter().any(|filter| filter == name);
                self.stops_on_caught = has("all");
                self.stops_on_uncaught = has("all") || has("uncaught");
                Value::Null
            }),
            "configurationDone" => Ok(Value::Null),
            _ => return None,
        })
    }

    /// A line as the client counts it.
    pub fn line(&self, line: u32) -> u32 {
        line.saturating_sub(self.lines_start_at_0.into())
    }

    fn initialize(&mut self, arguments: &Value) -> Answer {
        if arguments["pathFormat"]
            .as_str()
            .is_some_and(|it| it != "path")
        {
            return Err("'pathFormat' must be \"path\"".into());
        }
        self.lines_start_at_0 = arguments["linesStartAt1"] == false;
        self.columns_start_at_0 = arguments["columnsStartAt1"] == false;
        Ok(json!({
            "supportsConfigurationDoneRequest": true,
            "supportsConditionalBreakpoints": true,
            "supportsHitConditionalBreakpoints": true,
            "supportsLogPoints": true,
            "supportsEvaluateForHovers": true,
            "supportsClipboardContext": true,
            "supportsSetVariable": true,
            "supportsSetExpression": true,
            "supportsExceptionInfoRequest": true,
            "supportsDelayedStackTraceLoading": true,
            "supportsTerminateRequest": true,
            "exceptionBreakpointFilters": [
                { "filter": "uncaught", "label": "Uncaught errors", "default": true },
                { "filter": "all", "label": "All errors", "default": false },
            ],
        }))
    }

    fn set_breakpoints(&mut self, arguments: &Value) -> Answer {
        let source = &arguments["source"];
        let reference = source["sourceReference"].as_u64().filter(|&it| it > 0);
        let source = match (reference, source["path"].as_str().map(Path::new)) {
            (Some(reference), _) => Source::Text(reference),
            (None, Some(path)) => {
                let real = path.canonicalize().unwrap_or_else(|_| path.into());
                self.spellings.insert(real.clone(), path.into());
                Source::File(real)
            }
            (None, None) => return Err("'source' needs a 'path' or a 'sourceReference'".into()),
        };
        let wanted = match (&arguments["breakpoints"], &arguments["lines"]) {
            (Value::Array(wanted), _) => wanted.clone(),
            (Value::Null, Value::Array(lines)) => {
                lines.iter().map(|it| json!({ "line": it })).collect()
            }
            (Value::Null, Value::Null) => Vec::new(),
            _ => return Err("'breakpoints' must be a list".into()),
        };
        let asked = wanted.iter().map(|it| {
            let line = u32::try_from(it["line"].as_u64()?).ok()?;
            line.checked_add(self.lines_start_at_0.into())
        });
        let asked: Vec<_> = (asked.collect::<Option<_>>())
            .ok_or("a breakpoint's 'line' must be a whole number, and not negative")?;
        let (lines, is_missing) = match &source {
            Source::File(path) if !wanted.is_empty() => (lines_of(path), !path.is_file()),
            _ => (None, false),
        };
        let mut earlier = self.breakpoints.remove(&source).unwrap_or_default();
        let (mut all, mut reports) = (Vec::new(), Vec::new());
        for (wanted, line) in wanted.iter().zip(asked) {
            let placed = match &lines {
                Some(lines) => lines.place(line).ok_or("no code is on or after this line"),
                None if is_missing => Err("there is no such file"),
                None => Ok(line),
            };
            reports.push(match self.breakpoint(wanted, line, &mut earlier) {
                Err(problem) => {
                    json!({ "verified": false, "line": self.line(line), "message": problem })
                }
                Ok(mut breakpoint) => {
                    breakpoint.reported = placed.ok();
                    let line = self.line(placed.unwrap_or(line));
                    let mut report =
                        json!({ "id": breakpoint.id, "verified": placed.is_ok(), "line": line });
                    if let Err(problem) = placed {
                        report["message"] = problem.into();
                    }
                    all.push(breakpoint);
                    report
                }
            });
        }
        if !all.is_empty() {
            self.breakpoints.insert(source, all);
        }
        Ok(json!({ "breakpoints": reports }))
    }

    /// One that is as it was keeps its number, and so its count of hits.
    fn breakpoint(
        &mut self,
        wanted: &Value,
        line: u32,
        earlier: &mut Vec<Breakpoint>,
    ) -> Answer<Breakpoint> {
        let text = |name| wanted[name].as_str().filter(|text| !text.trim().is_empty());
        text("condition").map(check_condition).transpose()?;
        let mut new = Breakpoint {
            id: 0,
            line,
            reported: None,
            condition: text("condition").map(String::from),
            hit_rule: text("hitCondition").map(HitRule::parse).transpose()?,
            message: text("logMessage").map(String::from),
        };
        new.id = match earlier.iter().position(|old| old.is_like(&new)) {
            Some(index) => earlier.swap_remove(index).id,
            None => {
                self.last_id += 1;
                self.last_id
            }
        };
        Ok(new)
    }
}
