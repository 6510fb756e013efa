//! Follows a table's rows as they stream past, and picks out those that are not data.

use super::evidence::{ENOUGH, RowShape};
use super::sums::{ColumnSum, Sum, SumMatch};
use crate::cast::parse::number;
use crate::config::{DecimalMark, Format, Totals};
use crate::format::Row;
use crate::format::grid::class::{ValueClass, is_placeholder};
use crate::format::grid::shape::TableShape;
use crate::model::text::shorten;
use serde::{Deserialize, Serialize};

/// The most rows that `footer` can name.
const LONGEST_TAIL: usize = 1000;
/// How many columns are added up at first, and how many after the first rows, which keeps a long file fast.
const SUMMED_COLUMNS: (usize, usize) = (32, 3);
const FIRST_ROWS: u64 = 5000;
/// So many rows at the start get a closer look in any case.
const EXAMINED_ROWS: u64 = 20;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NonData {
    Total,
    Note,
    /// The header of another table, below this one.
    Header,
}

/// A row that is not data, or may not be.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OddRow {
    pub number: u64,
    pub text: String,
    pub kind: NonData,
}

/// The latest rows, which are the footer if the table ends with them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tail {
    pub first: OddRow,
    pub numbers: Vec<u64>,
    /// Some of the rows have more against them than that they are nearly empty.
    pub is_evident: bool,
    /// Some of the rows are not data wherever they stand.
    has_sure_rows: bool,
    /// The number of the first row that is not one of those.
    first_doubtful: Option<u64>,
    /// Some of the rows are here only because they follow the others.
    pub has_unexplained_rows: bool,
    /// The earlier subtotals that a total in the tail implies.
    pub implied: Vec<OddRow>,
}

impl Tail {
    pub fn has_doubtful_rows_before(&self, number: u64) -> bool {
        self.first_doubtful.is_some_and(|first| first < number)
    }
}

/// A row that may be the total of the rows below it.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct LeadingRow {
    row: OddRow,
    shape: RowShape,
    /// For each summed column, the row's value and the sum up to that row.
    values: Vec<(Option<f64>, Sum)>,
}

/// What one row seems to be.
#[derive(Clone, Copy, PartialEq)]
enum RowVerdict {
    Data,
    /// It is unlike the data, but proves nothing.
    Unusual,
    /// It has one cell of text, which a note below it would show to be a note too.
    Lone,
    /// It is not data if no data follows it.
    AtEnd(NonData),
    Sure(NonData),
}

/// A resume token holds this, so the ledger stores its field names.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TotalsFinder {
    sums: Vec<ColumnSum>,
    /// Dense columns in which an empty cell earns a row a closer look.
    watched: Vec<usize>,
    rows: u64,
    previous_number: u64,
    /// The rows that are not data, and have not been dealt with yet.
    pub found: Vec<OddRow>,
    pub tail: Option<Tail>,
    /// Rows that equal the sum of those above them, and are taken for data unless the next group ends likewise.
    suspects: Vec<OddRow>,
    /// The number of the first row that was found to be a total.
    first_total: Option<u64>,
    /// How many rows with one cell were data. Where there are several, another is nothing special.
    lone_rows: u64,
    first: Option<LeadingRow>,
    heading: Option<LeadingRow>,
}

impl TotalsFinder {
    pub fn new(head: &[Row], shape: &TableShape, has_semicolons: bool, format: &Format) -> Self {
        let numeric = (0..shape.columns.len()).filter(|column| shape.columns[*column].class == ValueClass::Number);
        let mut sums: Vec<_> =
            numeric.map(|column| ColumnSum::new(column, decimal_mark(head, column, has_semicolons, format))).collect();
        // Amounts are the likeliest to have a total. They tend to have decimals, and to stand on the right.
        let has_decimals = |column: usize| head.iter().any(|row| row.cell(column).text().contains(['.', ',']));
        sums.sort_by_cached_key(|sum| std::cmp::Reverse((has_decimals(sum.column), sum.column)));
        sums.truncate(SUMMED_COLUMNS.0);
        TotalsFinder {
            sums,
            watched: shape.dense().take(3).map(|(index, _)| index).collect(),
            rows: 0,
            previous_number: 0,
            found: Vec::new(),
            tail: None,
            suspects: Vec::new(),
            first_total: None,
            lone_rows: 0,
            first: None,
            heading: None,
        }
    }

