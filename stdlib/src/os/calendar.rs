//! The Gregorian calendar, extended to all years. Times are seconds since 1970 began in UTC.

const DAY: i64 = 24 * 60 * 60;
/// C counts years from this one in an `int`, which sets the range of dates.
pub(crate) const C_BASE_YEAR: i64 = 1900;

/// A date and a time of day. The fields may be out of range only where a script supplied them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Date {
    pub year: i64,
    /// From 1.
    pub month: i64,
    /// From 1.
    pub day: i64,
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
}

/// The rules of a time zone at one moment.
pub(crate) struct Zone {
    /// Seconds east of Greenwich.
    pub offset: i64,
    pub is_summer_time: bool,
    pub name: String,
}

impl Zone {
    pub(crate) fn universal() -> Self {
        Self {
            offset: 0,
            is_summer_time: false,
            name: "GMT".to_owned(),
        }
    }
}

/// Days from the start of 1970 to the start of `month` (1 to 12) in `year`.
fn days_before(year: i64, month: i64) -> i64 {
    const COMMON_YEAR: [i64; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];
    let leap_days_through =
        |year: i64| year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    let leap_days =
        leap_days_through(if month > 2 { year } else { year - 1 }) - leap_days_through(1969);
    (year - 1970) * 365 + leap_days + COMMON_YEAR[(month - 1) as usize]
}

impl Date {
    /// The date in UTC at `time`, if C could represent its year.
    pub(crate) fn at(time: i64) -> Option<Self> {
        let (days, seconds) = (time.div_euclid(DAY), time.rem_euclid(DAY));
        // 400 years have 146,097 days, and the estimate is off by at most one.
        let estimate = 1970 + (days * 400).div_euclid(146_097);
        let year = (estimate - 1..=estimate + 1).rfind(|&year| days_before(year, 1) <= days)?;
        i32::try_from(year - C_BASE_YEAR).ok()?;
        let month = (1..=12).rfind(|&month| days_before(year, month) <= days)?;
        let day = days - days_before(year, month) + 1;
        Some(Self {
            year,
            month,
            day,
            hour: seconds / 3600,
            minute: seconds / 60 % 60,
            second: seconds % 60,
        })
    }

    fn days(&self) -> i64 {
        let months = self.month - 1;
        days_before(self.year + months.div_euclid(12), months.rem_euclid(12) + 1) + self.day - 1
    }

    /// The time at which UTC shows this date.
    pub(crate) fn universal_time(&self) -> i64 {
        self.days() * DAY + self.hour * 3600 + self.minute * 60 + self.second
    }

    /// Days since Sunday.
    pub(super) fn weekday(&self) -> i64 {
        (self.days() + 4).rem_euclid(7)
    }

    /// Days since the first of January.
    pub(super) fn day_of_year(&self) -> i64 {
        self.days() - days_before(self.year, 1)
    }

    /// The ISO 8601 year and week: a week starts on Monday and belongs to its Thursday's year.
    pub(super) fn iso_week(&self) -> (i64, i64) {
        let thursday = self.days() - (self.weekday() + 6) % 7 + 3;
        let year = (self.year..=self.year + 1).rfind(|&year| days_before(year, 1) <= thursday);
        let year = year.unwrap_or(self.year - 1);
        (year, (thursday - days_before(year, 1)) / 7 + 1)
    }
}

#[cfg(any(unix, windows))]
impl Date {
    pub(crate) fn from_c(fields: &libc::tm) -> Self {
        Self {
            year: i64::from(fields.tm_year) + C_BASE_YEAR,
            month: i64::from(fields.tm_mon) + 1,
            day: fields.tm_mday.into(),
            hour: fields.tm_hour.into(),
            minute: fields.tm_min.into(),
            second: fields.tm_sec.into(),
        }
    }

    /// `None` if a field does not fit.
    pub(crate) fn to_c(self, fields: &mut libc::tm) -> Option<()> {
        fields.tm_year = (self.year - C_BASE_YEAR).try_into().ok()?;
        fields.tm_mon = (self.month - 1).try_into().ok()?;
        fields.tm_mday = self.day.try_into().ok()?;
        fields.tm_hour = self.hour.try_into().ok()?;
        fields.tm_min = self.minute.try_into().ok()?;
        fields.tm_sec = self.second.try_into().ok()?;
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_day_of_a_cycle_converts_both_ways() {
        for day in -100_000..100_000 {
            let time = day * DAY + day.rem_euclid(DAY);
            assert_eq!(Date::at(time).map(|date| date.universal_time()), Some(time));
        }
    }

    #[test]
    fn extreme_times_have_no_date() {
        assert_eq!(Date::at(i64::MAX), None);
        assert_eq!(Date::at(i64::MIN), None);
    }
}
