//! Three workers import without a break while faults rain on them, and a reader checks every state that it sees.
//! `localstack/soak` runs it for long.

use crate::support::relay::Relay;
use crate::support::*;
use fastrand::Rng;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

on_every_database!(bucket: survives_random_faults);

const MODES: [&str; 3] = ["append", "replace", "upsert"];
const PARTS: u64 = 3;
const ROWS: u64 = 1500;
const FAULTS_A_DAY: u64 = 25;
/// The workers' `timeout` is 2 seconds, so some freezes outlast it and some do not.
const LONGEST_FREEZE: Duration = Duration::from_secs(3);
const HANG: Duration = Duration::from_secs(180);

fn date(day: u64) -> String {
    DAY_1.parse::<bucketload::model::DropDate>().unwrap().step(day as i64).to_string()
}

/// Odd rows tell which upload they came from, and even ones never change.
fn upload(w: &World, day: u64, part: u64, version: u64) {
    let row = |id: u64| {
        format!(
            "{},{part},{},{},{}\n",
            part * ROWS + id,
            if id % 2 == 1 { day } else { 0 },
            if id % 2 == 1 { version } else { 0 },
            "x".repeat(60)
        )
    };
    w.put(
        &format!("{}/part-{part}.csv", date(day)),
        "id,part,day,version,filler\n".to_string() + &(0..ROWS).map(row).collect::<String>(),
    );
}

/// For each appended file, or each part of the live drop: its day, number and version. None if the database is down.
fn read_and_check(w: &World, mode: &str) -> Option<Vec<[u64; 3]>> {
    let file = if mode == "append" { "_part_id" } else { "part" };
    let query = format!(
        "SELECT max(day), max(part), max(version), count(*), count(DISTINCT id), sum(day), sum(version) FROM t_{mode} GROUP BY {file}"
    );
    let mut files = Vec::new();
    for record in w.try_records(&query).ok()? {
        let numbers: Vec<u64> = record.into_iter().map(|number| number.unwrap().parse().unwrap()).collect();
        assert_eq!(
            numbers[3..],
            [ROWS, ROWS, numbers[0] * ROWS / 2, numbers[2] * ROWS / 2],
            "{mode}: a part is not whole: {numbers:?}"
        );
        files.push([numbers[0], numbers[1], numbers[2]]);
    }
    files.sort();
    assert!(files.windows(2).all(|pair| pair[0][..2] != pair[1][..2]), "{mode}: a part is there twice: {files:?}");
    assert!(
        mode == "append"
            || files.is_empty()
            || (files.len() as u64 == PARTS && files.iter().all(|file| file[0] == files[0][0])),
        "{mode}: {files:?}"
    );
    Some(files)
}

struct Worker {
    running: Running,
    started: Instant,
    frozen_until: Option<Instant>,
}

