"""The data, and the operations and queries as text that Serrate and Awkward both evaluate."""

import ast
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import serrate as sr
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
QUERIES = ["q1", "q2", "q3", "q4", "q5", "q6", "q7", "q8", "dimuon"]
# How many events the queries get, and how many items the operations, on each kind of backend.
EVENTS = {"cpu": 4_000_000, "cuda": 20_000_000}
ITEMS = {"cpu": 25_000_000, "cuda": 200_000_000}

OPERATIONS = {
    "sum": "sum(x, axis=1)",
    "max": "max(x, axis=1)",
    "argmax": "argmax(x, axis=1)",
    "filter": "x[x > 0.5]",
    "sort": "sort(x, axis=1)",
    "argsort": "argsort(x, axis=1)",
    "pair sums": "a, b = unzip(combinations(x, 2))\na + b",
    "elementwise": "sqrt(x * x + y * y)",
}
BROADCAST = "x - per_list"

# Each gives the mean length, roughly, and draws that many lengths.
SHAPES: dict[str, tuple[int, Callable[[np.random.Generator, int], NDArray[Any]]]] = {
    "mean 5": (5, lambda random, count: random.poisson(5, count)),
    "mean 100": (100, lambda random, count: random.poisson(100, count)),
    "mean 10,000": (10_000, lambda random, count: random.poisson(10_000, count)),
    "Pareto": (7, lambda random, count: np.minimum(random.pareto(1.1, count) + 1, 2e7).astype(np.int64)),
}


def test_data() -> Path:
    return Path(os.environ["SERRATE_TEST_DATA"])


def query_text(name: str) -> str:
    return (ROOT / "docs" / "examples" / "queries" / f"{name}.query").read_text(encoding="utf-8")


def draw_offsets(shape: str, items: int) -> NDArray[np.int64]:
    """Lists of that shape, the last cut short so that they hold exactly that many items."""
    mean, draw = SHAPES[shape]
    stops = np.cumsum(draw(np.random.default_rng(1), items // mean * 21 // 20 + 100))
    if stops[-1] < items:
        raise RuntimeError(f"too few lists of shape {shape} were drawn")
    return np.concatenate([[0], stops[: np.searchsorted(stops, items)], [items]])


def draw_values(items: int, seed: int) -> NDArray[np.float32]:
    return np.random.default_rng(seed).random(items, np.float32)


def lists_of(offsets: NDArray[np.int64], backend: str, **columns: NDArray[Any]) -> dict[str, Any]:
    """An array for each column, on the backend, all sharing one set of offsets."""
    fields = [{"class": "NumpyArray", "primitive": items.dtype.name, "form_key": key} for key, items in columns.items()]
    record = {"class": "RecordArray", "fields": list(columns), "contents": fields}
    form = {"class": "ListOffsetArray", "offsets": "i64", "content": record, "form_key": "lists"}
    buffers = {"lists-offsets": offsets} | {f"{key}-data": items for key, items in columns.items()}
    array = sr.materialize(sr.to_packed(sr.from_buffers(form, len(offsets) - 1, buffers, backend=backend)))
    return {key: array[key] for key in columns}


def short_lists(items: int, backend: str) -> dict[str, Any]:
    return lists_of(draw_offsets("mean 5", items), backend, x=draw_values(items, 2), y=draw_values(items, 3))


def draw_events(count: int, backend: str) -> Any:
    """Drawn at random, because repeating the file would let a branch predictor learn it."""
    events = sr.from_parquet(test_data() / "events" / "mixed.parquet", backend=backend)
    return sr.materialize(sr.to_packed(events[np.random.default_rng(1).integers(len(events), size=count)]))


def jittered_events(count: int, seed: int = 1, jet_draws: int = 3) -> Any:
    """For files. The momenta do not repeat and have NanoAOD's short mantissas, so they compress as real ones do."""
    random = np.random.default_rng(seed)
    source = sr.from_parquet(test_data() / "events" / "mixed.parquet", backend="cpu")
    changes: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
        "pt": lambda x: x * random.lognormal(0.1, 0.25, len(x)),
        "eta": lambda x: x * 0.7 + random.normal(0, 0.2, len(x)),
        "phi": lambda x: random.uniform(-np.pi, np.pi, len(x)),
        "mass": lambda x: x * random.lognormal(0, 0.1, len(x)),
        "btag": lambda x: random.beta(0.5, 1.2, len(x)),
    }

    def jitter(items: Any) -> Any:
        columns = {name: sr.to_numpy(items[name]) for name in items.fields}
        for name in (name for name in changes if name in columns):
            columns[name] = (changes[name](columns[name]).astype(np.float32).view(np.uint32) & 0xFFFFF000).view(
                np.float32
            )
        return sr.zip(columns)

    def draw(name: str) -> Any:
        return source[name][random.integers(len(source), size=count)]

    # Three draws give as many jets as in a sample of top quarks.
    lists = {
        "Muon": draw("Muon"),
        "Electron": draw("Electron"),
        "Jet": sr.concatenate([draw("Jet") for _ in range(jet_draws)], axis=1),
    }
    with sr.default_backend("cpu"):
        fields = {name: sr.unflatten(jitter(sr.flatten(items)), sr.num(items)) for name, items in lists.items()}
        return sr.materialize(sr.zip({"event": np.arange(count), "MET": jitter(draw("MET")), **fields}, depth_limit=1))


def counts_of(result: Any) -> list[int]:
    """The bin counts of either library's histograms, end to end."""
    parts = result if isinstance(result, tuple) else (result,)
    return [int(count) for part in parts for count in getattr(part, "counts", part)]


def _awkward_histogram(x: Any, bins: int, range: tuple[float, float]) -> NDArray[Any]:
    import awkward as ak

    flat = x if x.layout.is_numpy and x.ndim == 1 else ak.flatten(x, axis=None)
    if ak.backend(flat) == "cpu":
        # With these limits, NumPy bins in float64 without copying the items first.
        return np.histogram(ak.to_numpy(flat), bins, (np.float64(range[0]), np.float64(range[1])))[0]
    import cupy

    return cupy.histogram(ak.to_cupy(flat).astype(np.float64, copy=False), bins, range)[0].get()


@cache
def _names_in(library: str) -> dict[str, Any]:
    if library == "serrate":
        return dict(vars(sr))
    import awkward as ak

    return vars(np) | vars(ak) | {"histogram": _awkward_histogram}


def evaluator(text: str, library: str, inputs: dict[str, Any]) -> Callable[[], Any]:
    """A function that has Python run the text, with "serrate" or "awkward" supplying its names."""
    *statements, last = ast.parse(text).body
    if not isinstance(last, ast.Expr):
        raise ValueError("the text must end in an expression")
    assignments = compile(ast.Module(statements, []), "<benchmark>", "exec")
    expression = compile(ast.Expression(last.value), "<benchmark>", "eval")
    names = _names_in(library)

    def evaluate() -> Any:
        variables = dict(inputs)
        exec(assignments, names, variables)
        return eval(expression, names, variables)

    return evaluate
