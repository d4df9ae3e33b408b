//! The files in `tests/golden`, which every later release must still run.

use std::{collections::HashSet, fs, path::Path};

use perilune::mods::{Bundle, Manifest, Mods};
use perilune::{Int, Lua};
use perilune_bytecode::{Instr, OperandMut, TypeKind, format};

use crate::support::{Folder, run};

fn path(name: &str) -> String {
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden");
    let name = name.replace("BITS", &Int::BITS.to_string());
    golden.join(name).to_str().unwrap().into()
}

fn expected(name: &str) -> String {
    fs::read_to_string(path(&format!("format1/{name}.expected"))).unwrap()
}

#[test]
fn a_chunk_of_format_1_runs() {
    let (layouts, chunk) = (path("source/layouts.lua"), path("format1/chunk-BITS.plb"));
    run(&["--layouts", &layouts, &chunk]).prints(&expected("chunk"));
    run(&["--layouts", &layouts, "--gc-stress", &chunk]).prints(&expected("chunk"));
}

#[test]
fn that_chunk_has_all_that_format_1_can_store() {
    let module = format::decode(&fs::read(path("format1/chunk-BITS.plb")).unwrap()).unwrap();
    let (mut mnemonics, mut operators, mut kinds) =
        (HashSet::new(), HashSet::new(), HashSet::new());
    for function in &module.functions {
        let fields = function.records.iter().flat_map(|decl| &decl.fields);
        kinds.extend(fields.map(|field| field.ty.kind));
        for mut instr in function.code.iter().copied() {
            mnemonics.insert(instr.mnemonic());
            operators.extend(instr.operands_mut().into_iter().filter_map(
                |operand| match operand {
                    OperandMut::Binary(op) => Some((2, op.symbol())),
                    OperandMut::Unary(op) => Some((1, op.symbol())),
                    OperandMut::Compare(op) => Some((2, op.symbol())),
                    _ => None,
                },
            ));
        }
    }
    for definition in &Instr::DEFINITIONS[..format::FORMAT_1_OPCODES.into()] {
        assert!(
            mnemonics.contains(definition.mnemonic),
            "{}",
            definition.mnemonic
        );
    }
    assert_eq!(
        (operators.len(), kinds.len()),
        (19, format::FORMAT_1_KINDS.into())
    );
}

#[test]
fn a_bundle_of_format_1_runs_also_as_a_mod() {
    let bundle = path("format1/bundle-BITS.plb");
    run(&[&bundle]).prints(&expected("bundle"));
    let (mut mods, mut lua, files) = (Mods::new(), Lua::new().unwrap(), Bundle::new(bundle));
    lua.set_output(std::io::sink()).unwrap();
    mods.add(Manifest::read(&files).unwrap().unwrap(), files)
        .unwrap();
    lua.scope(|cx| {
        assert!(mods.load(cx).is_empty());
        let exports = mods.get("golden").unwrap().exports(cx).unwrap();
        assert_eq!(cx.get(exports, "answer").unwrap().to_int(), Some(42));
    });
}

#[test]
fn a_debug_file_of_format_1_gives_lines() {
    let log = run(&[&path("format1/stripped-BITS.plb")]).output;
    assert!(!log.contains("plan.lua"), "{log}");
    let retrace = ["retrace", &path("format1/stripped-BITS.pld"), "log"];
    Folder::new()
        .with("log", log)
        .run(&retrace)
        .prints(&expected("bundle"));
}

#[test]
fn a_bundle_of_format_2_runs_and_has_all_that_the_format_adds() {
    let file = path("format2/additions-BITS.plb");
    let expected = fs::read_to_string(path("format2/additions.expected")).unwrap();
    run(&[&file]).prints(&expected);
    run(&["--gc-stress", "--sandbox", &file]).prints(&expected);

    let bundle = perilune_bytecode::bundle::Bundle::decode(&fs::read(file).unwrap()).unwrap();
    let functions = || bundle.modules.values().flat_map(|module| &module.functions);
    let mnemonics: HashSet<_> = functions()
        .flat_map(|it| &it.code)
        .map(|it| it.mnemonic())
        .collect();
    for definition in &Instr::DEFINITIONS[format::FORMAT_1_OPCODES.into()..] {
        assert!(
            mnemonics.contains(definition.mnemonic),
            "{}",
            definition.mnemonic
        );
    }
    let records = || functions().flat_map(|function| &function.records);
    let fields = || records().flat_map(|decl| &decl.fields);
    for kind in &TypeKind::ALL[format::FORMAT_1_KINDS.into()..] {
        assert!(fields().any(|field| field.ty.kind == *kind), "{kind:?}");
    }
    assert!(records().any(|decl| decl.is_sealed));
    assert!(fields().any(|field| field.is_override) && fields().any(|field| field.ty.depth > 1));
}
