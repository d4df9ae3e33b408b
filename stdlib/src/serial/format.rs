//! The bytes of a save: its frame, tags and numbers.

use perilune_bytecode::number::{NUMBER_BITS, narrow_float, narrow_int, unzigzag, zigzag};
use perilune_vm::library::*;
use perilune_vm::{Array, Buffer, Error, ErrorKind, Result, Scope, Str, Type, TypeKind, Value};

use super::namesakes::Origin;
use crate::support::charge_bytes;

const MAGIC: &[u8] = b"\x1bSave";
/// The version that is written, and the newest that is read.
const VERSION: u8 = 1;
/// The length of the body comes after the magic, the version and the width, and ends the header.
const LENGTH_AT: usize = MAGIC.len() + 2;
const HEADER_SIZE: usize = LENGTH_AT + size_of::<u64>();
const LONGEST_VARINT: usize = 10;

/// The first byte of a value.
pub(super) mod tag {
    pub const NIL: u8 = 0;
    pub const FALSE: u8 = 1;
    pub const TRUE: u8 = 2;
    pub const INT: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const VEC2: u8 = 5;
    pub const VEC3: u8 = 6;
    pub const VEC4: u8 = 7;
    pub const QUAT: u8 = 8;
    pub const MAT3: u8 = 9;
    pub const MAT4: u8 = 10;
    pub const REPEAT: u8 = 11;
    pub const STRING: u8 = 12;
    pub const NAMED: u8 = 13;
    pub const RECORD: u8 = 14;
    pub const TABLE: u8 = 15;
    pub const INSTANCE: u8 = 16;
    pub const ARRAY: u8 = 17;
    pub const REFERENCE: u8 = 18;
    pub const USERDATA: u8 = 19;
    /// Only as the first byte of a body.
    pub const PREFACE: u8 = 20;
}

/// What a save says about itself, before its value.
#[derive(Default)]
pub(super) struct Preface<'s> {
    /// The script's own number, or nil.
    pub version: Value<'s>,
    /// One for each value with the tag `RECORD`, in order, or none.
    pub origins: Vec<Origin>,
}

/// The size of an array's element, if it is stored bare. Others are stored as values, with tags.
pub(super) fn bare_size(element: Type) -> Option<usize> {
    use TypeKind::*;
    Some(match element.kind {
        _ if element.is_array() || element.is_optional => return None,
        I8 | U8 => 1,
        I16 | U16 => 2,
        I32 | U32 | F32 => 4,
        Vec2 => 8,
        Vec3 => 12,
        Vec4 | Quat => 16,
        Mat3 => 36,
        Mat4 => 64,
        _ => return None,
    })
}

pub(super) struct Writer<'s>(Buffer<'s>);

impl<'s> Writer<'s> {
    pub fn start(cx: &Scope<'s>) -> Result<Self> {
        let mut out = cx.buffer();
        out.extend(MAGIC)?;
        out.extend(&[VERSION, NUMBER_BITS])?;
        out.extend(&0_u64.to_le_bytes())?;
        Ok(Self(out))
    }

    /// A save that needs no preface has none.
    fn insert_preface(&mut self, Preface { version, origins }: &Preface) -> Result<()> {
        let has_origins = origins.iter().any(|origin| *origin != Origin::default());
        if version.is_nil() && !has_origins {
            return Ok(());
        }
        let end = self.0.len();
        self.byte(tag::PREFACE)?;
        self.number_or_nil(*version)?;
        let origins = if has_origins { &origins[..] } else { &[] };
        self.count(origins.len())?;
        for text in origins
            .iter()
            .flat_map(|origin| [&origin.mod_name, &origin.place])
        {
            self.count(text.len())?;
            self.bytes(text)?;
        }
        let added = self.0.len() - end;
        self.0.reserve(0)?[HEADER_SIZE..].rotate_right(added);
        Ok(())
    }

