//! Opens a zip, which may be a workbook or a set of files.

use super::bytes::{ByteRanges, buffered};
use crate::error::{Error, Kind, Result};
use encoding_rs::{Encoding, GB18030, UTF_8};
use globset::GlobMatcher;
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

/// A file in a zip.
pub struct Member {
    pub index: usize,
    /// The ways to read its path, with the likeliest first.
    readings: Vec<String>,
}

impl Member {
    pub fn name(&self) -> &str {
        &self.readings[0]
    }

    /// Whether the glob matches its path, or its name without its folders. If so, that reading becomes its name.
    pub fn select(&mut self, glob: &GlobMatcher) -> bool {
        let is_match = |path: &String| {
            let name = path.rsplit('/').next().unwrap_or(path);
            glob.is_match(path) || glob.is_match(name) || glob.glob().glob() == name
        };
        self.readings.iter().position(is_match).map(|place| self.readings.swap(0, place)).is_some()
    }
}

/// The files that may hold data, in the order of their paths.
///
/// Windows writes a path in the machine's code page, and does not say which. So it is read as UTF-8, in the job's
/// `encoding`, as GBK, and in the zip format's own code page. A short name in GBK is often valid UTF-8 as well.
pub fn data_members(archive: &mut Archive, encoding: &'static Encoding) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let file = archive.by_index_raw(index).map_err(damaged_zip)?;
        let raw = file.name_raw();
        let encodings = [UTF_8, encoding.output_encoding(), GB18030].into_iter();
        let readings =
            encodings.filter_map(|encoding| encoding.decode_without_bom_handling_and_without_replacement(raw));
        let standard = file.name().unwrap_or_else(|_| String::from_utf8_lossy(raw));
        let readings = readings.chain([standard]).map(|path| path.replace('\\', "/")).collect();
        members.push(Member { index, readings });
    }
    let is_hidden = |name: &str| name.split('/').any(|part| part.starts_with(['.', '_']));
    members.retain(|member| !member.name().ends_with('/') && !is_hidden(member.name()));
    members.sort_by(|one, other| one.name().cmp(other.name()));
    Ok(members)
}

pub fn damaged_zip(error: zip::result::ZipError) -> Error {
    Kind::Data.error(format!("the zip or workbook is damaged, cut short or encrypted: {error}"))
}
