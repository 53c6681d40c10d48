"""The keywords of the Parquet, Feather and Arrow functions, as pyarrow and Awkward see their effect."""

import pickle
import sys

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import serrate as sr

ROWS = [{"run": k % 7, "pt": [k / 4] * (k % 3), "tag": f"t{k % 5}", "raw": b"x" * (k % 2)} for k in range(3000)]
ATTRS = {"source": "détecteur", "runs": [1, {"good": None}]}
WRITERS = {"parquet": (sr.to_parquet, "from_parquet"), "feather": (sr.to_feather, "from_feather")}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out"


def written(path, **settings):
    """The footer of a file that both readers read back."""
    sr.to_parquet(ROWS, path, **settings)
    assert sr.from_parquet(path).to_list() == pq.read_table(path).to_pylist() == ROWS
    return pq.read_metadata(path)


def group_sizes(path):
    footer = pq.read_metadata(path)
    return [footer.row_group(k).num_rows for k in range(footer.num_row_groups)]


@pytest.mark.parametrize("codec", ["zstd", "SNAPPY", "gzip", "brotli", "lz4", None, "none", True])
def test_parquet_has_the_codec_that_is_asked_for(path, codec):
    expected = {None: "uncompressed", "none": "uncompressed", True: "zstd"}.get(codec, codec).upper()
    assert written(path, compression=codec).row_group(0).column(0).compression == expected


def test_each_parquet_setting_shows_in_the_file(path):
    def pt(**settings):
        return written(path, **settings).row_group(0).column(1)

    usual = pt()
    assert (usual.path_in_schema, usual.has_dictionary_page, usual.is_stats_set) == ("pt.list.element", True, True)
    assert pt(parquet_compliant_nested=False).path_in_schema == "pt.list.item"
    assert not pt(parquet_dictionary_encoding=False).has_dictionary_page
    assert not pt(parquet_metadata_statistics=False).is_stats_set
    assert "BYTE_STREAM_SPLIT" in pt(parquet_byte_stream_split=True).encodings
    assert pt(compression_level=-1000).total_compressed_size > usual.total_compressed_size
    assert pt(data_page_size=100).total_uncompressed_size > usual.total_uncompressed_size
    assert pt(parquet_page_version="2.0").total_uncompressed_size != usual.total_uncompressed_size


@pytest.mark.parametrize(
    ("size", "expected"),
    [(700_000, [700_000] * 3 + [100_000]), (2_000_000, [2_000_000, 200_000]), ("3 MB", [1_500_000, 700_000])],
)
def test_row_groups_have_the_size_that_is_asked_for(path, size, expected):
    sr.to_parquet(np.zeros(2_200_000, np.int16), path, row_group_size=size)
    assert group_sizes(path) == expected


@pytest.mark.parametrize("codec", ["zstd", "lz4"])
def test_feather_is_compressed_and_cut_as_asked(path, codec):
    sr.to_feather(ROWS, path, chunksize=2000)
    plain = path.stat().st_size
    sr.to_feather(ROWS, path, compression=codec, compression_level=3, chunksize=2000)
    assert path.stat().st_size < plain / 2
    table = pa.ipc.open_file(path).read_all()
    assert [len(batch) for batch in table.to_batches()] == [2000, 1000]
    assert sr.from_feather(path).to_list() == table.to_pylist() == ROWS


@pytest.mark.parametrize(
    ("write", "settings", "message"),
    [
        (sr.to_parquet, {"compression": "zip"}, "must be one of zstd"),
        (sr.to_parquet, {"compression": {"pt": "zstd"}}, "one codec for all columns"),
        (sr.to_parquet, {"compression": "snappy", "compression_level": 1}, "snappy has no compression_level"),
        (sr.to_parquet, {"compression": "gzip", "compression_level": 10}, "from 1 to 9"),
        (sr.to_parquet, {"row_group_size": 0}, "must be positive"),
        (sr.to_parquet, {"row_group_size": 1.5}, "row_group_size cannot be 1.5"),
        (sr.to_parquet, {"row_group_size": "100"}, "64 MiB"),
        (sr.to_parquet, {"data_page_size": -1}, "must be positive"),
        (sr.to_parquet, {"parquet_page_version": "3"}, "parquet_page_version"),
        (sr.to_parquet, {"parquet_dictionary_encoding": {"tag": True}}, "parquet_dictionary_encoding cannot be"),
        (sr.to_parquet, {"parquet_flavor": "spark"}, "Serrate lacks parquet_flavor"),
        (sr.to_parquet_row_groups, {"chunksize": 1}, "chunksize"),
        (sr.to_feather, {"compression": "snappy"}, "must be one of uncompressed, zstd, lz4"),
        (sr.to_feather, {"compression_level": 1}, "uncompressed has no compression_level"),
        (sr.to_feather, {"chunksize": -1}, "must be positive"),
    ],
)
def test_a_bad_setting_is_refused_and_the_old_file_stays(path, write, settings, message):
    path.write_text("old")
    with pytest.raises((TypeError, ValueError), match=message):
        write([[1]], path, **settings)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_row_groups_are_numbered_through_all_files(tmp_path):
    for name, first in (("a.parquet", 0), ("b.parquet", 5)):
        pq.write_table(pa.table({"n": [[first + k] for k in range(5)]}), tmp_path / name, row_group_size=2)

    def rows(groups):
        return sr.flatten(sr.from_parquet(tmp_path, row_groups=groups).n).to_list()

    assert rows(range(1, 5)) == [2, 3, 4, 5, 6, 7, 8]
    assert rows(np.array([5, 0])) == [9, 0, 1]
    assert rows({3, 1}) == [2, 3, 5, 6]
    assert rows([]) == []
    for groups in ([5, 6], [-1], [1, 1]):
        with pytest.raises(ValueError, match=r"no row group -?\d among 6|twice"):
            rows(groups)


