//! Reads the cells of one row of an ODS sheet.

use super::styles::OdsStyles;
use super::{count, parse_count, skip_element};
use crate::cast::{CellKind, parse::number::write_plain_float};
use crate::error::Result;
use crate::format::workbook::blocks::{BlockBuilder, write_iso_moment};
use crate::format::workbook::limits::{cell_too_large, unreadable};
use crate::format::workbook::styles::GENERAL;
use crate::format::workbook::xml::{Xml, push_text};
use crate::format::{MOST_COLUMNS, MOST_ROW_BYTES};
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use std::ops::Range;

/// What an empty cell counts towards the size of a sheet.
const CELL_BYTES: u64 = 4;

/// A row's cells that are not empty. Equal neighbours are held once, as the file has them.
#[derive(Default)]
pub struct OdsRow {
    cells: Vec<OdsCell>,
    text: Vec<u8>,
    /// For each column of the sheet, the format of a number that has no style of its own or of its row.
    pub column_formats: Vec<Option<u16>>,
}

struct OdsCell {
    columns: Range<u32>,
    tag: OdsCellTag,
    text: Range<usize>,
}

/// What a cell's attributes say.
struct OdsCellTag {
    repeats: u32,
    kind: CellKind,
    format: Option<u16>,
    /// How many rows and columns it covers. Both are at least 1.
    span: (u32, u32),
    /// Its formula, if no attribute holds a result for it.
    bare_formula: Option<String>,
}

