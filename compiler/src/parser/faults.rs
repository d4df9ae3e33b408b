//! The wording of the parser's errors, which is Lua's. `at` is the index of the next token.

use super::{Excused, Parsed, State};
use crate::error::Fault;
use crate::hints;
use crate::lexer::{Kind, Token};
use crate::records::NamedRecord;
use crate::resolve::{Jump, LabelError, UseError};
use crate::spelling::{nearest, nearest_type};
use chumsky::error::EmptyErr;

/// A search for the name that was meant takes as long as there are names.
const MAX_SUGGESTIONS: usize = 100;

impl State<'_, '_> {
    fn token(&self, index: usize) -> Token {
        self.tokens.recall(index, self.literals)
    }

    /// Keeps the first fault. Lua's lexer is a token ahead, so its fault at `at` comes before ours.
    fn record(&mut self, at: usize, fault: impl FnOnce(&Self) -> Box<Fault>) -> EmptyErr {
        if self.fault.is_none() {
            let lexical = self.tokens.fault.take();
            let lexical = lexical.filter(|_| self.token(at).kind == Kind::Invalid);
            self.fault = Some(lexical.unwrap_or_else(|| fault(self)));
            self.fault_at = at;
        }
        EmptyErr::default()
    }

    /// Fails with the fault just recorded, unless this is a survey, which sets it aside.
    fn set_aside(&mut self, failure: EmptyErr, is_contextual: bool) -> Parsed<()> {
        let excused = self.excused.as_mut().ok_or(failure)?;
        excused.extend(self.fault.take().map(|fault| Excused {
            fault,
            is_contextual,
        }));
        Ok(())
    }

    /// A [`Self::misuse`] after which a survey can go on.
    #[cold]
    pub(super) fn mistake(&mut self, text: String, culprit: usize, at: usize) -> Parsed<()> {
        let failure = self.misuse(text, culprit, at);
        self.set_aside(failure, false)
    }

    /// The token `name` is no record that can be used. A survey goes on with one that is incomplete.
    #[cold]
    pub(super) fn missing_record(&mut self, text: String, name: usize) -> Parsed<NamedRecord> {
        let failure = self.misuse(text, name, name);
        self.set_aside(failure, true)?;
        Ok(NamedRecord {
            id: self.known.records.add(self.token(name).literal),
            binding: None,
        })
    }

    pub(super) fn has_excused(&self) -> bool {
        self.excused.as_ref().is_some_and(|all| !all.is_empty())
    }

    #[cold]
    pub(super) fn stray_vararg(&mut self, at: usize) -> Parsed<()> {
        let failure = self.near("cannot use '...' outside a vararg function", at, None);
        self.set_aside(failure, true)
    }

    fn fault_near(&self, text: &str, at: usize, expected: Option<Kind>) -> Box<Fault> {
        let token = self.token(at);
        let written = &self.source[token.span()];
        let quoted = match (token.kind, written) {
            (Kind::Eof, _) => None,
            (Kind::Stray, [byte @ (1..0x20 | 0x7f..)]) => Some(format!("<\\{byte}>").into_bytes()),
            (Kind::String, [first, rest @ ..]) => {
                let level = rest.iter().take_while(|&&byte| byte == b'=').count();
                let bracket = if *first == b'[' { level + 2 } else { 1 };
                let value = self.literals.string(token.literal).unwrap_or_default();
                Some(
                    [
                        &written[..bracket],
                        value,
                        &written[written.len() - bracket..],
                    ]
                    .concat(),
                )
            }
            _ => Some(written.to_vec()),
        };
        let mut fault = Fault::near(text, quoted.as_deref(), token.line, token.span());
        let previous = at.checked_sub(1).map(|index| self.token(index));
        fault.hint = hints::for_token(self.source, previous, token, expected);
        fault
    }

    #[cold]
    pub(super) fn near(&mut self, text: &str, at: usize, expected: Option<Kind>) -> EmptyErr {
        self.record(at, |state| state.fault_near(text, at, expected))
    }

    /// `opener` is the token that `kind` would close, and the line that Lua gives it.
    #[cold]
    pub(super) fn expected(
        &mut self,
        kind: Kind,
        at: usize,
        opener: Option<(usize, u32)>,
    ) -> EmptyErr {
        let text = format!("{} expected", kind.describe());
        let Some((opener, line)) = opener else {
            return self.near(&text, at, Some(kind));
        };
        self.record(at, |state| {
            let mut culprit = state.token(opener);
            let text = match line == state.token(at).line {
                true => text,
                false => format!(
                    "{text} (to close {} at line {line})",
                    culprit.kind.describe()
                ),
            };
            let mut fault = state.fault_near(&text, at, Some(kind));
            if kind == Kind::End {
                // The first token on the opener's line shows that line's indentation.
                let tokens = state.tokens.since_line(culprit.line, at);
                culprit = hints::unclosed_block(state.source, tokens).unwrap_or(culprit);
            }
            let label = format!(
                "this {} seems to lack its {}",
                culprit.kind.describe(),
                kind.describe()
            );
            fault.related = Some((culprit.span(), label));
            fault
        })
    }

