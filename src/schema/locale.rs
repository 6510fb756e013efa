//! Works out a drop's decimal mark and date order from the clues in its values.
//!
//! Most values read the same in every locale that accepts them. Only doubtful ones, such as 1.234 and 01/02/2027, need
//! a decision. Clues can be merged in any order, so the result does not depend on how a drop is split into parts.

use crate::cast::parse::currency::CurrencySigns;
use crate::cast::parse::moment::{self, DateOrder};
use crate::cast::parse::{is_null_word, number};
use crate::cast::{Cell, ColumnLocale, ColumnLocales};
use crate::config::{DecimalMark, Format};
use crate::model::{Capacity, Column, ColumnType};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A kind of value that a column has. The ledger stores these numbers.
#[derive(Clone, Copy)]
pub(super) enum Clue {
    /// 12.5 or 1,234.5
    Point = 1,
    /// 12,5 or 1.234,5
    Comma = 2,
    /// 1.234
    DoubtfulPoint = 4,
    /// 1,234
    DoubtfulComma = 8,
    /// The doubtful comma is in a column of whole numbers.
    Integers = 16,
    /// 13/02/2027
    DayFirst = 32,
    /// 02/13/2027
    MonthFirst = 64,
    /// 01/02/2027
    DoubtfulDate = 128,
    /// 999
    SmallWhole = 256,
    /// 1000, with no thousands mark.
    LargeWhole = 512,
}

/// The clues in one column. The ledger stores them as one number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "u64", into = "u64")]
pub struct ColumnClues {
    /// A bit for each [`Clue`].
    kinds: u16,
    pub(super) currencies: CurrencySigns,
    /// The bits that are set, and the bits that are clear, in the checksum of any number with a doubtful comma. A bit
    /// in both shows that there are several such numbers. Unlike a count, this is the same if a value is seen twice.
    comma_checksums: [u16; 2],
}

impl From<u64> for ColumnClues {
    fn from(stored: u64) -> Self {
        let [kinds, currencies, set, clear] = [0, 16, 32, 48].map(|shift| (stored >> shift) as u16);
        ColumnClues { kinds, currencies: CurrencySigns(currencies), comma_checksums: [set, clear] }
    }
}

impl From<ColumnClues> for u64 {
    fn from(ColumnClues { kinds, currencies, comma_checksums: [set, clear] }: ColumnClues) -> u64 {
        [clear, set, currencies.0, kinds].into_iter().fold(0, |stored, field| stored << 16 | u64::from(field))
    }
}

impl ColumnClues {
    #[inline(always)]
    fn has(self, clue: Clue) -> bool {
        self.kinds & clue as u16 != 0
    }

    #[inline(always)]
    pub(super) fn add_if(&mut self, is_present: bool, clue: Clue) {
        self.kinds |= u16::from(is_present) * clue as u16;
    }

    pub(super) fn merge(&mut self, other: ColumnClues) {
        *self = (u64::from(*self) | u64::from(other)).into();
    }

    pub(super) fn add_doubtful_number(&mut self, text: &str) {
        if !text.contains(',') {
            return self.add_if(true, Clue::DoubtfulPoint);
        }
        // The largest prime of 15 bits, which leaves the stored number positive as an i64.
        const MODULUS: u32 = 32_749;
        let digits = text.bytes().filter(u8::is_ascii_digit);
        let checksum = digits.fold(0, |sum, digit| (sum * 10 + u32::from(digit - b'0')) % MODULUS) as u16;
        self.comma_checksums[0] |= checksum;
        self.comma_checksums[1] |= !checksum & 0x7fff;
        self.add_if(true, Clue::DoubtfulComma);
    }

    #[inline(always)]
    pub(super) fn add_if_whole(&mut self, whole: &[u8], decimals: &[u8]) {
        self.add_if(decimals.is_empty(), if whole.len() <= 3 { Clue::SmallWhole } else { Clue::LargeWhole });
    }