    /// Takes in the table's next row. One that `is_near_end` gets a closer look in any case.
    #[inline]
    pub fn observe(&mut self, row: Row, is_near_end: bool, table: &TableShape, format: &Format) {
        let follows_gap = row.number > self.previous_number + 1 && self.rows > 0 && !table.has_gaps;
        let mut is_notable = is_near_end | follows_gap | self.tail.is_some() | (self.rows < EXAMINED_ROWS);
        for sum in &mut self.sums {
            is_notable |= sum.read(row.cell(sum.column));
        }
        if is_notable || (self.watched.iter().any(|column| is_placeholder(row.cell(*column))) && self.is_notable(row)) {
            self.examine(row, follows_gap, table, format);
        } else {
            self.sums.iter_mut().for_each(ColumnSum::add_current);
        }
        (self.previous_number, self.rows) = (row.number, self.rows + 1);
        if self.rows == FIRST_ROWS {
            self.sums.truncate(SUMMED_COLUMNS.1);
        }
    }

    /// Whether a row with an empty cell may be more than that. Data has many such rows, so this is a quick test.
    fn is_notable(&self, row: Row) -> bool {
        let has_letters = |bytes: &[u8]| bytes.iter().any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii());
        let first = self.watched.first().map_or(&[][..], |column| row.cell(*column).bytes);
        let has_id = first.first().is_some_and(u8::is_ascii_digit) && !has_letters(first);
        self.first_total.is_some() || (!has_id && row.cells().filter(|cell| has_letters(cell.bytes)).nth(1).is_none())
    }

    /// Takes in a row that is left out for another reason.
    pub fn pass_over(&mut self, row: Row) {
        self.previous_number = row.number;
        self.sums.iter_mut().for_each(|sum| sum.end_group(false));
        if let Some(tail) = &mut self.tail {
            tail.numbers.push(row.number);
        }
    }

    #[inline(never)]
    fn examine(&mut self, row: Row, follows_gap: bool, table: &TableShape, format: &Format) {
        let shape_now = |finder: &Self| {
            let first_total = finder.first_total.or(finder.suspects.first().map(|suspect| suspect.number));
            RowShape::of(row, table, follows_gap, first_total.unwrap_or(u64::MAX), format)
        };
        let mut shape = shape_now(self);
        let is_bare = shape.empties > 0 && shape.words <= 1 && shape.numbers > 0 && shape.id_column.is_none();
        if is_bare {
            self.close_heading();
            shape = shape_now(self);
        }
        let matches: Vec<_> = self
            .sums
            .iter()
            .filter_map(|sum| sum.match_above(!self.suspects.is_empty(), shape.is_set_apart()))
            .collect();
        let verdict = self.judge(&shape, &matches, table, format);
        let odd = |kind| OddRow { number: row.number, text: shorten(&row.joined(), 80), kind };
        let confirms = matches.iter().any(|found| found.confirms_suspects);
        let implied =
            if confirms && verdict == RowVerdict::AtEnd(NonData::Total) { self.suspects.clone() } else { Vec::new() };
        if let RowVerdict::Sure(kind) = verdict {
            if kind == NonData::Total {
                self.settle_suspects(row.number, confirms);
            }
            self.found.push(odd(kind));
        } else {
            self.sums.iter_mut().for_each(ColumnSum::add_current);
            let is_plausible = |found: &SumMatch| shape.is_set_apart() || (found.terms > 1 && !found.has_both_signs);
            if matches.iter().any(is_plausible) && !shape.has_id(&matches) && self.suspects.len() < LONGEST_TAIL {
                self.suspects.push(odd(NonData::Total));
                self.sums.iter_mut().for_each(|sum| sum.end_group(true));
            }
            let values = || self.sums.iter().map(|sum| (sum.current, sum.so_far())).collect();
            let leading = || LeadingRow { row: odd(NonData::Total), shape, values: values() };
            if self.rows == 0 {
                self.first = Some(leading());
            }
            if is_bare && shape.has_new_empty {
                self.heading = Some(leading());
            }
        }
        self.extend_tail(row.number, verdict, &shape, confirms, odd);
        if let Some(tail) = self.tail.as_mut().filter(|tail| tail.implied.is_empty()) {
            tail.implied = implied;
        }
    }

    fn judge(&self, shape: &RowShape, matches: &[SumMatch], table: &TableShape, format: &Format) -> RowVerdict {
        let misses = self.sums.iter().filter(|sum| sum.current.is_some()).count() - matches.len();
        let points = shape.points(matches, misses);
        // In a long file, the total may be in a column that is no longer added up.
        let is_unchecked = self.rows > FIRST_ROWS && matches.is_empty() && misses == 0;
        let is_bare = shape.words <= 1 && shape.numbers > 0 && shape.has_new_empty && shape.id_column.is_none();
        if shape.is_labelled_total() || points >= shape.points_needed_among_rows(matches) {
            return RowVerdict::Sure(NonData::Total);
        }
        if self.rows > 0 && (points >= ENOUGH || shape.is_closing_total(table) || (is_unchecked && is_bare)) {
            return RowVerdict::AtEnd(NonData::Total);
        }
        if shape.follows_gap && shape.words == shape.values && shape.misfits > 0 && shape.words > 1 && !shape.is_sparse
        {
            return RowVerdict::Sure(NonData::Header);
        }
        let may_be_note = shape.words > 0 && shape.is_sparse && shape.id_column.is_none();
        let is_lone = shape.values == 1;
        let stands_out = (shape.follows_gap || shape.has_remark) && (self.lone_rows < 3 || !is_lone);
        // A short row is rejected anyway, so it cannot load unnoticed.
        let is_sure = match shape.is_short {
            true => format.totals == Some(Totals::Skip) && (shape.misfits > 0 || stands_out),
            false => shape.misfits > 0 || (stands_out && shape.empties > 1),
        };
        // One row above is too little to show what a column holds.
        let has_misfit = shape.misfits > 0 && (self.rows > 1 || shape.is_short);
        let is_unlike_data = shape.is_sparse || shape.misfits > 0 || (shape.has_new_empty && shape.words <= 1);
        match may_be_note {
            true if is_lone && is_sure => RowVerdict::Sure(NonData::Note),
            true if has_misfit || stands_out || (is_lone && shape.is_short) => RowVerdict::AtEnd(NonData::Note),
            true if is_lone => RowVerdict::Lone,
            _ if has_misfit && shape.has_remark && shape.words == shape.values => RowVerdict::AtEnd(NonData::Note),
            _ if shape.is_short || (is_unlike_data && shape.id_column.is_none()) => RowVerdict::Unusual,
            _ => RowVerdict::Data,
        }
    }

    /// Ends a group at a total, which shows whether the suspects above it were totals too.
    fn settle_suspects(&mut self, total: u64, are_totals: bool) {
        self.first_total
            .get_or_insert(self.suspects.first().filter(|_| are_totals).map_or(total, |first| first.number));
        if are_totals {
            self.found.append(&mut self.suspects);
            self.sums.iter_mut().for_each(ColumnSum::remove_suspects);
        }
        self.suspects.clear();
        self.sums.iter_mut().for_each(|sum| sum.end_group(false));
    }

    fn extend_tail(
        &mut self,
        number: u64,
        verdict: RowVerdict,
        shape: &RowShape,
        confirms: bool,
        odd: impl Fn(NonData) -> OddRow,
    ) {
        let kind = match verdict {
            RowVerdict::AtEnd(kind) | RowVerdict::Sure(kind) => Some(kind),
            _ => None,
        };
        let goes_on = |tail: &Tail| match verdict {
            _ if tail.numbers.len() >= LONGEST_TAIL => false,
            _ if tail.first.kind == NonData::Header => true,
            RowVerdict::Data => false,
            RowVerdict::Unusual => tail.is_evident,
            // Rows that a total adds up are data, and so are doubtful ones that a blank line parts from the notes.
            _ if kind == Some(NonData::Total) => {
                tail.has_sure_rows || confirms || tail.first.kind == NonData::Note && tail.is_evident
            }
            _ => tail.is_evident || !shape.follows_gap,
        };
        if let Some(ended) = self.tail.take_if(|tail| !goes_on(tail)) {
            self.lone_rows += if ended.is_evident { 0 } else { ended.numbers.len() as u64 };
        }
        if self.tail.is_none() && (kind.is_some() || verdict == RowVerdict::Lone) {
            self.tail = Some(Tail {
                first: odd(kind.unwrap_or(NonData::Note)),
                numbers: Vec::new(),
                is_evident: false,
                has_sure_rows: false,
                first_doubtful: None,
                has_unexplained_rows: false,
                implied: Vec::new(),
            });
        }
        if let Some(tail) = &mut self.tail {
            if kind == Some(NonData::Header) {
                tail.first.kind = NonData::Header;
            }
            tail.numbers.push(number);
            if !matches!(verdict, RowVerdict::Sure(_)) {
                tail.first_doubtful.get_or_insert(number);
            }
            tail.is_evident |= kind.is_some();
            tail.has_sure_rows |= matches!(verdict, RowVerdict::Sure(_));
            tail.has_unexplained_rows |= matches!(verdict, RowVerdict::Data | RowVerdict::Unusual);
        }
    }

    /// The points for a row as the total of all the rows that have come since.
    fn points_as_leading(&self, leading: &LeadingRow) -> (i32, Vec<SumMatch>) {
        let values =
            || self.sums.iter().zip(&leading.values).filter_map(|(sum, (value, mark))| Some((sum, (*value)?, *mark)));
        let is_set_apart = leading.shape.is_set_apart();
        let matches: Vec<_> =
            values().filter_map(|(sum, value, mark)| sum.match_below(value, mark, is_set_apart)).collect();
        (leading.shape.points(&matches, values().count() - matches.len()), matches)
    }

    /// Ends the group under the latest heading, which is a subtotal if it is that group's sum.
    fn close_heading(&mut self) {
        let Some(heading) = self.heading.take() else { return };
        let (points, matches) = self.points_as_leading(&heading);
        if !matches.is_empty()
            && points + i32::from(self.first_total.is_some()) >= heading.shape.points_needed_among_rows(&matches)
        {
            self.first.take_if(|first| first.row.number == heading.row.number);
            self.first_total.get_or_insert(heading.row.number);
            self.found.push(heading.row);
        }
    }

    /// Checks whether the first row is the total of the others, before the end shows it for sure.
    pub fn end_block(&mut self) {
        let dwarfs_others = |first: &mut LeadingRow| {
            let mut values = self.sums.iter().zip(&first.values);
            first.shape.is_set_apart()
                && first.shape.words <= 1
                && first.shape.id_column.is_none()
                && values.any(|(sum, (value, mark))| value.is_some_and(|value| sum.is_dwarfed_by(value, *mark)))
        };
        if let Some(first) = self.first.take_if(dwarfs_others) {
            self.heading.take_if(|heading| heading.row.number == first.row.number);
            self.found.push(first.row);
        }
    }

    pub fn end_table(&mut self) {
        self.close_heading();
        if let Some(first) = self.first.take().filter(|first| self.points_as_leading(first).0 >= ENOUGH) {
            self.found.push(first.row);
        }
    }
}

/// The decimal mark under which more of the column's first values are numbers.
fn decimal_mark(head: &[Row], column: usize, has_semicolons: bool, format: &Format) -> u8 {
    let numbers =
        |mark| head.iter().filter_map(|row| number::parse(row.cell(column).text(), mark, &mut Vec::new())).count();
    let is_comma = match format.decimal {
        Some(mark) => mark == DecimalMark::Comma,
        None => numbers(DecimalMark::Comma) + usize::from(has_semicolons) > numbers(DecimalMark::Point),
    };
    if is_comma { b',' } else { b'.' }
}
