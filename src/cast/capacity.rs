//! Rejects the values that a database would round or cut without an error.

use super::error::{CastError, CastResult, invalid};
use super::{Caster, Cell};
use crate::model::{Capacity, ColumnType, Value, Values, text::listed};

impl Caster {
    /// Checks the value that has just been encoded at `out[start..]` against the column's capacity.
    #[inline]
    pub(super) fn fit_capacity(&self, cell: Cell, text: &str, out: &mut Vec<u8>, start: usize) -> CastResult {
        let rounds = self.format.round;
        let Some(capacity) = &self.capacity else {
            return match self.kind {
                // A number that was a double in the file loses nothing in a double column.
                ColumnType::Float { single, .. } if !rounds && (single || !cell.is_double()) && is_typed_out(text) => {
                    check_float(str::from_utf8(&self.digits).unwrap_or_default(), single)
                }
                _ => Ok(()),
            };
        };
        match (Values(&out[start..]).next(), capacity) {
            (Some(Value::Decimal(digits)), Capacity::Money { point, .. }) => {
                let amount = String::from_utf8_lossy(digits).replace('.', &point.to_string());
                out.truncate(start);
                Value::text(&amount).encode(out);
                Ok(())
            }
            (Some(Value::Bytes(bytes)), Capacity::Bytes { least, most }) => check_length(bytes, *least, *most),
            (Some(Value::Text(text) | Value::Decimal(text)), _) => {
                check(&String::from_utf8_lossy(text), capacity, rounds)
            }
            _ => Ok(()),
        }
    }
}

/// Whether a number is written out in enough digits that a float might lose some. One with an exponent is meant as a
/// float, and `NaN` and `inf` have no digits.
fn is_typed_out(text: &str) -> bool {
    text.len() > 7 && !text.contains(['e', 'E']) && text.contains(|c: char| c.is_ascii_digit())
}

fn would_round(what: &str) -> CastResult {
    Err(CastError::TooNarrow(format!("more {what} than the column keeps. Pass --round to round it")))
}

/// Checks a value that the database will parse. Text that makes no sense passes here, because the database refuses it.
fn check(text: &str, capacity: &Capacity, rounds: bool) -> CastResult {
    match capacity {
        Capacity::Items { separators, item } => {
            split(text, separators).iter().try_for_each(|text| check(text, item, rounds))
        }
        Capacity::Fields(fields) => {
            let within = text.trim().strip_prefix('(').and_then(|text| text.strip_suffix(')')).unwrap_or_default();
            split(within, ",")
                .iter()
                .zip(fields)
                .try_for_each(|(text, field)| field.iter().try_for_each(|field| check(text, field, rounds)))
        }
        Capacity::RoundTrip { first, .. } => match first.as_ref().map(|first| check(text, first, false)) {
            Some(Err(_)) => invalid("more decimals of a second than the column keeps"),
            _ => Ok(()),
        },
        Capacity::Bytes { least, most } => check_length(text.as_bytes(), *least, *most),
        Capacity::Labels(labels) => {
            let is_label = |item: &str| labels.iter().any(|label| label.to_lowercase() == item.to_lowercase());
            match text.split(',').find(|item| !is_label(item)) {
                Some(item) => invalid(format!("{item:?} is not one of {}", listed(labels))),
                None => Ok(()),
            }
        }
        Capacity::NumericAffinity => match (text.parse::<i64>(), text.parse::<f64>()) {
            (Ok(number), _) if number.to_string() == text => Ok(()),
            (_, Ok(number)) if text.contains(|c: char| c.is_ascii_digit()) && number.to_string() != text => {
                invalid(format!("SQLite would keep it as {number} in a column of this type. Make the column TEXT"))
            }
            _ => Ok(()),
        },
        Capacity::Moment(kind) => check_moment(text.trim(), kind, rounds),
        _ if rounds => Ok(()),
        Capacity::Scale(scale) => check_scale(text.trim(), *scale),
        Capacity::Money { scale, point } => {
            let digits: String = text.chars().filter(|c| c.is_ascii_digit() || c == point).collect();
            check_scale(&digits.replace(*point, "."), (*scale).into())
        }
        Capacity::Float { single, scale: Some(scale) } => match as_float(text, *single) {
            Some(number) if format!("{number:.0$}", usize::from(*scale)) != text => would_round("digits"),
            _ => Ok(()),
        },
        Capacity::Float { single, scale: None } if is_typed_out(text) => check_float(text.trim(), *single),
        Capacity::Float { .. } | Capacity::AlsoIntegers(_) => Ok(()),
    }
}

