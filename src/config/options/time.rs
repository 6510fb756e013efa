//! The values of the settings and flags that name dates and times.

use super::parse::parse_duration;
use crate::model::{DropDate, Grain};
use jiff::{SignedDuration, Timestamp, ZonedDateTime, tz::TimeZone};
use std::{str::FromStr, time::Duration};

/// When a watcher lists the source.
#[derive(Debug, Clone)]
pub enum Schedule {
    Every(Duration),
    Cron(Box<croner::Cron>),
}

impl Schedule {
    pub fn next_after(&self, time: &ZonedDateTime) -> Option<Timestamp> {
        match self {
            Schedule::Every(interval) => time.timestamp().checked_add(*interval).ok(),
            Schedule::Cron(cron) => cron.find_next_occurrence(time, false).ok().map(|next| next.timestamp()),
        }
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match parse_duration(text) {
            Ok(interval) if !interval.is_zero() => Ok(Schedule::Every(interval)),
            _ => match text.parse() {
                Ok(cron) => Ok(Schedule::Cron(Box::new(cron))),
                Err(error) => Err(format!("expected an interval such as 5m, or a cron line: {error}")),
            },
        }
    }
}

/// How long after its start a drop is late, by the wall clock: `09:00`, `33:00` or `1d 9h`.
#[derive(Debug, Clone, Copy)]
pub struct Due(SignedDuration);

impl Due {
    /// The time at which the drop of this date becomes late.
    pub fn of(self, date: DropDate, zone: &TimeZone) -> Timestamp {
        zone.to_timestamp(date.start.saturating_add(self.0)).unwrap_or(Timestamp::MAX)
    }
}

impl FromStr for Due {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = if text.matches(':').count() == 1 { format!("{text}:00") } else { text.to_string() };
        let after = parse_duration(&text).ok().and_then(|after| after.try_into().ok());
        after
            .map(Due)
            .ok_or_else(|| "expected a time such as 09:00, or a time since the drop's start such as 1d9h".into())
    }
}

/// A range of dates as `--date` gives it. Either end may be relative to today, so it needs a time zone to be resolved.
#[derive(Debug, Clone, PartialEq)]
pub struct DateRange {
    first: Bound,
    last: Bound,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Bound {
    Date(DropDate),
    DaysAgo(i64),
}

impl DateRange {
    pub const TODAY: DateRange = DateRange { first: Bound::DaysAgo(0), last: Bound::DaysAgo(0) };

    pub fn bounds(&self, zone: &TimeZone) -> (DropDate, DropDate) {
        let resolve = |bound| match bound {
            Bound::Date(date) => date,
            Bound::DaysAgo(days) => DropDate::current(zone, Grain::Day).step(-days),
        };
        (resolve(self.first), resolve(self.last))
    }

    /// The date of each drop in the range. A range that ends with `today` stops at the current hour.
    pub fn dates(&self, zone: &TimeZone, grain: Grain) -> Vec<DropDate> {
        let (first, last) = self.bounds(zone);
        let last = if self.last == Bound::DaysAgo(0) { DropDate::current(zone, grain) } else { last };
        first.through(last, grain).collect()
    }
}

impl FromStr for DateRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bound = |text: &str| match text.trim().to_lowercase().as_str() {
            "today" => Ok(Bound::DaysAgo(0)),
            "yesterday" => Ok(Bound::DaysAgo(1)),
            date => date.to_uppercase().parse().map(Bound::Date),
        };
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        match (bound(first)?, bound(last)?) {
            (Bound::Date(first), Bound::Date(last)) if first.start >= last.step(1).start => {
                Err("the range ends before it starts".into())
            }
            (first, last) => Ok(DateRange { first, last }),
        }
    }
}
