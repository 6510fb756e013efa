//! Unpacks gzip, zstd and zip, and hands what is inside to the reader that recognizes it.

use super::archive::{self, Member, damaged_zip};
use super::bytes::{ByteRanges, FileBytes, buffered};
use super::readers::recognize;
use super::resume::unreadable_token;
use super::{ReadOptions, ReadOutput, Signature, unsupported};
use crate::error::{Error, Kind, Result};
use crate::model::{member_glob, text::listed};
use globset::GlobMatcher;
use std::io::{BufRead, Cursor, Read};

/// How many layers of packing are undone. Real exports go no deeper than a gzip inside a zip.
const DEEPEST: usize = 3;

/// The largest zstd window is 2 to this power bytes. Each part that is loading may hold one in memory.
const ZSTD_WINDOW_LOG: u32 = 27;

pub fn read(input: &mut dyn BufRead, options: &ReadOptions, output: &mut ReadOutput) -> Result<()> {
    match options.resume.filter(|token| token.offset().is_some()) {
        Some(token) => {
            let reader = recognize(Signature::Resumed(token)).ok_or_else(unreadable_token)?;
            reader.read(FileBytes::from_stream(input, false), options, output)
        }
        None => {
            let member = options.format.member.as_deref().map(member_glob).transpose();
            let member = member.map_err(|error| Kind::Usage.error(error))?;
            let mut unpacker = Unpacker { options, output, member, has_chosen: false, passed_over: Vec::new() };
            unpacker.read(input, options.file.name, 0)?;
            unpacker.check_member()
        }
    }
}

struct Unpacker<'a, 'b> {
    options: &'a ReadOptions<'a>,
    output: &'a mut ReadOutput<'b>,
    /// The job's `member`, except while a file that it has chosen is read.
    member: Option<GlobMatcher>,
    has_chosen: bool,
    /// The names of the files that `member` has left out.
    passed_over: Vec<String>,
}

impl Unpacker<'_, '_> {
    /// A glob that matches nothing may be misspelt, so the zip must not count as a file with no rows.
    fn check_member(&self) -> Result<()> {
        match &self.options.format.member {
            Some(glob) if !self.has_chosen && !self.passed_over.is_empty() => Err(Kind::Data
                .error(format!("no file in the zip matches {glob:?}. It has: {}", listed(&self.passed_over)))
                .remedy("Correct --member, name the encoding of those names with --encoding, or leave the zip out with --files.")),
            _ => Ok(()),
        }
    }

    fn check_not_appended(&self, member: &mut Member) -> Result<()> {
        let mut globs = self.options.format.appended_members.get(self.options.file.url).into_iter().flatten();
        let Some(glob) = globs.find(|glob| member_glob(glob).is_ok_and(|glob| member.select(&glob))) else {
            return Ok(());
        };
        Err(Kind::Data
            .error(format!("another job has appended {} to the table, with the member {glob:?}", member.name()))
            .remedy("Narrow --member, or append its rows a second time with --on-change add."))
    }

    /// `depth` is the number of layers that have been unpacked to reach `input`.
    fn read(&mut self, input: &mut dyn BufRead, name: &str, depth: usize) -> Result<()> {
        if depth > DEEPEST {
            return Err(Kind::Data.error(format!("the file is packed more than {DEEPEST} times over")));
        }
        let mut start = Vec::new();
        input.take(512).read_to_end(&mut start).map_err(Error::from_reader)?;
        let mut whole = Cursor::new(&start).chain(input);
        let unpacked_name = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        match start[..] {
            [0x1f, 0x8b, ..] => {
                self.read(&mut buffered(flate2::bufread::MultiGzDecoder::new(whole)), unpacked_name, depth + 1)
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                let mut decoder = zstd::Decoder::with_buffer(whole).map_err(Error::from_reader)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG).map_err(Error::from_reader)?;
                self.read(&mut buffered(Zstd(decoder)), unpacked_name, depth + 1)
            }
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => self.read_zip(ByteRanges::copy_of(&mut whole)?, depth),
            _ => match recognize(Signature::Start { bytes: &start, name }) {
                Some(reader) => reader.read(FileBytes::from_stream(&mut whole, depth > 0), self.options, self.output),
                None => Err(unsupported::error(&start, name)),
            },
        }
    }

    fn read_zip(&mut self, ranges: ByteRanges, depth: usize) -> Result<()> {
        let mut archive = archive::open(ranges)?;
        let names = archive::member_names(&mut archive)?;
        if let Some(reader) = recognize(Signature::ZipMembers(&names)) {
            let bytes = FileBytes::from_ranges(archive.into_inner().into_inner(), depth > 0)?;
            return reader.read(bytes, self.options, self.output);
        }
        let glob = self.member.take();
        let mut members = Vec::new();
        for mut member in archive::data_members(&mut archive, self.options.format.encoding)? {
            let is_chosen = glob.as_ref().is_none_or(|glob| member.select(glob));
            if is_chosen && glob.is_some() {
                self.check_not_appended(&mut member)?;
            }
            // The member that is wanted may lie in an inner zip.
            if is_chosen || member.name().to_lowercase().ends_with(".zip") {
                members.push((member, is_chosen));
            } else {
                self.passed_over.push(member.name().into());
            }
        }
        for (member, is_chosen) in &members {
            if members.len() > 1 {
                self.output.enter(member.name().into());
            }
            self.has_chosen |= is_chosen;
            self.member = glob.clone().filter(|_| !is_chosen);
            self.read(&mut buffered(archive.by_index(member.index).map_err(damaged_zip)?), member.name(), depth + 1)?;
        }
        Ok(())
    }
}

/// A zstd decoder that reports a window over the limit as such, and not as a damaged file.
struct Zstd<R>(R);

impl<R: Read> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            if !error.to_string().contains("requires too much memory") {
                return error;
            }
            let most = 1 << (ZSTD_WINDOW_LOG - 20);
            Kind::Data
                .error(format!("the file's zstd window is larger than the limit of {most} MiB"))
                .remedy(format!("Compress it with --long={ZSTD_WINDOW_LOG} at most."))
                .into()
        })
    }
}
