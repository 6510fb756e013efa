//! Reads ODS a row at a time. calamine would hold every repeated and empty cell of every sheet in memory.

mod row;
mod styles;

use super::blocks::{BlockBuilder, OnBlock};
use super::limits::{MOST_SHEET_BYTES, too_large, unreadable};
use super::ranges::{CellRange, SheetRanges};
use super::sheets::{SheetInfo, Workbook};
use super::xml::{Package, Xml, attribute};
use crate::error::Result;
use crate::format::MOST_COLUMNS;
use quick_xml::events::{BytesStart, Event};
use row::OdsRow;
use std::collections::HashSet;
use std::ops::Range;
use styles::{DeclaredStyles, OdsStyles};

const CONTENT: &str = "content.xml";

pub struct Ods {
    package: Package,
    sheets: Vec<OdsSheet>,
    styles: OdsStyles,
}

struct OdsSheet {
    info: SheetInfo,
    /// The position in `content.xml` at which its rows start, if it has any.
    start: Option<u64>,
    has_merges: bool,
}

impl Ods {
    pub fn open(mut package: Package) -> Result<Self> {
        if let Some(mut mimetype) = package.open("mimetype")?
            && !matches!(mimetype.next()?, Event::Text(kind) if kind.contains("spreadsheet"))
        {
            return Err(unreadable("it is not a spreadsheet"));
        }
        let mut styles = DeclaredStyles::default();
        for path in ["styles.xml", CONTENT] {
            package.open(path)?.map(|xml| styles.read(xml)).transpose()?;
        }
        let sheets = list_sheets(package.streamed(CONTENT)?)?;
        Ok(Ods { package, sheets, styles: styles.resolve() })
    }

    /// Calls `take` with each row and the numbers, from 0, of the rows that repeat it, until `take` returns false.
    fn each_row(&mut self, name: &str, mut take: impl FnMut(&OdsRow, Range<u32>) -> Result<bool>) -> Result<()> {
        let Some(start) = self.sheets.iter().find(|sheet| sheet.info.name == name).and_then(|sheet| sheet.start) else {
            return Ok(());
        };
        let mut xml = self.package.streamed(CONTENT)?;
        xml.start_at(start)?;
        let (mut row, mut number, mut bytes) = (OdsRow::default(), 0u32, 0u64);
        let default_format = |element: &BytesStart| -> Result<_> {
            Ok(attribute(element, "default-cell-style-name")?.map(|style| self.styles.format_of(&style)))
        };
        loop {
            let (repeats, format) = match xml.next_inside()? {
                Event::Start(element) => match element.local_name().as_ref() {
                    "table-row" => (count(&element, "number-rows-repeated")?, default_format(&element)?),
                    "table-column" => {
                        let end = row
                            .column_formats
                            .len()
                            .saturating_add(count(&element, "number-columns-repeated")? as usize);
                        row.column_formats.resize(end.min(MOST_COLUMNS), default_format(&element)?);
                        continue;
                    }
                    "shapes" => {
                        skip_element(&mut xml, |_| {})?;
                        continue;
                    }
                    _ => continue,
                },
                Event::End(element) if element.local_name().as_ref() == "table" => return Ok(()),
                _ => continue,
            };
            row.read(&mut xml, &self.styles, format)?;
            let numbers = number..number.saturating_add(repeats);
            number = numbers.end;
            bytes = bytes.saturating_add(row.expanded_size().saturating_mul(repeats.into()));
            if bytes > MOST_SHEET_BYTES || (number == u32::MAX && !row.is_empty()) {
                return Err(too_large(&format!("sheet {name}, with its repeats written out,"), MOST_SHEET_BYTES));
            }
            if !take(&row, numbers)? {
                return Ok(());
            }
        }
    }
}

/// Lists the sheets. This reads all of `content.xml`, and so also verifies its checksum.
fn list_sheets(mut xml: Xml) -> Result<Vec<OdsSheet>> {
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
                    let (start, mut has_merges) = (xml.position(), false);
                    skip_element(&mut xml, |inner| has_merges |= inner.attributes_raw().contains("rows-spanned"))?;
                    let start = (xml.position() > start).then_some(start);
                    // A table without a name is the cached result of a link.
                    sheets.extend(name.map(|name| OdsSheet { info: SheetInfo { name, is_shown }, start, has_merges }));
                }
                _ => {}
            },
            Event::Eof => return Ok(sheets),
            _ => {}
        }
    }
}

/// Passes over the rest of the element that has just started, and shows `look` each element inside it.
fn skip_element(xml: &mut Xml, mut look: impl FnMut(&BytesStart)) -> Result<()> {
    let mut depth = 1;
    while depth > 0 {
        match xml.next_inside()? {
            Event::Start(element) => {
                look(&element);
                depth += 1;
            }
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    Ok(())
}

impl Workbook for Ods {
    fn sheets(&self) -> Vec<SheetInfo> {
        self.sheets.iter().map(|sheet| sheet.info.clone()).collect()
    }

    fn ranges(&mut self, name: &str) -> Result<SheetRanges> {
        let mut ranges = SheetRanges::default();
        if self.sheets.iter().any(|sheet| sheet.info.name == name && sheet.has_merges) {
            self.each_row(name, |row, numbers| {
                for (column, (rows, columns)) in row.spans() {
                    let last = (numbers.start.saturating_add(rows - 1), column.saturating_add(columns - 1));
                    ranges.add_merge(CellRange { first: (numbers.start, column), last })?;
                }
                Ok(true)
            })?;
        }
        Ok(ranges)
    }

    fn read_sheet(&mut self, name: &str, take: OnBlock) -> Result<()> {
        let mut rows = BlockBuilder::new(self.styles.formats.clone(), take);
        self.each_row(name, |row, numbers| row.put(numbers, &mut rows).map(|()| !rows.is_done))?;
        rows.finish()
    }
}

/// Reads an attribute that holds a count, which is 1 if the attribute is absent.
fn count(element: &BytesStart, name: &str) -> Result<u32> {
    attribute(element, name)?.map_or(Ok(1), |count| parse_count(&count))
}

fn parse_count(text: &str) -> Result<u32> {
    text.trim().parse().map_err(|_| unreadable(format!("{text} is not a count")))
}
