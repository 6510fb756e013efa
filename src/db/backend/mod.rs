//! What a database has to provide. Each back end's folder implements each trait in a file of the same name as here.
//!
//! A method's default is the standard SQL for it, or what is right for a database that lacks the feature.

mod catalog;
mod ddl;
mod dialect;
mod dml;
mod locks;
mod select;
mod session;

pub use catalog::{
    Catalog, OtherSchema, Referrer, Sequence, Visibility, foreign_keys_from, other_schemas_from, referrers_from,
    sequences_from, unique_indexes_from,
};
pub use ddl::{Ddl, KeptColumn, Remake};
pub use dialect::Dialect;
pub use dml::{AliasCondition, CountedRows, DeleteByValue, Dml, JoinedUpdate, Located, Projection};
pub use locks::{Locks, Orphans};
pub use select::{JobSelect, SqlSyntax};
pub use session::{Session, Share};

/// Everything about a database that does not depend on one connection.
pub trait Backend: Catalog + Ddl + Dml + Locks + JobSelect {}

impl<T: Catalog + Ddl + Dml + Locks + JobSelect> Backend for T {}
