//! Reads XLSX, which is a zip of XML documents. calamine reads it too, but is far slower, and rounds long numbers.

mod sheet;
mod strings;
mod styles;

use super::blocks::{BlockBuilder, OnBlock};
use super::limits::unreadable;
use super::sheets::{SheetInfo, Workbook};
use super::xml::{Package, attribute};
use crate::error::Result;
use crate::format::archive::Archive;
use sheet::Lookups;
use std::collections::HashMap;
use strings::SharedStrings;
use styles::Styles;

pub struct Xlsx {
    package: Package,
    /// Each sheet, with the path of its document.
    sheets: Vec<(SheetInfo, String)>,
    lookups: Lookups,
}

/// A link from one document to another.
struct Relationship {
    /// The last word of its type.
    kind: String,
    path: String,
}

impl Xlsx {
    pub fn open(archive: Archive) -> Result<Self> {
        let mut package = Package::new(archive);
        let main = path_of(&relationships(&mut package, "")?, "officeDocument")
            .ok_or_else(|| unreadable("it names no main document"))?;
        let related = relationships(&mut package, &main)?;
        let (mut sheets, mut from_1904) = (Vec::new(), false);
        package.required(&main)?.each_element(|element| {
            match element.local_name().as_ref() {
                "workbookPr" => from_1904 |= matches!(attribute(element, "date1904")?.as_deref(), Some("1" | "true")),
                "sheet" => {
                    let name = attribute(element, "name")?.unwrap_or_default().into_owned();
                    let link = attribute(element, "id")?.and_then(|id| related.get(&*id));
                    let link = link.ok_or_else(|| unreadable(format!("the sheet {name} is missing")))?;
                    let is_visible = attribute(element, "state")?.is_none_or(|state| state == "visible");
                    sheets.push((
                        SheetInfo { name, is_shown: is_visible && link.kind == "worksheet" },
                        link.path.clone(),
                    ));
                }
                _ => {}
            }
            Ok(())
        })?;
        let [strings, styles] = ["sharedStrings", "styles"].map(|kind| {
            let stated = path_of(&related, kind).filter(|path| package.has(path));
            stated.unwrap_or_else(|| resolve(&main, &format!("{kind}.xml")))
        });
        let strings = package.open(&strings)?.map(SharedStrings::read).transpose()?.unwrap_or_default();
        let styles = package.open(&styles)?.map(Styles::read).transpose()?.unwrap_or_default();
        Ok(Xlsx { package, sheets, lookups: Lookups { strings, styles, from_1904 } })
    }
}

impl Workbook for Xlsx {
    fn sheets(&self) -> Vec<SheetInfo> {
        self.sheets.iter().map(|(sheet, _)| sheet.clone()).collect()
    }

    fn read_sheet(&mut self, name: &str, take: OnBlock) -> Result<()> {
        let path = self.sheets.iter().find(|(sheet, _)| sheet.name == name).map_or("", |(_, path)| path);
        sheet::read(
            self.package.streamed(path)?,
            &self.lookups,
            BlockBuilder::new(self.lookups.styles.formats.clone(), take),
        )
    }
}

/// A document's relationships, by their ids. The empty path gives those of the package itself.
fn relationships(package: &mut Package, document: &str) -> Result<HashMap<String, Relationship>> {
    let name = document.rsplit('/').next().unwrap_or_default();
    let mut found = HashMap::new();
    package.required(&resolve(document, &format!("_rels/{name}.rels")))?.each_element(|element| {
        if let [Some(id), Some(kind), Some(target)] =
            [attribute(element, "Id")?, attribute(element, "Type")?, attribute(element, "Target")?]
        {
            let kind = kind.rsplit('/').next().unwrap_or_default().into();
            found.insert(id.into_owned(), Relationship { kind, path: resolve(document, &target) });
        }
        Ok(())
    })?;
    Ok(found)
}

fn path_of(related: &HashMap<String, Relationship>, kind: &str) -> Option<String> {
    related.values().filter(|link| link.kind == kind).map(|link| link.path.clone()).min()
}

/// Resolves `target`, a link in `document`, to a path in the zip.
fn resolve(document: &str, target: &str) -> String {
    let mut path: Vec<_> = document.split('/').collect();
    path.truncate(if target.starts_with('/') { 0 } else { path.len() - 1 });
    for segment in target.split('/') {
        match segment {
            "" | "." => {}
            ".." => _ = path.pop(),
            _ => path.push(segment),
        }
    }
    path.join("/")
}
