//! Random uploads, rewrites, removals, failures, edits and imports end with the table that a simple model predicts.

use crate::support::*;
use std::collections::{BTreeMap, BTreeSet};

on_every_database!(bucket: append_follows_the_model, replace_follows_the_model, keyed_replace_follows_the_model, upsert_follows_the_model);

type Rows = Vec<(u32, String)>;
type Files = BTreeMap<String, Rows>;

fn append_follows_the_model(w: &World) {
    follow(w, "append", &["--on-change", "replace"]);
}

fn replace_follows_the_model(w: &World) {
    follow(w, "replace", &[]);
}

fn keyed_replace_follows_the_model(w: &World) {
    follow(w, "replace", &["--key", "id"]);
}

fn upsert_follows_the_model(w: &World) {
    follow(w, "upsert", &["--key", "id"]);
}

#[derive(Default)]
struct Model {
    bucket: BTreeMap<&'static str, Files>,
    /// What of each drop the table has been given.
    published: BTreeMap<&'static str, Files>,
    live: Option<&'static str>,
    /// Each row with the file that appended it.
    table: Vec<(u32, String, String)>,
    /// Drops whose last import failed.
    unsettled: BTreeSet<&'static str>,
}

impl Model {
    fn notice_loss(&mut self) {
        if self.table.is_empty() {
            (self.published, self.live) = Default::default();
        }
    }

    fn import(&mut self, mode: &str, is_keyed: bool, date: &'static str) {
        let (files, before) = (self.bucket[date].clone(), self.published.get(date).cloned().unwrap_or_default());
        let is_settled = !self.unsettled.remove(date);
        let mut rows: Rows = files.values().flatten().cloned().collect();
        if is_keyed {
            rows = rows.into_iter().collect::<BTreeMap<_, _>>().into_iter().collect();
        }
        match mode {
            "append" => {
                let mut kept =
                    if files.keys().any(|name| !before.contains_key(name)) { Files::new() } else { before.clone() };
                kept.extend(files.clone());
                self.table.retain(|row| row.2.strip_prefix(date).is_none_or(|name| kept.get(name) == before.get(name)));
                for (name, rows) in files.iter().filter(|(name, rows)| before.get(*name) != Some(rows)) {
                    self.table.extend(rows.iter().map(|(id, value)| (*id, value.clone(), format!("{date}{name}"))));
                }
                self.published.insert(date, kept);
                return;
            }
            "replace" if self.live > Some(date) || (self.live == Some(date) && files == before && is_settled) => return,
            "replace" => {
                (self.table, self.live) =
                    (rows.into_iter().map(|(id, value)| (id, value, String::new())).collect(), Some(date))
            }
            _ if is_settled && files.iter().all(|(name, rows)| before.get(name) == Some(rows)) => return,
            _ => {
                let newer = self
                    .published
                    .iter()
                    .filter(|(other, _)| **other > date)
                    .flat_map(|(_, files)| files.values().flatten());
                let theirs: BTreeSet<_> = newer.map(|row| row.0).collect();
                for (id, value) in rows {
                    match self.table.iter_mut().find(|row| row.0 == id) {
                        Some(_) if theirs.contains(&id) => {}
                        Some(row) => row.1 = value,
                        None => self.table.push((id, value, String::new())),
                    }
                }
            }
        }
        self.published.insert(date, files);
    }

    fn rows(&self) -> Vec<String> {
        let mut rows: Vec<_> = self.table.iter().map(|(id, value, _)| format!("{id}|{value}")).collect();
        rows.sort();
        rows
    }
}

fn follow(w: &World, mode: &str, flags: &[&str]) {
    w.sql("CREATE TABLE t (id int, name varchar(20), _part_id bigint)");
    let flags = [flags, &["--allow", "incomplete,shrink,parts", "--retries", "1"]].concat();
    let seed = number_from_environment("MODEL_SEED", 1) * 10 + w.engine as u64;
    let (mut random, mut model) = (fastrand::Rng::with_seed(seed), Model::default());
    for step in 0..number_from_environment("MODEL_STEPS", 90) {
        let date = [DAY_1, DAY_2, DAY_3][random.usize(..=(step as usize / 20).min(2))];
        let name = format!("/part-{}.csv", random.u8(..3));
        let files = model.bucket.entry(date).or_default();
        match random.u8(..20) {
            0..6 => {
                // Each upload is longer than the last, so none is mistaken for it.
                let mut rows: Rows = (0..random.u8(1..7))
                    .map(|_| (random.u32(..8), random.choice(["a", "b", "A"]).unwrap().into()))
                    .collect();
                rows.push((8, format!("step {step}")));
                let lines: String = rows.iter().map(|(id, value)| format!("{id},{value}\n")).collect();
                w.put(&format!("{date}{name}"), format!("id,name\n{lines}{}", "\n".repeat(step as usize * 40)));
                files.insert(name, rows);
            }
            6 | 7 if files.remove(&name).is_some() => w.remove(&format!("{date}{name}")),
            8 | 9 => {
                let id = random.u32(..8);
                w.sql(&format!(
                    "UPDATE t SET name = 'edited' WHERE id = {id}; INSERT INTO t (id, name) VALUES ({}, 'theirs')",
                    100 + step
                ));
                model.table.iter_mut().filter(|row| row.0 == id).for_each(|row| row.1 = "edited".into());
                model.table.push((100 + step as u32, "theirs".into(), String::new()));
            }
            10 if random.bool() => {
                w.sql("DELETE FROM t");
                model.table.clear();
            }
            choice if !files.is_empty() => {
                model.notice_loss();
                w.front().fail(&name, Fault::Refuse(500, "InternalError"), usize::from(choice < 14));
                let mut ran = w.import(mode, date, &flags);
                w.front().heal();
                if ran.code == Some(1) && choice < 14 && mode != "append" {
                    model.unsettled.insert(date);
                } else {
                    ran = if ran.code == Some(1) && choice < 14 { w.import(mode, date, &flags) } else { ran };
                    ran = ran.exits(0);
                    model.import(mode, flags.contains(&"--key"), date);
                }
                assert_eq!(w.table(), model.rows(), "seed {seed}, step {step}, {date}: {}", ran.stdout);
            }
            _ => {}
        }
    }
}
