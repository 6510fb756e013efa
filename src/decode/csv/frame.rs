//! Cuts text at the end of its last whole record, and respells it as plain RFC 4180.
//!
//! The CSV parser finds some reading of any input, so a stray quote would swallow the rows after it unnoticed.
//! This pass is what notices.

use super::Dialect;
use crate::config::Escape;
use crate::decode::MOST_COLUMNS;
use memchr::{memchr, memchr2, memrchr2};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    Unclosed,
    TextAfterQuote,
    TooWide,
}

pub struct Framed {
    /// How much of the text the whole records take.
    pub consumed: usize,
    /// What is wrong with the record after them.
    pub fault: Option<Fault>,
}

/// Why a field's end was not found.
enum Cut {
    NeedsMore,
    Broken(Fault),
}

pub fn frame(text: &[u8], dialect: Dialect, at_end: bool, out: &mut Vec<u8>) -> Framed {
    // A line feed may follow a last carriage return.
    let text = if at_end { text } else { text.strip_suffix(b"\r").unwrap_or(text) };
    out.clear();
    let mut framer = Framer { rest: text, dialect, at_end, out };
    let (mut consumed, mut kept) = (0, 0);
    let cut = loop {
        let plain = framer.copy_until(dialect.quotes, dialect.escape == Escape::Everywhere);
        let mut open = plain;
        if let Some(line_end) = memrchr2(b'\n', b'\r', plain) {
            open = &plain[line_end + 1..];
            (consumed, kept) = (text.len() - framer.rest.len() - open.len(), framer.out.len() - open.len());
        }
        // The parser would first make room for every field.
        if open.len() > MOST_COLUMNS && memchr::memchr_iter(dialect.delimiter, open).count() >= MOST_COLUMNS {
            break Cut::Broken(Fault::TooWide);
        }
        let step = match framer.rest.first() {
            None if at_end => return Framed { consumed: text.len(), fault: None },
            None => Err(Cut::NeedsMore),
            Some(b'"') => framer.quote(),
            Some(_) => framer.escaped_field(),
        };
        if let Err(cut) = step {
            break cut;
        }
    };
    out.truncate(kept);
    Framed { consumed, fault: if let Cut::Broken(fault) = cut { Some(fault) } else { None } }
}

struct Framer<'a> {
    rest: &'a [u8],
    dialect: Dialect,
    at_end: bool,
    out: &'a mut Vec<u8>,
}

impl<'a> Framer<'a> {
    #[inline]
    fn copy_until(&mut self, quote: bool, backslash: bool) -> &'a [u8] {
        let found = match (quote, backslash) {
            (true, true) => memchr2(b'"', b'\\', self.rest),
            (true, false) => memchr(b'"', self.rest),
            (false, true) => memchr(b'\\', self.rest),
            (false, false) => None,
        };
        let (plain, rest) = self.rest.split_at(found.unwrap_or(self.rest.len()));
        self.out.extend_from_slice(plain);
        self.rest = rest;
        plain
    }

    #[inline]
    fn ends_field(&self, byte: u8) -> bool {
        byte == self.dialect.delimiter || byte == b'\n' || byte == b'\r'
    }

    #[inline]
    fn is_padding(&self, byte: u8) -> bool {
        byte == b' ' && self.dialect.delimiter != b' '
    }

    #[inline]
    fn take(&mut self, count: usize, spelled: &[u8]) {
        self.rest = &self.rest[count..];
        self.out.extend_from_slice(spelled);
    }

    /// A quote opens a field only at the field's start. In `5" pipe` it is a character.
    #[inline]
    fn quote(&mut self) -> Result<(), Cut> {
        let before = self.out.iter().rposition(|byte| !self.is_padding(*byte));
        if before.is_some_and(|before| !self.ends_field(self.out[before])) {
            self.take(1, b"\"");
            return Ok(());
        }
        self.out.truncate(before.map_or(0, |before| before + 1));
        self.take(1, b"\"");
        loop {
            self.copy_until(true, self.dialect.escape != Escape::None);
            match *self.rest {
                [] | [_] if !self.at_end => return Err(Cut::NeedsMore),
                [] => return Err(Cut::Broken(Fault::Unclosed)),
                [b'"' | b'\\', b'"', ..] => self.take(2, b"\"\""),
                [b'\\', next, ..] if self.is_escapable(next) => self.take(2, &[next]),
                [b'\\', ..] => self.take(1, b"\\"),
                _ => break,
            }
        }
        let padding = self.rest[1..].iter().take_while(|byte| self.is_padding(**byte)).count();
        self.take(1 + padding, b"\"");
        match self.rest.first() {
            Some(next) if !self.ends_field(*next) => Err(Cut::Broken(Fault::TextAfterQuote)),
            _ => Ok(()),
        }
    }

    fn is_escapable(&self, byte: u8) -> bool {
        byte == b'\\' || (self.dialect.escape == Escape::Everywhere && (self.ends_field(byte) || byte == b'\''))
    }

    /// Puts quotes around an unquoted field that has a backslash, so that the parser takes its characters as they are.
    fn escaped_field(&mut self) -> Result<(), Cut> {
        let start = self.out.iter().rposition(|byte| self.ends_field(*byte)).map_or(0, |before| before + 1);
        let mut field = self.out.split_off(start);
        loop {
            let (count, byte) = match *self.rest {
                [] | [b'\\'] if !self.at_end => return Err(Cut::NeedsMore),
                [b'\\', next, ..] if next == b'"' || self.is_escapable(next) => (2, next),
                [byte, ..] if !self.ends_field(byte) => (1, byte),
                _ => break,
            };
            self.rest = &self.rest[count..];
            field.push(byte);
        }
        self.out.push(b'"');
        self.out.extend(field.into_iter().flat_map(|byte| std::iter::repeat_n(byte, 1 + usize::from(byte == b'"'))));
        self.out.push(b'"');
        Ok(())
    }
}
