//! The adapter that an editor starts. It stands between that and a server: a game's, or that of a
//! process which it launches, so that nothing a script writes can get into the protocol.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::DebugServer;
use super::setup::Setup;
use super::wire::{self, Answer, Outbox, Request, lock};
use crate::Lua;

/// The number of the requests that have been answered before there was a server.
const REPEATED: i64 = -1;
/// How long a server may take to admit the adapter.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long the output of a process is waited for after its end, since its children may have the pipes.
const LINGER: Duration = Duration::from_millis(500);
const EXIT_POLL: Duration = Duration::from_millis(5);
const ENDED: &str = "the program has ended";

/// Makes `print` reach the client in its turn among the stops, and standard output once that has gone.
struct Console(DebugServer);

impl Write for Console {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.0.client() {
            Some(client) => client.output("stdout", &String::from_utf8_lossy(bytes)),
            None => io::stdout().write_all(bytes)?,
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

/// In a process that the adapter has launched, tells it where to attach, and waits for the client.
pub fn await_adapter(lua: &mut Lua) -> io::Result<()> {
    let server = lua.scope(|cx| DebugServer::start(cx, 0, None))?;
    writeln!(io::stdout(), "{} {}", server.port(), server.token())?;
    server.wait_for_client();
    lua.set_output(Console(server)).map_err(io::Error::other)
}

/// Passes on what a process writes, in whole characters. `_alive` is dropped at its end.
fn relay(mut pipe: impl Read, category: &str, outbox: &Outbox, _alive: Sender<()>) {
    let (mut block, mut pending) = ([0; 8192], Vec::new());
    while let Ok(count @ 1..) = pipe.read(&mut block) {
        pending.extend(&block[..count]);
        let cut_short = pending
            .utf8_chunks()
            .last()
            .map_or(0, |it| it.invalid().len());
        let rest = pending.split_off(pending.len() - cut_short);
        outbox.output(category, &String::from_utf8_lossy(&pending));
        pending = rest;
    }
}

/// The requests that the server has yet to answer, or `None` once it has gone.
type Unanswered = Arc<Mutex<Option<Vec<Request>>>>;

/// Passes on what the server sends, and then the end of the session.
fn pump(
    mut input: impl BufRead,
    outbox: &Outbox,
    unanswered: &Unanswered,
    launched: Option<(Arc<Mutex<Child>>, Receiver<()>)>,
) {
    while let Some(Ok(message @ Value::Object(_))) = wire::read(&mut input, u32::MAX.into()) {
        let is_own = message["event"] == "initialized" || message["event"] == "terminated";
        if !is_own && message["request_seq"] != REPEATED {
            if let Some(requests) = &mut *lock(unanswered) {
                let answered = requests
                    .iter()
                    .position(|it| message["request_seq"] == it.seq);
                answered.map(|at| requests.remove(at));
            }
            outbox.send(message);
        }
    }
    for request in lock(unanswered).take().unwrap_or_default() {
        outbox.respond(&request, Err(ENDED.into()));
    }
    if let Some((process, pipes)) = launched {
        let status = loop {
            let status = lock(&process).try_wait().transpose();
            match status {
                Some(status) => break status.ok().and_then(|it| it.code()),
                None => thread::sleep(EXIT_POLL),
            }
        };
        _ = pipes.recv_timeout(LINGER);
        outbox.event("exited", json!({ "exitCode": status.unwrap_or(1) }));
    }
    outbox.event("terminated", json!({}));
}

fn forward(mut server: &TcpStream, request: &Request, seq: i64) -> io::Result<()> {
    let message = json!({ "type": "request", "seq": seq, "command": request.command, "arguments": request.arguments });
    wire::write(&mut server, &message)
}

struct Adapter<'a> {
    command: &'a dyn Fn() -> io::Result<Command>,
    outbox: Arc<Outbox>,
    setup: Setup,
    /// The requests that it has answered itself, for the server to hear again.
    early: Vec<Request>,
    server: Option<TcpStream>,
    unanswered: Unanswered,
    process: Option<Arc<Mutex<Child>>>,
}

impl Adapter<'_> {
    /// Gives the port and token of the process, and what tells when its output has ended.
    fn launch(&mut self, request: &Request) -> Answer<(u16, String, Receiver<()>)> {
        let (arguments, program) = (&request.arguments, request.text("program")?);
        let folder = std::path::Path::new(arguments["cwd"].as_str().unwrap_or("."));
        if !folder.join(program).exists() {
            return Err(format!(
                "cannot open {program}: there is no such file or folder"
            ));
        }
        let unstarted = |error| format!("cannot start the program: {error}");
        let mut command = (self.command)().map_err(unstarted)?;
        command
            .args(request.texts("options")?)
            .args(["--", program])
            .args(request.texts("args")?);
        for (name, value) in arguments["env"].as_object().unwrap_or(&Map::new()) {
            match value {
                Value::Null => command.env_remove(name),
                _ => command.env(
                    name,
                    value
                        .as_str()
                        .ok_or("the values of 'env' must be strings or null")?,
                ),
            };
        }
        command
            .current_dir(folder)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut process = command.spawn().map_err(unstarted)?;
        let pipes = process
            .stdout
            .take()
            .map(BufReader::new)
            .zip(process.stderr.take());
        self.process = Some(Arc::new(Mutex::new(process)));
        let (mut output, mut errors) = pipes.ok_or("the program has no output")?;
        let mut greeting = String::new();
        output.read_line(&mut greeting).map_err(unstarted)?;
        let address = greeting.trim_end().split_once(' ');
        let Some((Ok(port), token)) = address.map(|(port, token)| (port.parse(), token)) else {
            self.end_process();
            errors.read_to_string(&mut greeting).map_err(unstarted)?;
            return Err(greeting.trim_end().into());
        };
        let (alive, ended) = mpsc::channel();
        let (outbox, also_alive) = (self.outbox.clone(), alive.clone());
        thread::spawn(move || relay(output, "stdout", &outbox, also_alive));
        let outbox = self.outbox.clone();
        thread::spawn(move || relay(errors, "stderr", &outbox, alive));
        Ok((port, token.into(), ended))
    }

