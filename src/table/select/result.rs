//! Casts a query's result in the way that a file's cells are cast. Left to itself, the database would silently round
//! values to fit the table's columns.

use crate::cast::{CastError, Caster, Cell, CellKind};
use crate::config::{DecimalMark, Format};
use crate::error::{Kind, Result};
use crate::model::{Column, ColumnType, Reject, Value, Values, calendar, text::shorten};
use crate::schema::{ColumnClues, Profile};

/// What a time with no offset means in a column of the result.
#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    /// It is read as it would be in a file.
    AsInFiles,
    Utc,
    /// It is in the session's zone, and the value at this index of the row is its Unix time.
    UnixTimeAt(usize),
}

/// Where one of the table's columns gets its value.
pub struct ResultSlot {
    pub column: Column,
    /// Its index in the result, if the result has it.
    pub place: Option<usize>,
    /// The type of the column of `{rows}` that has its name.
    pub source: Option<ColumnType>,
    /// The query does not name that source column, so its values are as they were staged.
    pub is_untouched: bool,
    /// Its encoded value, if the job's scope sets it.
    pub constant: Option<Vec<u8>>,
    pub caster: Caster,
    pub clock: Clock,
    /// A profile of the values that did not fit. None if the column may not be widened.
    pub too_narrow: Option<Profile>,
    pub clues: ColumnClues,
    /// Some row has had a value for it.
    pub is_filled: bool,
}

pub fn text_of(value: Value<'_>) -> &[u8] {
    if let Value::Text(bytes) | Value::Bytes(bytes) = value { bytes } else { b"" }
}

impl ResultSlot {
    /// Whether its numbers may still be spelled as a file spelled them.
    fn has_spelled_numbers(&self) -> bool {
        self.column.kind.is_number() && self.source.as_ref().is_some_and(ColumnType::is_text)
    }

    fn cell<'a>(&self, bytes: &'a [u8]) -> Cell<'a> {
        let is_plain = || bytes.iter().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(byte));
        // In a number that the database computed, a point is a decimal point and the last digits may be floating-point
        // noise, as in a workbook's cell. A long number that was only passed on is exact.
        let is_exact = self.is_untouched && bytes.len() > 16;
        let is_computed = self.column.kind.is_number() && !is_exact && (!self.has_spelled_numbers() || is_plain());
        Cell { bytes, kind: if is_computed { CellKind::Number(0) } else { CellKind::Text } }
    }

    /// SQLite gives 1.10 back as 1.1, which would make a widened column narrower than the files call for.
    fn with_all_decimals(&self, text: &str) -> String {
        match (&self.source, text.split_once('.')) {
            (Some(ColumnType::Decimal { digits: Some((_, scale)), .. }), Some((whole, decimals))) => {
                format!("{whole}.{decimals:0<0$}", usize::from(*scale))
            }
            _ => text.into(),
        }
    }

    /// The time spelled with its offset, unless it is to be read as in a file.
    fn zoned(&self, bytes: &[u8], values: &[Value]) -> Option<String> {
        let local = (self.clock != Clock::AsInFiles).then(|| calendar::parse_timestamp(bytes))??;
        let seconds = match self.clock {
            Clock::UnixTimeAt(place) => str::from_utf8(text_of(values[place])).ok()?.split('.').next()?.parse().ok(),
            _ => None,
        };
        let utc = seconds
            .filter(|seconds: &i64| *seconds > 0)
            .map_or(local, |seconds| seconds * calendar::SECOND + local.rem_euclid(calendar::SECOND));
        Some(Value::Timestamp(utc).spelled(&ColumnType::INSTANT))
    }
}

pub struct RowCaster {
    pub slots: Vec<ResultSlot>,
    /// The names of the result's columns.
    names: Vec<String>,
    /// The job's format without its decimal mark and its spellings of NULL.
    bare: Format,
    has_stated_comma: bool,
    scratch: [Vec<u8>; 2],
}

impl RowCaster {
    pub fn new(slots: Vec<ResultSlot>, names: Vec<String>, format: &Format) -> Self {
        let bare = Format { decimal: None, nulls: Vec::new(), ..format.clone() };
        let has_stated_comma = format.decimal == Some(DecimalMark::Comma);
        RowCaster { slots, names, bare, has_stated_comma, scratch: Default::default() }
    }

    /// Replaces the contents of `out` with the cast row, which has NULL for each value that does not fit. Returns a
    /// reject for the first such value.
    pub fn cast(&mut self, result: &[u8], number: u64, out: &mut Vec<u8>) -> Result<Option<Reject>> {
        let (values, mut reject): (Vec<_>, _) = (Values(result).collect(), None);
        out.clear();
        for slot in &mut self.slots {
            let value = slot.place.map_or(Value::Null, |place| values[place]);
            if let Some(constant) = &slot.constant {
                out.extend_from_slice(constant);
                continue;
            }
            // Unlike a file, SQL tells an empty text from NULL.
            if value == Value::Text(b"") && slot.caster.is_text() {
                value.encode(out);
                continue;
            }
            slot.is_filled |= value != Value::Null;
            let (cell, zoned) = (slot.cell(text_of(value)), slot.zoned(text_of(value), &values));
            // Bytes need not be UTF-8, so the cast gets them in hexadecimal.
            let is_binary = || str::from_utf8(cell.bytes).is_err();
            let needs_hex = match (matches!(value, Value::Bytes(_)), slot.column.kind == ColumnType::Bytes) {
                (true, true) => true,
                (false, false) => false,
                _ => is_binary(),
            };
            let hex = needs_hex.then(|| Value::Bytes(cell.bytes).spelled(&ColumnType::Bytes));
            let mut cast = slot.caster.cast(zoned.or(hex).as_deref().map_or(cell, Cell::from_text), out);
            if slot.has_spelled_numbers() {
                slot.clues.observe(Cell::from_text(cell.text()), &slot.column, &self.bare, &mut self.scratch);
                if slot.clues.has_doubtful_number() && (self.has_stated_comma || slot.clues.has_decimal_comma()) {
                    cast = Err(CastError::Ambiguous("a number such as 1.234 in this column could be read in two ways"));
                }
            }
            let Err(cast_error) = cast else { continue };
            let spelled = slot.with_all_decimals(cell.text());
            if let (CastError::TooNarrow(_), Some(profile)) = (&cast_error, &mut slot.too_narrow) {
                profile.add(Cell { bytes: spelled.as_bytes(), ..cell }, &self.bare);
            }
            let is_ambiguous = matches!(cast_error, CastError::Ambiguous(_));
            if is_ambiguous || reject.is_none() {
                let reason = format!("{cast_error} (in the row {})", describe(&self.names, &values));
                reject = Some(Reject::new(number, &slot.column.name, cell.text(), reason));
            }
            if let Some(reject) = reject.as_ref().filter(|_| is_ambiguous) {
                return Err(Kind::Data.error(format!("the result of select: {reject}")).remedy(
                    "It reached the query as text. State its type with --columns, so that it is read with the files.",
                ));
            }
            Value::Null.encode(out);
        }
        Ok(reject)
    }
}

/// A row of the result has no place in a file, so its values have to tell which one it is.
fn describe(names: &[String], values: &[Value]) -> String {
    let pair = |(name, value): (&String, &Value)| match value {
        Value::Null => format!("{name}=NULL"),
        value => format!("{name}={}", shorten(&String::from_utf8_lossy(text_of(*value)), 40)),
    };
    shorten(&names.iter().zip(values).map(pair).collect::<Vec<_>>().join(", "), 400)
}
