"""Work that could grow with the square of a MariaDB table's size, timed at one size and at ten times that."""

import os
import statistics
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from rig import BINARY, DATE, Database, timed

ROWS = int(os.environ.get("BENCH_GROWTH_ROWS", "30000"))
PARTS = 500
CONSTANTS = [f"c{column}" for column in range(16)]

# Name: the columns, and the row for a number.
SHAPES: dict[str, tuple[list[str], Callable[[int], str]]] = {
    "distinct-rows": (["a"], str),
    "equal-rows": (["a"], lambda _: "same"),
    "long-prefix": (["a"], lambda number: f"https://example.com/{'x' * 60}/{number}"),
    "equal-columns": ([*CONSTANTS, "a"], lambda number: f"{'0,' * len(CONSTANTS)}{number}"),
}


def deliver(folder: Path, header: str, parts: Iterable[Iterable[str]]) -> None:
    (folder / DATE).mkdir(exist_ok=True)
    for index, rows in enumerate(parts):
        (folder / DATE / f"part-{index:05d}.csv").write_text("\n".join([header, *rows, ""]))
    (folder / DATE / "_SUCCESS").touch()


def load(folder: Path, database: Database, mode: str) -> float:
    flags = ["--date", DATE, "--to", database.url, "--table", "orders", "--mode", mode]
    return timed([BINARY, "import", f"{folder}/{{date}}/", *flags]).seconds


def expect(database: Database, rows: str, count: int) -> None:
    if (found := int(database.sql(f"SELECT count(*) FROM {rows}"))) != count:
        raise SystemExit(f"{rows} has {found} rows, not {count}")


def tenth_leaves(shape: str, folder: Path, rows: int) -> float:
    (columns, row), database = SHAPES[shape], Database("mysql")
    database.create(", ".join(f"{column} text" for column in columns))
    deliver(folder, ",".join(columns), [map(row, range(rows))])
    load(folder, database, "replace")
    staying = [number for number in range(rows) if number % 10]
    deliver(folder, ",".join(columns), [map(row, staying)])
    database.settle()
    seconds = load(folder, database, "replace")
    expect(database, "orders", len(staying))
    return seconds


def all_parts_corrected(folder: Path, rows: int) -> float:
    database = Database("mysql")
    database.create("id bigint, name text, _part_id bigint")
    for name in ("first", "corrected"):
        deliver(folder, "id,name", ([f"{n},{name}" for n in range(part, rows, PARTS)] for part in range(PARTS)))
        database.settle()
        seconds = load(folder, database, "append")
    expect(database, "orders", rows)
    expect(database, "orders WHERE name = 'corrected'", rows)
    return seconds


def in_fresh_folder(workload: Callable[[Path, int], float], rows: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return workload(Path(folder), rows)


def main(runs: int) -> None:
    workloads: dict[str, Callable[[Path, int], float]] = {shape: partial(tenth_leaves, shape) for shape in SHAPES}
    workloads["corrected-parts"] = all_parts_corrected
    print(f"\n| workload | seconds, {ROWS:,} rows | seconds, {ROWS * 10:,} rows | ratio |\n| --- | --: | --: | --: |")
    for name, workload in workloads.items():
        small, large = (
            statistics.median(in_fresh_folder(workload, rows) for _ in range(runs)) for rows in (ROWS, ROWS * 10)
        )
        print(f"| {name} | {small:.2f} | {large:.2f} | {large / small:.1f} |", flush=True)
