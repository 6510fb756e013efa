//! Reads workbooks: XLSX and ODS with our own code, and XLSB and XLS with calamine.

mod binary;
mod blocks;
mod limits;
mod ods;
mod sheets;
mod xlsx;
mod xml;

use super::archive;
use super::grid::Grid;
use super::{FileBytes, ReadOptions, ReadOutput, Reader, Signature};
use crate::error::Result;
use crate::model::text::listed;
use limits::{check_sizes, unreadable};
use ods::Ods;
use sheets::{Workbook, choose_sheets};
use std::ops::ControlFlow;
use xlsx::Xlsx;
use xml::normalized_path;

/// Reads the workbooks that are zips.
pub struct ZippedWorkbookReader;

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "UPPERCASE")]
enum ZippedFormat {
    Xlsx,
    Xlsb,
    Ods,
}

impl ZippedFormat {
    fn of_members(names: &[String]) -> Option<Self> {
        names.iter().find_map(|name| match normalized_path(name).as_str() {
            "xl/workbook.bin" => Some(ZippedFormat::Xlsb),
            "meta-inf/manifest.xml" => Some(ZippedFormat::Ods),
            name if name.ends_with(".xml") && name.contains("xl/workbook") => Some(ZippedFormat::Xlsx),
            _ => None,
        })
    }
}

impl Reader for ZippedWorkbookReader {
    fn recognizes(&self, signature: Signature) -> bool {
        matches!(signature, Signature::ZipMembers(names) if ZippedFormat::of_members(names).is_some())
    }

    fn read(&self, bytes: FileBytes, options: &ReadOptions, output: &mut ReadOutput) -> Result<()> {
        let mut archive = archive::open(bytes.into_ranges()?)?;
        let format = ZippedFormat::of_members(&archive::member_names(&mut archive)?);
        let format = format.ok_or_else(|| unreadable("it has no main document"))?;
        check_sizes(&mut archive, format == ZippedFormat::Xlsb)?;
        let mut book: Box<dyn Workbook> = match format {
            ZippedFormat::Xlsx => Box::new(Xlsx::open(archive)?),
            ZippedFormat::Xlsb => Box::new(binary::open_xlsb(archive.into_inner())?),
            ZippedFormat::Ods => Box::new(Ods::open(archive)?),
        };
        read_sheets(format.into(), &mut *book, options, output)
    }
}

/// Reads the workbooks of Excel 97 to 2003.
pub struct XlsReader;

impl Reader for XlsReader {
    fn recognizes(&self, signature: Signature) -> bool {
        matches!(signature, Signature::Start { bytes: [0xd0, 0xcf, 0x11, 0xe0, ..], .. })
    }

    fn read(&self, bytes: FileBytes, options: &ReadOptions, output: &mut ReadOutput) -> Result<()> {
        read_sheets("XLS", &mut binary::open_xls(bytes.into_ranges()?)?, options, output)
    }
}

fn read_sheets(format: &str, book: &mut dyn Workbook, options: &ReadOptions, output: &mut ReadOutput) -> Result<()> {
    let chosen = choose_sheets(book, options, output)?;
    output.describe(format!("{format}, sheet {}", listed(&chosen)));
    for sheet in &chosen {
        if chosen.len() > 1 {
            output.enter(format!("sheet {sheet}"));
        }
        let mut grid = Grid::of_sheet(options, output);
        book.read_sheet(sheet, &mut |block| grid.push(block, None).map(ControlFlow::Continue))?;
        grid.finish()?;
    }
    Ok(())
}
