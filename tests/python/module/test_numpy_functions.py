"""Each NumPy function that runs on our backends, against NumPy on rectangular arrays."""

import inspect
import itertools
import warnings

import numpy as np
import pytest
import serrate as sr
from serrate._interchange._numpy_functions import FUNCTIONS

NUMBERS = np.array([[[3, 0, 1], [1, 1, 7]], [[5, 2, 9], [0, 4, 4]]])
HOLES = np.array([[[0, 1, 0], [1, 1, 1]], [[0, 0, 0], [1, 0, 1]]], bool)


def with_holes(numbers, hole):
    return np.where(HOLES, np.array(hole, numbers.dtype), numbers)


INPUTS = {
    "bool": NUMBERS > 2,
    "int8": NUMBERS.astype(np.int8) - 3,
    "uint64": NUMBERS.astype(np.uint64),
    "float32": NUMBERS.astype(np.float32) / 4 - 1,
    "flat": NUMBERS.ravel() * 1.5,
    "nan": with_holes(NUMBERS - 2.5, np.nan),
    "flat nan": with_holes(NUMBERS.astype(np.float32), np.nan).ravel(),
    "complex": with_holes(NUMBERS * 1j + NUMBERS[::-1], np.nan),
    "timedelta": with_holes(NUMBERS.astype("m8[s]"), "NaT"),
    "datetime": with_holes(NUMBERS.astype("M8[D]"), "NaT"),
}
# The values that each optional parameter takes, beside its default.
OPTIONS = {
    "axis": [None, 0, 1, -1, (0, -1)],
    "keepdims": [True],
    "ddof": [1],
    "initial": [2],
    "dtype": [np.float64],
    "decimals": [1, -1],
    "equal_nan": [True],
    "invert": [True],
    "side": ["right"],
    "nan": [7.0],
    "deg": [True],
    "method": ["lower"],
}


def required_arguments(function, x):
    other = x[::-1]
    return {
        np.concatenate: [([x, other],)],
        np.broadcast_arrays: [(x, x[0])],
        np.where: [(x != other,), (x != other, x, other)],
        np.isclose: [(x, other), (x, x)],
        np.allclose: [(x, other), (x, x)],
        np.array_equal: [(x, other), (x, x), (x, x[0]), (x, x.astype(complex) if x.dtype.kind in "biuf" else x)],
        np.isin: [(x, x[:1]), (x, x.ravel()[:4].reshape(2, 2))],
        np.searchsorted: [(np.sort(x, None), other)],
        np.quantile: [(x, 0.3), (x, [0, 0.5, 1])],
        np.clip: [(x, 1, 4), (x, None, other)],
        np.full_like: [(x, 2)],
    }.get(function, [(x,)])


def as_ours(value, backend, is_ragged):
    if isinstance(value, np.ndarray):
        array = sr.from_numpy(value, backend=backend)
        return sr.from_regular(array, axis=None) if is_ragged else array
    if isinstance(value, list) and isinstance(value[0], np.ndarray):
        return [as_ours(item, backend, is_ragged) for item in value]
    return value


