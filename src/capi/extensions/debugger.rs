//! Letting a debugger attach.

use std::ffi::c_int;

use crate::capi::handle::LuaState;
use crate::capi::types::Text;

#[cfg(feature = "debugger")]
fn listen(lua: LuaState, port: c_int, token: Text, waits: bool) -> Result<(u16, String), String> {
    use crate::capi::allocator::with_payer;

    let port = port
        .try_into()
        .map_err(|_| format!("invalid port ({port})"))?;
    let token = (!token.pointer().is_null()).then(|| str::from_utf8(token.bytes()));
    let token = token.transpose().map_err(|_| "the token is not UTF-8")?;
    // Other threads free some of this, and the host's allocator may not expect that.
    let server = with_payer(None, || {
        lua.0
            .inspect(|cx| crate::DebugServer::start(cx, port, token))
    });
    let server = server.map_err(|error| error.to_string())?;
    if waits {
        server.wait_for_client();
    }
    Ok((server.port(), server.token().into()))
}

#[cfg(not(feature = "debugger"))]
fn listen(_: LuaState, _: c_int, _: Text, _: bool) -> Result<(u16, String), String> {
    Err("this build lacks the feature 'debugger'".into())
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_listenfordebugger(
    lua: LuaState,
    port: c_int,
    token: Text,
    waits: c_int,
) -> c_int {
    lua.attempt(|| {
        let (port, text) =
            listen(lua, port, token, waits != 0).unwrap_or_else(|reason| (0, reason));
        lua.push_bytes(text.as_bytes()).map(|_| port.into())
    })
}
