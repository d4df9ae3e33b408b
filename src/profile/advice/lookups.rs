//! Why a field was looked up by name, in words, and what its author can do about it.

use perilune_vm::recording::{FieldSite, MAX_LAYOUTS, Miss};

use super::{Code, Tip};
use crate::profile::Located;
use crate::profile::counts::{lookup_count, misses};
use crate::profile::names::{printable, shortened};

/// A lookup takes about as long as so many cached accesses.
const LOOKUP_COST: f64 = 8.0;

/// The sites with lookups, apart from those before a site is linked, which are no news.
pub(super) fn find(code: Code<'_>) -> impl Iterator<Item = Tip<'_>> {
    code.routine
        .sites
        .iter()
        .enumerate()
        .filter_map(move |(pc, site)| {
            let field = site.field.as_deref()?;
            let (miss, count) = misses(field)
                .into_iter()
                .find(|it| it.0 != Miss::FirstRuns)?;
            let place = Located {
                name: code.name,
                function: code.function,
                pc,
                line: 0,
                site,
            };
            let advice = explain(miss, field);
            let reason = format!(
                ".{}: {}",
                shortened(&printable(&place.field().0), 20),
                advice.reason
            );
            let cost =
                (field.statics + field.cached) as f64 + LOOKUP_COST * lookup_count(field) as f64;
            let saved = (LOOKUP_COST - 1.0) * count as f64 / cost;
            Some(Tip {
                count,
                ..code.tip(
                    pc,
                    advice.code,
                    reason,
                    advice.remedy,
                    saved * code.time(pc),
                )
            })
        })
}

pub struct Advice {
    /// What JSON calls the cause.
    pub code: &'static str,
    pub reason: String,
    pub remedy: &'static str,
}

pub fn layouts_seen(field: &FieldSite) -> String {
    let count = field.layouts.len();
    format!(
        "{count}{} layouts seen here",
        if count == MAX_LAYOUTS { " or more" } else { "" }
    )
}

pub fn explain(miss: Miss, field: &FieldSite) -> Advice {
    let layouts = layouts_seen(field);
    let (code, reason, remedy) = match miss {
        Miss::FirstRuns => (
            "first_runs",
            "the site had not been linked yet",
            "nothing: a site has a cache after it has run twice",
        ),
        Miss::Metamethod => (
            "metamethod",
            "an __index or __newindex function is called",
            "make __index a table, or store the field in the object",
        ),
        Miss::NotTable => (
            "not_table",
            "values of several types come by",
            "call the library function, as in string.sub(s), or keep to one type",
        ),
        Miss::Stale => (
            "stale",
            "a class has changed, or a collection has ended",
            "finish classes before using them, and allocate less",
        ),
        Miss::HashPart => (
            "hash_part",
            "the table has computed keys",
            "keep computed keys in a table of their own, apart from fields",
        ),
        Miss::Layouts => (
            "layouts",
            &*layouts,
            "build these tables with the same fields in the same order, or use a record",
        ),
        Miss::NewField => (
            "new_field",
            "the store adds the field",
            "name the field in the table's constructor",
        ),
        Miss::Barrier => (
            "barrier",
            "the collector was marking",
            "allocate less, so that the collector runs less",
        ),
        Miss::NilField => (
            "nil_field",
            "the field is nil",
            "give the field a value, such as false",
        ),
        Miss::ClassStore => (
            "class_store",
            "the store gives a class a new key, or fails",
            "keep changing data out of classes and metatables",
        ),
        Miss::Hooked => (
            "hooked",
            "a debug hook is set",
            "remove the hook, which turns every cache off",
        ),
    };
    Advice {
        code,
        reason: reason.into(),
        remedy,
    }
}
