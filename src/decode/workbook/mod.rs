//! Workbooks: their limits, and which sheets to read.

mod format;
mod ods;
mod others;
mod rows;
mod xlsx;
mod xml;

pub use format::NumberFormat;

use super::{MOST_ROW_BYTES, body::Body, container::damaged_zip, header};
use crate::error::{Error, Kind, Result};
use crate::model::text::{grouped, listed};
use calamine::{Reader, Sheets, Xls, XlsError, XlsOptions, Xlsb};
use ods::Ods;
use std::io::{BufReader, Read, Seek};
use std::{
    fs::File,
    ops::{ControlFlow, RangeInclusive},
};
use xlsx::Xlsx;

pub type Archive = zip::ZipArchive<BufReader<File>>;

trait Workbook {
    fn sheets(&self) -> Vec<Sheet>;
    /// Hands over the sheet's rows a block at a time, until `take` has seen enough.
    fn read_sheet(&mut self, name: &str, take: rows::Take) -> Result<()>;
}

#[derive(Clone)]
struct Sheet {
    name: String,
    /// It is not hidden, and is not a chart.
    is_shown: bool,
}

/// The formats that are zips.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Flavor {
    Xlsx,
    Xlsb,
    Ods,
}

/// The most that is held in memory at once: shared strings, styles, or all of an xls.
const MOST_HELD_BYTES: u64 = 512 << 20;
const MOST_SHEET_BYTES: u64 = 16 << 30;
/// An xls is held with all the empty cells between its used ones. A small file may span this many cells, and a larger
/// one a cell for every two of its bytes, which is more than it can fill.
const XLS_CELLS: RangeInclusive<u64> = 4_000_000..=16_000_000;
/// Deflate cannot do better than this.
const MOST_INFLATION: u64 = 1032;

impl Flavor {
    pub fn of_zip<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<Self> {
        names.find_map(|name| match folded(name).as_str() {
            "xl/workbook.bin" => Some(Flavor::Xlsb),
            "meta-inf/manifest.xml" => Some(Flavor::Ods),
            name if name.ends_with(".xml") && name.contains("xl/workbook") => Some(Flavor::Xlsx),
            _ => None,
        })
    }
}

/// Programs differ in letter case and in their slashes.
fn folded(path: &str) -> String {
    path.to_ascii_lowercase().replace('\\', "/")
}

fn too_large(what: &str, most: u64) -> Error {
    Kind::Data
        .error(format!("the workbook's {what} is larger than {} MiB", most >> 20))
        .remedy("Split it, or export it as CSV.")
}

fn cell_too_large() -> Error {
    too_large("longest cell", MOST_ROW_BYTES as u64)
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Kind::Data.error(format!("the workbook is damaged or protected by a password: {error}"))
}

/// A zip's declared sizes may be false. Our own readers count bytes as they go, but calamine holds strings and single
/// cells whole however large they inflate to, so for it they are counted first.
fn check_limits(flavor: Flavor, archive: &mut Archive) -> Result<()> {
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(damaged_zip)?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        let is_held = ["sharedstrings", "styles"].iter().any(|held| name.to_lowercase().contains(held));
        let most = if is_held { MOST_HELD_BYTES } else { MOST_SHEET_BYTES };
        let is_counted = flavor == Flavor::Xlsb && member.compressed_size() * MOST_INFLATION > MOST_ROW_BYTES as u64;
        let (mut buffer, mut size, mut since_tag) = (vec![0; 64 << 10], 0, 0);
        while is_counted
            && size.max(member.size()) <= most
            && let length @ 1.. = member.read(&mut buffer).map_err(Error::from_reader)?
        {
            size += length as u64;
            since_tag =
                if name.ends_with(".xml") && !buffer[..length].contains(&b'<') { since_tag + length } else { 0 };
            if since_tag > MOST_ROW_BYTES {
                return Err(cell_too_large());
            }
        }
        if size.max(member.size()) > most {
            return Err(too_large(&name, most));
        }
    }
    Ok(())
}

pub fn read_zipped(flavor: Flavor, mut archive: Archive, body: &mut Body) -> Result<()> {
    check_limits(flavor, &mut archive)?;
    let rewound = |archive: Archive| {
        let mut file = archive.into_inner();
        file.rewind().map(|()| file).map_err(Error::temporary_disk)
    };
    match flavor {
        Flavor::Xlsx => read("XLSX", &mut Xlsx::open(archive)?, body),
        Flavor::Xlsb => read("XLSB", &mut Sheets::Xlsb(Xlsb::new(rewound(archive)?).map_err(unreadable)?), body),
        Flavor::Ods => read("ODS", &mut Ods::open(archive)?, body),
    }
}

