"""Arrays to and from NumPy, Awkward, Arrow, DLPack and files."""

import ctypes
import gc
import io
import json
import os
import time
import weakref
from pathlib import Path

import awkward as ak
import duckdb
import layouts
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
import serrate as sr
import uproot

ROWS = [{"n": 1, "s": "a", "v": [1.5, None]}, {"n": None, "s": "é", "v": []}, {"n": 3, "s": "", "v": None}]
LISTS = {
    "class": "ListOffsetArray",
    "offsets": "i64",
    "form_key": "lists",
    "content": {"class": "NumpyArray", "primitive": "float32", "form_key": "items"},
}
NUMPY = {
    "matrix": np.arange(6.0).reshape(2, 3),
    "transposed": np.arange(6).reshape(2, 3).T,
    "reversed": np.arange(24, dtype=np.int8).reshape(2, 3, 4)[::-1, 1:, ::-2],
    "empty": np.zeros((2, 0, 3), np.uint32),
    "complex": np.array([1 + 2j, 3j, 4], np.complex64)[::2],
    "bool": np.array([True, False]),
    "half": np.array([0.5, -0.0], np.float16),
    "repeated": np.broadcast_to(np.arange(2), (3, 2)),
}
NUMPY_ONLY = {
    "times": np.array([1, "NaT"], "datetime64[ms]"),
    "strings": np.array([["a", "éé"]]),
    "bytes": np.array([b"ab", b""]),
    "masked": np.ma.masked_array([[1, 2], [3, 4]], [[0, 1], [0, 0]]),
    "structured": np.array([(1, (2.5, 3.5))], [("a", "i2"), ("b", "f4", 2)]),
}


def list_buffers():
    return {"lists-offsets": np.array([0, 2, 2, 3]), "items-data": np.array([1, 2, 3], np.float32)}


@pytest.mark.parametrize("name", NUMPY | NUMPY_ONLY)
def test_numpy_arrays_come_back_the_same(backend, name):
    original = (NUMPY | NUMPY_ONLY)[name]
    ours = sr.from_numpy(original)
    assert ours.type == str(ak.from_numpy(original, regulararray=True).type)
    assert repr(sr.to_numpy(ours).astype(original.dtype)) == repr(original.copy())
    assert sr.to_numpy(ours).dtype == original.dtype


def test_what_numpy_cannot_hold_is_refused():
    assert sr.from_numpy(np.array([1, 2], ">i4")).to_list() == [1, 2]
    assert sr.to_numpy(sr.Array([[1, 2], None])).tolist() == [[1, 2], [None, None]]
    assert np.asarray(sr.Array([[1, None]])[:, :1]).tolist() == [[1]]
    with pytest.raises(ValueError, match="row 1"):
        np.asarray(sr.Array([[1], []]))
    with pytest.raises(ValueError, match="missing values"):
        np.asarray(sr.Array([1, None]))
    with pytest.raises(ValueError, match="no array for items of type union"):
        sr.to_numpy(sr.Array([1, "a"]))
    with pytest.raises((TypeError, ValueError), match="float128"):
        sr.from_numpy(np.zeros(1, np.longdouble))


ROUTES = {
    "numpy": (sr.from_numpy, sr.to_numpy),
    "array": (sr.Array, np.asarray),
    "dlpack": (sr.from_dlpack, np.from_dlpack),
    "arrow": (lambda x, **options: sr.from_arrow(pa.array(x), **options), lambda x: sr.to_arrow(x).to_numpy()),
    "awkward": (
        lambda x, **options: sr.from_awkward(ak.unflatten(x, [1, 3]), **options),
        lambda x: sr.to_awkward(x).layout.content.data,
    ),
}


