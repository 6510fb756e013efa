//! Reads a workbook's XML documents, within limits that hold whatever sizes the zip declares.

use super::limits::{MOST_HELD_BYTES, MOST_SHEET_BYTES, cell_too_large, too_large, unreadable};
use crate::error::{Error, Result};
use crate::format::MOST_ROW_BYTES;
use crate::format::archive::{Archive, damaged_zip};
use quick_xml::encoding::DecodingReader;
use quick_xml::escape::{resolve_xml_entity, unescape};
use quick_xml::events::{BytesStart, Event};
use std::io::{BufRead, BufReader, Read, Take};
use std::{borrow::Cow, collections::HashMap};
use zip::CompressionMethod;

const BUFFER_BYTES: usize = 256 << 10;

/// A member's path in lower case and with forward slashes, since programs differ in both.
pub fn normalized_path(path: &str) -> String {
    path.to_ascii_lowercase().replace('\\', "/").trim_start_matches('/').into()
}

/// A workbook's zip, with its members indexed by their normalized paths.
pub struct Package {
    archive: Archive,
    indexes: HashMap<String, usize>,
}

impl Package {
    pub fn new(archive: Archive) -> Self {
        let indexes =
            archive.file_names_raw().map(|name| normalized_path(&String::from_utf8_lossy(name))).zip(0..).collect();
        Package { archive, indexes }
    }

    pub fn has(&self, path: &str) -> bool {
        self.indexes.contains_key(&normalized_path(path))
    }

    /// Opens a document whose contents will be held in memory, if it exists.
    pub fn open(&mut self, path: &str) -> Result<Option<Xml<'_>>> {
        self.open_within(path, MOST_HELD_BYTES)
    }

    pub fn required(&mut self, path: &str) -> Result<Xml<'_>> {
        self.open(path)?.ok_or_else(|| unreadable(format!("{path} is missing")))
    }

    /// Opens a document that is not held in memory, and so may be much larger.
    pub fn streamed(&mut self, path: &str) -> Result<Xml<'_>> {
        self.open_within(path, MOST_SHEET_BYTES)?.ok_or_else(|| unreadable(format!("{path} is missing")))
    }

    /// Opens a document that is not XML. One that is longer than `most` bytes ends there.
    pub fn binary(&mut self, path: &str, most: u64) -> Result<impl BufRead + '_> {
        let index = self.indexes.get(&normalized_path(path)).ok_or_else(|| unreadable(format!("{path} is missing")))?;
        Ok(BufReader::with_capacity(BUFFER_BYTES, self.archive.by_index(*index).map_err(damaged_zip)?.take(most)))
    }

    /// The last `length` compressed bytes of a member, if it is deflated and much longer than that.
    pub fn deflated_tail(&mut self, path: &str, length: u64) -> Result<Option<Vec<u8>>> {
        let Some(index) = self.indexes.get(&normalized_path(path)) else { return Ok(None) };
        let mut member = self.archive.by_index_raw(*index).map_err(damaged_zip)?;
        let size = member.compressed_size();
        if member.compression() != CompressionMethod::Deflated || size < 2 * length {
            return Ok(None);
        }
        let mut tail = Vec::new();
        std::io::copy(&mut member.by_ref().take(size - length), &mut std::io::sink()).map_err(Error::from_reader)?;
        member.read_to_end(&mut tail).map_err(Error::from_reader)?;
        Ok(Some(tail))
    }

    fn open_within(&mut self, path: &str, most: u64) -> Result<Option<Xml<'_>>> {
        let Some(index) = self.indexes.get(&normalized_path(path)) else { return Ok(None) };
        let mut member = self.archive.by_index(*index).map_err(damaged_zip)?;
        let mut start = Vec::new();
        member.by_ref().take(2).read_to_end(&mut start).map_err(unreadable)?;
        let is_utf16 = matches!(start[..], [0xff, 0xfe] | [0xfe, 0xff] | [b'<', 0] | [0, b'<']);
        let whole = std::io::Cursor::new(start).chain(member);
        let text: Box<dyn Read> =
            if is_utf16 { Box::new(DecodingReader::new(BufReader::new(whole))) } else { Box::new(whole) };
        let mut reader =
            quick_xml::Reader::from_reader(BufReader::with_capacity(BUFFER_BYTES, text.take(most)).take(0));
        reader.config_mut().expand_empty_elements = true;
        reader.config_mut().check_end_names = false;
        Ok(Some(Xml { reader, event: Vec::new(), path: path.into(), most }))
    }
}

type MemberReader<'a> = BufReader<Take<Box<dyn Read + 'a>>>;

pub struct Xml<'a> {
    /// The outer limit is on one event, and the inner on the whole document.
    reader: quick_xml::Reader<Take<MemberReader<'a>>>,
    event: Vec<u8>,
    path: String,
    most: u64,
}

