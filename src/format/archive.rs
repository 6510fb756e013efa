//! Opens a zip, which may be a workbook or a set of files.

use super::bytes::{ByteRanges, buffered};
use crate::error::{Error, Kind, Result};
use std::io::BufReader;

pub type Archive = zip::ZipArchive<BufReader<ByteRanges>>;

pub fn open(ranges: ByteRanges) -> Result<Archive> {
    Archive::new(buffered(ranges)).map_err(damaged_zip)
}

/// The members' paths, in the order of their indexes.
pub fn member_names(archive: &mut Archive) -> Result<Vec<String>> {
    let indexes = 0..archive.len();
    let name = |index| Ok(String::from_utf8_lossy(archive.by_index_raw(index)?.name_raw()).into_owned());
    indexes.map(name).collect::<zip::result::ZipResult<_>>().map_err(damaged_zip)
}

pub fn damaged_zip(error: zip::result::ZipError) -> Error {
    Kind::Data.error(format!("the zip or workbook is damaged, cut short or encrypted: {error}"))
}
