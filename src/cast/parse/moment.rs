//! Reads dates and times in their common spellings.

use super::{number::to_half_width, zone};
use crate::config::Format;
use crate::model::calendar::{self, SECOND};
use serde::{Deserialize, Serialize};

/// How `01/02/2027` is meant. It is parsed from the words that `date_format` accepts.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::EnumString)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    #[strum(serialize = "dmy")]
    DayFirst,
    #[strum(serialize = "mdy")]
    MonthFirst,
}

impl DateOrder {
    /// The order that the job's `date_format` names, unless that is a pattern.
    pub fn stated_in(format: &Format) -> Option<Self> {
        format.date_format.as_deref()?.parse().ok()
    }
}

/// A date, a time, or both.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Moment {
    /// Days since 1970-01-01.
    pub days: Option<i32>,
    /// Nanoseconds since midnight. A time without a date may be negative or longer than a day.
    pub nanos: Option<i64>,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
    /// The year had two digits, so both its century and which of the numbers is the year are guesses.
    pub short_year: bool,
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Reads exactly `2027-01-05 09:30:00` or `2027-01-05T09:30:00`, with up to six decimals, as microseconds.
#[inline]
pub fn parse_iso_timestamp(text: &[u8]) -> Option<i64> {
    let (date, [b' ' | b'T', time @ ..]) = text.split_at_checked(10)? else { return None };
    Some(i64::from(calendar::parse_date(date)?) * calendar::DAY + calendar::parse_time(time)?)
}

/// The text before a closing `Z` or `+00:00`, if it has one.
#[inline]
pub fn without_utc(text: &[u8]) -> Option<&[u8]> {
    text.strip_suffix(b"Z").or_else(|| text.strip_suffix(b"+00:00"))
}

pub fn parse(text: &str, order: DateOrder) -> Option<Moment> {
    let text = to_half_width(text);
    let whole = MomentParser(text.trim());
    if let Some(reordered) = whole.with_year_before_time() {
        return parse(&reordered, order);
    }
    let mut cursor = whole;
    let mut moment = Moment::default();
    if cursor.date(order, &mut moment).is_some() {
        return cursor.time_after_date(moment);
    }
    (cursor, moment) = (whole, Moment::default());
    let sign = if cursor.eat(&["-"]) { -1 } else { 1 };
    moment.nanos = Some(sign * cursor.time()?);
    cursor.0.is_empty().then_some(moment)
}

/// Reads by a strftime format. A time may follow a format that has only a date.
pub fn parse_as(text: &str, format: &str) -> Option<Moment> {
    let text = text.trim();
    let (fields, length) = jiff::fmt::strtime::BrokenDownTime::parse_prefix(format, text).ok()?;
    let instant = fields.timestamp().map(|instant| jiff::tz::Offset::UTC.to_datetime(instant));
    let month = || jiff::civil::Date::new(fields.year()?, fields.month()?, 1).ok().filter(|_| fields.day().is_none());
    let date = instant.map(|time| time.date()).or(fields.to_date().ok()).or_else(month)?;
    let time = instant.map(|time| time.time()).or(fields.hour().and_then(|_| fields.to_time().ok()));
    let moment = Moment {
        days: Some(calendar::days(date.year().try_into().ok()?, date.month() as u32, date.day() as u32)?),
        nanos: time.map(|time| time.duration_since(jiff::civil::Time::midnight()).as_nanos() as i64),
        offset: instant.map(|_| 0).or(fields.offset().map(|offset| offset.seconds())),
        short_year: false,
    };
    match text.get(length..)? {
        "" => Some(moment),
        rest => MomentParser(rest).time_after_date(moment).filter(|_| time.is_none()),
    }
}

/// The text that has not been read yet.
#[derive(Clone, Copy)]
struct MomentParser<'a>(&'a str);

