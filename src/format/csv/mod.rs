//! Reads delimited text.

mod backslashes;
mod detect;
mod dialect;
mod other_text;
pub(super) mod permit;
mod quoting;
mod special;
mod split;
mod text;

use super::grid::{Grid, GridResume};
use super::{Block, FileBytes, MOST_COLUMNS, MOST_ROW_BYTES, ReadOptions, ReadOutput, Reader, Signature, unsupported};
use crate::config::{Delimiter, Escape};
use crate::error::{Error, Kind, Result};
use crate::model::Batch;
use backslashes::BackslashEvidence;
use dialect::CsvDialect;
use encoding_rs::UTF_8;
use permit::{LONG_RECORD_BYTES, LongRecordPermit};
use serde::{Deserialize, Serialize};
use split::{SplitOutcome, SyntaxError, split};
use std::io::BufRead;
use text::DecodedText;

pub struct CsvReader;

impl Reader for CsvReader {
    fn recognizes(&self, signature: Signature) -> bool {
        match signature {
            Signature::Start { bytes, name } => unsupported::format_of(bytes, name).is_none(),
            Signature::ZipMembers(_) => false,
            Signature::Resumed(token) => token.state::<GridResume<CsvPosition>>().is_ok(),
        }
    }

    fn read(&self, bytes: FileBytes, options: &ReadOptions, output: &mut ReadOutput) -> Result<()> {
        let is_unpacked = bytes.is_unpacked();
        read(&mut *bytes.into_stream(), is_unpacked, options, output)
    }
}

/// A place between two records of a plain UTF-8 file, from which reading can start.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct CsvPosition {
    offset: u64,
    next_row: u64,
    dialect: CsvDialect,
    /// The rows so far contain `\\`, which backslash escapes would read differently, so it is too late to switch to
    /// those.
    saw_double_backslash: bool,
    #[serde(default, skip_serializing_if = "BackslashEvidence::is_empty")]
    backslashes: BackslashEvidence,
}

fn read(input: &mut dyn BufRead, is_unpacked: bool, options: &ReadOptions, output: &mut ReadOutput) -> Result<()> {
    let resume: Option<GridResume<CsvPosition>> = options.resume.map(|token| token.state()).transpose()?;
    let resumed = resume.as_ref().and_then(|resume| resume.position);
    let format = options.format;
    let has_bom = input.fill_buf().map_err(Error::from_reader)?.starts_with(b"\xef\xbb\xbf");
    let mut text = DecodedText::new(input, if resumed.is_some() { UTF_8 } else { format.encoding });
    text.read_more(format.block_bytes.max(2 * detect::SAMPLE_BYTES))?;
    let mut at = match resumed {
        Some(position) => position,
        None => begin(&mut text, has_bom, options)?,
    };
    output.describe(format!("CSV, {}, {}", text.decoder.encoding().name(), at.dialect));
    let mut grid = Grid::new(options, output, Some(at.dialect.delimiter), resume);

    let (mut block, mut permit, keeps_empty_rows) = (Block::default(), None, has_rows_of_nulls(options));
    loop {
        block.keeps_empty_rows = keeps_empty_rows;
        let pending = text.pending.as_bytes();
        let has_backslash = memchr::memchr(b'\\', pending).is_some();
        if has_backslash
            && format.escape.is_none()
            && at.dialect.escape != Escape::Everywhere
            && at.backslashes.are_escapes(pending, at.dialect)?
        {
            at.dialect.escape = Escape::Everywhere;
        }
        let mut split_as = |dialect| {
            let split = split(pending, dialect, text.at_end, at.next_row, &mut block);
            let too_long = pending.len() - split.consumed > MOST_ROW_BYTES;
            SplitOutcome { error: split.error.or(too_long.then_some(SyntaxError::Unclosed)), ..split }
        };
        let mut split = split_as(at.dialect);
        // In a file from Spark, the first `\"` may come long after the rows from which the dialect was detected.
        if split.error.is_some()
            && format.escape.is_none()
            && at.dialect.escape != Escape::Everywhere
            && !at.saw_double_backslash
        {
            let spark = CsvDialect { escape: Escape::Quoted, ..at.dialect };
            if let escaped @ SplitOutcome { error: None, .. } = split_as(spark) {
                (at.dialect, split) = (spark, escaped);
            }
        }
        at.saw_double_backslash |= has_backslash && memchr::memmem::find(&pending[..split.consumed], br"\\").is_some();
        at.next_row = split.next_row;
        if let Some(error) = split.error {
            return Err(explain(error, text.at_end).at(format!("row {}", at.next_row)));
        }
        if !format.has_stated_quotes {
            quoting::refuse_swallowed_rows(&block, at.dialect)?;
        }
        if text.malformed {
            return Err(Kind::Data
                .error(format!("row {}: the bytes are not {}", at.next_row, text.decoder.encoding().name()))
                .remedy("Name the file's encoding, for example --encoding gb18030 or --encoding windows-1252."));
        }
        text.pending.drain(..split.consumed);
        at.offset += split.consumed as u64;
        let can_start_here = !is_unpacked && text.decoder.encoding() == UTF_8;
        grid.push(&mut block, can_start_here.then_some(at))?;
        if text.at_end {
            return grid.finish();
        }
        if text.pending.len() > LONG_RECORD_BYTES {
            permit.get_or_insert_with(LongRecordPermit::wait);
        }
        // Reading as much again as is pending keeps a very long row from being scanned over and over.
        text.read_more(format.block_bytes.max(text.pending.len().min(8 * Batch::FULL)))?;
    }
}

