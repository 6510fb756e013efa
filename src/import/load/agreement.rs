//! Makes sure that a drop's parts, whenever and by whomever they were loaded, were all read in one way.

use super::headers::uneven_columns;
use crate::db::Connection;
use crate::decode::{ColumnLocales, DropFindings};
use crate::error::{Kind, Result};
use crate::import::run::Run;
use crate::import::snapshot::LedgerSnapshot;
use crate::import::staged::StagedDrop;
use crate::ledger::{Part, details, parts};
use crate::model::Mode;
use crate::model::text::listed;
use crate::source::Listing;
use std::collections::HashSet;

/// Parts' findings are summed up this many at a time, so that memory does not grow with a drop.
const FINDINGS_AT_ONCE: usize = 2000;

/// What the drop's listed parts have shown. A part has findings only while it is loaded.
pub async fn read_findings(db: &mut Connection, listing: &Listing, snapshot: &LedgerSnapshot) -> Result<DropFindings> {
    let mut all = DropFindings::new(snapshot.drop.habits.0.clone());
    for objects in listing.parts.chunks(FINDINGS_AT_ONCE) {
        let id =
            |object| snapshot.parts.get(&snapshot.part_id(object)).map_or(snapshot.part_id(object), |part| part.id);
        for (id, findings) in details::read(db, objects.iter().map(id).collect()).await? {
            all.add(id, findings);
        }
    }
    Ok(all)
}

/// Appended rows are in the table for good, so only a person can mend those that were misread.
pub async fn check_appended(
    db: &mut Connection,
    snapshot: &LedgerSnapshot,
    findings: &DropFindings,
    locales: &ColumnLocales,
) -> Result<()> {
    let Some((contradiction, ids)) = findings.contradicted(locales).into_iter().next() else { return Ok(()) };
    let parts = parts::find(db, ids.to_vec()).await?;
    let mut names: Vec<_> = parts.iter().map(|part| &part.name).collect();
    names.sort();
    let [same, other] = contradiction.settings;
    let has_part_id = db.describe(&snapshot.name).await?.as_ref().is_some_and(crate::table::has_part_id);
    let otherwise = match has_part_id && parts.iter().all(|part| part.tag.is_some()) {
        true => format!("pass {other} --reload to append the drop anew"),
        false => format!(
            "correct those rows yourself: without a _part_id column they cannot be told from others. \
             Or empty the table first, and then pass {other} --reload"
        ),
    };
    Err(Kind::Data
        .error(format!(
            "the rows of {} were appended with {}, and the drop's other parts do not bear that out",
            listed(names),
            contradiction.reading
        ))
        .remedy(format!(
            "If that reading is right, pass {same}. If it is not, {otherwise}. \
             If one file is at fault, upload a corrected one."
        )))
}

/// Whether the part was staged with numbers or dates in a column that another part has made text.
fn has_lost_spelling(part: &Part, staged: &StagedDrop) -> bool {
    let is_text = |name: &str| staged.columns.iter().any(|column| column.name == name && column.kind.is_text());
    part.rows_read > 0 && part.staged_columns.0.iter().any(|column| !column.kind.is_text() && is_text(&column.name))
}

impl Run<'_> {
    /// The last check of an appended drop, since parts that load at the same time cannot see one another.
    pub async fn check_appended_drop(
        &self,
        db: &mut Connection,
        listing: &Listing,
        snapshot: &LedgerSnapshot,
    ) -> Result<()> {
        let findings = read_findings(db, listing, snapshot).await?;
        check_appended(db, snapshot, &findings, &findings.locales(&Default::default(), &self.importer.job.format)).await
    }

    /// Says whether the staged drop can be published as it is. If not, the transaction has ended, and the next pass
    /// finds what is left to do.
    pub async fn is_publishable(
        &mut self,
        db: &mut Connection,
        listing: &Listing,
        snapshot: &LedgerSnapshot,
        staged: &StagedDrop,
    ) -> Result<bool> {
        let job = self.importer.job.clone();
        if job.mode == Mode::Upsert
            && let Some(reason) = uneven_columns(&job, &staged.parts)
        {
            return Err(Kind::Data.error(reason).remedy(
                "Give every part the same columns, or upsert each kind of part on its own, chosen with --files.",
            ));
        }
        let findings = read_findings(db, listing, snapshot).await?;
        let locales = findings.locales(&Default::default(), &job.format);
        let misread: HashSet<_> = findings.contradicted(&locales).into_iter().flat_map(|(_, ids)| ids).collect();
        let misread: Vec<_> = staged
            .parts
            .iter()
            .filter(|part| misread.contains(&part.id) || (job.select.is_some() && has_lost_spelling(part, staged)))
            .map(|part| Part::clone(part))
            .collect();
        if misread.is_empty() {
            return Ok(!self.remake_for_select(db, snapshot, staged).await?
                && !self.refit_unused_table(db, listing, snapshot).await?);
        }
        let names = listed(misread.iter().map(|part| &part.name));
        let note = format!("read {names} again, in the light of the drop's other parts");
        if self.summary.notes.contains(&note) {
            return Err(Kind::Data
                .error(format!("{names} and the drop's other parts still disagree on how their values read"))
                .remedy("Say how with --decimal, --date-format or --columns."));
        }
        self.note(note);
        parts::unload(db, misread).await?;
        // The shards that loaded them may have ended.
        self.request.shard = None;
        db.commit().await.map(|()| false)
    }
}
