"""Random operations on random arrays, against the installed Awkward and against themselves in other layouts."""

import collections
import itertools
import json
import re
import warnings

import awkward as ak
import numpy as np
import pytest
from differences import differs_on_purpose
from layouts import DTYPES, draw_arrays, dtypes_in, rebuild, scramble, tamed
from shared_format import run_cases, to_expectation, to_input

NAMES = {**vars(np), **vars(ak), "abs": np.abs, "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high)}


def words(text):
    return text.split()


CHOICES = {
    "AXIS": ["0", "1", "2", "-1", "-2"],
    "ANY": ["0", "1", "2", "-1", "-2", "None"],
    "FLAG": ["True", "False"],
    "N": ["0", "1", "2", "3"],
    "I": ["0", "1", "-1", "-2"],
    "RANGE": [":", "1:", ":-1", "::2", "::-1", "-2:5", "3:0:-2", "1:1"],
    "DTYPE": [f'"{name}"' for name in DTYPES[:6]] + ['"int64"', '"int16"'],
    "NUMBER": ["2", "3", "0", "0.5", "True", "1j"],
    "REDUCE": words("""
        sum prod min max argmin argmax any all count count_nonzero nansum nanmax nanargmin ptp
    """),
    "STATISTIC": ["mean", "var", "std", "nanmean"],
    "UNARY": words("""
        negative positive abs fabs sign signbit square conjugate invert logical_not isnan isinf isfinite floor ceil
        trunc rint sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh
        arcsinh arccosh arctanh degrees radians real imag nan_to_num nan_to_none
    """),
    "BINARY": words("""
        add subtract multiply divide floor_divide remainder fmod power minimum maximum fmin fmax copysign arctan2
        hypot equal not_equal less less_equal greater greater_equal bitwise_and bitwise_or bitwise_xor left_shift
        right_shift logical_and logical_or logical_xor
    """),
}

# `x` and `y` have unrelated types; `z` has the structure of `x` and other numbers.
ON_ANY_VALUES = """
x[I]; x[RANGE]; x[RANGE, RANGE]; x[:, I]; x[..., I]; x[..., RANGE]; x[I, RANGE]; x[:, newaxis]; x[[0, -1, 0]]
x[:, [0, -1]]; x[[0, None]]; x[[0, 0], [0, -1]]; x[local_index(x, axis=AXIS)]; x[local_index(x, axis=1) % 2 == 0]
x[~is_none(x, axis=AXIS)]; x.mask[local_index(x, axis=AXIS) != 1]
num(x, axis=AXIS); flatten(x, axis=ANY); ravel(x); local_index(x, axis=AXIS); firsts(x, axis=AXIS); to_packed(x)
singletons(x, axis=AXIS); pad_none(x, N, axis=AXIS, clip=FLAG); is_none(x, axis=AXIS); drop_none(x, axis=ANY)
fill_none(x, NUMBER, axis=ANY); to_regular(x, axis=AXIS); from_regular(x, axis=ANY); zeros_like(x); ones_like(x)
unflatten(flatten(x), fill_none(num(x), 0)); concatenate([x, y]); concatenate([x, x], axis=AXIS)
concatenate([x, y], mergebool=False); zip([x, z]); zip({"a": x, "b": z}, depth_limit=1); unzip(x); fields(x)
with_field(x, NUMBER, "new"); with_name(x, "Thing"); broadcast_arrays(x, local_index(x, axis=0)); array_equal(x, x)
array_equal(x, y); combinations(x, 2, axis=AXIS, replacement=FLAG); argcombinations(x, 3, axis=AXIS)
cartesian([x, z], axis=AXIS, nested=FLAG); argcartesian([x, z], axis=AXIS); where(local_index(x, axis=0) > 0, x, z)
UNARY(x); UNARY(x); UNARY(x); UNARY(x); BINARY(x, z); BINARY(x, z); BINARY(x, NUMBER); BINARY(NUMBER, x); x == x
"""
ON_SMALL_VALUES = """
REDUCE(x, axis=ANY, keepdims=FLAG); REDUCE(x, axis=ANY, mask_identity=FLAG); REDUCE(x, axis=ANY); REDUCE(x, axis=ANY)
STATISTIC(x, axis=ANY, keepdims=FLAG); mean(x, weight=z, axis=-1); moment(x, N, axis=-1); covar(x, z, axis=-1)
sort(x, axis=AXIS, ascending=FLAG); argsort(x, axis=AXIS, ascending=FLAG); run_lengths(x); softmax(x, axis=-1)
values_astype(x, DTYPE); full_like(x, NUMBER); round(x, I); isclose(x, z); clip(x, 0, 1); UNARY(x); BINARY(x, z)
BINARY(x, values_astype(z, DTYPE)); BINARY(x, local_index(x, axis=0)); BINARY(x, y)
"""


def templates(text):
    return [part.strip() for part in re.split("[;\n]", text) if part.strip()]


def ask_awkward(query, inputs):
    """The expectation, or None where Awkward gives an error."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            result = eval(query, NAMES, inputs)
            expectation = to_expectation(result)
            # Awkward can give invalid layouts, and strings cut within a character.
            json.dumps(expectation, ensure_ascii=False).encode()
            return expectation if not isinstance(result, ak.Array) or ak.is_valid(result) else None
        except Exception:
            return None


@pytest.fixture(scope="module")
def trials(request):
    """Each is a query, and its inputs as they were drawn and in their plainest layouts."""
    seed = request.config.getoption("seed")
    random = np.random.default_rng(seed)
    arrays = draw_arrays(request.config.getoption("examples"), seed)
    result = []
    for array in arrays:
        for text in [ON_ANY_VALUES] * 12 + [ON_SMALL_VALUES] * 8:
            query = re.sub(
                "[A-Z]+(?![a-z])", lambda word: random.choice(CHOICES[word[0]]), random.choice(templates(text))
            )
            x, y = array, arrays[random.integers(len(arrays))]
            if text is ON_SMALL_VALUES:
                x, y = tamed(x, random), tamed(y, random)
            drawn = {"x": x, "y": y, "z": tamed(x, random)}
            drawn = {name: value for name, value in drawn.items() if re.search(rf"\b{name}\b", query)}
            result.append((query, drawn, {name: ak.Array(rebuild(value.layout)) for name, value in drawn.items()}))
    return result


def test_results_agree_with_awkward(request, serrate, backends, trials, tmp_path):
    cases, compared = [], collections.Counter()
    for query, drawn, plainest in trials:
        expect = ask_awkward(query, plainest)
        if expect is None or differs_on_purpose(query, plainest):
            continue
        if query.startswith(("covar", "var", "std")):
            # Where the true value is zero, each order of summing leaves its own rounding.
            expect["absolute_tolerance"] = 1e-15
        cases.append({"query": query, "inputs": {name: to_input(x) for name, x in drawn.items()}, "expect": expect})
        compared.update(dtypes_in(drawn["x"]))
    assert set(compared) == set(DTYPES), "some dtypes were never drawn"
    assert len(cases) > len(trials) / 3
    run_cases(request, serrate, backends, cases, tmp_path)


def test_rules_that_random_calls_rarely_reach(request, serrate, backends, tmp_path):
    inputs = {
        "j": ak.Array([[3, 1, 2], [], [5, 4]]),
        "c": ak.Array([True, False, True]),
        "o": ak.Array([[5], None, [6]]),
        "f": ak.Array([1.5, None, 3.5]),
        "r": ak.Array([{"x": 2, "y": 1}, None, {"x": 1, "y": 2}]),
        "u": ak.concatenate([[[1], []], [["a"]]]),
        "p": ak.with_parameter([[3, 1, 2], [], [5, 4]], "unit", "GeV"),
    }
    queries = [
        "where(c, j, o), where(c, f, j), where(j > 2, f, j)",
        "sort(r)",
        "concatenate([u, u], axis=1)",
        "softmax(j, mask_identity=True), softmax(j, keepdims=True, mask_identity=True)",
        "linear_fit(j[1:], j[1:] ** 2, axis=1), "
        "linear_fit(j[1:], 2 * j[1:], axis=1, keepdims=True, mask_identity=True)",
        "broadcast_arrays(p, j)",
        *(f"broadcast_arrays(p, c, broadcast_parameters_rule={rule!r})" for rule in ("intersect", "none")),
        "values_astype(j, 'float'), values_astype(j, 'u1')",
    ]
    given = {name: to_input(array) for name, array in inputs.items()}
    cases = [{"query": query, "inputs": given, "expect": ask_awkward(query, inputs)} for query in queries]
    assert all(case["expect"] for case in cases)
    run_cases(request, serrate, backends, cases, tmp_path)


def test_a_missing_list_in_a_product_stands_where_awkward_puts_it(request, serrate, backends, tmp_path):
    inputs = {
        "j": ak.Array([[1, 2], [3], [4], []]),
        "o": ak.Array([[5], None, [], None]),
        "p": ak.Array([None, [6, 7], [8], None]),
        "r": ak.mask(ak.to_regular([[1, 2], [3, 4], [5, 6], [7, 8]]), [True, False, True, False]),
    }
    products = [f"[{a}, {b}], nested={nested}" for a in "jop" for b in "jopr" for nested in (False, True)]
    for names in itertools.product("jop", repeat=3):
        products += [f"[{', '.join(names)}], nested={nested}" for nested in (False, [0], [1], True)]
    queries = [f"{name}({product})" for product in products for name in ("cartesian", "argcartesian")]
    queries += ["cartesian([r, j])", "cartesian([j, firsts(o)])", "cartesian([firsts(o), j])"]
    queries += ['o[argcartesian([j, o])["1"]]', 'o[argcartesian([o, p])["0"]]']
    given = {name: to_input(array) for name, array in inputs.items()}
    cases = [{"query": query, "inputs": given, "expect": ask_awkward(query, inputs)} for query in queries]
    assert all(case["expect"] for case in cases)
    run_cases(request, serrate, backends, cases, tmp_path)


def test_other_layouts_give_the_same_bits_and_errors(request, serrate, backends, trials, tmp_path):
    random = np.random.default_rng(request.config.getoption("seed"))
    cases = []
    for query, _, plainest in trials[::2]:
        relaid = {name: ak.Array(scramble(x.layout, random)) for name, x in plainest.items()}
        assert all(relaid[name].type == plainest[name].type for name in relaid)
        inputs = [{name: to_input(x) for name, x in arrays.items()} for arrays in (plainest, relaid)]
        cases.append({"query": query, "inputs": inputs[0], "relaid": inputs[1]})
    run_cases(request, serrate, backends[:1], cases, tmp_path)
