//! What Windows does to text: CRLF in files for a line break, Ctrl-Z for the end, and only whole
//! characters on a console.

use std::borrow::Cow;
use std::io::IsTerminal;
use std::ops::Range;

const CTRL_Z: u8 = 0x1A;

/// How the bytes of a script differ from those of a device. Other systems change nothing.
#[derive(Default)]
pub(crate) struct Translation {
    is_text: bool,
    /// For a console, the start of a character whose rest has yet to be written.
    unfinished: Option<Vec<u8>>,
}

impl Translation {
    pub(crate) fn new(is_text: bool) -> Self {
        let unfinished = None;
        Self {
            is_text,
            unfinished,
        }
    }

    /// For standard output or errors, which may be a console.
    pub(crate) fn standard<S: IsTerminal>(stream: fn() -> S, is_text: bool) -> Self {
        let unfinished = (cfg!(windows) && stream().is_terminal()).then(Vec::new);
        Self {
            is_text,
            unfinished,
        }
    }

    pub(super) fn is_text(&self) -> bool {
        cfg!(windows) && self.is_text
    }

    pub(super) fn changes_output(&self) -> bool {
        cfg!(windows) && (self.is_text || self.unfinished.is_some())
    }

    pub(crate) fn output<'a>(&mut self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let bytes = match self.is_text() && bytes.contains(&b'\n') {
            true => with_returns(bytes).into(),
            false => Cow::from(bytes),
        };
        match &mut self.unfinished {
            Some(unfinished) if cfg!(windows) => whole_characters(unfinished, &bytes).into(),
            _ => bytes,
        }
    }
}

fn with_returns(bytes: &[u8]) -> Vec<u8> {
    let lines: Vec<_> = bytes.split(|&byte| byte == b'\n').collect();
    lines.join(&b"\r\n"[..])
}

/// What is no UTF-8 becomes U+FFFD.
fn whole_characters(unfinished: &mut Vec<u8>, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = [unfinished, bytes].concat();
    let last = bytes
        .utf8_chunks()
        .last()
        .map_or(&[][..], |it| it.invalid());
    let may_go_on = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
    let end = bytes.len() - if may_go_on { last.len() } else { 0 };
    *unfinished = bytes.split_off(end);
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// The next bytes of a text that a reader gets as they are. There are none at its end, and `None`
/// says that only more input can tell.
pub(super) fn next_run(input: &[u8]) -> Option<Range<usize>> {
    let start = match input {
        [] | [b'\r'] => return None,
        [CTRL_Z, ..] => return Some(0..0),
        [b'\r', b'\n', ..] => 1,
        _ => 0,
    };
    let rest = &input[start + 1..];
    let length = 1 + memchr::memchr2(b'\r', CTRL_Z, rest).unwrap_or(rest.len());
    Some(start..start + length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_console_gets_the_same_text_however_it_is_cut() {
        let bytes = b"a\xC3\xA9\xFF\xF0\x9F\x8C\x99\xE2\x82b";
        for size in 1..=bytes.len() {
            let mut unfinished = Vec::new();
            let pieces = bytes.chunks(size);
            let pieces = pieces.map(|piece| whole_characters(&mut unfinished, piece));
            let text: String = pieces.map(|it| String::from_utf8(it).unwrap()).collect();
            assert_eq!(text, "a\u{E9}\u{FFFD}\u{1F319}\u{FFFD}b");
        }
    }
}