/// Whether a row of empty fields is data. It is in a database's unload, which no spreadsheet has padded with blank
/// rows, as long as the header need not be searched for.
fn has_rows_of_nulls(ReadOptions { file, format, expected, .. }: &ReadOptions) -> bool {
    (file.is_unload() || file.declared_columns.is_some()) && (expected.declared.is_some() || format.header.is_some())
}

/// Removes byte-order marks and Excel's `sep=;` line from the text, and detects the dialect.
fn begin(text: &mut DecodedText, has_bom: bool, options: &ReadOptions) -> Result<CsvPosition> {
    // The decoder removes only one byte-order mark, and none in GB18030.
    let extra_boms = text.pending.len() - text.pending.trim_start_matches('\u{feff}').len();
    text.pending.drain(..extra_boms);
    let first_line = text.pending.split(['\r', '\n']).next().unwrap_or_default();
    if first_line.contains('\0') {
        return Err(Kind::Data
            .error("row 1: the file is not text, or not in the encoding that was assumed")
            .remedy("If it is UTF-16 with no byte-order mark, pass --encoding utf-16le."));
    }
    // A file in UTF-16 shows its format only once it is decoded.
    let start = &text.pending.as_bytes()[..text.pending.len().min(512)];
    if unsupported::format_of(start, "").is_some() {
        return Err(unsupported::error(start, ""));
    }
    let stated = match first_line.trim_matches('"').split_once('=') {
        Some((key, delimiter)) if key.eq_ignore_ascii_case("sep") && delimiter.chars().count() == 1 => {
            Delimiter::new(delimiter)
        }
        _ => None,
    };
    // The line break after `sep=;` stays, and counts as a blank row.
    let skipped = if stated.is_some() { first_line.len() } else { 0 };
    text.pending.drain(..skipped);
    let dialect = detect::dialect(&text.pending, text.at_end, stated, options)?;
    let first_bom = if has_bom { 3 } else { 0 };
    Ok(CsvPosition {
        offset: (first_bom + extra_boms + skipped) as u64,
        next_row: 1,
        dialect,
        saw_double_backslash: false,
        backslashes: BackslashEvidence::default(),
    })
}

fn explain(error: SyntaxError, at_end: bool) -> Error {
    let problem = match error {
        SyntaxError::Unclosed if at_end => "a quote opens and never closes".into(),
        SyntaxError::Unclosed => {
            format!("the row is longer than {} MiB, or a quote in it never closes", MOST_ROW_BYTES >> 20)
        }
        SyntaxError::TooWide => return Kind::Data.error(format!("there are more than {MOST_COLUMNS} columns")),
        SyntaxError::TextAfterQuote => "a quote is not closed at its field's end".into(),
    };
    Kind::Data.error(problem).remedy(
        "Correct the file. If it writes \\\" for a quote, pass --escape quoted; \
         if its quotes are ordinary characters, pass --quotes false.",
    )
}
