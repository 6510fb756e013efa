//! Reads a worksheet's merged ranges and the totals rows of its tables, ahead of its cells.

use super::sheet::parse_range;
use crate::error::Result;
use crate::format::workbook::deflate_tail;
use crate::format::workbook::ranges::SheetRanges;
use crate::format::workbook::relationships::Relationships;
use crate::format::workbook::xml::{Package, attribute};
use memchr::memmem;
use quick_xml::events::Event;

/// How many of a large sheet's last compressed bytes are searched for the end of its cells.
const TAIL_BYTES: u64 = 160 << 10;

/// Also returns whether the sheet was searched for merges, and not just seen to end without any.
pub fn read(package: &mut Package, path: &str) -> Result<(SheetRanges, bool)> {
    let mut ranges = SheetRanges::default();
    for table in Relationships::of(package, path)?.paths("table") {
        let Some(xml) = package.open(table)? else { continue };
        xml.each_element(|element| {
            if element.local_name().as_ref() == "table"
                && attribute(element, "totalsRowCount")?.is_some_and(|count| count != "0")
            {
                let range = attribute(element, "ref")?.and_then(|range| parse_range(&range));
                ranges.totals_rows.extend(range.map(|range| range.last.0));
            }
            Ok(())
        })?;
    }
    // Merges are listed after the cells. Unpacking all of a large sheet to reach them would slow every import down.
    let tail = package.deflated_tail(path, TAIL_BYTES)?.and_then(|tail| deflate_tail::inflate(&tail));
    if tail.is_some_and(|tail| ends_without_merges(&tail)) {
        return Ok((ranges, false));
    }
    let mut xml = package.streamed(path)?;
    if xml.skip_to_tag("mergeCells")? {
        loop {
            match xml.next_inside()? {
                Event::Start(element) if element.local_name().as_ref() == "mergeCell" => {
                    if let Some(range) = attribute(&element, "ref")?.and_then(|range| parse_range(&range)) {
                        ranges.add_merge(range)?;
                    }
                }
                Event::End(end) if end.local_name().as_ref() == "mergeCells" => break,
                _ => {}
            }
        }
    }
    Ok((ranges, true))
}

/// Some bytes of `tail` are unknown, so even a fragment of `mergeCell` counts as one.
fn ends_without_merges(tail: &[u8]) -> bool {
    let has_merge =
        |rest: &[u8]| ["mer", "geC", "Cell"].iter().any(|part| memmem::find(rest, part.as_bytes()).is_some());
    memmem::find(tail, b"heetDat").is_some_and(|end_of_cells| !has_merge(&tail[end_of_cells..]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::{ByteRanges, archive};

    #[test]
    fn a_large_sheet_without_merges_is_not_searched() {
        let (mut book, mut random) = (rust_xlsxwriter::Workbook::new(), fastrand::Rng::with_seed(1));
        book.add_worksheet().write_column(0, 0, (0..30_000).map(|_| random.f64())).unwrap();
        let file = ByteRanges::copy_of(&mut &book.save_to_buffer().unwrap()[..]).unwrap();
        let mut package = Package::new(archive::open(file).unwrap());
        let (ranges, is_searched) = read(&mut package, "xl/worksheets/sheet1.xml").unwrap();
        assert!(ranges.merges.is_empty() && !is_searched);
    }
}
