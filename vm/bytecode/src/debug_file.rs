//! Debug files: what stripping took from modules, kept so that their errors can be read.

use std::collections::BTreeMap;

use crate::format::{self, FormatError, Kind};
use crate::wire::Wire;
use crate::{DebugInfo, Module, Text, Verified};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DebugFile {
    /// By stamp, the chunk name and what each function lost.
    modules: BTreeMap<u32, (Option<Text>, Vec<DebugInfo>)>,
}

impl DebugFile {
    /// The module without names and lines, which move to this file.
    pub fn strip(&mut self, module: &Verified) -> Verified {
        if module.stamp.is_some() {
            return module.clone();
        }
        // The stamp covers all of the module, so the file of another build is not taken for its own.
        let mut stamp = crc32fast::hash(&format::encode(module));
        while self.modules.contains_key(&stamp) {
            stamp = stamp.wrapping_add(1);
        }
        let lost = module
            .functions
            .iter()
            .map(|function| function.debug.clone());
        self.modules
            .insert(stamp, (module.source.clone(), lost.collect()));
        module.stripped(stamp)
    }

    /// The module as it was before it was stripped, if it is one of this file's.
    pub fn restore(&self, module: &Module) -> Option<Module> {
        let (source, lost) = self.modules.get(&module.stamp?)?;
        let mut whole = Module {
            source: source.clone(),
            stamp: None,
            functions: module.functions.clone(),
        };
        for (function, debug) in whole.functions.iter_mut().zip(lost) {
            function.debug = debug.clone();
        }
        Some(whole)
    }

    /// `text` with a file and line for each place in stripped code, and the count of the places that
    /// are in none of this file's modules.
    pub fn translate(&self, mut text: &[u8]) -> (Vec<u8>, usize) {
        let (mut out, mut unknown) = (Vec::new(), 0);
        while let Some(byte) = text.split_off_first() {
            let place = Some(text)
                .filter(|_| *byte == b'?')
                .and_then(Citation::parse);
            match place
                .as_ref()
                .and_then(|place| Some((self.describe(place)?, place.rest)))
            {
                Some((described, rest)) => {
                    out.extend(described);
                    text = rest;
                }
                None => {
                    unknown += usize::from(place.is_some());
                    out.push(*byte);
                }
            }
        }
        (out, unknown)
    }

    fn describe(&self, place: &Citation) -> Option<Vec<u8>> {
        let (source, functions) = self.modules.get(&place.stamp)?;
        let lines = &functions.get(place.function)?.lines;
        let mut text = crate::chunk_id(source.as_deref().unwrap_or(b"=?"));
        if let Some(pc) = place.pc {
            text.extend(format!(":{}", lines.get(pc)?).bytes());
        }
        Some(text)
    }

    pub fn encode(&self) -> Vec<u8> {
        format::write(Kind::DebugFile, |out| {
            (self.modules.len() as u64).write(out);
            for (stamp, (source, functions)) in &self.modules {
                stamp.write(out);
                source.write(out);
                functions.write(out);
            }
        })
    }

    pub fn decode(bytes: &[u8]) -> Result<DebugFile, FormatError> {
        let modules = format::read(bytes, Kind::DebugFile, |input| {
            input.list(3, |input| {
                Some((Wire::read(input)?, (Wire::read(input)?, Wire::read(input)?)))
            })
        })?;
        let modules = modules.into_iter().collect();
        Ok(DebugFile { modules })
    }
}

/// `STAMP.FUNCTION`, and perhaps `:INSTRUCTION`.
struct Citation<'t> {
    stamp: u32,
    function: usize,
    pc: Option<usize>,
    rest: &'t [u8],
}

impl Citation<'_> {
    fn parse(text: &[u8]) -> Option<Citation<'_>> {
        let (stamp, rest) = text.split_at_checked(8)?;
        let stamp = u32::from_str_radix(str::from_utf8(stamp).ok()?, 16).ok()?;
        let (function, rest) = number_after(b'.', rest)?;
        // In `function <?STAMP.FUNCTION:LINE>`, the last number is a true line.
        let pc = number_after(b':', rest).filter(|(_, rest)| !rest.starts_with(b">"));
        Some(Citation {
            stamp,
            function,
            pc: pc.map(|(pc, _)| pc),
            rest: pc.map_or(rest, |(_, rest)| rest),
        })
    }
}

fn number_after(mark: u8, text: &[u8]) -> Option<(usize, &[u8])> {
    let text = text.strip_prefix(&[mark])?;
    let (digits, rest) =
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    Some((str::from_utf8(digits).ok()?.parse().ok()?, rest))
}
