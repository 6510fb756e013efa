//! Reads and writes dates and times as numbers. A date is days since 1970, a time is microseconds since midnight, and a
//! timestamp is microseconds since 1970.

use jiff::{SignedDuration, civil};

pub const SECOND: i64 = 1_000_000;
pub const DAY: i64 = 86_400 * SECOND;
const EPOCH: civil::DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// The number of a date. None if it does not exist, as 31 February does not.
#[inline]
pub fn days(year: u32, month: u32, day: u32) -> Option<i32> {
    if !(1..=9999).contains(&year) || month > 12 || day > 31 {
        return None;
    }
    let date = civil::Date::new(year as i16, month as i8, day as i8).ok()?;
    Some((date.duration_since(EPOCH.date()).as_secs() / 86_400) as i32)
}

pub fn to_civil(micros: i64) -> Option<civil::DateTime> {
    EPOCH.checked_add(SignedDuration::from_micros(micros)).ok()
}

pub fn from_civil(time: civil::DateTime) -> i64 {
    time.duration_since(EPOCH).as_micros() as i64
}

#[inline]
fn digits(text: &[u8]) -> Option<u32> {
    text.iter().try_fold(0, |number, digit| digit.is_ascii_digit().then(|| number * 10 + u32::from(digit - b'0')))
}

/// Reads exactly `2027-01-05`.
#[inline]
pub fn parse_date(text: &[u8]) -> Option<i32> {
    let [_, _, _, _, b'-', _, _, b'-', _, _] = text else { return None };
    days(digits(&text[..4])?, digits(&text[5..7])?, digits(&text[8..])?)
}

/// Reads exactly `09:30:00`, with up to six decimals.
#[inline]
pub fn parse_time(text: &[u8]) -> Option<i64> {
    let [_, _, b':', _, _, b':', _, _, rest @ ..] = text else { return None };
    let (hour, minute, second) = (digits(&text[..2])?, digits(&text[3..5])?, digits(&text[6..8])?);
    let fraction = match rest {
        [] => 0,
        [b'.', decimals @ ..] if (1..=6).contains(&decimals.len()) => {
            digits(decimals)? * 10u32.pow(6 - decimals.len() as u32)
        }
        _ => return None,
    };
    (hour < 24 && minute < 60 && second < 60)
        .then(|| i64::from(hour * 3600 + minute * 60 + second) * SECOND + i64::from(fraction))
}

/// Reads exactly `2027-01-05 09:30:00`, with up to six decimals.
#[inline]
pub fn parse_timestamp(text: &[u8]) -> Option<i64> {
    let (date, [b' ', time @ ..]) = text.split_at_checked(10)? else { return None };
    Some(i64::from(parse_date(date)?) * DAY + parse_time(time)?)
}

#[inline]
fn pair(number: i64) -> [u8; 2] {
    [b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8]
}

#[inline]
pub fn write_date(days: i32, out: &mut Vec<u8>) {
    // Only PostgreSQL's infinite dates lie outside the calendar.
    let date = EPOCH.date().saturating_add(SignedDuration::from_hours(i64::from(days) * 24));
    let year = i64::from(date.year()).max(0);
    let ([a, b], [c, d]) = (pair(year / 100), pair(year));
    let ([e, f], [g, h]) = (pair(date.month().into()), pair(date.day().into()));
    out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
}

/// Writes a time of day, or a duration, which may be negative or longer than 24 hours.
#[inline]
pub fn write_time(micros: i64, out: &mut Vec<u8>) {
    if micros < 0 {
        out.push(b'-');
    }
    let (seconds, fraction) = ((micros / SECOND).abs(), (micros % SECOND).abs());
    if seconds >= 100 * 3600 {
        out.extend_from_slice(itoa::Buffer::new().format(seconds / 360_000).as_bytes());
    }
    let ([a, b], [c, d], [e, f]) = (pair(seconds / 3600), pair(seconds / 60 % 60), pair(seconds % 60));
    out.extend_from_slice(&[a, b, b':', c, d, b':', e, f]);
    if fraction > 0 {
        out.push(b'.');
        out.extend([pair(fraction / 10_000), pair(fraction / 100), pair(fraction)].as_flattened());
        if fraction % 1000 == 0 {
            out.truncate(out.len() - 3);
        }
    }
}

#[inline]
pub fn write_timestamp(micros: i64, out: &mut Vec<u8>) {
    write_date(micros.div_euclid(DAY) as i32, out);
    out.push(b' ');
    write_time(micros.rem_euclid(DAY), out);
}
