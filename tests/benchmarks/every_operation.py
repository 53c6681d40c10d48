"""Every operation in the table: against the fastest peer on one thread, and as a multiple of `x + 1`."""

import re
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import serrate as sr
from operation_cases import Case, all_cases, draw_inputs
from report import Report, figure, markdown_table, milliseconds, times
from timing import WARMING_RUNS, Disagreement, geometric_mean, in_new_process, wait_for_compiler
from workloads import evaluator

ITEMS = {"cpu": 1_000_000, "cuda": 20_000_000}
YARDSTICK = "x + 1"
# A time is the least of all runs after a first. A turn's second run finds the inputs in the caches, which a run of
# more than LONG_RUN seconds does not notice.
TURNS = 3
RUNS_IN_TURN = 2
LONG_RUN = 0.01
WORST = 8
# On the GPU, cases that take more than this many yardsticks are timed again with their programs compiled.
SLOW = 10
# The target for the cases that need no sort.
MOST_YARDSTICKS = 15
# The GPU's results are compared with the CPU's on this share of the items, which the CPU computes in little time.
CHECKED_SHARE = 50
# Peers add in another order, and often in float32.
TOLERANCE = {"rtol": 2e-3, "atol": 1e-4}
# Awkward lacks these, and passes NumPy's functions of those names to NumPy.
NOT_IN_AWKWARD = {"cumsum", "erf", "erfc", "group_by", "histogram", "isin", "median", "normal", "quantile"}
NOT_IN_AWKWARD |= {"uniform", "unique"}


@dataclass
class Figures:
    text: str
    seconds: float
    kernels: int
    sorts: bool
    peers: dict[str, float]

    def speed_up(self, *peers: str) -> float | None:
        """Against the fastest of these, or of all."""
        theirs = [seconds for peer, seconds in self.peers.items() if peer in peers or not peers]
        return min(theirs) / self.seconds if theirs else None


def least_seconds(works: list[Callable[[], Any]], clock: Callable[[], float]) -> list[float]:
    """The sides take turns, so that a host whose speed drifts treats them alike."""
    taken: list[list[float]] = [[] for _ in works]
    for _ in range(TURNS):
        for work, runs in zip(works, taken, strict=True):
            for _ in range(RUNS_IN_TURN):
                start = clock()
                work()
                runs.append(clock() - start)
                if runs[-1] > LONG_RUN:
                    break
    return [min(runs) for runs in taken]


def in_serrate(text: str, inputs: dict[str, Any], backend: str) -> Callable[[], Any]:
    # The table's own functions include those that Python has as methods of vectors.
    build = evaluator(text, "serrate", sr._core.plain_operations | sr._core.operations | inputs)

    def work() -> Any:
        with sr.default_backend(backend):
            result = build()
            return sr.materialize(result) if isinstance(result, sr.Array | sr.Record | tuple | list) else result

    return work


def time_case(text: str, inputs: dict[str, Any], backend: str, **peers: Callable[[], Any]) -> Figures:
    """Nothing keeps a result alive, so each run starts from the inputs."""
    work = in_serrate(text, inputs, backend)
    with sr.explain() as first:
        work()
    clock = time.perf_counter if backend == "cuda" else time.process_time
    seconds, *theirs = least_seconds([work, *peers.values()], clock)
    with sr.explain() as last:
        work()
    if last.kernels["sort"] < first.kernels["sort"] or bool(first.kernels) != bool(last.kernels):
        raise RuntimeError(f"a later run of {text} reused work of the first")
    return Figures(text, seconds, last.kernels.total(), last.kernels["sort"] > 0, dict(zip(peers, theirs, strict=True)))