    /// Has a server admit it and hear the early requests, and gives what that sends from then on.
    fn connect(&mut self, port: u16, attach: &Request) -> Answer<BufReader<TcpStream>> {
        let unreachable = |error| format!("cannot reach a game on port {port}: {error}");
        let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).map_err(unreachable)?;
        let mut input = BufReader::new(server.try_clone().map_err(unreachable)?);
        server
            .set_nodelay(true)
            .and(server.set_read_timeout(Some(PATIENCE)))
            .map_err(unreachable)?;
        forward(&server, attach, REPEATED).map_err(unreachable)?;
        let response = wire::read(&mut input, wire::MAX_MESSAGE)
            .and_then(Result::ok)
            .unwrap_or_default();
        if response["success"] != true {
            return Err(response["message"]
                .as_str()
                .map_or_else(|| format!("no game answers on port {port}"), String::from));
        }
        server.set_read_timeout(None).map_err(unreachable)?;
        for request in self.early.drain(..) {
            forward(&server, &request, REPEATED).map_err(unreachable)?;
        }
        self.server = Some(server);
        Ok(input)
    }

    fn start(&mut self, request: &Request) -> Answer<()> {
        let mut attach = Request {
            command: "attach".into(),
            ..request.clone()
        };
        let (port, ended) = if request.command == "launch" {
            let (port, token, ended) = self.launch(request)?;
            attach.arguments["token"] = token.into();
            (port, Some(ended))
        } else {
            (
                request
                    .number("port")?
                    .try_into()
                    .map_err(|_| "'port' is too large")?,
                None,
            )
        };
        let input = self.connect(port, &attach)?;
        self.outbox.respond(request, Ok(Value::Null));
        let (outbox, launched) = (self.outbox.clone(), self.process.clone().zip(ended));
        let unanswered = self.unanswered.clone();
        thread::spawn(move || pump(input, &outbox, &unanswered, launched));
        Ok(())
    }

    fn end_process(&mut self) {
        if let Some(process) = self.process.take() {
            let mut process = lock(&process);
            // It may have ended by itself.
            _ = process.kill().and_then(|()| process.wait());
        }
    }

    /// `None` if the answer comes another way.
    fn answer(&mut self, request: &Request) -> Option<Answer> {
        Some(match (&*request.command, &self.server) {
            ("launch" | "attach", Some(_)) => Err("a session is under way".into()),
            ("launch" | "attach", None) => {
                let problem = self.start(request).err()?;
                self.end_process();
                Err(problem)
            }
            ("disconnect", server) => {
                _ = server
                    .as_ref()
                    .map(|server| server.shutdown(Shutdown::Both));
                self.process
                    .take_if(|_| request.arguments["terminateDebuggee"] == false);
                Ok(Value::Null)
            }
            ("terminate", _) if self.process.is_some() => {
                self.end_process();
                Ok(Value::Null)
            }
            (_, Some(server)) => {
                match &mut *lock(&self.unanswered) {
                    Some(requests) => requests.push(request.clone()),
                    None => return Some(Err(ENDED.into())),
                }
                // If this fails the server has gone, and `pump` says so.
                _ = forward(server, request, request.seq);
                return None;
            }
            ("threads", None) => Ok(json!({ "threads": [] })),
            (command, None) => {
                let answer = self.setup.answer(request);
                self.early
                    .extend(matches!(answer, Some(Ok(_))).then(|| request.clone()));
                answer.unwrap_or_else(|| {
                    Err(format!("'launch' or 'attach' must come before '{command}'"))
                })
            }
        })
    }
}

/// Serves a client on standard input and output, until it disconnects or goes away.
///
/// `command` is given options, a program and its arguments, and calls [`await_adapter`] before it runs that.
pub fn serve(command: &dyn Fn() -> io::Result<Command>) {
    let outbox = Arc::new(Outbox::new(io::stdout()));
    let mut adapter = Adapter {
        command,
        outbox: outbox.clone(),
        setup: Setup::default(),
        early: Vec::new(),
        server: None,
        unanswered: Arc::new(Mutex::new(Some(Vec::new()))),
        process: None,
    };
    let mut input = io::stdin().lock();
    while let Some(message) = wire::read(&mut input, wire::MAX_MESSAGE) {
        let (request, answer) = match Request::parse(message) {
            Ok(request) => (request.clone(), adapter.answer(&request)),
            Err((request, problem)) => (request, Some(Err(problem))),
        };
        let Some(answer) = answer else {
            continue;
        };
        let has_succeeded = answer.is_ok();
        if request.command == "disconnect" && has_succeeded {
            adapter.end_process();
            return outbox.respond(&request, answer);
        }
        outbox.respond(&request, answer);
        if request.command == "initialize" && has_succeeded {
            outbox.event("initialized", json!({}));
        }
    }
    adapter.end_process();
}
