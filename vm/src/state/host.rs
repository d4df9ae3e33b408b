//! The part of a VM that belongs to its host: settings, tools, and what Rust code is in the middle of.

use std::any::{Any, TypeId};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;
use perilune_bytecode::{Lender, Resolver, Verified};

use super::{EncodedModules, Foreign, Names, Snapshots, Waits};
use crate::debug::Debugging;
use crate::error::{Error, Result};
use crate::jit::Jit;
use crate::object::{
    ClassId, Closure, Form, Gc, Handle, Handles, HookMask, Keeping, Packed, Suspend, Userdata,
    Wanted,
};
use crate::profile::Profiler;
use crate::reload::Reload;

pub type WarningHandler = Box<dyn FnMut(&[u8]) + Send>;

/// Turns source and a chunk name into a module. The resolver finds what the source imports.
pub type Compiler = Arc<dyn Fn(&[u8], &[u8], Resolver, Lender) -> Result<Verified> + Send + Sync>;

/// How the VM gets from one instruction to the next. Scripts cannot tell the difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dispatch {
    /// Each handler jumps to the next. Optimised builds for some targets have this.
    Threaded,
    /// Each handler returns to a loop.
    Loop,
}

impl Dispatch {
    /// The faster of those that this build has.
    pub fn fastest() -> Dispatch {
        if cfg!(threaded) {
            Dispatch::Threaded
        } else {
            Dispatch::Loop
        }
    }
}

/// What the running thread does next.
#[derive(Clone, Copy)]
pub enum Next {
    /// Run the top frame's current instruction.
    Script,
    /// Call the value at `func` with the values from there to the top.
    Call { func: u32, wanted: Wanted },
    /// Return the values from `first` to the top, from the top frame.
    Return { first: u32 },
    /// Return to the Rust code that started this run loop.
    Done,
    /// Leave this run loop, to go on later.
    Suspend(Suspend),
}

impl Next {
    pub fn call(func: usize, wanted: Wanted) -> Next {
        Next::Call {
            func: func as u32,
            wanted,
        }
    }

    pub fn returning(first: usize) -> Next {
        Next::Return {
            first: first as u32,
        }
    }
}

/// Turns the values of a type into bytes and back, also where they are the bits of opaque handles.
#[derive(Clone, Copy)]
pub struct Codec {
    pub write: fn(&dyn Any, &mut Vec<u8>),
    pub read: fn(&[u8]) -> Option<Box<dyn Any>>,
    pub write_bits: fn(u64, &mut Vec<u8>),
    pub read_bits: fn(&[u8]) -> Option<u64>,
}

/// How a type takes part in snapshots and images.
#[derive(Clone, Copy)]
pub struct TypeRule {
    pub id: TypeId,
    pub name: &'static str,
    pub size: usize,
    pub keeping: Keeping,
    pub codec: Option<Codec>,
}

#[derive(Clone)]
pub struct HostType {
    pub id: TypeId,
    pub class: ClassId,
}

/// The types that one VM has met. An opaque handle carries its type's index.
#[derive(Default)]
pub struct HostTypes {
    pub all: Vec<HostType>,
    pub indices: HashMap<TypeId, u32>,
    /// The records that stand for these types in annotations, one for each name.
    pub records: Vec<Handle>,
    /// Those names, for the compiler.
    pub names: Arc<Mutex<Vec<&'static str>>>,
    pub rules: Vec<TypeRule>,
}

impl HostTypes {
    pub fn rule(&self, id: TypeId) -> Option<&TypeRule> {
        self.rules.iter().find(|rule| rule.id == id)
    }

    pub fn add_foreign(&mut self, class: ClassId) -> u32 {
        let id = TypeId::of::<HostTypes>();
        self.all.push(HostType { id, class });
        self.all.len() as u32 - 1
    }
}

/// The host's data of one type.
pub struct AppData {
    pub id: TypeId,
    /// A userdata with the value that was set.
    pub owned: Option<Handle>,
    /// The userdata of the innermost lending, whose scope roots it.
    pub lent: Option<Gc<Userdata>>,
    /// The userdata by which scripts know it.
    pub stand_in: Option<Handle>,
}

