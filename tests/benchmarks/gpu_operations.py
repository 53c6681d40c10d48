"""Single operations on the GPU, against its copy bandwidth, CUB and PyTorch; uploads; and the first result."""

import ctypes
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import numpy as np
import serrate as sr
import workloads
from report import Report, figure, milliseconds, percent, row
from timing import in_new_process, measure, measure_peer, require, run_cpp
from workloads import BROADCAST, OPERATIONS, SHAPES, draw_offsets, draw_values, evaluator, lists_of

ITEMS = workloads.ITEMS["cuda"]
TEXTS = {name: OPERATIONS[name] for name in OPERATIONS if name != "argsort"} | {"broadcast": BROADCAST}
FLOAT64 = ["elementwise", "sum", "max", "sort"]

FIRST_RESULT = """
import ctypes, time
driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert driver.cuInit(0) == 0 and driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
start = time.perf_counter()
import serrate as sr
imported = time.perf_counter()
assert sr.sum(sr.sqrt(sr.Array([[1.0, 4.0], [], [9.0]], backend="cuda")), axis=1).to_list() == [3, 0, 3]
print(time.perf_counter() - start, imported - start)
"""


def waiting(work: Callable[[], Any]) -> Callable[[], Any]:
    def run() -> Any:
        result = work()
        cupy.cuda.runtime.deviceSynchronize()
        return result

    return run


def call(function: Any, *arguments: Any) -> None:
    """Calls gpu_peers.cu, with each argument as one word."""
    words = (ctypes.c_int64(value.data.ptr if isinstance(value, cupy.ndarray) else value) for value in arguments)
    if status := function(*words):
        raise RuntimeError(f"{function.__name__} failed with CUDA error {status}")


def bytes_moved(name: str, items: int, lists: int, result: Any, width: int) -> int:
    """Each input and output byte once. Offsets that the result shares with the input count once."""
    values, offsets = width * items, 8 * (lists + 1)
    if name in ("filter", "pair sums"):
        return values + 2 * offsets + width * int(sr.sum(sr.num(result)))
    per_list = {"sum": width, "max": width + 1, "argmax": 9}
    if name in per_list:
        return values + offsets + per_list[name] * lists
    return {"elementwise": 3 * values, "sort": 2 * values + offsets, "broadcast": 2 * values + offsets + width * lists}[
        name
    ]


def cases(shape: str) -> list[str]:
    """Pair sums are quadratic in a list's length, and elementwise work does not depend on it."""
    return [name for name in TEXTS if shape == "mean 5" or name not in ("pair sums", "elementwise")]


def inputs_on(backend: str, offsets: Any, x: Any, y: Any) -> dict[str, Any]:
    per_list = sr.to_backend(sr.Array(y[: len(offsets) - 1]), backend)
    return lists_of(offsets, backend, x=x, y=y) | {"per_list": sr.materialize(per_list)}


def time_cases(
    names: list[str], offsets: Any, x: Any, y: Any
) -> tuple[dict[str, float], dict[str, int], dict[str, Any]]:
    """The seconds, the bytes moved, and the results that a peer will be checked against."""
    on_gpu, on_cpu = inputs_on("cuda", offsets, x, y), inputs_on("cpu", offsets, x, y)
    seconds, moved, results = {}, {}, {}
    for name in names:
        timing = measure(evaluator(TEXTS[name], "serrate", on_gpu), "cuda")
        expected = sr.to_backend(evaluator(TEXTS[name], "serrate", on_cpu)(), "cuda")
        require(sr.array_equal(timing.result, expected), f"{name} on cuda and on cpu")
        seconds[name] = timing.seconds
        moved[name] = bytes_moved(name, len(x), len(offsets) - 1, timing.result, x.itemsize)
        if name in ("sum", "sort"):
            results[name] = cupy.from_dlpack(sr.flatten(timing.result, axis=None))
    return seconds, moved, results


def time_interpreter(offsets: Any) -> dict[str, float]:
    inputs = inputs_on("cuda", offsets, draw_values(ITEMS, 2), draw_values(ITEMS, 3))
    return {name: measure(evaluator(TEXTS[name], "serrate", inputs), "cuda").seconds for name in TEXTS}


def time_cub(peers: ctypes.CDLL, offsets: Any, values: Any, expected: Any) -> float:
    size = ctypes.c_size_t()
    output = cupy.empty_like(values)
    arguments = (ctypes.addressof(size), values, output, len(values), offsets, len(offsets) - 1)
    call(peers.sort_lists, 0, *arguments)
    scratch = cupy.empty(size.value, np.uint8)
    seconds, _ = measure_peer(waiting(lambda: call(peers.sort_lists, scratch, *arguments)), compiles=True)
    require(cupy.array_equal(output, expected), "sort and CUB's")
    return seconds


def time_torch(offsets: Any, values: Any, expected: Any) -> float:
    import torch

    data, bounds = torch.from_dlpack(values), torch.from_dlpack(offsets)
    work = waiting(lambda: torch.segment_reduce(data, "sum", offsets=bounds, unsafe=True))
    seconds, sums = measure_peer(work, compiles=True)
    require(cupy.allclose(cupy.from_dlpack(sums), expected, rtol=1e-3), "sum and PyTorch's")
    return seconds


