//! Messages on standard input and output.

use std::io::{self, BufRead, ErrorKind, Read};

use lsp_server::{ErrorCode, Message, Notification};
use serde_json::{Value, json};

use crate::cli::{failure::Outcome, write_output};

/// The length of a message has at most this many digits, since the room for it is taken at once.
const MAX_DIGITS: usize = 9;
const MAX_REASON: usize = 200;

/// The next message. After a header that is at fault, it starts at the next length.
fn read(input: &mut impl BufRead) -> io::Result<Option<Message>> {
    let mut header = Vec::new();
    while !header.ends_with(b"\r\n\r\n") {
        if input.read_until(b'\n', &mut header)? == 0 {
            return Ok(None);
        }
    }
    let start = header
        .windows(15)
        .rposition(|word| word.eq_ignore_ascii_case(b"content-length:"));
    let header = &header[start.unwrap_or(0)..];
    if header
        .split(|byte| !byte.is_ascii_digit())
        .any(|number| number.len() > MAX_DIGITS)
    {
        return Err(io::Error::new(
            ErrorKind::InvalidData,
            "the message is too long",
        ));
    }
    Message::read(&mut header.chain(input))
}

/// Passes on each message, or what is wrong with it, until the input ends or `take` says to stop.
pub fn receive(take: impl Fn(Result<Message, String>) -> bool) {
    let mut input = io::stdin().lock();
    while match read(&mut input) {
        Ok(Some(message)) => take(Ok(message)),
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            take(Err(error.to_string().chars().take(MAX_REASON).collect()))
        }
        _ => false,
    } {}
}

pub fn send(message: impl Into<Message>) -> Outcome {
    let mut bytes = Vec::new();
    // Writing to memory can't fail.
    _ = message.into().write(&mut bytes);
    write_output(bytes)
}

pub fn notify(method: &str, params: Value) -> Outcome {
    send(Notification::new(method.into(), params))
}

/// Its `id` is null, for which the crate's responses have no room.
pub fn send_parse_error(reason: &str) -> Outcome {
    let error = json!({ "code": ErrorCode::ParseError as i32, "message": reason });
    let body = json!({ "jsonrpc": "2.0", "id": null, "error": error }).to_string();
    write_output(format!("Content-Length: {}\r\n\r\n{body}", body.len()))
}
