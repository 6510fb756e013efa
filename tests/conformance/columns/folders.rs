//! A `key=value` folder supplies a column.

use super::in_every_way;
use crate::support::*;

on_every_database!(local:
    a_folder_gives_its_column_unless_the_file_has_it,
    a_table_without_the_column_loads_as_before,
    a_folder_can_be_renamed_mapped_and_part_of_the_key,
    a_file_with_no_header_lacks_its_folders_columns,
    an_appended_file_that_moves_to_another_value_is_held,
    a_file_that_moved_to_another_value_is_a_correction,
    a_folders_number_has_a_decimal_point_in_any_locale,
);

fn deliver(w: &World, date: &str, files: &[(&str, &str)]) {
    files.iter().for_each(|(name, text)| w.put(&format!("{date}/{name}"), text));
    w.put(&format!("{date}/_SUCCESS"), "");
}

fn a_folder_gives_its_column_unless_the_file_has_it(w: &World) {
    in_every_way(w, |w, mode, flags| {
        let files = [
            ("year=2026/Region=a%2Fb c+d/part-0.csv", "id\n1\n"),
            ("year=2027/Region=__HIVE_DEFAULT_PARTITION__/part-0.csv", "id\n2\n"),
            ("year=2027/Region=us/part-0.csv", "id,region\n3,own\n"),
        ];
        deliver(w, DAY_1, &files);
        w.import(mode, DAY_1, flags).publishes(&[("added", 3)]);
        assert_eq!(w.rows("SELECT id, year, region FROM t"), ["1|2026|a/b c+d", "2|2027|NULL", "3|2027|own"]);
        assert_eq!(w.columns("t")[..3], ["id bigint", "year bigint", "region text"]);
    });
}

fn a_table_without_the_column_loads_as_before(w: &World) {
    in_every_way(w, |w, mode, flags| {
        w.sql("CREATE TABLE t (id int, name varchar(9))");
        deliver(w, DAY_1, &[("region=eu/a.csv", "id,name\n1,a\n"), ("b.csv", "id,name\n2,b\n")]);
        w.import(mode, DAY_1, flags).publishes(&[("added", 2)]).says(&["ignored folders", "region"]);
        assert_eq!(w.rows("SELECT * FROM t"), ["1|a", "2|b"]);
    });
}

fn a_folder_can_be_renamed_mapped_and_part_of_the_key(w: &World) {
    w.sql("CREATE TABLE t (id int, zone int NOT NULL, PRIMARY KEY (id, zone))");
    let flags = ["--columns", "region={ name = 'zone', map = { eu = 1, us = 2 } }"];
    deliver(w, DAY_1, &[("region=eu/a.csv", "id\n7\n"), ("region=us/a.csv", "id\n7\n")]);
    w.import("upsert", DAY_1, &flags).publishes(&[("added", 2)]);
    deliver(w, DAY_2, &[("region=cn/a.csv", "id\n7\n")]);
    w.import("upsert", DAY_2, &flags).is("failed").says(&["zone", "cn"]);
    assert_eq!(w.rows("SELECT * FROM t"), ["7|1", "7|2"]);
}

fn a_file_with_no_header_lacks_its_folders_columns(w: &World) {
    w.sql("CREATE TABLE t (id int, region varchar(9), name varchar(9))");
    deliver(w, DAY_1, &[("region=eu/000000_0", "1,a\n"), ("region=us/000000_0", "2,own,b\n")]);
    w.import("replace", DAY_1, &["--header", "none"]).is("published");
    assert_eq!(w.rows("SELECT * FROM t"), ["1|eu|a", "2|own|b"]);
}

fn an_appended_file_that_moves_to_another_value_is_held(w: &World) {
    w.put("in/region=eu/a.csv", "id\n1\n");
    w.import_undated("in/", &[]).is("published");
    w.remove("in/region=eu/a.csv");
    w.put("in/region=us/a.csv", "id\n1\n");
    w.import_undated("in/", &[]).is("held");
    w.import_undated("in/", &["--allow", "copies", "--on-change", "add"]).is("published");
    assert_eq!(w.rows("SELECT id, region FROM t"), ["1|eu", "1|us"]);
}

fn a_folders_number_has_a_decimal_point_in_any_locale(w: &World) {
    deliver(w, DAY_1, &[("rate=1.250/a.csv", "id;price\n1;2,5\n")]);
    w.import("replace", DAY_1, &["--decimal", ","]).is("published");
    assert_eq!(w.count("t WHERE rate = 1.25 AND price = 2.5"), 1);
}

fn a_file_that_moved_to_another_value_is_a_correction(w: &World) {
    let import = |flags: &[&str]| w.import_undated("in/", &[&["--columns", "region=zone"], flags].concat());
    w.put("in/region=eu/a.csv", "id\n1\n");
    import(&[]).is("published");
    w.remove("in/region=eu/a.csv");
    w.put("in/region=us/a.csv", "id\n1\n");
    import(&[]).is("held");
    import(&["--allow", "moved", "--on-change", "replace"]).is("published");
    import(&[]).is("unchanged");
    assert_eq!(w.rows("SELECT id, zone FROM t"), ["1|us"]);
}
