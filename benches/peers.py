"""usage: peers.py PEER KIND DATABASE_URL MODE

Loads s3://bench/KIND/2027-01-01/ into the table `orders` with one peer, on its fast path and with its telemetry off.
"""

import glob
import io
import json
import os
import sys
import sysconfig
from typing import Any
from urllib.parse import urlparse

COLUMNS = {
    "order_id": "BIGINT",
    **dict.fromkeys(["customer_code", "customer_name", "city", "sku"], "VARCHAR"),
    "quantity": "INTEGER",
    "unit_price": "DECIMAL(12,2)",
    "discount": "DOUBLE",
    "is_gift": "BOOLEAN",
    "order_date": "DATE",
    "updated_at": "TIMESTAMP",
    "note": "VARCHAR",
}
ENDPOINT = os.environ["AWS_ENDPOINT_URL"]
KEY, SECRET = os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
PACKAGES = sysconfig.get_path("purelib")


def duckdb(kind: str, url: str, mode: str) -> None:
    import duckdb

    target = urlparse(url)
    engine = {"postgresql": "postgres"}.get(target.scheme, target.scheme)
    db = duckdb.connect()
    for name in ["httpfs", f"{engine}_scanner"]:
        db.execute(f"LOAD '{glob.glob(f'{PACKAGES}/duckdb_extension_{name}/extensions/*/*')[0]}'")
    db.execute(f"""SET preserve_insertion_order=false; CREATE SECRET (TYPE s3, KEY_ID '{KEY}', SECRET '{SECRET}',
                   ENDPOINT '{urlparse(ENDPOINT).netloc}', URL_STYLE 'path', USE_SSL false)""")
    mysql = f"host={target.hostname} port={target.port} user={target.username} database={target.path[1:]}"
    address = {"postgres": url, "sqlite": url.removeprefix("sqlite://"), "mysql": mysql}[engine]
    db.execute(f"ATTACH '{address}' AS t (TYPE {engine})")
    types = f"auto_detect=false, columns={COLUMNS}"
    if kind in ("narrow", "columns", "text"):
        types = "quote='\"', escape='\"'"
    files = f"'s3://bench/{kind}/2027-01-01/part-*'"
    readers = {
        "parquet": f"read_parquet({files})",
        "jsonl": f"read_json({files}, format='newline_delimited', columns={COLUMNS})",
    }
    rows = f"SELECT * FROM {readers.get(kind, f'read_csv({files}, header=true, {types})')}"
    db.execute("BEGIN")
    if mode == "upsert":
        updates = ", ".join(f"{column}=excluded.{column}" for column in list(COLUMNS)[1:])
        db.execute(f"CREATE TABLE t.stage AS {rows}")
        db.execute(f"""CALL postgres_execute('t', 'INSERT INTO orders SELECT * FROM stage
                       ON CONFLICT (order_id) DO UPDATE SET {updates}; DROP TABLE stage')""")
    else:
        if mode == "replace" and engine == "sqlite":
            db.execute("DELETE FROM t.orders")
        elif mode == "replace":
            db.execute(f"CALL {engine}_execute('t', 'TRUNCATE orders')")
        db.execute(f"INSERT INTO t.orders {rows}")
    db.execute("COMMIT")


