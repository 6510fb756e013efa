//! Reads a worksheet's cells.
//!
//! There are two parsers. quick-xml reads any cell, and `plain_cell` reads only the forms that most programs write.
//! The second is kept because it halves the time of an XLSX import.

use super::strings::{plain_run, plain_text, push_unescaped, read_rich};
use crate::cast::CellKind;
use crate::cast::parse::number::{split_plain, without_trailing_zeros};
use crate::error::{Error, Result};
use crate::format::workbook::blocks::{BlockBuilder, CellAddress};
use crate::format::workbook::formulas::{FormulaResults, Vouching};
use crate::format::workbook::limits::unreadable;
use crate::format::workbook::ranges::CellRange;
use crate::format::workbook::shared_strings::SharedStrings;
use crate::format::workbook::styles::Styles;
use crate::format::workbook::xml::{Package, Xml, attribute};
use quick_xml::events::{BytesStart, Event};
use std::ops::ControlFlow;

/// The parts of a workbook that its cells refer to.
pub struct Lookups {
    pub strings: SharedStrings,
    pub styles: Styles,
    pub vouching: Vouching,
}

/// A cell's `t` attribute.
#[derive(Clone, Copy, PartialEq)]
enum XlsxCellType {
    /// The value is a number, or text if it does not parse as one.
    Unstated,
    Number,
    Shared,
    Inline,
    /// A formula's result.
    Text,
    /// A date or time in ISO 8601, as Strict XLSX has them.
    Date,
    Bool,
    Error,
    Unknown,
}

impl XlsxCellType {
    #[inline(always)]
    fn named(name: &[u8]) -> XlsxCellType {
        match name {
            b"n" => XlsxCellType::Number,
            b"s" => XlsxCellType::Shared,
            b"inlineStr" | b"is" => XlsxCellType::Inline,
            b"str" => XlsxCellType::Text,
            b"d" => XlsxCellType::Date,
            b"b" => XlsxCellType::Bool,
            b"e" => XlsxCellType::Error,
            _ => XlsxCellType::Unknown,
        }
    }
}

/// The attributes of a `<c>` element.
#[derive(Clone, Copy)]
struct CellTag {
    position: CellAddress,
    style: Option<usize>,
    kind: XlsxCellType,
}

struct SheetParser<'a, 'b> {
    lookups: &'a Lookups,
    rows: BlockBuilder<'b>,
    /// The address of the next cell, for one that does not state its own.
    next: CellAddress,
    results: FormulaResults,
}

/// What a `<c>` element holds.
#[derive(Default)]
struct CellContent {
    /// For a formula, this is the result that was saved with it.
    value: String,
    has_value: bool,
    /// It is empty in a cell that shares another's formula.
    formula: String,
    has_formula: bool,
}

/// Returns whether merged ranges follow the cells.
pub fn read(package: &mut Package, path: &str, lookups: &Lookups, rows: BlockBuilder) -> Result<bool> {
    let (mut sheet, mut content) = (SheetParser::new(lookups, rows), CellContent::default());
    let mut xml = open_at_cells(package, path)?;
    if let Some(doubtful) = sheet.read_cells(&mut xml, &mut content, true)? {
        let position = xml.position();
        drop(xml);
        sheet.results = survey_results(package, path, lookups)?;
        sheet.put_formula(doubtful, &content)?;
        xml = package.streamed(path)?;
        xml.start_at(position)?;
        sheet.read_cells(&mut xml, &mut content, false)?;
    }
    let has_merges = !sheet.rows.is_done && xml.skip_to_tag("mergeCells")?;
    if !sheet.rows.is_done {
        xml.finish()?;
    }
    sheet.rows.finish().map(|()| has_merges)
}

fn open_at_cells<'a>(package: &'a mut Package, path: &str) -> Result<Xml<'a>> {
    let mut xml = package.streamed(path)?;
    while !matches!(xml.next_inside()?, Event::Start(start) if start.local_name().as_ref() == "sheetData") {}
    Ok(xml)
}

