//! Sums up a column's values, so that a type can be chosen for them.

mod types;

use super::locale::{Clue, ColumnClues};
use crate::cast::parse::moment::{self, DateOrder, Moment};
use crate::cast::parse::{is_null_word, number, parse_bool};
use crate::cast::{Cell, CellKind};
use crate::config::{DecimalMark, Format};
use crate::model::{ColumnType, calendar};

/// What a column's values have in common. Profiles of several files can be merged.
#[derive(Debug, Clone, Default)]
pub struct Profile {
    /// The type that the file declares for the column. Files that disagree leave the type to their values.
    declared: Option<ColumnType>,
    /// Files have declared different types.
    is_disputed: bool,
    /// Some cell is declared to be a string, whatever it looks like.
    has_strings: bool,
    /// How many cells are neither blank nor a word for NULL.
    values: u64,
    bools: u64,
    /// How many cells are JSON objects or arrays.
    nested: u64,
    /// How many cells the format declares to be other than text. Such a number is never a code.
    typed: u64,
    numbers: TwoReadings<NumberStats>,
    moments: TwoReadings<MomentStats>,
    /// The clues that the counts below do not give: doubtful values, whole numbers and currency signs.
    doubts: ColumnClues,
    /// How many numbers look like codes, such as 007.
    codes: u64,
    /// How many numbers look like 1e5, which may be hexadecimal.
    bare_exponents: u64,
    /// How many numbers could be dates, such as 20270105.
    compact_dates: u64,
    /// The length of the longest cell, in bytes.
    longest: usize,
    /// The column is text whatever follows, so only the length of further values matters.
    only_length: bool,
}

/// A column's values as read in two ways: with a decimal point and a decimal comma, or with the day and the month
/// first.
#[derive(Debug, Clone, Default)]
struct TwoReadings<T> {
    readings: [T; 2],
    /// For each reading, how many values only that reading accepts.
    only: [u64; 2],
    count: u64,
    /// The first value that the two read differently.
    doubtful: Option<String>,
}

/// The most digits that any of a column's numbers has.
#[derive(Debug, Clone, Copy, Default)]
struct NumberStats {
    whole: u16,
    decimals: u16,
    /// The decimals including trailing zeros.
    written_decimals: u16,
    exponent: bool,
    beyond_double: bool,
    beyond_bigint: bool,
    /// It is NaN or an infinity.
    non_finite: bool,
}

/// Each field says whether any of a column's dates and times is like that.
#[derive(Debug, Clone, Copy, Default)]
struct MomentStats {
    dated: bool,
    undated: bool,
    timed: bool,
    zoned: bool,
    /// It has nanoseconds or is longer than a day, which no inferred type keeps.
    unfit: bool,
}

trait Merge: Copy {
    fn merge(&mut self, other: Self);
}

impl Merge for NumberStats {
    #[inline]
    fn merge(&mut self, other: Self) {
        self.whole = self.whole.max(other.whole);
        self.decimals = self.decimals.max(other.decimals);
        self.written_decimals = self.written_decimals.max(other.written_decimals);
        self.exponent |= other.exponent;
        self.beyond_double |= other.beyond_double;
        self.beyond_bigint |= other.beyond_bigint;
        self.non_finite |= other.non_finite;
    }
}

impl Merge for MomentStats {
    #[inline]
    fn merge(&mut self, other: Self) {
        self.dated |= other.dated;
        self.undated |= other.undated;
        self.timed |= other.timed;
        self.zoned |= other.zoned;
        self.unfit |= other.unfit;
    }
}

impl<T: Merge> TwoReadings<T> {
    #[inline]
    fn observe(&mut self, readings: [Option<T>; 2], doubtful: Option<Cell>) {
        self.count += 1;
        for (index, reading) in readings.into_iter().enumerate() {
            match reading {
                Some(reading) => self.readings[index].merge(reading),
                None => self.only[1 - index] += 1,
            }
        }
        if let (None, Some(cell)) = (&self.doubtful, doubtful) {
            self.doubtful = Some(cell.text().into());
        }
    }

    fn merge(&mut self, other: &Self) {
        for index in 0..2 {
            self.readings[index].merge(other.readings[index]);
            self.only[index] += other.only[index];
        }
        self.count += other.count;
        self.doubtful = self.doubtful.take().or_else(|| other.doubtful.clone());
    }

    fn is_mixed(&self) -> bool {
        self.only[0] > 0 && self.only[1] > 0
    }
}

