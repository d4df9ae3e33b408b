//! Turns source text and stored bytecode, in memory or in files, into functions.

use std::cell::RefCell;
use std::io;
use std::path::Path;
use std::sync::Arc;

use perilune_bytecode::bundle::{self, Bundle};
use perilune_bytecode::{FormatError, MAX_CHUNK, ModuleSource, Verified, format};
use perilune_vm::library::*;
use perilune_vm::{Buffer, Error, ErrorKind, Function, Result, Scope, Value};

use crate::io::{device::Device, file, read, standard, stream::Stream};
use crate::package::bundles::Arrival;
use crate::source_files::SourceFiles;
use crate::support::join;
use crate::{package, source, system};

/// The mode that accepts both text and bytecode.
pub(crate) const ANY_MODE: &str = "bt";

/// The key in the registry of the files that chunks have imported from.
const IMPORTED_FILES: &str = "_IMPORTED";

/// How many calls to `require`, or to `dofile`, may be under way in one coroutine.
const MAX_NESTING: usize = 250;
/// How many frames are searched for those calls.
const NESTING_WINDOW: usize = 4000;

/// What dense code costs for each of its bytes: memory to decode it, and steps.
const DECODER_BYTES: usize = 24;
const COMPILER_STEPS: usize = 8;
const CHUNK_STEPS: usize = 256;
/// The compiler takes a step for this much of the memory that it asks for.
const LENT_BYTES_PER_STEP: usize = 64;
const MAX_UNTRUSTED_NAME: usize = 1024;

/// Loads text or bytecode. `mode` holds `t`, `b` or both, and `env` becomes the first upvalue.
pub fn chunk<'s>(
    cx: &Scope<'s>,
    bytes: &[u8],
    chunk_name: &[u8],
    mode: &[u8],
    env: Value<'s>,
) -> Result<Function<'s>> {
    admit(cx, bytes, mode)?;
    if bundle::is_bundle(bytes) {
        let bundle =
            Bundle::decode(bytes).map_err(|problem| bad_format(cx, chunk_name, problem))?;
        let arrival = chunk_name
            .strip_prefix(b"@")
            .map_or(Arrival::New, Arrival::FromFile);
        return package::bundles::instantiate(cx, &bundle, env, arrival);
    }
    let find = |name: &[u8]| cx.nested(|cx| module_source(cx, name));
    cx.instantiate(Arc::new(module(cx, bytes, chunk_name, &find)?), env)
}

/// Finds the source of a module whose records are imported.
pub type Finder<'f> = &'f dyn Fn(&[u8]) -> Result<ModuleSource>;

/// The module of a single chunk that must not get past the limits by keeping the compiler busy.
pub fn untrusted(
    cx: &Scope<'_>,
    bytes: &[u8],
    chunk_name: &[u8],
    mode: &[u8],
    find: Finder,
) -> Result<Verified> {
    let decoded = if is_bytecode(bytes) { bytes.len() } else { 0 };
    let _memory = cx.reserve_memory(decoded.saturating_mul(DECODER_BYTES))?;
    let afford =
        |source: &[u8]| cx.charge(source.len().saturating_mul(COMPILER_STEPS) + CHUNK_STEPS);
    afford(bytes)?;
    // Every error message searches the name.
    let chunk_name = &chunk_name[..chunk_name.len().min(MAX_UNTRUSTED_NAME)];
    admit(cx, bytes, mode)?;
    let mut module = module(cx, bytes, chunk_name, &|name| {
        find(name).and_then(|module| afford(&module.source).map(|()| module))
    })?;
    if module
        .source
        .as_ref()
        .is_some_and(|own| own.len() > MAX_UNTRUSTED_NAME)
    {
        module.rename(chunk_name);
    }
    Ok(module)
}

/// Checks the mode, and charges for the loading.
fn admit(cx: &Scope<'_>, bytes: &[u8], mode: &[u8]) -> Result<()> {
    let (letter, kind) = if is_bytecode(bytes) {
        (b'b', "binary")
    } else {
        (b't', "text")
    };
    if !mode.contains(&letter) {
        let pieces: &[&[u8]] = &[
            b"attempt to load a ",
            kind.as_bytes(),
            b" chunk (mode is '",
            mode,
            b"')",
        ];
        return Err(plain_error(cx, ErrorKind::Syntax, pieces));
    }
    // Compiling a byte costs about as much as running an instruction.
    cx.charge(bytes.len())
}

