//! A typed value and its bytes. Equal values have equal bytes, whether a file or a database gave them,
//! which is what lets rows be compared by hash. Staging holds these bytes, so they are part of the ledger's format.

use super::{ColumnType, calendar};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// Plain digits, with as many decimals as the column's scale.
    Decimal(&'a [u8]),
    /// UTF-8.
    Text(&'a [u8]),
    /// Days since 1970.
    Date(i32),
    /// Microseconds since midnight.
    Time(i64),
    /// Microseconds since 1970. They are in UTC if the column has a time zone.
    Timestamp(i64),
    Bytes(&'a [u8]),
}

#[inline(always)]
pub(super) fn write_varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline(always)]
fn write_signed(tag: u8, number: i64, out: &mut Vec<u8>) {
    out.push(tag);
    write_varint(((number << 1) ^ (number >> 63)) as u64, out);
}

#[inline(always)]
fn write_slice(tag: u8, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(tag);
    write_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

#[inline(always)]
fn write_word(tag: u8, word: u64, out: &mut Vec<u8>) {
    out.push(tag);
    out.extend_from_slice(&word.to_le_bytes());
}

impl<'a> Value<'a> {
    pub fn text(text: &'a str) -> Self {
        Value::Text(text.as_bytes())
    }

    #[inline(always)]
    pub fn encode(self, out: &mut Vec<u8>) {
        match self {
            Value::Null => out.push(0),
            Value::Bool(truth) => out.push(1 + u8::from(truth)),
            Value::Int(number) => write_signed(3, number, out),
            // NaN has many bit patterns, and all must encode alike.
            Value::Float(number) => write_word(4, if number.is_nan() { f64::NAN } else { number }.to_bits(), out),
            Value::Decimal(digits) => write_slice(5, digits, out),
            Value::Text(text) => write_slice(6, text, out),
            Value::Date(days) => write_signed(7, days.into(), out),
            Value::Time(micros) => write_signed(8, micros, out),
            Value::Timestamp(micros) => write_word(9, micros as u64, out),
            Value::Bytes(bytes) => write_slice(10, bytes, out),
        }
    }

    /// Writes the value as text that our own cast and every database read back as the same value. NULL writes nothing.
    #[inline]
    pub fn write_text(self, out: &mut Vec<u8>) {
        match self {
            Value::Null => {}
            Value::Bool(truth) => out.extend_from_slice(if truth { b"true" } else { b"false" }),
            Value::Int(number) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
            Value::Float(number) => out.extend_from_slice(ryu::Buffer::new().format(number).as_bytes()),
            Value::Decimal(text) | Value::Text(text) => out.extend_from_slice(text),
            Value::Date(days) => calendar::write_date(days, out),
            Value::Time(micros) => calendar::write_time(micros, out),
            Value::Timestamp(micros) => calendar::write_timestamp(micros, out),
            Value::Bytes(bytes) => {
                out.extend_from_slice(br"\x");
                out.extend(
                    bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|half| b"0123456789abcdef"[half as usize]),
                );
            }
        }
    }

    /// As `write_text`, but adds the UTC offset if the column has a time zone.
    #[inline]
    pub fn write_text_as(self, kind: &ColumnType, out: &mut Vec<u8>) {
        self.write_text(out);
        if let (Value::Timestamp(_), ColumnType::Instant { .. }) = (self, kind) {
            out.extend_from_slice(b"+00:00");
        }
    }

    /// The text that `write_text_as` writes.
    pub fn spelled(self, kind: &ColumnType) -> String {
        let mut text = Vec::new();
        self.write_text_as(kind, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    }
}

/// An iterator over the values of an encoded row.
#[derive(Clone)]
pub struct Values<'a>(pub &'a [u8]);

impl<'a> Values<'a> {
    #[inline(always)]
    pub(super) fn varint(&mut self) -> Option<u64> {
        let (mut number, mut shift) = (0, 0);
        loop {
            let byte = *self.0.split_off_first()?;
            number |= u64::from(byte & 0x7f).wrapping_shl(shift);
            if byte < 0x80 {
                return Some(number);
            }
            shift += 7;
        }
    }

    #[inline(always)]
    fn signed(&mut self) -> Option<i64> {
        self.varint().map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
    }

    #[inline(always)]
    fn slice(&mut self) -> Option<&'a [u8]> {
        let length = self.varint()? as usize;
        self.0.split_off(..length)
    }

    #[inline(always)]
    fn word(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?))
    }

    /// Splits a row's bytes after its first `count` values.
    #[inline]
    pub fn split(row: &'a [u8], count: usize) -> (&'a [u8], &'a [u8]) {
        let mut values = Values(row);
        for _ in 0..count {
            values.next();
        }
        row.split_at(row.len() - values.0.len())
    }
}

impl<'a> Iterator for Values<'a> {
    type Item = Value<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Value<'a>> {
        Some(match *self.0.split_off_first()? {
            0 => Value::Null,
            1 => Value::Bool(false),
            2 => Value::Bool(true),
            3 => Value::Int(self.signed()?),
            4 => Value::Float(f64::from_bits(self.word()?)),
            5 => Value::Decimal(self.slice()?),
            6 => Value::Text(self.slice()?),
            7 => Value::Date(self.signed()? as i32),
            8 => Value::Time(self.signed()?),
            9 => Value::Timestamp(self.word()? as i64),
            _ => Value::Bytes(self.slice()?),
        })
    }
}
