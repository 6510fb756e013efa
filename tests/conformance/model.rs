//! Random histories keep the promises of the manual. Each row says which upload it came from, so the checks compare the
//! table with the files and need no account of how an import is planned.

use super::identity::configure;
use crate::support::*;
use std::collections::{BTreeMap, BTreeSet};

on_every_database!(bucket: append_keeps_its_promises, replace_keeps_its_promises, keyed_replace_keeps_its_promises, upsert_keeps_its_promises);
on_every_database!(local: renames_and_moves_never_double_or_lose_a_row);

const DATES: [&str; 3] = [DAY_1, DAY_2, DAY_3];

/// An id, and a name that starts with the key of its file and the number of the upload.
type Row = (u32, String);
type Files = BTreeMap<String, Vec<Row>>;

fn seeded(w: &World) -> (u64, fastrand::Rng) {
    let seed = number_from_environment("MODEL_SEED", 1) * 10 + w.engine as u64;
    (seed, fastrand::Rng::with_seed(seed))
}

fn sorted(rows: impl IntoIterator<Item = Row>) -> Vec<Row> {
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort();
    rows
}

fn read(w: &World, table: &str) -> Vec<Row> {
    let rows = w.rows(&format!("SELECT id, name FROM {table}"));
    sorted(rows.iter().map(|row| row.split_once('|').map(|(id, name)| (id.parse().unwrap(), name.into())).unwrap()))
}

fn csv(rows: &[Row]) -> String {
    "id,name\n".to_string() + &rows.iter().map(|(id, name)| format!("{id},{name}\n")).collect::<String>()
}

/// One import, with all that can be seen of it from outside.
struct Observed<'a> {
    date: &'a str,
    outcome: &'a str,
    files: &'a Files,
    before: &'a [Row],
    after: &'a [Row],
    /// For each date, its files when it was last reported as published. Emptying the table clears it.
    published: &'a BTreeMap<&'a str, Files>,
}

impl Observed<'_> {
    fn is_done(&self) -> bool {
        matches!(self.outcome, "published" | "unchanged")
    }

    fn file_rows(&self) -> impl Iterator<Item = Row> {
        self.files.values().flatten().cloned()
    }

    fn last_of_each_key(&self) -> BTreeMap<u32, String> {
        self.file_rows().collect()
    }
}

fn starting(rows: &[Row], start: &str, is_wanted: bool) -> Vec<Row> {
    rows.iter().filter(|row| row.1.starts_with(start) == is_wanted).cloned().collect()
}

fn append_keeps_its_promises(w: &World) {
    follow(w, "append", &["--on-change", "replace"], |seen| {
        assert_eq!(starting(seen.after, seen.date, false), starting(seen.before, seen.date, false));
        for (key, rows) in seen.files {
            let (before, after) = (starting(seen.before, key, true), starting(seen.after, key, true));
            assert!(after == sorted(rows.clone()) || (!seen.is_done() && after == before), "{key}: {after:?}");
        }
        assert!(seen.after.iter().all(|row| seen.before.contains(row) || seen.file_rows().any(|new| new == *row)));
    });
}

fn check_replace(seen: &Observed, expected: Vec<Row>) {
    let latest = seen.published.keys().next_back().copied().unwrap_or_default();
    match seen.outcome {
        "published" => assert!(seen.after == expected && latest <= seen.date),
        "unchanged" => {
            assert!(seen.after == seen.before && latest == seen.date && seen.published[latest] == *seen.files)
        }
        "superseded" => assert!(seen.after == seen.before && latest > seen.date),
        _ => assert_eq!(seen.after, seen.before),
    }
}

fn replace_keeps_its_promises(w: &World) {
    follow(w, "replace", &[], |seen| check_replace(seen, sorted(seen.file_rows())));
}

fn keyed_replace_keeps_its_promises(w: &World) {
    follow(w, "replace", &["--key", "id"], |seen| check_replace(seen, sorted(seen.last_of_each_key())));
}

fn upsert_keeps_its_promises(w: &World) {
    follow(w, "upsert", &["--key", "id"], |seen| {
        if seen.outcome != "published" {
            let was_given = |(key, rows)| seen.published.get(seen.date).and_then(|files| files.get(key)) == Some(rows);
            assert!(seen.after == seen.before && (!seen.is_done() || seen.files.iter().all(was_given)));
            return;
        }
        let (before, after): (BTreeMap<_, _>, BTreeMap<_, _>) =
            (seen.before.iter().cloned().collect(), seen.after.iter().cloned().collect());
        let later = seen.published.iter().filter(|(date, _)| **date > seen.date);
        let later: BTreeSet<_> = later.flat_map(|(_, files)| files.values().flatten().map(|row| row.0)).collect();
        let own = seen.last_of_each_key();
        assert_eq!(after.len(), seen.after.len(), "a key is there twice");
        for id in before.keys().chain(own.keys()).chain(after.keys()) {
            let newest = if later.contains(id) { before.get(id) } else { own.get(id).or(before.get(id)) };
            assert_eq!(after.get(id), newest, "key {id}");
        }
    });
}

