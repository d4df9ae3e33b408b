//! Records, types and references in stored code.

mod common;

use perilune_bytecode::Instr::*;
use perilune_bytecode::*;

const X: StrConst = StrConst(0);

fn of_kind(kind: TypeKind) -> Type {
    Type {
        kind,
        depth: 0,
        is_optional: false,
    }
}

/// A module with one declaration, which takes three registers to define.
fn declaring(code: &[Instr]) -> Module {
    let field = FieldDecl {
        name: X,
        ty: Type {
            depth: 1,
            ..of_kind(TypeKind::Record)
        },
        default: FieldDefault::Thunk,
        is_transient: true,
        is_override: false,
    };
    let mut module = common::module(code);
    module.functions[0].records = vec![RecordDecl {
        name: X,
        has_parent: true,
        is_sealed: false,
        fields: vec![field],
    }];
    module
}

fn broken_by(instr: Instr) -> Option<Rule> {
    declaring(&[instr]).verify().err().map(|error| error.rule)
}

fn broken_after(change: impl FnOnce(&mut RecordDecl)) -> Option<Rule> {
    let mut module = declaring(&[]);
    change(&mut module.functions[0].records[0]);
    module.verify().err().map(|error| error.rule)
}

fn define(decl: u32, first: u16) -> Instr {
    DefineRecord {
        record: Reg(0),
        decl: Decl(decl),
        first: Reg(first),
    }
}

fn check(ty: Type) -> Instr {
    CheckType {
        reg: Reg(0),
        ty,
        record: Src::Const(Const(3)),
        name: X,
    }
}

#[test]
fn a_definition_has_a_declaration_and_fits_the_frame() {
    assert_eq!(broken_by(define(0, 5)), None);
    assert_eq!(broken_by(define(0, 6)), Some(Rule::Register));
    assert_eq!(broken_by(define(1, 0)), Some(Rule::Index));
}

#[test]
fn v16_record() {
    assert_eq!(
        broken_after(|decl| decl.name = StrConst(1)),
        Some(Rule::Name)
    );
    assert_eq!(
        broken_after(|decl| decl.fields[0].name = StrConst(1)),
        Some(Rule::Name)
    );
    for count in [2, MAX_SHAPE_NAMES + 1] {
        assert_eq!(
            broken_after(|decl| decl.fields = decl.fields.repeat(count)),
            Some(Rule::Record)
        );
    }
}

#[test]
fn v17_type() {
    let byte = of_kind(TypeKind::U8);
    assert_eq!(broken_by(check(byte)), Some(Rule::Type));
    assert_eq!(broken_by(check(Type { depth: 1, ..byte })), None);
    assert_eq!(
        broken_after(|decl| decl.fields[0].ty = byte),
        Some(Rule::Type)
    );
}

#[test]
fn declarations_are_stored_listed_and_named() {
    let (dst, slot) = (Reg(1), 3);
    let module = declaring(&[
        define(0, 1),
        check(Type {
            is_optional: true,
            ..of_kind(TypeKind::Int)
        }),
        GetSlot {
            dst,
            table: Reg(0),
            slot,
            key: X,
        },
    ]);
    assert_eq!(*format::decode(&format::encode(&module)).unwrap(), module);
    let listing = disassemble(&module);
    for row in [
        r#"definerecord r0 "x" : parent {"x": [record] = thunk <transient>} r1"#,
        r#"checktype   r0 int? nil "x""#,
        r#"getslot     r1 r0 slot=3 "x""#,
    ] {
        assert!(listing.contains(row), "{listing}");
    }
    let name = module.functions[0].operand_name(3, Src::Reg(dst));
    assert_eq!(name, Some((NameKind::Field, &b"x"[..])));
}