    pub fn number_or_nil(&mut self, value: Value) -> Result<()> {
        match value {
            Value::Int(int) => self.byte(tag::INT).and_then(|()| self.varint(zigzag(int))),
            Value::Float(float) => self
                .byte(tag::FLOAT)
                .and_then(|()| self.bytes(&float.to_le_bytes())),
            _ => self.byte(tag::NIL),
        }
    }

    pub fn packed_elements(&mut self, cx: &Scope, array: Array) -> Result<()> {
        array.write_bytes(cx, &mut self.0)
    }

    pub fn finish(mut self, cx: &Scope<'s>, preface: &Preface) -> Result<Str<'s>> {
        charge_bytes(cx, self.0.len())?;
        self.insert_preface(preface)?;
        let length = (self.0.len() - HEADER_SIZE) as u64;
        self.0.reserve(0)?[LENGTH_AT..HEADER_SIZE].copy_from_slice(&length.to_le_bytes());
        self.bytes(&crc32fast::hash(&self.0).to_le_bytes())?;
        self.0.finish(cx)
    }

    /// Charges for a long run of bytes, and makes room for it.
    pub fn prepare(&mut self, cx: &Scope, count: usize) -> Result<()> {
        charge_bytes(cx, count)?;
        self.0.prepare(cx, count).map(drop)
    }

    pub fn byte(&mut self, byte: u8) -> Result<()> {
        self.0.push(byte)
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.extend(bytes)
    }

    pub fn varint(&mut self, mut rest: u64) -> Result<()> {
        let out = self.0.reserve(LONGEST_VARINT)?;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
        Ok(())
    }

    pub fn count(&mut self, count: usize) -> Result<()> {
        self.varint(count as u64)
    }

    pub fn lanes(&mut self, lanes: &[f32], maths: perilune_vm::Maths) -> Result<()> {
        let out = self.0.reserve(size_of_val(lanes))?;
        out.extend(
            lanes
                .iter()
                .flat_map(|&lane| maths.settle_lane(lane).to_le_bytes()),
        );
        Ok(())
    }

    pub fn element_type(&mut self, element: Type) -> Result<()> {
        let marks = u8::from(element.is_array())
            | u8::from(element.is_optional) << 1
            | element.depth.saturating_sub(1) << 2;
        self.bytes(&[element.kind as u8, marks])
    }
}

/// What is left of a body. Its checksum is right, but anyone can write a checksum.
pub(super) struct Reader<'b> {
    rest: &'b [u8],
    has_wide_numbers: bool,
    /// The place in the calling script, for errors.
    location: Vec<u8>,
}

impl<'b> Reader<'b> {
    pub fn open(cx: &Scope<'_>, save: &'b [u8]) -> Result<Self> {
        charge_bytes(cx, save.len())?;
        let (body, bits) = unframe(save).map_err(|problem| cx.error(problem))?;
        Ok(Self {
            rest: body,
            has_wide_numbers: bits == 64,
            location: cx.location(1),
        })
    }

    #[cold]
    pub fn damaged(&self) -> Error {
        Error::new(
            ErrorKind::Runtime,
            [&self.location, DAMAGED.as_bytes()].concat(),
        )
    }

    pub fn finish(&self) -> Result<()> {
        self.rest
            .is_empty()
            .then_some(())
            .ok_or_else(|| self.damaged())
    }

