"""Operations that change their method when the input is large, against NumPy and plain Python."""

import itertools
import pickle
from fractions import Fraction

import numpy as np
import pytest
import serrate as sr

MANY = 20_000

pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture
def random(request):
    return np.random.default_rng(request.config.getoption("seed"))


def same_bits(ours, theirs):
    ours, theirs = sr.to_numpy(ours), np.asarray(theirs)
    return ours.dtype == theirs.dtype and ours.tobytes() == theirs.tobytes()


def draw_words(random, distinct, count, prefix=b"", longest=16):
    """Of few letters, zero among them, so that many are the start of another."""
    lengths = random.integers(0, longest + 1, distinct)
    words = [prefix + bytes(random.choice([0, 97, 255], length).tolist()) for length in lengths]
    return [words[at] for at in random.integers(0, distinct, count)]


def grouped(keys):
    """The positions of each key, in the keys' order."""
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return [list(run) for _, run in itertools.groupby(order, keys.__getitem__)]


# Outer axes


def columns_of(lists):
    """For each rank, the items that have it and the lists that they are in."""
    columns = [([], []) for _ in range(max(map(len, lists), default=0))]
    for position, items in enumerate(lists):
        for (values, positions), item in zip(columns, items, strict=False):
            values.append(item)
            positions.append(position)
    return columns


COUNTS = {
    "equal": lambda random: np.full(3000, 3),
    "nearly equal": lambda random: random.integers(2, 6, 3000),
    "uneven": lambda random: np.minimum(random.geometric(0.3, 3000) - 1, 40),
    "one long": lambda random: np.insert(random.integers(0, 4, 3000), 1700, 300),
}


@pytest.mark.parametrize("shape", COUNTS)
@pytest.mark.parametrize("group", [4, 64, 65, 1000, None])
def test_an_outer_axis_gives_the_bits_of_the_same_items_in_lists(random, shape, group):
    counts = COUNTS[shape](random)
    x = sr.unflatten(random.normal(size=counts.sum()).astype(np.float32), counts)
    rows = x.tolist()
    size = group or len(rows)
    groups = [columns_of(rows[start : start + size]) for start in range(0, len(rows), size)]
    columns = list(itertools.chain(*groups))
    together = sr.values_astype(sr.Array([values for values, _ in columns]), "float32")

    def along(function):
        if group is None:
            return function(x, axis=0)
        return sr.flatten(function(sr.unflatten(x, np.diff([*range(0, len(x), size), len(x)])), axis=1))

    for function in (sr.sum, sr.prod, sr.mean, sr.var, sr.median):
        assert same_bits(along(function), sr.to_numpy(function(together, axis=1))), function
    assert along(sr.count).tolist() == [len(values) for values, _ in columns]
    assert along(sr.min).tolist() == [min(values) for values, _ in columns]
    assert along(sr.argmax).tolist() == [positions[np.argmax(values)] for values, positions in columns]
    ordered = along(sr.sort).tolist() if group else sr.sort(x, axis=0).tolist()
    found = [columns_of(ordered[start : start + size]) for start in range(0, len(rows), size)]
    assert [values for values, _ in itertools.chain(*found)] == [sorted(values) for values, _ in columns]


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("is_regular", [True, False])
def test_an_outer_axis_of_equal_lists_is_numpys(random, axis, is_regular):
    cube = random.integers(0, 50, (70, 9, 11))
    x = sr.materialize(sr.Array(cube if is_regular else cube.tolist()))
    assert sr.cumsum(x, axis=axis).tolist() == np.cumsum(cube, axis).tolist()
    assert sr.argsort(x, axis=axis).tolist() == np.argsort(cube, axis, stable=True).tolist()
    assert sr.argmin(x, axis=axis).tolist() == np.argmin(cube, axis).tolist()


