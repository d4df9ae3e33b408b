//! Which name a misspelt one was meant to be.

/// The closest of the `known` names, if it is close enough for `name` to be a slip.
pub fn nearest<'k>(name: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    let scored = known
        .into_iter()
        .filter_map(|other| Some((slips(name, other)?, other)));
    scored.min().map(|(_, other)| other)
}

/// How many letters are added, dropped, changed or swapped. Case and underscores are free.
fn slips(name: &str, other: &str) -> Option<usize> {
    if name == other || name.len().abs_diff(other.len()) > 3 {
        return None;
    }
    let plain = |name: &str| name.to_ascii_lowercase().replace('_', "");
    let (name, other) = (plain(name), plain(other));
    let stem = |name: &str| {
        name.trim_end_matches(|last: char| last.is_ascii_digit())
            .len()
    };
    // `slot2` beside `slot1` or `slot` is another name.
    if name != other && name[..stem(&name)] == other[..stem(&other)] {
        return None;
    }
    // Any two names of one or two letters are close.
    let allowed = match name.len().max(other.len()) {
        0..=2 => usize::from(name.chars().rev().eq(other.chars())),
        3..=5 => 1,
        6..=64 => 2,
        _ => return None,
    };
    Some(strsim::osa_distance(&name, &other)).filter(|&distance| distance <= allowed)
}
