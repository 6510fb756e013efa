//! One cell to one value of a column's type: the only place where that is decided, for every format and database.

use super::block::{Cell, CellKind};
use super::moment::{self, Moment, Order};
use super::number::{self, split_plain, without_trailing_zeros};
use super::survey::Habit;
use crate::config::{DecimalMark, Format};
use crate::model::calendar::{self, DAY, SECOND};
use crate::model::{Charset, Column, ColumnType, TextLimits, Value, text::listed};
use jiff::tz::AmbiguousOffset;
use std::sync::Arc;

#[derive(Debug, Clone, PartialEq)]
pub enum Misfit {
    /// Not a value of this kind.
    Invalid(String),
    /// A value of this kind that a wider column would take.
    Cramped(String),
    /// It can be read in two ways. The text names the setting that decides.
    Ambiguous(&'static str),
}

impl std::fmt::Display for Misfit {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Misfit::Invalid(reason) | Misfit::Cramped(reason) => out.write_str(reason),
            Misfit::Ambiguous(reason) => out.write_str(reason),
        }
    }
}

const WHICH_MARK: &str = "its mark may be a decimal mark or a thousands mark. Say which is the decimal mark, with --decimal . or --decimal ,";
const WHICH_ORDER: &str =
    "its day and month could be either way round. Say which, with --date-format dmy or --date-format mdy";
const WHICH_YEAR: &str = "its year has two digits. Say how it reads, for example with --date-format %m/%d/%y";

type Cast<T = ()> = Result<T, Misfit>;

fn invalid<T>(reason: impl Into<String>) -> Cast<T> {
    Err(Misfit::Invalid(reason.into()))
}

pub fn is_null_word(text: &str, format: &Format) -> bool {
    match format.nulls.is_empty() {
        true => ["null", "na", "n/a", "#n/a", "none", r"\N"].iter().any(|word| word.eq_ignore_ascii_case(text)),
        false => format.nulls.iter().any(|word| word == text),
    }
}

/// `strictly`: only the words that can mean nothing else.
pub fn parse_bool(text: &str, strictly: bool) -> Option<bool> {
    const WORDS: [(&str, &str); 7] =
        [("true", "false"), ("t", "f"), ("yes", "no"), ("y", "n"), ("on", "off"), ("1", "0"), ("是", "否")];
    let words = &WORDS[..if strictly { 1 } else { WORDS.len() }];
    words.iter().find_map(|(yes, no)| {
        (yes.eq_ignore_ascii_case(text) || no.eq_ignore_ascii_case(text)).then(|| yes.eq_ignore_ascii_case(text))
    })
}

pub struct Caster {
    kind: ColumnType,
    not_null: bool,
    is_key: bool,
    format: Arc<Format>,
    habit: Habit,
    /// Refuse `007` as a number, because the column was made for plain ones.
    guards_codes: bool,
    digits: Vec<u8>,
    other_digits: Vec<u8>,
}

impl Caster {
    /// For values that a program spelled.
    pub fn plain(column: &Column, format: &Arc<Format>) -> Self {
        let format = Format { decimal: Some(DecimalMark::Point), nulls: Vec::new(), ..(**format).clone() };
        Self::new(column, &Arc::new(format), Habit::default(), false)
    }

    pub(super) fn new(column: &Column, format: &Arc<Format>, habit: Habit, guards_codes: bool) -> Self {
        let order = match format.date_format.as_deref() {
            Some("dmy") => Some(Order::DayFirst),
            Some("mdy") => Some(Order::MonthFirst),
            _ => habit.order,
        };
        Caster {
            kind: column.kind.clone(),
            not_null: column.not_null,
            is_key: false,
            format: format.clone(),
            habit: Habit { mark: format.decimal.or(habit.mark), order, ..habit },
            guards_codes,
            digits: Vec::new(),
            other_digits: Vec::new(),
        }
    }

    /// A key needs a value, even where its column would take NULL or an empty text.
    pub fn for_key(self, is_key: bool) -> Self {
        Caster { is_key, not_null: self.not_null || is_key, ..self }
    }

