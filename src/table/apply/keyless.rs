//! Applies a difference without pairing rows by key: deletes the old rows, and adds the new ones in bulk.

use super::{change_log, remove};
use crate::db::Connection;
use crate::error::{Result, failpoint};
use crate::model::Counts;
use crate::table::transfer::{copy_row, transfer};
use crate::table::{Difference, Incoming, Live, Publication, referrers};

pub async fn apply(
    db: &mut Connection,
    publication: &Publication,
    incoming: &mut Incoming,
    live: &mut Live,
    difference: &Difference,
) -> Result<Counts> {
    let (Difference { old, new }, table) = (difference, &publication.table.name);
    let mut removed = 0;
    if old.count() > 0 {
        referrers::check_all_seen(db, table).await?;
        if old.count() == live.count() {
            removed = remove::all(db, publication, live, old).await?;
        } else {
            let listed = remove::list(db, publication, live, old).await?;
            removed = remove::listed(db, publication, &listed, old.count(), None).await?;
        }
    }
    failpoint("mid-publish")?;
    let name = db.dialect().table(table);
    let added = transfer(db, &name, &publication.columns, &mut incoming.rows, Some(new), &copy_row).await?;
    change_log::log_added(db, publication, &mut incoming.rows, new).await?;
    Ok(Counts { added, removed, ..Counts::default() })
}
