"""Type objects, and the operations on types and parameters."""

import copy
import io
import json
import pickle

import awkward as ak
import numpy as np
import pytest
import serrate as sr
from layouts import draw_arrays

TYPES = [
    "unknown",
    "timedelta64[15us]",
    'datetime64[s][parameters={"zone": ["a", 1.5, null, {"}": "\\""}]}]',
    "var * 3 * ?string",
    "bytes[4]",
    "option[var * char]",
    'option[bool, parameters={"a": true}]',
    '[0 * byte, parameters={"a": -1}]',
    '{x: (), "a b": {}, parameters: (int8, complex64), var: var * float16}',
    'Point[x: f4[int8], parameters={"a": 1}]',
    'tuple[[int8], parameters={"__record__": "int8"}]',
    'struct[{x: int8}, parameters={"a": 1}]',
    'union[?int8, ?categorical[type=string], parameters={"a": 1}]',
]


def shown(kind):
    stream = io.StringIO()
    kind.show(stream=stream)
    return stream.getvalue()


@pytest.mark.parametrize("text", TYPES)
def test_a_type_prints_as_it_was_written(text):
    kind = sr.types.from_datashape(text, highlevel=False)
    assert kind == text == sr.enforce_type([], kind).type.content
    assert shown(kind) == shown(eval(repr(kind), vars(ak.types)))


def test_the_types_of_random_arrays_are_awkwards():
    for array in draw_arrays(80, seed=1):
        ours = sr.from_awkward(array)
        theirs = ak.types.from_datashape(ours.typestr)
        assert (repr(ours.type), shown(ours.type)) == (repr(theirs), shown(theirs))
        assert sr.digest(sr.enforce_type(ours, ours.type.content)) == sr.digest(ours)


@pytest.mark.parametrize("text", ["", "int", "var *", "3 * int8 x", "{x: int8, x: int8}", '{"x', "[int8]", "9" * 20])
def test_text_that_is_no_type_is_refused(text):
    with pytest.raises(ValueError, match=r"cannot read the type .* at character"):
        sr.types.from_datashape(text, highlevel=False)


@pytest.mark.parametrize("opening", ["?", "[", "(", "categorical[type=", "var * "])
def test_nesting_is_bounded(opening):
    with pytest.raises(ValueError, match="nested more than 200"):
        sr.types.from_datashape(opening * 100_000)


def test_the_deepest_array_has_a_type_object():
    item = 1
    for _ in range(199):
        item = {"x": item}
    kind = sr.Array([item]).type
    assert kind.content.fields == ["x"]


def test_a_type_is_still_a_string():
    kind = sr.Array(np.zeros((2, 3))).type
    assert {"2 * 3 * float64": 1}[kind] == 1
    assert json.dumps([kind, kind.content]) == '["2 * 3 * float64", "3 * float64"]'
    assert (kind.size, kind.content.length, kind.upper()) == (2, 3, "2 * 3 * FLOAT64")
    for each in (kind, kind.content, sr.Record({"a": "b"}).type):
        for clone in (copy.deepcopy(each), *(pickle.loads(pickle.dumps(each, protocol)) for protocol in (0, 5))):
            assert (clone, repr(clone)) == (each, repr(each))


def test_a_type_that_is_only_text_comes_apart():
    kind = sr._type.Type("2 * var * int64")
    assert (kind.length, kind.content.content.primitive) == (2, "int64")


def test_is_equal_to_ignores_order_and_parameters_that_name_nothing():
    def same(a, b, **options):
        return sr.types.from_datashape(a).is_equal_to(sr.types.from_datashape(b), **options)

    assert same("1 * {a: union[bool, string], b: int8}", "1 * {b: int8, a: union[string, bool]}", all_parameters=True)
    assert same('1 * int8[parameters={"a": 1}]', "1 * int8")
    assert not same('1 * int8[parameters={"a": 1}]', "1 * int8", all_parameters=True)
    for other in ("2 * {a: int8}", "1 * A[a: int8]", "1 * {a: ?int8}", "1 * (int8)", "{a: int8}"):
        assert not same("1 * {a: int8}", other)


def test_scalars_and_dtypes_have_types():
    assert [repr(sr.type(x).content) for x in (np.dtype("M8[s]"), np.int8(1), 1.5)] == [
        "NumpyType('datetime64[s]')",
        "NumpyType('int8')",
        "NumpyType('float64')",
    ]


def test_a_behavior_renames_a_type(monkeypatch):
    points = sr.with_name([[{"x": 1}]], "Point")
    assert sr.type(points, behavior={("__typestr__", "Point"): "P"}) == "1 * var * P"
    monkeypatch.setitem(sr.behavior, ("__typestr__", "Point"), "Q")
    assert (points.type, points.type.content) == ("1 * var * Q", "var * Point[x: int64]")


