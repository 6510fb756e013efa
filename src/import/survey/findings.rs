//! What a drop's loaded parts have shown, whenever and by whichever process they were loaded.

use crate::db::Connection;
use crate::error::{Kind, Result};
use crate::import::snapshot::LedgerSnapshot;
use crate::ledger::details;
use crate::model::text::{counted, grouped};
use crate::schema::DropFindings;
use crate::source::{ExpectedRows, Listing, Object};

/// Findings are read for this many parts at a time, so that memory does not grow with a drop.
const FINDINGS_AT_ONCE: usize = 2000;

/// The findings of a drop of which no part is loaded. They are empty, unless ledger format 1 recorded its locales.
pub fn initial(snapshot: &LedgerSnapshot) -> DropFindings {
    DropFindings::new(snapshot.drop.locales.0.clone())
}

/// Sums the findings of the listed parts. Only a part that is loaded has any.
pub async fn read(db: &mut Connection, listing: &Listing, snapshot: &LedgerSnapshot) -> Result<DropFindings> {
    let mut all = initial(snapshot);
    for objects in listing.parts.chunks(FINDINGS_AT_ONCE) {
        let id = |object: &Object| snapshot.part_at(&object.url).map_or(snapshot.part_id(object), |part| part.id);
        for (id, findings) in details::read(db, objects.iter().map(id).collect()).await? {
            all.add(id, findings);
        }
    }
    Ok(all)
}

/// Checks that a part has the number of rows that its manifest states. Redshift's number may include the header, which
/// is accepted only if the part's first row is certainly one.
pub fn check_row_count(expected: Option<ExpectedRows>, rows: u64, has_sure_header: bool) -> Result<()> {
    let Some(expected) = expected.filter(|expected| expected.rows != rows) else { return Ok(()) };
    let error =
        Kind::Data.error(format!("it has {}, and the manifest says {}", counted(rows, "row"), grouped(expected.rows)));
    match expected.may_count_header && expected.rows == rows + 1 {
        true if has_sure_header => Ok(()),
        true => Err(error.remedy("Upload a corrected file, or if its first row is data, pass --header none.")),
        false => Err(error),
    }
}
