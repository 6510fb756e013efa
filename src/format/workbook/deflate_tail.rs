//! Unpacks the end of a deflate stream (RFC 1951) without the rest of it.
//!
//! A stream is a series of blocks, which may start at any bit and are not marked. But few places look like a block's
//! header, and only from a true one does the stream decode exactly to its end.

use flate2::{Decompress, FlushDecompress, Status};

/// How far back a block may refer to text before it.
const WINDOW_BYTES: usize = 32 << 10;
const MOST_OUTPUT_BYTES: usize = 8 << 20;
/// How many likely headers are tried, which bounds the time that a crafted file can take.
const MOST_ATTEMPTS: usize = 2000;

/// The text from the first block that starts in `tail`. Bytes that repeat earlier text are unknown, and come out as 0.
pub fn inflate(tail: &[u8]) -> Option<Vec<u8>> {
    let mut shifted: [Option<Vec<u8>>; 8] = Default::default();
    let (mut inflater, mut text) = (Decompress::new(false), vec![0; MOST_OUTPUT_BYTES]);
    let starts = tail.windows(16).enumerate().flat_map(|(byte, window)| {
        let bits = u128::from_le_bytes(window.try_into().unwrap_or_default());
        (0..8).filter(move |bit| is_like_header(bits >> bit)).map(move |bit| (byte, bit))
    });
    for (byte, bit) in starts.take(MOST_ATTEMPTS) {
        let input = &shifted[bit].get_or_insert_with(|| without_first_bits(tail, bit))[byte..];
        inflater.reset(false);
        inflater.set_dictionary(&[0; WINDOW_BYTES]).ok()?;
        let status = inflater.decompress(input, &mut text, FlushDecompress::None);
        // Some programs end with an empty stored block. It is aligned to the file's bytes, and so fails once shifted.
        let is_at_end = inflater.total_in() + 16 >= input.len() as u64;
        if is_at_end {
            text.truncate(inflater.total_out() as usize);
            return Some(text);
        }
        if matches!(status, Ok(Status::Ok)) {
            return None;
        }
    }
    None
}

/// Whether these bits could start a block with its own Huffman codes, whose first code must be complete.
#[inline]
fn is_like_header(bits: u128) -> bool {
    let field = |at: u32, length: u32| (bits >> at) as u32 & ((1 << length) - 1);
    let share_of_code =
        |index| Some(field(17 + 3 * index, 3)).filter(|length| *length > 0).map_or(0, |length| 128 >> length);
    field(1, 2) == 2
        && field(3, 5) < 30
        && field(8, 5) < 30
        && (0..field(13, 4) + 4).map(share_of_code).sum::<u32>() == 128
}

fn without_first_bits(bytes: &[u8], count: usize) -> Vec<u8> {
    let next = bytes.iter().skip(1).chain(&[0]);
    bytes.iter().zip(next).map(|(low, high)| (u16::from_le_bytes([*low, *high]) >> count) as u8).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use flate2::{Compression, write::DeflateEncoder};
    use std::io::Write;

    #[test]
    fn the_end_of_a_stream_is_unpacked_without_its_start() {
        let mut random = fastrand::Rng::with_seed(1);
        let cells: String = (0..60_000).map(|_| format!("<v>{}</v>", random.u32(..))).collect();
        let text = cells + "THE END";
        for level in [3, 6, 9] {
            let mut encoder = DeflateEncoder::new(Vec::new(), Compression::new(level));
            encoder.write_all(text.as_bytes()).unwrap();
            let packed = encoder.finish().unwrap();
            let tail = inflate(&packed[packed.len() - 100_000..]).unwrap();
            assert!(tail.ends_with(b"THE END"));
            assert!(tail.iter().rev().zip(text.bytes().rev()).all(|(got, byte)| [0, byte].contains(got)));
        }
        assert_eq!(inflate(&[0xff; 1000]), None);
    }
}
