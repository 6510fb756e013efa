//! The digest of a Parquet file of which only some columns were downloaded.
//!
//! The ledger recognises a moved or re-uploaded file by its digest. This one is a hash of the footer and of every byte
//! of the columns that were read, followed by a slash and a mask of those columns. Files that agree in it give the
//! same rows.

use super::fetch::ChunkFetcher;
use super::footer::Footer;
use super::row_group;
use crate::error::{Kind, Result};
use crate::format::RangeSource;

pub(super) fn spell(hash: u128, roots: &[bool]) -> String {
    let digit = |four: &[bool]| four.iter().rev().fold(0, |bits, is_read| bits << 1 | u32::from(*is_read));
    let mask: String = roots.chunks(4).filter_map(|four| char::from_digit(digit(four), 16)).collect();
    format!("{hash:032x}/{mask}")
}

/// The mask of the columns that a digest covers, unless it is one of a whole file.
pub fn digest_mask(digest: &str) -> Option<&str> {
    digest.split_once('/').map(|(_, mask)| mask)
}

/// A file's digest over the columns of `mask`. A file that is not Parquet has none.
pub fn partial_digest(source: &dyn RangeSource, mask: &str) -> Result<Option<String>> {
    let digest = || {
        let footer = Footer::read(source)?;
        let bits =
            mask.chars().filter_map(|digit| digit.to_digit(16)).flat_map(|bits| (0..4).map(move |at| bits >> at));
        let mut roots: Vec<_> = bits.map(|bit| bit & 1 == 1).collect();
        roots.resize(footer.arrow.schema().fields().len(), false);
        let groups = row_group::plan(&footer, &roots)?;
        let mut fetcher = ChunkFetcher::new(source, None, &footer, &groups);
        for chunk in groups.into_iter().flat_map(|group| group.chunks) {
            fetcher.fetch(chunk, |_| Ok(()))?;
        }
        Ok(fetcher.partial_hash().map(|hash| spell(hash, &roots)))
    };
    digest().or_else(|error: crate::error::Error| if error.kind == Kind::Data { Ok(None) } else { Err(error) })
}
