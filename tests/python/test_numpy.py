"""The functions that Awkward lacks, and the rules that are NumPy's, against NumPy on each list."""

import itertools
import warnings

import awkward as ak
import numpy as np
import pytest
from layouts import DTYPES, rebuild, scramble
from shared_format import plain, run_cases, to_input


@pytest.fixture
def random(request):
    return np.random.default_rng(request.config.getoption("seed"))


def draw(random, dtype, counts):
    """Lists of NumPy arrays, with many ties."""
    kind = np.dtype(dtype).kind
    whole = random.integers(0 if kind in "bu" else -6, 7, sum(counts))
    flat = whole + 1j * random.integers(-1, 2, len(whole)) if kind == "c" else whole / 4 if kind == "f" else whole
    return np.split(flat.astype(dtype), np.cumsum(counts)[:-1])


def ragged(lists, random):
    array = ak.unflatten(np.concatenate(lists), [len(items) for items in lists])
    return to_input(ak.Array(scramble(rebuild(array.layout), random)))


def typed(results, inner="var * "):
    return {"type": f"{len(results)} * {inner}{np.asarray(results[-1]).dtype}", "value": plain(results)}


def flat(result):
    return {"type": f"{len(result)} * {result.dtype}", "value": plain(result)}


def expectations(xs, ys, kind, random):
    all_x = np.concatenate(xs)
    yield "unique(x)", typed([np.unique(x) for x in xs])
    yield "unique(x, axis=None)", flat(np.unique(all_x))
    yield "isin(x, y)", typed([np.isin(x, y) for x, y in zip(xs, ys, strict=True)])
    yield "isin(x, y[-1])", typed([np.isin(x, ys[-1]) for x in xs])
    for side in ("left", "right"):
        places = [np.searchsorted(np.sort(x), y, side) for x, y in zip(xs, ys, strict=True)]
        yield f"searchsorted(sort(x), y, side={side!r})", typed(places)
        yield (
            f"searchsorted(sort(ravel(x)), y, {side!r})",
            typed([np.searchsorted(np.sort(all_x), y, side) for y in ys]),
        )
    groups = [np.flatnonzero(all_x == key) for key in np.unique(all_x)]
    yield "group_by(local_index(ravel(x)), ravel(x))", typed(groups)
    yield "group_by(local_index(x), x)", {"value": [[plain(np.flatnonzero(x == k)) for k in np.unique(x)] for x in xs]}
    if kind != "M":
        yield "cumsum(x)", typed([np.cumsum(x) for x in xs])
        yield "cumsum(x, axis=None)", flat(np.cumsum(all_x))
    if kind in "iuf":
        q = float(random.uniform())
        wide = [x if kind == "f" else x.astype(np.float64) for x in xs]
        nothing = wide[0].dtype.type(np.nan)
        yield "median(x, axis=-1)", typed([np.median(x) if len(x) else nothing for x in wide], "")
        yield "median(x)", {"value": plain(np.median(np.concatenate(wide)))}
        if all_x.dtype != np.float16:
            quantiles = [np.quantile(x, q) if len(x) else nothing for x in wide]
            yield (
                f"quantile(x, {q}, axis=1)",
                typed(quantiles, "") | {"absolute_tolerance": 1e-6 * (nothing.itemsize == 4)},
            )


def test_new_functions_agree_with_numpy_on_each_list(request, serrate, backends, random, tmp_path):
    cases = []
    for dtype, _ in itertools.product(DTYPES, range(4)):
        xs = draw(random, dtype, [*random.poisson(3, 6), 0, 1, 40])
        ys = draw(random, dtype, [*random.poisson(2, 8), 5])
        inputs = {"x": ragged(xs, random), "y": ragged(ys, random)}
        for query, expect in expectations(xs, ys, np.dtype(dtype).kind, random):
            cases.append({"query": query, "inputs": inputs, "expect": expect})
    run_cases(request, serrate, backends, cases, tmp_path)


def test_histograms_bin_exactly_as_numpy_does(request, serrate, backends, random, tmp_path):
    cases = []
    for dtype in ["float64", "float32", "int64"] * 20:
        bins, low = int(random.integers(1, 200)), round(random.uniform(-50, 50), 1)
        high = low + round(random.uniform(0.1, 90), 1)
        edges = np.linspace(low, high, bins + 1)
        near = [edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf), random.uniform(low - 1, high + 1, 99)]
        x = np.concatenate(near).astype(dtype)
        wide, w = x.astype(np.float64), random.integers(-64, 64, len(x)) / 8
        uneven = np.sort(random.choice(wide, 9))
        expected = {
            f"histogram(x, bins={bins}, range=({low}, {high})).counts": np.histogram(wide, bins, (low, high))[0],
            f"histogram(x, bins={bins}, range=({low}, {high})).edges": edges,
            f"histogram(x, {bins}).counts": np.histogram(wide, bins)[0],
            f"histogram(x, bins={uneven.tolist()}).counts": np.histogram(wide, uneven)[0],
            f"histogram(x, {bins}, ({low}, {high}), weights=w).counts": np.histogram(wide, edges, weights=w)[0],
            f"histogram(x, {bins}, ({low}, {high}), weights=w).variances": np.histogram(wide, edges, weights=w * w)[0],
        }
        inputs = {"x": to_input(ak.Array(x)), "w": to_input(ak.Array(w))}
        cases += [{"query": query, "inputs": inputs, "expect": flat(value)} for query, value in expected.items()]
    run_cases(request, serrate, backends, cases, tmp_path)


@pytest.mark.parametrize("name", ["add", "divide", "floor_divide", "less", "maximum", "hypot", "bitwise_or", "power"])
def test_every_pair_of_dtypes_promotes_as_in_numpy(request, serrate, backends, tmp_path, name):
    cases = []
    numbers = [dtype for dtype in DTYPES if "time" not in dtype]
    operands = [(dtype, np.array([1, 3]).astype(dtype)) for dtype in numbers]
    for (_, x), (text, y) in itertools.product(operands, operands + [(repr(y), y) for y in (True, 2, 0.5, 2j)]):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                expect = flat(getattr(np, name)(x, y))
            except TypeError:
                expect = {"error": "TypeError"}
        inputs = {"x": to_input(ak.Array(x))} | ({"y": to_input(ak.Array(y))} if text in numbers else {})
        cases.append({"query": f"{name}(x, {'y' if text in numbers else text})", "inputs": inputs, "expect": expect})
    run_cases(request, serrate, backends[:1], cases, tmp_path)


def test_times_of_different_units_combine_as_in_numpy(request, serrate, backends, tmp_path):
    cases = []
    times = [np.array([5, -70, "NaT"], f"{kind}8[{unit}]") for kind in "mM" for unit in ("D", "15m", "ms")]
    for name, x, y in itertools.product(["add", "subtract", "less", "equal", "minimum", "divide"], times, times):
        try:
            expect = flat(getattr(np, name)(x, y[[1, 0, 0]]))
        except TypeError:
            expect = {"error": "TypeError"}
        inputs = {"x": to_input(ak.Array(x)), "y": to_input(ak.Array(y[[1, 0, 0]]))}
        cases.append({"query": f"{name}(x, y)", "inputs": inputs, "expect": expect})
    run_cases(request, serrate, backends, cases, tmp_path)
