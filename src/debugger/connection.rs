//! Listening, admitting a client, and passing its requests on to the VM's thread.

use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::{Value, json};

use super::setup::Setup;
use super::wire::{self, Answer, Outbox, Request, lock};

/// So many may be connected and not yet admitted. The oldest makes way for another.
const MAX_STRANGERS: usize = 8;
/// All that one of those may send.
const MAX_GREETING: u64 = 64 << 10;
/// A client that takes nothing for so long has gone.
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

pub const MAIN_THREAD: usize = 1;
pub const NOT_STOPPED: &str = "the scripts are running";

pub enum Mail {
    Attached(Arc<Outbox>),
    Changed(Box<Setup>),
    /// With the reason to give.
    Pause(&'static str),
    Request(Request),
    Detached,
}

#[derive(Default)]
struct Guests {
    strangers: Vec<Arc<TcpStream>>,
    client: Option<(Arc<TcpStream>, Arc<Outbox>)>,
    is_configured: bool,
    is_closed: bool,
    listener: Option<JoinHandle<()>>,
}

pub struct Server {
    pub port: u16,
    pub token: String,
    /// Tells the VM of mail.
    pub bell: Arc<AtomicBool>,
    pub is_stopped: AtomicBool,
    mail: Sender<Mail>,
    guests: Mutex<Guests>,
    configured: Condvar,
}

/// Ends the connection when a write fails, which its reader then sees.
struct Line(Arc<TcpStream>);

impl Write for Line {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self.0).write(bytes).inspect_err(|error| {
            if error.kind() != io::ErrorKind::Interrupted {
                hang_up(&self.0);
            }
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn hang_up(stream: &TcpStream) {
    // It may have ended already.
    _ = stream.shutdown(Shutdown::Both);
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let builder = thread::Builder::new().name("perilune debugger".into());
    builder.spawn(work)
}

/// Takes as long wherever they differ.
fn is_same(given: &str, token: &str) -> bool {
    let pairs = given.bytes().zip(token.bytes());
    pairs.fold(0, |all, (a, b)| std::hint::black_box(all | (a ^ b))) == 0
        && given.len() == token.len()
}

impl Server {
    pub fn start(
        listener: TcpListener,
        token: String,
    ) -> io::Result<(Arc<Server>, Receiver<Mail>)> {
        let (mail, inbox) = mpsc::channel();
        let server = Arc::new(Server {
            port: listener.local_addr()?.port(),
            token,
            bell: Arc::default(),
            is_stopped: AtomicBool::new(false),
            mail,
            guests: Mutex::default(),
            configured: Condvar::new(),
        });
        let own = server.clone();
        lock(&server.guests).listener = Some(spawn(move || own.listen(&listener))?);
        Ok((server, inbox))
    }

    /// Sends everyone away, and frees the port.
    pub fn close(&self) {
        let mut guests = lock(&self.guests);
        guests.is_closed = true;
        if let Some((stream, outbox)) = &guests.client {
            outbox.event("terminated", json!({}));
            hang_up(stream);
        }
        guests.strangers.iter().for_each(|stream| hang_up(stream));
        let listener = guests.listener.take();
        drop(guests);
        self.configured.notify_all();
        // Only a connection ends its wait.
        if TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).is_ok() {
            listener.map(JoinHandle::join);
        }
    }

    pub fn wait_for_client(&self) {
        let is_waiting = |guests: &mut Guests| !guests.is_configured && !guests.is_closed;
        drop(self.configured.wait_while(lock(&self.guests), is_waiting));
    }

    #[cfg(feature = "cli")]
    pub fn client(&self) -> Option<Arc<Outbox>> {
        Some(lock(&self.guests).client.as_ref()?.1.clone())
    }

    fn post(&self, mail: Mail) {
        // The VM may be gone.
        _ = self.mail.send(mail);
        self.bell.store(true, Ordering::Release);
    }

    fn listen(self: Arc<Self>, listener: &TcpListener) {
        for stream in listener.incoming() {
            let mut guests = lock(&self.guests);
            if guests.is_closed {
                return;
            }
            let Ok(stream) = stream.map(Arc::new) else {
                drop(guests);
                thread::sleep(PAUSE_AFTER_FAILURE);
                continue;
            };
            if guests.strangers.len() == MAX_STRANGERS {
                hang_up(&guests.strangers.remove(0));
            }
            let (server, own) = (self.clone(), stream.clone());
            let is_ready = stream
                .set_nodelay(true)
                .and(stream.set_write_timeout(Some(PATIENCE)))
                .is_ok();
            if is_ready && spawn(move || server.serve(&own)).is_ok() {
                guests.strangers.push(stream);
            }
        }
    }

    fn serve(&self, stream: &Arc<TcpStream>) {
        let outbox = Arc::new(Outbox::new(Line(stream.clone())));
        let mut visit = Visit {
            server: self,
            stream,
            outbox: &outbox,
            setup: Setup::default(),
            is_admitted: false,
            debugs: true,
        };
        let mut input = BufReader::new((&**stream).take(MAX_GREETING));
        let longest = |visit: &Visit| {
            if visit.is_admitted {
                wire::MAX_MESSAGE
            } else {
                MAX_GREETING
            }
        };
        while let Some(message) = wire::read(&mut input, longest(&visit)) {
            match Request::parse(message) {
                Ok(request) if !visit.take(&request) => break,
                Ok(_) => {}
                Err((request, problem)) => outbox.respond(&request, Err(problem)),
            }
            if visit.is_admitted {
                input.get_mut().set_limit(u64::MAX);
            }
        }
        visit.leave();
        lock(&self.guests)
            .strangers
            .retain(|it| !Arc::ptr_eq(it, stream));
        hang_up(stream);
    }
}

/// One connection.
struct Visit<'a> {
    server: &'a Server,
    stream: &'a Arc<TcpStream>,
    outbox: &'a Arc<Outbox>,
    setup: Setup,
    is_admitted: bool,
    /// False if it only wants the scripts run.
    debugs: bool,
}

impl Visit<'_> {
    fn admit(&mut self, request: &Request) -> Answer {
        let arguments = &request.arguments;
        if !is_same(
            arguments["token"].as_str().unwrap_or_default(),
            &self.server.token,
        ) {
            return Err("the 'token' is not the game's".into());
        }
        self.setup.roots = request
            .texts("sourceRoots")?
            .into_iter()
            .map(Into::into)
            .collect();
        let mut guests = lock(&self.server.guests);
        if guests.client.is_some() {
            return Err("another debugger is attached".into());
        }
        guests.strangers.retain(|it| !Arc::ptr_eq(it, self.stream));
        guests.client = Some((self.stream.clone(), self.outbox.clone()));
        (self.is_admitted, self.debugs) = (true, arguments["noDebug"] != true);
        self.server.post(Mail::Attached(self.outbox.clone()));
        self.share_setup();
        Ok(Value::Null)
    }

