//! The currency signs that a number may carry, and whether several can stand for one currency.

use serde::{Deserialize, Serialize};

/// Each sign, with the currencies that it may stand for. A sign comes before any shorter one that it contains.
/// The ledger stores positions in this list, so new signs go at its end.
pub(super) const SIGNS: [(&str, &[&str]); 15] = [
    ("US$", &["USD"]),
    ("HK$", &["HKD"]),
    ("R$", &["BRL"]),
    ("CN¥", &["CNY"]),
    ("$", &["USD"]),
    ("€", &["EUR"]),
    ("£", &["GBP"]),
    ("¥", &["CNY", "JPY"]),
    ("₹", &["INR"]),
    ("₩", &["KRW"]),
    ("₽", &["RUB"]),
    ("₫", &["VND"]),
    ("฿", &["THB"]),
    ("元", &["CNY"]),
    ("円", &["JPY"]),
];

/// A set of currency signs, as a bit for each.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct CurrencySigns(pub(crate) u16);

impl CurrencySigns {
    pub fn is_empty(&self) -> bool {
        self.0 == 0
    }

    pub fn merge(&mut self, other: CurrencySigns) {
        self.0 |= other.0;
    }

    /// A quick test that a number has no sign but one of these. It may say no to an unusual spelling.
    pub fn covers(self, number: &str) -> bool {
        let sign = number.trim_matches(|c| matches!(c, '0'..='9' | '.' | ',' | '-' | '(' | ')' | ' ' | '%'));
        sign.is_empty() || self.signs().any(|(known, _)| known == sign)
    }

    fn signs(self) -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
        (0..).zip(SIGNS).filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, sign)| sign)
    }

    /// Whether these signs include the first of `all`, in a fixed order.
    pub fn has_first_of(self, all: CurrencySigns) -> bool {
        self.0.trailing_zeros() == all.0.trailing_zeros()
    }

    /// Whether no single currency has all of these signs.
    pub fn is_mixed(self) -> bool {
        if self.0.count_ones() < 2 {
            return false;
        }
        let meanings = || self.signs().map(|(_, codes)| codes);
        !meanings().flatten().any(|code| meanings().all(|codes| codes.contains(code)))
    }
}