@pytest.mark.parametrize("route", ROUTES)
def test_memory_is_shared_or_copied_as_asked(route):
    inward, outward = ROUTES[route]
    items = np.arange(4.0)
    shared, copied, usual = inward(items, copy=False), inward(items, copy=True), inward(items)
    assert np.shares_memory(outward(shared), items)
    assert not outward(shared).flags.writeable
    items[0] = 9
    assert (sr.ravel(shared)[0], sr.ravel(copied)[0]) == (9, 0)
    assert sr.ravel(usual)[0] == (9 if route in ("arrow", "awkward") else 0)


@pytest.mark.parametrize("route", ROUTES)
def test_borrowed_memory_lives_as_long_as_its_last_user(route):
    inward, outward = ROUTES[route]
    items = np.arange(4.0)
    alive = weakref.ref(items)
    result = outward(inward(items, copy=False))
    del items
    gc.collect()
    assert alive() is not None
    assert result.tolist() == [0, 1, 2, 3]
    del result
    gc.collect()
    assert alive() is None


def test_a_numpy_operand_may_change_after_the_call():
    scale = np.array([1.0, 2.0])
    product = sr.Array([1.0, 1.0]) * scale
    scale[:] = 0
    assert product.to_list() == [1, 2]


def test_random_awkward_arrays_come_back_the_same():
    for array in layouts.draw_arrays(120, seed=1):
        ours = sr.from_awkward(array)
        back = sr.to_awkward(ours)
        assert ours.type == str(back.type) == str(array.type)
        assert repr(back.to_list()) == repr(array.to_list()) == repr(ours.to_list())


def test_awkward_records_and_operands_are_accepted():
    record = sr.from_awkward(ak.Array(ROWS)[1])
    assert record.to_list() == sr.to_awkward(record).to_list() == ROWS[1]
    assert (sr.Array([[1, 2], []]) + ak.Array([10, 20])).to_list() == [[11, 12], []]


def test_a_lazy_root_file_loads_only_the_branches_used(tmp_path):
    branches = {"pt": ak.Array([[1.0, 2.0], [], [3.0]]), "eta": ak.Array([[4.0, 5.0], [], [6.0]]), "run": np.arange(3)}
    with uproot.recreate(tmp_path / "events.root") as file:
        file.mktree("events", {"pt": "var * float64", "eta": "var * float64", "run": "int64"}).extend(branches)
    log = []
    with uproot.open(tmp_path / "events.root") as file:
        events = sr.from_awkward(file["events"].arrays(virtual=True, access_log=log))
        assert "pt: var * float64" in events.type
        assert log == []
        assert sr.sum(events.pt, axis=1).to_list() == [3, 0, 3]
    assert {access.branch for access in log} == {"pt"}


@pytest.mark.parametrize("spell", [dict, json.dumps, ak.forms.from_dict])
def test_a_form_is_a_dict_json_or_awkwards(spell):
    assert sr.from_buffers(spell(LISTS), 3, list_buffers()).to_list() == [[1, 2], [], [3]]


def test_buffers_may_be_bytes_under_other_keys():
    form, length, buffers = ak.to_buffers(ak.Array(ROWS), buffer_key="{attribute}/{form_key}", byteorder=">")
    raw = {key: buffer.tobytes() for key, buffer in buffers.items()}
    ours = sr.from_buffers(form, length, raw, "{attribute}/{form_key}", byteorder=">")
    assert ours.to_list() == ak.from_buffers(*sr.to_buffers(ours)).to_list() == ROWS


@pytest.mark.parametrize("virtual", [False, True])
@pytest.mark.parametrize(
    ("key", "buffer", "kind", "message"),
    [
        ("lists-offsets", np.array([0, 2, 1, 3]), ValueError, "a list runs from 2 to 1"),
        ("lists-offsets", np.array([0, 2, 2, 9]), ValueError, "has 3 items and needs 9"),
        ("items-data", np.zeros(3), TypeError, "holds float64 where float32 is expected"),
        ("items-data", "abc", TypeError, "must be an array of float32"),
        ("items-data", None, TypeError, "must be an array of float32"),
    ],
)
def test_a_bad_buffer_is_named(virtual, key, buffer, kind, message):
    with pytest.raises(kind, match=f"buffer .*{message}"):
        sr.from_buffers(LISTS, 3, list_buffers() | {key: (lambda: buffer) if virtual else buffer}).to_list()


