//! The choices that are fixed when a virtual machine is made.

use perilune_vm::Vm;

#[cfg(feature = "compiler")]
use crate::{Compiler, OptLevel, compiler::Settings};
use crate::{
    Dispatch, Libraries, Lua, NativeCode, RecordLayout, RecordType, Result, Scope, UserData, layout,
};

type Register = fn(&Scope<'_>) -> Result<()>;

/// Makes a [`Lua`]. Start from [`Lua::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    libraries: Libraries,
    #[cfg(feature = "compiler")]
    compiler: Settings,
    records: Vec<RecordLayout>,
    /// The name of each, and what registers it.
    host_types: Vec<(&'static str, Register)>,
    plain: bool,
    deterministic: bool,
    snapshots: bool,
    dispatch: Dispatch,
    native_code: NativeCode,
    gc_stress: bool,

    ignore_environment: bool,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            libraries: Libraries::all(),
            #[cfg(feature = "compiler")]
            compiler: Settings::default(),
            records: Vec::new(),
            host_types: Vec::new(),
            plain: false,
            deterministic: false,
            snapshots: false,
            dispatch: Dispatch::fastest(),
            native_code: NativeCode::default(),
            gc_stress: false,
            ignore_environment: false,
        }
    }
}

impl Builder {
    /// The libraries to open. The default is all, including `io`, `os` and `debug`.
    pub fn libraries(mut self, libraries: Libraries) -> Self {
        self.libraries = libraries;
        self
    }

    /// How hard to optimise all source that the VM loads. The default is [`OptLevel::O2`].
    #[cfg(feature = "compiler")]
    pub fn opt_level(mut self, opt_level: OptLevel) -> Self {
        self.compiler.opt_level = opt_level;
        self
    }

    /// Has all source that the VM loads test each store to a flag: a name such as `bAlive`, which
    /// may hold only true, false, 0, 1 or nil.
    #[cfg(feature = "compiler")]
    pub fn checked(mut self, on: bool) -> Self {
        self.compiler.checked = on;
        self
    }

    /// Prescribes the records that `source` declares: each is a global and a type in every script.
    /// It holds only `record` declarations with constant defaults, and is named as for [`load`](crate::load).
    #[cfg(feature = "compiler")]
    pub fn layouts(mut self, source: impl Into<Vec<u8>>, name: impl Into<Vec<u8>>) -> Self {
        self.compiler.layouts = Some((source.into(), name.into()));
        self
    }

    /// Prescribes a record that is declared in Rust, after those of the [layouts](Builder::layouts)
    /// file. This needs no compiler.
    pub fn prescribe(mut self, record: RecordLayout) -> Self {
        self.records.push(record);
        self
    }

    /// Prescribes the record that a Rust struct stands for.
    pub fn prescribe_record<T: RecordType>(self) -> Self {
        self.prescribe(T::layout())
    }

    /// Registers a userdata type from the start, and names it in the [layouts file](Builder::layouts_file),
    /// so that scripts which are compiled ahead of time can have it in annotations too.
    pub fn register_userdata_type<T: UserData>(mut self) -> Self {
        if self.host_types.iter().all(|&(name, _)| name != T::NAME) {
            self.host_types
                .push((T::NAME, |cx| cx.register_userdata_type::<T>()));
        }
        self
    }

    /// The declarations of all prescribed records, as the command's `--layouts` takes them.
    pub fn layouts_file(&self) -> Vec<u8> {
        let mut file = Vec::new();
        #[cfg(feature = "compiler")]
        if let Some((source, _)) = &self.compiler.layouts {
            file.extend(perilune_stdlib::load::strip_file_prefix(source));
            file.push(b'\n');
        }
        for (name, _) in self
            .host_types
            .iter()
            .filter(|(name, _)| layout::is_name(name))
        {
            file.extend(format!("record {name} {{}}\n").bytes());
        }
        for record in &self.records {
            file.extend(record.to_string().bytes());
        }
        file
    }

    /// Leaves out all that Lua 5.4's library lacks: the vector types, `array`, `table.clone` and
    /// the `perilune.*` modules.
    pub fn plain(mut self, on: bool) -> Self {
        self.plain = on;
        self
    }

    /// Makes the output, errors and steps of scripts depend only on them and their inputs, and be
    /// the same on every machine.
    pub fn deterministic(mut self, on: bool) -> Self {
        self.deterministic = on;
        self
    }

    /// Lets the VM take [snapshots](Lua::snapshot).
    pub fn snapshots(mut self, on: bool) -> Self {
        self.snapshots = on;
        self
    }

    /// The default is the fastest. A build without [`Dispatch::Threaded`] uses the loop instead.
    pub fn dispatch(mut self, dispatch: Dispatch) -> Self {
        self.dispatch = dispatch;
        self
    }

    /// Whether scripts are compiled to machine code. The default is [`NativeCode::Hot`]. A build
    /// without the feature `native`, or for a target that has no machine code, only interprets.
    pub fn native_code(mut self, mode: NativeCode) -> Self {
        self.native_code = mode;
        self
    }

    /// Runs a full collection before every allocation, to find faults. Very slow.
    pub fn gc_stress(mut self, on: bool) -> Self {
        self.gc_stress = on;
        self
    }

    /// Keeps `LUA_PATH` and `LUA_CPATH` out of the `package` library.
    pub fn ignore_environment(mut self, ignore: bool) -> Self {
        self.ignore_environment = ignore;
        self
    }

    /// Makes a compiler for files and folders, with the level, checks and layouts set here. Fails
    /// as [`Builder::build`] does.
    #[cfg(feature = "compiler")]
    pub fn compiler(self) -> Result<Compiler> {
        // Only a VM finds the faults of defaults.
        self.clone().build()?;
        self.compiler
            .configure(&self.layouts_file())
            .map(Compiler::new)
    }

    /// Makes the VM and opens its libraries. Fails for lack of memory, or a fault in the layouts.
    pub fn build(self) -> Result<Lua> {
        let mut vm = Vm::with_memory(self.dispatch, self.snapshots)?;
        vm.set_native_code(self.native_code);
        if self.deterministic {
            vm.make_deterministic();
        }
        vm.set_gc_stress(self.gc_stress);
        let options = perilune_stdlib::Options {
            ignore_environment: self.ignore_environment,
            plain: self.plain,
        };
        vm.scope(|cx| perilune_stdlib::open(cx, self.libraries, &options))?;
        #[cfg(feature = "compiler")]
        vm.scope(|cx| self.compiler.prescribe(cx))?;
        vm.scope(|cx| {
            self.host_types
                .iter()
                .try_for_each(|(_, register)| register(cx))
        })?;
        vm.scope(|cx| layout::prescribe(cx, &self.records))?;
        #[cfg(feature = "compiler")]
        self.compiler.install(&mut vm, &self.layouts_file())?;
        vm.exempt_finalizers();
        Ok(Lua { vm })
    }
}
