//! Rows that exchange unique values are updated, and never deleted where that could be noticed.

use crate::support::*;

on_every_database!(local: a_swap_deletes_nothing, values_of_each_type_can_be_swapped, a_swap_with_no_spare_value_is_refused);

/// Keeps in `audit` the id of each row that is updated or deleted.
fn audit(w: &World) {
    w.sql("CREATE TABLE audit (what varchar(9), id int)");
    for event in ["UPDATE", "DELETE"] {
        let trigger = format!("CREATE TRIGGER on_{event} AFTER {event} ON t FOR EACH ROW");
        let insert = format!("INSERT INTO audit VALUES ('{event}', OLD.id)");
        w.sql(w.pick(
            &format!("CREATE FUNCTION on_{event}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {insert}; RETURN NULL; END $$; {trigger} EXECUTE FUNCTION on_{event}()"),
            &format!("{trigger} {insert}"),
            &format!("{trigger} BEGIN {insert}; END"),
        ));
    }
}

fn a_swap_deletes_nothing(w: &World) {
    w.sql(
        "CREATE TABLE t (id int PRIMARY KEY, list int NOT NULL, place int NOT NULL CHECK (place > 0), name varchar(9) NOT NULL UNIQUE, UNIQUE (place, list));
         CREATE TABLE child (id int, name varchar(9), FOREIGN KEY (name) REFERENCES t (name) ON UPDATE CASCADE ON DELETE CASCADE);
         INSERT INTO t VALUES (1, 1, 1, 'a'), (2, 1, 2, 'b'), (3, 1, 3, 'c'); INSERT INTO child SELECT id, name FROM t",
    );
    audit(w);
    w.load("upsert", DAY_1, &["id,list,place,name\n1,1,2,b\n2,1,1,a\n3,1,4,z\n"], &[]).publishes(&[("updated", 3)]);
    assert_eq!(w.rows("SELECT id, place, name FROM t"), ["1|2|b", "2|1|a", "3|4|z"]);
    assert_eq!(w.rows("SELECT * FROM child"), ["1|b", "2|a", "3|z"]);
    assert_eq!((w.count("audit WHERE what = 'DELETE'"), w.count("audit WHERE id = 3")), (0, 1));
}

fn values_of_each_type_can_be_swapped(w: &World) {
    let uuid = w.pick("uuid", "char(36)", "uuid");
    w.sql(&format!(
        "CREATE TABLE t (id int PRIMARY KEY, a smallint NOT NULL UNIQUE, b decimal(6,2) NOT NULL UNIQUE, c date NOT NULL UNIQUE,
             d {} NOT NULL UNIQUE, e {uuid} NOT NULL UNIQUE, f time NOT NULL UNIQUE)",
        w.pick("timestamptz", "datetime", "datetime")
    ));
    audit(w);
    let one = "32767,1.50,2027-01-01,2027-01-01 10:00:00,00000000-0000-4000-8000-000000000001,10:00:00";
    let other = "1,2.50,2027-01-02,2027-01-01 11:00:00,00000000-0000-4000-8000-000000000002,11:00:00";
    w.load("replace", DAY_1, &[&format!("id,a,b,c,d,e,f\n1,{one}\n2,{other}\n")], &[]).is("published");
    let swapped = format!("id,a,b,c,d,e,f\n1,{other}\n2,{one}\n");
    w.load("replace", DAY_2, &[&swapped], &[]).publishes(&[("updated", 2)]);
    w.load("replace", DAY_3, &[&swapped], &[]).publishes(&[("unchanged", 2)]);
    assert_eq!(w.count("audit WHERE what = 'DELETE'"), 0);
}

fn a_swap_with_no_spare_value_is_refused(w: &World) {
    w.sql(
        "CREATE TABLE t (id int PRIMARY KEY, name int NOT NULL UNIQUE CHECK (name IN (1, 2)), other int UNIQUE CHECK (other IN (1, 2)));
         INSERT INTO t VALUES (1, 1, 1), (2, 2, 2)",
    );
    audit(w);
    w.load("upsert", DAY_1, &["id,name,other\n1,1,2\n2,2,1\n"], &[]).publishes(&[("updated", 2)]);
    w.load("upsert", DAY_2, &["id,name\n1,2\n2,1\n"], &[]).is("failed").says(&["spare"]);
    assert_eq!(w.rows("SELECT * FROM t"), ["1|1|2", "2|2|1"]);
    if !w.engine.is_mysql() {
        w.sql(w.pick(
            "DROP FUNCTION on_update, on_delete CASCADE",
            "",
            "DROP TRIGGER on_update; DROP TRIGGER on_delete",
        ));
        w.import("upsert", DAY_2, &[]).publishes(&[("updated", 2)]);
        assert_eq!(w.rows("SELECT * FROM t"), ["1|2|2", "2|1|1"]);
    }
}

#[test]
#[ignore = "needs servers"]
fn indexes_with_expressions_and_predicates_allow_a_swap() {
    let w = &World::local(Engine::Postgres);
    w.sql(
        "CREATE TABLE t (id int PRIMARY KEY, name text NOT NULL, owner int NOT NULL, is_main bool NOT NULL); CREATE TABLE heir () INHERITS (t);
         CREATE UNIQUE INDEX ON t (lower(name)); CREATE UNIQUE INDEX ON t (owner) WHERE is_main;
         INSERT INTO t VALUES (1, 'a', 1, false), (2, 'b', 1, true); INSERT INTO heir VALUES (3, 'c', 2, true)",
    );
    w.load("upsert", DAY_1, &["id,name,owner,is_main\n1,B,1,true\n2,A,1,false\n3,z,2,true\n"], &[])
        .publishes(&[("updated", 3)]);
    assert_eq!(w.rows("SELECT tableoid::regclass, id, name, is_main FROM t"), ["heir|3|z|t", "t|1|B|t", "t|2|A|f"]);
}
