"""What should stay instant, what an idle watcher costs, and how a fleet scales."""

import datetime
import json
import os
import re
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rig import (
    BINARY,
    DATE,
    ENDPOINT,
    ORDERS,
    SCRATCH,
    Database,
    Timing,
    bucketload,
    busy_seconds,
    put,
    relay,
    timed,
    upload,
)
from workloads import Workload

IDLE_SECONDS = 120


def job(name: str, kind: str, mode: str, start: str) -> str:
    source = f"s3://bench/{kind}/{{date}}/"
    return f'[jobs.{name}]\nsource = "{source}"\ntable = "{name}"\nmode = "{mode}"\nstart = "{start}"\n'


@contextmanager
def watching(url: str, jobs: str, publishes: int) -> Iterator[tuple[int, str]]:
    """A watcher's process id and address, once it has published so many drops."""
    (SCRATCH / "bench.toml").write_text(jobs)
    command = [BINARY, "watch", "--config", str(SCRATCH / "bench.toml"), "--to", url, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            address = re.findall(r"http://\S+", process.stderr.readline())[0]
            while publishes:
                line = process.stderr.readline()
                assert line and "WARN" not in line and "ERROR" not in line, line
                publishes -= "published in" in line
            yield process.pid, address
        finally:
            process.terminate()


def usage(pid: int, memory: str) -> tuple[float, float]:
    """CPU seconds so far, and megabytes."""
    ticks = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    kilobytes = re.findall(rf"{memory}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(kilobytes) / 1024


def through_watch(workload: Workload, url: str) -> Timing:
    start, busy = time.perf_counter(), busy_seconds()
    with watching(url, job("orders", workload.kind, workload.mode, DATE), 1) as (pid, _):
        own, megabytes = usage(pid, "VmHWM")
        return Timing(time.perf_counter() - start, own, megabytes, busy_seconds() - busy - own)


def report(what: str, measure: Callable[[], float]) -> None:
    print(f"| {what} | {statistics.median(measure() for _ in range(5)) * 1000:.0f} ms |", flush=True)


def fresh(engine: str) -> Database:
    database = Database(engine)
    database.create(ORDERS)
    return database


def fetch(url: str) -> float:
    start = time.perf_counter()
    urllib.request.urlopen(url).read()
    return time.perf_counter() - start


def million_parts(database: Database) -> None:
    """Copies the one drop in the ledger, with its 2,000 parts, to 499 earlier dates."""
    database.sql("""
        CREATE TEMPORARY TABLE d AS SELECT d.*, n FROM bucketload_drops d, generate_series(1, 499) n;
        UPDATE d SET id = n, date = (date::date - n)::text; ALTER TABLE d DROP n; INSERT INTO bucketload_drops TABLE d;
        CREATE TEMPORARY TABLE p AS SELECT p.*, n FROM bucketload_parts p, generate_series(1, 499) n;
        UPDATE p SET id = n * 2000 + ordinal, drop_id = n; ALTER TABLE p DROP n; INSERT INTO bucketload_parts TABLE p""")
    database.settle()


def small_things() -> None:
    upload("tiny")
    upload("small")
    for engine in ("pg", "mysql", "sqlite"):

        def first_import(engine: str = engine) -> float:
            return timed(bucketload("tiny", fresh(engine).url, "replace")).seconds

        report(f"a first import of 10 rows, creating the ledger, into {engine}", first_import)
    database = fresh("pg")
    rerun = bucketload("small", database.url, "append")
    timed(rerun)
    report("a rerun over 2,000 parts with nothing new", lambda: timed(rerun).seconds)
    million_parts(database)
    report("`status`, a million parts", lambda: timed([BINARY, "status", "orders", "--to", database.url]).seconds)
    with watching(database.url, job("orders", "small", "append", DATE), 0) as (_, address):
        report("the page's overview, a million parts", lambda: fetch(f"{address}api/status"))
        report("the page's view of one drop, a million parts", lambda: fetch(f"{address}api/jobs/orders/drops/{DATE}"))


def idle_watcher() -> None:
    """Each job has three published drops to recheck each minute, and waits for today's."""
    days = [datetime.date.today() - datetime.timedelta(days=back) for back in (3, 2, 1)]
    folder = upload("tiny")
    for day in days:
        put(f"bench/idle/{day}", folder / "part-00000.csv", folder / "_SUCCESS")
    jobs = "".join(job(f"idle_{number}", "idle", "replace", str(days[0])) for number in range(100))
    with watching(Database("pg").url, jobs, 300) as (pid, _):
        time.sleep(5)
        before, _ = usage(pid, "VmRSS")
        time.sleep(IDLE_SECONDS)
        after, megabytes = usage(pid, "VmRSS")
    print(f"| 100 idle jobs | {(after - before) / IDLE_SECONDS:.2%} of a core, {megabytes:.0f} MB |", flush=True)


def fleet() -> None:
    upload("fleet")
    with relay(ENDPOINT, rate=500_000) as endpoint:
        seconds = []
        for count in (1, 4):
            seconds.append(
                timed(*[bucketload("fleet", fresh("pg").url, "replace", "--endpoint", endpoint)] * count).seconds
            )
    one, four = seconds
    print(f"| 32 parts at 500 kB/s each: 1 process, 4 processes | {one:.1f} s, {four:.1f} s: {one / four:.2f} times |")


def event_to_rows() -> float:
    """The schedule is too slow to find the drop, so only the event can."""
    folder, kind = upload("tiny"), f"event-{time.time_ns()}"
    jobs = job("orders", kind, "replace", DATE) + 'schedule = "24h"\n'
    with watching(fresh("pg").url, jobs, 0) as (_, address):
        time.sleep(1)
        put(f"bench/{kind}/{DATE}", folder / "part-00000.csv", folder / "_SUCCESS")
        event = {"Records": [{"s3": {"bucket": {"name": "bench"}, "object": {"key": f"{kind}/{DATE}/_SUCCESS"}}}]}
        start = time.perf_counter()
        urllib.request.urlopen(f"{address}events", json.dumps(event).encode()).read()
        while b'"published"' not in urllib.request.urlopen(f"{address}api/status").read():
            assert time.perf_counter() - start < 30
            time.sleep(0.01)
        return time.perf_counter() - start


def max_rate() -> None:
    upload("csv")
    seconds = timed(bucketload("csv", fresh("pg").url, "append", "--max-rate", "200000")).seconds
    print(f"| 2M rows at `max_rate = 200000` | {2_000_000 / seconds:,.0f} rows a second |", flush=True)


def main() -> None:
    print("\n| what | result |\n| --- | --: |")
    small_things()
    report("from the marker's event to published rows", event_to_rows)
    max_rate()
    fleet()
    idle_watcher()
