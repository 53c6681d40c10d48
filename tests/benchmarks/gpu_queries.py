"""The nine queries on the GPU, from their first run on, and against Awkward and kernels fused by hand."""

import ctypes
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import awkward as ak
import cupy
import numpy as np
import serrate as sr
import workloads
from gpu_operations import call
from report import Report, megabytes, row
from timing import (
    computed,
    in_new_process,
    measure_peer,
    require,
    require_same,
    seconds_of,
    time_queries_apart,
    timed,
)
from workloads import QUERIES, counts_of, draw_events, evaluator, query_text

EVENTS = workloads.EVENTS["cuda"]
FEW_EVENTS = 100_000
# A process has only one first run of a query, so its median takes this many processes.
FIRST_RUNS = 3
# Of a column with a number for each event: more than any query needs.
POOL_COPIES = 50
# The collection, its last column and the number of bins.
HAND_FUSED = {"q6": ("Jet", "btag", 356), "dimuon": ("Muon", "charge", 120)}


def run_once(events: Any, name: str) -> tuple[float, list[int]]:
    work = evaluator(query_text(name), "serrate", {"events": events})
    with sr.default_backend("cuda"):
        seconds, result = timed(lambda: computed(work()))
    return seconds, counts_of(result)


def run_each_once() -> dict[str, tuple[float, list[int]]]:
    events = draw_events(EVENTS, "cuda")
    # The memory pool grows here, and keeps the memory.
    sr.materialize([events.MET.pt + copy for copy in range(POOL_COPIES)])
    return {name: run_once(events, name) for name in QUERIES}


def time_first_runs(expected: dict[str, list[int]], cache: str) -> dict[str, float]:
    runs = [in_new_process(run_each_once, SERRATE_CUDA_CACHE=cache) for _ in range(FIRST_RUNS)]
    for name in QUERIES:
        require(all(run[name][1] == expected[name] for run in runs), f"{name} in its first run and later")
    return {name: statistics.median(run[name][0] for run in runs) for name in QUERIES}


def time_awkward(
    backend: str, count: int, expected: dict[str, list[int]] | None
) -> tuple[dict[str, float], dict[str, str]]:
    """The seconds of the queries that work, and what went wrong. With nothing expected, it only runs them."""
    inputs = {"events": ak.to_backend(sr.to_awkward(draw_events(count, "cpu")), backend)}
    seconds, remarks = {}, {}
    for name in QUERIES:
        work = evaluator(query_text(name), "awkward", inputs)
        try:
            time, result = (
                measure_peer(work, compiles=backend == "cuda", once_if_long=True) if expected else timed(work)
            )
        except Exception as error:
            reason = str(error).strip().partition("\n")[0][:160]
            remarks[name] = f"it fails, and is left out of the mean: `{type(error).__name__}: {reason}`"
            continue
        seconds[name] = time
        if expected is not None and counts_of(result) != expected[name]:
            remarks[name] = (
                f"its counts differ by {np.abs(np.subtract(counts_of(result), expected[name])).sum():,} in all"
            )
    return seconds, remarks


def time_hand_fused(peers: ctypes.CDLL, name: str, events: Any, expected: list[int]) -> float:
    collection, last, bins = HAND_FUSED[name]
    lists = events[collection].layout
    columns = [lists.offsets.data, *(lists.content[field].data for field in ("pt", "eta", "phi", "mass", last))]
    on_gpu = [cupy.asarray(column) for column in columns]
    words = np.array([len(events), *(column.data.ptr for column in on_gpu)], np.int64)
    totals = cupy.empty(bins, np.uint64)

    def work() -> Any:
        call(getattr(peers, name), words.ctypes.data, totals)
        return totals.get()

    seconds, counts = measure_peer(work, compiles=True)
    require(counts.tolist() == expected, f"{name} and the kernel fused by hand")
    return seconds


def time_loops(events: Any, expected: dict[str, list[int]]) -> dict[str, float]:
    """The kernels with a thread for each event."""
    sys.path.append(str(workloads.test_data() / "peers"))
    import cuda_adl
    import numba_adl

    data = cuda_adl.upload(numba_adl.buffers(events))
    seconds = {}
    for name in cuda_adl.TASKS:
        seconds[name], counts = measure_peer(partial(cuda_adl.run, name, data), compiles=True)
        require(counts.tolist() == expected[name], f"{name} and the kernel with a thread for each event")
    return seconds


def queries(report: Report, peers: ctypes.CDLL) -> None:
    with tempfile.TemporaryDirectory() as cache:
        ours = time_queries_apart(EVENTS, "cuda", SERRATE_CUDA_CACHE=cache)
        expected = {name: timing.result[1] for name, timing in ours.items()}
        cached = time_first_runs(expected, cache)
    interpreted = time_queries_apart(EVENTS, "cuda", SERRATE_CUDA_COMPILE="never")
    require_same(ours, interpreted, "compiled and interpreted")
    on_host = sr.to_awkward(draw_events(EVENTS, "cuda"))
    lines = {
        "`cuda`, warmed up": seconds_of(ours),
        "`cuda`, first run": cached,
        "`cuda`, first run with no cache": time_first_runs(expected, "off"),
        "`cuda`, never compiled": seconds_of(interpreted),
        "Fused by hand": {name: time_hand_fused(peers, name, on_host, expected[name]) for name in HAND_FUSED},
        "A thread for each event": time_loops(on_host, expected),
    }
    report.table(
        f"The queries on {EVENTS // 10**6} million events, in milliseconds.",
        QUERIES,
        [
            *(row(label, values, QUERIES) for label, values in lines.items()),
            ["Kernels", *(str(timing.kernels) for timing in ours.values())],
            ["Synchronizations", *(str(timing.synchronizations) for timing in ours.values())],
            ["Peak MB above the input", *(megabytes(timing.peak_bytes) for timing in ours.values())],
        ],
    )


def in_awkward(report: Report) -> None:
    expected = {name: counts for name, (_, counts) in run_each_once().items()}
    sr.memory_use("cuda", trim=True)
    # Its kernels take minutes to compile, on one core, which can pass while another core runs its queries.
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(in_new_process, time_awkward, "cpu", EVENTS, expected)
        time_awkward("cuda", FEW_EVENTS, None)
        on_cpu = running.result()
    sides = {"Awkward on CUDA": time_awkward("cuda", EVENTS, expected), "Awkward on the CPU": on_cpu}
    report.table(
        f"The same queries and {EVENTS // 10**6} million events in Awkward, in milliseconds.",
        QUERIES,
        [row(label, seconds, QUERIES) for label, (seconds, _) in sides.items()],
    )
    for label, (_, remarks) in sides.items():
        for name, remark in remarks.items():
            report.say(f"{label}, {name}: {remark}.")
