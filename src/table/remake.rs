//! The statements that give an empty table other columns and another key.
//!
//! The table is altered, not dropped: the user may lack the privilege to drop it, and may have built on it. A column
//! that an index or a view uses stays, although the files no longer supply it.

use super::ddl;
use crate::config::{DatabaseUrl, Format};
use crate::db::{Connection, Dialect, Table};
use crate::error::Result;
use crate::model::Column;

/// What differs between a table and the one that is wanted.
struct Change<'a> {
    table: &'a Table,
    key: &'a [Column],
    dropped: Vec<&'a Column>,
    /// Columns that are in use, each with the column that is wanted under its name.
    kept: Vec<(&'a Column, Option<&'a Column>)>,
    added: Vec<&'a Column>,
}

fn has_name(columns: &[Column], name: &str) -> bool {
    columns.iter().any(|column| column.name == name)
}

/// Says whether anything had to change.
pub async fn remake(
    db: &mut Connection,
    table: &Table,
    columns: &[Column],
    key: &[Column],
    format: &Format,
) -> Result<bool> {
    let dialect = db.dialect();
    let is_same = |(old, new): &(&Column, &Column)| {
        let is_key = has_name(key, &new.name);
        old.name == new.name
            && table.primary_key.contains(&old.name) == is_key
            && dialect.type_name(&old.kind, is_key) == dialect.type_name(&dialect.stored_kind(&new.kind), is_key)
    };
    let same = table.columns.iter().zip(columns).take_while(is_same).count();
    if same == table.columns.len() && same == columns.len() {
        return Ok(false);
    }
    let in_use = first_values(db, &columns_in_use(db, table)).await?;
    let (kept, dropped): (Vec<_>, Vec<_>) = table.columns[same..].iter().partition(|old| in_use.contains(&old.name));
    let change = Change {
        table,
        key,
        dropped,
        added: columns[same..].iter().filter(|new| kept.iter().all(|old| old.name != new.name)).collect(),
        kept: kept.into_iter().map(|old| (old, columns.iter().find(|new| new.name == old.name))).collect(),
    };
    let remade = match db.database().url() {
        DatabaseUrl::Postgres(_) => change.on_postgres(db, format).await,
        DatabaseUrl::MySql(_) => change.on_mysql(db, format).await,
        DatabaseUrl::Sqlite(_) => change.on_sqlite(db, columns).await,
    };
    remade.map(|()| true).map_err(|error| error.at(format!("making the unused table {} anew", table.name)))
}

async fn first_values(db: &mut Connection, query: &str) -> Result<Vec<String>> {
    Ok(db.query(query).await?.into_iter().flatten().flatten().collect())
}

/// A query for the columns that something besides the primary key uses, or may use.
fn columns_in_use(db: &Connection, table: &Table) -> String {
    let dialect = db.dialect();
    let name = dialect.text(&table.name.name);
    match db.database().url() {
        DatabaseUrl::Postgres(_) => format!(
            "SELECT a.attname FROM pg_depend AS d JOIN pg_attribute AS a ON (a.attrelid, a.attnum) = (d.refobjid, d.refobjsubid)
             WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = {}::regclass AND NOT (d.classid = 'pg_constraint'::regclass
             AND d.objid IN (SELECT oid FROM pg_constraint WHERE contype IN ('p', 'n')))",
            dialect.text(&dialect.table(&table.name))
        ),
        // A view's definition takes a privilege to read, so the names of its columns have to do.
        DatabaseUrl::MySql(_) => format!(
            "SELECT column_name FROM information_schema.statistics WHERE table_schema = {0} AND table_name = {name} AND index_name <> 'PRIMARY'
             UNION SELECT c.column_name FROM information_schema.columns AS c JOIN information_schema.tables AS t ON t.table_name = c.table_name
             WHERE c.table_schema = {0} AND t.table_schema = {0} AND t.table_type = 'VIEW'",
            table.name.schema.as_ref().map_or("DATABASE()".into(), |schema| dialect.text(schema))
        ),
        DatabaseUrl::Sqlite(_) => format!(
            "SELECT c.name FROM pragma_table_info({name}) AS c, sqlite_schema AS s
             WHERE s.type <> 'table' AND s.name NOT LIKE 'bucketload%' AND instr(lower(s.sql), lower({name})) AND instr(lower(s.sql), lower(c.name))"
        ),
    }
}

/// A column that is in use changes its type only to one that the job states.
fn stated<'a>(dialect: &dyn Dialect, old: &Column, new: Option<&'a Column>, format: &Format) -> Option<&'a Column> {
    new.filter(|new| {
        format.columns.iter().any(|rule| rule.kind.as_ref() == Some(&new.kind))
            && dialect.type_name(&old.kind, false) != dialect.type_name(&new.kind, false)
    })
}