    pub(super) fn add_if_plain_whole(&mut self, plain: &[u8]) {
        if let Some((whole, decimals)) = number::split_plain(plain) {
            self.add_if_whole(whole, decimals);
        }
    }

    /// Whether it looks like 12, 950, 1,644 and 2,310: whole numbers that have a comma just when they reach 1,000.
    fn has_grouped_counts(self) -> bool {
        let has_several_commas = self.comma_checksums[0] & self.comma_checksums[1] != 0;
        has_several_commas
            && self.has(Clue::SmallWhole)
            && !self.has(Clue::LargeWhole)
            && !self.has(Clue::DoubtfulPoint)
    }

    pub fn has_doubtful_number(self) -> bool {
        self.has(Clue::DoubtfulPoint) || self.has(Clue::DoubtfulComma)
    }

    pub fn has_decimal_comma(self) -> bool {
        self.has(Clue::Comma)
    }

    /// Records the clue in a plain number. This runs for nearly every cell, so it looks at the digits only if they
    /// could add a clue.
    #[inline(always)]
    pub(crate) fn observe_plain(&mut self, cell: Cell) {
        let may_be_doubtful = || !self.has(Clue::DoubtfulPoint) && matches!(cell.bytes, [.., b'.', _, _, _]);
        if (!self.has(Clue::Point) || may_be_doubtful())
            && let Some((whole, decimals)) = number::split_plain(cell.bytes)
        {
            self.add_if_whole(whole, decimals);
            self.add_if(
                !decimals.is_empty() && cell.is_localized(),
                if number::could_be_grouped(whole, decimals) { Clue::DoubtfulPoint } else { Clue::Point },
            );
        }
    }

    /// Records the clue in any cell of the column.
    pub fn observe(&mut self, cell: Cell, column: &Column, format: &Format, scratch: &mut [Vec<u8>; 2]) {
        let text = cell.text().trim();
        if !cell.is_localized() || is_null_word(text, format) {
            return;
        }
        if has_numbers(column) {
            self.observe_number(text, scratch);
        } else if has_dates(column) && format.date_format.is_none() {
            self.observe_date(text);
        }
    }

    fn observe_number(&mut self, text: &str, [by_point, by_comma]: &mut [Vec<u8>; 2]) {
        // A last mark that is not followed by three digits can only be the decimal mark. If that mark is already
        // proven, the value adds nothing but its currency.
        let is_known = text.rfind(['.', ',']).is_some_and(|at| {
            let proof = if text.as_bytes()[at] == b'.' { Clue::Point } else { Clue::Comma };
            self.has(proof) && text[at + 1..].chars().take_while(|c| c.is_numeric()).count() != 3
        });
        if is_known && self.currencies.covers(text) {
            return;
        }
        if let Some((whole, decimals @ [])) = number::split_plain(text.as_bytes()) {
            return self.add_if_whole(whole, decimals);
        }
        let spellings =
            (number::parse(text, DecimalMark::Point, by_point), number::parse(text, DecimalMark::Comma, by_comma));
        self.currencies.merge(spellings.0.or(spellings.1).unwrap_or_default().currency);
        match spellings {
            (Some(_), Some(_)) if by_point != by_comma => self.add_doubtful_number(text),
            (Some(_), Some(_)) => self.add_if_plain_whole(by_point),
            (Some(_), None) => self.add_if(true, Clue::Point),
            (None, Some(_)) => self.add_if(true, Clue::Comma),
            (None, None) => {}
        }
    }

    fn observe_date(&mut self, text: &str) {
        let starts_with_year = text.bytes().take_while(u8::is_ascii_digit).count() >= 4;
        match if starts_with_year { (None, None) } else { moment::readings(text) } {
            (Some(one), Some(other)) => self.add_if(one != other, Clue::DoubtfulDate),
            (Some(_), None) => self.add_if(true, Clue::DayFirst),
            (None, Some(_)) => self.add_if(true, Clue::MonthFirst),
            (None, None) => {}
        }
    }

