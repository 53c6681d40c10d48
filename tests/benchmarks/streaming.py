"""A query on a folder of files: streamed, all at once, and the reading of its columns alone."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import serrate as sr
from report import Report, row
from timing import Repeated, in_alternation, require, turn, wait_for_compiler
from workloads import jittered_events, query_text

FILES = 32
FILES_AT_ONCE = 8
EVENTS_IN_FILE = 1 << 18
NAMES = ["q5", "q7", "q8"]


def at_once(text: str, folder: str) -> Any:
    return sr.query(text, events=sr.from_parquet(folder))


def read_columns(columns: list[str], files: list[Path]) -> None:
    def read(file: Path) -> None:
        sr.materialize(sr.from_parquet(file, columns=columns, backend="cpu"))

    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        list(pool.map(read, files))


def overlap(report: Report, backends: list[str]) -> None:
    seconds: dict[str, dict[str, float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.parquet") for number in range(FILES)]
        for seed, file in enumerate(files):
            sr.to_parquet(jittered_events(EVENTS_IN_FILE, seed), file)
        for name in NAMES:
            text = query_text(name)
            cases = {}
            for backend in backends:
                stream = partial(sr.stream, text, events=folder, backend=backend, progress=False)
                cases[f"`{backend}`, all at once"] = Repeated(partial(at_once, text, folder), backend)
                cases[f"`{backend}`, streamed"] = Repeated(stream, backend)
            require(len({sr.digest(case()) for case in cases.values()}) == 1, f"{name} streamed and all at once")
            wait_for_compiler()
            read = partial(read_columns, list(cases["`cpu`, all at once"].first.columns), files)
            medians = in_alternation(turn(read), *map(turn, cases.values()))
            for label, median in zip(
                [f"Reading its columns alone, {FILES_AT_ONCE} files at a time", *cases], medians, strict=True
            ):
                seconds.setdefault(label, {})[name] = median
            for case in cases.values():
                # Parts that run together share small tables, so the number of kernels varies from run to run.
                with sr.explain() as last:
                    case()
                require(last.bytes_read == case.first.bytes_read > 0, f"the bytes that {name} read first and last")
    report.table(
        f"{FILES} Parquet files of {EVENTS_IN_FILE:,} events, written by Serrate, in the page cache, in milliseconds.",
        NAMES,
        [row(label, values, NAMES) for label, values in seconds.items()],
    )