def polars(kind: str, url: str, _mode: str) -> None:
    import adbc_driver_postgresql.dbapi as adbc
    import polars as pl

    kinds = [pl.Int64, *[pl.String] * 4, pl.Int32, pl.Decimal(12, 2), pl.Float64, pl.Int8, pl.Date, pl.Datetime]
    types: dict[Any, Any] = dict(zip(COLUMNS, [*kinds, pl.String], strict=True))
    files, options = f"s3://bench/{kind}/2027-01-01/part-*", {"allow_http": "true"}
    if kind == "xlsx":
        from concurrent.futures import ThreadPoolExecutor

        import botocore.session

        s3 = botocore.session.get_session().create_client("s3")

        def read(entry: dict[str, str]) -> "pl.DataFrame":
            body = s3.get_object(Bucket="bench", Key=entry["Key"])["Body"].read()
            return pl.read_excel(io.BytesIO(body)).cast(types)

        entries = s3.list_objects_v2(Bucket="bench", Prefix=f"{kind}/2027-01-01/part")["Contents"]
        frame = pl.concat(ThreadPoolExecutor(os.cpu_count()).map(read, entries))
    elif kind == "parquet":
        frame = pl.scan_parquet(files, storage_options=options).collect()
    elif kind == "jsonl":
        in_json = types | {"unit_price": pl.Float64, "is_gift": pl.Boolean}
        rows = pl.scan_ndjson(files, schema=in_json, storage_options=options)
        frame = rows.cast({"unit_price": types["unit_price"]}).collect()
    else:
        frame = pl.scan_csv(files, schema=types, storage_options=options).collect()
    with adbc.connect(url) as db, db.cursor() as cursor:
        table = frame.cast({"is_gift": pl.Boolean}).to_arrow(compat_level=pl.CompatLevel.oldest())
        cursor.adbc_ingest("orders", table, mode="append")
        db.commit()


def sling(kind: str, url: str, _mode: str) -> None:
    binary = glob.glob(f"{PACKAGES}/sling_linux_amd64/bin/sling-*")[0]
    drop = {"type": "s3", "bucket": "bench", "endpoint": ENDPOINT, "access_key_id": KEY, "secret_access_key": SECRET}
    os.environ.update(DROP=json.dumps(drop), DB=url, SLING_DISABLE_TELEMETRY="true")
    os.environ.update(SLING_DIRECT_INSERT="true", SLING_LOADED_AT_COLUMN="false")
    source = ["--src-conn", "DROP", "--src-stream", f"{kind}/2027-01-01/", "--src-options", '{"format": "csv"}']
    os.execv(
        binary, [binary, "run", *source, "--tgt-conn", "DB", "--tgt-object", "public.orders", "--mode", "truncate"]
    )


def dlt(kind: str, url: str, _mode: str) -> None:
    os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
    import tempfile

    import dlt
    from dlt.sources.credentials import AwsCredentials
    from dlt.sources.filesystem import filesystem, read_csv_duckdb

    credentials = AwsCredentials(aws_access_key_id=KEY, aws_secret_access_key=SECRET, endpoint_url=ENDPOINT)
    files = filesystem(f"s3://bench/{kind}/2027-01-01", file_glob="*.csv", credentials=credentials)
    # It insists on a password, and makes a table of its own.
    destination = dlt.destinations.postgres(url.replace("@", ":unused@"))
    with tempfile.TemporaryDirectory() as state:
        pipeline = dlt.pipeline("bench", pipelines_dir=state, destination=destination, dataset_name="dlt")
        rows = (files | read_csv_duckdb(chunk_size=100_000, use_pyarrow=True)).with_name("orders")
        pipeline.run(rows, loader_file_format="csv", write_disposition="replace")


def pgloader(kind: str, url: str, _mode: str) -> None:
    """It reads local files, since it cannot read this bucket."""
    folder = f"{os.environ['BENCH_FILES']}/{kind}"
    with open(f"{folder}.load", "w") as script:
        script.write(f"""LOAD CSV FROM ALL FILENAMES MATCHING ~/part.*csv/ IN DIRECTORY '{folder}/' WITH ENCODING utf-8
                         INTO {url.split("?")[0]} TARGET TABLE orders WITH skip header = 1, fields optionally enclosed by '"',
                         fields escaped by double-quote, fields terminated by ',';""")
    os.execvp("pgloader", ["pgloader", "--quiet", f"{folder}.load"])


if __name__ == "__main__":
    peers = {peer.__name__: peer for peer in [duckdb, polars, sling, dlt, pgloader]}
    peers[sys.argv[1]](*sys.argv[2:])
