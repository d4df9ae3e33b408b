//! Syntax errors as the command shows them.

use crate::support::{Ran, run, run_file};

/// The shown source from the first `^` onwards. All that precedes it must be one column wide.
#[track_caller]
fn marked(ran: &Ran) -> String {
    let lines: Vec<_> = ran.errors.lines().collect();
    let found = lines.windows(2).find_map(|pair| {
        let column = pair[1].chars().position(|character| character == '^')?;
        Some(pair[0].chars().skip(column).collect())
    });
    found.unwrap_or_else(|| panic!("nothing is marked in:\n{}", ran.errors))
}

#[test]
fn the_line_follows_the_message() {
    let ran = run_file("print('unrun')\nlocal x = = 1\nprint(x)\n");
    ran.fails_with(&[
        "perilune: main.lua:2: unexpected symbol near '='\n",
        "2 | local x = = 1\n",
    ]);
    assert_eq!((&*marked(&ran), &*ran.output), ("= 1", ""));
}

#[test]
fn code_on_the_command_line_is_shown_too() {
    let ran = run(&["-e", "x = 1 + ) y"]);
    ran.fails_with(&["(command line):1: unexpected symbol near ')'"]);
    assert_eq!(marked(&ran), ") y");
}

#[test]
fn load_gives_one_line() {
    let ran = run(&["-e", "print(load('x = = 1', '=text'))"]);
    ran.prints("nil\ttext:1: unexpected symbol near '='\n");
}

#[test]
fn the_opener_of_an_unclosed_block_is_shown() {
    run_file("x = 1\nwhile x do\n  x = nil\n").fails_with(&[
        "main.lua:4: 'end' expected (to close 'while' at line 2) near <eof>",
        "2 | while x do",
        "3 |   x = nil",
    ]);
}

#[test]
fn likely_causes_are_named() {
    run_file("if a != b then end").fails_with(&["help: ", "~="]);
    run_file("print(“text”)").fails_with(&["help: ", "quote"]);
    let utf16: Vec<u8> = "\u{FEFF}x = 1"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let ran = run_file(utf16);
    ran.fails_with(&["help: ", "UTF-16"]);
    assert!(!ran.errors.contains('\0'));
}

#[test]
fn the_mark_is_in_place_in_any_encoding() {
    for line in [&b"\tx = '\xE9t\xE9'\t) y"[..], "x = 'été' ) y".as_bytes()] {
        let ran = run_file([b"\xEF\xBB\xBF#!lua\r\n\r\n", line, b"\r\nz()\r\n"].concat());
        ran.fails_with(&["main.lua:3:", "3 | ", "été"]);
        assert_eq!(marked(&ran), ") y");
        assert!(!ran.errors.contains('\r'));
    }
}

#[test]
fn a_huge_line_is_cut_down() {
    let half = format!("'{}', ", "é".repeat(1000)).repeat(2500);
    let ran = run_file(format!("x = {{ {half} = {half} }}"));
    ran.fails_with(&["main.lua:1:", "..."]);
    assert!(marked(&ran).starts_with("= 'éé"));
    assert!(ran.errors.len() < 1000, "{}", ran.errors.len());
}

#[test]
fn every_cut_of_a_program_runs_or_is_explained() {
    let source = "f(\"é\\u{41}\", --[[\r\n]] {[1] = 0x1p4})\n\n".as_bytes();
    for length in 0..source.len() {
        let ran = run_file([b"f = type ", &source[..length]].concat());
        if ran.status != Some(0) {
            ran.fails_with(&["main.lua:", " | ", "^"]);
        }
    }
}

#[test]
fn a_goto_without_its_label_is_marked() {
    let ran = run_file("if x then goto nowhere end\nprint(x)\n");
    ran.fails_with(&["no visible label 'nowhere'"]);
    assert_eq!(marked(&ran), "goto nowhere end");
}