    pub fn is_text(&self) -> bool {
        self.kind.is_text()
    }

    /// Encodes the cell's value onto `out`, or leaves `out` alone.
    pub fn cast(&mut self, cell: Cell, out: &mut Vec<u8>) -> Cast {
        if self.format.nulls.is_empty() && self.cast_if_clean(cell, out) {
            Ok(())
        } else {
            self.cast_with_care(cell, out)
        }
    }

    /// The quick way, for a job with no `nulls`.
    #[inline(always)]
    pub(super) fn cast_if_clean(&self, cell: Cell, out: &mut Vec<u8>) -> bool {
        let Some(value) = self.clean(cell) else { return false };
        value.encode(out);
        true
    }

    /// The value of a cell that is spelled just as its column keeps it, as nearly all are.
    #[inline(always)]
    fn clean<'a>(&self, cell: Cell<'a>) -> Option<Value<'a>> {
        let bytes = cell.bytes;
        match self.kind {
            _ if cell.kind == CellKind::Error => None,
            _ if bytes.is_empty() => (!self.not_null).then_some(Value::Null),
            ColumnType::Text(TextLimits { characters, bytes: most, padded: false, charset: Charset::Unicode }) => {
                let fits = characters.or(most).is_none_or(|most| bytes.len() <= most as usize);
                (fits && cell.kind == CellKind::Text).then_some(Value::Text(bytes))
            }
            ColumnType::Int { min, max } => {
                let (whole, []) = split_plain(bytes).filter(|_| bytes.len() <= 18)? else { return None };
                let magnitude = whole.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0'));
                let number = if bytes[0] == b'-' { -magnitude } else { magnitude };
                (min..=max).contains(&number).then_some(Value::Int(number))
            }
            ColumnType::Decimal { digits: Some((precision, scale)), as_float } => {
                let (whole, decimals) = self.surely_plain(cell)?;
                let most = if as_float { precision.min(15) } else { precision };
                let fits = decimals.len() == usize::from(scale) && whole.len() + decimals.len() <= usize::from(most);
                (fits && !bytes.starts_with(b"-0")).then_some(Value::Decimal(bytes))
            }
            ColumnType::Float { single: false, .. } if bytes.len() <= 16 && !bytes.starts_with(b"-0") => {
                // Both numbers are exact as doubles, so one division rounds correctly.
                const POWERS: [f64; 15] =
                    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
                let (whole, decimals) =
                    self.surely_plain(cell).filter(|(whole, decimals)| whole.len() + decimals.len() <= 15)?;
                let digits =
                    whole.iter().chain(decimals).fold(0, |number, digit| number * 10 + i64::from(digit - b'0'));
                Some(Value::Float(if bytes[0] == b'-' { -digits } else { digits } as f64 / POWERS[decimals.len()]))
            }
            ColumnType::Bool => match bytes {
                b"1" | b"true" | b"TRUE" | b"True" => Some(Value::Bool(true)),
                b"0" | b"false" | b"FALSE" | b"False" => Some(Value::Bool(false)),
                _ => None,
            },
            _ if self.format.date_format.is_some() => None,
            ColumnType::Date => calendar::parse_date(bytes).map(Value::Date),
            ColumnType::Timestamp { decimals } if decimals == 6 || bytes.len() == 19 => {
                calendar::parse_timestamp(bytes).map(Value::Timestamp)
            }
            _ => None,
        }
    }

    /// The digits of a plain number whose point, if it has one, is surely a decimal point.
    #[inline(always)]
    fn surely_plain<'a>(&self, cell: Cell<'a>) -> Option<(&'a [u8], &'a [u8])> {
        let (whole, decimals) = split_plain(cell.bytes)?;
        let is_sure = match self.habit.mark {
            _ if decimals.is_empty() || cell.kind != CellKind::Text => true,
            Some(mark) => mark == DecimalMark::Point,
            None => self.habit.presumes_point || !number::could_be_grouped(whole, decimals),
        };
        is_sure.then_some((whole, decimals))
    }

    fn cast_with_care(&mut self, cell: Cell, out: &mut Vec<u8>) -> Cast {
        let text = cell.text().trim();
        let keeps_words = match &self.kind {
            ColumnType::Enum(labels) => labels.iter().any(|label| label.eq_ignore_ascii_case(text)),
            ColumnType::Json { .. } => text == "null",
            kind => kind.is_text(),
        };
        let is_null_word = (!keeps_words || !self.format.nulls.is_empty()) && is_null_word(text, &self.format);
        if cell.kind == CellKind::Error || is_null_word || (text.is_empty() && !keeps_words) || cell.bytes.is_empty() {
            return match (self.not_null, keeps_words && cell.bytes.is_empty() && !self.is_key) {
                (false, _) => Ok(Value::Null),
                (true, true) => Ok(Value::Text(b"")),
                (true, false) => invalid("the column needs a value"),
            }
            .map(|value| value.encode(out));
        }
        let mut uuid = uuid::Uuid::encode_buffer();
        let value = match &self.kind {
            ColumnType::Text(limits) => Value::text(fit_text(cell.text(), limits)?),
            ColumnType::Int { .. } | ColumnType::Float { .. } | ColumnType::Decimal { .. } => {
                self.number(cell, text)?
            }
            ColumnType::Date | ColumnType::Time { .. } | ColumnType::Timestamp { .. } | ColumnType::Instant { .. } => {
                self.moment(text)?
            }
            ColumnType::Bool => match parse_bool(text.strip_suffix(".0").unwrap_or(text), false) {
                Some(truth) => Value::Bool(truth),
                None => return invalid("not true or false"),
            },
            ColumnType::Uuid => match uuid::Uuid::try_parse(text) {
                Ok(parsed) => Value::text(parsed.hyphenated().encode_lower(&mut uuid)),
                Err(_) => return invalid("not a UUID"),
            },
            ColumnType::Json { .. } => match serde_json::from_str::<serde::de::IgnoredAny>(text) {
                Ok(_) => Value::text(text),
                Err(error) => return invalid(format!("not JSON: {error}")),
            },
            ColumnType::Enum(labels) => {
                let exact = labels.iter().find(|label| *label == cell.text());
                let mut alike = labels.iter().filter(|label| label.eq_ignore_ascii_case(text));
                match exact.or_else(|| alike.next().filter(|_| alike.next().is_none())) {
                    Some(label) => Value::text(label),
                    None => return invalid(format!("not one of {}", listed(labels))),
                }
            }
            ColumnType::Bytes => match text.strip_prefix(r"\x") {
                Some(hex) => {
                    let byte = |pair: &[u8]| {
                        Some((char::from(pair[0]).to_digit(16)? * 16 + char::from(*pair.get(1)?).to_digit(16)?) as u8)
                    };
                    self.digits = hex
                        .as_bytes()
                        .chunks(2)
                        .map(byte)
                        .collect::<Option<_>>()
                        .map_or_else(|| invalid("not hexadecimal"), Ok)?;
                    Value::Bytes(&self.digits)
                }
                None => Value::Bytes(cell.bytes),
            },
            ColumnType::Other => Value::text(text),
        };
        value.encode(out);
        Ok(())
    }

    /// Leaves the number's plain digits in `self.digits`.
    fn read_digits(&mut self, cell: Cell, text: &str) -> Cast {
        self.digits.clear();
        if self.surely_plain(cell).is_some() && cell.kind == CellKind::Text {
            self.digits.extend_from_slice(cell.bytes);
            return Ok(());
        }
        if cell.kind != CellKind::Text && text.len() > 16 && !matches!(self.kind, ColumnType::Float { .. }) {
            let double = text.parse::<f64>().ok().filter(|double| double.fract() != 0.0 && double.to_string() == text);
            if let Some(double) = double {
                number::write_plain_float(double, &mut self.digits);
                return Ok(());
            }
        }
        let spelling = match self.habit.mark.filter(|_| cell.kind == CellKind::Text) {
            None if cell.kind == CellKind::Text => {
                let by_point = number::parse(text, DecimalMark::Point, &mut self.digits);
                match (by_point, number::parse(text, DecimalMark::Comma, &mut self.other_digits)) {
                    (Some(_), Some(_))
                        if self.digits != self.other_digits && (text.contains(',') || !self.habit.presumes_point) =>
                    {
                        return Err(Misfit::Ambiguous(WHICH_MARK));
                    }
                    // A decimal comma puts every point that was presumed before it in doubt.
                    (None, Some(_)) if self.habit.presumes_point => return Err(Misfit::Ambiguous(WHICH_MARK)),
                    (None, by_comma) => by_comma.inspect(|_| std::mem::swap(&mut self.digits, &mut self.other_digits)),
                    (by_point, _) => by_point,
                }
            }
            mark => number::parse(text, mark.unwrap_or(DecimalMark::Point), &mut self.digits),
        };
        match (spelling, parse_bool(text, true)) {
            (Some(spelling), _) if spelling.code_like && !spelling.exponent && self.guards_codes => {
                Err(Misfit::Cramped("a code that a number would not keep as it is. Make the column text".into()))
            }
            (Some(_), _) => Ok(()),
            (None, Some(truth)) if matches!(self.kind, ColumnType::Int { .. }) => {
                self.digits = vec![b'0' + u8::from(truth)];
                Ok(())
            }
            (None, _) => invalid("not a number"),
        }
    }

    fn number(&mut self, cell: Cell, text: &str) -> Cast<Value<'_>> {
        if let ColumnType::Float { finite, .. } = self.kind
            && let Ok(special) = text.parse::<f64>()
            && !text.contains(|c: char| c.is_ascii_digit())
        {
            return if finite { invalid("this database keeps no NaN or infinity") } else { Ok(Value::Float(special)) };
        }
        self.read_digits(cell, text)?;
        let too_large = || Misfit::Cramped(format!("out of range for {}", self.kind));
        let (whole, decimals) = split_plain(&self.digits).ok_or_else(too_large)?;
        let (scale, most_whole_digits) = match self.kind {
            ColumnType::Float { single, finite } => {
                let plain = str::from_utf8(&self.digits).unwrap_or_default();
                let number = if single { plain.parse::<f32>().map(f64::from) } else { plain.parse() }
                    .map_err(|_| too_large())?;
                if number.is_infinite() || (number == 0.0 && number::significant_digits(whole, decimals) > 0) {
                    return Err(too_large());
                }
                // A float is near most fractions by nature, but an id must not turn into its neighbour.
                let is_typed_whole =
                    decimals.is_empty() && whole.len() > 7 && !text.contains(['e', 'E']) && cell.kind == CellKind::Text;
                if is_typed_whole
                    && !self.format.round
                    && format!("{number:.0}") != plain
                    && number.to_string() != plain
                {
                    return Err(Misfit::Cramped("more digits than a float keeps. Pass --round to round it".into()));
                }
                return Ok(Value::Float(if finite && number == 0.0 { 0.0 } else { number }));
            }
            ColumnType::Decimal { digits: Some((precision, scale)), .. } => {
                (scale.into(), precision.saturating_sub(scale).into())
            }
            ColumnType::Decimal { digits: None, as_float: true } => (without_trailing_zeros(decimals).len(), 300),
            ColumnType::Decimal { digits: None, .. } => (decimals.len().min(16_383), 131_072),
            _ => (0, 19),
        };
        if without_trailing_zeros(decimals).len() > scale && !self.format.round {
            return Err(Misfit::Cramped(format!("more decimals than {} keeps. Pass --round to round it", self.kind)));
        }
        number::rescale(&mut self.digits, scale);
        let (whole, decimals) = split_plain(&self.digits).ok_or_else(too_large)?;
        let as_int = || str::from_utf8(&self.digits).ok()?.parse::<i64>().ok();
        match self.kind {
            _ if whole != b"0" && whole.len() > most_whole_digits => Err(too_large()),
            ColumnType::Int { min, max } => {
                as_int().filter(|number| (min..=max).contains(number)).map(Value::Int).ok_or_else(too_large)
            }
            ColumnType::Decimal { as_float: true, .. }
                if number::significant_digits(whole, decimals) > 15 && as_int().is_none() =>
            {
                Err(Misfit::Cramped("more than the 15 digits that SQLite keeps in such a column. Make it TEXT".into()))
            }
            _ => Ok(Value::Decimal(&self.digits)),
        }
    }

    fn read_moment(&self, text: &str) -> Cast<Moment> {
        let format = self.format.date_format.as_deref();
        let pattern = format.filter(|format| format.contains('%'));
        if let Some(moment) = pattern.and_then(|pattern| moment::parse_as(text, pattern)) {
            return Ok(moment);
        }
        let found = match (moment::readings(text), self.habit.order) {
            // What does not fit the given format may only be a date that needs none.
            ((day_first, month_first), _) if pattern.is_some() => {
                day_first.filter(|moment| day_first == month_first && !moment.short_year)
            }
            ((Some(moment), _) | (_, Some(moment)), _) if moment.short_year && format.is_none() => {
                return Err(Misfit::Ambiguous(WHICH_YEAR));
            }
            ((day_first, _), Some(Order::DayFirst)) => day_first,
            ((_, month_first), Some(Order::MonthFirst)) => month_first,
            ((day_first, month_first), None)
                if day_first != month_first && (self.habit.is_unsurveyed || day_first.and(month_first).is_some()) =>
            {
                return Err(Misfit::Ambiguous(WHICH_ORDER));
            }
            ((day_first, month_first), None) => day_first.or(month_first),
        };
        found.map_or_else(
            || invalid(format!("not a {} that exists, in a known spelling or that of --date-format", self.kind)),
            Ok,
        )
    }

    fn moment(&self, text: &str) -> Cast<Value<'static>> {
        let moment = self.read_moment(text)?;
        let nanos = moment.nanos.unwrap_or(0);
        let rounded = |decimals: u8| {
            let unit = 10i64.pow(9 - u32::from(decimals.min(6)));
            match nanos % unit {
                0 => Ok(nanos / 1000),
                _ if self.format.round => Ok((nanos + nanos.signum() * unit / 2) / unit * unit / 1000),
                _ => Err(Misfit::Cramped(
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
            (ColumnType::Date, Some(days)) if nanos == 0 || self.format.round => return Ok(Value::Date(days)),
            (ColumnType::Date, Some(_)) => {
                return Err(Misfit::Cramped("it has a time of day. Pass --round to drop that".into()));
            }
            (ColumnType::Timestamp { decimals }, Some(days)) => (i64::from(days) * DAY + rounded(*decimals)?, false),
            (ColumnType::Instant { decimals, .. }, Some(days)) => (i64::from(days) * DAY + rounded(*decimals)?, true),
            _ => return invalid(format!("not a {}", self.kind)),
        };
        let out_of_range = || Misfit::Invalid("out of range for the column".into());
        let zone = &self.format.zone;
        let micros = match (moment.offset.map(|offset| local - i64::from(offset) * SECOND), is_instant) {
            (None, false) => local,
            (Some(utc), true) => utc,
            (Some(utc), false) => calendar::from_civil(
                zone.to_datetime(jiff::Timestamp::from_microsecond(utc).map_err(|_| out_of_range())?),
            ),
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

fn fit_text<'a>(text: &'a str, limits: &TextLimits) -> Cast<&'a str> {
    let text = if limits.padded { text.trim_end_matches(' ') } else { text };
    let in_charset = match limits.charset {
        Charset::Unicode => true,
        Charset::ThreeBytes => text.bytes().all(|byte| byte < 0xf0),
        Charset::Latin1 => !encoding_rs::WINDOWS_1252.encode(text).2,
        Charset::Ascii => text.is_ascii(),
    };
    match (limits.characters, limits.bytes) {
        _ if !in_charset => invalid("it has a character that the column's character set lacks"),
        (Some(most), _) if text.chars().count() > most as usize => {
            Err(Misfit::Cramped(format!("longer than {most} characters")))
        }
        (_, Some(most)) if text.len() > most as usize => Err(Misfit::Cramped(format!("longer than {most} bytes"))),
        _ => Ok(text),
    }
}
