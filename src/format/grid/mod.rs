//! Finds the table in a CSV file or a sheet, where rows above and below it may be titles, totals or notes.

mod class;
mod footer;
mod header;
mod layout;

pub use header::find_layout;

use super::{Block, ReadOptions, ReadOutput, ResumeToken, Row};
use crate::config::HeaderRow;
use crate::error::Result;
use crate::model::{Batch, text::counted};
use footer::{ROWS_SEARCHED_FOR_TOTAL, refuse_total};
use header::HEAD_ROWS;
use layout::GridLayout;
use serde::{Deserialize, Serialize};

/// The state in a CSV file's resume token. `P` is the reader's own record of its position in the file.
#[derive(Serialize, Deserialize)]
pub struct GridResume<P> {
    /// The number of the last row that was handed over.
    last_row: u64,
    layout: GridLayout,
    /// This is `None` for a compressed or re-encoded file, which is read again from its start.
    pub position: Option<P>,
}

/// Takes all the rows of one CSV file or sheet, and passes on those between its header and its footer.
pub struct Grid<'a, 'b, P> {
    options: &'a ReadOptions<'a>,
    output: &'a mut ReadOutput<'b>,
    /// This is `None` for a sheet.
    delimiter: Option<u8>,
    resume: Option<GridResume<P>>,
    /// This is `None` until the header has been searched for.
    layout: Option<GridLayout>,
    /// Rows that are held back, until there are enough to search for the header and it is clear that they are not
    /// the footer.
    held: Block,
    /// The reader's position after the last row of `held`.
    held_until: Option<P>,
    /// The rows after `held`, while they are too few to be the whole footer.
    latest: Block,
}

impl<'a, 'b> Grid<'a, 'b, ()> {
    /// A sheet is always read from its start, so it gives out no resume tokens.
    pub fn of_sheet(options: &'a ReadOptions<'a>, output: &'a mut ReadOutput<'b>) -> Self {
        Grid::new(options, output, None, None)
    }
}

impl<'a, 'b, P: Copy + Serialize> Grid<'a, 'b, P> {
    pub fn new(
        options: &'a ReadOptions<'a>,
        output: &'a mut ReadOutput<'b>,
        delimiter: Option<u8>,
        resume: Option<GridResume<P>>,
    ) -> Self {
        let (held, latest) = Default::default();
        Grid { options, output, delimiter, resume, layout: None, held, held_until: None, latest }
    }

    /// Takes the rows out of `block`. `position` is where the reader could start again after them.
    pub fn push(&mut self, block: &mut Block, position: Option<P>) -> Result<()> {
        let format = self.options.format;
        let footer = format.footer.map_or(ROWS_SEARCHED_FOR_TOTAL, usize::from);
        self.latest.absorb(block);
        let is_too_long_for_notes = format.footer.is_none() && self.latest.size() > 2 * Batch::FULL;
        if self.latest.len() < if is_too_long_for_notes { 1 } else { footer.max(1) } {
            return Ok(());
        }
        if self.layout.is_some() || self.holds_enough_for_header() {
            let layout = self.take_layout()?;
            self.drop_rows_above_data(&layout);
            let resume = self.resume_token(&layout);
            self.release(&layout, resume)?;
            self.layout = Some(layout);
        }
        self.held.absorb(&mut self.latest);
        self.held_until = position;
        Ok(())
    }

    /// Passes on the last rows, without the footer.
    pub fn finish(mut self) -> Result<()> {
        self.held.absorb(&mut self.latest);
        if self.held.is_empty() {
            return Ok(());
        }
        let (layout, format) = (self.take_layout()?, self.options.format);
        self.drop_rows_above_data(&layout);
        match format.footer {
            Some(rows) => self.held.truncate(self.held.len().saturating_sub(rows.into())),
            None => refuse_total(&self.held, &layout, format)?,
        }
        self.release(&layout, None)
    }

    fn holds_enough_for_header(&self) -> bool {
        match self.options.format.header {
            Some(HeaderRow::Rows(_, last)) => self.held.rows().next_back().is_some_and(|row| row.number > last),
            _ => self.held.len() >= HEAD_ROWS || self.held.size() > 8 * Batch::FULL,
        }
    }

    /// The first call finds the header among the held rows, and begins the table.
    fn take_layout(&mut self) -> Result<GridLayout> {
        if let Some(layout) = self.layout.take() {
            return Ok(layout);
        }
        let ReadOptions { format, expected, .. } = self.options;
        let layout = match &self.resume {
            Some(resume) => resume.layout.clone(),
            None => find_layout(&self.held, format, expected, self.delimiter)?,
        };
        let titles = self.held.rows().take_while(|row| row.number < layout.header_row).count();
        if titles > 0 && format.header.is_none() {
            let (row, titles) = (layout.header_row, counted(titles, "row"));
            self.output.note(format!("took row {row} for the header, and skipped {titles} above it"));
        }
        self.output.begin_table(layout.schema())?;
        Ok(layout)
    }

    /// Drops the titles and the header from the held rows, and also the rows that an earlier run has loaded.
    fn drop_rows_above_data(&mut self, layout: &GridLayout) {
        let last_dropped = self.resume.as_ref().map_or(layout.header_row, |resume| resume.last_row);
        self.held.retain_rows(|row| row.number > last_dropped);
    }

    /// The token with which a later run can go on after the held rows.
    fn resume_token(&self, layout: &GridLayout) -> Option<ResumeToken> {
        let last_row = self.held.rows().next_back().filter(|_| self.delimiter.is_some())?.number;
        ResumeToken::new(&GridResume { last_row, layout: layout.clone(), position: self.held_until })
    }

    /// Passes on the held rows, except those that repeat the header.
    fn release(&mut self, layout: &GridLayout, resume: Option<ResumeToken>) -> Result<()> {
        let rows = self.held.len();
        self.held.retain_rows(|row| !repeats_header(row, layout));
        self.output.count_repeated_headers((rows - self.held.len()) as u64);
        self.output.take(&self.held, resume)?;
        self.held.clear();
        Ok(())
    }
}

/// Files that were joined end to end repeat their header, and at times its byte-order mark.
#[inline]
fn repeats_header(row: Row, layout: &GridLayout) -> bool {
    layout.headers.len() > 1
        && layout.header_row > 0
        && row.width() == layout.headers.len()
        && row.cells().zip(&layout.headers).all(|(cell, header)| {
            cell.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(cell.bytes) == header.as_bytes()
        })
}