impl NumberStats {
    #[inline]
    fn of(plain: &[u8], exponent: bool) -> Option<NumberStats> {
        let (whole, written) = number::split_plain(plain)?;
        let decimals = number::without_trailing_zeros(written);
        // A double's own shortest spelling, of up to 17 digits, comes back from a double unchanged.
        let survives = || {
            str::from_utf8(plain).is_ok_and(|text| text.parse::<f64>().is_ok_and(|double| double.to_string() == text))
        };
        let length = |digits: &[u8]| digits.len().min(1000) as u16;
        Some(NumberStats {
            whole: length(whole),
            decimals: length(decimals),
            written_decimals: length(written),
            exponent,
            beyond_double: plain.len() > 15 && number::significant_digits(whole, decimals) > 15 && !survives(),
            beyond_bigint: whole.len() > 18
                && (whole.len(), whole) > (19, b"9223372036854775807")
                && plain != b"-9223372036854775808",
            non_finite: false,
        })
    }
}

impl MomentStats {
    #[inline]
    fn of_iso(text: &[u8]) -> Option<MomentStats> {
        let (timed, local) = (text.len() > 10, moment::without_utc(text));
        let is_iso = match timed {
            true => moment::parse_iso_timestamp(local.unwrap_or(text)).is_some(),
            false => calendar::parse_date(text).is_some(),
        };
        is_iso.then_some(MomentStats { dated: true, timed, zoned: local.is_some(), ..MomentStats::default() })
    }

    fn of(moment: Moment) -> MomentStats {
        let nanos = moment.nanos.unwrap_or(0);
        MomentStats {
            dated: moment.days.is_some(),
            undated: moment.days.is_none(),
            timed: moment.nanos.is_some(),
            zoned: moment.offset.is_some(),
            unfit: nanos % 1000 != 0 || !(0..calendar::DAY * 1000).contains(&nanos),
        }
    }
}

impl Profile {
    pub(crate) fn new(declared: Option<ColumnType>) -> Self {
        Profile { declared, ..Profile::default() }
    }

    pub(crate) fn of_text_column() -> Self {
        Profile { only_length: true, ..Profile::default() }
    }

    /// Adds a value of a column that does not exist yet.
    pub fn add(&mut self, cell: Cell, format: &Format) {
        self.observe(cell, format, true, &mut Default::default());
    }

    /// Adds a cell. `is_new` says that the column has no type yet, so that a value that fits no other type makes it
    /// text.
    #[inline]
    pub(crate) fn observe(&mut self, cell: Cell, format: &Format, is_new: bool, scratch: &mut [Vec<u8>; 2]) {
        if cell.kind == CellKind::String && !self.has_strings {
            self.has_strings = !cell.is_missing(format);
        }
        if cell.bytes.is_empty() || matches!(cell.kind, CellKind::Error | CellKind::Uncalculated) {
            return;
        }
        self.longest = self.longest.max(cell.bytes.len());
        if self.only_length {
            return;
        }
        self.typed += u64::from(cell.kind == CellKind::Plain);
        let is_usual = format.nulls.is_empty() && format.date_format.is_none();
        if is_usual && let Some((whole, decimals)) = number::split_plain(cell.bytes) {
            let digits = NumberStats::of(cell.bytes, false);
            let is_neutral = decimals.is_empty() || !cell.is_localized();
            if is_neutral || !number::could_be_grouped(whole, decimals) {
                self.values += 1;
                self.doubts.add_if_whole(whole, decimals);
                self.compact_dates += u64::from(self.compact_dates + 1 == self.values && is_compact_date(cell));
                return self.numbers.observe([digits, digits.filter(|_| is_neutral)], None);
            }
        }
        if is_usual && let Some(moment) = MomentStats::of_iso(cell.bytes) {
            self.values += 1;
            return self.moments.observe([Some(moment); 2], None);
        }
        let fits = self.observe_any_spelling(cell, format, scratch);
        self.only_length = is_new && (!fits || self.codes > 0);
    }

