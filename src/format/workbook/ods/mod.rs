//! Reads ODS a row at a time. calamine would hold every repeated and empty cell of every sheet in memory.

use super::blocks::{BlockBuilder, OnBlock};
use super::limits::{MOST_SHEET_BYTES, cell_too_large, too_large, unreadable};
use super::sheets::{SheetInfo, Workbook};
use super::xml::{Package, Xml, attribute, push_text};
use crate::cast::{CellKind, parse::number::write_plain_float};
use crate::error::Result;
use crate::format::{MOST_COLUMNS, MOST_ROW_BYTES, archive::Archive};
use crate::model::calendar;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use std::collections::HashSet;
use std::ops::Range;

const CONTENT: &str = "content.xml";
/// What an empty cell counts towards the size of a sheet.
const CELL_BYTES: u64 = 4;

pub struct Ods {
    package: Package,
    /// Each sheet, with the position in `content.xml` at which its rows start, if it has any.
    sheets: Vec<(SheetInfo, Option<u64>)>,
}

impl Ods {
    pub fn open(archive: Archive) -> Result<Self> {
        let mut package = Package::new(archive);
        let is_spreadsheet = package
            .required("mimetype")?
            .next()
            .map(|event| matches!(event, Event::Text(kind) if kind.contains("spreadsheet")))?;
        if !is_spreadsheet {
            return Err(unreadable("it is not a spreadsheet"));
        }
        let sheets = list_sheets(package.streamed(CONTENT)?)?;
        if sheets.is_empty() { Err(unreadable("it has no sheet")) } else { Ok(Ods { package, sheets }) }
    }
}

/// Lists the sheets. This reads all of `content.xml`, and so also verifies its checksum.
fn list_sheets(mut xml: Xml) -> Result<Vec<(SheetInfo, Option<u64>)>> {
    let (mut sheets, mut hidden_styles, mut style) = (Vec::new(), HashSet::new(), String::new());
    loop {
        match xml.next()? {
            Event::Start(element) => match element.local_name().as_ref() {
                "style" => style = attribute(&element, "name")?.unwrap_or_default().into_owned(),
                "table-properties" if attribute(&element, "display")?.as_deref() == Some("false") => {
                    hidden_styles.insert(style.clone());
                }
                "table" => {
                    let name = attribute(&element, "name")?.map(String::from);
                    let is_shown =
                        attribute(&element, "style-name")?.is_none_or(|style| !hidden_styles.contains(&*style));
                    let start = xml.position();
                    skip_element(&mut xml)?;
                    let rows = (xml.position() > start).then_some(start);
                    // A table without a name is the cached result of a link.
                    sheets.extend(name.map(|name| (SheetInfo { name, is_shown }, rows)));
                }
                _ => {}
            },
            Event::Eof => return Ok(sheets),
            _ => {}
        }
    }
}

