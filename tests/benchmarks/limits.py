"""Times what docs/limits.md reports: how soon Ctrl-C stops each kind of work, and how cost grows with size."""

import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import serrate as sr

Work = Callable[[], object]
ITEMS = 20_000_000
PRESSED_AFTER = (0.1, 0.3, 0.7)


def delay_of_ctrl_c(work: Work, seconds: float) -> float:
    pressed = time.monotonic() + seconds
    try:
        threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGINT)).start()
        while True:
            work()
    except KeyboardInterrupt:
        return time.monotonic() - pressed


def long_works(folder: Path) -> Iterator[tuple[str, Work]]:
    x = sr.Array(np.random.default_rng(0).random(ITEMS))
    yield "A sum of sines", lambda: sr.sum(sr.sin(x[:, None] * x[None, :]))
    yield "A sort", lambda: sr.materialize(sr.sort(x))
    lists = sr.materialize(sr.unflatten(x, np.full(ITEMS // 1000, 1000)))
    yield "Writing Parquet", lambda: sr.to_parquet(lists, folder / "out")
    sr.to_parquet(lists, path := folder / "lists.parquet")
    yield "Reading Parquet", lambda: sr.materialize(sr.from_parquet(path))
    yield "A stream", lambda: sr.stream("sum(x, axis=1)", x=[path] * 100, progress=False)
    yield "Writing JSON", lambda: sr.to_json(lists, folder / "out")
    text = b'{"a": [1.5, 2.5]}\n' * (ITEMS // 2)
    yield "Reading JSON Lines", lambda: sr.from_json(text)


def fields(count: int, folder: Path) -> Work:
    pq.write_table(pa.table({f"c{k}": [[k], [], [1, 2]] for k in range(count)}), folder / "x")
    return lambda: sr.digest(sr.query("x[num(x.c0) > 0]", x=sr.from_parquet(folder / "x")))


def json_fields(count: int, folder: Path) -> Work:
    text = sr.to_json(sr.Array([{f"c{k}": k for k in range(count)}] * 10))
    query = "zip({" + ", ".join(f"'c{k}': x.c{k} + 0" for k in range(count)) + "})"
    return lambda: sr.digest(sr.query(query, x=sr.from_json(text)))


def row_groups(count: int, folder: Path) -> Work:
    pq.write_table(pa.table({"v": [[k, 1] for k in range(count)]}), folder / "x", row_group_size=1)
    return lambda: sr.materialize(sr.sum(sr.from_parquet(folder / "x").v, axis=1))


def parts(count: int, folder: Path) -> Work:
    row_groups(count, folder)
    return lambda: sr.stream("sum(x.v, axis=1)", x=folder / "x", part_rows=1, progress=False)


def files(count: int, folder: Path) -> Work:
    row_groups(1, folder)
    return lambda: sr.sum(sr.from_parquet([folder / "x"] * count).v)


def lines(count: int, folder: Path) -> Work:
    query = "\n".join(["v0 = x", *(f"v{k + 1} = v{k}[v{k} > 0] + 1" for k in range(count)), f"v{count}"])
    return lambda: sr.digest(sr.query(query, x=sr.Array([[1, 2], []])))


def processor_seconds(work: Work) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(f"Backend {sr.backend()}. From Ctrl-C to KeyboardInterrupt, the longest of {len(PRESSED_AFTER)}:")
        for title, work in long_works(folder):
            print(f"  {title:20}{max(delay_of_ctrl_c(work, after) for after in PRESSED_AFTER):6.2f} s", flush=True)
        print("Processor time for 1,000 and for 10,000. A linear cost gives a ratio of 10, a quadratic one 100:")
        for make in (fields, json_fields, row_groups, parts, files, lines):
            small, large = (processor_seconds(make(count, folder)) for count in (1000, 10_000))
            print(f"  {make.__name__:20}{small:6.2f} s{large:7.2f} s{large / small:6.1f}", flush=True)


if __name__ == "__main__":
    main()
