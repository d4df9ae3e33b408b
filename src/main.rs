//! The `perilune` command. `spec/command.md` is its manual.
#![cfg_attr(unix, no_main)]
#![deny(unsafe_code)]

mod cli;

#[cfg(not(unix))]
fn main() {
    // WASI tells a program of no current folder, so the shell's stands in, if it is open to us.
    #[cfg(target_os = "wasi")]
    let _ = std::env::var_os("PWD").map(std::env::set_current_dir);
    std::process::exit(cli::main(std::env::args_os().collect()));
}

/// Rust's own start-up ignores SIGPIPE, and forgets whether the parent process asked for that. It also
/// makes writing to a closed standard stream succeed. So the command starts as a C program does.
#[cfg(unix)]
#[allow(unsafe_code)]
mod start {
    use std::ffi::{CStr, OsStr, c_char, c_int};
    use std::fs::File;
    use std::os::{fd::AsRawFd, unix::ffi::OsStrExt};

    const PANIC_STATUS: c_int = 101;

    #[unsafe(no_mangle)]
    unsafe extern "C" fn main(count: c_int, words: *const *const c_char) -> c_int {
        hold_closed_streams();
        // SAFETY: C's start-up passes `count` strings, which last as long as the process.
        let word = |index| unsafe { CStr::from_ptr(*words.add(index)) };
        let words =
            (0..count as usize).map(|index| OsStr::from_bytes(word(index).to_bytes()).into());
        let words = words.collect();
        std::panic::catch_unwind(|| crate::cli::main(words)).unwrap_or(PANIC_STATUS)
    }

    /// The next file to be opened would take the place of a closed stream, and get what scripts print.
    /// What holds the place is open in the wrong direction, so using the stream still fails.
    fn hold_closed_streams() {
        for (stream, is_input) in [(0, true), (1, false), (2, false)] {
            let mut options = File::options();
            match options.read(!is_input).write(is_input).open("/dev/null") {
                Ok(file) if file.as_raw_fd() == stream => std::mem::forget(file),
                Ok(file) if file.as_raw_fd() <= 2 => {}
                _ => break,
            }
        }
    }
}
