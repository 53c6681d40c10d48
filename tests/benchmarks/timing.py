"""How every figure is taken."""

import ctypes
import gc
import json
import math
import multiprocessing
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import serrate as sr
from workloads import QUERIES, counts_of, draw_events, evaluator, query_text

# Each case runs at least this often and this long, unless that would take more than LONG_ENOUGH.
FEWEST_RUNS = 5
SHORTEST = 0.2
LONG_ENOUGH = 2.0
ROUNDS = 9
SHORTEST_TURN = 0.1
# More than the cuda plugin needs to call a program hot.
WARMING_RUNS = 6


class Disagreement(Exception):
    """Two sides gave different results, so their times cannot be compared."""


def require(agree: object, what: str) -> None:
    if not agree:
        raise Disagreement(f"the results differ: {what}")


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def median_seconds(work: Callable[[], Any]) -> float:
    """`work` computes a fresh result and waits for it. The caller has run it once already."""
    times: list[float] = []
    while sum(times) < LONG_ENOUGH and (len(times) < FEWEST_RUNS or sum(times) < SHORTEST):
        times.append(timed(work)[0])
    return statistics.median(times)


def turn(work: Callable[[], Any], shortest: float = SHORTEST_TURN) -> Callable[[], float]:
    """A turn for in_alternation: one long run, or one that wakes the threads and the median of a few more."""

    def take() -> float:
        if (first := timed(work)[0]) > shortest:
            return first
        times: list[float] = []
        while sum(times) < shortest:
            times.append(timed(work)[0])
        return statistics.median(times)

    return take


