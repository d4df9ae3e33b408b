//! The interactive prompt.

use std::{
    io::{self, BufRead, IsTerminal},
    ops::ControlFlow,
    path::PathBuf,
};

use perilune::{ErrorKind, Function, Scope};
use perilune_stdlib::{process::with_input, source};
use rustyline::{DefaultEditor, error::ReadlineError};

use super::{
    chunk::Chunk,
    environment,
    failure::{Failure, Outcome, write_error},
    interpreter::call,
    write_text,
};

const CHUNK_NAME: &str = "=stdin";

pub fn run(cx: &Scope) -> Outcome {
    let mut input = Input::open();
    loop {
        match cx.nested(|cx| evaluate_entry(cx, &mut input)) {
            Ok(ControlFlow::Continue(())) => {}
            Ok(ControlFlow::Break(())) => return input.close(),
            Err(Failure::Message(text)) => write_error(&text),
            Err(exit) => return Err(exit),
        }
    }
}

/// Reads one expression or complete statement, runs it and prints its results.
fn evaluate_entry(cx: &Scope, input: &mut Input) -> Outcome<ControlFlow<()>> {
    let mut entry = match input.read(cx, &prompt(cx, "_PROMPT", "> ")) {
        Line::Text(line) => line,
        Line::Cancelled => return Ok(ControlFlow::Continue(())),
        Line::End => return Ok(ControlFlow::Break(())),
    };
    let compiled = compile_entry(cx, input, &mut entry);
    input.remember(&entry);
    if let Some(function) = compiled? {
        let results = call(cx, function.into(), &[])?;
        if !results.is_empty() {
            let print = cx.get(environment::globals(cx)?.into(), "print")?;
            call(cx, print, &results[..]).map_err(blame_print)?;
        }
    }
    Ok(ControlFlow::Continue(()))
}

/// Adds lines to `entry` for as long as its only fault is that it ends too soon. Gives `None` if
/// the user cancels it.
fn compile_entry<'s>(
    cx: &Scope<'s>,
    input: &mut Input,
    entry: &mut Vec<u8>,
) -> Outcome<Option<Function<'s>>> {
    if entry.starts_with(b"=") {
        entry.splice(..1, *b"return ");
    }
    let expression = Chunk::new(CHUNK_NAME, [b"return ", &entry[..], b";"].concat());
    if let Ok(function) = expression.try_load(cx) {
        return Ok(Some(function));
    }
    loop {
        let chunk = Chunk::new(CHUNK_NAME, &entry[..]);
        let error = match chunk.try_load(cx) {
            Ok(function) => return Ok(Some(function)),
            Err(error) => error,
        };
        if error.kind() != ErrorKind::Syntax || !error.message().ends_with(b"<eof>") {
            return Err(chunk.explain(error));
        }
        match input.read(cx, &prompt(cx, "_PROMPT2", ">> ")) {
            Line::Text(line) => entry.extend([b'\n'].into_iter().chain(line)),
            Line::Cancelled => return Ok(None),
            Line::End => return Err(chunk.explain(error)),
        }
    }
}

fn blame_print(failure: Failure) -> Failure {
    let Failure::Message(text) = failure else {
        return failure;
    };
    let reason = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    Failure::Message([b"error calling 'print' (", reason, b")"].concat())
}

/// A prompt that cannot be shown falls back to the default, so that the user can still repair it.
fn prompt(cx: &Scope, global: &str, default: &str) -> Vec<u8> {
    let value = environment::globals(cx)
        .and_then(|globals| globals.get(cx, global))
        .ok();
    let text = value
        .filter(|value| !value.is_nil())
        .and_then(|value| cx.to_str(value).ok());
    text.as_deref().unwrap_or(default.as_bytes()).to_vec()
}

/// Input that cannot be read ends the session.
fn read_line(input: &mut dyn BufRead) -> Option<Vec<u8>> {
    let report = |error| Failure::io("read", b"stdin", &error).report();
    let mut line = source::line(input).map_err(report).ok()?;
    let last = line.pop()?;
    line.extend((last != b'\n').then_some(last));
    Some(line)
}

enum Line {
    Text(Vec<u8>),
    Cancelled,
    End,
}

enum Input {
    Terminal {
        editor: Box<DefaultEditor>,
        history: Option<PathBuf>,
    },
    Stream,
}

impl Input {
    fn open() -> Self {
        // The editor knows no other terminals.
        if cfg!(any(unix, windows))
            && io::stdin().is_terminal()
            && let Ok(editor) = DefaultEditor::new()
        {
            let mut editor = Box::new(editor);
            let history = std::env::home_dir().map(|home| home.join(".perilune_history"));
            if let Some(path) = &history {
                // There is no file on the first run.
                let _ = editor.load_history(path);
            }
            return Self::Terminal { editor, history };
        }
        Self::Stream
    }

    fn read(&mut self, cx: &Scope, prompt: &[u8]) -> Line {
        match self {
            Self::Terminal { editor, .. } => {
                match editor.readline(&*String::from_utf8_lossy(prompt)) {
                    Ok(line) => Line::Text(line.into_bytes()),
                    Err(ReadlineError::Interrupted) => Line::Cancelled,
                    Err(_) => Line::End,
                }
            }
            Self::Stream => write_text(prompt)
                .ok()
                .and_then(|()| with_input(cx, read_line).ok()?)
                .map_or(Line::End, Line::Text),
        }
    }

    fn remember(&mut self, entry: &[u8]) {
        if let Self::Terminal { editor, history } = self {
            // The prompt works without history, as it must with a read-only home folder.
            let _ = editor.add_history_entry(String::from_utf8_lossy(entry));
            if let Some(path) = history {
                let _ = editor.append_history(path);
            }
        }
    }

    /// Ends the last prompt's line, which the editor does by itself.
    fn close(self) -> Outcome {
        match self {
            Self::Terminal { .. } => Ok(()),
            Self::Stream => write_text("\n"),
        }
    }
}
