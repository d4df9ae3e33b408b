//! Random Lua programs that end, and that print the same on every correct implementation.
//!
//! A program is `prelude.lua` followed by expanded `templates`. Every variable has a `Kind`
//! that all assignments respect, so code fails only where a template protects it.

mod hot;
mod templates;

use std::{iter::Peekable, str::Chars};

use fastrand::Rng;

pub use hot::generate_hot;

const PRELUDE: &str = include_str!("prelude.lua");
const SECTIONS: usize = 6;
/// A loop may start only where the enclosing loops make at most this many passes.
const MAX_PASSES: usize = 120;
const MAX_BLOCK_DEPTH: usize = 4;
const MAX_EXPRESSION_DEPTH: usize = 3;

#[derive(Clone, Copy)]
pub enum Dialect {
    Lua,
    /// With compound assignment and `continue`.
    Perilune,
}

/// The same seed always gives the same program, line for line in either dialect.
pub fn generate(seed: u64, dialect: Dialect) -> String {
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        output: PRELUDE.into(),
        variables: Vec::new(),
        names_made: 0,
        passes: 1,
        block_depth: 0,
        expression_depth: 0,
    };
    generator.expand(templates::VARIABLES);
    for _ in 0..SECTIONS {
        generator.expand(templates::SECTION);
    }
    generator.expand(templates::ENDING);
    let dropped = match dialect {
        Dialect::Lua => 1,
        Dialect::Perilune => 2,
    };
    let parts = generator.output.split(['⟦', '¦', '⟧']).enumerate();
    parts
        .filter(|(index, _)| index % 3 != dropped)
        .map(|(_, part)| part)
        .collect()
}

/// Describes the first line on which two outputs differ.
pub fn first_difference(expected: &[u8], actual: &[u8]) -> Option<String> {
    let lines = |output| {
        let lines = <[u8]>::split(output, |&byte| byte == b'\n').map(String::from_utf8_lossy);
        lines.chain(["(end of output)".into()])
    };
    let mut pairs = (1..).zip(lines(expected).zip(lines(actual)));
    let (number, (expected, actual)) = pairs.find(|(_, (expected, actual))| expected != actual)?;
    Some(format!(
        "output line {number}\n  expected: {expected}\n  actual:   {actual}"
    ))
}

/// What a variable or expression may hold, as its capital letter in `templates`.
type Kind = char;

struct Variable {
    name: String,
    kind: Kind,
    assignable: bool,
}

struct Generator {
    random: Rng,
    output: String,
    /// Those in scope, innermost last.
    variables: Vec<Variable>,
    names_made: usize,
    /// How often the current statement can run.
    passes: usize,
    block_depth: usize,
    expression_depth: usize,
}

impl Generator {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    fn expand_one_of(&mut self, choices: &[&str]) {
        let template = self.pick(choices);
        self.expand(template);
    }

    fn expand(&mut self, template: &str) {
        self.expand_with(template, &mut Default::default());
    }

    /// `names` holds what `?0` to `?9` stand for.
    fn expand_with(&mut self, template: &str, names: &mut [Option<String>; 10]) {
        let mut scopes = Vec::new();
        let mut text = template.chars().peekable();
        while let Some(character) = text.next() {
            match character {
                '$' => self.part(text.next().expect("a letter follows $")),
                '`' => {
                    let words: String = text.by_ref().take_while(|&next| next != '`').collect();
                    let word = self.pick(&words.split(' ').collect::<Vec<_>>());
                    self.expand_with(word, names);
                }
                '@' => {
                    let kind = text.next().expect("a kind follows @");
                    let name = self.variable(kind, true).expect("VARIABLES has each kind");
                    self.output += &name;
                    if let Some(slot) = slot(&mut text) {
                        names[slot] = Some(name);
                    }
                }
                '?' => {
                    let slot = slot(&mut text).expect("a digit follows ?");
                    let name = names[slot].get_or_insert_with(|| self.fresh_name());
                    self.output += name;
                }
                '!' => {
                    let letter = text.next().expect("a kind follows !");
                    let name = slot(&mut text).and_then(|slot| names[slot].clone());
                    self.variables.push(Variable {
                        name: name.expect("a name is written before it is declared"),
                        kind: letter.to_ascii_uppercase(),
                        assignable: letter.is_ascii_uppercase(),
                    });
                }
                '«' => scopes.push(self.variables.len()),
                '»' => self.variables.truncate(scopes.pop().expect("« precedes »")),
                _ => self.output.push(character),
            }
        }
    }

    fn fresh_name(&mut self) -> String {
        self.names_made += 1;
        format!("v{}", self.names_made)
    }

    /// Favours recent variables, which are registers and not upvalues.
    fn variable(&mut self, kind: Kind, to_assign: bool) -> Option<String> {
        let suits =
            |variable: &&Variable| variable.kind == kind && (variable.assignable || !to_assign);
        let candidates: Vec<_> = self.variables.iter().filter(suits).collect();
        let last = candidates.len().checked_sub(1)?;
        let index = self.random.usize(..=last).max(self.random.usize(..=last));
        Some(candidates[index].name.clone())
    }

    fn part(&mut self, letter: char) {
        match letter {
            'P' => self.block(1),
            'W' => self.block(6),
            'H' => self.block(50),
            'D' => self.block(MAX_PASSES + 1),
            'T' => self.expand_one_of(templates::LOOPS),
            'R' => self.expand_one_of(templates::RISKY),
            'M' => self.expand_one_of(templates::MUTATIONS),
            'a'..='z' => self.leaf(letter.to_ascii_uppercase()),
            kind => self.expression(kind),
        }
    }

    fn expression(&mut self, kind: Kind) {
        let (_, compounds) = templates::expressions(kind);
        if compounds.is_empty()
            || self.random.usize(..=MAX_EXPRESSION_DEPTH) <= self.expression_depth
        {
            return self.leaf(kind);
        }
        self.expression_depth += 1;
        self.expand_one_of(compounds);
        self.expression_depth -= 1;
    }

    fn leaf(&mut self, kind: Kind) {
        match self.variable(kind, false) {
            Some(name) if self.random.usize(..5) < 3 => self.output += &name,
            _ => self.expand_one_of(templates::expressions(kind).0),
        }
    }

    /// Statements that run up to `passes` times for each time that the enclosing one does.
    fn block(&mut self, passes: usize) {
        let (outer_passes, outer_variables) = (self.passes, self.variables.len());
        self.passes = outer_passes.saturating_mul(passes);
        self.block_depth += 1;
        self.output += "do\n";
        for _ in 0..self.random.usize(1..=7 - self.block_depth) {
            let may_nest = self.block_depth < MAX_BLOCK_DEPTH;
            let statements = match self.random.usize(..20) {
                0..3 if may_nest && self.passes <= MAX_PASSES => templates::LOOPS,
                3..6 if may_nest => templates::COMPOUND,
                6..8 => templates::DECLARATIONS,
                8..11 => templates::MUTATIONS,
                11..13 => templates::PROTECTED,
                _ => templates::SIMPLE,
            };
            self.output += &"  ".repeat(self.block_depth);
            self.expand_one_of(statements);
            // Without it, a next line that starts with a bracket would continue this one.
            self.output += ";\n";
        }
        self.block_depth -= 1;
        self.output += &"  ".repeat(self.block_depth);
        self.output += "end";
        self.passes = outer_passes;
        self.variables.truncate(outer_variables);
    }
}

fn slot(text: &mut Peekable<Chars>) -> Option<usize> {
    let digit = text.next_if(char::is_ascii_digit)?.to_digit(10)?;
    Some(digit as usize)
}
