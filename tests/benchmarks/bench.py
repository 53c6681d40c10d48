"""Times Serrate and its peers, checks that they agree, and writes the figures into docs/performance.md."""

import argparse
import ctypes
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path

import serrate as sr
from compare import compare
from report import PAGE, Report, read_block, row, times, write_block
from summary import write_summary
from timing import Disagreement, ratios, require_same, seconds_of, time_queries_apart
from workloads import EVENTS, QUERIES

SECTIONS = ["cpu", "gpu", "stream", "analysis"]
Parts = dict[str, Callable[[Report], None]]
TITLES = {
    "queries": "Queries",
    "awkward": "Queries in Awkward",
    "file": "Queries from a file",
    "kokkos": "The kokkos plugin",
    "operations": "Operations",
    "table": "Every operation",
    "bandwidth": "Long and giant lists",
    "cpp": "From C++",
    "starting": "Uploads and starting",
    "growth": "Ten times the data",
    "overlap": "Streamed and all at once",
    "codec": "Reading, against the codec alone",
    "peers": "Strings and writing",
    "root": "Against Awkward and RDataFrame",
    "cuda": "On a GPU",
    "memory": "Memory",
}
# The libraries whose versions a part's figures depend on.
PEERS = {
    "cpu/queries": ["awkward", "numba"],
    "cpu/file": ["awkward", "pyarrow"],
    "cpu/operations": ["awkward", "polars"],
    "cpu/table": ["awkward", "numpy", "polars", "vector"],
    "cpu/cpp": ["awkward"],
    "gpu/awkward": ["awkward", "cuda-cccl", "cupy-cuda13x"],
    "gpu/operations": ["torch"],
    "stream/codec": ["pyarrow"],
    "stream/peers": ["polars", "pyarrow"],
    "analysis/root": ["awkward", "correctionlib", "hist", "uproot", "vector"],
}


def versions(*packages: str) -> str:
    installed = {found.name.lower().replace("_", "-"): found.version for found in reversed([*metadata.distributions()])}
    return ", ".join(f"{name} {installed[name]}" for name in packages if name in installed)


def processor() -> str:
    found = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(encoding="utf-8"), re.MULTILINE)
    return re.sub(r"\((R|TM)\)", "", found[1]) if found else "an unnamed processor"


def kokkos(report: Report, plugin: str, backend: str, space: str, **environment: str) -> None:
    kind = backend.partition(":")[0]
    ours = time_queries_apart(EVENTS[kind], backend)
    portable = time_queries_apart(EVENTS[kind], "kokkos", plugin, **environment)
    require_same(ours, portable, f"on {kind} and on kokkos")
    report.table(
        f"The time of each query on `kokkos`, as a multiple of its time on `{kind}`.",
        QUERIES,
        [row(f"`kokkos` on {space}", ratios(seconds_of(portable), seconds_of(ours)), QUERIES, times)],
    )


def gpu_parts(options: argparse.Namespace) -> Parts:
    if options.against:
        against = partial(compare, this=options.build, other=options.against, backend="cuda")
        return {"compiled": against, "interpreted": partial(against, SERRATE_CUDA_COMPILE="never")}
    import every_operation
    import gpu_operations
    import gpu_queries

    peers = ctypes.CDLL(str(options.build / "lib" / "serrate_gpu_peers.so"))
    parts: Parts = {
        "queries": partial(gpu_queries.queries, peers=peers),
        "operations": partial(gpu_operations.operations, peers=peers),
        "table": partial(every_operation.on_gpu, pattern=options.cases),
        "cpp": partial(gpu_operations.from_cpp, program=options.build / "bin" / "serrate-bench"),
        "starting": gpu_operations.starting,
        "awkward": gpu_queries.in_awkward,
    }
    if options.kokkos:
        parts["kokkos"] = partial(kokkos, plugin=options.kokkos, backend="cuda", space="CUDA")
    return parts


def cpu_parts(options: argparse.Namespace, threads: int) -> Parts:
    backend = f"cpu:variant={os.environ['SERRATE_BENCH_VARIANT']}"
    if options.against:
        against = partial(compare, this=options.build, other=options.against, backend=backend)
        return {"all-threads": against, "one-thread": partial(against, backend=f"{backend},threads=1")}
    import cpu_operations
    import cpu_queries
    import every_operation

    peers = ctypes.CDLL(str(options.build / "lib" / "serrate_cpu_peers.so"))
    parts: Parts = {
        "queries": cpu_queries.queries,
        "file": cpu_queries.from_file,
        "operations": cpu_operations.eight_operations,
        "table": partial(every_operation.against_peers, backend=f"{backend},threads=1", pattern=options.cases),
        "bandwidth": partial(cpu_operations.bandwidth, threads=threads, peers=peers),
        "cpp": partial(cpu_operations.from_cpp, program=options.build / "bin" / "serrate-bench"),
        "growth": cpu_queries.growth,
    }
    if options.kokkos:
        binding = {"OMP_PROC_BIND": "spread", "OMP_PLACES": "threads"}
        parts["kokkos"] = partial(kokkos, plugin=options.kokkos, backend=backend, space="OpenMP", **binding)
    return parts


