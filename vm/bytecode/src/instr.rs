//! The stored instruction set. `R` are the registers, `K` the constants and `U` the upvalues.

use crate::Type;
use crate::format::FORMAT_1_OPCODES;
use crate::wire::{Reader, Wire, Writer};

/// A register of the running frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u16);

/// An index into the function's constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Const(pub u32);

/// The index of a constant that is a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StrConst(pub u32);

/// An index into the running closure's upvalues.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Upvalue(pub u16);

/// The position of an instruction in its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target(pub u32);

/// An index into the function's shapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape(pub u32);

/// An index into the function's children.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Child(pub u32);

/// An index into the function's record declarations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Decl(pub u32);

/// An operand that is only read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Src {
    Reg(Reg),
    Const(Const),
}

/// The length of a run of registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Count {
    Fixed(u16),
    /// As many as there are. An instruction that produces an open run is directly followed by the
    /// one that consumes it.
    Open,
}

/// Declares a set of operators. A variant's position is its stored code.
macro_rules! operators {
    ($(#[doc = $doc:literal])+ $set:ident { $($name:ident $text:literal),* }) => {
        $(#[doc = $doc])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $set { $($name),* }

        impl $set {
            /// In the order of their stored numbers.
            pub const ALL: &[$set] = &[$(Self::$name),*];

            /// The operator as Lua writes it.
            pub fn symbol(self) -> &'static str {
                match self { $(Self::$name => $text),* }
            }
        }

        impl Wire for $set {
            fn write(&self, out: &mut Writer) {
                out.push(*self as u8);
            }

            #[inline(always)]
            fn read(input: &mut Reader) -> Option<Self> {
                Self::ALL.get(usize::from(input.byte()?)).copied()
            }
        }
    };
}

operators! {
    /// Arithmetic and bitwise operators.
    BinaryOp {
        Add "+", Sub "-", Mul "*", Mod "%", Pow "^", Div "/", FloorDiv "//",
        BitAnd "&", BitOr "|", BitXor "~", Shl "<<", Shr ">>"
    }
}

operators! {
    /// Prefix operators.
    UnaryOp { Neg "-", BitNot "~", Not "not", Len "#" }
}

operators! {
    /// `a > b` is stored as `b < a`, and `a ~= b` as `a == b` with `when` false.
    CompareOp { Eq "==", Lt "<", Le "<=" }
}

macro_rules! operands {
    ($($name:ident($kind:ty)),*) => {
        /// A field of any instruction, for code that treats all instructions alike.
        #[derive(Clone, Copy)]
        pub(crate) enum Operand { $($name($kind)),* }

        /// The same, to be changed.
        pub enum OperandMut<'i> { $($name(&'i mut $kind)),* }

        $(impl<'i> From<&'i mut $kind> for OperandMut<'i> {
            fn from(field: &'i mut $kind) -> Self {
                Self::$name(field)
            }
        })*

        $(impl From<$kind> for Operand {
            fn from(field: $kind) -> Self {
                Self::$name(field)
            }
        })*
    };
}

operands! {
    Reg(Reg), Src(Src), Name(StrConst), Upvalue(Upvalue), Target(Target), Shape(Shape),
    Child(Child), Count(Count), Short(u16), Long(u32), Flag(bool), Binary(BinaryOp),
    Unary(UnaryOp), Compare(CompareOp), Decl(Decl), Type(Type)
}

/// A row of the instruction table, as the manual shows it.
pub struct Definition {
    pub mnemonic: &'static str,
    /// The name and type of each, in stored order.
    pub operands: &'static [(&'static str, &'static str)],
    pub meaning: &'static str,
}

