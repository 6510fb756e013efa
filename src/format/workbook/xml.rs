//! Reads a workbook's XML documents, within limits that hold whatever sizes the zip declares.

use super::limits::{MOST_HELD_BYTES, MOST_SHEET_BYTES, cell_too_large, too_large, unreadable};
use crate::error::Result;
use crate::format::archive::{Archive, damaged_zip};
use crate::format::{ByteRanges, MOST_ROW_BYTES};
use quick_xml::escape::{resolve_xml_entity, unescape};
use quick_xml::events::{BytesStart, Event};
use std::io::{BufRead, BufReader, Read, Take};
use std::{borrow::Cow, collections::HashMap};
use zip::read::ZipFile;

const BUFFER_BYTES: usize = 256 << 10;

/// A member's path in lower case and with forward slashes, since programs differ in both.
pub fn normalized_path(path: &str) -> String {
    path.to_ascii_lowercase().replace('\\', "/")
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

    fn open_within(&mut self, path: &str, most: u64) -> Result<Option<Xml<'_>>> {
        let Some(index) = self.indexes.get(&normalized_path(path)) else { return Ok(None) };
        let member = self.archive.by_index(*index).map_err(damaged_zip)?.take(most);
        let mut reader = quick_xml::Reader::from_reader(BufReader::with_capacity(BUFFER_BYTES, member).take(0));
        reader.config_mut().expand_empty_elements = true;
        reader.config_mut().check_end_names = false;
        Ok(Some(Xml { reader, event: Vec::new(), path: path.into(), most }))
    }
}

type MemberReader<'a> = BufReader<Take<ZipFile<'a, BufReader<ByteRanges>>>>;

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
        self.reader.buffer_position()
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
