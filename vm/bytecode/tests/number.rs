//! The number rules at their edges. The expected values are those of Lua 5.4.8.

use perilune_bytecode::BinaryOp::*;
use perilune_bytecode::number::{self, ArithError, Number};
use perilune_bytecode::{Float, Int};

fn read(text: &str) -> Number {
    number::parse(text.as_bytes()).unwrap()
}

fn show(number: Number) -> String {
    let mut text = Vec::new();
    number::write(number, &mut text);
    String::from_utf8(text).unwrap()
}

#[test]
fn numerals_are_read_and_written() {
    for (text, shown) in [
        (" \t+12\x0b", "12"),
        ("-9223372036854775808", "-9223372036854775808"),
        ("9223372036854775808", "9.2233720368548e+18"),
        ("0xffffffffffffffffff", "-1"),
        ("-0x.8p1", "-1.0"),
        ("0x1p-1074", "4.9406564584125e-324"),
        ("0x1p-1075", "0.0"),
        ("0x1p99999999999999999999", "inf"),
        ("-1e999", "-inf"),
        ("-0.", "-0.0"),
        (".1", "0.1"),
        ("1e13", "10000000000000.0"),
        ("99999999999999.5", "1e+14"),
        ("10000000000000.5", "10000000000000.0"),
        ("0.0001", "0.0001"),
        ("0.00001234", "1.234e-05"),
        ("3.14159265358979312", "3.1415926535898"),
    ] {
        assert_eq!(show(read(text)), shown);
    }
    assert_eq!(
        [Float::NAN.copysign(1.0), Float::NAN.copysign(-1.0)]
            .map(Number::Float)
            .map(show),
        ["nan", "-nan"]
    );
}

#[test]
fn other_text_is_no_number() {
    for text in [
        "", " ", "-", ".", "inf", "nan", "1e", "1 2", "- 1", "--1", "0x", "0x.p1", "0x1p", "1\0",
        "1_0",
    ] {
        assert_eq!(number::parse(text.as_bytes()), None, "{text:?}");
    }
}

#[test]
fn long_hexadecimal_floats_round_once() {
    assert_eq!(read("0x1.00000000000008"), Number::Float(1.0));
    assert_eq!(
        read("0x1.000000000000080000000001"),
        Number::Float(1.0 + Float::EPSILON)
    );
}

#[test]
fn arithmetic() {
    for (a, op, b, result) in [
        ("-7", FloorDiv, "2", "-4"),
        ("-7", Mod, "2", "1"),
        ("7", Mod, "-2", "-1"),
        ("-5.5", Mod, "1e999", "inf"),
        ("0x8000000000000000", FloorDiv, "-1", "-9223372036854775808"),
        ("0x8000000000000000", Mod, "-1", "0"),
        ("0x7fffffffffffffff", Add, "1", "-9223372036854775808"),
        ("6", Div, "2", "3.0"),
        ("2", Pow, "10", "1024.0"),
        ("-1", Shr, "63", "1"),
        ("1", Shl, "64", "0"),
        ("1", Shr, "-2", "4"),
        ("1", Shr, "0x8000000000000000", "0"),
        ("6.0", BitXor, "3", "5"),
    ] {
        assert_eq!(
            number::binary(op, read(a), read(b)).map(show).unwrap(),
            result,
            "{a} {op:?} {b}"
        );
    }
    let error = |op, b| number::binary(op, read("1"), read(b)).unwrap_err();
    assert_eq!(error(FloorDiv, "0"), ArithError::DivideByZero);
    assert_eq!(error(Mod, "0"), ArithError::ModuloByZero);
    assert_eq!(error(BitOr, "0x1p63"), ArithError::NoIntegerRepresentation);
}

#[test]
fn mixed_comparison_is_exact() {
    let ascending = [
        "-1e999",
        "-0x7fffffffffffffff",
        "-0.5",
        "0",
        "0x1p53",
        "0x20000000000001",
        "0x7fffffffffffffff",
        "0x1p63",
    ];
    let nan = Number::Float(Float::NAN);
    for (i, a) in ascending.map(read).into_iter().enumerate() {
        for (j, b) in ascending.map(read).into_iter().enumerate() {
            assert_eq!(
                (
                    number::less_than(a, b),
                    number::less_equal(a, b),
                    number::equal(a, b)
                ),
                (i < j, i <= j, i == j)
            );
        }
        assert!(!number::less_equal(a, nan) && !number::less_equal(nan, a));
    }
    assert!(number::equal(Number::Int(Int::MIN), read("-0x1p63")));
}
