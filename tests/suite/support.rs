//! Runs the command and checks what it did.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Output, Stdio},
    sync::{Arc, Mutex},
};

use tempfile::TempDir;

/// The command, unaffected by the user's Lua settings.
pub fn perilune(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_perilune"));
    for name in ["LUA_INIT", "LUA_PATH", "LUA_CPATH"] {
        command.env_remove(name).env_remove(format!("{name}_5_4"));
    }
    command.args(arguments).stdin(Stdio::null());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn run(arguments: &[&str]) -> Ran {
    Ran::of(&mut perilune(arguments))
}

/// `input` must fit in a pipe's buffer.
pub fn run_with_input(arguments: &[&str], input: &str) -> Ran {
    let mut child = perilune(arguments).stdin(Stdio::piped()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(input.as_bytes()).unwrap();
    drop(pipe);
    child.wait_with_output().unwrap().into()
}

/// Runs `source` as `main.lua`.
pub fn run_file(source: impl AsRef<[u8]>) -> Ran {
    Folder::new().with("main.lua", source).run(&["main.lua"])
}

#[cfg(unix)]
pub fn press_ctrl_c(child: &std::process::Child) {
    let kill = format!("kill -INT {}", child.id());
    let status = Command::new("sh").args(["-c", &kill]).status().unwrap();
    assert!(status.success());
}

/// A temporary working folder.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = perilune(arguments);
        command.current_dir(self.path());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }
}

#[derive(Debug)]
pub struct Ran {
    /// `None` after a fatal signal.
    pub status: Option<i32>,
    pub output: String,
    pub errors: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn prints(&self, expected: &str) {
        let actual = (self.status, self.output.as_str(), self.errors.as_str());
        assert_eq!(actual, (Some(0), expected, ""));
    }

    /// The status is 1, and standard error has each piece, in order.
    #[track_caller]
    pub fn fails_with(&self, pieces: &[&str]) {
        assert_eq!(self.status, Some(1), "{self:?}");
        let mut rest = self.errors.as_str();
        for piece in pieces {
            let Some((_, after)) = rest.split_once(piece) else {
                panic!("{piece:?} is missing from:\n{}", self.errors);
            };
            rest = after;
        }
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code(),
            output: String::from_utf8_lossy(&output.stdout).into(),
            errors: String::from_utf8_lossy(&output.stderr).into(),
        }
    }
}

/// Collects what a VM prints.
#[derive(Clone, Default)]
pub struct Printed(Arc<Mutex<Vec<u8>>>);

impl Printed {
    pub fn take(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut *self.0.lock().unwrap())).into()
    }
}

impl Write for Printed {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
