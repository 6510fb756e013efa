//! Reads the number formats of a workbook's cell styles.

use crate::error::Result;
use crate::format::workbook::styles::Styles;
use crate::format::workbook::xml::{Xml, attribute};
use quick_xml::events::Event;
use std::collections::HashMap;

pub fn read(mut xml: Xml) -> Result<Styles> {
    let (mut codes, mut ids, mut section) = (HashMap::new(), Vec::new(), None);
    loop {
        match xml.next()? {
            Event::Start(element) => {
                let id = attribute(&element, "numFmtId")?.and_then(|id| id.parse::<u32>().ok()).unwrap_or(0);
                // Conditional and named styles have elements of the same names.
                match (section, element.local_name().as_ref()) {
                    (_, "numFmts") => section = Some("numFmts"),
                    (_, "cellXfs") => section = Some("cellXfs"),
                    (Some("numFmts"), "numFmt") => {
                        codes.extend(attribute(&element, "formatCode")?.map(|code| (id, code.into_owned())))
                    }
                    (Some("cellXfs"), "xf") => ids.push(id),
                    _ => {}
                }
            }
            Event::End(element) if Some(element.local_name().as_ref()) == section => section = None,
            Event::Eof => break,
            _ => {}
        }
    }
    Ok(Styles::new(&codes, ids))
}
