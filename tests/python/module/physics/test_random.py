"""Random numbers, against the published answers of their generator."""

import doctest
import math

import numpy as np
import pytest
import serrate as sr
from scipy import stats

ONES = 2**64 - 1


def threefry(counter, key):
    """Threefry-2x64-20 on Python's integers."""
    schedule = [*key, 0x1BD11BDAA9FC1A22 ^ key[0] ^ key[1]]
    a, b = counter
    for step in range(6):
        a, b = (a + schedule[step % 3]) & ONES, (b + schedule[(step + 1) % 3] + step) & ONES
        for bits in () if step == 5 else (16, 32, 24, 21) if step % 2 else (16, 42, 12, 31):
            a = (a + b) & ONES
            b = ((b << bits | b >> 64 - bits) & ONES) ^ a
    return a, b


def fraction(word):
    return (word >> 11) / 2**53


def test_the_known_answers_of_random123_hold(backend):
    assert threefry((0, 0), (0, 0)) == (0xC2B6E3A8C2C69865, 0x6F81ED42F350084D)
    assert threefry((ONES, ONES), (ONES, ONES)) == (0xE02CB7C4D95D277A, 0xD06633D0893B8B68)
    digits = (0x243F6A8885A308D3, 0x13198A2E03707344), (0xA4093822299F31D0, 0x082EFA98EC4E6C89)
    assert threefry(*digits) == (0x263C7D30BB0F0AF1, 0x56BE8361D3311526)
    assert sr.random.uniform([0]).to_list() == [fraction(0xC2B6E3A8C2C69865)]


@pytest.mark.parametrize("seed", [0, 2024, -1])
def test_each_number_comes_from_the_seed_the_key_and_the_rank(seed, backend):
    keys, counts = [7, ONES, 2**40, 7], [3, 2, 0, 4]
    key, like = np.array(keys, np.uint64), sr.Array([[{"hits": [1.5]}] * count for count in counts])
    counters = [[(k, rank) for rank in range(count)] for k, count in zip(keys, counts, strict=True)]
    expected = [[fraction(threefry(counter, (seed & ONES, 0))[0]) for counter in row] for row in counters]
    assert sr.random.uniform(key, like=like, seed=seed).to_list() == expected
    words = [threefry(counter, (seed & ONES, 1)) for row in counters for counter in row]
    normal = [math.sqrt(-2 * math.log(1 - fraction(a))) * math.cos(2 * math.pi * fraction(b)) for a, b in words]
    np.testing.assert_allclose(sr.flatten(sr.random.normal(key, like=like, seed=seed)).to_list(), normal, rtol=1e-14)


def test_the_distributions_are_right_and_independent():
    key, like = np.arange(20_000), np.zeros((20_000, 3))
    uniform, normal = (np.asarray(draw(key, like=like)) for draw in (sr.random.uniform, sr.random.normal))
    assert stats.kstest(uniform.ravel(), "uniform").pvalue > 0.01
    assert stats.kstest(normal.ravel(), "norm").pvalue > 0.01
    columns = np.hstack([uniform, normal, abs(np.asarray(sr.random.normal(key, like=like, seed=1)))])
    assert abs(np.corrcoef(columns.T) - np.eye(9)).max() < 4 / math.sqrt(20_000)


def test_cuts_and_streaming_change_nothing(tmp_path):
    counts = np.random.default_rng(1).poisson(3, 500)
    events = sr.Array({"event": np.arange(500) * 31, "pt": sr.unflatten(np.ones(counts.sum()), counts)})
    whole = sr.random.normal(events.event, like=events.pt, seed=4)
    kept = events[counts % 2 == 1][::-1]
    assert sr.digest(sr.random.normal(kept.event, like=kept.pt, seed=4)) == sr.digest(whole[counts % 2 == 1][::-1])
    for part, start in enumerate(range(0, 500, 170)):
        sr.to_parquet(events[start : start + 170], tmp_path / f"{part}.parquet")
    streamed = sr.stream("normal(events.event, like=events.pt, seed=4)", events=str(tmp_path))
    assert streamed.to_list() == whole.to_list()


def test_layout_and_dtype_change_nothing():
    expected = sr.random.uniform([-5, 6], like=[[0, 0], [0, 0]]).to_list()
    for like in (np.zeros((2, 2)), [["a", "bc"], ["", "d"]], [[None, 1], [1, None]]):
        assert sr.random.uniform(np.array([-5, 6], np.int8), like=like).to_list() == expected
    assert sr.random.uniform([-5, 6]).to_list() == [row[0] for row in expected]
    assert sr.random.uniform([-5, None, 7], like=[[0, 0], [0], None]).to_list() == [expected[0], None, None]
    assert sr.random.uniform([], like=[]).to_list() == []


def test_items_of_inner_lists_get_numbers_of_their_own():
    numbers = sr.random.uniform([9], like=[[[0, 0], [], [0]]]).to_list()
    inner = [threefry((9, rank), (0, 2))[0] for rank in range(3)]
    assert numbers == [
        [[fraction(threefry((inner[i], k), (0, 0))[0]) for k in range(n)] for i, n in enumerate((2, 0, 1))]
    ]


@pytest.mark.parametrize(
    ("key", "message"),
    [([1.5, 2], "an integer for each row"), ([[1], [2]], "an integer for each row"), ([1], "1 rows"), (1, "a scalar")],
)
def test_a_wrong_key_is_refused(key, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sr.random.uniform(key, like=[[1], [2]])


def test_the_examples_hold():
    assert doctest.testmod(sr.random, extraglobs={"sr": sr}, verbose=False) == (0, 2)
