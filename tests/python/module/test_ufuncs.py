"""The ufuncs that are programs of other opcodes, against NumPy and mpmath."""

import itertools
import math

import mpmath
import numpy as np
import pytest
import serrate as sr

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS, "complex64", "complex128"]


def edge_values(dtype):
    kind = np.dtype(dtype).kind
    if kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [0, 1, 2, 12, 18, 127, high // 3, high - 1, high, low, low + 1, -1, -12, -25, -150, -1075, 1024]
        return np.array([value for value in values if low <= value <= high], dtype)
    if kind == "f":
        info = np.finfo(dtype)
        small = [info.smallest_subnormal, 3 * info.smallest_subnormal, info.smallest_normal, 2 * info.smallest_normal]
        sizes = np.array([0, 0.1, 1, 2, 2.5, 1000.75, *small, info.max, np.inf], dtype)
        return np.concatenate([sizes, -sizes, np.array([np.nan], dtype)])
    return np.array([0, 1] if kind == "b" else [0, 1j, -2, 1 - 1j, -3 - 4j], dtype)


def check(name, *operands, ulps=0, signed_zeros=True, **keywords):
    """The same dtypes and values as NumPy's function, or the same refusal."""
    try:
        with np.errstate(all="ignore"):
            expected = getattr(np, name)(*operands, **keywords)
    except TypeError:
        with pytest.raises(TypeError, match=f"^{name}: it does not apply"):
            getattr(sr, name)(*operands)
        return
    results = getattr(sr, name)(*operands, **keywords)
    for ours, theirs in zip(results, expected, strict=True) if type(expected) is tuple else [(results, expected)]:
        ours = sr.to_numpy(ours)
        assert ours.dtype == theirs.dtype
        if ulps:
            tolerance = ulps * np.finfo(ours.dtype).eps
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
            continue
        np.testing.assert_array_equal(ours, theirs)
        if signed_zeros:
            np.testing.assert_array_equal(np.signbit(ours[ours == 0]), np.signbit(theirs[ours == 0]))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["bitwise_count", "spacing", "frexp", "modf"])
def test_unary_ufuncs_are_numpys(name, dtype):
    check(name, edge_values(dtype))


@pytest.mark.parametrize("name", ["gcd", "lcm", "ldexp", "nextafter", "logaddexp2", "divmod"])
def test_binary_ufuncs_are_numpys_for_every_pair_of_dtypes(name):
    for first, second in itertools.product(DTYPES, DTYPES):
        x, y = (grid.ravel() for grid in np.meshgrid(edge_values(first), edge_values(second)))
        # From one zero towards the other, NumPy's float16 stays where it is, and C moves.
        is_half = name == "nextafter" and np.result_type(x, y) == np.float16
        check(name, x, y, ulps=4 * (name == "logaddexp2"), signed_zeros=not is_half)


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_of_any_bits_come_apart_and_together_as_in_numpy(dtype):
    random = np.random.default_rng(0)
    x = np.frombuffer(random.bytes(50_000 * np.dtype(dtype).itemsize), dtype)
    for name in ("spacing", "frexp", "modf"):
        check(name, x)
    check("nextafter", x, x[::-1].copy())
    reach = 3 * np.finfo(dtype).maxexp
    check("ldexp", x, random.integers(-reach, reach, len(x)))


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint32", "uint64"])
@pytest.mark.parametrize("divisor", [1, 2, 6, 64])
def test_dividing_integers_by_a_python_number_rounds_down(dtype, divisor):
    x = np.frombuffer(np.random.default_rng(0).bytes(800), dtype)
    assert (sr.Array(x) // divisor).tolist() == (x // divisor).tolist()
    assert (sr.Array(x) % divisor).tolist() == (x % divisor).tolist()


def test_a_python_number_takes_the_arrays_dtype():
    check("gcd", np.array([12, 7], np.uint8), 18)
    check("nextafter", np.ones(2, np.float32), 2)
    check("ldexp", np.ones(2, np.float32), 3)
    check("ldexp", 0.75, np.array([2, -1], np.int8))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_gcd_takes_enough_steps_for_the_slowest_pairs(dtype):
    high = np.iinfo(dtype).max
    pairs = np.random.default_rng(0).integers(0, high, (1000, 2), dtype, endpoint=True).tolist()
    # Neighbours among the Fibonacci and the Pell numbers.
    for factor in (1, 2):
        small, large = 0, 1
        while large <= high:
            pairs += [(small, large), (large, small), (large - small, large)]
            small, large = large, factor * large + small
    x, y = np.array(pairs, dtype).T
    assert sr.gcd(x, y).to_list() == [math.gcd(a, b) for a, b in pairs]


@pytest.mark.parametrize("bits", range(1, 56))
def test_gcd_takes_enough_steps_for_numbers_of_each_width(bits):
    pairs = np.random.default_rng(0).integers(0, 1 << bits, (500, 2)).tolist()
    small, large = 0, 1
    while large < 1 << bits:
        pairs += [(small, large), (large, small), ((1 << bits) - 1, large)]
        small, large = large, 2 * large + small
    x, y = np.array(pairs).T
    assert sr.gcd(x, y).to_list() == [math.gcd(a, b) for a, b in pairs]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("deg", [False, True])
def test_angle_is_numpys(dtype, deg):
    check("angle", edge_values(dtype), deg=deg, ulps=2)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["erf", "erfc"])
