//! Headers that differ only in punctuation keep their columns from part to part and from day to day.

use super::in_every_way;
use crate::support::*;

on_every_database!(local:
    each_part_may_have_one_or_both_in_any_order,
    a_later_header_does_not_take_an_earlier_ones_column,
    a_header_keeps_its_column_when_the_other_is_gone,
    a_table_with_no_record_of_its_headers_is_not_guessed_at,
    two_headers_that_fit_one_column_are_refused,
    a_users_column_takes_only_one_of_them_over_time,
);

/// The values of each `margin` column that has any, without the columns' names or order.
fn margins(w: &World) -> Vec<String> {
    let columns = w.columns("t");
    let names = columns.iter().filter_map(|column| column.split(' ').next()).filter(|name| name.starts_with("margin"));
    let values = |name| w.rows(&format!("SELECT {name} FROM t WHERE {name} IS NOT NULL")).join(" ");
    let mut margins: Vec<_> = names.map(values).collect();
    margins.sort();
    margins
}

fn each_part_may_have_one_or_both_in_any_order(w: &World) {
    let parts = ["id,Margin %\n1,11\n", "id,Margin $\n2,72\n", "id,Margin $,Margin %\n3,73,13\n"];
    w.load("append", DAY_1, &parts, &[]).is("published");
    assert_eq!(margins(w), ["11 13", "72 73"]);
    let w = &World::local(w.engine);
    w.load("replace", DAY_1, &["id,v,w,Margin %\n1,a,a,11\n", "id,v,w,Margin $\n2,b,b,72\n"], &[]).is("held");
    w.import("replace", DAY_1, &["--allow", "columns"]).is("published");
    assert_eq!(margins(w), ["11", "72"]);
}

fn a_later_header_does_not_take_an_earlier_ones_column(w: &World) {
    in_every_way(w, |w, mode, flags| {
        w.load(mode, DAY_1, &["id,Margin %\n1,11\n"], flags).is("published");
        w.load(mode, DAY_2, &["id,Margin $,Margin,Margin %\n2,72,42,12\n"], flags).is("published");
        w.load(mode, DAY_3, &["id,Margin %,Margin,Margin $\n3,13,43,73\n"], flags).is("published");
        let expected = if mode == "replace" { ["13", "43", "73"] } else { ["11 12 13", "42 43", "72 73"] };
        assert_eq!(margins(w), expected);
        assert_eq!(w.rows("SELECT margin FROM t WHERE id = 3"), ["13"]);
    });
}

fn a_header_keeps_its_column_when_the_other_is_gone(w: &World) {
    w.load("append", DAY_1, &["id,Margin,Margin %\n1,41,11\n"], &[]).is("published");
    forget_headers(w);
    w.load("append", DAY_2, &["id,MARGIN %\n2,12\n"], &[]).is("published");
    w.load("append", DAY_3, &["id,Margin $\n3,73\n"], &[]).is("published");
    assert_eq!(margins(w), ["11 12", "41", "73"]);
}

/// Leaves the ledger as a build that kept no headers would have.
fn forget_headers(w: &World) {
    const RECORD: &str = r#"bucketload_details WHERE details LIKE '%"id":"id"%'"#;
    assert_eq!(w.count(RECORD), 1);
    w.sql(&format!("DELETE FROM {RECORD}"));
}

fn a_table_with_no_record_of_its_headers_is_not_guessed_at(w: &World) {
    w.load("append", DAY_1, &["id,Margin %\n1,11\n"], &[]).is("published");
    forget_headers(w);
    w.load("append", DAY_2, &["id,Margin,Margin %\n2,42,12\n"], &[]).is("failed").says(&["both fit", "--columns"]);
    w.import("append", DAY_2, &["--columns", "Margin %=margin:"]).is("published");
    assert_eq!(margins(w), ["11 12", "42"]);
}

fn two_headers_that_fit_one_column_are_refused(w: &World) {
    w.sql("CREATE TABLE t (id int, margin int)");
    let ignore = ["--new-columns", "ignore"];
    w.load("replace", DAY_1, &["id,Margin %,Margin $\n1,11,71\n"], &ignore).is("failed").says(&["both fit"]);
    w.load("append", DAY_2, &["id,Margin %\n2,12\n", "id,Margin $\n3,73\n"], &ignore).is("failed").says(&["both fit"]);
    assert_eq!(w.count("t"), 0);
    w.import("replace", DAY_1, &["--columns", "Margin %=-"]).is("published");
    assert_eq!(margins(w), ["71"]);
}

fn a_users_column_takes_only_one_of_them_over_time(w: &World) {
    w.sql("CREATE TABLE t (id int, margin int)");
    w.load("append", DAY_1, &["id,Margin %\n1,11\n", "id,margin (%)\n2,12\n", "id,Margin\n3,13\n"], &[])
        .is("published");
    w.load("append", DAY_2, &["id,Margin $\n4,74\n"], &[]).is("failed").says(&["Margin $", "--columns"]);
    assert_eq!(margins(w), ["11 12 13"]);
    w.import("append", DAY_2, &["--columns", "Margin $=margin"]).is("published");
}
