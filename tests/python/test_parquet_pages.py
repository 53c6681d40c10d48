"""Parquet's pages of numbers, booleans and strings, which Serrate decodes itself, against pyarrow's reading of them."""

import random

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

NUMBERS = [pa.int32(), pa.uint32(), pa.int64(), pa.uint64(), pa.float32(), pa.float64()]
# The last is read by Arrow's library, beside siblings that are not.
OTHERS = [pa.int8(), pa.uint16(), pa.bool_(), pa.string(), pa.float16()]

OPTIONS = {
    "dictionary": {},
    "plain": {"use_dictionary": False, "compression": "none"},
    "version_2": {"data_page_version": "2.0", "compression": "zstd"},
    "small_pages": {"data_page_size": 64, "write_batch_size": 7, "dictionary_pagesize_limit": 200},
    "old_lists": {"use_compliant_nested_type": False, "store_schema": False, "version": "1.0"},
    "split": {"use_dictionary": False, "column_encoding": "BYTE_STREAM_SPLIT", "data_page_version": "2.0"},
    "delta": {"use_dictionary": False, "column_encoding": "DELTA_BINARY_PACKED"},
}


def draw_field(draw, name, leaves, depth=0):
    kind = draw.choice(["leaf", "list", "list", "struct"]) if depth < 4 else "leaf"
    if kind == "leaf":
        kind = draw.choice(leaves)
    elif kind == "list":
        kind = pa.list_(draw_field(draw, "element", leaves, depth + 1))
    else:
        kind = pa.struct([draw_field(draw, child, leaves, depth + 1) for child in "abc"])
    return pa.field(name, kind, nullable=draw.random() < 0.6)


def draw_value(draw, field, missing):
    if field.nullable and draw.random() < missing:
        return None
    if pa.types.is_list(field.type):
        return [draw_value(draw, field.type.value_field, missing) for _ in range(draw.choice([0, 1, 1, 2, 3]))]
    if pa.types.is_struct(field.type):
        return {child.name: draw_value(draw, child, missing) for child in field.type}
    number = draw.randrange(100)
    return {pa.string(): str(number) * (number % 20), pa.bool_(): number > 50}.get(field.type, number)


@pytest.mark.parametrize("options", OPTIONS)
def test_random_nested_columns_read_as_in_pyarrow(request, serrate, tmp_path, options):
    draw = random.Random(f"{options} {request.config.getoption('seed')}")
    leaves = {"split": NUMBERS, "delta": NUMBERS[:4]}.get(options, NUMBERS + OTHERS)
    for rows, missing, group in [(3, 1, 1), (300, 0.3, 70), (300, 0.3, 300), (5000, 0.0002, 4500)]:
        fields = [draw_field(draw, f"c{k}", leaves) for k in range(3 if rows > 1000 else 12)]
        values = [{field.name: draw_value(draw, field, missing) for field in fields} for _ in range(rows)]
        path = tmp_path / "x.parquet"
        pq.write_table(pa.Table.from_pylist(values, pa.schema(fields)), path, row_group_size=group, **OPTIONS[options])
        assert serrate.value("x", x=path) == pq.read_table(path).to_pylist() == values


@pytest.mark.parametrize("threads", ["1", "2", "7"])
def test_many_row_groups_join_in_order_on_any_number_of_threads(serrate, tmp_path, threads):
    rows = [
        [{"a": row, "b": None if row % 1001 == 0 else row}] * (row % 3) if row % 77 else None for row in range(250_000)
    ]
    pq.write_table(table := pa.table({"v": rows}), tmp_path / "x.parquet", row_group_size=33_333)
    with pa.ipc.new_file(tmp_path / "x.arrow", table.schema) as whole:
        whole.write(table)
    found = serrate.output("query", "-e", "x", f"x={tmp_path}/x.parquet", "--digest", env={"SERRATE_THREADS": threads})
    assert found == serrate.query("x", "--digest", x=tmp_path / "x.arrow")


def test_a_damaged_leaf_spares_its_siblings(serrate, tmp_path):
    path = tmp_path / "x.parquet"
    pq.write_table(pa.table({"v": [[{"a": 1, "b": 2}], []] * 50}), path, write_page_checksum=True)
    chunk = pq.read_metadata(path).row_group(0).column(0)
    damaged = bytearray(path.read_bytes())
    damaged[chunk.dictionary_page_offset + chunk.total_compressed_size - 1] ^= 0xFF
    path.write_bytes(damaged)
    assert serrate.value("x.v.b[:2]", x=path) == [[2], []]
    assert "checksum" in serrate.error("query", "-e", "x.v.a + x.v.b", f"x={path}")


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_the_pages_of_one_row_group_fall_into_place_on_many_threads(serrate, tmp_path, codec, version):
    random = np.random.default_rng(0)
    counts = random.poisson(3, 200_000)
    items = int(counts.sum())
    missing = (random.random(items) < 0.3) & (np.arange(items) // 50_000 % 2 == 0)
    numbers = random.integers(0, 1 + np.arange(items) // 4)
    fields = {
        "number": pa.array(numbers, mask=missing),
        "text": pa.array(numbers, mask=missing).cast(pa.string()),
        "flag": pa.array(numbers % 2 == 0, mask=missing),
        "byte": pa.array(numbers.astype("i1")),
    }
    lists = pa.LargeListArray.from_arrays(
        np.append(0, counts.cumsum()), pa.StructArray.from_arrays(fields.values(), fields)
    )
    table = pa.table({"v": lists})
    sizes = {"data_page_size": 20_000, "dictionary_pagesize_limit": 300_000}
    pq.write_table(
        table, tmp_path / "x.parquet", compression=codec, data_page_version=version, write_page_checksum=True, **sizes
    )
    with pa.ipc.new_file(tmp_path / "x.arrow", table.schema) as whole:
        whole.write(table)
    found = serrate.output("query", "-e", "x", f"x={tmp_path}/x.parquet", "--digest", env={"SERRATE_THREADS": "7"})
    assert found == serrate.query("x", "--digest", x=tmp_path / "x.arrow")


def test_a_header_with_long_statistics_is_read(serrate, tmp_path):
    rows = [{"v": letter * 3000} for letter in "abc" * 40]
    options = {"use_dictionary": False, "compression": "none", "write_batch_size": 20, "data_page_size": 40_000}
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "x.parquet", **options)
    assert serrate.value("x", x=tmp_path / "x.parquet") == rows


def test_duckdbs_deltas_of_32_bit_integers_are_read(serrate, tmp_path):
    rows = duckdb.sql(
        "select (hash(i) % 4294967296)::uinteger a, (a::bigint - 2147483648)::integer b from range(1000) t(i)"
    )
    duckdb.execute("copy rows to ? (parquet_version v2)", [str(tmp_path / "x.parquet")])
    assert serrate.value("x", x=tmp_path / "x.parquet") == [{"a": a, "b": b} for a, b in rows.fetchall()]
