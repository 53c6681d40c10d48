"""The nine queries on the GPU, against Awkward, kernels fused by hand and the Kokkos plugin."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import awkward as ak
import cupy
import numpy as np
import serrate as sr
from gpu_operations import call
from report import Report, megabytes, row, times
from timing import Timing, geometric_mean, in_new_process, measure, measure_peer, ratios, require, timed
from workloads import QUERIES, counts_of, draw_events, evaluator, query_text

EVENTS = 20_000_000
FEW_EVENTS = 100_000
# The collection, its last column and the number of bins.
HAND_FUSED = {"q6": ("Jet", "btag", 356), "dimuon": ("Muon", "charge", 120)}


def time_queries(events: Any, backend: str) -> dict[str, Timing]:
    return {name: measure(evaluator(query_text(name), "serrate", {"events": events}), backend) for name in QUERIES}


def time_elsewhere(backend: str, plugin: str | None) -> dict[str, tuple[float, str]]:
    if plugin is not None:
        sr.load_plugin(plugin)
    timings = time_queries(draw_events(EVENTS, backend), backend)
    return {name: (timing.seconds, sr.digest(timing.result)) for name, timing in timings.items()}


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


def queries(report: Report, peers: ctypes.CDLL, kokkos: str | None, with_awkward: bool) -> None:
    events = draw_events(EVENTS, "cuda")
    ours = time_queries(events, "cuda")
    seconds = {name: timing.seconds for name, timing in ours.items()}
    expected = {name: counts_of(timing.result) for name, timing in ours.items()}
    on_host = sr.to_awkward(events)
    by_hand = {name: time_hand_fused(peers, name, on_host, expected[name]) for name in HAND_FUSED}

    def elsewhere(backend: str, plugin: str | None, **environment: str) -> dict[str, float]:
        found = in_new_process(time_elsewhere, backend, plugin, **environment)
        for name, (_, digest) in found.items():
            require(digest == sr.digest(ours[name].result), f"{name} on cuda and on {backend} {environment}")
        return {name: time for name, (time, _) in found.items()}

    lines = {"`cuda`": seconds, "`cuda`, never compiled": elsewhere("cuda", None, SERRATE_CUDA_COMPILE="never")}
    if kokkos is not None:
        lines["`kokkos` on CUDA"] = elsewhere("kokkos", kokkos)
    lines["Fused by hand"] = by_hand
    notes = []
    if with_awkward:
        sr.memory_use("cuda", trim=True)
        # Its kernels take minutes to compile, on one core, which can pass while another core runs its queries.
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(in_new_process, time_awkward, "cpu", EVENTS, expected)
            time_awkward("cuda", FEW_EVENTS, None)
            on_cpu = running.result()
        for place, (found, remarks) in (("CUDA", time_awkward("cuda", EVENTS, expected)), ("the CPU", on_cpu)):
            lines[f"Awkward on {place}"] = found
            notes += [f"Awkward on {place}, {name}: {remark}." for name, remark in remarks.items()]
    report.query_times = lines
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
    if notes:
        report.say(" ".join(notes))

    def against(label: str) -> list[float]:
        return list(ratios(lines.get(label, {}), seconds).values())

    cpu, gpu, portable = against("Awkward on the CPU"), against("Awkward on CUDA"), against("`kokkos` on CUDA")
    report.target(
        "Queries against Awkward on the CPU",
        times(500),
        times(geometric_mean(cpu)),
        geometric_mean(cpu) >= 500 if cpu else None,
    )
    report.target(
        "Against Awkward on CUDA",
        f"{times(3)}, none slower",
        f"{times(geometric_mean(gpu))}, at least {times(min(gpu))}" if gpu else "",
        geometric_mean(gpu) >= 3 and min(gpu) >= 1 if gpu else None,
    )
    behind = ratios(seconds, by_hand)
    report.target(
        "q6 and dimuon against one kernel fused by hand",
        f"within {times(4)}",
        ", ".join(times(behind[name]) for name in HAND_FUSED),
        max(behind.values()) <= 4,
    )
    growth = ours["dimuon"].peak_bytes / ak.to_packed(on_host.Muon[["pt", "eta", "phi", "mass", "charge"]]).nbytes
    report.target("dimuon's peak memory above its input", f"below {times(2)} the input", times(growth), growth < 2)
    report.target(
        "`kokkos` on CUDA",
        f"within {times(4)} of `cuda` in the mean",
        f"{times(geometric_mean(portable))}, at most {times(max(portable))}" if portable else "",
        geometric_mean(portable) <= 4 if portable else None,
    )
