//! The settings that say how a job's files are read.

use super::Settings;
use super::options::{ColumnRule, DecimalMark, Delimiter, Escape, HeaderRow, Totals};
use crate::model::Batch;
use jiff::tz::TimeZone;
use std::collections::HashMap;

/// A setting that is None is detected from the file. `Settings` describes each.
#[derive(Debug, Clone)]
pub struct Format {
    pub encoding: &'static encoding_rs::Encoding,
    pub delimiter: Option<Delimiter>,
    pub escape: Option<Escape>,
    pub quotes: bool,
    /// The job has set `quotes`, to either value.
    pub has_stated_quotes: bool,
    pub header: Option<HeaderRow>,
    pub footer: Option<u16>,
    pub totals: Option<Totals>,
    pub sheet: Option<String>,
    pub member: Option<String>,
    /// By a zip's URL, the `member` globs with which other jobs have appended it to the table. A load fills this in.
    pub appended_members: HashMap<String, Vec<String>>,
    pub records: Option<String>,
    pub lineage: bool,
    pub decimal: Option<DecimalMark>,
    pub date_format: Option<String>,
    pub nulls: Vec<String>,
    pub round: bool,
    pub columns: Vec<ColumnRule>,
    pub zone: TimeZone,
    /// How many bytes of text are parsed at a time.
    pub block_bytes: usize,
}

impl Format {
    pub fn new(settings: &Settings) -> Self {
        Format {
            encoding: settings.encoding.unwrap_or(encoding_rs::UTF_8),
            delimiter: settings.delimiter,
            escape: settings.escape,
            quotes: settings.quotes.unwrap_or(true),
            has_stated_quotes: settings.quotes.is_some(),
            header: settings.header,
            footer: settings.footer,
            totals: settings.totals,
            sheet: settings.sheet.clone(),
            member: settings.member.clone(),
            appended_members: HashMap::new(),
            records: settings.records.clone(),
            lineage: settings.lineage.unwrap_or(false),
            decimal: settings.decimal,
            date_format: settings.date_format.clone(),
            nulls: settings.nulls.clone(),
            round: settings.round.unwrap_or(false),
            columns: settings.columns.clone(),
            zone: settings.timezone.clone().unwrap_or_else(TimeZone::system),
            // A checkpoint can only fall between two blocks, so a small `checkpoint` needs small blocks.
            block_bytes: (settings.checkpoint.unwrap_or(u64::MAX) / 4).clamp(1, Batch::FULL as u64) as usize,
        }
    }
}
