//! The encoding of each stored type: base-128 integers, little-endian floats, counted lists.

use std::collections::HashMap;

use crate::*;

/// The longest text that is stored once and then referred to. Sharing longer ones would let a
/// small file ask for much work.
const MAX_SHARED_TEXT: usize = 64;

#[derive(Default)]
pub(crate) struct Writer {
    pub bytes: Vec<u8>,
    /// Whether anything so far is one that format 1 lacks.
    pub needs_format_2: bool,
    shared: HashMap<Text, u64>,
}

impl Writer {
    pub fn push(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    pub fn blob(&mut self, bytes: &[u8]) {
        (bytes.len() as u64).write(self);
        self.bytes.extend_from_slice(bytes);
    }
}

pub(crate) struct Reader<'b> {
    pub rest: &'b [u8],
    pub needs_format_2: bool,
    shared: Vec<Text>,
}

impl<'b> Reader<'b> {
    pub fn new(rest: &'b [u8]) -> Self {
        Self {
            rest,
            needs_format_2: false,
            shared: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    #[inline(always)]
    fn take(&mut self, length: u64) -> Option<&'b [u8]> {
        self.rest.split_off(..length.try_into().ok()?)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N as u64)?.try_into().ok()
    }

    #[inline]
    pub fn blob(&mut self) -> Option<&'b [u8]> {
        let length = u64::read(self)?;
        self.take(length)
    }

    /// A counted list whose items take at least `item_bytes` each, which bounds a false count.
    #[inline(always)]
    pub fn list<T>(
        &mut self,
        item_bytes: usize,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let count = usize::try_from(u64::read(self)?).ok()?;
        let mut items = Vec::new();
        if count > self.rest.len() / item_bytes {
            return None;
        }
        items.try_reserve_exact(count).ok()?;
        for _ in 0..count {
            items.push(item(self)?);
        }
        Some(items)
    }

    /// A list of integers, if each takes one byte, as in most. Then no item needs a test.
    #[inline(always)]
    fn small_integers(&mut self) -> Option<&'b [u8]> {
        let mut ahead = Reader::new(self.rest);
        let bytes = ahead.blob().filter(|bytes| bytes.is_ascii())?;
        self.rest = ahead.rest;
        Some(bytes)
    }
}

