//! The verifier follows registers through every path, so it must accept the compiler's code for any
//! tangle of scopes, jumps, captures and conditions. These programs are never run.

use fastrand::Rng;
use perilune_compiler::{OptLevel, Options, Route, compile};

/// `$` is an expression, `@` a block and `%` a variable.
#[rustfmt::skip]
const EXPRESSIONS: &[&str] = &[
    "%", "%", "%", "1", "2.5", "nil", "true", "false", "'s'", "...", "k", "g", "%.x", "&%", "&%.x",
    "$ and $", "$ or $", "$ and $ or $", "not $", "($)", "$ + $", "- $", "($ .. $ .. $)", "($ < $)",
    "($ == $)", "($ ~= $)", "($ & $)", "#%", "%[$]", "%()", "%($)", "%($, $)", "%:m($)", "($).y",
    "{}", "{$, $}", "{x = $, [$] = $, $}", "%[]", "function(...) @ end", "function(a, ...) return % end",
];
#[rustfmt::skip]
const STATEMENTS: &[&str] = &[
    "local %", "local % = $", "local % = $", "local %, % = $", "local %, % = $, $, $",
    "local % = 3", "local z <close> = $", "local k <const> = $", "local %: int = $", "local %: R? = $",
    "local function %(...) @ end", "% = $", "% = $", "%, % = $, $", "%.x, %[$], % = $", "%.x = $",
    "g = $", "bOn = $", "%[] = $", "%($)", "do @ end", "if $ then @ end", "if $ then @ else @ end",
    "if $ then @ elseif $ then @ end", "while $ do @ end", "while $ do @ if $ then break end @ end",
    "repeat @ until $", "repeat @ do break end @ until $", "for % = $, $ do @ end",
    "for % = $, $, $ do @ if $ then break end @ end", "for % in $ do @ end",
    "for %, %, %, % in $, $ do @ if $ then break end @ end", "do return end", "if $ then return $ end",
    "do return $, $ end", "do @ if $ then goto l? end @ ::l?:: end", "::l?:: @ if $ then goto l? end",
    "do ::l?:: @ goto l? end", "while $ do do @ goto l? end @ ::l?:: end",
    "% += $", "%.x ..= $", "%[$] *= $", "%[] -= $", "while $ do @ if $ then continue end @ end",
    "for %: R in $ do @ do local % = $ @ continue end @ end", "repeat @ if $ then continue end @ until g",
    "local function %(...): R?, int @ return $ end", "local function %(...): int @ return $ end",
    "record S : R { u: R = $, v = 1 }", "function R:m(...) @ self.x = $ end",
];

fn expand(template: &str, depth: u32, random: &mut Rng, out: &mut String) {
    let label = out.len();
    for letter in template.chars() {
        match letter {
            '%' => out.push(random.char('a'..='d')),
            '?' if out.ends_with('l') => *out += &label.to_string(),
            '$' => {
                let simple = depth == 0 || random.bool();
                let choices = if simple { 15 } else { EXPRESSIONS.len() };
                let chosen = EXPRESSIONS[random.usize(..choices)];
                expand(chosen, depth.saturating_sub(1), random, out);
            }
            '@' => (0..random.u32(..=depth.min(3))).for_each(|_| {
                let chosen = STATEMENTS[random.usize(..STATEMENTS.len())];
                expand(chosen, depth - 1, random, out);
                out.push_str(";\n");
            }),
            _ => out.push(letter),
        }
    }
}

#[test]
fn whatever_compiles_passes_the_verifier() {
    const PROGRAMS: u64 = 10_000;
    let mut compiled = 0;
    for seed in 0..PROGRAMS {
        let mut source = String::from("record R { x: int, y: R } local a, b\n");
        expand("@ @", 3, &mut Rng::with_seed(seed), &mut source);
        for opt_level in [OptLevel::O0, OptLevel::O1, OptLevel::O2] {
            let mut options = Options::default();
            (options.opt_level, options.checked) = (opt_level, seed % 2 == 0);
            if seed % 3 == 0 {
                options.route = Route::AlwaysDirect;
            }
            if let Ok(module) = compile(source.as_bytes(), b"=tangle", &options) {
                compiled += 1;
                if let Err(error) = module.verify() {
                    panic!("{error} at {opt_level:?} in:\n{source}");
                }
            }
        }
    }
    assert!(compiled > 2 * PROGRAMS, "only {compiled} compiled");
}