def stream_parts(options: argparse.Namespace, threads: int, details: dict[str, str]) -> Parts:
    import files
    import streaming

    codec = ctypes.CDLL(str(options.build / "lib" / "serrate_codec_alone.so"))
    return {
        "overlap": partial(streaming.overlap, backends=[name for name in ("cpu", "cuda") if name in details]),
        "codec": partial(files.against_codec, threads=threads, codec=codec),
        "peers": files.against_peers,
    }


def analysis_parts(options: argparse.Namespace, details: dict[str, str]) -> Parts:
    import analysis

    parts: Parts = {"root": partial(analysis.against_peers, build=options.build), "memory": analysis.memory}
    return parts | {"cuda": analysis.on_gpu} if "cuda" in details else parts


def run(section: str, details: dict[str, str], options: argparse.Namespace) -> None:
    threads = int(re.findall(r"\d+", details["cpu"])[0])
    machine = f"{processor()} ({threads} cores, {os.environ['SERRATE_BENCH_VARIANT']})"
    if section != "cpu" and "cuda" in details:
        machine = f"{details['cuda']}, beside {machine}"
    if section == "gpu":
        key, title, parts = "gpu", "GPU", gpu_parts(options)
    elif section == "cpu":
        key, title, parts = f"cpu-{threads}", f"CPU, {threads} cores", cpu_parts(options, threads)
    elif section == "analysis":
        key, title, parts = "analysis", "A whole analysis", analysis_parts(options, details)
    else:
        key, title, parts = (
            f"stream-{threads}",
            f"Files and streaming, {threads} cores",
            stream_parts(options, threads, details),
        )
    if unknown := set(options.only) - set(parts):
        sys.exit(f"{section} has no part {', '.join(sorted(unknown))}; it has {', '.join(parts)}")
    for name in options.only or parts:
        report = Report()
        parts[name](report)
        peers = versions(*PEERS.get(f"{section}/{name}", []))
        report.say(f"*Part `{name}`, on {machine}{', with ' * bool(peers)}{peers}.*")
        if options.against or options.dry_run or options.cases:
            continue
        if not read_block(key):
            write_block(key, f"## {title}")
        write_block(f"{key}/{name}", "\n\n".join([f"### {TITLES[name]}", *report.paragraphs]))
        write_summary()
        print(f"wrote {PAGE}", end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("section", nargs="?", choices=SECTIONS, help="by default all, with gpu where cuda is usable")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--kokkos", metavar="PLUGIN", help="a kokkos plugin: on OpenMP for cpu, on CUDA for gpu")
    parser.add_argument("--variant", help="the instruction set of the cpu plugin; by default the best")
    parser.add_argument("--only", action="append", default=[], metavar="PART", help="run this part of the section")
    parser.add_argument("--dry-run", action="store_true", help="print the figures and leave the page as it is")
    parser.add_argument(
        "--cases",
        nargs="?",
        const="",
        metavar="PATTERN",
        help="print each case of the part `table`; with a regular expression, run only those, and write nothing",
    )
    parser.add_argument(
        "--against",
        type=Path,
        metavar="BUILD",
        help="instead of the peers, time another build folder's Serrate in turns with this one, and write nothing",
    )
    options = parser.parse_args()
    if "SERRATE_TEST_DATA" not in os.environ:
        parser.error("SERRATE_TEST_DATA must name the folder with events/mixed.parquet and peers/numba_adl.py")
    if options.section is None and (options.kokkos or options.only):
        parser.error("--kokkos and --only need a section")
    if options.against and (options.section in ("stream", "analysis") or options.kokkos):
        parser.error("--against is for the cpu and cuda backends, in the sections cpu and gpu")
    if options.against and not (options.against / "python" / "serrate").is_dir():
        parser.error(f"{options.against} has no python/serrate; give the build folder that ./dev build made")
    found = {backend.name: backend for backend in sr.backends()}
    details = {name: backend.detail.partition(";")[0] for name, backend in found.items() if backend.usable}
    if options.variant not in (None, *found["cpu"].variants):
        parser.error(f"this machine's variants are {', '.join(found['cpu'].variants)}")
    os.environ["SERRATE_BENCH_VARIANT"] = options.variant or found["cpu"].variants[0]
    without_gpu = "" if "cuda" in details else found["cuda"].detail if "cuda" in found else "its plugin was not built"
    if without_gpu and options.section == "gpu":
        sys.exit(f"cuda is not usable: {without_gpu}")
    if without_gpu and options.section is None:
        print(f"Leaving out the GPU: {without_gpu}\n")
    left_out = {"gpu": without_gpu, "stream": options.against, "analysis": options.against}
    usable = [section for section in SECTIONS if not left_out.get(section)]
    try:
        for section in [options.section] if options.section else usable:
            run(section, details, options)
    except Disagreement as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
