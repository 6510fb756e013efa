//! At every failpoint: stop, run again, and compare with a run that nothing disturbed.

use crate::support::*;

on_every_database!(local: append_survives_each_failpoint, replace_survives_each_failpoint, upsert_survives_each_failpoint, a_panic_fails_only_its_part, a_migration_survives_being_cut);

const WHILE_LOADING: [&str; 7] = [
    "after-claim",
    "mid-part",
    "before-commit",
    "after-commit",
    "in-clean-up",
    "before-publish-commit",
    "after-publish-commit",
];

fn append_survives_each_failpoint(w: &World) {
    survive(w, "append", &[], &[]);
}

fn replace_survives_each_failpoint(w: &World) {
    survive(w, "replace", &["--checkpoint", "16KiB"], &["after-checkpoint", "mid-publish"]);
}

fn upsert_survives_each_failpoint(w: &World) {
    survive(w, "upsert", &["--checkpoint", "16KiB", "--key", "id"], &["after-checkpoint", "mid-publish"]);
}

fn survive(w: &World, mode: &str, flags: &[&str], more_failpoints: &[&str]) {
    let filler = "x".repeat(100);
    w.deliver(DAY_1, &[&numbered(0..400, &filler)]);
    w.deliver(
        DAY_2,
        &[&numbered(100..1100, &filler), &(numbered(0..50, "changed") + "bad,row\n"), &numbered(1100..1200, "new")],
    );
    let outcome = |table: &str, failpoint: Option<(&str, &str)>| {
        w.sql(&format!("CREATE TABLE {table} (id int, name text)"));
        let import = |date| {
            w.command(
                &[
                    &[
                        "import",
                        &w.source("{date}/"),
                        "--table",
                        table,
                        "--mode",
                        mode,
                        "--date",
                        date,
                        "--max-rejects",
                        "1",
                    ],
                    flags,
                ]
                .concat(),
            )
        };
        Running::start(&mut import(DAY_1)).finish().exits(0);
        match failpoint.map(|(name, action)| {
            (Running::start(import(DAY_2).env("FAILPOINTS", format!("{name}={action}"))).finish(), action)
        }) {
            Some((killed, "return(kill)")) => assert_eq!(killed.code, None, "{failpoint:?} was never reached"),
            // As when a reply is lost, the run itself tries again.
            Some((failed_once, _)) => drop(failed_once.exits(0).says(&["failpoint"])),
            None => {}
        }
        Running::start(&mut import(DAY_2)).finish().exits(0);
        let status = w.run(&["status", table, "--json"]).json()["jobs"][0]["drops"][0].take();
        let rejects = w.run(&["rejects", table]).stdout;
        (
            w.rows(&format!("SELECT * FROM {table}")),
            status["state"].clone(),
            status["rows"].clone(),
            rejects,
            w.count("bucketload_staging WHERE kind <> 2"),
        )
    };
    let undisturbed = outcome("calm", None);
    assert_eq!((undisturbed.1.as_str(), &undisturbed.2["read"], undisturbed.4), (Some("published"), &1151.into(), 0));
    for (index, name) in WHILE_LOADING.iter().chain(more_failpoints).enumerate() {
        for (table, action) in [(format!("killed_{index}"), "return(kill)"), (format!("failed_{index}"), "1*return")] {
            assert!(outcome(&table, Some((name, action))) == undisturbed, "{name}={action}");
        }
    }
}

fn a_panic_fails_only_its_part(w: &World) {
    w.deliver(DAY_1, &["id,name\n1,a\n", "id,name\n2,b\n", "id,name\n3,c\n"]);
    Running::start(w.importing("append", DAY_1, &[]).env("FAILPOINTS", "decoding-part-1.csv=panic"))
        .finish()
        .is("failed")
        .says(&["part-1.csv", "panic"]);
    assert_eq!(w.table(), ["1|a", "3|c"]);
    w.import("append", DAY_1, &[]).publishes(&[("added", 1)]);
}

fn a_migration_survives_being_cut(w: &World) {
    w.deliver(DAY_1, &["id,name\n1,a\n"]);
    for steps in [0, 3, 7] {
        let killed = Running::start(
            w.importing("replace", DAY_1, &[]).env("FAILPOINTS", format!("in-migration={steps}*off->return(kill)")),
        )
        .finish();
        assert_eq!(killed.code, None);
    }
    w.import("replace", DAY_1, &[]).publishes(&[("added", 1)]);
}
