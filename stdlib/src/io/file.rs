//! Streams as script values: opening them, checking arguments, and the two ways they fail.
//!
//! A stream is locked only while no script can run, so that a finalizer or a `__tostring`
//! metamethod may use any file.

use std::io::{self, Seek, SeekFrom};
use std::sync::{Arc, Mutex, TryLockError};

use perilune_vm::library::*;
use perilune_vm::{Error, ErrorKind, Result, Scope, Userdata, Value};

use super::device::Device;
use super::foreign;
use super::stream::{Access, Stream};
use super::text::Translation;
use crate::support::{registry_table, weak_registry_table};
use crate::system::{self, Opening};
use perilune_vm::Rollback;

/// The name of the type in messages, and of its metatable in the registry.
pub(super) const TYPE_NAME: &str = "FILE*";
/// The registry's set of the files that can be written.
const WRITABLE_FILES: &str = "_IO_writable";
/// What a shell reports for a process that a closed pipe killed.
const BROKEN_PIPE_STATUS: i32 = 141;

/// Shared, because the warning handler flushes standard output without a scope.
pub(super) struct File(Arc<Mutex<Stream>>);

impl File {
    pub(super) fn new(stream: Stream) -> File {
        File(Arc::new(Mutex::new(stream)))
    }
}

/// An image can have a file only once that is closed.
impl perilune_vm::UserData for File {
    const NAME: &'static str = TYPE_NAME;
    const ROLLBACK: Rollback<Self> = Rollback::shared().with_bytes(
        |file: &File, out| {
            if !file
                .0
                .try_lock()
                .is_ok_and(|stream| !stream.device().is_open())
            {
                out.extend(b"open")
            }
        },
        |bytes| {
            bytes
                .is_empty()
                .then(|| File::new(Stream::new(Device::Closed, Access::Read)))
        },
    );
}

/// Why an operation on a stream stopped.
pub(crate) enum Failure {
    /// Scripts get this as results.
    System(io::Error),
    /// This is raised: a limit, an interrupt or a bad argument.
    Raised(Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::System(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Raised(error)
    }
}

/// Sorts a failure, so that `?` passes on what must be raised.
pub(crate) fn separate<T>(outcome: Result<T, Failure>) -> Result<io::Result<T>> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(Failure::System(error)) => Ok(Err(error)),
        Err(Failure::Raised(error)) => Err(error),
    }
}

/// The mode argument of `io.open`.
#[derive(Clone, Copy)]
pub(crate) struct Mode {
    letter: u8,
    update: bool,
    is_text: bool,
}

impl Mode {
    pub(crate) const READ: Self = Self {
        letter: b'r',
        update: false,
        is_text: true,
    };
    /// A script means the same on every system.
    pub(crate) const READ_CHUNK: Self = Self {
        is_text: false,
        ..Self::READ
    };
    pub(super) const WRITE: Self = Self {
        letter: b'w',
        ..Self::READ
    };

    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        match text.strip_suffix(b"b").unwrap_or(text) {
            &[letter @ (b'r' | b'w' | b'a'), ref rest @ ..] if matches!(rest, b"" | b"+") => {
                Some(Self {
                    letter,
                    update: !rest.is_empty(),
                    is_text: !text.ends_with(b"b"),
                })
            }
            _ => None,
        }
    }

    fn open(self, path: &[u8]) -> io::Result<Stream> {
        let access = match self.letter {
            _ if self.update => Access::Both,
            b'r' => Access::Read,
            _ => Access::Write,
        };
        let opening = match self.letter {
            b'r' => Opening::Existing,
            b'w' => Opening::Emptied,
            _ => Opening::Appending,
        };
        let mut file = system::open(system::os_str(path)?, access, opening)?;
        if self.letter == b'a' && !self.update {
            // Only for `seek` to report: a pipe or terminal refuses, and appends all the same.
            let _ = file.seek(SeekFrom::End(0));
        }
        Ok(
            Stream::new(Device::File(file), access)
                .with_translation(Translation::new(self.is_text)),
        )
    }
}

pub(crate) fn open(cx: &Scope<'_>, path: &[u8], mode: Mode) -> Result<io::Result<Stream>> {
    let mut outcome = mode.open(path);
    // A named pipe waits for its other end, and the signal may have asked the script to stop.
    while matches!(&outcome, Err(error) if error.kind() == io::ErrorKind::Interrupted) {
        cx.charge(1)?;
        outcome = mode.open(path);
    }
    match outcome {
        // Files are small objects, so forgotten ones use up descriptors long before memory.
        Err(error) if system::is_out_of_descriptors(&error) && !cx.in_finalizer() => {
            cx.collect()?;
            Ok(mode.open(path))
        }
        outcome => Ok(outcome),
    }
}

