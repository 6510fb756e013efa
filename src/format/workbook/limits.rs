//! The limits on a workbook's size, and the errors for one that is too large or damaged.

use crate::error::{Error, Kind, Result};
use crate::format::MOST_ROW_BYTES;
use crate::format::archive::{Archive, damaged_zip};
use std::io::Read;

/// The most that is held in memory at once: the shared strings, the styles, or a whole XLS file.
pub const MOST_HELD_BYTES: u64 = 512 << 20;
pub const MOST_SHEET_BYTES: u64 = 16 << 30;
/// The highest compression ratio that deflate can reach.
const MOST_INFLATION: u64 = 1032;

pub fn too_large(what: &str, most: u64) -> Error {
    Kind::Data
        .error(format!("the workbook's {what} is larger than {} MiB", most >> 20))
        .remedy("Split it, or export it as CSV.")
}

pub fn cell_too_large() -> Error {
    too_large("longest cell", MOST_ROW_BYTES as u64)
}

pub fn unreadable(error: impl std::fmt::Display) -> Error {
    Kind::Data.error(format!("the workbook is damaged or protected by a password: {error}"))
}

/// Refuses a workbook whose members are too large. The sizes that a zip declares may be false, so with `inflates` the
/// members are also unpacked and counted. Only calamine needs that, since our own readers count as they go.
pub fn check_sizes(archive: &mut Archive, inflates: bool) -> Result<()> {
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(damaged_zip)?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        let is_held = ["sharedstrings", "styles"].iter().any(|held| name.to_lowercase().contains(held));
        let most = if is_held { MOST_HELD_BYTES } else { MOST_SHEET_BYTES };
        let is_counted = inflates && member.compressed_size() * MOST_INFLATION > MOST_ROW_BYTES as u64;
        let (mut buffer, mut size, mut since_tag) = (vec![0; 64 << 10], 0, 0);
        while is_counted
            && size.max(member.size()) <= most
            && let length @ 1.. = member.read(&mut buffer).map_err(Error::from_reader)?
        {
            size += length as u64;
            since_tag =
                if name.ends_with(".xml") && !buffer[..length].contains(&b'<') { since_tag + length } else { 0 };
            if since_tag > MOST_ROW_BYTES {
                return Err(cell_too_large());
            }
        }
        if size.max(member.size()) > most {
            return Err(too_large(&name, most));
        }
    }
    Ok(())
}
