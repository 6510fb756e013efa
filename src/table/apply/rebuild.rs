//! Empties the table and writes it again. Building an index once is far cheaper than updating it row by row.

use super::recount;
use crate::db::{Connection, Visibility, ops};
use crate::error::{Kind, Result, failpoint};
use crate::table::transfer::{copy_row, transfer};
use crate::table::{Incoming, Publication};

/// Returns how many rows it wrote.
pub async fn rebuild(db: &mut Connection, publication: &Publication, incoming: &mut Incoming) -> Result<u64> {
    let (backend, table) = (db.backend(), &publication.table.name);
    if !backend.can_rebuild() {
        return Err(Kind::Usage.error("publish = rebuild needs PostgreSQL"));
    }
    if !publication.key.is_empty() && incoming.rejected.rows() > 0 {
        return Err(Kind::Data
            .error("rebuild would remove the rows whose new versions were rejected")
            .remedy("Correct the files, or publish this drop with --publish diff."));
    }
    if backend.visibility(db, table).await? != Visibility::All {
        return Err(Kind::Usage
            .error(format!("rebuild would also remove the rows of {table} that row-level security hides"))
            .remedy("Publish with --publish diff."));
    }
    let indexes = backend.empty_for_rebuild(db, table).await?;
    failpoint("mid-publish")?;
    let kept = incoming.kept();
    let added =
        transfer(db, &backend.table(table), &publication.columns, &mut incoming.rows, Some(&kept), &copy_row).await?;
    ops::recreate_indexes(db, &indexes).await?;
    recount::confirm_exactly(db, &publication.rows, added).await?;
    Ok(added)
}