@pytest.mark.parametrize(
    ("data", "kind", "expected"),
    [
        ([[1, 2], None, [3, 4]], "option[2 * float32]", [[1.0, 2.0], None, [3.0, 4.0]]),
        ([[[1], []], None], "option[2 * var * ?int8]", [[[1], []], None]),
        (np.ones((2, 1), bool), "var * ?int8", [[1], [1]]),
        ([[104, 105]], "string", ["hi"]),
        ([[], []], "var * {x: 2 * string}", [[], []]),
        ([None], "?{x: var * int8}", [None]),
        ([1, 2], "?unknown", [None, None]),
        ([{"a": 1, "b": 2}], "P[c: option[var * int8], a: bool]", [{"c": None, "a": True}]),
        ([(1,)], "(int8, ?int8)", [(1, None)]),
        ([1, None], "union[?string, ?int64]", [1, None]),
        ([1, "a"], "union[string, var * int8, int64]", [1, "a"]),
        ([1, "a"], "union[string, float32]", [1.0, "a"]),
        ([True, 5, None], "?float32", [1.0, 5.0, None]),
    ],
)
def test_enforce_type_converts(data, kind, expected, backend):
    result = sr.enforce_type(data, kind)
    assert (repr(result.to_list()), result.type.content) == (repr(expected), kind)


@pytest.mark.parametrize(
    ("data", "kind", "message"),
    [
        ([[1], [2, None]], "var * int64", r"row 1 at \[1\] is missing"),
        ([[1, 2], None, [3]], "?2 * int64", "row 2 has 1 item, not 2"),
        ([1, [2]], "int64", r"row 1 is of type var \* int64"),
        ([1, "a", [2]], "union[int64, string]", "row 2 is of type"),
        (np.ones((1, 2)), "3 * float64", "cannot become"),
        (np.array(["2000", "2500"], "M8[s]"), "datetime64[ns]", "row 1"),
        ([1], "unknown", "cannot become"),
        ([1], "union[int8, string]", "cannot become"),
        ([(1,)], "{x: int64}", "cannot become"),
        ([{"pt": 1}], "{Pt: int64}", 'did you mean "pt"'),
        ([1], "union[int64]", "two or more"),
    ],
)
def test_enforce_type_refuses_at_the_call(data, kind, message):
    with pytest.raises(ValueError, match=message):
        sr.enforce_type(data, kind)


def test_enforce_type_checks_only_items_that_are_there():
    x = sr.Array([{"a": None, "b": [1]}, {"a": 1, "b": "x"}]).mask[[False, True]]
    assert sr.enforce_type(x, "?{a: int8, b: string}").to_list() == [None, {"a": 1, "b": "x"}]
    assert sr.enforce_type(sr.Array([1, "a", [2]])[:2], "union[string, int64]").to_list() == [1, "a"]
    assert sr.enforce_type(sr.Record({"a": 1}), "{a: bool}").to_list() == {"a": True}


@pytest.mark.parametrize("dtype", [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)])
def test_integers_are_read_up_to_their_limits(dtype, backend):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    texts = [str(low), f" +{high}\n", "0" * 30 + "7", "-0", None]
    assert sr.strings_astype([texts, []], dtype).to_list() == [[low, high, 7, 0, None], []]
    for bad in (str(low - 1), str(high + 1), "1" + "0" * 20, "9" * 20, "", " ", "-", "1.0", "1 2", "1-", "--1", "é"):
        with pytest.raises(ValueError, match=rf"row 1 is .* not a value of {dtype}"):
            sr.strings_astype(["1", bad], dtype)


@pytest.mark.parametrize(
    ("dtype", "texts"),
    [
        ("float64", ["0.1", " -0.0", "+5.", ".5e-3", "1e999", "-1e-999", "5e-324", "9007199254740993", "-Inf", "nan"]),
        ("float32", ["0.1", "16777217"]),
        ("complex128", ["1", "-2j", "(1.5-2e3j)"]),
        ("timedelta64[ms]", ["012", "-3", "NaT"]),
        ("bool", ["", "0", "False"]),
        *[
            (f"datetime64[{unit}]", ["2024", "1969-12", "2024-02-29", "1901-03-04 05", "1969-12-31T23:59:58.25", "NaT"])
            for unit in ("Y", "3M", "W", "D", "h", "15s", "ms", "ns")
        ],
    ],
)
def test_strings_are_read_as_numpy_reads_them(dtype, texts):
    ours, theirs = sr.to_numpy(sr.strings_astype(texts, dtype)), np.array(texts, "S").astype(dtype)
    assert (ours.dtype, ours.tobytes()) == (theirs.dtype, theirs.tobytes())


