"""serrate query --stream on files, folders and globs."""

import json
import os
import pty
import re
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
from conftest import ROOT

IN_PARTS = ("--stream", "--part-rows", "7")
ROWS = [{"id": row, "hits": [row + 0.5] * (row % 4) if row % 9 else None} for row in range(100)]
TABLE = pa.Table.from_pylist(ROWS)
HISTOGRAM = "histogram(x.hits, bins=10, range=(0, 90), weights=1 / (x.id + 1))"


@pytest.fixture
def folder(tmp_path):
    """The rows in files of both formats, one of them empty, among files that are not data."""
    folder = tmp_path / "données [1]"
    for name in ("a", "b/deeper", "_temporary"):
        (folder / name).mkdir(parents=True)
    pq.write_table(TABLE[:41], folder / "a/0.parquet", row_group_size=5)
    pq.write_table(TABLE[:0], folder / "a/1.parquet")
    feather.write_feather(TABLE[41:99], folder / "b/2.arrow", chunksize=3)
    pq.write_table(TABLE[99:], folder / "b/deeper/3.PARQUET")
    for name in ("_SUCCESS", "_temporary/0.parquet", "a/.0.parquet", "README", "metadata.json"):
        (folder / name).write_text("not data")
    return folder


@pytest.mark.parametrize("query", ["x", "x[x.id % 3 == 1].hits", "x[x.id < 0]", HISTOGRAM, f"x.id, {HISTOGRAM}, 1"])
def test_a_folder_gives_the_result_of_one_file(serrate, backends, folder, tmp_path, query):
    pq.write_table(TABLE, tmp_path / "whole.parquet")
    for flags in (["--digest"], ["--format", "json"], []):
        expected = serrate.query(query, *flags, x=tmp_path / "whole.parquet")
        assert serrate.query(query, *flags, x=folder) == expected
        for backend in backends:
            assert serrate.query(query, *flags, *IN_PARTS, "--backend", backend, x=folder) == expected


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "json", "jsonl"])
@pytest.mark.parametrize("least", [50, 1000])
def test_rows_are_written_in_order(serrate, folder, tmp_path, suffix, least):
    path = tmp_path / f"out.{suffix}"
    assert serrate.query(f"x[x.id >= {least}]", *IN_PARTS, "--output", path, x=folder) == ""
    read = {
        "parquet": lambda: pq.read_table(path).to_pylist(),
        "arrow": lambda: feather.read_table(path).to_pylist(),
        "json": lambda: json.loads(path.read_text()),
        "jsonl": lambda: [json.loads(line) for line in path.read_text().splitlines()],
    }
    assert read[suffix]() == ROWS[least:]


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
@pytest.mark.parametrize("query", ["x[x.id > 3]", "x.mask[x.id != 0]", "x.mask[x.id != 90]"])
def test_optional_rows_keep_their_type_wherever_the_first_missing_one_is(serrate, folder, tmp_path, suffix, query):
    path = tmp_path / f"out.{suffix}"
    for flags in ([], IN_PARTS):
        serrate.query(query, *flags, "--output", path, x=folder)
        assert serrate.query("x", "--digest", x=path) == serrate.query(query, "--digest", x=folder)
        columns = (pq.read_table if suffix == "parquet" else feather.read_table)(path).column_names
        assert columns == ["id", "hits"]


def test_a_glob_takes_its_matches_in_order(serrate, folder, tmp_path):
    assert serrate.value("x.id", "--stream", x=f"{tmp_path}/d*/[ab]/[0-2].*") == list(range(99))
    assert serrate.value("x.id", "--stream", x=f"{tmp_path}/d*/a/1.*") == []
    for path, reason in [
        ("*.none", "no file matches"),
        ("**/0.parquet", "name the folder"),
        ("empty", "has no Parquet"),
    ]:
        (tmp_path / "empty").mkdir(exist_ok=True)
        assert reason in serrate.error("query", "-e", "x", f"x={tmp_path}/{path}", "--stream")


