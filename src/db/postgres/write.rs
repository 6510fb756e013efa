//! Encodes rows for COPY.

use super::wire::{EPOCH_DAYS, EPOCH_MICROS};
use crate::model::{Batch, Column, ColumnType, Value, Values};

/// Binary COPY needs each type's own format, so a table with a type that we do not know goes as text.
pub fn is_binary(columns: &[Column]) -> bool {
    columns.iter().all(|column| column.kind != ColumnType::Other)
}

pub fn encode(columns: &[Column], rows: &Batch) -> Vec<u8> {
    let mut out = Vec::with_capacity(rows.bytes.len() + rows.len() * (columns.len() * 6 + 2));
    if is_binary(columns) {
        for row in rows.rows() {
            out.extend_from_slice(&(columns.len() as u16).to_be_bytes());
            let mut values = Values(row);
            for column in columns {
                binary_field(values.next().unwrap_or(Value::Null), &column.kind, &mut out);
            }
        }
    } else {
        for row in rows.rows() {
            Values(row).zip(columns).for_each(|(value, column)| text_field(value, column, &mut out));
            out.pop();
            out.push(b'\n');
        }
    }
    out
}

#[inline(always)]
fn sized(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(bytes.len() as u32).to_be_bytes());
    out.extend_from_slice(bytes);
}

#[inline(always)]
fn binary_field(value: Value, kind: &ColumnType, out: &mut Vec<u8>) {
    match (value, kind) {
        (Value::Null, _) => out.extend_from_slice(&[0xff; 4]),
        (Value::Bool(truth), _) => sized(&[truth.into()], out),
        (Value::Int(number), ColumnType::Int { max: ..=0x7fff, .. }) => sized(&(number as i16).to_be_bytes(), out),
        (Value::Int(number), ColumnType::Int { max: ..=0x7fff_ffff, .. }) => sized(&(number as i32).to_be_bytes(), out),
        (Value::Int(number) | Value::Time(number), _) => sized(&number.to_be_bytes(), out),
        (Value::Float(number), ColumnType::Float { single: true, .. }) => sized(&(number as f32).to_be_bytes(), out),
        (Value::Float(number), _) => sized(&number.to_be_bytes(), out),
        (Value::Decimal(digits), _) => numeric(digits, out),
        (Value::Date(days), _) => sized(&days.wrapping_sub(EPOCH_DAYS).to_be_bytes(), out),
        (Value::Timestamp(micros), _) => sized(&micros.wrapping_sub(EPOCH_MICROS).to_be_bytes(), out),
        (Value::Text(text), ColumnType::Uuid) => {
            sized(uuid::Uuid::try_parse_ascii(text).unwrap_or_default().as_bytes(), out)
        }
        (Value::Text(text), ColumnType::Json { binary: true }) => {
            const JSONB_VERSION: u8 = 1;
            out.extend_from_slice(&(text.len() as u32 + 1).to_be_bytes());
            out.push(JSONB_VERSION);
            out.extend_from_slice(text);
        }
        (Value::Text(bytes) | Value::Bytes(bytes), _) => sized(bytes, out),
    }
}

/// Encodes a decimal as a numeric. It may leave groups of zeros at either end, which the server strips.
#[inline]
fn numeric(plain: &[u8], out: &mut Vec<u8>) {
    let (sign, digits): (u16, &[u8]) = match plain {
        b"NaN" => (0xc000, b""),
        [b'-', digits @ ..] => (0x4000, digits),
        digits => (0, digits),
    };
    let (whole, decimals) = digits.split_at(digits.iter().position(|byte| *byte == b'.').unwrap_or(digits.len()));
    let decimals = decimals.get(1..).unwrap_or_default();
    let whole_groups = whole.len().div_ceil(4);
    let groups = whole_groups + decimals.len().div_ceil(4);
    out.extend_from_slice(&(8 + 2 * groups as u32).to_be_bytes());
    let header = [groups as u16, (whole_groups as u16).wrapping_sub(1), sign, decimals.len() as u16];
    out.extend_from_slice(header.map(u16::to_be_bytes).as_flattened());
    let value = |group: &[u8]| group.iter().fold(0, |number, digit| number * 10 + u16::from(digit - b'0'));
    whole.rchunks(4).rev().for_each(|group| out.extend_from_slice(&value(group).to_be_bytes()));
    decimals
        .chunks(4)
        .for_each(|group| out.extend_from_slice(&(value(group) * [0, 1000, 100, 10, 1][group.len()]).to_be_bytes()));
}

fn text_field(value: Value, column: &Column, out: &mut Vec<u8>) {
    match (value, column.declared.as_str()) {
        (Value::Null, _) => out.extend_from_slice(br"\N"),
        (Value::Bytes(&[a, b, c, d]), "oid") => Value::Int(u32::from_be_bytes([a, b, c, d]).into()).write_text(out),
        (Value::Bytes(&[a, b, c, d, e, f]), "tid") => {
            out.extend(format!("({},{})", u32::from_be_bytes([a, b, c, d]), u16::from_be_bytes([e, f])).bytes());
        }
        (Value::Bytes(_), _) => {
            out.push(b'\\');
            value.write_text(out);
        }
        (Value::Text(text), _) => {
            for byte in text {
                match byte {
                    b'\\' => out.extend_from_slice(br"\\"),
                    b'\n' => out.extend_from_slice(br"\n"),
                    b'\r' => out.extend_from_slice(br"\r"),
                    b'\t' => out.extend_from_slice(br"\t"),
                    _ => out.push(*byte),
                }
            }
        }
        _ => value.write_text_as(&column.kind, out),
    }
    out.push(b'\t');
}
