"""Our arrays in Awkward's and Numba's hands."""

import awkward as ak
import numba
import numpy as np
import pytest
import serrate as sr

SQUARE = [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    "text",
    [
        *("a * x", "np.add(a, x)", "x * a", "ak.Array([[5, 6], [7, 8]])[x]", "ak.Array([[5, 6], [7, 8]])[x > 0]"),
        *("ak.where(x > 0, a, 0)", "ak.zip({'a': a, 'x': x})", "ak.concatenate([x, x], axis=1)", "ak.Array(x)"),
    ],
)
def test_awkward_keeps_lists_of_equal_length_as_lists(text):
    def run(x):
        result = eval(text, {"ak": ak, "np": np, "a": ak.Array([10, 20]), "x": x})
        return result.to_list(), str(result.type)

    assert run(sr.Array(SQUARE)) == run(ak.Array(SQUARE))


def test_other_libraries_still_take_them_as_a_matrix():
    assert np.from_dlpack(sr.Array(SQUARE)).tolist() == SQUARE


@numba.njit
def total(events):
    result = 0.0
    for event in events:
        for pt in event.pt:
            result += pt
    return result


def test_numba_reads_an_array_in_place_and_sees_a_new_field():
    numbers = np.array([1.0, 2.0, 4.0])
    events = sr.zip({"pt": sr.unflatten(sr.from_numpy(numbers, copy=False), [2, 0, 1])}, depth_limit=1)
    assert total(events) == 7
    numbers[0] = 11
    assert total(events) == 17
    events["pt"] = events.pt * 2
    assert total(events) == 34