    /// An error of meaning in the token `culprit`. Lua gives it the line that the parser has reached.
    #[cold]
    pub(super) fn misuse(&mut self, text: String, culprit: usize, at: usize) -> EmptyErr {
        self.record(at, |state| {
            let mut fault = Fault::on_line(text, state.token(at).line);
            fault.span = Some(state.token(culprit).span());
            fault
        })
    }

    /// The text of the name token `index`.
    fn name(&self, index: usize) -> impl std::fmt::Display {
        self.literals.name(self.token(index).literal).into_owned()
    }

    #[cold]
    pub(super) fn constant_assigned(&mut self, name: usize, at: usize) -> Parsed<()> {
        self.mistake(
            format!("attempt to assign to const variable '{}'", self.name(name)),
            name,
            at,
        )
    }

    #[cold]
    pub(super) fn unknown_attribute(&mut self, name: usize, at: usize) -> Parsed<()> {
        self.mistake(format!("unknown attribute '{}'", self.name(name)), name, at)
    }

    #[cold]
    pub(super) fn unknown_type(&mut self, name: usize) -> Parsed<NamedRecord> {
        self.unknown("type", name)
    }

    #[cold]
    pub(super) fn unknown_record(&mut self, name: usize) -> Parsed<NamedRecord> {
        self.unknown("record", name)
    }

    fn unknown(&mut self, what: &str, token: usize) -> Parsed<NamedRecord> {
        let name = self.name(token).to_string();
        let near = match what {
            _ if !self.may_suggest() => None,
            "type" => nearest_type(&name, self.record_names()),
            _ => nearest(&name, self.record_names()),
        };
        let near = near.map(|near| format!("; did you mean '{near}'?"));
        self.missing_record(
            format!("unknown {what} '{name}'{}", near.unwrap_or_default()),
            token,
        )
    }

    /// The records in scope, and the prescribed ones.
    fn record_names(&self) -> impl Iterator<Item = &str> {
        let declared = self
            .resolver
            .record_names()
            .filter_map(|name| self.literals.string(name));
        let layouts = self.options.layouts.declarations().into_iter();
        let prescribed = layouts.flat_map(|layouts| layouts.exported_names());
        declared.chain(prescribed).flat_map(str::from_utf8)
    }

    pub(super) fn may_suggest(&self) -> bool {
        self.excused
            .as_ref()
            .is_none_or(|all| all.len() < MAX_SUGGESTIONS)
    }

    #[cold]
    pub(super) fn stray_continue(&mut self, word: usize) -> Parsed<()> {
        let failure = self.misuse(
            "'continue' outside a loop; to leave a function, write 'return'".into(),
            word,
            word,
        );
        self.set_aside(failure, true)
    }

    /// The variable that was read last cannot be used. In a survey it can from now on, if it was skipped.
    #[cold]
    pub(super) fn bad_use(&mut self, error: UseError, at: usize) -> Parsed<()> {
        match error {
            UseError::Limit(text) => Err(self.near(&text, at, None)),
            UseError::Skipped(binding) => {
                self.resolver.excuse(binding);
                let name = self
                    .literals
                    .name(self.resolver.names.variables[binding].name);
                let text = format!(
                    "'continue' skips the local '{name}', which 'until' uses; declare it before the 'continue'"
                );
                self.mistake(text, at - 1, at - 1)
            }
        }
    }

    #[cold]
    pub(super) fn constant_referenced(&mut self, name: usize) -> Parsed<()> {
        let text = format!(
            "attempt to take a reference to const variable '{}'",
            self.name(name)
        );
        self.mistake(text, name, name)
    }

    #[cold]
    pub(super) fn lost_jump(&mut self, jump: Jump, at: usize) -> Parsed<()> {
        let token = self.token(jump.token);
        let text = match token.kind {
            Kind::Break => format!("break outside loop at line {}", token.line),
            _ => format!(
                "no visible label '{}' for <goto> at line {}",
                self.name(jump.token),
                token.line
            ),
        };
        // The token of a `goto` is its label's name.
        let keyword = self.token(jump.token - usize::from(token.kind != Kind::Break));
        let failure = self.record(at, |state| {
            let mut fault = Fault::on_line(text, state.token(at).line);
            fault.span = Some(keyword.span().start..token.span().end);
            fault
        });
        self.set_aside(failure, true)
    }

    #[cold]
    pub(super) fn bad_label(&mut self, error: LabelError, name: usize, at: usize) -> Parsed<()> {
        let label = self.name(name).to_string();
        match error {
            LabelError::Repeated(other) => {
                let line = self.token(other - 1).line;
                self.mistake(
                    format!("label '{label}' already defined on line {line}"),
                    name,
                    at,
                )
            }
            LabelError::EntersScope(jump, binding) => {
                let line = self.token(jump.token).line;
                let local = self
                    .literals
                    .name(self.resolver.names.variables[binding].name);
                let text = format!(
                    "<goto {label}> at line {line} jumps into the scope of local '{local}'"
                );
                self.mistake(text, jump.token, at)
            }
        }
    }
}
