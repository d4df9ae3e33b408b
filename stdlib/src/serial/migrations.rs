//! The caller's records and options: which record a saved one is now, and what becomes of its fields.

use perilune_vm::library::*;
use perilune_vm::{Record, Result, Scope, Str, Table, Value};

use super::check_options;
use super::namesakes::Origin;
use super::queue::shown;
use crate::support::{charge_bytes, join};

const RECORDS_ARG: usize = 2;
const OPTIONS_ARG: usize = 4;

pub(super) struct Migrations<'s> {
    /// By name, lists of the caller's records.
    records: Table<'s>,
    /// By saved name, the new name or the record itself.
    renamed: Table<'s>,
    /// By the saved name of a record, its [`Rules`].
    rules: Table<'s>,
    pub is_raw: bool,
    pub unknown: Value<'s>,
}

/// By the saved name of a field, a list of its new name and the function that converts it.
#[derive(Clone, Copy)]
pub(super) struct Rules<'s>(pub Table<'s>);

const NEW_NAME: usize = 1;
const CONVERTER: usize = 2;

impl<'s> Rules<'s> {
    /// The key that a field has now, and its converter or nil.
    pub fn of(self, cx: &Scope<'s>, key: Value<'s>) -> Result<(Value<'s>, Value<'s>)> {
        let Value::Table(rule) = self.0.get(cx, key)? else {
            return Ok((key, Value::Nil));
        };
        let name = Some(rule.get(cx, NEW_NAME)?).filter(|name| !name.is_nil());
        Ok((name.unwrap_or(key), rule.get(cx, CONVERTER)?))
    }

    fn add(self, cx: &Scope<'s>, field: Value<'s>, part: usize, value: Value<'s>) -> Result<()> {
        subtable(cx, self.0, field)?.set(cx, part, value)
    }
}

fn subtable<'s>(cx: &Scope<'s>, table: Table<'s>, key: Value<'s>) -> Result<Table<'s>> {
    if let Value::Table(inner) = table.get(cx, key)? {
        return Ok(inner);
    }
    let inner = cx.table()?;
    table.set(cx, key, inner).map(|()| inner)
}

pub(super) fn as_record<'s>(cx: &Scope<'s>, value: Value<'s>) -> Option<Record<'s>> {
    match value {
        Value::Table(table) => table.as_record(cx),
        _ => None,
    }
}

/// `mod/Name`, or the name alone without a mod.
pub(super) fn qualified<'s>(cx: &Scope<'s>, mod_name: &[u8], name: Str<'s>) -> Result<Str<'s>> {
    match mod_name {
        [] => Ok(name),
        _ => join(cx, &[mod_name, b"/", &name]),
    }
}

fn full_name<'s>(cx: &Scope<'s>, record: Record<'s>) -> Result<Str<'s>> {
    let mod_name = record.source(cx).mod_name;
    qualified(
        cx,
        mod_name.as_deref().unwrap_or_default().as_bytes(),
        record.name(cx),
    )
}

/// What is before and after the last `separator`.
fn split_last(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = text.iter().rposition(|&byte| byte == separator)?;
    Some((&text[..at], &text[at + 1..]))
}

impl<'s> Migrations<'s> {
    pub fn new(
        cx: &Scope<'s>,
        records: Option<Table<'s>>,
        options: Option<Table<'s>>,
    ) -> Result<Self> {
        let options = options.map_or_else(|| cx.table(), Ok)?;
        check_options(
            cx,
            OPTIONS_ARG,
            options,
            &["convert", "raw", "rename", "unknown"],
        )?;
        let migrations = Migrations {
            records: cx.table()?,
            renamed: cx.table()?,
            rules: cx.table()?,
            is_raw: options.get(cx, "raw")?.is_truthy(),
            unknown: options.get(cx, "unknown")?,
        };
        if !matches!(migrations.unknown, Value::Nil | Value::Function(_)) {
            return Err(cx.arg_error(OPTIONS_ARG, "'unknown' must be a function"));
        }
        records.map_or(Ok(()), |list| migrations.add_records(cx, list))?;
        for (option, part) in [("rename", NEW_NAME), ("convert", CONVERTER)] {
            match options.get(cx, option)? {
                Value::Nil => {}
                Value::Table(rules) => {
                    for pair in rules.pairs(cx) {
                        migrations.add_rule(cx, option, part, pair?)?;
                    }
                }
                _ => return Err(cx.arg_error(OPTIONS_ARG, format!("'{option}' must be a table"))),
            }
        }
        Ok(migrations)
    }

