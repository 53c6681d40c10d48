"""Arrow's types keep their values and their meaning on the way through, as pyarrow sees them."""

import datetime
import pickle
import uuid
from decimal import Decimal

import awkward as ak
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import serrate as sr
from pyarrow import feather

WRITE = {"parquet": pq.write_table, "arrow": lambda table, path: feather.write_feather(table, path, chunksize=2)}
READ = {"parquet": pq.read_table, "arrow": feather.read_table}
OUR_WRITE = {"parquet": sr.to_parquet, "arrow": sr.to_feather}
OUR_READ = {"parquet": sr.from_parquet, "arrow": sr.from_feather}
formats = pytest.mark.parametrize("kind", WRITE)

SIZES = pa.array(["small", "medium", "large", "huge"])
MOMENTS = [0, 86_399_000, 1000, 5000]
MAPS = [[("a", 1), ("b", None)], [], [("c", 3)], [("a", 4)]]
PAIRS = pa.array([[1, 2], [3, 4], [5, 6], [7, 8]], pa.list_(pa.float32(), 2))
COLUMNS = {
    "zone": pa.array(MOMENTS, pa.timestamp("us", "Europe/Paris")),
    "offset": pa.array(MOMENTS, pa.timestamp("ns", "+05:30")),
    "time32": pa.array(MOMENTS, pa.time32("ms")),
    "time64": pa.array(MOMENTS, pa.time64("ns")),
    "date32": pa.array([0, -3, 20000, 7], pa.date32()),
    "date64": pa.array([0, 86_400_000, -86_400_000, 0], pa.date64()),
    "dictionary": pa.array(["b", "a", "b", "c"]).dictionary_encode(),
    "ordered": pa.DictionaryArray.from_arrays(pa.array([2, 0, 2, 1], pa.int8()), SIZES, ordered=True),
    "numbers": pa.array([2.5, 0.0, 2.5, 1.0]).dictionary_encode(),
    "map": pa.array(MAPS, pa.map_(pa.string(), pa.int64())).cast(pa.map_(pa.large_string(), pa.int64())),
    "uuid": pa.array([uuid.UUID(int=k).bytes for k in (5, 2**127, 0, 5)], pa.uuid()),
    "json": pa.array(["{}", "[1]", "2", "null"], pa.json_()),
    "bool8": pa.array([1, 0, 0, 1], pa.int8()).view(pa.bool8()),
    "bytes": pa.array([b"ab", b"cd", b"ef", b"ab"], pa.binary(2)),
    "pairs": PAIRS,
    "tensor": pa.ExtensionArray.from_storage(pa.fixed_shape_tensor(pa.float32(), [1, 2]), PAIRS),
    "decimal": pa.array([Decimal("1.25"), Decimal("-30.50"), Decimal(0), Decimal(7)], pa.decimal128(6, 2)),
}
NESTINGS = {
    "flat": lambda column: column,
    "nulls": lambda column: column.take([0, None, 2, 3]),
    "list": lambda column: pa.LargeListArray.from_arrays([0, 2, 2, 2, 4], column.take([0, 1, None, 3])),
    "struct": lambda column: pa.StructArray.from_arrays([column], ["f"], mask=pa.array([False, True, False, False])),
}


def written(folder, kind, table):
    WRITE[kind](pa.table(table), folder / f"in.{kind}")
    return folder / f"in.{kind}"


def copied(folder, kind, array):
    """What pyarrow reads of the array, which we must read back unchanged."""
    OUR_WRITE[kind](array, folder / "out")
    assert sr.digest(OUR_READ[kind](folder / "out")) == sr.digest(array)
    table = READ[kind](folder / "out")
    table.validate(full=True)
    return table


def streamed(folder, kind, query, table):
    """The query's output, with each row as a part of its own."""
    pq.write_table(pa.table(table), folder / "parts.parquet", row_group_size=1)
    sr.stream(query, x=folder / "parts.parquet", part_rows=1, output=folder / f"out.{kind}")
    whole = sr.query(query, x=sr.from_parquet(folder / "parts.parquet"))
    assert sr.digest(OUR_READ[kind](folder / f"out.{kind}")) == sr.digest(whole)
    return READ[kind](folder / f"out.{kind}")


