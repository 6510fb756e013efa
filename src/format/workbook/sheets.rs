//! What every kind of workbook offers, and the choice of the sheets to read from it.

use super::blocks::OnBlock;
use super::ranges::SheetRanges;
use crate::error::{Kind, Result};
use crate::format::grid::find_layout;
use crate::format::{ReadOptions, ReadOutput};
use crate::model::text::listed;
use std::ops::ControlFlow;

pub trait Workbook {
    fn sheets(&self) -> Vec<SheetInfo>;
    fn ranges(&mut self, name: &str) -> Result<SheetRanges>;
    /// Hands over the sheet's rows a block at a time, until `take` returns `Break`.
    fn read_sheet(&mut self, name: &str, take: OnBlock) -> Result<()>;
}

#[derive(Clone)]
pub struct SheetInfo {
    pub name: String,
    /// It is not hidden, and is not a chart.
    pub is_shown: bool,
}

/// What the first block of a sheet shows. A blank sheet has no preview.
struct SheetPreview {
    name: String,
    headers: Vec<String>,
    has_rows: bool,
}

/// The sheets that the job names, or else the first that holds a table. Fails if another sheet seems to continue that
/// table, or looks more like one.
pub fn choose_sheets(book: &mut dyn Workbook, options: &ReadOptions, output: &mut ReadOutput) -> Result<Vec<String>> {
    let all: Vec<_> = book.sheets().into_iter().map(|sheet| sheet.name).collect();
    let visible: Vec<_> = book.sheets().into_iter().filter(|sheet| sheet.is_shown).map(|sheet| sheet.name).collect();
    match options.format.sheet.as_deref() {
        Some("*") => return Ok(visible),
        Some(wanted) => {
            let by_name = all.iter().find(|name| name.trim().to_lowercase() == wanted.trim().to_lowercase());
            let sheet = by_name.or_else(|| all.get(wanted.parse::<usize>().ok()?.checked_sub(1)?));
            let missing = || {
                Kind::Data
                    .error(format!("there is no sheet {wanted}, only {}", listed(&all)))
                    .remedy("Choose one with --sheet.")
            };
            return Ok(vec![sheet.ok_or_else(missing)?.clone()]);
        }
        None if visible.len() < 2 => return Ok(visible),
        None => {}
    }

    let mut previews = Vec::new();
    for name in visible {
        book.read_sheet(&name, &mut |block| {
            if !block.is_empty() {
                let layout = find_layout(block, options.format, &options.expected, None).ok();
                let has_rows =
                    layout.as_ref().is_none_or(|layout| block.row(block.len() - 1).number > layout.header_row);
                let headers = layout.into_iter().flat_map(|layout| layout.names).flatten().collect();
                previews.push(SheetPreview { name: name.clone(), headers, has_rows });
            }
            Ok(ControlFlow::Break(()))
        })?;
    }
    // An empty export has only a header, and must still be chosen before a sheet of notes.
    let widest = previews.iter().map(|preview| preview.headers.len()).max().unwrap_or(0);
    let Some(first) = previews.iter().position(|preview| preview.has_rows || preview.headers.len() == widest) else {
        return Ok(vec![]);
    };
    let first = previews.remove(first);
    let ask = |problem: String| {
        Err(Kind::Data.error(problem).remedy("Choose one with --sheet NAME, or read all with --sheet '*'."))
    };
    let has_same_headers = |other: &SheetPreview| {
        other.headers.len() == first.headers.len() && other.headers.iter().all(|name| first.headers.contains(name))
    };
    let mut others = previews.iter().filter(|other| other.has_rows);
    if let Some(twin) = others.clone().find(|other| {
        has_same_headers(other)
            || other.headers.is_empty() && first.headers.len() > 1 && is_continuation(&other.name, &first.name)
    }) {
        return ask(format!("the sheets {} and {} look like one table", first.name, twin.name));
    }
    if let Some(table) = others.find(|other| !first.has_rows || (first.headers.len() == 1 && other.headers.len() > 1)) {
        return ask(format!("the sheet {} comes first, but {} looks more like a table", first.name, table.name));
    }
    if !previews.is_empty() {
        output.note(format!(
            "read the sheet {}, and not {}",
            first.name,
            listed(previews.iter().map(|preview| &preview.name))
        ));
    }
    Ok(vec![first.name])
}

/// Whether a sheet is named like `orders_2` or `orders (2)` after `orders`. Long exports go on in such sheets, at times
/// with no header.
fn is_continuation(sheet: &str, first: &str) -> bool {
    sheet.starts_with(first) && sheet.ends_with(|c: char| c.is_ascii_digit() || c == ')')
}
