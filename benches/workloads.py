"""What is timed. Each workload names the drop, the table that it meets, and the peers."""

from dataclasses import dataclass

from rig import ORDERS


@dataclass
class Workload:
    name: str
    kind: str
    engine: str = "pg"
    mode: str = "append"
    # The drop that the table holds at the start, and whether it has the three indexes.
    holds: str = ""
    indexed: bool = False
    flags: tuple[str, ...] = ()
    peers: tuple[str, ...] = ("duckdb",)
    # Empty where the table is missing.
    columns: str = ORDERS
    # Seconds added to each round trip.
    bucket_delay: float = 0
    database_delay: float = 0
    through_watch: bool = False


KEY = ("--key", "order_id")
WIDE_TABLE = ", ".join(f"c{column} {'text' if column % 2 else 'bigint'}" for column in range(200))
SELECT = ("--select", "SELECT * FROM {rows} WHERE quantity > 0")

PEERS = [
    Workload("nextday-pg", "nextday", "pg", "replace", "csv", True),
    Workload("nextday-mysql", "nextday", "mysql", "replace", "csv", True),
    Workload("nextday-bare-pg", "nextday", "pg", "replace", "csv"),
    Workload("upsert-pg", "nextday", "pg", "upsert", "csv", True, KEY),
    Workload("rebuild-pg", "allnew", "pg", "replace", "csv", True, ("--publish", "rebuild")),
    Workload("allnew-pg", "allnew", "pg", "replace", "csv", True),
    Workload("csv-pg", "csv", peers=("duckdb", "floor", "sling", "dlt", "pgloader")),
    Workload("single-pg", "single", peers=("duckdb", "floor")),
    Workload("small-pg", "small", peers=("polars", "duckdb")),
    Workload("xlsx-pg", "xlsx", peers=("polars",)),
    Workload("parquet-pg", "parquet", peers=("duckdb", "polars")),
    Workload("jsonl-pg", "jsonl", peers=("duckdb", "polars")),
    Workload("csv-mysql", "csv", "mysql", peers=("duckdb", "floor")),
    Workload("csv-sqlite", "csv", "sqlite", peers=("duckdb", "floor")),
]

WIDE = [
    Workload("clean", "csv", peers=()),
    Workload("gbk", "gbk", flags=("--encoding", "gb18030"), peers=()),
    Workload("gzip", "gzip"),
    Workload("zstd", "zstd"),
    Workload("inferred", "csv", peers=(), columns=""),
    Workload("rejects", "rejects", flags=("--max-rejects", "2%"), peers=()),
    Workload("200-columns", "columns", columns=WIDE_TABLE),
    Workload("2-columns", "narrow", columns="c0 bigint, c1 bigint"),
    Workload("long-text", "text", columns="c0 bigint, c1 text"),
    Workload("replace-empty", "csv", mode="replace"),
    Workload("replace-missing", "csv", mode="replace", peers=(), columns=""),
    Workload("replace-keyed", "nextday", "pg", "replace", "csv", True, KEY, peers=()),
    Workload("replace-sqlite", "nextday", "sqlite", "replace", "csv", True),
    Workload("replace-bare-mysql", "nextday", "mysql", "replace", "csv", peers=()),
    Workload("upsert-mysql", "nextday", "mysql", "upsert", "csv", True, KEY, peers=()),
    Workload("upsert-sqlite", "nextday", "sqlite", "upsert", "csv", True, KEY, peers=()),
    Workload("select", "nextday", "pg", "replace", "csv", True, SELECT, peers=()),
    Workload("changes", "nextday", "pg", "replace", "csv", True, ("--changes",), peers=()),
    Workload("far-bucket", "csv", bucket_delay=0.03),
    Workload("far-bucket-small", "small", peers=("polars",), bucket_delay=0.03),
    Workload("far-database", "csv", database_delay=0.002),
    Workload("far-database-replace", "nextday", "pg", "replace", "csv", True, peers=(), database_delay=0.002),
    Workload("watch", "nextday", "pg", "replace", "csv", True, peers=(), through_watch=True),
]

SCALE = [
    Workload("append-2m", "csv", peers=()),
    Workload("append-20m", "csv10", peers=()),
    Workload("parquet-2m", "parquet", peers=()),
    Workload("parquet-20m", "parquet10", peers=()),
    Workload("jsonl-2m", "jsonl", peers=()),
    Workload("jsonl-20m", "jsonl10", peers=()),
    Workload("replace-2m", "nextday", "pg", "replace", "csv", True, peers=()),
    Workload("replace-20m", "nextday10", "pg", "replace", "csv10", True, peers=()),
]

GROUPS = {"peers": PEERS, "wide": WIDE, "scale": SCALE}
