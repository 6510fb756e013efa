//! Chooses a type that keeps all of a column's values exactly.

use super::{Merge, MomentStats, NumberStats, Profile};
use crate::config::DecimalMark;
use crate::model::ColumnType;
use std::mem::discriminant;

/// The precisions of a new decimal column: the most that SQLite keeps exactly, and then the most that all servers do.
const PRECISIONS: [u16; 2] = [15, 38];
/// Longer whole numbers are taken to be ids, and kept as text. A Chinese citizen's id has 18 digits, and may end in X.
const MOST_INTEGER_DIGITS: u16 = 17;
/// Numbers with more decimals than this are taken to be measurements, and become doubles.
const MOST_MONEY_DECIMALS: u16 = 8;

impl NumberStats {
    fn as_decimal(self) -> Option<ColumnType> {
        let scale = self.decimals.max(self.written_decimals.min(MOST_MONEY_DECIMALS));
        PRECISIONS
            .into_iter()
            .find(|precision| self.whole + scale <= *precision && scale <= 30)
            .map(|precision| ColumnType::decimal(precision, scale))
    }
}

impl Profile {
    fn digits(&self, mark: Option<DecimalMark>) -> NumberStats {
        let [mut by_point, by_comma] = self.numbers.readings;
        match mark {
            Some(DecimalMark::Point) => by_point,
            Some(DecimalMark::Comma) => by_comma,
            None => {
                by_point.merge(by_comma);
                by_point
            }
        }
    }

    fn moments(&self) -> MomentStats {
        let [mut all, month_first] = self.moments.readings;
        all.merge(month_first);
        all
    }

    /// The type for a new column.
    pub fn kind(&self, name: &str, mark: Option<DecimalMark>) -> ColumnType {
        if let Some(declared) = &self.declared {
            return declared.clone();
        }
        if self.has_strings {
            return ColumnType::TEXT;
        }
        let is_all = |count: u64| count == self.values && count > 0;
        let (digits, moments) = (self.digits(mark), self.moments());
        let are_amounts = self.is_all_numbers() && !self.numbers.is_mixed();
        let kind = if is_all(self.bools) {
            Some(ColumnType::Bool)
        } else if is_all(self.nested) {
            Some(ColumnType::Json { binary: true })
        } else if is_all(self.compact_dates) && self.typed == 0 && is_named_like_a_date(name) {
            Some(if moments.timed { ColumnType::INSTANT } else { ColumnType::Date })
        } else if is_all(self.numbers.count) {
            match digits {
                _ if !are_amounts || (self.bare_exponents > 0 && digits.written_decimals == 0) => None,
                NumberStats { non_finite: true, .. } => Some(ColumnType::DOUBLE).filter(|_| !digits.beyond_double),
                NumberStats { written_decimals: 0, exponent: false, .. } if is_all(self.typed) => {
                    if digits.beyond_bigint { digits.as_decimal() } else { Some(ColumnType::BIGINT) }
                }
                NumberStats { written_decimals: 0, exponent: false, .. } if self.doubts.currencies.is_empty() => {
                    (digits.whole <= MOST_INTEGER_DIGITS).then_some(ColumnType::BIGINT)
                }
                _ if digits.whole > 300 || digits.decimals > 300 => None,
                _ if ((digits.exponent && digits.whole > 12) || digits.decimals > MOST_MONEY_DECIMALS)
                    && !digits.beyond_double =>
                {
                    Some(ColumnType::DOUBLE)
                }
                _ => digits.as_decimal(),
            }
        } else if is_all(self.moments.count) && !moments.unfit {
            match moments {
                MomentStats { dated: true, undated: true, .. } => None,
                MomentStats { undated: true, .. } => Some(ColumnType::TIME),
                MomentStats { zoned: true, .. } => Some(ColumnType::INSTANT),
                MomentStats { timed: true, .. } => Some(ColumnType::TIMESTAMP),
                _ => Some(ColumnType::Date),
            }
        } else {
            None
        };
        kind.unwrap_or(ColumnType::TEXT)
    }