@pytest.mark.parametrize("shape", [(3, 5000), (64, 100), (65, 100), (1100, 7), (520, 1100)], ids=str)
@pytest.mark.parametrize("layout", ["regular", "equal lists", "missing items", "missing rows"])
def test_the_columns_of_a_matrix_reduce_to_the_bits_of_its_transpose(random, shape, layout):
    matrix = random.normal(size=shape).astype(np.float32)
    matrix[random.random(shape) < 0.001] = np.nan
    is_kept = np.broadcast_to(random.random((shape[0], 1) if layout == "missing rows" else shape) < 0.9, shape)
    x, transpose = sr.Array(matrix), sr.Array(matrix.T.copy())
    if layout == "equal lists":
        x = sr.materialize(sr.from_regular(x))
    elif layout != "regular":
        x = sr.mask(x, is_kept[:, 0].copy() if layout == "missing rows" else sr.from_regular(is_kept.copy()))
        transpose = sr.mask(transpose, sr.from_regular(is_kept.T.copy()))
    for function in (sr.sum, sr.prod, sr.nanmean, sr.max, sr.argmin, sr.count_nonzero):
        assert sr.digest(function(x, axis=0)) == sr.digest(function(transpose, axis=1)), function


def test_a_middle_axis_skips_missing_lists_and_items(random):
    def draw_list():
        return [None if random.random() < 0.2 else int(item) for item in random.integers(1, 9, random.integers(2, 6))]

    rows = [[None if random.random() < 0.1 else draw_list() for _ in range(random.integers(6))] for _ in range(1500)]
    columns = [[values for values, _ in columns_of([items or [] for items in row])] for row in rows]
    for ours, theirs in ((sr.sum, sum), (sr.count, len), (sr.max, lambda values: max(values, default=None))):
        expected = [[theirs(list(filter(None, values))) for values in row] for row in columns]
        assert ours(sr.materialize(sr.Array(rows)), axis=1).tolist() == expected


# Groups and strings

KEYS = {
    "few": lambda random: random.integers(-50, 50, MANY) * 3,
    "one": lambda random: np.full(MANY, 7, np.int8),
    "booleans": lambda random: random.random(MANY) < 0.3,
    "sparse": lambda random: random.choice(random.integers(0, 1 << 40, 5000), MANY),
    "the whole range": lambda random: random.choice([-(2**63), -1, 0, 2**63 - 1], MANY),
    "unsigned": lambda random: random.integers(2**63 - 9, 2**63 + 9, MANY, np.uint64),
}


@pytest.mark.parametrize("kind", KEYS)
def test_groups_of_integers_are_in_order_and_keep_the_order_of_their_rows(random, kind):
    keys = KEYS[kind](random)
    assert sr.group_by(np.arange(MANY), keys).tolist() == grouped(keys.tolist())
    assert same_bits(sr.unique(keys), np.unique(keys))


@pytest.mark.parametrize("scale", [1, 1 << 58])
def test_groups_of_records_with_missing_fields(random, scale):
    first, second = random.integers(-5, 5, MANY) * scale, random.integers(0, 30, MANY)
    keys = sr.zip({"a": first, "b": sr.mask(second, second > 3)})
    expected = grouped([(a, b if b > 3 else 99) for a, b in zip(first.tolist(), second.tolist(), strict=True)])
    assert sr.group_by(np.arange(MANY), keys).tolist() == expected


WORDS = {
    "few": lambda random: draw_words(random, 10, MANY),
    "few and some rare": lambda random: draw_words(random, 10, MANY) + draw_words(random, 300, 300, longest=30),
    "few and long": lambda random: draw_words(random, 10, MANY, b"x" * 120),
    "empty": lambda _: [b""] * MANY,
    "many": lambda random: draw_words(random, 5000, MANY),
    "with a prefix": lambda random: draw_words(random, 5000, MANY, b"/store/data/Run2018A/SingleMuon/"),
}