/// Uploads, rewrites and removes files, edits and empties the table, and imports through failing downloads.
fn follow(w: &World, mode: &str, flags: &[&str], check: impl Fn(&Observed)) {
    w.sql("CREATE TABLE t (id int, name varchar(60), _part_id bigint)");
    let flags = [flags, &["--allow", "incomplete,shrink,parts", "--retries", "1"]].concat();
    let ((seed, mut random), mut bucket, mut published) = (seeded(w), BTreeMap::<_, Files>::new(), BTreeMap::new());
    let mut done = 0;
    for step in 0..number_from_environment("MODEL_STEPS", 90) {
        let date = DATES[random.usize(..=(step as usize / 20).min(2))];
        let (key, files) = (format!("{date}/part-{}.csv", random.u8(..3)), bucket.entry(date).or_default());
        match random.u8(..20) {
            0..6 => {
                let row = |_| (random.u32(..8), format!("{key} {step} {}", random.choice(["a", "b", "A"]).unwrap()));
                let rows: Vec<_> = (0..1 + step % 6).map(row).collect();
                w.put(&key, csv(&rows));
                files.insert(key, rows);
            }
            6 | 7 if files.remove(&key).is_some() => w.remove(&key),
            8 | 9 => {
                w.sql(&format!("INSERT INTO t (id, name) VALUES ({}, 'theirs')", 100 + step));
                if mode != "append" {
                    w.sql(&format!("UPDATE t SET name = 'edited' WHERE id = {}", random.u32(..8)));
                }
            }
            10 if random.bool() && !files.is_empty() => {
                w.sql("DELETE FROM t");
                published.clear();
                w.import(mode, date, &[&flags[..], &["--reload"]].concat()).is("published");
                published.insert(date, files.clone());
            }
            choice if !files.is_empty() => {
                w.front().fail(&key, Fault::Refuse(500, "InternalError"), usize::from(choice < 14));
                let (before, ran) = (read(w, "t"), w.import(mode, date, &flags));
                w.front().heal();
                let outcome = ran.json()["outcome"].as_str().unwrap().to_string();
                println!("seed {seed}, step {step}, {date}: {outcome}");
                assert!(ran.code == Some(0) || (choice < 14 && ran.code == Some(1)), "{ran:?}");
                check(&Observed {
                    date,
                    outcome: &outcome,
                    files,
                    before: &before,
                    after: &read(w, "t"),
                    published: &published,
                });
                if outcome == "published" {
                    published.insert(date, files.clone());
                    done += 1;
                }
            }
            _ => {}
        }
    }
    assert!(done > 3);
}

/// Two feeds append to one table, while their jobs, their folders and the table change names. A person answers each
/// hold truthfully.
fn renames_and_moves_never_double_or_lose_a_row(first: &World) {
    let (seed, mut random) = seeded(first);
    for (w, part_id) in [(first, ", _part_id bigint"), (&World::local(first.engine), "")] {
        w.sql(&format!("CREATE TABLE t0 (id int, name varchar(60){part_id})"));
        let rows_of = |feed: usize, date: &str, part: u32| vec![(part, format!("{feed} {date} {part}")); 2];
        let deliver = |feed: usize, folder: u64| {
            for date in DATES {
                let parts = [0, 1].map(|part| csv(&rows_of(feed, date, part)));
                w.deliver(&format!("feed{feed}-{folder}/{date}"), &parts.each_ref().map(String::as_str));
            }
        };
        (0..2).for_each(|feed| deliver(feed, 0));
        let (mut table, mut folders, mut names) = ("t0".to_string(), [vec![0], vec![0]], [0, 0]);
        let mut imported = BTreeSet::new();
        for step in 1..=number_from_environment("MODEL_STEPS", 90) / 2 {
            let (feed, date) = (random.usize(..2), DATES[random.usize(..=(step as usize / 12).min(2))]);
            match random.u8(..10) {
                0 => {
                    let old = std::mem::replace(&mut table, format!("t{step}"));
                    w.sql(&format!("ALTER TABLE {old} RENAME TO {table}"));
                }
                1 => {
                    deliver(feed, step);
                    folders[feed].push(step);
                }
                2 => names[feed] = step,
                choice => {
                    let folder = if choice == 3 { random.choice(&folders[feed]) } else { folders[feed].last() };
                    let (source, job) =
                        (format!("feed{feed}-{}/{{date}}/", folder.unwrap()), format!("job{feed}-{}", names[feed]));
                    configure(w, &[(&job, &source, &format!("table = '{table}'\nmode = 'append'"))]);
                    let source = w.source(&source);
                    let by_flags = [&source, "--table", &table, "--mode", "append"];
                    let job = if choice == 4 { &by_flags[..] } else { &["--job", &job] };
                    let mut answers = Vec::<String>::new();
                    loop {
                        let flags: Vec<_> = answers.iter().map(String::as_str).collect();
                        let ran = w.run(&[&["import", "--json", "--date", date], job, &flags].concat());
                        println!("seed {seed}, step {step}: {job:?} {date} {flags:?}: {}", ran.json()["outcome"]);
                        let report = &ran.json()["drops"][0];
                        let old_name = report["message"].as_str().unwrap().split("--renamed-from ").nth(1);
                        match (report["holds"][0].as_str(), old_name.and_then(|rest| rest.split(". ").next())) {
                            (Some("moved"), _) if answers.len() < 4 => {
                                answers.extend(["--allow".into(), "moved".into()])
                            }
                            (Some("table"), Some(old)) if answers.is_empty() => {
                                answers.extend(["--renamed-from".into(), old.into()])
                            }
                            _ => break drop(ran.exits(0)),
                        }
                    }
                    imported.insert((feed, date));
                    let expected =
                        imported.iter().flat_map(|(feed, date)| (0..2).flat_map(|part| rows_of(*feed, date, part)));
                    assert_eq!(read(w, &table), sorted(expected));
                }
            }
        }
    }
}
