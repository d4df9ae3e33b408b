//! Compiled files, whole and damaged.

mod common;

use perilune_bytecode::bundle::{self, Bundle};
use perilune_bytecode::format::{HEADER_BYTES as HEADER, MAGIC, decode, encode, is_binary, seal};
use perilune_bytecode::*;

fn sample() -> Module {
    let (dst, target) = (Reg(7), Target(0));
    let mut module = common::module(&[
        Instr::Binary {
            op: BinaryOp::Shr,
            dst,
            lhs: Src::Reg(dst),
            rhs: Src::Const(Const(1)),
        },
        Instr::NewTable {
            dst,
            shape: Shape(0),
            items: u32::MAX,
        },
        Instr::GetField {
            dst,
            table: dst,
            key: StrConst(0),
        },
        Instr::JumpIf {
            src: dst,
            when: true,
            target,
        },
        Instr::Vararg {
            dst,
            count: Count::Open,
        },
        Instr::Call {
            func: Reg(0),
            args: Count::Open,
            results: Count::Fixed(1),
        },
    ]);
    module.functions[0].live[5] = 7;
    module
}

#[test]
fn a_module_survives_encoding() {
    assert_eq!(*decode(&encode(&sample())).unwrap(), sample());
}

#[test]
fn every_prefix_is_truncated() {
    let bytes = encode(&sample());
    for length in 0..bytes.len() {
        assert!(
            decode(&bytes[..length])
                .unwrap_err()
                .to_string()
                .contains("truncated")
        );
    }
}

#[test]
fn every_changed_byte_is_noticed() {
    let bytes = encode(&sample());
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 0x10;
        let is_version = at == MAGIC.len();
        let wanted = if is_version {
            FormatError::NewerVersion(0x11)
        } else {
            FormatError::Corrupt
        };
        assert_eq!(
            (is_binary(&changed), decode(&changed)),
            (true, Err(wanted)),
            "byte {at}"
        );
    }
}

#[test]
fn other_formats_are_named() {
    let with_header = |rest: &[u8]| decode(&[MAGIC, rest].concat());
    assert_eq!(decode(b"\x1bLuaT\0"), Err(FormatError::PucLua));
    assert_eq!(decode(b"\x1bLJ\x02"), Err(FormatError::LuaJit));
    for luau in [&b"\x03\x00"[..], b"\x06\x03\x01", b"\n\x03\x01"] {
        assert_eq!(
            (is_binary(luau), decode(luau)),
            (true, Err(FormatError::Luau))
        );
    }
    for source in [&b"\n\treturn"[..], b"\x03", b"aPeri = 1", b""] {
        assert!(!is_binary(source));
    }
    assert_eq!(decode(b"return"), Err(FormatError::NotBytecode));
    assert_eq!(with_header(&[3, 64]), Err(FormatError::NewerVersion(3)));
    assert_eq!(with_header(&[1, 16]), Err(FormatError::Corrupt));
}

#[test]
fn the_other_width_is_refused() {
    let (own, other) = (number::NUMBER_BITS, 96 - number::NUMBER_BITS);
    let mut bytes = encode(&sample());
    assert_eq!(std::mem::replace(&mut bytes[MAGIC.len() + 1], other), own);
    let wanted = format!("chunk has {other}-bit numbers, and this build has {own}-bit numbers");
    assert!(decode(&bytes).unwrap_err().to_string().starts_with(&wanted));
}

#[test]
fn a_constant_beyond_the_width_never_wraps() {
    let with_constant = |int| {
        let mut module = sample();
        module.functions[0].constants.push(Constant::Int(int));
        encode(&module)
    };
    let (mut bytes, neighbour) = (with_constant(Int::MAX), with_constant(Int::MAX - 1));
    let start = (HEADER..).find(|&at| bytes[at] != neighbour[at]).unwrap();
    assert!(decode(&bytes).is_ok());
    // One more bit in the last group of seven.
    let last = &mut bytes[start + Int::BITS as usize / 7];
    *last = *last << 1 | 1;
    assert_eq!(decode(&seal(&bytes[HEADER..])), Err(FormatError::Corrupt));
}

#[test]
fn a_false_size_is_corrupt() {
    let huge = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f];
    for start in [&[1, 0, 0][..], &[1, 1]] {
        assert_eq!(
            decode(&seal(&[start, &huge].concat())),
            Err(FormatError::Corrupt)
        );
    }
}

