"""What a stream gains by decoding some parts while it uploads and computes others."""

import os
import tempfile
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any

import serrate as sr
from report import Report, row
from timing import Repeated, in_alternation, require, turn, wait_for_compiler
from workloads import draw_events, query_text

FILES = 32
EVENTS_IN_FILE = 1 << 18
NAMES = ["q5", "q7", "dimuon"]


def in_turn(text: str, files: list[Path], backend: str) -> Any:
    return reduce(
        add, (sr.materialize(sr.query(text, events=sr.from_parquet(file, backend=backend))) for file in files)
    )


def overlap(report: Report, backends: list[str]) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.parquet") for number in range(FILES)]
        sr.to_parquet(draw_events(EVENTS_IN_FILE, "cpu"), files[0])
        for file in files[1:]:
            os.link(files[0], file)
        for backend in backends:
            apart, streamed = {}, {}
            for name in NAMES:
                text = query_text(name)
                one = Repeated(partial(in_turn, text, files, backend), backend)
                other = Repeated(partial(sr.stream, text, events=folder, backend=backend, progress=False), backend)
                require(sr.digest(one()) == sr.digest(other()), f"{name} streamed and file by file")
                wait_for_compiler()
                apart[name], streamed[name] = in_alternation(turn(one), turn(other))
                one.check()
                other.check()
            rows += [row(f"`{backend}`, file by file", apart, NAMES), row(f"`{backend}`, streamed", streamed, NAMES)]
    report.table(
        f"{FILES} Parquet files of {EVENTS_IN_FILE:,} events, written by Serrate and in the page cache,"
        " in milliseconds. File by file, each is decoded, uploaded and computed before the next is opened.",
        NAMES,
        rows,
    )
