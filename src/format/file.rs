//! What is known about a file before it is read.

use super::{HeaderBasis, RangeSource};
use crate::error::{Kind, Result};

#[derive(Clone, Copy, Default)]
pub struct FileInfo<'a> {
    pub name: &'a str,
    /// Where it is, with no secret in it. Empty if that is not known.
    pub url: &'a str,
    /// The names of its columns, in order, where a manifest gives them.
    pub declared_columns: Option<&'a [String]>,
    /// A manifest says that Redshift wrote it.
    pub is_from_redshift: bool,
    /// How many rows a manifest says it has.
    pub expected_rows: Option<u64>,
    /// Its ranges, if the source can give them.
    pub ranges: Option<&'a dyn RangeSource>,
}

impl<'a> From<&'a str> for FileInfo<'a> {
    fn from(name: &'a str) -> Self {
        FileInfo { name, ..FileInfo::default() }
    }
}

impl<'a> FileInfo<'a> {
    pub fn with_ranges(self, ranges: Option<&'a dyn RangeSource>) -> Self {
        FileInfo { ranges, ..self }
    }

    /// Whether Redshift's UNLOAD wrote it. Such a file's name ends like `0003_part_01`, before any extension.
    pub fn is_unload(&self) -> bool {
        let is_numbered = |(slice, part): (&str, &str)| {
            let (part, extension) = part.split_at(part.bytes().take_while(u8::is_ascii_digit).count());
            slice.bytes().rev().take_while(u8::is_ascii_digit).count() >= 4
                && part.len() >= 2
                && ["", ".gz", ".zst"].contains(&extension)
        };
        self.is_from_redshift || self.name.rsplit_once("_part_").is_some_and(is_numbered)
    }

    /// Fails if a row of an unload was taken as its header on a guess, since an unload has none by default. A count of
    /// `rows` that agrees with the manifest confirms the guess.
    pub(crate) fn check_header(&self, basis: HeaderBasis, rows: u64) -> Result<()> {
        if basis != HeaderBasis::Guessed || !self.is_unload() || self.expected_rows == Some(rows) {
            return Ok(());
        }
        Err(Kind::Data.error("it is a Redshift unload, and nothing shows whether its first row is a header").remedy(
            "Pass --header none if that row is data, or --header 1 if it is the header, or unload with MANIFEST VERBOSE.",
        ))
    }
}