def shuffled(x):
    """Rows 3, 1, 0, 1, 3 and 0, by a filter, a sort and a concatenation."""
    kept = x[sr.fill_none(x.k != 2, False)]
    return sr.concatenate([kept[sr.argsort(kept.k, ascending=False)], kept[[1, 2, 0]]])


@pytest.mark.parametrize("nesting", NESTINGS)
@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("kind", ["memory", *WRITE])
def test_a_type_survives_a_filter_a_sort_and_a_concatenation(tmp_path, kind, name, nesting):
    table = pa.table({"k": range(4), "c": NESTINGS[nesting](COLUMNS[name])})
    if kind == "memory":
        result = sr.to_arrow_table(pickle.loads(pickle.dumps(shuffled(sr.from_arrow(table)))))
    else:
        path = written(tmp_path, kind, table)
        result = copied(tmp_path, kind, shuffled(OUR_READ[kind](path)))
        if kind == "parquet" and name in ("pairs", "tensor") and nesting != "flat":
            # pyarrow cannot read its own file, and reads ours as plain lists.
            assert result["c"].to_pylist() == table["c"].take([3, 1, 0, 1, 3, 0]).to_pylist()
            return
        table = READ[kind](path)
    result.validate(full=True)
    assert result["c"].type == table["c"].type
    assert result["c"].to_pylist() == [table["c"].to_pylist()[k] for k in (3, 1, 0, 1, 3, 0)]


@formats
@pytest.mark.parametrize("name", COLUMNS)
def test_a_type_survives_streaming(tmp_path, kind, name):
    result = streamed(tmp_path, kind, "x[x.k != 1]", {"k": range(4), "c": COLUMNS[name]})
    given = pq.read_table(tmp_path / "parts.parquet")["c"]
    assert result["c"].type == given.type
    assert result["c"].to_pylist() == [given.to_pylist()[k] for k in (0, 2, 3)]


@pytest.mark.parametrize("name", COLUMNS.keys() - {"decimal"})
def test_labels_are_no_part_of_the_type_or_the_values(name):
    x = sr.from_arrow(COLUMNS[name])
    form, length, buffers = sr.to_buffers(x)
    form.pop("arrow", None)
    plain = sr.from_buffers(form, length, buffers)
    assert "arrow" not in x.typestr + str(sr.parameters(x))
    assert sr.digest(x) == sr.digest(plain)
    assert sr.array_equal(x, plain)
    assert sr.concatenate([x, plain]).type.content == x.type.content
    assert sr.to_awkward(x).type == sr.to_awkward(plain).type


@pytest.mark.parametrize("name", COLUMNS)
def test_any_type_takes_attrs(name):
    x = sr.from_arrow(COLUMNS[name], attrs={"run": 1})
    result = sr.from_arrow(sr.to_arrow(x))
    assert (result.attrs, sr.digest(result)) == (x.attrs, sr.digest(x))


@formats
def test_an_extension_type_that_nobody_registered_survives(tmp_path, kind):
    metadata = {b"ARROW:extension:name": b"geo.ring", b"ARROW:extension:metadata": b"\xff\x00{}"}
    field = pa.field("c", pa.list_(pa.struct([("x", pa.float64()), ("name", pa.string())])), metadata=metadata)
    x = OUR_READ[kind](written(tmp_path, kind, pa.table([[[{"x": 1.0, "name": "a"}], None]], pa.schema([field]))))
    result = copied(tmp_path, kind, x[::-1]).field("c")
    assert (result.type, result.metadata) == (field.type, metadata)
    assert not copied(tmp_path, kind, sr.zip({"c": x.c[["x"]]}, depth_limit=1)).field("c").metadata


@formats
def test_a_uuid_of_duckdb_survives(tmp_path, kind):
    duckdb.sql(f"copy (select u, [u] as l from (select uuid '{uuid.UUID(int=9)}' as u)) to '{tmp_path}/duck.parquet'")
    result = copied(tmp_path, kind, sr.from_parquet(tmp_path / "duck.parquet"))
    assert result.to_pylist() == [{"u": uuid.UUID(int=9), "l": [uuid.UUID(int=9)]}]


