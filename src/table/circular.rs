//! Writes to a table whose foreign keys lead back to it, as from an employee to a manager.
//!
//! A delete there can cascade to rows that stay, so it comes last if it can, and what it did is checked.

use super::keyed::Written;
use super::scratch::{self, SEQUENCE};
use super::{Publication, union};
use crate::db::{Connection, Record, TableName};
use crate::error::{Kind, Result, failpoint};
use crate::model::{Column, text::counted};
use crate::spill::{Hashes, RowSet, hash_row};

/// The foreign keys of such a table, as `Publishing::references` lists them.
pub(super) struct Circle(Vec<Record>);

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Update,
    Add,
    Remove,
    /// MySQL checks a foreign key after each row, so a row has to go before the one that it points at.
    RemoveLeavesFirst,
}

fn parent(reference: &Record) -> TableName {
    TableName { schema: reference[2].clone(), name: reference[3].clone().unwrap_or_default() }
}

impl Circle {
    /// None where no foreign key leads back to the table.
    pub async fn of(db: &mut Connection, table: &TableName) -> Result<Option<Circle>> {
        let own = db.query(&db.dialect().references(table)).await?;
        let (mut pending, mut seen): (Vec<_>, _) = (own.iter().map(parent).collect(), Vec::new());
        while let Some(next) = pending.pop() {
            if next == *table {
                return Ok(Some(Circle(own)));
            } else if !seen.contains(&next) {
                pending.extend(db.query(&db.dialect().references(&next)).await?.iter().map(parent));
                seen.push(next);
            }
        }
        Ok(None)
    }

    fn includes(&self, column: &Column) -> bool {
        self.0.iter().any(|reference| reference[1].as_ref().is_some_and(|name| name.eq_ignore_ascii_case(&column.name)))
    }
}

impl Publication {
    /// A step that the database refuses is tried again after the next one that it accepts.
    pub(super) async fn write_in_circle(&self, db: &mut Connection, circle: &Circle, leaving: u64) -> Result<Written> {
        self.log_new(db).await?;
        let present = scratch::pick(db, "present", &format!("SELECT n.{SEQUENCE} {}", self.paired())).await?.0;
        let was_present = format!("n.{SEQUENCE} IN (SELECT {SEQUENCE} FROM {present})");
        let removals = [Step::Remove, Step::RemoveLeavesFirst];
        let mut pending = vec![Step::Update, Step::Add];
        pending.extend(removals.into_iter().filter(|_| leaving > 0));

        let (mut written, mut refusals) = (Written::default(), Vec::new());
        while let Some(&step) = pending.get(refusals.len()) {
            db.execute("SAVEPOINT attempt").await?;
            let attempt = match step {
                Step::Update => self.update(db, &was_present).await.map(|rows| written.updated = rows),
                Step::Add => self.add(db).await.map(|rows| written.added = rows),
                _ => self.remove_no_others(db, circle, leaving, step).await.map(|rows| written.removed = rows),
            };
            match attempt {
                Ok(()) => {
                    pending.retain(|other| *other != step && !(removals.contains(&step) && removals.contains(other)));
                    refusals.clear();
                    failpoint("mid-publish")?;
                }
                Err(refusal) if refusal.kind.is_refusal() => {
                    db.execute("ROLLBACK TO SAVEPOINT attempt").await?;
                    refusals.push(refusal);
                }
                Err(error) => return Err(error),
            }
            db.execute("RELEASE SAVEPOINT attempt").await?;
        }
        refusals.into_iter().next().map_or(Ok(written), Err)
    }

    /// Deletes the `leaving` rows, and fails if that removes another row in scope or changes what the drop gave it.
    async fn remove_no_others(&self, db: &mut Connection, circle: &Circle, leaving: u64, step: Step) -> Result<u64> {
        let links: Vec<_> = self.columns.iter().filter(|column| circle.includes(column)).cloned().collect();
        let columns = union(&self.key_columns(), &links);
        let mut before = self.hash_columns(db, &columns).await?;
        let first = (step == Step::RemoveLeavesFirst).then(|| self.is_leaf(circle));
        self.remove_old(db, leaving, first.as_deref()).await?;
        let mut after = self.hash_columns(db, &columns).await?;
        // The database does not count the rows that it deletes by a cascade.
        let gone = before.unpaired(&RowSet::default(), &mut after)?.0.count();
        if gone <= leaving {
            return Ok(gone);
        }
        Err(Kind::Refused
            .error(format!(
                "to delete the rows that the drop lacks would cascade to {} that it has",
                counted(gone - leaving, "row")
            ))
            .remedy("Nothing was changed. Correct the files, in which rows point at others that are missing."))
    }

    async fn hash_columns(&self, db: &mut Connection, columns: &[Column]) -> Result<Hashes> {
        let query = format!("SELECT {} FROM {} AS t WHERE {}", self.read(columns), self.name, self.in_scope);
        let (kinds, mut rows): (Vec<_>, _) =
            (columns.iter().map(|column| column.kind.clone()).collect(), <Hashes>::default());
        db.scan(&query, &kinds, &mut |row| rows.push(hash_row(row))).await?;
        Ok(rows)
    }

    /// Holds for the rows of `t` at which no row of the table points. DISTINCT lets MySQL read the table that it changes.
    fn is_leaf(&self, circle: &Circle) -> String {
        let is_unreferenced = |key: &[Record]| {
            let name =
                |reference: &Record, place: usize| self.dialect.quote(reference[place].as_deref().unwrap_or_default());
            let own: Vec<_> = key.iter().map(|reference| name(reference, 1)).collect();
            let same: Vec<_> =
                key.iter().map(|reference| format!("c.{} = t.{}", name(reference, 1), name(reference, 4))).collect();
            format!(
                " AND NOT EXISTS (SELECT 1 FROM (SELECT DISTINCT {} FROM {}) AS c WHERE {})",
                own.join(", "),
                self.name,
                same.join(" AND ")
            )
        };
        let keys = circle.0.chunk_by(|one, other| one[0] == other[0]).filter(|key| parent(&key[0]) == self.table.name);
        format!("1 = 1{}", keys.map(is_unreferenced).collect::<String>())
    }
}