@pytest.mark.parametrize(
    ("dtype", "texts"),
    [
        ("float64", ["", "1.5x", "+-1", "0x10", "1,5"]),
        ("complex64", ["1+2", "(1", "1 2j"]),
        ("datetime64[ns]", ["2023-02-29", "2024-01T10", "2024-01-01T24", "2024-01-01T10.5", "2500", "24-01-01"]),
    ],
)
def test_a_string_that_is_no_value_is_refused(dtype, texts):
    for text in texts:
        with pytest.raises(ValueError, match=r"row 0 at \[1\] is"):
            sr.strings_astype([[None, text]], dtype)


def test_reading_floats_on_a_gpu_names_to_backend(cuda):
    with pytest.raises(ValueError, match="to_backend"):
        sr.strings_astype(sr.Array(["1.5"], backend="cuda"), "float64")


@pytest.mark.parametrize("axis", [1, -1])
def test_records_merge_as_in_awkward(axis, backend):
    mixed = ak.concatenate([[{"a": 1, "b": "x"}, None], [{"b": 2.5, "c": True}], [{"a": 1.5}]])
    theirs = ak.unflatten(mixed, [3, 0, 1])
    ours = sr.from_awkward(theirs)
    for name in ("merge_union_of_records", "merge_option_of_records"):
        ours, theirs = getattr(sr, name)(ours, axis), getattr(ak, name)(theirs, axis)
        assert (ours.to_list(), ours.type) == (theirs.to_list(), str(theirs.type))
    for beyond in (2, -3):
        with pytest.raises(ValueError, match="does not exist"):
            sr.merge_option_of_records(ours, beyond)


def test_broadcast_fields_reaches_nested_records():
    given = [[{"x": 1, "z": [{"a": 2}]}], None], [{"z": {"b": "s"}, "y": 2}], []
    for ours, theirs in zip(sr.broadcast_fields(*given), ak.broadcast_fields(*given), strict=True):
        assert (ours.to_list(), ours.type) == (theirs.to_list(), str(theirs.type))
    with pytest.raises(TypeError, match="records where another has int64"):
        sr.broadcast_fields([{"x": 1}], [1])


def test_parameters_are_json_values():
    value = {"b": [1, -2.5, None, True, "é", {}, []], "a": 2**63}
    x = sr.with_parameter([[1]], "key", value)
    assert repr(sr.parameters(x)) == repr({"key": value})
    assert x.type == str(ak.with_parameter([[1]], "key", value).type)
    assert sr.parameters(sr.with_parameter(x, "key", None)) == sr.parameters(x[0]) == {}
    assert sr.without_parameters(sr.with_name([{"s": "a"}], "P")).type == "1 * {s: var * uint8}"


@pytest.mark.parametrize(
    ("key", "value"), [("__array__", "string"), ("__array__", "char"), ("__list__", 1), ("a", [np.nan]), ("a", b"")]
)
def test_a_parameter_must_be_json_and_fit_its_node(key, value):
    with pytest.raises(TypeError):
        sr.with_parameter([[1]], key, value)


def test_categories_are_in_order_of_first_appearance(backend):
    data = [["mu", None, "e"], None, ["tau", "e", "", "mu"]]
    x = sr.to_categorical(data)
    assert (x.to_list(), x.type) == (data, "3 * option[var * ?categorical[type=string]]")
    assert sr.is_categorical(x) and sr.is_categorical(pickle.loads(pickle.dumps(x)))
    assert (sr.categories(x).to_list(), sr.categories(x).type) == (["mu", "e", "tau", ""], "4 * string")
    assert sr.categories(x[2:]).to_list() == ["tau", "e", "", "mu"]
    assert sr.categories(x[:0]).to_list() == []
    assert sr.categories(sr.from_categorical(x)) is None


def test_awkwards_categorical_stays_one():
    theirs = ak.str.to_categorical(["b", None, "a", "b"])
    ours = sr.from_awkward(theirs)
    assert (ours.type, (ours == "b").to_list()) == (str(theirs.type), [True, None, False, True])
    assert str(sr.to_awkward(ours).type) == str(theirs.type)


def test_validity_error_loads_and_reports():
    form, _, buffers = sr.to_buffers(sr.Array([[1], [2]]))
    x = sr.from_buffers(form, 2, {**buffers, "node0-offsets": lambda: np.array([0, 2, 1])})
    assert "node0-offsets" in sr.validity_error(x)
    assert not sr.is_valid(x)
    with pytest.raises(ValueError, match="node0-offsets"):
        sr.is_valid(x, exception=True)
