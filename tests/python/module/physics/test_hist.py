"""serrate.hist against the package hist, and against exact fractions."""

import copy
import doctest
import itertools
import pickle
from dataclasses import astuple
from fractions import Fraction

import hist
import numpy as np
import pytest
import serrate as sr
from conftest import run_python

FLOWS = [{"underflow": below, "overflow": above} for below, above in itertools.product([True, False], repeat=2)]
LIBRARIES = (sr.hist, hist)


def assert_same(ours, theirs):
    assert [list(axis) for axis in ours.axes] == [list(axis) for axis in theirs.axes]
    assert ours.axes.name == theirs.axes.name
    for flow in (False, True):
        np.testing.assert_array_equal(ours.values(flow), theirs.values(flow), strict=True)
        np.testing.assert_array_equal(ours.variances(flow), theirs.variances(flow))
        np.testing.assert_array_equal(ours.counts(flow), theirs.counts(flow))
    assert ours.to_hist() == theirs


def eighths(rng, shape):
    """Weights whose sums hist does not round."""
    return rng.integers(-40, 80, shape) / 8


def around(edges, rng, dtype):
    edges = edges[np.isfinite(edges)].astype(dtype)
    near = [np.nextafter(edges, dtype(side)) for side in (-np.inf, np.inf)]
    special = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e30, -1e30, 5e-324, -5e-324]
    spread = rng.normal(edges.mean(), np.ptp(edges), 300)
    return np.concatenate([edges, *near, special, spread]).astype(dtype)