def test_parts_are_whole_row_groups_and_only_needed_columns_are_read(serrate, folder):
    done = serrate.run("query", "-e", "x.id", f"x={folder}", *IN_PARTS, "--explain")
    report = dict(line.split(maxsplit=1) for line in done.stderr.partition("\n\n")[0].splitlines())
    # 41 rows in pairs of groups of 5, 58 in threes of batches of 3, and the last row.
    assert report["parts"] == f"{5 + 7 + 1}, with 100 rows from 4 files"
    assert report["columns"].startswith("x.id (")


def test_other_inputs_are_seen_whole(serrate, folder, tmp_path):
    (tmp_path / "wanted.json").write_text("[99, 3, 50]")
    assert serrate.value("x.id[isin(x.id, wanted)]", *IN_PARTS, x=folder, wanted=tmp_path / "wanted.json") == [
        3,
        50,
        99,
    ]


def test_files_of_different_types_are_widened_as_if_joined(serrate, tmp_path):
    for name, text in enumerate(['{"v": []}', '{"v": [[1, 2]]}\n{"v": null}', '{"v": [[0.5], []]}\n{"v": []}']):
        (tmp_path / f"{name}.json").write_text(text)
    for flags in ([], ["--stream"]):
        assert serrate.query("sum(x.v, axis=-1)", "--format", "json", *flags, x=tmp_path) == (
            "[[], [3.0], null, [0.5, 0.0], []]\n"
        )
    assert "one value, not rows" in serrate.error("query", "-e", "x", f"x={tmp_path}/0.json", "--stream")
    assert serrate.output("query", "-e", "x * 2", "x=-", "--stream", "--format", "json", input="1\n2\n") == "[2, 4]\n"


def test_json_files_with_absent_keys_give_what_one_file_does(serrate, tmp_path):
    shards = [
        '{"a": 1, "hits": [{"x": 1}]}\n{"a": 2, "hits": []}\n',
        '{"hits": [{"y": "s", "x": 0.5}, null], "b": {"c": true}}\n',
        '{"a": 3, "b": {}}\n{}\n',
        '{"a": "s"}\n{"a": [1], "hits": [2]}\n',
    ]
    (folder := tmp_path / "shards").mkdir()
    for number, text in enumerate(shards):
        (folder / f"{number}.jsonl").write_text(text)
    (whole := tmp_path / "whole.jsonl").write_text("".join(shards))
    for flags in ([], ["--stream"]):
        assert serrate.query("x", "--digest", *flags, x=folder) == serrate.query("x", "--digest", x=whole)
        assert serrate.value("x.b.c", *flags, x=folder) == [None, None, True] + [None] * 4


@pytest.mark.parametrize("flags", [[], ["--stream"]])
def test_json_files_keep_integers_from_2_to_the_63_exact(serrate, tmp_path, flags):
    rows = [{"id": 2**53 + 1, "ids": [None, 3], "x": 2**63}, {"id": 2**64 - 1, "ids": [2**63 + 1], "x": 0.5}]
    for number, row in enumerate(rows):
        (tmp_path / f"{number}.jsonl").write_text(json.dumps(row))
    assert serrate.value("x", *flags, x=tmp_path) == rows
    assert serrate.query("x", *flags, x=tmp_path).endswith("{id: uint64, ids: var * ?uint64, x: float64}\n")
    (tmp_path / "2.jsonl").write_text('{"id": -1}')
    assert "no integer dtype holds both" in serrate.error("query", "-e", "x.id", f"x={tmp_path}", *flags)