    fn add_records(&self, cx: &Scope<'s>, list: Table<'s>) -> Result<()> {
        if list.as_record(cx).is_some() {
            return Err(cx.arg_error(RECORDS_ARG, "list of records expected, got a record"));
        }
        let seen = cx.table()?;
        for pair in list.pairs::<Value, Value>(cx) {
            let (_, value) = pair?;
            cx.charge(4)?;
            let Some(record) = as_record(cx, value) else {
                let problem = format!(
                    "list of records expected, but it holds a {}",
                    value.type_name()
                );
                return Err(cx.arg_error(RECORDS_ARG, problem));
            };
            if seen.get(cx, value)?.is_nil() {
                seen.set(cx, value, true)?;
                let namesakes = subtable(cx, self.records, record.name(cx).into())?;
                namesakes.set(cx, namesakes.raw_len() + 1, value)?;
            }
        }
        Ok(())
    }

    fn add_rule(
        &self,
        cx: &Scope<'s>,
        option: &str,
        part: usize,
        (key, value): (Value<'s>, Value<'s>),
    ) -> Result<()> {
        let Value::Str(name) = key else {
            return Err(cx.arg_error(
                OPTIONS_ARG,
                format!("the keys of '{option}' must be strings"),
            ));
        };
        charge_bytes(cx, 64 + name.len())?;
        let wanted = match (split_last(&name, b'.'), part, value) {
            (Some((record, field)), NEW_NAME, Value::Str(_))
            | (Some((record, field)), CONVERTER, Value::Function(_)) => {
                let rules = Rules(subtable(cx, self.rules, cx.str(record)?.into())?);
                return rules.add(cx, cx.str(field)?.into(), part, value);
            }
            (None, NEW_NAME, _)
                if matches!(value, Value::Str(_)) || as_record(cx, value).is_some() =>
            {
                return self.renamed.set(cx, name, value);
            }
            (None, NEW_NAME, _) => "must be a name or a record",
            (None, ..) => "must have a key like 'Record.field'",
            (_, NEW_NAME, _) => "must be a name",
            _ => "must be a function",
        };
        Err(cx.arg_error(
            OPTIONS_ARG,
            format!("{option}['{}'] {wanted}", shown(&name)),
        ))
    }

    /// Whether a record that is not among the caller's is no error.
    pub fn allows_missing(&self) -> bool {
        self.is_raw || !self.unknown.is_nil()
    }
}

