//! What has been sent to each job's `notify` URL, so that nothing is sent twice.

use super::record::{self, stored};
use crate::db::Connection;
use crate::error::Result;
use crate::model::stable_id;

stored! {
    pub struct Notice in "bucketload_notices" {
        id: i64,
        state: String,
    }
    primary key (id)
}

/// Notes that a job's owners are being told of a date's state. Returns what they were told before, or None if it was
/// this, so that of several watchers only one tells them.
pub async fn claim(db: &mut Connection, job: &str, subject: &str, state: &str) -> Result<Option<String>> {
    let id = stable_id(&[job, subject]);
    let before = record::select::<Notice>(db, &format!("id = {id}")).await?.pop().unwrap_or_default().state;
    if before == state {
        return Ok(None);
    }
    let (old, new) = (db.dialect().text(&before), db.dialect().text(state));
    db.begin().await?;
    record::upsert(db, &[Notice { id, state: String::new() }], &["id"]).await?;
    let claimed =
        db.execute(&format!("UPDATE bucketload_notices SET state = {new} WHERE id = {id} AND state = {old}")).await?
            == 1;
    db.commit().await?;
    Ok(claimed.then_some(before))
}