def test_a_bad_form_is_refused():
    with pytest.raises(ValueError, match='"items-data" is missing'):
        sr.from_buffers(LISTS, 3, {"lists-offsets": np.zeros(4, np.int64)})
    for form in ("{", {"class": "Nothing"}, {"class": "RecordArray"}, "[" * 10**5):
        with pytest.raises(ValueError, match="the form is not valid"):
            sr.from_buffers(form, 0, {})


def test_pyarrow_polars_and_duckdb_take_an_array_directly(backend):
    rows = sr.Array(ROWS)
    assert pa.array(rows).to_pylist() == pa.table(rows).to_pylist() == sr.to_arrow_table(rows).to_pylist() == ROWS
    assert pa.chunked_array(rows.v).to_pylist() == pl.Series(rows.v).to_list() == [[1.5, None], [], None]
    assert pl.DataFrame(rows).to_dicts() == ROWS
    assert duckdb.sql("select sum(n), max(len(v)) from rows").fetchall() == [(4, 2)]


def test_their_tables_and_streams_become_arrays(backend):
    table = pa.Table.from_pylist(ROWS)
    chunked = pa.concat_tables([table[:1], table[1:]])
    for source in (
        table,
        chunked,
        chunked.to_reader(),
        table.to_batches()[0],
        pl.DataFrame(ROWS),
        duckdb.from_arrow(table),
    ):
        assert sr.from_arrow(source).to_list() == ROWS
    assert sr.Array(pl.Series([[1], None])).to_list() == [[1], None]
    nothing = sr.from_arrow(pa.RecordBatchReader.from_batches(table.schema, []))
    assert nothing.type == "0 * {n: ?int64, s: ?string, v: option[var * ?float64]}"


def test_a_stream_that_fails_is_an_error():
    def batches():
        yield pa.record_batch({"a": [1]})
        raise KeyError("the source broke")

    with pytest.raises(OSError, match="the source broke"):
        sr.from_arrow(pa.RecordBatchReader.from_batches(pa.schema({"a": pa.int64()}), batches()))


def test_an_arrow_capsule_is_used_once():
    capsules = pa.array([1]).__arrow_c_array__()
    source = type("Source", (), {"__arrow_c_array__": lambda self: capsules})()
    assert sr.from_arrow(source).to_list() == [1]
    with pytest.raises(ValueError, match="used already"):
        sr.from_arrow(source)
    capsules = capsules[::-1]
    with pytest.raises(TypeError, match="a capsule named"):
        sr.from_arrow(source)


def broken_arrow(kind, position, value):
    """pyarrow checks what it is given, so the memory is changed afterwards."""
    numbers, tags = np.array([0, 1, 2], np.int32), np.zeros(3, np.int8)
    items = pa.array([1.0, 2.0, 3.0])
    array = {
        "list": lambda: pa.ListArray.from_arrays(pa.array(numbers), items),
        "string": lambda: pa.StringArray.from_buffers(2, pa.py_buffer(numbers), pa.py_buffer(b"abc")),
        "dictionary": lambda: pa.DictionaryArray.from_arrays(pa.array(numbers), items),
        "union": lambda: pa.UnionArray.from_dense(pa.array(tags), pa.array(numbers), [items, pa.array(["a"])]),
    }[kind.removesuffix(" tag")]()
    (tags if kind.endswith("tag") else numbers)[position] = value
    return array


@pytest.mark.parametrize(
    "fault",
    [
        *[(kind, 1, value) for kind in ("list", "string", "dictionary", "union") for value in (-1, 99)],
        *[("list", 0, -5), ("list", 2, 2**31 - 1), ("string", 0, -5), ("union tag", 1, 7), ("union tag", 1, -1)],
    ],
    ids=str,
)
def test_bad_offsets_indexes_and_tags_from_arrow_are_refused(backend, fault):
    with pytest.raises((ValueError, OSError), match=r"not valid|needs|malformed"):
        sr.from_arrow(broken_arrow(*fault))


