//! Surveys parts, and makes the table fit what was found, before any of their rows are written.

use super::facts::{Facts, lock_all};
use super::input::{Copies, Input};
use super::loading::file_info;
use super::run::Run;
use crate::bucket::{Fetcher, Object};
use crate::config::{Job, NewColumns};
use crate::db::{Connection, Table, TableName};
use crate::decode::{self, DropFindings, Growth, Habits, Survey, Target, find_column};
use crate::error::{Error, Kind, Result};
use crate::ledger::{drops, parts};
use crate::model::{Column, ColumnType, Mode, PART_ID, PartState, calendar};
use crate::table::{self, ddl};
use futures::StreamExt;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// Surveys the objects in parallel. Returns what is in those that can be read and pass `check`, and the others' errors.
pub async fn survey(
    job: &Job,
    fetcher: &Fetcher,
    copies: &Arc<Copies>,
    target: Target,
    objects: Vec<Object>,
    check: &(dyn Fn(&Survey) -> Result<()> + Sync),
) -> (Survey, Vec<(Object, Error)>) {
    let (target, abandoned) = (Arc::new(target), CancellationToken::new());
    let _abandon_on_return = abandoned.clone().drop_guard();
    let at_once = if objects.iter().all(|object| object.size <= super::schedule::SMALL_PART) {
        super::schedule::SMALL_AT_ONCE
    } else {
        job.parallel
    };
    let (fetcher, copies) = (fetcher.clone(), copies.clone());
    let survey_one = move |object: Object| {
        let (fetcher, copies, target, abandoned, part) =
            (fetcher.clone(), copies.clone(), target.clone(), abandoned.clone(), object.clone());
        let surveying = AbortOnDropHandle::new(tokio::spawn(async move {
            copies.fetch(&fetcher, &part).await?;
            let mut input = Input::open(&fetcher, &copies, &part, 0, abandoned);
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
    pub async fn target(&self, db: &mut Connection, facts: &Facts, table: Option<&Table>) -> Result<Target> {
        let job = &self.importer.job;
        let Some(table) = table.filter(|_| job.select.is_none()) else {
            return Ok(Target::unbound(job.format.clone()));
        };
        let growth = match table.is_ours {
            false => Growth::None,
            true if drops::has_published(db, facts.drop.table_id).await?
                || table::has_more_than(db, &table.name, &Default::default(), 0).await? =>
            {
                Growth::Wider
            }
            true => Growth::Any,
        };
        let key = match job.key.is_empty() {
            true if job.mode.is_staged() => table.primary_key.clone(),
            _ => job
                .key
                .iter()
                .map(|name| Ok(table::named(&table.columns, name, "key")?.name.clone()))
                .collect::<Result<_>>()?,
        };
        let new_columns = job.new_columns.unwrap_or(if table.is_ours { NewColumns::Add } else { NewColumns::Fail });
        Ok(Target {
            columns: table.columns.clone(),
            constants: self.scope(table)?.constants(),
            key,
            new_columns,
            growth,
            ..Target::unbound(job.format.clone())
        })
    }

    /// Creates, adds to or widens the table as the survey calls for. Returns it with the target to cast for.
    pub async fn fit_table(
        &mut self,
        facts: &Facts,
        survey: &Survey,
        earlier: &DropFindings,
    ) -> Result<(Option<Table>, Target)> {
        let job = self.importer.job.clone();
        let mut db = self.importer.connect().await?;
        let columns = facts.table.as_ref().map_or(&[][..], |table| &table.columns);
        let target = self.target(&mut db, facts, facts.table.as_ref()).await?;
        let habits =
            earlier.habits(&survey.clues(columns, target.new_columns == NewColumns::Add, &job.format), &job.format);
        if job.select.is_some() {
            return Ok((None, Target { columns: self.columns_for_select(&db, facts, survey, &habits), ..target }));
        }
        let added = |table: &Table, target: &Target| match target.new_columns {
            NewColumns::Add => survey.new_columns(&table.columns, &job.format, &habits),
            _ => Vec::new(),
        };
        let widened = |column: &Column, target: &Target, whole_digits| match target.growth {
            Growth::None => None,
            growth => survey.widened(column, &job.format, &habits, growth == Growth::Any, whole_digits),
        };
        if let Some(table) = &facts.table
            && added(table, &target).is_empty()
            && table.columns.iter().all(|column| widened(column, &target, 0).is_none())
        {
            return Ok((Some(table.clone()), target));
        }

        db.begin_ddl().await?;
        let mut became_text = false;
        if let Some(table) = db.describe(&facts.name).await? {
            let target = self.target(&mut db, facts, Some(&table)).await?;
            for column in added(&table, &target) {
                ddl::add_column(&mut db, &table.name, &column).await?;
                self.note(format!("added the column {} {}", column.name, column.kind));
            }
            for column in &table.columns {
                if widened(column, &target, 0).is_some()
                    && let Some(wider) =
                        widened(column, &target, ddl::whole_digits(&mut db, &table.name, column).await?)
                {
                    ddl::widen(&mut db, &table, &wider).await?;
                    became_text |= wider.kind.is_text();
                    self.note(format!("widened the column {} to {}", wider.name, wider.kind));
                }
            }
        } else if !survey.columns.is_empty() {
            self.create_table(&mut db, &facts.name, survey.new_columns(&[], &job.format, &habits)).await?;
        }
        db.commit().await?;
        drop(db);
        let mut db = self.importer.connect().await?;
        if became_text && job.mode.is_staged() {
            self.unstage(&mut db, facts).await?;
        }
        let table = db.describe(&facts.name).await?;
        let target = self.target(&mut db, facts, table.as_ref()).await?;
        Ok((table, target))
    }

    /// Parts that were staged as numbers or dates have lost their spelling, which text has to keep.
    async fn unstage(&self, db: &mut Connection, facts: &Facts) -> Result<()> {
        drops::lock_table(db, &facts.name).await?;
        let staged: Vec<_> = parts::of_drop(db, facts.drop.id)
            .await?
            .into_iter()
            .filter(|part| part.state == PartState::Staged)
            .collect();
        let staged = lock_all(db, &staged).await?;
        parts::unload(db, staged).await?;
        db.commit().await
    }

    /// A column with no values takes the type that it had in the last drop, so that the same query fits every drop.
    fn columns_for_select(&self, db: &Connection, facts: &Facts, survey: &Survey, habits: &Habits) -> Vec<Column> {
        let mut columns = survey.new_columns(&[], &self.importer.job.format, habits);
        for (column, (_, profile)) in columns.iter_mut().zip(&survey.columns) {
            let known = facts
                .last
                .iter()
                .map(|last| &last.published_columns.0)
                .chain(facts.table.iter().map(|table| &table.columns));
            let known = known.filter_map(|columns| find_column(columns, &column.name)).find(|known| {
                known.kind.is_number() || matches!(known.kind, ColumnType::Date | ColumnType::Timestamp { .. })
            });
            if let (true, true, Some(known)) = (profile.is_empty(), column.kind.is_text(), known) {
                column.kind = known.kind.clone();
            }
            column.kind = db.dialect().stored_kind(&column.kind);
        }
        columns
    }

    pub async fn create_table(
        &mut self,
        db: &mut Connection,
        name: &TableName,
        mut columns: Vec<Column>,
    ) -> Result<()> {
        let job = self.importer.job.clone();
        let scope = job.scope_on(self.request.date);
        for (column, value) in &scope {
            if find_column(&columns, column).is_none() {
                columns.push(Column::new(
                    column,
                    if calendar::parse_date(value.as_bytes()).is_some() { ColumnType::Date } else { ColumnType::TEXT },
                ));
            }
        }
        if job.mode == Mode::Upsert && job.key.is_empty() {
            return Err(Kind::Usage.error(format!(
                "upsert needs a key, and there is no table {name} to take one from: name it with --key"
            )));
        }
        // Under replace each scope has its own rows, so a key may come once in each.
        let confining =
            scope.iter().map(|(column, _)| column).filter(|_| job.mode == Mode::Replace && !job.key.is_empty());
        let mut key: Vec<Column> = Vec::new();
        for name in confining.chain(&job.key) {
            let column = table::named(&columns, name, "key")?;
            key.extend(Some(column.clone()).filter(|column| !key.contains(column)));
        }
        columns.extend((job.mode == Mode::Append).then(|| Column::new(PART_ID, ColumnType::BIGINT)));
        ddl::create(db, name, &columns, &key).await?;
        self.made_table = true;
        self.note(format!("created the table {name}"));
        Ok(())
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
