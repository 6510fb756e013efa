//! Translates the number styles of an ODS workbook into the format codes that Excel uses.

use crate::error::Result;
use crate::format::number_format::NumberFormat;
use crate::format::workbook::styles::GENERAL;
use crate::format::workbook::xml::{Xml, attribute};
use quick_xml::events::{BytesStart, Event};
use std::{collections::HashMap, sync::Arc};

/// The most digits that a style may pad a number to.
const MOST_PLACES: usize = 30;
/// The longest chain of parents that a cell style is followed through.
const MOST_ANCESTORS: usize = 16;
/// A format code has two conditional sections at most.
const MOST_CONDITIONS: usize = 2;
/// The longest section of a code that is kept, which is more than a spreadsheet allows.
const MOST_SECTION_BYTES: usize = 1024;

/// The styles as they are declared, by their names.
#[derive(Default)]
pub struct DeclaredStyles {
    numbers: HashMap<String, NumberStyle>,
    cells: HashMap<String, CellStyle>,
}

#[derive(Default)]
struct NumberStyle {
    section: String,
    /// Each condition, such as `>=0`, with the name of the style for the numbers that meet it.
    conditions: Vec<(String, String)>,
}

struct CellStyle {
    number_style: Option<String>,
    parent: Option<String>,
}

/// The number formats, and the index among them for each cell style's name.
#[derive(Default)]
pub struct OdsStyles {
    pub formats: Arc<[NumberFormat]>,
    indexes: HashMap<String, u16>,
}

impl OdsStyles {
    pub fn format_of(&self, cell_style: &str) -> u16 {
        self.indexes.get(cell_style).copied().unwrap_or(GENERAL)
    }
}

impl DeclaredStyles {
    /// Reads a document's styles, which come before its body.
    pub fn read(&mut self, mut xml: Xml) -> Result<()> {
        loop {
            let element = match xml.next()? {
                Event::Start(element) if element.local_name().as_ref() != "table" => element,
                Event::Start(_) | Event::Eof => return Ok(()),
                _ => continue,
            };
            let owned = |name| attribute(&element, name).map(|value| value.map(String::from));
            match (element.local_name().as_ref(), owned("name")?) {
                ("style", Some(name)) if owned("family")?.as_deref() == Some("table-cell") => {
                    let style =
                        CellStyle { number_style: owned("data-style-name")?, parent: owned("parent-style-name")? };
                    self.cells.insert(name, style);
                }
                (kind @ ("number-style" | "currency-style" | "percentage-style" | "text-style"), Some(name)) => {
                    let is_percentage = kind == "percentage-style";
                    self.numbers.insert(name, NumberStyle::read(&mut xml, is_percentage)?);
                }
                _ => {}
            }
        }
    }

    pub fn resolve(&self) -> OdsStyles {
        let (mut formats, mut known, mut indexes) = (Vec::new(), HashMap::new(), HashMap::new());
        for (name, style) in &self.cells {
            let ancestors = std::iter::successors(Some(style), |style| self.cells.get(style.parent.as_ref()?));
            let Some(number_style) = ancestors.take(MOST_ANCESTORS).find_map(|style| style.number_style.as_ref())
            else {
                continue;
            };
            let index = *known.entry(number_style).or_insert_with(|| {
                let index = formats.len() as u16;
                formats.extend((index < GENERAL).then(|| NumberFormat::parse(&self.code_of(number_style))));
                index
            });
            indexes.insert(name.clone(), index);
        }
        OdsStyles { formats: formats.into(), indexes }
    }

    fn code_of(&self, name: &str) -> String {
        let section_of = |name: &str| self.numbers.get(name).map_or("General", |style| style.section.as_str());
        let conditions = self.numbers.get(name).into_iter().flat_map(|style| &style.conditions).take(MOST_CONDITIONS);
        let conditional: String = conditions.map(|(test, style)| format!("[{test}]{};", section_of(style))).collect();
        // A section after two conditions may be the one for zero, which is often a dash.
        let is_for_zero = conditional.starts_with("[>0]") && conditional.contains(";[<0]");
        if is_for_zero { conditional.replacen("[>0]", "[>=0]", 1) } else { conditional + section_of(name) }
    }
}

impl NumberStyle {
    /// Reads the children of the style that has just started.
    fn read(xml: &mut Xml, is_percentage: bool) -> Result<Self> {
        let mut style = NumberStyle::default();
        loop {
            let element = match xml.next_inside()? {
                Event::Start(element) => element.into_owned(),
                Event::End(end) if end.local_name().as_ref().ends_with("-style") => break,
                _ => continue,
            };
            match element.local_name().as_ref() {
                "number" => style.section += &read_digits(xml, &element)?,
                "text" | "currency-symbol" => style.section += &read_literal(xml, is_percentage)?,
                "scientific-number" | "fraction" | "text-content" => style.section += "General",
                "map" => {
                    let test = attribute(&element, "condition")?.unwrap_or_default().replace("value()", "");
                    let other = attribute(&element, "apply-style-name")?.unwrap_or_default();
                    style.conditions.push((test.replace("!=", "<>").replace(' ', ""), other.into()));
                }
                _ => {}
            }
        }
        if style.section.len() > MOST_SECTION_BYTES {
            style.section = "General".into();
        }
        Ok(style)
    }
}

/// The placeholders for the `number` element that has just started.
fn read_digits(xml: &mut Xml, number: &BytesStart) -> Result<String> {
    let places = |element: &BytesStart, name| -> Result<Option<usize>> {
        Ok(attribute(element, name)?.and_then(|count| count.parse().ok()).map(|count: usize| count.min(MOST_PLACES)))
    };
    let zeros = places(number, "min-integer-digits")?.unwrap_or(0);
    let decimals = places(number, "min-decimal-places")?.or(places(number, "decimal-places")?).unwrap_or(0);
    // The places before the point, from the right. Each has the text that follows it.
    let mut whole = vec![String::new(); zeros.max(2)];
    loop {
        match xml.next_inside()? {
            Event::Start(embedded) => {
                let place = places(&embedded, "position")?.unwrap_or(0);
                whole.resize(whole.len().max(place + 1), String::new());
                whole[place] = read_literal(xml, false)?;
            }
            Event::End(_) => break,
            _ => {}
        }
    }
    if attribute(number, "display-factor")?.is_some_and(|factor| factor != "1") {
        return Ok("General".into());
    }
    if attribute(number, "grouping")?.is_some_and(|grouping| grouping == "true") {
        whole[1].push(',');
    }
    let place = |(index, text): (usize, &String)| format!("{}{text}", if index < zeros { '0' } else { '#' });
    let whole: String = whole.iter().enumerate().rev().map(place).collect();
    Ok(if decimals == 0 { whole } else { format!("{whole}.{}", "0".repeat(decimals)) })
}

/// The text of the element that has just started, escaped so that a format code shows it as it is.
fn read_literal(xml: &mut Xml, is_percentage: bool) -> Result<String> {
    let mut text = String::new();
    xml.text(&mut text)?;
    Ok(text.chars().map(|c| if c == '%' && is_percentage { c.into() } else { format!("\\{c}") }).collect())
}
