"""Folders of files as one table: partitions, schemas that drift, and row ranges that read their groups alone."""

import datetime
import json

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import serrate as sr


def write(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


def read(path):
    """The rows, which are the same at once, streamed and one at a time."""
    whole = sr.from_parquet(path)
    streamed = sr.stream("x", x=path)
    assert streamed.type == whole.type
    assert sr.digest(streamed) == sr.digest(whole)
    for row in range(min(len(whole), 4)):
        one = sr.from_parquet(path)[row : row + 1]
        assert one.type.content == whole.type.content
        assert one.to_list() == [whole.to_list()[row]]
    return whole


def type_of(array):
    return str(array.type.content)


# Partitions

ROWS = {"v": [1, 2, 3, 4], "site": ["a/b c+", "é=%41", None, "é=%41"], "year": [2024, 2023, 2024, -1]}


def by_duckdb(table, folder):
    duckdb.from_arrow(table).write_parquet(str(folder), partition_by=["site", "year"])


@pytest.mark.parametrize(
    "save",
    [
        lambda table, folder: pq.write_to_dataset(table, folder, ["site", "year"]),
        lambda table, folder: pl.DataFrame(table).write_parquet(folder, partition_by=["site", "year"]),
        by_duckdb,
    ],
    ids=["pyarrow", "polars", "duckdb"],
)
def test_partitions_are_fields(tmp_path, save):
    save(pa.table(ROWS), tmp_path / "table")
    x = read(tmp_path / "table")
    assert x[sr.argsort(x.v)].to_list() == pa.table(ROWS).to_pylist()


@pytest.mark.parametrize(
    ("names", "values"),
    [
        (["01", "12"], [1, 12]),
        (["1", "x"], ["1", "x"]),
        (["007", "7"], ["007", "7"]),
        (["1.5", "2"], ["1.5", "2"]),
        (["", "1"], ["", "1"]),
        (["1", str(2**63)], ["1", str(2**63)]),
        (["100%", "5%z"], ["100%", "5%z"]),
        (["3", "__HIVE_DEFAULT_PARTITION__"], [3, None]),
    ],
)
def test_a_key_is_an_integer_only_if_all_its_values_are(tmp_path, names, values):
    for name in names:
        write(tmp_path / f"k={name}" / "part.parquet", {"v": [0]})
    assert read(tmp_path).k.to_list() == values


def test_only_folders_below_the_root_are_partitions(tmp_path):
    path = write(tmp_path / "run=7" / "_site=north" / "plain" / "day=3" / "a=b.parquet", {"v": [1]})
    assert read(tmp_path).to_list() == [{"v": 1, "run": 7, "_site": "north", "day": 3}]
    assert read(f"{tmp_path}/run=7/").to_list() == [{"v": 1, "_site": "north", "day": 3}]
    assert read(tmp_path / "run=7" / "_site=north" / "pl*" / "*" / "*.parquet").to_list() == [{"v": 1, "day": 3}]
    assert read(tmp_path / "run=7" / "_site=north" / "plain" / "day=*").to_list() == [{"v": 1, "day": 3}]
    assert read(path).to_list() == [{"v": 1}]


def test_a_column_in_the_file_comes_before_its_folder(tmp_path):
    write(tmp_path / "k=1" / "part.parquet", {"k": [1.0]})
    write(tmp_path / "k=2" / "part.parquet", {"v": [5]})
    write(tmp_path / "loose.parquet", {"v": [6]})
    assert read(tmp_path).to_list() == [{"k": 1, "v": None}, {"k": 2, "v": 5}, {"k": None, "v": 6}]


def test_partitions_apply_to_arrow_and_json_files_and_to_chosen_groups(tmp_path):
    for kind in ("arrow", "json", "parquet"):
        (tmp_path / kind / "k=4").mkdir(parents=True)
    pyarrow.feather.write_feather(pa.table({"v": [1]}), tmp_path / "arrow" / "k=4" / "000000")
    (tmp_path / "json" / "k=4" / "a.jsonl").write_text(json.dumps({"v": 1}))
    write(tmp_path / "parquet" / "k=4" / "a.parquet", {"v": [0, 1], "w": [0, 0]}, row_group_size=1)
    assert sr.from_feather(tmp_path / "arrow").to_list() == [{"v": 1, "k": 4}]
    assert sr.stream("x", x=tmp_path / "json").to_list() == [{"v": 1, "k": 4}]
    assert sr.from_parquet(tmp_path / "parquet", row_groups=[1], columns=["v", "k"]).to_list() == [{"v": 1, "k": 4}]


def test_files_without_an_extension_are_read_and_leftovers_are_not(tmp_path):
    for value, name in enumerate(["000000_0.parquet", "000001_0", "part-2.c000", "x.parquet.bak", ".x.parquet.crc"]):
        write(tmp_path / name, {"v": [value]})
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "README").write_text("Three files.")
    assert read(tmp_path).v.to_list() == [0, 1, 2]


# Schemas that drift


