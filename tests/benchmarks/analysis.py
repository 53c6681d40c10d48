"""The ttbar analysis from a ROOT file: against Awkward and compiled RDataFrame, on a GPU, and streamed."""

import atexit
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import serrate as sr
from report import Report, figure, megabytes, milliseconds, times
from timing import Repeated, in_alternation, in_new_process, require, resident_peak, timed, turn, warm_up
from workloads import ROOT, test_data

EXAMPLE = ROOT / "docs" / "examples" / "analysis" / "ttbar.py"
EVENTS = 1_000_000
# So few that their time is the start-up's.
FEW_EVENTS = 1_000
COPIES_IN_MEMORY = [1, 5, 20]
# Gives a file's table and the seconds that it took.
Side = Callable[[Path], tuple[list[str], float]]


@cache
def folder() -> Path:
    made = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, made)
    return made


def corrections_file() -> Path:
    return test_data() / "analysis" / "corrections.json"


@cache
def sample(events: int) -> Path:
    path, data = folder() / f"{events}.root", test_data()
    arguments = [data / "analysis" / "make_samples.py", data / "events" / "ttbar.root", path, str(events), "ttbar"]
    subprocess.check_call([sys.executable, *arguments])
    return path


def example() -> Callable[[Any], Any]:
    corrections = sr.corrections.CorrectionSet.from_file(corrections_file())
    return partial(runpy.run_path(str(EXAMPLE))["analyse"], corrections=corrections)


def lines_of(*command: object, **environment: str) -> list[str]:
    return subprocess.check_output(list(map(str, command)), text=True, env=os.environ | environment).splitlines()


def self_timed(*command: object) -> tuple[list[str], float]:
    *table, seconds = lines_of(*command)
    return table, float(seconds.removesuffix(" s"))


def script_side(script: Path) -> Side:
    one_thread = {"SERRATE_BACKEND": "cpu", "SERRATE_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return lambda file: timed(partial(lines_of, sys.executable, script, file, **one_thread))[::-1]


def example_side(threads: int) -> Side:
    command = ["env", f"SERRATE_THREADS={threads}", sys.executable, EXAMPLE]
    return lambda file: self_timed(*command, file, corrections_file(), "--backend", "cpu")


def with_two_lines_changed(script: Path) -> Path:
    text = script.read_text(encoding="utf-8").replace("import awkward as ak\n", "import serrate as ak\n")
    text = text.replace("import correctionlib\n", "from serrate import corrections as correctionlib\n")
    shutil.copy(corrections_file(), folder())
    (folder() / script.name).write_text(text, encoding="utf-8")
    return folder() / script.name


def rdataframe_side(environment: Path, threads: int) -> Side:
    within, program = ["micromamba", "run", "-p", environment], folder() / "rdataframe_ttbar"
    if not environment.exists():
        lines_of("micromamba", "create", "-y", "-p", environment, "-c", "conda-forge", "root_base", "nlohmann_json")
    if not program.exists():
        flags = lines_of(*within, "root-config", "--cflags", "--libs")[0].split()
        source = test_data() / "peers" / "rdataframe_ttbar.cpp"
        lines_of(*within, "x86_64-conda-linux-gnu-g++", "-O3", source, *flags, "-o", program)
    return lambda file: self_timed(*within, program, file, corrections_file(), threads)


def against_peers(report: Report, build: Path) -> None:
    original = test_data() / "analysis" / "ttbar.py"
    pairs = {
        "Two lines changed, against Awkward, 1 thread": (
            script_side(with_two_lines_changed(original)),
            script_side(original),
        )
    }
    for threads, label in ((1, "1 thread"), (2, "2 threads")):
        pairs[f"The tutorial's, against RDataFrame, {label}"] = (
            example_side(threads),
            rdataframe_side(build / "root", threads),
        )
    tables: set[frozenset[str]] = set()

    def seconds(side: Side, events: int) -> float:
        table, took = side(sample(events))
        if events == EVENTS:
            tables.add(frozenset(table))  # RDataFrame's rows come in another order.
            require(len(tables) == 1, f"the tables {tables}")
        return took

    rows = []
    for label, sides in pairs.items():
        turns = [partial(seconds, side, events) for side in sides for events in (EVENTS, FEW_EVENTS)]
        ours, our_start, theirs, their_start = in_alternation(*turns)
        net = ours - our_start, theirs - their_start
        rows.append([label, *map(figure, net), times(net[1] / net[0]), figure(our_start), figure(their_start)])
    report.table(
        f"{EVENTS:,} events from a ROOT file in the page cache, in seconds, without the start-up.",
        ["Serrate", "Peer", "Speed-up", "Start-up, Serrate", "Start-up, peer"],
        rows,
    )


def bits_of(histogram: Any) -> bytes:
    return bytes(histogram.values(flow=True).tobytes() + histogram.variances(flow=True).tobytes())


def on_gpu(report: Report) -> None:
    analyse, rows = example(), []
    for copies in COPIES_IN_MEMORY:
        cases = []
        for backend in ("cpu", "cuda"):
            events = sr.from_root([sample(EVENTS)] * copies, schema="nanoaod", backend=backend)
            cases.append(Repeated(partial(analyse, sr.materialize(sr.to_packed(events))), backend))
        require(bits_of(cases[0]()) == bits_of(cases[1]()), "the histograms on cpu and on cuda")
        warm_up(*cases)
        on_cpu, on_cuda = in_alternation(*map(turn, cases))
        kernels = [case.check().kernels.total() for case in cases][1]
        rows.append(
            [
                f"{copies * EVENTS:,} events",
                *map(milliseconds, (on_cpu, on_cuda)),
                times(on_cpu / on_cuda),
                str(kernels),
            ]
        )
    report.table(
        "The tutorial's analysis with its columns in memory, in milliseconds.",
        ["`cpu`, all threads", "`cuda`, warmed up", "Speed-up", "Kernels"],
        rows,
    )


def stream_peak(files: list[Path]) -> int:
    return resident_peak(partial(sr.stream, example(), events=files, schema="nanoaod", backend="cpu", progress=False))


def memory(report: Report) -> None:
    small, large = (in_new_process(stream_peak, [sample(EVENTS)] * copies) for copies in (1, 10))
    report.table(
        "The tutorial's analysis, streamed on all threads in a new process.",
        [f"{EVENTS:,} events", f"{10 * EVENTS:,} events", "Ratio"],
        [["Peak MB", megabytes(small), megabytes(large), times(large / small)]],
    )
