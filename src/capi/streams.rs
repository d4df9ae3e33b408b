//! `luaL_Stream`: the `io` library's files as C's, and C's as its own.
//!
//! A file of the library's turns into a C stream when C code first asks for its block. A userdata of
//! C's turns into a file when it gets the files' metatable.

use std::ffi::c_int;
use std::io::{self, Seek, SeekFrom, Write};
use std::process::{Child, ExitStatus};
use std::ptr::{self, NonNull};

use libc::FILE;
use perilune_stdlib::foreign::{self as library, Access, Buffering, ForeignFile, Handover};
use perilune_vm::foreign::Unrooted;
use perilune_vm::library::*;
use perilune_vm::{Native, Result, Scope, Userdata, Value, native};

use super::handle::LuaState;
use super::shim::perilune_shim_standard_stream as standard_stream;
use super::system::{self, c_error, last_c_error, open_stream};
use super::types::{CFunction, Text};
use super::userdata::lua_touserdata;
use super::values::{lua_pushboolean, lua_pushinteger, lua_pushnil, lua_pushstring};

static SHARE: Native = native!("io.share", share_opened);

/// `luaL_Stream`. It is open if it has both.
#[derive(Clone, Copy)]
#[repr(C)]
struct Stream {
    file: *mut FILE,
    closer: Option<CFunction>,
}

/// The stream of a file that the library opened, and the process at its other end.
#[repr(C)]
struct Converted {
    stream: Stream,
    child: Option<Child>,
}

/// A stream that lives as long as this does: a block of the same userdata, or a [`Converted`] that it owns.
struct Shared {
    stream: NonNull<Stream>,
    is_converted: bool,
    /// It is whatever C has as this standard stream at each moment.
    follows: Option<c_int>,
}

// SAFETY: it moves between threads only with its VM, and C's streams are not tied to a thread.
unsafe impl Send for Shared {}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.is_converted {
            // SAFETY: `convert` leaked this box.
            drop(unsafe { Box::from_raw(self.stream.cast::<Converted>().as_ptr()) });
        }
    }
}

impl Shared {
    fn file(&self) -> io::Result<*mut FILE> {
        if let Some(descriptor) = self.follows {
            return Ok(standard_stream(descriptor));
        }
        // SAFETY: the stream is alive, and the C contract has it initialised.
        let Stream { file, closer } = unsafe { self.stream.read() };
        let is_open = closer.is_some() && !file.is_null();
        is_open.then_some(file).ok_or_else(|| c_error(libc::EBADF))
    }
}

fn check(succeeded: bool) -> io::Result<()> {
    succeeded.then_some(()).ok_or_else(last_c_error)
}

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the file is open, and the slice has that many bytes.
        let count = unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), self.file()?) };
        check(count == bytes.len()).map(|()| count)
    }

    /// After a failure stdio does not tell which bytes went, so trying again could send some twice.
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write(bytes).map(drop)
    }

    fn flush(&mut self) -> io::Result<()> {
        // SAFETY: the file is open.
        check(unsafe { libc::fflush(self.file()?) } == 0)
    }
}

impl Seek for Shared {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let (offset, origin) = match target {
            SeekFrom::Start(offset) => (offset.cast_signed(), libc::SEEK_SET),
            SeekFrom::Current(offset) => (offset, libc::SEEK_CUR),
            SeekFrom::End(offset) => (offset, libc::SEEK_END),
        };
        // SAFETY: the file is open.
        let position = unsafe { system::seek(self.file()?, offset, origin) };
        u64::try_from(position).map_err(|_| last_c_error())
    }
}

impl ForeignFile for Shared {
    fn address(&self) -> usize {
        self.stream.as_ptr().expose_provenance()
    }

    fn is_open(&self) -> bool {
        self.file().is_ok()
    }