def test_a_column_that_only_later_files_have_is_missing_in_the_earlier(tmp_path):
    write(tmp_path / "a.parquet", {"v": pa.array([1], pa.int32())})
    write(tmp_path / "b.parquet", {"w": [0.5], "v": [2**40]})
    x = read(tmp_path)
    assert type_of(x) == "{v: ?int64, w: ?float64}"
    assert x.to_list() == [{"v": 1, "w": None}, {"v": 2**40, "w": 0.5}]
    assert sr.merge_union_of_records(x).to_list() == x.to_list()


def test_fields_drift_at_any_depth(tmp_path):
    write(tmp_path / "a.parquet", {"hits": [[{"x": 1}, {"x": 2}], None]})
    write(tmp_path / "b.parquet", {"n": [7]})
    write(tmp_path / "c.parquet", {"hits": [[{"x": 3}]]})
    write(tmp_path / "d.parquet", {"hits": [[{"x": 0.5, "tags": ["p"]}]], "n": pa.nulls(1)})
    x = read(tmp_path)
    assert type_of(x) == "{hits: option[var * ?{x: ?float64, tags: option[var * ?string]}], n: ?int64}"
    assert x.hits.tags.to_list() == [[None, None], None, None, [None], [["p"]]]
    assert x.hits.x.to_list() == [[1, 2], None, None, [3], [0.5]]
    assert x.n.to_list() == [None, None, 7, None, None]


def test_a_field_whose_kind_differs_is_a_union_and_the_record_is_not(tmp_path):
    write(tmp_path / "a.parquet", {"id": [1], "v": [1]})
    write(tmp_path / "b.parquet", {"id": ["x"], "v": [2]})
    x = read(tmp_path)
    assert type_of(x) == "{id: union[?int64, ?string], v: ?int64}"
    assert x.id.to_list() == [1, "x"]


def test_there_may_be_more_variants_than_a_union_has_types(tmp_path):
    for file in range(140):
        write(tmp_path / f"{file:03}.parquet", {"v": [file], f"extra{file}": [file]})
    x = sr.from_parquet(tmp_path)
    assert x.v.to_list() == list(range(140))
    assert x.extra135.to_list() == [None] * 135 + [135] + [None] * 4


def test_times_get_the_finer_unit(tmp_path):
    late, early = datetime.datetime(2024, 1, 1), datetime.datetime(2020, 1, 1, microsecond=1)
    write(tmp_path / "a.parquet", {"t": pa.array([late], pa.timestamp("ms"))})
    write(tmp_path / "b.parquet", {"t": pa.array([early], pa.timestamp("us"))})
    assert sr.sort(read(tmp_path).t).to_list() == [early, late]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([2**53 + 1], [0.5]),
        ([-1], pa.array([2**64 - 1], pa.uint64())),
        (pa.array([datetime.datetime(9999, 1, 1)], pa.timestamp("ms")), pa.array([0], pa.timestamp("ns"))),
    ],
)
def test_a_value_that_widening_would_change_is_an_error_when_its_column_is_read(tmp_path, first, second):
    write(tmp_path / "a.parquet", {"bad": first, "good": [1]})
    write(tmp_path / "b.parquet", {"bad": second, "good": [2.5]})
    x = sr.from_parquet(tmp_path)
    assert x.good.to_list() == [1, 2.5]
    for use in (x.bad.to_list, lambda: sr.stream("x.bad", x=tmp_path)):
        with pytest.raises(ValueError, match=r'field "bad" is .* cannot hold'):
            use()


# Reading only some row groups

GROUP = 10


def events(first, count):
    numbers = range(first, first + count)
    return {"n": numbers, "name": [str(n) for n in numbers], "hits": [[{"x": n, "y": 0}] * (n % 3) for n in numbers]}


def spoil(path, keep):
    """Overwrites the pages of all row groups but these."""
    footer, data = pq.read_metadata(path), bytearray(path.read_bytes())
    for group in set(range(footer.num_row_groups)) - set(keep):
        for column in map(footer.row_group(group).column, range(footer.num_columns)):
            start = column.dictionary_page_offset or column.data_page_offset
            data[start : start + column.total_compressed_size] = b"\xff" * column.total_compressed_size
    path.write_bytes(data)


def folder_of_events(folder, keep=None):
    """Three files of four groups, of which only these can be read."""
    for file in range(3):
        path = write(folder / f"file={file}" / "a.parquet", events(file * 4 * GROUP, 4 * GROUP), row_group_size=GROUP)
        spoil(path, range(4) if keep is None else [group - 4 * file for group in keep])
    return sr.from_parquet(folder)


