//! Which name a misspelt one was meant to be.

/// The closest of the `known` names, if `name` is near enough to be a slip of it.
pub fn nearest<'k>(name: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    let plain = |name: &str| name.to_ascii_lowercase().replace('_', "");
    let slips = |other: &'k str| {
        let allowed = match name.len().max(other.len()) {
            0..=2 => 0,
            3..=5 => 1,
            6..=64 => 2,
            _ => return None,
        };
        let distance = strsim::osa_distance(&plain(name), &plain(other));
        (distance <= allowed && name != other).then_some((distance, other))
    };
    known
        .into_iter()
        .filter_map(slips)
        .min()
        .map(|(_, other)| other)
}

/// " (did you mean 'x'?)", or nothing.
pub fn suggestion<'k>(name: &str, known: impl IntoIterator<Item = &'k str>) -> String {
    nearest(name, known).map_or(String::new(), |near| format!(" (did you mean '{near}'?)"))
}
