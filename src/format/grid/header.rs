//! Finds the header among the first rows of a CSV file or a sheet.

use super::class::is_placeholder;
use super::layout::GridLayout;
use super::outline::MergedCells;
use super::search::{refuse_units, search, stands_out};
use super::{groups, guards, rivals};
use crate::cast::Cell;
use crate::config::{Delimiter, Format, HeaderRow};
use crate::error::{Kind, Result};
use crate::format::file_schema::unnamed;
use crate::format::names::{self, ExpectedNames};
use crate::format::{Block, HeaderBasis, Row};
use crate::model::text::counted;

/// How many rows the search for the header looks at.
pub const SEARCHED_ROWS: usize = 400;
/// How many rows below the header show what the table is like.
pub const HEAD_ROWS: usize = 100;

/// `head` holds the table's first rows. `delimiter` is `None` for a sheet.
pub fn find_layout(
    head: &Block,
    format: &Format,
    expected: &ExpectedNames,
    delimiter: Option<Delimiter>,
) -> Result<GridLayout> {
    find_merged_layout(head, &MergedCells::default(), format, expected, delimiter)
}

/// Like [`find_layout`], for a sheet whose merged cells are known.
pub fn find_merged_layout(
    head: &Block,
    merged: &MergedCells,
    format: &Format,
    expected: &ExpectedNames,
    delimiter: Option<Delimiter>,
) -> Result<GridLayout> {
    let declared = expected.declared.as_deref();
    let below = |last: u64| head.rows().filter(move |row| row.number > last).take(HEAD_ROWS).collect::<Vec<_>>();
    let header_rows: Vec<_> = match format.header {
        None if let Some(names) = declared => {
            head.rows().take(1).filter(|row| names::are_spelled_by(names, *row)).collect()
        }
        Some(HeaderRow::None) => Vec::new(),
        Some(HeaderRow::Rows(number, last)) => {
            let rows: Vec<_> =
                head.rows().skip_while(|row| row.number < number).take_while(|row| row.number <= last).collect();
            if rows.first().is_none_or(|row| row.number != number) {
                let blank = Kind::Data.error(format!("row {number} is blank, so it is not the header"));
                return Err(blank.remedy("Check --header."));
            }
            rows
        }
        None => {
            let rows: Vec<_> = head.rows().take(SEARCHED_ROWS).collect();
            let range = groups::header_rows(&rows, search(&rows, format, expected)?, merged, format)?;
            let (above, found, body) = (&rows[..range.start], &rows[range.clone()], below(rows[range.start].number));
            if let ([header], [first, below @ ..]) = (found, &body[..])
                && expected.matches(*header) == 0
                && !is_rule(*first, *header)
            {
                rivals::refuse_rival_above(above, *header, &body, format)?;
                rivals::refuse_rival_below(*header, &body, format)?;
                refuse_units(header.number, *first, below, format)?;
            }
            found.to_vec()
        }
    };
    let header = header_rows.first().copied();
    let mut header_row = match format.header {
        Some(HeaderRow::Rows(_, last)) => last,
        _ => header_rows.last().map_or(0, |row| row.number),
    };
    if let Some(rule) =
        head.rows().find(|row| row.number > header_row).filter(|row| header.is_some_and(|header| is_rule(*row, header)))
    {
        header_row = rule.number;
    }
    let rows = below(header_row);

    let first_filled = |row: &Row| row.filled().next().map_or(0, |(column, _)| column);
    let first_column = header.iter().chain(&rows).map(first_filled).min().unwrap_or(0);
    let grouped = groups::names(&header_rows, expected);
    let width = grouped.as_ref().map_or(header.or(rows.first().copied()).map_or(0, Row::width), Vec::len);
    if let Some(names) = declared.filter(|names| names.len() != width) {
        return Err(Kind::Data
            .error(format!("its first row has {}, and the manifest names {}", counted(width, "field"), names.len()))
            .remedy("Check --delimiter and --escape, or say where the header is with --header 1."));
    }
    let shown = |column: usize| match (header, declared) {
        _ if let Some(names) = &grouped => names[column].as_str().into(),
        (Some(row), _) => row.shown(row.cell(column)),
        (None, Some(names)) => names[column].as_str().into(),
        (None, None) => "".into(),
    };
    let basis = match header {
        None => HeaderBasis::Absent,
        Some(_) if format.header.is_some() || declared.is_some() || header_rows.len() > 1 => HeaderBasis::Sure,
        Some(row) if expected.matches(row) * 2 > row.filled().count() || stands_out(row, &rows, format) => {
            HeaderBasis::Sure
        }
        Some(_) => HeaderBasis::Guessed,
    };
    if basis == HeaderBasis::Guessed && delimiter == Some(Delimiter::HIVE) {
        return Err(Kind::Data
            .error("it has Hive's delimiter, and nothing shows whether its first row is a header")
            .remedy("Pass --header none if that row is data, or --header 1 if it is the header."));
    }
    let headers: Vec<_> = (0..width).map(|column| guards::bare_header(&shown(column)).to_string()).collect();
    let named_width = headers.iter().rposition(|header| !header.is_empty()).map_or(width, |last| last + 1);
    // A trailing delimiter is accepted only if every row has it. On one row alone, it shows that a stray delimiter has
    // shifted the fields.
    let trailing = |row: &Row| row.width() == rows[0].width() && row.cells().skip(width).all(Cell::is_blank);
    // Totals and notes at the end need not have it.
    let shorter = rows.iter().rev().take_while(|row| row.width() < rows[0].width()).count();
    let footer = if rows.len() - shorter > 1 { shorter } else { shorter.min(format.footer.map_or(0, usize::from)) };
    let body = &rows[..rows.len() - footer];
    let usual_width = rows
        .first()
        .filter(|first| first.width() >= named_width && body.iter().all(trailing))
        .map_or(width, |first| first.width());
    // The sample may end in the footer, whose cells say nothing of the columns.
    let sample = &rows[..body.len().min(rows.len().saturating_sub(format.footer.map_or(0, usize::from)).max(1))];
    let mut layout = GridLayout {
        header_row,
        header_start: header.map_or(0, |row| row.number),
        guards: guards::find(sample, width),
        names: names::of_headers(&headers),
        first_column,
        delimiter,
        widths: delimiter.map(|_| if usual_width < width { (usual_width, usual_width) } else { (width, usual_width) }),
        padded: (0..width)
            .filter(|column| delimiter.is_some() && shown(*column).len() > shown(*column).trim().len())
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

/// Whether a row only underlines the header with dashes, as sqlcmd does.
fn is_rule(row: Row, header: Row) -> bool {
    let fits_header =
        row.cells().zip(header.cells()).all(|(dashes, name)| dashes.bytes.len() == name.bytes.len().max(2));
    row.cells().all(is_placeholder)
        && row.filled().count() == row.width()
        && (fits_header || row.cells().any(|cell| cell.bytes.trim_ascii().len() > 2))
}
