//! One value of a Parquet column that is not nested, and its text.

use super::columns::Annotation;
use crate::cast::CellKind;
use crate::model::calendar::{self, DAY, SECOND};
use crate::model::{ColumnType, Value};
use arrow_array::types::*;
use arrow_array::{Array, cast::AsArray};
use arrow_schema::{DataType, TimeUnit};
use std::io::Write;

/// The days from 0001-01-01 to 9999-12-31, which are all that can be spelled.
const CALENDAR: std::ops::Range<i64> = -719_162..2_932_897;
/// The Julian day number of 1970-01-01.
const JULIAN_EPOCH: i64 = 2_440_588;

#[derive(Clone, Copy)]
pub enum Scalar<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Single(f32),
    Double(f64),
    /// The digits, and how many of them are decimals.
    Decimal(i128, i8),
    WideDecimal(<Decimal256Type as ArrowPrimitiveType>::Native, i8),
    Date(i32),
    /// Microseconds, and the nanoseconds beyond those.
    Time(i64, u16),
    Timestamp(i64, u16, TimestampZone),
    /// Valid UTF-8.
    Text(&'a [u8]),
    Json(&'a [u8]),
    /// Bytes that are declared to be text, but have not been checked.
    Label(&'a [u8]),
    Uuid(&'a [u8]),
    Interval(&'a [u8]),
    Bytes(&'a [u8]),
}

#[derive(Clone, Copy, PartialEq)]
pub enum TimestampZone {
    Local,
    Utc,
    /// INT96 does not say. Spark and Hive write UTC, so that is assumed if the column needs an instant.
    Unstated,
}

/// Work on an array's values, which is compiled anew for each type of array so that no value needs a dynamic call.
pub trait ScalarVisitor<'a> {
    type Output;

    /// `value` gives the value of a row that is not NULL.
    fn visit(self, value: impl Fn(usize) -> Scalar<'a> + Copy) -> Self::Output;
}

pub fn visit<'a, V: ScalarVisitor<'a>>(array: &'a dyn Array, annotation: Annotation, visitor: V) -> V::Output {
    macro_rules! each {
        ($values:ty, $scalar:expr) => {{
            let values: &[_] = array.as_primitive::<$values>().values();
            visitor.visit(move |row| $scalar(values[row]))
        }};
    }
    let nanos = |nanos: i64| (nanos.div_euclid(1000), nanos.rem_euclid(1000) as u16);
    match array.data_type() {
        DataType::Boolean => {
            let values = array.as_boolean();
            visitor.visit(move |row| Scalar::Bool(values.value(row)))
        }
        DataType::Int8 => each!(Int8Type, |number: i8| Scalar::Int(number.into())),
        DataType::Int16 => each!(Int16Type, |number: i16| Scalar::Int(number.into())),
        DataType::Int32 => each!(Int32Type, |number: i32| Scalar::Int(number.into())),
        DataType::Int64 => each!(Int64Type, Scalar::Int),
        DataType::UInt8 => each!(UInt8Type, |number: u8| Scalar::Int(number.into())),
        DataType::UInt16 => each!(UInt16Type, |number: u16| Scalar::Int(number.into())),
        DataType::UInt32 => each!(UInt32Type, |number: u32| Scalar::Int(number.into())),
        DataType::UInt64 => each!(UInt64Type, |number: u64| Scalar::Decimal(number.into(), 0)),
        DataType::Float16 => each!(Float16Type, |half| Scalar::Single(f32::from(half))),
        DataType::Float32 => each!(Float32Type, Scalar::Single),
        DataType::Float64 => each!(Float64Type, Scalar::Double),
        &DataType::Decimal128(_, scale) => each!(Decimal128Type, |digits| Scalar::Decimal(digits, scale)),
        &DataType::Decimal256(_, scale) => each!(Decimal256Type, |digits| Scalar::WideDecimal(digits, scale)),
        DataType::Date32 => each!(Date32Type, Scalar::Date),
        DataType::Time32(_) => each!(Time32MillisecondType, |millis: i32| Scalar::Time(i64::from(millis) * 1000, 0)),
        DataType::Time64(TimeUnit::Microsecond) => each!(Time64MicrosecondType, |micros| Scalar::Time(micros, 0)),
        DataType::Time64(_) => each!(Time64NanosecondType, |time| Scalar::Time(nanos(time).0, nanos(time).1)),
        DataType::Timestamp(unit, zone) => {
            let zone = if zone.is_some() { TimestampZone::Utc } else { TimestampZone::Local };
            let stamp = move |(micros, nanos)| Scalar::Timestamp(micros, nanos, zone);
            match unit {
                TimeUnit::Nanosecond => each!(TimestampNanosecondType, |time| stamp(nanos(time))),
                TimeUnit::Microsecond => each!(TimestampMicrosecondType, |time| stamp((time, 0))),
                _ => each!(TimestampMillisecondType, |time: i64| stamp((time.saturating_mul(1000), 0))),
            }
        }
        DataType::Utf8View if annotation != Annotation::Json => {
            let values = array.as_string_view();
            visitor.visit(move |row| Scalar::Text(values.value(row).as_bytes()))
        }
        DataType::Utf8View => visitor.visit(move |row| Scalar::Json(array.as_string_view().value(row).as_bytes())),
        DataType::BinaryView => {
            let values = array.as_binary_view();
            visitor.visit(move |row| Scalar::of_bytes(values.value(row), annotation))
        }
        DataType::FixedSizeBinary(_) => {
            let values = array.as_fixed_size_binary();
            visitor.visit(move |row| Scalar::of_bytes(values.value(row), annotation))
        }
        DataType::Null => visitor.visit(|_| Scalar::Null),
        other => unreachable!("a column of the type {other}"),
    }
}

/// The value of one row.
pub fn at(array: &dyn Array, annotation: Annotation, row: usize) -> Scalar<'_> {
    struct OneRow(usize);

    impl<'a> ScalarVisitor<'a> for OneRow {
        type Output = Scalar<'a>;

        fn visit(self, value: impl Fn(usize) -> Scalar<'a> + Copy) -> Scalar<'a> {
            value(self.0)
        }
    }

    if array.is_null(row) { Scalar::Null } else { visit(array, annotation, OneRow(row)) }
}

impl<'a> Scalar<'a> {
    #[inline]
    fn of_bytes(bytes: &'a [u8], annotation: Annotation) -> Self {
        match (annotation, bytes.split_first_chunk()) {
            (Annotation::Int96, Some((nanos, &[a, b, c, d]))) => {
                let (nanos, days) = (i64::from_le_bytes(*nanos), i32::from_le_bytes([a, b, c, d]));
                let micros =
                    (i64::from(days) - JULIAN_EPOCH).saturating_mul(DAY).saturating_add(nanos.div_euclid(1000));
                Scalar::Timestamp(micros, nanos.rem_euclid(1000) as u16, TimestampZone::Unstated)
            }
            (Annotation::Interval, _) => Scalar::Interval(bytes),
            (Annotation::Uuid, _) => Scalar::Uuid(bytes),
            (Annotation::Text, _) => Scalar::Label(bytes),
            _ => Scalar::Bytes(bytes),
        }
    }

    /// The scalar as a value that a column may take as it is, and whether that is a time in UTC.
    #[inline(always)]
    pub fn as_value(self, target: &ColumnType) -> Option<(Value<'static>, bool)> {
        Some(match self {
            Scalar::Int(number) => (Value::Int(number), false),
            Scalar::Single(number) => (Value::Float(number.into()), false),
            Scalar::Double(number) => (Value::Float(number), false),
            Scalar::Date(days) => (Value::Date(days), false),
            Scalar::Timestamp(micros, 0, zone) => (Value::Timestamp(micros), zone.is_utc(Some(target))),
            _ => return None,
        })
    }

    /// Writes the text of a cell that will be cast to `target`, if that is known, and returns the cell's kind.
    #[inline(always)]
    pub fn write(self, target: Option<&ColumnType>, out: &mut Vec<u8>) -> CellKind {
        match self {
            Scalar::Null => return CellKind::Null,
            Scalar::Text(text) | Scalar::Json(text) => {
                out.extend_from_slice(text);
                return CellKind::String;
            }
            Scalar::Bool(truth) => Value::Bool(truth).write_text(out),
            Scalar::Int(number) => Value::Int(number).write_text(out),
            Scalar::Decimal(digits, scale) => match i64::try_from(digits) {
                Ok(digits) => write_decimal(itoa::Buffer::new().format(digits), scale, out),
                Err(_) => write_decimal(itoa::Buffer::new().format(digits), scale, out),
            },
            _ => return self.write_rare(target, out),
        }
        CellKind::Plain
    }

    fn write_rare(self, target: Option<&ColumnType>, out: &mut Vec<u8>) -> CellKind {
        match self {
            // A decimal or a text column gets 1.1, and not the 1.100000023841858 that the same bits are as a double.
            Scalar::Single(number) if target.is_some_and(|kind| !matches!(kind, ColumnType::Float { .. })) => {
                out.extend_from_slice(ryu::Buffer::new().format(number).as_bytes());
                return CellKind::Number(0);
            }
            Scalar::Single(number) => return Scalar::Double(number.into()).write_rare(target, out),
            Scalar::Double(number) => {
                Value::Float(number).write_text(out);
                return CellKind::Number(0);
            }
            Scalar::WideDecimal(digits, scale) => write_decimal(&digits.to_string(), scale, out),
            Scalar::Date(days) if CALENDAR.contains(&days.into()) => calendar::write_date(days, out),
            Scalar::Date(days) => write_beyond_calendar(days.into(), out),
            Scalar::Time(micros, nanos) if (0..=DAY).contains(&micros) => write_time(micros, nanos, out),
            Scalar::Time(micros, _) => _ = write!(out, "{micros} microseconds after midnight"),
            Scalar::Timestamp(micros, nanos, zone) if CALENDAR.contains(&micros.div_euclid(DAY)) => {
                calendar::write_date(micros.div_euclid(DAY) as i32, out);
                out.push(b' ');
                write_time(micros.rem_euclid(DAY), nanos, out);
                out.extend_from_slice(if zone.is_utc(target) { b"+00:00" } else { b"" });
            }
            Scalar::Timestamp(micros, ..) => write_beyond_calendar(micros.div_euclid(DAY), out),
            Scalar::Uuid(bytes) if let Ok(uuid) = uuid::Uuid::from_slice(bytes) => _ = write!(out, "{uuid}"),
            Scalar::Interval(bytes) if let ([months, days, millis], []) = bytes.as_chunks() => {
                let [months, days, millis] = [months, days, millis].map(|number| u32::from_le_bytes(*number));
                _ = write!(out, "P{months}M{days}DT{}.{:03}S", millis / 1000, millis % 1000);
            }
            Scalar::Label(bytes) if str::from_utf8(bytes).is_ok() => return Scalar::Text(bytes).write(target, out),
            // Impala and old versions of Hive do not mark their strings as such.
            Scalar::Bytes(bytes)
                if target.is_some_and(|kind| *kind != ColumnType::Bytes) && str::from_utf8(bytes).is_ok() =>
            {
                return Scalar::Text(bytes).write(target, out);
            }
            Scalar::Bytes(bytes) | Scalar::Label(bytes) | Scalar::Uuid(bytes) | Scalar::Interval(bytes) => {
                Value::Bytes(bytes).write_text(out)
            }
            _ => return self.write(target, out),
        }
        CellKind::Plain
    }
}

impl TimestampZone {
    #[inline(always)]
    fn is_utc(self, target: Option<&ColumnType>) -> bool {
        self == TimestampZone::Utc
            || (self == TimestampZone::Unstated && matches!(target, Some(ColumnType::Instant { .. })))
    }
}

/// Writes a whole number with its last `scale` digits after a point.
#[inline(always)]
fn write_decimal(number: &str, scale: i8, out: &mut Vec<u8>) {
    let (sign, digits) = number.as_bytes().split_at(usize::from(number.starts_with('-')));
    let scale = scale.max(0) as usize;
    let (whole, decimals) = digits.split_at(digits.len().saturating_sub(scale));
    out.extend(sign.first());
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - decimals.len(), b'0');
        out.extend_from_slice(decimals);
    }
}

fn write_time(micros: i64, nanos: u16, out: &mut Vec<u8>) {
    if nanos == 0 {
        return calendar::write_time(micros, out);
    }
    calendar::write_time(micros - micros % SECOND, out);
    _ = write!(out, ".{:06}{nanos:03}", micros % SECOND);
}

/// No date column takes this text, so the row is rejected with it.
fn write_beyond_calendar(days: i64, out: &mut Vec<u8>) {
    _ = write!(out, "{days} days from the epoch, which is outside the years 1 to 9999");
}