    /// A type of the same kind as `like` that has room for every value. None if some value is of another kind.
    pub fn fitting(&self, like: &ColumnType, mark: Option<DecimalMark>) -> Option<ColumnType> {
        let (mut digits, moments) = (self.digits(mark), self.moments());
        let are_dates = self.moments.count + self.compact_dates >= self.values && !moments.undated && !moments.unfit;
        match *like {
            ColumnType::Bool => (self.bools == self.values).then_some(ColumnType::Bool),
            _ if like.is_number() && !self.is_all_numbers() => None,
            ColumnType::Float { .. } if !digits.beyond_double => Some(ColumnType::DOUBLE),
            _ if like.is_number() && digits.non_finite => None,
            ColumnType::Json { .. } if self.nested == self.values && self.nested > 0 => Some(like.clone()),
            ColumnType::Int { .. } if digits.decimals == 0 && digits.whole <= 18 => Some(ColumnType::BIGINT),
            ColumnType::Decimal { digits: None, .. } => Some(like.clone()),
            ColumnType::Decimal { digits: Some((_, scale)), .. } if digits.whole + scale <= PRECISIONS[0] => {
                digits.decimals = digits.decimals.max(scale);
                digits.as_decimal()
            }
            _ if like.is_number() => digits.as_decimal(),
            ColumnType::Time { .. } => {
                (self.moments.count == self.values && !moments.dated && !moments.unfit).then_some(ColumnType::TIME)
            }
            ColumnType::Date | ColumnType::Timestamp { .. } | ColumnType::Instant { .. } if !are_dates => None,
            ColumnType::Date if !moments.timed => Some(ColumnType::Date),
            ColumnType::Date | ColumnType::Timestamp { .. } if !moments.zoned => Some(ColumnType::TIMESTAMP),
            ColumnType::Date | ColumnType::Timestamp { .. } | ColumnType::Instant { .. } => Some(ColumnType::INSTANT),
            _ => Some(ColumnType::TEXT),
        }
    }

    /// A wider type that keeps every value of `current` and has room for these values too, if one is needed and exists.
    /// With `is_unused` the column has never had rows, and so may become text. `whole_digits` is the most digits that
    /// the numbers already in it have before the point.
    pub fn widen(
        &self,
        current: &ColumnType,
        mark: Option<DecimalMark>,
        is_unused: bool,
        whole_digits: u16,
    ) -> Option<ColumnType> {
        let mut digits = self.digits(mark);
        let fitting = match current {
            kind if self.declared.as_ref().is_some_and(|declared| discriminant(declared) == discriminant(kind)) => {
                self.values
            }
            ColumnType::Bool => self.bools,
            ColumnType::Json { .. } => self.nested,
            kind if kind.is_number() && self.doubts.currencies.is_mixed() => 0,
            kind if kind.is_number() => self.numbers.count - self.codes,
            _ => self.moments.count.max(self.compact_dates),
        };
        let wider = match *current {
            ColumnType::Text(limits) => {
                limits.characters.is_some_and(|most| self.longest > most as usize).then_some(ColumnType::TEXT)
            }
            _ if is_unused && fitting < self.values => Some(ColumnType::TEXT),
            ColumnType::Int { max, .. } if digits.decimals == 0 => match self.typed == self.values {
                true if digits.beyond_bigint => digits.as_decimal().or(Some(ColumnType::TEXT)),
                false if self.codes > 0 || digits.whole > 18 => Some(ColumnType::TEXT),
                _ => (u32::from(digits.whole) > max.max(1).ilog10()).then_some(ColumnType::BIGINT),
            },
            ColumnType::Int { .. } => NumberStats { whole: digits.whole.max(whole_digits), ..digits }.as_decimal(),
            ColumnType::Decimal { digits: Some((precision, scale)), .. }
                if digits.decimals > scale || digits.whole > precision - scale =>
            {
                digits.merge(NumberStats { whole: whole_digits, decimals: scale, ..NumberStats::default() });
                digits.as_decimal()
            }
            ColumnType::Date if self.moments().timed && self.moments().dated => Some(ColumnType::TIMESTAMP),
            _ => None,
        };
        wider.filter(|wider| wider != current)
    }
}

fn is_named_like_a_date(name: &str) -> bool {
    let name = name.to_lowercase();
    ["date", "day", "time", "日", "时间"].iter().any(|word| name.contains(word) && !name.ends_with("id"))
        || name.split('_').any(|word| ["dt", "ds", "on", "at"].contains(&word))
}
