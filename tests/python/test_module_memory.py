"""The module under a cap on its memory."""

import json
import os
import re

import numpy as np
import pyarrow as pa
import pyarrow.feather as feather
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


def test_what_a_pool_holds_serves_every_other_allocation(tmp_path):
    code = """
import sys
from pathlib import Path
import numpy as np
import serrate as sr

count, path = 6_000_000, Path(sys.argv[1])
x, items, large = sr.Array(np.arange(count) / 3), [1.5] * count, sr.Array(np.zeros(120_000_000))
text = sr.to_json(x)
path.write_text(text)
for work in (
    lambda: sr.to_parquet(x, path.with_suffix(".parquet")),
    lambda: sr.sum(sr.from_parquet(path.with_suffix(".parquet"))),
    lambda: sr.Array(items),
    lambda: sr.Array(np.broadcast_to(1.0, count)),
    lambda: sr.from_json(text),
    lambda: sr.from_json(path),
    lambda: sr.to_json(x),
    lambda: x.to_list(),
    lambda: sr.histogram(x, bins=2**23, range=(0, 1)),
):
    cap(1 << 40)
    sr.materialize(large + 1)
    assert sr.memory_use().pooled > 900e6
    cap(1 << 20)
    work()
    print("done")
"""
    assert run_python(CAP + code, tmp_path / "x.json", env=ENVIRONMENT).stdout == "done\n" * 9


