//! How a column spells its numbers and dates.

use super::parse::{currency::CurrencySigns, moment::DateOrder};
use crate::config::DecimalMark;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Decides how values such as 1.234 and 01/02/2027 are read. Where a field is `None`, such a value is ambiguous.
/// The ledger stores this as JSON.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnLocale {
    pub mark: Option<DecimalMark>,
    pub order: Option<DateOrder>,
    /// With no known mark, 1.234 is read as a fraction until a decimal comma turns up.
    pub presumes_point: bool,
    /// The currency signs that the column is known to have.
    #[serde(default, skip_serializing_if = "CurrencySigns::is_empty")]
    pub currencies: CurrencySigns,
}

/// The locale of each column, by the column's name.
pub type ColumnLocales = BTreeMap<String, ColumnLocale>;
