//! Reads XLSX, which is a zip of XML documents. calamine reads it too, but is far slower, and rounds long numbers.

mod ranges;
mod sheet;
mod strings;
mod styles;

use super::blocks::{BlockBuilder, OnBlock};
use super::formulas::Vouching;
use super::ranges::SheetRanges;
use super::relationships::{Relationships, SheetPaths};
use super::sheets::{SheetInfo, Workbook};
use super::xml::{Package, attribute};
use crate::error::{Kind, Result};
use quick_xml::events::BytesStart;
use sheet::Lookups;

/// The version that XlsxWriter and its ports claim to have calculated with.
const XLSXWRITER_CALC_ID: &str = "124519";

pub struct Xlsx {
    package: Package,
    sheets: SheetPaths,
    lookups: Lookups,
    /// The sheet that was last taken to have no merges from its compressed end alone.
    unsearched: Option<String>,
}

impl Xlsx {
    /// `main` is the path of the document that lists the sheets.
    pub fn open(mut package: Package, main: &str) -> Result<Self> {
        let related = Relationships::of(&mut package, main)?;
        let (mut sheets, mut from_1904, mut vouching) = (SheetPaths::default(), false, Vouching::BySheet);
        package.required(main)?.each_element(|element| {
            match element.local_name().as_ref() {
                "workbookPr" => from_1904 |= flag(element, "date1904")? == Some(true),
                "calcPr" => vouching = vouching_of(element)?,
                "sheet" => {
                    let name = attribute(element, "name")?.unwrap_or_default().into_owned();
                    let is_visible = attribute(element, "state")?.is_none_or(|state| state == "visible");
                    sheets.add(name, is_visible, attribute(element, "id")?.and_then(|id| related.get(&id)))?;
                }
                _ => {}
            }
            Ok(())
        })?;
        let [strings, styles] =
            ["sharedStrings", "styles"].map(|kind| related.path_or(&package, kind, &format!("{kind}.xml")));
        let strings = package.open(&strings)?.map(strings::read_shared).transpose()?.unwrap_or_default();
        let mut styles = package.open(&styles)?.map(styles::read).transpose()?.unwrap_or_default();
        styles.from_1904 = from_1904;
        Ok(Xlsx { package, sheets, lookups: Lookups { strings, styles, vouching }, unsearched: None })
    }
}

fn flag(element: &BytesStart, name: &str) -> Result<Option<bool>> {
    Ok(attribute(element, name)?.map(|value| value == "1" || value == "true"))
}

/// A program that cannot calculate asks the spreadsheet to do so, in the workbook's `calcPr`.
fn vouching_of(settings: &BytesStart) -> Result<Vouching> {
    let is_xlsxwriter = attribute(settings, "calcId")?.is_some_and(|id| id == XLSXWRITER_CALC_ID);
    Ok(match flag(settings, "fullCalcOnLoad")? == Some(true) || flag(settings, "calcOnSave")? == Some(false) {
        true if is_xlsxwriter => Vouching::ByColumn,
        true => Vouching::BySheet,
        false => Vouching::Needless,
    })
}

impl Workbook for Xlsx {
    fn sheets(&self) -> Vec<SheetInfo> {
        self.sheets.infos()
    }

    fn ranges(&mut self, name: &str) -> Result<SheetRanges> {
        let (ranges, is_searched) = ranges::read(&mut self.package, self.sheets.path(name)?)?;
        self.unsearched = (!is_searched).then(|| name.into());
        Ok(ranges)
    }

    fn read_sheet(&mut self, name: &str, take: OnBlock) -> Result<()> {
        let rows = BlockBuilder::new(self.lookups.styles.formats.clone(), take);
        let has_merges = sheet::read(&mut self.package, self.sheets.path(name)?, &self.lookups, rows)?;
        if has_merges && self.unsearched.as_deref() == Some(name) {
            return Err(Kind::Data
                .error(format!("the sheet {name} has merged cells that were not found before its rows were read"))
                .remedy("Open the workbook in a spreadsheet and save it again."));
        }
        Ok(())
    }
}
