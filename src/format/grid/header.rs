//! Finds the header among the first rows of a CSV file or a sheet.

use super::class::{ValueClass, classify};
use super::layout::GridLayout;
use crate::cast::{Cell, CellKind};
use crate::config::{Format, HeaderRow};
use crate::error::{Kind, Result};
use crate::format::file_schema::unnamed;
use crate::format::names::{self, ExpectedNames};
use crate::format::{Block, HeaderBasis, Row};
use crate::model::text::{counted, shorten};

/// How many rows the search looks at.
pub const HEAD_ROWS: usize = 100;

/// `head` holds the table's first rows. `delimiter` is `None` for a sheet.
pub fn find_layout(
    head: &Block,
    format: &Format,
    expected: &ExpectedNames,
    delimiter: Option<u8>,
) -> Result<GridLayout> {
    let declared = expected.declared.as_deref();
    let (header, rows): (_, Vec<_>) = match format.header {
        None if let Some(names) = declared => {
            let mut rows = head.rows().take(HEAD_ROWS).peekable();
            (rows.next_if(|row| names::are_spelled_by(names, *row)), rows.collect())
        }
        Some(HeaderRow::None) => (None, head.rows().take(HEAD_ROWS).collect()),
        Some(HeaderRow::Rows(number, last)) => {
            let blank = || {
                Kind::Data.error(format!("row {number} is blank, so it is not the header")).remedy("Check --header.")
            };
            let header = head.rows().find(|row| row.number == number).ok_or_else(blank)?;
            (Some(header), head.rows().filter(|row| row.number > last).take(HEAD_ROWS).collect())
        }
        None => {
            let mut rows: Vec<_> = head.rows().take(HEAD_ROWS).collect();
            let body = rows.split_off(search(&rows, format, expected)? + 1);
            if let (Some(header), [first, below @ ..]) = (rows.last(), &body[..])
                && expected.matches(*header) == 0
            {
                refuse_units(header.number, *first, below, format)?;
            }
            (rows.pop(), body)
        }
    };

    let first_filled = |row: &Row| row.filled().next().map_or(0, |(column, _)| column);
    let first_column = header.iter().chain(&rows).map(first_filled).min().unwrap_or(0);
    let width = header.or(rows.first().copied()).map_or(0, Row::width);
    if let Some(names) = declared.filter(|names| names.len() != width) {
        return Err(Kind::Data
            .error(format!("its first row has {}, and the manifest names {}", counted(width, "field"), names.len()))
            .remedy("Check --delimiter and --escape, or say where the header is with --header 1."));
    }
    let shown = |column: usize| match (header, declared) {
        (Some(row), _) => row.shown(row.cell(column)),
        (None, Some(names)) => names[column].as_str().into(),
        (None, None) => "".into(),
    };
    let basis = match header {
        None => HeaderBasis::Absent,
        Some(_) if format.header.is_some() || declared.is_some() => HeaderBasis::Sure,
        Some(row) if expected.matches(row) * 2 > row.filled().count() || stands_out(row, &rows, format) => {
            HeaderBasis::Sure
        }
        Some(_) => HeaderBasis::Guessed,
    };
    let headers: Vec<_> = (0..width).map(|column| shown(column).trim().to_string()).collect();
    let named_width = headers.iter().rposition(|header| !header.is_empty()).map_or(width, |last| last + 1);
    // A trailing delimiter is accepted only if every row has it. On one row alone, it shows that a stray delimiter has
    // shifted the fields.
    let trailing = |row: &Row| row.width() == rows[0].width() && row.cells().skip(width).all(Cell::is_blank);
    let usual_width = rows
        .first()
        .filter(|first| first.width() >= named_width && rows.iter().all(trailing))
        .map_or(width, |first| first.width());
    let mut layout = GridLayout {
        header_row: if let Some(HeaderRow::Rows(_, last)) = format.header {
            last
        } else {
            header.map_or(0, |row| row.number)
        },
        names: names::of_headers(&headers),
        first_column,
        delimiter,
        widths: delimiter.map(|_| if usual_width < width { (usual_width, usual_width) } else { (width, usual_width) }),
        padded: (0..width)
            .filter(|column| delimiter.is_some() && shown(*column).len() > headers[*column].len())
            .collect(),
        first_column_is_filled: rows.len() > 2
            && rows[..rows.len() - 1].iter().all(|row| first_filled(row) == first_column),
        headers,
        basis,
    };
    if header.is_none() && declared.is_none() {
        layout.names = (0..width)
            .map(|column| (column >= first_column || delimiter.is_some()).then(|| unnamed(column, first_column)))
            .collect();
    }
    Ok(layout)
}

/// Whether a row has only words, and some column below it has values but no words.
fn stands_out(row: Row, below: &[Row], format: &Format) -> bool {
    let is_over_values = |column: usize| {
        let classes = below.iter().take(20).map(|row| classify(row.cell(column), format));
        let mut classes = classes.filter(|class| *class != ValueClass::Missing).peekable();
        classes.peek().is_some() && classes.all(|class| class != ValueClass::Word)
    };
    row.filled().all(|(_, cell)| classify(cell, format) == ValueClass::Word)
        && row.filled().any(|(column, _)| is_over_values(column))
}

/// The index of the header in `rows`, none of which is blank.
fn search(rows: &[Row], format: &Format, expected: &ExpectedNames) -> Result<usize> {
    let filled: Vec<_> = rows.iter().map(|row| row.filled().count()).collect();
    let mut sorted = filled.clone();
    sorted.sort();
    let usual = sorted[sorted.len() * 3 / 4];
    let is_wide = |index: usize| filled[index] * 2 > usual;

    // A row in which most cells are expected names is the header, unless a row as full comes before it.
    let names_columns = |index: &usize| is_wide(*index) && expected.matches(rows[*index]) * 2 > filled[*index];
    if let Some(index) = (0..rows.len().min(30)).find(names_columns) {
        let looks_like_data = |earlier: usize| filled[earlier] >= filled[index] && filled[index] > 2;
        if !(0..index).any(looks_like_data) {
            return Ok(index);
        }
    }

    let is_label = |index: usize| {
        filled[index] <= 2
            && usual > 1
            && rows[index].filled().next().is_some_and(|(_, cell)| cell.text().trim_end().ends_with([':', '：']))
    };
    let mut index = (0..rows.len()).find(|index| is_wide(*index) && !is_label(*index)).unwrap_or(0);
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
    Err(Kind::Data
        .error(format!("row {number} looks like data and not like a header: {:?}", shorten(&rows[index].joined(), 80)))
        .remedy(format!("Pass --header none if the file has no header, or --header {number} if this is it.")))
}

/// Fails if a row of units lies under the header, since it would make a new table's numeric columns text. An existing
/// table needs no such check, because it rejects that row.
fn refuse_units(header: u64, first: Row, below: &[Row], format: &Format) -> Result<()> {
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