/// Passes over the rest of the element that has just started.
fn skip_element(xml: &mut Xml) -> Result<()> {
    let mut depth = 1;
    while depth > 0 {
        match xml.next_inside()? {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    Ok(())
}

impl Workbook for Ods {
    fn sheets(&self) -> Vec<SheetInfo> {
        self.sheets.iter().map(|(sheet, _)| sheet.clone()).collect()
    }

    fn read_sheet(&mut self, name: &str, take: OnBlock) -> Result<()> {
        let mut rows = BlockBuilder::new(Default::default(), take);
        let Some((_, Some(start))) = self.sheets.iter().find(|(sheet, _)| sheet.name == name) else {
            return rows.finish();
        };
        let mut xml = self.package.streamed(CONTENT)?;
        xml.start_at(*start)?;
        let (mut row, mut number, mut bytes) = (OdsRow::default(), 0u32, 0u64);
        while !rows.is_done {
            let repeats = match xml.next_inside()? {
                Event::Start(element) => match element.local_name().as_ref() {
                    "table-row" => count(&element, "number-rows-repeated")?,
                    "shapes" => {
                        skip_element(&mut xml)?;
                        continue;
                    }
                    _ => continue,
                },
                Event::End(element) if element.local_name().as_ref() == "table" => break,
                _ => continue,
            };
            row.read(&mut xml)?;
            let numbers = number..number.saturating_add(repeats);
            number = numbers.end;
            bytes = bytes.saturating_add(row.expanded_size().saturating_mul(repeats.into()));
            if bytes > MOST_SHEET_BYTES || (number == u32::MAX && !row.cells.is_empty()) {
                return Err(too_large(&format!("sheet {name}, with its repeats written out,"), MOST_SHEET_BYTES));
            }
            row.put(numbers, &mut rows)?;
        }
        rows.finish()
    }
}

/// A row's cells that are not empty. Equal neighbours are held once, as the file has them.
#[derive(Default)]
struct OdsRow {
    cells: Vec<OdsCell>,
    text: Vec<u8>,
}

struct OdsCell {
    columns: Range<u32>,
    kind: CellKind,
    text: Range<usize>,
}

impl OdsRow {
    fn read(&mut self, xml: &mut Xml) -> Result<()> {
        self.cells.clear();
        self.text.clear();
        let (mut column, mut shown) = (0u32, String::new());
        loop {
            let start = self.text.len();
            let (repeats, kind) = match xml.next_inside()? {
                Event::Start(cell) => read_attributes(&cell, &mut self.text)?,
                Event::End(_) => return Ok(()),
                _ => continue,
            };
            if self.text.len() == start {
                read_paragraphs(xml, &mut shown)?;
                self.text.extend_from_slice(shown.as_bytes());
            } else {
                skip_element(xml)?;
            }
            let columns = column..column.saturating_add(repeats);
            column = columns.end;
            // A row that is past a limit will be refused, so the rest of it need not be kept.
            let is_past_limits = self.cells.len() > MOST_COLUMNS || start > 2 * MOST_ROW_BYTES;
            if is_past_limits {
                self.text.truncate(start);
            } else if self.text.len() > start || kind == CellKind::Error {
                self.cells.push(OdsCell { columns, kind, text: start..self.text.len() });
            }
        }
    }

    fn expanded_size(&self) -> u64 {
        let text = self.cells.iter().map(|cell| cell.columns.len() as u64 * cell.text.len() as u64);
        text.fold(self.cells.last().map_or(0, |last| u64::from(last.columns.end) * CELL_BYTES), u64::saturating_add)
    }

    fn put(&self, numbers: Range<u32>, rows: &mut BlockBuilder) -> Result<()> {
        for number in numbers {
            if rows.is_done || self.cells.is_empty() {
                break;
            }
            for cell in &self.cells {
                for column in cell.columns.clone() {
                    rows.put_text((number, column), cell.kind, &self.text[cell.text.clone()])?;
                }
            }
        }
        Ok(())
    }
}

/// Returns how often a cell repeats, and its kind. Adds its value to `out` if an attribute holds it.
fn read_attributes(cell: &BytesStart, out: &mut Vec<u8>) -> Result<(u32, CellKind)> {
    let (mut repeats, mut kind, mut is_error, start) = (1, CellKind::Text, false, out.len());
    for attribute in cell.attributes().with_checks(false) {
        let attribute = attribute.map_err(unreadable)?;
        let value = unescape(&attribute.value).map_err(unreadable)?;
        match attribute.key.local_name().as_ref() {
            "number-columns-repeated" => repeats = parse_count(&value)?,
            "value-type" => is_error |= value == "error",
            _ if out.len() > start => {}
            "value" => {
                kind = CellKind::Number(0);
                write_plain_float(value.parse().map_err(unreadable)?, out);
            }
            "boolean-value" => {
                out.extend_from_slice(if value.eq_ignore_ascii_case("true") { b"TRUE" } else { b"FALSE" })
            }
            "time-value" if let Ok(length) = value.parse::<jiff::SignedDuration>() => {
                calendar::write_time(length.as_micros() as i64, out)
            }
            "string-value" | "date-value" | "time-value" => out.extend_from_slice(value.as_bytes()),
            _ => {}
        }
    }
    Ok((repeats, if is_error { CellKind::Error } else { kind }))
}

/// Replaces the contents of `out` with the text that a cell shows, without its comments and drawings.
fn read_paragraphs(xml: &mut Xml, out: &mut String) -> Result<()> {
    let (mut depth, mut has_paragraph) = (0, false);
    out.clear();
    while out.len() <= MOST_ROW_BYTES {
        match xml.next_inside()? {
            Event::Start(element) => {
                match (depth, element.local_name().as_ref()) {
                    (0, "p" | "h") => out.extend(std::mem::replace(&mut has_paragraph, true).then_some('\n')),
                    (0, _) | (_, "annotation") => {
                        skip_element(xml)?;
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
            Event::End(_) if depth == 0 => return Ok(()),
            Event::End(_) => depth -= 1,
            event if depth > 0 => push_text(&event, out)?,
            _ => {}
        }
    }
    Err(cell_too_large())
}

/// Reads an attribute that holds a count, which is 1 if the attribute is absent.
fn count(element: &BytesStart, name: &str) -> Result<u32> {
    attribute(element, name)?.map_or(Ok(1), |count| parse_count(&count))
}

fn parse_count(text: &str) -> Result<u32> {
    text.trim().parse().map_err(|_| unreadable(format!("{text} is not a count")))
}