@formats
def test_an_ordered_categorical_of_pandas_keeps_its_order(tmp_path, kind):
    frame = pd.DataFrame({"c": pd.Categorical(["high", None, "low"], ["low", "middle", "high"], ordered=True)})
    for x in (sr.from_arrow(frame), OUR_READ[kind](written(tmp_path, kind, frame))):
        pd.testing.assert_frame_equal(copied(tmp_path, kind, x[:2]).to_pandas(), frame[:2])


def test_a_missing_parent_adds_nothing_to_a_dictionary():
    rows = sr.zip({"c": sr.from_arrow(COLUMNS["ordered"])})
    assert sr.to_arrow(sr.mask(rows, [True, False, True, True])).field("c").dictionary == SIZES


def test_dictionaries_of_different_orders_give_an_unordered_one():
    other = pa.DictionaryArray.from_arrays(pa.array([0], pa.int8()), SIZES[::-1], ordered=True)
    result = sr.to_arrow(sr.concatenate([sr.from_arrow(COLUMNS["ordered"]), sr.from_arrow(other)]))
    assert result.type == pa.dictionary(pa.int8(), pa.string())
    assert result.to_pylist() == ["large", "small", "large", "medium", "huge"]


@formats
@pytest.mark.parametrize("ordered", [False, True])
def test_each_row_group_may_have_a_dictionary_of_its_own(tmp_path, kind, ordered):
    words = [f"w{k}" for k in range(300)]
    schema = pa.schema([("c", pa.dictionary(pa.int8(), pa.string(), ordered))])
    with pq.ParquetWriter(tmp_path / "groups.parquet", schema) as writer:
        for first in range(0, 300, 100):
            column = pa.DictionaryArray.from_arrays(
                pa.array(range(100), pa.int8()), words[first : first + 100], ordered=ordered
            )
            writer.write_table(pa.table([column], schema))
    sr.stream("x", x=tmp_path / "groups.parquet", part_rows=100, output=tmp_path / f"parts.{kind}")
    whole = copied(tmp_path, kind, sr.from_parquet(tmp_path / "groups.parquet"))
    for result in (whole, READ[kind](tmp_path / f"parts.{kind}")):
        assert result["c"].type == pa.dictionary(pa.int32(), pa.string(), ordered)
        assert result["c"].to_pylist() == words
    assert (pl.read_ipc if kind == "arrow" else pl.read_parquet)(tmp_path / f"parts.{kind}")["c"].to_list() == words


@formats
def test_files_that_differ_only_in_a_label_stream_into_one(tmp_path, kind):
    (tmp_path / "in").mkdir()
    pq.write_table(pa.table({"t": COLUMNS["zone"], "s": COLUMNS["dictionary"]}), tmp_path / "in" / "a.parquet")
    plain = pa.table({"t": COLUMNS["zone"].cast(pa.timestamp("us")), "s": pa.array(list("babc"), pa.large_string())})
    pq.write_table(plain, tmp_path / "in" / "b.parquet")
    sr.stream("x", x=tmp_path / "in", output=tmp_path / f"out.{kind}")
    assert READ[kind](tmp_path / f"out.{kind}").equals(pa.concat_tables([plain, plain]))


def test_a_label_stays_only_where_it_is_true():
    times, hour = sr.from_arrow(COLUMNS["zone"]), np.timedelta64(1, "h")
    for result in (times + hour, hour + times, sr.sort(times), sr.max(sr.unflatten(times, 2), axis=1)):
        assert sr.to_arrow(result).type == COLUMNS["zone"].type
    assert sr.to_arrow(sr.values_astype(times, "datetime64[ms]")).type == pa.timestamp("ms", "Europe/Paris")
    assert sr.to_arrow(times - times).type == pa.duration("us")
    assert sr.to_arrow(times - times + np.datetime64(0, "us")).type == pa.timestamp("us")
    assert sr.to_arrow(sr.values_astype(sr.values_astype(times, "int64"), "datetime64[us]")).type == pa.timestamp("us")
    assert sr.to_arrow(sr.from_arrow(COLUMNS["time32"]) + hour).type == pa.timestamp("ms")
    assert sr.to_arrow(sr.from_arrow(COLUMNS["numbers"]) * 2) == pa.array([5.0, 0.0, 5.0, 2.0])
    assert sr.to_arrow(sr.from_arrow(COLUMNS["bool8"]) + 1) == pa.array([2, 1, 1, 2], pa.int8())
    assert sr.to_arrow(sr.from_arrow(COLUMNS["tensor"]) > 2).type == pa.list_(pa.bool_(), 2)
    assert sr.to_arrow(sr.zeros_like(sr.from_arrow(COLUMNS["json"]))).type == pa.large_string()


