//! One test's database, source and working folder. The binary logs in with the least privileges that the docs list.

use super::store::Store;
use super::{Front, Ran, Running, block_on, setting};
use bucketload::config::DatabaseUrl;
use bucketload::db::{Connection, Database};
use std::{path::PathBuf, process::Command, sync::Mutex, time::Duration};

const MYSQL_PRIVILEGES: &str = "SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, CREATE TEMPORARY TABLES";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Engine {
    Sqlite,
    Postgres,
    MySql,
    MariaDb,
}

pub struct World {
    pub engine: Engine,
    pub name: String,
    pub folder: tempfile::TempDir,
    /// For the binary, and for the test's own statements.
    pub url: String,
    pub admin_url: String,
    admin: Database,
    bucket: Option<(Store, Front)>,
}

/// The test's own sessions are in UTC and READ COMMITTED, whatever the server's settings.
fn open(url: &str) -> Database {
    let settings = match url.split_once(':') {
        Some(("postgresql", _)) => "?options=-cTimeZone%3DUTC+-cdefault_transaction_isolation%3Dread%5C+committed",
        Some(("mysql", _)) => "?timezone=%2B00:00",
        _ => "",
    };
    Database::new(DatabaseUrl::parse(&format!("{url}{settings}")).unwrap(), Duration::from_secs(60))
}

fn execute(database: &Database, sql: &str) {
    block_on(async { database.connect().await?.execute(sql).await }).unwrap_or_else(|error| panic!("{sql}: {error}"));
}

impl Engine {
    pub fn is_mysql(self) -> bool {
        matches!(self, Engine::MySql | Engine::MariaDb)
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn server(self) -> String {
        setting(&format!("LOCALSTACK_{}", self.name().to_uppercase()))
    }

    /// Returns the URLs of the importer and of the administrator.
    fn create_database(self, name: &str) -> (String, String) {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let (server, _turn) = (self.server(), ONE_AT_A_TIME.lock());
        let admin_url = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
        execute(&open(&server), &format!("CREATE DATABASE {name}"));
        let grants = match self {
            Engine::Postgres => "DO $$ BEGIN CREATE ROLE importer LOGIN PASSWORD 'importer-password'; EXCEPTION WHEN duplicate_object THEN END $$;
                 GRANT USAGE, CREATE ON SCHEMA public TO importer;
                 ALTER DEFAULT PRIVILEGES GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO importer"
                .into(),
            _ => format!(
                "CREATE USER IF NOT EXISTS importer@'127.0.0.1' IDENTIFIED BY 'importer-password';
                 GRANT {MYSQL_PRIVILEGES} ON {name}.* TO importer@'127.0.0.1';
                 GRANT REFERENCES ON *.* TO importer@'127.0.0.1'"
            ),
        };
        execute(&open(&admin_url), &grants);
        let (scheme, address) = (admin_url.split_once("://").unwrap().0, admin_url.split_once('@').unwrap().1);
        (format!("{scheme}://importer:importer-password@{address}"), admin_url)
    }
}

impl World {
    pub fn local(engine: Engine) -> World {
        let (name, folder) = (format!("t{}", uuid::Uuid::new_v4().simple()), tempfile::tempdir().unwrap());
        let file = format!("sqlite://{}/test.db", folder.path().display());
        let (url, admin_url) =
            if engine == Engine::Sqlite { (file.clone(), file) } else { engine.create_database(&name) };
        World { engine, name, folder, url, admin: open(&admin_url), admin_url, bucket: None }
    }

    pub fn bucket(engine: Engine) -> World {
        let (mut world, endpoint) = (World::local(engine), setting("AWS_ENDPOINT_URL"));
        assert!(endpoint.starts_with("http://127.0.0.1:") && !setting("LOCALSTACK_STATE").is_empty());
        world.bucket = Some((Store::create(&endpoint, &world.name), Front::start(&endpoint)));
        world
    }

    pub fn store(&self) -> &Store {
        &self.bucket.as_ref().unwrap().0
    }

    pub fn front(&self) -> &Front {
        &self.bucket.as_ref().unwrap().1
    }

    pub fn path(&self, key: &str) -> PathBuf {
        self.folder.path().join("drops").join(key)
    }

    pub fn source(&self, key: &str) -> String {
        if self.bucket.is_some() { format!("s3://{}/{key}", self.name) } else { self.path(key).display().to_string() }
    }

    pub fn put(&self, key: &str, bytes: impl AsRef<[u8]>) {
        match &self.bucket {
            Some((store, _)) => store.put(key, bytes.as_ref()),
            None => std::fs::create_dir_all(self.path(key).parent().unwrap())
                .and_then(|()| std::fs::write(self.path(key), bytes))
                .unwrap(),
        }
    }

    pub fn remove(&self, key: &str) {
        match &self.bucket {
            Some((store, _)) => store.remove(key),
            None => std::fs::remove_file(self.path(key)).unwrap(),
        }
    }

