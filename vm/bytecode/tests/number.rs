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
#[cfg(not(feature = "numbers32"))]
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
#[cfg(not(feature = "numbers32"))]
fn long_hexadecimal_floats_round_once() {
    assert_eq!(read("0x1.00000000000008"), Number::Float(1.0));
    assert_eq!(
        read("0x1.000000000000080000000001"),
        Number::Float(1.0 + Float::EPSILON)
    );
}

#[test]
fn arithmetic() {
    let [min, max, bits, top_bit] =
        [Int::MIN, Int::MAX, Int::BITS as Int, Int::BITS as Int - 1].map(|int| int.to_string());
    for (a, op, b, result) in [
        ("-7", FloorDiv, "2", "-4"),
        ("-7", Mod, "2", "1"),
        ("7", Mod, "-2", "-1"),
        ("-5.5", Mod, "1e999", "inf"),
        (&min, FloorDiv, "-1", &min),
        (&min, Mod, "-1", "0"),
        (&max, Add, "1", &min),
        ("6", Div, "2", "3.0"),
        ("2", Pow, "10", "1024.0"),
        ("-1", Shr, &top_bit, "1"),
        ("1", Shl, &bits, "0"),
        ("1", Shr, "-2", "4"),
        ("1", Shr, &min, "0"),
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
    let first_gap = 1 << Float::MANTISSA_DIGITS;
    let ascending = [
        Number::Float(Float::NEG_INFINITY),
        Number::Int(-Int::MAX),
        Number::Float(-0.5),
        Number::Int(0),
        Number::Float(Number::Int(first_gap).to_float()),
        Number::Int(first_gap + 1),
        Number::Int(Int::MAX),
        Number::Float(-(Int::MIN as Float)),
    ];
    let nan = Number::Float(Float::NAN);
    for (i, a) in ascending.into_iter().enumerate() {
        for (j, b) in ascending.into_iter().enumerate() {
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
    assert!(number::equal(
        Number::Int(Int::MIN),
        Number::Float(Int::MIN as Float)
    ));
}

#[test]
#[cfg(feature = "numbers32")]
fn narrow_numerals_are_read_and_written() {
    for (text, shown) in [
        ("-2147483648", "-2147483648"),
        ("2147483648", "2.147484e+09"),
        ("0x1ffffffff", "-1"),
        ("0x1p-149", "1.401298e-45"),
        ("0x1p-150", "0.0"),
        ("1e39", "inf"),
        ("1e6", "1000000.0"),
        ("1e7", "1e+07"),
        ("999999.94", "999999.9"),
        (".1", "0.1"),
        ("3.14159265358979312", "3.141593"),
    ] {
        assert_eq!(show(read(text)), shown);
    }
    assert_eq!(read("0x1.000001"), Number::Float(1.0));
    assert_eq!(
        read("0x1.000001000000000000001"),
        Number::Float(1.0 + Float::EPSILON)
    );
}

#[test]
fn narrowing_refuses_what_is_out_of_range() {
    let is_wide = number::NUMBER_BITS == 64;
    for int in [Int::MIN, -1, 0, Int::MAX] {
        assert_eq!(
            number::narrow_int(number::unzigzag(number::zigzag(int))),
            Some(int)
        );
    }
    assert_eq!(number::narrow_int(1 << 31).is_some(), is_wide);
    assert_eq!(number::narrow_float(1e39).is_some(), is_wide);
    assert_eq!(number::narrow_float(-1e-60).is_some(), is_wide);
    assert_eq!(number::narrow_float(0.1), Some(0.1));
    assert_eq!(number::narrow_float(f64::INFINITY), Some(Float::INFINITY));
    assert!(number::narrow_float(f64::NAN).unwrap().is_nan());
}

#[test]
fn only_powers_that_need_no_rounding_are_exact() {
    for (a, b) in [
        (0.1, 2.0),
        (2.0, 100.0),
        (2.0, -100.0),
        (-3.0, 5.0),
        (10.0, 7.0),
        (0.0, 0.0),
    ] {
        assert_eq!(number::exact_pow(a, b), Some(number::float_pow(a, b)));
    }
    for (a, b) in [
        (2.0, 0.5),
        (1.1, 3.0),
        (10.0, 30.0),
        (10.0, -1.0),
        (2.0, 5000.0),
    ] {
        assert_eq!(number::exact_pow(a, b), None);
    }
}

#[test]
fn the_quick_remainder_is_the_exact_one() {
    let edges = [
        0.0,
        1.0,
        0.1,
        3.0,
        1e7,
        6.25,
        1e15,
        1e-30,
        Float::MIN_POSITIVE,
        Float::MAX,
        Float::INFINITY,
        Float::NAN,
    ];
    let scaled = |edge: Float| (-3..70).map(move |power| edge * Float::powi(1.9, power));
    let floats: Vec<Float> = edges
        .into_iter()
        .flat_map(scaled)
        .flat_map(|it| [it, -it.floor()])
        .collect();
    for (&a, &b) in floats
        .iter()
        .flat_map(|a| floats.iter().map(move |b| (a, b)))
    {
        let (quick, exact) = (number::float_remainder(a, b), a % b);
        assert!(
            quick.to_bits() == exact.to_bits() || quick.is_nan() && exact.is_nan(),
            "{a:e} % {b:e}"
        );
    }
}
