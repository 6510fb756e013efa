"""The servers, the data in the bucket, and the timing of whole processes."""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlparse

HERE = Path(__file__).parent
BINARY = os.environ["BENCH_BINARY"]
ENDPOINT = os.environ["AWS_ENDPOINT_URL"]
SCRATCH = Path(os.environ["LOCALSTACK_STATE"])
DATE = "2027-01-01"
LEDGER = ["version", "tables", "jobs", "drops", "parts", "details", "attempts", "rejects", "staging", "notices"]

ORDERS = """order_id bigint NOT NULL, customer_code varchar(16), customer_name varchar(100), city varchar(50),
    sku varchar(20), quantity integer, unit_price numeric(12,2), discount double precision, is_gift boolean,
    order_date date, updated_at timestamp, note text"""
INDEXES = """CREATE UNIQUE INDEX by_id ON orders (order_id); CREATE INDEX by_customer ON orders (customer_code);
    CREATE INDEX by_time ON orders (updated_at)"""


@dataclass
class Timing:
    seconds: float
    cpu_seconds: float
    megabytes: float
    # The rest of the machine's CPU time meanwhile: the bucket's, the database's and the kernel's for them.
    server_seconds: float


def busy_seconds() -> float:
    user, nice, system, _idle, _disk, interrupts, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + interrupts + soft) / os.sysconf("SC_CLK_TCK")


def timed(*commands: list[str]) -> Timing:
    """Runs the commands at once."""
    with tempfile.TemporaryFile() as log:
        start, busy = time.perf_counter(), busy_seconds()
        running = [subprocess.Popen(command, stdout=log, stderr=log) for command in commands]
        ends = [os.wait4(process.pid, 0) for process in running]
        seconds, busy = time.perf_counter() - start, busy_seconds() - busy
        for process, (_, status, _) in zip(running, ends, strict=True):
            process.returncode = status
            if status:
                log.seek(0)
                raise SystemExit(f"{process.args!r} failed:\n{log.read().decode()[-2000:]}")
    usages = [usage for _, _, usage in ends]
    own = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    return Timing(seconds, own, max(usage.ru_maxrss for usage in usages) / 1024, max(busy - own, 0))


def output(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def signed_curl() -> list[str]:
    keys = f"{os.environ['AWS_ACCESS_KEY_ID']}:{os.environ['AWS_SECRET_ACCESS_KEY']}"
    return [
        "curl",
        "-sS",
        "--aws-sigv4",
        "aws:amz:us-east-1:s3",
        "--user",
        keys,
        "-Hx-amz-content-sha256:UNSIGNED-PAYLOAD",
    ]


def put(path: str, *files: Path) -> None:
    uploads = [word for file in files for word in ["-f", "-T", str(file), f"{ENDPOINT}/{path}/{file.name}"]]
    output([*signed_curl(), "-XPUT", *(uploads or [f"{ENDPOINT}/{path}"])])


def upload(kind: str) -> Path:
    """Makes a drop if it is not made yet, and puts it in the bucket if it is not there yet."""
    root, seed = Path(os.environ["BENCH_FILES"]), os.environ["BENCH_SEED"]
    done = SCRATCH / f"uploaded-{seed}-{kind}"
    if not done.exists():
        output([sys.executable, str(HERE / "data.py"), str(root), seed, kind])
        put("bench")
        put(f"bench/{kind}/{DATE}", *sorted((root / kind).glob("part-*")), root / kind / "_SUCCESS")
        done.touch()
    return root / kind


def warm(kind: str) -> None:
    """Fetches a drop once, so that the side that runs first does not pay for the bucket's cold disk."""
    urls = [f"{ENDPOINT}/bench/{kind}/{DATE}/{part.name}" for part in sorted(upload(kind).glob("part-*"))]
    subprocess.run([*signed_curl(), "-f", *urls], check=True, stdout=subprocess.DEVNULL)


def bucketload(kind: str, url: str, mode: str, *flags: str) -> list[str]:
    source = f"s3://bench/{kind}/{{date}}/"
    return [BINARY, "import", source, "--date", DATE, "--to", url, "--table", "orders", "--mode", mode, *flags]


@contextmanager
def relay(url: str, delay: float = 0, rate: int = 0) -> Iterator[str]:
    """The same server, with `delay` seconds on each round trip and at most `rate` bytes a second on each connection."""
    port = urlparse(url).port
    command = [sys.executable, str(HERE / "relay.py"), str(port), str(delay), str(rate)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        try:
            yield url.replace(f":{port}", f":{process.stdout.readline().strip()}")
        finally:
            process.terminate()


class Database:
    """A fresh database named `bench`, for one run."""

    def __init__(self, engine: str) -> None:
        self.engine = engine
        self.file = SCRATCH / "bench.db"
        if engine == "sqlite":
            self.url = f"sqlite://{self.file}"
            for leftover in SCRATCH.glob("bench.db*"):
                leftover.unlink()
            return
        self.url = os.environ["LOCALSTACK_POSTGRES" if engine == "pg" else "LOCALSTACK_MARIADB"]
        self.sql("DROP DATABASE IF EXISTS bench" + (" WITH (FORCE)" if engine == "pg" else ""))
        self.sql("CREATE DATABASE bench")
        self.url = self.url.rsplit("/", 1)[0] + ("/bench?sslmode=disable" if engine == "pg" else "/bench")

    def client(self, statement: str) -> list[str]:
        if self.engine == "pg":
            return ["psql", "-XqAt", self.url, "-c", "SET client_min_messages = error", "-c", statement]
        url = urlparse(self.url)
        client = ["mariadb", "--no-defaults", "--local-infile", "-BN", "-h127.0.0.1", f"-P{url.port}", "-uroot"]
        return [*client, url.path[1:], "-e", statement]

    def sql(self, statement: str) -> str:
        if self.engine != "sqlite":
            return output(self.client(statement))
        with closing(sqlite3.connect(self.file)) as db:
            db.executescript(statement)
        return ""

    def create(self, columns: str) -> None:
        self.sql(
            f"CREATE TABLE orders ({columns.replace('timestamp', 'datetime') if self.engine == 'mysql' else columns})"
        )

    def fill(self, kind: str) -> None:
        """Loads a drop, and leaves no ledger, as if something else had."""
        upload(kind)
        timed(bucketload(kind, self.url, "append"))
        for table in LEDGER:
            self.sql(f"DROP TABLE bucketload_{table}")

    def settle(self) -> None:
        """Finishes the set-up's background work, so that no side pays for it."""
        if self.engine == "pg":
            self.sql("VACUUM ANALYZE")
            self.sql("CHECKPOINT")
        elif self.engine == "mysql":
            self.sql("ANALYZE TABLE orders; FLUSH TABLES orders FOR EXPORT")
        os.sync()

    def digest(self) -> str:
        """The same for two tables with the same rows."""
        if self.engine == "pg":
            return self.sql("SELECT count(*), sum(hashtextextended(o::text, 0)::numeric) FROM orders o")
        if self.engine == "mysql":
            columns = ", ".join(f"quote({column.split()[0]})" for column in ORDERS.replace("12,2", "").split(","))
            return self.sql(f"SELECT count(*), sum(crc32(concat_ws(',', {columns}))) FROM orders")
        with closing(sqlite3.connect(self.file)) as db:
            return str(sum(zlib.crc32(repr(row).encode()) for row in db.execute("SELECT * FROM orders")))
