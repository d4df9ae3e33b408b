//! Bytes, labels, and the constants that follow the instructions.

use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::HashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(u32);
entity_impl!(Label);

/// How the last four bytes refer to a label.
#[derive(Clone, Copy)]
pub enum Reference {
    /// As the distance from their end.
    Bytes,
    /// As a distance in instructions from their start, in so many bits from this one.
    Words { bits: u32, from: u32 },
}

#[derive(Default)]
pub struct Code {
    pub bytes: Vec<u8>,
    labels: PrimaryMap<Label, usize>,
    references: Vec<(usize, Label, Reference)>,
    constants: HashMap<[u64; 2], Label>,
    data: Vec<(Label, Vec<u64>)>,
}

impl Code {
    pub fn label(&mut self) -> Label {
        self.labels.push(usize::MAX)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label] = self.bytes.len();
    }

    pub fn word(&mut self, word: u32) {
        self.bytes.extend(word.to_le_bytes());
    }

    pub fn refer(&mut self, word: u32, label: Label, reference: Reference) {
        self.references.push((self.bytes.len(), label, reference));
        self.word(word);
    }

    pub fn data(&mut self, words: Vec<u64>) -> Label {
        let label = self.label();
        self.data.push((label, words));
        label
    }

    pub fn constant(&mut self, halves: [u64; 2]) -> Label {
        if let Some(&label) = self.constants.get(&halves) {
            return label;
        }
        let label = self.data(halves.to_vec());
        self.constants.insert(halves, label);
        label
    }

    /// `None` if a label is out of an instruction's reach.
    pub fn finish(mut self) -> Option<Vec<u8>> {
        // Data has cache lines of its own.
        self.bytes.resize(self.bytes.len().next_multiple_of(64), 0);
        for (label, words) in std::mem::take(&mut self.data) {
            self.bind(label);
            self.bytes
                .extend(words.iter().flat_map(|word| word.to_le_bytes()));
            self.bytes.resize(self.bytes.len().next_multiple_of(16), 0);
        }
        for (at, label, reference) in self.references {
            let distance = i32::try_from(self.labels[label]).ok()? - at as i32;
            let field = match reference {
                Reference::Bytes => (distance - 4) as u32,
                Reference::Words { bits, from } => {
                    ((distance / 4).unsigned_abs() < 1 << (bits - 1)).then_some(())?;
                    ((distance / 4) as u32 & ((1 << bits) - 1)) << from
                }
            };
            for (byte, more) in self.bytes[at..].iter_mut().zip(field.to_le_bytes()) {
                *byte |= more;
            }
        }
        Some(self.bytes)
    }
}
