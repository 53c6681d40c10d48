"""The module under a cap on its memory."""

import json
import os
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import serrate as sr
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
    lambda: sr.materialize(sr.argsort(x[: count // 2] + 1)),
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


def test_running_out_of_memory_is_an_error_that_leaves_arrays_usable():
    messages = run_python(CAP + TOO_LARGE, env=ENVIRONMENT).stdout.splitlines()
    assert len(messages) == 8
    # Python's own MemoryError has no message.
    assert all("out of host memory" in message for message in messages if message), messages
    # The first two are buffers, whose size is named.
    assert "allocating 160.0 MB" in messages[0]
    assert re.search(r"\d (bytes|MB)", messages[1]), messages[1]


def test_the_memory_setting_limits_a_backends_buffers(backend):
    x = sr.Array(np.ones(100_000), backend=f"{backend}:memory=3MB")
    assert sr.backend(x) == f"{backend}:memory=3MB"
    pairs = x[:1000, None] * x[None, :1000]
    with pytest.raises(MemoryError, match=r"allocating 8\.0 MB: its memory limit is 3\.0 MB"):
        sr.materialize(pairs)
    assert sr.sum(sr.materialize(pairs[:100])) == sr.sum(x) == 100_000


def test_no_room_for_a_plugin_names_its_size():
    code = """
    import resource
    import serrate as sr

    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 20), -1))
    try:
        sr.Array([1, 2])
    except MemoryError as error:
        print(error)
    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    print(sr.sum([1, 2]))
    """
    output = run_python(code, env=ENVIRONMENT).stdout
    assert re.search(r'backend "cpu": out of host memory, asking for about \d+ bytes.*shared object\)\n3\n', output)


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
    except MemoryError:
        pass
cap(1 << 40)
print(*(work() for work in works))
"""
    done = run_python(CAP + code, tmp_path / "a.parquet", spare, env=ENVIRONMENT | {"SERRATE_THREADS": threads})
    assert done.stdout == "10000000.0 399999.0\n"


@pytest.mark.parametrize("more", [0, 4096])
def test_room_for_a_threads_stack_alone_does_not_end_a_stream(tmp_path, more):
    pq.write_table(pa.table({"a": np.arange(9)}), tmp_path / "a.parquet", row_group_size=3)
    code = """
import sys
import serrate as sr

x = sr.from_parquet(sys.argv[1])
sr.sum(x.a)
cap(resource.getrlimit(resource.RLIMIT_STACK)[0] + int(sys.argv[2]))
print(sr.stream("x.a", x=sys.argv[1], part_rows=3).to_list())
"""
    done = run_python(CAP + code, tmp_path / "a.parquet", more, env=ENVIRONMENT | {"SERRATE_THREADS": "1"})
    assert done.stdout == f"{list(range(9))}\n"


@pytest.mark.parametrize(("stacks", "spare"), [({}, 20), ({"OMP_STACKSIZE": "64 M"}, 300)])
def test_no_room_for_openmps_threads_is_an_error_on_each_calling_thread(stacks, spare):
    if not any(b.name == "kokkos" and "OpenMP" in b.detail for b in sr.backends()):
        pytest.skip("kokkos does not run on OpenMP")
    code = """
import ctypes, sys, threading, time
import numpy as np
import serrate as sr

def work():
    for spare in (int(sys.argv[1]) << 20, 1 << 40):
        cap(spare)
        try:
            print(sr.sum(sr.Array(values, backend="kokkos") + 1))
        except MemoryError as error:
            print(error)

values = np.ones(10**5)
def work_after_other_code_shrinks_the_team():
    work()
    nothing = ctypes.cast(ctypes.CDLL(None).getpid, ctypes.c_void_p)
    ctypes.CDLL("libgomp.so.1").GOMP_parallel(nothing, None, 2, 0)
    time.sleep(0.3)
    work()

for target in (work, work_after_other_code_shrinks_the_team):
    thread = threading.Thread(target=target)
    thread.start()
    thread.join()
    time.sleep(0.3)
# The main thread has no team, and exits without room for one.
cap(1 << 20)
"""
    lines = run_python(CAP + code, spare, env=ENVIRONMENT | {"OMP_NUM_THREADS": "16"} | stacks).stdout.splitlines()
    assert lines[1::2] == ["200000.0"] * 3
    for line in lines[::2]:
        assert re.search(r"no room for 16 OpenMP threads, asking for \d+ bytes", line), line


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
