"""Single operations on the CPU: against Awkward, Polars, plain loops and a parallel copy."""

import ctypes
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import serrate as sr
import workloads
from report import Report, figure, milliseconds, percent, row, times
from timing import (
    Repeated,
    in_alternation,
    in_new_process,
    measure,
    measure_peer,
    require,
    run_cpp,
    turn,
)
from workloads import OPERATIONS, draw_offsets, draw_values, evaluator, lists_of, short_lists

# bench.py sets this, so that it reaches every process.
VARIANT = os.environ["SERRATE_BENCH_VARIANT"]
ALL_THREADS = f"cpu:variant={VARIANT}"
ONE_THREAD = f"cpu:threads=1,variant={VARIANT}"
ITEMS = workloads.ITEMS["cpu"]
STREAMED_ITEMS = 200_000_000
GIANT_ITEMS = 50_000_000
AROUND_GIANT = 10_000_000
TINY = [[0.5, 0.25, 1.5], [], [4.5, 2.5], [0.75], [3.5, 0.125, 6.5, 5.5]]
TINY_TEXTS = {"add": "x + 1", "sum": "sum(x, axis=1)", "sort": "sort(x)"}


def is_close(ours: Any, theirs: Any) -> bool:
    """Sums may be added in another order."""
    return bool(sr.all(sr.isclose(ours, theirs, rtol=1e-6, atol=0), axis=None)) and bool(
        sr.array_equal(sr.is_none(ours), sr.is_none(theirs))
    )


def time_polars() -> dict[str, float]:
    """In a process of its own, which can limit Polars to one thread."""
    import polars as pl

    inputs = short_lists(ITEMS, sr.backend())
    frame = pl.DataFrame({name: pl.Series(sr.to_arrow(array)) for name, array in inputs.items()})
    x, y, item = pl.col("x"), pl.col("y"), pl.element()
    expressions = {
        "sum": x.list.sum(),
        "max": x.list.max(),
        "argmax": x.list.arg_max(),
        "filter": x.list.filter(item > 0.5),
        "sort": x.list.sort(),
        "argsort": x.list.eval(item.arg_sort()),
        "elementwise": (x * x + y * y).list.eval(item.sqrt()),
    }
    seconds = {}
    for name, expression in expressions.items():
        seconds[name], result = measure_peer(lambda chosen=expression: frame.select(chosen))
        theirs, ours = sr.from_arrow(result.to_series()), evaluator(OPERATIONS[name], "serrate", inputs)()
        if name == "argsort":  # Its order of equal items is not defined.
            theirs, ours = inputs["x"][theirs], inputs["x"][ours]
        require(is_close(ours, theirs), f"{name} and Polars's")
    return seconds


def eight_operations(report: Report) -> None:
    inputs = short_lists(ITEMS, ONE_THREAD)
    spread = {name: sr.materialize(sr.to_backend(array, ALL_THREADS)) for name, array in inputs.items()}
    both = sr.to_awkward(sr.zip(inputs))
    one, every, awkward = {}, {}, {}
    for name, text in OPERATIONS.items():
        ours = measure(evaluator(text, "serrate", inputs), ONE_THREAD)
        shared = measure(evaluator(text, "serrate", spread), ALL_THREADS)
        awkward[name], theirs = measure_peer(evaluator(text, "awkward", {"x": both.x, "y": both.y}))
        require(is_close(ours.result, sr.from_awkward(theirs, backend=ONE_THREAD)), f"{name} and Awkward's")
        require(sr.digest(ours.result) == sr.digest(shared.result), f"{name} on one thread and on all")
        one[name], every[name] = ours.seconds, shared.seconds
    polars = in_new_process(time_polars, POLARS_MAX_THREADS="1")
    lines = {"`cpu`, 1 thread": one, "`cpu`, all threads": every, "Awkward": awkward, "Polars, 1 thread": polars}
    report.table(
        f"Operations on {ITEMS // 5 // 10**6} million lists of mean length 5, in milliseconds.",
        list(OPERATIONS),
        [row(label, values, OPERATIONS) for label, values in lines.items()],
    )


