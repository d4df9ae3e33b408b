//! Breakpoints, and the instructions that they fall on.

use perilune_bytecode::Module;
use perilune_vm::library::stops;

use super::wire::Answer;

#[derive(Clone)]
pub struct Breakpoint {
    pub id: u32,
    /// The line that was asked for, and the one that the client was told of.
    pub line: u32,
    pub reported: Option<u32>,
    pub condition: Option<String>,
    pub hit_rule: Option<HitRule>,
    /// It logs this, and does not stop.
    pub message: Option<String>,
}

impl Breakpoint {
    pub fn is_like(&self, other: &Breakpoint) -> bool {
        (self.line, &self.condition, self.hit_rule, &self.message)
            == (other.line, &other.condition, other.hit_rule, &other.message)
    }
}

/// The hits that count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HitRule {
    Between(u64, u64),
    Every(u64),
}

impl HitRule {
    pub fn parse(text: &str) -> Answer<HitRule> {
        let (sign, digits) = text.split_at(text.find(|it: char| it.is_ascii_digit()).unwrap_or(0));
        Ok(match (sign.trim(), digits.trim().parse::<u64>()) {
            ("" | "=" | "==", Ok(count)) => HitRule::Between(count, count),
            (">=", Ok(count)) => HitRule::Between(count, u64::MAX),
            (">", Ok(count)) => HitRule::Between(count.saturating_add(1), u64::MAX),
            ("<=", Ok(count)) => HitRule::Between(0, count),
            ("<", Ok(count)) => HitRule::Between(0, count.saturating_sub(1)),
            ("%", Ok(count @ 1..)) => HitRule::Every(count),
            _ => return Err("a hit count is written 5, >= 5, > 5, <= 5, < 5 or % 5".into()),
        })
    }

    pub fn admits(self, hit: u64) -> bool {
        match self {
            HitRule::Between(first, last) => (first..=last).contains(&hit),
            HitRule::Every(count) => hit.is_multiple_of(count),
        }
    }
}

/// Where a module can stop.
pub struct Lines {
    /// A line, a function and a position, in order.
    stops: Vec<(u32, u32, usize)>,
    /// The first and last line of each function.
    extents: Vec<(u32, u32)>,
}

impl Lines {
    pub fn of(module: &Module) -> Lines {
        let mut all = Vec::new();
        for (function, index) in module.functions.iter().zip(0..) {
            all.extend((stops(module, function).into_iter()).map(|(pc, line)| (line, index, pc)));
        }
        all.sort_unstable();
        let extents = module.functions.iter().map(|it| match it.first_line {
            0 => (0, u32::MAX),
            first => (first, it.last_line),
        });
        Lines {
            stops: all,
            extents: extents.collect(),
        }
    }

    fn from(&self, line: u32) -> &[(u32, u32, usize)] {
        &self.stops[self.stops.partition_point(|stop| stop.0 < line)..]
    }

    /// The line itself if it has code, or else the next that has in the innermost function around it.
    pub fn place(&self, line: u32) -> Option<u32> {
        let later = self.from(line);
        let around = (0..self.extents.len()).filter(|&index| {
            let (first, last) = self.extents[index];
            (first..=last).contains(&line)
        });
        let innermost = around.max_by_key(|&index| self.extents[index].0)?;
        let fits = |stop: &&(u32, u32, usize)| stop.0 == line || stop.1 as usize == innermost;
        later.iter().find(fits).map(|stop| stop.0)
    }

    /// The function and position of each stop on a line.
    pub fn on(&self, line: u32) -> impl Iterator<Item = (u32, usize)> {
        let stops = self
            .from(line)
            .iter()
            .take_while(move |stop| stop.0 == line);
        stops.map(|&(_, function, pc)| (function, pc))
    }
}
