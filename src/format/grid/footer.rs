//! Notices a row of totals at a table's end, which must not be loaded as data.

use super::class::{ValueClass, classify};
use super::layout::GridLayout;
use crate::config::Format;
use crate::error::{Error, Kind, Result};
use crate::format::{Block, Row};
use crate::model::text::shorten;

/// How many of the last rows are searched, since a total may have a note or two under it.
pub const ROWS_SEARCHED_FOR_TOTAL: usize = 3;

/// Fails if the table seems to end with a total, so that the user can say whether it is one.
pub fn refuse_total(last_rows: &Block, layout: &GridLayout, format: &Format) -> Result<()> {
    for (rows_below, row) in last_rows.rows().rev().take(ROWS_SEARCHED_FOR_TOTAL).enumerate() {
        if is_total(row, layout, format, rows_below == 0) {
            return Err(ask_for_footer(row, rows_below + 1));
        }
        // A note fills one cell. A fuller row is data, and no total stands above data.
        if row.filled().count() > 1 {
            break;
        }
    }
    Ok(())
}

/// Whether a row is numbers with a label such as "Total", or is a last row of sums with no label.
fn is_total(row: Row, layout: &GridLayout, format: &Format, is_last: bool) -> bool {
    const LABELS: [&str; 17] = [
        "total",
        "totals",
        "grand total",
        "subtotal",
        "sub total",
        "sum",
        "summe",
        "gesamt",
        "gesamtergebnis",
        "totale",
        "合计",
        "总计",
        "小计",
        "汇总",
        "合計",
        "總計",
        "итого",
    ];
    let is_label = |text: &str| {
        let text = text.trim().trim_end_matches([':', '：']).to_lowercase();
        LABELS.iter().any(|label| {
            text.strip_prefix(label)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '：']) || rest.starts_with(" ("))
        })
    };
    let mut words = row.filled().filter(|(_, cell)| {
        !matches!(classify(*cell, format), ValueClass::Number | ValueClass::Missing) && cell.text().trim() != "-"
    });
    match (words.next(), words.next()) {
        (Some((_, word)), None) => is_label(word.text()) && layout.headers.len() > 1,
        // Sums with no label leave the first column, and most others, empty.
        (None, _) => {
            is_last
                && layout.first_column_is_filled
                && row.cell(layout.first_column).is_blank()
                && row.filled().next().is_some()
                && row.filled().count() + 1 < layout.names.iter().flatten().count()
        }
        _ => false,
    }
}

fn ask_for_footer(row: Row, rows_from_end: usize) -> Error {
    Kind::Data
        .error(format!("row {} looks like a total and not like data: {:?}", row.number, shorten(&row.joined(), 80)))
        .remedy(format!("Pass --footer {rows_from_end} to leave it out, or --footer 0 if it is data."))
}
