//! Finds the table in a CSV file or a sheet, where rows above and below it may be titles, totals or notes.

mod checks;
mod class;
mod groups;
mod guards;
mod header;
mod layout;
mod null_word;
mod outline;
mod rivals;
mod search;
mod shape;
mod totals;

pub use class::is_value;
pub use header::find_layout;
pub use outline::{MergedRange, SheetOutline};
pub use search::heads_values;

use super::{Block, ReadOptions, ReadOutput, ResumeToken};
use crate::config::{Delimiter, HeaderRow};
use crate::error::Result;
use crate::model::{Batch, text::counted};
use checks::RowChecks;
use header::{HEAD_ROWS, SEARCHED_ROWS, find_merged_layout};
use layout::GridLayout;
use outline::MergedCells;
use serde::{Deserialize, Serialize};

/// So many rows are held back in a table with no `footer`, so that its last rows are known as such when they are checked.
const LAST_ROWS: usize = 3;

/// The state in a CSV file's resume token. `P` is the reader's own record of its position in the file.
#[derive(Serialize, Deserialize)]
pub struct GridResume<P> {
    /// The number of the last row that was handed over.
    last_row: u64,
    layout: GridLayout,
    /// This is `None` for a compressed or re-encoded file, which is read again from its start.
    pub position: Option<P>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    checks: Option<RowChecks>,
}

/// Takes all the rows of one CSV file or sheet, and passes on those between its header and its footer.
pub struct Grid<'a, 'b, P> {
    options: &'a ReadOptions<'a>,
    output: &'a mut ReadOutput<'b>,
    /// This is `None` for a sheet.
    delimiter: Option<Delimiter>,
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
    /// This is `None` until the first rows of data have been seen.
    checks: Option<RowChecks>,
    merged: MergedCells,
    /// The numbers of the rows that the workbook declares to be totals, in ascending order.
    totals_rows: Vec<u64>,
    skipped_totals: usize,
}

impl<'a, 'b> Grid<'a, 'b, ()> {
    /// A sheet is always read from its start, so it gives out no resume tokens.
    pub fn of_sheet(options: &'a ReadOptions<'a>, output: &'a mut ReadOutput<'b>) -> Self {
        Grid::new(options, output, None, None)
    }

    /// Takes what the workbook says of the sheet. It must come before the rows that it is about.
    pub fn declare(&mut self, outline: SheetOutline) {
        self.merged.add(outline.merged);
        self.totals_rows.extend(outline.totals_rows);
        self.totals_rows.sort();
    }
}

impl<'a, 'b, P: Copy + Serialize> Grid<'a, 'b, P> {
    pub fn new(
        options: &'a ReadOptions<'a>,
        output: &'a mut ReadOutput<'b>,
        delimiter: Option<Delimiter>,
        resume: Option<GridResume<P>>,
    ) -> Self {
        let (held, latest, merged, totals_rows) = Default::default();
        let checks = resume.as_ref().and_then(|resume| resume.checks.clone());
        Grid {
            options,
            output,
            delimiter,
            resume,
            layout: None,
            held,
            held_until: None,
            latest,
            checks,
            merged,
            totals_rows,
            skipped_totals: 0,
        }
    }

    /// Takes the rows out of `block`. `position` is where the reader could start again after them.
    pub fn push(&mut self, block: &mut Block, position: Option<P>) -> Result<()> {
        let format = self.options.format;
        let footer = format.footer.map_or(LAST_ROWS, |rows| usize::from(rows) + 1);
        self.latest.absorb(block);
        let is_too_long_for_notes = format.footer.is_none() && self.latest.size() > 2 * Batch::FULL;
        if self.latest.len() < if is_too_long_for_notes { 1 } else { footer } {
            return Ok(());
        }
        if self.layout.is_some() || self.holds_enough_for_header() {
            let layout = self.take_layout()?;
            self.drop_rows_above_data(&layout);
            self.release(&layout, false)?;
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
        self.held.truncate(self.held.len().saturating_sub(format.footer.map_or(0, usize::from)));
        self.release(&layout, true)?;
        if self.skipped_totals > 0 {
            self.output.note(format!("skipped {} of totals and notes", counted(self.skipped_totals, "row")));
        }
        Ok(())
    }

    fn holds_enough_for_header(&self) -> bool {
        let is_full = self.held.size() > 8 * Batch::FULL;
        match self.options.format.header {
            _ if self.resume.is_some() => !self.held.is_empty(),
            Some(HeaderRow::Rows(_, last)) => {
                self.held.rows().filter(|row| row.number > last).count() >= if is_full { 1 } else { HEAD_ROWS }
            }
            _ => is_full || self.held.len() >= SEARCHED_ROWS,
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
            None => find_merged_layout(&self.held, &self.merged, format, expected, self.delimiter)?,
        };
        let titles = self.held.rows().take_while(|row| row.number < layout.header_start).count();
        if titles > 0 && format.header.is_none() {
            let (row, titles) = (layout.header_start, counted(titles, "row"));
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

    /// Passes on the held rows, except those that are not data.
    fn release(&mut self, layout: &GridLayout, at_end: bool) -> Result<()> {
        let mut held = std::mem::take(&mut self.held);
        if held.rows().next_back().is_some_and(|row| self.merged.reach(row.number)) {
            let (mut filled, mut next) = (Block::default(), 0);
            while next < held.len() {
                next = self.merged.fill(&held, next, &mut filled, 4 * Batch::FULL);
                self.pass_on(&mut filled, layout, at_end && next == held.len())?;
                filled.clear();
            }
        } else {
            self.pass_on(&mut held, layout, at_end)?;
        }
        held.clear();
        self.held = held;
        Ok(())
    }

    fn pass_on(&mut self, block: &mut Block, layout: &GridLayout, at_end: bool) -> Result<()> {
        let format = self.options.format;
        let last_row = block.rows().next_back().map(|row| row.number);
        guards::remove(block, &layout.guards, layout.headers.len(), self.delimiter == Some(Delimiter::TAB));
        if self.checks.is_none() && !block.is_empty() {
            self.checks = Some(RowChecks::new(block, layout, format));
        }
        if let Some(checks) = &mut self.checks {
            let left_out = checks.apply(block, layout, &self.totals_rows, at_end, format)?;
            self.output.count_repeated_headers(left_out.repeated_headers as u64);
            self.skipped_totals += left_out.totals;
        }
        let resume = last_row.filter(|_| !at_end).and_then(|last_row| self.resume_token(layout, last_row));
        self.output.take(block, resume)
    }

    /// The token with which a later run can go on after `last_row`. There is none while the latest rows may be a
    /// footer, so that those are never committed.
    fn resume_token(&mut self, layout: &GridLayout, last_row: u64) -> Option<ResumeToken> {
        if self.delimiter.is_none() || self.checks.as_ref().is_some_and(RowChecks::may_be_in_footer) {
            return None;
        }
        // Checks that began in the middle of a file have not seen all its rows, and are not worth keeping.
        let checks = self.checks.clone().filter(|_| self.resume.as_ref().is_none_or(|resume| resume.checks.is_some()));
        ResumeToken::new(&GridResume { last_row, layout: layout.clone(), position: self.held_until, checks })
    }
}
