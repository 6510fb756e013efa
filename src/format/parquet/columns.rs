//! The columns that a Parquet file gives: its top-level ones, and the fields that the job picks out of them.

use super::footer::Footer;
use super::library::damaged;
use crate::error::Result;
use crate::format::limits::nested_too_deeply;
use crate::format::nested::{self, path_after, split_index};
use crate::format::{FileSchema, MOST_NESTING, ReadOptions};
use crate::model::ColumnType;
use arrow_schema::DataType;
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

pub struct ParquetColumn<'a> {
    header: String,
    /// The top-level column that it is, or lies in.
    pub root: usize,
    /// The way from that column to it.
    pub steps: Vec<PathStep<'a>>,
    pub shape: ValueShape,
    kind: Option<ColumnType>,
}

pub enum PathStep<'a> {
    Field(usize),
    Item(usize),
    Key(&'a str),
}

/// What a column's values are made of.
#[derive(Clone)]
pub enum ValueShape {
    Scalar(Annotation, Option<ColumnType>),
    Struct(Vec<(String, ValueShape)>),
    List(Box<ValueShape>),
    Map(Box<[ValueShape; 2]>),
}

/// What Parquet says of a column's bytes, where their Arrow type does not show it.
#[derive(Clone, Copy, PartialEq)]
pub enum Annotation {
    None,
    Text,
    Json,
    Uuid,
    Int96,
    Interval,
}

pub fn of<'a>(footer: &Footer, options: &ReadOptions<'a>) -> Result<Vec<ParquetColumn<'a>>> {
    let (mut whole, mut picked, mut leaves) = (Vec::new(), Vec::new(), footer.stated.columns().iter());
    let fields = footer.arrow.schema().fields();
    if fields.len() != footer.stated.root_schema().get_fields().len() {
        return Err(damaged("its schema has a group with no columns"));
    }
    for (root, field) in fields.iter().enumerate() {
        let shape = ValueShape::of(field.data_type(), &mut leaves, 0)?;
        let column = |header: &str, steps, shape: &ValueShape| ParquetColumn {
            header: header.into(),
            root,
            steps,
            kind: match shape {
                ValueShape::Scalar(_, kind) => kind.clone(),
                _ => Some(ColumnType::Json { binary: true }),
            },
            shape: shape.clone(),
        };
        let before = picked.len();
        for (header, path) in nested::picks(options, field.name())? {
            let mut steps = Vec::new();
            if let Some(shape) = shape.follow(path, &mut steps).filter(|_| fields.find(header).is_none()) {
                picked.push(column(header, steps, shape));
            }
        }
        if picked.len() == before || nested::is_wanted_whole(options, field.name()) {
            whole.push(column(field.name(), Vec::new(), &shape));
        }
    }
    whole.append(&mut picked);
    Ok(whole)
}

pub fn schema(columns: &[ParquetColumn]) -> FileSchema {
    FileSchema::declared(columns.iter().map(|column| (column.header.clone(), column.kind.clone())))
}

impl ValueShape {
    /// Takes from `leaves` the file's columns that hold the type's scalars.
    fn of(data_type: &DataType, leaves: &mut std::slice::Iter<ColumnDescPtr>, depth: usize) -> Result<Self> {
        let mut inner = |data_type| match depth {
            MOST_NESTING => Err(nested_too_deeply()),
            _ => ValueShape::of(data_type, leaves, depth + 1),
        };
        Ok(match data_type {
            DataType::Struct(fields) => {
                let fields = fields.iter().map(|field| Ok((field.name().clone(), inner(field.data_type())?)));
                ValueShape::Struct(fields.collect::<Result<_>>()?)
            }
            DataType::List(item) => ValueShape::List(inner(item.data_type())?.into()),
            DataType::Map(entry, _) => match entry.data_type() {
                DataType::Struct(pair) if pair.len() == 2 => {
                    ValueShape::Map([inner(pair[0].data_type())?, inner(pair[1].data_type())?].into())
                }
                _ => return Err(damaged("a map does not consist of keys and values")),
            },
            _ => {
                let annotation = Annotation::of(leaves.next().ok_or_else(|| damaged("its schema lacks a column"))?);
                ValueShape::Scalar(annotation, column_type(data_type, annotation))
            }
        })
    }

    /// The shape at the end of a dotted path, if the path fits this one.
    fn follow<'a>(&self, path: &'a str, steps: &mut Vec<PathStep<'a>>) -> Option<&Self> {
        let (step, shape, rest) = match self {
            _ if path.is_empty() => return Some(self),
            ValueShape::Scalar(..) => return None,
            ValueShape::Struct(fields) => fields
                .iter()
                .enumerate()
                .find_map(|(index, (name, shape))| Some((PathStep::Field(index), shape, path_after(path, name)?)))?,
            ValueShape::List(item) => split_index(path).map(|(index, rest)| (PathStep::Item(index), &**item, rest))?,
            ValueShape::Map(pair) => {
                // A key may have dots of its own, so it is the whole rest of the path if no step could follow it.
                let split = path.split_once('.').filter(|_| !matches!(pair[1], ValueShape::Scalar(..)));
                let (key, rest) = split.unwrap_or((path, ""));
                (PathStep::Key(key), &pair[1], rest)
            }
        };
        steps.push(step);
        shape.follow(rest, steps)
    }
}

impl Annotation {
    fn of(column: &ColumnDescriptor) -> Self {
        match (column.logical_type_ref(), column.converted_type()) {
            _ if column.physical_type() == PhysicalType::INT96 => Annotation::Int96,
            (Some(LogicalType::Uuid), _) => Annotation::Uuid,
            (Some(LogicalType::Json), _) | (_, ConvertedType::JSON) => Annotation::Json,
            (Some(LogicalType::Enum), _) | (_, ConvertedType::ENUM) => Annotation::Text,
            (_, ConvertedType::INTERVAL) => Annotation::Interval,
            _ => Annotation::None,
        }
    }
}

/// The type of a new column. Without one, the values decide.
fn column_type(data_type: &DataType, annotation: Annotation) -> Option<ColumnType> {
    Some(match (data_type, annotation) {
        (DataType::Null, _) => return None,
        (_, Annotation::Text | Annotation::Interval) | (DataType::Utf8View, Annotation::None) => ColumnType::TEXT,
        (_, Annotation::Json) => ColumnType::Json { binary: true },
        (_, Annotation::Uuid) => ColumnType::Uuid,
        (_, Annotation::Int96) | (DataType::Timestamp(_, None), _) => ColumnType::TIMESTAMP,
        (DataType::Timestamp(..), _) => ColumnType::INSTANT,
        (DataType::Boolean, _) => ColumnType::Bool,
        (DataType::UInt64, _) => ColumnType::decimal(20, 0),
        (DataType::UInt32 | DataType::Int64, _) => ColumnType::BIGINT,
        _ if data_type.is_integer() => ColumnType::int(32),
        _ if data_type.is_floating() => ColumnType::DOUBLE,
        (&DataType::Decimal128(precision, scale) | &DataType::Decimal256(precision, scale), _) => {
            // These are the limits of MySQL, the lowest of the databases'.
            let fits = precision <= 65 && (0..=30).contains(&scale);
            if fits { ColumnType::decimal(precision.into(), scale as u16) } else { ColumnType::TEXT }
        }
        (DataType::Date32, _) => ColumnType::Date,
        (DataType::Time32(_) | DataType::Time64(_), _) => ColumnType::TIME,
        _ => ColumnType::Bytes,
    })
}
