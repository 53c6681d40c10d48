"""ArrayBuilder, to_dataframe and formatted text."""

import doctest

import awkward as ak
import numpy as np
import pytest
import serrate as sr
from serrate._formatting import formatted


def fill(builder, name):
    builder.integer(1)
    builder.null()
    for k in range(4):
        with builder.list(), builder.record(name and name[k % 2]):
            builder.field("x").real(k)
            if k == 2:
                with builder.field("y").tuple(2):
                    builder.index(1).string("a")
                    builder.index(0).bytestring(b"b")
    builder.extend([[], True, 2j, (), np.datetime64(5, "ns")])
    with builder.record(name):
        pass
    return builder


@pytest.mark.parametrize("name", [None, "AB"])
def test_a_builder_infers_awkwards_type(name):
    ours, theirs = fill(sr.ArrayBuilder(), name), fill(ak.ArrayBuilder(), name)
    assert (len(ours), ours.to_list(), ours.type) == (len(theirs), theirs.to_list(), str(theirs.type))
    assert sr.type(ours) == ours.snapshot().type


def test_the_examples_hold():
    for documented in (sr.ArrayBuilder, sr.types, sr.types.from_datashape):
        example = doctest.DocTestParser().get_doctest(documented.__doc__, {"sr": sr}, "", None, 0)
        assert example.examples and not doctest.DocTestRunner(verbose=False).run(example).failed


def test_items_and_snapshots_do_not_change_later():
    builder, row, numbers = sr.ArrayBuilder(), [1], np.array([2])
    builder.extend([row, numbers])
    before = builder.snapshot()
    row.append(5)
    numbers[0] = 5
    builder.begin_list()
    builder.real(0.5)
    assert builder.to_list() == before.to_list() == [[1], [2]]
    assert repr(builder) == "<ArrayBuilder type='2 * var * int64'>"


def test_an_appended_array_keeps_its_times():
    builder = sr.ArrayBuilder()
    builder.append(sr.zip({"t": np.array([5], "M8[ns]")}))
    assert builder.type == "1 * var * {t: datetime64[ns]}"


@pytest.mark.parametrize(
    "mistake",
    [
        lambda b: b.end_list(),
        lambda b: b.index(0),
        lambda b: b.field("x").integer(2),
        lambda b: b.field("y").integer(1.5),
        lambda b: b.field("y").integer(2**64),
        lambda b: b.field("y").real("1"),
        lambda b: b.field("y").append([object()]),
    ],
)
def test_a_mistake_is_refused_at_once_and_changes_nothing(mistake):
    builder = sr.ArrayBuilder()
    with builder.record():
        builder.field("x").integer(1)
        with pytest.raises((TypeError, ValueError)):
            mistake(builder)
    assert builder.to_list() == [{"x": 1}]


def test_an_exception_discards_the_unfinished_item():
    builder = sr.ArrayBuilder()
    with builder.list():
        builder.integer(1)
        with pytest.raises(ZeroDivisionError), builder.list():
            builder.begin_record()
            builder.field("x").real(1 / 0)
    assert builder.to_list() == [[1]]


def test_compiled_code_and_python_add_to_one_builder():
    numba = pytest.importorskip("numba")

    @numba.njit
    def add_length(builder):
        builder.integer(len(builder))
        return builder

    builder = sr.ArrayBuilder()
    builder.append({"x": [7]})
    with builder.record():
        builder.field("y").append((1, "a"))
        with builder.field("x").list():
            builder.integer(8)
            assert add_length(builder) is builder
    builder.null()
    assert builder.snapshot().to_list() == [{"x": [7], "y": None}, {"x": [8, 1], "y": (1, "a")}, None]


@pytest.mark.parametrize("how", ["inner", "outer", "left", "right", None])
@pytest.mark.parametrize(
    "data",
    [
        [1.5, None],
        [[[1], []], None, [[2, None]]],
        [{"a": {"b": 1, "c": {"d": "x"}}}, {"a": {"b": 2, "c": {"d": None}}}],
        [{"n": 1, "x": [1, 2], "y": [[0.5]]}, {"n": 2, "x": [], "y": [[], [1.5, 2.5]]}, {"n": 3, "x": [3], "y": []}],
    ],
)
def test_a_dataframe_is_awkwards(data, how):
    pandas = pytest.importorskip("pandas")
    ours, theirs = sr.to_dataframe(data, how=how), ak.to_dataframe(data, how=how)
    for a, b in [(ours, theirs)] if how else zip(ours, theirs, strict=True):
        pandas.testing.assert_frame_equal(a, b)


def test_a_dataframe_keeps_large_integers_beside_missing_ones():
    pandas = pytest.importorskip("pandas")
    large = 2**53 + 1
    assert sr.to_dataframe([large, None])["values"].tolist() == [large, pandas.NA]
    assert sr.to_dataframe([{"a": [large], "b": [1, 2]}], how="outer")["a"].tolist() == [large, pandas.NA]


def test_a_dataframe_of_mixed_records_has_every_field():
    pytest.importorskip("pandas")
    table = sr.to_dataframe(sr.concatenate([[{"a": 1}], [{"b": 2.5}], [7]]))
    assert table.to_csv() == "entry,a,b,values\n0,1.0,,\n1,,2.5,\n2,,,7.0\n"


def test_formatted_text_follows_the_formatter_and_the_precision():
    x = sr.Array([{"n": 1, "x": [1.23456, None], "t": ("a", 1 - 2j)}])
    assert formatted(x, 20, 80, {"int_kind": "<{}>".format}, 2) == "[{n: <1>, x: [1.2, None], t: ('a', 1-2j)}]"
    assert formatted(sr.Array([list(range(k)) for k in range(9)]), 3, 14, None, 3) == "[[],\n ...,\n [0, 1, ...]]"
