//! Parses the command line.
//!
//! No general parser fits `lua`'s rules: `-e`, `-l` and `-W` act in the order given, and scripts
//! see every word by its distance from the file name.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use perilune::{Dispatch, NativeCode, OptLevel};

use super::tools::{self, Tool};

#[derive(Clone, Copy)]
pub enum Mode {
    Run,
    /// With the position of its name.
    Tool(Tool, usize),
    Help,
}

/// Something to do before the script runs.
pub enum Step<'a> {
    Execute(&'a [u8]),
    Require { global: &'a [u8], module: &'a [u8] },
    EnableWarnings,
}

pub struct Arguments<'a> {
    /// The whole command line, starting with the program's name.
    pub words: &'a [OsString],
    /// The position in `words` of the file name, or of the `-` that stands for standard input.
    pub script: Option<usize>,
    pub mode: Mode,
    pub steps: Vec<Step<'a>>,
    pub interactive: bool,
    pub show_version: bool,
    pub ignore_environment: bool,
    pub opt_level: OptLevel,
    pub layouts: Option<&'a Path>,
    pub image: Option<&'a Path>,
    pub save_image: Option<&'a Path>,
    pub import_from: Vec<PathBuf>,
    pub checked: bool,
    pub plain: bool,
    pub deterministic: bool,
    pub dispatch: Dispatch,
    pub native_code: NativeCode,
    pub perf_map: bool,

    pub gc_stress: bool,

    pub sandbox: bool,
    pub max_memory: Option<usize>,
    pub max_steps: Option<u64>,
}

impl<'a> Arguments<'a> {
    pub fn parse(words: &'a [OsString]) -> Result<Self, String> {
        let mut parsed = Self {
            words,
            script: None,
            mode: Mode::Run,
            steps: Vec::new(),
            interactive: false,
            show_version: false,
            ignore_environment: false,
            opt_level: OptLevel::O2,
            layouts: None,
            image: None,
            save_image: None,
            import_from: Vec::new(),
            checked: false,
            plain: false,
            deterministic: false,
            dispatch: Dispatch::fastest(),
            native_code: NativeCode::default(),
            perf_map: false,
            gc_stress: false,
            sandbox: false,
            max_memory: None,
            max_steps: None,
        };
        let mut verb = None;
        let mut options_ended = false;
        let bytes = words.iter().map(|word| word.as_encoded_bytes());
        let mut rest = bytes.enumerate().skip(1);
        while let Some((position, word)) = rest.next() {
            let may_be_verb = !options_ended && verb.is_none();
            match word {
                b"--" if !options_ended => options_ended = true,
                [b'-', _, ..] if !options_ended => {
                    parsed.option(word, || rest.next().map(|(_, value)| value))?;
                }
                b"run" if may_be_verb => verb = Some("run"),
                _ if may_be_verb && let Some(tool) = tools::find(word) => {
                    parsed.mode = Mode::Tool(tool, position);
                }
                _ => parsed.script = Some(position),
            }
            match parsed.mode {
                Mode::Help | Mode::Tool(..) => return Ok(parsed),
                Mode::Run if parsed.script.is_some() => break,
                _ => {}
            }
        }
        match verb {
            Some(verb) if parsed.script.is_none() && !parsed.executes_code() => {
                Err(format!("'{verb}' needs a file"))
            }
            _ => Ok(parsed),
        }
    }