def test_error_functions_are_within_two_units_in_the_last_place(name, dtype):
    random = np.random.default_rng(0)
    tiny = 2 ** random.uniform(np.log2(np.finfo(dtype).smallest_subnormal), 0, 500)
    x = np.concatenate([random.uniform(-6, 28, 2000), random.uniform(-2, 2, 2000), tiny, -tiny]).astype(dtype)
    results = sr.to_numpy(getattr(sr, name)(x))
    assert results.dtype == dtype
    with mpmath.workdps(40):
        for given, result in zip(x.tolist(), results, strict=True):
            assert abs(getattr(mpmath, name)(given) - float(result)) <= 2 * float(np.spacing(abs(result))), given


def test_error_functions_have_cs_special_values_and_scipys_dtypes():
    x = [0.0, -0.0, 1e300, -1e300, math.inf, -math.inf, math.nan]
    assert str(sr.erf(x).to_list()) == str([math.erf(value) for value in x])
    assert str(sr.erfc(x).to_list()) == str([math.erfc(value) for value in x])
    for dtype in ("bool", "int8", "float16"):
        assert sr.to_numpy(sr.erf(np.ones(1, dtype))).dtype == np.float64
    with pytest.raises(TypeError, match="erf: it does not apply to complex128"):
        sr.erf([1j])


def test_both_results_keep_lists_and_missing_values():
    x = sr.Array([[8.0, None], None, [-0.75]])
    assert sr.to_list(sr.frexp(x)) == ([[0.5, None], None, [-0.75]], [[4, None], None, [0]])
    assert sr.to_list(np.modf(x)) == ([[0.0, None], None, [-0.75]], [[8.0, None], None, [-0.0]])
    assert sr.divmod(7, 2) == (3, 1)


@pytest.mark.parametrize("text", ["x + None", "None * x", "x == None", "x != None", "sr.divmod(x, None)"])
def test_none_is_not_an_operand(text):
    with pytest.raises(TypeError, match=r"is_none.*fill_none"):
        eval(text, {"sr": sr, "x": sr.Array([[1, None], []])})


def test_a_ufuncs_result_is_not_categorical():
    parameters = {"__categorical__": True, "unit": "GeV"}
    form = {"class": "NumpyArray", "primitive": "int64", "form_key": "x", "parameters": parameters}
    x = sr.from_buffers(form, 2, {"x-data": np.array([1, 2])})
    assert str((x + 1).type) == '2 * int64[parameters={"unit": "GeV"}]'