@pytest.mark.parametrize("kind", WORDS)
def test_strings_sort_and_group_as_in_python(random, kind):
    words = WORDS[kind](random)
    x = sr.Array(words)
    assert sr.argsort(x).tolist() == sorted(range(len(words)), key=words.__getitem__)
    assert sr.group_by(np.arange(len(words)), x).tolist() == grouped(words)
    assert sr.run_lengths(x).tolist() == [len(list(run)) for _, run in itertools.groupby(words)]
    assert (x[1:] < x[:-1]).tolist() == [after < before for before, after in itertools.pairwise(words)]
    lists = [words[start : start + 50] for start in range(0, len(words), 50)]
    assert sr.sort(sr.Array(lists), ascending=False).tolist() == [sorted(items, reverse=True) for items in lists]


@pytest.mark.parametrize("is_shared", [True, False])
def test_categories_are_in_the_order_of_their_first_appearance(random, is_shared):
    # The dictionary holds some words twice, and the last of them appear late.
    dictionary = draw_words(random, 60, 100)
    codes = np.concatenate([random.integers(0, 50, MANY), random.integers(0, 100, 200)])
    words = [dictionary[code] for code in codes]
    x = sr.to_categorical(sr.Array(dictionary)[codes] if is_shared else sr.Array(words))
    assert sr.categories(x).tolist() == list(dict.fromkeys(words))
    assert sr.group_by(np.arange(len(words)), x).tolist() == grouped(words)


@pytest.mark.parametrize("longest", [0, 3, 7, 8, 16, 21, 128, 130])
@pytest.mark.parametrize("with_long_text", [False, True])
def test_isin_finds_strings(random, longest, with_long_text):
    members = draw_words(random, 200, 200, longest=longest)
    words = draw_words(random, 1000, 5000, longest=longest + 9) + members + [word + b"\0" for word in members]
    words += [members[0] + b"a" * 1_000_000] * with_long_text
    assert sr.isin(sr.Array(words), sr.Array(members)).tolist() == [word in set(members) for word in words]


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("size", [1, 3, 2000])
def test_isin_finds_integers(random, kind, size):
    values = KEYS[kind](random)
    members = random.choice(values, size)
    values[::7] = ~values[::7]
    assert same_bits(sr.isin(values, members), np.isin(values, members))


def test_isin_finds_both_zeros_and_no_nan(random):
    values = random.choice([0.0, -0.0, np.nan, np.inf, 1.5, 2.5], MANY)
    members = np.array([-0.0, np.nan, np.inf, 2.5])
    assert same_bits(sr.isin(values, members), np.isin(values, members))


def test_computed_parts_are_concatenated(random):
    floats, integers = random.normal(size=70_001).astype(np.float32), random.integers(-99, 99, 70_003, np.int8)
    x, n = sr.Array(floats), sr.Array(integers)
    parts = [x[:3], x * 2, n, sr.sort(x) + 1, x[x > 0]]
    expected = [floats[:3], floats * 2, integers, np.sort(floats) + 1, floats[floats > 0]]
    assert same_bits(sr.concatenate(parts), np.concatenate(expected))
    assert all(same_bits(ours, theirs) for ours, theirs in zip(parts, expected, strict=True))


# Quantiles

VALUES = {
    "normal": lambda random: random.normal(size=2 * MANY),
    "sorted": lambda random: np.sort(random.normal(size=2 * MANY + 1)),
    "tied": lambda random: random.integers(0, 3, 2 * MANY).astype(np.float64),
    "periodic": lambda _: (np.arange(2 * MANY) % 34).astype(np.float64),
    "with a NaN": lambda random: np.insert(random.normal(size=2 * MANY), 777, np.nan),
}


