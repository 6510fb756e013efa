//! Changes a column's type.

use super::Postgres;
use crate::db::{Dialect, Session, Table};
use crate::error::Result;
use crate::model::Column;

pub async fn retype(session: &mut dyn Session, table: &Table, new: &Column) -> Result<()> {
    let (name, kind) = (Postgres.quote(&new.name), Postgres.type_name(&new.kind, false));
    let table = Postgres.table(&table.name);
    session.define(&format!("ALTER TABLE {table} ALTER COLUMN {name} TYPE {kind} USING {name}::{kind}")).await
}
