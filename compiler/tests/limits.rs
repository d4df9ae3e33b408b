//! Limits give errors that name them, and what is below them compiles on a small stack.

mod common;

use perilune_compiler::OptLevel::{O0, O2};
use perilune_compiler::limits::{MAX_LOCALS, MAX_NESTING, MAX_REGISTERS, MAX_UPVALUES};

fn error_on_small_stack(source: String) -> Option<String> {
    let thread = std::thread::Builder::new().stack_size(640 << 10);
    let compile = move || {
        common::compile(source, O2)
            .err()
            .map(|error| error.to_string())
    };
    thread.spawn(compile).unwrap().join().unwrap()
}

fn assert_compiles(source: String) {
    assert_eq!(error_on_small_stack(source), None);
}

fn assert_exceeds(source: String, what: &str, limit: usize) {
    let error = error_on_small_stack(source).expect("an error");
    assert!(
        error.contains(&format!("too many {what} (limit is {limit})")),
        "{error}"
    );
}

fn numbered(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

#[test]
fn nesting_of_every_kind() {
    // What comes before, the opener, the middle, the closer, and the levels that an opener takes.
    let kinds = [
        ("x = ", "(", "1", ")", 1),
        ("x = ", "{", "", "}", 1),
        ("x = ", "{ a = ", "1", "}", 1),
        ("x = ", "f(", "", ")", 1),
        ("x = ", "f{", "", "}", 1),
        ("x = ", "a[", "1", "]", 1),
        ("x = ", "a .. ", "a", "", 1),
        ("x = ", "a ^ ", "a", "", 1),
        ("x = ", "not ", "a", "", 1),
        ("x = ", "a or (", "a", ")", 2),
        ("x = ", "a + f{", "", "}", 2),
        ("x = ", "&a[", "1", "]", 1),
        ("", "record R { a = function() ", "", " end }", 3),
        ("", "do ", "", " end", 1),
        ("", "if a then else ", "", " end", 1),
        ("", "for k in a do ", "", " end", 1),
        ("", "repeat ", "", " until a", 1),
        ("", "function f() ", "", " end", 1),
        ("", "f(function() ", "", " end)", 2),
    ];
    for (before, opener, middle, closer, levels) in kinds {
        let nested = |count| {
            format!(
                "{before}{}{middle}{}",
                opener.repeat(count),
                closer.repeat(count)
            )
        };
        assert_compiles(nested((MAX_NESTING as usize - 2) / levels));
        assert_exceeds(nested(20_000), "nested levels", MAX_NESTING as usize);
    }
}

#[test]
fn an_error_deep_in_callbacks_is_found_without_backtracking() {
    let source = format!(
        "{}x = = 1{}",
        "f(a, function() ".repeat(100),
        " end)".repeat(100)
    );
    assert_eq!(
        error_on_small_stack(source).unwrap(),
        "test:1: unexpected symbol near '='"
    );
}

#[test]
fn locals() {
    assert_compiles("local a ".repeat(MAX_LOCALS));
    assert_exceeds(
        "local a ".repeat(MAX_LOCALS + 1),
        "local variables",
        MAX_LOCALS,
    );
}

#[test]
fn registers() {
    assert_compiles(format!("f(1{})", ", 1".repeat(MAX_REGISTERS - 2)));
    for count in [MAX_REGISTERS, 70_000] {
        assert_exceeds(
            format!("f(1{})", ", 1".repeat(count)),
            "registers",
            MAX_REGISTERS,
        );
        assert_exceeds(
            format!("a{} = f()", ", a".repeat(count)),
            "registers",
            MAX_REGISTERS,
        );
    }
}

#[test]
fn upvalues() {
    let using = |count| {
        let declarations = numbered(count, " ", |index| {
            format!(
                "local v{index} {}",
                if index % 1500 == 1499 {
                    "function f()"
                } else {
                    ""
                }
            )
        });
        let sum = numbered(count, " + ", |index| format!("v{index}"));
        format!(
            "{declarations} return function() return {sum} end{}",
            " end".repeat(count / 1500)
        )
    };
    assert_compiles(using(MAX_UPVALUES));
    assert_exceeds(using(MAX_UPVALUES + 1), "upvalues", MAX_UPVALUES);
}

#[test]
fn chains_have_no_limit() {
    for link in [
        " + a",
        ".a",
        "[a]",
        "(a)",
        ":a()",
        " and a",
        " or a and b",
        " < a",
    ] {
        let chain = format!("a{}", link.repeat(100_000));
        assert_compiles(format!("if {chain} then return {chain} end"));
    }
    assert_compiles(format!(
        "if a then {} end",
        "elseif a then f() ".repeat(100_000)
    ));
}

#[test]
fn long_functions() {
    assert_compiles(numbered(200_000, "\n", |index| {
        format!("if x == {index} then y = {index} end")
    }));
    let jumps = numbered(50_000, " ", |index| format!("if x then goto l{index} end"));
    assert_compiles(format!(
        "{jumps} {}",
        numbered(50_000, " ", |index| format!("::l{index}:: f()"))
    ));
    assert_compiles("function f() return g end ".repeat(70_000));
}

#[test]
fn big_constructors_need_few_registers() {
    let items = numbered(100_000, ",", |index| {
        format!("{{ x = {index}.5, 'n{index}' }}, k{index} = 1")
    });
    let module = common::compile(format!("return {{{items}}}"), O0).unwrap();
    let main = &module.functions[0];
    assert!(main.registers < 60);
    let sizes: Vec<_> = main.shapes.iter().map(Vec::len).collect();
    assert_eq!(sizes, [perilune_bytecode::MAX_SHAPE_NAMES, 1]);
}
