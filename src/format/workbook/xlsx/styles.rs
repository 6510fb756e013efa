//! The number format of each cell style.

use crate::error::Result;
use crate::format::number_format::{NumberFormat, NumberMeaning};
use crate::format::workbook::xml::{Xml, attribute};
use quick_xml::events::Event;
use std::{collections::HashMap, sync::Arc};

#[derive(Default)]
pub struct Styles {
    pub formats: Arc<[NumberFormat]>,
    /// For each style, the index of its format in `formats`, and what its numbers mean.
    styles: Vec<(u16, NumberMeaning)>,
}

/// The index of the General format, which is never in `formats`.
const GENERAL: u16 = u16::MAX;

impl Styles {
    pub fn read(mut xml: Xml) -> Result<Self> {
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
        let (mut formats, mut known) = (Vec::new(), HashMap::new());
        let style = |id| {
            *known.entry(id).or_insert_with(|| {
                let code = codes.get(&id).map_or_else(|| built_in(id), String::as_str);
                let place = formats.len() as u16;
                formats.extend((place < GENERAL).then(|| NumberFormat::parse(code)));
                (place, NumberMeaning::of(code))
            })
        };
        let styles = ids.into_iter().map(style).collect();
        Ok(Styles { formats: formats.into(), styles })
    }

    /// A cell with no style is displayed in the first one, but is never taken for a date.
    #[inline]
    pub fn get(&self, style: Option<usize>) -> (u16, NumberMeaning) {
        let (format, meaning) =
            self.styles.get(style.unwrap_or(0)).copied().unwrap_or((GENERAL, NumberMeaning::Number));
        (format, if style.is_some() { meaning } else { NumberMeaning::Number })
    }
}

/// The formats that a workbook need not spell out, as far as `NumberFormat` and `Meaning` tell them apart.
fn built_in(id: u32) -> &'static str {
    match id {
        1 => "0",
        2 => "0.00",
        3 => "#,##0",
        4 => "#,##0.00",
        5 | 6 => "$#,##0;($#,##0)",
        7 | 8 => "$#,##0.00;($#,##0.00)",
        9 => "0%",
        10 => "0.00%",
        // Those from 27 to 36 and from 50 to 58 are East Asian dates.
        14..=22 | 27..=36 | 45 | 47 | 50..=58 => "yyyy-mm-dd hh:mm:ss",
        37 | 38 | 41 => "#,##0;(#,##0)",
        39 | 40 | 43 => "#,##0.00;(#,##0.00)",
        42 => "$#,##0;$(#,##0)",
        44 => "$#,##0.00;$(#,##0.00)",
        46 => "[h]:mm:ss",
        _ => "General",
    }
}