@pytest.mark.parametrize("name", NUMPY)
def test_dlpack_keeps_shape_dtype_and_values(backend, name):
    original = NUMPY[name]
    ours = sr.from_dlpack(original)
    assert sr.digest(ours) == sr.digest(sr.from_numpy(original))
    assert repr(np.from_dlpack(ours, device="cpu")) == repr(original.copy())


class Lender:
    """A producer from before DLPack 1.0, which can misdescribe its tensor."""

    def __init__(self, array, **fields):
        class Tensor(ctypes.Structure):
            _fields_ = (
                *[("data", ctypes.c_void_p), ("device", ctypes.c_int64), ("ndim", ctypes.c_int32)],
                *[("code", ctypes.c_uint8), ("bits", ctypes.c_uint8), ("lanes", ctypes.c_uint16)],
                *[("shape", ctypes.POINTER(ctypes.c_int64)), ("strides", ctypes.POINTER(ctypes.c_int64))],
            )

        self.capsule = array.__dlpack__()
        pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        self.tensor = Tensor.from_address(
            pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(self.capsule, b"dltensor")
        )
        self.fields = {k: (ctypes.c_int64 * 2)(*v) if isinstance(v, tuple) else v for k, v in fields.items()}
        for name, value in self.fields.items():
            setattr(self.tensor, name, value)

    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self, stream=None):
        return self.capsule


def test_dlpack_works_without_versions_and_a_capsule_is_used_once():
    lender = Lender(sr.Array([[1, 2], [3, 4]]))
    assert sr.from_dlpack(lender).type == "2 * 2 * int64"
    with pytest.raises(TypeError, match="unused DLPack capsule"):
        sr.from_dlpack(lender)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"shape": (2, -1)}, "negative size"),
        ({"shape": (2**40, 2**40)}, "beyond any memory"),
        ({"strides": (-(2**63), 1)}, "beyond any memory"),
        ({"ndim": -1}, "claims -1 dimensions"),
        ({"data": None}, "no memory"),
        ({"lanes": 4}, "4 lanes"),
        ({"code": 4}, "code 4"),
        ({"bits": 7}, "float7"),
        ({"device": 7}, "device type 7"),
        ({"device": 2}, "on GPU 0"),
    ],
    ids=str,
)
def test_a_bad_tensor_is_refused_and_given_back(fields, message):
    items = np.zeros((2, 2))
    alive = weakref.ref(items)
    with pytest.raises((ValueError, TypeError), match=message):
        sr.from_dlpack(Lender(items, **fields))
    del items
    assert alive() is None


def test_bad_offsets_from_dlpack_are_refused(backend):
    with pytest.raises(ValueError, match="unflatten"):
        sr.unflatten(sr.from_dlpack(np.arange(3.0)), sr.from_dlpack(np.array([5, -2])))
    with pytest.raises(IndexError, match="out of range"):
        sr.Array([1, 2])[sr.from_dlpack(np.array([0, 2**40]))]


def test_what_dlpack_cannot_hold_is_refused():
    for array in (sr.Array(["a"]), sr.Array([1, None]), sr.Array([{"a": 1}]), sr.Array(NUMPY_ONLY["times"])):
        with pytest.raises(BufferError, match="DLPack"):
            np.from_dlpack(array)
    with pytest.raises(BufferError, match="without a copy"):
        np.from_dlpack(sr.Array([1j]), copy=False)
    x = sr.Array([1, 2])
    np.from_dlpack(x, copy=True)[0] = 9
    assert x.to_list() == [1, 2]