impl OdsRow {
    /// `format` is that of the row's default style.
    pub fn read(&mut self, xml: &mut Xml, styles: &OdsStyles, format: Option<u16>) -> Result<()> {
        self.cells.clear();
        self.text.clear();
        let (mut column, mut shown) = (0u32, String::new());
        loop {
            let start = self.text.len();
            let mut tag = match xml.next_inside()? {
                Event::Start(cell) => read_attributes(&cell, styles, &mut self.text)?,
                Event::End(_) => return Ok(()),
                _ => continue,
            };
            tag.format = tag.format.or(format);
            if self.text.len() == start {
                let has_paragraph = read_paragraphs(xml, &mut shown)?;
                if let Some(formula) = tag.bare_formula.take().filter(|_| !has_paragraph) {
                    (tag.kind, shown) = (CellKind::Uncalculated, formula);
                }
                self.text.extend_from_slice(shown.as_bytes());
            } else {
                skip_element(xml, |_| {})?;
            }
            let columns = column..column.saturating_add(tag.repeats);
            column = columns.end;
            // A row that is past a limit will be refused, so the rest of it need not be kept.
            let is_past_limits = self.cells.len() > MOST_COLUMNS || start > 2 * MOST_ROW_BYTES;
            if is_past_limits {
                self.text.truncate(start);
            } else if self.text.len() > start || tag.kind == CellKind::Error {
                self.cells.push(OdsCell { columns, tag, text: start..self.text.len() });
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// The column of each cell, with how many rows and columns it covers.
    pub fn spans(&self) -> impl Iterator<Item = (u32, (u32, u32))> {
        let merged = self.cells.iter().filter(|cell| cell.tag.span.0 > 1);
        merged.flat_map(|cell| cell.columns.clone().take(MOST_COLUMNS).map(|column| (column, cell.tag.span)))
    }

    pub fn expanded_size(&self) -> u64 {
        let text = self.cells.iter().map(|cell| cell.columns.len() as u64 * cell.text.len() as u64);
        text.fold(self.cells.last().map_or(0, |last| u64::from(last.columns.end) * CELL_BYTES), u64::saturating_add)
    }

    pub fn put(&self, numbers: Range<u32>, rows: &mut BlockBuilder) -> Result<()> {
        for number in numbers {
            if rows.is_done || self.cells.is_empty() {
                break;
            }
            for cell in &self.cells {
                for column in cell.columns.clone() {
                    let (at, text) = ((number, column), &self.text[cell.text.clone()]);
                    match cell.tag.kind {
                        CellKind::Number(_) => {
                            let format = cell.tag.format.or_else(|| *self.column_formats.get(column as usize)?);
                            rows.put_text(at, CellKind::Number(format.unwrap_or(GENERAL)), text)
                        }
                        CellKind::Uncalculated => rows.put_uncalculated(at, &String::from_utf8_lossy(text)),
                        kind => rows.put_text(at, kind, text),
                    }?;
                }
            }
        }
        Ok(())
    }
}

/// Adds the cell's value to `out` if an attribute holds it.
fn read_attributes(cell: &BytesStart, styles: &OdsStyles, out: &mut Vec<u8>) -> Result<OdsCellTag> {
    let mut tag = OdsCellTag { repeats: 1, kind: CellKind::Text, format: None, span: (1, 1), bare_formula: None };
    let (mut is_error, mut has_value, mut style, mut formula, start) = (false, false, None, None, out.len());
    for attribute in cell.attributes().with_checks(false) {
        let attribute = attribute.map_err(unreadable)?;
        let name = attribute.key.local_name();
        has_value |= name.as_ref().ends_with("value");
        let value = unescape(&attribute.value).map_err(unreadable)?;
        match name.as_ref() {
            "number-columns-repeated" => tag.repeats = parse_count(&value)?,
            "number-rows-spanned" => tag.span.0 = parse_count(&value)?.max(1),
            "number-columns-spanned" => tag.span.1 = parse_count(&value)?.max(1),
            "value-type" => is_error |= value == "error",
            "style-name" => style = Some(attribute.value),
            "formula" => formula = Some(attribute.value),
            _ if out.len() > start => {}
            "value" => {
                tag.kind = CellKind::Number(GENERAL);
                write_plain_float(value.parse().map_err(unreadable)?, out);
            }
            "boolean-value" => {
                out.extend_from_slice(if value.eq_ignore_ascii_case("true") { b"TRUE" } else { b"FALSE" })
            }
            "date-value" | "time-value" if write_iso_moment(&value, out).is_some() => tag.kind = CellKind::Plain,
            "string-value" | "date-value" | "time-value" => out.extend_from_slice(value.as_bytes()),
            _ => {}
        }
    }
    if is_error {
        tag.kind = CellKind::Error;
    } else if let CellKind::Number(_) = tag.kind {
        tag.format = style.map(|style| styles.format_of(&style));
    } else if let Some(formula) = formula.filter(|formula| !has_value && !formula.is_empty()) {
        // A prefix such as `of:` names the formula's syntax.
        let formula = unescape(&formula).map_err(unreadable)?;
        tag.bare_formula = Some(formula[formula.find('=').unwrap_or(0)..].into());
    }
    Ok(tag)
}

/// Replaces the contents of `out` with the text that a cell shows, without its comments and drawings. Returns
/// whether it has a paragraph, even an empty one.
fn read_paragraphs(xml: &mut Xml, out: &mut String) -> Result<bool> {
    let (mut depth, mut has_paragraph) = (0, false);
    out.clear();
    while out.len() <= MOST_ROW_BYTES {
        match xml.next_inside()? {
            Event::Start(element) => {
                match (depth, element.local_name().as_ref()) {
                    (0, "p" | "h") => out.extend(std::mem::replace(&mut has_paragraph, true).then_some('\n')),
                    (0, _) | (_, "annotation") => {
                        skip_element(xml, |_| {})?;
                        continue;
                    }
                    (_, "s") => {
                        let spaces = count(&element, "c")? as usize;
                        out.extend(std::iter::repeat_n(' ', spaces.min(MOST_ROW_BYTES + 1)));
                    }
                    (_, "tab") => out.push('\t'),
                    (_, "line-break") => out.push('\n'),
                    _ => {}
                }
                depth += 1;
            }
            Event::End(_) if depth == 0 => return Ok(has_paragraph),
            Event::End(_) => depth -= 1,
            event if depth > 0 => push_text(&event, out)?,
            _ => {}
        }
    }
    Err(cell_too_large())
}