fn module(cx: &Scope<'_>, bytes: &[u8], chunk_name: &[u8], find: Finder) -> Result<Verified> {
    if is_bytecode(bytes) {
        format::decode(bytes).map_err(|problem| bad_format(cx, chunk_name, problem))
    } else {
        compile(cx, bytes, chunk_name, find)
    }
}

/// The error for a compiled file that does not load.
pub fn bad_format(cx: &Scope<'_>, chunk_name: &[u8], problem: FormatError) -> Error {
    let name = match chunk_name {
        [b'@' | b'=', name @ ..] => name,
        name if is_bytecode(name) => b"binary string",
        name => name,
    };
    let problem = format!(": bad binary format ({problem})");
    plain_error(cx, ErrorKind::Syntax, &[name, problem.as_bytes()])
}

fn compile(cx: &Scope<'_>, source: &[u8], chunk_name: &[u8], find: Finder) -> Result<Verified> {
    // A limit that the compiler or its search meets must reach the caller as itself.
    let limit = RefCell::new(None);
    let resolver = |name: &[u8]| {
        find(name).map_err(|error| {
            let reason = error.to_string();
            if error.kind() != ErrorKind::Runtime {
                limit.replace(Some(error));
            }
            reason
        })
    };
    let memory = RefCell::new(cx.reserve_memory(0)?);
    let lender = |bytes| {
        let mut limit = limit.borrow_mut();
        if limit.is_none() && bytes > 0 {
            let lent = memory.borrow_mut().add(cx, bytes);
            *limit = lent
                .and_then(|()| cx.charge(bytes / LENT_BYTES_PER_STEP))
                .err();
        }
        limit.is_none()
    };
    let module = cx.compile(source, chunk_name, &resolver, &lender);
    limit.take().map_or(module, Err)
}

/// Asks the host's loader, or else reads the file that `package.path` finds.
fn module_source(cx: &Scope<'_>, name: &[u8]) -> Result<ModuleSource> {
    let start = cx.steps_taken();
    let module = match package::host::find_chunk(cx, name)? {
        Some(chunk) => importable(cx, name, &chunk)?,
        None => imported_file(cx, &package::find_source(cx, name)?)?,
    };
    // The steps in all do not tell whether the file was read again, which depends on the clock.
    let taken = (cx.steps_taken() - start) as usize;
    cx.charge((module.source.len() + CHUNK_STEPS).saturating_sub(taken))?;
    Ok(module)
}

fn imported_file(cx: &Scope<'_>, path: &[u8]) -> Result<ModuleSource> {
    let files = match cx.registry().get(cx, IMPORTED_FILES)? {
        Value::Userdata(files) => files,
        _ => cx.userdata(SourceFiles::default(), None, 0)?,
    };
    cx.registry().set_field(cx, IMPORTED_FILES, files)?;
    let read = || importable(cx, path, &read_file(cx, Some(path))?);
    match (files.borrow_mut::<SourceFiles>(), system::os_str(path)) {
        (Some(mut files), Ok(path)) => files.get(path.as_ref(), read),
        _ => read(),
    }
}

/// The contents of the file at `path`, for the compiler to read records from.
pub fn importable(cx: &Scope<'_>, path: &[u8], bytes: &[u8]) -> Result<ModuleSource> {
    let source = strip_file_prefix(bytes);
    if is_bytecode(source) {
        return Err(plain_error(
            cx,
            ErrorKind::Runtime,
            &[b"'", path, b"' is bytecode, not source"],
        ));
    }
    let mut copy = Vec::new();
    copy.try_reserve_exact(source.len())?;
    copy.extend_from_slice(source);
    Ok(ModuleSource {
        owner: None,
        chunk_name: [b"@", path].concat(),
        source: copy.into(),
    })
}

/// Drops a byte-order mark and a first line that starts with `#`. Before text the line break
/// stays, so that line numbers are right.
pub fn strip_file_prefix(bytes: &[u8]) -> &[u8] {
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
    if !bytes.starts_with(b"#") {
        return bytes;
    }
    match memchr::memchr(b'\n', bytes) {
        Some(end) if is_bytecode(&bytes[end + 1..]) => &bytes[end + 1..],
        Some(end) => &bytes[end..],
        None => &[],
    }
}