def test_parquet_files_globs_and_folders_are_one_virtual_array(tmp_path):
    folder = tmp_path / "é [1]"
    (folder / "more").mkdir(parents=True)
    (folder / "_SUCCESS").touch()
    for number, name in enumerate(["a.parquet", "b.PARQUET", "more/c.parquet"]):
        pq.write_table(pa.table({"n": [number], "v": [[0.5] * number], "s": ["x"]}), folder / name)
    with sr.explain() as report:
        whole = sr.from_parquet(folder)
        assert whole.type == "3 * {n: ?int64, v: option[var * ?float64], s: ?string}"
    assert report.columns == []
    assert sr.explain(whole.n).columns == ["n"]
    assert whole.v.to_list() == [[], [0.5], [0.5, 0.5]]
    assert sr.from_parquet(f"{tmp_path}/*/?.parquet", columns=["n"]).to_list() == [{"n": 0}]
    assert sr.from_parquet([folder / "more", str(folder / "a.parquet")]).n.to_list() == [2, 0]
    with pytest.raises(OSError, match="nothing"):
        sr.from_parquet(tmp_path / "nothing*.parquet")


def test_feather_holds_unions_and_a_folder_gives_each_format_its_own_files(tmp_path):
    rows = [{"u": 1, "x": [1.5]}, {"u": "a", "x": []}]
    sr.to_feather(sr.Array(rows), tmp_path / "a.arrow")
    sr.to_parquet(sr.Array([{"n": 7}]), tmp_path / "b.parquet")
    assert pa.ipc.open_file(tmp_path / "a.arrow").read_all().to_pylist() == rows
    assert sr.digest(sr.from_feather(tmp_path)) == sr.digest(sr.Array(rows))
    assert sr.from_feather(tmp_path / "a.arrow", columns="x").to_list() == [{"x": [1.5]}, {"x": []}]
    assert sr.from_parquet(tmp_path).to_list() == [{"n": 7}]
    with pytest.raises(OSError, match="it has no Arrow file"):
        sr.from_feather(tmp_path / "b*")


@pytest.mark.parametrize(
    ("write", "read"), [(pq.write_table, sr.from_parquet), (feather.write_feather, sr.from_feather)]
)
@pytest.mark.parametrize("rows", [0, 2])
def test_extension_types_are_read_as_their_storage(tmp_path, write, read, rows):
    muons = ak.Array([{"Muon": [{"pt": 1.0, "eta": 2.0}]}, {"Muon": []}])
    pairs = pa.array([{"a": 1, "b": "x"}, None])
    opaque = pa.ExtensionArray.from_storage(pa.opaque(pairs.type, "pair", "test"), pairs)
    ids = pa.StructArray.from_arrays([pa.array([b"0123456789abcdef"] * 2, pa.uuid())], ["id"])
    write(ak.to_arrow_table(muons).append_column("pair", opaque).append_column("s", ids)[:rows], tmp_path / "x")
    x = read(tmp_path / "x")
    assert x.Muon.pt.to_list() == [[1.0], []][:rows]
    assert x.pair.b.to_list() == ["x", None][:rows]
    assert x.s.id.to_list() == [b"0123456789abcdef"] * rows


def test_chunks_of_a_union_keep_its_branches():
    column = pa.UnionArray.from_sparse(pa.array([0, 1], pa.int8()), [pa.array([2**53 + 1] * 2), pa.array([0.5] * 2)])
    assert sr.from_arrow(pa.chunked_array([column, column])).to_list() == [2**53 + 1, 0.5] * 2


def test_a_nul_in_a_name_is_never_cut_off(tmp_path):
    with pytest.raises(ValueError, match="end at a NUL"):
        sr.to_feather(sr.Array([{"a\0b": 1}]), tmp_path / "x.arrow")
    pq.write_table(pa.table({"a\0b": [1], "a\0c": [2]}), tmp_path / "x.parquet")
    assert sr.from_parquet(tmp_path / "x.parquet").to_list() == [{"a␀b": 1, "a␀c": 2}]


