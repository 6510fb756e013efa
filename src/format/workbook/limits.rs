//! The limits on a workbook's size, and the errors for one that is too large or damaged.

use crate::error::{Error, Kind, Result};
use crate::format::MOST_ROW_BYTES;
use crate::format::archive::{Archive, damaged_zip};

/// The most that is held in memory at once: the shared strings, the styles, or a whole XLS file.
pub const MOST_HELD_BYTES: u64 = 512 << 20;
pub const MOST_SHEET_BYTES: u64 = 16 << 30;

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

/// Refuses a workbook whose members are too large. The sizes that a zip declares may be false, so the readers also
/// count as they go.
pub fn check_sizes(archive: &mut Archive) -> Result<()> {
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(damaged_zip)?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        let is_held = ["sharedstrings", "styles"].iter().any(|held| name.to_lowercase().contains(held));
        let most = if is_held { MOST_HELD_BYTES } else { MOST_SHEET_BYTES };
        if member.size() > most {
            return Err(too_large(&name, most));
        }
    }
    Ok(())
}
