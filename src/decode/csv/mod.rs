//! Delimited text, to blocks of cells.

mod dialect;
mod marks;
mod split;
mod turn;

pub use dialect::Dialect;

use super::{MOST_COLUMNS, MOST_ROW_BYTES, block::Block, body::Body};
use crate::config::Escape;
use crate::error::{Error, Kind, Result};
use crate::model::Batch;
use encoding_rs::{DecoderResult, UTF_8};
use serde::{Deserialize, Serialize};
use split::{Fault, Split, split};
use std::io::BufRead;
use turn::{LONG_RECORD_BYTES, Turn};

/// A place between two records of a plain UTF-8 file, from which reading can start.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub offset: u64,
    next_row: u64,
    dialect: Dialect,
    /// Whether rows so far would have read otherwise under backslash escapes.
    saw_double_backslash: bool,
}

/// `is_file`: the input is the file itself and not something unpacked from it, so its offsets are the file's.
pub fn read(input: &mut dyn BufRead, body: &mut Body, is_file: bool) -> Result<()> {
    let resumed = body.resumed_position();
    let format = body.format();
    let has_mark = input.fill_buf().map_err(Error::from_reader)?.starts_with(b"\xef\xbb\xbf");
    let mut text = Text::new(input, if resumed.is_some() { UTF_8 } else { format.encoding });
    text.read_more(format.block_bytes.max(2 * dialect::SAMPLE_BYTES))?;
    let mut at = match resumed {
        Some(position) => position,
        None => begin(&mut text, has_mark, body)?,
    };
    body.describe(format!("CSV, {}, {}", text.decoder.encoding().name(), at.dialect), Some(at.dialect.delimiter));

    let (mut block, mut turn) = (Block::default(), None);
    loop {
        block.keeps_empty_rows = body.has_rows_of_nulls();
        let pending = text.pending.as_bytes();
        let mut split_as = |dialect| {
            let split = split(pending, dialect, text.at_end, at.next_row, &mut block);
            let too_long = pending.len() - split.consumed > MOST_ROW_BYTES;
            Split { fault: split.fault.or(too_long.then_some(Fault::Unclosed)), ..split }
        };
        let mut split = split_as(at.dialect);
        // Spark's first escaped quote may come long after the rows that the dialect was found from.
        if split.fault.is_some() && format.escape.is_none() && !at.saw_double_backslash {
            let spark = Dialect { escape: Escape::Quoted, ..at.dialect };
            if let escaped @ Split { fault: None, .. } = split_as(spark) {
                (at.dialect, split) = (spark, escaped);
            }
        }
        at.saw_double_backslash |= memchr::memmem::find(&pending[..split.consumed], br"\\").is_some();
        at.next_row = split.next_row;
        if let Some(fault) = split.fault {
            return Err(explain(fault, text.at_end).at(format!("row {}", at.next_row)));
        }
        if text.malformed {
            return Err(Kind::Data
                .error(format!("row {}: the bytes are not {}", at.next_row, text.decoder.encoding().name()))
                .remedy("Name the file's encoding, for example --encoding gb18030 or --encoding windows-1252."));
        }
        text.pending.drain(..split.consumed);
        at.offset += split.consumed as u64;
        let can_start_here = is_file && text.decoder.encoding() == UTF_8;
        body.push(&mut block, can_start_here.then_some(at))?;
        if text.at_end {
            return body.finish_table();
        }
        if text.pending.len() > LONG_RECORD_BYTES {
            turn.get_or_insert_with(Turn::wait);
        }
        // Reading as much again as is pending keeps a very long row from being scanned over and over.
        text.read_more(format.block_bytes.max(text.pending.len().min(8 * Batch::FULL)))?;
    }
}

/// Takes Excel's `sep=;` line off the text, and finds the dialect.
fn begin(text: &mut Text, has_mark: bool, body: &Body) -> Result<Position> {
    // The decoder takes only one mark, and none in GB18030.
    let marks = text.pending.len() - text.pending.trim_start_matches('\u{feff}').len();
    text.pending.drain(..marks);
    let first_line = text.pending.split(['\r', '\n']).next().unwrap_or_default();
    if first_line.contains('\0') {
        return Err(Kind::Data
            .error("row 1: the file is not text, or not in the encoding that was assumed")
            .remedy("If it is UTF-16 with no byte-order mark, pass --encoding utf-16le."));
    }
    let stated = match first_line.trim_matches('"').as_bytes() {
        [s, e, p, b'=', delimiter] if [*s, *e, *p].eq_ignore_ascii_case(b"sep") => Some(*delimiter),
        _ => None,
    };
    // Its line end stays, and is counted as a blank row.
    let skipped = if stated.is_some() { first_line.len() } else { 0 };
    text.pending.drain(..skipped);
    let dialect = Dialect::detect(text.pending.as_bytes(), text.at_end, stated, body.format(), body.known());
    let mark = if has_mark { 3 } else { 0 };
    Ok(Position { offset: (mark + marks + skipped) as u64, next_row: 1, dialect, saw_double_backslash: false })
}

fn explain(fault: Fault, at_end: bool) -> Error {
    let problem = match fault {
        Fault::Unclosed if at_end => "a quote opens and never closes".into(),
        Fault::Unclosed => {
            format!("the row is longer than {} MiB, or a quote in it never closes", MOST_ROW_BYTES >> 20)
        }
        Fault::TooWide => return Kind::Data.error(format!("there are more than {MOST_COLUMNS} columns")),
        Fault::TextAfterQuote => "a quote is not closed at its field's end".into(),
    };
    Kind::Data.error(problem).remedy(
        "Correct the file. If it writes \\\" for a quote, pass --escape quoted; \
         if its quotes are ordinary characters, pass --quotes false.",
    )
}

/// The input, decoded.
struct Text<'a> {
    input: &'a mut dyn BufRead,
    decoder: encoding_rs::Decoder,
    /// Decoded and not yet parsed.
    pending: String,
    at_end: bool,
    /// `pending` stops at bytes that are not in the encoding.
    malformed: bool,
}

impl<'a> Text<'a> {
    fn new(input: &'a mut dyn BufRead, encoding: &'static encoding_rs::Encoding) -> Self {
        Text { input, decoder: encoding.new_decoder(), pending: String::new(), at_end: false, malformed: false }
    }

    fn read_more(&mut self, bytes: usize) -> Result<()> {
        let mut left = bytes;
        while left > 0 && !self.at_end && !self.malformed {
            let raw = self.input.fill_buf().map_err(Error::from_reader)?;
            let (raw, last) = (&raw[..raw.len().min(left)], raw.is_empty());
            self.pending
                .reserve(self.decoder.max_utf8_buffer_length_without_replacement(raw.len()).unwrap_or_default());
            let (result, read) = self.decoder.decode_to_string_without_replacement(raw, &mut self.pending, last);
            self.malformed = result != DecoderResult::InputEmpty;
            self.at_end = last && !self.malformed;
            self.input.consume(read);
            left -= read;
        }
        Ok(())
    }
}
