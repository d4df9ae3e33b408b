//! The text of `mod.toml`.

use std::collections::BTreeMap;

use perilune_bytecode::native_stack;
use toml::de::{DeTable, DeValue};
use toml_parser::lexer::TokenKind;

use super::Manifest;
use crate::mods::version::ANY;

const MAX_BYTES: usize = 1 << 20;
const MAX_NESTING: usize = 16;

/// What the unoptimised parser needs of the native stack, for itself and for each level.
const STACK_BYTES: usize = 32 << 10;
const STACK_BYTES_PER_LEVEL: usize = 4 << 10;

/// These hold one string. Beside the right key, a like one is the game's own: `game` beside `name`.
const TEXTS: [&str; 3] = ["name", "version", "entry"];
const LISTS: [&str; 5] = [
    "dependencies",
    "optional_dependencies",
    "load_after",
    "load_before",
    "conflicts",
];

/// Words that are no slips of the hand, but can only mean one of our keys.
const SYNONYMS: [(&str, &str); 8] = [
    ("deps", "dependencies"),
    ("depends", "dependencies"),
    ("dependson", "dependencies"),
    ("optionaldeps", "optional_dependencies"),
    ("optionaldepends", "optional_dependencies"),
    ("after", "load_after"),
    ("before", "load_before"),
    ("conflictswith", "conflicts"),
];

pub(super) fn manifest(bytes: &[u8]) -> Result<Manifest, String> {
    if bytes.len() > MAX_BYTES {
        return Err("it is larger than 1 MiB".into());
    }
    let source =
        str::from_utf8(bytes).map_err(|error| format!("it must be saved as UTF-8 ({error})"))?;
    check_nesting(source)?;
    let table = DeTable::parse(source).map_err(|error| error.to_string().trim_end().to_owned())?;
    let table = table.get_ref();
    let get = |key: &str| table.get(key).map(|value| value.get_ref());
    for key in table.keys().map(|key| key.get_ref()) {
        if let Some(meant) =
            meant_by(key).filter(|meant| LISTS.contains(meant) || get(meant).is_none())
        {
            return Err(format!("unknown key '{key}'; did you mean '{meant}'?"));
        }
    }

    let [name, version, entry] = TEXTS.map(|key| {
        let text = get(key).and_then(DeValue::as_str);
        text.ok_or_else(|| format!("'{key}' must be a string"))
    });
    let mut manifest = Manifest::new(name?, version?);
    if get("entry").is_some() {
        manifest.entry = entry?.into();
    }
    let [needed, optional, after, before, conflicts] =
        LISTS.map(|key| get(key).map_or(Ok(Vec::new()), |list| mods(key, list)));
    manifest.dependencies = names(needed?, &mut manifest.requirements);
    manifest.optional_dependencies = names(optional?, &mut manifest.requirements);
    let mut stray = BTreeMap::new();
    manifest.load_after = names(after?, &mut stray);
    manifest.load_before = names(before?, &mut stray);
    if let Some(name) = stray.keys().next() {
        return Err(format!(
            "'load_after' and 'load_before' take no version, but '{name}' has one"
        ));
    }
    for (name, versions) in conflicts? {
        if manifest
            .conflicts
            .insert(name.into(), versions.into())
            .is_some()
        {
            return Err(format!("'conflicts' has '{name}' twice"));
        }
    }
    Ok(manifest)
}

/// The parser recurses, and so does dropping its result. Its own limit is too high for a small thread.
fn check_nesting(source: &str) -> Result<(), String> {
    // For each open bracket, the depth inside it. Each dot of a key adds a level too.
    let (mut open, mut depth, mut deepest) = (Vec::new(), 0, 0);
    for token in toml_parser::Source::new(source).lex() {
        match token.kind() {
            TokenKind::Dot => depth += 1,
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => {
                depth += 1;
                open.push(depth);
            }
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => drop(open.pop()),
            TokenKind::Comma | TokenKind::Newline => depth = open.last().copied().unwrap_or(0),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    if deepest > MAX_NESTING {
        Err(format!("it nests more than {MAX_NESTING} deep"))
    } else if native_stack::left()
        .is_some_and(|left| left < STACK_BYTES + deepest * STACK_BYTES_PER_LEVEL)
    {
        Err("this thread has too little stack left to read it".into())
    } else {
        Ok(())
    }
}

/// The key of ours that `key` is a slip for. Case, `_` and `-` count for nothing.
fn meant_by(key: &str) -> Option<&'static str> {
    let known = || TEXTS.into_iter().chain(LISTS);
    if key.len() > 64 || known().any(|known| known == key) {
        return None;
    }
    let plain = |key: &str| key.to_lowercase().replace(['_', '-', ' '], "");
    let key = plain(key);
    // With a word in front, as in `dev_dependencies`, it is a key of its own.
    let has_prefix = |known: &str| {
        key.strip_suffix(&plain(known))
            .is_some_and(|it| it.len() > 1)
    };
    let scored = known()
        .filter(|known| !has_prefix(known))
        .map(|known| (strsim::osa_distance(&key, &plain(known)), known));
    let nearest = scored
        .filter(|&(slips, known)| slips <= (known.len() / 6 + 1).min(3))
        .min();
    let synonym = SYNONYMS.iter().find(|(word, _)| *word == key);
    nearest
        .map(|(_, known)| known)
        .or(synonym.map(|&(_, known)| known))
}

/// Names with their requirements, from `["base >=1.2", "ui"]` or from `{ base = ">=1.2", ui = "*" }`.
fn mods<'t>(key: &str, list: &'t DeValue) -> Result<Vec<(&'t str, &'t str)>, String> {
    let split = |text: &'t str| {
        let (name, requirement) = text.split_at(text.find([' ', '<', '>', '=', '^', '~'])?);
        Some((name, requirement.trim()))
    };
    let mods: Option<_> = match list {
        DeValue::Array(items) => items
            .iter()
            .map(|item| {
                item.get_ref()
                    .as_str()
                    .map(|text| split(text).unwrap_or((text, ANY)))
            })
            .collect(),
        DeValue::Table(pairs) => pairs
            .iter()
            .map(|(name, versions)| Some((&name.get_ref()[..], versions.get_ref().as_str()?)))
            .collect(),
        _ => None,
    };
    mods.ok_or_else(|| format!("'{key}' must be a list of names, such as [\"base\", \"ui >=1.2\"]"))
}

/// Moves the requirements aside. Two on one mod must both be met.
fn names(mods: Vec<(&str, &str)>, requirements: &mut BTreeMap<String, String>) -> Vec<String> {
    for &(name, requirement) in mods.iter().filter(|(_, requirement)| *requirement != ANY) {
        let all = requirements.entry(name.into()).or_default();
        all.extend([if all.is_empty() { "" } else { ", " }, requirement]);
    }
    mods.into_iter().map(|(name, _)| name.into()).collect()
}
