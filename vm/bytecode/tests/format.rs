//! Compiled files, whole and damaged.

mod common;

use perilune_bytecode::format::{MAGIC, decode, encode};
use perilune_bytecode::*;

const HEADER: usize = MAGIC.len() + 14;

fn sample() -> Module {
    let (dst, target) = (Reg(7), Target(0));
    common::module(&[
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
    ])
}

/// A file with a correct header around any `body`.
fn sealed(body: &[u8]) -> Vec<u8> {
    let (length, checksum) = (
        (body.len() as u64).to_le_bytes(),
        crc32fast::hash(body).to_le_bytes(),
    );
    [
        &encode(&sample())[..MAGIC.len() + 2],
        &length,
        &checksum,
        body,
    ]
    .concat()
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
        let error = decode(&changed).unwrap_err();
        assert!(at < HEADER || error == FormatError::Corrupt);
    }
}

#[test]
fn other_formats_are_named() {
    let with_header = |rest: &[u8]| decode(&[MAGIC, rest].concat());
    assert_eq!(decode(b"\x1bLuaT\0"), Err(FormatError::PucLua));
    assert_eq!(decode(b"\x1bLJ\x02"), Err(FormatError::LuaJit));
    assert_eq!(decode(b"return"), Err(FormatError::NotBytecode));
    assert_eq!(with_header(&[2, 64]), Err(FormatError::NewerVersion(2)));
    assert_eq!(with_header(&[1, 16]), Err(FormatError::NumberWidth(16)));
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
    assert_eq!(decode(&sealed(&bytes[HEADER..])), Err(FormatError::Corrupt));
}

#[test]
fn a_false_size_is_corrupt() {
    let huge = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f];
    for has_source in [0, 1] {
        assert_eq!(
            decode(&sealed(&[&[has_source][..], &huge].concat())),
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
        let Ok(module) = decode(&sealed(&changed)) else {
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
