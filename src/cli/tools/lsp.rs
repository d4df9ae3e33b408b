//! `perilune lsp`: a language server on standard input and output.
//!
//! One thread answers everything. Diagnostics wait until no message does, so fast typing costs one check.

mod diagnostics;
mod requests;
mod server;
mod text;
mod wire;

use std::sync::mpsc;

use clap::Parser;
use lsp_server::{ErrorCode, Message, Response};
use serde_json::Value;

use super::check::workspace::ProjectOptions;
use super::{Failure, Outcome};
use server::Server;

/// Serve an editor: diagnostics, completion, hover, references and more
#[derive(Parser)]
pub struct Options {
    /// Use standard input and output, which is the only way
    #[arg(long)]
    stdio: bool,
    #[command(flatten)]
    project: ProjectOptions,
}

/// An error for the client.
struct Refusal(ErrorCode, String);

type Answer<T = Value> = Result<T, Refusal>;

pub fn run(options: Options) -> Outcome {
    let (sender, messages) = mpsc::channel();
    std::thread::spawn(move || wire::receive(|message| sender.send(message).is_ok()));
    let (mut server, mut is_shut_down) = (None::<Server>, false);
    loop {
        let next = messages.try_recv().or_else(|_| {
            server
                .as_mut()
                .map_or(Ok(()), Server::publish)
                .map(|()| messages.recv().ok())
                .and_then(|message| message.ok_or(Failure::Exit(1)))
        });
        match next? {
            Err(reason) => wire::send_parse_error(&reason)?,
            Ok(Message::Request(request)) => {
                let answer = match (&*request.method, &mut server) {
                    _ if is_shut_down => Err(Refusal(
                        ErrorCode::InvalidRequest,
                        "the server has shut down".into(),
                    )),
                    ("initialize", None) => Server::new(&options.project, &request.params)
                        .map(|new| server.insert(new).capabilities()),
                    (_, None) => Err(Refusal(
                        ErrorCode::ServerNotInitialized,
                        "'initialize' must come first".into(),
                    )),
                    ("shutdown", _) => {
                        is_shut_down = true;
                        Ok(Value::Null)
                    }
                    (method, Some(server)) => server.answer(method, &request.params),
                };
                wire::send(match answer {
                    Ok(result) => Response::new_ok(request.id, result),
                    Err(Refusal(code, message)) => {
                        Response::new_err(request.id, code as i32, message)
                    }
                })?;
            }
            Ok(Message::Notification(note)) if note.method == "exit" => {
                return Err(Failure::Exit((!is_shut_down).into()));
            }
            Ok(Message::Notification(note)) => {
                if let Some(Err(Refusal(_, reason))) = server
                    .as_mut()
                    .map(|server| server.take_note(&note.method, &note.params))
                {
                    wire::notify(
                        "window/logMessage",
                        serde_json::json!({ "type": 1, "message": format!("{}: {reason}", note.method) }),
                    )?;
                }
            }
            Ok(Message::Response(_)) => {}
        }
    }
}
