"""The cuda plugin's compiled programs: the same bits as its interpreter, and a clean exit while one is compiling."""

import os
import time

import pytest
from conftest import ROOT, run_python

QUERIES = """
    import pathlib, resource, sys
    import numpy as np
    import serrate as sr

    events = sr.from_parquet(sys.argv[1], backend=sys.argv[3])
    events = sr.materialize(sr.to_packed(events[np.random.default_rng(1).integers(len(events), size=70_000)]))
    texts = [path.read_text() for path in sorted(pathlib.Path(sys.argv[2]).glob("*.query"))]
    seen, before = set(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    for _ in range(int(sys.argv[4])):
        seen.add(" ".join(sr.digest(sr.query(text, events=events)) for text in texts))
    print(*seen, resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime > before)
"""

EXIT = """
    import sys, threading, time
    import numpy as np
    import serrate as sr

    def work():
        x = sr.materialize(sr.Array(np.ones(5_000_000), backend="cuda"))
        for function in (sr.sin, sr.tan, sr.arctanh, sr.cbrt) * 5:
            sr.materialize(function(x))

    if sys.argv[1] == "thread":
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    else:
        work()
    time.sleep(float(sys.argv[2]))
"""


ONCE = """
    import sys
    import numpy as np
    import serrate as sr

    x = sr.materialize(sr.Array(np.arange(5_000_000.0), backend=sys.argv[1]))
    print(sr.digest(sr.cbrt(x) * float(sys.argv[2])))
"""


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    monkeypatch.setenv("SERRATE_CUDA_CACHE", "off")


def run_queries(test_data, backend, repeats, policy):
    arguments = test_data / "events" / "mixed.parquet", ROOT / "docs" / "examples" / "queries", backend, repeats
    *digests, ran_compiler = run_python(QUERIES, *arguments, env={"SERRATE_CUDA_COMPILE": policy}).stdout.split()
    return digests, ran_compiler == "True"


@pytest.mark.parametrize(
    ("policy", "repeats", "compiles"), [("never", 20, False), ("", 1, False), ("", 200, True), ("always", 1, True)]
)
def test_the_queries_give_the_same_bits_however_they_run(cuda, test_data, policy, repeats, compiles):
    expected, _ = run_queries(test_data, "cpu", 1, "")
    assert run_queries(test_data, "cuda", repeats, policy) == (expected, compiles)


@pytest.mark.parametrize(("where", "delay"), [("main", 0), ("main", 0.15), ("thread", 0)])
def test_exit_during_a_compilation_is_clean(cuda, where, delay):
    assert run_python(EXIT, where, delay).stderr == ""


def test_a_script_that_runs_once_leaves_its_kernel_for_the_next(cuda, tmp_path):
    def run(factor):
        environment = {"SERRATE_CUDA_CACHE": "", "XDG_CACHE_HOME": str(tmp_path)}
        assert run_python(ONCE, "cuda", factor, env=environment).stdout == run_python(ONCE, "cpu", factor).stdout

    def await_entry(size):
        deadline = time.monotonic() + 60
        while not (found := [file for file in tmp_path.glob("serrate/cuda/[0-9a-f]*-*") if is_entry(file, size)]):
            assert time.monotonic() < deadline, "no kernel was stored"
            time.sleep(0.1)
        (entry,) = found
        return entry

    def is_entry(file, size):
        return not file.name.startswith("draft") and file.stat().st_size > size

    run(3)
    entry = await_entry(0)
    os.utime(entry, (0, 0))
    before = entry.stat()
    run(5)
    assert (entry.stat().st_ino, entry.stat().st_mtime > 0) == (before.st_ino, True), "the kernel was not used"
    os.truncate(entry, before.st_size // 2)
    run(7)
    assert await_entry(before.st_size // 2).stat().st_size == before.st_size


def test_a_cache_that_cannot_be_written_costs_only_time(cuda):
    done = run_python(ONCE, "cuda", 3, env={"SERRATE_CUDA_CACHE": "/proc/no/such/folder"})
    assert (done.stdout, done.stderr) == (run_python(ONCE, "cpu", 3).stdout, "")


def test_an_unknown_policy_is_an_error(cuda):
    code = "import serrate as sr; sr.Array([1], backend='cuda')"
    done = run_python(code, status=1, env={"SERRATE_CUDA_COMPILE": "often"})
    assert 'SERRATE_CUDA_COMPILE is "often", which is not never, hot or always' in done.stderr
