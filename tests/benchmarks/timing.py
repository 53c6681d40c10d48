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


def turn(work: Callable[[], Any]) -> Callable[[], float]:
    """A turn for in_alternation: one long run, or one that wakes the threads and the median of a few more."""

    def take() -> float:
        if (first := timed(work)[0]) > SHORTEST_TURN:
            return first
        times: list[float] = []
        while sum(times) < SHORTEST_TURN:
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


@dataclass
class Timing:
    seconds: float
    kernels: int
    synchronizations: int
    peak_bytes: int
    result: Any


def computing(work: Callable[[], Any], backend: str) -> Callable[[], Any]:
    def run() -> Any:
        with sr.default_backend(backend):
            return sr.materialize(work())

    return run


def measure(work: Callable[[], Any], backend: str) -> Timing:
    """Times Serrate. `work` builds a result from inputs that are already on the backend."""

    def run() -> Any:
        return sr.materialize(work())

    with sr.default_backend(backend):
        held = sr.memory_use(backend, trim=True).in_use
        with sr.explain() as first:
            resident = resident_peak(run)
        peak = resident if backend.startswith("cpu") else sr.memory_use(backend).peak - held
        if backend.startswith("cuda"):
            for _ in range(WARMING_RUNS):
                run()
            wait_for_compiler()
        seconds = median_seconds(run)
        with sr.explain() as last:
            result = run()
    if last.kernels.total() < first.kernels.total():
        raise RuntimeError(f"a later run launched {last.kernels}, and so reused work of the first: {first.kernels}")
    return Timing(seconds, last.kernels.total(), last.synchronizations, peak, result)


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
