//! Runs edited bytecode. The fuzz target `bytecode` and the seeded test in `tests/suite` share this.

mod edit;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fastrand::Rng;
use perilune::{
    Builder, Error, ErrorKind, Function, Libraries, Lua, Module, NativeCode, OptLevel,
    RecordLayout, Result, Scope, Table, Value,
};
use perilune_bytecode::{self as bytecode, format};

/// The linker settles on a form at an instruction's seventh visit at the latest.
const CALLS: usize = 8;
const STEPS_PER_CALL: u64 = 4000;
/// A collection at every allocation costs no steps, and makes one up to a thousand times slower.
const STEPS_UNDER_STRESS: u64 = 200;

pub struct Mutants {
    seeds: Vec<bytecode::Module>,
    host: Module,
}

fn builder() -> Builder {
    let squad = RecordLayout::new("Squad").field("banner", "string");
    let unit = RecordLayout::new("Unit")
        .field("hp", "int")
        .field("squad", "Squad");
    let libraries = Libraries::all() - Libraries::IO - Libraries::OS - Libraries::PACKAGE;
    Lua::builder()
        .libraries(libraries)
        .prescribe(squad)
        .prescribe(unit)
}

fn compile(source: &str, level: OptLevel) -> Module {
    let mut lua = builder().opt_level(level).checked(true).build().unwrap();
    lua.scope(|cx| Module::new(cx, source, "=seed")).unwrap()
}

impl Mutants {
    pub fn new() -> Mutants {
        let seeds = include_str!("seeds.lua").split("\n\n").flat_map(|source| {
            [OptLevel::O0, OptLevel::O2]
                .map(|level| decode(&compile(source, level).to_bytes()).unwrap())
        });
        Mutants {
            seeds: seeds.collect(),
            host: compile(include_str!("host.lua"), OptLevel::O2),
        }
    }

    /// The files that mutants descend from.
    pub fn seeds(&self) -> impl Iterator<Item = Vec<u8>> {
        self.seeds.iter().map(format::encode)
    }

    /// `parent` with a few edits and a correct checksum. If it does not load, a seed stands in for it.
    pub fn mutate(&self, parent: &[u8], random: &mut Rng) -> Vec<u8> {
        let donor = &self.seeds[random.usize(..self.seeds.len())];
        let any_seed = || self.seeds[random.usize(..self.seeds.len())].clone();
        let mut module = decode(parent).unwrap_or_else(any_seed);
        if random.u8(..8) == 0 {
            let mut body = format::encode(&module).split_off(format::HEADER_BYTES);
            edit::bytes(&mut body, random);
            return format::seal(&body);
        }
        for _ in 0..random.u8(1..=2) {
            edit::module(&mut module, donor, random);
        }
        format::encode(&module)
    }

    /// Runs a file if it loads, and gives the first error of its calls.
    ///
    /// # Panics
    /// If the code reaches a value that it was not given, or the VM panics.
    pub fn run(&self, file: &[u8]) -> Option<Result<()>> {
        let module = Module::from_bytes(file).ok()?;
        if let Some(code) = decode(file) {
            assert!(bytecode::disassemble(&code).starts_with("function f0"));
        }
        // The checksum makes the choices, so that a file always runs in the same way.
        let checksum = file[format::HEADER_BYTES - 4..].first_chunk()?;
        let mut random = Rng::with_seed(u32::from_le_bytes(*checksum).into());
        let is_stressed = random.u8(..32) == 0;
        let steps = if is_stressed {
            STEPS_UNDER_STRESS
        } else {
            STEPS_PER_CALL
        };
        let mode = [NativeCode::Off, NativeCode::All][random.usize(..2)];
        let mut lua = builder()
            .gc_stress(is_stressed)
            .native_code(mode)
            .build()
            .unwrap();
        lua.set_output(std::io::sink()).unwrap();
        lua.set_memory_limit(Some(if random.u8(..8) == 0 {
            256 << 10
        } else {
            8 << 20
        }));
        let has_leaked = Arc::new(AtomicBool::new(false));
        let outcome =
            lua.scope(|cx| self.call(cx, &module, steps, has_leaked.clone(), &mut random));
        lua.set_step_limit(Some(steps));
        drop(lua);
        // With `debug`, any code may look at the host's frames.
        let has_debug = file.windows(5).any(|word| word == b"debug");
        assert!(
            has_debug || !has_leaked.load(Ordering::Relaxed),
            "the mutant reached the secret"
        );
        Some(outcome)
    }

    fn call(
        &self,
        cx: &Scope,
        module: &Module,
        steps: u64,
        has_leaked: Arc<AtomicBool>,
        random: &mut Rng,
    ) -> Result<()> {
        let flag = has_leaked.clone();
        let report = cx.create_function(move |_, ()| {
            flag.store(true, Ordering::Relaxed);
            Ok(())
        })?;
        let host = self.host.instantiate(cx, cx.globals())?;
        let (secret, ways, values): (Value, Table, Table) = host.call(cx, report)?;
        let mut functions = vec![module.instantiate(cx, cx.globals())?];
        let mut outcome = Ok(());
        for call in 0..CALLS {
            let way = ways.get(cx, [1_usize, 1, 1, 1, 1, 2, 2, 3][random.usize(..8)])?;
            let function: Function = functions[random.usize(..functions.len()) * (call % 2)];
            let mut argument = || values.get(cx, random.usize(1..=9));
            let arguments = (function, argument()?, argument()?);
            let results = cx.with_step_budget(steps, || cx.protected_call(way, arguments, true));
            for &result in results.iter().flatten().take(16) {
                has_leaked.fetch_or(result == secret, Ordering::Relaxed);
                if let Value::Function(function) = result {
                    functions.push(function);
                }
            }
            if let Err(error) = results {
                assert_is_orderly(&error);
                outcome = outcome.and(Some(error).filter(|_| call % 2 == 0).map_or(Ok(()), Err));
            }
        }
        outcome
    }
}

/// A panic in a native becomes an error, which would hide it.
fn assert_is_orderly(error: &Error) {
    let is_panic =
        error.kind() == ErrorKind::Runtime && error.to_string().contains("function panicked");
    assert!(!is_panic, "{error}");
}

fn decode(file: &[u8]) -> Option<bytecode::Module> {
    format::decode(file).ok().map(|module| (*module).clone())
}
