//! Which name a misspelt one was meant to be.

use perilune_bytecode::TypeKind;

const MAX_SLIPS: usize = 2;
/// A longer name is near no other.
const MAX_LETTERS: usize = 64;

fn plain(name: &str) -> String {
    name.to_ascii_lowercase().replace('_', "")
}

/// Many names, of which a search looks only at those that start much as the misspelt one does.
pub struct Speller<'k>(Vec<(String, &'k str)>);

impl<'k> Speller<'k> {
    pub fn new(names: impl Iterator<Item = &'k str>) -> Self {
        let mut sorted: Vec<_> = names.map(|name| (plain(name), name)).collect();
        sorted.retain(|(letters, _)| letters.len() <= MAX_LETTERS);
        sorted.sort_unstable();
        Self(sorted)
    }

    /// What [`nearest`] gives for all the names.
    pub fn nearest(&self, name: &str) -> Option<&'k str> {
        let wanted = Some(plain(name).into_bytes()).filter(|it| it.len() <= MAX_LETTERS)?;
        // For each start of `previous`, its distance from each start of `wanted`.
        let (mut rows, mut previous) = (vec![Vec::from_iter(0..=wanted.len())], &[][..]);
        let (mut rest, mut close) = (&self.0[..], Vec::new());
        'names: while let [(letters, original), others @ ..] = rest {
            let letters = letters.as_bytes();
            rows.truncate(
                1 + letters
                    .iter()
                    .zip(previous)
                    .take_while(|(a, b)| a == b)
                    .count(),
            );
            previous = letters;
            for length in rows.len()..=letters.len() {
                let row = next_row(&rows, &letters[..length], &wanted);
                if row.iter().all(|&distance| distance > MAX_SLIPS) {
                    rest = &rest[rest
                        .partition_point(|it| it.0.as_bytes().starts_with(&letters[..length]))..];
                    continue 'names;
                }
                rows.push(row);
            }
            close
                .extend(Some(*original).filter(|_| rows[letters.len()][wanted.len()] <= MAX_SLIPS));
            rest = others;
        }
        nearest(name, close)
    }
}

/// The distances from `start` to each start of `wanted`, given those from every shorter `start`.
fn next_row(rows: &[Vec<usize>], start: &[u8], wanted: &[u8]) -> Vec<usize> {
    let (length, mut row) = (start.len(), vec![start.len()]);
    for (index, &letter) in wanted.iter().enumerate() {
        let changed = rows[length - 1][index] + usize::from(letter != start[length - 1]);
        let is_swap =
            matches!((start, &wanted[..=index]), ([.., a, b], [.., c, d]) if a == d && b == c);
        let swapped = if is_swap {
            rows[length - 2][index - 1] + 1
        } else {
            changed
        };
        row.push(
            changed
                .min(swapped)
                .min(rows[length - 1][index + 1] + 1)
                .min(row[index] + 1),
        );
    }
    row
}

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
        6..=MAX_LETTERS => MAX_SLIPS,
        _ => return None,
    };
    Some(strsim::osa_distance(&name, &other)).filter(|&distance| distance <= allowed)
}

/// The type that `name` was meant to be: a built-in one, as other languages spell it or not quite,
/// or one of the `records`.
pub fn nearest_type<'k>(name: &str, records: impl Iterator<Item = &'k str>) -> Option<&'k str> {
    let foreign = match &name.to_ascii_lowercase()[..] {
        "bool" => Some(TypeKind::Boolean),
        "integer" | "long" | "i64" | "int32" | "int64" | "uint" => Some(TypeKind::Int),
        "double" | "real" | "f64" | "float32" | "float64" => Some(TypeKind::Float),
        "num" => Some(TypeKind::Number),
        "str" | "text" | "char" => Some(TypeKind::String),
        "fn" | "fun" | "func" | "callback" | "closure" => Some(TypeKind::Function),
        "dict" | "list" | "map" | "object" => Some(TypeKind::Table),
        "coroutine" => Some(TypeKind::Thread),
        "reference" => Some(TypeKind::Ref),
        "byte" => Some(TypeKind::U8),
        "vector2" | "float2" => Some(TypeKind::Vec2),
        "vec" | "vector" | "vector3" | "float3" => Some(TypeKind::Vec3),
        "vector4" | "float4" => Some(TypeKind::Vec4),
        "quaternion" => Some(TypeKind::Quat),
        "matrix3" => Some(TypeKind::Mat3),
        "matrix" | "matrix4" => Some(TypeKind::Mat4),
        _ => None,
    };
    let built_in = TypeKind::ALL
        .iter()
        .filter(|&&kind| kind != TypeKind::Record);
    let known = records.chain(built_in.map(|kind| kind.name()));
    // A record that differs only in case is likelier than another language's word.
    let near = nearest(name, known);
    let same_letters = near.filter(|near| near.eq_ignore_ascii_case(name));
    same_letters.or(foreign.map(TypeKind::name)).or(near)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_speller_finds_what_comparing_with_each_name_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = || {
            (0..random.usize(1..9))
                .map(|_| ['a', 'b', 'c', 'D', 'd', '_', '1'][random.usize(..7)])
                .collect::<String>()
        };
        let known: Vec<_> = (0..150).map(|_| word()).collect();
        let (speller, mut found) = (super::Speller::new(known.iter().map(String::as_str)), 0);
        for name in (0..1000).map(|_| word()) {
            let near = speller.nearest(&name);
            assert_eq!(
                near,
                super::nearest(&name, known.iter().map(String::as_str)),
                "{name}"
            );
            found += usize::from(near.is_some());
        }
        assert!((200..950).contains(&found), "{found}");
    }
}