    fn fetch(&mut self, block: &mut Vec<u8>, limit: usize, last: Option<u8>) -> io::Result<()> {
        let file = self.file()?;
        // SAFETY: the file is open.
        unsafe {
            system::clearerr(file);
            while block.len() < limit
                && let Ok(byte) = u8::try_from(libc::fgetc(file))
            {
                block.push(byte);
                if Some(byte) == last {
                    break;
                }
            }
            check(!block.is_empty() || libc::ferror(file) == 0)
        }
    }

    fn unread(&mut self, byte: u8) -> bool {
        // SAFETY: the file is open.
        self.file()
            .is_ok_and(|file| unsafe { libc::ungetc(byte.into(), file) } != libc::EOF)
    }

    fn set_buffering(&mut self, buffering: Buffering) -> io::Result<()> {
        let mode = match buffering {
            Buffering::None => libc::_IONBF,
            Buffering::Line => libc::_IOLBF,
            Buffering::Full => libc::_IOFBF,
        };
        // SAFETY: the file is open.
        check(
            unsafe { libc::setvbuf(self.file()?, ptr::null_mut(), mode, libc::BUFSIZ as usize) }
                == 0,
        )
    }

    fn take_closer<'s>(&mut self, cx: &Scope<'s>) -> Value<'s> {
        // SAFETY: the stream is alive, and no C code is running.
        let closer = unsafe { self.stream.as_mut() }.closer.take();
        let found = closer.zip(LuaState::of(cx).ok());
        found.map_or(Value::Nil, |(closer, lua)| {
            lua.function_value(closer).root(cx)
        })
    }
}

fn convert(handover: Handover, follows: Option<c_int>) -> Box<dyn ForeignFile> {
    let (file, closer, child): (_, CFunction, _) = match handover {
        Handover::Closed => (ptr::null_mut(), close_converted, None),
        Handover::Input => (standard_stream(0), refuse_to_close, None),
        Handover::Output => (standard_stream(1), refuse_to_close, None),
        Handover::Errors => (standard_stream(2), refuse_to_close, None),
        Handover::File {
            file,
            access,
            is_text,
        } => (open_stream(file, access, is_text), close_converted, None),
        Handover::Process { mut child, is_text } => {
            let reader = child
                .stdout
                .take()
                .map(|pipe| open_stream(pipe, Access::Read, is_text));
            let writer = child
                .stdin
                .take()
                .map(|pipe| open_stream(pipe, Access::Write, is_text));
            (
                reader.or(writer).unwrap_or(ptr::null_mut()),
                close_converted,
                Some(child),
            )
        }
    };
    let closer = (!file.is_null()).then_some(closer);
    let converted = Box::new(Converted {
        stream: Stream { file, closer },
        child,
    });
    Box::new(Shared {
        stream: NonNull::from(Box::leak(converted)).cast(),
        is_converted: true,
        follows,
    })
}

fn share(file: Userdata<'_>) -> Option<usize> {
    library::share_file(file, |handover| convert(handover, None))
}

fn share_opened(_: &Scope<'_>, file: Userdata<'_>) -> Result<bool> {
    Ok(share(file).is_some())
}

/// C code may give this closer to a stream of its own, which has no process.
extern "C-unwind" fn close_converted(lua: LuaState) -> c_int {
    let is_converted = lua.value(1).block().is_none();
    let stream = lua_touserdata(lua, 1).cast::<Converted>();
    // SAFETY: a closer gets its own file, once. Only that of a `Converted` has no block.
    let (closed, exit) = unsafe {
        let closed = libc::fclose((*stream).stream.file) == 0;
        let child = is_converted.then(|| (*stream).child.take()).flatten();
        (closed, child.map(|mut child| child.wait().ok()))
    };
    match exit {
        Some(Some(status)) => push_exit(lua, status),
        Some(None) => luaL_fileresult(lua, 0, Text::NULL),
        None => luaL_fileresult(lua, closed.into(), Text::NULL),
    }
}