def assert_same(ours, theirs):
    if isinstance(theirs, tuple | list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
        return
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert (ours.shape, ours.dtype.kind) == (theirs.shape, theirs.dtype.kind)
    if theirs.dtype.kind in "fc":
        # Statistics are in float64, where NumPy rounds each step to the dtype.
        np.testing.assert_allclose(ours, theirs, rtol=8 * np.finfo(theirs.dtype).eps, atol=1e-15)
    else:
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_a_numpy_function_gives_what_numpy_gives(function, backend):
    parameters = inspect.signature(function).parameters
    choices = [[{}, *({name: value} for value in values)] for name, values in OPTIONS.items() if name in parameters]
    compared = 0
    for (name, x), parts, is_ragged in itertools.product(INPUTS.items(), itertools.product(*choices), (False, True)):
        options = {key: value for part in parts for key, value in part.items()}
        for arguments in required_arguments(function, x):
            # Lists of variable length broadcast by their rows, and order complex NaN as sr.sort does.
            if is_ragged and (function is np.broadcast_arrays or name == "complex"):
                continue
            # Their statistics do not apply to times, and their nan functions skip NaT.
            if is_ragged and "time" in name and function.__name__.startswith(("nan", "mean", "median", "quantile")):
                continue
            with warnings.catch_warnings(action="ignore"):
                try:
                    theirs = function(*arguments, **options | ({"stable": True} if function is np.argsort else {}))
                except (TypeError, ValueError):
                    continue
                try:
                    assert_same(
                        function(*(as_ours(given, backend, is_ragged) for given in arguments), **options), theirs
                    )
                except Exception as error:
                    error.add_note(f"{name}, {options}, {is_ragged=}, {arguments[1:]}")
                    raise
            compared += 1
    assert compared >= 10


def test_nan_goes_before_missing_values_in_numpys_sort():
    x = sr.Array([[None, np.nan, 2.0, 1.0], [], None])
    assert str(np.sort(x).to_list()) == "[[1.0, 2.0, nan, None], [], None]"
    assert str(np.max(x, axis=1).to_list()) == "[nan, None, None]"


@pytest.mark.parametrize(
    "call",
    [np.gradient, np.linalg.norm, lambda x: np.dot(x, x), lambda x: np.stack([x, x])],
)
def test_a_missing_value_reaches_no_other_function(call):
    with pytest.raises(ValueError, match="fill_none"):
        call(sr.Array([1, None]))


def test_functions_that_respect_a_mask_get_one():
    x = sr.Array([1, 3, None, 9])
    assert (np.shape(x), np.diff(x).tolist(), np.roll(x, 1).tolist()) == ((4,), [2, None, None], [9, 1, 3, None])


def test_numpys_rules_hold_for_any_type():
    noted = sr.with_parameter([np.nan, 2.0, 1.0], "unit", "GeV")
    assert np.isnan(np.max(noted)) and np.isnan(np.max(sr.Array([np.nan, [2.0, 1.0]])))
    assert np.sort(noted)[0] == 1
    assert np.sort(sr.Array([{"a": 1, "b": 2}, {"a": 0, "b": 9}])).to_list() == [{"a": 0, "b": 9}, {"a": 1, "b": 2}]
    assert not np.array_equal(sr.Array([{"a": 1}]), sr.Array([{"b": 1}]))
    assert np.array_equal(sr.Array([["a"], []]), sr.Array([["a"], []]), equal_nan=True)


def test_lists_of_equal_length_stay_lists_for_numpy():
    x = sr.Array([[10, 10], [20, 20]])
    assert np.allclose(x, sr.Array([10, 20]))
    assert (x * np.ma.array([1, 2])).tolist() == [[10, 10], [40, 40]]
    assert np.clip(x, sr.Array([11, 21]), 99, out=np.zeros((2, 2))).tolist() == [[11, 11], [21, 21]]


def test_a_masked_array_hides_no_zero():
    assert np.isnan(sr.to_numpy(sr.Array([1.5, None])).data[1])
    assert sr.to_numpy(sr.Array([1, None])).data[1] == 2**63 - 1


@pytest.mark.parametrize("ufunc", [np.add, np.multiply, np.minimum, np.fmax, np.logical_or, np.bitwise_xor])
@pytest.mark.parametrize("options", [{}, {"axis": None}, {"axis": 2, "keepdims": True}])
def test_a_ufunc_reduces_as_in_numpy(ufunc, options):
    assert_same(ufunc.reduce(sr.from_numpy(NUMBERS), **options), ufunc.reduce(NUMBERS, **options))


def test_other_ufuncs_and_keywords_keep_the_structure():
    special = pytest.importorskip("scipy.special")
    x = sr.Array([[1, None, 4], [], None])
    with special.errstate(all="raise"):
        assert special.gamma(x).to_list() == [[1, None, 6], [], None]
    assert special.binom(x, sr.Array([1, 2, 3])).to_list() == [[1, None, 4], [], None]
    assert np.add(x, 1, dtype=np.float32).type == "3 * option[var * ?float32]"


def test_an_operation_in_place_writes_only_to_numpy():
    grid = np.ones((2, 2))
    grid *= sr.Array([2, 3])
    assert grid.tolist() == [[2, 3], [2, 3]]
    np.add(sr.Array([[1, 2], [3, 4]]), np.array([10, 20]), out=grid)
    assert grid.tolist() == [[11, 12], [23, 24]]
    with pytest.raises(ValueError, match="missing"):
        grid += sr.Array([1, None])
    with pytest.raises(TypeError, match="same_kind"):
        np.add(1, sr.Array([0.5]), out=np.zeros(1, int))
    with pytest.raises(TypeError, match="only a NumPy array"):
        np.sqrt(grid, out=sr.from_numpy(grid))
