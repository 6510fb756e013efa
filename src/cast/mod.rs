//! Turns one cell into one value of a column's type. This is decided here alone, for every format and database.
//!
//! [`parse`] reads numbers and dates from text. A [`Caster`] uses it to fit cells to one column, and refuses whatever
//! the database would round or cut.

mod as_is;
mod capacity;
mod cell;
mod error;
mod locale;
mod moments;
mod numbers;
pub mod parse;

pub use as_is::AsIs;
pub use cell::{Cell, CellKind};
pub use error::CastError;
pub use locale::{ColumnLocale, ColumnLocales};

use crate::config::{DecimalMark, Format};
use crate::model::calendar;
use crate::model::{Capacity, Charset, Column, ColumnType, TextLimits, Value, text::listed};
use error::{CastResult, invalid};
use parse::moment::{DateOrder, parse_iso_timestamp, without_utc};
use parse::{is_null_word, number::split_plain, parse_bool};
use std::sync::Arc;

/// Casts cells for one column.
pub struct Caster {
    kind: ColumnType,
    capacity: Option<Capacity>,
    not_null: bool,
    is_key: bool,
    format: Arc<Format>,
    locale: ColumnLocale,
    /// Refuse a code such as `007` as too narrow, so that the column can become text and keep its zeros.
    guards_codes: bool,
    /// Buffers for a number's digits, as read with each of the two decimal marks.
    digits: Vec<u8>,
    other_digits: Vec<u8>,
}

impl Caster {
    /// A caster for values that a program wrote: the decimal mark is a point, and the job's `nulls` do not apply.
    pub fn plain(column: &Column, format: &Arc<Format>) -> Self {
        let format = Format { decimal: Some(DecimalMark::Point), nulls: Vec::new(), ..(**format).clone() };
        Self::new(column, &Arc::new(format), ColumnLocale::default(), false)
    }

