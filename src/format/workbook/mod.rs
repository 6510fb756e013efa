//! Reads workbooks: XLSX, XLSB and ODS with our own code, and XLS with calamine.

mod blocks;
mod deflate_tail;
mod fields;
mod formulas;
mod limits;
mod ods;
mod ranges;
mod relationships;
mod shared_strings;
mod sheets;
mod styles;
mod xls;
mod xlsb;
mod xlsx;
mod xml;

use super::archive;
use super::grid::Grid;
use super::{FileBytes, ReadOptions, ReadOutput, Reader, Signature};
use crate::error::Result;
use crate::model::text::listed;
use limits::{check_sizes, unreadable};
use ods::Ods;
use relationships::Relationships;
use sheets::{Workbook, choose_sheets};
use std::ops::ControlFlow;
use xls::Xls;
use xlsb::Xlsb;
use xlsx::Xlsx;
use xml::{Package, normalized_path};

/// Reads the workbooks that are zips.
pub struct ZippedWorkbookReader;

enum ZippedFormat {
    /// XLSX or XLSB.
    Excel,
    Ods,
}

impl ZippedFormat {
    fn of_members(names: &[String]) -> Option<Self> {
        let names: Vec<_> = names.iter().map(|name| normalized_path(name)).collect();
        let has = |path: &str| names.iter().any(|name| name == path);
        let is_main =
            |name: &String| name.starts_with("xl/workbook") && (name.ends_with(".xml") || name.ends_with(".bin"));
        let is_other_document = |name: &String| name.starts_with("word/") || name.starts_with("ppt/");
        if names.iter().any(is_main) || (has("_rels/.rels") && !names.iter().any(is_other_document)) {
            Some(ZippedFormat::Excel)
        } else {
            (has("meta-inf/manifest.xml") || (has("mimetype") && has("content.xml"))).then_some(ZippedFormat::Ods)
        }
    }
}

impl Reader for ZippedWorkbookReader {
    fn recognizes(&self, signature: Signature) -> bool {
        matches!(signature, Signature::ZipMembers(names) if ZippedFormat::of_members(names).is_some())
    }

    fn read(&self, bytes: FileBytes, options: &ReadOptions, output: &mut ReadOutput) -> Result<()> {
        let mut archive = archive::open(bytes.into_ranges()?)?;
        let format = ZippedFormat::of_members(&archive::member_names(&mut archive)?);
        check_sizes(&mut archive)?;
        let mut package = Package::new(archive);
        if let Some(ZippedFormat::Ods) = format {
            return read_sheets("ODS", &mut Ods::open(package)?, options, output);
        }
        let usual = if package.has("xl/workbook.bin") { "xl/workbook.bin" } else { "xl/workbook.xml" };
        let main = Relationships::of(&mut package, "")?.path_or(&package, "officeDocument", usual);
        match normalized_path(&main).ends_with(".bin") {
            true => read_sheets("XLSB", &mut Xlsb::open(package, &main)?, options, output),
            false => read_sheets("XLSX", &mut Xlsx::open(package, &main)?, options, output),
        }
    }
}

/// Reads the workbooks of Excel 97 to 2003.
pub struct XlsReader;

impl Reader for XlsReader {
    fn recognizes(&self, signature: Signature) -> bool {
        matches!(signature, Signature::Start { bytes: [0xd0, 0xcf, 0x11, 0xe0, ..], .. })
    }

    fn read(&self, bytes: FileBytes, options: &ReadOptions, output: &mut ReadOutput) -> Result<()> {
        read_sheets("XLS", &mut Xls::open(bytes.into_ranges()?)?, options, output)
    }
}

fn read_sheets(format: &str, book: &mut dyn Workbook, options: &ReadOptions, output: &mut ReadOutput) -> Result<()> {
    if book.sheets().is_empty() {
        return Err(unreadable("it has no sheet"));
    }
    let chosen = choose_sheets(book, options, output)?;
    output.describe(format!("{format}, sheet {}", listed(&chosen)));
    for sheet in &chosen {
        if chosen.len() > 1 {
            output.enter(format!("sheet {sheet}"));
        }
        let mut grid = Grid::of_sheet(options, output);
        grid.declare(book.ranges(sheet)?.into_outline());
        book.read_sheet(sheet, &mut |block| grid.push(block, None).map(ControlFlow::Continue))?;
        grid.finish()?;
    }
    Ok(())
}