def test_a_map_with_other_fields_is_a_list():
    x = sr.from_arrow(COLUMNS["map"])
    changed = [x[["value", "key"]], x.key, sr.with_field(x, x.value, "key"), sr.combinations(x, 2), sr.pad_none(x, 2)]
    for result in map(sr.to_arrow, changed):
        result.validate(full=True)
        assert pa.types.is_large_list(result.type)


@pytest.mark.parametrize("name", ["dictionary", "json", "bytes", "uuid"])
def test_string_functions_take_labelled_strings(name):
    x = sr.from_arrow(COLUMNS[name])
    assert sr.str.length(x).to_list() == [len(text) for text in x.to_list()]
    assert sr.str.join(sr.unflatten(x, 4), x[0][:0]).to_list() == [x[0][:0].join(x.to_list())]


@formats
def test_regular_lists_of_size_zero_stay_regular(tmp_path, kind):
    x = sr.from_numpy(np.zeros((3, 0), "int32"))
    assert str(sr.from_arrow(sr.to_arrow(x)).type) == "3 * 0 * int32"
    assert copied(tmp_path, kind, sr.mask(x, [True, False, True]))[0].to_pylist() == [[], None, []]


@formats
def test_a_missing_fixed_size_list_in_a_late_part_is_written(tmp_path, kind):
    result = streamed(tmp_path, kind, "zip({'c': mask(x.c, x.k != 2)}, depth_limit=1)", {"k": range(4), "c": PAIRS})
    assert result["c"].to_pylist() == [[1, 2], [3, 4], None, [7, 8]]


# Values


@pytest.mark.parametrize("far", [datetime.datetime(9999, 12, 31), datetime.datetime(1500, 1, 1), None])
def test_int96_times_are_in_nanoseconds_if_those_reach(tmp_path, far):
    rows = [{"t": [datetime.datetime(2262, 4, 11)]}, {"t": [None, far, datetime.datetime(1677, 9, 22)]}]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False, "row_group_size": 1}
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet", **options)
    x = sr.from_parquet(tmp_path / "a.parquet")
    assert x.t.typestr == f"2 * option[var * ?datetime64[{'us' if far else 'ns'}]]"
    assert sr.values_astype(x, "datetime64[us]").to_list() == rows


def test_a_null_among_the_values_of_a_dictionary_is_missing(tmp_path):
    column = pa.DictionaryArray.from_arrays([0, 1, 0], pa.array([7, None]))
    assert sr.from_arrow(column).to_list() == sr.to_arrow(sr.from_arrow(column)).to_pylist() == [7, None, 7]
    assert sr.from_feather(written(tmp_path, "arrow", {"c": column})).c.to_list() == [7, None, 7]
    required = pa.table([column], pa.schema([pa.field("c", column.type, nullable=False)]))
    assert sr.from_arrow(required).c.to_list() == [7, None, 7]
    with pytest.raises(ValueError, match="its dictionary has a null"):
        sr.from_feather(written(tmp_path, "arrow", required)).c.to_list()


