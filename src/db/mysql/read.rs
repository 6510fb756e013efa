//! Rows from MySQL's text protocol.

use crate::db::text;
use crate::model::{ColumnType, Value};
use sqlx::{Row, mysql::MySqlRow};

#[inline]
pub fn decode(result: &MySqlRow, kinds: &[ColumnType], row: &mut Vec<u8>) -> sqlx::Result<()> {
    for (index, kind) in kinds.iter().enumerate() {
        let bytes: Option<&[u8]> = result.try_get_unchecked(index)?;
        bytes.map_or(Value::Null, |bytes| text::parse(bytes, kind)).encode(row);
    }
    Ok(())
}
