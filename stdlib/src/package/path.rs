//! Search paths: lists of file name templates between `;`, with `?` for the module's name.

use std::env;

use memchr::memmem;
use perilune_vm::{Buffer, Result, Scope, Str};

use crate::Options;
use crate::io::file::{self, Mode};
use crate::support::charge_bytes;
use perilune_vm::library::*;

/// Every system takes a slash.
pub(super) fn directory_separator(cx: &Scope<'_>) -> &'static str {
    if cx.is_deterministic() {
        "/"
    } else {
        std::path::MAIN_SEPARATOR_STR
    }
}

/// Roughly what asking the system for one file costs.
const STEPS_PER_ATTEMPT: usize = 200;

/// Where a path comes from when the library opens.
pub(super) struct Setting {
    /// The first that is set wins.
    variables: [&'static str; 2],
    default: &'static str,
    /// What a deterministic VM has.
    portable: &'static str,
}

pub(super) const SCRIPTS: Setting = Setting {
    variables: ["LUA_PATH_5_4", "LUA_PATH"],
    portable: "./?.lua;./?/init.lua",
    default: if cfg!(windows) {
        concat!(
            r"!\lua\?.lua;!\lua\?\init.lua;!\?.lua;!\?\init.lua;",
            r"!\..\share\lua\5.4\?.lua;!\..\share\lua\5.4\?\init.lua;.\?.lua;.\?\init.lua"
        )
    } else {
        "/usr/local/share/lua/5.4/?.lua;/usr/local/share/lua/5.4/?/init.lua;\
         /usr/local/lib/lua/5.4/?.lua;/usr/local/lib/lua/5.4/?/init.lua;\
         /usr/share/lua/5.4/?.lua;/usr/share/lua/5.4/?/init.lua;./?.lua;./?/init.lua"
    },
};

pub(super) const LIBRARIES: Setting = Setting {
    variables: ["LUA_CPATH_5_4", "LUA_CPATH"],
    portable: "",
    default: if cfg!(windows) {
        r"!\?.dll;!\..\lib\lua\5.4\?.dll;!\loadall.dll;.\?.dll"
    } else if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        "/usr/local/lib/lua/5.4/?.so;/usr/lib/x86_64-linux-gnu/lua/5.4/?.so;\
         /usr/lib/lua/5.4/?.so;/usr/local/lib/lua/5.4/loadall.so;./?.so"
    } else {
        "/usr/local/lib/lua/5.4/?.so;/usr/local/lib/lua/5.4/loadall.so;./?.so"
    },
};

impl Setting {
    pub(super) fn initial(&self, cx: &Scope<'_>, options: &Options) -> Vec<u8> {
        if cx.is_deterministic() {
            return self.portable.into();
        }
        let mut variables = self
            .variables
            .into_iter()
            .filter(|_| !options.ignore_environment);
        let path = match variables.find_map(env::var_os) {
            Some(path) => insert_default(path.as_encoded_bytes(), self.default.as_bytes()),
            None => self.default.into(),
        };
        match cfg!(windows) {
            true => insert_program_folder(&path).unwrap_or(path),
            false => path,
        }
    }
}

/// Puts the folder of the running program in place of each `!`.
fn insert_program_folder(path: &[u8]) -> Option<Vec<u8>> {
    let program = env::current_exe().ok()?;
    let parts: Vec<_> = path.split(|&byte| byte == b'!').collect();
    Some(parts.join(program.parent()?.as_os_str().as_encoded_bytes()))
}

/// Puts `default` in place of the first `;;`.
fn insert_default(path: &[u8], default: &[u8]) -> Vec<u8> {
    let Some(mark) = memmem::find(path, b";;") else {
        return path.to_vec();
    };
    let mut parts = vec![&path[..mark], default, &path[mark + 2..]];
    parts.retain(|part| !part.is_empty());
    parts.join(&b';')
}

pub(super) enum Search<'s> {
    Found(Str<'s>),
    /// With a line for each file that was tried.
    Missing(Str<'s>),
}

/// Finds the first readable file for `name`, in which `replacement` stands for each `separator`.
pub(super) fn search<'s>(
    cx: &Scope<'s>,
    name: &[u8],
    templates: &[u8],
    separator: &[u8],
    replacement: &[u8],
) -> Result<Search<'s>> {
    let name = replace(cx, name, separator, replacement)?;
    let files = replace(cx, templates, b"?", &name)?;
    let mut attempts = cx.buffer();
    for path in files.split(|&byte| byte == b';') {
        cx.charge(STEPS_PER_ATTEMPT)?;
        if file::open(cx, path, Mode::READ)?.is_ok() {
            return cx.str(path).map(Search::Found);
        }
        let line_break: &[u8] = if attempts.is_empty() { b"" } else { b"\n\t" };
        [line_break, b"no file '", path, b"'"]
            .iter()
            .try_for_each(|piece| attempts.extend(piece))?;
    }
    attempts.finish(cx).map(Search::Missing)
}

/// An empty `pattern` matches nowhere.
fn replace<'s>(
    cx: &Scope<'s>,
    text: &[u8],
    pattern: &[u8],
    replacement: &[u8],
) -> Result<Buffer<'s>> {
    charge_bytes(cx, text.len() + pattern.len())?;
    let mut replaced = cx.buffer();
    let mut copied = 0;
    for start in memmem::find_iter(text, pattern).take_while(|_| !pattern.is_empty()) {
        charge_bytes(cx, replacement.len())?;
        replaced.extend(&text[copied..start])?;
        replaced.extend(replacement)?;
        copied = start + pattern.len();
    }
    replaced.extend(&text[copied..])?;
    Ok(replaced)
}

#[cfg(test)]
mod tests {
    use super::insert_default;

    #[test]
    fn two_semicolons_stand_for_the_default() {
        let cases = [
            (";;", "D"),
            ("a;;", "a;D"),
            (";;b", "D;b"),
            ("a;;b;;c", "a;D;b;;c"),
            ("a;b", "a;b"),
            ("", ""),
        ];
        for (path, expected) in cases {
            assert_eq!(insert_default(path.as_bytes(), b"D"), expected.as_bytes());
        }
    }
}
