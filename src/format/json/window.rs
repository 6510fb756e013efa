//! The stretch of a JSON file that is in memory, as UTF-8.

use super::value::JsonFault;
use crate::error::{Error, Kind, Result};
use crate::format::MOST_ROW_BYTES;
use crate::format::limits::row_too_long;
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use std::io::{BufRead, Read};

/// This much is read at a time, which is little enough to stay in the processor's cache until it is parsed.
const READ_BYTES: usize = 128 << 10;
/// What a parser finds this close to the window's end may change with the bytes that follow.
const MARGIN: usize = 16;
const BOM: &[u8] = b"\xef\xbb\xbf";

pub struct JsonWindow<'a> {
    input: Box<dyn BufRead + 'a>,
    /// UTF-8 needs none. It is checked record by record, so that a bad byte costs only its line.
    decoder: Option<Decoder>,
    bytes: Vec<u8>,
    /// The next byte to be parsed.
    at: usize,
    at_end: bool,
    /// The line on which the byte at `counted` lies.
    line: u64,
    counted: usize,
    /// The place and the line to which the window will go back. No byte from there on is dropped.
    mark: Option<(usize, u64)>,
}

impl<'a> JsonWindow<'a> {
    pub fn new(mut input: Box<dyn BufRead + 'a>, encoding: &'static Encoding) -> Result<Self> {
        let encoding = Encoding::for_bom(input.fill_buf().map_err(Error::from_reader)?).map_or(encoding, |bom| bom.0);
        let decoder = (encoding != UTF_8).then(|| encoding.new_decoder());
        let bytes = Vec::new();
        Ok(JsonWindow { input, decoder, bytes, at: 0, at_end: false, line: 1, counted: 0, mark: None })
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.decoder.as_ref().map_or(UTF_8, Decoder::encoding)
    }

    #[inline]
    pub fn rest(&self) -> &[u8] {
        &self.bytes[self.at..]
    }

    #[inline]
    pub fn advance(&mut self, length: usize) {
        self.at += length;
    }

    /// The line of the next byte, from 1.
    #[inline]
    pub fn line(&mut self) -> u64 {
        self.line += memchr::memchr_iter(b'\n', &self.bytes[self.counted..self.at]).count() as u64;
        self.counted = self.at;
        self.line
    }

    /// Runs `look`, and then goes back to where the window was.
    pub fn look_ahead<T>(&mut self, look: impl FnOnce(&mut Self) -> T) -> T {
        self.mark = Some((self.at, self.line()));
        let seen = look(self);
        (self.at, self.line) = self.mark.take().unwrap_or((self.at, self.line));
        self.counted = self.at;
        seen
    }

    /// How many bytes have been passed within [`JsonWindow::look_ahead`].
    pub fn looked_ahead(&self) -> usize {
        self.mark.map_or(0, |(start, _)| self.at - start)
    }

    /// Skips whitespace, and returns the byte after it.
    #[inline]
    pub fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            match self.rest().first() {
                Some(b' ' | b'\n' | b'\r' | b'\t') => self.at += 1,
                None if !self.at_end => self.read_more()?,
                next => return Ok(next.copied()),
            }
        }
    }

    /// Skips what may lie between two top-level values, and returns the next one's first byte. Besides whitespace that
    /// is a comma, the record separator of RFC 7464, DOS's end-of-file mark, or the BOM of a file that was appended.
    #[inline]
    pub fn next_value(&mut self) -> Result<Option<u8>> {
        loop {
            match self.peek()? {
                Some(b',' | 0x1e | 0x1a) => self.at += 1,
                Some(0xef) if self.rest().len() < BOM.len() && !self.at_end => self.read_more()?,
                Some(0xef) if self.rest().starts_with(BOM) => self.at += BOM.len(),
                next => return Ok(next),
            }
        }
    }

    /// Has `parse` read something from the next byte on, with more of the file if that turns out to be cut off. It
    /// gives the length of what it has read. The window does not move.
    #[inline]
    pub fn parse<T>(
        &mut self,
        mut parse: impl FnMut(&[u8]) -> Result<(usize, T), JsonFault>,
    ) -> Result<Result<(usize, T), JsonFault>> {
        loop {
            let parsed = parse(self.rest());
            let reached = parsed.as_ref().map_or_else(|fault| fault.index, |(length, _)| *length);
            if reached > MOST_ROW_BYTES {
                return Err(self.at_line(row_too_long()));
            }
            if self.at_end || reached + MARGIN <= self.rest().len() {
                return Ok(parsed);
            }
            self.read_more()?;
        }
    }

    /// How many bytes are left of the line, without its line feed.
    pub fn rest_of_line(&mut self) -> Result<usize> {
        let found = self.parse(|bytes| Ok((memchr::memchr(b'\n', bytes).unwrap_or(bytes.len()), ())))?;
        Ok(found.map_or(0, |(length, ())| length))
    }

    pub fn at_line(&mut self, error: Error) -> Error {
        error.at(format!("line {}", self.line()))
    }

    /// The error for a fault that was found from the next byte on.
    pub fn explain(&mut self, fault: JsonFault) -> Error {
        self.advance(fault.index.min(self.rest().len()));
        let error = fault.into_error(self.rest());
        self.at_line(error)
    }

    #[cold]
    fn read_more(&mut self) -> Result<()> {
        self.line();
        let passed = self.mark.map_or(self.at, |(start, _)| start);
        self.bytes.drain(..passed);
        self.mark.iter_mut().for_each(|(start, _)| *start = 0);
        (self.at, self.counted) = (self.at - passed, self.counted - passed);
        if self.bytes.len() > MOST_ROW_BYTES + MARGIN {
            return Err(self.at_line(row_too_long()));
        }
        // Reading as much again as is pending keeps a very long record from being parsed over and over.
        let wanted = self.rest().len().clamp(READ_BYTES, MOST_ROW_BYTES / 4);
        let mut input = (&mut self.input).take(wanted as u64);
        let Some(decoder) = &mut self.decoder else {
            while let bytes @ [_, ..] = input.fill_buf().map_err(Error::from_reader)? {
                let length = bytes.len();
                self.bytes.extend_from_slice(bytes);
                input.consume(length);
            }
            self.at_end = input.limit() > 0;
            return Ok(());
        };
        let mut raw = Vec::new();
        self.at_end = input.read_to_end(&mut raw).map_err(Error::from_reader)? < wanted;
        let mut text =
            String::with_capacity(decoder.max_utf8_buffer_length_without_replacement(raw.len()).unwrap_or_default());
        let (result, _) = decoder.decode_to_string_without_replacement(&raw, &mut text, self.at_end);
        self.bytes.extend_from_slice(text.as_bytes());
        if result != DecoderResult::InputEmpty {
            self.at = self.bytes.len();
            let error = Kind::Data.error(format!("the bytes are not {}", self.encoding().name()));
            return Err(self.at_line(error.remedy("Name the file's encoding with --encoding.")));
        }
        Ok(())
    }
}