/// A row's position is its stored opcode, so new rows go at the end.
macro_rules! instructions {
    ($($(#[doc = $doc:literal])+ $name:ident $text:literal { $($field:ident: $kind:ty),* })*) => {
        /// One stored instruction. It reads all of its operands before it writes any.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Instr {
            $($(#[doc = $doc])+ $name { $($field: $kind),* },)*
        }

        #[derive(Clone, Copy)]
        enum Opcode { $($name),* }

        impl Instr {
            /// By opcode.
            pub const DEFINITIONS: &[Definition] = &[$(Definition {
                mnemonic: $text,
                operands: &[$((stringify!($field), stringify!($kind))),*],
                meaning: concat!($($doc),+),
            }),*];

            pub fn operands_mut(&mut self) -> Vec<OperandMut<'_>> {
                match self { $(Self::$name { $($field),* } => vec![$($field.into()),*]),* }
            }

            /// The name in listings.
            pub fn mnemonic(&self) -> &'static str {
                match self { $(Self::$name { .. } => $text),* }
            }

            /// Visits the fields in order, with their names.
            #[inline(always)]
            pub(crate) fn for_each_operand(&self, mut visit: impl FnMut(&'static str, Operand)) {
                match *self {
                    $(Self::$name { $($field),* } => {
                        $(visit(stringify!($field), $field.into());)*
                    })*
                }
            }
        }

        impl Wire for Instr {
            const FEWEST_BYTES: usize = 2;

            fn write(&self, out: &mut Writer) {
                match self {
                    $(Self::$name { $($field),* } => {
                        out.push(Opcode::$name as u8);
                        out.needs_format_2 |= Opcode::$name as u8 >= FORMAT_1_OPCODES;
                        $($field.write(out);)*
                    })*
                }
            }

            #[inline(always)]
            fn read(input: &mut Reader) -> Option<Self> {
                let opcode = input.byte()?;
                input.needs_format_2 |= opcode >= FORMAT_1_OPCODES;
                Some(match opcode {
                    $(_ if opcode == Opcode::$name as u8 => Self::$name { $($field: Wire::read(input)?),* },)*
                    _ => return None,
                })
            }
        }
    };
}

instructions! {
    /// `R[dst] = src`
    Move "move" { dst: Reg, src: Src }
    /// Sets `count` registers from `R[dst]` to nil.
    LoadNil "loadnil" { dst: Reg, count: u16 }
    /// `R[dst] = U[upvalue]`
    GetUpvalue "getupvalue" { dst: Reg, upvalue: Upvalue }
    /// `U[upvalue] = src`
    SetUpvalue "setupvalue" { upvalue: Upvalue, src: Src }
    /// `R[dst] = U[table][K[key]]`: a global, or a field of any other upvalue.
    GetUpField "getupfield" { dst: Reg, table: Upvalue, key: StrConst }
    /// `U[table][K[key]] = src`
    SetUpField "setupfield" { table: Upvalue, key: StrConst, src: Src }
    /// `R[dst] = R[table][K[key]]`
    GetField "getfield" { dst: Reg, table: Reg, key: StrConst }
    /// `R[table][K[key]] = src`; a new key takes the table's next slot.
    SetField "setfield" { table: Reg, key: StrConst, src: Src }
    /// `R[dst] = R[table][key]`
    GetIndex "getindex" { dst: Reg, table: Reg, key: Src }
    /// `R[table][key] = src`; a new key never takes a slot.
    SetIndex "setindex" { table: Reg, key: Src, src: Src }
    /// `R[dst], R[dst + 1] = R[object][K[key]], R[object]`
    GetMethod "getmethod" { dst: Reg, object: Reg, key: StrConst }
    /// `R[dst] = {}`, with a nil slot for each name of `shape` and room for `items` list items.
    NewTable "newtable" { dst: Reg, shape: Shape, items: u32 }
    /// Stores `src` in slot `slot` of `R[table]`, a table under construction, raw.
    InitSlot "initslot" { table: Reg, slot: u16, src: Src }
    /// Stores `count` registers from `R[first]` at the keys `offset + 1`, ... of `R[table]`, raw.
    InitList "initlist" { table: Reg, first: Reg, count: Count, offset: u32 }
    /// `R[dst] = lhs op rhs`
    Binary "binary" { op: BinaryOp, dst: Reg, lhs: Src, rhs: Src }
    /// `R[dst] = op R[src]`
    Unary "unary" { op: UnaryOp, dst: Reg, src: Reg }
    /// `R[dst]` = the `count` (two or more) registers from `R[first]` joined. Overwrites them.
    Concat "concat" { dst: Reg, first: Reg, count: u16 }
    /// `R[dst] = (lhs op rhs) == when`
    Compare "compare" { op: CompareOp, dst: Reg, lhs: Src, rhs: Src, when: bool }
    /// Continues at `target`.
    Jump "jump" { target: Target }
    /// Jumps if the truth of `R[src]` is `when`.
    JumpIf "jumpif" { src: Reg, when: bool, target: Target }
    /// Jumps if `(lhs op rhs) == when`.
    JumpCompare "jumpcompare" { op: CompareOp, lhs: Src, rhs: Src, when: bool, target: Target }
    /// Calls `R[func]` with the `args` registers after it. The results land from `R[func]`, and
    /// every register above them is lost.
    Call "call" { func: Reg, args: Count, results: Count }
    /// `return R[func](...)`. A script callee takes over the frame; a native one is called, and
    /// its results returned. `close` first closes the frame's upvalues.
    TailCall "tailcall" { func: Reg, args: Count, close: bool }
    /// Returns `count` registers from `R[first]`. `close` first closes the whole frame.
    Return "return" { first: Reg, count: Count, close: bool }
    /// Starts a numeric loop over the start, limit and step in `R[base]` to `R[base + 2]`, which
    /// become hidden state. Sets the variable `R[base + 3]`, or jumps to `exit` if there is no pass.
    ForPrep "forprep" { base: Reg, exit: Target }
    /// Steps a numeric loop. If it goes on, sets `R[base + 3]` and jumps to `body`.
    ForLoop "forloop" { base: Reg, body: Target }
    /// Starts a generic loop over the function, state, control and closing value in `R[base]` to
    /// `R[base + 3]`: marks the last as to-be-closed, and jumps to the loop's `itercall`.
    IterPrep "iterprep" { base: Reg, target: Target }
    /// `vars` (one or more) registers from `R[base + 4]` = `R[base](R[base + 1], R[base + 2])`.
    /// Uses at least three registers there, and is directly followed by its `iterloop`.
    IterCall "itercall" { base: Reg, vars: u16 }
    /// Unless `R[base + 4]` is nil, copies it to `R[base + 2]` and jumps to `body`.
    IterLoop "iterloop" { base: Reg, body: Target }
    /// `R[dst]` = a new closure of the function `child`, whose upvalues are that function's captures.
    Closure "closure" { dst: Reg, child: Child }
    /// Copies `count` of the extra arguments to the registers from `R[dst]`, with nil for any lacking.
    Vararg "vararg" { dst: Reg, count: Count }
    /// Marks `R[reg]` as to-be-closed. It must be nil or false, or have `__close`.
    MarkClose "markclose" { reg: Reg }
    /// Closes the upvalues in `R[from]` and above, then the to-be-closed values there, latest first.
    Close "close" { from: Reg }
    /// `getfield`, with the compiler's proof that if `R[table]` is a table, `key` has slot `slot`.
    GetSlot "getslot" { dst: Reg, table: Reg, slot: u16, key: StrConst }
    /// `setfield`, with the same proof.
    SetSlot "setslot" { table: Reg, slot: u16, key: StrConst, src: Src }
    /// `getupfield`, with the same proof.
    GetUpSlot "getupslot" { dst: Reg, table: Upvalue, slot: u16, key: StrConst }
    /// `setupfield`, with the same proof.
    SetUpSlot "setupslot" { table: Upvalue, slot: u16, key: StrConst, src: Src }
    /// Turns the empty table in `R[record]` into a record. The registers from `R[first]` hold the
    /// parent if there is one, then for each field its record if its kind is `record`, and its default
    /// if it has one. The parent's fields come before those of `decl`.
    DefineRecord "definerecord" { record: Reg, decl: Decl, first: Reg }
    /// Fails unless `R[record]` is a record that has each field of `decl`, with its type, in whatever
    /// slot. A stand-in cannot be a parent, and is otherwise checked when it is declared.
    CheckRecord "checkrecord" { record: Reg, decl: Decl }
    /// `R[dst]` = the prescribed record that `decl` names, checked as by `checkrecord`.
    GetPrescribed "getprescribed" { dst: Reg, decl: Decl }
    /// Fails, naming `name`, unless `R[reg]` has the type. Converts a number in place. `record` is
    /// the record that the type names, or else nil.
    CheckType "checktype" { reg: Reg, ty: Type, record: Src, name: StrConst }
    /// Jumps if whether `R[src]` is an instance of `R[record]`, or of a child of it, is `when`.
    JumpIs "jumpis" { src: Reg, record: Reg, when: bool, target: Target }
    /// Fails, naming `name`, unless `src` is true, false, 0, 1 or nil.
    CheckFlag "checkflag" { src: Src, name: StrConst }
    /// `R[dst] = &R[local]`, which captures the register as a closure would. Stores through the
    /// reference are checked against `ty` and `record`, as by `checktype`.
    RefLocal "reflocal" { dst: Reg, local: Reg, ty: Type, record: Src }
    /// `R[dst] = &U[upvalue]`, typed as by `reflocal`.
    RefUpvalue "refupvalue" { dst: Reg, upvalue: Upvalue, ty: Type, record: Src }
    /// `R[dst] = &R[object][key]`
    RefIndex "refindex" { dst: Reg, object: Reg, key: Src }
    /// `R[dst] = R[reference][]`
    GetRef "getref" { dst: Reg, reference: Reg }
    /// `R[reference][] = src`
    SetRef "setref" { reference: Reg, src: Src }
    /// `R[dst]` = the record that the type of the field `K[key]` of the record `R[record]` names, or nil.
    /// A stand-in gives another, whose checks are made on that record once it is declared.
    FieldRecord "fieldrecord" { dst: Reg, record: Reg, key: StrConst }
    /// `R[dst]` = a new table, from the [packed data](bytecode.md#packed-data) at the byte `start` of
    /// `K[data]`. Since format 2.
    NewData "newdata" { dst: Reg, data: StrConst, start: u32 }
    /// `R[dst]` = a new table. As a chunk's first instruction it says that, for as long as the chunk
    /// runs, that table has its records by name, for `findrecord`. Since format 2.
    ShareRecords "sharerecords" { dst: Reg }
    /// `R[dst]` = the stand-in that the table `R[shared]` has for the record `name`, or gets now. A
    /// stand-in refuses all use as a value, until `definerecord` turns it into the record. Since format 2.
    NewRecord "newrecord" { dst: Reg, shared: Reg, name: StrConst }
    /// `R[dst]` = the record `name` of the module `module`, or its stand-in, if this coroutine is running
    /// a chunk that shares its records, whose first argument is `module` and whose first upvalue is
    /// `R[environment]`. Otherwise nil. Since format 2.
    FindRecord "findrecord" { dst: Reg, environment: Reg, module: StrConst, name: StrConst }
}

impl Instr {
    /// Where the instruction may jump.
    #[inline]
    pub fn target(&self) -> Option<Target> {
        let mut found = None;
        self.for_each_operand(|_, operand| {
            if let Operand::Target(target) = operand {
                found = Some(target);
            }
        });
        found
    }
}
