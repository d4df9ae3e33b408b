//! Activation records.

use std::cell::Cell;
use std::mem::offset_of;
use std::ptr;
use std::ptr::NonNull;

use perilune_bytecode::{Count, MAX_REGISTERS};

use super::{Closure, Code, Gc, Native, NativeClosure, Packed, Place};
use crate::steps;

/// What a caller does with the results: a count for a script's call instruction, or one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Wanted(pub u16);

impl Wanted {
    /// An open run for the next instruction.
    pub const ALL: Wanted = Wanted(0xfff0);
    /// The result of a metamethod, which completes the caller's instruction.
    pub const FINISH: Wanted = Wanted(0xfff1);
    /// The caller returns them in turn: it made a tail call to a native.
    pub const RETURN: Wanted = Wanted(0xfff2);
    /// The caller is no script, and its kind says what happens next.
    pub const NATIVE: Wanted = Wanted(0xfff3);
    /// Like `FINISH`, with the opposite truth.
    pub const FINISH_NEGATED: Wanted = Wanted(0xfff4);

    /// Nothing: the caller runs its instruction again, to close its next variable.
    pub const AGAIN: Wanted = Wanted(0xfff5);
    /// The call has crossed to a mod, and its crossing has what the caller wants.
    pub const CROSSED: Wanted = Wanted(0xfffe);

    /// Marks the number of a register.
    pub(super) const IN_REGISTER: u16 = 0x8000;

    /// Like `FINISH`, for an instruction that stores the result in the register at `offset`.
    #[inline(always)]
    pub fn in_register(offset: u16) -> Wanted {
        Wanted(Wanted::IN_REGISTER | (offset / size_of::<Place>() as u16))
    }

    /// The inverse of [`Wanted::in_register`].
    #[inline(always)]
    pub fn register_offset(self) -> Option<usize> {
        let register = usize::from(self.0 ^ Wanted::IN_REGISTER);
        (register < MAX_REGISTERS).then_some(register * size_of::<Place>())
    }

    /// The count, if that is what this is.
    #[inline(always)]
    pub fn fixed(self) -> Option<usize> {
        (self.0 < Wanted::IN_REGISTER).then_some(self.0.into())
    }

