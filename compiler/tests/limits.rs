//! Limits give errors that name them, and what is below them compiles. No stack is too small to be safe.

mod common;

use perilune_bytecode::ModuleSource;
use perilune_compiler::OptLevel::{O0, O2};
use perilune_compiler::limits::{MAX_LOCALS, MAX_NESTING, MAX_REGISTERS, MAX_UPVALUES};
use perilune_compiler::{Options, Route, check, compile};

/// The least that a main thread gets. Without optimisation frames are several times larger.
const ORDINARY_STACK: usize = if cfg!(debug_assertions) {
    8 << 20
} else {
    1 << 20
};

fn error_on_ordinary_stack(source: String) -> Option<String> {
    let thread = std::thread::Builder::new().stack_size(ORDINARY_STACK);
    let compile = move || {
        common::compile(source, O2)
            .err()
            .map(|error| error.to_string())
    };
    thread.spawn(compile).unwrap().join().unwrap()
}

fn assert_compiles(source: String) {
    assert_eq!(error_on_ordinary_stack(source), None);
}

fn assert_exceeds(source: String, what: &str, limit: usize) {
    let error = error_on_ordinary_stack(source).expect("an error");
    assert!(
        error.contains(&format!("too many {what} (limit is {limit})")),
        "{error}"
    );
}

fn numbered(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

/// What comes before, the opener, the middle, the closer, and the levels that an opener takes.
const NESTINGS: &[(&str, &str, &str, &str, usize)] = &[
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
    ("x = ", "a and not (", "a", ")", 3),
    ("", "a += function() ", "", " end", 2),
    ("", "do ", "", " end", 1),
    ("", "if a then else ", "", " end", 1),
    ("", "for k in a do ", "", " end", 1),
    ("", "repeat ", "", " until a", 1),
    ("", "function f() ", "", " end", 1),
    ("", "f(function() ", "", " end)", 2),
];

#[test]
fn nesting_of_every_kind() {
    for &(before, opener, middle, closer, levels) in NESTINGS {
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
        error_on_ordinary_stack(source).unwrap(),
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
    let mut sizes: Vec<_> = main.shapes.iter().map(Vec::len).collect();
    sizes.sort_by(|a, b| b.cmp(a));
    assert_eq!(sizes, [perilune_bytecode::MAX_SHAPE_NAMES, 1]);
}

#[test]
fn any_stack_gives_a_module_or_an_error() {
    let resolver = |name: &[u8]| {
        let source = format!("record R from '+{}'", name.escape_ascii())
            .into_bytes()
            .into();
        Ok(ModuleSource {
            owner: None,
            chunk_name: name.into(),
            source,
        })
    };
    let kinds = NESTINGS
        .iter()
        .map(|&(before, opener, middle, closer, levels)| {
            let count = (MAX_NESTING as usize - 2) / levels;
            format!(
                "{before}{}{middle}{}",
                opener.repeat(count),
                closer.repeat(count)
            )
        });
    for source in kinds.chain(["record R from '+'".into()]) {
        for kibibytes in [48, 64, 96, 128, 192, 256] {
            let work = || {
                let options = Options {
                    resolver: Some(&resolver),
                    ..Options::default()
                };
                let mut project = check::Project::default();
                let file = project.add_file(check::Role::Script);
                project.read(file, source.clone().into_bytes().into(), &options);
                let found = project.analyse().diagnostics(file, |_| true).into_iter();
                let mut errors: Vec<_> = found
                    .filter(|it| it.code == check::Code::Syntax)
                    .map(|it| it.message)
                    .collect();
                for route in [Route::NeverDirect, Route::AlwaysDirect] {
                    let module = compile(
                        source.as_bytes(),
                        b"=test",
                        &Options {
                            route,
                            ..options.clone()
                        },
                    );
                    errors.extend(module.err().map(|error| error.to_string()));
                }
                errors
            };
            let thread = std::thread::Builder::new().stack_size(kibibytes << 10);
            for error in std::thread::scope(|scope| {
                thread.spawn_scoped(scope, work).unwrap().join().unwrap()
            }) {
                assert!(error.contains("too many nested"), "{error}");
            }
        }
    }
}

#[test]
fn ordinary_code_compiles_on_a_small_thread() {
    let source = "function f(t) for i = 1, #t do if t[i] then g({ x = t[i].x + 1 }) end end end";
    let thread = std::thread::Builder::new().stack_size(128 << 10);
    let compiles = thread.spawn(move || common::compile(source, O2).is_ok());
    assert!(compiles.unwrap().join().unwrap());
}
