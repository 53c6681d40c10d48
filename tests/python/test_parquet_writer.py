"""The levels that Serrate writes for nested columns, as other programs read them."""

import ctypes
import decimal
import random

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

LEAVES = [
    (pa.float32(), [0.5, -2.0]),
    (pa.int8(), [1, -7, 100]),
    (pa.uint64(), [0, 2**64 - 1]),
    (pa.bool_(), [True, False]),
    (pa.string(), ["", "é", "a string of more than twelve bytes"]),
    (pa.timestamp("us"), [0, 10**15]),
    (pa.decimal128(9, 1), [decimal.Decimal("1.5")]),
    (pa.dictionary(pa.int32(), pa.string()), ["mu", "e"]),
]


@pytest.fixture(scope="module")
def write(serrate):
    library = ctypes.CDLL(str(serrate.prefix / "lib/test/serrate_test_parquet_writer.so"))
    library.write_table.restype = ctypes.c_bool

    def write_batch(batch, path):
        schema, data, text = (ctypes.create_string_buffer(4096) for _ in range(3))
        batch._export_to_c(ctypes.addressof(data), ctypes.addressof(schema))
        if not library.write_table(bytes(path), schema, data, text, ctypes.c_size_t(len(text))):
            raise OSError(text.value.decode())

    return write_batch


def draw_column(draw, name, length, depth=0):
    """A field and its array, which is a slice, and whose missing lists still have items."""
    skipped, nullable, share = draw.randrange(3), draw.random() < 0.6, draw.choice([0, 0.3, 1])
    length += skipped
    missing = np.array([draw.random() < share for _ in range(length)], bool)
    mask = pa.array(missing) if nullable else None
    kind = draw.choice(["leaf", "list", "large", "fixed", "map", "struct"]) if depth < 3 else "leaf"
    if kind == "leaf":
        leaf, values = draw.choice(LEAVES)
        array = pa.array([None if nullable and gap else draw.choice(values) for gap in missing], leaf)
    elif kind == "struct":
        fields, children = zip(*(draw_column(draw, child, length, depth + 1) for child in "ab"), strict=True)
        array = pa.StructArray.from_arrays(children, fields=fields, mask=mask)
    elif kind == "fixed":
        # pyarrow cannot read missing lists of a fixed size, so they are compared as plain lists.
        field, items = draw_column(draw, "element", 2 * length, depth + 1)
        array = pa.FixedSizeListArray.from_arrays(items, type=pa.list_(field, 2), mask=mask)
    else:
        offsets = np.cumsum([draw.choice([0, 1, 1, 2, 5]) for _ in range(length + 1)])
        field, items = draw_column(draw, "value" if kind == "map" else "element", int(offsets[-1]), depth + 1)
        if kind == "map":
            keys = pa.array(range(len(items)), pa.int32())
            array = pa.MapArray.from_arrays(offsets, keys, items, pa.map_(keys.type, field), mask=mask)
        elif kind == "list":
            array = pa.ListArray.from_arrays(offsets, items, pa.list_(field), mask=mask)
        else:
            array = pa.LargeListArray.from_arrays(offsets, items, pa.large_list(field), mask=mask)
    return pa.field(name, array.type, nullable), array[skipped:]


def read_without_stored_schema(path):
    path.write_bytes(path.read_bytes().replace(b"ARROW:schema", b"OTHER:schema"))
    return pq.read_table(path)


@pytest.mark.parametrize("seed", range(4))
def test_random_nested_columns_read_back(write, tmp_path, seed):
    draw = random.Random(seed)
    for _ in range(100):
        rows = draw.choice([0, 1, 9, 40])
        fields, columns = zip(*(draw_column(draw, name, rows) for name in "xy"), strict=True)
        batch = pa.record_batch(list(columns), pa.schema(fields))
        write(batch, tmp_path / "a.parquet")
        assert read_without_stored_schema(tmp_path / "a.parquet").to_pylist() == batch.to_pylist(), batch.schema


def test_list_views_and_extensions_read_back(write, tmp_path):
    views = pa.ListViewArray.from_arrays([3, 0, 1], [2, 2, 0], [1, 2, None, 4, 5])
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(12).reshape(3, 2, 2))
    write(batch := pa.record_batch({"views": views, "tensors": tensors}), tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == batch.to_pylist()


@pytest.mark.parametrize(
    "column",
    [pa.DictionaryArray.from_arrays([0, 1], ["a", None]), pa.DictionaryArray.from_arrays([0, 1], [[1], [2]])],
    ids=["missing word", "lists as words"],
)
def test_a_column_that_parquet_cannot_hold_is_refused(write, tmp_path, column):
    with pytest.raises(OSError, match=r"cannot write .*a\.parquet.*dictionary"):
        write(pa.record_batch({"x": column}), tmp_path / "a.parquet")
    assert not list(tmp_path.iterdir())


def test_a_run_of_long_rows_makes_no_large_group(write, tmp_path):
    offsets = np.minimum(np.arange(1_000_001), 20_000) * 1000
    write(pa.record_batch({"x": pa.ListArray.from_arrays(offsets, np.zeros(offsets[-1]))}), tmp_path / "a.parquet")
    footer = pq.read_metadata(tmp_path / "a.parquet")
    assert footer.num_rows == 1_000_000
    assert max(footer.row_group(k).column(0).num_values for k in range(footer.num_row_groups)) * 8 < 70 << 20
    assert footer.num_row_groups < 10


def test_other_programs_read_a_giant_row(serrate, write, tmp_path):
    values = np.random.default_rng(0).random(3_000_000)
    pairs = pa.ListArray.from_arrays(np.arange(0, len(values) + 1, 2), pa.array(values, mask=values < 0.1))
    column = pa.ListArray.from_arrays([0, 3, len(pairs) - 1, len(pairs) - 1, len(pairs)], pairs)
    write(pa.record_batch({"x": column}), path := tmp_path / "a.parquet")
    assert pq.read_table(path)["x"].combine_chunks().equals(column)
    assert pl.read_parquet(path)["x"].equals(pl.Series("x", column))
    assert duckdb.read_parquet(str(path)).to_arrow_table()["x"].combine_chunks().equals(column)
    expected = [[3, len(pairs) - 4, 0, 1], values.max(), int((values >= 0.1).sum())]
    assert serrate.value("num(t.x), max(t.x), count(t.x)", t=path) == expected
