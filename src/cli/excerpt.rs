//! Draws the source lines of a syntax error.
//!
//! Source is bytes and its lines have any length, while the renderer wants text. So each marked
//! place gets a short window of its line, decoded as UTF-8 where that works and else as Latin-1.

use std::{
    io::{self, IsTerminal},
    ops::Range,
};

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use perilune_compiler::SyntaxError;

/// The bytes shown on each side of the start of a mark.
const MARGIN: usize = 64;

/// The excerpt of an error, for standard error.
pub fn render(source: &[u8], error: &SyntaxError) -> String {
    let marks = Marks {
        level: Level::ERROR,
        span: &error.span,
        related: &error.related,
        hint: &error.hint,
    };
    draw(&Lines::new(source), marks, io::stderr().is_terminal())
}

pub struct Marks<'a> {
    pub level: Level<'a>,
    pub span: &'a Range<usize>,
    /// Another place, with its label.
    pub related: &'a Option<(Range<usize>, String)>,
    pub hint: &'a Option<String>,
}

pub fn draw(lines: &Lines, marks: Marks, is_for_terminal: bool) -> String {
    let source = lines.source;
    let place = visible(source, marks.span);
    let window = Window::around(source, place.start);
    let mut snippet = window.snippet(lines, window.mark(AnnotationKind::Primary, &place));
    let mut other = None;
    if let Some((span, label)) = marks.related {
        let related = visible(source, span);
        let mark = |window: &Window| window.mark(AnnotationKind::Context, &related).label(label);
        if window.range.contains(&related.start) {
            snippet = snippet.annotation(mark(&window));
        } else {
            let window = Window::around(source, related.start);
            other = Some(window.snippet(lines, mark(&window)));
        }
    }
    let group = Group::with_level(marks.level)
        .elements(other)
        .element(snippet)
        .elements(marks.hint.iter().map(|hint| Level::HELP.message(hint)));
    let colour = is_for_terminal && std::env::var_os("NO_COLOR").is_none();
    let renderer = if colour {
        Renderer::styled()
    } else {
        Renderer::plain()
    };
    renderer.render(&[group])
}

/// Moves a mark at the end of the source back to just after the last text.
pub fn visible(source: &[u8], span: &Range<usize>) -> Range<usize> {
    if span.start < source.len() {
        return span.clone();
    }
    let end = source.trim_ascii_end().len();
    end..end
}

/// A part of one line.
struct Window<'a> {
    source: &'a [u8],
    range: Range<usize>,
}

impl<'a> Window<'a> {
    fn around(source: &'a [u8], position: usize) -> Self {
        // The margin stretches by up to three bytes so as not to split a UTF-8 sequence.
        let stops = |distance: usize, edge: usize| {
            let inside_character = matches!(source.get(edge), Some(0x80..0xC0));
            distance >= MARGIN + if inside_character { 3 } else { 0 }
        };
        let (mut start, mut end) = (position, position);
        while is_text(source, start.checked_sub(1)) && !stops(position - start, start) {
            start -= 1;
        }
        while is_text(source, Some(end)) && !stops(end - position, end) {
            end += 1;
        }
        let range = start..end;
        Self { source, range }
    }

    /// The window's text as far as `end`.
    fn text_until(&self, end: usize) -> String {
        let Range { start, end: limit } = self.range;
        let mut text = String::from(ellipsis(self.source, start.checked_sub(1)));
        for piece in self.source[start..end.clamp(start, limit)].utf8_chunks() {
            let latin1 = piece.invalid().iter().copied().map(char::from);
            text.extend(piece.valid().chars().chain(latin1).map(printable));
        }
        text
    }

    fn mark<'t>(&self, kind: AnnotationKind, span: &Range<usize>) -> Annotation<'t> {
        let text = self.text_until(self.range.end);
        let offset = |position| text.floor_char_boundary(self.text_until(position).len());
        let start = offset(span.start);
        kind.span(start..offset(span.end).max(start))
    }

    fn snippet<'t>(&self, lines: &Lines, mark: Annotation<'t>) -> Snippet<'t, Annotation<'t>> {
        let end = self.range.end;
        let text = self.text_until(end) + ellipsis(self.source, Some(end));
        Snippet::source(text)
            .line_start(lines.line_of(self.range.start))
            .annotation(mark)
    }
}

/// Whether there is a byte at `position` that is no line break.
fn is_text(source: &[u8], position: Option<usize>) -> bool {
    let byte = position.and_then(|position| source.get(position));
    !matches!(byte, None | Some(b'\n' | b'\r'))
}

fn ellipsis(source: &[u8], outside: Option<usize>) -> &'static str {
    if is_text(source, outside) { "..." } else { "" }
}

/// The renderer has pictures for ASCII's control characters, but would pass the others on.
fn printable(character: char) -> char {
    match character {
        '\u{80}'..'\u{A0}' => char::REPLACEMENT_CHARACTER,
        _ => character,
    }
}

/// Where the lines of a source start. CR, LF, CRLF and LFCR are each one break.
pub struct Lines<'a> {
    pub source: &'a [u8],
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        let (mut starts, mut text) = (vec![0], source);
        loop {
            text = match text {
                [b'\r', b'\n', rest @ ..]
                | [b'\n', b'\r', rest @ ..]
                | [b'\r' | b'\n', rest @ ..] => {
                    starts.push(source.len() - rest.len());
                    rest
                }
                [_, rest @ ..] => rest,
                [] => return Self { source, starts },
            };
        }
    }

    fn line_of(&self, position: usize) -> usize {
        self.starts.partition_point(|&start| start <= position)
    }

    /// The line and the column, from 1. A column is a character, or a byte that is no UTF-8.
    pub fn locate(&self, position: usize) -> (usize, usize) {
        let line = self.line_of(position);
        let pieces = self.source[self.starts[line - 1]..position].utf8_chunks();
        let width = pieces.map(|piece| piece.valid().chars().count() + piece.invalid().len());
        (line, 1 + width.sum::<usize>())
    }
}
