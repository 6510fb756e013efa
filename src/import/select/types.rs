//! The types of the columns of `{rows}`. The same query has to fit every drop, and no value may lose anything on its
//! way to the table.

use crate::config::DecimalMark;
use crate::db::Dialect;
use crate::decode::Profile;
use crate::model::{Charset, ColumnType, TextLimits};

/// Text to the database. It marks a column that had no values to tell its type by, so it binds no other part or drop.
pub const UNTYPED: ColumnType = ColumnType::Text(TextLimits {
    characters: None,
    bytes: Some(u32::MAX - 1),
    padded: false,
    charset: Charset::Unicode,
});

pub fn stored_kind(dialect: &dyn Dialect, kind: &ColumnType) -> ColumnType {
    if *kind == UNTYPED { UNTYPED } else { dialect.stored_kind(kind) }
}

/// What is known of a column, apart from its values.
pub struct Precedents<'a> {
    /// The type of the table's column of that name.
    pub in_table: Option<&'a ColumnType>,
    /// The type that it had in the job's last drop.
    pub last: Option<&'a ColumnType>,
    /// The query names it, so what the query does may depend on its type.
    pub is_named: bool,
}

impl Precedents<'_> {
    pub fn choose(&self, name: &str, profile: &Profile, mark: Option<DecimalMark>) -> ColumnType {
        let by_table = self.in_table.and_then(|kind| profile.fitting(kind, mark));
        let last = self.last.filter(|kind| **kind != UNTYPED);
        let by_last = last.and_then(|kind| profile.fitting(kind, mark));
        match (by_table, last) {
            (Some(kind), _) if kind.is_text() || !self.is_named => kind,
            // A stray value is a reject. As text, the column would be compared and sorted otherwise without a word.
            (_, Some(last)) if self.is_named => {
                by_last.or_else(|| profile.widen(last, mark, false, 0)).unwrap_or_else(|| last.clone())
            }
            (by_table, _) => by_table.or(by_last).unwrap_or_else(|| match profile.has_values() {
                true => profile.kind(name, mark),
                false => UNTYPED,
            }),
        }
    }
}

/// One type for a column that parts were staged with two types for.
pub fn common_kind(one: &ColumnType, other: &ColumnType) -> ColumnType {
    let digits = |kind: &ColumnType| match kind {
        ColumnType::Decimal { digits: Some(digits), .. } => *digits,
        _ => (0, 0),
    };
    let time_rank = |kind: &ColumnType| match kind {
        ColumnType::Date => Some(0),
        ColumnType::Timestamp { .. } => Some(1),
        ColumnType::Instant { .. } => Some(2),
        _ => None,
    };
    match (one, other) {
        _ if one == other => one.clone(),
        (kind, untyped) | (untyped, kind) if *untyped == UNTYPED => kind.clone(),
        (ColumnType::Float { .. }, kind) | (kind, ColumnType::Float { .. }) if kind.is_number() => ColumnType::DOUBLE,
        (ColumnType::Int { .. }, ColumnType::Int { .. }) => ColumnType::BIGINT,
        _ if one.is_number() && other.is_number() => {
            let (one, other) = (digits(one), digits(other));
            ColumnType::decimal(one.0.max(other.0).max(15), one.1.max(other.1))
        }
        _ => match time_rank(one).zip(time_rank(other)) {
            Some((rank, other_rank)) => if rank > other_rank { one } else { other }.clone(),
            None => ColumnType::TEXT,
        },
    }
}