pub fn read_xls(file: File, body: &mut Body) -> Result<()> {
    let size = file.metadata().map_err(Error::temporary_disk)?.len();
    if size > MOST_HELD_BYTES {
        return Err(too_large("file", MOST_HELD_BYTES));
    }
    let mut options = XlsOptions::default();
    options.max_cells = (size / 2).clamp(*XLS_CELLS.start(), *XLS_CELLS.end()) as usize;
    let book = Xls::new_with_options(BufReader::new(file), options).map_err(|error| match error {
        XlsError::CellLimitExceeded { max, .. } => Kind::Data
            .error(format!("the workbook's sheets span more than {} cells, counting empty ones", grouped(max as u64)))
            .remedy("Clear any stray cell far from the table, or save it as XLSX or CSV."),
        error => unreadable(error),
    })?;
    read("XLS", &mut Sheets::Xls(book), body)
}

fn read(format: &str, book: &mut dyn Workbook, body: &mut Body) -> Result<()> {
    let chosen = choose_sheets(book, body)?;
    body.describe(format!("{format}, sheet {}", listed(&chosen)), None);
    for sheet in &chosen {
        if chosen.len() > 1 {
            body.enter(Some(format!("sheet {sheet}")));
        }
        book.read_sheet(sheet, &mut |block| body.push(block, None).map(ControlFlow::Continue))?;
        body.finish_table()?;
    }
    Ok(())
}

/// The start of a sheet that is not blank.
struct Peek {
    name: String,
    headers: Vec<String>,
    has_rows: bool,
}

fn choose_sheets(book: &mut dyn Workbook, body: &mut Body) -> Result<Vec<String>> {
    let all: Vec<_> = book.sheets().into_iter().map(|sheet| sheet.name).collect();
    let visible: Vec<_> = book.sheets().into_iter().filter(|sheet| sheet.is_shown).map(|sheet| sheet.name).collect();
    match body.format().sheet.as_deref() {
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

    let mut peeks = Vec::new();
    for name in visible {
        book.read_sheet(&name, &mut |block| {
            if block.len() > 0 {
                let layout = header::find(block, body.format(), body.known(), None).ok();
                let has_rows =
                    layout.as_ref().is_none_or(|layout| block.row(block.len() - 1).number > layout.header_row);
                let headers = layout.into_iter().flat_map(|layout| layout.names).flatten().collect();
                peeks.push(Peek { name: name.clone(), headers, has_rows });
            }
            Ok(ControlFlow::Break(()))
        })?;
    }
    // An empty export is its header alone, and must not give way to a sheet of notes.
    let widest = peeks.iter().map(|peek| peek.headers.len()).max().unwrap_or(0);
    let Some(first) = peeks.iter().position(|peek| peek.has_rows || peek.headers.len() == widest) else {
        return Ok(vec![]);
    };
    let first = peeks.remove(first);
    let ask = |problem: String| {
        Err(Kind::Data.error(problem).remedy("Choose one with --sheet NAME, or read all with --sheet '*'."))
    };
    let has_same_headers = |other: &Peek| {
        other.headers.len() == first.headers.len() && other.headers.iter().all(|name| first.headers.contains(name))
    };
    let mut others = peeks.iter().filter(|other| other.has_rows);
    if let Some(twin) = others.clone().find(|other| {
        has_same_headers(other)
            || other.headers.is_empty() && first.headers.len() > 1 && is_continuation(&other.name, &first.name)
    }) {
        return ask(format!("the sheets {} and {} look like one table", first.name, twin.name));
    }
    if let Some(table) = others.find(|other| !first.has_rows || (first.headers.len() == 1 && other.headers.len() > 1)) {
        return ask(format!("the sheet {} comes first, but {} looks more like a table", first.name, table.name));
    }
    if !peeks.is_empty() {
        body.note(format!("read the sheet {}, and not {}", first.name, listed(peeks.iter().map(|peek| &peek.name))));
    }
    Ok(vec![first.name])
}

/// `orders_2` or `orders (2)` after `orders`: where an export goes on, at times with no header.
fn is_continuation(sheet: &str, first: &str) -> bool {
    sheet.starts_with(first) && sheet.ends_with(|c: char| c.is_ascii_digit() || c == ')')
}
