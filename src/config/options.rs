//! The values that settings take, each with its one spelling.

use super::Template;
use crate::model::{ColumnType, DropDate, Grain};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, ZonedDateTime, tz::TimeZone};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr, time::Duration};
use strum::{Display, EnumString, VariantNames};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Publish {
    Diff,
    Rebuild,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum OnChange {
    Replace,
    Add,
    Hold,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum NewColumns {
    Add,
    Fail,
    Ignore,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
pub enum DecimalMark {
    #[serde(rename = ".")]
    #[strum(serialize = ".")]
    Point,
    #[serde(rename = ",")]
    #[strum(serialize = ",")]
    Comma,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(parse_err_ty = String, parse_err_fn = unknown_escape)]
pub enum Escape {
    /// Quotes are doubled, and a backslash is an ordinary character.
    #[strum(serialize = "none", serialize = "\"")]
    None,
    /// Spark: `\"` and `\\`, inside quotes.
    #[strum(serialize = "quoted")]
    Quoted,
    /// Redshift and MySQL: also before a delimiter or line end, outside quotes.
    #[strum(serialize = "backslash", serialize = "\\")]
    Everywhere,
}

fn unknown_escape(_: &str) -> String {
    "expected none, quoted or backslash".into()
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Ready {
    #[default]
    Auto,
    Marker(Template),
    Manifest(Template),
    Parts(usize),
    Quiet(Duration),
}

impl FromStr for Ready {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':').filter(|(_, value)| !value.is_empty()) {
            None if text == "auto" => Ok(Ready::Auto),
            Some(("marker", name)) => name.parse().map(Ready::Marker),
            Some(("manifest", name)) => name.parse().map(Ready::Manifest),
            Some(("parts", count)) => count.parse().map(Ready::Parts).map_err(|_| "expected parts:N".into()),
            Some(("quiet", time)) => parse_duration(time).map(Ready::Quiet),
            _ => Err("expected auto, marker:NAME, manifest:NAME, parts:N or quiet:10m".into()),
        }
    }
}

/// A number of rows, or a share of them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Limit {
    Rows(u64),
    Percent(f64),
}

impl Limit {
    pub fn admits(self, rows: u64, total: u64) -> bool {
        match self {
            Limit::Rows(most) => rows <= most,
            Limit::Percent(most) => rows as f64 * 100.0 <= most * total as f64,
        }
    }
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_suffix('%') {
            Some(share) => share.trim().parse().ok().filter(|share| (0.0..=100.0).contains(share)).map(Limit::Percent),
            None => text.parse().ok().map(Limit::Rows),
        }
        .ok_or_else(|| "expected a number of rows, or a percentage such as 5%".into())
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Limit::Rows(rows) => rows.fmt(out),
            Limit::Percent(share) => write!(out, "{share}%"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub enum HeaderRow {
    None,
    /// The names are in the first row. The rest, such as a row of units, are skipped.
    Rows(u64, u64),
}

impl FromStr for HeaderRow {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        match (first.parse(), last.parse()) {
            (Ok(first @ 1..), Ok(last)) if first <= last => Ok(HeaderRow::Rows(first, last)),
            _ if text.eq_ignore_ascii_case("none") => Ok(HeaderRow::None),
            _ => Err("expected a row number from 1, a range such as 1..2, or none".into()),
        }
    }
}

/// `HEADER=NAME`, `HEADER=NAME:TYPE` or `HEADER=:TYPE`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ColumnRule {
    pub header: String,
    pub name: Option<String>,
    pub kind: Option<ColumnType>,
}

impl FromStr for ColumnRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (header, rule) = text.rsplit_once('=').ok_or("expected HEADER=NAME, HEADER=NAME:TYPE or HEADER=:TYPE")?;
        let (name, kind) = match rule.split_once(':') {
            Some(both) => both,
            None if rule.contains('(') => ("", rule),
            None if rule.parse::<ColumnType>().is_ok() => {
                return Err(format!(
                    "{rule} could be a type or a name: write :{rule} for the type, {rule}: for the name"
                ));
            }
            None => (rule, ""),
        };
        Ok(ColumnRule {
            header: header.into(),
            name: (!name.is_empty()).then(|| name.into()),
            kind: (!kind.is_empty()).then(|| kind.parse()).transpose()?,
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct ScopeRule {
    pub column: String,
    pub value: Template,
}

impl FromStr for ScopeRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('=') {
            Some((column, value)) if !column.is_empty() && !value.is_empty() => {
                Ok(ScopeRule { column: column.into(), value: value.parse()? })
            }
            _ => Err("expected COLUMN=VALUE".into()),
        }
    }
}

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

/// The drops that a command is about.
#[derive(Debug, Clone, PartialEq)]
pub struct When {
    first: Bound,
    last: Bound,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Bound {
    Date(DropDate),
    DaysAgo(i64),
}

impl When {
    pub const TODAY: When = When { first: Bound::DaysAgo(0), last: Bound::DaysAgo(0) };

    pub fn bounds(&self, zone: &TimeZone) -> (DropDate, DropDate) {
        let resolve = |bound| match bound {
            Bound::Date(date) => date,
            Bound::DaysAgo(days) => DropDate::current(zone, Grain::Day).step(-days),
        };
        (resolve(self.first), resolve(self.last))
    }

    /// `today` does not reach into hours that have not begun.
    pub fn dates(&self, zone: &TimeZone, grain: Grain) -> Vec<DropDate> {
        let (first, last) = self.bounds(zone);
        let last = if self.last == Bound::DaysAgo(0) { DropDate::current(zone, grain) } else { last };
        first.through(last, grain).collect()
    }
}

impl FromStr for When {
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
            (first, last) => Ok(When { first, last }),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count))) if index < count => Ok(Shard { index, count }),
            _ => Err("expected I/N, with I from 0 to N - 1".into()),
        }
    }
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let length = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    length.and_then(Duration::try_from).map_err(|_| "expected a length of time such as 30s, 10m or 2h".into())
}

