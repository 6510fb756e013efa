//! Surveys parts, and makes the table fit what was found, before any of their rows are written.

pub mod untyped;
pub mod unused;

use super::input::{DownloadCache, PartInput};
use super::loading::file_info;
use super::run::Run;
use super::snapshot::{LedgerSnapshot, lock_all};
use crate::config::{Job, NewColumns};
use crate::db::{Connection, Table, TableName};
use crate::decode::{self, DropFindings, Growth, Survey, Target, find_column};
use crate::error::{Error, Kind, Result};
use crate::ledger::{drops, parts};
use crate::model::{Column, ColumnType, Mode, PART_ID, PartState, calendar};
use crate::source::{Fetcher, Object};
use crate::table::{self, ddl};
use futures::StreamExt;
use std::sync::Arc;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// Surveys the objects in parallel. Returns what is in those that can be read and pass `check`, and the others' errors.
pub async fn survey(
    job: &Job,
    fetcher: &Fetcher,
    copies: &Arc<DownloadCache>,
    target: Target,
    objects: Vec<Object>,
    check: &(dyn Fn(&Survey) -> Result<()> + Sync),
) -> (Survey, Vec<(Object, Error)>) {
    let (target, abandoned) = (Arc::new(target), CancellationToken::new());
    let _abandon_on_return = abandoned.clone().drop_guard();
    let at_once =
        if objects.iter().all(super::schedule::is_small) { super::schedule::SMALL_AT_ONCE } else { job.parallel };
    let (fetcher, copies) = (fetcher.clone(), copies.clone());
    let turns = Arc::new(Semaphore::new(job.parallel));
    let survey_one = move |object: Object| {
        let turns = turns.clone();
        let (fetcher, copies, target, abandoned, part) =
            (fetcher.clone(), copies.clone(), target.clone(), abandoned.clone(), object.clone());
        let surveying = AbortOnDropHandle::new(tokio::spawn(async move {
            copies.fetch(&fetcher, &part).await?;
            let mut input = PartInput::open(&fetcher, &copies, &part, 0, abandoned);
            if super::schedule::is_small(&part) {
                input.fetch_whole().await;
            }
            let _turn = turns.acquire().await;
            tokio::task::spawn_blocking(move || decode::survey(&mut input, file_info(&part), &target)).await?
        }));
        async move { (object, surveying.await.unwrap_or_else(|panic| Err(panic.into()))) }
    };
    let (mut whole, mut failed) = (Survey::default(), Vec::new());
    let mut surveys = futures::stream::iter(objects).map(survey_one).buffered(at_once);
    while let Some((object, survey)) = surveys.next().await {
        if let Err(error) = survey.and_then(|survey| check(&survey).map(|()| whole.merge(survey))) {
            failed.push((object, error));
        }
    }
    (whole, failed)
}