@formats
@pytest.mark.parametrize("dtype", ["M8[D]", "M8[s]", "M8[ns]", "M8[h]", "M8[M]", "m8[ms]", "m8[D]"])
def test_nat_is_null_to_others_and_comes_back(tmp_path, kind, dtype):
    x = sr.from_numpy(np.array([3, "NaT", 5], dtype))
    assert sr.to_arrow(x).is_null().to_pylist() == [False, True, False]
    assert np.array_equal(sr.from_arrow(sr.to_arrow(x)).to_numpy(), x.to_numpy(), equal_nan=True)
    for whole in (x, sr.mask(x, [True] * 3)):
        assert copied(tmp_path, kind, whole)[0].is_null().to_pylist() == [False, True, False]
    assert copied(tmp_path, kind, sr.unflatten(x, [2, 1]))[0].combine_chunks().flatten().null_count == 1
    beside_none = sr.mask(x, [True, True, False])
    assert copied(tmp_path, kind, beside_none)[0].null_count == (2 if kind == "arrow" else 1)
    assert sr.digest(sr.from_arrow(sr.to_arrow_table(beside_none))) == sr.digest(beside_none)


@formats
@pytest.mark.parametrize(
    "dtype", ["M8[Y]", "M8[M]", "M8[W]", "M8[h]", "M8[m]", "M8[15s]", "M8[10us]", "m8[W]", "m8[h]"]
)
def test_a_unit_that_arrow_lacks_becomes_a_finer_one(tmp_path, kind, dtype):
    times = np.array([-7, 0, 40], dtype)
    x = sr.from_numpy(times)
    for column in (sr.to_arrow(x), copied(tmp_path, kind, x)[0]):
        assert pa.types.is_temporal(column.type)
        assert np.array_equal(column.to_numpy(zero_copy_only=False), times)


@formats
@pytest.mark.parametrize("dtype", ["M8[ps]", "m8[M]"])
def test_a_unit_that_arrow_cannot_count_needs_a_table(tmp_path, kind, dtype):
    x = sr.from_numpy(np.array([1, 2], dtype))
    assert copied(tmp_path, kind, x)[0].to_pylist() == [1, 2]
    with pytest.raises(TypeError, match="values_astype"):
        sr.to_arrow(x)


@pytest.mark.parametrize(
    "column",
    [
        pa.ListViewArray.from_arrays(
            [2, 0, 1, 0], [2, 3, 0, 1], [1, 2, None, 4], mask=pa.array([0, 0, 1, 0], pa.int8()).cast("bool")
        ),
        pa.array([["a"], None, ["b", "c"], []], pa.large_list_view(pa.string())),
        pa.RunEndEncodedArray.from_arrays(pa.array([2, 3, 6], pa.int16()), ["a", None, "b"]),
    ],
    ids=["view", "large view", "runs"],
)
def test_list_views_and_runs_are_read(tmp_path, column):
    assert sr.from_arrow(column[1:]).to_list() == column[1:].to_pylist()
    assert sr.from_feather(written(tmp_path, "arrow", {"c": column})).c.to_list() == column.to_pylist()


def test_an_interval_is_a_record():
    column = pa.array([None, (1, -2, 3 * 10**12)], pa.month_day_nano_interval())
    assert sr.from_arrow(column).to_list() == [None, {"months": 1, "days": -2, "nanoseconds": 3 * 10**12}]


# Missing rows


@formats
def test_a_skim_with_a_missing_row_keeps_its_columns(tmp_path, kind):
    events = sr.Array(
        [{"at": datetime.date(2020, 1, 1), "run": 1, "pt": [30.0]}, {"at": datetime.date.min, "run": 2, "pt": []}]
    )
    expected = {"at": [datetime.date(2020, 1, 1), None], "run": [1, None], "pt": [[30.0], None]}
    skim = events[sr.firsts(events.pt) > 20]
    assert copied(tmp_path, kind, skim).to_pydict() == sr.to_arrow_table(skim).to_pydict() == expected
    assert sr.digest(sr.from_arrow(sr.to_arrow_table(skim))) == sr.digest(skim)
    assert getattr(ak, OUR_READ[kind].__name__)(tmp_path / "out").to_list() == skim.to_list()


@formats
@pytest.mark.parametrize(
    ("a", "b", "marker"),
    [
        ([1, 2, 3, 4], [None] * 4, {}),
        ([1, None, 3, None], [None, 2.5, 3.5, 4.5], {}),
        ([1, 2, 3, None], [1.5, 2.5, 3.5, None], {"_present": [True, True, None, True]}),
    ],
)
def test_a_missing_row_differs_from_a_row_of_missing_fields(tmp_path, kind, a, b, marker):
    table = {"a": a, "b": pa.array(b, pa.float64()), "keep": [True, True, None, True]}
    expected = {"a": [*a[:2], None, a[3]], "b": [*b[:2], None, b[3]], **marker}
    assert streamed(tmp_path, kind, "x[['a', 'b']][x.keep]", table).to_pydict() == expected
    x = sr.from_arrow(pa.table(table))
    assert copied(tmp_path, kind, x[["a", "b"]][x.keep]).to_pydict() == expected


