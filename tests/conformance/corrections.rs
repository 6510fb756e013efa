//! What a person or a sender mends between two runs.

use crate::support::*;

on_every_database!(local: staged_parts_are_read_again_for_an_altered_table, a_row_may_move_between_corrected_parts, a_withdrawn_drop_does_not_fill_an_emptied_table);

/// Gives the empty table `t` other columns. SQLite cannot alter a column.
fn redefine(w: &World, columns: &str) {
    w.sql("DROP TABLE IF EXISTS t");
    w.sql(&format!("CREATE TABLE t ({columns})"));
}

fn staged_parts_are_read_again_for_an_altered_table(w: &World) {
    redefine(w, "id int, code int");
    w.load("replace", DAY_1, &["id,code\n1,007\n2,\"1,200\"\n", "id,code\n3,A12\n"], &[]).is("failed");
    redefine(w, "id int, code text");
    w.import("replace", DAY_1, &[]).is("published");
    assert_eq!(w.rows("SELECT id, code FROM t"), ["1|007", "2|1,200", "3|A12"]);

    let import = |table, date, flags: &[&str]| {
        w.run(
            &[&["import", &w.source("{date}/"), "--date", date, "--table", table, "--mode", "replace"], flags].concat(),
        )
    };
    w.sql("CREATE TABLE wider (id int)");
    w.deliver(DAY_2, &["id,note\n1,kept\n"]);
    import("wider", DAY_2, &["--new-columns", "ignore", "--ready", "parts:2"]).exits(3);
    w.sql("ALTER TABLE wider ADD note text");
    import("wider", DAY_2, &["--new-columns", "ignore"]).exits(0);
    assert_eq!(w.rows("SELECT id, note FROM wider"), ["1|kept"]);

    w.sql("CREATE TABLE stricter (id int, n int NOT NULL)");
    w.deliver(DAY_3, &["id,n\n1,\n2,5\n", "id,n\n3,\n4,5\n"]);
    import("stricter", DAY_3, &["--max-rejects", "1"]).exits(1);
    w.sql("DROP TABLE stricter");
    w.sql("CREATE TABLE stricter (id int, n int)");
    import("stricter", DAY_3, &["--max-rejects", "1"]).exits(0);
    assert_eq!(w.count("stricter"), 4);
}

fn a_row_may_move_between_corrected_parts(w: &World) {
    redefine(w, "id int PRIMARY KEY, v text, _part_id bigint");
    let (flags, ids) = (&["--max-rejects", "1"], || w.rows("SELECT id FROM t"));
    w.load("append", DAY_1, &["id,v\n1,a\n2,b\n", "id,v\n3,c\n"], flags).is("published");
    w.load("append", DAY_1, &["id,v\n1,a\nx,x\ny,y\n", "id,v\n2,b\n3,c\n"], flags).is("failed");
    w.put("2027-01-01/part-0.csv", "id,v\n1,a\n");
    w.import("append", DAY_1, flags).is("published");
    assert_eq!(ids(), ["1", "2", "3"]);

    // The rows change places again, one of them into a new part, and shards load the correction.
    w.deliver(DAY_1, &["id,v\n2,b\n", "id,v\n1,a\n", "id,v\n3,c\n"]);
    for shard in ["1/2", "0/2"] {
        w.import("append", DAY_1, &["--max-rejects", "1", "--shard", shard]).exits(0);
        assert_eq!(ids(), ["1", "2", "3"]);
    }
}

fn a_withdrawn_drop_does_not_fill_an_emptied_table(w: &World) {
    w.load("replace", DAY_1, &["id,v\n1,good\n"], &[]).is("published");
    w.load("replace", DAY_3, &["id,v\n1,wrong\n"], &[]).is("published");
    w.import("replace", DAY_1, &["--allow", "older"]).is("published");
    w.sql("DELETE FROM t");
    for _ in 0..2 {
        w.import("replace", DAY_3, &[]).is("held").says(&["Import that earlier date again", "--allow withdrawn"]);
    }
    w.import("replace", DAY_1, &[]).is("published");
    w.import("replace", DAY_3, &[]).is("withdrawn");
    assert_eq!(w.rows("SELECT id, v FROM t"), ["1|good"]);
}
