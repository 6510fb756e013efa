//! A job's `select`: a query, in the database's own SQL, that turns a drop's rows into the table's.

mod query;
mod result;
mod run;
mod ties;
mod uses;

pub use query::Query;
pub use run::{Select, Selected};