    /// Tries every spelling, and returns whether the cell fits any type other than text.
    fn observe_any_spelling(&mut self, cell: Cell, format: &Format, [by_point, by_comma]: &mut [Vec<u8>; 2]) -> bool {
        let text = cell.text().trim();
        if text.is_empty() || is_null_word(text, format) {
            return true;
        }
        self.values += 1;
        if cell.kind == CellKind::Json {
            self.nested += 1;
            return true;
        }
        if !cell.is_localized() && text.parse::<f64>().is_ok_and(|number| !number.is_finite()) {
            self.numbers.observe([Some(NumberStats { non_finite: true, ..NumberStats::default() }); 2], None);
            return true;
        }
        if parse_bool(text, true).is_some() {
            self.bools += 1;
            return true;
        }
        let pattern = cell.date_format(format).filter(|format| format.contains('%'));
        // With a pattern such as %s or %Y%m%d, digits count both as a date and as a number. The column's name decides
        // later.
        let is_digits = text.bytes().all(|byte| byte.is_ascii_digit());
        if let Some(moment) = pattern.and_then(|pattern| moment::parse_as(text, pattern)) {
            self.moments.observe([Some(MomentStats::of(moment)); 2], None);
            self.compact_dates += u64::from(is_digits);
            if !is_digits {
                return true;
            }
        } else {
            self.compact_dates += u64::from(is_compact_date(cell));
        }
        let comma = if cell.is_localized() { DecimalMark::Comma } else { DecimalMark::Point };
        let spellings = [number::parse(text, DecimalMark::Point, by_point), number::parse(text, comma, by_comma)];
        if let Some(spelling) = spellings[0].or(spellings[1]) {
            *if spelling.exponent { &mut self.bare_exponents } else { &mut self.codes } +=
                u64::from(spelling.code_like && cell.kind != CellKind::Plain);
            self.doubts.currencies.merge(spelling.currency);
            let digits = |index: usize, plain: &[u8]| {
                spellings[index].and_then(|spelling| NumberStats::of(plain, spelling.exponent))
            };
            let differ = spellings.iter().all(Option::is_some) && by_point != by_comma;
            if differ {
                self.doubts.add_doubtful_number(text);
            } else if spellings[0].is_some() {
                self.doubts.add_if_plain_whole(by_point);
            }
            self.numbers.observe([digits(0, by_point), digits(1, by_comma)], differ.then_some(cell));
            return true;
        }
        let (day_first, month_first) = moment::readings(text);
        // 1.2.10 is a version far more often than a date.
        let is_version = |moment: Moment| {
            moment.short_year && moment.nanos.is_none() && !text.contains('/') && format.date_format.is_none()
        };
        if day_first.or(month_first).is_none_or(is_version) {
            return false;
        }
        let differ = day_first.zip(month_first).is_some_and(|(one, other)| one != other || one.short_year);
        self.doubts.add_if(differ, Clue::DoubtfulDate);
        self.moments
            .observe([day_first.map(MomentStats::of), month_first.map(MomentStats::of)], differ.then_some(cell));
        true
    }

    pub(super) fn merge(&mut self, other: &Profile) {
        self.is_disputed |=
            other.is_disputed || (self.has_values() && other.has_values() && self.declared != other.declared);
        self.declared = self.declared.take().or_else(|| other.declared.clone()).filter(|_| !self.is_disputed);
        self.has_strings |= other.has_strings;
        self.values += other.values;
        self.bools += other.bools;
        self.nested += other.nested;
        self.typed += other.typed;
        self.doubts.merge(other.doubts);
        self.numbers.merge(&other.numbers);
        self.moments.merge(&other.moments);
        self.codes += other.codes;
        self.bare_exponents += other.bare_exponents;
        self.compact_dates += other.compact_dates;
        self.longest = self.longest.max(other.longest);
    }

    /// Whether anything shows the column's type: a declaration, or a cell that is neither blank nor a word for NULL.
    pub fn has_values(&self) -> bool {
        self.values > 0 || self.has_strings || self.declared.is_some()
    }

    /// Whether no cell had any text.
    pub fn is_empty(&self) -> bool {
        self.longest == 0
    }

    pub(super) fn clues(&self) -> ColumnClues {
        let mut clues = self.doubts;
        let counts = self.numbers.only.into_iter().chain(self.moments.only);
        for (count, clue) in counts.zip([Clue::Point, Clue::Comma, Clue::DayFirst, Clue::MonthFirst]) {
            clues.add_if(count > 0, clue);
        }
        clues
    }

    pub(super) fn doubtful_values(&self) -> impl Iterator<Item = &str> {
        [&self.numbers.doubtful, &self.moments.doubtful].into_iter().flatten().map(String::as_str)
    }

    fn is_all_numbers(&self) -> bool {
        self.numbers.count == self.values && self.codes == 0 && !self.doubts.currencies.is_mixed()
    }
}

fn is_compact_date(cell: Cell) -> bool {
    matches!(cell.bytes, [b'1', b'9', _, _, _, _, _, _] | [b'2', b'0', _, _, _, _, _, _])
        && moment::parse(cell.text(), DateOrder::DayFirst).is_some_and(|moment| moment.days.is_some())
}
