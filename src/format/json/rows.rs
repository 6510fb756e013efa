//! Gathers a JSON file's records into blocks, and tells the consumer its columns.
//!
//! No record need have every key. So the first records are held back while their keys are learned, and so are those
//! from any new key on. They are parsed again once the consumer has been told of the columns.

use super::record::{RecordParser, check_line_end};
use super::value::{FaultCause, JsonFault, NOT_UTF8};
use super::window::JsonWindow;
use crate::error::{Error, Kind, Result};
use crate::format::bytes::buffered;
use crate::format::{Block, ColumnUse, FileSchema, ReadOptions, ReadOutput};
use crate::model::{ColumnType, text::shorten};
use jiter::JsonErrorType;
use std::collections::HashMap;
use std::io::{self, BufWriter, Read, Seek, Write};
use tempfile::SpooledTempFile;

/// Keys are learned from this many bytes of records before the consumer is told of them.
const LEARNING_BYTES: usize = 1 << 20;

/// What separates a record from the next.
#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    /// A line break. A record is numbered by its line, and reading can go on after a broken one.
    Line,
    /// Only JSON's own syntax. Records are counted, and a broken one ends the file.
    Value,
}

pub struct JsonRows<'a, 'b> {
    parser: RecordParser<'a>,
    output: &'a mut ReadOutput<'b>,
    block: Block,
    block_bytes: usize,
    held: Option<HeldRecords>,
    /// The consumer has been given columns.
    has_begun: bool,
    count: u64,
    /// What was wrong with the first record that was rejected.
    first_fault: Option<String>,
}

impl<'a, 'b> JsonRows<'a, 'b> {
    pub fn new(options: &'a ReadOptions<'a>, output: &'a mut ReadOutput<'b>) -> Self {
        JsonRows {
            parser: RecordParser::new(options),
            output,
            block: Block::default(),
            block_bytes: options.format.block_bytes,
            held: Some(HeldRecords::new()),
            has_begun: false,
            count: 0,
            first_fault: None,
        }
    }

    /// Reads the record at the window's next byte.
    #[inline]
    pub fn read(&mut self, window: &mut JsonWindow, framing: Framing) -> Result<()> {
        let (keys, width) = (self.parser.key_count(), self.parser.headers.len());
        let parsed = window.parse(|bytes| {
            let parsed = self.parser.parse(bytes, &mut self.block)?;
            if framing == Framing::Line { check_line_end(bytes, parsed.0).map(|()| parsed) } else { Ok(parsed) }
        })?;
        self.count += 1;
        let number = if framing == Framing::Line { window.line() } else { self.count };
        let (length, fault) = match parsed {
            Ok(parsed) => parsed,
            Err(JsonFault { index, cause: FaultCause::Syntax(cause) }) if framing == Framing::Line => {
                let length = window.rest_of_line()?;
                // The parser may have gone on into the next line, whose values are not this row's.
                self.parser.parse(&window.rest()[..length], &mut self.block).ok();
                (length, Some(broken_line(&window.rest()[..length], index, cause)))
            }
            Err(fault) => return Err(window.explain(fault)),
        };
        if let Some(fault) = &fault {
            self.parser.forget_keys(keys);
            self.first_fault.get_or_insert_with(|| format!("row {number}: {fault}"));
        }
        let text = &window.rest()[..length];
        if self.held.is_none() && self.parser.headers.len() == width {
            self.end_record(number, text, fault)?;
        } else {
            self.hold(number, text, fault)?;
        }
        window.advance(length);
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.release()?;
        self.send_block()
    }

    #[inline]
    fn end_record(&mut self, number: u64, text: &[u8], fault: Option<String>) -> Result<()> {
        match fault {
            None => self.block.end_record(number),
            Some(reason) => {
                if str::from_utf8(text).is_err() {
                    self.block.begin_record(0);
                }
                let start = String::from_utf8_lossy(&text[..text.len().min(4000)]);
                self.block.end_broken_record(number, shorten(start.trim_end(), 1000), reason);
            }
        }
        // A broken record's text and reason are not in the block's size, so the number of rows is limited too.
        if self.block.size() >= self.block_bytes || self.block.len() >= 8192 { self.send_block() } else { Ok(()) }
    }

    fn send_block(&mut self) -> Result<()> {
        self.block.begin_record(0);
        if !self.block.is_empty() {
            self.output.take(&self.block, None)?;
        }
        self.block.clear();
        Ok(())
    }