    /// Keeps only the clues that matter to the column's type and that no setting overrides.
    fn relevant(mut self, column: &Column, format: &Format) -> Self {
        const DATES: u16 = Clue::DayFirst as u16 | Clue::MonthFirst as u16 | Clue::DoubtfulDate as u16;
        const WHOLES: u16 = Clue::SmallWhole as u16 | Clue::LargeWhole as u16;
        let is_int = matches!(column.kind, ColumnType::Int { .. });
        self.add_if(self.has(Clue::DoubtfulComma) && is_int, Clue::Integers);
        let numbers = if has_numbers(column) && format.decimal.is_none() { !DATES } else { 0 };
        let dates = if has_dates(column) && format.date_format.is_none() { DATES } else { 0 };
        // Whole numbers are the last resort, after the column's type and its own decimal mark.
        let needless = if is_int || self.has(Clue::Point) || self.has(Clue::Comma) { WHOLES } else { 0 };
        ColumnClues {
            kinds: self.kinds & (numbers | dates) & !needless,
            currencies: if has_numbers(column) && !format.round { self.currencies } else { CurrencySigns::default() },
            comma_checksums: if numbers == 0 { [0; 2] } else { self.comma_checksums },
        }
    }

    /// Of two readings, the one that some value requires, unless another value requires the other.
    fn proven<T>(self, [(one, by_one), (other, by_other)]: [(Clue, T); 2]) -> Option<T> {
        match (self.has(one), self.has(other)) {
            (true, false) => Some(by_one),
            (false, true) => Some(by_other),
            _ => None,
        }
    }

    fn proven_mark(self) -> Option<DecimalMark> {
        self.proven([(Clue::Point, DecimalMark::Point), (Clue::Comma, DecimalMark::Comma)])
    }

    fn proven_order(self) -> Option<DateOrder> {
        self.proven([(Clue::DayFirst, DateOrder::DayFirst), (Clue::MonthFirst, DateOrder::MonthFirst)])
    }
}

fn has_numbers(column: &Column) -> bool {
    column.kind.is_number() || matches!(column.capacity, Some(Capacity::Money { .. }))
}

fn has_dates(column: &Column) -> bool {
    matches!(column.kind, ColumnType::Date | ColumnType::Timestamp { .. } | ColumnType::Instant { .. })
}

/// The clues of a part, or of several.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Clues {
    columns: BTreeMap<String, ColumnClues>,
    /// Some part separates its fields with semicolons, which is usual where the decimal mark is a comma.
    pub(crate) has_semicolons: bool,
    /// Some part separates its fields with commas, which is usual where the decimal mark is a point.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_commas: bool,
}

impl Clues {
    pub(crate) fn add(&mut self, column: &Column, clues: ColumnClues, format: &Format) {
        let clues = clues.relevant(column, format);
        if clues != ColumnClues::default() {
            self.columns.entry(column.name.clone()).or_default().merge(clues);
        }
    }

    pub fn merge(&mut self, other: &Clues) {
        self.has_semicolons |= other.has_semicolons;
        self.has_commas |= other.has_commas;
        for (name, clues) in &other.columns {
            self.columns.entry(name.clone()).or_default().merge(*clues);
        }
    }

    /// Whether 1.234 may be taken for a fraction before the rest of the drop has been seen.
    pub(crate) fn allow_presuming_point(&self) -> bool {
        !self.has_semicolons && !self.columns.values().any(|clues| clues.has(Clue::Comma))
    }