/// Reads the whole sheet, only to learn which of its formulas have results.
fn survey_results(package: &mut Package, path: &str, lookups: &Lookups) -> Result<FormulaResults> {
    let mut discard = |_: &mut _| Ok(ControlFlow::Continue(()));
    let mut sheet = SheetParser::new(lookups, BlockBuilder::new(Default::default(), &mut discard));
    sheet.read_cells(&mut open_at_cells(package, path)?, &mut CellContent::default(), false)?;
    Ok(sheet.results)
}

impl CellContent {
    /// Reads up to the cell's end.
    fn read(&mut self, xml: &mut Xml, cell: &mut CellTag) -> Result<()> {
        self.value.clear();
        self.formula.clear();
        (self.has_value, self.has_formula) = (false, false);
        loop {
            match xml.next_inside()? {
                Event::Start(start) if start.local_name().as_ref() == "is" => {
                    (cell.kind, self.has_value) = (XlsxCellType::Inline, true);
                    read_rich(xml, "is", &mut self.value)?;
                }
                Event::Start(start) if start.local_name().as_ref() == "v" && cell.kind != XlsxCellType::Inline => {
                    xml.text(&mut self.value)?;
                    if cell.kind == XlsxCellType::Text {
                        push_unescaped(&std::mem::take(&mut self.value), &mut self.value);
                    }
                    // Only a text may be empty.
                    self.has_value = cell.kind == XlsxCellType::Text || !self.value.is_empty();
                }
                Event::Start(start) if start.local_name().as_ref() == "f" => {
                    let is_shared = attribute(&start, "t")?.is_some();
                    xml.text(&mut self.formula)?;
                    self.has_formula = is_shared || !self.formula.is_empty();
                }
                Event::End(end) if end.local_name().as_ref() == "c" => return Ok(()),
                _ => {}
            }
        }
    }

    fn may_be_placeholder(&self, cell: CellTag) -> bool {
        match cell.kind {
            XlsxCellType::Unstated | XlsxCellType::Number => matches!(&*self.value, "0" | "0.0") && self.formula != "0",
            _ => self.value.is_empty(),
        }
    }
}

/// Reads a range such as `A2:B7`.
pub fn parse_range(text: &str) -> Option<CellRange> {
    let text = text.replace('$', "");
    let (first, rest) = leading_position(text.as_bytes())?;
    Some(CellRange { first, last: whole(leading_position(rest.strip_prefix(b":")?))? })
}

/// Reads a cell without the XML parser, if it has no attributes but `r`, `s` and `t`, in that order, and its value
/// needs no unescaping. Returns its attributes, its value, and the bytes after it.
#[inline(always)]
fn plain_cell(bytes: &[u8], position: CellAddress) -> Option<(CellTag, &[u8], &[u8])> {
    let (mut cell, mut rest) =
        (CellTag { position, style: None, kind: XlsxCellType::Unstated }, bytes.strip_prefix(b"<c")?);
    if let Some(reference) = rest.strip_prefix(b" r=\"") {
        (cell.position, rest) = leading_position(reference)?;
        rest = rest.strip_prefix(b"\"")?;
    }
    if let Some(style) = rest.strip_prefix(b" s=\"") {
        let (style, after) = leading_number(style)?;
        (cell.style, rest) = (Some(style as usize), after.strip_prefix(b"\"")?);
    }
    if let Some(kind) = rest.strip_prefix(b" t=\"") {
        let (name, after) = kind.split_at(kind.iter().position(|byte| *byte == b'"')?);
        (cell.kind, rest) = (XlsxCellType::named(name), &after[1..]);
    }
    if let Some(rest) = rest.strip_prefix(b"/>") {
        return Some((cell, b"", rest));
    }
    if cell.kind == XlsxCellType::Inline {
        let (text, rest) = plain_run(rest.strip_prefix(b"><is>")?)?;
        return Some((cell, text.as_bytes(), rest.strip_prefix(b"</is></c>")?));
    }
    let rest = rest.strip_prefix(b"><v>")?;
    let (value, rest) = match cell.kind {
        XlsxCellType::Text => plain_text(rest).map(|(text, rest)| (text.as_bytes(), rest))?,
        _ => rest.split_at(rest.iter().position(|byte| !matches!(byte, b'-'..=b'9' | b'E' | b'e' | b'+'))?),
    };
    Some((cell, value, rest.strip_prefix(b"</v></c>")?))
}