#[inline]
pub(crate) fn write_integer(mut rest: u64, out: &mut Vec<u8>) {
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

/// The integer at the start of `bytes`, and its length.
#[cold]
fn long_integer(bytes: &[u8]) -> Option<(u64, usize)> {
    let mut value = 0;
    for (index, (shift, &byte)) in (0..u64::BITS).step_by(7).zip(bytes).enumerate() {
        value |= u64::from(byte & 0x7f).checked_mul(1 << shift)?;
        if byte < 0x80 {
            return Some((value, index + 1));
        }
    }
    None
}

/// A type with a stored form.
pub(crate) trait Wire: Sized {
    const FEWEST_BYTES: usize = 1;

    fn write(&self, out: &mut Writer);
    /// `None` if the input is not such a value.
    fn read(input: &mut Reader) -> Option<Self>;

    fn read_list(input: &mut Reader) -> Option<Vec<Self>> {
        input.list(
            Self::FEWEST_BYTES,
            #[inline(always)]
            |input| Self::read(input),
        )
    }
}

impl Wire for u64 {
    fn write(&self, out: &mut Writer) {
        write_integer(*self, &mut out.bytes);
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    fn read(input: &mut Reader) -> Option<Self> {
        let (value, length) = match *input.rest {
            [small @ ..0x80, ..] => (small.into(), 1),
            [low, high @ ..0x80, ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, 2),
            _ => long_integer(input.rest)?,
        };
        input.rest = input.rest.get(length..)?;
        Some(value)
    }
}

impl Wire for u16 {
    fn write(&self, out: &mut Writer) {
        u64::from(*self).write(out);
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    fn read(input: &mut Reader) -> Option<Self> {
        u64::read(input)?.try_into().ok()
    }

    fn read_list(input: &mut Reader) -> Option<Vec<Self>> {
        match input.small_integers() {
            Some(bytes) => Some(bytes.iter().copied().map(u16::from).collect()),
            None => input.list(1, u16::read),
        }
    }
}

/// Stores a type as one integer, given the conversions to and from it.
macro_rules! as_integer {
    ($($kind:ty: $to:expr, $from:expr;)*) => {$(
        impl Wire for $kind {
            fn write(&self, out: &mut Writer) {
                let to: fn($kind) -> u64 = $to;
                to(*self).write(out);
            }

            #[cfg_attr(not(target_family = "wasm"), inline(always))]
            fn read(input: &mut Reader) -> Option<Self> {
                let from: fn(u64) -> Option<$kind> = $from;
                from(u64::read(input)?)
            }
        }
    )*};
}

as_integer! {
    u32: u64::from, |code| code.try_into().ok();
    bool: u64::from, |code| (code < 2).then_some(code == 1);
    Int: number::zigzag, |code| number::narrow_int(number::unzigzag(code));
    Count: |count| match count {
        Count::Open => 0,
        Count::Fixed(count) => u64::from(count) + 1,
    }, |code| match code {
        0 => Some(Count::Open),
        _ => (code - 1).try_into().ok().map(Count::Fixed),
    };
    Src: |src| match src {
        Src::Reg(reg) => u64::from(reg.0) << 1,
        Src::Const(index) => u64::from(index.0) << 1 | 1,
    }, |code| Some(match code & 1 {
        0 => Src::Reg(Reg((code >> 1).try_into().ok()?)),
        _ => Src::Const(Const((code >> 1).try_into().ok()?)),
    });
    Capture: |capture| match capture {
        Capture::Register(reg) => u64::from(reg.0) << 1,
        Capture::Upvalue(index) => u64::from(index.0) << 1 | 1,
    }, |code| (code >> 1).try_into().ok().map(|index| match code & 1 {
        0 => Capture::Register(Reg(index)),
        _ => Capture::Upvalue(Upvalue(index)),
    });
    TypeKind: |kind| kind as u64, |code| TypeKind::ALL.get(usize::try_from(code).ok()?).copied();
    FieldDefault: |default| default as u64, |code| match code {
        0 => Some(FieldDefault::None),
        1 => Some(FieldDefault::Value),
        2 => Some(FieldDefault::Thunk),
        _ => None,
    };
}

/// Stores a struct as its fields, in the order given.
macro_rules! as_fields {
    ($($kind:ident { $($field:tt),* })*) => {$(
        impl Wire for $kind {
            const FEWEST_BYTES: usize = [$(stringify!($field)),*].len();

            fn write(&self, out: &mut Writer) {
                $(self.$field.write(out);)*
            }

            #[cfg_attr(not(target_family = "wasm"), inline(always))]
            fn read(input: &mut Reader) -> Option<Self> {
                Some(Self { $($field: Wire::read(input)?),* })
            }
        }
    )*};
}

as_fields! {
    Reg { 0 } StrConst { 0 } Upvalue { 0 } Target { 0 } Shape { 0 } Child { 0 } Decl { 0 }
    Local { name, reg, start, end }
    Function {
        params, is_vararg, registers, code, live, constants, shapes, records, captures,
        children, first_line, last_line, debug
    }
    Module { source, stamp, functions }
}

impl Type {
    fn needs_format_2(self) -> bool {
        self.depth > 1 || self.kind as u8 >= format::FORMAT_1_KINDS
    }
}

impl Wire for Type {
    const FEWEST_BYTES: usize = 3;

    fn write(&self, out: &mut Writer) {
        out.needs_format_2 |= self.needs_format_2();
        self.kind.write(out);
        u64::from(self.depth).write(out);
        self.is_optional.write(out);
    }

    fn read(input: &mut Reader) -> Option<Self> {
        let ty = Self {
            kind: Wire::read(input)?,
            depth: u64::read(input)?.try_into().ok()?,
            is_optional: Wire::read(input)?,
        };
        input.needs_format_2 |= ty.needs_format_2();
        Some(ty)
    }
}

/// Two flags in one integer. Format 1 has only the first.
struct Flags(bool, bool);

impl Wire for Flags {
    fn write(&self, out: &mut Writer) {
        out.needs_format_2 |= self.1;
        (u64::from(self.0) | u64::from(self.1) << 1).write(out);
    }

    fn read(input: &mut Reader) -> Option<Self> {
        let code = u64::read(input).filter(|&code| code < 4)?;
        input.needs_format_2 |= code & 2 != 0;
        Some(Self(code & 1 != 0, code & 2 != 0))
    }
}

impl Wire for FieldDecl {
    const FEWEST_BYTES: usize = 6;

    fn write(&self, out: &mut Writer) {
        self.name.write(out);
        self.ty.write(out);
        self.default.write(out);
        Flags(self.is_transient, self.is_override).write(out);
    }

    fn read(input: &mut Reader) -> Option<Self> {
        let (name, ty, default) = (Wire::read(input)?, Wire::read(input)?, Wire::read(input)?);
        let Flags(is_transient, is_override) = Wire::read(input)?;
        Some(Self {
            name,
            ty,
            default,
            is_transient,
            is_override,
        })
    }
}

impl Wire for RecordDecl {
    const FEWEST_BYTES: usize = 3;

    fn write(&self, out: &mut Writer) {
        self.name.write(out);
        Flags(self.has_parent, self.is_sealed).write(out);
        self.fields.write(out);
    }

    fn read(input: &mut Reader) -> Option<Self> {
        let (name, Flags(has_parent, is_sealed)) = (Wire::read(input)?, Wire::read(input)?);
        let fields = Wire::read(input)?;
        Some(Self {
            name,
            has_parent,
            is_sealed,
            fields,
        })
    }
}

impl Wire for DebugInfo {
    fn write(&self, out: &mut Writer) {
        (self.lines.len() as u64).write(out);
        let mut last = 0;
        for &line in &self.lines {
            let change = i64::from(line) - std::mem::replace(&mut last, line.into());
            ((change << 1 ^ change >> 63) as u64).write(out);
        }
        self.locals.write(out);
        self.upvalue_names.write(out);
    }

    fn read(input: &mut Reader) -> Option<Self> {
        let mut line = 0_i64;
        let lines = input.list(1, |input| {
            line = line.checked_add(number::unzigzag(u64::read(input)?))?;
            line.try_into().ok()
        })?;
        Some(Self {
            lines,
            locals: Wire::read(input)?,
            upvalue_names: Wire::read(input)?,
        })
    }
}

impl Wire for Text {
    fn write(&self, out: &mut Writer) {
        if self.len() <= MAX_SHARED_TEXT {
            if let Some(&index) = out.shared.get(self) {
                return (index << 1 | 1).write(out);
            }
            out.shared.insert(self.clone(), out.shared.len() as u64);
        }
        ((self.len() as u64) << 1).write(out);
        out.bytes.extend_from_slice(self);
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    fn read(input: &mut Reader) -> Option<Self> {
        let code = u64::read(input)?;
        if code & 1 == 1 {
            return input.shared.get(usize::try_from(code >> 1).ok()?).cloned();
        }
        let length = usize::try_from(code >> 1).ok()?;
        let text = Text::from_start(input.rest, length)?;
        input.rest = &input.rest[length..];
        if length <= MAX_SHARED_TEXT {
            input.shared.try_reserve(1).ok()?;
            input.shared.push(text.clone());
        }
        Some(text)
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn write(&self, out: &mut Writer) {
        (self.len() as u64).write(out);
        self.iter().for_each(|item| item.write(out));
    }

    fn read(input: &mut Reader) -> Option<Self> {
        T::read_list(input)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn write(&self, out: &mut Writer) {
        self.is_some().write(out);
        self.iter().for_each(|item| item.write(out));
    }

    fn read(input: &mut Reader) -> Option<Self> {
        if bool::read(input)? {
            T::read(input).map(Some)
        } else {
            Some(None)
        }
    }
}

impl Wire for Constant {
    fn write(&self, out: &mut Writer) {
        match self {
            Self::Nil => out.push(0),
            Self::Bool(value) => out.push(1 + u8::from(*value)),
            Self::Int(int) => {
                out.push(3);
                int.write(out);
            }
            Self::Float(float) => {
                out.push(4);
                out.bytes.extend_from_slice(&float.to_le_bytes());
            }
            Self::Str(bytes) => {
                out.push(5);
                bytes.write(out);
            }
        }
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    fn read(input: &mut Reader) -> Option<Self> {
        Some(match input.byte()? {
            0 => Self::Nil,
            tag @ (1 | 2) => Self::Bool(tag == 2),
            3 => Self::Int(Wire::read(input)?),
            4 => Self::Float(Float::from_le_bytes(input.array()?)),
            5 => Self::Str(Wire::read(input)?),
            _ => return None,
        })
    }
}