impl Xml<'_> {
    #[inline]
    pub fn next(&mut self) -> Result<Event<'_>> {
        self.event.clear();
        self.reader.get_mut().set_limit(MOST_ROW_BYTES as u64);
        let event = self.reader.read_event_into(&mut self.event);
        match self.reader.get_ref() {
            limited if limited.limit() == 0 => Err(cell_too_large()),
            limited if limited.get_ref().get_ref().limit() == 0 => Err(too_large(&self.path, self.most)),
            _ => event.map_err(unreadable),
        }
    }

    /// The next event. The end of the document is an error here.
    #[inline]
    pub fn next_inside(&mut self) -> Result<Event<'_>> {
        match self.next()? {
            Event::Eof => Err(unreadable("its XML ends too early")),
            event => Ok(event),
        }
    }

    /// How many bytes of the document have been parsed.
    pub fn position(&self) -> u64 {
        let member = self.reader.get_ref().get_ref();
        self.most - member.get_ref().limit() - member.buffer().len() as u64
    }

    /// Passes over everything up to and including the next start tag with this name, far faster than the parser could.
    /// Returns whether there is one. It may be called only right after a tag.
    pub fn skip_to_tag(&mut self, name: &str) -> Result<bool> {
        /// More than the length of a namespace prefix and a name.
        const OVERLAP: usize = 128;
        self.reader.config_mut().allow_unmatched_ends = true;
        let (member, finder) = (self.reader.get_mut().get_mut(), memchr::memmem::Finder::new(name));
        // Text cannot hold a `<`, so a name that follows one, with at most a prefix between, is a tag's.
        let is_tag = |before: &[u8]| {
            let prefix = before.rsplit(|byte| *byte == b'<').next().filter(|prefix| prefix.len() < before.len());
            prefix.is_some_and(|prefix| matches!(prefix, [] | [b'A'..=b'z', .., b':']) && !prefix.contains(&b'>'))
        };
        let find = |text: &[u8]| finder.find_iter(text).find(|at| is_tag(&text[at.saturating_sub(OVERLAP / 2)..*at]));
        let mut seam = Vec::new();
        loop {
            let buffer = member.fill_buf().map_err(unreadable)?;
            let (carried, length) = (seam.len(), buffer.len());
            seam.extend_from_slice(&buffer[..length.min(OVERLAP)]);
            if let Some(end) = find(&seam).map(|at| (at + name.len()).saturating_sub(carried)).or_else(|| find(buffer))
            {
                member.consume(end);
                return member.skip_until(b'>').map(|_| true).map_err(unreadable);
            }
            if length == 0 {
                return Ok(false);
            }
            if length > OVERLAP {
                seam = buffer[length - OVERLAP..].to_vec();
            }
            seam.drain(..seam.len().saturating_sub(OVERLAP));
            member.consume(length);
        }
    }

    /// Starts at a position that an earlier reading found, without parsing what comes before it.
    pub fn start_at(&mut self, position: u64) -> Result<()> {
        self.reader.config_mut().allow_unmatched_ends = true;
        let mut skipped = self.reader.get_mut().get_mut().take(position);
        std::io::copy(&mut skipped, &mut std::io::sink()).map(drop).map_err(unreadable)
    }

    /// Reads to the document's end, where the zip's checksum is verified.
    pub fn finish(self) -> Result<()> {
        std::io::copy(&mut self.reader.into_inner().into_inner(), &mut std::io::sink()).map(drop).map_err(unreadable)
    }

    pub fn each_element(mut self, mut take: impl FnMut(&BytesStart) -> Result<()>) -> Result<()> {
        loop {
            match self.next()? {
                Event::Start(element) => take(&element)?,
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    /// Adds to `out` the text up to the next closing tag.
    pub fn text(&mut self, out: &mut String) -> Result<()> {
        while out.len() <= MOST_ROW_BYTES {
            match self.next_inside()? {
                Event::End(_) => return Ok(()),
                event => push_text(&event, out)?,
            }
        }
        Err(cell_too_large())
    }

    /// Bypasses the XML parser, and may be called only right after a tag. `take` gets the buffered bytes, and removes
    /// from their front the whole elements that it can read itself. The parser goes on with the rest.
    #[inline(always)]
    pub fn shortcut(&mut self, take: impl FnOnce(&mut &[u8]) -> Result<()>) -> Result<()> {
        let member = self.reader.get_mut().get_mut();
        let mut rest = member.buffer();
        take(&mut rest)?;
        member.consume(member.buffer().len() - rest.len());
        Ok(())
    }
}

/// Adds to `out` the text that an event stands for, if any.
#[inline]
pub fn push_text(event: &Event, out: &mut String) -> Result<()> {
    match event {
        Event::Text(text) => *out += &text.xml10_content(),
        Event::CData(text) => *out += &text.xml10_content(),
        Event::GeneralRef(entity) => match entity.resolve_char_ref().map_err(unreadable)? {
            Some(character) => out.push(character),
            None => *out += resolve_xml_entity(entity).ok_or_else(|| unreadable(format!("&{};", &**entity)))?,
        },
        _ => {}
    }
    Ok(())
}

/// The value of an attribute, by its name without a namespace prefix.
pub fn attribute<'a>(element: &'a BytesStart, name: &str) -> Result<Option<Cow<'a, str>>> {
    for attribute in element.attributes().with_checks(false) {
        let attribute = attribute.map_err(unreadable)?;
        if attribute.key.local_name().as_ref() == name && attribute.key.as_namespace_binding().is_none() {
            return Ok(Some(match attribute.value {
                Cow::Borrowed(value) => unescape(value).map_err(unreadable)?,
                Cow::Owned(value) => unescape(&value).map_err(unreadable)?.into_owned().into(),
            }));
        }
    }
    Ok(None)
}
