//! Finds which of the first rows of a CSV file or a sheet is the header.

use super::class::{ValueClass, classify, rough_class};
use crate::cast::CellKind;
use crate::config::Format;
use crate::error::{Kind, Result};
use crate::format::Row;
use crate::format::names::ExpectedNames;
use crate::model::text::shorten;

/// Whether a row has only words, and some column below it has values but no words.
pub fn stands_out(row: Row, below: &[Row], format: &Format) -> bool {
    let is_over_values = |column: usize| {
        let classes = below.iter().take(20).map(|row| classify(row.cell(column), format));
        let mut classes = classes.filter(|class| *class != ValueClass::Missing).peekable();
        classes.peek().is_some() && classes.all(|class| class != ValueClass::Word)
    };
    row.filled().all(|(_, cell)| classify(cell, format) == ValueClass::Word)
        && row.filled().any(|(column, _)| is_over_values(column))
}

pub fn is_all_words(row: Row, format: &Format) -> bool {
    row.filled().all(|(_, cell)| matches!(rough_class(cell, format), ValueClass::Word | ValueClass::Missing))
}

/// Whether a row has only words, and one of them is above a column of mostly numbers or dates. Unlike [`stands_out`],
/// this allows for totals and notes in `below`.
pub fn heads_values(row: Row, below: &[Row], format: &Format) -> bool {
    let is_over_values = |column: usize| {
        let classes: Vec<_> = below.iter().take(20).map(|row| rough_class(row.cell(column), format)).collect();
        let count = |classes_of: &[ValueClass]| classes.iter().filter(|class| classes_of.contains(class)).count();
        count(&[ValueClass::Number, ValueClass::Moment]) > count(&[ValueClass::Word])
    };
    is_all_words(row, format) && row.filled().any(|(column, _)| is_over_values(column))
}

/// The index of the header in `rows`, none of which is blank.
pub fn search(rows: &[Row], format: &Format, expected: &ExpectedNames) -> Result<usize> {
    let filled: Vec<_> = rows.iter().map(|row| row.filled().count()).collect();
    let mut sorted = filled[..filled.len().min(100)].to_vec();
    sorted.sort();
    let usual = sorted[sorted.len() * 3 / 4];
    let is_wide = |index: usize| filled[index] * 2 > usual;

    // A row in which most cells are expected names is the header, unless a row as full comes before it.
    let names_columns = |index: &usize| {
        let names = expected.matches(rows[*index]);
        let is_outdone = |later: &usize| filled[*later] > filled[*index] && expected.matches(rows[*later]) > names;
        is_wide(*index) && names * 2 > filled[*index] && !(*index..rows.len()).any(|later| is_outdone(&later))
    };
    if let Some(index) = (0..rows.len()).find(names_columns) {
        let looks_like_data = |earlier: usize| filled[earlier] >= filled[index] && filled[index] > 2;
        // A blank line parts the details of an account from the table.
        let follows_gap = index > 0 && rows[index].number > rows[index - 1].number + 1;
        let is_repeat =
            |earlier: &Row| earlier.cells().map(|cell| cell.bytes).eq(rows[index].cells().map(|cell| cell.bytes));
        let is_apart = follows_gap && !rows[..index].iter().any(is_repeat) && index < 30;
        let is_near_top = index < 30 || filled[..index].iter().all(|earlier| *earlier < filled[index]);
        if is_apart || (is_near_top && !(0..index).any(looks_like_data)) {
            return Ok(index);
        }
    }

    let is_label = |index: usize| {
        filled[index] <= 2
            && usual > 1
            && rows[index].filled().next().is_some_and(|(_, cell)| cell.text().trim_end().ends_with([':', '：']))
    };
    let mut index = (0..rows.len()).find(|index| is_wide(*index) && !is_label(*index)).unwrap_or(0);
    index = Candidates { rows, filled: &filled, format }.pass_preamble(index)?;
    let votes = |index: usize| HeaderVotes::count(rows[index], &rows[index + 1..], format);
    // A row of group names or export details has fewer cells than the header under it, so move down to that.
    while let Some(next) = (index + 1..rows.len().min(index + 6)).find(|next| filled[*next] > filled[index])
        && (next == index + 1 || rows[next].number > rows[next - 1].number + 1)
        && rows[next].filled().all(|(_, cell)| classify(cell, format) == ValueClass::Word)
        && (votes(next).header > 0 || (rows[next].number > rows[next - 1].number + 1 && filled[index] <= 2))
    {
        index = next;
    }
    if !votes(index).says_data() {
        return Ok(index);
    }
    // A header with empty cells, as pandas writes above its index, has few cells but reaches the last column.
    let last_filled = |index: usize| rows[index].filled().last().map(|(column, _)| column);
    if index > 0 && last_filled(index - 1) == last_filled(index) && !votes(index - 1).says_data() {
        return Ok(index - 1);
    }
    let number = rows[index].number;
    let above = rows[..index].last().filter(|above| is_all_words(**above, format));
    let above =
        above.map(|above| format!("--header {} if the row above is the header, ", above.number)).unwrap_or_default();
    Err(Kind::Data
        .error(format!("row {number} looks like data and not like a header: {:?}", shorten(&rows[index].joined(), 80)))
        .remedy(format!("Pass --header none if the file has no header, {above}or --header {number} if this is it.")))
}

