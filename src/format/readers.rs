//! The formats that can be read.

use super::{Reader, Signature, csv, json, parquet, workbook};

/// The first reader that recognizes a file reads it. CSV comes last, since it takes nearly any text.
const READERS: &[&dyn Reader] = &[
    &workbook::ZippedWorkbookReader,
    &workbook::XlsReader,
    &parquet::ParquetReader,
    &json::JsonReader,
    &csv::CsvReader,
];

pub fn recognize(signature: Signature) -> Option<&'static dyn Reader> {
    READERS.iter().copied().find(|reader| reader.recognizes(signature))
}
