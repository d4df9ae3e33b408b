//! The direct route gives what the parser's route gives: the same errors, and without packing the
//! same code, line for line. `tests/suite/bulk_data.rs` compares the tables that packed data makes.

use fastrand::Rng;
use perilune_bytecode::{Instr, Module, disassemble};
use perilune_compiler::{Cache, OptLevel, Options, Route, SyntaxError, compile};

/// `$` is an expression, `%` a variable, `&` a list of fields and `@` a block. A space may be any.
#[rustfmt::skip]
const EXPRESSIONS: &[&str] = &[
    "%", "1", "300", "2.5", "0x10", "nil", "true", "'s'", "'a\\z\n b'", "[[l\r\nm]]", "- 1", "- 0.0", "- %",
    "{ & }", "{ & }", "{ & }", "{ }", "% . x", "% . x . y", "% [ $ ]", "% [ $ ] . bOn", "% ( )", "% ( $ )",
    "% ( $ , $ )", "% : m ( $ )", "% . x : m { & }", "% 's'", "% { & } ( $ )", "- $",
    "$ + $", "( $ )", "...", "function ( ... ) @ end", "$ or $",
];
const VARIABLES: &[&str] = &[
    "a", "b", "up", "k", "name", "typed", "g", "h", "bOn", "record", "continue",
];
#[rustfmt::skip]
const FIELDS: &[&str] = &["$", "$", "$", "x = $", "y = $", "bOn = $", "[ $ ] = $", "[ 'x' ] = $", "[ 1 ] = $"];
#[rustfmt::skip]
const STATEMENTS: &[&str] = &[
    "a = $", "up = $", "g = $", "bOn = $", "typed = $", "% . x = $", "% [ $ ] = $", "% . x [ $ ] . y = $", "% ( $ )",
    "% ( $ , $ )", "% : m ( )", "% { & }", "% ( ) . x = $", "local b = $", "do @ end", "a , b = $", "a += $",
    "while $ do @ continue end", "record R { x = $ }", "local _ENV = $", "if $ then return $ end", ";",
];
const SPACES: &[&str] = &[" ", " ", " ", " ", "\n", "\r\n", " -- note\n", " --[[\n]] "];
const SLIPS: &[&str] = &[
    "",
    "",
    "}",
    ")",
    ",",
    "=",
    "end",
    "'",
    "1x",
    "k =",
    "goto nowhere",
    "::l::",
    "\u{a0}",
];

