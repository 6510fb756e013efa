//! Reads text, which is either inside its cell or in the workbook's table of shared strings.

use crate::error::Result;
use crate::format::MOST_ROW_BYTES;
use crate::format::workbook::limits::cell_too_large;
use crate::format::workbook::shared_strings::SharedStrings;
use crate::format::workbook::xml::{Xml, attribute};
use quick_xml::events::Event;

pub fn read_shared(mut xml: Xml) -> Result<SharedStrings> {
    let (mut strings, mut text) = (SharedStrings::default(), String::new());
    loop {
        match xml.next()? {
            Event::Start(element) if element.local_name().as_ref() == "si" => {
                read_rich(&mut xml, "si", &mut text)?;
                strings.push(&text);
                xml.shortcut(|rest| {
                    while let Some((text, after)) = plain_string(rest) {
                        strings.push(text);
                        *rest = after;
                    }
                    Ok(())
                })?;
            }
            Event::Eof => return Ok(strings),
            _ => {}
        }
    }
}

#[inline]
fn plain_string(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let (text, rest) = plain_run(bytes.strip_prefix(b"<si>")?)?;
    Some((text, rest.strip_prefix(b"</si>")?))
}

/// The text of a `<t>` that needs no unescaping, and what follows the element.
#[inline]
pub fn plain_run(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let kept = bytes.strip_prefix(b"<t xml:space=\"preserve\">");
    let (text, rest) = plain_text(kept.or_else(|| bytes.strip_prefix(b"<t>"))?)?;
    Some((if kept.is_some() { text } else { text.trim_ascii() }, rest.strip_prefix(b"</t>")?))
}

/// The text up to the next tag, or up to anything that needs unescaping, and what follows it.
#[inline]
pub fn plain_text(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let (text, rest) = bytes.split_at(memchr::memchr3(b'<', b'&', b'\r', bytes)?);
    Some((str::from_utf8(text).ok().filter(|_| !text.windows(2).any(|pair| pair == b"_x"))?, rest))
}

/// Replaces the contents of `out` with the runs of text up to the end of `element`, without their phonetic readings.
pub fn read_rich(xml: &mut Xml, element: &str, out: &mut String) -> Result<()> {
    let (mut is_phonetic, mut run) = (false, String::new());
    out.clear();
    while out.len() <= MOST_ROW_BYTES {
        match xml.next_inside()? {
            Event::Start(start) if start.local_name().as_ref() == "rPh" => is_phonetic = true,
            Event::End(end) if end.local_name().as_ref() == "rPh" => is_phonetic = false,
            Event::Start(start) if start.local_name().as_ref() == "t" && !is_phonetic => {
                let keeps_spaces = attribute(&start, "space")?.is_some_and(|space| space == "preserve");
                run.clear();
                xml.text(&mut run)?;
                push_unescaped(if keeps_spaces { &run } else { run.trim_ascii() }, out);
            }
            Event::End(end) if end.local_name().as_ref() == element => return Ok(()),
            _ => {}
        }
    }
    Err(cell_too_large())
}

/// Adds text to `out`, decoding escapes such as `_x000D_`. Each stands for a UTF-16 unit that XML could not hold.
pub fn push_unescaped(mut text: &str, out: &mut String) {
    let unit = |text: &mut &str| {
        let (hex, rest) = text.strip_prefix("_x")?.split_at_checked(4)?;
        let unit = hex.chars().try_fold(0, |unit, digit| Some(unit << 4 | digit.to_digit(16)? as u16))?;
        *text = rest.strip_prefix('_')?;
        Some(unit)
    };
    while let Some(start) = text.find("_x") {
        *out += &text[..start];
        text = &text[start..];
        let units: Vec<_> = std::iter::from_fn(|| unit(&mut text)).collect();
        *out += &String::from_utf16_lossy(&units);
        if units.is_empty() {
            out.push('_');
            text = &text[1..];
        }
    }
    *out += text;
}
