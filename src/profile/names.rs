//! What reports call functions, and making the names that scripts chose safe to show.

use std::collections::HashMap;
use std::sync::Arc;

use perilune_vm::recording::{Origin, Routine};

use super::definitions;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Script,
    Native,
    Collector,
}

/// The texts are as the script has them, so each format escapes them.
#[derive(Clone)]
pub struct Name {
    pub kind: Kind,
    pub name: String,
    /// Empty unless it is a script's, and then `line` is where it is defined.
    pub file: String,
    pub line: u32,
    /// The mod that loaded it.
    pub owner: Option<Arc<str>>,
    /// It comes from a file, and not from a string that some script loaded.
    pub is_in_file: bool,
}

impl Name {
    /// `update (world.lua:12)`, `string.rep [native]` or `[collector]`, escaped.
    pub fn label(&self) -> String {
        match self.kind {
            Kind::Script if self.file.is_empty() => format!("[{}]", self.name),
            Kind::Script => format!("{} ({})", printable(&self.name), self.position(self.line)),
            Kind::Native => format!("{} [native]", printable(&self.name)),
            Kind::Collector => "[collector]".into(),
        }
    }

    /// `world.lua:12`, escaped.
    pub fn position(&self, line: u32) -> String {
        match line {
            0 => printable(&self.file),
            _ => format!("{}:{line}", printable(&self.file)),
        }
    }
}

/// Escapes whatever could steer a terminal or break a line, and cuts the middle out of a long text.
pub fn printable(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\'' | '\\' => character.to_string(),
        _ => character.escape_debug().to_string(),
    };
    shortened(text, 120).chars().map(escape).collect()
}

pub fn shortened(text: &str, most: usize) -> String {
    let length = text.chars().count();
    if length <= most {
        return text.into();
    }
    let (head, tail) = (most / 2 - 2, most - most / 2 - 1);
    let start: String = text.chars().take(head).collect();
    start + "..." + &text.chars().skip(length - tail).collect::<String>()
}

pub fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// The file of a function, or what messages call its chunk.
pub fn file(module: &perilune_bytecode::Verified, index: u32) -> String {
    let path = module
        .source
        .as_deref()
        .and_then(|name| name.strip_prefix(b"@"));
    path.filter(|path| !path.is_empty())
        .map_or_else(|| lossy(&module.short_source(index)), lossy)
}

pub fn of_routines(routines: &[Routine]) -> Vec<Name> {
    let mut defined_names = HashMap::new();
    let name = |routine: &Routine| {
        let plain = |kind, name| Name {
            kind,
            name,
            file: String::new(),
            line: 0,
            owner: None,
            is_in_file: false,
        };
        let (module, index) = match &routine.origin {
            Origin::Script(module, index) => (module, *index),
            Origin::Native(name) => return plain(Kind::Native, lossy(name)),
            Origin::Collector => return plain(Kind::Collector, "collector".into()),
            Origin::Others => return plain(Kind::Script, "others".into()),
        };
        let defined = defined_names
            .entry(Arc::as_ptr(module))
            .or_insert_with(|| definitions::names(module))
            .get(&index)
            .cloned();
        let line = module.functions[index as usize].first_line;
        let source = module.source.as_deref().unwrap_or(b"=?");
        Name {
            kind: Kind::Script,
            name: defined
                .unwrap_or_else(|| if line == 0 { "main chunk" } else { "function" }.into()),
            file: file(module, index),
            line,
            owner: routine.owner.clone(),
            is_in_file: source.starts_with(b"@"),
        }
    };
    routines.iter().map(name).collect()
}