    fn hold(&mut self, number: u64, text: &[u8], fault: Option<String>) -> Result<()> {
        self.send_block()?;
        let held = self.held.get_or_insert_with(HeldRecords::new);
        held.push(number, text, fault.as_deref()).map_err(Error::temporary_disk)?;
        if held.unweighed_bytes >= LEARNING_BYTES {
            held.unweighed_bytes = 0;
            if self.parser.headers.is_empty() || !self.output.awaits_columns(&self.schema()) {
                self.release()?;
            }
        }
        Ok(())
    }

    fn schema(&self) -> FileSchema {
        FileSchema::declared(self.parser.headers.iter().map(|header| (header.clone(), None)))
    }

    /// Gives the consumer the columns so far, and then the records that were held back.
    fn release(&mut self) -> Result<()> {
        let Some(held) = self.held.take().filter(|held| held.count > 0) else { return Ok(()) };
        if self.parser.headers.is_empty() {
            let cause = self.first_fault.take().unwrap_or_else(|| "its objects have no keys".into());
            return Err(Kind::Data.error(format!("the JSON has no record that can be read: {cause}")));
        }
        check_case(&self.parser.headers)?;
        match std::mem::replace(&mut self.has_begun, true) {
            false => self.output.begin_table(self.schema())?,
            true => self.output.add_columns(self.schema())?,
        }
        self.parser.set_json_columns(|index| {
            matches!(self.output.use_of(index), ColumnUse::Cast { column, .. } if matches!(column.kind, ColumnType::Json { .. }))
        });
        let keys = self.parser.key_count();
        held.replay(|number, text, fault| {
            self.parser.parse(text, &mut self.block).ok();
            self.parser.forget_keys(keys);
            self.end_record(number, text, fault)
        })
    }
}

/// Refuses keys that differ only in letter case. Keys have no order, so nothing would say which column each one fills.
fn check_case(keys: &[String]) -> Result<()> {
    let mut seen = HashMap::new();
    let Some((one, other)) = keys.iter().find_map(|key| Some((seen.insert(key.to_lowercase(), key)?, key))) else {
        return Ok(());
    };
    Err(Kind::Data
        .error(format!("the keys {one:?} and {other:?} differ only in letter case"))
        .remedy("Spell them alike in the export if they are one column, or rename one if they are two."))
}

/// The reason to reject a line in which the parser stopped at `index`.
fn broken_line(line: &[u8], index: usize, cause: JsonErrorType) -> String {
    let line = line.trim_ascii_end();
    match str::from_utf8(line) {
        _ if index >= line.len() => "not valid JSON: the line ends in the middle of its record".into(),
        Err(_) => NOT_UTF8.into(),
        Ok(text) => {
            let character = text[..text.floor_char_boundary(index)].chars().count() + 1;
            format!("not valid JSON: {cause} at character {character}")
        }
    }
}

/// Records that wait for their columns: in memory, or on the temporary disk if there are many.
struct HeldRecords {
    file: BufWriter<SpooledTempFile>,
    count: u64,
    /// How many bytes have been added since the consumer was last asked whether to go on waiting.
    unweighed_bytes: usize,
}

impl HeldRecords {
    fn new() -> Self {
        HeldRecords { file: BufWriter::new(SpooledTempFile::new(2 * LEARNING_BYTES)), count: 0, unweighed_bytes: 0 }
    }

    fn push(&mut self, number: u64, text: &[u8], fault: Option<&str>) -> io::Result<()> {
        let fault = fault.unwrap_or_default().as_bytes();
        let head = [number, text.len() as u64, fault.len() as u64].map(u64::to_le_bytes);
        self.count += 1;
        [head.as_flattened(), text, fault].into_iter().try_for_each(|bytes| {
            self.unweighed_bytes += bytes.len();
            self.file.write_all(bytes)
        })
    }

    fn replay(self, mut take: impl FnMut(u64, &[u8], Option<String>) -> Result<()>) -> Result<()> {
        let mut file = self.file.into_inner().map_err(|error| Error::temporary_disk(error.into_error()))?;
        file.rewind().map_err(Error::temporary_disk)?;
        let (mut file, mut head, mut bytes) = (buffered(file), [[0; 8]; 3], Vec::new());
        for _ in 0..self.count {
            file.read_exact(head.as_flattened_mut()).map_err(Error::temporary_disk)?;
            let [number, length, fault_length] = head.map(u64::from_le_bytes);
            bytes.resize((length + fault_length) as usize, 0);
            file.read_exact(&mut bytes).map_err(Error::temporary_disk)?;
            let (text, fault) = bytes.split_at(length as usize);
            take(number, text, (!fault.is_empty()).then(|| String::from_utf8_lossy(fault).into()))?;
        }
        Ok(())
    }
}
