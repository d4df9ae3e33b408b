//! Why a field was looked up by name, in words, and what its author can do about it.

use perilune_vm::recording::{FieldSite, MAX_LAYOUTS, Miss};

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
