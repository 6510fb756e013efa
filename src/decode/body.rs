//! The rows between a table's header and its footer.

use super::block::{Block, Row};
use super::header::{self, Class, HEAD_ROWS, HeaderBasis, Layout};
use super::{Clues, FileInfo, container, csv::Position, names::Known, survey::ColumnLocales};
use crate::config::{Format, HeaderRow};
use crate::error::{Error, Kind, Result};
use crate::model::{
    Batch, Column,
    text::{counted, shorten},
};
use serde::{Deserialize, Serialize};
use std::{io::BufRead, ops::Range};

/// Takes the rows of one file, which may hold several tables: sheets, or files in a zip.
pub trait Consumer {
    fn begin_table(&mut self, layout: &Layout, place: Option<&str>) -> Result<()>;
    /// `after` is where reading could go on once these rows are safe.
    fn take(&mut self, rows: &mut dyn Iterator<Item = Row>, block: &Block, after: Option<Resume>) -> Result<()>;
}

/// How far a CSV file has been loaded. Kept in the ledger.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resume {
    last_row: u64,
    layout: Layout,
    /// None for a compressed or re-encoded file, which is read from its start and skipped through.
    position: Option<Position>,
    /// What the rows so far were read by, so that the rest are read alike.
    #[serde(rename = "habits")]
    pub locales: Option<ColumnLocales>,
    #[serde(default)]
    pub clues: Clues,
}

impl Resume {
    /// Where in the file the download starts.
    pub fn offset(&self) -> u64 {
        self.position.map_or(0, |position| position.offset)
    }
}

/// What was learned of a file while reading it.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Reading {
    pub description: String,
    pub notes: Vec<String>,
    #[serde(skip)]
    pub(super) header: HeaderBasis,
}

pub struct Body<'a> {
    format: &'a Format,
    known: Known,
    consumer: &'a mut dyn Consumer,
    resume: Option<&'a Resume>,
    reading: Reading,
    delimiter: Option<u8>,
    /// The sheet or zip member, where a file has several.
    place: Option<String>,
    layout: Option<Layout>,
    /// The latest rows, held back until it is clear that they are not the last.
    held: Block,
    held_until: Option<Position>,
    /// Rows after those, too few as yet to make that clear.
    latest: Block,
    repeated_headers: u64,
    is_unload: bool,
}

/// A total may have a note or two under it.
const ROWS_SEARCHED_FOR_TOTAL: usize = 3;

pub fn read(
    input: &mut dyn BufRead,
    file: FileInfo,
    format: &Format,
    columns: &[Column],
    resume: Option<&Resume>,
    consumer: &mut dyn Consumer,
) -> Result<Reading> {
    let mut body = Body {
        format,
        known: Known::new(columns, format, file.declared_columns),
        consumer,
        resume,
        reading: Reading::default(),
        delimiter: None,
        place: None,
        layout: None,
        held: Block::default(),
        held_until: None,
        latest: Block::default(),
        repeated_headers: 0,
        is_unload: file.is_unload() || file.declared_columns.is_some(),
    };
    container::read(input, file.name, &mut body, 0).map_err(|error| match &body.place {
        Some(place) => error.at(place),
        None => error,
    })?;
    if body.repeated_headers > 0 {
        body.note(format!("skipped {} that repeated the header", counted(body.repeated_headers, "row")));
    }
    Ok(body.reading)
}

