"""usage: data.py FOLDER SEED KIND

Writes one kind of drop to FOLDER/KIND/, the same bytes for the same seed.
"""

import csv
import datetime
import decimal
import gzip
import io
import random
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

Row = list[Any]

COLUMNS = (
    "order_id customer_code customer_name city sku quantity unit_price discount is_gift order_date updated_at note"
)
NAMES = ["王芳", "李娜", "张伟", "刘洋", "陈静", "Ana Núñez", "Jörg Weiß", "Mary O'Neil", "Sam Lee", "Priya Rao"]
CITIES = ["北京", "上海", "深圳", "杭州", "成都", "Berlin", "São Paulo", "New York", "Zürich", "Mumbai"]
NOTES = ["", "", "", "", "leave at the door", "请在工作日送达", "fragile, keep upright"]
NOTES += ['ring twice, ask for "Sam"', "gate code 4411\nsecond floor", "repeat order"]
# The start of a row, up to its quantity. No field before that is quoted.
UP_TO_QUANTITY = rb"(?m)^(%s,[^,]*,[^,]*,[^,]*,[^,]*,)(\d+)"


def order(rng: random.Random, order_id: int) -> Row:
    day = datetime.date(2026, 1, 1) + datetime.timedelta(days=rng.randrange(365))
    return [
        order_id,
        f"{rng.randrange(10**7):08d}",
        f"{rng.choice(NAMES)} {rng.randrange(1000)}",
        rng.choice(CITIES),
        f"SKU-{rng.randrange(16**6):06X}",
        rng.randrange(1, 50),
        decimal.Decimal(rng.randrange(100, 10**6)).scaleb(-2),
        round(rng.random() / 2, 4),
        rng.random() < 0.1,
        day,
        datetime.datetime.combine(day, datetime.time()) + datetime.timedelta(seconds=rng.randrange(86400)),
        rng.choice(NOTES),
    ]


def two_columns(rng: random.Random, number: int) -> Row:
    return [number, rng.randrange(10**6)]


def many_columns(rng: random.Random, number: int) -> Row:
    return [number, *(f"{rng.getrandbits(24):x}z" if column % 2 else rng.getrandbits(16) for column in range(1, 200))]


def long_text(rng: random.Random, number: int) -> Row:
    return [number, " ".join(rng.choices(NOTES[4:] + CITIES + NAMES, k=600))]


def write_csv(path: Path, header: list[str], rows: Iterable[Row]) -> None:
    with path.open("w", newline="", encoding="utf-8") as out:
        writer = csv.writer(out, lineterminator="\n")
        writer.writerow(header)
        writer.writerows([int(value) if isinstance(value, bool) else value for value in row] for row in rows)


def write_xlsx(path: Path, header: list[str], rows: Iterable[Row]) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("orders")
        formats = {9: "yyyy-mm-dd", 10: "yyyy-mm-dd hh:mm:ss"}
        styles = {column: book.add_format({"num_format": code}) for column, code in formats.items()}
        sheet.write_row(0, 0, header)
        for index, row in enumerate(rows, 1):
            for column, value in enumerate(row):
                sheet.write(index, column, value, styles.get(column))


# Kind: how a row is made, the header, parts, and rows in a part.
GENERATED: dict[str, tuple[Callable[[random.Random, int], Row], list[str], int, int]] = {
    "csv": (order, COLUMNS.split(), 8, 250_000),
    "small": (order, COLUMNS.split(), 2_000, 100),
    "tiny": (order, COLUMNS.split(), 1, 10),
    "fleet": (order, COLUMNS.split(), 32, 5_000),
    "xlsx": (order, COLUMNS.split(), 4, 100_000),
    "narrow": (two_columns, ["c0", "c1"], 4, 1_250_000),
    "columns": (many_columns, [f"c{column}" for column in range(200)], 4, 25_000),
    "text": (long_text, ["c0", "c1"], 4, 6_000),
}


def more_quantity(ids: bytes) -> Callable[[bytes], bytes]:
    return lambda part: re.sub(UP_TO_QUANTITY % ids, lambda found: b"%s%d" % (found[1], int(found[2]) + 50), part)