fn check_length(bytes: &[u8], least: u32, most: u32) -> CastResult {
    match bytes.len() {
        length if length > most as usize => Err(CastError::TooNarrow(format!("longer than {most} bytes"))),
        length if length < least as usize => invalid(format!("shorter than {least} bytes, so it would be padded")),
        _ => Ok(()),
    }
}

fn as_float(text: &str, single: bool) -> Option<f64> {
    if single { text.parse::<f32>().map(f64::from) } else { text.parse() }.ok()
}

/// Refuses a number whose whole part a float would change, such as a long id. Fractions may be approximate.
fn check_float(plain: &str, single: bool) -> CastResult {
    let whole = plain.split('.').next().unwrap_or_default().trim_start_matches(['-', '+', '0']);
    if whole.len() <= if single { 7 } else { 15 } {
        return Ok(());
    }
    match as_float(whole, single) {
        Some(number) if format!("{number:.0}") != whole && number.to_string() != whole => would_round("digits"),
        _ => Ok(()),
    }
}

fn check_scale(text: &str, scale: i32) -> CastResult {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, decimals) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{decimals}").replace('_', "");
    let (Ok(exponent), Some(last)) = (exponent.parse::<i32>(), digits.rfind(|c| ('1'..='9').contains(&c))) else {
        return Ok(());
    };
    let needed = decimals.len() as i64 - (digits.len() - 1 - last) as i64 - i64::from(exponent);
    if needed > scale.into() { would_round("digits") } else { Ok(()) }
}

/// Checks the time of day in a text, such as `10:30:00.25`, and the zone after it, against the type.
fn check_moment(text: &str, kind: &ColumnType, rounds: bool) -> CastResult {
    let (clock, after) = text.find(':').map_or(("", ""), |colon| {
        let rest = &text[text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len()..];
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.').unwrap_or(rest.len()))
    });
    let is_zone =
        |word: &str| !["am", "pm", "bc", "ad"].contains(&&*word.to_lowercase()) && word.parse::<u32>().is_err();
    let has_zone = after.starts_with('+') || after.split_whitespace().any(is_zone);
    match *kind {
        // The server would read it in its own zone, and not in the job's.
        ColumnType::Instant { .. } if !has_zone && text.contains(|c: char| c.is_ascii_digit()) => {
            invalid("a time in it needs an offset, such as +08:00")
        }
        ColumnType::Timestamp { .. } if has_zone => invalid("a time in it has an offset, which the column would drop"),
        _ if rounds => Ok(()),
        ColumnType::Date if clock.contains(|c| ('1'..='9').contains(&c)) => {
            Err(CastError::TooNarrow("it has a time of day. Pass --round to drop that".into()))
        }
        ColumnType::Time { decimals, beyond_day: true } if decimals_in_units(text) > decimals.into() => {
            would_round("decimals of a second")
        }
        ColumnType::Time { decimals, .. }
        | ColumnType::Timestamp { decimals }
        | ColumnType::Instant { decimals, .. }
            if clock
                .split_once('.')
                .is_some_and(|(_, fraction)| fraction.trim_end_matches('0').len() > decimals.into()) =>
        {
            would_round("decimals of a second")
        }
        _ => Ok(()),
    }
}

/// How many decimals of a second an interval such as `1.25 seconds`, `0.5 ms` or `PT1.25S` has.
fn decimals_in_units(text: &str) -> usize {
    const UNITS: [(&str, usize); 5] = [("s", 0), ("ms", 3), ("millis", 3), ("us", 6), ("micros", 6)];
    let decimals = |rest: &str| {
        let (fraction, unit) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let (digits, unit) = (fraction.trim_end_matches('0').len(), unit.trim_start().to_lowercase());
        UNITS.iter().find(|(start, _)| digits > 0 && unit.starts_with(start)).map(|(_, shift)| digits + shift)
    };
    text.split('.').skip(1).filter_map(decimals).max().unwrap_or(0)
}

/// The items of PostgreSQL's text for an array, a range or a composite, without their quotes and escapes.
fn split(text: &str, separators: &str) -> Vec<String> {
    let (mut items, mut item, mut is_quoted) = (Vec::new(), String::new(), false);
    // An array may begin with its bounds, as in `[0:1]={1,2}`.
    let text = text
        .split_once("={")
        .filter(|_| text.starts_with('[') && !separators.contains('['))
        .map_or(text, |(_, rest)| rest);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' => item.extend(characters.next()),
            '"' if is_quoted && characters.next_if_eq(&'"').is_some() => item.push('"'),
            '"' => is_quoted = !is_quoted,
            _ if !is_quoted && separators.contains(character) => items.push(std::mem::take(&mut item).trim().into()),
            _ => item.push(character),
        }
    }
    items.push(item.trim().into());
    items.iter_mut().filter(|item: &&mut String| item.eq_ignore_ascii_case("null")).for_each(String::clear);
    items
}
