//! Strings that are built only to be keys.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use perilune_bytecode::{Instr, Reg};

use super::flow::{Use, callee_name, result, uses};
use super::{Code, Tip};
use crate::profile::Profile;
use crate::profile::names::Kind;

const BUILDERS: [&str; 3] = ["format", "tostring", "concat"];
/// Through how many calls a string is followed.
const MAX_CALLS: usize = 3;
/// Working out a number takes the rest.
const SAVED: f64 = 0.9;

/// A routine and a position in it.
pub type Position = (usize, usize);

struct Search<'a, 'p> {
    by_index: HashMap<usize, Code<'p>>,
    /// By routine, the instructions that may call it.
    callers: HashMap<usize, Vec<Position>>,
    /// By the last part of their names, the script functions.
    by_name: &'a HashMap<&'p str, Vec<usize>>,
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

impl Search<'_, '_> {
    /// Those that were seen in samples, and the one function that has the name.
    fn callees(&self, code: Code, pc: usize) -> Vec<usize> {
        let mut all: Vec<_> = code.routine.sites[pc]
            .callees
            .iter()
            .map(|it| it.0 as usize)
            .collect();
        let name = callee_name(code.function, pc).and_then(|name| str::from_utf8(name).ok());
        if let Some(&[only]) = name
            .and_then(|name| self.by_name.get(name))
            .map(Vec::as_slice)
        {
            all.push(only);
        }
        all.retain(|it| self.by_index.contains_key(it));
        all
    }

    /// Adds the places where what `reg` holds from `start` on is a key.
    fn follow(
        &self,
        code: Code,
        start: usize,
        reg: Reg,
        calls: usize,
        found: &mut BTreeSet<Position>,
    ) {
        for (pc, kind) in uses(code.function, start, reg) {
            match kind {
                Use::Key => _ = found.insert((code.index, pc)),
                _ if calls == 0 => {}
                Use::Joined => self.follow_result(code, pc, calls - 1, found),
                Use::Returned => self.follow_return(code, calls - 1, found),
                Use::Argument(number) => {
                    for callee in self.callees(code, pc) {
                        self.follow(
                            self.by_index[&callee],
                            0,
                            Reg(number as u16),
                            calls - 1,
                            found,
                        );
                    }
                }
                Use::Changed | Use::Kept => {}
            }
        }
    }

    fn follow_result(&self, code: Code, pc: usize, calls: usize, found: &mut BTreeSet<Position>) {
        match result(code.function.code[pc]) {
            Some(reg) => self.follow(code, pc + 1, reg, calls, found),
            None if calls > 0 => self.follow_return(code, calls - 1, found),
            None => {}
        }
    }

    fn follow_return(&self, code: Code, calls: usize, found: &mut BTreeSet<Position>) {
        for &(caller, pc) in self.callers.get(&code.index).into_iter().flatten() {
            self.follow_result(self.by_index[&caller], pc, calls, found);
        }
    }
}

fn is_call(instr: Instr) -> bool {
    matches!(instr, Instr::Call { .. } | Instr::TailCall { .. })
}

fn builds_string(profile: &Profile, code: Code, pc: usize) -> bool {
    let (instr, site) = (code.function.code[pc], &code.routine.sites[pc]);
    let mut natives = site
        .callees
        .iter()
        .map(|it| &profile.names[it.0 as usize])
        .filter(|it| it.kind == Kind::Native);
    let is_named_so = || {
        callee_name(code.function, pc)
            .is_some_and(|name| BUILDERS.iter().any(|it| it.as_bytes() == name))
    };
    matches!(instr, Instr::Concat { .. })
        || is_call(instr)
            && (natives.any(|it| BUILDERS.contains(&last_part(&it.name))) || is_named_so())
}

/// Also gives the instructions that build those strings.
pub fn find<'p>(profile: &'p Profile, all: &[Code<'p>]) -> (Vec<Tip<'p>>, BTreeSet<Position>) {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for code in all {
        by_name
            .entry(last_part(&code.name.name))
            .or_default()
            .push(code.index);
    }
    let mut search = Search {
        by_index: all.iter().map(|&code| (code.index, code)).collect(),
        callers: HashMap::new(),
        by_name: &by_name,
    };
    let is_hot =
        |code: Code, pc| code.time(pc) > 0.0 || super::run_count(&code.routine.sites[pc]) > 2;
    let hot = all
        .iter()
        .flat_map(|&code| (0..code.function.code.len()).map(move |pc| (code, pc)));
    let hot: Vec<_> = hot.filter(|&(code, pc)| is_hot(code, pc)).collect();
    for &(code, pc) in hot
        .iter()
        .filter(|(code, pc)| is_call(code.function.code[*pc]))
    {
        for callee in BTreeSet::from_iter(search.callees(code, pc)) {
            search
                .callers
                .entry(callee)
                .or_default()
                .push((code.index, pc));
        }
    }
    let mut keys = BTreeMap::new();
    for &(code, pc) in hot
        .iter()
        .filter(|&&(code, pc)| builds_string(profile, code, pc))
    {
        let mut found = BTreeSet::new();
        search.follow_result(code, pc, MAX_CALLS, &mut found);
        keys.extend((!found.is_empty()).then_some(((code.index, pc), found)));
    }
    let tips = keys.keys().map(|&(routine, pc)| {
        let code = search.by_index[&routine];
        let remedy = "make the key a number, such as x * 65536 + y, nest tables, or build it once";
        code.tip(
            pc,
            "string_key",
            "a key is built from strings",
            remedy,
            SAVED * code.time(pc),
        )
    });
    (tips.collect(), keys.into_keys().collect())
}