def agree(ours: Any, theirs: Any) -> bool:
    """Whether the values are close and lie in the same lists. NaN counts as missing, as peers differ on empty lists."""
    if isinstance(ours, tuple | list) and ours and isinstance(ours[0], sr.Array):
        return all(agree(one, other) for one, other in zip(ours, theirs, strict=True))
    if isinstance(ours, sr.Record):
        return all(agree(ours[name], theirs[name]) for name in ours.fields)
    if isinstance(ours, float | np.floating):
        return bool(np.isclose(ours, theirs, **TOLERANCE))
    if not isinstance(ours, sr.Array | np.ndarray):
        return bool(ours == theirs)
    theirs = sr.from_arrow(theirs) if type(theirs).__module__.startswith("polars") else sr.Array(theirs)
    ours, theirs = (sr.without_parameters(sr.nan_to_none(side)) for side in (sr.Array(ours), theirs))
    is_close = sr.almost_equal(ours, theirs, **TOLERANCE, dtype_exact=False, check_regular=False)
    # That also compares whether items may be missing, on which the peers differ.
    return bool(is_close or ours.tolist() == theirs.tolist())


def peers_inputs(inputs: dict[str, Any]) -> dict[str, dict[str, Any]]:
    import awkward as ak
    import polars as pl
    import vector

    vector.register_awkward()
    flat = {name: array for name, array in inputs.items() if array.ndim == 1 and name not in ("mixed", "either")}
    numbers = ("flat", "other", "keys", "ids", "edges", "grid", "wide")
    coded = ak.str.to_categorical(sr.to_awkward(sr.from_categorical(inputs["coded"])))
    return {
        "Awkward": {name: sr.to_awkward(array) for name, array in inputs.items()}
        | {"coded": coded, "len": len, "str": ak.str},
        "NumPy": vars(np) | {name: sr.to_numpy(inputs[name]) for name in numbers},
        "Polars": {"DataFrame": pl.DataFrame, "col": pl.col, "Int64": pl.Int64}
        | {name: pl.Series(sr.to_arrow(inputs[name])) for name in [*flat, "x", "n"]},
    }


def chosen_cases(pattern: str) -> list[tuple[str, Case]]:
    return [(name, case) for name, cases in all_cases().items() for case in cases if re.search(pattern, case.text)]


def time_on_cpu(backend: str, pattern: str) -> list[Figures]:
    """In a process of its own, which can limit Polars to one thread. The first figures are those of the yardstick."""
    warnings.simplefilter("ignore")
    inputs = draw_inputs(ITEMS["cpu"], backend)
    theirs = peers_inputs(inputs)
    found, differing = [time_case(YARDSTICK, inputs, backend)], []
    for name, case in chosen_cases(pattern):
        awkward = case.text if case.awkward is None and name not in NOT_IN_AWKWARD else case.awkward
        texts = {"Awkward": awkward, "NumPy": case.numpy, "Polars": case.polars}
        peers = {peer: evaluator(text, "awkward", theirs[peer]) for peer, text in texts.items() if text}
        with sr.default_backend(backend):
            for peer, work in peers.items():
                if not agree(in_serrate(case.text, inputs, backend)(), work()) and case.is_well_conditioned:
                    differing.append(f"{case.text} and {peer}'s")
        found.append(time_case(case.text, inputs, backend, **peers))
    if differing:
        raise Disagreement(f"the results differ: {'; '.join(differing)}")
    return found


