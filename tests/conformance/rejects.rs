//! What does not fit is rejected, alike on every database.

use crate::support::*;

on_every_database!(local:
    no_value_is_cut_rounded_or_zeroed,
    a_row_that_a_constraint_refuses_is_a_reject,
    a_share_of_rejects_is_of_the_whole_drop,
    the_list_is_safe_to_open_and_is_bounded,
);

fn reject_places(w: &World) -> Vec<String> {
    let rejects = w.run(&["rejects", "t", "--json"]).exits(0).json();
    rejects["rejects"]
        .as_array()
        .unwrap()
        .iter()
        .map(|reject| format!("{} {}", reject["row"], reject["column"].as_str().unwrap()))
        .collect()
}

fn no_value_is_cut_rounded_or_zeroed(w: &World) {
    if w.engine.is_mysql() {
        w.sql("SET GLOBAL sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'");
    }
    w.sql("CREATE TABLE t (id int NOT NULL, name varchar(3), day date, price decimal(4,2))");
    let rows = [
        "1,a\\,2027-02-28,1.23",
        "2,four,,",
        "3,,2027-02-31,",
        ",a,,",
        "5,,,1.239",
        "6,,,100",
        "7.5,,,",
        "8,a\0,,",
        "9,,2027-01-01 10:00,",
        "10,a",
        "99999999999999999999,,,",
    ];
    w.load("append", DAY_1, &[&format!("id,name,day,price\n{}\n", rows.join("\n"))], &[])
        .is("failed")
        .says(&["row 3, column name, value \"four\""]);
    let places = ["3 name", "4 day", "5 id", "6 price", "7 price", "8 id", "9 name", "10 day", "11 ", "12 id"];
    assert_eq!((w.count("t"), reject_places(w)), (0, places.map(String::from).to_vec()));
    w.import("append", DAY_1, &["--max-rejects", "7", "--round"]).publishes(&[("added", 4), ("rejected", 7)]);
    assert_eq!(
        w.rows("SELECT * FROM t"),
        ["1|a\\|2027-02-28|1.23", "5|NULL|NULL|1.24", "8|NULL|NULL|NULL", "9|NULL|2027-01-01|NULL"]
    );
}

fn a_row_that_a_constraint_refuses_is_a_reject(w: &World) {
    w.sql("CREATE TABLE names (name varchar(9) PRIMARY KEY); INSERT INTO names VALUES ('a')");
    let deferred = w.pick("DEFERRABLE INITIALLY DEFERRED", "", "");
    w.sql(&format!("CREATE TABLE t (id int PRIMARY KEY CHECK (id >= 0), name varchar(9), FOREIGN KEY (name) REFERENCES names (name) {deferred})"));
    w.deliver(DAY_1, &[&(numbered(0..300, "a") + "7,a\n-1,a\n300,a\n301,nobody\n")]);
    w.import("append", DAY_1, &[]).is("failed").says(&["part-0.csv", "row 302"]);
    assert_eq!(w.count("t"), 0);
    w.import("append", DAY_1, &["--max-rejects", "1%"]).publishes(&[("added", 301), ("rejected", 3)]);
    assert_eq!(reject_places(w).iter().map(|place| &place[..3]).collect::<Vec<_>>(), ["302", "303", "305"]);
}

fn a_share_of_rejects_is_of_the_whole_drop(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    w.deliver(DAY_1, &[&numbered(0..98, "a"), "id,name\nx,b\ny,c\n"]);
    w.import("replace", DAY_1, &["--max-rejects", "1%"]).is("failed").says(&["part-1.csv", "row 2", "2 of 100"]);
    w.import("replace", DAY_1, &["--max-rejects", "2%"]).publishes(&[("added", 98), ("rejected", 2)]);
}

fn the_list_is_safe_to_open_and_is_bounded(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    let part = "id,name\n=1+1,a\n\"@x,\"\"y\"\"\",b\n-2.5,c\n1,d\n".to_string() + &"bad,e\n".repeat(1500);
    w.load("append", DAY_1, &[&part], &["--max-rejects", "100%"]).publishes(&[("added", 1), ("rejected", 1503)]);
    let list = w.run(&["rejects", "t", "--date", DAY_1]).exits(0).stdout;
    assert!(list.starts_with("file,row,column,value,reason\npart-0.csv,2,id,'=1+1,not a number\npart-0.csv,3,id,\"'@x,\"\"y\"\"\",not a number\npart-0.csv,4,id,-2.5,"), "{list}");
    assert_eq!(list.lines().count(), 1001);
}
