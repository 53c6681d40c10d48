"""The nine queries on the CPU: against Awkward, Numba and the Kokkos plugin; from a file; and at ten times the size."""

import importlib
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import awkward as ak
import serrate as sr
from cpu_operations import ALL_THREADS, ITEMS, ONE_THREAD, short_lists
from report import Report, megabytes, row, times
from timing import (
    Timing,
    computing,
    geometric_mean,
    in_alternation,
    in_new_process,
    measure,
    measure_peer,
    ratios,
    require,
    resident_peak,
    turn,
)
from workloads import OPERATIONS, QUERIES, counts_of, draw_events, evaluator, query_text, test_data

EVENTS = 4_000_000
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


def time_queries(events: Any, backend: str) -> dict[str, Timing]:
    inputs = {"events": sr.materialize(sr.to_backend(events, backend))}
    return {name: measure(evaluator(query_text(name), "serrate", inputs), backend) for name in QUERIES}


def seconds_of(timings: dict[str, Timing]) -> dict[str, float]:
    return {name: timing.seconds for name, timing in timings.items()}


def time_peer(label: str, work: Callable[[str], Callable[[], Any]], ours: dict[str, Timing]) -> dict[str, float]:
    seconds = {}
    for name in QUERIES:
        seconds[name], result = measure_peer(work(name), compiles="Numba" in label)
        require(counts_of(result) == counts_of(ours[name].result), f"{name} and {label}")
    return seconds


def time_kokkos(plugin: str) -> dict[str, tuple[float, str]]:
    """In a process of its own, where no other library's threads wait for work."""
    timings = time_queries(draw_events(EVENTS, ONE_THREAD), sr.load_plugin(plugin))
    return {name: (timing.seconds, sr.digest(timing.result)) for name, timing in timings.items()}


def queries(report: Report, threads: int, kokkos: str | None) -> None:
    sys.path.append(str(test_data() / "peers"))
    numba_adl = importlib.import_module("numba_adl")
    events = draw_events(EVENTS, ALL_THREADS)
    one, every = time_queries(events, ONE_THREAD), time_queries(events, ALL_THREADS)
    for name in QUERIES:
        require(sr.digest(one[name].result) == sr.digest(every[name].result), f"{name} on one thread and on all")
    lines = {"`cpu`, 1 thread": seconds_of(one), "`cpu`, all threads": seconds_of(every)}
    if kokkos is not None:
        found = in_new_process(time_kokkos, kokkos, OMP_PROC_BIND="spread", OMP_PLACES="threads")
        for name, (_, digest) in found.items():
            require(digest == sr.digest(one[name].result), f"{name} on cpu and on kokkos")
        lines["`kokkos` on OpenMP"] = {name: time for name, (time, _) in found.items()}
    theirs = sr.to_awkward(events)
    buffers = numba_adl.buffers(theirs)

    def in_awkward(name: str) -> Callable[[], Any]:
        return evaluator(query_text(name), "awkward", {"events": theirs})

    lines["Awkward"] = time_peer("Awkward", in_awkward, one)
    for label, parallel in (("Numba, 1 thread", False), ("Numba, `prange`", True)):
        lines[label] = time_peer(label, lambda name, p=parallel: partial(numba_adl.run, name, buffers, p), one)
    peaks = {name: resident_peak(in_awkward(name)) for name in ("q6", "q8")}
    our_peaks = {name: timing.peak_bytes for name, timing in every.items()}
    report.query_times = lines
    report.table(
        f"The queries on {EVENTS // 10**6} million events, in milliseconds.",
        QUERIES,
        [
            *(row(label, values, QUERIES) for label, values in lines.items()),
            row("Peak MB above the input, `cpu`", our_peaks, QUERIES, megabytes),
            row("The same, Awkward", peaks, QUERIES, megabytes),
        ],
    )

    gains = ratios(lines["Awkward"], seconds_of(one)).values()
    report.target(
        "The queries, one thread",
        f"{times(4)} Awkward, none slower",
        f"{times(geometric_mean(gains))}, at least {times(min(gains))}",
        geometric_mean(gains) >= 4 and min(gains) >= 1,
    )
    behind = geometric_mean(ratios(seconds_of(every), lines["Numba, `prange`"]).values())
    report.target(f"The queries, {threads} threads", f"{times(1.4)} Numba's time", times(behind), behind <= 1.4)
    shares = ratios(our_peaks, peaks).values()
    shown = ", ".join(map(times, shares))
    report.target("Peak memory of q6 and q8", f"{times(0.5)} Awkward's", shown, max(shares) <= 0.5)
    portable = lines.get("`kokkos` on OpenMP", {})
    slower, ahead = ratios(portable, seconds_of(every)).values(), ratios(lines["Awkward"], portable).values()
    report.target(
        "`kokkos` on OpenMP",
        f"each query within {times(4)} of `cpu`, and ahead of Awkward",
        f"at most {times(max(slower))} (mean {times(geometric_mean(slower))}), and {times(min(ahead))} Awkward or more"
        if portable
        else "",
        max(slower) <= 4 and min(ahead) > 1 if portable else None,
    )


def from_file(report: Report) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events.parquet")
        ak.to_parquet(sr.to_awkward(draw_events(EVENTS, ALL_THREADS)), path, row_group_size=2**18, extensionarray=False)

        def in_serrate(name: str) -> Any:
            return evaluator(query_text(name), "serrate", {"events": sr.from_parquet(path)})()

        def in_awkward(name: str) -> Any:
            return evaluator(query_text(name), "awkward", {"events": ak.from_parquet(path, columns=COLUMNS[name])})()

        ours = {name: measure(partial(in_serrate, name), ALL_THREADS) for name in QUERIES}
        awkward = time_peer("Awkward from the file", lambda name: partial(in_awkward, name), ours)
    report.table(
        "The same events from a Parquet file that Awkward wrote, in 16 row groups with Zstandard, in milliseconds."
        " Awkward is told the columns.",
        QUERIES,
        [row("`cpu`, all threads", seconds_of(ours), QUERIES), row("Awkward", awkward, QUERIES)],
    )
    gain = geometric_mean(ratios(awkward, seconds_of(ours)).values())
    report.target("The queries from a Parquet file", f"{times(2)} Awkward", times(gain), gain >= 2)


def peak_from_empty_pool(work: Callable[[], Any]) -> int:
    sr.memory_use(ALL_THREADS, trim=True)
    return resident_peak(work)


def growth(report: Report) -> None:
    time, memory = {}, {}

    def compare(texts: dict[str, str], draw: Callable[[int], dict[str, Any]]) -> None:
        sizes = [draw(1), draw(10)]
        for name, text in texts.items():
            works = [computing(evaluator(text, "serrate", inputs), ALL_THREADS) for inputs in sizes]
            small_peak, large_peak = map(peak_from_empty_pool, works)
            small, large = in_alternation(*map(turn, works))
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
    report.target(
        "Ten times the data",
        f"{times(12)} the time, {times(11)} the memory",
        f"at most {times(max(time.values()))}, {times(max(memory.values()))}",
        max(time.values()) <= 12 and max(memory.values()) <= 11,
    )
