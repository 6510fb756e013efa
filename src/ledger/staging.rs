//! Staging: rows that wait for their drop to be published, kept in compressed chunks. One table serves every job, so
//! staging needs no DDL and is as durable as the ledger. A chunk of some thousands of rows costs the database one row.

use super::record::{self, id_lists};
use super::schema::{ColumnSchema, SqlType, TableSchema};
use crate::db::{Connection, Dialect, Encoded, RowSource};
use crate::error::{Kind, Result};
use crate::model::{Batch, Column, ColumnType, Value, Values};
use std::sync::LazyLock;

/// Chunks go through the database's bulk read and write, so this table has no record.
pub(super) const SCHEMA: TableSchema = TableSchema {
    name: TABLE,
    columns: &[
        ColumnSchema::not_null("owner_id", SqlType::BigInt),
        ColumnSchema::not_null("number", SqlType::BigInt),
        ColumnSchema::not_null("kind", SqlType::BigInt),
        ColumnSchema::not_null("data", SqlType::Bytes),
    ],
    primary_key: &["owner_id", "number"],
    unique: &[],
};

const TABLE: &str = "bucketload_staging";

static COLUMNS: LazyLock<Vec<Column>> = LazyLock::new(|| {
    let kind = |sql_type| if sql_type == SqlType::Bytes { ColumnType::Bytes } else { ColumnType::BIGINT };
    SCHEMA.columns.iter().map(|column| Column::new(column.name, kind(column.sql_type))).collect()
});

/// What a chunk holds. The numbers are stored, so they must not change.
#[derive(Debug, Clone, Copy, PartialEq, strum::FromRepr)]
#[repr(i64)]
pub enum Content {
    /// A part's rows.
    Rows = 0,
    /// A part's rejected rows. They are kept so that the publish knows their keys.
    Rejected = 1,
    /// The keys of an upserted drop.
    Keys = 2,
}

pub struct Chunk<'a> {
    /// The id of a part, or of a drop if the content is `Keys`.
    pub owner: i64,
    pub number: u64,
    pub content: Content,
    /// A packed `Batch`.
    pub data: &'a [u8],
}

impl Chunk<'_> {
    pub fn encode(&self, dialect: &dyn Dialect) -> Encoded {
        let mut row = Batch::with_capacity(self.data.len() + 32, 1);
        row.push_values([
            Value::Int(self.owner),
            Value::Int(self.number as i64),
            Value::Int(self.content as i64),
            Value::Bytes(self.data),
        ]);
        dialect.encode(&COLUMNS, &row)
    }
}

pub async fn write(db: &mut Connection, chunks: RowSource<'_>) -> Result<()> {
    db.write(TABLE, &COLUMNS, chunks).await
}

/// Calls `each` with every chunk of these owners, in no particular order.
pub async fn read(
    db: &mut Connection,
    owners: Vec<i64>,
    each: &mut (dyn FnMut(Chunk) -> Result<()> + Send),
) -> Result<()> {
    let names = SCHEMA.column_names().join(", ");
    let kinds: Vec<_> = COLUMNS.iter().map(|column| column.kind.clone()).collect();
    let mut take = |row: &[u8]| match Values(row).collect::<Vec<_>>()[..] {
        [Value::Int(owner), Value::Int(number), Value::Int(kind), Value::Bytes(data)]
            if let Some(content) = Content::from_repr(kind) =>
        {
            each(Chunk { owner, number: number as u64, content, data })
        }
        _ => Err(Kind::Data.error("staged rows are damaged").remedy("Load them again with --reload.")),
    };
    for owners in id_lists(owners) {
        db.scan(&format!("SELECT {names} FROM {TABLE} WHERE owner_id IN {owners}"), &kinds, &mut take).await?;
    }
    Ok(())
}

pub async fn clear(db: &mut Connection, owners: impl IntoIterator<Item = i64>) -> Result<()> {
    record::delete_in(db, TABLE, "owner_id", owners).await
}