#[inline(always)]
fn leading_number(mut bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (mut number, length) = (0u64, bytes.len());
    while let [digit @ b'0'..=b'9', rest @ ..] = bytes {
        (number, bytes) = (number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')), rest);
    }
    (1..=10).contains(&(length - bytes.len())).then_some((number.try_into().ok()?, bytes))
}

/// Reads an address such as `AB12`, and returns it with the bytes after it.
#[inline(always)]
fn leading_position(mut bytes: &[u8]) -> Option<(CellAddress, &[u8])> {
    let mut column = 0u32;
    while let [letter @ (b'A'..=b'Z' | b'a'..=b'z'), rest @ ..] = bytes {
        (column, bytes) = (column.checked_mul(26)?.checked_add(u32::from(letter & 31))?, rest);
    }
    let (row, rest) = leading_number(bytes)?;
    Some(((row.checked_sub(1)?, column.checked_sub(1)?), rest))
}

#[inline(always)]
fn whole<T>(leading: Option<(T, &[u8])>) -> Option<T> {
    leading.filter(|(_, rest)| rest.is_empty()).map(|(value, _)| value)
}

#[cold]
fn invalid((row, column): CellAddress, what: &str, value: &[u8]) -> Error {
    let (row, column, value) = (u64::from(row) + 1, u64::from(column) + 1, String::from_utf8_lossy(value));
    unreadable(format!("row {row}, column {column}: {:?} is not {what}", crate::model::text::shorten(&value, 80)))
}

impl<'a, 'b> SheetParser<'a, 'b> {
    fn new(lookups: &'a Lookups, rows: BlockBuilder<'b>) -> Self {
        SheetParser { lookups, rows, next: (0, 0), results: FormulaResults::new(lookups.vouching) }
    }

    /// Reads to the end of the cells. With `pauses`, it stops after a formula whose result may be a placeholder unless
    /// a later formula vouches for it, and returns that cell without adding it.
    fn read_cells(&mut self, xml: &mut Xml, content: &mut CellContent, pauses: bool) -> Result<Option<CellTag>> {
        while !self.rows.is_done {
            match xml.next_inside()? {
                Event::Start(start) if start.local_name().as_ref() == "row" => {
                    if let Some(number) = attribute(&start, "r")? {
                        let row = leading_number(number.as_bytes()).and_then(|(row, _)| row.checked_sub(1));
                        self.next.0 = row.ok_or_else(|| unreadable(format!("{number:?} is not a row's number")))?;
                    }
                }
                Event::Start(start) if start.local_name().as_ref() == "c" => {
                    let mut cell = self.cell(&start)?;
                    content.read(xml, &mut cell)?;
                    match content.has_formula {
                        true if pauses && content.has_value && self.doubts(cell, content) => return Ok(Some(cell)),
                        true => self.put_formula(cell, content)?,
                        false => self.put(cell, content.value.as_bytes())?,
                    }
                }
                Event::End(end) if end.local_name().as_ref() == "row" => {
                    self.next = (self.next.0.saturating_add(1), 0);
                    continue;
                }
                Event::End(end) if end.local_name().as_ref() == "sheetData" => break,
                _ => continue,
            }
            xml.shortcut(|rest| {
                while let Some((cell, value, after)) = plain_cell(rest, self.next) {
                    self.put(cell, value)?;
                    *rest = after;
                }
                Ok(())
            })?;
        }
        Ok(None)
    }

    fn doubts(&self, cell: CellTag, content: &CellContent) -> bool {
        content.may_be_placeholder(cell) && !self.results.believes(cell.position.1)
    }

    fn put_formula(&mut self, cell: CellTag, content: &CellContent) -> Result<()> {
        if !content.has_value || self.doubts(cell, content) {
            self.next.1 = cell.position.1.saturating_add(1);
            return self.rows.put_uncalculated(cell.position, &content.formula);
        }
        if !content.may_be_placeholder(cell) {
            self.results.add_calculated(cell.position.1);
        }
        self.put(cell, content.value.as_bytes())
    }

    fn cell(&self, start: &BytesStart) -> Result<CellTag> {
        let mut cell = CellTag { position: self.next, style: None, kind: XlsxCellType::Unstated };
        for attribute in start.attributes().with_checks(false) {
            let attribute = attribute.map_err(unreadable)?;
            let (value, at) = (attribute.value.as_bytes(), cell.position);
            match attribute.key.as_ref() {
                "r" => cell.position = whole(leading_position(value)).ok_or_else(|| invalid(at, "a place", value))?,
                "s" => cell.style = attribute.value.parse().ok(),
                "t" => cell.kind = XlsxCellType::named(value),
                _ => {}
            }
        }
        Ok(cell)
    }

    #[inline(always)]
    fn put(&mut self, cell: CellTag, value: &[u8]) -> Result<()> {
        let at = cell.position;
        self.next.1 = at.1.saturating_add(1);
        match cell.kind {
            _ if value.is_empty() => Ok(()),
            XlsxCellType::Unstated | XlsxCellType::Number => self.put_number(cell, value),
            XlsxCellType::Shared => {
                let index = whole(leading_number(value.trim_ascii()));
                let text = index.and_then(|index| self.lookups.strings.get(index as usize));
                self.rows.put_text(at, CellKind::Text, text.ok_or_else(|| invalid(at, "a shared string", value))?)
            }
            XlsxCellType::Inline | XlsxCellType::Text => self.rows.put_text(at, CellKind::Text, value),
            XlsxCellType::Date => self.rows.put_iso_moment(at, &String::from_utf8_lossy(value)),
            XlsxCellType::Unknown => Err(invalid(at, "of a known type", value)),
            XlsxCellType::Error => self.rows.put_text(at, CellKind::Error, value),
            XlsxCellType::Bool => match value.trim_ascii() {
                b"" => Ok(()),
                word if word == b"0" || word.eq_ignore_ascii_case(b"false") => self.rows.put_bool(at, false),
                word if word == b"1" || word.eq_ignore_ascii_case(b"true") => self.rows.put_bool(at, true),
                _ => Err(invalid(at, "true or false", value)),
            },
        }
    }

    #[inline(always)]
    fn put_number(&mut self, CellTag { position, style, kind }: CellTag, value: &[u8]) -> Result<()> {
        let (format, has_moments) = self.lookups.styles.get(style);
        if !has_moments && let Some(digits) = exact_digits(value) {
            return self.rows.put_text(position, CellKind::Number(format), digits);
        }
        match fast_float2::parse(value.trim_ascii()) {
            Ok(number) => self.lookups.styles.put_number(&mut self.rows, position, style, number),
            Err(_) if kind == XlsxCellType::Unstated => self.rows.put_text(position, CellKind::Text, value),
            Err(_) => Err(invalid(position, "a number", value)),
        }
    }
}

/// The digits without trailing zeros, if the number is whole or is too short to have a double's noise.
#[inline(always)]
fn exact_digits(value: &[u8]) -> Option<&[u8]> {
    let (_, decimals) = split_plain(value).filter(|_| !value.starts_with(b"-0"))?;
    match without_trailing_zeros(decimals).len() {
        0 => Some(&value[..value.len() - decimals.len() - usize::from(!decimals.is_empty())]),
        kept => (value.len() < 16).then(|| &value[..value.len() - decimals.len() + kept]),
    }
}
