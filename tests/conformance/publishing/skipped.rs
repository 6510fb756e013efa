//! A write that a trigger, rule or policy skips or hides is never reported as done. MySQL has no way to skip one.

use crate::support::*;

fn skip(w: &World, event: &str, condition: &str) {
    let trigger = format!("CREATE TRIGGER skip BEFORE {event} ON t FOR EACH ROW WHEN ({condition})");
    w.sql(w.pick(
        &format!("CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$; {trigger} EXECUTE FUNCTION skip()"),
        "",
        &format!("{trigger} BEGIN SELECT RAISE(IGNORE); END"),
    ));
}

fn with_policies(policies: &[&str]) -> World {
    let w = World::local(Engine::Postgres);
    w.sql("CREATE TABLE t (id int, name text, _part_id bigint); ALTER TABLE t ENABLE ROW LEVEL SECURITY");
    policies.iter().zip(0..).for_each(|(policy, index)| w.sql(&format!("CREATE POLICY p{index} ON t {policy}")));
    w
}

const READ: &str = "FOR SELECT USING (true)";
const INSERT: &str = "FOR INSERT WITH CHECK (true)";

fn a_skipped_update_is_refused(w: &World) {
    w.sql("INSERT INTO t (id, name) VALUES (1, 'a'), (2, 'b')");
    for (mode, date) in [("replace", DAY_1), ("upsert", DAY_2)] {
        w.load(mode, date, &["id,name\n1,A\n2,B\n3,c\n"], &["--key", "id"])
            .is("failed")
            .says(&["1 row of the table could not be updated"]);
        assert_eq!(w.table(), ["1|a", "2|b"]);
    }
    w.sql("INSERT INTO t (id, name) VALUES (1, 'a'), (2, 'b')");
    w.import("upsert", DAY_2, &["--key", "id"]).is("failed").says(&["2 rows of the table could not be updated"]);
}

fn a_skipped_delete_stops_a_correction(w: &World) {
    w.load("append", DAY_1, &["id,name\n1,a\n"], &[]).is("published");
    w.import("append", DAY_1, &["--reload"]).exits(2).says(&["could not be deleted"]);
    w.load("append", DAY_1, &["id,name\n1,corrected\n"], &[]).exits(2).says(&["could not be deleted"]);
    assert_eq!(w.table(), ["1|a"]);
}

fn check_triggers(engine: Engine) {
    let cases =
        [("UPDATE", a_skipped_update_is_refused as fn(&World)), ("DELETE", a_skipped_delete_stops_a_correction)];
    for (event, check) in cases {
        let w = &World::local(engine);
        w.sql("CREATE TABLE t (id int, name text, _part_id bigint)");
        skip(w, event, "OLD.id = 1");
        check(w);
    }
}

#[test]
fn writes_that_a_trigger_skips_on_sqlite() {
    check_triggers(Engine::Sqlite);
}

#[test]
#[ignore = "needs servers"]
fn writes_that_a_trigger_or_policy_skips_on_postgres() {
    check_triggers(Engine::Postgres);
    a_skipped_update_is_refused(&with_policies(&[READ, INSERT, "FOR UPDATE USING (id = 1)"]));
    a_skipped_delete_stops_a_correction(&with_policies(&[READ, INSERT]));
}

#[test]
#[ignore = "needs servers"]
fn a_trigger_may_skip_an_update_that_changes_nothing() {
    let w = &World::local(Engine::Postgres);
    w.sql("CREATE TABLE t (id int PRIMARY KEY, name text, amount numeric); INSERT INTO t VALUES (1, 'a', 1.0), (2, 'b', 2)");
    skip(w, "UPDATE", "OLD IS NOT DISTINCT FROM NEW");
    w.load("replace", DAY_1, &["id,name,amount\n1,a,1.00\n2,c,2\n"], &[]).is("published");
    w.sql(
        "DROP TRIGGER skip ON t;
         CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.name = lower(NEW.name); RETURN NEW; END $$;
         CREATE TRIGGER a BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION tidy();
         CREATE TRIGGER z BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    );
    w.load("upsert", DAY_2, &["id,name\n1,A\n2,D\n"], &[]).is("published");
    assert_eq!(w.table(), ["1|a", "2|d"]);
    w.sql("CREATE TRIGGER skip BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION skip()");
    w.load("upsert", DAY_3, &["id,name\n1,e\n"], &[]).is("failed").says(&["could not be updated"]);
}

#[test]
#[ignore = "needs servers"]
fn rows_that_the_user_could_not_see_are_not_written() {
    let w = with_policies(&[INSERT]);
    w.load("append", DAY_1, &["id,name\n1,a\n11,b\n"], &[]).exits(2).says(&["FOR SELECT"]);
    w.sql("CREATE POLICY low ON t FOR SELECT USING (id < 10)");
    w.import("append", DAY_1, &[]).is("failed").says(&["row 3", "row-level security"]);
    w.sql("INSERT INTO t VALUES (2, 'theirs')");
    w.load("upsert", DAY_2, &["id,name\n12,c\n"], &["--key", "id"]).is("failed").says(&["did not arrive"]);
    assert_eq!(w.table(), ["2|theirs"]);
}

#[test]
#[ignore = "needs servers"]
fn rebuild_never_removes_hidden_rows() {
    let w = with_policies(&["USING (id < 10)"]);
    w.sql("INSERT INTO t VALUES (1, 'a'), (20, 'theirs'); ALTER TABLE t OWNER TO importer, FORCE ROW LEVEL SECURITY");
    w.load("replace", DAY_1, &["id,name\n2,b\n"], &["--publish", "rebuild"]).exits(2).says(&["row-level security"]);
    assert_eq!(w.table(), ["1|a", "20|theirs"]);
}
