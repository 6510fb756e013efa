//! Defaults and triggers see the application's time zone, and stored instants are exact in any zone.

use crate::support::*;

on_every_server!(
    defaults_and_triggers_see_the_servers_zone,
    instants_are_exact_in_the_hour_that_the_clocks_repeat,
    changes_keep_each_pass_of_a_repeated_hour,
    each_pass_of_a_repeated_hour_is_a_scope_of_its_own
);

/// A table whose `local` is `at` in the session's zone, as a trigger sees it.
fn create_table(w: &World, key: &str) {
    w.sql(&format!(
        "CREATE TABLE t (id int NOT NULL, at {}, name text, local {timestamp}, made {timestamp} DEFAULT CURRENT_TIMESTAMP{key})",
        w.pick("timestamptz NOT NULL", "timestamp(6) NOT NULL DEFAULT '2000-01-01'", ""),
        timestamp = w.pick("timestamp", "datetime", "")
    ));
    for event in ["INSERT", "UPDATE"] {
        let trigger = format!("CREATE TRIGGER on_{event} BEFORE {event} ON t FOR EACH ROW");
        let postgres = format!(
            "CREATE OR REPLACE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.local = NEW.at; RETURN NEW; END $$;
             {trigger} EXECUTE FUNCTION f()"
        );
        w.sql(w.pick(&postgres, &format!("{trigger} SET NEW.local = NEW.at"), ""));
    }
}

fn instants(w: &World) -> Vec<String> {
    w.rows(w.pick("SELECT id, at::timestamp(0) FROM t", "SELECT id, CAST(at AS datetime) FROM t", ""))
}

fn defaults_and_triggers_see_the_servers_zone(w: &World) {
    create_table(w, "");
    let hours = if std::env::var_os("UNFRIENDLY").is_some() { 8 } else { 0 };
    w.load("append", DAY_1, &["id,at\n1,2027-01-05T00:30:00Z\n"], &[]).is("published");
    w.load("replace", DAY_2, &["id,at\n1,2027-01-05T00:30:00Z\n"], &[]).publishes(&[("unchanged", 1)]);
    let ahead = w.pick("extract(epoch FROM made - localtimestamp)", "TIMESTAMPDIFF(SECOND, NOW(), made)", "");
    assert_eq!(w.count(&format!("t WHERE round({ahead} / 3600) = {hours}")), 1);
    assert_eq!(w.rows("SELECT local FROM t"), [format!("2027-01-05 0{hours}:30:00")]);
    assert_eq!(instants(w), ["1|2027-01-05 00:30:00"]);
}

/// A URL whose sessions are in a zone that goes from +02:00 back to +01:00 at 01:00 UTC on 31 October 2027.
fn in_berlin(w: &World) -> String {
    if w.engine == Engine::Postgres {
        w.sql(&format!("ALTER ROLE importer IN DATABASE {} SET TimeZone = 'Europe/Berlin'", w.name));
        return w.url.clone();
    }
    w.sql(
        "INSERT IGNORE INTO mysql.time_zone VALUES (9001, 'N');
         INSERT IGNORE INTO mysql.time_zone_transition_type VALUES (9001, 0, 3600, 0, 'CET'), (9001, 1, 7200, 1, 'CEST');
         INSERT IGNORE INTO mysql.time_zone_transition VALUES (9001, 1806195600, 1), (9001, 1824944400, 0);
         INSERT IGNORE INTO mysql.time_zone_name VALUES ('Test/Berlin', 9001)",
    );
    format!("{}?timezone=Test/Berlin", w.url)
}