def has_torch() -> bool:
    try:
        import torch
    except ImportError:
        return False
    return bool(torch.cuda.is_available())


def operations(report: Report, peers: ctypes.CDLL) -> None:
    x, y = draw_values(ITEMS, 2), draw_values(ITEMS, 3)
    values = cupy.asarray(x)
    target = cupy.empty_like(values)
    copy, _ = measure_peer(waiting(lambda: target.data.copy_from_device(values.data, x.nbytes)), compiles=True)
    bandwidth = 2 * x.nbytes / copy
    seconds: dict[str, dict[str, float]] = {}
    shares: dict[str, dict[str, float]] = {}
    cub, torch = {}, {}
    offsets = {shape: draw_offsets(shape, ITEMS) for shape in SHAPES}
    for shape in SHAPES:
        seconds[shape], moved, results = time_cases(cases(shape), offsets[shape], x, y)
        shares[shape] = {name: moved[name] / seconds[shape][name] / bandwidth for name in moved}
        bounds = cupy.asarray(offsets[shape])
        cub[shape] = time_cub(peers, bounds, values, results["sort"])
        if has_torch():
            torch[shape] = time_torch(bounds, values, results["sum"])
    wide, wide_moved, _ = time_cases(FLOAT64, offsets["mean 5"], x.astype(np.float64), y.astype(np.float64))
    interpreted = in_new_process(time_interpreter, offsets["mean 5"], SERRATE_CUDA_COMPILE="never")

    def cell(time: float | None, share: float) -> str:
        return "" if time is None else f"{milliseconds(time)} ({percent(share)})"

    def line(name: str) -> list[str]:
        cells = [cell(seconds[shape].get(name), shares[shape].get(name, 0)) for shape in SHAPES]
        slower = cell(interpreted[name], shares["mean 5"][name] * seconds["mean 5"][name] / interpreted[name])
        return [name, *cells, slower, cell(wide.get(name), wide_moved.get(name, 0) / wide.get(name, 1) / bandwidth)]

    peer_rows = [row("CUB's stable segmented sort", cub, SHAPES), row("`torch.segment_reduce`", torch, SHAPES)]
    report.table(
        f"Operations on {ITEMS // 10**6} million float32 items: milliseconds, and the share of this run's copy"
        f" bandwidth of {figure(bandwidth / 1e9)} GB/s.",
        [*SHAPES, "mean 5, never compiled", "mean 5, float64"],
        [line(name) for name in TEXTS] + [[*cells, "", ""] for cells in peer_rows],
    )


def from_cpp(report: Report, program: Path) -> None:
    runs = {name: run for (_, name), run in run_cpp(program, "^bandwidth/", "cuda").items()}
    shares = {name: run["bytes_per_second"] / runs["copy"]["bytes_per_second"] for name, run in runs.items()}
    labels = {"copy": "A copy", "length": "`sqrt(x*x + y*y)`", "sum": "`sum` at mean 5"}
    report.table(
        f"From C++, with Google Benchmark, on {ITEMS // 10**6} million float32 items.",
        list(labels.values()),
        [
            row("Milliseconds", {name: run["real_time"] / 1e9 for name, run in runs.items()}, labels),
            row("Share of the copy", shares, labels, percent),
            row("Kernels", {name: run["kernels"] for name, run in runs.items()}, labels, "{:g}".format),
        ],
    )


def starting(report: Report) -> None:
    host = draw_values(ITEMS, 2)
    array = sr.Array(host)
    ours = measure(lambda: sr.to_backend(array, "cuda"), "cuda")
    target = cupy.empty(ITEMS, np.float32)
    pinned = cupy.cuda.alloc_pinned_memory(host.nbytes)

    def plain_copy(source: int) -> float:
        kind = cupy.cuda.runtime.memcpyHostToDevice
        return measure_peer(waiting(lambda: cupy.cuda.runtime.memcpy(target.data.ptr, source, host.nbytes, kind)))[0]

    from_pinned = plain_copy(pinned.ptr)
    plain = plain_copy(host.ctypes.data)
    require(cupy.array_equal(cupy.from_dlpack(ours.result), target), "the two uploads")
    runs = [subprocess.check_output([sys.executable, "-c", FIRST_RESULT], text=True).split() for _ in range(3)]
    first, importing = sorted((float(total), float(part)) for total, part in runs)[1]

    def rate(seconds: float) -> str:
        return figure(host.nbytes / seconds / 1e9)

    report.say(
        f"Uploading {host.nbytes // 10**6} MB of pageable memory runs at {rate(ours.seconds)} GB/s; `cudaMemcpy`"
        f" reaches {rate(plain)}, or {rate(from_pinned)} from pinned memory. A new process that has its CUDA context"
        f" gets a first result in {milliseconds(first)} ms, of which `import serrate` takes {milliseconds(importing)}."
    )