/// The conversion of nested tables that is under way.
#[derive(Default)]
pub struct Copying {
    pub depth: usize,
    pub bytes: usize,
}

/// An error that a script has caught, and may throw again.
pub struct Caught {
    pub error: Error,
    /// The address of its value, unless that is known by its text.
    pub object: Option<usize>,
}

/// Where the last error that `pcall` caught came from. Some programs throw millions, so it is put into
/// words only if it is thrown again, and it keeps nothing alive.
#[derive(Default)]
pub struct Trail {
    pub message: std::borrow::Cow<'static, [u8]>,
    /// As in [`Caught`].
    pub object: Option<usize>,
    /// The step at which it was caught.
    pub time: u64,
    /// Innermost first.
    pub frames: Vec<TrailFrame>,
}

pub struct TrailFrame {
    pub module: std::sync::Weak<perilune_bytecode::Verified>,
    pub function: u32,
    pub pc: usize,
    /// The next one made the call, so its instruction has the name.
    pub has_caller: bool,
}

/// What a snapshot leaves out, and restoring one leaves as it is. It is dropped after the machine,
/// whose objects may need what it owns.
pub struct Host {
    /// Why the handlers returned to the run loop.
    pub exit: Result<Next>,
    pub dispatch: Dispatch,
    pub jit: Jit,

    /// Values that Rust code holds, innermost last.
    pub roots: Vec<Packed>,
    pub handles: Handles,
    /// How many calls from Rust are under way on this native stack.
    pub call_depth: usize,
    pub running_handlers: usize,
    /// The latest first.
    pub caught: VecDeque<Caught>,
    pub trail: Trail,
    pub types: HostTypes,
    pub app_data: Vec<AppData>,
    pub copying: Copying,
    /// The hook that new threads get.
    pub hook: Option<(Handle, HookMask)>,
    pub waiting: Waits,
    /// What `os.time` gives in a deterministic VM.
    pub time: i64,
    /// Buffers that natives have finished with.
    pub spare_buffers: Vec<Vec<u8>>,
    pub reload: Option<Box<Reload>>,
    pub journal: Option<Box<super::Journal>>,
    pub compiler: Option<Compiler>,
    pub warning_handler: Option<WarningHandler>,
    pub profiler: Option<Box<Profiler>>,
    pub debugging: Option<Box<Debugging>>,
    pub profiles_started: u32,
    /// The last operation that a handler of the portable loop handed its instruction to.
    pub diverted_to: Option<&'static Form>,
    /// How often one handler has jumped to the next.
    #[cfg(debug_assertions)]
    pub jumps: u8,
    pub foreign: Foreign,
    pub snapshots: Snapshots,
    pub names: Names,
    pub encoded: EncodedModules,
}

impl Host {
    pub fn new(dispatch: Dispatch) -> Host {
        Host {
            exit: Ok(Next::Script),
            dispatch,
            jit: Jit::new(),
            roots: Vec::new(),
            handles: Handles::default(),
            call_depth: 0,
            running_handlers: 0,
            caught: VecDeque::new(),
            trail: Trail::default(),
            types: HostTypes::default(),
            app_data: Vec::new(),
            copying: Copying::default(),
            hook: None,
            waiting: Waits::default(),
            time: 0,
            spare_buffers: Vec::new(),
            reload: None,
            journal: None,
            compiler: None,
            warning_handler: None,
            profiler: None,
            debugging: None,
            profiles_started: 0,
            diverted_to: None,
            #[cfg(debug_assertions)]
            jumps: 0,
            foreign: Foreign::default(),
            snapshots: Snapshots::default(),
            names: Names::default(),
            encoded: EncodedModules::default(),
        }
    }

    /// Drops what it has noted of a state that has been replaced.
    pub fn forget_the_past(&mut self) {
        self.caught.clear();
        self.trail.frames.clear();
        self.waiting.errors.clear();
        self.waiting.mailbox.take_woken();
    }
}

/// Where the time has gone since the profiler was last told.
#[derive(Clone, Copy)]
pub enum Spent {
    /// In handlers.
    Handlers,
    /// In whatever is on top of the stack, or in the host if that is empty.
    TopFrame,
    /// In this instruction, which the top frame may have left by now.
    Instruction(Gc<Closure>, usize),
}
