"""Times this build and another one in turns, on the nine queries and the eight operations.

Two builds of a module cannot share a process, so each runs this file as a worker, which answers lines of JSON.
"""

import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import serrate as sr
from report import Report, milliseconds
from timing import Repeated, geometric_mean, require, turn, warm_up
from workloads import EVENTS, ITEMS, OPERATIONS, QUERIES, draw_events, evaluator, query_text, short_lists

CASES = [*QUERIES, *OPERATIONS]
# Where its memory lies can make one process faster than another, so the rounds are spread over several pairs of them.
LAUNCHES = 3
ROUNDS = 3
SHORTEST_TURN = 0.03


def serve(backend: str) -> None:
    kind = backend.partition(":")[0]
    events, lists = {"events": draw_events(EVENTS[kind], backend)}, short_lists(ITEMS[kind], backend)
    works = {name: evaluator(query_text(name), "serrate", events) for name in QUERIES}
    works |= {name: evaluator(text, "serrate", lists) for name, text in OPERATIONS.items()}
    cases = {name: Repeated(work, backend) for name, work in works.items()}
    warm_up(*cases.values())
    print(json.dumps(sr.__file__), flush=True)
    for line in sys.stdin:
        request, name = json.loads(line)
        case = cases[name]
        answer: object
        if request == "time":
            answer = turn(case, SHORTEST_TURN)()
        elif request == "kernels":
            answer = case.check().kernels.total()
        else:
            answer = sr.digest(case())
        print(json.dumps(answer), flush=True)


class Worker(subprocess.Popen[str]):
    def __init__(self, build: Path, backend: str, environment: dict[str, str]) -> None:
        self.package = build.absolute() / "python"
        variables = os.environ | environment | {"PYTHONPATH": str(self.package)}
        command = [sys.executable, __file__, backend]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=variables)

    def answer(self) -> Any:
        assert self.stdout is not None
        if not (line := self.stdout.readline()):
            sys.exit(f"the worker for {self.package} ended with status {self.wait()}")
        return json.loads(line)

    def wait_until_ready(self) -> None:
        if not Path(module := self.answer()).is_relative_to(self.package):
            sys.exit(f"the worker for {self.package} imported {module}")

    def ask(self, request: str, name: str) -> Any:
        print(json.dumps([request, name]), file=self.stdin, flush=True)
        return self.answer()


def compare(report: Report, this: Path, other: Path, backend: str, **environment: str) -> None:
    seconds: dict[str, list[tuple[float, float]]] = defaultdict(list)
    kernels = {}
    for launch in range(LAUNCHES):
        with Worker(this, backend, environment) as ours, Worker(other, backend, environment) as theirs:
            ours.wait_until_ready()
            theirs.wait_until_ready()
            for name in CASES:
                for number in range(launch * ROUNDS, (launch + 1) * ROUNDS):
                    order = (ours, theirs) if number % 2 == 0 else (theirs, ours)
                    found = {worker: worker.ask("time", name) for worker in order}
                    seconds[name].append((found[ours], found[theirs]))
                kernels[name] = [str(worker.ask("kernels", name)) for worker in (ours, theirs)]
                if launch == 0:
                    require(ours.ask("digest", name) == theirs.ask("digest", name), f"{name} in the two builds")
    rows, ratios = [], {}
    for name, pairs in seconds.items():
        low, ratios[name], high = statistics.quantiles(a / b for a, b in pairs)
        medians = (milliseconds(statistics.median(side)) for side in zip(*pairs, strict=True))
        rows.append([name, *medians, f"{ratios[name]:.3f}", f"{low:.2f} to {high:.2f}", *kernels[name]])
    means = (geometric_mean(ratios[name] for name in names) for names in (QUERIES, OPERATIONS))
    settings = "".join(f" with {name}={value}" for name, value in environment.items())
    report.table(
        f"`{backend}`{settings}, against {other}. A ratio below 1 means that this build is faster.",
        ["This, ms", "Other, ms", "Median ratio", "Quartiles", "Kernels", "Other's kernels"],
        rows,
    )
    report.say("The mean ratio is {:.3f} for the queries and {:.3f} for the operations.".format(*means))


if __name__ == "__main__":
    serve(sys.argv[1])
