//! Snapshots of what is alive, and the difference between two.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use perilune_vm::library::*;
use serde_json::{Value as Json, json};

use super::json::in_ascii;
use super::names::{lossy, printable, shortened};
use super::text::{Page, count, size};
use crate::{Error, Lua, Result, Scope, Value};

/// Changes only if a key is removed or gets another meaning.
const FORMAT: u64 = 1;

/// Names, each with a count and bytes.
type Totals = Vec<(String, (i64, i64))>;

/// Objects that are alike in their type, in what made them, and in the path that keeps them alive.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapGroup {
    /// Such as `table`, `string` or `function`.
    pub type_name: String,
    /// The record that they are instances of.
    pub record: Option<String>,
    /// The mod that made them, or else that holds them.
    pub mod_name: Option<String>,
    /// The file and line that made them. Functions have theirs, and other objects if they were made
    /// in a profile of the mode [`Heap`](crate::ProfileMode::Heap).
    pub made_at: Option<(String, u32)>,
    /// A shortest path to them, in which `[*]` is any member of a collection.
    pub path: String,
    /// How many there are. In a difference, this and the sizes may be negative.
    pub count: i64,
    /// Their own size.
    pub bytes: i64,
    /// The same, with all the objects whose paths lead through them.
    pub held_bytes: i64,
}

/// What was alive in a VM at one moment, or what changed between two.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeapSnapshot {
    groups: Vec<HeapGroup>,
    is_difference: bool,
}

impl Lua {
    /// Lists what is alive. It runs no collection and no script, and takes time and memory by the
    /// size of the heap.
    pub fn heap_snapshot(&mut self) -> HeapSnapshot {
        self.scope(HeapSnapshot::take)
    }
}

fn signed(number: i64, is_difference: bool, show: fn(u64) -> String) -> String {
    let sign = match number {
        ..=-1 => "-",
        1.. if is_difference => "+",
        _ => "",
    };
    format!("{sign}{}", show(number.unsigned_abs()))
}

impl HeapGroup {
    fn line(&self) -> Option<String> {
        self.made_at.as_ref().map(|(file, line)| match line {
            0 => file.clone(),
            _ => format!("{file}:{line}"),
        })
    }

    fn from_json(row: &Json) -> Option<HeapGroup> {
        let text = |key: &str| row[key].as_str().map(String::from);
        let line = row["line"].as_u64().and_then(|line| line.try_into().ok());
        // No sum of these can overflow.
        let number = |key: &str| row[key].as_i64().filter(|it| it.unsigned_abs() < 1 << 40);
        Some(HeapGroup {
            type_name: text("type")?,
            record: text("record"),
            mod_name: text("mod"),
            made_at: text("file").zip(line),
            path: text("path")?,
            count: number("count")?,
            bytes: number("bytes")?,
            held_bytes: number("held_bytes")?,
        })
    }
}

impl HeapSnapshot {
    /// [`Lua::heap_snapshot`] from inside a scope, such as a host function's.
    pub fn take(cx: &Scope<'_>) -> HeapSnapshot {
        let groups = cx
            .nested(|cx| cx.survey(&crate::mods::globals::all(cx)))
            .into_iter()
            .map(|group| HeapGroup {
                type_name: group.type_name.into(),
                record: group.record.as_deref().map(lossy),
                mod_name: group.owner.as_deref().map(String::from),
                made_at: (group.maker).map(|(module, index, line): (Arc<_>, _, _)| {
                    (super::names::file(&module, index), line)
                }),
                path: group.path,
                count: group.amount.count as i64,
                bytes: group.amount.bytes as i64,
                held_bytes: group.held_bytes as i64,
            });
        HeapSnapshot::merged(groups, false)
    }