@pytest.mark.parametrize("case", ["brotli", "gzip", "zstd", "lz4", "write"])
def test_a_codec_without_memory_gets_what_the_pool_holds_or_says_so(tmp_path, case):
    table = pa.table({"a": np.arange(3e5) // 7})
    if case == "lz4":
        feather.write_feather(table, tmp_path / "x", compression=case)
    elif case != "write":
        pq.write_table(table, tmp_path / "x", compression=case, use_dictionary=False)
    code = """
import sys
import numpy as np
import serrate as sr

path, case = sys.argv[1:]
x, large = sr.Array(np.arange(3e5) // 7), sr.Array(np.zeros(20_000_000))
read = sr.from_feather if case == "lz4" else sr.from_parquet
# Arrow's own pool then has room, so that the codec is the first to find none.
sr.to_feather(sr.zip({"a": large[:3_000_000]}), path + ".arrow")
assert sr.sum(sr.from_feather(path + ".arrow").a) == 0
for is_pooled in (False, True):
    for spare in range(0, 3 << 20, 1 << 18):
        cap(1 << 40)
        y = x if case == "write" else read(path).a
        sr.materialize(large + 1)
        sr.memory_use(trim=not is_pooled)
        cap(spare)
        try:
            sr.to_parquet(x, path) if case == "write" else sr.materialize(y)
        except MemoryError as error:
            assert not is_pooled, error
            print(error)
"""
    environment = ENVIRONMENT | {"SERRATE_THREADS": "1", "MALLOC_MMAP_THRESHOLD_": "4096", "MALLOC_TOP_PAD_": "0"}
    messages = run_python(CAP + code, tmp_path / "x", case, env=environment).stdout.splitlines()
    sizes = [int(re.search(r"asking for (\d+) bytes$", message)[1]) for message in messages]
    # Each codec's first request is far smaller than the column, and than a block of the reserve.
    assert 10_000 < min(sizes) < 250_000, messages


def test_arrows_own_objects_name_their_size(tmp_path):
    size = 30_000_000
    pq.write_table(pa.table({"a": [1]}), tmp_path / "small")
    with pq.ParquetWriter(tmp_path / "large", pa.schema({"a": pa.int64()})) as writer:
        writer.add_key_value_metadata({"note": "x" * size})
    code = """
import sys
import serrate as sr

sr.from_parquet(sys.argv[1] + "/small")
for spare in range(10, 100, 10):
    cap(spare << 20)
    try:
        sr.from_parquet(sys.argv[1] + "/large")
    except MemoryError as error:
        print(error)
    cap(1 << 40)
print(sr.from_parquet(sys.argv[1] + "/large").fields)
"""
    environment = ENVIRONMENT | {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    *messages, fields = run_python(CAP + code, tmp_path, env=environment).stdout.splitlines()
    assert fields == "['a']"
    assert any(message.endswith(f"asking for {size + 1} bytes") for message in messages), messages
    assert all(re.search(r"\d bytes$|of size \d", message) for message in messages), messages


def test_other_errors_keep_their_cause_on_a_thread_with_no_heap_of_its_own(tmp_path):
    pq.write_table(pa.table({"a": [1]}), tmp_path / "good")
    (tmp_path / "text").write_text("This is not Parquet.")
    code = """
        import resource, sys, threading
        import serrate as sr

        def work():
            for name in ("text", "absent"):
                try:
                    sr.from_parquet(f"{sys.argv[1]}/{name}")
                except OSError as error:
                    print(str(error).split(": ")[-1])
        sr.from_parquet(sys.argv[1] + "/good")
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (60 << 20), -1))
        threading.Thread(target=work).start()
    """
    assert run_python(code, tmp_path, env=ENVIRONMENT).stdout == "it is not a Parquet file\nNo such file or directory\n"


@pytest.mark.parametrize("starts_full", [False, True])
def test_a_threads_first_error_can_be_that_the_heap_is_full(starts_full):
    code = """
import sys, threading
import numpy as np
import serrate as sr

x = sr.Array({"a": np.arange(200_000) / 3, "b": np.arange(200_000)})
def work(spare):
    hog, count = [None] * 10**6, 0
    cap(spare << 20)
    for size in (1 << 16, 1 << 12, 600) if sys.argv[1] == "True" else ():
        try:
            while True:
                hog[count] = bytes(size)
                count += 1
        except MemoryError:
            pass
    try:
        x.to_list()
    except MemoryError:
        del hog
        print("refused")
for spare in (1, 50, 60):
    thread = threading.Thread(target=work, args=[spare])
    thread.start()
    thread.join()
    cap(1 << 40)
print(len(x.to_list()))
"""
    assert run_python(CAP + code, starts_full, env=ENVIRONMENT).stdout == "refused\n" * 3 + "200000\n"


def test_the_last_few_bytes_of_the_heap_run_out_with_a_size_too(tmp_path):
    (folder := tmp_path / "events").mkdir()
    pq.write_table(pa.table({"a": [1, 2]}), folder / "a.parquet")
    feather.write_feather(pa.table({"a": [1, 2]}), tmp_path / "a.arrow")
    (tmp_path / "a.json").write_text('[{"a": 1}, {"a": 2}]')
    code = """
import ctypes, os, sys
from pathlib import Path
import serrate as sr

libc = ctypes.CDLL(None)
libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
os.chdir(sys.argv[1])
for read, path in [
    (sr.from_parquet, "events/a.parquet"),
    (sr.from_parquet, "events"),
    (sr.from_parquet, "*/*.parquet"),
    (sr.from_feather, "a.arrow"),
    (sr.from_json, Path("a.json")),
]:
    read(path)
    for spare in (0, 1000, 2000, 3000, 5000, 20_000, 50_000, 70_000):
        if os.fork() == 0:
            # Binding a new name can take memory too.
            room, size, outcome, error = libc.malloc(spare), None, None, None
            cap(0)
            for size in (65536, 4096, 512, 64, 16):
                while libc.malloc(size):
                    pass
            libc.free(room)
            try:
                outcome = read(path)
            except Exception as error:
                outcome = error
            resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))
            print(repr(outcome) if isinstance(outcome, Exception) else "read", sr.sum(read(path).a), flush=True)
            os._exit(0)
        assert os.wait()[1] == 0, (path, spare)
"""
    lines = run_python(CAP + code, tmp_path, env=ENVIRONMENT).stdout.splitlines()
    assert len(lines) == 40
    assert not [line for line in lines if not re.fullmatch(r"(read|MemoryError\(.* \d+ bytes.*) 3", line)]
    assert sum(line.startswith("MemoryError") for line in lines) > 20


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
    except MemoryError as error:
        assert any(letter.isdigit() for letter in str(error).split('"')[-1]), error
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
