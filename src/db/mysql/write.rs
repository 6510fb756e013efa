//! Rows for a multi-row INSERT, which needs no `local_infile` and, unlike LOAD DATA LOCAL, refuses a bad value.

use super::instants;
use crate::db::Encoded;
use crate::model::{Batch, Column, Value, Values};

/// Each row in brackets, with a comma after it.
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
            let start = out.len();
            literal(value, &mut out);
            // Only a column that is known to be of its type would turn the number back into a date.
            if matches!(value, Value::Date(_) | Value::Timestamp(_)) && !column.declared.is_empty() {
                respell_as_number(&mut out, start);
            }
            out.push(b',');
        }
        out.pop();
        out.extend_from_slice(b"),");
    }
    Encoded { earliest_instant, ..Encoded::new(out, rows) }
}

/// The server reads 20270105 sooner than '2027-01-05'. It would misread a year before 1000, so that stays text.
#[inline]
fn respell_as_number(out: &mut Vec<u8>, start: usize) {
    let (digits, length) = match out[start + 1..] {
        [b'0', ..] => return,
        [a, b, c, d, _, e, f, _, g, h, b'\''] => ([a, b, c, d, e, f, g, h, 0, 0, 0, 0, 0, 0], 8),
        [a, b, c, d, _, e, f, _, g, h, _, i, j, _, k, l, _, m, n, b'\''] => {
            ([a, b, c, d, e, f, g, h, i, j, k, l, m, n], 14)
        }
        _ => return,
    };
    out.truncate(start);
    out.extend_from_slice(&digits[..length]);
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
