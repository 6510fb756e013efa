"""Times bucketload and its peers in turn, checks that their tables agree, and prints a Markdown table."""

import argparse
import os
import statistics
import sys
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import chart
import growth
import quick
from rig import ENDPOINT, HERE, INDEXES, SCRATCH, Database, Timing, bucketload, relay, timed, upload, warm
from workloads import GROUPS, Workload

# These take long enough for one run to tell.
SLOW_PEERS = {"sling", "dlt", "pgloader"}
OURS = ["workload", "seconds", "CPU s", "servers' CPU s", "MB"]
HEADINGS = [*OURS, "fastest peer", "its seconds", "its MB", "ratio", "others"]


def floor(workload: Workload, database: Database) -> Timing:
    """The database's own time for bytes that are ready: COPY or LOAD DATA, on as many connections as we may use."""
    parts = sorted(upload(workload.kind).glob("part-*"))
    halves = [half for half in (parts[::2], parts[1::2]) if half]
    if workload.engine == "mysql":
        load = """LOAD DATA LOCAL INFILE '{}' INTO TABLE orders CHARACTER SET utf8mb4
                  FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"' ESCAPED BY '' IGNORE 1 LINES;"""
        timing = timed(*(database.client("".join(load.format(part) for part in half)) for half in halves))
        database.sql("UPDATE orders SET note = NULL WHERE note = ''")
        return timing
    database.fill(workload.kind)
    if workload.engine == "sqlite":
        return sqlite_floor(database)
    files = [SCRATCH / f"ready-{index}" for index in range(len(halves))]
    for index, file in enumerate(files):
        database.sql(rf"\copy (SELECT * FROM orders WHERE order_id % {len(files)} = {index}) TO {file} (FORMAT binary)")
    database.sql("TRUNCATE orders")
    database.settle()
    return timed(*(database.client(rf"\copy orders FROM {file} (FORMAT binary)") for file in files))


def sqlite_floor(database: Database) -> Timing:
    """Copies the table's rows in again from a second file. The WHERE keeps SQLite from copying them as raw records."""
    ready = database.file.with_suffix(".db-ready")
    database.sql(f"VACUUM INTO '{ready}'; DELETE FROM orders; VACUUM")
    database.settle()
    copy = f"PRAGMA synchronous = FULL; ATTACH '{ready}' AS r; INSERT INTO orders SELECT * FROM r.orders WHERE 1"
    program = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])"
    return timed([sys.executable, "-c", program, str(database.file), copy])


def run(workload: Workload, side: str) -> tuple[Timing, Database]:
    upload(workload.kind)
    database = Database(workload.engine)
    if workload.columns:
        database.create(workload.columns)
    if workload.holds:
        database.fill(workload.holds)
    if workload.indexed:
        database.sql(INDEXES)
    database.settle()
    warm(workload.kind)
    with ExitStack() as relays:
        url, delay = database.url, workload.database_delay
        url = relays.enter_context(relay(url, delay)) if delay else url
        endpoint = relays.enter_context(relay(ENDPOINT, workload.bucket_delay)) if workload.bucket_delay else ENDPOINT
        relays.enter_context(mock.patch.dict(os.environ, AWS_ENDPOINT_URL=endpoint))
        if side == "floor":
            return floor(workload, database), database
        if side != "bucketload":
            return timed([sys.executable, str(HERE / "peers.py"), side, workload.kind, url, workload.mode]), database
        if workload.through_watch:
            return quick.through_watch(workload, url), database
        return timed(bucketload(workload.kind, url, workload.mode, *workload.flags)), database


def check(workload: Workload, side: str, database: Database, digests: dict[str, str]) -> None:
    # Two peers spell some values their own way, or make their own table, so only their totals can be compared.
    totals = "SELECT count(*), sum(order_id), sum(quantity), sum(length(customer_name)) FROM {}orders"
    found = {}
    if workload.name == "csv-pg":
        found["totals"] = database.sql(totals.format("dlt." if side == "dlt" else ""))
    if side not in ("dlt", "sling"):
        found["rows"] = database.digest()
    for what, digest in found.items():
        if digests.setdefault(what, digest) != digest:
            raise SystemExit(f"{workload.name}: the {what} from {side} differ: {digest}, not {digests[what]}")


def measure(workload: Workload, runs: int) -> dict[str, Timing]:
    timings: dict[str, list[Timing]] = {side: [] for side in ("bucketload", *workload.peers)}
    digests: dict[str, str] = {}
    for number in range(runs):
        for side, all_runs in timings.items():
            if number == 0 or side not in SLOW_PEERS:
                timing, database = run(workload, side)
                all_runs.append(timing)
                if number == 0 and workload.peers:
                    check(workload, side, database, digests)
    return {
        side: Timing(
            statistics.median(timing.seconds for timing in all_runs),
            statistics.median(timing.cpu_seconds for timing in all_runs),
            max(timing.megabytes for timing in all_runs),
            statistics.median(timing.server_seconds for timing in all_runs),
        )
        for side, all_runs in timings.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument("names", nargs="*", default=["peers"], help="peers, wide, scale, growth, quick, or workloads")
    parser.add_argument("--runs", type=int, default=3, help="runs of each side; the slow peers get one")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the ratios in")
    arguments = parser.parse_args()
    os.environ.update(BENCH_SEED=arguments.seed, BENCH_FILES=f"{os.environ['BENCH_DATA']}/{arguments.seed}")
    by_name = GROUPS | {workload.name: [workload] for group in GROUPS.values() for workload in group}
    if unknown := set(arguments.names) - set(by_name) - {"growth", "quick"}:
        parser.error(f"there is no {', '.join(unknown)}; choose from growth, quick, {', '.join(by_name)}")

    workloads = [workload for name in arguments.names for workload in by_name.get(name, [])]
    if workloads:
        print(f"| {' | '.join(HEADINGS)} |")
        print("| --- | --: | --: | --: | --: | --- | --: | --: | --: | --- |")
    ratios = []
    for workload in workloads:
        timings = measure(workload, arguments.runs)
        ours = timings.pop("bucketload")
        cells = [workload.name, f"{ours.seconds:.2f}", f"{ours.cpu_seconds:.2f}"]
        cells += [f"{ours.server_seconds:.2f}", f"{ours.megabytes:.0f}"]
        if peers := [side for side in timings if side != "floor"]:
            fastest = min(peers, key=lambda side: timings[side].seconds)
            best = timings.pop(fastest)
            ratios.append((workload.name, best.seconds / ours.seconds))
            cells += [fastest, f"{best.seconds:.2f}", f"{best.megabytes:.0f}", f"{ratios[-1][1]:.2f}"]
            cells += [", ".join(f"{side} {t.seconds:.2f}" for side, t in timings.items())]
        print(f"| {' | '.join(cells + [''] * (len(HEADINGS) - len(cells)))} |", flush=True)
    if arguments.chart:
        arguments.chart.write_text(chart.draw(ratios))
    if "growth" in arguments.names:
        growth.main(arguments.runs)
    if "quick" in arguments.names:
        quick.main()


if __name__ == "__main__":
    main()