fn expand(template: &str, depth: u32, random: &mut Rng, out: &mut Vec<String>) {
    let inner = depth.saturating_sub(1);
    for word in template.split(' ') {
        let pick = |random: &mut Rng, list: &[&'static str]| list[random.usize(..list.len())];
        match word {
            "%" => out.push(pick(random, VARIABLES).into()),
            "$" => {
                let choices = if depth == 0 {
                    &EXPRESSIONS[..13]
                } else {
                    EXPRESSIONS
                };
                expand(pick(random, choices), inner, random, out);
            }
            "&" => {
                let is_long = random.u8(..20) == 0;
                let count = if is_long {
                    random.usize(45..155)
                } else {
                    random.usize(..4)
                };
                for left in (0..count).rev() {
                    expand(
                        pick(random, FIELDS),
                        if is_long { 0 } else { inner },
                        random,
                        out,
                    );
                    if left > 0 || random.bool() {
                        out.push(pick(random, &[",", ",", ";"]).into());
                    }
                }
            }
            "@" => (0..random.u32(..=2 * depth))
                .for_each(|_| expand(pick(random, STATEMENTS), inner, random, out)),
            _ => out.push(word.into()),
        }
    }
}

fn program(seed: u64) -> String {
    let (mut random, mut words) = (Rng::with_seed(seed), Vec::new());
    expand("@", 4, &mut random, &mut words);
    if seed.is_multiple_of(4) && !words.is_empty() {
        let at = random.usize(..words.len());
        words[at] = SLIPS[random.usize(..SLIPS.len())].into();
    }
    let spaced = words.iter().map(|word| match word.as_str() {
        // The escape passes the space that the template's own has become.
        "'a\\z\n" => word.clone(),
        _ => word.clone() + SPACES[random.usize(..SPACES.len())],
    });
    let start = "local up, record local k <const>, name <const> = 1, 'x' return function(a, b, typed: int, ...)";
    format!("{start} {} end", spaced.collect::<String>())
}

/// All but the sizes of frames and the order of shapes, in which the routes may differ.
fn listing(module: Result<Module, SyntaxError>) -> Result<String, SyntaxError> {
    let mut module = Module::clone(&module?.verify().unwrap());
    module
        .functions
        .iter_mut()
        .for_each(|function| function.registers = 0);
    let live: Vec<_> = module
        .functions
        .iter()
        .map(|function| &function.live)
        .collect();
    Ok(format!("{}{live:?}", disassemble(&module)))
}

#[test]
fn both_routes_give_the_same_code_and_errors() {
    let (cache, mut compiled, mut packed) = (Cache::default(), 0, 0);
    for seed in 0..4000 {
        let source = program(seed);
        let by = |route, opt_level, cache| {
            let options = Options {
                route,
                opt_level,
                cache,
                checked: seed % 3 == 0,
                ..Options::default()
            };
            compile(source.as_bytes(), b"=test", &options)
        };
        let wanted = listing(by(Route::NeverDirect, OptLevel::O0, None));
        for route in [Route::AlwaysDirect, Route::DirectForBulk] {
            let found = listing(by(route, OptLevel::O0, Some(&cache)));
            assert!(
                found == wanted,
                "seed {seed}:\n{source}\n{found:?}\n{wanted:?}"
            );
        }
        let optimised = by(Route::AlwaysDirect, OptLevel::O2, Some(&cache));
        assert_eq!(
            optimised.as_ref().err(),
            wanted.as_ref().err(),
            "seed {seed}"
        );
        if let Ok(module) = optimised {
            let module = module.verify().unwrap();
            let mut code = module.functions.iter().flat_map(|function| &function.code);
            compiled += 1;
            packed += usize::from(code.any(|instr| matches!(instr, Instr::NewData { .. })));
        }
    }
    assert!(
        (2500..3800).contains(&compiled) && packed > 300,
        "{compiled} {packed}"
    );
}

#[test]
fn only_bulk_is_packed() {
    let (small, big) = (
        "{ 1, 2, x = 'y' }",
        format!("{{ {} }}", "{ 1, x = 'y' }, ".repeat(500)),
    );
    let saves = format!("t[1] = {small}\n").repeat(2000);
    for (source, count) in [
        (format!("return {small}"), 0),
        (format!("return {big}"), 1),
        (
            format!("return {{ f = function() end, {big}, at = vec2(1, 2) }}"),
            1,
        ),
        (format!("return function() return {big} end"), 0),
        (format!("while x do f{big} end"), 0),
        (
            format!(
                "return function() return {{ {} }} end",
                format!("{big},").repeat(5)
            ),
            1,
        ),
        (saves.clone(), 2000 - 1024),
        (format!("{saves} for i = 1, 2 do f{small} end"), 2000 - 1024),
    ] {
        let module = compile(source.as_bytes(), b"=test", &Options::default()).unwrap();
        let code = module.functions.iter().flat_map(|function| &function.code);
        let packed = code.filter(|instr| matches!(instr, Instr::NewData { .. }));
        assert_eq!(packed.count(), count, "{}", &source[..source.len().min(60)]);
    }
}

#[test]
fn an_error_after_bulk_still_names_its_opener() {
    let source = format!(
        "if x then\n  t = {{ {} }}\n  if y then\n    f()\nend",
        "1,\n  ".repeat(1000)
    );
    let [direct, general] = [Route::DirectForBulk, Route::NeverDirect].map(|route| {
        compile(
            source.as_bytes(),
            b"=test",
            &Options {
                route,
                ..Options::default()
            },
        )
        .unwrap_err()
    });
    assert_eq!(direct, general);
    assert_eq!(
        direct.to_string(),
        "test:1005: 'end' expected (to close 'if' at line 1) near <eof>"
    );
    assert!(source[direct.related.unwrap().0.start..].starts_with("if y"));
}