/// A file value for a stream that a script opened.
pub(super) fn new<'s>(cx: &Scope<'s>, stream: Stream) -> Result<Userdata<'s>> {
    let is_writable = stream.is_writable();
    let file = wrap(cx, stream)?;
    cx.set_metatable(file.into(), Some(registry_table(cx, TYPE_NAME)?))?;
    if is_writable {
        weak_registry_table(cx, WRITABLE_FILES)?.set(cx, file, true)?;
    }
    foreign::show_to_observer(cx, file)?;
    Ok(file)
}

/// A file value without methods.
pub(super) fn wrap<'s>(cx: &Scope<'s>, stream: Stream) -> Result<Userdata<'s>> {
    cx.userdata(File::new(stream), None, 0)
}

pub(super) fn from_value(value: Value<'_>) -> Option<Userdata<'_>> {
    match value {
        Value::Userdata(file) if file.is::<File>() => Some(file),
        _ => None,
    }
}

/// `value`, which stands for the first argument, as a file.
pub(super) fn check<'s>(cx: &Scope<'s>, value: Value<'s>) -> Result<Userdata<'s>> {
    from_value(value).ok_or_else(|| cx.type_error(1, TYPE_NAME))
}

/// Like [`check`], for a file that must be open.
pub(super) fn require_open<'s>(cx: &Scope<'s>, value: Value<'s>) -> Result<Userdata<'s>> {
    let file = check(cx, value)?;
    if is_open(file) {
        Ok(file)
    } else {
        Err(cx.error("attempt to use a closed file"))
    }
}

/// The first argument as an open file.
pub(super) fn check_open<'s>(cx: &Scope<'s>) -> Result<Userdata<'s>> {
    require_open(cx, cx.arg(1))
}

pub(super) fn is_open(file: Userdata<'_>) -> bool {
    try_with(file, |stream| stream.device().is_open()).unwrap_or(false)
}

pub(crate) fn share(cx: &Scope<'_>, file: Userdata<'_>) -> Result<Arc<Mutex<Stream>>> {
    file.borrow_mut::<File>()
        .map(|file| Arc::clone(&file.0))
        .ok_or_else(|| in_use(cx))
}

pub(super) fn try_with<T>(file: Userdata<'_>, action: impl FnOnce(&mut Stream) -> T) -> Option<T> {
    let file = file.borrow_mut::<File>()?;
    let mut stream = match file.0.try_lock() {
        Ok(stream) => stream,
        // A panic leaves the stream sound.
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => return None,
    };
    let result = action(&mut stream);
    stream.give_back();
    Some(result)
}

fn in_use(cx: &Scope<'_>) -> Error {
    cx.error("file is in use")
}

pub(crate) fn with<T>(
    cx: &Scope<'_>,
    file: Userdata<'_>,
    action: impl FnOnce(&mut Stream) -> T,
) -> Result<T> {
    try_with(file, action).ok_or_else(|| in_use(cx))
}

/// Runs an operation that may fail. A host's script ends once nobody reads its standard output.
pub(crate) fn operate<T>(
    cx: &Scope<'_>,
    file: Userdata<'_>,
    operation: impl FnOnce(&mut Stream) -> Result<T, Failure>,
) -> Result<io::Result<T>> {
    with(cx, file, |stream| match separate(operation(stream))? {
        Err(error)
            if error.kind() == io::ErrorKind::BrokenPipe
                && stream.device().outlives_its_reader() =>
        {
            Err(Error::new(
                ErrorKind::Exit(BROKEN_PIPE_STATUS),
                "broken pipe",
            ))
        }
        outcome => Ok(outcome),
    })?
}

/// Flushes every file that a script opened, whether or not each succeeds.
pub(crate) fn flush_all(cx: &Scope<'_>) -> Result<()> {
    let Value::Table(files) = cx.registry().get(cx, WRITABLE_FILES)? else {
        return Ok(());
    };
    let mut key = Value::Nil;
    while let Some((file, _)) = files.next(cx, key)? {
        let _ = from_value(file).and_then(|file| try_with(file, |stream| stream.flush(None)));
        key = file;
    }
    Ok(())
}
