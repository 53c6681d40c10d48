"""Parquet, Arrow and JSON, against the programs that write and read them."""

import ctypes
import datetime
import decimal
import json
import re

import awkward as ak
import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
from layouts import draw_arrays, rebuild

ROWS = [
    {"id": 1, "name": "é", "hits": [{"x": 1.5, "tags": ["a", None]}, None, {"x": None, "tags": None}], "ok": True},
    {"id": None, "name": None, "hits": None, "ok": None},
    {"id": 3, "name": "a string of more than twelve bytes", "hits": [], "ok": False},
] * 7


def write_with_duckdb(table, path):
    duckdb.from_arrow(table).write_parquet(str(path))


WRITERS = {
    "pyarrow": lambda table, path: pq.write_table(table, path, row_group_size=4),
    "polars": lambda table, path: pl.from_arrow(table).write_parquet(path),
    "duckdb": write_with_duckdb,
    "awkward": lambda table, path: ak.to_parquet(ak.from_arrow(table), path),
    "pyarrow_ipc": lambda table, path: feather.write_feather(table, path, chunksize=5),
    "polars_ipc": lambda table, path: pl.from_arrow(table).write_ipc(path),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("rows", [len(ROWS), 0])
def test_files_from_other_programs_open(serrate, backends, tmp_path, writer, rows):
    path = tmp_path / "table"
    WRITERS[writer](pa.Table.from_pylist(ROWS)[:rows], path)
    for backend in backends:
        assert serrate.value("x", "--backend", backend, x=path) == ROWS[:rows]
    assert serrate.value("x.hits.tags", "--materialize", x=path) == [[["a", None], None, None], None, []] * (rows // 3)


@pytest.mark.parametrize("writer", WRITERS)
def test_dictionaries_maps_and_timestamps(serrate, tmp_path, writer):
    moment = datetime.datetime(2024, 2, 29, 12, 30, 1, 250)
    columns = {
        "kind": pa.array(["mu", None, "e", "mu", "tau"]).dictionary_encode(),
        "at": pa.array([moment, None, moment, moment, moment], pa.timestamp("us")),
        "day": pa.array([moment.date()] * 5),
    }
    if writer != "awkward":
        columns["map"] = pa.array([[("a", 1), ("b", None)], None, [], [], []], pa.map_(pa.string(), pa.int32()))
    path = tmp_path / "table"
    WRITERS[writer](pa.table(columns), path)
    assert serrate.value("x.kind, x.kind == 'mu'", x=path)[0] == ["mu", None, "e", "mu", "tau"]
    assert serrate.value("x.at[:2], x.day[0]", x=path) == [["2024-02-29T12:30:01.000250", None], "2024-02-29"]
    assert serrate.value("(x.at - x.day)[0]", x=path) == (12 * 3600 + 30 * 60 + 1) * 10**6 + 250
    if "map" in columns:
        assert serrate.value("x.map.key[:3], x.map.value[0]", x=path) == [[["a", "b"], None, []], [1, None]]


def test_decimals_are_printed_with_their_digits(serrate, tmp_path):
    path = tmp_path / "prices.parquet"
    price = decimal.Decimal("12345678901234567890.10")
    pq.write_table(pa.table({"price": [price, None], "parts": [[{"n": 1, "price": price}], []]}), path)
    text = serrate.output("query", "-e", "x.price, sum(x.parts.price * 2)", f"x={path}", "--format", "json")
    assert text.strip() == f"[[{price}, null], {price * 2}]"


def test_a_repeated_name_spares_the_other_columns(serrate, tmp_path):
    pq.write_table(pa.table([[1], [2], [3]], names=["a", "b", "a"]), tmp_path / "twice.parquet")
    assert serrate.value("x.b", x=tmp_path / "twice.parquet") == [2]
    assert 'two columns named "a"' in serrate.error("query", "-e", "x.a", f"x={tmp_path}/twice.parquet")


@pytest.mark.parametrize("write", [pl.DataFrame.write_parquet, pl.DataFrame.write_ipc])
def test_a_type_that_arrow_lacks_is_an_error_only_when_used(serrate, tmp_path, write):
    path = tmp_path / "wide"
    columns = {
        "wide": pl.Series([2**100, None], dtype=pl.Int128),
        "parts": pl.Series([[{"id": 1, "n": 7}], []], dtype=pl.List(pl.Struct({"id": pl.UInt128, "n": pl.Int8}))),
        "wait": pl.Series([5, None], dtype=pl.Duration("ms")),
    }
    write(pl.DataFrame(columns), path)
    for mode in ([], ["--materialize"]):
        assert serrate.value("x.parts.n, num(x.parts), x.wait", *mode, x=path) == [[[7], []], [1, 0], [5, None]]
    assert serrate.type("x.wait", x=path) == "2 * ?timedelta64[ms]"
    for column, name in [("wide", "int128"), ("parts.id", "uint128")]:
        message = serrate.error("query", "-e", f"x.{column}", f"x={path}")
        assert re.search(f'column "{column}" of .*wide has a type that Serrate lacks: .*"{name}"', message)


@pytest.mark.parametrize("writer", ["pyarrow", "polars", "pyarrow_ipc", "polars_ipc"])
@pytest.mark.parametrize(
    ("rows", "kind", "expected"),
    [
        ([[1, None], None, [3, 4]], pa.list_(pa.int32(), 2), "option[2 * ?int32]"),
        ([[1, 2], [3, 4], [5, 6]], pa.list_(pa.int32(), 2), "option[2 * ?int32]"),
        ([None, None, None], pa.list_(pa.float64(), 3), "option[3 * ?float64]"),
        ([["a", None], None, ["", "bc"]], pa.list_(pa.string(), 2), "option[2 * ?string]"),
        ([[[1], None], None, [[2], [3]]], pa.list_(pa.list_(pa.int8(), 1), 2), "option[2 * option[1 * ?int8]]"),
        ([[None, [1, 2]], None, []], pa.list_(pa.list_(pa.int8(), 2)), "option[var * option[2 * ?int8]]"),
        ([[[1], []], None, [None, [2, 3]]], pa.list_(pa.list_(pa.int8()), 2), "option[2 * option[var * ?int8]]"),
        (
            [{"p": [{"a": 1, "b": True}]}, None, {"p": None}],
            pa.struct({"p": pa.list_(pa.struct({"a": pa.int8(), "b": pa.bool_()}), 1)}),
            "?{p: option[1 * ?{a: ?int8, b: ?bool}]}",
        ),
    ],
)
def test_fixed_size_lists_may_be_missing(serrate, tmp_path, writer, rows, kind, expected):
    path = tmp_path / "table"
    WRITERS[writer](pa.table({"v": pa.array(rows * 3, kind), "wait": pa.array(range(9), pa.duration("ms"))}), path)
    assert serrate.value("x.v", x=path) == rows * 3
    assert serrate.type("x", x=path) == f"9 * {{v: {expected}, wait: ?timedelta64[ms]}}"


def test_a_tensor_column_may_have_missing_rows(serrate, tmp_path):
    storage = pa.array([[1, 2], None], pa.list_(pa.int8(), 2))
    tensors = pa.ExtensionArray.from_storage(pa.fixed_shape_tensor(pa.int8(), [2]), storage)
    pq.write_table(pa.table({"v": tensors}), tmp_path / "table")
    assert serrate.value("x.v", x=tmp_path / "table") == [[1, 2], None]
    assert serrate.type("x.v", x=tmp_path / "table") == "2 * option[2 * ?int8]"


@pytest.mark.parametrize("writer", ["pyarrow", "pyarrow_ipc"])
def test_thousands_of_columns_open_whole(serrate, tmp_path, writer):
    row = {f"c{number}": number for number in range(2000)}
    WRITERS[writer](pa.Table.from_pylist([row]), tmp_path / "table")
    assert serrate.value("x", x=tmp_path / "table") == [row]


@pytest.mark.parametrize(
    ("write", "rows"),
    [
        (ak.to_parquet, [[{"x": (1, "a"), "y": None, "z": []}], None, []]),
        (ak.to_feather, [[{"x": (1, "a"), "y": None}], None, []]),
        (ak.to_parquet, [{"x": [1], "y": None}, None, {"x": [], "y": 1.5}]),
        (ak.to_feather, [{"x": [1], "y": None}, None, {"x": [], "y": 1.5}]),
    ],
)
def test_awkwards_files_keep_their_tuples_names_and_options(serrate, tmp_path, write, rows):
    array = ak.with_name(ak.Array(rows), "Point")
    write(array, tmp_path / "a")
    assert serrate.type("x", x=tmp_path / "a") == str(array.type)
    assert serrate.value("x", x=tmp_path / "a") == json.loads(json.dumps(rows))


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_other_programs_read_what_serrate_writes(serrate, tmp_path, suffix):
    (tmp_path / "rows.json").write_text(json.dumps(ROWS))
    path = tmp_path / f"out.{suffix}"
    assert serrate.query("x[::-1][::-1]", "--output", path, x=tmp_path / "rows.json") == ""
    assert (pq.read_table if suffix == "parquet" else feather.read_table)(path).to_pylist() == ROWS
    assert (pl.read_parquet if suffix == "parquet" else pl.read_ipc)(path).to_dicts() == ROWS


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
@pytest.mark.parametrize(
    "query",
    [
        "zip([[[1, None], [], None], [b'a', b'', None]], depth_limit=1, with_name='Pair')",
        "zip({'z': [1j, None], 'h': values_astype([0.5, 2], 'float16'), 'u': values_astype([1, 2], 'uint8')})",
        "zip({'s': values_astype([1, -5], 'datetime64[s]'), 'w': values_astype([1, 2], 'timedelta64[W]')})",
        "zip({'a': to_regular([[1, 2], None]), 'b': to_regular([[1], [2]]), 'c': to_regular([[], []])}, depth_limit=1)",
        "to_packed([{'a': [[]], 'b': None}, None])",
        "zip({'': [1, 2]}, parameters={'unit': {'of': [1, 'é']}})",
        "to_packed([])",
    ],
)
def test_a_written_file_gives_back_the_same_type_and_bits(serrate, tmp_path, suffix, query):
    path = tmp_path / f"out.{suffix}"
    serrate.query(query, "--output", path)
    assert serrate.type("x", x=path) == serrate.type(query)
    assert serrate.query("x", "--digest", x=path) == serrate.query(query, "--digest")


def test_awkward_reads_a_file_of_no_rows(serrate, tmp_path):
    serrate.query("zip({'a': [[1.5], []]}, depth_limit=1)[:0]", "--output", tmp_path / "none.parquet")
    assert str(ak.from_parquet(tmp_path / "none.parquet").type) == "0 * {a: var * float64}"
    assert serrate.type("x", x=tmp_path / "none.parquet") == "0 * {a: var * float64}"


def test_a_union_goes_to_arrow_and_a_failed_write_leaves_the_old_file(serrate, tmp_path):
    query = "to_packed([1, 'two', [3], None])"
    serrate.query(query, "--output", tmp_path / "u.arrow")
    assert serrate.query("x", "--digest", x=tmp_path / "u.arrow") == serrate.query(query, "--digest")
    (tmp_path / "u.parquet").write_text("old")
    message = serrate.error("query", "-e", query, "--output", tmp_path / "u.parquet")
    assert "Parquet cannot hold a union; an .arrow file can" in message
    assert (tmp_path / "u.parquet").read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"u.arrow", "u.parquet"}


@pytest.fixture(scope="module")
def echo(serrate):
    library = ctypes.CDLL(str(serrate.prefix / "lib/test/serrate_test_arrow_echo.so"))
    library.echo.restype = ctypes.c_bool

    def through(array):
        schema, data, text = (ctypes.create_string_buffer(4096) for _ in range(3))
        array._export_to_c(ctypes.addressof(data), ctypes.addressof(schema))
        if not library.echo(schema, data, text, ctypes.c_size_t(len(text))):
            raise ValueError(text.value.decode())
        result = pa.Array._import_from_c(ctypes.addressof(data), ctypes.addressof(schema))
        result.validate(full=True)
        return result, text.value.decode()

    return through


def c_data_samples():
    yield pa.array(ROWS)
    yield pa.array([True, None, False] * 7)
    yield pa.array([row["name"] for row in ROWS], pa.string_view())
    yield pa.array([b"ab", None, b"cd"] * 7, pa.binary(2))
    yield pa.array([[1, None], None, [3, 4]] * 7, pa.list_(pa.int8(), 2))
    yield pa.array([["x", "y"], None, ["y", None]] * 7, pa.large_list(pa.dictionary(pa.int8(), pa.string())))
    # A missing list over items that exist.
    yield pa.ListArray.from_arrays(range(0, 44, 2), range(42), mask=pa.array([False, True, False] * 7))
    tags, children = pa.array([0, 1, 1] * 7, pa.int8()), [pa.array(range(21)), pa.array([[1.5], None, []] * 7)]
    yield pa.UnionArray.from_sparse(tags, children)
    yield pa.UnionArray.from_dense(tags, pa.array(range(21), pa.int32()), children)


@pytest.mark.parametrize("array", list(c_data_samples()), ids=lambda array: str(array.type)[:20])
def test_the_c_data_interface_honours_slices_and_bit_masks(echo, array):
    for start, stop in [(0, 21), (1, 20), (8, 17), (11, 12), (5, 5)]:
        assert echo(array[start:stop])[0].to_pylist() == array[start:stop].to_pylist()


def test_random_arrays_pass_through_the_c_data_interface(request, echo):
    compared = 0
    for array in draw_arrays(request.config.getoption("examples") // 2, request.config.getoption("seed")):
        if re.search("complex|time|float|unknown|union", str(array.type)) or array.fields == [""]:
            continue
        try:
            given = ak.to_arrow(rebuild(array.layout), extensionarray=False)
        except IndexError:
            continue  # Awkward cannot export some missing lists.
        assert echo(given[1:])[0].to_pylist() == given[1:].to_pylist()
        compared += 1
    assert compared > 20


def test_bad_offsets_from_arrow_are_refused(echo):
    offsets = np.array([0, 1, 2], np.int32)
    array = pa.Array.from_buffers(pa.list_(pa.int64()), 2, [None, pa.py_buffer(offsets)], children=[pa.array([1, 2])])
    offsets[1] = 3
    with pytest.raises(ValueError, match="a list runs from 3 to 2"):
        echo(array)
    offsets[2] = 9
    with pytest.raises(ValueError, match="items 0 to 9 are needed of a child that has 2"):
        echo(array)


def with_a_bad_number(kind, bad):
    """Three valid rows, over memory in which the second index, tag or offset then becomes `bad`."""
    numbers = np.array([0, 1, 1, 2], np.int8 if kind == "tag" else np.int32)
    memory, items = pa.py_buffer(numbers), pa.array([7, 8])
    tags, positions = pa.py_buffer(np.array([0, 1, 1], np.int8)), pa.py_buffer(np.zeros(3, np.int32))
    dense = pa.dense_union([pa.field("a", pa.int64()), pa.field("b", pa.string())])
    if kind == "dictionary":
        array = pa.DictionaryArray.from_arrays(pa.Array.from_buffers(pa.int32(), 3, [None, memory]), items)
    elif kind == "list":
        array = pa.Array.from_buffers(pa.list_(pa.int64()), 3, [None, memory], children=[items])
    elif kind == "string":
        array = pa.Array.from_buffers(pa.string(), 3, [None, memory, pa.py_buffer(b"ab")])
    else:
        buffers = [None, memory, positions] if kind == "tag" else [None, tags, memory]
        array = pa.UnionArray.from_buffers(dense, 3, buffers, children=[items, pa.array(["a", "b"])])
    return array, lambda: numbers.__setitem__(1, bad)


@pytest.mark.parametrize("kind", ["dictionary", "list", "string", "tag", "union offset"])
@pytest.mark.parametrize("bad", [-1, 100])
def test_bad_indexes_and_tags_from_arrow_and_its_files_are_refused(serrate, echo, tmp_path, kind, bad):
    array, spoil = with_a_bad_number(kind, bad)
    assert echo(array)[0].to_pylist() == array.to_pylist()
    batch = pa.record_batch({"v": array})
    spoil()
    with pytest.raises(ValueError, match="is not valid"):
        echo(array)
    for batches in (1, 2):
        with pa.ipc.new_file(tmp_path / "x.arrow", batch.schema) as file:
            for _ in range(batches):
                file.write(batch)
        message = serrate.error("query", "-e", "x.v[::-1]", f"x={tmp_path}/x.arrow", "--digest")
        assert re.search("is not valid|cannot read", message)


@pytest.mark.parametrize(
    "text",
    [
        "[1, 2.5, null]",
        '[{"a": 1, "b": [true]}, {"b": [], "c": "x"}, null]',
        '[1, "one", [1], {"a": 1}, true, null, [2.5]]',
        "[[], [[]], [null]]",
        '["\\u00e9\\ud83d\\ude00\\n", ""]',
        "[-9223372036854775808, 9223372036854775807]",
        "[]",
    ],
)
def test_json_types_are_inferred_as_in_awkward(serrate, tmp_path, text):
    path = tmp_path / "x.json"
    path.write_text(text)
    expected = ak.from_iter(json.loads(text))
    assert serrate.type("x", x=path) == str(expected.type)
    assert serrate.value("x", x=path) == expected.tolist()


def test_large_integers_are_kept_or_refused(serrate, tmp_path):
    path = tmp_path / "x.json"
    path.write_text(f"[1, {2**63}, {2**64 - 1}]")
    assert serrate.value("x", x=path) == [1, 2**63, 2**64 - 1]
    for text, reason in [
        (f"[-1, {2**63}]", "both negative"),
        (f"[{2**64}]", "64 bits"),
        (f"[{-(2**63) - 1}]", "64 bits"),
    ]:
        path.write_text(text)
        assert reason in serrate.error("query", "-e", "x", f"x={path}")


def test_floats_round_trip_through_json(serrate, tmp_path):
    bits = np.random.default_rng(0).integers(0, 2**63 - 2**52, 2000)
    numbers = [*bits.view(np.float64).tolist(), -0.0, 1.0, 5e-324]
    (tmp_path / "x.json").write_text(json.dumps(numbers))
    serrate.query("x", "--output", tmp_path / "y.jsonl", x=tmp_path / "x.json")
    assert [repr(json.loads(line)) for line in (tmp_path / "y.jsonl").open()] == [repr(number) for number in numbers]
    assert serrate.query("x", "--digest", x=tmp_path / "y.jsonl") == serrate.query(
        "x", "--digest", x=tmp_path / "x.json"
    )


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("x.jsonl", b'{"a": 1, "b": NaN}\n{"b": -Infinity, "a": 2}'),
        ("x.JSON", b'\xef\xbb\xbf{"a": 1, "b": NaN}\r\n\r\n{"a": 2, "b": -Infinity}\r\n'),
        ("no extension", b'[\n{"a": 1, "b": NaN},\n{"a": 2, "b": -Infinity}\n]\n'),
    ],
)
def test_json_is_read_as_people_save_it(serrate, tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert serrate.value("x", x=tmp_path / name) == [{"a": 1, "b": "nan"}, {"a": 2, "b": "-inf"}]


@pytest.mark.parametrize(
    ("data", "line"),
    [
        (b"[1,\n2,\n3", 3),
        (b"[1,\n2 3]", 2),
        (b'{"a": 1}\n{"a": 2}\n{"a": }', 3),
        (b'[\n{"a": 1, "a": 2}]', 2),
        (b'[\n"a",\n"\xff"]', 3),
        (b"[\n\nnul]", 3),
        (b"[1] [2]", 1),
        (b"[01]", 1),
        (b"", 1),
    ],
)
def test_bad_json_names_its_line(serrate, tmp_path, data, line):
    path = tmp_path / "x.json"
    path.write_bytes(data)
    assert serrate.error("query", "-e", "x", f"x={path}").startswith(f"{path}:{line}: not valid JSON: ")