impl<'a> Body<'a> {
    pub fn format(&self) -> &'a Format {
        self.format
    }

    pub fn known(&self) -> &Known {
        &self.known
    }

    /// Whether a row of empty fields is data. No spreadsheet has padded an unload with blank rows.
    pub fn has_rows_of_nulls(&self) -> bool {
        self.is_unload && (self.known.declared.is_some() || self.format.header.is_some())
    }

    pub fn resumed_position(&self) -> Option<Position> {
        self.resume?.position
    }

    pub fn resumes_in_the_middle(&self) -> bool {
        self.resumed_position().is_some()
    }

    pub fn describe(&mut self, description: String, delimiter: Option<u8>) {
        (self.reading.description, self.delimiter) = (description, delimiter);
    }

    pub fn note(&mut self, note: String) {
        self.reading.notes.push(note);
    }

    pub fn enter(&mut self, place: Option<String>) {
        self.place = place.or(self.place.take());
    }

    /// Takes a block's rows, and leaves it empty.
    pub fn push(&mut self, block: &mut Block, until: Option<Position>) -> Result<()> {
        let footer = self.format.footer.map_or(ROWS_SEARCHED_FOR_TOTAL, usize::from);
        self.latest.absorb(block);
        let is_too_long_for_notes = self.format.footer.is_none() && self.latest.size() > 2 * Batch::FULL;
        if self.latest.len() < if is_too_long_for_notes { 1 } else { footer.max(1) } {
            return Ok(());
        }
        let has_head = match self.format.header {
            Some(HeaderRow::Rows(_, number)) => {
                self.held.len() > 0 && self.held.row(self.held.len() - 1).number > number
            }
            _ => self.held.len() >= HEAD_ROWS || self.held.size() > 8 * Batch::FULL,
        };
        if self.layout.is_some() || has_head {
            self.release(0..self.held.len(), true)?;
            self.held.clear();
        }
        self.held.absorb(&mut self.latest);
        self.held_until = until;
        Ok(())
    }

    pub fn finish_table(&mut self) -> Result<()> {
        self.held.absorb(&mut self.latest);
        if self.held.len() > 0 {
            let end = self.held.len().saturating_sub(self.format.footer.unwrap_or(0).into());
            self.release(0..end, false)?;
        }
        self.held.clear();
        self.layout = None;
        Ok(())
    }

    fn begin_table(&mut self) -> Result<Layout> {
        let layout = match self.resume {
            Some(resume) => resume.layout.clone(),
            None => header::find(&self.held, self.format, &self.known, self.delimiter)?,
        };
        self.reading.header = self.reading.header.max(layout.basis);
        let titles = self.held.rows().take_while(|row| row.number < layout.header_row).count();
        if titles > 0 && self.format.header.is_none() {
            self.note(format!(
                "took row {} for the header, and skipped {} above it",
                layout.header_row,
                counted(titles, "row")
            ));
        }
        self.consumer.begin_table(&layout, self.place.as_deref())?;
        Ok(layout)
    }

    fn release(&mut self, range: Range<usize>, more_follow: bool) -> Result<()> {
        let layout = match self.layout.take() {
            Some(layout) => layout,
            None => self.begin_table()?,
        };
        let done = self.resume.map_or(layout.header_row, |resume| resume.last_row);
        let rows = range.map(|index| self.held.row(index)).filter(|row| row.number > done);
        if !more_follow && self.format.footer.is_none() {
            let mut last_rows = rows.clone().rev().take(ROWS_SEARCHED_FOR_TOTAL).enumerate();
            let ends_table = |(below, row): &(usize, Row)| {
                is_total(*row, &layout, self.format, *below == 0) || row.filled().count() > 1
            };
            if let Some((below, row)) =
                last_rows.find(ends_table).filter(|(below, row)| is_total(*row, &layout, self.format, *below == 0))
            {
                return Err(ask_for_footer(row, below + 1));
            }
        }
        let last_row = rows.clone().next_back().map(|row| row.number);
        let after = last_row.filter(|_| more_follow && self.delimiter.is_some() && self.place.is_none());
        let after = after.map(|last_row| Resume {
            last_row,
            layout: layout.clone(),
            position: self.held_until,
            locales: None,
            clues: Clues::default(),
        });
        // Files that were joined end to end repeat their header, and its byte-order mark.
        let repeats_header = |row: &Row| {
            layout.headers.len() > 1
                && layout.header_row > 0
                && row.width() == layout.headers.len()
                && row.cells().zip(&layout.headers).all(|(cell, header)| {
                    cell.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(cell.bytes) == header.as_bytes()
                })
        };
        let repeats = &mut self.repeated_headers;
        let mut rows = rows.filter(|row| {
            let repeated = repeats_header(row);
            *repeats += u64::from(repeated);
            !repeated
        });
        self.consumer.take(&mut rows, &self.held, after)?;
        self.layout = Some(layout);
        Ok(())
    }
}

fn is_total(row: Row, layout: &Layout, format: &Format, is_last: bool) -> bool {
    const LABELS: [&str; 17] = [
        "total",
        "totals",
        "grand total",
        "subtotal",
        "sub total",
        "sum",
        "summe",
        "gesamt",
        "gesamtergebnis",
        "totale",
        "合计",
        "总计",
        "小计",
        "汇总",
        "合計",
        "總計",
        "итого",
    ];
    let is_label = |text: &str| {
        let text = text.trim().trim_end_matches([':', '：']).to_lowercase();
        LABELS.iter().any(|label| {
            text.strip_prefix(label)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '：']) || rest.starts_with(" ("))
        })
    };
    let mut words = row.filled().filter(|(_, cell)| {
        !matches!(header::classify(*cell, format), Class::Number | Class::Missing) && cell.text().trim() != "-"
    });
    match (words.next(), words.next()) {
        (Some((_, word)), None) => is_label(word.text()) && layout.headers.len() > 1,
        // Sums with no label leave the first column, and most others, empty.
        (None, _) => {
            is_last
                && layout.first_column_is_filled
                && row.cell(layout.first_column).is_blank()
                && row.filled().next().is_some()
                && row.filled().count() + 1 < layout.names.iter().flatten().count()
        }
        _ => false,
    }
}

fn ask_for_footer(row: Row, rows_from_end: usize) -> Error {
    Kind::Data
        .error(format!("row {} looks like a total and not like data: {:?}", row.number, shorten(&row.joined(), 80)))
        .remedy(format!("Pass --footer {rows_from_end} to leave it out, or --footer 0 if it is data."))
}
