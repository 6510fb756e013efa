//! Reads numbers, dates, booleans and words for NULL from text, without regard to any column.

pub mod currency;
pub mod moment;
pub mod number;
mod zone;

use crate::config::Format;

/// Whether the text is one of the job's `nulls` or, if it has none, one of the usual words for NULL.
pub fn is_null_word(text: &str, format: &Format) -> bool {
    match format.nulls.is_empty() {
        true => ["null", "na", "n/a", "#n/a", "none", r"\N"].iter().any(|word| word.eq_ignore_ascii_case(text)),
        false => format.nulls.iter().any(|word| word == text),
    }
}

/// With `strictly`, only `true` and `false` are accepted, since the other words can mean something else.
pub fn parse_bool(text: &str, strictly: bool) -> Option<bool> {
    const WORDS: [(&str, &str); 7] =
        [("true", "false"), ("t", "f"), ("yes", "no"), ("y", "n"), ("on", "off"), ("1", "0"), ("是", "否")];
    let words = &WORDS[..if strictly { 1 } else { WORDS.len() }];
    words.iter().find_map(|(yes, no)| {
        (yes.eq_ignore_ascii_case(text) || no.eq_ignore_ascii_case(text)).then(|| yes.eq_ignore_ascii_case(text))
    })
}