    fn share_setup(&self) {
        if self.debugs {
            self.server
                .post(Mail::Changed(Box::new(self.setup.clone())));
        }
    }

    fn leave(&mut self) {
        if std::mem::take(&mut self.is_admitted) {
            let mut guests = lock(&self.server.guests);
            (guests.client, guests.is_configured) = (None, false);
            self.server.post(Mail::Detached);
        }
    }

    /// Says whether the connection goes on.
    fn take(&mut self, request: &Request) -> bool {
        let (server, command) = (self.server, &*request.command);
        let is_stopped = server.is_stopped.load(Ordering::Acquire);
        let answer = match command {
            "disconnect" => {
                self.leave();
                Ok(Value::Null)
            }
            "attach" if self.is_admitted => Err("the debugger is attached already".into()),
            "attach" => self.admit(request),
            _ if !self.is_admitted && command != "initialize" => {
                Err("'attach' with the game's 'token' must come first".into())
            }
            _ if let Some(answer) = self.setup.answer(request) => {
                if self.is_admitted {
                    self.share_setup();
                }
                answer
            }
            "pause" => Ok(Value::Null),
            "terminate" => Err("a debugger cannot end the game".into()),
            "threads" if !is_stopped => {
                Ok(json!({ "threads": [{ "id": MAIN_THREAD, "name": "main" }] }))
            }
            "continue" | "next" | "stepIn" | "stepOut" | "stackTrace" | "scopes" | "variables"
            | "setVariable" | "exceptionInfo"
                if !is_stopped =>
            {
                Err(NOT_STOPPED.into())
            }
            _ => {
                server.post(Mail::Request(request.clone()));
                return true;
            }
        };
        let has_failed = answer.is_err();
        self.outbox.respond(request, answer);
        match command {
            "disconnect" => return false,
            "attach" if has_failed => return self.is_admitted,
            "attach" => {
                self.outbox.event("initialized", json!({}));
                if self.debugs && request.arguments["stopOnEntry"] == true {
                    server.post(Mail::Pause("entry"));
                }
            }
            "pause" if !has_failed => server.post(Mail::Pause("pause")),
            "configurationDone" if !has_failed => {
                lock(&server.guests).is_configured = true;
                server.configured.notify_all();
            }
            _ => {}
        }
        true
    }
}
