"""Ctrl-C during a single call that takes seconds: a codec or parser on one value of 400 MB, or a slow disk."""

import os
import signal
import subprocess
import sys
import time

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
from conftest import require_nameless_files, run_python

PRELUDE = """
import os, signal, sys, threading, time
from pathlib import Path
import numpy as np
import serrate as sr

signal.signal(signal.SIGINT, signal.default_int_handler)
folder, output = map(Path, sys.argv[1:])

def delay_of_ctrl_c(work, seconds):
    pressed = time.monotonic() + seconds
    threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        while True:
            work()
    except KeyboardInterrupt:
        return time.monotonic() - pressed
"""
SIZE = 400_000_000
LOAD = "x = sr.materialize(sr.from_feather(folder / 'text.arrow'))"
SPLIT = """.a[0].encode()
x = sr.Array([[x[start + start // 50_000_000 :][:50_000_000] for start in range(0, len(x), 50_000_000)]])"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("giant")
    random = np.random.default_rng(0)
    letters = np.tile(random.integers(97, 123, SIZE // 20, np.uint8), 20)
    text = pa.LargeStringArray.from_buffers(1, pa.py_buffer(np.array([0, SIZE])), pa.py_buffer(letters))
    numbers = pa.LargeListArray.from_arrays([0, SIZE // 8], random.integers(0, 1000, SIZE // 8))
    slowly = {"compression": "gzip", "compression_level": 1, "use_dictionary": False, "write_statistics": False}
    pq.write_table(pa.table({"a": text}), folder / "text.parquet", **slowly)
    pq.write_table(pa.table({"a": numbers}), folder / "numbers.parquet", **slowly)
    repeated = pa.DictionaryArray.from_arrays(np.zeros(200, np.int32), [letters[: SIZE // 40].tobytes()])
    pq.write_table(pa.table({"a": repeated}), folder / "repeated.parquet", store_schema=False)
    # DuckDB does not note the size of the strings.
    rows = duckdb.sql("select ? as a from range(100000)", params=[letters[:30_000].tobytes().decode()])
    rows.write_parquet(str(folder / "duckdb.parquet"))
    feather.write_feather(pa.table({"a": text}), folder / "text.arrow", compression="uncompressed")
    feather.write_feather(pa.table({"a": numbers}), folder / "numbers.arrow", compression="zstd")
    (folder / "text.json").write_bytes(b'[{"a": "' + letters.tobytes() + b'"}]')
    yield folder
    for path in folder.iterdir():
        path.unlink()


@pytest.mark.parametrize(
    ("read", "length"),
    [
        ("sr.from_parquet(folder / 'text.parquet')", SIZE),
        ("sr.from_parquet(folder / 'numbers.parquet')", SIZE // 8),
        ("sr.from_feather(folder / 'numbers.arrow')", SIZE // 8),
        ("sr.from_parquet(folder / 'repeated.parquet')", SIZE // 40),
        ("sr.from_parquet(folder / 'duckdb.parquet')", 30_000),
    ],
    ids=["Arrow's decoder", "our decoder", "IPC", "dictionary", "dictionary of unknown size"],
)
def test_a_read_stops_at_once_and_can_be_repeated(folder, read, length):
    code = f"""
x = {read}
print(delay_of_ctrl_c(lambda: sr.materialize({read}), 0.15), delay_of_ctrl_c(lambda: sr.materialize(x), 0.15))
print(sr.num(sr.materialize(x).a)[0])
"""
    *delays, found = run_python(PRELUDE + code, folder, "").stdout.split()
    assert max(map(float, delays)) < 0.4
    assert int(found) == length


@pytest.mark.parametrize(
    ("prepare", "work"),
    [
        (LOAD, "sr.to_parquet(x, output)"),
        (LOAD + SPLIT, "sr.to_parquet(x, output)"),
        (LOAD, "sr.to_json(x, output)"),
        ("", "sr.from_json(folder / 'text.json')"),
    ],
    ids=["to_parquet", "strings of one row", "to_json", "from_json"],
)
def test_each_stage_of_the_work_stops_within_a_second(folder, tmp_path, prepare, work):
    code = f"""
{prepare}
start = time.monotonic()
{work}
whole = time.monotonic() - start
print(max(delay_of_ctrl_c(lambda: {work}, whole * share) for share in (0.2, 0.45, 0.7)))
output.unlink(missing_ok=True)
"""
    assert float(run_python(PRELUDE + code, folder, tmp_path / "out").stdout) < 0.7


@pytest.mark.parametrize(
    ("prepare", "work"),
    [(LOAD, "sr.to_parquet(x, output)"), ("", "sr.materialize(sr.from_parquet(folder / 'text.parquet'))")],
    ids=["write", "read"],
)
@pytest.mark.parametrize("forks", [False, True])
def test_fork_and_exit_are_clean_while_an_abandoned_call_goes_on(folder, tmp_path, prepare, work, forks):
    (output := tmp_path / "old").write_text("old")
    code = f"""
{prepare}
delay_of_ctrl_c(lambda: {work}, 0.3)
if {forks} and os.fork() != 0:
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
sys.exit(len(sr.from_parquet(folder / "text.parquet")) + 6)
"""
    assert run_python(PRELUDE + code, folder, output, status=7, env={"PYTHONWARNINGS": "ignore"}).stderr == ""
    assert (output.read_text(), list(tmp_path.iterdir())) == ("old", [output])


@pytest.mark.parametrize(("stage", "rows"), [("flushing", 10**7 + 1), ("freeing", 10**7)])
def test_a_slow_disk_does_not_hold_up_ctrl_c(serrate, tmp_path, stage, rows):
    require_nameless_files(tmp_path)
    feather.write_feather(pa.table({"a": np.zeros(10**7 + 1)}), path := tmp_path / "old", compression="uncompressed")
    code = """
try:
    sr.to_feather(sr.Array({"a": np.ones(10**7)}), output)
except KeyboardInterrupt:
    print("stopped", flush=True)
"""
    env = os.environ | {"LD_PRELOAD": str(serrate.prefix / "lib/test/serrate_test_slow_disk.so")}
    with subprocess.Popen([sys.executable, "-c", PRELUDE + code, "", path], env=env, stdout=subprocess.PIPE) as child:
        assert f"{stage}\n".encode() in child.stdout
        child.send_signal(signal.SIGINT)
        pressed = time.monotonic()
        assert b"stopped\n" in child.stdout
        assert time.monotonic() - pressed < 0.7
    # The old file's blocks are freed only once the new one has taken its place.
    assert (child.returncode, len(feather.read_table(path)), list(tmp_path.iterdir())) == (0, rows, [path])
