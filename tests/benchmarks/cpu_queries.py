"""The nine queries on the CPU: against Awkward and Numba; from a file; and at ten times the size."""

import importlib
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import awkward as ak
import serrate as sr
import workloads
from cpu_operations import ALL_THREADS, ITEMS, ONE_THREAD
from report import Report, megabytes, row, times
from timing import (
    Repeated,
    in_alternation,
    measure,
    measure_peer,
    peak_bytes,
    require,
    require_same,
    resident_peak,
    seconds_of,
    time_queries,
    turn,
)
from workloads import (
    OPERATIONS,
    QUERIES,
    counts_of,
    draw_events,
    evaluator,
    jittered_events,
    query_text,
    short_lists,
    test_data,
)

EVENTS = workloads.EVENTS["cpu"]
GROWN_QUERIES = ["q5", "q6", "q7", "q8", "dimuon"]
GROWN_EVENTS = 2_000_000


def columns(collection: str, fields: str) -> list[str]:
    return [f"{collection}.{field}" for field in fields.split()]


MUON, ELECTRON = (columns(name, "pt eta phi mass charge") for name in ("Muon", "Electron"))
JET = columns("Jet", "pt eta phi mass btag")
# What a careful user would tell Awkward to read.
COLUMNS = {
    "q1": ["MET.pt"],
    "q2": JET[:1],
    "q3": JET[:2],
    "q4": ["MET.pt", *JET[:1]],
    "q5": ["MET.pt", *MUON],
    "q6": JET,
    "q7": JET[:3] + MUON[:3] + ELECTRON[:3],
    "q8": ["MET.pt", "MET.phi", *MUON, *ELECTRON],
    "dimuon": MUON,
}


def time_peer(label: str, work: Callable[[str], Callable[[], Any]], expected: dict[str, list[int]]) -> dict[str, float]:
    seconds = {}
    for name in QUERIES:
        seconds[name], result = measure_peer(work(name), compiles="Numba" in label)
        require(counts_of(result) == expected[name], f"{name} and {label}")
    return seconds


def queries(report: Report) -> None:
    sys.path.append(str(test_data() / "peers"))
    numba_adl = importlib.import_module("numba_adl")
    events = draw_events(EVENTS, ALL_THREADS)
    one, every = time_queries(events, ONE_THREAD), time_queries(events, ALL_THREADS)
    require_same(one, every, "on one thread and on all")
    expected = {name: timing.result[1] for name, timing in one.items()}
    lines = {"`cpu`, 1 thread": seconds_of(one), "`cpu`, all threads": seconds_of(every)}
    theirs = sr.to_awkward(events)
    buffers = numba_adl.buffers(theirs)

    def in_awkward(name: str) -> Callable[[], Any]:
        return evaluator(query_text(name), "awkward", {"events": theirs})

    lines["Awkward"] = time_peer("Awkward", in_awkward, expected)
    for label, parallel in (("Numba, 1 thread", False), ("Numba, `prange`", True)):
        lines[label] = time_peer(label, lambda name, p=parallel: partial(numba_adl.run, name, buffers, p), expected)
    peaks = {name: resident_peak(in_awkward(name)) for name in ("q6", "q8")}
    our_peaks = {name: timing.peak_bytes for name, timing in every.items()}
    report.table(
        f"The queries on {EVENTS // 10**6} million events, in milliseconds.",
        QUERIES,
        [
            *(row(label, values, QUERIES) for label, values in lines.items()),
            row("Peak MB above the input, `cpu`", our_peaks, QUERIES, megabytes),
            row("The same, Awkward", peaks, QUERIES, megabytes),
        ],
    )


def from_file(report: Report) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events.parquet")

        def save(events: Any) -> None:
            ak.to_parquet(sr.to_awkward(events), path, row_group_size=2**18, extensionarray=False)

        def in_serrate(name: str) -> Any:
            return evaluator(query_text(name), "serrate", {"events": sr.from_parquet(path)})()

        def in_awkward(name: str) -> Any:
            return evaluator(query_text(name), "awkward", {"events": ak.from_parquet(path, columns=COLUMNS[name])})()

        # Among millions of different events, some lie so near a bin's edge that the last bit of a sine decides.
        save(draw_events(EVENTS // 100, ALL_THREADS))
        for name in QUERIES:
            require(counts_of(in_serrate(name)) == counts_of(in_awkward(name)), f"{name} and Awkward from the file")
        save(jittered_events(EVENTS, jet_draws=1))
        ours = {name: measure(partial(in_serrate, name), ALL_THREADS) for name in QUERIES}
        awkward = {name: measure_peer(partial(in_awkward, name))[0] for name in QUERIES}
    report.table(
        f"The queries on {EVENTS // 10**6} million events from a Parquet file that Awkward wrote, in 16 row groups with"
        " Zstandard, in milliseconds. Awkward is told the columns.",
        QUERIES,
        [row("`cpu`, all threads", seconds_of(ours), QUERIES), row("Awkward", awkward, QUERIES)],
    )


def growth(report: Report) -> None:
    time, memory = {}, {}

    def compare(texts: dict[str, str], draw: Callable[[int], dict[str, Any]]) -> None:
        sizes = [draw(1), draw(10)]
        for name, text in texts.items():
            works = [Repeated(evaluator(text, "serrate", inputs), ALL_THREADS) for inputs in sizes]
            small_peak, large_peak = map(peak_bytes, works)
            small, large = in_alternation(*map(turn, works))
            for work in works:
                work.check()
            time[name], memory[name] = large / small, large_peak / small_peak

    compare(OPERATIONS, lambda scale: short_lists(scale * ITEMS, ALL_THREADS))
    texts = {name: query_text(name) for name in GROWN_QUERIES}
    compare(texts, lambda scale: {"events": draw_events(scale * GROWN_EVENTS, ALL_THREADS)})
    report.table(
        f"Ten times the data, on all threads: from {ITEMS // 5 // 10**6} million lists, and from"
        f" {GROWN_EVENTS // 10**6} million events for the queries whose data is beyond the caches by then.",
        list(time),
        [row("Time", time, time, times), row("Peak memory", memory, time, times)],
    )
