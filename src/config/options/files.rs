//! The values of the settings that say how a file's text and values are read.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
pub enum DecimalMark {
    #[serde(rename = ".")]
    #[strum(serialize = ".")]
    Point,
    #[serde(rename = ",")]
    #[strum(serialize = ",")]
    Comma,
}

pub fn parse_encoding(label: &str) -> Result<&'static encoding_rs::Encoding, String> {
    encoding_rs::Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| "expected a WHATWG label such as utf-8, gb18030 or windows-1252".into())
}

pub fn parse_date_format(text: &str) -> Result<String, String> {
    match text.to_lowercase().as_str() {
        order @ ("dmy" | "mdy") => Ok(order.into()),
        _ if text.contains('%') => Ok(text.into()),
        _ => Err("expected dmy, mdy or a strftime format such as %d/%m/%Y".into()),
    }
}

pub fn parse_member(glob: &str) -> Result<String, String> {
    crate::model::member_glob(glob).map(|_| glob.into()).map_err(|error| error.kind().to_string())
}

/// What happens to the totals and notes that are found among a file's rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Totals {
    Skip,
    Load,
}