impl MomentParser<'_> {
    /// Consumes the first of the choices that the text starts with, in any letter case.
    fn eat(&mut self, choices: &[&str]) -> bool {
        let starts =
            |choice: &&&str| self.0.get(..choice.len()).is_some_and(|start| start.eq_ignore_ascii_case(choice));
        choices.iter().find(starts).inspect(|choice| self.0 = &self.0[choice.len()..]).is_some()
    }

    fn expect(&mut self, choices: &[&str]) -> Option<()> {
        self.eat(choices).then_some(())
    }

    fn skip(&mut self, characters: &[char]) {
        self.0 = self.0.trim_start_matches(|c: char| c.is_whitespace() || characters.contains(&c));
    }

    fn digits_ahead(self) -> usize {
        self.0.bytes().take_while(u8::is_ascii_digit).count()
    }

    fn take(&mut self, count: usize) -> Option<u32> {
        let (digits, rest) = self.0.split_at_checked(count).filter(|_| count <= self.digits_ahead())?;
        self.0 = rest;
        digits.parse().ok()
    }

    /// A number of at most four digits, and how many it had.
    fn number(&mut self) -> Option<(u32, usize)> {
        let count = Some(self.digits_ahead()).filter(|count| *count <= 4)?;
        Some((self.take(count)?, count))
    }

    fn short_number(&mut self) -> Option<u32> {
        self.number().filter(|(_, digits)| *digits <= 2).map(|(number, _)| number)
    }

    /// Consumes the next word if it is one of the names or abbreviates one, and returns that name's position, from 1.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        let (word, rest) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_alphabetic).count());
        let abbreviates = |name: &&str| {
            word.len() >= 3 && name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        let index = names.iter().position(abbreviates)?;
        self.0 = rest;
        Some(index as u32 + 1)
    }

    /// Reorders `Tue Jan 5 10:00:00 UTC 2027`, as C, Java and Unix write it.
    fn with_year_before_time(mut self) -> Option<String> {
        self.name(&WEEKDAYS)?;
        match self.0.split_whitespace().collect::<Vec<_>>()[..] {
            [month, day, time, ref zone @ .., year] if time.contains(':') && year.len() == 4 => {
                MomentParser(month).name(&MONTHS)?;
                Some(format!("{month} {day} {year} {time} {}", zone.join(" ")))
            }
            _ => None,
        }
    }

    fn date(&mut self, order: DateOrder, moment: &mut Moment) -> Option<()> {
        const MARKS: [char; 4] = ['-', '/', '.', ','];
        const ORDINALS: [&str; 4] = ["st", "nd", "rd", "th"];
        if self.name(&WEEKDAYS).is_some() {
            self.skip(&MARKS);
        }
        let (year, month, day) = if matches!(self.digits_ahead(), 8 | 12 | 14) {
            ((self.take(4)?, 4), self.take(2)?, self.take(2)?)
        } else if let Some(month) = self.name(&MONTHS) {
            self.skip(&MARKS);
            let day = self.short_number()?;
            self.eat(&ORDINALS);
            self.skip(&MARKS);
            (self.number()?, month, day)
        } else {
            let first = self.number()?;
            self.eat(&ORDINALS);
            let mut ahead = *self;
            ahead.skip(&MARKS);
            if let Some(month) = ahead.name(&MONTHS) {
                *self = ahead;
                self.skip(&MARKS);
                if first.1 == 4 { (first, month, self.short_number()?) } else { (self.number()?, month, first.0) }
            } else if self.eat(&["年", "년"]) {
                self.skip(&[]);
                let month = self.short_number()?;
                self.expect(&["月", "월"])?;
                self.skip(&[]);
                let day = self.short_number()?;
                self.eat(&["日", "号", "일"]);
                (first, month, day)
            } else {
                let mark = ["-", "/", ". ", "."].into_iter().find(|mark| self.eat(&[mark]))?;
                let second = self.short_number()?;
                self.expect(&[mark])?;
                match order {
                    _ if first.1 == 4 => (first, second, self.short_number()?),
                    DateOrder::DayFirst => (self.number()?, second, first.0),
                    DateOrder::MonthFirst => (self.number()?, first.0, second),
                }
            }
        };
        let year = match year {
            (year, 4) => year,
            (year, 2) => {
                moment.short_year = true;
                year + if year < 69 { 2000 } else { 1900 }
            }
            _ => return None,
        };
        moment.days = Some(calendar::days(year, month, day)?);
        Some(())
    }

    fn time_after_date(mut self, mut moment: Moment) -> Option<Moment> {
        if !self.0.is_empty() {
            if !self.eat(&["T", ":", " at "]) {
                self.skip(&[',']);
            }
            moment.nanos = Some(self.time().filter(|nanos| *nanos < calendar::DAY * 1000)?);
            self.skip(&[]);
            if !self.0.is_empty() {
                let local = i64::from(moment.days?) * calendar::DAY + moment.nanos? / 1000;
                moment.offset = Some(self.zone(local)?);
            }
        }
        self.0.is_empty().then_some(moment)
    }

    fn time(&mut self) -> Option<i64> {
        let mut afternoon = self.half_of_day();
        let compact = matches!(self.digits_ahead(), 4 | 6);
        let hour = if compact { self.take(2)? } else { self.number()?.0 };
        let minute = if compact || self.eat(&[":"]) {
            self.take(2)?
        } else {
            self.expect(&["时", "時", "点"])?;
            self.short_number().filter(|_| self.eat(&["分"]))?
        };
        let has_seconds = self.eat(&[":"]) || self.digits_ahead() > 0;
        let second = if has_seconds { self.short_number()? } else { 0 };
        let mut fraction = 0;
        if has_seconds && self.eat(&[".", ","]) {
            let count = self.digits_ahead().min(9);
            fraction = i64::from(self.take(count)?) * 10i64.pow(9 - count as u32);
            // No column keeps digits past the ninth, so it only matters whether any of them is not zero.
            let (further, rest) = self.0.split_at(self.digits_ahead());
            fraction |= i64::from(further.bytes().any(|digit| digit != b'0'));
            self.0 = rest;
        }
        self.eat(&["秒"]);
        afternoon = afternoon.or_else(|| self.half_of_day());
        let hour = match afternoon {
            Some(afternoon) if hour <= 12 => hour % 12 + 12 * u32::from(afternoon),
            Some(false) => return None,
            _ => hour,
        };
        (minute < 60 && second < 60).then(|| i64::from(hour * 3600 + minute * 60 + second) * SECOND * 1000 + fraction)
    }

    /// Consumes AM or PM, and returns whether it was PM.
    fn half_of_day(&mut self) -> Option<bool> {
        let mut ahead = *self;
        ahead.skip(&[]);
        let afternoon = ahead.eat(&["pm", "p.m.", "下午"]);
        (afternoon || ahead.eat(&["am", "a.m.", "上午"])).then(|| {
            ahead.skip(&[]);
            *self = ahead;
            afternoon
        })
    }

    /// Consumes the rest of the text as an offset or a zone's name. `local` is the time before it, in microseconds.
    fn zone(&mut self, local: i64) -> Option<i32> {
        let text = std::mem::take(&mut self.0);
        let mut after = MomentParser(text);
        let Some(offset) = after.offset() else { return zone::offset_of(text, local) };
        // Java, Go and JavaScript name the zone after its offset.
        let name = after.0.trim_start();
        let is_name = matches!(name.as_bytes(), [b'[', .., b']'] | [b'(', .., b')'])
            || name.is_empty()
            || (name.len() >= 3 && name.bytes().all(|byte| byte.is_ascii_uppercase()));
        is_name.then_some(offset)
    }

    fn offset(&mut self) -> Option<i32> {
        if self.eat(&["Z", "UTC", "GMT"]) && (self.0.is_empty() || self.0.starts_with('[')) {
            return Some(0);
        }
        let sign = if self.eat(&["-"]) { -1 } else { self.expect(&["+"]).map(|()| 1)? };
        let hours = self.take(self.digits_ahead().min(2)).filter(|hours| *hours < 24)?;
        let minutes = if self.eat(&[":"]) || self.digits_ahead() > 0 {
            self.take(2).filter(|minutes| *minutes < 60)?
        } else {
            0
        };
        // PostgreSQL writes offsets with seconds for dates before standard time zones.
        let seconds = if self.eat(&[":"]) { self.take(2).filter(|seconds| *seconds < 60)? } else { 0 };
        Some(sign * (hours * 3600 + minutes * 60 + seconds) as i32)
    }
}

/// A value's readings with the day first and with the month first.
pub fn readings(text: &str) -> (Option<Moment>, Option<Moment>) {
    // The compact form of a time is only read after a date: alone, 1230 is a number.
    if text.len() < 8 && text.trim().trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) {
        return (None, None);
    }
    let day_first = parse(text, DateOrder::DayFirst);
    let year_first = text.bytes().take_while(u8::is_ascii_digit).count() >= 4;
    (day_first, if year_first { day_first } else { parse(text, DateOrder::MonthFirst) })
}
