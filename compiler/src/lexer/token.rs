//! Tokens.

use crate::literal::Literal;
use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Token {
    pub kind: Kind,
    /// The value of a name, string or number.
    pub literal: Literal,
    /// The line on which it ends.
    pub line: u32,
    pub start: u32,
    pub end: u32,
}

impl Token {
    pub fn span(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

macro_rules! kinds {
    (
        keywords { $($keyword:ident $word:literal)* }
        symbols { $($symbol:ident $text:literal)* }
        classes { $($class:ident $name:literal)* }
    ) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Kind { $($keyword,)* $($symbol,)* $($class,)* }

        impl Kind {
            pub fn of_word(word: &[u8]) -> Self {
                match word {
                    $($word => Self::$keyword,)*
                    _ => Self::Name,
                }
            }

            pub fn is_keyword(self) -> bool {
                matches!(self, $(Self::$keyword)|*)
            }

            /// The kind as a message names it.
            pub fn describe(self) -> String {
                match self {
                    $(Self::$keyword => format!("'{}'", $word.escape_ascii()),)*
                    $(Self::$symbol => format!("'{}'", $text),)*
                    $(Self::$class => $name.into(),)*
                }
            }
        }
    };
}

kinds! {
    keywords {
        And b"and" Break b"break" Do b"do" Else b"else" ElseIf b"elseif" End b"end" False b"false"
        For b"for" Function b"function" Goto b"goto" If b"if" In b"in" Local b"local" Nil b"nil"
        Not b"not" Or b"or" Repeat b"repeat" Return b"return" Then b"then" True b"true"
        Until b"until" While b"while"
    }
    symbols {
        Plus "+" Minus "-" Star "*" Slash "/" DoubleSlash "//" Percent "%" Caret "^" Hash "#"
        Ampersand "&" Tilde "~" Pipe "|" ShiftLeft "<<" ShiftRight ">>" Concat ".."
        Equal "==" NotEqual "~=" LessEqual "<=" GreaterEqual ">=" Less "<" Greater ">" Assign "="
        OpenParen "(" CloseParen ")" OpenBrace "{" CloseBrace "}" OpenBracket "[" CloseBracket "]"
        DoubleColon "::" Semicolon ";" Colon ":" Comma "," Dot "." Ellipsis "..." Question "?"
    }
    classes {
        Name "<name>" Number "<number>" String "<string>" Eof "<eof>"
        // A byte that starts no token.
        Stray "<symbol>"
        // Where lexing failed. No rule accepts it.
        Invalid "<error>"
    }
}
