//! The conversions of C's `strftime`, in the C locale, alike on every system.

use perilune_vm::{Buffer, Result, Scope};

use super::calendar::{Date, Zone};
use crate::support::quoting_error;

const WEEKDAYS: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];
const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// Appends `format`, which is the first argument, with its conversions expanded.
pub(super) fn write(
    cx: &Scope<'_>,
    mut format: &[u8],
    date: &Date,
    zone: &Zone,
    out: &mut Buffer<'_>,
) -> Result<()> {
    cx.charge(format.len())?;
    while let Some(start) = memchr::memchr(b'%', format) {
        out.prepare(cx, start)?.extend_from_slice(&format[..start]);
        let invalid = || quoting_error(cx, 1, "invalid conversion specifier", &format[start..]);
        // `E` and `O` ask for a locale's other forms, and the C locale has none.
        let (letter, rest) = match &format[start + 1..] {
            [b'E', letter, rest @ ..] if b"cCxXyY".contains(letter) => (*letter, rest),
            [b'O', letter, rest @ ..] if b"deHImMSuUVwWy".contains(letter) => (*letter, rest),
            [letter, rest @ ..] => (*letter, rest),
            [] => return Err(invalid()),
        };
        match expansion(letter) {
            Some(parts) => write(cx, parts.as_bytes(), date, zone, out)?,
            None => {
                let text = convert(letter, date, zone).ok_or_else(invalid)?;
                out.prepare(cx, text.len())?
                    .extend_from_slice(text.as_bytes());
            }
        }
        format = rest;
    }
    out.prepare(cx, format.len())?.extend_from_slice(format);
    Ok(())
}

/// The conversions that stand for several others.
fn expansion(letter: u8) -> Option<&'static str> {
    Some(match letter {
        b'c' => "%a %b %e %H:%M:%S %Y",
        b'D' | b'x' => "%m/%d/%y",
        b'F' => "%Y-%m-%d",
        b'r' => "%I:%M:%S %p",
        b'R' => "%H:%M",
        b'T' | b'X' => "%H:%M:%S",
        _ => return None,
    })
}

fn convert(letter: u8, date: &Date, zone: &Zone) -> Option<String> {
    let two_digits = |number: i64| format!("{number:02}");
    let weekday = date.weekday();
    let days_since_monday = (weekday + 6) % 7;
    let (day_name, month_name) = (
        WEEKDAYS[weekday as usize],
        MONTHS[(date.month - 1) as usize],
    );
    Some(match letter {
        b'a' => day_name[..3].to_owned(),
        b'A' => day_name.to_owned(),
        b'b' | b'h' => month_name[..3].to_owned(),
        b'B' => month_name.to_owned(),
        b'C' => date.year.div_euclid(100).to_string(),
        b'd' => two_digits(date.day),
        b'e' => format!("{:2}", date.day),
        b'g' => two_digits(date.iso_week().0.rem_euclid(100)),
        b'G' => date.iso_week().0.to_string(),
        b'H' => two_digits(date.hour),
        b'I' => two_digits((date.hour + 11) % 12 + 1),
        b'j' => format!("{:03}", date.day_of_year() + 1),
        b'm' => two_digits(date.month),
        b'M' => two_digits(date.minute),
        b'n' => "\n".to_owned(),
        b'p' => if date.hour < 12 { "AM" } else { "PM" }.to_owned(),
        b'S' => two_digits(date.second),
        b't' => "\t".to_owned(),
        b'u' => (days_since_monday + 1).to_string(),
        b'U' => two_digits((date.day_of_year() + 7 - weekday) / 7),
        b'V' => two_digits(date.iso_week().1),
        b'w' => weekday.to_string(),
        b'W' => two_digits((date.day_of_year() + 7 - days_since_monday) / 7),
        b'y' => two_digits(date.year.rem_euclid(100)),
        b'Y' => date.year.to_string(),
        b'z' => format!("{:+05}", zone.offset / 3600 * 100 + zone.offset / 60 % 60),
        b'Z' => zone.name.clone(),
        b'%' => "%".to_owned(),
        _ => return None,
    })
}
