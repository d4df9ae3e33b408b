//! Names that their own file does not explain, and whether the rest of the program does.

use super::{Code, Definitions, Diagnostic};
use crate::spelling::nearest;
use hashbrown::HashMap;
use std::ops::Range;

/// What takes the place of a global of another version of Lua.
pub fn replacement(global: &str) -> Option<&'static str> {
    Some(match global {
        "bit" | "bit32" => "the bitwise operators",
        "gcinfo" => "collectgarbage(\"count\")",
        "getfenv" | "setfenv" => "_ENV",
        "loadstring" => "load",
        "module" => "a table that the file returns",
        "newproxy" => "a table with a metatable",
        "unpack" => "table.unpack",
        _ => return None,
    })
}

/// Names that other versions have in their libraries, and that are like names of this one.
const OLD_MEMBERS: [&str; 9] = [
    "atan2", "cosh", "frexp", "gfind", "ldexp", "loaders", "mod", "sinh", "tanh",
];

pub struct Doubt {
    pub name: String,
    pub span: Range<usize>,
    pub about: About,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Method,
}

pub enum About {
    Global {
        /// A local in scope with a similar name.
        near_local: Option<String>,
        /// Whether a local elsewhere in the file has the same name.
        is_local_elsewhere: bool,
        /// Whether the file tests for it.
        is_optional: bool,
    },
    /// A field of an instance, or of the record itself.
    Field {
        /// The record, its parent, and so on.
        lineage: Vec<String>,
        access: Access,
        /// Whether a host may add to it.
        is_prescribed: bool,
    },
    /// A name that is looked up in a library: for the library itself, or for a value of its type.
    Member {
        library: String,
        /// The lanes of the value, or `None` for the library itself.
        lanes: Option<&'static [&'static str]>,
    },
}

pub fn settle(doubts: Vec<Doubt>, definitions: &Definitions) -> Vec<Diagnostic> {
    // An engine's global that was not named may be read thousands of times.
    let mut near_globals = HashMap::new();
    let settled = doubts.iter().filter_map(|doubt| match &doubt.about {
        About::Global { .. } if definitions.globals.contains(&doubt.name) => None,
        About::Global {
            near_local,
            is_local_elsewhere,
            is_optional,
        } => {
            let near_global = *near_globals.entry(&doubt.name).or_insert_with(|| {
                nearest(&doubt.name, definitions.globals.iter().map(String::as_str))
            });
            let near = near_local.as_deref().into_iter().chain(near_global);
            let near = nearest(&doubt.name, near).filter(|_| replacement(&doubt.name).is_none());
            // `DEBUG` is a switch, and no slip for `debug`.
            let is_slip = near.is_some_and(|near| near.to_ascii_uppercase() != doubt.name);
            (is_slip || !is_optional).then(|| doubt.global(near, *is_local_elsewhere))
        }
        About::Field {
            lineage,
            access,
            is_prescribed,
        } => doubt.field(lineage, *access, *is_prescribed, definitions),
        About::Member { library, lanes } => doubt.member(library, *lanes, definitions),
    });
    settled.collect()
}

impl Doubt {
    fn global(&self, near: Option<&str>, is_local_elsewhere: bool) -> Diagnostic {
        let name = &self.name;
        let message = format!("global '{name}' is read but defined nowhere");
        let mut warning = Diagnostic::new(Code::UndefinedGlobal, message, self.span.clone());
        if let Some(instead) = replacement(name) {
            warning.hint = Some(format!("Lua 5.4 has no '{name}'; use {instead}"));
        } else if is_local_elsewhere {
            warning.hint = Some(format!("the file's local '{name}' is not in scope here"));
        }
        warning.suggest(near)
    }

    fn field(
        &self,
        lineage: &[String],
        access: Access,
        is_prescribed: bool,
        definitions: &Definitions,
    ) -> Option<Diagnostic> {
        let (name, record) = (&self.name, &lineage[0]);
        let is_member = |owner: &String| definitions.has_member(owner, name);
        if lineage.iter().any(is_member)
            || definitions.family_has_member(record, name)
            || definitions.untyped_stores.contains(name)
        {
            return None;
        }
        let members = lineage.iter().flat_map(|owner| definitions.members(owner));
        let near = nearest(name, members);
        // An instance may have further fields, so an unlike name is wrong only if nothing sets it.
        if near.is_none() && (is_prescribed || definitions.keys.contains(name)) {
            return None;
        }
        let noun = match access {
            Access::Method => "method",
            Access::Read | Access::Write => "field",
        };
        let message = format!("record '{record}' has no {noun} '{name}'");
        Some(Diagnostic::new(Code::UnknownField, message, self.span.clone()).suggest(near))
    }

    fn member(
        &self,
        library: &str,
        lanes: Option<&[&str]>,
        definitions: &Definitions,
    ) -> Option<Diagnostic> {
        let name = &self.name;
        if lanes.is_none() && OLD_MEMBERS.contains(&name.as_str())
            || definitions.has_member(library, name)
            || definitions.untyped_stores.contains(name)
        {
            return None;
        }
        let known = lanes.unwrap_or_default().iter().copied();
        let near = nearest(name, known.chain(definitions.members(library)));
        let message = match lanes {
            // Hosts and other versions of Lua add to the libraries.
            None => near.map(|_| format!("library '{library}' has no field '{name}'"))?,
            Some(_) => format!("{library} values have no field or method '{name}'"),
        };
        Some(Diagnostic::new(Code::UnknownField, message, self.span.clone()).suggest(near))
    }
}
