//! Which name a misspelt one was meant to be.

use perilune_bytecode::TypeKind;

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
