//! What has been sent to each job's `notify` URL, so that nothing is sent twice.

use super::record::{self, stored};
use crate::db::Connection;
use crate::error::Result;
use crate::model::stable_id;

stored! {
    pub struct Notice in "bucketload_notices" {
        /// A hash of the job's name and the subject.
        id: i64,
        /// The state that was announced last.
        state: String,
    }
    primary key (id)
}

/// Records that `state` is about to be announced for a subject, which is a drop or a late date. Returns the state that
/// was announced before, or None if it was already this one. Of several processes that try at once, only one gets Some.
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
