//! The protocol's ways of naming places: URIs, and lines with columns in UTF-16.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde_json::{Value, json};

use crate::cli::arguments::path_of;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');

pub fn path_of_uri(uri: &str) -> Option<PathBuf> {
    let rest = uri.strip_prefix("file://")?;
    let bytes: Vec<u8> =
        percent_decode_str(rest.strip_prefix("localhost").unwrap_or(rest)).collect();
    let has_drive = cfg!(windows) && matches!(bytes[..], [b'/', _, b':', ..]);
    path_of(&bytes[has_drive.into()..]).map(PathBuf::from)
}

pub fn uri_of(path: &Path) -> String {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let mut bytes = path.as_os_str().as_encoded_bytes().to_vec();
    if cfg!(windows) {
        bytes
            .iter_mut()
            .filter(|byte| **byte == b'\\')
            .for_each(|byte| *byte = b'/');
        bytes.insert(0, b'/');
    }
    format!("file://{}", percent_encode(&bytes, ESCAPED))
}

/// How many units of UTF-16 start at this byte of UTF-8.
fn units(byte: u8) -> usize {
    match byte {
        0x80..0xc0 => 0,
        0xf0.. => 2,
        _ => 1,
    }
}

pub struct Lines<'t> {
    text: &'t [u8],
    starts: Vec<usize>,
    /// The last place that was asked for, and its column. Many on one long line then take one pass.
    last: std::cell::Cell<(usize, usize)>,
}

impl<'t> Lines<'t> {
    pub fn new(text: &'t [u8]) -> Self {
        let ends = (0..text.len()).filter(|&at| {
            text[at] == b'\n' || text[at] == b'\r' && text.get(at + 1) != Some(&b'\n')
        });
        let starts = [0].into_iter().chain(ends.map(|end| end + 1)).collect();
        Self {
            text,
            starts,
            last: Default::default(),
        }
    }

    /// The line and the column of a byte.
    pub fn locate(&self, at: usize) -> (usize, usize) {
        let at = at.min(self.text.len());
        let line = self.starts.partition_point(|&start| start <= at) - 1;
        let (from, column) = Some(self.last.get())
            .filter(|last| (self.starts[line]..=at).contains(&last.0))
            .unwrap_or((self.starts[line], 0));
        let column = column
            + self.text[from..at]
                .iter()
                .copied()
                .map(units)
                .sum::<usize>();
        self.last.set((at, column));
        (line, column)
    }

    pub fn position(&self, at: usize) -> Value {
        let (line, character) = self.locate(at);
        json!({ "line": line, "character": character })
    }

    pub fn range(&self, span: Range<usize>) -> Value {
        json!({ "start": self.position(span.start), "end": self.position(span.end) })
    }

    /// The byte at a position. One past the end of its line, or of the text, stands for that end.
    pub fn offset(&self, position: &Value) -> Option<usize> {
        let [line, column] = ["line", "character"].map(|key| {
            position[key]
                .as_u64()
                .and_then(|it| usize::try_from(it).ok())
        });
        let (start, mut left) = (
            self.starts.get(line?).copied().unwrap_or(self.text.len()),
            column?,
        );
        let bytes = self.text[start..].iter().take_while(|&&byte| {
            let fits = !matches!(byte, b'\n' | b'\r') && units(byte) <= left;
            left = left.saturating_sub(units(byte));
            fits
        });
        Some(start + bytes.count())
    }
}

/// An editor's text for the compiler, with every place at its line and column: a byte-order mark
/// becomes a space, and a first line such as `#!/bin/lua` a comment.
pub fn compilable(text: &[u8]) -> Vec<u8> {
    let marked = text.strip_prefix("\u{feff}".as_bytes());
    let mut source = marked.map_or_else(|| text.to_vec(), |rest| [b" ", rest].concat());
    match &mut source[marked.is_some().into()..] {
        [first @ b'#'] | [first @ b'#', b'\r' | b'\n', ..] => *first = b' ',
        [first @ b'#', second, ..] => (*first, *second) = (b'-', b'-'),
        _ => {}
    }
    source
}
