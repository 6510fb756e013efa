//! Rewrites the table from nothing. Building an index once is far cheaper than keeping it up row by row.

use super::transfer::{Transfer, as_it_is};
use super::visibility::{Visibility, visibility};
use super::{Incoming, Publication};
use crate::db::Connection;
use crate::error::{Kind, Result, failpoint};
use crate::model::Counts;

impl Publication {
    pub async fn rebuild(&self, db: &mut Connection, incoming: &mut Incoming, removed: u64) -> Result<Counts> {
        let steps =
            self.dialect.rebuild(&self.name).ok_or_else(|| Kind::Usage.error("publish = rebuild needs PostgreSQL"))?;
        if !self.key.is_empty() && incoming.rejected.rows() > 0 {
            return Err(Kind::Data
                .error("rebuild would remove the rows whose new versions were rejected")
                .remedy("Correct the files, or publish this drop with --publish diff."));
        }
        if visibility(db, &self.table.name).await? != Visibility::All {
            return Err(Kind::Usage
                .error(format!(
                    "rebuild would also remove the rows of {} that row-level security hides",
                    self.table.name
                ))
                .remedy("Publish with --publish diff."));
        }
        db.execute(&steps.empty).await?;
        let indexes = db.query(&steps.indexes).await?;
        for index in &indexes {
            db.execute_any(index[0].as_ref()).await?;
        }
        failpoint("mid-publish")?;
        let kept = incoming.kept();
        let additions = Transfer::new(db, &self.columns, &mut incoming.rows, Some(&kept), &as_it_is)?;
        let added = additions.write(db, &self.name).await?;
        for index in &indexes {
            db.execute_any(index[1].as_ref()).await?;
        }
        self.confirm_exactly(db, added).await?;
        Ok(Counts { added, removed, ..Counts::default() })
    }
}
