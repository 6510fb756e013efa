//! The hour, day, month or year that a drop belongs to.

use jiff::{Span, Timestamp, civil::DateTime, tz::TimeZone};
use std::{fmt, str::FromStr};

/// The length of the period that one drop covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Grain {
    Hour,
    Day,
    Month,
    Year,
}

/// A period of wall-clock time, in the job's time zone. Its text sorts in the order of time, so the ledger can order
/// drops by that text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DropDate {
    pub start: DateTime,
    pub grain: Grain,
}

impl DropDate {
    pub fn containing(time: DateTime, grain: Grain) -> Self {
        let start = match grain {
            Grain::Hour => time.date().at(time.hour(), 0, 0, 0),
            Grain::Day => time.start_of_day(),
            Grain::Month => time.first_of_month().start_of_day(),
            Grain::Year => time.first_of_year().start_of_day(),
        };
        DropDate { start, grain }
    }

    pub fn current(zone: &TimeZone, grain: Grain) -> Self {
        Self::containing(zone.to_datetime(Timestamp::now()), grain)
    }

    /// The period that is `count` periods later, or earlier if that is negative.
    pub fn step(self, count: i64) -> Self {
        let span = match self.grain {
            Grain::Hour => Span::new().hours(count),
            Grain::Day => Span::new().days(count),
            Grain::Month => Span::new().months(count),
            Grain::Year => Span::new().years(count),
        };
        Self::containing(self.start.saturating_add(span), self.grain)
    }

    /// The drops of `grain` that overlap the time from this one's start to the end of `last`.
    pub fn through(self, last: DropDate, grain: Grain) -> impl Iterator<Item = DropDate> {
        let end = last.step(1).start;
        let following = |date: &DropDate| Some(date.step(1)).filter(|next| next > date);
        std::iter::successors(Some(Self::containing(self.start, grain)), following)
            .take_while(move |date| date.start < end)
    }
}

impl fmt::Display for DropDate {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let form = match self.grain {
            Grain::Hour => "%Y-%m-%dT%H",
            Grain::Day => "%Y-%m-%d",
            Grain::Month => "%Y-%m",
            Grain::Year => "%Y",
        };
        self.start.strftime(form).fmt(out)
    }
}

impl FromStr for DropDate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (grain, rest) = match text.len() {
            4 => (Grain::Year, "-01-01T00"),
            7 => (Grain::Month, "-01T00"),
            8 | 10 => (Grain::Day, "T00"),
            _ => (Grain::Hour, ""),
        };
        match format!("{text}{rest}").parse::<DateTime>() {
            Ok(start) if text.len() <= 13 && (1000..9999).contains(&start.year()) => Ok(Self::containing(start, grain)),
            _ => Err(format!("{text:?} is not a date such as 2027-01-01, 2027-01-01T05 or 2027-01")),
        }
    }
}
