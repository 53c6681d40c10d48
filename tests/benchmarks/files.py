"""Reading and writing files, beside the codec alone and beside pyarrow and Polars."""

import ctypes
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import serrate as sr
from report import Report, milliseconds, times
from timing import in_alternation, require, timed, turn
from workloads import jittered_events

EVENTS = 2_000_000
FIELDS = ["pt", "eta", "phi", "mass"]
WRITTEN_EVENTS = 500_000
WORDS = 4_000_000


def table_of(events: Any) -> Any:
    return sr.to_arrow_table(events, list_to32=True).replace_schema_metadata()


def read_jets(path: Path, backend: str) -> Any:
    return sr.materialize(sr.from_parquet(path, backend=backend).Jet[FIELDS])


def against_codec(report: Report, threads: int, codec: ctypes.CDLL) -> None:
    events = jittered_events(EVENTS)
    table = table_of(events)
    writers: dict[str, Callable[..., None]] = {
        "pyarrow": partial(pq.write_table, table),
        "pyarrow with no dictionaries": partial(pq.write_table, table, use_dictionary=False),
        "Serrate": partial(sr.to_parquet, events),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events.parquet")
        for name in ("zstd", "snappy"):
            for writer, write in writers.items():
                write(path, compression=name)
                require(sr.digest(read_jets(path, "cpu")) == sr.digest(events.Jet[FIELDS]), "the jets read and written")
                paths = [column.path for column in pq.ParquetFile(path).schema]
                leaves = [paths.index(f"Jet.list.element.{field}") for field in FIELDS]
                require(codec.hold_pages(os.fsencode(path), (ctypes.c_int * 4)(*leaves), 4), "the pages found")
                cells = [f"{name}, by {writer}"]
                for count in (1, threads):
                    ours, alone = in_alternation(
                        turn(partial(read_jets, path, f"cpu:threads={count}")),
                        turn(partial(codec.unpack_pages, os.fsencode(path), count)),
                    )
                    cells += [milliseconds(ours), milliseconds(alone), times(ours / alone)]
                rows.append(cells)
    report.table(
        f"Four float32 fields of {sr.sum(sr.num(events.Jet)) / 1e6:.0f} million jets, from the page cache into arrays,"
        " in milliseconds. The codec alone has the same pages in memory, and overwrites one buffer on each thread.",
        ["One thread", "Its codec", "Ratio", f"{threads} threads", "Their codec", "Ratio"],
        rows,
    )


def into_new_file(work: Callable[[], Any], path: Path) -> float:
    """Deleting the file of the turn before can take as long as writing it."""
    path.unlink(missing_ok=True)
    os.sync()
    return timed(work)[0]


def against_peers(report: Report) -> None:
    import polars as pl

    random = np.random.default_rng(1)
    vocabulary = ["".join(map(chr, random.integers(97, 123, size))) for size in random.integers(6, 17, 200)]
    events = jittered_events(WRITTEN_EVENTS)
    table = table_of(events)
    frame = pl.DataFrame(table)
    with tempfile.TemporaryDirectory() as folder:
        words, ours, theirs = (Path(folder, name) for name in ("words", "ours", "theirs"))
        pq.write_table(pa.table({"word": pa.array(vocabulary).take(random.integers(0, 200, WORDS))}), words)
        cases: dict[tuple[str, str], tuple[Callable[[], Any], Callable[[], Any]]] = {
            (f"Read {WORDS // 10**6} million strings of 200 kinds, and count one", "Polars"): (
                lambda: sr.sum(sr.from_parquet(words).word == vocabulary[0]),
                lambda: (pl.read_parquet(words)["word"] == vocabulary[0]).sum(),
            ),
            (f"Write {WRITTEN_EVENTS:,} events as JSON Lines", "Polars"): (
                partial(sr.to_json, events, ours, line_delimited=True),
                partial(frame.write_ndjson, theirs),
            ),
        }
        for name in ("zstd", "snappy"):
            cases[f"Write them as Parquet with {name}", "pyarrow"] = (
                partial(sr.to_parquet, events, ours, compression=name),
                partial(pq.write_table, table, theirs, compression=name),
            )
        rows = []
        for (work, peer), (in_serrate, in_peer) in cases.items():
            require(in_serrate() == in_peer(), work)
            own, other = in_alternation(
                partial(into_new_file, in_serrate, ours), partial(into_new_file, in_peer, theirs)
            )
            rows.append([f"{work}, against {peer}", milliseconds(own), milliseconds(other), times(own / other)])
        require(pq.read_table(ours).cast(table.schema) == pq.read_table(theirs), "the two Parquet files")
    report.table(
        "On all threads, in milliseconds. Serrate's writers also wait until the file is on the disk.",
        ["Serrate", "Peer", "Ratio"],
        rows,
    )
