//! `os.time`, `os.date` and `os.difftime`.

use perilune_bytecode::clock;
use perilune_bytecode::number::{narrow_int, widen_int};
use perilune_vm::library::*;
use perilune_vm::{Float, Int, Result, Scope, Str, Table, Value};

use super::calendar::{C_BASE_YEAR, Date, Zone};
use super::date_format;
use crate::support::text_or;
use crate::system;

/// Looking up the time zone, and reading or writing a date.
const DATE_STEPS: usize = 64;

fn now(cx: &Scope<'_>) -> Result<i64> {
    cx.given_time()
        .or_else(clock::calendar_time)
        .ok_or_else(|| cx.error(clock::MISSING))
}

fn local_date(cx: &Scope<'_>, time: i64) -> Option<(Date, Zone)> {
    let zone = match cx.is_deterministic() {
        true => Zone::universal(),
        false => system::local_zone(time)?,
    };
    Some((Date::at(time.checked_add(zone.offset)?)?, zone))
}

pub(super) fn date<'s>(
    cx: &Scope<'s>,
    (format, time): (Option<Str<'s>>, Option<Int>),
) -> Result<Value<'s>> {
    cx.charge(DATE_STEPS)?;
    let time = time.map_or_else(|| now(cx), |time| Ok(widen_int(time)))?;
    let (format, moment) = match text_or(format, "%c") {
        [b'!', format @ ..] => (format, Date::at(time).map(|date| (date, Zone::universal()))),
        format => (format, local_date(cx, time)),
    };
    let (date, zone) =
        moment.ok_or_else(|| cx.error("date result cannot be represented in this installation"))?;
    if format == b"*t" {
        let table = cx.table_with_capacity(0, 9)?;
        write_fields(cx, table, &date, &zone)?;
        return Ok(table.into());
    }
    let mut text = cx.buffer();
    date_format::write(cx, format, &date, &zone, &mut text)?;
    Ok(text.finish(cx)?.into())
}

pub(super) fn time<'s>(cx: &Scope<'s>, table: Option<Table<'s>>) -> Result<Int> {
    let out_of_range = || cx.error("time result cannot be represented in this installation");
    let Some(table) = table else {
        return narrow_int(now(cx)?).ok_or_else(out_of_range);
    };
    cx.charge(DATE_STEPS)?;
    let field = |name, default, base| read_field(cx, table, name, default, base);
    let date = Date {
        year: field("year", None, C_BASE_YEAR)?,
        month: field("month", None, 1)?,
        day: field("day", None, 0)?,
        hour: field("hour", Some(12), 0)?,
        minute: field("min", Some(0), 0)?,
        second: field("sec", Some(0), 0)?,
    };
    let is_summer_time = Some(cx.get(table.into(), "isdst")?)
        .filter(|flag| !flag.is_nil())
        .map(Value::is_truthy);
    let time = match cx.is_deterministic() {
        true => date.universal_time(),
        false => system::local_time(&date, is_summer_time).ok_or_else(out_of_range)?,
    };
    let (date, zone) = local_date(cx, time).ok_or_else(out_of_range)?;
    write_fields(cx, table, &date, &zone)?;
    narrow_int(time).ok_or_else(out_of_range)
}

pub(super) fn difference(_: &Scope<'_>, (end, start): (Int, Int)) -> Result<Float> {
    Ok((i128::from(end) - i128::from(start)) as Float)
}

/// A field that, counted from `base`, fits a C `int`.
fn read_field<'s>(
    cx: &Scope<'s>,
    table: Table<'s>,
    name: &str,
    default: Option<i64>,
    base: i64,
) -> Result<i64> {
    let value = cx.get(table.into(), name)?;
    let problem = match (cx.charged(value)?.to_int().map(widen_int), default) {
        (Some(number), _) if i32::try_from(number.saturating_sub(base)).is_ok() => {
            return Ok(number);
        }
        (Some(_), _) => "is out-of-bound",
        _ if !value.is_nil() => "is not an integer",
        (None, Some(default)) => return Ok(default),
        (None, None) => "missing in date table",
    };
    Err(cx.error(format!("field '{name}' {problem}")))
}

fn write_fields<'s>(cx: &Scope<'s>, table: Table<'s>, date: &Date, zone: &Zone) -> Result<()> {
    let fields = [
        ("year", date.year),
        ("month", date.month),
        ("day", date.day),
        ("hour", date.hour),
        ("min", date.minute),
        ("sec", date.second),
        ("yday", date.day_of_year() + 1),
        ("wday", date.weekday() + 1),
    ];
    for (name, number) in fields {
        let too_large = || cx.error(format!("field '{name}' is out-of-bound"));
        cx.set(
            table.into(),
            name,
            narrow_int(number).ok_or_else(too_large)?,
        )?;
    }
    cx.set(table.into(), "isdst", zone.is_summer_time)
}