/// Loads the file at `path`, or else standard input.
pub fn file<'s>(
    cx: &Scope<'s>,
    path: Option<&[u8]>,
    mode: &[u8],
    env: Value<'s>,
) -> Result<Function<'s>> {
    let bytes = read_file(cx, path)?;
    let chunk_name = join(cx, &path.map_or([&b"="[..], b"stdin"], |path| [b"@", path]))?;
    chunk(cx, strip_file_prefix(&bytes), &chunk_name, mode, env)
}

/// The registry's name for a [`FileObserver`].
const OBSERVER: &str = "_LOAD_OBSERVER";

struct FileObserver(Box<dyn Fn(&Path) + Send>);

/// Shows `observer` each file that is read as a chunk from now on.
pub fn observe_files(cx: &Scope<'_>, observer: impl Fn(&Path) + Send + 'static) -> Result<()> {
    let observer = cx.userdata(FileObserver(Box::new(observer)), None, 0)?;
    cx.registry().set_field(cx, OBSERVER, observer)
}

pub fn show_to_observer(cx: &Scope<'_>, path: &[u8]) {
    if let Ok(Value::Userdata(observer)) = cx.registry().get(cx, OBSERVER)
        && let Some(observer) = observer.borrow_mut::<FileObserver>()
        && let Ok(path) = system::os_str(path)
    {
        (observer.0)(Path::new(path));
    }
}

fn read_file<'s>(cx: &Scope<'s>, path: Option<&[u8]>) -> Result<Buffer<'s>> {
    let name = path.unwrap_or(b"stdin");
    let cannot = |action: &[u8], error: io::Error| {
        let reason = system::error_text(&error);
        let kind = match error.kind() {
            io::ErrorKind::FileTooLarge => ErrorKind::Syntax,
            _ => ErrorKind::Runtime,
        };
        plain_error(
            cx,
            kind,
            &[b"cannot ", action, b" ", name, b": ", reason.as_bytes()],
        )
    };
    let mut bytes = cx.buffer();
    let mut read_all = |stream: &mut Stream| {
        let expected = match stream.device() {
            Device::File(file) => source::admit(file)?,
            _ => source::admit_input()?,
        };
        bytes.prepare(cx, expected)?;
        read::bytes(cx, stream, MAX_CHUNK, &mut bytes)?;
        if bytes.len() == MAX_CHUNK && read::has_more(cx, stream)? {
            return Err(source::too_large().into());
        }
        Ok(())
    };
    let outcome = match path {
        Some(path) => {
            let mut stream = file::open(cx, path, file::Mode::READ_CHUNK)?
                .map_err(|error| cannot(b"open", error))?;
            show_to_observer(cx, path);
            file::separate(read_all(&mut stream))?
        }
        None => file::operate(cx, standard::input(cx)?, read_all)?,
    };
    outcome.map_err(|error| cannot(b"read", error))?;
    Ok(bytes)
}

/// Fails if the running native, called `name`, is nested too deeply in itself. A file that loads
/// itself would otherwise be compiled a hundred thousand times before the stack filled.
pub(crate) fn check_nesting(cx: &Scope<'_>, name: &str) -> Result<()> {
    cx.nested(|cx| {
        let function_at = |level| {
            cx.current_thread()
                .frame(cx, level)
                .map(|frame| frame.function)
        };
        if function_at(MAX_NESTING).is_none() {
            return Ok(());
        }
        let running = function_at(0);
        let callers: Vec<_> = (1..NESTING_WINDOW).map_while(function_at).collect();
        cx.charge(callers.len())?;
        if callers
            .into_iter()
            .filter(|&caller| Some(caller) == running)
            .count()
            < MAX_NESTING
        {
            return Ok(());
        }
        Err(cx.error(format!(
            "stack overflow (more than {MAX_NESTING} nested calls to '{name}')"
        )))
    })
}

fn is_bytecode(bytes: &[u8]) -> bool {
    format::is_binary(bytes)
}

/// An error with no position, whose message is `pieces` joined.
fn plain_error(cx: &Scope<'_>, kind: ErrorKind, pieces: &[&[u8]]) -> Error {
    join(cx, pieces).map_or_else(
        |error| error,
        |message| Error::new(kind, message.as_bytes()),
    )
}
