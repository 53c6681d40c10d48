"""Times q5 to q8 on a small file, operations on ten items, and the import, in Serrate and in Awkward.

Python evaluates the same text for both, in one process, on data that is in memory. Exits with 1 if a query is less than
10 times as fast as Awkward's, an operation less than 20 times, or the import is slower.
"""

import argparse
import ast
import os
import statistics
import subprocess
import sys
import timeit
from pathlib import Path

import awkward as ak
import numpy as np
import serrate as sr

QUERIES = Path(__file__).parents[2] / "docs/examples/queries"
LEAST_RATIO = 10
LEAST_OPERATION_RATIO = 20
ROUNDS = 15
TEN_ITEMS = [[1.0, 2.0, 3.0], [], [4.0, 5.0], [6.0], [7.0, 8.0, 9.0, 10.0]]
OPERATIONS = ["x + 1", "np.sqrt(x)", "x[x > 2]", "m.sum(x, axis=1)", "m.sort(x)", "m.where(x > 2, x, 0)", "noted + 1"]


def awkward_histogram(x, bins, range):
    return np.histogram(ak.to_numpy(ak.flatten(x, axis=None)).astype(np.float64), bins=bins, range=range)[0]


def serrate_histogram(x, bins, range):
    return sr.histogram(x, bins=bins, range=range).counts


def runner(text, names):
    *steps, last = ast.parse(text).body
    body, result = compile(ast.Module(steps, []), "query", "exec"), compile(ast.Expression(last.value), "query", "eval")

    def run():
        scope = dict(names)
        exec(body, scope)
        return eval(result, scope)

    return run


def median_times(*functions):
    """Takes turns, so that a busy machine slows all alike."""
    counts = [max(1, round(0.05 / timeit.timeit(function, number=1))) for function in functions]
    rounds = [[timeit.timeit(f, number=n) / n for f, n in zip(functions, counts, strict=True)] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def import_time(module):
    code = f"import time; start = time.perf_counter(); import {module}; print(time.perf_counter() - start)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", nargs="?", type=Path, help="by default events/ttbar.parquet in SERRATE_TEST_DATA")
    path = parser.parse_args().events
    if path is None and not os.environ.get("SERRATE_TEST_DATA"):
        parser.error("give a file of events, or set SERRATE_TEST_DATA")
    path = path or Path(os.environ["SERRATE_TEST_DATA"], "events/ttbar.parquet")

    used = {name for name in vars(sr) if not name.startswith("_")}
    ours = {name: getattr(sr, name) for name in used}
    theirs = {name: getattr(ak, name, None) or getattr(np, name, None) for name in used}
    ours |= {"histogram": serrate_histogram, "events": sr.materialize(sr.from_parquet(path))}
    theirs |= {"histogram": awkward_histogram, "events": ak.from_parquet(path)}

    print(f"{len(ours['events'])} events, backend {sr.backend()}, Awkward {ak.__version__}, median of {ROUNDS}")
    print(f"{'':22}{'Serrate':>12}{'Awkward':>12}{'ratio':>8}")
    passed = True

    def report(name, serrate, awkward, least):
        nonlocal passed
        passed &= awkward / serrate >= least
        print(f"{name:22}{serrate * 1e3:9.4f} ms{awkward * 1e3:9.3f} ms{awkward / serrate:8.1f}", flush=True)

    for name in ("q5", "q6", "q7", "q8"):
        runs = [runner((QUERIES / f"{name}.query").read_text(), names) for names in (ours, theirs)]
        np.testing.assert_equal(*(run() for run in runs))
        report(name, *median_times(*runs), LEAST_RATIO)
    for text in OPERATIONS:
        scopes = [
            {"m": m, "np": np, "x": m.Array(TEN_ITEMS), "noted": m.Array(TEN_ITEMS, attrs={"a": 1})} for m in (sr, ak)
        ]
        runs = [eval(f"lambda: m.materialize({text})", scopes[0]), eval(f"lambda: {text}", scopes[1])]
        np.testing.assert_equal(*(run().to_list() for run in runs))
        report(text, *median_times(*runs), LEAST_OPERATION_RATIO)
    rounds = [(import_time("serrate"), import_time("awkward")) for _ in range(ROUNDS)]
    report("import", *map(statistics.median, zip(*rounds, strict=True)), 1)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
