//! Revisits decisions that were taken when only some of the parts had been read. If one turns out wrong, the parts or
//! the table are corrected, and the pass starts over.

use super::select;
use super::staged::StagedDrop;
use crate::db::Connection;
use crate::error::{Kind, Result};
use crate::import::context::PassContext;
use crate::import::evolve::{self, unused};
use crate::import::snapshot::LedgerSnapshot;
use crate::import::survey::{self, findings, spellings};
use crate::ledger::{Part, parts};
use crate::model::text::listed;
use crate::schema::Target;
use std::collections::HashSet;
use std::sync::{Arc, Mutex};

/// Each set of part ids that this run has had read again. A set that is misread a second time never will be read right.
#[derive(Default)]
pub struct RereadParts(Mutex<HashSet<Vec<i64>>>);

/// Has those parts loaded again that were read with another decimal mark, date order or type than the whole drop shows.
pub async fn check_one_reading(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    staged: &StagedDrop,
    reread: &RereadParts,
) -> Result<()> {
    let findings = findings::read(db, pass.listing, snapshot).await?;
    let locales = findings.locales(&Default::default(), &pass.job.format);
    let contradicted: HashSet<_> = findings.contradicted(&locales).into_iter().flat_map(|(_, ids)| ids).collect();
    let is_misread = |part: &&Part| {
        contradicted.contains(&part.id) || (pass.job.select.is_some() && has_lost_spelling(part, staged))
    };
    let misread: Vec<_> = staged.parts.iter().map(Arc::as_ref).filter(is_misread).cloned().collect();
    if misread.is_empty() {
        return Ok(());
    }
    let (names, ids) = (listed(misread.iter().map(|part| &part.name)), misread.iter().map(|part| part.id).collect());
    if !reread.0.lock().expect("nothing panics under this lock").insert(ids) {
        return Err(Kind::Data
            .error(format!("{names} and the drop's other parts still disagree on how their values read"))
            .remedy("Say how with --decimal, --date-format or --columns."));
    }
    pass.log.note(format!("read {names} again, in the light of the drop's other parts"));
    parts::unload(db, misread).await?;
    db.commit().await?;
    Err(Kind::StartOver.error("some parts have to be read again"))
}

/// Whether the part was staged with numbers or dates in a column that another part has made text.
fn has_lost_spelling(part: &Part, staged: &StagedDrop) -> bool {
    let is_text = |name: &str| staged.columns.iter().any(|column| column.name == name && column.kind.is_text());
    part.rows_read > 0 && part.staged_columns.0.iter().any(|column| !column.kind.is_text() && is_text(&column.name))
}

/// Makes an unused table fit the whole drop, if it was created for only some of the parts or for other settings.
pub async fn refit_unused_table(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    staged: &StagedDrop,
) -> Result<()> {
    let job = pass.job;
    if (job.select.is_some() && staged.counts.loaded == 0) || !unused::should_remake(db, pass, snapshot).await? {
        return Ok(());
    }
    if job.select.is_some() {
        return select::create_table(db, pass, snapshot, staged).await;
    }
    db.rollback().await;
    let (fetcher, target) = (pass.importer.fetcher(pass.request).await?, Target::unbound(job.format.clone()));
    let (survey, unreadable) =
        survey::survey(&fetcher, &Arc::default(), job.parallel, target, pass.listing.parts.clone(), &|_| Ok(())).await;
    if let Some((object, error)) = unreadable.iter().find(|(_, error)| error.kind != Kind::Data) {
        return Err(error.clone().at(&object.name));
    }
    if unreadable.is_empty() && !survey.columns.is_empty() {
        spellings::record(pass, &survey, true).await?;
        evolve::create_for_survey(pass, snapshot, &survey, &findings::initial(snapshot)).await?;
    } else {
        // Some part's header can only be found by the table's column names, or no part has one. The table stays.
        db.begin().await?;
        unused::record_origin(db, &snapshot.name, unused::inputs(pass)).await?;
        db.commit().await?;
    }
    Err(Kind::StartOver.error("the unused table had to be fitted to the whole drop"))
}