    fn option(
        &mut self,
        word: &'a [u8],
        next_word: impl FnOnce() -> Option<&'a [u8]>,
    ) -> Result<(), String> {
        let name = || String::from_utf8_lossy(word);
        let value = |attached: &'a [u8]| match attached {
            [] => next_word()
                .filter(|next| !next.starts_with(b"-"))
                .ok_or_else(|| format!("'{}' needs argument", name())),
            _ => Ok(attached),
        };
        match word {
            [b'-', b'e', attached @ ..] => self.steps.push(Step::Execute(value(attached)?)),
            [b'-', b'l', attached @ ..] => self.steps.push(require(value(attached)?)),
            [b'-', b'I', attached @ ..] => {
                let folder =
                    path_of(value(attached)?).ok_or("the name after '-I' is not valid here")?;
                self.import_from.push(folder.into());
            }
            b"-W" => self.steps.push(Step::EnableWarnings),
            b"-i" => (self.interactive, self.show_version) = (true, true),
            b"-v" | b"--version" => self.show_version = true,
            b"-h" | b"--help" => self.mode = Mode::Help,
            b"-E" => self.ignore_environment = true,
            b"-O0" => self.opt_level = OptLevel::O0,
            b"-O1" => self.opt_level = OptLevel::O1,
            b"-O2" => self.opt_level = OptLevel::O2,
            b"--gc-stress" => self.gc_stress = true,
            b"--sandbox" => (self.sandbox, self.ignore_environment) = (true, true),
            b"--max-memory" => self.max_memory = Some(size(value(b"")?)?),
            b"--max-steps" => self.max_steps = Some(steps(value(b"")?)?),
            b"--checked" => self.checked = true,
            b"--plain" => self.plain = true,
            b"--deterministic" => (self.deterministic, self.ignore_environment) = (true, true),
            b"--layouts" => set_file(&mut self.layouts, "--layouts", value(b"")?)?,
            b"--image" => set_file(&mut self.image, "--image", value(b"")?)?,
            b"--save-image" => set_file(&mut self.save_image, "--save-image", value(b"")?)?,
            b"--dispatch" => self.dispatch = dispatch(value(b"")?)?,
            b"--native" => self.native_code = native_code(value(b"")?)?,
            b"--perf-map" => self.perf_map = true,
            _ if let Some(attached) = word.strip_prefix(b"--native=") => {
                self.native_code = native_code(attached)?
            }
            _ if let Some(attached) = word.strip_prefix(b"--max-memory=") => {
                self.max_memory = Some(size(attached)?)
            }
            _ if let Some(attached) = word.strip_prefix(b"--max-steps=") => {
                self.max_steps = Some(steps(attached)?)
            }
            _ if let Some(attached) = word.strip_prefix(b"--layouts=") => {
                set_file(&mut self.layouts, "--layouts", attached)?
            }
            _ if let Some(attached) = word.strip_prefix(b"--image=") => {
                set_file(&mut self.image, "--image", attached)?
            }
            _ if let Some(attached) = word.strip_prefix(b"--save-image=") => {
                set_file(&mut self.save_image, "--save-image", attached)?
            }
            _ if let Some(attached) = word.strip_prefix(b"--dispatch=") => {
                self.dispatch = dispatch(attached)?
            }
            _ => return Err(format!("unrecognized option '{}'", name())),
        }
        Ok(())
    }

    /// Whether there is a `-e`.
    pub fn executes_code(&self) -> bool {
        let mut steps = self.steps.iter();
        steps.any(|step| matches!(step, Step::Execute(_)))
    }

    /// The script's file, or `None` for standard input. After `--`, a `-` names a file.
    pub fn script_path(&self) -> Option<&'a Path> {
        let position = self.script?;
        let word = &self.words[position];
        (word != "-" || self.words[position - 1] == "--").then(|| Path::new(word))
    }
}

/// `NAME=MOD`, or `MOD`, whose global leaves out a version suffix such as `-v2`.
fn require(value: &[u8]) -> Step<'_> {
    let find = |wanted| value.iter().position(|&byte| byte == wanted);
    let (global, module) = match find(b'=') {
        Some(equals) => (&value[..equals], &value[equals + 1..]),
        None => (&value[..find(b'-').unwrap_or(value.len())], value),
    };
    Step::Require { global, module }
}

pub fn size(text: &[u8]) -> Result<usize, String> {
    let (digits, unit) = match text {
        [digits @ .., b'K' | b'k'] => (digits, 1 << 10),
        [digits @ .., b'M' | b'm'] => (digits, 1 << 20),
        [digits @ .., b'G' | b'g'] => (digits, 1 << 30),
        digits => (digits, 1),
    };
    let bytes = str::from_utf8(digits)
        .ok()
        .and_then(|digits| digits.parse::<usize>().ok()?.checked_mul(unit));
    bytes.ok_or_else(|| "'--max-memory' takes a size, such as 64M".into())
}

fn steps(text: &[u8]) -> Result<u64, String> {
    let steps = str::from_utf8(text)
        .ok()
        .and_then(|digits| digits.parse().ok());
    steps.ok_or_else(|| "'--max-steps' takes a whole number".into())
}

pub fn dispatch(name: &[u8]) -> Result<Dispatch, String> {
    match name {
        b"threaded" => Ok(Dispatch::Threaded),
        b"loop" => Ok(Dispatch::Loop),
        _ => Err("'--dispatch' takes 'threaded' or 'loop'".into()),
    }
}

pub fn native_code(name: &[u8]) -> Result<NativeCode, String> {
    match name {
        b"off" => Ok(NativeCode::Off),
        b"hot" => Ok(NativeCode::Hot),
        b"all" => Ok(NativeCode::All),
        _ => Err("'--native' takes 'off', 'hot' or 'all'".into()),
    }
}

/// The file that part of a word names.
#[cfg(unix)]
pub fn path_of(name: &[u8]) -> Option<&Path> {
    use std::os::unix::ffi::OsStrExt;
    Some(Path::new(std::ffi::OsStr::from_bytes(name)))
}

#[cfg(not(unix))]
pub fn path_of(name: &[u8]) -> Option<&Path> {
    str::from_utf8(name).ok().map(Path::new)
}

fn set_file<'a>(place: &mut Option<&'a Path>, option: &str, name: &'a [u8]) -> Result<(), String> {
    let path =
        path_of(name).ok_or_else(|| format!("the name after '{option}' is not valid here"))?;
    match place.replace(path) {
        None => Ok(()),
        Some(_) => Err(format!("'{option}' takes one file")),
    }
}
