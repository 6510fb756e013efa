//! Reads rows from binary COPY.

use super::wire::{EPOCH_DAYS, EPOCH_MICROS};
use crate::model::{ColumnType, Value};

pub fn is_read_as_text(kind: &ColumnType) -> bool {
    matches!(
        kind,
        ColumnType::Text(_) | ColumnType::Uuid | ColumnType::Json { .. } | ColumnType::Enum(_) | ColumnType::Other
    )
}

/// Appends the tuple's values to `row`. Returns None if they are not of these types.
#[inline]
pub fn decode(tuple: &[u8], kinds: &[ColumnType], row: &mut Vec<u8>, digits: &mut Vec<u8>) -> Option<()> {
    let mut rest = tuple.get(2..)?;
    for kind in kinds {
        let Ok(length) = usize::try_from(i32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?)) else {
            Value::Null.encode(row);
            continue;
        };
        let bytes = rest.split_off(..length)?;
        let word = || bytes.try_into().ok().map(i64::from_be_bytes);
        let half = || bytes.try_into().ok().map(i32::from_be_bytes);
        match kind {
            ColumnType::Bool => Value::Bool(bytes == [1]),
            ColumnType::Int { .. } if length == 2 => Value::Int(i16::from_be_bytes([bytes[0], bytes[1]]).into()),
            ColumnType::Int { .. } => Value::Int(word().or(half().map(i64::from))?),
            ColumnType::Float { single: true, .. } => Value::Float(f32::from_bits(half()? as u32).into()),
            ColumnType::Float { .. } => Value::Float(f64::from_bits(word()? as u64)),
            ColumnType::Decimal { .. } => Value::Decimal(numeric(bytes, digits)?),
            // Wrapping brings the infinite dates back unchanged when they are written again.
            ColumnType::Date => Value::Date(half()?.wrapping_add(EPOCH_DAYS)),
            ColumnType::Time { .. } => Value::Time(word()?),
            ColumnType::Timestamp { .. } | ColumnType::Instant { .. } => {
                Value::Timestamp(word()?.wrapping_add(EPOCH_MICROS))
            }
            ColumnType::Bytes => Value::Bytes(bytes),
            _ => Value::Text(bytes),
        }
        .encode(row);
    }
    Some(())
}

/// Spells a numeric as text. Its binary form is 16-bit words: the count of base-10000 digits, the first digit's power,
/// the sign, the scale, and then the digits.
#[inline]
fn numeric<'a>(bytes: &[u8], text: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let word = |index: usize| Some(u16::from_be_bytes(bytes.get(index * 2..index * 2 + 2)?.try_into().ok()?));
    let (weight, scale) = (i32::from(word(1)? as i16), usize::from(word(3)?));
    let group = |power: i32| usize::try_from(weight - power).ok().and_then(|index| word(4 + index)).unwrap_or(0);
    let four_digits =
        |group: u16| [group / 1000, group / 100 % 10, group / 10 % 10, group % 10].map(|digit| b'0' + digit as u8);
    text.clear();
    match word(2)? {
        0 => {}
        0x4000 => text.push(b'-'),
        _ => return Some(b"NaN"),
    }
    text.extend_from_slice(itoa::Buffer::new().format(group(weight.max(0))).as_bytes());
    (0..weight).rev().for_each(|power| text.extend_from_slice(&four_digits(group(power))));
    if scale > 0 {
        text.push(b'.');
        let end = text.len() + scale;
        (1..=scale.div_ceil(4) as i32).for_each(|place| text.extend_from_slice(&four_digits(group(-place))));
        text.truncate(end);
    }
    Some(text)
}