fn survives_random_faults(w: &World) {
    for mode in MODES {
        w.sql(&format!("CREATE TABLE t_{mode} (id int, part int, day int, version int, filler text, _part_id bigint)"));
    }
    let relay = (w.engine != Engine::Sqlite).then(|| Relay::start(&w.url));
    let start = |mode: &str, dates: &str| {
        let (source, table) = (w.source("{date}/"), format!("t_{mode}"));
        let flags = [
            "--timeout",
            "2s",
            "--checkpoint",
            "64KiB",
            "--to",
            relay.as_ref().map_or(&w.url, |relay| &relay.url),
            "--ready",
            "marker:_SUCCESS",
        ];
        let key: &[&str] = if mode == "upsert" { &["--key", "id"] } else { &[] };
        Running::start(&mut w.command(
            &[&["import", &source, "--table", &table, "--mode", mode, "--date", dates], &flags[..], key].concat(),
        ))
    };
    let (today, is_over, workers) = (AtomicU64::new(0), AtomicBool::new(false), Mutex::new(Vec::<Worker>::new()));
    let (mut versions, mut struck) = (BTreeMap::new(), BTreeMap::<&str, u64>::new());
    let (faults, mut random) =
        (number_from_environment("SOAK_FAULTS", 50), Rng::with_seed(number_from_environment("SOAK_SEED", 1)));

    let (runs, states) = std::thread::scope(|threads| {
        let supervisor = threads.spawn(|| {
            let mut runs = 0;
            while !is_over.load(SeqCst) {
                let mut workers = workers.lock().unwrap();
                for worker in workers.extract_if(.., |worker| worker.running.has_ended()) {
                    let ran = worker.running.finish().never_says("panicked").never_says("fault in bucketload");
                    assert!(matches!(ran.code, None | Some(0 | 1 | 3)), "{ran:?}");
                }
                for worker in workers.iter_mut() {
                    assert!(worker.started.elapsed() < HANG, "it hangs: {}", worker.running.log());
                    worker
                        .frozen_until
                        .take_if(|until| *until < Instant::now())
                        .inspect(|_| worker.running.signal(libc::SIGCONT));
                }
                while workers.len() < 3 {
                    // Two in a row take the same table, so that workers meet.
                    let (mode, day) = (MODES[runs / 2 % 3], today.load(SeqCst));
                    workers.push(Worker {
                        running: start(mode, &format!("{}..{}", date(day.saturating_sub(1)), date(day))),
                        started: Instant::now(),
                        frozen_until: None,
                    });
                    runs += 1;
                }
                drop(workers);
                std::thread::sleep(Duration::from_millis(10));
            }
            runs
        });
        let reader = threads.spawn(|| {
            let mut states = std::collections::BTreeSet::new();
            while !is_over.load(SeqCst) {
                states.extend(MODES.map(|mode| (mode, read_and_check(w, mode))));
                std::thread::sleep(Duration::from_millis(100));
            }
            states.len()
        });
        let striking = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            for fault in (0..faults).take_while(|_| !supervisor.is_finished() && !reader.is_finished()) {
                let day = 1 + fault / FAULTS_A_DAY;
                let mut put = |part| {
                    upload(w, day, part, fault);
                    versions.insert([day, part], fault);
                };
                // Every step brings new work, or most faults would strike idle workers.
                if today.swap(day, SeqCst) < day {
                    (0..PARTS).for_each(put)
                } else if fault % 3 == 0 {
                    put(random.u64(..PARTS))
                }
                w.put(&format!("{}/_SUCCESS", date(day)), "");
                std::thread::sleep(Duration::from_millis(random.u64(20..200)));
                *struck.entry(strike(w, relay.as_ref(), &workers, &mut random)).or_default() += 1;
            }
        }));
        is_over.store(true, SeqCst);
        striking.unwrap();
        (supervisor.join().unwrap(), reader.join().unwrap())
    });

    workers.lock().unwrap().clear();
    w.front().heal();
    let last = today.load(SeqCst);
    for mode in MODES {
        start(mode, &format!("{}..{}", date(1), date(last))).finish().exits(0);
        let expected = versions
            .iter()
            .filter(|([day, _], _)| mode == "append" || *day == last)
            .map(|([day, part], version)| [*day, *part, *version]);
        assert_eq!(read_and_check(w, mode), Some(expected.collect()), "{mode}");
    }
    assert_eq!(w.count("bucketload_staging WHERE kind <> 2"), 0);
    println!("{}: {faults} faults, {runs} runs, {states} different states seen; {struck:?}", w.engine.name());
}

fn strike(w: &World, relay: Option<&Relay>, workers: &Mutex<Vec<Worker>>, random: &mut Rng) -> &'static str {
    let on_a_worker = |random: &mut Rng, signal, frozen_for| {
        if let Some(worker) = workers
            .lock()
            .unwrap()
            .get_mut(random.usize(..3))
            .and_then(|worker| (!worker.running.has_ended()).then_some(worker))
        {
            worker.running.signal(signal);
            worker.frozen_until = Some(Instant::now() + frozen_for);
        }
    };
    let bucket = |fault, name| {
        w.front().fail("", fault, 1);
        name
    };
    match (random.u8(..100), relay) {
        (0..1, Some(_)) => {
            let crash = std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/localstack/crash"))
                .arg(w.engine.name())
                .status();
            assert!(crash.unwrap().success());
            "database crash"
        }
        (1..12, Some(relay)) => {
            relay.cut();
            "connections cut"
        }
        (12..14, Some(relay)) => {
            relay.silence();
            "connections stalled"
        }
        (0..30, _) => {
            on_a_worker(random, libc::SIGKILL, Duration::ZERO);
            "kill"
        }
        (30..38, _) => {
            let frozen_for = LONGEST_FREEZE.mul_f64(random.f64().powi(2));
            on_a_worker(random, libc::SIGSTOP, frozen_for);
            "freeze"
        }
        (38..44, _) => {
            on_a_worker(random, libc::SIGTERM, Duration::ZERO);
            "SIGTERM"
        }
        (44..56, _) => bucket(Fault::Refuse(500, "InternalError"), "500"),
        (56..68, _) => bucket(Fault::Refuse(503, "SlowDown"), "503"),
        (68..78, _) => bucket(Fault::Refuse(400, "ExpiredToken"), "expired credentials"),
        (choice, _) => {
            let (bytes, stalls) = (random.usize(..100_000), choice >= 96);
            w.front().fail(".csv", if stalls { Fault::Stall(bytes) } else { Fault::Cut(bytes) }, 1);
            if stalls { "download stalled" } else { "download cut" }
        }
    }
}
