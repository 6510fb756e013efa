//! Each case is a job, a listing and a ledger, with the plan that they must give.

use super::*;
use crate::config::{OnChange, Settings};
use crate::db::{Table, TableName};
use crate::ledger::{DropRecord, TableRecord};
use crate::model::{Column, ColumnType, DropState, Mode, PART_ID};
use std::time::Duration;

struct Case {
    settings: Settings,
    listing: Listing,
    snapshot: LedgerSnapshot,
    allowed: Vec<Hold>,
    reload: bool,
    unattended: bool,
    shard: Option<Shard>,
    failed: FailedParts,
}

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// `files` are written as a name and a one-digit version, such as `a1 b2`. The drop has a marker, and a table with a
/// `_part_id`.
fn case(mode: Mode, files: &str) -> Case {
    let object = |file: &str| Object {
        version: Some(file[1..].into()),
        modified: NOW,
        ..Object::new(file[..1].into(), file[..1].into())
    };
    let evidence = if files.is_empty() { Evidence::None } else { Evidence::Marker { modified: NOW } };
    let name = TableName { schema: None, name: "t".into() };
    let columns = vec![Column::new(PART_ID, ColumnType::BIGINT)];
    let table = Table { name: name.clone(), columns, primary_key: Vec::new(), is_ours: true, locator: Vec::new() };
    Case {
        settings: Settings {
            source: Some("s3://drops/{date}/".into()),
            table: Some("t".into()),
            mode: Some(mode),
            ..Settings::default()
        },
        listing: Listing::new(files.split_whitespace().map(object).collect(), evidence),
        snapshot: LedgerSnapshot {
            name,
            table: Some(table),
            table_record: TableRecord::default(),
            drop: DropRecord { id: 1, date: "2027-01-02".into(), ..DropRecord::default() },
            namespace: 0,
            is_recorded: true,
            is_outdated: false,
            parts: HashMap::new(),
            other_extracts: Vec::new(),
            live: None,
            last: None,
            other_job: None,
        },
        allowed: Vec::new(),
        reload: false,
        unattended: false,
        shard: None,
        failed: FailedParts::new(),
    }
}

impl Case {
    fn with(mut self, change: impl FnOnce(&mut Case)) -> Case {
        change(&mut self);
        self
    }

    /// Records parts in the ledger.
    fn parts(mut self, state: PartState, files: &str) -> Case {
        for file in files.split_whitespace() {
            let (url, version, is_live) = (file[..1].to_string(), file[1..].to_string(), state == PartState::Published);
            let part = Part {
                id: crate::ledger::parts::id(0, &url),
                drop_id: 1,
                ordinal: self.snapshot.parts.len() as u64,
                name: url.clone(),
                live_version: is_live.then(|| version.clone()),
                rows_live: is_live.into(),
                tag: is_live.then_some(7),
                modified_at: NOW,
                url,
                version,
                state,
                ..Part::default()
            };
            self.snapshot.parts.insert(part.id, part.into());
        }
        self
    }

    /// Records that the drop was published with these files.
    fn published(self, files: &str) -> Case {
        self.parts(PartState::Published, files).with(|this| {
            let drop = &mut this.snapshot.drop;
            (drop.state, drop.is_live) = (DropState::Published, true);
            drop.published_fingerprint = Some(case(Mode::Replace, files).listing.fingerprint());
        })
    }

    /// Makes another date's drop the live one.
    fn live(self, date: &str) -> Case {
        self.with(|case| {
            case.snapshot.drop.is_live = false;
            case.snapshot.live = Some(DropRecord { date: date.into(), ..DropRecord::default() });
        })
    }

    /// The plan in a few words.
    fn plan(self) -> String {
        let input = PlanInput {
            job: &Job::new(None, self.settings, "".as_ref()).unwrap(),
            listing: &self.listing,
            snapshot: &self.snapshot,
            settings: 0,
            allowed: self.allowed,
            reload: self.reload,
            unattended: self.unattended,
            shard: self.shard,
            observation: Observation { unchanged_for: Duration::ZERO, is_new: false, fingerprint: 0 },
            now: NOW,
            failed: &self.failed,
        };
        let work = match input.plan() {
            Plan::Absent => return "absent".into(),
            Plan::Unchanged => return "unchanged".into(),
            Plan::Superseded(date) => return format!("superseded by {date}"),
            Plan::Withdrawn(date) => return format!("withdrawn for {date}"),
            Plan::Held(holds, _) => return format!("held {holds:?}"),
            Plan::StillHeldOrFailed => return "as before".into(),
            Plan::Work(work) => work,
        };
        let verb = |task: &Task| if task.replaces { "reload" } else { "load" };
        let tasks = work.tasks.iter().map(|task| format!("{} {}", verb(task), task.part.name));
        let forgotten = work.to_delete.iter().map(|part| format!("forget {}", part.name));
        let retired = work.retire.iter().map(|part| format!("retire {}", part.name));
        let gate = if work.gate.is_open() { "open" } else { "closed" };
        tasks.chain(forgotten).chain(retired).chain([gate.into()]).collect::<Vec<_>>().join(", ")
    }
}

fn check(cases: impl IntoIterator<Item = (&'static str, Case, &'static str)>) {
    for (what, case, expected) in cases {
        assert_eq!(case.plan(), expected, "{what}");
    }
}