impl Run<'_> {
    pub async fn target(
        &self,
        db: &mut Connection,
        snapshot: &LedgerSnapshot,
        table: Option<&Table>,
    ) -> Result<Target> {
        let job = &self.importer.job;
        let Some(table) = table.filter(|_| job.select.is_none()) else {
            return Ok(Target::unbound(job.format.clone()));
        };
        let growth = match table.is_ours {
            false => Growth::None,
            true if unused::is_unused(db, snapshot, table).await? => Growth::Any,
            true => Growth::Wider,
        };
        let key = match job.key.is_empty() {
            true if job.mode.is_staged() => table.primary_key.clone(),
            _ => job
                .key
                .iter()
                .map(|name| Ok(table::named(&table.columns, name, "key")?.name.clone()))
                .collect::<Result<_>>()?,
        };
        Ok(Target {
            columns: table.columns.clone(),
            constants: self.scope(table)?.constants(),
            key,
            new_columns: self.new_columns(table),
            growth,
            untyped: untyped::of_table(db, table).await?,
            ..Target::unbound(job.format.clone())
        })
    }

    pub fn new_columns(&self, table: &Table) -> NewColumns {
        self.importer.job.new_columns.unwrap_or(if table.is_ours { NewColumns::Add } else { NewColumns::Fail })
    }

    /// Adds to or widens the table as the survey calls for. Returns it with the target to cast for.
    pub async fn fit_table(
        &mut self,
        snapshot: &LedgerSnapshot,
        survey: &Survey,
        earlier: &DropFindings,
    ) -> Result<(Option<Table>, Target)> {
        let format = self.importer.job.format.clone();
        let mut db = self.importer.connect().await?;
        let mut table = db.describe(&snapshot.name).await?;
        let mut target = self.target(&mut db, snapshot, table.as_ref()).await?;
        let is_due = |column: &Column| target.untyped.contains(&column.name) && survey.has_values(&column.name);
        if target.columns.iter().any(is_due) {
            let settled: Vec<_> = target.columns.iter().filter(|column| !is_due(column)).cloned().collect();
            let locales = earlier.locales(&survey.clues(&settled, true, &format), &format);
            let mut typed = survey.new_columns(&settled, &format, &locales);
            typed.retain(is_due);
            drop(db);
            self.give_types(snapshot, &typed).await?;
            db = self.importer.connect().await?;
            table = db.describe(&snapshot.name).await?;
            target = self.target(&mut db, snapshot, table.as_ref()).await?;
        }
        let Some(table) = table else { return Ok((None, target)) };
        let (takes_new, growth) = (target.new_columns == NewColumns::Add, target.growth);
        let locales = earlier.locales(&survey.clues(&table.columns, takes_new, &format), &format);
        let added = if takes_new { survey.new_columns(&table.columns, &format, &locales) } else { Vec::new() };
        let added = untyped::marked(added, survey, &format);
        let widened = |column: &Column, whole_digits| match growth {
            Growth::None => None,
            _ => survey.widened(column, &format, &locales, growth == Growth::Any, whole_digits),
        };
        if added.is_empty() && table.columns.iter().all(|column| widened(column, 0).is_none()) {
            return Ok((Some(table), target));
        }

        let became_text = self.grow_table(db, snapshot, &added, &widened).await?;
        let mut db = self.importer.connect().await?;
        if became_text && self.importer.job.mode.is_staged() {
            self.unstage(&mut db, snapshot).await?;
        }
        let table = db.describe(&snapshot.name).await?;
        let target = self.target(&mut db, snapshot, table.as_ref()).await?;
        Ok((table, target))
    }

    /// `widened` is given a column, and the most digits that its numbers have before the point.
    /// Says whether a column became text.
    pub async fn grow_table(
        &mut self,
        mut db: Connection,
        snapshot: &LedgerSnapshot,
        added: &[Column],
        widened: &(dyn Fn(&Column, u16) -> Option<Column> + Sync),
    ) -> Result<bool> {
        db.begin_ddl().await?;
        let table = db.describe(&snapshot.name).await?;
        let table = table.ok_or_else(|| Kind::Changed.error(format!("{} was dropped", snapshot.name)))?;
        let (made, mut became_text) = (unused::as_made(&mut db, snapshot, &table).await?, false);
        let mut waiting = untyped::recorded(&mut db, &table.name).await?;
        for column in added.iter().filter(|new| table.columns.iter().all(|column| column.name != new.name)) {
            ddl::add_column(&mut db, &table.name, &untyped::plain(column)).await?;
            waiting.remove(&column.name);
            waiting.extend(untyped::names(std::slice::from_ref(column)));
            self.note(format!("added the column {} {}", column.name, column.kind));
        }
        for column in &table.columns {
            if widened(column, 0).is_some()
                && let Some(wider) = widened(column, ddl::whole_digits(&mut db, &table.name, column).await?)
            {
                ddl::widen(&mut db, &table, &wider).await?;
                waiting.remove(&wider.name);
                became_text |= wider.kind.is_text();
                self.note(format!("widened the column {} to {}", wider.name, wider.kind));
            }
        }
        untyped::record(&mut db, &table.name, waiting).await?;
        if let Some(made) = made {
            unused::record_made(&mut db, &table.name, made.purpose).await?;
        }
        db.commit().await.map(|()| became_text)
    }

    /// Parts that were staged as numbers or dates have lost their spelling, which text has to keep.
    async fn unstage(&self, db: &mut Connection, snapshot: &LedgerSnapshot) -> Result<()> {
        drops::lock_table(db, &snapshot.name).await?;
        let staged: Vec<_> = parts::of_drop(db, snapshot.drop.id)
            .await?
            .into_iter()
            .filter(|part| part.state == PartState::Staged)
            .collect();
        lock_all(db, &staged).await?;
        parts::unload(db, staged).await?;
        db.commit().await
    }

    /// Creates the table with these columns, unless another process just has. An unused one is made anew.
    pub async fn make_table(&mut self, snapshot: &LedgerSnapshot, columns: Vec<Column>, purpose: i64) -> Result<()> {
        let (waiting, mut columns) = (untyped::names(&columns), columns.iter().map(untyped::plain).collect::<Vec<_>>());
        let (job, name) = (self.importer.job.clone(), &snapshot.name);
        let scope = job.scope_on(self.request.date);
        for (column, value) in &scope {
            if find_column(&columns, column).is_none() {
                columns.push(Column::new(
                    column,
                    if calendar::parse_date(value.as_bytes()).is_some() { ColumnType::Date } else { ColumnType::TEXT },
                ));
            }
        }
        // A command that names no key may be counting on the one that an earlier command gave the table.
        let inherited = snapshot.table.as_ref().map(|table| &table.primary_key).filter(|_| job.mode == Mode::Upsert);
        let named_key = inherited.filter(|_| job.key.is_empty()).unwrap_or(&job.key);
        if job.mode == Mode::Upsert && named_key.is_empty() {
            return Err(Kind::Usage.error(format!(
                "upsert needs a key, and there is no table {name} to take one from: name it with --key"
            )));
        }
        // Under replace each scope has its own rows, so a key may come once in each.
        let confining =
            scope.iter().map(|(column, _)| column).filter(|_| job.mode == Mode::Replace && !job.key.is_empty());
        let mut key: Vec<Column> = Vec::new();
        for name in confining.chain(named_key) {
            let column = table::named(&columns, name, "key")?;
            key.extend(Some(column.clone()).filter(|column| !key.contains(column)));
        }
        columns.extend((job.mode == Mode::Append).then(|| Column::new(PART_ID, ColumnType::BIGINT)));
        if snapshot.table.is_some() {
            return self.remake_table(snapshot, &columns, &key, waiting, purpose).await;
        }
        let mut db = self.importer.connect().await?;
        db.begin_ddl().await?;
        if db.describe(name).await?.is_none() {
            ddl::create(&mut db, name, &columns, &key).await?;
            unused::record_made(&mut db, name, purpose).await?;
            untyped::record(&mut db, name, waiting).await?;
            self.made_table = true;
            self.note(format!("created the table {name}"));
        }
        db.commit().await
    }

    pub async fn prepare_change_log(&self, db: &mut Connection, name: &TableName) -> Result<()> {
        if self.importer.job.changes
            && let Some(table) = db.describe(name).await?
            && !ddl::changes_lacks(&table, db.describe(&ddl::changes_name(name)).await?.as_ref()).is_empty()
        {
            let mut db = self.importer.connect().await?;
            db.begin_ddl().await?;
            ddl::align_changes(&mut db, &table).await?;
            db.commit().await?;
        }
        Ok(())
    }
}
