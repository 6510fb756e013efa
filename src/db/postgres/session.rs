//! One connection to PostgreSQL.

use super::error::explain;
use super::wire::{COPY_HEADER, Wire};
use super::{Postgres, describe, read, relay, retype, shares, write};
use crate::db::{DbFault, Dialect, Record, RowSink, RowSource, Session, Share, Table, TableName};
use crate::error::Result;
use crate::model::{Column, ColumnType};
use bytes::Bytes;
use futures::{SinkExt, Stream, StreamExt};
use std::{collections::HashMap, pin::pin, time::Duration};
use tokio_postgres::{Client, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

pub struct PostgresSession {
    pub(super) client: Client,
    pub(super) wire: Wire,
    pub(super) tls: MakeRustlsConnect,
    /// The statements that pin our settings. They last for one transaction, since a pooler lends a session no longer.
    pub(super) settings: String,
    pub(super) is_in_transaction: bool,
    /// Whether row-level security applies to a table, by its name in SQL.
    pub(super) has_policies: HashMap<String, bool>,
}

#[async_trait::async_trait]
impl Session for PostgresSession {
    async fn execute(&mut self, sql: &str) -> Result<u64> {
        let messages = self.wire.run(self.client.simple_query(sql)).await?;
        Ok(messages
            .iter()
            .map(|message| if let SimpleQueryMessage::CommandComplete(rows) = message { *rows } else { 0 })
            .sum())
    }

    async fn query(&mut self, sql: &str) -> Result<(Vec<String>, Vec<Record>)> {
        // Statements that are sent together are a transaction of their own.
        let sql = if self.is_in_transaction { sql } else { &format!("{}{sql}", self.settings) };
        let (mut names, mut records) = (Vec::new(), Vec::new());
        for message in self.wire.run(self.client.simple_query(sql)).await? {
            let SimpleQueryMessage::Row(row) = message else { continue };
            if records.is_empty() {
                names = row.columns().iter().map(|column| column.name().to_string()).collect();
            }
            records.push((0..row.len()).map(|index| row.get(index).map(String::from)).collect());
        }
        Ok((names, records))
    }

    async fn scan(&mut self, sql: &str, kinds: &[ColumnType], each: RowSink<'_>) -> Result<()> {
        let names: Vec<_> = (0..kinds.len()).map(|index| format!("c{index}")).collect();
        let read = names
            .iter()
            .zip(kinds)
            .map(|(name, kind)| if read::is_read_as_text(kind) { format!("{name}::text") } else { name.clone() });
        let (read, names) = (read.collect::<Vec<_>>().join(", "), names.join(", "));
        let copy = format!("COPY (SELECT {read} FROM ({sql}\n) AS q ({names})) TO STDOUT (FORMAT binary)");
        let mut copy = pin!(self.wire.run(self.client.copy_out(&copy)).await?);
        let mut messages =
            futures::stream::poll_fn(|context| self.wire.poll(context, |context| copy.as_mut().poll_next(context)));
        let (mut row, mut digits) = (Vec::new(), Vec::new());
        // The server sends each row in a message of its own.
        while let Some(message) = messages.next().await.transpose().map_err(explain)? {
            let tuple = message.strip_prefix(COPY_HEADER).unwrap_or(&message);
            if tuple.len() > 2 {
                row.clear();
                read::decode(tuple, kinds, &mut row, &mut digits)
                    .ok_or_else(|| DbFault::Passing.error("the table's types changed while it was read"))?;
                each(&row)?;
            }
        }
        Ok(())
    }

    async fn write(&mut self, table: &str, columns: &[Column], rows: RowSource<'_>) -> Result<()> {
        match relay::is_needed(self, table, columns).await? {
            true => relay::write(self, table, columns, rows).await,
            false => self.copy(table, columns, rows).await,
        }
    }

    async fn begin(&mut self, timeout: Duration) -> Result<Option<String>> {
        self.open("BEGIN ISOLATION LEVEL READ COMMITTED", timeout).await
    }

    async fn divide(&mut self, table: &TableName, most: usize) -> Result<Vec<Share>> {
        shares::divide(self, table, most).await
    }

    async fn begin_share(&mut self, share: &Share, timeout: Duration) -> Result<Option<String>> {
        self.open(&share.opening, timeout).await
    }

    async fn end(&mut self, verb: &str) -> Result<()> {
        self.is_in_transaction = false;
        self.execute(verb).await.map(drop)
    }

    async fn cancel(&mut self) -> Result<()> {
        self.client.cancel_token().cancel_query(self.tls.clone()).await.map_err(explain)
    }

    async fn retype(&mut self, table: &Table, _old: &Column, new: &Column) -> Result<()> {
        retype::retype(self, table, new).await
    }

    async fn resolve(&mut self, name: &TableName) -> Result<TableName> {
        describe::resolve(self, name).await
    }

    async fn describe(&mut self, name: &TableName) -> Result<Option<Table>> {
        describe::describe(self, name).await
    }
}

impl PostgresSession {
    async fn open(&mut self, opening: &str, timeout: Duration) -> Result<Option<String>> {
        let milliseconds = timeout.as_millis().min(i32::MAX as u128);
        let begin = format!(
            "{opening}; {}SET LOCAL idle_in_transaction_session_timeout = {milliseconds}; \
             SET LOCAL tcp_user_timeout = {milliseconds}; SELECT pg_backend_pid()",
            self.settings
        );
        self.is_in_transaction = true;
        Ok(self.records(&begin).await?.into_iter().flatten().next().flatten())
    }

    pub(super) async fn copy(&mut self, table: &str, columns: &[Column], rows: RowSource<'_>) -> Result<()> {
        let binary = write::is_binary(columns);
        let names = Postgres.list(columns);
        let statement =
            format!("COPY {table} ({names}) FROM STDIN (FORMAT {})", if binary { "binary" } else { "text" });
        let mut copy = pin!(self.wire.run(self.client.copy_in::<_, Bytes>(&statement)).await?);
        let (header, trailer): (&[u8], &[u8]) = if binary { (COPY_HEADER, b"\xff\xff") } else { (b"", b"") };
        self.wire.run(copy.feed(header.into())).await?;
        while let Some(encoded) = rows()? {
            self.wire.run(copy.feed(encoded.bytes.into())).await?;
            self.wire.flush().await;
        }
        self.wire.run(copy.feed(trailer.into())).await?;
        self.wire.run(copy.finish()).await.map(drop)
    }
}
