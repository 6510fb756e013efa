//! Formats that have types of their own.

mod json;
mod parquet;
