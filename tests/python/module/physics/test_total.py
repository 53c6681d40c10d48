"""sr.total against exact fractions, and filling the hist package's histograms."""

import math
import pickle
from fractions import Fraction

import hist
import numpy as np
import pytest
import serrate as sr


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "int64", "uint64", "float16", "float32", "float64"])
def test_a_total_is_the_exact_sum_however_it_is_split(backend, dtype):
    rng = np.random.default_rng(0)
    numbers = rng.random(3000) < 0.3 if dtype == "bool" else np.frombuffer(rng.bytes(24_000), dtype)[:3000]
    numbers = numbers[np.isfinite(numbers)]
    numbers = numbers[abs(numbers) < 1e300] if dtype == "float64" else numbers
    is_kept = rng.random(len(numbers)) < 0.9
    x = sr.mask(numbers, is_kept)
    assert float(sr.total(x)) == float(sum(map(Fraction, numbers[is_kept].tolist())))
    parts = [sr.total(x[start : start + 701]) for start in range(0, len(x), 701)]
    assert sum(parts) == sum(pickle.loads(pickle.dumps(parts))[::-1]) == sr.total(x)


def test_no_digit_is_lost_before_the_end(backend):
    assert float(sr.total([[2**62 + 1], [], None, [None, -(2**62)]])) == 1
    assert float(sr.total([1e308, 1e308]) + sr.total([-1e308, -1e308, 5e-324])) == 5e-324
    assert sr.total([1e20, 1.0]) != sr.total([1e20])
    assert sr.total([1, 2]) == sr.total(3.0)
    assert (float(sr.total([])), f"{sr.total([0.5]):6.2f}", repr(sr.total([True]))) == (0, "  0.50", "<Total 1.0>")


def test_infinities_and_nan_add_as_floats_do(backend):
    assert sr.total([math.inf, 1]) == sr.total([math.inf, math.inf])
    assert float(sr.total([-math.inf, 1])) == -math.inf
    assert math.isnan(sr.total([math.inf]) + sr.total([-math.inf]))
    assert math.isnan(sr.total([1, math.nan]))


def test_a_cutflow_waits_and_is_planned_together(backend):
    x = sr.Array(np.arange(10.0))
    cutflow = {cut: sr.total(x > cut) for cut in (2, 5)}
    assert sr.plan(cutflow).count("histogram") == 2
    assert "histogram" not in sr.plan(sr.materialize(cutflow))
    assert [float(each) for each in cutflow.values()] == [7, 4]


@pytest.mark.parametrize("given", [["a"], [1j], [{"x": 1}], np.array([1], "m8[s]")])
def test_only_real_numbers_have_a_total(given):
    with pytest.raises(TypeError, match="total: it needs booleans, integers or floats"):
        sr.total(given)


def test_totals_give_efficiencies_and_normalize(backend):
    passed, every = sr.total([1e20, 1.0, -1e20]), sr.total([1.5, 2.5])
    assert (passed / every, 10 / every, every / 8, 3 * every, every * passed) == (0.25, 2.5, 0.5, 12, 4)
    assert np.sqrt(every) == 2
    assert (np.array([passed, every]) / every).tolist() == [0.25, 1]
    assert (sr.Array([[2], [8]]) / every).to_list() == (1 / every * sr.Array([[2], [8]])).to_list() == [[0.5], [2]]
    for kind in (sr.hist.Hist, hist.Hist):
        spectrum = kind.new.Reg(1, 0, 1).Weight().fill([0.5], weight=[2])
        for scaled in (spectrum / every, 0.0625 * every * spectrum):
            assert (type(scaled), scaled.values().tolist(), scaled.variances().tolist()) == (kind, [0.5], [0.25])


def test_a_total_compares_with_numbers(backend):
    nothing, four = sr.total([1.0, -1.0]), sr.total([1.5, 2.5])
    assert [nothing == 0, nothing != 0, four == 4.0, four != 0, four == "4"] == [True, False, True, True, False]
    assert [four > 0, four >= 5, four < nothing, nothing <= four] == [True, False, False, True]
    assert [bool(nothing), bool(four)] == [False, True]


def test_a_rounded_number_cannot_be_added_to_a_total():
    with pytest.raises(TypeError, match="unsupported operand"):
        sr.total([1.0]) + 0.5


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_the_hist_package_fills_from_our_arrays(backend, rows):
    def filled(observable, weight):
        empty = hist.Hist.new.Reg(4, 0, 8, name="x").StrCat([], name="variation", growth=True).Weight()
        return empty.fill(x=observable, variation="nominal", weight=weight)

    pt = sr.values_astype(sr.Array([[1, 3], [5], [2, 9]]), np.float32)[:rows]
    highest = sr.flatten(pt[sr.argmax(pt, axis=1, keepdims=True)])
    assert filled(highest, 0.5 * sr.num(pt)) == filled(np.array([3, 5, 9])[:rows], np.array([1, 0.5, 1])[:rows])