/// Compares the rows that could each begin a table.
struct Candidates<'a> {
    rows: &'a [Row<'a>],
    /// How many cells each row fills.
    filled: &'a [usize],
    format: &'a Format,
}

impl<'a> Candidates<'a> {
    /// Moves down from the row at `best` to a better header, if that row only begins notes or details. Fails if both
    /// begin tables, and neither is much the larger.
    fn pass_preamble(&self, mut best: usize) -> Result<usize> {
        let mut widest = self.filled[best];
        for next in best + 1..self.rows.len() {
            if self.begins_table(next, best, widest) {
                let (above, below) = (self.body(best, next), self.body(next, self.rows.len()));
                let is_wider = self.filled[next] > widest;
                // One row under a header is how a statement gives its account or its balances.
                if !self.is_table(best, above) || (above.len() == 1 && is_wider && below.len() > 1) {
                    (best, widest) = (next, 0);
                } else if above.len() > below.len()
                    && (!is_wider || (above.len() > 20 && heads_values(self.rows[best], above, self.format)))
                {
                    break;
                } else if !below.is_empty() {
                    let (first, second) = (self.rows[best].number, self.rows[next].number);
                    let footer = self.rows.len() - next;
                    return Err(Kind::Data.error(format!("rows {first} and {second} each look like the header of a table")).remedy(
                        format!("Pass --header {second} for the lower one, or --header {first} --footer {footer} for the upper one."),
                    ));
                }
            }
            widest = widest.max(self.filled[next]);
        }
        Ok(best)
    }

    fn follows_gap(&self, index: usize) -> bool {
        self.rows[index].number > self.rows[index - 1].number + 1
    }

