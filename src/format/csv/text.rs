//! Decodes a file's bytes to UTF-8, a stretch at a time.

use crate::error::{Error, Result};
use encoding_rs::DecoderResult;
use std::io::BufRead;

pub struct DecodedText<'a> {
    input: &'a mut dyn BufRead,
    pub decoder: encoding_rs::Decoder,
    /// Text that has been decoded but not yet split.
    pub pending: String,
    pub at_end: bool,
    /// The bytes after `pending` are not valid in the encoding.
    pub malformed: bool,
}

impl<'a> DecodedText<'a> {
    pub fn new(input: &'a mut dyn BufRead, encoding: &'static encoding_rs::Encoding) -> Self {
        DecodedText { input, decoder: encoding.new_decoder(), pending: String::new(), at_end: false, malformed: false }
    }

    pub fn read_more(&mut self, bytes: usize) -> Result<()> {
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
