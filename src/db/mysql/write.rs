//! Encodes rows for a multi-row INSERT. Unlike LOAD DATA LOCAL, that needs no `local_infile` and refuses a bad value.

use super::instants;
use crate::db::Encoded;
use crate::model::{Batch, Column, Value, Values};

/// Spells each row in brackets, with a comma after it.
pub fn encode(columns: &[Column], rows: &Batch) -> Encoded {
    let (mut out, mut earliest_instant) = (Vec::with_capacity(rows.bytes.len() * 2 + 16), None::<i64>);
    for row in rows.rows() {
        out.push(b'(');
        for (value, column) in Values(row).zip(columns) {
            if let Value::Timestamp(micros) = value
                && instants::is_zoned(&column.kind)
            {
                earliest_instant = Some(earliest_instant.map_or(micros, |earliest| earliest.min(micros)));
                instants::literal(micros, &mut out);
                out.push(b',');
                continue;
            }
            literal(value, &mut out);
            out.push(b',');
        }
        out.pop();
        out.extend_from_slice(b"),");
    }
    Encoded { earliest_instant, ..Encoded::new(out, rows) }
}

#[inline]
pub fn literal(value: Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.extend_from_slice(b"NULL"),
        Value::Bool(truth) => out.push(b'0' + u8::from(truth)),
        Value::Int(_) | Value::Decimal(_) => value.write_text(out),
        Value::Float(_) => {
            let start = out.len();
            value.write_text(out);
            // Without an exponent it would be read as a decimal.
            if !out[start..].contains(&b'e') {
                out.extend_from_slice(b"e0");
            }
        }
        Value::Bytes(_) => {
            let start = out.len();
            value.write_text(out);
            out[start..start + 2].copy_from_slice(b"x'");
            out.push(b'\'');
        }
        Value::Text(mut text) => {
            out.push(b'\'');
            while let Some(special) = memchr::memchr2(b'\'', b'\\', text) {
                out.extend_from_slice(&text[..=special]);
                out.push(text[special]);
                text = &text[special + 1..];
            }
            out.extend_from_slice(text);
            out.push(b'\'');
        }
        Value::Date(_) | Value::Time(_) | Value::Timestamp(_) => {
            out.push(b'\'');
            value.write_text(out);
            out.push(b'\'');
        }
    }
}
