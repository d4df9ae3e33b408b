//! What the compiler asks its lender for covers what it takes, however dense the source.

use std::cell::Cell;

use perilune_bytecode::ModuleSource;
use perilune_compiler::Options;

/// Just past a power of two, where lists have the most room to spare.
const REPEATS: [usize; 3] = [1000, 2100, 3000];
/// What is in use before the first request, and what is made between two.
const SLACK: usize = 64 << 10;

/// The allocator also counts room that is never touched, and both copies of a list as it grows.
fn allowed(asked: usize) -> usize {
    asked + asked / 2 + SLACK
}

fn numbered(pattern: &str, count: usize) -> String {
    (0..count)
        .map(|index| pattern.replace('#', &index.to_string()))
        .collect()
}

/// A start, a part to repeat with `#` for its number, and an end.
#[rustfmt::skip]
const DENSE: &[[&str; 3]] = &[
    ["", "a=1 ", ""], ["", "a#=b# ", ""], ["", "f()", ""], ["f", "''", ""], ["f", "{}", ""],
    ["f", "'#'", ""], ["x=a", ".b#", ""], ["x=a", "+a#", ""], ["x=a", "<b", ""], ["x=a", " or b", ""],
    ["x={", "a#,", "}"], ["x={", "#,", "}"], ["x={", "{a#=1},", "}"], ["x={", "-a,", "}"],
    ["x={", "function()end,", "}"], ["", "function a()end ", ""], ["", "for a in a do end ", ""],
    ["", "for a=1,1 do end ", ""], ["", "::a#::", ""], ["", "goto a# ::a#::", ""],
    ["", "do local a,b,c,d end ", ""], ["", "do record A{a=b,c={}}end ", ""], ["", ";", ""],
    ["if a then ", "elseif a then ", "end"], ["", "a,b,c=a,b ", ""], ["x='", "\\n\\n\\n\\n\\n\\n\\n\\n", "'"],
    ["record A{}function A:f()f", "{}", "end"], ["record A{}function A:f()x=a", "+a#", " end"],
    ["record A{}function A:f()", "for a in a do end ", "end"], ["", "function f()f'a''b''c''d'end ", ""],
    ["record A{}", "function A:f()for a in a do end end ", ""], ["", "function f()x=a+a+a+a+a+a end ", ""],
    ["record A{}local a:A function f()", "a,a,a=f()", "end"], ["x='", "abcdefghijklmnopqrstuvwxyz", ""],
    ["x={", "{},", "}"], ["x={", "{a#=b},", "}"], ["x={", "'\\n#',", "}"], ["x={", "-#.5,", "a}"],
    ["x={f=function()end,", "{a#=1},", "}"], ["", "t[#].a={#} ", ""], ["", "a=1 a=a+a ", ""],
    ["", "a+=a ", ""], ["", "function f():int,int,int end ", ""], ["", "while a do continue end ", ""],
];

/// Sources that make far more than their size.
fn multiplied() -> Vec<String> {
    let (names, long) = (numbered("a#,", 1500), "n".repeat(20_000));
    let nested = |inner: &str| {
        format!(
            "{}{inner}{} ",
            "function f()".repeat(100),
            " end".repeat(100)
        )
    };
    vec![
        format!("local {names}z {}", nested(&format!("x={{{names}}}"))),
        format!("local {long} {}", nested(&format!("{long}()")).repeat(3)),
        format!(
            "local s<const> ='{}' {}",
            &long[..1000],
            "function f()g(s)end ".repeat(1000)
        ),
        numbered("do record Wide from 'wide' end ", 50),
        format!(
            "record Wide from 'wide' {}",
            "function f()record A:Wide{}end ".repeat(200)
        ),
    ]
}

/// The most that is allocated at once, and how much is asked for, under a limit.
fn measure(source: &str, limit: usize) -> (usize, usize, bool) {
    let wide = format!("record Wide{{{}}}", numbered("a#:Wide,", 1000));
    let (asked, mut compiles) = (Cell::new(0), false);
    let options = Options {
        resolver: Some(&|_| {
            let (chunk_name, source) = (b"=wide".into(), wide.clone().into_bytes().into());
            Ok(ModuleSource {
                owner: None,
                chunk_name,
                source,
            })
        }),
        lender: Some(&|bytes| asked.replace(asked.get() + bytes) + bytes <= limit),
        ..Options::default()
    };
    let counts = allocation_counter::measure(|| {
        let module = perilune_compiler::compile(source.as_bytes(), b"=test", &options);
        compiles = module.is_ok_and(|module| module.verify().is_ok());
    });
    (counts.bytes_max as usize, asked.get(), compiles)
}

#[test]
fn requests_cover_the_peak() {
    let dense = REPEATS.iter().flat_map(|&count| {
        DENSE
            .iter()
            .map(move |[start, part, end]| format!("{start}{}{end}", numbered(part, count)))
    });
    for source in dense.chain(multiplied()) {
        let start = &source[..source.len().min(50)];
        let (peak, asked, compiles) = measure(&source, usize::MAX);
        assert!(compiles || start.starts_with("x='abc"), "{start}");
        assert!(
            peak <= allowed(asked),
            "{start}: took {peak}, asked for {asked}"
        );
        let limit = asked / 4;
        let (peak, _, compiles) = measure(&source, limit);
        assert!(!compiles, "{start}");
        assert!(peak <= allowed(limit), "{start}: took {peak} of {limit}");
    }
}

#[test]
fn ordinary_code_is_not_overcharged() {
    let source = format!("do {} end ", include_str!("../../bench/plain/parser.lua")).repeat(50);
    let (_, asked, compiles) = measure(&source, usize::MAX);
    assert!(
        compiles && asked < 45 * source.len(),
        "{}",
        asked / source.len()
    );
}

#[test]
fn data_costs_a_few_bytes_for_each_of_its_own() {
    for part in [
        "#,",
        "{id=#,name='n#',pos={#,#.5},tags={'a','b'}},",
        "['key #']='text #',",
    ] {
        let source = format!("return {{{}}}", numbered(part, 20_000));
        let (_, asked, compiles) = measure(&source, usize::MAX);
        assert!(compiles && asked < 5 * source.len(), "{part}: {asked}");
    }
}
