//! Columns and their types, as any of the databases may have them.

use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: ColumnType,
    /// The type as the database spells it, with its collation. Empty for a column that does not exist yet.
    #[serde(skip)]
    pub declared: String,
    #[serde(skip)]
    pub not_null: bool,
    /// The database fills it in when a row does not.
    #[serde(skip)]
    pub has_default: bool,
    /// The database computes it, and it cannot be written.
    #[serde(skip)]
    pub generated: bool,
    /// An identity that is GENERATED ALWAYS, to which an INSERT can give a value and an UPDATE cannot.
    #[serde(skip)]
    pub is_insert_only: bool,
    #[serde(skip)]
    pub equality: Equality,
    #[serde(skip)]
    pub capacity: Option<Capacity>,
}

impl Column {
    pub fn new(name: impl Into<String>, kind: ColumnType) -> Self {
        Column {
            name: name.into(),
            kind,
            declared: String::new(),
            not_null: false,
            has_default: false,
            generated: false,
            is_insert_only: false,
            equality: Equality::Bytes,
            capacity: None,
        }
    }

    pub fn renamed(&self, name: impl Into<String>) -> Self {
        Column { name: name.into(), ..self.clone() }
    }
}

/// What a column can hold, where its `ColumnType` does not say. The database would round or cut anything else.
#[derive(Debug, Clone, PartialEq)]
pub enum Capacity {
    /// MySQL's BOOLEAN is a TINYINT, and holds that type's other numbers too.
    AlsoIntegers(std::ops::RangeInclusive<i64>),
    /// This many decimals. A negative scale rounds to tens, hundreds and so on.
    Scale(i32),
    /// The server reads an amount with the decimal point of its own locale.
    Money {
        scale: u16,
        point: char,
    },
    /// A binary float, which MySQL may also round to a scale.
    Float {
        single: bool,
        scale: Option<u16>,
    },
    /// A date, time or interval of this type, which the server reads.
    Moment(ColumnType),
    Bytes {
        least: u32,
        most: u32,
    },
    /// MySQL's SET, which takes a number for a bit mask.
    Labels(Vec<String>),
    /// SQLite turns text that looks like a number into that number.
    NumericAffinity,
    /// An array or a range.
    Items {
        separators: &'static str,
        item: Box<Capacity>,
    },
    /// A composite type.
    Fields(Vec<Option<Capacity>>),
    /// The server compares each value with what the `unconstrained` type makes of it. `first` is checked before that.
    RoundTrip {
        unconstrained: String,
        first: Option<Box<Capacity>>,
    },
}