/// Reads a number of bytes. `MB` is 10⁶ of them and `MiB` is 2²⁰.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let size = text.trim_end().parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64());
    // A size that overflows is parsed as the greatest one.
    size.filter(|size| (1..u64::MAX).contains(size)).ok_or_else(|| "expected a size such as 64MiB".into())
}

/// Reads one of an enum's words, ignoring letter case and surrounding spaces. The error lists the words.
pub fn parse_word<T: FromStr + VariantNames>(text: &str) -> Result<T, String> {
    text.trim().to_lowercase().parse().map_err(|_| format!("expected one of: {}", T::VARIANTS.join(", ")))
}

pub fn parse_endpoint(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(super::without_credentials(text))
}

pub fn parse_delimiter(text: &str) -> Result<u8, String> {
    match (text.to_lowercase().as_str(), text.as_bytes()) {
        ("tab" | "\\t", _) => Ok(b'\t'),
        ("comma", _) => Ok(b','),
        ("semicolon", _) => Ok(b';'),
        ("pipe", _) => Ok(b'|'),
        ("\\x01" | "\\001", _) => Ok(1),
        (_, &[byte]) if !b"\"\r\n\\".contains(&byte) => Ok(byte),
        _ => Err("expected one ASCII character, or tab".into()),
    }
}

pub fn parse_encoding(label: &str) -> Result<&'static encoding_rs::Encoding, String> {
    encoding_rs::Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| "expected a WHATWG label such as utf-8, gb18030 or windows-1252".into())
}

pub fn parse_date_format(text: &str) -> Result<String, String> {
    match text.to_lowercase().as_str() {
        order @ ("dmy" | "mdy") => Ok(order.into()),
        _ if text.contains('%') => Ok(text.into()),
        _ => Err("expected dmy, mdy or a strftime format such as %d/%m/%Y".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Mode;

    #[test]
    fn a_size_has_decimal_and_binary_units() {
        for (text, bytes) in [
            ("7", 7),
            ("7b", 7),
            ("2kB", 2_000),
            ("2KiB", 2 << 10),
            ("64MB", 64_000_000),
            ("64 mib", 64 << 20),
            ("3GB", 3_000_000_000),
            ("3GiB", 3 << 30),
        ] {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
        for text in ["", "0", "0MiB", "-1", "MiB", "5 rows", "99999999999999GiB"] {
            assert_eq!(parse_size(text), Err("expected a size such as 64MiB".into()), "{text}");
        }
    }

    #[test]
    fn a_word_may_have_any_case_and_a_wrong_one_is_answered_with_the_choices() {
        assert_eq!(parse_word(" Replace "), Ok(Mode::Replace));
        assert_eq!(parse_word::<Mode>("merge"), Err("expected one of: append, replace, upsert".into()));
    }
}
