"""The row groups that to_parquet encodes side by side, and their choice of a dictionary."""

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import serrate as sr
from conftest import run_python

ROWS = 200_000


def dictionaries(path, column=0):
    footer = pq.read_metadata(path)
    return [footer.row_group(k).column(column).has_dictionary_page for k in range(footer.num_row_groups)]


def column_of(kind):
    random = np.random.default_rng(1)
    return {
        "floats": lambda: random.normal(size=ROWS),
        "floats with a sentinel": lambda: np.where(random.random(ROWS) < 0.1, -999, random.normal(size=ROWS)),
        "counter": lambda: np.arange(ROWS),
        "names": lambda: pa.array(random.integers(0, 2**50, ROWS)).cast(pa.string()),
        "flags": lambda: random.integers(0, 3, ROWS),
        "rounded": lambda: random.exponential(30, ROWS).round(2),
        "a long period": lambda: np.tile(random.normal(size=ROWS // 4), 4),
        "short runs": lambda: np.repeat(random.normal(size=ROWS // 4), 4),
        "mostly missing": lambda: pa.array(random.integers(0, 999, ROWS), mask=random.random(ROWS) < 0.9),
    }[kind]()


@pytest.mark.parametrize("kind", ["floats", "floats with a sentinel", "counter", "names"])
@pytest.mark.parametrize("compression", ["zstd", "snappy", None])
def test_values_that_hardly_repeat_have_no_dictionary_and_are_smaller(tmp_path, kind, compression):
    table = pa.table({"v": column_of(kind)})
    sr.to_parquet(sr.from_arrow(table), tmp_path / "ours", compression=compression)
    pq.write_table(table, tmp_path / "theirs", compression=compression)
    assert dictionaries(tmp_path / "ours") == [False]
    assert (tmp_path / "ours").stat().st_size < (tmp_path / "theirs").stat().st_size
    assert pq.read_table(tmp_path / "ours")["v"].to_pylist() == table["v"].to_pylist()


@pytest.mark.parametrize("kind", ["flags", "rounded", "a long period", "short runs", "mostly missing"])
def test_values_that_repeat_have_a_dictionary(tmp_path, kind):
    sr.to_parquet(sr.from_arrow(pa.table({"v": column_of(kind)})), tmp_path / "ours")
    assert dictionaries(tmp_path / "ours") == [True]


def test_each_leaf_of_each_group_is_judged_by_its_own_items(tmp_path):
    varied, flags = column_of("floats"), column_of("flags").astype(float)
    items = sr.zip({"a": np.concatenate([varied, flags]), "b": np.concatenate([flags, varied])})
    sr.to_parquet(sr.unflatten(items, np.full(ROWS // 2, 4)), tmp_path / "ours", row_group_size=ROWS // 4)
    assert [dictionaries(tmp_path / "ours", leaf) for leaf in (0, 1)] == [[False, True], [True, False]]


def test_any_number_of_threads_writes_the_same_file_and_others_read_it(tmp_path):
    script = """
        import sys, numpy as np, serrate as sr
        n = np.arange(100_000)
        sr.to_parquet(sr.zip({"n": n, "r": n % 7}), sys.argv[1], row_group_size=9_000)
    """
    for threads in "1", "5":
        run_python(script, tmp_path / threads, env={"SERRATE_THREADS": threads})
    assert (tmp_path / "1").read_bytes() == (tmp_path / "5").read_bytes()
    path = str(tmp_path / "5")
    expected = {"n": list(range(100_000)), "r": [n % 7 for n in range(100_000)]}
    assert pq.read_table(path, page_checksum_verification=True).to_pydict() == expected
    assert pl.read_parquet(path).to_dict(as_series=False) == expected
    assert duckdb.read_parquet(path).filter("n between 45000 and 45001").fetchall() == [(45000, 4), (45001, 5)]
