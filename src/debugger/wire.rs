//! Messages of the Debug Adapter Protocol.

use std::io::{self, BufRead, Read, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

pub const MAX_MESSAGE: u64 = 16 << 20;
const MAX_HEADER_LINE: u64 = 1024;

/// The body of a response, or why the request has failed.
pub type Answer<T = Value> = Result<T, String>;

#[derive(Clone)]
pub struct Request {
    pub seq: i64,
    pub command: String,
    pub arguments: Value,
}

impl Request {
    /// What is no request fails under the number and command that it has, if any.
    pub fn parse(message: Answer) -> Result<Request, (Request, String)> {
        let mut fields = message.clone().unwrap_or_default();
        let request = Request {
            seq: fields["seq"].as_i64().unwrap_or(0),
            command: fields["command"].as_str().unwrap_or_default().into(),
            arguments: fields
                .get_mut("arguments")
                .map(Value::take)
                .unwrap_or_default(),
        };
        let problem = match message {
            Err(problem) => problem,
            Ok(_) if fields["type"] != "request" => {
                "the message's 'type' is not \"request\"".into()
            }
            Ok(_) if !fields["seq"].is_i64() => "the request has no 'seq'".into(),
            Ok(_) if !fields["command"].is_string() => "the request has no 'command'".into(),
            Ok(_) if request.arguments.is_null() || request.arguments.is_object() => {
                return Ok(request);
            }
            Ok(_) => "'arguments' must be an object".into(),
        };
        Err((request, problem))
    }

    pub fn text(&self, name: &str) -> Answer<&str> {
        (self.arguments[name].as_str()).ok_or_else(|| format!("'{name}' must be a string"))
    }

    pub fn number(&self, name: &str) -> Answer<usize> {
        let number = self.arguments[name]
            .as_u64()
            .and_then(|it| it.try_into().ok());
        number.ok_or_else(|| format!("'{name}' must be a whole number, and not negative"))
    }

    pub fn optional_number(&self, name: &str) -> Answer<Option<usize>> {
        let is_given = !self.arguments[name].is_null();
        is_given.then(|| self.number(name)).transpose()
    }

    /// None if it is absent.
    pub fn texts(&self, name: &str) -> Answer<Vec<String>> {
        match &self.arguments[name] {
            Value::Null => Ok(Vec::new()),
            list => serde_json::from_value(list.clone())
                .map_err(|_| format!("'{name}' must be a list of strings")),
        }
    }
}

/// The next message or what is wrong with it, and `None` once the input has ended or failed.
pub fn read(input: &mut impl BufRead, longest: u64) -> Option<Answer> {
    const LENGTH: &str = "content-length:";
    let (mut length, mut has_header) = (None, false);
    loop {
        let mut line = Vec::new();
        let count = input.take(MAX_HEADER_LINE).read_until(b'\n', &mut line);
        count.ok().filter(|&count| count > 0)?;
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        // What is left of a message with the wrong length may come before it.
        if let Some((_, number)) = line.rsplit_once(LENGTH) {
            length = number.trim().parse::<u64>().ok();
        } else if line.trim().is_empty() && has_header {
            break;
        }
        has_header |= !line.trim().is_empty();
    }
    let Some(length) = length else {
        return Some(Err("the header has no valid Content-Length".into()));
    };
    if length > longest {
        return Some(Err(format!("the message is longer than {longest} bytes")));
    }
    let mut body = vec![0; length as usize];
    input.read_exact(&mut body).ok()?;
    Some(serde_json::from_slice(&body).map_err(|error| format!("the message is not JSON: {error}")))
}

pub fn write(output: &mut impl Write, message: &Value) -> io::Result<()> {
    let body = message.to_string();
    output.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    output.flush()
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Numbers and sends messages, from any thread. After a failure it sends no more.
pub struct Outbox(Mutex<Option<(Box<dyn Write + Send>, u64)>>);

impl Outbox {
    pub fn new(output: impl Write + Send + 'static) -> Outbox {
        Outbox(Mutex::new(Some((Box::new(output), 0))))
    }

    pub fn send(&self, mut message: Value) {
        let mut guard = lock(&self.0);
        if let Some((output, count)) = &mut *guard {
            *count += 1;
            message["seq"] = (*count).into();
            if write(output, &message).is_err() {
                *guard = None;
            }
        }
    }

    pub fn respond(&self, request: &Request, answer: Answer) {
        let mut response = json!({
            "type": "response", "request_seq": request.seq, "command": request.command, "success": answer.is_ok(),
        });
        match answer {
            Ok(Value::Null) => {}
            Ok(body) => response["body"] = body,
            Err(reason) => {
                // A format would take braces in the reason for its own.
                let error =
                    json!({ "id": 1, "format": "{reason}", "variables": { "reason": reason } });
                (response["message"], response["body"]) =
                    (reason.into(), json!({ "error": error }));
            }
        }
        self.send(response);
    }

    pub fn event(&self, event: &str, body: Value) {
        self.send(json!({ "type": "event", "event": event, "body": body }));
    }

    pub fn output(&self, category: &str, text: &str) {
        self.event("output", json!({ "category": category, "output": text }));
    }
}
