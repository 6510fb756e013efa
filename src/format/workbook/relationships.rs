//! Follows the links between the documents of an XLSX or XLSB workbook.

use super::limits::unreadable;
use super::sheets::SheetInfo;
use super::xml::{Package, attribute};
use crate::error::{Error, Result};
use percent_encoding::percent_decode_str;
use std::collections::HashMap;

/// The links from one document to others.
pub struct Relationships {
    document: String,
    by_id: HashMap<String, Relationship>,
}

pub struct Relationship {
    /// The last word of its type.
    pub kind: String,
    pub path: String,
}

impl Relationships {
    /// The empty path gives the links of the package itself.
    pub fn of(package: &mut Package, document: &str) -> Result<Self> {
        let name = document.rsplit('/').next().unwrap_or_default();
        let mut by_id = HashMap::new();
        if let Some(xml) = package.open(&resolve(document, &format!("_rels/{name}.rels")))? {
            xml.each_element(|element| {
                if let [Some(id), Some(kind), Some(target)] =
                    [attribute(element, "Id")?, attribute(element, "Type")?, attribute(element, "Target")?]
                {
                    let kind = kind.rsplit('/').next().unwrap_or_default().into();
                    by_id.insert(id.into_owned(), Relationship { kind, path: resolve(document, &target) });
                }
                Ok(())
            })?;
        }
        // A target is a URL, and programs differ in whether the member's name keeps its escapes.
        for link in by_id.values_mut().filter(|link| !package.has(&link.path)) {
            link.path = percent_decode_str(&link.path).decode_utf8_lossy().into_owned();
        }
        Ok(Relationships { document: document.into(), by_id })
    }

    pub fn get(&self, id: &str) -> Option<&Relationship> {
        self.by_id.get(id)
    }

    pub fn paths<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a str> {
        self.by_id.values().filter(move |link| link.kind == kind).map(|link| link.path.as_str())
    }

    /// The path of the linked document of this kind. If there is none, `usual` names it beside this document.
    pub fn path_or(&self, package: &Package, kind: &str, usual: &str) -> String {
        let stated = self.paths(kind).filter(|path| package.has(path)).min();
        stated.map_or_else(|| resolve(&self.document, usual), String::from)
    }
}

/// Resolves `target`, a link in `document`, to a path in the zip.
fn resolve(document: &str, target: &str) -> String {
    let mut path: Vec<_> = document.split('/').collect();
    path.truncate(if target.starts_with(['/', '\\']) { 0 } else { path.len() - 1 });
    for segment in target.split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." => _ = path.pop(),
            _ => path.push(segment),
        }
    }
    path.join("/")
}

/// A workbook's sheets, each with the path of its document.
#[derive(Default)]
pub struct SheetPaths(Vec<(SheetInfo, Option<String>)>);

impl SheetPaths {
    /// A hidden sheet may lack a document, as the macro modules of old workbooks do.
    pub fn add(&mut self, name: String, is_visible: bool, link: Option<&Relationship>) -> Result<()> {
        if is_visible && link.is_none() {
            return Err(missing(&name));
        }
        let is_shown = is_visible && link.is_some_and(|link| link.kind == "worksheet");
        self.0.push((SheetInfo { name, is_shown }, link.map(|link| link.path.clone())));
        Ok(())
    }

    pub fn infos(&self) -> Vec<SheetInfo> {
        self.0.iter().map(|(sheet, _)| sheet.clone()).collect()
    }

    pub fn path(&self, name: &str) -> Result<&str> {
        self.0
            .iter()
            .find(|(sheet, _)| sheet.name == name)
            .and_then(|(_, path)| path.as_deref())
            .ok_or_else(|| missing(name))
    }
}

fn missing(sheet: &str) -> Error {
    unreadable(format!("the sheet {sheet} is missing"))
}
