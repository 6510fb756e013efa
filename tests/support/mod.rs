//! A database and a source for each test, the real binary, and faults to put between them.

pub mod front;
pub mod process;
pub mod relay;
pub mod store;
mod world;

pub use front::{Fault, Front};
pub use process::{Ran, Running};
pub use world::{Engine, World};

use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub const DAY_1: &str = "2027-01-01";
pub const DAY_2: &str = "2027-01-02";
pub const DAY_3: &str = "2027-01-03";

/// Writes a case once and runs it on every database. `local` drops are in a folder, so SQLite needs no server.
macro_rules! on_every_database {
    (local: $($case:ident),+ $(,)?) => { $(on_every_database!(@case $case, local,);)+ };
    (bucket: $($case:ident),+ $(,)?) => { $(on_every_database!(@case $case, bucket, #[ignore = "needs servers"]);)+ };
    (@case $case:ident, $source:ident, $(#[$sqlite:meta])?) => {
        mod $case {
            use crate::support::{Engine, World};

            #[test]
            $(#[$sqlite])?
            fn sqlite() {
                super::$case(&World::$source(Engine::Sqlite));
            }

            on_every_database!(@servers $case, $source, postgres Postgres, mysql MySql, mariadb MariaDb);
        }
    };
    (@servers $case:ident, $source:ident, $($name:ident $engine:ident),+) => {$(
        #[test]
        #[ignore = "needs servers"]
        fn $name() {
            super::$case(&World::$source(Engine::$engine));
        }
    )+};
}

/// The same for a case that concerns only database servers.
macro_rules! on_every_server {
    ($($case:ident),+ $(,)?) => {$(
        mod $case {
            use crate::support::{Engine, World};

            on_every_database!(@servers $case, local, postgres Postgres, mysql MySql, mariadb MariaDb);
        }
    )+};
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());
    RUNTIME.block_on(future)
}

pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run this test through localstack/test"))
}

pub fn number_from_environment(name: &str, otherwise: u64) -> u64 {
    std::env::var(name).map_or(otherwise, |number| number.parse().unwrap())
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// `id,name` rows for the ids.
pub fn numbered(ids: std::ops::Range<u32>, name: &str) -> String {
    "id,name\n".to_string() + &ids.map(|id| format!("{id},{name}\n")).collect::<String>()
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packer, bytes.as_ref()).unwrap();
    packer.finish().unwrap()
}

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        std::io::Write::write_all(&mut archive, bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