    /// The locale of each column. `recorded` holds what version 1 of the ledger stored for earlier parts, in place of
    /// clues.
    pub fn locales(&self, format: &Format, recorded: &ColumnLocales) -> ColumnLocales {
        let is_proven = |mark| self.columns.values().any(|clues| clues.proven_mark() == Some(mark));
        let neighbours = (is_proven(DecimalMark::Point), is_proven(DecimalMark::Comma));
        let locale = |name: &String, clues: ColumnClues| {
            let recorded = recorded.get(name).copied().unwrap_or_default();
            // The column's own values decide first, then those of the other columns, and then the column's type.
            let mark = match clues.has(Clue::Point) || clues.has(Clue::Comma) {
                true => clues.proven_mark(),
                false => recorded.mark.or(self.mark_by_context(clues, neighbours)),
            };
            let order = match clues.has(Clue::DayFirst) || clues.has(Clue::MonthFirst) {
                true => clues.proven_order(),
                false => recorded.order,
            };
            ColumnLocale {
                mark: format.decimal.or(mark),
                order: DateOrder::stated_in(format).or(order),
                presumes_point: false,
                currencies: if format.round { CurrencySigns::default() } else { clues.currencies },
            }
        };
        self.columns.iter().map(|(name, clues)| (name.clone(), locale(name, *clues))).collect()
    }

    /// The mark for a column with only doubtful numbers. `neighbours` says whether other columns prove a point, and
    /// whether they prove a comma.
    fn mark_by_context(&self, clues: ColumnClues, neighbours: (bool, bool)) -> Option<DecimalMark> {
        let (has_points, has_commas) = (clues.has(Clue::DoubtfulPoint), clues.has(Clue::DoubtfulComma));
        let is_whole = clues.has(Clue::Integers) || (self.has_commas && clues.has_grouped_counts());
        match neighbours {
            _ if !has_points && !has_commas => None,
            (true, false) => Some(DecimalMark::Point),
            (false, true) if !has_points || self.has_semicolons => Some(DecimalMark::Comma),
            (false, false) if !self.has_semicolons && (!has_commas || is_whole) => Some(DecimalMark::Point),
            _ => None,
        }
    }

    /// The part of each column's locale that its doubtful values depended on.
    pub(crate) fn decisions(&self, locale_of: impl Fn(&str) -> ColumnLocale) -> ColumnLocales {
        let decision = |(name, clues): (&String, &ColumnClues)| {
            let locale = locale_of(name);
            let mark = locale.mark.or(locale.presumes_point.then_some(DecimalMark::Point));
            let decided = ColumnLocale {
                mark: mark.filter(|_| clues.has_doubtful_number()),
                order: locale.order.filter(|_| clues.has(Clue::DoubtfulDate)),
                presumes_point: false,
                currencies: clues.currencies,
            };
            (decided != ColumnLocale::default()).then(|| (name.clone(), decided))
        };
        self.columns.iter().filter_map(decision).collect()
    }
}

/// A way of reading a part's doubtful values that the whole drop does not support.
pub struct Contradiction {
    /// How the part was read.
    pub reading: String,
    /// The setting that confirms this reading, and the setting for the other reading.
    pub settings: [&'static str; 2],
}

/// The first of a part's `decisions` that differs from the drop's `locales`.
pub fn contradiction(decisions: &ColumnLocales, locales: &ColumnLocales) -> Option<Contradiction> {
    decisions.iter().find_map(|(name, decided)| {
        let locale = locales.get(name).copied().unwrap_or_default();
        let (point, comma, dmy, mdy) = ("--decimal '.'", "--decimal ','", "--date-format dmy", "--date-format mdy");
        let (how, settings) = match (decided.mark, decided.order) {
            (Some(DecimalMark::Point), _) if locale.mark != decided.mark => ("a decimal point", [point, comma]),
            (Some(DecimalMark::Comma), _) if locale.mark != decided.mark => ("a decimal comma", [comma, point]),
            (_, Some(DateOrder::DayFirst)) if locale.order != decided.order => ("the day first", [dmy, mdy]),
            (_, Some(DateOrder::MonthFirst)) if locale.order != decided.order => ("the month first", [mdy, dmy]),
            // The parts with one of the signs stand, so that the others meet that sign when they are read again.
            _ if decided.currencies.is_empty() || decided.currencies.has_first_of(locale.currencies) => return None,
            _ if locale.currencies.is_mixed() => ("one currency for all its amounts", ["--round", "--select QUERY"]),
            _ => return None,
        };
        Some(Contradiction { reading: format!("the column {name} read with {how}"), settings })
    })
}