    pub(crate) fn new(column: &Column, format: &Arc<Format>, locale: ColumnLocale, guards_codes: bool) -> Self {
        let order = DateOrder::stated_in(format).or(locale.order);
        Caster {
            kind: match column.capacity {
                Some(Capacity::Money { scale, .. }) => ColumnType::decimal(19, scale),
                _ => column.kind.clone(),
            },
            capacity: column.capacity.clone(),
            not_null: column.not_null,
            is_key: false,
            format: format.clone(),
            locale: ColumnLocale { mark: format.decimal.or(locale.mark), order, ..locale },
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
    pub fn cast(&mut self, cell: Cell, out: &mut Vec<u8>) -> CastResult {
        if self.format.nulls.is_empty() && self.cast_if_clean(cell, out) {
            Ok(())
        } else {
            self.cast_any_spelling(cell, out)
        }
    }

    /// The fast path, which encodes the value and returns true if the cell needs no interpretation. It ignores the
    /// job's `nulls`, so it is only for a job that has none.
    #[inline(always)]
    pub(crate) fn cast_if_clean(&self, cell: Cell, out: &mut Vec<u8>) -> bool {
        let Some(value) = self.clean(cell) else { return false };
        value.encode(out);
        true
    }

    /// The value of a cell that is already in the plain spelling of the column's type, as nearly all cells are.
    #[inline(always)]
    fn clean<'a>(&self, cell: Cell<'a>) -> Option<Value<'a>> {
        let bytes = cell.bytes;
        match self.kind {
            _ if cell.kind == CellKind::Error => None,
            _ if bytes.is_empty() => (!self.not_null && !cell.may_be_empty_string()).then_some(Value::Null),
            ColumnType::Text(TextLimits { characters, bytes: most, padded: false, charset: Charset::Unicode }) => {
                let fits = characters.or(most).is_none_or(|most| bytes.len() <= most as usize);
                (fits && !matches!(cell.kind, CellKind::Number(_) | CellKind::Uncalculated))
                    .then_some(Value::Text(bytes))
            }
            ColumnType::Int { min, max } => {
                let (whole, []) = split_plain(bytes).filter(|_| bytes.len() <= 18)? else { return None };
                let magnitude = whole.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0'));
                let number = if bytes[0] == b'-' { -magnitude } else { magnitude };
                (min..=max).contains(&number).then_some(Value::Int(number))
            }
            ColumnType::Decimal { digits: Some((precision, scale)), as_float } if self.capacity.is_none() => {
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
            ColumnType::Json { .. } if cell.kind == CellKind::Json && self.capacity.is_none() => {
                Some(Value::Text(bytes))
            }
            _ if self.format.date_format.is_some() => None,
            ColumnType::Date => calendar::parse_date(bytes).map(Value::Date),
            ColumnType::Timestamp { decimals } if decimals == 6 || bytes.len() == 19 => {
                parse_iso_timestamp(bytes).map(Value::Timestamp)
            }
            ColumnType::Instant { decimals: 6, until_2038: false } => {
                parse_iso_timestamp(without_utc(bytes)?).map(Value::Timestamp)
            }
            _ => None,
        }
    }

    /// The slow path, which knows every spelling and gives the reason for a refusal.
    fn cast_any_spelling(&mut self, cell: Cell, out: &mut Vec<u8>) -> CastResult {
        if cell.kind == CellKind::Uncalculated {
            return invalid(
                "the formula was never calculated. Open the workbook in a spreadsheet, recalculate and save it",
            );
        }
        let text = cell.text().trim();
        // In a text column, spaces and words such as "NA" are values, unless the job's `nulls` name them.
        let keeps_words = match &self.kind {
            ColumnType::Enum(labels) => labels.iter().any(|label| label.eq_ignore_ascii_case(text)),
            ColumnType::Json { .. } => text == "null",
            kind => kind.is_text(),
        };
        let is_null_word = (!keeps_words || !self.format.nulls.is_empty()) && is_null_word(text, &self.format);
        if cell.kind == CellKind::Error || is_null_word || (text.is_empty() && !keeps_words) || cell.bytes.is_empty() {
            let may_be_empty_text = keeps_words && cell.bytes.is_empty() && cell.kind != CellKind::Null && !self.is_key;
            let value = match self.not_null {
                false if may_be_empty_text && cell.may_be_empty_string() && !is_null_word => Value::Text(b""),
                false => Value::Null,
                true if may_be_empty_text => Value::Text(b""),
                true => return invalid("the column needs a value"),
            };
            value.encode(out);
            return Ok(());
        }
        let (mut uuid, start) = (uuid::Uuid::encode_buffer(), out.len());
        let value = match &self.kind {
            ColumnType::Text(limits) => Value::text(fit_text(cell.text(), limits)?),
            ColumnType::Int { .. } | ColumnType::Float { .. } | ColumnType::Decimal { .. } => {
                self.number(cell, text)?
            }
            ColumnType::Date | ColumnType::Time { .. } | ColumnType::Timestamp { .. } | ColumnType::Instant { .. } => {
                self.moment(text, cell.date_format(&self.format))?
            }
            ColumnType::Bool => self.boolean(text.strip_suffix(".0").unwrap_or(text))?,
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
        self.fit_capacity(cell, text, out, start).inspect_err(|_| out.truncate(start))
    }

    fn boolean(&self, text: &str) -> CastResult<Value<'static>> {
        match (parse_bool(text, false), &self.capacity) {
            (Some(truth), _) => Ok(Value::Bool(truth)),
            (None, Some(Capacity::AlsoIntegers(range))) => match text.parse() {
                Ok(number @ (0 | 1)) => Ok(Value::Bool(number == 1)),
                Ok(number) if range.contains(&number) => Ok(Value::Int(number)),
                _ => invalid(format!("not true or false, nor a number from {} to {}", range.start(), range.end())),
            },
            (None, _) => invalid("not true or false"),
        }
    }
}

fn fit_text<'a>(text: &'a str, limits: &TextLimits) -> CastResult<&'a str> {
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
            Err(CastError::TooNarrow(format!("longer than {most} characters")))
        }
        (_, Some(most)) if text.len() > most as usize => Err(CastError::TooNarrow(format!("longer than {most} bytes"))),
        _ => Ok(text),
    }
}
