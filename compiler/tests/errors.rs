//! Syntax errors: Lua's one-line form, and what is added to it.

mod common;

use perilune_compiler::OptLevel;

fn check(name: &str, sources: &[&[u8]]) {
    let reports = sources.iter().map(|source| {
        let error = common::compile(source, OptLevel::O2).unwrap_err();
        let message = String::from_utf8_lossy(&error.message);
        let (source_text, at) = (
            source.escape_ascii(),
            source[error.span.clone()].escape_ascii(),
        );
        let mut report = format!("{source_text}\n  {message}\n  at {:?}: {at}\n", error.span);
        if let Some((span, label)) = error.related {
            report += &format!("  related {span:?}: {label}\n");
        }
        report
            + &error
                .hint
                .map_or(String::new(), |hint| format!("  hint: {hint}\n"))
    });
    let text = reports.collect::<Vec<_>>().join("\n");
    insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!(name, text) });
}

#[test]
fn tokens() {
    check(
        "tokens",
        &[
            b"x = 'open\ny'",
            b"x = 'open",
            b"x = 'C:\\Users'",
            b"x = '\\xg'",
            b"x = '\\300'",
            b"x = '\\u{80000000}'",
            b"x = '\\u{41'",
            b"x = [[\r\n\r\n",
            b"--[==[ ]]",
            b"x = [=y",
            b"x = 1..2",
            b"x = 3px",
            b"x = \x01",
            b"x = 1 'a\\65'",
        ],
    );
}

#[test]
fn grammar() {
    check(
        "grammar",
        &[
            b"x",
            b"f() = 1",
            b"(a) = 1",
            b"a, b c",
            b"a:b",
            b"for x y",
            b"for i = 1 do end",
            b"function f(1) end",
            b"return 1; x = 1",
            b"f(1,\n2",
            b"x = 1 +",
            b"repeat\nx = 1",
        ],
    );
}

#[test]
fn meaning() {
    check(
        "meaning",
        &[
            b"break",
            b"goto nowhere\nx = 1",
            b"::a:: x = 1\n::a::",
            b"goto a; local x; ::a:: print(x)",
            b"repeat goto a; local x; ::a:: until x",
            b"local x <const> = 1; x = 2",
            b"local x <close>; function x() end",
            b"local x <final>",
            b"local a <close>, b <close>",
            b"function f() return ... end",
        ],
    );
}

#[test]
fn the_first_error_wins() {
    check(
        "the_first_error_wins",
        &[
            b"x = = 'open",
            b"local x <const> = 1; x = 2; )",
            b"f(function() x = } end, ]",
        ],
    );
}

#[test]
fn likely_causes() {
    check(
        "likely_causes",
        &[
            b"function f()\n  if x then\n    g()\nend\n\nfunction h()\nend\n",
            b"if a then\n  f()\nelse if b then\n  g()\nend\n",
            b"if a != b then end",
            b"if a && b then end",
            b"if a || b then end",
            b"if a = b then end",
            b"x++",
            b"y = x++ + 1",
            b"x--\ny = 1",
            b"x = 1 // the first one",
            b"// note",
            b"t = { a = 1\n b = 2 }",
            b"t.end = 1",
            "print(\u{201c}hi\u{201d})".as_bytes(),
            "x =\u{a0}1".as_bytes(),
            b"\xff\xfex\0=\x001\0",
        ],
    );
}

#[test]
fn compound_assignment() {
    check(
        "compound_assignment",
        &[
            b"x + = 1",
            b"x |= 1",
            b"x =+ 1",
            b"a, b += 1, 2",
            b"a += 1, 2",
            b"local x += 1",
            b"y = x += 1",
            b"if x += 1 then end",
            b"f() += 1",
            b"(x) += 1",
            b"x +=",
            b"local x <const> = 1 x += 1",
        ],
    );
}

#[test]
fn continue_statements() {
    check(
        "continue_statements",
        &[
            b"continue",
            b"while x do f(function() continue end) end",
            b"while x do continue f() end",
            b"repeat if a then continue end local b = f() until b",
            b"repeat do continue end local b = f() until g(function() return b end)",
            b"repeat do continue end record R {} until g(function(r: R) end)",
        ],
    );
}
