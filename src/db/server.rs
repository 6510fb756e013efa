//! The servers that are supported. Others speak the same protocols, but lack the locks that are needed to load each row
//! exactly once.

use crate::error::{Kind, Result};

pub type ServerVersion = [u32; 3];

pub struct ServerProduct {
    name: &'static str,
    least: &'static str,
}

pub const POSTGRES: ServerProduct = ServerProduct { name: "PostgreSQL", least: "13" };
pub const MYSQL: ServerProduct = ServerProduct { name: "MySQL", least: "8.0.23" };
pub const MARIADB: ServerProduct = ServerProduct { name: "MariaDB", least: "10.6" };

/// Servers that pose as a supported one: a word in the version string, and the product that it reveals.
const LOOKALIKES: [(&str, &str); 17] = [
    ("tidb", "TiDB"),
    ("oceanbase", "OceanBase"),
    ("vitess", "Vitess"),
    ("tddl", "PolarDB-X"),
    ("singlestore", "SingleStore"),
    ("memsql", "SingleStore"),
    ("doris", "Doris"),
    ("starrocks", "StarRocks"),
    ("clickhouse", "ClickHouse"),
    ("dolt", "Dolt"),
    ("cockroachdb", "CockroachDB"),
    ("-yb-", "YugabyteDB"),
    ("greenplum", "Greenplum"),
    ("cloudberry", "Cloudberry"),
    ("redshift", "Redshift"),
    ("gauss", "openGauss"),
    ("materialize", "Materialize"),
];

fn parse(text: &str) -> ServerVersion {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default().split('.');
    [(); 3].map(|()| numbers.next().and_then(|number| number.parse().ok()).unwrap_or(0))
}

/// Returns the version at the start of a server's version string, or fails if that server is not supported.
pub fn check(product: &ServerProduct, description: &str) -> Result<ServerVersion> {
    let (version, words) = (parse(description), description.to_lowercase());
    let found = match LOOKALIKES.iter().find(|(word, _)| words.contains(word)) {
        Some((_, name)) => name.to_string(),
        None if version >= parse(product.least) => return Ok(version),
        None if version == [0; 3] => format!("{description:?}"),
        None => format!("{} {}", product.name, description.split([' ', '-']).next().unwrap_or_default()),
    };
    let supported =
        [POSTGRES, MYSQL, MARIADB].map(|ServerProduct { name, least }| format!("{name} {least}")).join(", ");
    Err(Kind::Usage
        .error(format!("the server is {found}, on which bucketload cannot load each row exactly once"))
        .remedy(format!("Use one of these, or a later version: {supported}.")))
}
