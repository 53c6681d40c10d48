"""Times Serrate and its peers in one run, checks that they agree, and writes the figures into docs/performance.md."""

import argparse
import ctypes
import hashlib
import os
import re
import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

import serrate as sr
from report import PAGE, Report
from timing import Disagreement

SECTIONS = ["cpu", "gpu", "stream"]
Parts = dict[str, Callable[[], None]]


def versions(*packages: str) -> str:
    installed = {found.name.lower().replace("_", "-"): found.version for found in reversed([*metadata.distributions()])}
    return ", ".join(f"{name} {installed[name]}" for name in packages if name in installed)


def processor() -> str:
    found = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(encoding="utf-8"), re.MULTILINE)
    return re.sub(r"\((R|TM)\)", "", found[1]) if found else "an unnamed processor"


def build_digest(options: argparse.Namespace) -> str:
    files = [
        *sorted((options.build / "lib").rglob("*serrate*.so")),
        *([Path(options.kokkos)] if options.kokkos else []),
    ]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files if file.is_file())).hexdigest()


def gpu_parts(report: Report, options: argparse.Namespace) -> Parts:
    import gpu_operations
    import gpu_queries

    peers = ctypes.CDLL(str(options.build / "lib" / "serrate_gpu_peers.so"))
    return {
        "operations": lambda: gpu_operations.operations(report, peers),
        "cpp": lambda: gpu_operations.from_cpp(report, options.build / "bin" / "serrate-bench"),
        "starting": lambda: gpu_operations.starting(report),
        "queries": lambda: gpu_queries.queries(report, peers, options.kokkos, not options.without_awkward),
    }


def cpu_parts(report: Report, options: argparse.Namespace, threads: int) -> Parts:
    import cpu_operations
    import cpu_queries

    program = options.build / "bin" / "serrate-bench"
    peers = ctypes.CDLL(str(options.build / "lib" / "serrate_cpu_peers.so"))
    return {
        "operations": lambda: cpu_operations.eight_operations(report),
        "queries": lambda: cpu_queries.queries(report, threads, options.kokkos),
        "file": lambda: cpu_queries.from_file(report),
        "bandwidth": lambda: cpu_operations.bandwidth(report, threads, peers),
        "cpp": lambda: cpu_operations.from_cpp(report, program),
        "growth": lambda: cpu_queries.growth(report),
    }


def run(section: str, details: dict[str, str], options: argparse.Namespace) -> None:
    threads = int(re.findall(r"\d+", details["cpu"])[0])
    host = f"{processor()} ({threads} cores, {os.environ['SERRATE_BENCH_VARIANT']})"
    if section == "gpu":
        report = Report("gpu", "GPU")
        parts = gpu_parts(report, options)
        setting = f"{details['cuda']}, beside {host}. {versions('awkward', 'cuda-cccl', 'cupy-cuda13x', 'torch')}."
    elif section == "stream":
        import streaming

        report = Report(f"stream-{threads}", f"Streaming, {threads} cores")
        parts = {"overlap": lambda: streaming.overlap(report, [name for name in ("cpu", "cuda") if name in details])}
        setting = f"{details['cuda']}, beside {host}." if "cuda" in details else f"{host}."
    else:
        report = Report(f"cpu-{threads}", f"CPU, {threads} cores")
        parts = cpu_parts(report, options, threads)
        setting = f"{host}. {versions('awkward', 'numba', 'polars', 'pyarrow')}."
    if unknown := set(options.only) - set(parts):
        sys.exit(f"{section} has no part {', '.join(sorted(unknown))}; it has {', '.join(parts)}")
    flags = f" --variant {options.variant}" * bool(options.variant) + " --kokkos PLUGIN" * bool(options.kokkos)
    setting = f"`./dev bench {section}{flags}` on {setting}"
    identity = f"{setting} {build_digest(options)}"
    done = report.resume(options.resume, identity) if options.resume else []
    for name in options.only or [name for name in parts if name not in done]:
        parts[name]()
        done.append(name)
        if options.resume:
            report.save(options.resume, identity, done)
    print(report.summary(), end="\n\n")
    if not options.only and not options.without_awkward:
        report.write(setting)
        print(f"wrote {PAGE}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("section", nargs="?", choices=SECTIONS, help="by default all, with gpu where cuda is usable")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--kokkos", metavar="PLUGIN", help="a kokkos plugin: on OpenMP for cpu, on CUDA for gpu")
    parser.add_argument("--variant", help="the instruction set of the cpu plugin; by default the best")
    parser.add_argument("--only", action="append", default=[], metavar="PART", help="run this part and write nothing")
    parser.add_argument("--without-awkward", action="store_true", help="for gpu: save minutes and write nothing")
    parser.add_argument("--resume", type=Path, metavar="FILE", help="keep finished parts here, and skip those it has")
    options = parser.parse_args()
    if "SERRATE_TEST_DATA" not in os.environ:
        parser.error("SERRATE_TEST_DATA must name the folder with events/mixed.parquet and peers/numba_adl.py")
    if options.section is None and (options.kokkos or options.only or options.resume):
        parser.error("--kokkos, --only and --resume need a section")
    if options.resume and (options.only or options.without_awkward):
        parser.error("--resume is for a whole section")
    found = {backend.name: backend for backend in sr.backends()}
    details = {name: backend.detail for name, backend in found.items() if backend.usable}
    if options.variant not in (None, *found["cpu"].variants):
        parser.error(f"this machine's variants are {', '.join(found['cpu'].variants)}")
    os.environ["SERRATE_BENCH_VARIANT"] = options.variant or found["cpu"].variants[0]
    without_gpu = "" if "cuda" in details else found["cuda"].detail if "cuda" in found else "its plugin was not built"
    if without_gpu and options.section == "gpu":
        sys.exit(f"cuda is not usable: {without_gpu}")
    if without_gpu and options.section is None:
        print(f"Leaving out the GPU: {without_gpu}\n")
    usable = [section for section in SECTIONS if section != "gpu" or not without_gpu]
    try:
        for section in [options.section] if options.section else usable:
            run(section, details, options)
    except Disagreement as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