def test_a_union_of_two_kinds_of_number_keeps_its_type_across_parts_and_files(serrate, tmp_path):
    tags = pa.array([0, 1, 0, 1], pa.int8())
    column = pa.UnionArray.from_sparse(tags, [pa.array([2**53 + 1] * 4), pa.array([0.5] * 4)])
    for name in "ab":
        feather.write_feather(pa.table({"u": column}), tmp_path / f"{name}.arrow", chunksize=2)
    for flags in ([], ["--stream"], ["--stream", "--part-rows", "1"]):
        assert serrate.value("x.u, 0", *flags, x=tmp_path)[0] == [2**53 + 1, 0.5] * 4
        assert serrate.query("x.u", *flags, x=tmp_path).endswith("type: 8 * union[?int64, ?float64]\n")


def test_files_with_different_columns_share_the_ones_that_they_have(serrate, tmp_path):
    pq.write_table(TABLE[:50], tmp_path / "0.parquet")
    pq.write_table(TABLE[50:].append_column("extra", [[True] * 50]), tmp_path / "1.parquet")
    for flags in ([], ["--stream"]):
        assert serrate.value("x.hits", *flags, x=tmp_path) == [row["hits"] for row in ROWS]


@pytest.mark.parametrize("query", ["sort(x.id)", "sum(x.hits)", "x[10:20]", "histogram(x.id)"])
def test_a_query_that_cannot_be_split_is_refused_before_anything_is_written(serrate, folder, tmp_path, query):
    message = serrate.error("query", "-e", query, f"x={folder}", "--stream", "--output", tmp_path / "out.json")
    assert re.match(r"-e:1:\d+: cannot stream: ", message)
    assert [path.name for path in tmp_path.iterdir()] == [folder.name]


def test_an_error_in_a_late_part_names_it_and_leaves_the_old_file(serrate, folder, tmp_path):
    (out := tmp_path / "out.parquet").write_text("old")
    message = serrate.error("query", "-e", "x.hits[x.id == 64][:, 0]", f"x={folder}", *IN_PARTS, "--output", out)
    assert message.startswith(f"in the part of {folder}/b/2.arrow that begins at row 18: -e:1:")
    assert out.read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {folder.name, out.name}


def test_only_a_terminal_gets_a_progress_bar(serrate, folder):
    command = [serrate.prefix / "bin/serrate", "query", "-e", "x.id", f"x={folder}", *IN_PARTS, "--digest"]
    ours, theirs = pty.openpty()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    shown = os.read(ours, 1 << 16).decode()
    assert re.search(r"░+ +0% +0 of 100 rows", shown)
    assert re.search(r"█+100% +100 of 100 rows +[\d.]+\w? rows/s +0:00 left\r\x1b\[K$", shown)
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""


def test_the_nine_queries_and_both_jobs_stream(serrate, backends, test_data, tmp_path):
    events = test_data / "events/mixed.parquet"
    pq.write_table(pq.read_table(events), tmp_path / "events.parquet", row_group_size=150)
    for query in (ROOT / "docs/examples/queries").iterdir():
        expected = serrate.query(query.read_text(), "--digest", events=events)
        for backend in backends:
            flags = ("--digest", *IN_PARTS, "--backend", backend)
            assert serrate.query(query.read_text(), *flags, events=tmp_path / "events.parquet") == expected
    for job, name in [("paths", "features"), ("tokens", "batch")]:
        text, whole = (test_data / f"jobs/{job}.query").read_text(), test_data / f"jobs/{name}.jsonl"
        lines = whole.read_text().splitlines(keepends=True)
        for number, first in enumerate(range(0, len(lines), 40)):
            (tmp_path / f"{name}-{number:02}.jsonl").write_text("".join(lines[first : first + 40]))
        parts = {name: tmp_path / f"{name}-*"}
        assert serrate.query(text, "--digest", "--stream", **parts) == serrate.query(text, "--digest", **{name: whole})


def run_capped(serrate, cap, *arguments, threads="2"):
    """The exit status and the output of a run that may allocate only `cap` bytes, thread stacks included."""
    command = ["sh", "-c", f'ulimit -d {cap // 1024} && exec "$@"', "sh", serrate.prefix / "bin/serrate", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"SERRATE_THREADS": threads})
    return done.returncode, done.stdout + done.stderr