fn instants_are_exact_in_the_hour_that_the_clocks_repeat(w: &World) {
    const TIMES: [&str; 4] =
        ["2027-07-01 00:30:00", "2027-10-31 00:30:00", "2027-10-31 01:30:00", "2027-12-01 00:30:00"];
    let file = |name: &str, order: [usize; 4]| {
        (0..4).fold("id,at,name\n".to_string(), |rows, id| rows + &format!("{id},{}.25Z,{name}\n", TIMES[order[id]]))
    };
    let stored = |order: [usize; 4]| [0, 1, 2, 3].map(|id| format!("{id}|{}", TIMES[order[id]]));
    create_table(w, ", PRIMARY KEY (id)");
    let url = in_berlin(w);
    w.load("append", DAY_1, &[&file("a", [0, 1, 2, 3])], &["--to", &url]).publishes(&[("added", 4)]);
    assert_eq!(instants(w), stored([0, 1, 2, 3]));
    let local = ["2027-07-01 02:30", "2027-10-31 02:30", "2027-10-31 02:30", "2027-12-01 01:30"];
    let local_times = || w.rows("SELECT local FROM t").iter().map(|time| time[..16].to_string()).collect::<Vec<_>>();
    assert_eq!(local_times(), local);
    w.load("replace", DAY_2, &[&file("a", [0, 1, 2, 3])], &["--to", &url]).publishes(&[("unchanged", 4)]);
    let instant = w.pick("timestamptz", "timestamp(6) NULL", "");
    w.sql(&format!("CREATE TABLE t_changes (_drop text, _change text, _published_at {instant}, id int, at {instant}, name text, local text, made text)"));
    w.load("upsert", DAY_3, &[&file("a", [3, 2, 1, 0])], &["--to", &url, "--changes"]).publishes(&[("updated", 4)]);
    assert_eq!(w.count("t_changes WHERE _published_at > now() - INTERVAL '30' MINUTE"), 4);
    assert_eq!((instants(w), local_times()), (stored([3, 2, 1, 0]).into(), local.map(String::from).into()));

    // The two instants that share a local time are two keys, and one of them is the later.
    let by_instant = ["--to", &url, "--key", "at"];
    w.load("replace", "2027-01-04", &[&file("b", [0, 1, 2, 3])], &by_instant).publishes(&[("updated", 4)]);
    assert_eq!(instants(w), stored([0, 1, 2, 3]));
    let versions = format!("id,at,name\n1,{0}.25Z,late\n1,{1}.25Z,early\n2,{1}.25Z,early\n", TIMES[2], TIMES[1]);
    w.load("upsert", "2027-01-05", &[&versions], &["--to", &url, "--latest-by", "at"]).is("published");
    assert_eq!(w.table(), ["0|b", "1|late", "2|b", "3|b"]);
}

fn each_pass_of_a_repeated_hour_is_a_scope_of_its_own(w: &World) {
    create_table(w, "");
    w.sql("CREATE INDEX by_time ON t (at); INSERT INTO t (id, at, name) VALUES (1, '2027-10-31 00:00:00', 'a'), (2, '2027-10-31 01:00:00', 'b')");
    let flags = ["--to", &in_berlin(w), "--scope", "at=2027-10-31T01:00:00Z"];
    w.load("replace", DAY_1, &["id,name\n3,c\n"], &flags).publishes(&[("added", 1), ("removed", 1)]);
    assert_eq!(instants(w), ["1|2027-10-31 00:00:00", "3|2027-10-31 01:00:00"]);
}

fn changes_keep_each_pass_of_a_repeated_hour(w: &World) {
    w.sql(&format!("CREATE TABLE t (id int PRIMARY KEY, at {})", w.pick("timestamptz", "timestamp NULL", "")));
    let flags = ["--to", &in_berlin(w), "--changes"];
    w.load("replace", DAY_1, &["id,at\n1,2027-10-31T00:30:00Z\n2,2027-10-31T01:30:00Z\n"], &flags).is("published");
    w.load("replace", DAY_2, &["id,at\n1,2027-10-31T01:15:00Z\n3,2027-10-31T01:45:00Z\n"], &flags).is("published");
    assert_eq!(
        w.rows("SELECT id, _change, extract(hour FROM at) FROM t_changes"),
        ["1|added|0", "1|updated|1", "2|added|1", "2|removed|1", "3|added|1"]
    );
}