def in_alternation(*turns: Callable[[], float]) -> list[float]:
    """The median of each side's seconds. They take turns, so that a host whose speed drifts treats them alike."""
    rounds = [[take() for take in turns] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def measure_peer(work: Callable[[], Any], *, compiles: bool = False, once_if_long: bool = False) -> tuple[float, Any]:
    """The time and the result. A long first run counts if it is the faster, unless it may have compiled something."""
    first, result = timed(work)
    if first <= LONG_ENOUGH or compiles:
        return median_seconds(work), result
    return first if once_if_long else min(first, median_seconds(work)), result


def resident_peak(work: Callable[[], Any]) -> int:
    """The most memory that the process holds during the work, beyond what it held before."""

    def status(name: str) -> int:
        return 1024 * int(Path("/proc/self/status").read_text(encoding="utf-8").split(f"{name}:")[1].split()[0])

    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5", encoding="ascii")  # Resets the peak.
    before = status("VmRSS")
    work()
    return status("VmHWM") - before


def is_compiling() -> bool:
    """Whether the cuda plugin has a thread at work on that."""
    try:
        return any(name.read_text() == "serrate-compile\n" for name in Path("/proc/self/task").glob("*/comm"))
    except OSError:  # Some thread has just ended.
        return True


def wait_for_compiler() -> None:
    time.sleep(0.05)
    while is_compiling():
        time.sleep(0.05)


def computed(result: Any) -> Any:
    """The result, once its arrays are computed and its histograms' counts have reached the host."""
    sr.materialize(result)
    for part in result if isinstance(result, tuple) else (result,):
        if isinstance(part, sr.Histogram):
            _ = part.counts
    return result


class Repeated:
    """Serrate's work, which builds a result from inputs that are already on the backend. A call computes it anew.

    Serrate does not repeat work whose result is still alive, so drop each result before the next call, and end with
    check(). Making this object runs the work for the first time.
    """

    def __init__(self, work: Callable[[], Any], backend: str) -> None:
        self.work, self.backend = work, backend
        self.first = self._explain()
        if not self.first.kernels and not self.first.bytes_to_backend:
            raise RuntimeError("the first run did no work, so its result was still alive")

    def __call__(self) -> Any:
        with sr.default_backend(self.backend):
            return computed(self.work())

    def _explain(self) -> sr.Explanation:
        with sr.explain() as explanation:
            self()
        return explanation

    def check(self) -> sr.Explanation:
        """Runs once more, and fails unless that launches as many kernels as the first run did."""
        first, last = self.first, self._explain()
        if last.kernels.total() < first.kernels.total() or (first.bytes_to_backend and not last.backends):
            raise RuntimeError(f"a later run reused work of the first.\nFirst:\n{first}\nLater:\n{last}")
        return last


def warm_up(*cases: Repeated) -> None:
    """Has the cuda plugin compile their programs."""
    if on_gpu := [case for case in cases if case.backend.startswith("cuda")]:
        for case in on_gpu * WARMING_RUNS:
            case()
        wait_for_compiler()


@dataclass
class Timing:
    seconds: float
    kernels: int
    synchronizations: int
    peak_bytes: int
    result: Any


def measure(work: Callable[[], Any], backend: str) -> Timing:
    """Times Serrate. `work` builds a result from inputs that are already on the backend."""
    case = Repeated(work, backend)
    peak = peak_bytes(case)
    warm_up(case)
    with sr.default_backend(backend):
        seconds = median_seconds(lambda: computed(work()))
    last = case.check()
    return Timing(seconds, last.kernels.total(), last.synchronizations, peak, case())


def peak_bytes(case: Repeated) -> int:
    """The most memory that one run takes, from an empty pool."""
    held = sr.memory_use(case.backend, trim=True).in_use
    resident = resident_peak(case)
    return resident if case.backend.startswith("cpu") else sr.memory_use(case.backend).peak - held


def time_queries(events: Any, backend: str) -> dict[str, Timing]:
    """Each result is a digest and the bin counts, so that no query keeps alive what a later one could reuse."""
    inputs = {"events": sr.materialize(sr.to_backend(events, backend))}
    timings = {}
    for name in QUERIES:
        timing = timings[name] = measure(evaluator(query_text(name), "serrate", inputs), backend)
        timing.result = sr.digest(timing.result), counts_of(timing.result)
    return timings


def seconds_of(timings: dict[str, Timing]) -> dict[str, float]:
    return {name: timing.seconds for name, timing in timings.items()}


def require_same(ours: dict[str, Timing], others: dict[str, Timing], where: str) -> None:
    for name, timing in ours.items():
        require(timing.result == others[name].result, f"{name} {where}")


def _time_drawn_queries(count: int, backend: str, plugin: str | None) -> dict[str, Timing]:
    if plugin is not None:
        sr.load_plugin(plugin)
    return time_queries(draw_events(count, backend), backend)


def time_queries_apart(count: int, backend: str, plugin: str | None = None, **environment: str) -> dict[str, Timing]:
    """In a process of its own, where no other library's threads wait for work."""
    return dict(in_new_process(_time_drawn_queries, count, backend, plugin, **environment))


def in_new_process(function: Callable[..., Any], *arguments: Any, **environment: str) -> Any:
    earlier = {name: os.environ.get(name) for name in environment}
    os.environ.update(environment)
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(function, *arguments).result()
    finally:
        for name, value in earlier.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def run_cpp(program: Path, pattern: str, backend: str) -> dict[tuple[str, ...], dict[str, Any]]:
    """The medians of serrate-bench's cases, by the first two parts of their names."""
    command = [str(program), "--benchmark_format=json", f"--benchmark_filter={pattern}"]
    output = subprocess.check_output(command, text=True, env=os.environ | {"SERRATE_BACKEND": backend})
    runs = json.loads(output)["benchmarks"]
    for run in runs:
        require(not run.get("error_occurred"), run["name"])
    return {tuple(run["name"].split("/")[:2]): run for run in runs if run.get("aggregate_name") == "median"}


def ratios(numerators: dict[str, float], denominators: dict[str, float]) -> dict[str, float]:
    """For the cases that both sides have."""
    return {name: numerators[name] / denominators[name] for name in numerators if name in denominators}


def geometric_mean(values: Iterable[float]) -> float:
    listed = list(values)
    return statistics.geometric_mean(listed) if listed else math.nan