#[test]
#[rustfmt::skip]
fn every_mode_loads_only_what_is_left() {
    use PartState::*;
    for mode in [Mode::Append, Mode::Replace, Mode::Upsert] {
        let drop = |files| case(mode, files);
        let watched = |case: &mut Case| case.unattended = true;
        check([
            ("no files", drop(""), "absent"),
            ("new files", drop("a1 b1"), "load a, load b, open"),
            ("a published drop", drop("a1").published("a1"), "unchanged"),
            ("a published drop whose files have expired", drop("").published("a1"), "unchanged"),
            ("files that vanished before they were loaded", drop("").parts(Pending, "a1"), "forget a, closed"),
            ("a part whose worker died", drop("a1").parts(Loading, "a1"), "load a, open"),
            ("a failed part, for a person", drop("a1").parts(Failed, "a1"), "load a, open"),
            ("a failed part, for a watcher", drop("a1").parts(Failed, "a1").with(watched), "open"),
            ("a new version of it, for a watcher", drop("a2").parts(Failed, "a1").with(watched), "load a, open"),
            ("a part that has failed in this run",
                drop("a1 b1").parts(Failed, "a1").with(|case| case.failed = [(crate::ledger::parts::id(0, "a"), "1".into())].into()),
                "load b, open"),
            ("the second of two shards", drop("a1 b1 c1").with(|case| case.shard = "1/2".parse().ok()), "load b, open"),
            ("a listing that is still growing",
                drop("a1").parts(Pending, "b1").with(|case| (case.listing.evidence, case.allowed) = (Evidence::Partial, vec![Hold::Incomplete])),
                "load a, closed"),
        ]);
    }
}

#[test]
#[rustfmt::skip]
fn replace_and_upsert_stage_the_whole_drop() {
    use PartState::*;
    let (replace, upsert) = (|files| case(Mode::Replace, files), |files| case(Mode::Upsert, files));
    let allow = |hold| move |case: &mut Case| case.allowed.push(hold);
    let unmarked = |case: &mut Case| case.listing.evidence = Evidence::None;
    let held_for_a_watcher = |case: &mut Case| (case.snapshot.drop.state, case.unattended) = (DropState::Held, true);
    check([
        ("a half-staged drop", replace("a1 b1").parts(Staged, "a1"), "load b, open"),
        ("a staged part that was rewritten", replace("a2 b1").parts(Staged, "a1 b1"), "load a, open"),
        ("a staged part that was removed", replace("a1").parts(Staged, "a1 b1"), "forget b, open"),
        ("--reload", replace("a1").parts(Staged, "a1").with(|case| case.reload = true), "load a, open"),
        ("no marker", replace("a1").with(unmarked), "load a, closed"),
        ("no marker, allowed", replace("a1").with(unmarked).with(allow(Hold::Incomplete)), "load a, open"),
        ("--reload for a shard with no parts", replace("a1").published("a1").with(|case| (case.reload, case.shard) = (true, "1/2".parse().ok())), "unchanged"),
        ("one corrected part", replace("a2 b1").published("a1 b1"), "load a, load b, open"),
        ("a part lost after the publish", replace("a1").published("a1 b1"), "held [Parts]"),
        ("the same, allowed", replace("a1").published("a1 b1").with(allow(Hold::Parts)), "load a, forget b, open"),
        ("the same under upsert", upsert("a1").published("a1 b1"), "unchanged"),
        ("an older drop", replace("a1").live("2027-01-03"), "superseded by 2027-01-03"),
        ("the same, allowed", replace("a1").live("2027-01-03").with(allow(Hold::Older)), "load a, open"),
        ("the same under upsert", upsert("a1").live("2027-01-03"), "load a, open"),
        ("a drop that a person went back from", replace("a1").published("a1").live("2027-01-01"), "withdrawn for 2027-01-01"),
        ("the same, corrected", replace("a2").published("a1").live("2027-01-01"), "load a, open"),
        ("a held drop, for a watcher", replace("a1").parts(Staged, "a1").with(held_for_a_watcher), "as before"),
        ("the same with a new part", replace("a1 b1").parts(Staged, "a1").with(held_for_a_watcher), "load b, open"),
    ]);
}

#[test]
#[rustfmt::skip]
fn append_never_plans_to_double_a_row() {
    let append = |files| case(Mode::Append, files);
    let on_change = |policy| move |case: &mut Case| case.settings.on_change = Some(policy);
    let undated = |case: &mut Case| case.settings.source = Some("s3://drops/".into());
    let untagged = |case: &mut Case| case.snapshot.table.as_mut().unwrap().columns.clear();
    let waits_for_parts = |case: &mut Case| case.settings.ready = Some(Ready::Parts(2));
    check([
        ("a further part", append("a1 b1").published("a1"), "load b, open"),
        ("no marker", append("a1").with(|case| case.listing.evidence = Evidence::None), "load a, open"),
        ("a stated gate that is closed", append("a1").with(waits_for_parts), "closed"),
        ("a corrected part", append("a2 b1").published("a1 b1"), "reload a, open"),
        ("the same without _part_id", append("a2").published("a1").with(untagged), "held []"),
        ("the same in an undated folder", append("a2").published("a1").with(undated), "held []"),
        ("the same with on_change = add", append("a2").published("a1").with(undated).with(on_change(OnChange::Add)), "load a, open"),
        ("--reload", append("a1").published("a1").with(|case| case.reload = true), "reload a, open"),
        ("a correction, for one shard", append("a2 b2 c1").published("a1 b1").with(|case| case.shard = "1/2".parse().ok()), "reload a, reload b, load c, open"),
        ("a correction of which a part has failed in this run",
            append("a2 b2").published("a1 b1").with(|case| case.failed = [(crate::ledger::parts::id(0, "a"), "2".into())].into()), "open"),
        ("a part that expired", append("a1").published("a1 b1"), "unchanged"),
        ("an export that was run again", append("c1").published("a1"), "held []"),
        ("the same with on_change = replace", append("c1").published("a1").with(on_change(OnChange::Replace)), "load c, retire a, open"),
    ]);
}