def time_against_copy(
    text: str, build: Callable[[str], dict[str, Any]], copies: list[Callable[[], float]]
) -> tuple[float, float, float, Any]:
    """The seconds on one thread and on all, the faster copy's bytes a second, and the result."""
    one, every = (
        Repeated(evaluator(text, "serrate", build(backend)), backend) for backend in (ONE_THREAD, ALL_THREADS)
    )
    alone, together, *per_byte = in_alternation(turn(one), turn(every), *copies)
    require(min(per_byte) > 0, "a copy and its source")
    one.check()
    every.check()
    require(sr.digest(one()) == sr.digest(result := every()), f"{text} on one thread and on all")
    return alone, together, 1 / min(per_byte), result


def bandwidth(report: Report, threads: int, peers: ctypes.CDLL) -> None:
    x, y = draw_values(STREAMED_ITEMS, 2), draw_values(STREAMED_ITEMS, 3)
    peers.time_copy.restype = ctypes.c_double
    copies: list[Callable[[], float]] = [partial(peers.time_copy, threads, past_caches) for past_caches in (0, 1)]
    long = draw_offsets("mean 10,000", STREAMED_ITEMS)
    short = draw_offsets("mean 5", AROUND_GIANT)
    middle = len(short) // 2
    giant = np.concatenate([short[: middle + 1], short[middle:] + GIANT_ITEMS])
    rows = []
    for name, offsets in [("elementwise", long), ("sum", long), ("sum", giant), ("filter", giant), ("sort", giant)]:
        items, lists = int(offsets[-1]), len(offsets)
        columns = {"x": x[:items], "y": y[:items]}
        one, every, limit, result = time_against_copy(OPERATIONS[name], partial(lists_of, offsets, **columns), copies)
        moved = {"elementwise": 12 * items, "sum": 4 * items + 12 * lists, "sort": 8 * items + 8 * lists}.get(name)
        moved = moved or 4 * items + 16 * lists + 4 * int(sr.sum(sr.num(result)))
        label = f"{name}, {'giant' if offsets is giant else 'long lists'}"
        cells = milliseconds(one), milliseconds(every), times(one / every), figure(limit / 1e9)
        rows.append([label, *cells, percent(moved / every / limit)])
    report.table(
        f"Long lists hold {STREAMED_ITEMS // 10**6} million items at mean length 10,000. The giant has"
        f" {GIANT_ITEMS // 10**6} million, among {AROUND_GIANT // 5 // 10**6} million short lists. The copy is on all"
        " threads, by the faster of `memcpy` and non-temporal stores.",
        ["1 thread, ms", "All threads, ms", "Gain", "Copy, GB/s", "Share of the copy"],
        rows,
    )


def from_cpp(report: Report, program: Path) -> None:
    seconds = {name: run["real_time"] / 1e9 for name, run in run_cpp(program, "-^bandwidth/", "cpu").items()}
    loops = {"length": "`sqrt(x*x + y*y)`", "sine": "`sin(x)`"}
    plain, ours = ({name: seconds[side, name] for name in loops} for side in ("plain", "one_thread"))
    report.table(
        f"From C++, on {STREAMED_ITEMS // 10**6} million float32 items, in milliseconds.",
        list(loops.values()),
        [row("`cpu`, 1 thread", ours, loops), row("A plain loop at `-O2`", plain, loops)],
    )

    tiny = {name: seconds["tiny", name] for name in TINY_TEXTS}
    inputs = {"x": ak.Array(TINY)}
    for text in TINY_TEXTS.values():
        require(evaluator(text, "awkward", inputs)().to_list() == sr.query(text, x=sr.Array(TINY)).to_list(), text)
    awkward = {name: measure_peer(evaluator(text, "awkward", inputs))[0] for name, text in TINY_TEXTS.items()}
    report.table(
        "One operation on 10 items in 5 lists, computed, in microseconds.",
        [f"`{text}`" for text in TINY_TEXTS.values()],
        [
            row(label, values, TINY_TEXTS, lambda time: figure(time * 1e6))
            for label, values in (("`cpu`, from C++", tiny), ("Awkward", awkward))
        ],
    )