#[test]
fn whatever_decodes_can_be_inspected() {
    let body = &encode(&sample())[HEADER..];
    let mut accepted = 0;
    for (at, byte) in (0..body.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
        let mut changed = body.to_vec();
        changed[at] = byte;
        let Ok(module) = decode(&seal(&changed)) else {
            continue;
        };
        accepted += 1;
        assert!(disassemble(&module).starts_with("function f0"));
        let entry = &module.functions[0];
        assert_eq!(
            entry.operand_name(entry.code.len() + 1, Src::Reg(Reg(7))),
            None
        );
        for pc in 0..entry.code.len() {
            assert!(
                entry
                    .operand_name(pc, Src::Reg(Reg(7)))
                    .is_none_or(|(kind, _)| kind != NameKind::Local)
            );
        }
    }
    assert!(accepted >= body.len());
}

#[test]
fn extraction_renumbers_and_strips() {
    let mut module = sample();
    module.functions.push(module.functions[1].clone());
    module.functions[1].children = vec![2];
    assert_eq!(module.extract(0, false), module);
    let inner = module.extract(1, true).verify().unwrap();
    assert_eq!(
        (inner.functions.len(), &inner.functions[0].children[..]),
        (2, &[1][..])
    );
    assert_eq!(
        (&inner.source, inner.functions[1].line_at(0)),
        (&None, None)
    );
}

#[test]
fn chunk_names_are_shortened() {
    let id = |name: &str| String::from_utf8(chunk_id(name.as_bytes())).unwrap();
    let long = |count| "p".repeat(count);
    assert_eq!(id("=stdin"), "stdin");
    assert_eq!(id(&format!("={}", long(99))), long(59));
    assert_eq!(id(&format!("@{}", long(59))), long(59));
    assert_eq!(
        id(&format!("@{}.lua", long(99))),
        format!("...{}.lua", long(52))
    );
    assert_eq!(id("x = 1"), r#"[string "x = 1"]"#);
    assert_eq!(id("x = 1\n"), r#"[string "x = 1..."]"#);
    assert_eq!(id(&long(45)), format!(r#"[string "{}..."]"#, long(45)));
}

#[test]
fn notes_are_skipped() {
    let bytes = encode(&sample());
    let with_notes =
        |notes: &[u8]| decode(&seal(&[&bytes[HEADER..bytes.len() - 1], notes].concat()));
    assert_eq!(*with_notes(b"\x01\x04name\x02hi").unwrap(), sample());
    assert_eq!(with_notes(b"\x01\x04name\x03hi"), Err(FormatError::Corrupt));
}

#[test]
fn a_bundle_has_sorted_paths_and_only_chunks_as_modules() {
    let chunk = encode(&common::module(&[]));
    let bundle = |files: &[(&str, &[u8])]| {
        let mut body = vec![2, files.len() as u8];
        for part in files
            .iter()
            .flat_map(|&(path, contents)| [path.as_bytes(), contents])
        {
            body.extend([part.len() as u8 | 0x80, (part.len() >> 7) as u8]);
            body.extend(part);
        }
        body.push(0);
        seal(&body)
    };
    let good = bundle(&[("a.lua", &chunk), ("mod.toml", b"text")]);
    let again = Bundle::decode(&good).unwrap().encode();
    assert_eq!(bundle::files(&again), bundle::files(&good));
    assert_eq!(
        decode(&good).unwrap_err().to_string(),
        "this is a bundle, not a single chunk"
    );
    for files in [
        &[("b.lua", &chunk[..]), ("a.lua", &chunk)][..],
        &[("a.lua", &chunk), ("a.lua", &chunk)],
        &[("a.lua", b"return 1")],
        &[("a.lua", &good)],
        &[("", b"")],
    ] {
        assert_eq!(bundle::files(&bundle(files)), Err(FormatError::Corrupt));
    }
}

#[test]
fn a_debug_file_restores_and_translates() {
    let mut debug_file = DebugFile::default();
    let stripped = debug_file.strip(&sample().verify().unwrap());
    let debug_file = DebugFile::decode(&debug_file.encode()).unwrap();
    assert_eq!(debug_file.restore(&stripped), Some(sample()));
    let place = String::from_utf8(stripped.short_source(0)).unwrap();
    let text = format!("{place}:3: in <{place}:7> {place}:99: ?00000000.0:1: ?");
    let wanted = format!("test:1: in <test:7> {place}:99: ?00000000.0:1: ?");
    assert_eq!(debug_file.translate(text.as_bytes()), (wanted.into(), 2));
}
