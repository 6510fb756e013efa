//! TIMESTAMP values, which the server converts from and to the session's time zone.
//!
//! The session keeps the application's zone, because the table's defaults and triggers depend on it. So instants are
//! sent and read as seconds since 1970. When the clocks go back, two instants have the same local time. Those are
//! written to a temporary table in UTC, and copied from there from column to column.

use crate::db::{Session, field};
use crate::error::Result;
use crate::model::{ColumnType, Value, calendar::SECOND};
use std::io::Write;

pub const IN_UTC: &str = "SET time_zone = '+00:00'";
pub const IN_OWN_ZONE: &str = "SET time_zone = @bucketload_zone";

/// Whether the type is MySQL's TIMESTAMP.
#[inline]
pub fn is_zoned(kind: &ColumnType) -> bool {
    matches!(kind, ColumnType::Instant { until_2038: true, .. })
}

#[inline]
pub fn literal(micros: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(b"FROM_UNIXTIME(");
    Value::Int(micros / SECOND).write_text(out);
    if micros % SECOND != 0 {
        write!(out, ".{:06}", micros % SECOND).unwrap_or_default();
    }
    out.push(b')');
}

/// Reads what UNIX_TIMESTAMP gives.
#[inline]
pub fn parse(text: &[u8]) -> Value<'_> {
    let micros = || {
        let text = str::from_utf8(text).ok()?;
        let (seconds, fraction) = text.split_once('.').unwrap_or((text, "0"));
        let unit = 10i64.pow(6u32.checked_sub(fraction.len() as u32)?);
        Some(seconds.parse::<i64>().ok()? * SECOND + fraction.parse::<i64>().ok()? * unit)
    };
    match micros() {
        Some(0) => Value::text("0000-00-00 00:00:00"),
        Some(micros) => Value::Timestamp(micros),
        None => Value::Text(text),
    }
}

/// Finds an instant after which the clocks never go back in the session's zone. It samples the zone's offset every four
/// weeks up to 2038.
pub async fn last_repeat(session: &mut dyn Session) -> Result<i64> {
    const STEP: i64 = 28 * 86_400;
    let digits =
        format!("(SELECT 0 AS n{})", (1..10).map(|digit| format!(" UNION ALL SELECT {digit}")).collect::<String>());
    let query = format!(
        "SELECT max(at) + {STEP} FROM (SELECT (a.n * 100 + b.n * 10 + c.n) * {STEP} AS at FROM {digits} AS a, {digits} AS b, {digits} AS c) AS samples
         WHERE TIMESTAMPDIFF(SECOND, FROM_UNIXTIME(at), FROM_UNIXTIME(at + {STEP})) < {STEP}"
    );
    let found = session.records(&query).await?.pop().unwrap_or_default();
    Ok(field(&found, 0).parse::<i64>().map_or(0, |seconds| (seconds + 86_400) * SECOND))
}

/// A condition that an instant would come back as another if it were converted to local time and back.
/// The zone is named, so that the condition means the same within `at_fixed_offset`.
pub fn shifts_in_local_time(instant: &str) -> String {
    let utc = format!("TIMESTAMP '1970-01-01 00:00:00' + INTERVAL FLOOR(UNIX_TIMESTAMP({instant})) SECOND");
    format!("CONVERT_TZ(CONVERT_TZ({utc}, '+00:00', @bucketload_zone), @bucketload_zone, '+00:00') <> {utc}")
}

/// Runs a statement with the zone fixed at its present offset, where no hour repeats and NOW() is the same.
pub fn at_fixed_offset(statement: &str) -> String {
    format!(
        "SET time_zone = CONCAT(IF(NOW() < UTC_TIMESTAMP(), '', '+'), TIME_FORMAT(TIMEDIFF(NOW(), UTC_TIMESTAMP()), '%H:%i'));
         {statement}; {IN_OWN_ZONE}"
    )
}
