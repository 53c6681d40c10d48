"""serrate.corrections.LumiMask, against a set of pairs."""

import gzip
import json
import pickle
import re

import numpy as np
import pytest
import serrate as sr
from serrate.corrections import LumiMask


@pytest.mark.parametrize("runs", [0, 1, 40])
def test_a_block_is_certified_if_any_range_of_its_run_has_it(backend, tmp_path, runs):
    rng = np.random.default_rng(runs)
    firsts = {260_000 + 2 * k: rng.integers(1, 60, k % 9 + 2).tolist() for k in range(runs)}
    ranges = {run: [[first, first + int(rng.integers(8))] for first in each] for run, each in firsts.items()}
    good = {(run, block) for run, each in ranges.items() for first, last in each for block in range(first, last + 1)}
    (tmp_path / "mask.json.gz").write_bytes(gzip.compress(json.dumps(ranges).encode()))
    mask = pickle.loads(pickle.dumps(LumiMask(tmp_path / "mask.json.gz")))
    pairs = [(run, block) for run in range(259_999, 260_082) for block in range(70)]
    assert mask(*np.array(pairs, np.uint32).T).to_list() == [pair in good for pair in pairs]


def test_arguments_may_be_scalars_ragged_or_missing(backend):
    mask = LumiMask.from_string('{"7": [[1, 3]], "8": []}')
    assert mask(7, 3) is True
    assert mask(sr.Array([7, None, 8]), sr.Array([[1, 4, None], [1], [1]])).to_list() == [
        [True, False, None],
        None,
        [False],
    ]
    with pytest.raises(TypeError, match="runs and blocks are integers, not float64"):
        mask([7.0], [1])


def test_numbers_beyond_32_bits_are_not_certified(backend):
    mask = LumiMask.from_string('{"7": [[0, 4294967295]], "2147483646": [[4294967295, 4294967295]]}')
    pairs = [(7, 2**32 - 1), (2**31 - 2, 2**32 - 1), (8, 0), (6, 2**32 + 1), (7, -1), (2**32 + 7, 1), (-1, 1)]
    assert mask(*np.array(pairs).T).to_list() == [True, True, False, False, False, False, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"run7": []}', '"run7" is not a run number'),
        ('{"7": [1, 3]}', "7[0]: a list is needed, not 1"),
        ('{"7": [[1]]}', "7[0]: a range is a list of its first and last block"),
        ('{"7": [[1, 2], [5, 4]]}', "7[1]: [5, 4] is not an ascending range"),
        ('{"7": [[1, 2.5]]}', "7[0][1]: a 64-bit integer is needed, not 2.5"),
    ],
)
def test_a_bad_mask_is_refused_with_its_place(text, message):
    with pytest.raises(ValueError, match=re.escape(f"<string>: {message}")):
        LumiMask.from_string(text)