/// When the database takes two values of a column for the same.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Equality {
    #[default]
    Bytes,
    /// Printable ASCII is equal at most up to letter case and trailing spaces. Nothing is known of other text.
    CaseBlind,
    /// Only the database can tell.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnType {
    Bool,
    Int {
        min: i64,
        max: i64,
    },
    /// `finite`: the database keeps no NaN, infinity or negative zero.
    Float {
        single: bool,
        finite: bool,
    },
    /// `digits` is precision and scale. `as_float`: SQLite keeps it as a double, good for 15 digits.
    Decimal {
        digits: Option<(u16, u16)>,
        as_float: bool,
    },
    Text(TextLimits),
    Date,
    /// `beyond_day`: MySQL's times are also durations.
    Time {
        decimals: u8,
        beyond_day: bool,
    },
    Timestamp {
        decimals: u8,
    },
    /// A time with a zone. `until_2038`: MySQL's TIMESTAMP.
    Instant {
        decimals: u8,
        until_2038: bool,
    },
    Uuid,
    /// `binary`: the database respells what it is given.
    Json {
        binary: bool,
    },
    Enum(Vec<String>),
    Bytes,
    /// Given to the database as text, for it to read: intervals, arrays, addresses.
    Other,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct TextLimits {
    pub characters: Option<u32>,
    pub bytes: Option<u32>,
    /// CHAR(n), where trailing spaces mean nothing.
    pub padded: bool,
    pub charset: Charset,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Charset {
    #[default]
    Unicode,
    /// MySQL's utf8mb3, which has no emoji.
    ThreeBytes,
    Latin1,
    Ascii,
}

impl ColumnType {
    pub const TEXT: Self =
        Self::Text(TextLimits { characters: None, bytes: None, padded: false, charset: Charset::Unicode });
    pub const BIGINT: Self = Self::int(64);
    pub const DOUBLE: Self = Self::Float { single: false, finite: false };
    pub const TIME: Self = Self::Time { decimals: 6, beyond_day: false };
    pub const TIMESTAMP: Self = Self::Timestamp { decimals: 6 };
    pub const INSTANT: Self = Self::Instant { decimals: 6, until_2038: false };

    pub const fn int(bits: u32) -> Self {
        Self::Int { min: i64::MIN >> (64 - bits), max: i64::MAX >> (64 - bits) }
    }

    pub const fn decimal(precision: u16, scale: u16) -> Self {
        Self::Decimal { digits: Some((precision, scale)), as_float: false }
    }

    pub fn varchar(characters: Option<u32>) -> Self {
        Self::Text(TextLimits { characters, ..TextLimits::default() })
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int { .. } | Self::Float { .. } | Self::Decimal { .. })
    }

    /// Whether a value may come back from the database in another spelling.
    pub fn is_respelled(&self) -> bool {
        matches!(self, Self::Json { binary: true } | Self::Other)
    }

    /// `numeric(12,2)` as `("numeric", [12, 2])`.
    pub fn split_declared(declared: &str) -> (String, Vec<u32>) {
        let declared = declared.to_lowercase();
        let (before, rest) = declared.split_once('(').unwrap_or((&declared, ""));
        let (sizes, after) = rest.split_once(')').unwrap_or((rest, ""));
        let sizes = sizes.split(',').filter_map(|size| size.trim().parse().ok()).collect();
        (format!("{} {}", before.trim(), after.trim()).trim().to_string(), sizes)
    }
}

impl FromStr for ColumnType {
    type Err = String;

    fn from_str(declared: &str) -> Result<Self, String> {
        let (name, sizes) = Self::split_declared(declared);
        Ok(match (name.as_str(), &sizes[..]) {
            ("bool" | "boolean", []) => Self::Bool,
            ("int" | "integer", []) => Self::int(32),
            ("bigint", []) => Self::BIGINT,
            ("float" | "double" | "double precision" | "real", []) => Self::DOUBLE,
            ("decimal" | "numeric", &[precision @ 1..=65]) => Self::decimal(precision as u16, 0),
            ("decimal" | "numeric", &[precision @ 1..=65, scale]) if scale <= precision => {
                Self::decimal(precision as u16, scale as u16)
            }
            ("text" | "varchar", [] | [_]) => Self::varchar(sizes.first().copied()),
            ("date", []) => Self::Date,
            ("time", []) => Self::TIME,
            ("timestamp" | "datetime", []) => Self::TIMESTAMP,
            ("timestamptz" | "timestamp with time zone", []) => Self::INSTANT,
            ("uuid", []) => Self::Uuid,
            ("json" | "jsonb", []) => Self::Json { binary: name == "jsonb" },
            _ => {
                return Err(format!(
                    "{declared:?} is not one of: text, varchar(N), integer, bigint, decimal(P,S), double, boolean, \
                     date, time, timestamp, timestamptz, uuid, json, jsonb"
                ));
            }
        })
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Decimal { digits: Some((precision, scale)), .. } => {
                return write!(out, "decimal({precision},{scale})");
            }
            Self::Text(TextLimits { characters: Some(most), .. }) => return write!(out, "varchar({most})"),
            Self::Bool => "boolean",
            Self::Int { max, .. } if *max > i32::MAX.into() => "bigint",
            Self::Int { .. } => "integer",
            Self::Float { .. } => "double",
            Self::Decimal { .. } => "decimal",
            Self::Text(_) | Self::Other => "text",
            Self::Date => "date",
            Self::Time { .. } => "time",
            Self::Timestamp { .. } => "timestamp",
            Self::Instant { .. } => "timestamptz",
            Self::Uuid => "uuid",
            Self::Json { .. } => "json",
            Self::Enum(_) => "enum",
            Self::Bytes => "bytes",
        })
    }
}
