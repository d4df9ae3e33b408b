//! Quoted and long strings. One that needs no decoding is borrowed from the source.

use super::{Lexed, Lexer, after_newline};

impl<'a> Lexer<'_, 'a> {
    #[inline(never)]
    pub(super) fn short_string(&mut self, quote: u8) -> Lexed<()> {
        self.at += 1;
        loop {
            let from = self.at;
            self.skip_while(|byte| byte != quote && !matches!(byte, b'\\' | b'\n' | b'\r'));
            let plain = &self.source[from..self.at];
            self.pay_for_length()?;
            if from == self.start + 1 {
                if self.peek() == Some(quote) {
                    (self.at, self.plain) = (self.at + 1, Some(plain));
                    return Ok(());
                }
                self.buffer.clear();
                self.buffer.push(quote);
            }
            self.buffer.extend_from_slice(plain);
            match self.peek() {
                None => return Err(self.fault("unfinished string", None)),
                Some(b'\n' | b'\r') => {
                    return Err(self.fault("unfinished string", Some(&self.buffer)));
                }
                Some(b'\\') => {
                    let escape = self.at;
                    self.escape().map_err(|text| {
                        self.start = escape;
                        self.at = (self.at + 1).min(self.source.len());
                        let mut fault =
                            self.fault(text, Some(&[&self.buffer, self.text()].concat()));
                        fault.hint = Some(
                            "a backslash starts an escape; write '\\\\' for the character itself",
                        );
                        fault
                    })?;
                }
                Some(_) => {
                    (self.at, self.plain) = (self.at + 1, None);
                    return Ok(());
                }
            }
        }
    }

    /// Passes a string from its bad escape on, as far as its closing quote or the end of the line.
    pub(super) fn pass_rest_of_string(&mut self) {
        let quote = self.buffer[0];
        // The byte at fault may be that quote.
        self.at -= 1;
        loop {
            match self.source[self.at..] {
                [] | [b'\n' | b'\r', ..] => return,
                [b'\\', b'\n' | b'\r', ..] => {
                    self.at += 1;
                    self.newline();
                }
                [b'\\', _, ..] => self.at += 2,
                [byte, ..] if byte == quote => return self.at += 1,
                _ => self.at += 1,
            }
        }
    }

    /// Decodes one escape. On failure, stops at the byte at fault.
    fn escape(&mut self) -> Result<(), &'static str> {
        self.at += 1;
        let Some(letter) = self.peek() else {
            return Ok(());
        };
        let byte = match letter {
            b'\n' | b'\r' => {
                self.newline();
                b'\n'
            }
            b'0'..=b'9' => self.decimal_escape()?,
            b'x' => {
                self.at += 1;
                self.hex_digit()? << 4 | self.hex_digit()?
            }
            b'u' => return self.unicode_escape(),
            b'z' => {
                self.at += 1;
                self.skip_space();
                return Ok(());
            }
            _ => {
                let index =
                    memchr::memchr(letter, b"abfnrtv\\\"'").ok_or("invalid escape sequence")?;
                self.at += 1;
                b"\x07\x08\x0c\n\r\t\x0b\\\"'"[index]
            }
        };
        self.buffer.push(byte);
        Ok(())
    }

    fn decimal_escape(&mut self) -> Result<u8, &'static str> {
        let mut value = 0;
        for digit in self.source[self.at..]
            .iter()
            .take(3)
            .take_while(|byte| byte.is_ascii_digit())
        {
            value = value * 10 + u32::from(digit - b'0');
            self.at += 1;
        }
        value.try_into().or(Err("decimal escape too large"))
    }

    fn hex_digit(&mut self) -> Result<u8, &'static str> {
        let digit = self.peek().and_then(|byte| char::from(byte).to_digit(16));
        let digit = digit.ok_or("hexadecimal digit expected")?;
        self.at += 1;
        Ok(digit as u8)
    }

    fn unicode_escape(&mut self) -> Result<(), &'static str> {
        self.at += 1;
        self.peek()
            .filter(|&byte| byte == b'{')
            .ok_or("missing '{'")?;
        self.at += 1;
        let mut code = u32::from(self.hex_digit()?);
        while self.peek().is_some_and(|byte| byte.is_ascii_hexdigit()) {
            if code >= 1 << 27 {
                return Err("UTF-8 value too large");
            }
            code = code << 4 | u32::from(self.hex_digit()?);
        }
        self.peek()
            .filter(|&byte| byte == b'}')
            .ok_or("missing '}'")?;
        self.at += 1;
        push_utf8(code, &mut self.buffer);
        Ok(())
    }

    /// Passes `[`, any `=` and `[`, and returns the number of `=`.
    pub(super) fn long_opener(&mut self) -> Option<usize> {
        self.peek().filter(|&byte| byte == b'[')?;
        self.at += 1;
        let from = self.at;
        self.skip_while(|byte| byte == b'=');
        self.peek().filter(|&byte| byte == b'[')?;
        self.at += 1;
        Some(self.at - 1 - from)
    }

    /// Passes the text and the closing bracket of `level`, and returns the text as written.
    pub(super) fn long_body(&mut self, level: usize, what: &str) -> Lexed<&'a [u8]> {
        let (from, first_line) = (self.at, self.line);
        while let Some(offset) = memchr::memchr3(b']', b'\n', b'\r', &self.source[self.at..]) {
            self.at += offset;
            if self.peek() != Some(b']') {
                self.newline();
                continue;
            }
            let end = self.at;
            self.at += 1;
            self.skip_while(|byte| byte == b'=');
            if self.at - end - 1 == level && self.peek() == Some(b']') {
                self.at += 1;
                return Ok(&self.source[from..end]);
            }
        }
        self.at = from;
        Err(self.fault(
            &format!("unfinished long {what} (starting at line {first_line})"),
            None,
        ))
    }

    #[inline(never)]
    pub(super) fn long_string(&mut self) -> Lexed<()> {
        let Some(level) = self.long_opener() else {
            self.pay_for_length()?;
            return Err(self.fault("invalid long string delimiter", Some(self.text())));
        };
        let mut text = self.long_body(level, "string")?;
        self.pay_for_length()?;
        if matches!(text, [b'\n' | b'\r', ..]) {
            text = &text[after_newline(text, 0)..];
        }
        self.plain = Some(text).filter(|text| !text.contains(&b'\r'));
        if self.plain.is_none() {
            self.buffer.clear();
            self.buffer.push(b'[');
            while let Some(end) = memchr::memchr2(b'\n', b'\r', text) {
                self.buffer.extend_from_slice(&text[..end]);
                self.buffer.push(b'\n');
                text = &text[after_newline(text, end)..];
            }
            self.buffer.extend_from_slice(text);
        }
        Ok(())
    }
}

/// The original UTF-8, which has surrogates and takes up to six bytes for 31 bits.
fn push_utf8(code: u32, out: &mut Vec<u8>) {
    if code < 0x80 {
        return out.push(code as u8);
    }
    // With `n` continuation bytes there is room for `5 * n + 6` bits.
    let continuations = (code.ilog2() - 1) / 5;
    out.push(!(0x7f >> continuations) | (code >> (6 * continuations)) as u8);
    out.extend(
        (0..continuations)
            .rev()
            .map(|index| 0x80 | (code >> (6 * index)) as u8 & 0x3f),
    );
}