def test_each_array_of_an_iterator_begins_a_row_group(path):
    rows = sr.Array([{"n": 1}, {"n": 2}, {"n": 3}, None])
    footer = sr.to_parquet_row_groups((rows[a:b] for a, b in [(0, 1), (1, 1), (1, 4)]), path, row_group_size=2)
    assert (footer.num_rows, group_sizes(path)) == (4, [1, 2, 1])
    assert sr.from_parquet(path).to_list() == rows.to_list()


def test_a_failing_iterator_leaves_no_file(path):
    with pytest.raises(ZeroDivisionError):
        sr.to_parquet_row_groups(([1 / k] for k in (1, 0)), path)
    with pytest.raises(OSError, match="different types"):
        sr.to_parquet_row_groups([[1], ["one"]], path)
    with pytest.raises(TypeError, match="an iterable of arrays"):
        sr.to_parquet_row_groups(sr.Array([[1]]), path)
    with pytest.raises(ValueError, match="at least one"):
        sr.to_parquet_row_groups([], path)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize("keyword", ["list_to32", "string_to32", "bytestring_to32"])
def test_offsets_have_32_bits_where_asked(path, keyword):
    x, settings = sr.Array(ROWS), {keyword: True}
    expected = [keyword == name for name in ("list_to32", "string_to32", "bytestring_to32")]
    sr.to_parquet(x, path, **settings)
    sr.to_feather(x, path.with_name("ipc"), **settings)
    tables = [pq.read_table(path), pa.ipc.open_file(path.with_name("ipc")).read_all(), sr.to_arrow_table(x, **settings)]
    for table in [*tables, pa.Table.from_struct_array(sr.to_arrow(x, **settings))]:
        table.validate(full=True)
        assert ["large" not in str(kind) for kind in table.schema.types[1:]] == expected
        assert table.to_pylist() == ROWS
    assert sr.from_parquet(path).to_list() == sr.from_feather(path.with_name("ipc")).to_list() == ROWS


def test_pyarrow_gets_the_type_that_it_requests():
    assert pa.array(sr.Array([1, None]), type=pa.float32()) == pa.array([1, None], pa.float32())


@pytest.mark.parametrize("kind", WRITERS)
def test_a_record_comes_back_as_a_record(path, kind):
    write, read = WRITERS[kind]
    write(sr.Array(ROWS)[5], path)
    assert getattr(sr, read)(path).to_list() == getattr(ak, read)(path).to_list() == ROWS[5]


@pytest.mark.parametrize("convert", ["to_arrow", "to_arrow_table"])
def test_a_record_passes_through_arrow(convert):
    for library in (sr, ak):
        assert sr.from_arrow(getattr(library, convert)(library.Array(ROWS)[5])).to_list() == ROWS[5]


@pytest.mark.parametrize("kind", WRITERS)
def test_attrs_are_stored_where_awkward_has_them(path, kind):
    write, read = WRITERS[kind]
    write(sr.Array(ROWS, attrs=ATTRS | {"@open": object()}), path)
    assert getattr(sr, read)(path, columns="pt").attrs == ATTRS
    assert getattr(sr, read)(path, attrs={"source": 1}).attrs == ATTRS | {"source": 1}
    stored = pq.read_table(path) if kind == "parquet" else pa.ipc.open_file(path).read_all()
    assert ak.from_arrow(stored).attrs == ATTRS


def test_attrs_that_awkward_and_pandas_stored_are_read(path):
    ak.to_parquet(ak.Array([1], attrs=ATTRS), path)
    assert sr.from_parquet(path).attrs == ATTRS
    for stored, expected in [('{"a": 1}', {"a": 1}), ("[1]", {}), (b"\xff{", {})]:
        assert sr.from_arrow(pa.table({"n": [1]}, metadata={"PANDAS_ATTRS": stored})).attrs == expected


@pytest.mark.parametrize(
    "rows", [ROWS[:4], [ROWS[1], None], [[1.5, None], None], ["a", None], [None], [1, "a", None], []]
)
@pytest.mark.parametrize("convert", ["to_arrow", "to_arrow_table"])
def test_attrs_pass_through_arrow(convert, rows):
    ours = pickle.loads(pickle.dumps(getattr(sr, convert)(sr.Array(rows, attrs=ATTRS))))
    for result in (sr.from_arrow(ours), sr.from_arrow(getattr(ak, convert)(ak.Array(rows, attrs=ATTRS)))):
        assert (result.attrs, result.to_list()) == (ATTRS, rows)
    theirs = ak.from_arrow(ours)
    assert (theirs.attrs, theirs.to_list()) == (ATTRS, rows)


def test_an_arrow_array_keeps_attrs_without_awkward(monkeypatch):
    monkeypatch.setitem(sys.modules, "awkward", None)
    array = sr.to_arrow(sr.Array([[1], None], attrs=ATTRS))
    result = sr.from_arrow(pickle.loads(pickle.dumps(array)))
    assert (result.attrs, result.to_list(), array.to_pylist()) == (ATTRS, [[1], None], [[1], None])


def test_attrs_that_json_cannot_hold_are_refused(path):
    with pytest.raises(TypeError, match='unless their key starts with "@"'):
        sr.to_parquet(sr.Array([1], attrs={"open": object()}), path)
    assert not path.exists()