    /// The rows that directly follow a header and fill most of its width, up to the index `end`.
    fn body(&self, header: usize, end: usize) -> &'a [Row<'a>] {
        let belongs = |index: &usize| {
            self.filled[*index] * 2 > self.filled[header] && (*index == header + 1 || !self.follows_gap(*index))
        };
        &self.rows[header + 1..][..(header + 1..end).take_while(belongs).count()]
    }

    /// `widest` is the most cells in a row from `best` up to `next`.
    fn begins_table(&self, next: usize, best: usize, widest: usize) -> bool {
        let (row, filled) = (self.rows[next], self.filled[next]);
        let is_apart = self.follows_gap(next) || self.filled[next - 1] == 1;
        let is_repeat =
            || row.filled().map(|(_, cell)| cell.bytes).eq(self.rows[best].filled().map(|(_, cell)| cell.bytes));
        // The row right under a header may be more of that header.
        let is_second_row = next == best + 1 && !self.follows_gap(next) && widest > 1;
        if filled < 2
            || !(filled > widest || is_apart)
            || is_second_row
            || !is_all_words(row, self.format)
            || is_repeat()
        {
            return false;
        }
        let below = self.body(next, self.rows.len());
        let is_typed = heads_values(row, below, self.format);
        // In a table whose header has empty cells, a full row of data is wider than that header too.
        let reach = |row: &Row| row.filled().last().map_or(0, |(column, _)| column);
        let reaches_further = self.rows[best..next].iter().all(|earlier| reach(earlier) < reach(&row));
        match filled > widest {
            true if is_typed => is_apart || reaches_further,
            true if below.is_empty() => {
                reaches_further && filled > 2 && self.follows_gap(next) && next + 1 == self.rows.len()
            }
            true => reaches_further && (self.follows_gap(next) || filled > widest + 1),
            false => {
                is_typed && self.follows_gap(next) && (filled == widest || !self.is_table(best, self.body(best, next)))
            }
        }
    }

    fn is_table(&self, header: usize, body: &[Row]) -> bool {
        let row = self.rows[header];
        let is_label = row.filled().any(|(_, cell)| cell.text().trim_end().ends_with([':', '：']));
        match self.filled[header] {
            _ if is_label || body.is_empty() => false,
            1 => body.len() > 20 && stands_out(row, body, self.format),
            // Pairs of a name and a value differ in kind from row to row, which a column does not.
            2 => {
                (body.len() > 1 && stands_out(row, body, self.format))
                    || (body.len() > 40 && is_all_words(row, self.format))
            }
            _ => body.len() > 1 || heads_values(row, body, self.format),
        }
    }
}

/// Fails if a row of units lies under the header, since it would make a new table's numeric columns text. An existing
/// table needs no such check, because it rejects that row.
pub fn refuse_units(header: u64, first: Row, below: &[Row], format: &Format) -> Result<()> {
    let is_wordy =
        || first.filled().all(|(_, cell)| matches!(classify(cell, format), ValueClass::Word | ValueClass::Missing));
    if below.len() < 2
        || !is_wordy()
        || HeaderVotes::count(first, below, format).header < if first.cell(0).is_blank() { 1 } else { 2 }
    {
        return Ok(());
    }
    Err(Kind::Data
        .error(format!("row {} looks like more of the header: {:?}", first.number, shorten(&first.joined(), 80)))
        .remedy(format!("Pass --header {header}..{} to skip it, or --header {header} if it is data.", first.number)))
}

/// In how many columns a row differs from the rows below it, as a header would, and in how many it is like them.
#[derive(Default)]
struct HeaderVotes {
    header: usize,
    data: usize,
}

impl HeaderVotes {
    fn count(row: Row, below: &[Row], format: &Format) -> HeaderVotes {
        let mut votes = HeaderVotes::default();
        for (column, cell) in row.filled() {
            let classes = below.iter().take(20).map(|row| classify(row.cell(column), format));
            let classes: Vec<_> = classes.filter(|class| *class != ValueClass::Missing).collect();
            let share = |class: ValueClass| classes.iter().filter(|other| **other == class).count() * 2;
            let stored_otherwise = cell.kind == CellKind::Text
                && below.first().is_some_and(|row| matches!(row.cell(column).kind, CellKind::Number(_)));
            match classify(cell, format) {
                ValueClass::Missing => {}
                ValueClass::Word => votes.header += usize::from(share(ValueClass::Word) < classes.len()),
                class if share(class) >= classes.len() && !stored_otherwise => votes.data += 1,
                _ => votes.header += usize::from(share(ValueClass::Word) < classes.len()),
            }
        }
        // Consecutive years are a header, as in a pivot table, unless the rows below hold years too.
        let numbers: Vec<i64> = row.filled().filter_map(|(_, cell)| cell.text().trim().parse().ok()).collect();
        let is_year = |number: &i64| (1900..2100).contains(number);
        let counts = numbers.len() > 1
            && numbers.windows(2).all(|pair| pair[1].abs_diff(pair[0]) == 1)
            && numbers.iter().all(is_year);
        let body_has_years = below
            .first()
            .is_some_and(|row| row.cells().any(|cell| cell.text().parse().is_ok_and(|number| is_year(&number))));
        if counts && numbers.len() == votes.data && !body_has_years {
            votes.data = 0;
        }
        votes
    }

    fn says_data(&self) -> bool {
        self.data > self.header
    }
}
