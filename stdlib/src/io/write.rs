//! Writing to files.

use std::io;

use perilune_bytecode::number;
use perilune_vm::{Flow, Result, Scope, Str, Userdata, Value};

use super::device::Device;
use super::{file, standard};
use crate::os::report_failure;
use crate::support::charge_bytes;

/// As Lua's `print` does, the end of a line from there flushes a file that C code shares.
pub(crate) fn put(
    cx: &Scope<'_>,
    file: Userdata<'_>,
    pieces: &[&[u8]],
    ends_print: bool,
) -> Result<io::Result<()>> {
    charge_bytes(cx, pieces.iter().map(|piece| piece.len()).sum())?;
    file::operate(cx, file, |stream| {
        if matches!(stream.device(), Device::StandardErrors) {
            standard::flush(cx)?;
        }
        pieces.iter().try_for_each(|piece| stream.write(piece))?;
        let shared = stream.foreign().filter(|_| ends_print);
        Ok(shared.map_or(Ok(()), |file| file.flush())?)
    })
}

/// Writes the arguments from position `first` on, and returns the file.
pub(super) fn arguments<'s>(cx: &Scope<'s>, file: Userdata<'s>, first: usize) -> Result<Flow> {
    cx.charge(cx.arg_count())?;
    let mut numeral = Vec::new();
    for position in first..=cx.arg_count() {
        let text = match cx.arg(position) {
            Value::Int(_) | Value::Float(_) => {
                numeral.clear();
                number::write(cx.check(position)?, &mut numeral);
                // Unlike `tostring`, Lua 5.4 writes a whole float without its mark.
                numeral.strip_suffix(b".0").unwrap_or(&numeral)
            }
            _ => cx.check::<Str>(position)?.as_bytes(),
        };
        if let Err(error) = put(cx, file, &[text], false)? {
            return report_failure(cx, &error, None);
        }
    }
    cx.finish(file)
}