impl Change<'_> {
    fn is_key(&self, column: &Column) -> bool {
        has_name(self.key, &column.name)
    }

    fn was_key(&self, column: &Column) -> bool {
        self.table.primary_key.contains(&column.name)
    }

    fn changes_key(&self) -> bool {
        self.key.len() != self.table.primary_key.len()
            || !self.key.iter().all(|column| self.was_key(column))
            || self.dropped.iter().any(|column| self.was_key(column))
    }

    fn define(&self, dialect: &dyn Dialect, column: &Column) -> String {
        let is_key = self.is_key(column);
        let constraint = if is_key { " NOT NULL" } else { "" };
        format!("{} {}{constraint}", dialect.quote(&column.name), dialect.type_name(&column.kind, is_key))
    }

    /// Ends with the new key, so the columns that stay must have been seen to.
    fn drops_and_adds(&self, dialect: &dyn Dialect) -> Vec<String> {
        let dropped = self.dropped.iter().map(|column| format!("DROP COLUMN {}", dialect.quote(&column.name)));
        let added = self.added.iter().map(|column| format!("ADD COLUMN {}", self.define(dialect, column)));
        let key = (self.changes_key() && !self.key.is_empty())
            .then(|| format!("ADD PRIMARY KEY ({})", dialect.list("", self.key)));
        dropped.chain(added).chain(key).collect()
    }

    async fn on_postgres(&self, db: &mut Connection, format: &Format) -> Result<()> {
        let dialect = db.dialect();
        let (table, mut actions) = (dialect.table(&self.table.name), Vec::new());
        if self.changes_key() {
            let query = format!(
                "SELECT conname FROM pg_constraint WHERE contype = 'p' AND conrelid = {}::regclass",
                dialect.text(&table)
            );
            let names = first_values(db, &query).await?;
            actions.extend(names.iter().map(|name| format!("DROP CONSTRAINT {}", dialect.quote(name))));
            actions.push(format!("REPLICA IDENTITY {}", if self.key.is_empty() { "FULL" } else { "DEFAULT" }));
        }
        for (old, new) in &self.kept {
            let alter = format!("ALTER COLUMN {}", dialect.quote(&old.name));
            let kind = stated(dialect, old, *new, format).map(|new| dialect.type_name(&new.kind, false));
            actions.extend(kind.map(|kind| format!("{alter} TYPE {kind} USING NULL")));
            actions.extend((self.was_key(old) && !self.is_key(old)).then(|| format!("{alter} DROP NOT NULL")));
        }
        for action in actions.into_iter().chain(self.drops_and_adds(dialect)) {
            db.execute(&format!("ALTER TABLE {table} {action}")).await?;
        }
        Ok(())
    }

    /// One statement, since MySQL commits each.
    async fn on_mysql(&self, db: &mut Connection, format: &Format) -> Result<()> {
        let dialect = db.dialect();
        let mut actions = Vec::new();
        if self.changes_key() {
            // A server that insists on a primary key has had a hidden one, which the table's description leaves out.
            let hidden = self.table.locator.iter().find(|column| !has_name(&self.table.columns, &column.name));
            if hidden.is_some() || !self.table.primary_key.is_empty() {
                actions.push("DROP PRIMARY KEY".into());
            }
            actions.extend(hidden.map(|column| format!("DROP COLUMN {}", dialect.quote(&column.name))));
        }
        for (old, new) in &self.kept {
            let definition = match (stated(dialect, old, *new, format), self.was_key(old), self.is_key(old)) {
                (Some(new), ..) => self.define(dialect, new),
                (None, false, true) => self.define(dialect, old),
                (None, true, false) => dialect.definitions(std::slice::from_ref(old)),
                _ => continue,
            };
            actions.push(format!("MODIFY {definition}"));
        }
        actions.extend(self.drops_and_adds(dialect));
        if self.changes_key() && self.key.is_empty() {
            let required = db.with_required_key("");
            actions.extend(required.strip_prefix(", ").map(|hidden| format!("ADD COLUMN {hidden}")));
        }
        if actions.is_empty() {
            return Ok(());
        }
        db.define(&format!("ALTER TABLE {} {}", dialect.table(&self.table.name), actions.join(", "))).await
    }

    /// SQLite cannot alter a key, but its views outlive their table, and the rest can be made again.
    async fn on_sqlite(&self, db: &mut Connection, columns: &[Column]) -> Result<()> {
        let (dialect, name) = (db.dialect(), &self.table.name);
        let query = format!(
            "SELECT sql FROM sqlite_schema WHERE type IN ('index', 'trigger') AND tbl_name = {} COLLATE NOCASE",
            dialect.text(&name.name)
        );
        let built_on_it = first_values(db, &query).await?;
        let unsupplied = self.kept.iter().filter(|(_, new)| new.is_none()).map(|(old, _)| (*old).clone());
        let columns: Vec<_> = columns.iter().cloned().chain(unsupplied).collect();
        db.execute(&format!("DROP TABLE {}", dialect.table(name))).await?;
        ddl::create(db, name, &columns, self.key).await?;
        for statement in built_on_it {
            db.execute(&statement).await?;
        }
        Ok(())
    }
}