extern "C-unwind" fn refuse_to_close(lua: LuaState) -> c_int {
    // SAFETY: a closer gets its own file.
    unsafe { (*lua_touserdata(lua, 1).cast::<Stream>()).closer = Some(refuse_to_close) };
    lua_pushnil(lua);
    lua_pushstring(lua, Text::constant(c"cannot close standard file"));
    2
}

pub fn share_output(cx: &Scope<'_>) -> Result<()> {
    library::standard_files(cx).map(|[output, ..]| _ = share(output))
}

/// In a C host, scripts use C's standard streams, and `exit` flushes the files that they write.
pub fn share_all_files(cx: &Scope<'_>) -> Result<()> {
    for (file, descriptor) in library::standard_files(cx)?.into_iter().zip([1, 0, 2]) {
        library::share_file(file, |handover| convert(handover, Some(descriptor)));
    }
    perilune_stdlib::process::run_commands_as_c(cx)?;
    library::observe_buffered_files(cx, cx.closure(&SHARE, &[])?)
}

/// As in Lua, the `io` library keeps the standard streams that C has as it opens, and `print` does
/// not follow what C code does to its files.
pub fn open_io<'s>(cx: &Scope<'s>, open: impl FnOnce() -> Result<Value<'s>>) -> Result<Value<'s>> {
    library::with_other_standard_files(cx, || {
        let names = ["C's stdout", "C's stdin", "C's stderr"];
        for (file, name) in library::standard_files(cx)?.into_iter().zip(names) {
            share(file);
            cx.name_for_images(name, file)?;
        }
        open()
    })
}

impl LuaState {
    /// The `luaL_Stream` of a userdata that has no block, if it is a file.
    #[cold]
    #[inline(never)]
    pub fn stream_of(self, value: Unrooted) -> Option<NonNull<[u8]>> {
        let address = self.inspect(|cx| match value.root(cx) {
            Value::Userdata(file) => share(file),
            _ => None,
        })?;
        let stream = NonNull::new(ptr::with_exposed_provenance_mut(address))?;
        Some(NonNull::slice_from_raw_parts(stream, size_of::<Stream>()))
    }

    /// Makes a userdata a file if it has been given their metatable.
    #[inline]
    pub fn recognise_stream(self, object: Unrooted, metatable: Unrooted) -> Result<()> {
        if let Some(block) = object.block().filter(|it| it.len() >= size_of::<Stream>())
            && !metatable.is_nil()
            && self.registered(self.file_type_name()?) == metatable
        {
            object.attach(library::file_data(Box::new(Shared {
                stream: block.cast(),
                is_converted: false,
                follows: None,
            })));
        }
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_fileresult(lua: LuaState, succeeded: c_int, path: Text) -> c_int {
    let number = library::error_number(&last_c_error());
    if succeeded != 0 {
        lua_pushboolean(lua, 1);
        return 1;
    }
    lua_pushnil(lua);
    lua.attempt(|| {
        let reason = library::error_text(&c_error(number));
        let prefix = path.get().map_or(Vec::new(), |path| [path, b": "].concat());
        lua.push_bytes(&[&prefix, reason.as_bytes()].concat())
    });
    lua_pushinteger(lua, number.into());
    3
}

fn push_exit(lua: LuaState, status: ExitStatus) -> c_int {
    let (cause, number) = match system::ending(status) {
        (Some(signal), _) => (c"signal", signal),
        (None, code) => (c"exit", code),
    };
    if status.success() {
        lua_pushboolean(lua, 1);
    } else {
        lua_pushnil(lua);
    }
    lua_pushstring(lua, Text::constant(cause));
    lua_pushinteger(lua, number.into());
    3
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_execresult(lua: LuaState, status: c_int) -> c_int {
    if status == -1 {
        return luaL_fileresult(lua, 0, Text::NULL);
    }
    push_exit(lua, system::exit_status(status))
}