def time_on_gpu(pattern: str) -> list[Figures]:
    texts = [YARDSTICK, *(case.text for _, case in chosen_cases(pattern))]
    few = {backend: draw_inputs(ITEMS["cuda"] // CHECKED_SHARE, backend) for backend in ("cuda", "cpu")}

    def differs(text: str) -> bool:
        return len({digest_of(in_serrate(text, inputs, backend)()) for backend, inputs in few.items()}) > 1

    if differing := list(filter(differs, texts)):
        raise Disagreement(f"the results differ on cuda and on cpu: {'; '.join(differing)}")
    inputs = draw_inputs(ITEMS["cuda"], "cuda")
    return [time_case(text, inputs, "cuda") for text in texts]


def time_compiled(texts: list[str]) -> dict[str, float]:
    inputs = draw_inputs(ITEMS["cuda"], "cuda")
    for text in texts:
        for _ in range(WARMING_RUNS):
            in_serrate(text, inputs, "cuda")()
    wait_for_compiler()
    return {text: time_case(text, inputs, "cuda").seconds for text in texts}


def digest_of(result: Any) -> str:
    if isinstance(result, tuple | list):
        return " ".join(map(digest_of, result))
    return str(sr.digest(result) if isinstance(result, sr.Array | sr.Record | np.ndarray) else result)


def rows_of(cases: list[Figures], yardstick: float, with_peers: bool) -> list[list[str]]:
    rows = []
    for case in cases:
        cells = [f"`{'; '.join(case.text.splitlines())}`", milliseconds(case.seconds), figure(case.seconds / yardstick)]
        peers = [case.speed_up(peer) for peer in ("Awkward", "NumPy", "Polars")] * with_peers
        rows.append(cells + ["" if ratio is None else times(ratio) for ratio in peers])
    return rows


def against_peers(report: Report, backend: str, pattern: str | None) -> None:
    yardstick, *cases = in_new_process(time_on_cpu, backend, pattern or "", POLARS_MAX_THREADS="1")
    header = ["Milliseconds", f"Times `{YARDSTICK}`", "Against Awkward", "NumPy", "Polars"]
    if pattern is not None:
        print(markdown_table(["", *header], rows_of(cases, yardstick.seconds, True)), end="\n\n")
    computing = [case for case in cases if case.kernels]
    rows = []
    for label, peers in {"Awkward": ["Awkward"], "NumPy": ["NumPy"], "Polars": ["Polars"], "The fastest": []}.items():
        if ratios := [ratio for case in computing if (ratio := case.speed_up(*peers))]:
            slower = sum(ratio < 1 for ratio in ratios)
            rows.append([label, str(len(ratios)), times(geometric_mean(ratios)), times(min(ratios)), str(slower)])
    report.table(
        f"{len(cases)} cases of the operations, on {ITEMS['cpu'] // 10**6} million items and one thread. These are the"
        f" speed-ups in the {len(computing)} that run a kernel, against each peer that has the operation.",
        ["Cases", "Speed-up, mean", "Least", "Cases below 1\N{MULTIPLICATION SIGN}"],
        rows,
    )
    worst = sorted(computing, key=lambda case: case.speed_up() or np.inf)[:WORST]
    report.table("The cases with the least speed-up.", header, rows_of(worst, yardstick.seconds, True))


def on_gpu(report: Report, pattern: str | None) -> None:
    # Compiling the programs of all cases would take minutes. The yardstick is as fast either way.
    yardstick, *cases = in_new_process(time_on_gpu, pattern or "", SERRATE_CUDA_COMPILE="never")
    slow = [case.text for case in cases if case.seconds > SLOW * yardstick.seconds]
    compiled = in_new_process(time_compiled, slow, SERRATE_CUDA_COMPILE="hot", SERRATE_CUDA_CACHE="off")
    header = ["Milliseconds", f"Times `{YARDSTICK}`", "The same, compiled"]

    def rows(some: list[Figures]) -> list[list[str]]:
        last = [figure(compiled[case.text] / yardstick.seconds) if case.text in compiled else "" for case in some]
        return [[*cells, cell] for cells, cell in zip(rows_of(some, yardstick.seconds, False), last, strict=True)]

    def yardsticks(case: Figures) -> float:
        return compiled.get(case.text, case.seconds) / yardstick.seconds

    if pattern is not None:
        print(markdown_table(["", *header], rows(cases)), end="\n\n")
    for sorts, which in ((False, "do not sort"), (True, "sort")):
        if kind := [case for case in cases if case.kernels and case.sorts == sorts]:
            mean = geometric_mean(case.seconds / yardstick.seconds for case in kind)
            over = sum(yardsticks(case) > MOST_YARDSTICKS for case in kind)
            report.table(
                f"On {ITEMS['cuda'] // 10**6} million items, the {len(kind)} cases that {which} take {figure(mean)}"
                f" times as long as `{YARDSTICK}` in the mean, with every program interpreted. Compiled, {over}"
                f" take more than {MOST_YARDSTICKS} times as long. These are the slowest.",
                header,
                rows(sorted(kind, key=yardsticks, reverse=True)[:WORST]),
            )
