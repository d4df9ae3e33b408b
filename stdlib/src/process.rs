//! Who the process belongs to.
//!
//! A Rust host keeps it: scripts share its standard streams and leave its signals alone. The command
//! and C hosts are C programs in these matters, and their scripts behave as under `lua`.

use std::io::{self, BufRead, Write};
use std::process::{Child, ExitStatus, Stdio};

use perilune_vm::library::*;
use perilune_vm::{Result, Scope, Value};

use crate::io::{file, standard, text::Translation};
use crate::system;
pub use crate::system::let_ctrl_c_end_waits;

const IS_C_PROGRAM: &str = "_C_PROGRAM";
const EXIT_RULE: &str = "_EXIT_RULE";

/// A type of its own, so that no script can forge it through `debug.getregistry`.
struct ExitRule {
    ends_process: bool,
}

fn with_exit_rule<T>(cx: &Scope<'_>, action: impl FnOnce(&mut ExitRule) -> T) -> Option<T> {
    let Ok(Value::Userdata(rule)) = cx.registry().get(cx, EXIT_RULE) else {
        return None;
    };
    rule.borrow_mut::<ExitRule>()
        .map(|mut rule| action(&mut rule))
}

fn is_c_program(cx: &Scope<'_>) -> Result<bool> {
    Ok(cx.registry().get(cx, IS_C_PROGRAM)?.is_truthy())
}

/// Has commands run as by C's `system` and `popen`.
pub fn run_commands_as_c(cx: &Scope<'_>) -> Result<()> {
    cx.registry().set_field(cx, IS_C_PROGRAM, true)
}

/// Gives the process to this VM's scripts. From now on, only [`with_input`] may read its input.
pub fn adopt(cx: &Scope<'_>) -> Result<()> {
    let rule = cx.userdata(
        ExitRule {
            ends_process: false,
        },
        None,
        0,
    )?;
    cx.registry().set_field(cx, EXIT_RULE, rule)?;
    standard::take_from_host(cx)?;
    run_commands_as_c(cx)
}

/// Lets `os.exit` end an adopted process by itself, unless it is to close the VM. That is the only way
/// to stop the finalizers of a VM that is closing.
pub fn allow_exit(cx: &Scope<'_>) {
    with_exit_rule(cx, |rule| rule.ends_process = true);
}

pub(crate) fn may_exit(cx: &Scope<'_>) -> bool {
    with_exit_rule(cx, |rule| rule.ends_process) == Some(true)
}

/// Reads standard input from where scripts have got to.
pub fn with_input<T>(cx: &Scope<'_>, read: impl FnOnce(&mut dyn BufRead) -> T) -> Result<T> {
    cx.nested(|cx| file::with(cx, standard::input(cx)?, |stream| read(stream)))
}

/// Writes to standard output, with no buffer. Unlike Rust's own writer, it fails if that is closed.
/// Only text gets the system's line breaks.
pub fn write_output(bytes: &[u8], is_text: bool) -> io::Result<()> {
    let mut bytes = &*Translation::standard(io::stdout, is_text).output(bytes);
    while !bytes.is_empty() {
        match system::write_standard(io::stdout(), bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => bytes = &bytes[count..],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Writes text to standard error, whose failure there is nobody left to tell of.
pub fn write_errors(pieces: &[&[u8]]) {
    let mut errors = io::stderr().lock();
    let mut translation = Translation::standard(io::stderr, true);
    let mut blocks = pieces.iter().flat_map(|piece| piece.chunks(16 << 10));
    let _ = blocks.try_for_each(|block| errors.write_all(&translation.output(block)));
}

/// Runs `command` in the system's shell, and waits for it.
pub(crate) fn run(cx: &Scope<'_>, command: &[u8]) -> Result<io::Result<ExitStatus>> {
    let is_c_program = is_c_program(cx)?;
    Ok(
        system::os_str(command).and_then(|command| match is_c_program {
            true => system::run_as_c(command),
            false => system::shell(command, false).status(),
        }),
    )
}

/// Starts `command` in the system's shell.
pub(crate) fn start(
    cx: &Scope<'_>,
    command: &[u8],
    input: Stdio,
    output: Stdio,
) -> Result<io::Result<Child>> {
    let is_c_program = is_c_program(cx)?;
    let shell = system::os_str(command).map(|command| system::shell(command, is_c_program));
    Ok(shell.and_then(|mut shell| shell.stdin(input).stdout(output).spawn()))
}
