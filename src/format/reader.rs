//! The interface that each file format implements.

use super::names::ExpectedNames;
use super::{FileBytes, FileInfo, ReadOutput, ResumeToken};
use crate::config::Format;
use crate::error::Result;
use crate::model::Column;

/// Reads one file format. It runs on a thread that may block.
pub trait Reader: Sync {
    /// Whether the file is in this reader's format.
    fn recognizes(&self, signature: Signature) -> bool;

    /// For each table in the file, calls [`ReadOutput::begin_table`], and then [`ReadOutput::take`] with each block
    /// of its rows. A format that may name a column in its last row calls [`ReadOutput::add_columns`] in between.
    ///
    /// A reader that has given out resume tokens must leave out the rows before the one in `options`.
    fn read(&self, bytes: FileBytes, options: &ReadOptions, output: &mut ReadOutput) -> Result<()>;
}

/// What a file's format is recognized by.
#[derive(Clone, Copy)]
pub enum Signature<'a> {
    /// Up to 512 of the file's first bytes, and its name. Both are as they are after decompression.
    Start { bytes: &'a [u8], name: &'a str },
    /// The paths in a zip. If no reader recognizes them, each member is read as a file of its own.
    ZipMembers(&'a [String]),
    /// The file is resumed in its middle, where only the reader that made this token can go on.
    Resumed(&'a ResumeToken),
}

/// What a reader is told about the job and the file.
pub struct ReadOptions<'a> {
    pub file: FileInfo<'a>,
    pub format: &'a Format,
    /// The columns of the table that the file is read for. There are none if it does not exist yet.
    pub columns: &'a [Column],
    pub expected: ExpectedNames,
    pub resume: Option<&'a ResumeToken>,
}

impl<'a> ReadOptions<'a> {
    pub fn new(file: FileInfo<'a>, format: &'a Format, columns: &'a [Column], resume: Option<&'a ResumeToken>) -> Self {
        ReadOptions {
            file,
            format,
            columns,
            expected: ExpectedNames::new(columns, format, file.declared_columns),
            resume,
        }
    }
}