def test_ten_times_a_memory_cap_streams_under_it(serrate, tmp_path):
    cap, rows = 256 << 20, 1 << 20
    random = np.random.default_rng(0)
    offsets = np.concatenate([[0], np.cumsum(random.poisson(8, rows))])
    values = random.uniform(0, 100, offsets[-1])
    one = tmp_path / "one.parquet"
    table = pa.table({"pt": pa.LargeListArray.from_arrays(offsets, values)})
    pq.write_table(table, one, row_group_size=1 << 16, compression="none", use_dictionary=False)
    # Links take no room on the disk, and are read like any other file.
    copies = 10 * cap // one.stat().st_size + 1
    (tmp_path / "all").mkdir()
    for number in range(copies):
        os.link(one, tmp_path / f"all/{number}.parquet")
    query = "histogram(x.pt[x.pt > 20], bins=10, range=(0, 100))"
    counts = serrate.value(query, x=one)["counts"]
    assert counts == np.histogram(values[values > 20], 10, (0, 100))[0].tolist()

    arguments = ["query", "-e", query, f"x={tmp_path}/all", "--format", "json", "--backend", "cpu"]
    status, output = run_capped(serrate, cap, *arguments, "--stream")
    assert status == 0, output
    assert json.loads(output)["counts"] == [count * copies for count in counts]
    status, output = run_capped(serrate, cap, *arguments)
    assert status == 1
    assert re.search(r"(?i)(out of (host )?memory|allocating).*\d", output), output

    written = ["query", "-e", "max(x.pt, axis=1)", f"x={tmp_path}/all", "--stream", "--backend", "cpu"]
    assert run_capped(serrate, cap, *written, "--output", tmp_path / "out.arrow") == (0, "")
    assert feather.read_table(tmp_path / "out.arrow", memory_map=True).num_rows == rows * copies
    (tmp_path / "out.arrow").unlink()


@pytest.mark.parametrize("threads", ["2", "64"])
def test_long_rows_stream_into_parquet_and_back_under_a_cap(serrate, tmp_path, threads):
    cap, values = 256 << 20, np.random.default_rng(0).random(4_000_000)
    table = pa.table({"w": pa.LargeListArray.from_arrays(np.arange(0, len(values) + 1, 1000), values)})
    (folder := tmp_path / "all").mkdir()
    pq.write_table(table, folder / "0.parquet", row_group_size=500, compression="none", use_dictionary=False)
    for number in range(1, 12):
        os.link(folder / "0.parquet", folder / f"{number}.parquet")
    out, command = tmp_path / "out.parquet", ["query", "--stream", "--backend", "cpu", "-e"]
    assert run_capped(serrate, cap, *command, "x", f"x={folder}", "--output", out, threads=threads) == (0, "")
    query = "histogram(x.w, bins=2, range=(0, 1))"
    status, output = run_capped(serrate, cap, *command, query, f"x={out}", "--format", "json", threads=threads)
    assert status == 0, output
    assert json.loads(output)["counts"] == (12 * np.histogram(values, 2, (0, 1))[0]).tolist()
    out.unlink()


@pytest.mark.parametrize("megabytes", range(36, 80, 8))
def test_running_out_of_memory_while_writing_parquet_is_no_crash(serrate, tmp_path, megabytes):
    pq.write_table(pa.table({"a": (values := np.random.default_rng(0).random(10**6))}), tmp_path / "a.parquet")
    out = tmp_path / "out.parquet"
    status, output = run_capped(serrate, megabytes << 20, "query", "-e", "x", f"x={tmp_path}/a.parquet", "-o", out)
    if status == 0:
        assert np.array_equal(pq.read_table(out)["a"], values)
    else:
        assert (status, out.exists(), "memory" in output) == (1, False, True), output