impl<'s: 'n, 'n> Migrations<'s> {
    fn new_name(&self, cx: &Scope<'n>, name: Str<'n>, origin: &Origin) -> Result<Value<'n>> {
        match self
            .renamed
            .get(cx, qualified(cx, &origin.mod_name, name)?)?
        {
            Value::Nil => self.renamed.get(cx, name),
            target => Ok(target),
        }
    }

    /// The record that a saved one is now; its name if there is none; or else what is wrong.
    pub fn record(
        &self,
        cx: &Scope<'n>,
        name: Str<'n>,
        origin: &Origin,
    ) -> Result<Result<Value<'n>, String>> {
        let target = self.new_name(cx, name, origin)?;
        let (name, origin) = match target {
            Value::Str(new) => {
                let (mod_name, new) =
                    split_last(new.as_bytes(), b'/').unwrap_or((&origin.mod_name, new.as_bytes()));
                (
                    cx.str(new)?,
                    &Origin {
                        mod_name: mod_name.into(),
                        place: Vec::new(),
                    },
                )
            }
            _ if let Some(record) = as_record(cx, target) => {
                return Ok(Ok(if self.is_raw {
                    record.name(cx).into()
                } else {
                    target
                }));
            }
            _ => (name, origin),
        };
        let mut namesakes: Vec<(RecordSource, Record)> = Vec::new();
        if let (Value::Table(list), false) = (self.records.get(cx, name)?, self.is_raw) {
            for index in 1..=list.raw_len() {
                cx.charge(32)?;
                namesakes.extend(as_record(cx, list.get(cx, index)?).map(|it| (it.source(cx), it)));
            }
        }
        namesakes.sort_by(|one, other| one.0.cmp(&other.0));
        let mut found = origin.select(&namesakes.iter().map(|it| &it.0).collect::<Vec<_>>());
        // The record may have moved between the game and a mod, and a save of the first release names no mods.
        let may_have_moved = match &namesakes[..] {
            _ if !origin.place.is_empty() => false,
            _ if matches!(target, Value::Str(new) if !new.contains(&b'/'))
                || origin.mod_name.is_empty() =>
            {
                true
            }
            [(only, _)] => only.mod_name.is_none() && self.unknown.is_nil(),
            _ => false,
        };
        if found.is_empty() && may_have_moved {
            found = (0..namesakes.len()).collect();
        }
        let shown = shown(&qualified(cx, &origin.mod_name, name)?);
        Ok(match found[..] {
            [only] => Ok(namesakes[only].1.table().into()),
            // A name that `rename` gives is one that the caller expects to be there.
            [] if self.is_raw || self.allows_missing() && target.is_nil() => Ok(name.into()),
            [] if origin.place.is_empty() => Err(format!("'{shown}' is not in 'records'")),
            [] => Err(format!(
                "'{shown}' of {} is not in 'records'",
                self::shown(&origin.place)
            )),
            _ => Err(format!(
                "two records are called '{shown}', so 'rename' must choose one"
            )),
        })
    }

    /// The rules for the instances of a record that was saved under `names`, the most exact last.
    /// Those of its ancestors count too, under their names and under any that `rename` maps to them.
    pub fn rules(
        &self,
        cx: &Scope<'n>,
        names: [Str<'n>; 2],
        record: Option<Record<'n>>,
    ) -> Result<Option<Rules<'n>>> {
        if self.rules.next(cx, Value::Nil)?.is_none() {
            return Ok(None);
        }
        let parent = record.and_then(|record| record.parent(cx));
        let mut all: Vec<Value> = names.iter().rev().map(|&name| name.into()).collect();
        for ancestor in std::iter::successors(parent, |record| record.parent(cx)) {
            let own = [full_name(cx, ancestor)?.into(), ancestor.name(cx).into()];
            for pair in self.renamed.pairs::<Value, Value>(cx) {
                let (old, new) = pair?;
                cx.charge(1)?;
                if own.contains(&new) || new == ancestor.table().into() {
                    all.push(old);
                }
            }
            for name in own {
                if self.renamed.get(cx, name)?.is_nil() {
                    all.push(name);
                }
            }
        }
        let merged = Rules(cx.table()?);
        for name in all.into_iter().rev() {
            let Value::Table(rules) = self.rules.get(cx, name)? else {
                continue;
            };
            for pair in rules.pairs::<Value, Table>(cx) {
                let (field, rule) = pair?;
                cx.charge(4)?;
                for part in rule.pairs::<usize, Value>(cx) {
                    let (part, value) = part?;
                    merged.add(cx, field, part, value)?;
                }
            }
        }
        Ok(merged.0.next(cx, Value::Nil)?.map(|_| merged))
    }
}