    pub fn bytes(&mut self, count: usize) -> Result<&'b [u8]> {
        self.rest.split_off(..count).ok_or_else(|| self.damaged())
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.bytes(N)?.try_into().map_err(|_| self.damaged())
    }

    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(|[byte]| byte)
    }

    pub fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            let Some(bits) = u64::from(byte & 0x7f).checked_mul(1 << shift) else {
                break;
            };
            value |= bits;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(self.damaged())
    }

    /// The number of things that follow, each of at least `size` bytes. A count that the rest of
    /// the body cannot back is refused here, before anything is allocated for it.
    pub fn count(&mut self, size: usize) -> Result<usize> {
        let count = usize::try_from(self.varint()?).ok();
        count
            .filter(|&count| count <= self.rest.len() / size)
            .ok_or_else(|| self.damaged())
    }

    /// A float of the writer's width.
    pub fn float(&mut self) -> Result<f64> {
        if self.has_wide_numbers {
            self.array().map(f64::from_le_bytes)
        } else {
            self.array().map(|bytes| f32::from_le_bytes(bytes).into())
        }
    }

    pub fn lanes<const N: usize>(&mut self) -> Result<[f32; N]> {
        let lanes = self.bytes(4 * N)?.as_chunks().0;
        Ok(std::array::from_fn(|lane| f32::from_le_bytes(lanes[lane])))
    }

    /// Reads the preface, if the body starts with one.
    pub fn preface(&mut self, cx: &Scope) -> Result<Preface<'static>> {
        let Some(rest) = self.rest.strip_prefix(&[tag::PREFACE]) else {
            return Ok(Preface::default());
        };
        self.rest = rest;
        let version = match self.byte()? {
            tag::NIL => Some(Value::Nil),
            tag::INT => narrow_int(unzigzag(self.varint()?)).map(Value::Int),
            tag::FLOAT => narrow_float(self.float()?).map(Value::Float),
            _ => return Err(self.damaged()),
        };
        let version = version
            .ok_or_else(|| cx.error("the save's version does not fit this build's numbers"))?;
        let count = self.count(2)?;
        cx.charge(count)?;
        // Each takes far more memory than bytes of the save.
        drop(cx.reserve_memory(count.saturating_mul(size_of::<Origin>()))?);
        let mut origins = Vec::new();
        origins.try_reserve_exact(count)?;
        for _ in 0..count {
            let mut text = || {
                self.count(1)
                    .and_then(|length| self.bytes(length))
                    .map(Vec::from)
            };
            let (mod_name, place) = (text()?, text()?);
            origins.push(Origin { mod_name, place });
        }
        Ok(Preface { version, origins })
    }

    pub fn element_type(&mut self) -> Result<Type> {
        let [kind, marks] = self.array()?;
        match TypeKind::ALL.get(usize::from(kind)) {
            Some(&kind) if marks >> 2 < (marks & 1) * Type::MAX_DEPTH || marks & !2 == 0 => {
                Ok(Type {
                    kind,
                    depth: (marks & 1) + (marks >> 2),
                    is_optional: marks & 2 != 0,
                })
            }
            _ => Err(self.damaged()),
        }
    }
}

const DAMAGED: &str = "save is damaged";
const TRUNCATED: &str = "save is truncated";

/// The body of a save, and the width of its numbers.
fn unframe(save: &[u8]) -> Result<(&[u8], u8), String> {
    let Some(rest) = save.strip_prefix(MAGIC) else {
        let is_cut = !save.is_empty() && MAGIC.starts_with(save);
        return Err(if is_cut {
            TRUNCATED
        } else {
            "not a Perilune save"
        }
        .into());
    };
    let (&[version, bits], rest) = rest.split_first_chunk().ok_or(TRUNCATED)?;
    if version > VERSION {
        return Err(format!(
            "save is in format version {version}, newer than this release's {VERSION}"
        ));
    }
    let (&length, rest) = rest.split_first_chunk().ok_or(TRUNCATED)?;
    let (body, &checksum) = rest.split_last_chunk().ok_or(TRUNCATED)?;
    let length = u64::from_le_bytes(length);
    if (body.len() as u64) < length {
        return Err(TRUNCATED.into());
    }
    let is_whole = version != 0
        && matches!(bits, 32 | 64)
        && body.len() as u64 == length
        && crc32fast::hash(&save[..HEADER_SIZE + body.len()]) == u32::from_le_bytes(checksum);
    Ok(is_whole.then_some((body, bits)).ok_or(DAMAGED)?)
}