def test_what_the_file_readers_do_not_take_is_named(tmp_path):
    table = pa.table({"d": [1]})
    feather.write_feather(table, path := tmp_path / "x.arrow")
    assert sr.from_feather(io.BytesIO(path.read_bytes())).type == sr.from_feather(path).type
    with pytest.raises(TypeError, match="by its name, not by 0"):
        sr.from_feather(path, columns=[0])
    with pa.ipc.new_stream(path, table.schema) as stream:
        stream.write(table)
    with pytest.raises(OSError, match="stream format is not read"):
        sr.from_feather(path)


def test_an_overwrite_is_noticed_though_it_keeps_the_size_and_the_time(tmp_path):
    sr.to_feather(sr.Array({"a": [1, 2], "b": [3, 4]}), path := tmp_path / "x.arrow")
    sr.to_feather(sr.Array({"a": [5, 6], "b": [7, 8]}), other := tmp_path / "y.arrow")
    x, before = sr.from_feather(path), path.stat()
    # Longer than a tick of the file system's clock.
    time.sleep(0.05)
    path.write_bytes(other.read_bytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    with pytest.raises(OSError, match="changed after it was opened"):
        x.to_list()


def test_thousands_of_files_open_unread_and_cost_in_proportion(tmp_path):
    sr.to_parquet(sr.Array([{"a": 1, "jets": [{"x": 1.0, "y": 2}]}] * 10), path := tmp_path / "x.parquet")

    def reads(files):
        before = read_calls()
        with sr.explain() as report:
            x = sr.from_parquet([path] * files)
        assert report.columns == []
        with sr.explain() as report:
            assert (sr.sum(x.a), sr.sum(x.jets.y)) == (10 * files, 20 * files)
        assert sorted(report.columns) == ["a", "jets.y"]
        return read_calls() - before

    def read_calls():
        return int(Path("/proc/self/io").read_text().split("syscr:")[1].split()[0])

    # Eight times the files. Their square would give 64.
    assert 2400 < reads(2400) < 9 * reads(300)


def test_parquet_keeps_type_and_bits_and_a_failure_keeps_the_file(backend, tmp_path):
    path, rows = tmp_path / "rows.parquet", sr.Array(ROWS)
    sr.to_parquet(rows, path)
    with pytest.raises((OSError, TypeError), match="nion"):
        sr.to_parquet(sr.Array([1, "a"]), path)
    assert sr.digest(sr.from_parquet(path)) == sr.digest(rows)
    assert pq.read_table(path).to_pylist() == ROWS
    assert list(tmp_path.iterdir()) == [path]


def test_a_long_array_is_written_in_row_groups(tmp_path):
    x = sr.Array({"n": np.arange(2**20 + 5)})
    x = x.mask[x.n != 2**20 + 1]
    sr.to_parquet(x, tmp_path / "x.parquet")
    assert pq.read_metadata(tmp_path / "x.parquet").num_row_groups > 1
    assert sr.digest(sr.from_parquet(tmp_path / "x.parquet")) == sr.digest(x)


def test_json_comes_from_text_bytes_and_files(tmp_path):
    rows, path, stream = sr.Array(ROWS), tmp_path / "rows.jsonl", io.StringIO()
    text = sr.to_json(rows)
    assert json.loads(text) == ROWS
    sr.to_json(rows, path, line_delimited=True)
    sr.to_json(rows, stream)
    for source in (text, text.encode(), path, io.BytesIO(path.read_bytes()), stream.getvalue()):
        assert sr.from_json(source).to_list() == ROWS
    assert sr.from_json('{"a": [1]}').a.to_list() == [1]
    with pytest.raises(ValueError, match="2"):
        sr.from_json("1\n[", line_delimited=True)


def test_an_awkward_array_of_a_behavior_s_class_converts():
    class Points(ak.Array):
        pass

    points = ak.Array([[{"x": 1.5}], []], with_name="point", behavior={("*", "point"): Points})
    assert type(points) is Points
    assert sr.Array(points).to_list() == [[{"x": 1.5}], []]
