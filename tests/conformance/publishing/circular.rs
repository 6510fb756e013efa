//! A delete never changes or removes a row that the drop has.

use crate::support::*;

on_every_database!(local:
    rows_that_stay_leave_a_departing_parent_first,
    a_delete_that_reaches_a_row_of_the_drop_is_refused,
    a_cascade_by_way_of_another_table_spares_the_rows_that_stay,
    a_trigger_that_changes_keys_never_causes_a_cascade,
);

fn create_staff(w: &World, on_delete: &str) {
    w.sql(&format!(
        "DROP TABLE IF EXISTS child; DROP TABLE IF EXISTS t;
         CREATE TABLE t (id int PRIMARY KEY, name varchar(9) UNIQUE, boss int, mine int, FOREIGN KEY (boss) REFERENCES t (id) ON DELETE {on_delete});
         CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE);
         INSERT INTO t VALUES (1, 'a', NULL, 1), (2, 'b', 1, 2), (3, 'c', 1, 3), (4, 'd', 1, 4), (7, 'g', NULL, 7), (8, 'h', NULL, 8);
         INSERT INTO child VALUES (2), (3)"
    ));
}

fn rows_that_stay_leave_a_departing_parent_first(w: &World) {
    for (month, on_delete) in (1..).zip(["CASCADE", "SET NULL", "NO ACTION"]) {
        create_staff(w, on_delete);
        let file = "id,name,boss\n2,b,7\n3,c,9\n7,h,\n8,g,\n9,i,\n";
        w.load("replace", &format!("2027-0{month}-01"), &[file], &["--reload"]).publishes(&[
            ("updated", 4),
            ("added", 1),
            ("removed", 2),
        ]);
        assert_eq!(w.rows("SELECT * FROM t"), ["2|b|7|2", "3|c|9|3", "7|h|NULL|7", "8|g|NULL|8", "9|i|NULL|NULL"]);
        // A new row takes the unique value of one that leaves.
        let file = "id,name,boss\n2,b,8\n3,c,9\n8,g,\n9,i,\n10,h,2\n";
        w.load("replace", &format!("2027-0{month}-02"), &[file], &[]).publishes(&[
            ("updated", 1),
            ("added", 1),
            ("removed", 1),
            ("unchanged", 3),
        ]);
        assert_eq!(w.rows("SELECT * FROM child"), ["2", "3"]);
    }
}

fn a_delete_that_reaches_a_row_of_the_drop_is_refused(w: &World) {
    for (date, on_delete) in [(DAY_1, "CASCADE"), (DAY_2, "SET NULL")] {
        create_staff(w, on_delete);
        let before = w.rows("SELECT * FROM t");
        w.load("replace", date, &["id,name,boss\n2,b,1\n3,c,7\n7,g,\n8,h,\n"], &[])
            .is("failed")
            .says(&["would cascade to 1 row"]);
        assert_eq!((w.rows("SELECT * FROM t"), w.count("child")), (before, 2));
    }
}

fn a_cascade_by_way_of_another_table_spares_the_rows_that_stay(w: &World) {
    let link = "FOREIGN KEY (team) REFERENCES teams (id) ON DELETE CASCADE";
    let (at_once, later) = match w.engine {
        Engine::Sqlite => (format!(", {link}"), String::new()),
        _ => (String::new(), format!("ALTER TABLE t ADD {link};")),
    };
    w.sql(&format!(
        "CREATE TABLE t (id int PRIMARY KEY, team int, mine int{at_once});
         CREATE TABLE teams (id int PRIMARY KEY, head int, FOREIGN KEY (head) REFERENCES t (id) ON DELETE CASCADE); {later}
         INSERT INTO t VALUES (1, NULL, 1), (7, NULL, 7); INSERT INTO teams VALUES (10, 1), (70, 7); INSERT INTO t VALUES (2, 10, 2)"
    ));
    w.load("replace", DAY_1, &["id,team\n2,10\n7,\n"], &[]).is("failed").says(&["would cascade"]);
    w.load("replace", DAY_2, &["id,team\n2,70\n7,\n"], &[]).publishes(&[
        ("updated", 1),
        ("removed", 1),
        ("unchanged", 1),
    ]);
    assert_eq!(w.rows("SELECT * FROM t"), ["2|70|2", "7|NULL|7"]);
}

fn a_trigger_that_changes_keys_never_causes_a_cascade(w: &World) {
    w.sql("CREATE TABLE t (id varchar(9) PRIMARY KEY, name text)");
    w.sql("CREATE TABLE child (id varchar(9), FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)");
    w.sql(w.pick(
        "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.id = replace(NEW.id, '-', ''); RETURN NEW; END $$;
         CREATE TRIGGER plain BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
        "CREATE TRIGGER plain BEFORE INSERT ON t FOR EACH ROW SET NEW.id = replace(NEW.id, '-', '')",
        "CREATE TRIGGER plain AFTER INSERT ON t BEGIN UPDATE t SET id = replace(id, '-', '') WHERE id = NEW.id; END",
    ));
    w.load("replace", DAY_1, &["id,name\na-b,a\nc,b\n"], &[]).is("published");
    w.sql("INSERT INTO child VALUES ('ab')");
    w.load("replace", DAY_2, &["id,name\na-b,a\nc,B\n"], &[]).is("failed").says(&["changes the key of 1 row"]);
    w.load("replace", DAY_3, &["id,name\nab,a\nd,d\n"], &[]).is("published");
    assert_eq!((w.table(), w.count("child")), (vec!["ab|a".into(), "d|d".into()], 1));
}