    pub fn of(results: Count) -> Wanted {
        if let Count::Fixed(count) = results {
            Wanted(count)
        } else {
            Wanted::ALL
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum FrameKind {
    Script,
    /// A script frame that took over its caller's.
    TailScript,
    /// A native that is running, or has yielded.
    Native,
    /// A native that waits for a call, and has a continuation.
    Continuing,
    /// `pcall` waiting for its function.
    Pcall,
    /// `xpcall` waiting for its function; the handler is its first value.
    Xpcall,
    /// `pcall` or `xpcall` closing variables after an error.
    PcallClosing,
    XpcallClosing,
    /// `coroutine.resume` waiting for its coroutine.
    Resume,
    /// A function made by `coroutine.wrap`, waiting for its coroutine.
    Wrap,
    /// The rest are hidden from scripts. This is a call from foreign code that a yield has cut short.
    Detached,
    /// The placeholder at the bottom.
    Bottom,
    /// A call from Rust, whose errors an enclosing `xpcall` sees.
    Host,
    /// The same from foreign code, which a yield may cut short. An error leaves its variables open.
    Yieldable,
    /// A call from Rust that deals with errors itself. Any message handler is `extra` below its base.
    Protected,
    /// The same, and it wants a traceback.
    Traced,
    Hook,
    Finalizer,
}

impl FrameKind {
    #[inline(always)]
    pub fn is_script(self) -> bool {
        matches!(self, FrameKind::Script | FrameKind::TailScript)
    }

    /// Whether it is `pcall` or `xpcall`, waiting for its function.
    #[inline(always)]
    pub fn is_protecting(self) -> bool {
        matches!(self, FrameKind::Pcall | FrameKind::Xpcall)
    }

    #[inline(always)]
    pub fn is_called_from_rust(self) -> bool {
        self as u8 > FrameKind::Bottom as u8
    }

    #[inline(always)]
    pub fn is_hidden(self) -> bool {
        self as u8 >= FrameKind::Detached as u8
    }
}

#[derive(Clone, Copy)]
pub enum Callee {
    None,
    Script(Gc<Closure>),
    Native(&'static Native),
    NativeClosure(Gc<NativeClosure>),
}

impl Callee {
    pub fn value(self) -> Packed {
        match self {
            Callee::None => Packed::NIL,
            Callee::Script(closure) => closure.into(),
            Callee::Native(native) => Packed::native(native),
            Callee::NativeClosure(closure) => closure.into(),
        }
    }

    /// What calling it costs, if it is a native.
    #[inline(always)]
    pub fn native_steps(self) -> u8 {
        if let Callee::Native(native) = self {
            native.steps
        } else {
            steps::NATIVE_CALL
        }
    }
}

/// An activation record.
#[repr(C)]
pub struct Frame {
    /// A script's current instruction, or the continuation of a `Continuing` native.
    pub(crate) ip: Cell<*const Code>,
    pub(crate) base: Cell<NonNull<Place>>,
    pub(crate) callee: Cell<usize>,
    pub wanted: Cell<Wanted>,
    pub(super) kind: Cell<FrameKind>,
    callee_is_static: Cell<bool>,
    /// For a script, how far extra arguments have pushed the base up. For a native, its arguments.
    pub extra: Cell<u32>,
}

impl Frame {
    /// Writes a script frame but for its `ip`, which stays in a machine register until it is needed.
    ///
    /// # Safety
    /// `frame` is an unused frame of a stack, and gets its `ip` before it becomes that stack's top.
    #[inline(always)]
    pub unsafe fn start_script(
        frame: NonNull<Frame>,
        closure: Gc<Closure>,
        base: NonNull<Place>,
        wanted: Wanted,
        shift: u32,
    ) {
        const _: () = assert!(
            FrameKind::Script as u8 == 0 && size_of::<Frame>() - offset_of!(Frame, wanted) == 8
        );
        let frame = frame.as_ptr();
        // SAFETY: the caller's promise. The last four fields are written as one little-endian word,
        // in which zeros stand for the kind `Script` and for `false`.
        unsafe {
            (&raw mut (*frame).base).write_volatile(Cell::new(base));
            (&raw mut (*frame).callee).write_volatile(Cell::new(closure.address()));
            frame
                .byte_add(offset_of!(Frame, wanted))
                .cast::<u64>()
                .write_unaligned(u64::from(wanted.0) | u64::from(shift) << 32);
        }
    }

    /// Writes a frame for a native that has `args` arguments.
    ///
    /// # Safety
    /// `frame` is an unused frame of a stack.
    #[inline(always)]
    pub unsafe fn start_native(
        frame: NonNull<Frame>,
        kind: FrameKind,
        callee: Callee,
        base: NonNull<Place>,
        wanted: Wanted,
        args: u32,
    ) {
        let record = Frame::new(kind, callee, ptr::null(), base, wanted);
        let flags = u64::from(kind as u8) << 16 | u64::from(record.callee_is_static.get()) << 24;
        let frame = frame.as_ptr();
        // SAFETY: the caller's promise, and the last four fields are one word as in `start_script`.
        unsafe {
            (&raw mut (*frame).ip).write(record.ip);
            (&raw mut (*frame).base).write_volatile(record.base);
            (&raw mut (*frame).callee).write_volatile(record.callee);
            frame
                .byte_add(offset_of!(Frame, wanted))
                .cast::<u64>()
                .write_unaligned(u64::from(wanted.0) | flags | u64::from(args) << 32);
        }
    }

    /// Gives a script frame to a function that it has tail-called.
    #[inline(always)]
    pub fn take_over(&self, closure: Gc<Closure>, base: NonNull<Place>, shift: u32) {
        self.callee.set(closure.address());
        self.base.set(base);
        self.kind.set(FrameKind::TailScript);
        self.extra.set(shift);
    }

    #[inline(always)]
    pub fn new(
        kind: FrameKind,
        callee: Callee,
        ip: *const Code,
        base: NonNull<Place>,
        wanted: Wanted,
    ) -> Frame {
        assert!(
            kind.is_script() == matches!(callee, Callee::Script(_))
                && kind != FrameKind::Continuing
        );
        let address = match callee {
            Callee::None => 0,
            Callee::Script(closure) => closure.address(),
            Callee::Native(native) => ptr::from_ref(native).expose_provenance(),
            Callee::NativeClosure(closure) => closure.address(),
        };
        Frame {
            ip: Cell::new(ip),
            base: Cell::new(base),
            callee: Cell::new(address),
            wanted: Cell::new(wanted),
            kind: Cell::new(kind),
            callee_is_static: Cell::new(matches!(callee, Callee::Native(_))),
            extra: Cell::new(0),
        }
    }

    #[inline(always)]
    pub fn kind(&self) -> FrameKind {
        self.kind.get()
    }

    /// A frame stays a script's or a native's, and only `set_continuation` makes it `Continuing`.
    #[inline(always)]
    pub fn set_kind(&self, kind: FrameKind) {
        assert!(kind.is_script() == self.kind().is_script() && kind != FrameKind::Continuing);
        self.kind.set(kind);
    }

    #[inline(always)]
    pub fn callee(&self) -> Callee {
        let address = self.callee.get();
        // SAFETY: `new` stored the address, with a kind and a flag that tell its type.
        unsafe {
            match address {
                _ if self.kind().is_script() => Callee::Script(Gc::from_address(address)),
                0 => Callee::None,
                _ if self.callee_is_static.get() => {
                    Callee::Native(&*ptr::with_exposed_provenance(address))
                }
                _ => Callee::NativeClosure(Gc::from_address(address)),
            }
        }
    }

    /// The closure of a script frame, and the position of its current instruction.
    #[inline(always)]
    pub fn position(&self) -> Option<(Gc<Closure>, usize)> {
        let Callee::Script(closure) = self.callee() else {
            return None;
        };
        let start = closure.proto.linked()?.code.as_ptr();
        Some((
            closure,
            (self.ip.get().addr() - start.addr()) / size_of::<Code>(),
        ))
    }

    /// Moves a script frame to the instruction `pc`.
    #[inline(always)]
    pub fn jump(&self, pc: usize) {
        let Callee::Script(closure) = self.callee() else {
            unreachable!("only scripts jump")
        };
        self.ip.set(closure.proto.instruction(pc));
    }

    /// Moves a script frame past its current instruction.
    #[inline(always)]
    pub fn advance(&self) {
        let Callee::Script(closure) = self.callee() else {
            unreachable!("only scripts advance")
        };
        let next = self.ip.get().wrapping_add(1);
        assert!(
            closure
                .proto
                .linked()
                .is_some_and(|linked| next < linked.code.as_ptr_range().end)
        );
        self.ip.set(next);
    }

    pub fn set_continuation(&self, then: &'static Native) {
        assert!(!self.kind().is_script());
        self.ip.set(std::ptr::from_ref(then).cast());
        self.kind.set(FrameKind::Continuing);
    }

    pub fn continuation(&self) -> Option<&'static Native> {
        // SAFETY: only `set_continuation` sets this kind, and it stored a reference.
        (self.kind() == FrameKind::Continuing).then(|| unsafe { &*self.ip.get().cast() })
    }
}
