//! Casts cells to integers, decimals and floats.

use super::error::{CastError, CastResult, invalid};
use super::parse::number::{self, split_plain, without_trailing_zeros};
use super::parse::parse_bool;
use super::{Caster, Cell, ColumnLocale};
use crate::config::{DecimalMark, Format};
use crate::model::{Column, ColumnType, Value};
use std::sync::Arc;

const WHICH_MARK: &str = "its mark may be a decimal mark or a thousands mark. Say which is the decimal mark, with --decimal . or --decimal ,";

const WHICH_CURRENCY: &str = "the column has amounts in several currencies, which would become plain numbers. Load it into a text column, or pass --round to drop the signs";

impl Caster {
    /// A caster for a column of a query's result. The database wrote its numbers, but its text may come from a file.
    pub fn for_results(column: &Column, format: &Format, guards_codes: bool) -> Self {
        let format = Arc::new(Format { decimal: None, nulls: Vec::new(), ..format.clone() });
        Caster::new(column, &format, ColumnLocale::default(), guards_codes)
    }

    /// The digits before and after the point, if the number is plain and its point cannot be a thousands mark.
    #[inline(always)]
    pub(super) fn surely_plain<'a>(&self, cell: Cell<'a>) -> Option<(&'a [u8], &'a [u8])> {
        let (whole, decimals) = split_plain(cell.bytes)?;
        let is_sure = match self.locale.mark {
            _ if decimals.is_empty() || !cell.is_localized() => true,
            Some(mark) => mark == DecimalMark::Point,
            None => self.locale.presumes_point || !number::could_be_grouped(whole, decimals),
        };
        is_sure.then_some((whole, decimals))
    }

    /// Leaves the number's plain digits in `self.digits`.
    fn read_digits(&mut self, cell: Cell, text: &str) -> CastResult {
        self.digits.clear();
        if self.surely_plain(cell).is_some() && !cell.is_double() {
            self.digits.extend_from_slice(cell.bytes);
            return Ok(());
        }
        if cell.is_double() && text.len() > 16 && !matches!(self.kind, ColumnType::Float { .. }) {
            let double = text.parse::<f64>().ok().filter(|double| double.fract() != 0.0 && double.to_string() == text);
            if let Some(double) = double {
                number::write_plain_float(double, &mut self.digits);
                return Ok(());
            }
        }
        let spelling = match self.locale.mark.filter(|_| cell.is_localized()) {
            None if cell.is_localized() => {
                let by_point = number::parse(text, DecimalMark::Point, &mut self.digits);
                match (by_point, number::parse(text, DecimalMark::Comma, &mut self.other_digits)) {
                    (Some(_), Some(_))
                        if self.digits != self.other_digits && (text.contains(',') || !self.locale.presumes_point) =>
                    {
                        return Err(CastError::Ambiguous(WHICH_MARK));
                    }
                    // Earlier points were presumed to be decimal points, and a decimal comma puts that in doubt.
                    (None, Some(_)) if self.locale.presumes_point => return Err(CastError::Ambiguous(WHICH_MARK)),
                    (None, by_comma) => by_comma.inspect(|_| std::mem::swap(&mut self.digits, &mut self.other_digits)),
                    (by_point, _) => by_point,
                }
            }
            mark => number::parse(text, mark.unwrap_or(DecimalMark::Point), &mut self.digits),
        };
        match (spelling, parse_bool(text, true)) {
            (Some(spelling), _) if spelling.code_like && !spelling.exponent && self.guards_codes => {
                Err(CastError::TooNarrow("a code that a number would not keep as it is. Make the column text".into()))
            }
            (Some(spelling), _) if !spelling.currency.is_empty() && !self.format.round => {
                self.locale.currencies.merge(spelling.currency);
                if self.locale.currencies.is_mixed() { Err(CastError::Ambiguous(WHICH_CURRENCY)) } else { Ok(()) }
            }
            (Some(_), _) => Ok(()),
            (None, Some(truth)) if matches!(self.kind, ColumnType::Int { .. }) => {
                self.digits = vec![b'0' + u8::from(truth)];
                Ok(())
            }
            (None, _) => invalid("not a number"),
        }
    }

    pub(super) fn number(&mut self, cell: Cell, text: &str) -> CastResult<Value<'_>> {
        if let ColumnType::Float { finite, .. } = self.kind
            && let Ok(special) = text.parse::<f64>()
            && !text.contains(|c: char| c.is_ascii_digit())
        {
            return if finite { invalid("this database keeps no NaN or infinity") } else { Ok(Value::Float(special)) };
        }
        self.read_digits(cell, text)?;
        let too_large = || CastError::TooNarrow(format!("out of range for {}", self.kind));
        let (whole, decimals) = split_plain(&self.digits).ok_or_else(too_large)?;
        let (scale, most_whole_digits) = match self.kind {
            ColumnType::Float { single, finite } => {
                let plain = str::from_utf8(&self.digits).unwrap_or_default();
                let number = if single { plain.parse::<f32>().map(f64::from) } else { plain.parse() }
                    .map_err(|_| too_large())?;
                if number.is_infinite() || (number == 0.0 && number::significant_digits(whole, decimals) > 0) {
                    return Err(too_large());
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
            return Err(CastError::TooNarrow(format!(
                "more decimals than {} keeps. Pass --round to round it",
                self.kind
            )));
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
                Err(CastError::TooNarrow(
                    "more than the 15 digits that SQLite keeps in such a column. Make it TEXT".into(),
                ))
            }
            _ => Ok(Value::Decimal(&self.digits)),
        }
    }
}