@pytest.mark.parametrize("flows", FLOWS, ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_on_and_next_to_edges_get_the_bins_of_hist(backend, flows, dtype):
    rng = np.random.default_rng(1)
    axes = [("Regular", (25, 50, 550)), ("Regular", (3, 3, 0)), ("Variable", ([-np.inf, -1, 0, 2, np.inf],))]
    axes += [("Variable", (np.arange(-4, 9) / 4,)), ("Variable", ([-np.inf, *range(9), np.inf],))]
    for bins in (1, 2, 7, 49, 300):
        axes += [
            ("Regular", (bins, *np.sort(rng.normal(0, 100, 2)))),
            ("Variable", (np.sort(rng.normal(size=bins + 1)),)),
        ]
    for kind, arguments in axes:
        ours, theirs = (lib.Hist(getattr(lib.axis, kind)(*arguments, **flows), "weight") for lib in LIBRARIES)
        np.testing.assert_array_equal(ours.axes[0].edges, theirs.axes[0].edges)
        x = around(theirs.axes[0].edges, rng, dtype)
        weight = eighths(rng, len(x))
        assert_same(ours.fill(x, weight=weight), theirs.fill(x, weight=weight))


def every_axis(lib, flows, storage):
    return lib.Hist(
        lib.axis.Regular(3, -1, 1, name="x", **flows),
        lib.axis.StrCategory([], name="grown", growth=True),
        lib.axis.Integer(-1, 2, name="n", **flows),
        lib.axis.IntCategory([5, 0, 4], name="flavour", overflow=flows["overflow"]),
        lib.axis.Boolean(name="passed"),
        lib.axis.StrCategory(["b", "", "a"], name="fixed", overflow=flows["underflow"]),
        lib.axis.IntCategory([7], name="run", growth=True),
        storage=getattr(lib.storage, storage)(),
    )


def entries(rng, size):
    return {
        "x": rng.normal(size=size),
        "grown": rng.choice(["ttbar", "single top quark", "é"], size).tolist(),
        "n": rng.integers(-3, 4, size, np.int8),
        "flavour": rng.integers(0, 6, size, np.uint8),
        "passed": rng.random(size) < 0.5,
        "fixed": rng.choice(["a", "b", "c", ""], size),
        "run": rng.integers(6, 9, size),
    }


@pytest.mark.parametrize(("flows", "storage"), list(zip(FLOWS, ["Int64", "Double", "Weight", "Double"], strict=True)))
def test_several_axes_fill_as_in_hist(backend, flows, storage):
    rng = np.random.default_rng(2)
    ours, theirs = (every_axis(lib, flows, storage) for lib in LIBRARIES)
    scalars = [{"grown": "data", "fixed": "z"}, {}, {"flavour": 4, "run": 1, "fixed": "a", "x": 0.5}, {"flavour": 9}]
    for number, given in enumerate(scalars):
        values = entries(rng, 500) | given
        weight = eighths(rng, 500) if number % 2 and not flows["underflow"] else None
        # Given a scalar, hist drops every entry if the first has no bin.
        repeated = values | {name: [value] * 500 for name, value in given.items()}
        assert_same(ours.fill(**values, weight=weight), theirs.fill(**repeated, weight=weight))
    assert_same(pickle.loads(pickle.dumps(ours)), theirs)
    assert_same(*(lib.Hist(*theirs.axes, storage=theirs.storage_type()) for lib in LIBRARIES))


def test_integers_beyond_32_bits_are_flows(backend):
    h = sr.hist.Hist.new.Int(0, 2).Double().fill(np.array([1, 2**32, 2**64 - 1], np.uint64))
    assert h.fill([-(2**63), 2**63 - 1]).values(flow=True).tolist() == [1, 0, 1, 3]


def test_lists_broadcast_from_the_left_and_missing_entries_are_skipped(backend):
    pt = [[1.0, None, 3.0], [], None, [2.0, 9.0], [0.0], [1.0]]
    kind, weight = [4, 8, 9, 5, None, 6], [0.5, 1, 2, 3, 4, None]
    ours, theirs = (lib.Hist.new.Reg(4, 0, 4).IntCat([], growth=True).Weight() for lib in LIBRARIES)
    assert_same(ours.fill(pt, kind, weight=weight), theirs.fill([1, 3, 2, 9], [4, 4, 5, 5], weight=[0.5, 0.5, 3, 3]))
    square = np.array([[0, 1], [2, 3]])
    assert_same(ours.fill(square, 4, weight=[1, 2]), theirs.fill([0, 1, 2, 3], 4, weight=[1, 1, 2, 2]))
    assert_same(ours.fill([], [], weight=[]).fill(sr.mask(square, [False, True]), 5), theirs.fill([2, 3], 5))
    assert_same(ours.fill(1, 7), theirs.fill(1, 7))


def test_fill_flattened_of_either_library_takes_ragged_arrays_and_records(backend):
    jets = sr.Array([[{"pt": 1.0, "id": 4}, {"pt": None, "id": 5}], None, [{"pt": 2.5, "id": 0}]])
    for lib in LIBRARIES:
        h = lib.Hist.new.Reg(4, 0, 4, name="pt").Weight()
        h.fill_flattened(jets, weight=sr.Array([1, 2, 4])).fill_flattened(pt=jets.pt, weight=0.5)
        assert h.values().tolist() == [0, 1.5, 4.5, 0]


def test_a_digest_covers_histograms_and_totals():
    def digest(name="x", weight=(1.0, 3.0), total=0.5):
        h = sr.hist.Hist.new.Reg(2, 0, 1, name=name).Weight().fill(7, weight=list(weight))
        return sr.digest({"h": (h, sr.hist.Hist.new.Bool().Double() * 2), "total": sr.total([total])})

    assert digest() == digest(weight=(3.0, 1.0))
    assert len({digest(), digest(name="y"), digest(weight=(2.0, 2.0)), digest(total=0.25)}) == 4


def test_a_histogram_of_categories_alone_counts_its_calls_or_its_weights(backend):
    cutflow = sr.hist.Hist.new.StrCat([], growth=True).Double().fill("all").fill("cut", weight=[1, 2]).fill("all")
    assert cutflow.fill("none", weight=[]).values().tolist() == [2, 3, 0]


def test_a_vector_of_weights_takes_one_pass(backend):
    rng = np.random.default_rng(3)
    counts, weights = rng.integers(0, 4, 200), eighths(rng, (200, 103))
    pt = rng.uniform(-10, 110, counts.sum())
    theirs = hist.Hist.new.Reg(5, 0, 100).MultiCell(103).fill(pt, weight=np.repeat(weights, counts, axis=0))
    for given in (weights, sr.from_regular(weights)):
        ours = sr.hist.Hist.new.Reg(5, 0, 100).MultiCell(103).fill(sr.unflatten(pt, counts), weight=given)
        assert sr.plan(ours).count("histogram") == 1
        np.testing.assert_array_equal(ours.values(flow=True), theirs.values(flow=True))
        assert (ours.to_hist(), ours.sum(), ours[1]) == (theirs, list(theirs.sum()), list(theirs[1]))
    by_axis = sr.hist.Hist.new.Int(0, 103).Reg(5, 0, 100).Weight()
    by_axis.fill(sr.local_index(weights), counts * 30, weight=weights)
    expected = hist.Hist.new.Reg(5, 0, 100).MultiCell(103).fill(counts * 30, weight=weights)
    np.testing.assert_array_equal(by_axis.values(), expected.values())
    with_gaps = sr.hist.Hist.new.Bool().MultiCell(2).fill([1, 1, None], weight=[[1, None], None, [5, 5]])
    assert with_gaps.values().tolist() == [[0, 1], [0, 0]]


def test_sums_are_exact_however_they_are_split_and_scaled(backend):
    rng = np.random.default_rng(4)
    x, weight = rng.integers(0, 3, 900), rng.normal(size=900) * 10.0 ** rng.integers(-20, 20, 900)

    def filled(rows):
        return sr.hist.Hist.new.Int(0, 3).Weight().fill(x[rows], weight=weight[rows])

    whole = filled(slice(None))
    assert whole.values().tolist() == [float(sum(map(Fraction, weight[x == k]))) for k in range(3)]
    assert astuple(whole.sum()) == (float(sum(map(Fraction, weight))), float(sum(Fraction(w) ** 2 for w in weight)))
    parts = [filled(slice(start, start + 77)) for start in range(0, 900, 77)]
    assert sum(parts) == sum(pickle.loads(pickle.dumps(parts))[::-1]) == whole != parts[0]
    assert sum(part * 0.1 + part / 3 for part in parts) == whole / 3 + np.float64(0.1) * whole
    assert (whole - parts[0] + parts[0] - whole).values().tolist() == [0, 0, 0]
    np.testing.assert_array_equal((whole * 0.1).values(), whole.values() * 0.1)


@pytest.fixture
def pair():
    rng = np.random.default_rng(5)
    values, weight = entries(rng, 2000), eighths(rng, 2000)
    new = (lib.Hist.new.Reg(4, -1, 1, name="x").StrCat(["b", "a"], name="fixed") for lib in LIBRARIES)
    new = (each.Int(-1, 2, name="n").StrCat([], name="grown", growth=True).Weight() for each in new)
    return [h.fill(**{name: values[name] for name in h.axes.name}, weight=weight) for h in new]


@pytest.mark.parametrize(
    "read",
    [
        lambda h: h[:, "a", -1, "ttbar"],
        lambda h: h[..., "é"],
        lambda h: h[sum, ::sum, :, :],
        lambda h: h[{"grown": 0, 0: sum}],
        lambda h: h.project("grown", "n", "fixed", 0),
        lambda h: h.project("fixed"),
        lambda h: h * 0.5 + h,
        lambda h: h / 4,
        lambda h: copy.copy(h).fill(0, "a", 0, "new") + copy.deepcopy(h).fill(0, "b", 1, "newer") + h,
    ],
)
def test_subscripts_and_arithmetic_are_those_of_hist(pair, read):
    ours, theirs = map(read, pair)
    assert_same(ours, theirs)
    for flow in (False, True):
        assert astuple(ours.sum(flow)) == (theirs.sum(flow).value, theirs.sum(flow).variance)
    assert_same(*pair)


@pytest.mark.filterwarnings("ignore:List indexing")
def test_hist_does_the_rest(pair):
    ours, theirs = pair
    assert astuple(ours[1, "a", 0, "é"]) == (theirs[1, "a", 0, "é"].value, theirs[1, "a", 0, "é"].variance)
    assert ours[0j::2j, ["a"], :, "é"] == theirs[0j::2j, ["a"], :, "é"]
    assert hist.Hist(ours) == theirs
    assert ours + theirs == theirs + theirs
    np.testing.assert_array_equal(ours.project("x").density(), theirs.project("x").density())
    assert repr(sr.hist.Hist.new.Reg(2, 0, 1, name="x", underflow=False).Int64().fill([0.5])) == (
        "Hist(Regular(2, 0.0, 1.0, underflow=False, name='x'), storage=Int64())  # Sum: 1"
    )


def test_operators_in_place_reach_every_name_of_a_histogram(pair):
    for h in pair:
        other = h.copy()
        h *= 3
        h += other
        h /= 8
    assert_same(*pair)
    ours, alias = pair[0], pair[0]
    ours -= ours.copy()
    assert not alias.values(flow=True).any()
    assert_same(*(h.reset().fill(0, "a", 0, "é") for h in pair))


def test_counts_subtract_scale_and_divide_as_in_hist():
    results = []
    for lib in LIBRARIES:
        passed, every = (lib.Hist.new.Int(0, 2).Int64().fill(x) for x in ([0, 1], [0, 0, 1, 1, 1, 1]))
        results.append([(every - passed).values(), (every * 0.25).values(), (passed / every).values()])
        results[-1].append((every * np.array([0.5, 2])).values())
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(
    "read",
    [
        lambda h: h.view(flow=True)["variance"],
        lambda h: h.axes.edges[0] + h.axes.centers[2] * h.axes.widths[1],
        lambda h: [*h.axes.size, *h.axes.extent, *h.axes.label, h.size, h.empty()],
        lambda h: [h.axes["x"].index(0.1), h.axes["x"].value(1), *h.axes["x"].bin(3), h.axes["n"].index(-1)],
        lambda h: h.T.values(),
        lambda h: [(total := h.sum() + h[0, 0, 0, 0]).value, total.variance],
    ],
)
def test_what_only_reads_is_as_in_hist(pair, read):
    np.testing.assert_array_equal(*map(read, pair), strict=True)


def test_a_histogram_is_plotted_and_written_as_one_of_hist(pair, tmp_path):
    import mplhep
    import uproot
    from matplotlib.figure import Figure

    ours, theirs = (h.project("x") for h in pair)
    for draw in (ours.plot, lambda ax: mplhep.histplot(ours, ax=ax)):
        np.testing.assert_array_equal(draw(ax=Figure().subplots())[0].stairs.get_data().values, theirs.values())
    with uproot.recreate(tmp_path / "h.root") as file:
        file["x"] = ours
        np.testing.assert_array_equal(file["x"].variances(flow=True), theirs.variances(flow=True))


def test_fills_wait_and_are_planned_together(backend):
    jets = sr.materialize(sr.Array([[10.0, 60.0], [], [70.0]]))
    h = sr.hist.Hist.new.Reg(2, 0, 100).Var([0, 1, 5]).StrCat([], growth=True).Weight()
    before = sr._core.activity()
    for cut in (5, 20, 65):
        h.fill(jets[jets > cut], sr.num(jets), f"above {cut}", weight=sr.sum(jets, axis=1))
    result = {"nested": [2 * h + h]}
    assert [each[:2] for each in sr._core.activity().values()] == [each[:2] for each in before.values()]
    assert sr.plan(h).count("histogram") == 3
    assert "histogram" not in sr.plan([sr.materialize(result), h])
    assert h.project(2).values().tolist() == [210, 140, 70]


def test_a_long_loop_of_fills_keeps_few_waiting(backend):
    h = sr.hist.Hist.new.Reg(2, 0, 2).Weight()
    for k in range(1500):
        h.fill([k % 2], weight=0.5)
    assert sr.plan(h).count("histogram") <= 256
    assert h.values().tolist() == [375, 375]


def test_a_fill_keeps_the_values_that_it_was_given(backend):
    x = np.zeros(3)
    h = sr.hist.Hist.new.Reg(2, 0, 2).Double().fill(x)
    x += 1
    assert h.values().tolist() == [3, 0]


NEW = sr.hist.Hist.new


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: NEW.Reg(0, 0, 1), ValueError, "needs from 1 to"),
        (lambda: NEW.Reg(2, 0, np.inf), ValueError, "finite and differ"),
        (lambda: NEW.Var([0, 1, 1]), ValueError, "each above the one before"),
        (lambda: NEW.Int(3, 3), ValueError, "a start below its stop"),
        (lambda: NEW.StrCat(["a", "a"]), ValueError, "'a' is given more than once"),
        (lambda: NEW.Reg(2, 0, 1, growth=True), ValueError, "only category axes grow"),
        (lambda: NEW.Log(2, 1, 9), AttributeError, "geomspace"),
        (lambda: sr.hist.Hist(hist.axis.Regular(2, 1, 9, transform=hist.axis.transform.log)), ValueError, "geomspace"),
        (lambda: sr.hist.Hist((2, 0, 1), storage=hist.storage.Mean()), TypeError, "must be Double, Int64"),
        (lambda: NEW.Bool("a").Bool("a").Double(), ValueError, "rename 'a'"),
        (lambda: NEW.Bool("passed").Double().fill(pased=[1]), TypeError, 'did you mean "passed"'),
        (lambda: NEW.Bool().Bool("b").Double().fill([1]), TypeError, "no values for the axis 'b'"),
        (lambda: NEW.Bool().Double().fill([1], [2]), TypeError, "give weights as weight="),
        (lambda: NEW.Int(0, 2).Double().fill([0.5]), TypeError, "needs integers, not float64"),
        (lambda: NEW.Reg(2, 0, 1).Double().fill([{"pt": 1}]), TypeError, "fill: it needs numbers, not"),
        (lambda: NEW.StrCat(["a"]).Double().fill([1]), TypeError, "needs strings, not int64"),
        (lambda: NEW.StrCat([], growth=True).Double().fill(1), TypeError, "takes str categories, not 1"),
        (lambda: NEW.Bool().Double().fill([[1], [1, 0]], weight=[[1], [1]]), ValueError, "row 1 has 2 items"),
        (lambda: NEW.Bool().Int64().fill([1], weight=2), TypeError, "takes no weights"),
        (lambda: NEW.Bool().MultiCell(2).fill([1, 1], weight=[[1, 2], [3]]), ValueError, "row 1 has 1 weight, but"),
        (lambda: NEW.Bool().MultiCell(2).fill([1, 1], weight=[1, 2]), TypeError, "must be a list of 2"),
        (lambda: NEW.Reg(999, 0, 1).Reg(999, 0, 1).Weight().fill(0, 0, weight=1), ValueError, "at most 657930 bins"),
        (lambda: NEW.Reg(2, 0, 1).Double() + NEW.Reg(2, 0, 2).Double(), ValueError, "axes differ: Regular"),
        (lambda: NEW.StrCat(["ttbar"]).Double()["tbar"], KeyError, 'did you mean "ttbar"'),
        (lambda: NEW.Bool().Double()[2], IndexError, "no bin 2"),
        (lambda: NEW.Bool().Double().view().fill(1), ValueError, "read-only"),
        (lambda: NEW.Bool().Double().__setitem__(0, 1), TypeError, "cannot be assigned to; to_hist"),
        (lambda: NEW.Bool().Double().__imul__(np.ones(2)), TypeError, "only numbers and its own kind"),
        (lambda: NEW.Bool().Double() * np.nan, ValueError, "cannot be scaled by nan"),
    ],
)
def test_a_mistake_is_explained(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()


def test_only_to_hist_needs_hist():
    script = """
        import sys
        sys.modules["hist"] = sys.modules["boost_histogram"] = None
        from serrate import *
        assert "hist" not in globals()
        from serrate.hist import Hist
        h = Hist.new.Reg(2, 0, 2).StrCat(["a"]).Weight().fill([1, 5], "a")
        print(h[:, "a"].sum(flow=True).value)
        h.to_hist()
    """
    done = run_python(script, status=1)
    assert (done.stdout, "pip install 'serrate[hist]'" in done.stderr) == ("2.0\n", True)


def test_the_docstrings_examples_are_right():
    modules = (sr.hist, sr.hist._axes, sr.hist.storage)
    results = [doctest.testmod(module, extraglobs={"sr": sr}, verbose=False) for module in modules]
    assert results == [(0, 4), (0, 6), (0, 4)]
