//! What the VM learns from a compiled function beside its code: names, liveness and constants.

mod common;

use perilune_bytecode::{Constant, Instr, Src};
use perilune_compiler::OptLevel::{O0, O1, O2};

#[test]
fn a_callee_has_the_same_name_at_every_level() {
    let cases = [
        ("g()", "global g"),
        ("own()", "local own"),
        ("(own)()", "local own"),
        ("up()", "upvalue up"),
        ("up.f(a or b)", "field f"),
        ("own:m()", "method m"),
        ("own[1 + 1]()", "field integer index"),
        ("own[one + 1]()", "field ?"),
        ("own[own]()", "field ?"),
        ("_ENV[own]()", "global ?"),
        ("local _ENV = own; g()", "global g"),
        ("('text')()", "constant text"),
        ("(true and g)()", "global g"),
        ("(own or g)()", ""),
        ("('text' or g)()", ""),
        ("(2 < one and own or g)()", ""),
        ("g()()", ""),
    ];
    for (call, expected) in cases {
        for level in [O0, O1, O2] {
            let source = format!("local up, one = ..., 1; return function(own) {call} end");
            let module = common::compile(source, level).unwrap();
            let function = &module.functions[1];
            let pc = function.code.len() - 2;
            let Instr::Call { func, .. } = function.code[pc] else {
                panic!("{call} ends in no call")
            };
            let name = function.operand_name(pc, Src::Reg(func));
            let name =
                name.map(|(kind, name)| format!("{} {}", kind.as_str(), name.escape_ascii()));
            assert_eq!(name.unwrap_or_default(), expected, "{call} at {level:?}");
        }
    }
}

#[test]
fn only_registers_with_a_value_are_live() {
    // getupfield, getupfield, getupfield, binary, call, then `a or g`, the store, and the return.
    let module = common::compile("local a = f(g + h); do local b = a or g end; x = a", O0).unwrap();
    assert_eq!(module.functions[0].live, [0, 1, 2, 3, 2, 1, 2, 1, 1, 1]);
}

#[test]
fn strings_are_decoded() {
    let cases: [(&[u8], &[u8]); 7] = [
        (br#"'\a\b\f\n\r\t\v\\\"\''"#, b"\x07\x08\x0c\n\r\t\x0b\\\"'"),
        (br"'\0\0659\x41\xfF'", b"\0A9A\xff"),
        (
            br"'\u{41}\u{7ff}\u{800}\u{7fffffff}'",
            b"A\xdf\xbf\xe0\xa0\x80\xfd\xbf\xbf\xbf\xbf\xbf",
        ),
        (b"'a\\z \r\n b\\\r\nc'", b"ab\nc"),
        (b"[[\r\na\r\nb\n\rc\r\r]]", b"a\nb\nc\n\n"),
        (b"[==[]]]=]]==]", b"]]]=]"),
        (b"'caf\xe9' -- \xe9", b"caf\xe9"),
    ];
    for (literal, value) in cases {
        let module = common::compile([b"return ", literal].concat(), O0).unwrap();
        assert_eq!(module.functions[0].constants, [Constant::Str(value.into())]);
    }
}