def in_memory():
    return sr.with_field(sr.from_arrow(pa.table(events(0, 12 * GROUP))), np.arange(12 * GROUP) // (4 * GROUP), "file")


@pytest.mark.parametrize(
    ("pick", "groups"),
    [
        (lambda x: x[:5], [0]),
        (lambda x: x[-5:], [11]),
        (lambda x: x[35:52], [3, 4, 5]),
        (lambda x: x[10:110], range(1, 11)),
        (lambda x: x[28:11:-4], [1, 2]),
        (lambda x: x[57], [5]),
        (lambda x: x[[115, 3, None, -6]], [0, 11]),
        (lambda x: x[[39, 0]], [0, 3]),
        (lambda x: x[50:][:5], [5]),
        (lambda x: x[50:][[21]].hits, [7]),
        (lambda x: x[x.file == 1], [4, 5, 6, 7]),
        (lambda x: x[x.file != 1].hits.x, [0, 1, 2, 3, 8, 9, 10, 11]),
        (lambda x: x[x.file == 7], []),
        (lambda x: x.hits.x[20:25], [2]),
        (lambda x: x[20:25, "hits", :1], [2]),
        (lambda x: x[["n", "name"]][20:25], [2]),
        (lambda x: sr.with_field(x, 1.5, "weight")[20:25], [2]),
        (lambda x: sr.without_field(x, ["hits", "y"])[20:25], [2]),
        (lambda x: sr.with_name(x.hits, "Hit")[20:25], [2]),
    ],
)
def test_a_subscript_reads_its_row_groups_alone(tmp_path, pick, groups):
    picked, expected = pick(folder_of_events(tmp_path, groups)), pick(in_memory())
    assert picked.type == expected.type
    assert picked.to_list() == expected.to_list()


def test_a_spoilt_group_that_is_needed_is_an_error(tmp_path):
    with pytest.raises(OSError, match=r"file=0/a\.parquet"):
        folder_of_events(tmp_path, [0])[:11].to_list()


def test_a_column_that_is_loaded_is_not_read_again(tmp_path):
    x = folder_of_events(tmp_path)
    sr.materialize(x)
    for path in tmp_path.glob("*/*"):
        path.unlink()
    assert x[41:43].to_list() == in_memory()[41:43].to_list()


def test_subscripts_that_jump_about_come_to_read_the_files_once(tmp_path):
    x = folder_of_events(tmp_path)
    rows = np.random.default_rng(0).integers(0, len(x), 100).tolist()
    assert [x.n[row] for row in rows] == rows
    for path in tmp_path.glob("*/*"):
        path.unlink()
    assert x.n.to_list() == list(range(len(x)))


# INT96


def write_int96(path, times, **options):
    column = pa.array(times, pa.timestamp("us"))
    return write(
        path, {"t": column, "n": range(len(times))}, use_deprecated_int96_timestamps=True, store_schema=False, **options
    )


def test_a_far_int96_time_in_one_file_puts_the_dataset_in_microseconds(tmp_path):
    times = [datetime.datetime(2020, 1, 1, microsecond=5), datetime.datetime(9999, 12, 31), None]
    for number, time in enumerate(times):
        write_int96(tmp_path / f"{number}.parquet", [time])
    assert read(tmp_path).t.to_list() == times


def test_a_far_int96_time_beyond_the_first_rows_is_an_error_where_it_is_read(tmp_path):
    times = [datetime.datetime(2020, 1, 1)] * 100_000 + [datetime.datetime(9999, 12, 31)]
    x = sr.from_parquet(write_int96(tmp_path / "a.parquet", times, row_group_size=50_000))
    assert x.t[99_999] == np.datetime64("2020-01-01")
    assert x.n[-1] == 100_000
    with pytest.raises(OSError, match="column t has a time outside the years 1677 to 2262"):
        x.t.to_list()


# Empty files, chosen groups and ranges of partitions


def test_an_empty_file_adds_its_fields_and_widens_none(tmp_path):
    write(tmp_path / "0.parquet", {name: pa.array([], pa.float64()) for name in ("extra", "s", "a")})
    write(tmp_path / "1.parquet", {"a": [2**60 + 1], "s": ["x"]})
    write(tmp_path / "2.parquet", {"a": [2], "s": ["y"]})
    x = read(tmp_path)
    assert type_of(x) == "{a: ?int64, s: ?string, extra: ?float64}"
    assert x.to_list() == [{"a": 2**60 + 1, "s": "x", "extra": None}, {"a": 2, "s": "y", "extra": None}]


def test_chosen_row_groups_have_the_type_of_all_files(tmp_path):
    write(tmp_path / "y=1" / "a.parquet", {"a": [1]})
    write(tmp_path / "y=2" / "a.parquet", {"a": [2.5], "b": ["x"]})
    whole = sr.from_parquet(tmp_path)
    for groups in ([], [0], [1], [1, 0]):
        some = sr.from_parquet(tmp_path, row_groups=groups)
        assert type_of(some) == type_of(whole)
        assert some.to_list() == [whole[group].to_list() for group in groups]


def test_a_range_of_dates_is_cut_by_their_text(tmp_path):
    for month in (1, 2, 3):
        write(tmp_path / f"day=2024-0{month}-15" / "a.parquet", {"v": [month]})
    spoil(tmp_path / "day=2024-01-15" / "a.parquet", [])
    x = sr.from_parquet(tmp_path)
    assert x[x.day >= "2024-02-01"].v.to_list() == [2, 3]