    /// Makes a local file older by some hours.
    pub fn age(&self, key: &str, hours: u64) {
        let file = std::fs::File::options().write(true).open(self.path(key)).unwrap();
        file.set_modified(std::time::SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap();
    }

    /// Uploads part-0.csv, part-1.csv and so on, then the marker.
    pub fn deliver(&self, date: &str, parts: &[&str]) {
        parts.iter().enumerate().for_each(|(index, part)| self.put(&format!("{date}/part-{index}.csv"), part));
        self.put(&format!("{date}/_SUCCESS"), "");
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.prepare(Command::new(env!("CARGO_BIN_EXE_bucketload")), arguments)
    }

    /// Gives a command this world and nothing of the developer's.
    pub fn prepare(&self, mut command: Command, arguments: &[&str]) -> Command {
        // Port 9 discards, so a test with no bucket reaches none.
        let endpoint = self.bucket.as_ref().map_or("http://127.0.0.1:9", |(_, front)| &front.url);
        command.args(arguments).current_dir(self.folder.path()).env_clear().env("HOME", self.folder.path());
        command.envs(
            std::env::vars()
                .filter(|(name, _)| ["PATH", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].contains(&name.as_str())),
        );
        command.envs([
            ("DATABASE_URL", &*self.url),
            ("AWS_ENDPOINT_URL", endpoint),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_REGION", "us-east-1"),
            ("TZ", "UTC"),
        ]);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Running::start(&mut self.command(arguments)).finish()
    }

    /// Imports a date's folder into `t`.
    pub fn importing(&self, mode: &str, date: &str, flags: &[&str]) -> Command {
        self.command(
            &[&["import", &self.source("{date}/"), "--table", "t", "--json", "--mode", mode, "--date", date], flags]
                .concat(),
        )
    }

    pub fn import(&self, mode: &str, date: &str, flags: &[&str]) -> Ran {
        Running::start(&mut self.importing(mode, date, flags)).finish()
    }

    /// Delivers a drop and imports it.
    pub fn load(&self, mode: &str, date: &str, parts: &[&str], flags: &[&str]) -> Ran {
        self.deliver(date, parts);
        self.import(mode, date, flags)
    }

    /// Imports a file or folder with no date into `t`.
    pub fn import_undated(&self, key: &str, flags: &[&str]) -> Ran {
        self.run(&[&["import", &self.source(key), "--table", "t", "--json"], flags].concat())
    }

    /// A test's own tables are made as it spells them, even on a server that insists on primary keys.
    pub fn sql(&self, sql: &str) {
        const AS_SPELLED: &str =
            "SET sql_require_primary_key = 0 /*!80030 , sql_generate_invisible_primary_key = 0 */; ";
        execute(&self.admin, &format!("{}{sql}", if self.engine == Engine::MySql { AS_SPELLED } else { "" }));
    }

    /// The URL of a user of this world's own, with the importer's privileges, some options and in MySQL a global privilege.
    pub fn user(&self, options: &str, privilege: &str) -> String {
        let name = &self.name[..32];
        self.sql(&match self.engine {
            Engine::Postgres => format!("CREATE ROLE {name} LOGIN PASSWORD 'importer-password' {options} IN ROLE importer"),
            _ => format!(
                "CREATE USER {name}@'127.0.0.1' IDENTIFIED BY 'importer-password' {options};
                 GRANT {MYSQL_PRIVILEGES} ON {}.* TO {name}@'127.0.0.1'; GRANT {privilege} ON *.* TO {name}@'127.0.0.1'",
                self.name
            ),
        });
        self.url.replacen("importer", name, 1)
    }

    pub fn pick<'a>(&self, postgres: &'a str, mysql: &'a str, sqlite: &'a str) -> &'a str {
        match self.engine {
            Engine::Postgres => postgres,
            Engine::MySql | Engine::MariaDb => mysql,
            Engine::Sqlite => sqlite,
        }
    }

    pub fn connect(&self) -> Connection {
        block_on(self.admin.connect()).unwrap()
    }

    pub fn try_records(&self, query: &str) -> bucketload::error::Result<Vec<Vec<Option<String>>>> {
        block_on(async { self.admin.connect().await?.query(query).await })
    }

    /// Each row's values as the database spells them, with `|` between, in sorted order.
    #[track_caller]
    pub fn rows(&self, query: &str) -> Vec<String> {
        let records = self.try_records(query).unwrap_or_else(|error| panic!("{query}: {error}"));
        let spell = |record: Vec<Option<String>>| {
            record.into_iter().map(|value| value.unwrap_or("NULL".into())).collect::<Vec<_>>().join("|")
        };
        let mut rows: Vec<_> = records.into_iter().map(spell).collect();
        rows.sort();
        rows
    }

    /// The rows of the usual table.
    #[track_caller]
    pub fn table(&self) -> Vec<String> {
        self.rows("SELECT id, name FROM t")
    }

    /// 0 where the table does not exist yet.
    pub fn count(&self, rows: &str) -> u64 {
        self.try_records(&format!("SELECT count(*) FROM {rows}"))
            .map_or(0, |records| records[0][0].as_ref().unwrap().parse().unwrap())
    }

    /// Each column of a table with its type.
    pub fn columns(&self, table: &str) -> Vec<String> {
        let mut db = self.connect();
        let table = block_on(async {
            let name = db.resolve(&bucketload::table::parse_name(table)?).await?;
            db.describe(&name).await
        });
        table.unwrap().unwrap().columns.iter().map(|column| format!("{} {}", column.name, column.kind)).collect()
    }

    pub fn status(&self) -> serde_json::Value {
        self.run(&["status", "t", "--json"]).exits(0).json()["jobs"][0].take()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if self.engine != Engine::Sqlite && !std::thread::panicking() {
            let statement = format!("DROP DATABASE {}{}", self.name, self.pick(" WITH (FORCE)", "", ""));
            execute(&open(&self.engine.server()), &statement);
        }
    }
}