def zstd(part: bytes) -> bytes:
    import pyarrow

    return bytes(pyarrow.compress(part, "zstd", asbytes=True))


def typed(part: bytes) -> Any:
    """A part of `csv` as an Arrow table. An empty note is NULL, as it is when the CSV is loaded."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    kinds = [pa.int64(), *[pa.string()] * 4, pa.int32(), pa.decimal128(12, 2), pa.float64(), pa.bool_(), pa.date32()]
    types = dict(zip(COLUMNS.split(), [*kinds, pa.timestamp("us"), pa.string()], strict=True))
    return arrow_csv.read_csv(
        io.BytesIO(part),
        parse_options=arrow_csv.ParseOptions(newlines_in_values=True),
        convert_options=arrow_csv.ConvertOptions(column_types=types, strings_can_be_null=True),
    )


def parquet(part: bytes) -> bytes:
    """With pyarrow's defaults: Snappy, dictionaries, and here one row group."""
    from pyarrow import parquet

    out = io.BytesIO()
    parquet.write_table(typed(part), out)
    return out.getvalue()


def jsonl(part: bytes) -> bytes:
    """Compact UTF-8, with prices as numbers and ISO dates."""
    import polars as pl

    out = io.BytesIO()
    pl.DataFrame(typed(part)).cast({"unit_price": pl.Float64}).write_ndjson(out)
    return out.getvalue()


# Kind: what is done to each part of `csv`, and the extension.
DERIVED: dict[str, tuple[Callable[[bytes], bytes], str]] = {
    "nextday": (more_quantity(rb"\d+00"), "csv"),
    "allnew": (more_quantity(rb"\d+"), "csv"),
    "rejects": (lambda part: re.sub(UP_TO_QUANTITY % rb"\d+00", rb"\1many", part), "csv"),
    "gbk": (lambda part: part.decode().encode("gb18030"), "csv"),
    "gzip": (lambda part: gzip.compress(part, 4), "csv.gz"),
    "zstd": (zstd, "csv.zst"),
    "parquet": (parquet, "parquet"),
    "jsonl": (jsonl, "jsonl"),
}


def parts_of(root: Path, seed: int, kind: str) -> Iterator[bytes]:
    return (path.read_bytes() for path in sorted(make(root, seed, kind).glob("part-*")))


def make(root: Path, seed: int, kind: str) -> Path:
    folder = root / kind
    if (folder / "_SUCCESS").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    if kind in GENERATED:
        row, header, parts, count = GENERATED[kind]
        rng, (write, extension) = random.Random(seed), (write_xlsx, "xlsx") if kind == "xlsx" else (write_csv, "csv")
        for part in range(parts):
            rows = (row(rng, number) for number in range(1 + part * count, 1 + (part + 1) * count))
            write(folder / f"part-{part:05d}.{extension}", header, rows)
    elif kind in DERIVED:
        derive, extension = DERIVED[kind]
        for part, data in enumerate(parts_of(root, seed, "csv")):
            (folder / f"part-{part:05d}.{extension}").write_bytes(derive(data))
    elif kind == "single":
        whole = (data.split(b"\n", 1)[1] if part else data for part, data in enumerate(parts_of(root, seed, "csv")))
        (folder / "part-00000.csv").write_bytes(b"".join(whole))
    else:
        # `csv10`, `parquet10` and so on: ten copies, each with ids of its own.
        base = kind.removesuffix("10")
        is_typed = base in ("parquet", "jsonl")
        convert, extension = DERIVED[base] if is_typed else (bytes, "csv")
        for part, data in enumerate(parts_of(root, seed, "csv" if is_typed else base)):
            for copy in range(10, 20):
                renumbered = re.sub(rb"\n(?=\d)", b"\n%d" % copy, data)
                (folder / f"part-{copy}{part:03d}.{extension}").write_bytes(convert(renumbered))
    (folder / "_SUCCESS").touch()
    return folder


if __name__ == "__main__":
    make(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
