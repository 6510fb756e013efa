//! Reads a Parquet file's footer, which has its schema and says where each column of each row group lies.

use super::library::{self, damaged};
use super::thrift;
use crate::error::{Error, Kind, Result};
use crate::format::limits::{nested_too_deeply, too_many_columns};
use crate::format::{MOST_COLUMNS, MOST_NESTING, RangeSource};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::{ArrowBinaryType, ArrowStringType};
use parquet::basic::{ConvertedType, Type as PhysicalType};
use parquet::file::metadata::ParquetStatisticsPolicy::SkipAll;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader};
use parquet::schema::types::{SchemaDescPtr, SchemaDescriptor, Type, TypePtr};
use std::{io::Read, ops::Range, sync::Arc};
use xxhash_rust::xxh3::xxh3_128;

const MOST_FOOTER_BYTES: u64 = 64 << 20;
/// This much of a file's end is asked for first, in the hope that it has the whole footer.
const TAIL_BYTES: u64 = 64 << 10;

pub struct Footer {
    /// The schema as the file states it.
    pub stated: SchemaDescPtr,
    pub arrow: ArrowReaderMetadata,
    /// The bytes of the file in which pages may lie.
    pub pages: Range<u64>,
    pub hash: u128,
}

impl Footer {
    pub fn read(source: &dyn RangeSource) -> Result<Self> {
        let bytes = fetch(source)?;
        // A list or a map takes two groups for each of its levels.
        if thrift::schema_depth(&bytes).ok_or_else(|| damaged("its schema is not well formed"))? > 2 * MOST_NESTING + 1
        {
            return Err(nested_too_deeply());
        }
        let stated = library::call(|| ParquetMetaDataReader::decode_schema(&bytes))?;
        if stated.num_columns() > MOST_COLUMNS {
            return Err(too_many_columns());
        }
        let arrow = library::call(|| {
            let options = ParquetMetaDataOptions::new()
                .with_schema(SchemaDescriptor::new(with_raw_times(&stated.root_schema_ptr())?).into())
                .with_column_stats_policy(SkipAll)
                .with_encoding_stats_policy(SkipAll)
                .with_size_stats_policy(SkipAll);
            let metadata = ParquetMetaDataReader::decode_metadata_with_options(&bytes, Some(&options))?;
            // Views point into a page or a dictionary, so a value is not copied for each row that has it.
            let options = ArrowReaderOptions::new()
                .with_skip_arrow_metadata(true)
                .with_arrow_string_type(Some(ArrowStringType::Utf8View))
                .with_arrow_binary_type(Some(ArrowBinaryType::BinaryView));
            ArrowReaderMetadata::try_new(metadata.into(), options)
        })?;
        Ok(Footer { stated, arrow, pages: 4..source.size() - 8 - bytes.len() as u64, hash: xxh3_128(&bytes) })
    }

    pub fn parquet(&self) -> &ParquetMetaData {
        self.arrow.metadata()
    }
}

/// A file ends with its footer, the footer's length, and four letters.
fn fetch(source: &dyn RangeSource) -> Result<Vec<u8>> {
    let read = |range: Range<u64>| {
        let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
        source.open(range).read_to_end(&mut bytes).map(|_| bytes).map_err(Error::from_reader)
    };
    let (size, tail_start) = (source.size(), source.size().saturating_sub(TAIL_BYTES));
    let tail = read(tail_start..size)?;
    let (tail, length) = match tail.split_last_chunk() {
        Some((tail, [a, b, c, d, b'P', b'A', b'R', b'1'])) => (tail, u64::from(u32::from_le_bytes([*a, *b, *c, *d]))),
        Some((_, [.., b'P', b'A', b'R', b'E'])) => {
            return Err(Kind::Data.error("the Parquet file is encrypted").remedy("Export it without encryption."));
        }
        _ => return Err(Kind::Data.error("the file is cut short or is not Parquet: it has no footer at its end")),
    };
    if length > MOST_FOOTER_BYTES {
        return Err(Kind::Data
            .error(format!("the Parquet footer is larger than the limit of {} MiB", MOST_FOOTER_BYTES >> 20))
            .remedy("Write the file with fewer row groups, or as several files."));
    }
    match (size - 8).checked_sub(length) {
        None => Err(damaged("its footer is longer than the file")),
        Some(start) if start < tail_start => Ok([&read(start..tail_start)?, tail].concat()),
        Some(start) => Ok(tail[(start - tail_start) as usize..].to_vec()),
    }
}

/// Has INT96 timestamps and intervals read as their twelve bytes. The crate would wrap the former around after the year
/// 2262, and drop the months of the latter.
fn with_raw_times(node: &TypePtr) -> parquet::errors::Result<TypePtr> {
    let info = node.get_basic_info();
    Ok(Arc::new(match &**node {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(with_raw_times).collect::<Result<_, _>>()?,
        },
        _ if node.get_physical_type() == PhysicalType::INT96 || info.converted_type() == ConvertedType::INTERVAL => {
            let raw = Type::primitive_type_builder(node.name(), PhysicalType::FIXED_LEN_BYTE_ARRAY);
            raw.with_length(12).with_repetition(info.repetition()).build()?
        }
        _ => return Ok(node.clone()),
    }))
}
