//! Servers, their settings and their URLs never change a result.
//!
//! MySQL has no settings for one database or user, so `localstack/test` runs these again on unfriendly servers.

mod stopping;
mod time_zones;
mod urls;

use crate::support::{relay::Relay, *};

on_every_database!(local: no_setting_of_the_server_changes_a_result, a_keyless_table_and_its_changes_go_on_from_day_to_day);
on_every_server!(a_limit_on_connections_only_slows_an_import, an_old_or_foreign_server_is_refused_by_name);

fn no_setting_of_the_server_changes_a_result(w: &World) {
    w.sql("CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1)");
    w.sql("CREATE TABLE t (id int, ratio double precision, day date, up int CHECK (up < 9), FOREIGN KEY (up) REFERENCES parent (id))");
    if w.engine == Engine::Postgres {
        for setting in [
            "extra_float_digits = -3",
            "DateStyle = 'SQL, DMY'",
            "quote_all_identifiers = on",
            "transform_null_equals = on",
        ] {
            w.sql(&format!("ALTER ROLE importer IN DATABASE {} SET {setting}", w.name));
        }
    }
    let file = (0..5000)
        .fold("id,ratio,day,up\n".to_string(), |rows, id| rows + &format!("{id},0.30000000000000004,2027-01-02,1\n"));
    w.load("replace", DAY_1, &[&file], &[]).publishes(&[("added", 5000)]);
    w.load("replace", DAY_2, &[&file], &[]).publishes(&[("unchanged", 5000)]);
    let select = "SELECT r.* FROM {rows} AS r JOIN parent AS p ON p.id = r.up";
    w.load("replace", DAY_3, &[&file], &["--select", select]).publishes(&[("unchanged", 5000)]);
    w.load("append", "2027-01-04", &["id,ratio,day,up\n1,1,2027-01-02,2\n"], &[]).is("failed").says(&["row 2"]);
    assert_eq!(w.rows("SELECT count(*), max(ratio), max(day) FROM t"), ["5000|0.30000000000000004|2027-01-02"]);
}

/// A server may insist on primary keys, or add its own.
fn a_keyless_table_and_its_changes_go_on_from_day_to_day(w: &World) {
    goes_on_from_day_to_day(w);
    if w.engine.is_mysql() {
        let w = World::local(w.engine);
        w.sql("CREATE TABLE t (my_row_id bigint unsigned NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY, id int, name text)");
        goes_on_from_day_to_day(&w);
    }
}

fn goes_on_from_day_to_day(w: &World) {
    for (date, ids) in [(DAY_1, 0..5), (DAY_2, 1..6), (DAY_3, 2..7)] {
        w.load("replace", date, &[&numbered(ids, "a")], &["--changes"]).is("published");
    }
    w.load("upsert", "2027-01-04", &["id,name\n6,b\n"], &["--changes", "--key", "id"]).publishes(&[("updated", 1)]);
    assert_eq!(w.table(), ["2|a", "3|a", "4|a", "5|a", "6|b"]);
    assert_eq!((w.columns("t").len(), w.count("t_changes")), (2, 10));
}

fn a_limit_on_connections_only_slows_an_import(w: &World) {
    let url = w.user(w.pick("CONNECTION LIMIT 3", "WITH MAX_USER_CONNECTIONS 3", ""), "REFERENCES");
    let parts: Vec<_> = (0..16).map(|part| numbered(part * 2000..(part + 1) * 2000, "a")).collect();
    let (parts, flags): (Vec<_>, _) = (parts.iter().map(String::as_str).collect(), ["--parallel", "8", "--to", &url]);
    w.load("append", DAY_1, &parts, &flags).publishes(&[("added", 32_000)]).never_says("trying again");
    w.load("replace", DAY_2, &parts, &flags).publishes(&[("unchanged", 32_000)]).never_says("trying again");
}

fn an_old_or_foreign_server_is_refused_by_name(w: &World) {
    let real = &w.rows(w.pick("SELECT version()", "SELECT CONCAT(VERSION(), ' ', @@version_comment)", ""))[0];
    let disguises: &[_] = match w.engine {
        Engine::Postgres => &[
            ("PostgreSQL 12.9", "PostgreSQL 12.9"),
            ("CockroachDB CCL v24", "CockroachDB"),
            ("PostgreSQL 15.2-YB-2", "YugabyteDB"),
        ],
        Engine::MySql => &[("8.0.22", "MySQL 8.0.22"), ("8.0.30-TiDB", "TiDB")],
        _ => &[("10.5.9-MariaDB", "MariaDB 10.5.9")],
    };
    w.deliver(DAY_1, &["id,name\n1,a\n"]);
    for (fake, name) in disguises {
        let relay = Relay::disguising(&w.url, real, fake);
        let url = relay.url + w.pick("?sslmode=disable", "?ssl-mode=disabled", "");
        w.import("replace", DAY_1, &["--to", &url])
            .exits(2)
            .says(&[&format!("the server is {name},")])
            .never_says("trying again");
    }
    assert!(w.try_records("SELECT * FROM bucketload_version").is_err());
}
