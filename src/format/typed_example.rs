//! A made-up format for tests, which has a declared schema and typed values, and can be resumed in its middle.
//!
//! A file is [`MAGIC`], a line of JSON with the columns, and then the rows' encoded values.

use super::{Block, FileBytes, FileSchema, ReadOptions, ReadOutput, Reader, ResumeToken, Signature};
use crate::error::{Error, Result};
use crate::model::{ColumnType, Value, Values};
use serde::{Deserialize, Serialize};
use std::io::{BufRead, Read};

const MAGIC: &[u8] = b"\0example";

pub struct ExampleReader;

#[derive(Serialize, Deserialize)]
struct ExampleState {
    columns: Vec<(String, Option<ColumnType>)>,
    last_row: u64,
    position: ExamplePosition,
}

#[derive(Serialize, Deserialize)]
struct ExamplePosition {
    offset: usize,
}

impl Reader for ExampleReader {
    fn recognizes(&self, signature: Signature) -> bool {
        match signature {
            Signature::Start { bytes, .. } => bytes.starts_with(MAGIC),
            Signature::ZipMembers(_) => false,
            Signature::Resumed(token) => token.state::<ExampleState>().is_ok(),
        }
    }

    fn read(&self, bytes: FileBytes, options: &ReadOptions, output: &mut ReadOutput) -> Result<()> {
        let can_resume = !bytes.is_unpacked();
        let (mut stream, mut first_line, mut rows) = (bytes.into_stream(), Vec::new(), Vec::new());
        let mut state = match options.resume {
            Some(token) => token.state()?,
            None => {
                let offset = stream.read_until(b'\n', &mut first_line).map_err(Error::from_reader)?;
                let columns = serde_json::from_slice(&first_line[MAGIC.len()..]).unwrap();
                ExampleState { columns, last_row: 0, position: ExamplePosition { offset } }
            }
        };
        output.describe("an example".into());
        output.begin_table(FileSchema::declared(state.columns.clone()))?;

        stream.read_to_end(&mut rows).map_err(Error::from_reader)?;
        let (mut values, end, mut block) = (Values(&rows), state.position.offset + rows.len(), Block::default());
        // A real reader hands over a block once its size reaches `options.format.block_bytes`, and not every row.
        while !values.0.is_empty() {
            (0..state.columns.len()).zip(&mut values).for_each(|(column, value)| block.put_value(column, value));
            (state.last_row, state.position.offset) = (state.last_row + 1, end - values.0.len());
            block.end_record(state.last_row);
            output.take(&block, ResumeToken::new(&state).filter(|_| can_resume))?;
            block.clear();
        }
        Ok(())
    }
}

pub fn file(columns: &[(&str, Option<ColumnType>)], rows: &[&[Value]]) -> Vec<u8> {
    let mut bytes = [MAGIC, &serde_json::to_vec(columns).unwrap(), b"\n"].concat();
    rows.concat().iter().for_each(|value| value.encode(&mut bytes));
    bytes
}
