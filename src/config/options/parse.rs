//! Parsers of durations, sizes, words and endpoints, which have no type of their own.

use crate::config::without_credentials;
use jiff::{Span, SpanRelativeTo};
use std::{str::FromStr, time::Duration};
use strum::VariantNames;

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let length = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    length.and_then(Duration::try_from).map_err(|_| "expected a length of time such as 30s, 10m or 2h".into())
}

/// Reads a number of bytes. `MB` is 10⁶ of them and `MiB` is 2²⁰.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let size = text.trim_end().parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64());
    // A size that overflows is parsed as the greatest one.
    size.filter(|size| (1..u64::MAX).contains(size)).ok_or_else(|| "expected a size such as 64MiB".into())
}

/// Reads one of an enum's words, ignoring letter case and surrounding spaces. The error lists the words.
pub fn parse_word<T: FromStr + VariantNames>(text: &str) -> Result<T, String> {
    text.trim().to_lowercase().parse().map_err(|_| format!("expected one of: {}", T::VARIANTS.join(", ")))
}

pub fn parse_endpoint(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(without_credentials(text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Mode;

    #[test]
    fn a_size_has_decimal_and_binary_units() {
        for (text, bytes) in [
            ("7", 7),
            ("7b", 7),
            ("2kB", 2_000),
            ("2KiB", 2 << 10),
            ("64MB", 64_000_000),
            ("64 mib", 64 << 20),
            ("3GB", 3_000_000_000),
            ("3GiB", 3 << 30),
        ] {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
        for text in ["", "0", "0MiB", "-1", "MiB", "5 rows", "99999999999999GiB"] {
            assert_eq!(parse_size(text), Err("expected a size such as 64MiB".into()), "{text}");
        }
    }

    #[test]
    fn a_word_may_have_any_case_and_a_wrong_one_is_answered_with_the_choices() {
        assert_eq!(parse_word(" Replace "), Ok(Mode::Replace));
        assert_eq!(parse_word::<Mode>("merge"), Err("expected one of: append, replace, upsert".into()));
    }
}
