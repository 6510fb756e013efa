//! The number format of each cell style, in the three formats of Excel.

use super::blocks::{BlockBuilder, CellAddress};
use crate::cast::{CellKind, parse::number::write_plain_float};
use crate::error::Result;
use crate::format::number_format::{NumberFormat, NumberMeaning};
use std::{collections::HashMap, sync::Arc};

#[derive(Default)]
pub struct Styles {
    pub formats: Arc<[NumberFormat]>,
    /// For each style, the index of its format in `formats`, and whether it may show a number as a date or a time.
    styles: Vec<(u16, bool)>,
    /// Dates count their days from 1904, and not from 1900.
    pub from_1904: bool,
}

/// The index of the General format, which is never in `formats`.
pub const GENERAL: u16 = u16::MAX;

impl Styles {
    /// `codes` are the formats that the workbook spells out, by their ids. `format_ids` has an id for each style.
    pub fn new(codes: &HashMap<u32, String>, format_ids: Vec<u32>) -> Self {
        let (mut formats, mut known) = (Vec::new(), HashMap::new());
        let style = |id| {
            *known.entry(id).or_insert_with(|| {
                let format = NumberFormat::parse(codes.get(&id).map_or_else(|| built_in(id), String::as_str));
                let (place, has_moments) = (formats.len() as u16, format.has_moments());
                formats.extend((place < GENERAL).then_some(format));
                (place, has_moments)
            })
        };
        let styles = format_ids.into_iter().map(style).collect();
        Styles { formats: formats.into(), styles, from_1904: false }
    }

    /// The style's format, and whether it may make a date or a time. A cell with no style is displayed in the first
    /// one, but is never taken for a date.
    #[inline]
    pub fn get(&self, style: Option<usize>) -> (u16, bool) {
        let (format, has_moments) = self.styles.get(style.unwrap_or(0)).copied().unwrap_or((GENERAL, false));
        (format, has_moments && style.is_some())
    }

    /// Adds a number to its row, as the date or time that its style makes of it, if any.
    #[inline]
    pub fn put_number(
        &self,
        rows: &mut BlockBuilder,
        at: CellAddress,
        style: Option<usize>,
        number: f64,
    ) -> Result<()> {
        let (index, has_moments) = self.get(style);
        match self.formats.get(usize::from(index)).filter(|_| has_moments).map(|format| format.meaning(number)) {
            None | Some(NumberMeaning::Number) => {
                rows.put(at, CellKind::Number(index), |out| write_plain_float(number, out))
            }
            Some(meaning) => rows.put_serial(at, number, meaning == NumberMeaning::Duration, self.from_1904),
        }
    }
}

/// The formats that a workbook need not spell out, as far as `NumberFormat` and `NumberMeaning` tell them apart.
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
