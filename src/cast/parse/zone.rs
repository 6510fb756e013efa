//! Reads the name of a time zone after a time.

use crate::model::calendar;
use jiff::tz::AmbiguousOffset;

/// Abbreviations with their minutes east of UTC. Those with several common meanings, such as CST, IST and BST, are
/// left out.
const ABBREVIATIONS: [(&str, i32); 27] = [
    ("HST", -600),
    ("AKST", -540),
    ("AKDT", -480),
    ("PST", -480),
    ("PDT", -420),
    ("MST", -420),
    ("MDT", -360),
    ("EST", -300),
    ("EDT", -240),
    ("WET", 0),
    ("WEST", 60),
    ("CET", 60),
    ("MET", 60),
    ("CEST", 120),
    ("EET", 120),
    ("SAST", 120),
    ("EEST", 180),
    ("AWST", 480),
    ("HKT", 480),
    ("SGT", 480),
    ("JST", 540),
    ("KST", 540),
    ("ACST", 570),
    ("AEST", 600),
    ("AEDT", 660),
    ("NZST", 720),
    ("NZDT", 780),
];

/// The seconds east of UTC of an abbreviation such as `PST`, or of a zone such as `Asia/Shanghai` at a local time in
/// microseconds. A time that the zone's clocks skipped or repeated has no offset.
pub fn offset_of(name: &str, local: i64) -> Option<i32> {
    if let Some((_, minutes)) = ABBREVIATIONS.iter().find(|(known, _)| *known == name) {
        return Some(minutes * 60);
    }
    let is_name = name.starts_with(|c: char| c.is_ascii_uppercase()) && !name.contains([' ', '.']);
    let zone = is_name.then(|| jiff::tz::db().get(name).ok())??;
    match zone.to_ambiguous_timestamp(calendar::to_civil(local)?).offset() {
        AmbiguousOffset::Unambiguous { offset } => Some(offset.seconds()),
        _ => None,
    }
}