@pytest.mark.parametrize("kind", VALUES)
def test_quantiles_of_long_lists_are_numpys(random, kind):
    values = VALUES[kind](random)
    np.testing.assert_equal(sr.median(values), np.median(values))
    fractions = [0, 0.001, 0.7, 1]
    np.testing.assert_equal(sr.quantile(values, fractions).tolist(), np.quantile(values, fractions).tolist())
    lists = [values, values[:0], values[:3], -values]
    medians = sr.median(sr.unflatten(np.concatenate(lists), list(map(len, lists))), axis=1)
    np.testing.assert_equal(medians.tolist(), [np.median(items) if len(items) else np.nan for items in lists])


def test_a_median_that_its_sample_misses():
    # These are the positions that sample_positions() in ops/order/lookup.cpp draws.
    step = 34
    numbers = np.arange(2 * MANY // step, dtype=np.uint64)
    drawn = numbers * step + (numbers * np.uint64(0x9E3779B97F4A7C15) >> 32 & 0x7FFFFFFF) % step
    values = np.arange(2.0 * MANY)
    values[drawn] += 1e6
    assert sr.median(values) == np.median(values)


# Histograms

EDGES = {
    "squares": np.linspace(0, 1, 101) ** 2,
    "powers": np.geomspace(1e-200, 1e200, 60),
    "repeated": np.array([-1, 0, 0, 0, 0.5, 0.5, 2]),
    "infinite": np.array([-np.inf, -1e308, 0, 1, 1e308, np.inf]),
    "only infinite": np.array([-np.inf, np.inf]),
    "up to the largest": np.array([0, 1, np.finfo(float).max]),
    "ending twice": np.array([-1, 0, 0.5, 0.5]),
    "neighbours": 1 + np.arange(40) * 2.0**-52,
    "subnormal": np.arange(5) * 5e-324,
    "many": np.cumsum(np.arange(1, 6000) % 7) / 10_000,
}


@pytest.mark.parametrize("kind", EDGES)
def test_values_at_and_beside_edges_fall_in_numpys_bins(random, kind):
    edges = EDGES[kind]
    with np.errstate(over="ignore"):
        beside = np.nextafter(edges, [[np.inf], [-np.inf]])
    values = np.concatenate([edges, *beside, random.normal(size=MANY)])
    weights = random.integers(-9, 9, len(values)).astype(np.float64)
    assert sr.histogram(values, edges).counts.tolist() == np.histogram(values, edges)[0].tolist()
    expected = np.histogram(values, edges, weights=weights)[0]
    assert sr.histogram(values, edges, weights=weights).counts.tolist() == expected.tolist()


@pytest.mark.parametrize("exponents", [(-1074, -1020), (-560, -500), (-3, 3), (490, 520), (1015, 1023), (-1074, 1023)])
def test_sums_of_weights_are_rounded_once(random, exponents):
    def rounded(exact):
        overflows = abs(exact) >= 2**1024 - 2**970
        return (np.inf if exact > 0 else -np.inf) if overflows else float(exact)

    # From 1,024 bins on, a device sends only the limbs that are in use.
    count = 1100
    bins = random.integers(0, count, 3000)
    # Short mantissas make many sums lie halfway between two floats.
    mantissas = random.choice([-1, 1, 1.5, 1 + 2.0**-52, -(2.0**-53), 2.0**-53, 2.0**-27], 3000)
    weights = np.ldexp(mantissas, random.integers(*exponents, 3000))
    terms = [list(map(Fraction, weights[bins == k])) for k in range(count)]
    filled = sr.histogram(bins, count, (0, count), weights=weights)
    # Parts of rising size reach different limbs.
    parts = np.array_split(np.argsort(abs(weights)), 5)
    added = sum(
        (sr.histogram(bins[at], count, (0, count), weights=weights[at]) for at in parts),
        start=sr.histogram([], count, (0, count)),
    )
    assert added == filled
    for histogram in (filled, added, pickle.loads(pickle.dumps(added))):
        assert histogram.counts.tolist() == [rounded(sum(part)) for part in terms]
        assert histogram.variances().tolist() == [rounded(sum(term**2 for term in part)) for part in terms]
