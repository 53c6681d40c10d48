"""The module under a cap on its memory."""

import json
import os
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import run_python

# Allows the process that many more bytes than it has, thread stacks included.
CAP = """
import resource

def cap(spare):
    used = int(open("/proc/self/status").read().split("VmData:")[1].split()[0]) * 1024
    resource.setrlimit(resource.RLIMIT_DATA, (used + spare, resource.RLIM_INFINITY))
"""
ENVIRONMENT = {"SERRATE_THREADS": "2", "SERRATE_BACKEND": "cpu", "OPENBLAS_NUM_THREADS": "1"}

TOO_LARGE = """
import numpy as np
import serrate as sr

count = 20_000_000
x, items = sr.Array(np.ones(count)), [1.5] * count
assert sr.sum(x) == count
text = "[" + "1.5," * count + "1]"
shorter = b"[" + b"[]," * (count // 2) + b"[]]"
cap(100 << 20)
for work in (
    lambda: sr.materialize(x + 1),
    lambda: sr.materialize(sr.sort(x[: count // 4])),
    lambda: sr.Array(items),
    lambda: sr.from_json(text),
    lambda: sr.from_json(shorter),
    lambda: sr.to_json(x),
    lambda: x.to_list(),
    lambda: sr.histogram(x, bins=2**26, range=(0, 1)),
):
    try:
        work()
    except MemoryError as error:
        print(error)
    assert sr.sum(x) == count
"""

STREAM = """
import json, sys
import serrate as sr

query, folder = "histogram(x.pt[x.pt > 20], bins=10, range=(0, 100))", sys.argv[1]
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[2]), resource.RLIM_INFINITY))
print(json.dumps(sr.stream(query, x=folder).counts.tolist()))
"""


def test_running_out_of_memory_names_the_size_and_leaves_arrays_usable():
    messages = run_python(CAP + TOO_LARGE, env=ENVIRONMENT).stdout.splitlines()
    assert len(messages) == 8
    for message in messages:
        assert "out of host memory" in message
        assert re.search(r"\d (bytes|MB)", message), message


@pytest.mark.parametrize("spare", [1, 5, 24, 120])
@pytest.mark.parametrize("threads", ["2", "16"])
def test_no_room_for_threads_is_at_worst_an_error(tmp_path, threads, spare):
    pq.write_table(pa.table({"a": np.arange(4e5)}), tmp_path / "a.parquet", row_group_size=10**5)
    code = """
import sys
import numpy as np
import serrate as sr

x, y = sr.Array(np.arange(1e7)), sr.from_parquet(sys.argv[1])
sr.sum(x[:2])
works = [lambda: sr.max(x + 1), lambda: sr.max(y.a)]
cap(int(sys.argv[2]) << 20)
for work in works:
    try:
        work()
    except MemoryError as error:
        assert any(letter.isdigit() for letter in str(error).split('"')[-1]), error
cap(1 << 40)
print(*(work() for work in works))
"""
    done = run_python(CAP + code, tmp_path / "a.parquet", spare, env=ENVIRONMENT | {"SERRATE_THREADS": threads})
    assert done.stdout == "10000000.0 399999.0\n"


@pytest.mark.parametrize("spare", [20, 80, 90, 97])
def test_no_room_for_pyarrow_is_an_error_and_no_crash(spare):
    code = f"""
    import resource
    import serrate as sr

    x = sr.materialize(sr.Array([1, 2]) + 1)
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + ({spare} << 20), -1))
    try:
        sr.to_arrow(x)
    except MemoryError as error:
        print(error)
    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    print(sr.to_arrow(x).to_pylist())
    """
    assert run_python(code, env=ENVIRONMENT).stdout.endswith("bytes to load Arrow\n[2, 3]\n")


def test_ten_times_a_memory_cap_streams_under_it(tmp_path):
    cap, rows = 320 << 20, 1 << 19
    random = np.random.default_rng(0)
    offsets = np.concatenate([[0], np.cumsum(random.poisson(8, rows))])
    values = random.uniform(0, 100, offsets[-1])
    table = pa.table({"pt": pa.LargeListArray.from_arrays(offsets, values)})
    first = tmp_path / "0.parquet"
    pq.write_table(table, first, row_group_size=1 << 16, compression="none", use_dictionary=False)
    # Links take no room on the disk, and are read like any other file.
    copies = 10 * cap // first.stat().st_size + 1
    for number in range(1, copies):
        os.link(first, tmp_path / f"{number}.parquet")
    counts = json.loads(run_python("import resource" + STREAM, tmp_path, cap, env=ENVIRONMENT).stdout)
    assert counts == (copies * np.histogram(values[values > 20], 10, (0, 100))[0]).tolist()
