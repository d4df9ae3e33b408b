//! The encoding of each stored type: base-128 integers, little-endian floats, counted lists.

use crate::*;

pub(crate) struct Reader<'b>(pub &'b [u8]);

impl<'b> Reader<'b> {
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn take(&mut self, length: usize) -> Option<&'b [u8]> {
        self.0.split_off(..length)
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    fn narrow<T: TryFrom<u64>>(&mut self) -> Option<T> {
        u64::read(self)?.try_into().ok()
    }
}

/// A type with a stored form of at least one byte.
pub(crate) trait Wire: Sized {
    fn write(&self, out: &mut Vec<u8>);
    /// `None` if the input is not such a value.
    fn read(input: &mut Reader) -> Option<Self>;
}

impl Wire for u64 {
    fn write(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    fn read(input: &mut Reader) -> Option<Self> {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = input.byte()?;
            value |= u64::from(byte & 0x7f).checked_mul(1 << shift)?;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
}

/// Stores a type as one integer, given the conversions to and from it.
macro_rules! as_integer {
    ($($kind:ty: $to:expr, $from:expr;)*) => {$(
        impl Wire for $kind {
            fn write(&self, out: &mut Vec<u8>) {
                let to: fn($kind) -> u64 = $to;
                to(*self).write(out);
            }

            fn read(input: &mut Reader) -> Option<Self> {
                let from: fn(u64) -> Option<$kind> = $from;
                from(u64::read(input)?)
            }
        }
    )*};
}

as_integer! {
    u16: u64::from, |code| code.try_into().ok();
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
            fn write(&self, out: &mut Vec<u8>) {
                $(self.$field.write(out);)*
            }

            fn read(input: &mut Reader) -> Option<Self> {
                Some(Self { $($field: Wire::read(input)?),* })
            }
        }
    )*};
}

as_fields! {
    Reg { 0 } StrConst { 0 } Upvalue { 0 } Target { 0 } Shape { 0 } Child { 0 } Decl { 0 }
    Type { kind, is_array, is_optional }
    FieldDecl { name, ty, default, is_transient }
    RecordDecl { name, has_parent, fields }
    Local { name, reg, start, end }
    DebugInfo { lines, locals, upvalue_names }
    Function {
        params, is_vararg, registers, code, live, constants, shapes, records, captures,
        children, first_line, last_line, debug
    }
    Module { source, functions }
}

impl Wire for Box<[u8]> {
    fn write(&self, out: &mut Vec<u8>) {
        (self.len() as u64).write(out);
        out.extend_from_slice(self);
    }

    fn read(input: &mut Reader) -> Option<Self> {
        let length = input.narrow()?;
        input.take(length).map(Box::from)
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn write(&self, out: &mut Vec<u8>) {
        (self.len() as u64).write(out);
        self.iter().for_each(|item| item.write(out));
    }

    fn read(input: &mut Reader) -> Option<Self> {
        // The list grows as items arrive, so a false length allocates nothing.
        let mut items = Vec::new();
        for _ in 0..u64::read(input)? {
            items.try_reserve(1).ok()?;
            items.push(T::read(input)?);
        }
        items.shrink_to_fit();
        Some(items)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn write(&self, out: &mut Vec<u8>) {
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
    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Nil => out.push(0),
            Self::Bool(value) => out.push(1 + u8::from(*value)),
            Self::Int(int) => {
                out.push(3);
                int.write(out);
            }
            Self::Float(float) => {
                out.push(4);
                out.extend_from_slice(&float.to_le_bytes());
            }
            Self::Str(bytes) => {
                out.push(5);
                bytes.write(out);
            }
        }
    }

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
