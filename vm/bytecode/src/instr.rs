//! The stored instruction set. `R` are the registers, `K` the constants and `U` the upvalues.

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp { Add, Sub, Mul, Mod, Pow, Div, FloorDiv, BitAnd, BitOr, BitXor, Shl, Shr }

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp { Neg, BitNot, Not, Len }

/// `a > b` is stored as `b < a`, and `a ~= b` as `a == b` with `when` false.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CompareOp { Eq, Lt, Le }

macro_rules! instructions {
    ($($(#[doc = $doc:literal])+ $name:ident $text:literal { $($field:ident: $kind:ty),* })*) => {
        /// One stored instruction. It reads all of its operands before it writes any.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Instr {
            $($(#[doc = $doc])+ $name { $($field: $kind),* },)*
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
    /// Stores `src` in slot `slot` of `R[table]`, a table under construction.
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
    /// `R[dst]` = a new closure of the function `child`.
    Closure "closure" { dst: Reg, child: Child }
    /// Copies `count` of the extra arguments to the registers from `R[dst]`.
    Vararg "vararg" { dst: Reg, count: Count }
    /// Marks `R[reg]` as to-be-closed.
    MarkClose "markclose" { reg: Reg }
    /// Closes the upvalues and to-be-closed values in `R[from]` and above.
    Close "close" { from: Reg }
}
