//! Casts cells to dates and times.

use super::Caster;
use super::error::{CastError, CastResult, invalid};
use super::parse::moment::{self, DateOrder, Moment};
use crate::model::calendar::{self, DAY, SECOND};
use crate::model::{ColumnType, Value};
use jiff::tz::AmbiguousOffset;

const WHICH_ORDER: &str =
    "its day and month could be either way round. Say which, with --date-format dmy or --date-format mdy";

const WHICH_YEAR: &str = "its year has two digits. Say how it reads, for example with --date-format %m/%d/%y";

impl Caster {
    fn read_moment(&self, text: &str, format: Option<&str>) -> CastResult<Moment> {
        let pattern = format.filter(|format| format.contains('%'));
        if let Some(moment) = pattern.and_then(|pattern| moment::parse_as(text, pattern)) {
            return Ok(moment);
        }
        let found = match (moment::readings(text), self.locale.order) {
            // A value that does not match the pattern is accepted only if it can be read in just one way.
            ((day_first, month_first), _) if pattern.is_some() => {
                day_first.filter(|moment| day_first == month_first && !moment.short_year)
            }
            ((Some(moment), _) | (_, Some(moment)), _) if moment.short_year && format.is_none() => {
                return Err(CastError::Ambiguous(WHICH_YEAR));
            }
            ((day_first, _), Some(DateOrder::DayFirst)) => day_first,
            ((_, month_first), Some(DateOrder::MonthFirst)) => month_first,
            ((Some(day_first), Some(month_first)), None) if day_first != month_first => {
                return Err(CastError::Ambiguous(WHICH_ORDER));
            }
            ((day_first, month_first), None) => day_first.or(month_first),
        };
        found.map_or_else(
            || invalid(format!("not a {} that exists, in a known spelling or that of --date-format", self.kind)),
            Ok,
        )
    }

    /// A time in UTC falls on its day in the job's zone. Midnight is how many programs write a date, so it stays.
    fn date(&self, days: i32, nanos: i64, is_utc: bool) -> CastResult<Value<'static>> {
        let mut micros = i64::from(days) * DAY + nanos / 1000;
        let instant = jiff::Timestamp::from_microsecond(micros).ok().filter(|_| is_utc && nanos != 0);
        if let Some(instant) = instant {
            micros = calendar::from_civil(self.format.zone.to_datetime(instant));
        }
        if (micros % DAY != 0 || nanos % 1000 != 0) && !self.format.round {
            return Err(CastError::TooNarrow("it has a time of day. Pass --round to drop that".into()));
        }
        Ok(Value::Date(instant.map_or(days, |_| micros.div_euclid(DAY) as i32)))
    }

    pub(super) fn moment(&self, text: &str, date_format: Option<&str>) -> CastResult<Value<'static>> {
        let moment = self.read_moment(text, date_format)?;
        let nanos = moment.nanos.unwrap_or(0);
        let rounded = |decimals: u8| {
            let unit = 10i64.pow(9 - u32::from(decimals.min(6)));
            match nanos % unit {
                0 => Ok(nanos / 1000),
                _ if self.format.round => Ok((nanos + nanos.signum() * unit / 2) / unit * unit / 1000),
                _ => Err(CastError::TooNarrow(
                    "more decimals of a second than the column keeps. Pass --round to round it".into(),
                )),
            }
        };
        let (local, is_instant) = match (&self.kind, moment.days) {
            (ColumnType::Time { decimals, beyond_day }, None) => {
                let range = if *beyond_day { -838 * 3600 * SECOND..839 * 3600 * SECOND } else { 0..DAY };
                return Some(rounded(*decimals)?)
                    .filter(|micros| range.contains(micros))
                    .map_or_else(|| invalid("not a time of day"), |micros| Ok(Value::Time(micros)));
            }
            (ColumnType::Date, Some(days)) => return self.date(days, nanos, moment.offset == Some(0)),
            (ColumnType::Timestamp { decimals }, Some(days)) => (i64::from(days) * DAY + rounded(*decimals)?, false),
            (ColumnType::Instant { decimals, .. }, Some(days)) => (i64::from(days) * DAY + rounded(*decimals)?, true),
            _ => return invalid(format!("not a {}", self.kind)),
        };
        let out_of_range = || CastError::Invalid("out of range for the column".into());
        let zone = &self.format.zone;
        let micros = match (moment.offset.map(|offset| local - i64::from(offset) * SECOND), is_instant) {
            (None, false) => local,
            (Some(utc), true) => utc,
            (Some(utc), false) => {
                let civil = zone.to_datetime(jiff::Timestamp::from_microsecond(utc).map_err(|_| out_of_range())?);
                let local = calendar::from_civil(civil);
                if self.is_key
                    && !self.format.round
                    && let AmbiguousOffset::Fold { after, .. } = zone.to_ambiguous_timestamp(civil).offset()
                    && local - utc == i64::from(after.seconds()) * SECOND
                {
                    return invalid(
                        "the clocks went back then, so as a key with no zone it equals an earlier time. Pass --timezone UTC, or --round",
                    );
                }
                local
            }
            (None, true) => {
                match zone.to_ambiguous_timestamp(calendar::to_civil(local).ok_or_else(out_of_range)?).offset() {
                    AmbiguousOffset::Unambiguous { offset } => local - i64::from(offset.seconds()) * SECOND,
                    AmbiguousOffset::Fold { before, .. } | AmbiguousOffset::Gap { before, .. } if self.format.round => {
                        local - i64::from(before.seconds()) * SECOND
                    }
                    _ => {
                        return invalid(
                            "the clocks changed then, so that time came twice or never. Check --timezone, or pass --round",
                        );
                    }
                }
            }
        };
        let range = match self.kind {
            ColumnType::Instant { until_2038: true, .. } => SECOND..(1 << 31) * SECOND,
            _ => -719_162 * DAY..2_932_897 * DAY,
        };
        range.contains(&micros).then_some(Value::Timestamp(micros)).ok_or_else(out_of_range)
    }
}
