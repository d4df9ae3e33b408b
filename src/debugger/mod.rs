//! A server for the Debug Adapter Protocol, inside the game. `spec/debugging.md` describes it.
//!
//! A thread for each [`connection`] answers what needs no VM, which is the client's [`setup`]. It
//! mails the rest to the [`agent`], which the VM calls between instructions.
#![cfg_attr(all(doctest, feature = "debugger"), doc = include_str!("../../spec/debugging.md"))]

#[cfg(feature = "cli")]
pub mod adapter;
mod agent;
mod breakpoints;
mod connection;
mod describe;
mod evaluate;
mod setup;
mod sources;
mod stop;
mod variables;
mod wire;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::{fmt, io};

use perilune_vm::library::*;

use crate::Scope;
use connection::Server;

/// A shorter token could be guessed.
const MIN_TOKEN: usize = 16;

/// Where a VM listens for a debugger. Dropping this changes nothing.
#[derive(Clone)]
pub struct DebugServer(Arc<Server>);

#[cfg(feature = "debugger")]
impl crate::Lua {
    /// Lets one debugger at a time attach on `127.0.0.1`, if it has the token. Port 0 is any that
    /// is free. A token has at least 16 characters, and `None` makes a random one.
    ///
    /// Whoever has the token can run any script. Scripts keep their speed until they are stepped.
    pub fn listen_for_debugger(
        &mut self,
        port: u16,
        token: Option<&str>,
    ) -> io::Result<DebugServer> {
        self.scope(|cx| DebugServer::start(cx, port, token))
    }

    /// Sends any debugger away and closes the port, as dropping the VM does.
    pub fn stop_listening_for_debugger(&mut self) {
        self.scope(|cx| cx.set_debugger(None));
    }
}

impl DebugServer {
    pub(crate) fn start(cx: &Scope<'_>, port: u16, token: Option<&str>) -> io::Result<DebugServer> {
        let token = match token {
            Some(token) if token.chars().count() < MIN_TOKEN => {
                let reason = format!("a debugger's token needs at least {MIN_TOKEN} characters");
                return Err(io::Error::new(io::ErrorKind::InvalidInput, reason));
            }
            Some(token) => token.into(),
            None => {
                let mut bytes = [0; 16];
                getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
                format!("{:032x}", u128::from_le_bytes(bytes))
            }
        };
        // An earlier server may have the port.
        cx.set_debugger(None);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let (server, mail) = Server::start(listener, token)?;
        let agent = agent::Agent::new(server.clone(), mail);
        cx.set_debugger(Some((Box::new(agent), server.bell.clone())));
        Ok(DebugServer(server))
    }

    /// The port on `127.0.0.1`.
    pub fn port(&self) -> u16 {
        self.0.port
    }

    /// What a client must give as `token` in its `attach` request.
    pub fn token(&self) -> &str {
        &self.0.token
    }

    /// Blocks until a client has attached and set its breakpoints, so that it can debug loading.
    #[cfg_attr(not(feature = "debugger"), allow(dead_code))]
    pub fn wait_for_client(&self) {
        self.0.wait_for_client();
    }
}

impl fmt::Debug for DebugServer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("DebugServer");
        fields.field("port", &self.port()).finish_non_exhaustive()
    }
}

/// Threads free each other's memory here, which a C host's allocator may not expect.
fn apart_from_host<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(feature = "capi")]
    return crate::capi::with_payer(None, work);
    #[cfg(not(feature = "capi"))]
    work()
}
