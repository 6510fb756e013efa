//! Running sums of a table's columns of numbers, and whether a value is one of them.

use crate::cast::Cell;
use serde::{Deserialize, Serialize};

/// How many earlier totals are remembered as the possible start of a group, for subtotals of several levels.
const MOST_MARKS: usize = 32;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Sum {
    value: f64,
    /// How many values other than 0 were added.
    terms: u64,
}

impl Sum {
    fn since(self, mark: Sum) -> Sum {
        Sum { value: self.value - mark.value, terms: self.terms.saturating_sub(mark.terms) }
    }

    fn add(&mut self, value: f64) {
        self.value += value;
        self.terms += u64::from(value != 0.0);
    }

    #[inline(always)]
    fn equals(self, value: f64) -> bool {
        (self.value - value).abs() <= value.abs() * 1e-9
    }

    /// A report may round each row, and add up the values as they were before that.
    fn is_near(self, value: f64) -> bool {
        let has_tenths = ((value * 10.0).round() - value * 10.0).abs() < 1e-6;
        let unit = match value.fract() == 0.0 {
            true => 0.5,
            false if has_tenths => 0.05,
            false => 0.005,
        };
        (self.value - value).abs() <= (unit * self.terms as f64).min(value.abs() * 2e-3)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ColumnSum {
    pub column: usize,
    decimal_mark: u8,
    all: Sum,
    /// `all` as it was at the latest total, or at the latest row that may be one.
    mark: Sum,
    earlier_marks: Vec<Sum>,
    /// The part of `all` that came from rows that may be totals.
    suspect: Sum,
    has_negatives: bool,
    /// The latest value that was added.
    previous: f64,
    /// The value in the row that is being looked at.
    #[serde(skip)]
    pub current: Option<f64>,
}

/// How a value agrees with a sum of other rows.
#[derive(Debug, Clone, Copy)]
pub struct SumMatch {
    pub column: usize,
    pub value: f64,
    pub terms: u64,
    /// The values count up, or are like 10, 20 and 30, which is usual in data.
    pub is_progression: bool,
    /// The column has both signs, so its sum stays among its values and is often met by chance.
    pub has_both_signs: bool,
    /// The sum is right only if earlier rows that may be totals are totals.
    pub confirms_suspects: bool,
}

impl ColumnSum {
    pub fn new(column: usize, decimal_mark: u8) -> Self {
        let (all, mark, suspect, earlier_marks) = Default::default();
        ColumnSum {
            column,
            decimal_mark,
            all,
            mark,
            earlier_marks,
            suspect,
            has_negatives: false,
            previous: 0.0,
            current: None,
        }
    }

    /// Reads the row's value, and says whether the row deserves a closer look for it.
    #[inline(always)]
    pub fn read(&mut self, cell: Cell) -> bool {
        self.current = amount(cell, self.decimal_mark);
        self.current.is_some_and(|value| {
            let is_sum = |mark: Sum| self.all.since(mark).equals(value);
            (self.all.equals(value) | is_sum(self.mark) | is_sum(self.suspect)) && value != 0.0
        })
    }

    #[inline(always)]
    pub fn add_current(&mut self) {
        if let Some(value) = self.current {
            self.all.add(value);
            self.has_negatives |= value < 0.0;
            self.previous = value;
        }
    }

    pub fn so_far(&self) -> Sum {
        self.all
    }

    /// Ends a group at the current row. If that `is_suspect`, it has been added as data.
    pub fn end_group(&mut self, is_suspect: bool) {
        if is_suspect {
            self.suspect.add(self.current.unwrap_or(0.0));
        }
        if self.earlier_marks.len() == MOST_MARKS {
            self.earlier_marks.remove(0);
        }
        self.earlier_marks.push(std::mem::replace(&mut self.mark, self.all));
    }

    /// Takes the rows that may have been totals out of the sum, now that they are known to be.
    pub fn remove_suspects(&mut self) {
        self.all = self.all.since(std::mem::take(&mut self.suspect));
        self.earlier_marks.clear();
    }

    /// Whether the current value is a sum of rows above it. With `is_set_apart`, the row's shape already hints at a
    /// total, and so less usual sums count too.
    pub fn match_above(&self, has_suspects: bool, is_set_apart: bool) -> Option<SumMatch> {
        let value = self.current?;
        let without_suspects = Some(self.all.since(self.suspect)).filter(|sum| has_suspects && sum.terms >= 4);
        let usual =
            [(Some(self.all), false), (Some(self.all.since(self.mark)), has_suspects), (without_suspects, true)];
        let wider = self.earlier_marks.iter().map(|mark| self.all.since(*mark));
        // The sum is twice the total if other totals have been taken for data.
        let halved = Some(Sum { value: self.all.value / 2.0, ..self.all }).filter(|sum| sum.terms >= 3);
        let unusual = wider.chain(halved).filter(|_| is_set_apart).map(|sum| (Some(sum), false));
        usual.into_iter().chain(unusual).find_map(|(sum, confirms_suspects)| {
            Some(SumMatch { confirms_suspects, ..self.compare(value, sum?, is_set_apart)? })
        })
    }

    /// Whether `value` is the sum of the rows after `mark`, with or without their own subtotals.
    pub fn match_below(&self, value: f64, mark: Sum, is_set_apart: bool) -> Option<SumMatch> {
        let below = self.all.since(mark);
        let halved = Some(Sum { value: below.value / 2.0, ..below }).filter(|sum| is_set_apart && sum.terms >= 4);
        [Some(below), halved].into_iter().find_map(|sum| self.compare(value, sum?, is_set_apart))
    }

    /// Whether `value` is greater than all the many rows after `mark` together.
    pub fn is_dwarfed_by(&self, value: f64, mark: Sum) -> bool {
        let below = self.all.since(mark);
        below.terms >= 50 && !self.has_negatives && value >= below.value
    }

    fn compare(&self, value: f64, sum: Sum, may_be_rounded: bool) -> Option<SumMatch> {
        // With no other sign of a total, only a long sum of fractions is allowed to be off. Powers of two nearly add up.
        let may_be_rounded = may_be_rounded || (sum.terms > 3 && value.fract() != 0.0 && !self.has_negatives);
        let is_equal = sum.equals(value) || (may_be_rounded && sum.terms > 1 && sum.is_near(value));
        (is_equal && value != 0.0 && sum.terms > 0).then_some(SumMatch {
            column: self.column,
            value,
            terms: sum.terms,
            is_progression: value == self.previous + 1.0 || (sum.terms == 2 && sum.equals(self.previous * 1.5)),
            has_both_signs: self.has_negatives,
            confirms_suspects: false,
        })
    }
}

/// A cell's number, read quickly and loosely: any thousands marks and currency signs are passed over.
#[inline(always)]
fn amount(cell: Cell, decimal_mark: u8) -> Option<f64> {
    const POWERS: [f64; 19] = [
        1e0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-11, 1e-12, 1e-13, 1e-14, 1e-15, 1e-16,
        1e-17, 1e-18,
    ];
    let decimal_mark = if cell.is_localized() { decimal_mark } else { b'.' };
    let (mut number, mut digits, mut whole_digits, mut sign) = (0i64, 0, usize::MAX, 1.0);
    for &byte in cell.bytes {
        match byte {
            b'0'..=b'9' if digits < 18 => (number, digits) = (number * 10 + i64::from(byte - b'0'), digits + 1),
            _ if byte == decimal_mark => whole_digits = digits,
            b'-' | b'(' => sign = -1.0,
            b'e' | b'E' if cell.is_double() => {
                return cell.text().parse().ok().filter(|number: &f64| number.abs() < 1e18);
            }
            _ => {}
        }
    }
    (digits > 0).then(|| sign * number as f64 * POWERS[digits.saturating_sub(whole_digits)])
}