def test_an_iterator_may_bring_missing_rows_nat_and_categories_late(tmp_path):
    def part(day, word, is_there):
        columns = {"n": [1], "day": np.array([day], "M8[D]"), "word": pa.array([word]).dictionary_encode()}
        return sr.mask(sr.zip({name: sr.Array(column) for name, column in columns.items()}), [is_there])

    parts = [part(1, "a", True), part("NaT", "b", True), part(2, "c", False)]
    sr.to_parquet_row_groups(iter(parts), tmp_path / "out")
    assert sr.digest(sr.from_parquet(tmp_path / "out")) == sr.digest(sr.concatenate(parts))
    expected = {"n": [1, 1, None], "day": [datetime.date(1970, 1, 2), None, None], "word": ["a", "b", None]}
    assert pq.read_table(tmp_path / "out").to_pydict() == expected


# Requested types


def test_pyarrow_gets_the_type_that_it_asks_for():
    wanted = pa.list_(pa.float32())
    assert pa.array(sr.Array([[1, 2], []]), type=wanted) == pa.array([[1, 2], []], wanted)
    schema = pa.schema([("n", pa.int8()), ("s", pa.dictionary(pa.int8(), pa.string()))])
    rows = [{"n": 1, "s": "a"}]
    assert pa.RecordBatchReader.from_stream(sr.Array(rows), schema).read_all() == pa.Table.from_pylist(rows, schema)
    with pytest.raises(pa.ArrowInvalid, match="300"):
        pa.array(sr.Array([300]), type=pa.int8())


def test_a_stream_has_its_dictionaries():
    table = pa.table({"c": COLUMNS["ordered"]})
    assert pa.RecordBatchReader.from_stream(sr.from_arrow(table)).read_all() == table


@pytest.mark.parametrize(
    ("value", "kind"), [(2.5, None), ("x", None), ([1], None), ({"c": 1}, None), ([1, 2], pa.list_(pa.int64(), 2))]
)
def test_rows_that_another_program_adds_to_a_skim_are_right_or_refused(tmp_path, value, kind):
    schema = pa.schema([pa.field("a", pa.int64(), False), pa.field("b", kind or pa.array([value]).type, False)])
    skim = sr.to_arrow_table(sr.from_arrow(pa.table({"a": [1, 2], "b": [value] * 2}, schema)).mask[[True, False]])
    longer = pa.concat_tables([skim, pa.table({"a": [None, 5], "b": [value, None]}, skim.schema)]).combine_chunks()
    assert sr.from_arrow(longer).to_list() == longer.to_pylist()
    pyarrow.feather.write_feather(longer, tmp_path / "a.arrow")
    with pytest.raises(ValueError, match='column "b" was changed after'):
        sr.from_feather(tmp_path / "a.arrow").b.to_list()


@pytest.mark.parametrize("kind", [pa.time64("us"), pa.time32("ms"), pa.date64()])
def test_a_required_time_keeps_its_type_in_a_skim(kind):
    column = pa.array([0, 0], kind)
    x = sr.from_arrow(pa.table([column], schema=pa.schema([pa.field("v", kind, False)])))
    assert sr.to_arrow_table(x.mask[[True, False]])["v"].combine_chunks() == pa.array([0, None], kind)


def test_uuids_and_times_of_day_compare_with_pythons():
    x = sr.from_arrow(
        pa.table({"u": [uuid.UUID(int=5), uuid.UUID(int=6)], "t": [datetime.time(9), datetime.time(10, 2)]})
    )
    assert (x.u == uuid.UUID(int=5)).to_list() == [True, False]
    assert (x.t == datetime.time(10, 2)).to_list() == (x.t > datetime.time(9, 30)).to_list() == [False, True]
