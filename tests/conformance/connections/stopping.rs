//! A run that is stopped or killed leaves no statement behind.

use crate::support::*;

on_every_database!(local: a_signal_cancels_the_running_statement);
on_every_server!(the_statement_of_a_killed_run_does_not_hold_up_the_next);

/// Starts an import whose INSERT of the name `stuck` takes ten minutes, and returns once it is waiting.
fn start_stuck(w: &World) -> Running {
    w.sql("CREATE TABLE t (id int, name text)");
    // MySQL's SLEEP would notice after some seconds that its client has gone, so each is short.
    w.sql(w.pick(
        "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(600) WHERE NEW.name = 'stuck'; RETURN NEW; END $$;
         CREATE TRIGGER slow BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
        "GRANT TRIGGER ON t TO importer@'127.0.0.1'; CREATE DEFINER = importer@'127.0.0.1' TRIGGER slow BEFORE INSERT ON t FOR EACH ROW
         BEGIN DECLARE turns int DEFAULT (NEW.name = 'stuck') * 6000;
         WHILE turns > 0 DO SET turns = turns - 1 + SLEEP(0.1); END WHILE; END",
        "CREATE TRIGGER slow BEFORE INSERT ON t WHEN NEW.name = 'stuck' BEGIN
         SELECT (WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n); END",
    ));
    w.deliver(DAY_1, &["id,name\n1,stuck\n"]);
    let running = Running::start(&mut w.importing("replace", DAY_1, &["-v"]));
    eventually("the statement runs", || match w.engine {
        Engine::Sqlite => running.log().contains("publishing 1 row"),
        _ => stuck_statements(w) > 0,
    });
    running
}

fn stuck_statements(w: &World) -> u64 {
    w.count(w.pick(
        "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'",
        "information_schema.processlist WHERE db = DATABASE() AND user = 'importer' AND state = 'User sleep'",
        "t",
    ))
}

fn a_signal_cancels_the_running_statement(w: &World) {
    let running = start_stuck(w);
    running.signal(libc::SIGTERM);
    running.finish().is("stopped");
    eventually("the statement has ended", || stuck_statements(w) == 0);
    w.load("replace", DAY_2, &["id,name\n1,a\n"], &[]).publishes(&[("added", 1)]).never_says("killed run");
}

fn the_statement_of_a_killed_run_does_not_hold_up_the_next(w: &World) {
    let first = start_stuck(w);
    w.deliver(DAY_2, &["id,name\n1,a\n"]);
    let next = Running::start(&mut w.importing("replace", DAY_2, &[]));
    if w.engine.is_mysql() {
        let old_enough = "information_schema.processlist WHERE db = DATABASE() AND state = 'User sleep' AND time > 12";
        eventually("a live run's statement has outlasted an orphan's", || w.count(old_enough) == 1);
        assert!(!next.log().contains("killed run"), "{}", next.log());
    }
    drop(first);
    // PostgreSQL 13 cannot notice that a client has gone.
    if w.engine == Engine::Postgres && w.count("pg_settings WHERE name = 'client_connection_check_interval'") == 0 {
        w.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'");
    }
    let said: &[_] = if w.engine.is_mysql() { &["cancelled a statement that a killed run had left"] } else { &[] };
    next.finish().publishes(&[("added", 1)]).says(said);
    assert_eq!((w.table(), stuck_statements(w)), (vec!["1|a".into()], 0));
}