    /// A shortest path that keeps a value alive, such as `_G.world.listeners[3] > upvalue self`.
    /// `None` if it is no object, or only open scopes have it.
    pub fn path_to<'s>(cx: &Scope<'s>, value: Value<'s>) -> Option<String> {
        cx.path_to(value, &crate::mods::globals::all(cx))
    }

    fn merged(groups: impl Iterator<Item = HeapGroup>, is_difference: bool) -> HeapSnapshot {
        let mut all = BTreeMap::<_, HeapGroup>::new();
        for group in groups {
            let it = group.clone();
            let entry = all.entry((it.path, it.type_name, it.record, it.mod_name, it.made_at));
            let entry = entry.and_modify(|sum| {
                sum.count += group.count;
                sum.bytes += group.bytes;
                sum.held_bytes += group.held_bytes;
            });
            entry.or_insert(group);
        }
        let mut groups: Vec<_> = all
            .into_values()
            .filter(|it| (it.count, it.bytes) != (0, 0))
            .collect();
        // What a single object holds says little: the globals hold everything.
        groups.sort_by_key(|it| {
            Reverse(if it.count > 1 {
                it.held_bytes
            } else {
                it.bytes
            })
        });
        HeapSnapshot {
            groups,
            is_difference,
        }
    }

    /// What has come and gone since an earlier snapshot.
    pub fn since(&self, earlier: &HeapSnapshot) -> HeapSnapshot {
        let gone = earlier.groups.iter().map(|it| HeapGroup {
            count: -it.count,
            bytes: -it.bytes,
            held_bytes: -it.held_bytes,
            ..it.clone()
        });
        HeapSnapshot::merged(self.groups.iter().cloned().chain(gone), true)
    }

    /// The groups that hold the most first. A single object counts only its own size for that.
    pub fn groups(&self) -> &[HeapGroup] {
        &self.groups
    }

    /// The counts and bytes by whatever `key` gives, the largest first.
    fn totals(&self, key: impl Fn(&HeapGroup) -> Option<String>) -> Totals {
        let mut totals = BTreeMap::<_, (i64, i64)>::new();
        for (name, group) in self
            .groups
            .iter()
            .filter_map(|group| Some((key(group)?, group)))
        {
            let total = totals.entry(name).or_default();
            *total = (total.0 + group.count, total.1 + group.bytes);
        }
        let mut totals: Vec<_> = totals.into_iter().filter(|it| it.1 != (0, 0)).collect();
        totals.sort_by_key(|(_, (_, bytes))| Reverse(*bytes));
        totals
    }

    fn tables(&self) -> [(&'static str, Totals); 4] {
        [
            ("type", self.totals(|it| Some(it.type_name.clone()))),
            ("record", self.totals(|it| it.record.clone())),
            ("mod", self.totals(|it| it.mod_name.clone())),
            ("line", self.totals(HeapGroup::line)),
        ]
    }

    fn total(&self) -> (i64, i64) {
        (self.groups.iter()).fold((0, 0), |sum, it| (sum.0 + it.count, sum.1 + it.bytes))
    }

    /// A summary that fits a screen: the largest groups with their paths, and the totals.
    pub fn text(&self) -> String {
        let number = |number| signed(number, self.is_difference, count);
        let bytes = |number| signed(number, self.is_difference, size);
        let (mut page, total) = (Page::default(), self.total());
        let title = if self.is_difference {
            "Change"
        } else {
            "Alive"
        };
        page.line(format!(
            "{title}: {} objects of {}",
            number(total.0),
            bytes(total.1)
        ));
        page.line("");
        page.row(
            ["count", "size", "holds"],
            "what, and the path that keeps it alive",
        );
        for group in self.groups.iter().take(8) {
            let mut what = printable(group.record.as_ref().unwrap_or(&group.type_name));
            what.extend(
                group
                    .line()
                    .map(|line| format!(" made at {}", printable(&line))),
            );
            what.extend(
                group
                    .mod_name
                    .as_ref()
                    .map(|name| format!(" (mod {})", printable(name))),
            );
            page.row(
                [
                    &number(group.count),
                    &bytes(group.bytes),
                    &bytes(group.held_bytes),
                ],
                &what,
            );
            page.line(format!(
                "{:11}{}",
                "",
                shortened(&printable(&group.path), 89)
            ));
        }
        for (title, rows) in self.tables().into_iter().filter(|it| !it.1.is_empty()) {
            page.line("");
            page.row(["count", "size", ""], title);
            for (name, amount) in rows.into_iter().take(5) {
                page.row([&number(amount.0), &bytes(amount.1), ""], &printable(&name));
            }
        }
        page.0
    }

    /// Everything, as the JSON object that the manual's page on memory describes.
    pub fn json(&self) -> String {
        let groups = self.groups.iter().map(|it| {
            let (file, line) = it.made_at.clone().unzip();
            json!({
                "type": it.type_name, "record": it.record, "mod": it.mod_name, "file": file, "line": line,
                "path": it.path, "count": it.count, "bytes": it.bytes, "held_bytes": it.held_bytes,
            })
        });
        let total = self.total();
        let mut report = json!({
            "heap_format": FORMAT, "difference": self.is_difference, "count": total.0, "bytes": total.1,
            "groups": groups.collect::<Json>(),
        });
        for (title, rows) in self.tables() {
            let rows = rows
                .into_iter()
                .map(|(name, it)| json!({ "name": name, "count": it.0, "bytes": it.1 }));
            report[format!("{title}s")] = rows.collect();
        }
        in_ascii(&format!("{report:#}\n"))
    }

    /// Reads what [`HeapSnapshot::json`] wrote.
    pub fn from_json(text: &str) -> Result<HeapSnapshot> {
        let report: Json =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(Error::external)?;
        let rows = report["groups"]
            .as_array()
            .filter(|_| report["heap_format"] == FORMAT);
        let groups: Option<Vec<_>> =
            rows.and_then(|rows| rows.iter().map(HeapGroup::from_json).collect());
        let groups = groups
            .ok_or_else(|| Error::runtime(format!("not a heap snapshot of format {FORMAT}")))?;
        Ok(HeapSnapshot::merged(
            groups.into_iter(),
            report["difference"] == true,
        ))
    }
}
