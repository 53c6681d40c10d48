"""Generators, threads, Ctrl-C, fork, exit and memory. What could hang runs in a process with a deadline."""

import os
import signal
import textwrap
import weakref

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import serrate as sr
from conftest import require_nameless_files, run_python

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import serrate as sr

def virtual(generator, length=3):
    form = {"class": "NumpyArray", "primitive": "float64", "form_key": "x"}
    return sr.from_buffers(form, length, {"x-data": generator})

def long_work(items, backend="cpu"):
    x = sr.Array(np.arange(float(items)), backend=backend)
    return sr.histogram(sr.sin(x[:, None] * x[None, : items // 2]), 2, (-1, 1)).counts[0]
"""
exec(PRELUDE, helpers := {})
virtual = helpers["virtual"]


def run(code, *arguments, **options):
    return run_python(PRELUDE + textwrap.dedent(code), *arguments, **options)


def test_a_generators_exception_arrives_unchanged_and_it_can_run_again():
    failure = KeyError("not yet")
    outcomes = [failure, np.arange(3.0)]

    def generate():
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    x = virtual(generate)
    with pytest.raises(KeyError) as caught:
        sr.query("sum(x + 1)", x=x)
    assert caught.value is failure
    assert caught.traceback[-1].name == "generate"
    assert sr.sum(x) == sr.sum(x) == 3


def test_a_generator_is_released_once_it_has_run_or_its_array_is_gone():
    for runs in (True, False):

        def generate():
            return np.arange(3.0)

        x, alive = virtual(generate), weakref.ref(generate)
        del generate
        assert alive() is not None
        x = sr.materialize(x) if runs else None
        assert alive() is None


def test_racing_threads_run_a_generator_once_and_never_deadlock():
    done = run("""
        sys.setswitchinterval(1e-5)
        calls, sums = [], []
        for round in range(200):
            inner = virtual(lambda: calls.append(1) or np.arange(3.0))
            def generate():
                time.sleep(0)
                calls.append(1)
                return sr.to_numpy(inner * 2)
            outer = virtual(generate)
            arrays = [outer + inner, inner + outer, outer * 1.5, inner * 3] * 2
            threads = [threading.Thread(target=lambda x=x: sums.append(sr.sum(x))) for x in arrays]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
        print(len(calls), len(sums), set(map(float, sums)))
    """)
    assert done.stdout == "400 1600 {9.0}\n"


def test_a_generator_that_needs_its_own_buffer_is_an_error():
    done = run("x = virtual(lambda: sr.to_numpy(x)); x.to_list()", status=1)
    assert "ValueError: a generator needs the buffer that it is to supply" in done.stderr


def test_other_threads_run_during_work():
    done = run("""
        # Python will not take the GIL from a thread, so the main one goes on only if the worker lets go of it.
        sys.setswitchinterval(1000)
        threading.Thread(target=long_work, args=(2_000_000, "reference"), daemon=True).start()
        while not sr.memory_use("reference").peak:
            time.sleep(0.01)
        print(sum(time.sleep(0.001) is None for _ in range(50)))
    """)
    assert done.stdout == "50\n"


@pytest.mark.parametrize("prepare", ["", "signal.signal(signal.SIGINT, signal.default_int_handler); time.sleep(0.02)"])
def test_ctrl_c_stops_a_kernel_that_would_outlast_the_deadline(backend, prepare):
    done = run(
        f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = sr.Array([1, 2], backend=sys.argv[1]) + 1
        {prepare}
        try:
            threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
            long_work({20_000_000 if backend == "cuda" else 2_000_000}, sys.argv[1])
        except KeyboardInterrupt:
            print(sr.sum(x))
        """,
        backend,
    )
    assert done.stdout == "5\n"


# Presses Ctrl-C once the process has read or written a megabyte, and prints how many more bytes followed.
PRESS_DURING_IO = """
    signal.signal(signal.SIGINT, signal.default_int_handler)
    def moved(counter):
        return int(open("/proc/self/io").read().split(counter)[1].split()[0])
    def bytes_after_ctrl_c(counter, work):
        start, pressed = moved(counter), []
        def press():
            while moved(counter) < start + 10**6:
                time.sleep(0.002)
            signal.raise_signal(signal.SIGINT)
            pressed.append(moved(counter))
        try:
            (presser := threading.Thread(target=press)).start()
            work(), presser.join()
        except KeyboardInterrupt:
            while not pressed:
                time.sleep(0.002)
            print(moved(counter) - pressed[0])
"""


@pytest.mark.parametrize("shape", [(10**7,), (10**4, 10**3)], ids=["numbers", "long rows"])
def test_ctrl_c_stops_the_writing_of_parquet_within_a_few_pages(tmp_path, shape):
    (path := tmp_path / "old").write_text("old")
    code = f"""
    x = sr.from_regular(sr.Array(np.random.rand(*{shape})), axis=None)
    bytes_after_ctrl_c("wchar:", lambda: sr.to_parquet(x, sys.argv[1]))
    """
    # The whole file has 80 MB.
    assert int(run(PRESS_DURING_IO + code, path).stdout) < 4e6
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_killing_python_leaves_no_part_of_a_file(tmp_path):
    require_nameless_files(tmp_path)
    (path := tmp_path / "old").write_text("old")
    code = """
    x = sr.Array(np.arange(4e6))
    threading.Timer(1, os.kill, (os.getpid(), signal.SIGTERM)).start()
    sr.to_parquet(sr.sum(sr.sin(x[:, None] * x[None, :]), axis=1), sys.argv[1])
    """
    run(code, path, status=-signal.SIGTERM)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize("dtype", ["float32", "int16"], ids=["our decoder", "Arrow's"])
def test_ctrl_c_stops_the_reading_of_a_column_and_spoils_none(tmp_path, dtype):
    # One row group, in a codec that is slow to read.
    block = np.random.default_rng(1).integers(0, 9999, 10**6).astype(dtype)
    values = pa.chunked_array([block] * 15)
    options = {"compression": "gzip", "compression_level": 1, "use_dictionary": False, "row_group_size": len(values)}
    pq.write_table(pa.table({"a": values}), path := tmp_path / "a.parquet", **options)
    code = """
    x = sr.from_parquet(sys.argv[1])
    bytes_after_ctrl_c("rchar:", lambda: sr.max(x.a))
    print(sr.sum(sr.values_astype(x.a, "int64")))
    """
    after, total = map(int, run(PRESS_DURING_IO + code, path).stdout.split())
    assert after < path.stat().st_size / 4
    assert total == 15 * block.sum(dtype=np.int64)


def test_ctrl_c_stops_the_conversion_of_a_long_list():
    done = run("""
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        # Reaching the last item would be a TypeError.
        items = [[[0] * 300] * 300] * 300 + [object()]
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
        try:
            sr.Array(items)
        except KeyboardInterrupt as stop:
            print(stop.__context__, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """)
    cause, peak_kib = done.stdout.split()
    # The numbers alone would take 216 MB.
    assert (cause, int(peak_kib) < 150_000) == ("None", True)


@pytest.mark.parametrize("on_main", [True, False])
def test_a_token_stops_the_calls_in_its_scope_and_no_others(backend, on_main):
    code = f"""
    token, x, outcomes = sr.CancellationToken(), sr.Array([1, 2]) + 1, []
    def doomed():
        with sr.cancellation_scope(token):
            for work in (lambda: long_work({20_000_000 if backend == "cuda" else 2_000_000}, sys.argv[1]), x.to_list):
                try:
                    work()
                except sr.CancelledError:
                    outcomes.append("cancelled")
        outcomes.append(x.to_list())
    def bystander():
        with sr.cancellation_scope(sr.CancellationToken()):
            threading.Timer(0.3, token.cancel).start()
            results = {{float(long_work(300, sys.argv[1]))}}
            while len(outcomes) < 3:
                results.add(float(long_work(300, sys.argv[1])))
        print(len(results), outcomes)
    here, there = (doomed, bystander) if {on_main} else (bystander, doomed)
    threading.Thread(target=there).start()
    here()
    """
    assert run(code, backend).stdout == "1 ['cancelled', 'cancelled', [2, 3]]\n"


def test_ctrl_c_and_exit_stop_the_calls_in_a_tokens_scope_too():
    done = run("""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        token = sr.CancellationToken()
        def work():
            with sr.cancellation_scope(token):
                long_work(2_000_000)
        threading.Thread(target=work, daemon=True).start()
        try:
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            work()
        except KeyboardInterrupt:
            print(token.is_cancelled())
    """)
    assert (done.stdout, done.stderr) == ("False\n", "")


def test_a_handler_that_does_not_raise_lets_all_threads_finish():
    done = run("""
        expected, results, seen = long_work(12_000), [], []
        signal.signal(signal.SIGINT, lambda *_: seen.append(1))
        time.sleep(0.02)
        other = threading.Thread(target=lambda: results.append(long_work(12_000)))
        other.start()
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        results.append(long_work(12_000))
        print(seen)
        other.join()
        print(results == [expected] * 2)
    """)
    assert done.stdout == "[1]\nTrue\n"


def test_a_forked_child_works_after_and_beside_parallel_work(backends, tmp_path):
    done = run(
        """
        path, *backends = sys.argv[1:]
        sr.to_parquet(sr.Array({"a": np.arange(10.0)}), path)
        def answer():
            return [long_work(600, name) for name in ["cpu:threads=4", *backends]], sr.sum(sr.from_parquet(path).a)
        expected = answer()
        def busy():
            while True:
                answer()
        threading.Thread(target=busy, daemon=True).start()
        statuses = set()
        for _ in range(20):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                os._exit(answer() != expected)
            statuses.add(os.waitpid(child, 0)[1])
        print(statuses)
        """,
        tmp_path / "a.parquet",
        *backends,
    )
    assert done.stdout == "{0}\n"


@pytest.fixture
def many_columns(tmp_path):
    values = np.random.default_rng(1).integers(0, 99, 10**6).astype(float)
    options = {"compression": "gzip", "compression_level": 1, "use_dictionary": False, "row_group_size": 70_000}
    pq.write_table(pa.table(dict.fromkeys("abcdefgh", values)), tmp_path / "a.parquet", **options)
    return tmp_path / "a.parquet"


FORKED_SUMS = """
    def total(x):
        return sr.sum(sum(sr.unzip(x)))
    def in_child(x):
        if (child := os.fork()) == 0:
            signal.alarm(20)
            os._exit(int(total(x) != expected))
        return os.waitpid(child, 0)[1]
    expected = total(sr.from_parquet(sys.argv[1]))
"""


def test_a_child_forked_right_after_ctrl_c_reads_the_same_file(many_columns):
    code = """
    signal.signal(signal.SIGINT, signal.default_int_handler)
    statuses = []
    for _ in range(10):
        x = sr.from_parquet(sys.argv[1])
        try:
            threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()
            total(x), time.sleep(60)
        except KeyboardInterrupt:
            statuses.append(in_child(x))
    print(statuses)
    """
    assert run(FORKED_SUMS + code, many_columns, env={"SERRATE_THREADS": "2"}).stdout == f"{[0] * 10}\n"


def test_a_fork_waits_for_another_thread_that_is_decoding(many_columns):
    code = """
    def busy():
        while True:
            total(sr.from_parquet(sys.argv[1]))
    threading.Thread(target=busy, daemon=True).start()
    print([in_child(sr.from_parquet(sys.argv[1])) for _ in range(10) if not time.sleep(0.02)])
    """
    assert run(FORKED_SUMS + code, many_columns, env={"SERRATE_THREADS": "2"}).stdout == f"{[0] * 10}\n"


def test_a_child_forked_during_another_threads_generator_gets_an_error():
    done = run("""
        entered, forked = threading.Event(), threading.Event()
        x = virtual(lambda: (entered.set(), forked.wait(), np.arange(3.0))[-1])
        threading.Thread(target=x.to_list).start()
        entered.wait()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            try:
                x.to_list()
            except RuntimeError as error:
                print(error, flush=True)
            os._exit(0)
        forked.set()
        print(os.waitpid(child, 0)[1], x.to_list())
    """)
    assert 'start it with the "spawn" method\n0 [0.0, 1.0, 2.0]' in done.stdout


def test_exit_is_clean_with_live_arrays_and_busy_daemon_threads(backend):
    done = run(
        """
        import builtins, pyarrow as pa
        x = sr.materialize(sr.Array(np.arange(9.0)) * 2)
        builtins.kept = [x, virtual(lambda: x), pa.array(x), x.__dlpack__(), sr.histogram(x), sr.Array(pa.array([1]))]
        builtins.kept.append(builtins.kept)
        def forever(work):
            while True:
                work()
        slow = lambda: virtual(lambda: time.sleep(0.001) or np.arange(3.0)).to_list()
        for work in (lambda: long_work(3000, sys.argv[1]), lambda: x + 1, slow):
            threading.Thread(target=forever, args=(work,), daemon=True).start()
        time.sleep(0.1)
        """,
        backend,
        env={"SERRATE_BACKEND": backend},
    )
    assert done.stderr == ""


STREAMING_DAEMON = """
    def busy():
        while True:
            sr.stream("histogram(x.a, bins=2, range=(0, 99))", x=sys.argv[1], part_rows=1, progress=progress)
    def fork():
        if (child := os.fork()) == 0:
            signal.alarm(20)
            os._exit(int(sr.sum(sr.from_parquet(sys.argv[1]).b) <= 0))
        return os.waitpid(child, 0)[1]
    progress = max if sys.argv[2] == "listened to" else False
    threading.Thread(target=busy, daemon=True).start()
    time.sleep(0.15)
"""


@pytest.mark.parametrize("progress", ["silent", "listened to"])
def test_exit_is_clean_during_a_daemon_threads_stream(many_columns, progress):
    for _ in range(5):
        assert run(STREAMING_DAEMON, many_columns, progress, env={"SERRATE_THREADS": "8"}).stderr == ""


def test_a_fork_waits_for_another_threads_stream(many_columns):
    assert run(STREAMING_DAEMON + "    print([fork(), fork()])", many_columns, "silent").stdout == "[0, 0]\n"


@pytest.mark.parametrize("room", [0, 3, 9])
def test_a_limit_on_the_number_of_threads_only_slows_the_work(room):
    if os.geteuid() != 0:
        pytest.skip("only root can become a user with no other processes")
    code = f"""
    import resource
    expected = long_work(3000, "cpu:threads=1")
    os.setuid(54321)
    resource.setrlimit(resource.RLIMIT_NPROC, ({room} + 1, {room} + 1))
    print(long_work(3000, "cpu:threads=16") == expected)
    """
    assert run(code, env={"OPENBLAS_NUM_THREADS": "1"}).stdout == "True\n"


def test_a_million_small_operations_leave_memory_flat():
    done = run("""
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        events, index = sr.Array([{"v": [1.0, 2.0]}, {"v": []}]), np.array([1, 0])
        x = events.v
        def operate(rounds):
            global x
            for k in range(rounds):
                x = x + 1
                events["w"] = sr.sqrt(x)
                sr.sum(events.v, axis=1)[0]
                len(sr.num(events.w))
                if k % 20 == 0:
                    sr.Array(index), x[index], virtual(index.copy), hasattr(x, "no"), x.__arrow_c_array__()
                    np.from_dlpack(sr.ravel(x)), sr.histogram(x).counts, repr(x), x.to_list()
        operate(5_000)
        before = resident()
        operate(125_000)
        print(resident() - before, x[0, 0])
    """)
    growth, last = done.stdout.split()
    assert last == "130001.0"
    assert int(growth) < 2**20


@pytest.mark.parametrize(
    ("backend_name", "variables", "on_one_core", "uses_others"),
    [
        ("cpu:threads=1", {}, False, False),
        ("cpu", {"SERRATE_THREADS": "1"}, False, False),
        ("cpu", {"SERRATE_THREADS": "", "OMP_NUM_THREADS": "32"}, True, False),
        ("cpu:threads=2", {"SERRATE_THREADS": "1", "OMP_NUM_THREADS": "1"}, False, True),
    ],
)
def test_decoding_uses_the_backends_thread_count(tmp_path, backend_name, variables, on_one_core, uses_others):
    pq.write_table(pa.table({"a": np.arange(4e6)}), tmp_path / "a.parquet", row_group_size=10**5, compression="zstd")
    done = run(
        f"""
        if {on_one_core}:
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        x = sr.from_parquet(sys.argv[1], backend=sys.argv[2])
        def read_by(task):
            return int(open(f"/proc/{{task}}/io").read().split()[1])
        everyone, caller = read_by("self"), read_by("thread-self")
        sr.materialize(x)
        print((read_by("thread-self") - caller) / (read_by("self") - everyone) < 0.7)
        """,
        tmp_path / "a.parquet",
        backend_name,
        env=variables | {"OPENBLAS_NUM_THREADS": "1"},
    )
    assert done.stdout == f"{uses_others}\n"


def test_an_earlier_thread_count_does_not_limit_a_later_one():
    code = """
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for count in (2, 6):
        long_work(3000, f"cpu:threads={count}")
        print(len(os.listdir("/proc/self/task")))
    """
    done = run(code, env={"OPENBLAS_NUM_THREADS": "1"})
    assert (done.stdout, done.stderr) == ("2\n6\n", "")


def test_freed_memory_serves_arrays_of_other_sizes():
    done = run("""
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
        x = sr.Array(np.arange(2e7), backend="cpu")
        sr.materialize(x + 1)
        before = peak()
        for count in (2, 3, 5, 7, 11, 1):
            parts = [sr.materialize(x[: len(x) // count - 512] + k) for k in range(count)]
            assert [part[1] for part in parts] == list(range(1, count + 1))
            del parts
        print(peak() - before)
    """)
    assert int(done.stdout) < 16e6


def test_importing_loads_neither_arrow_nor_a_plugin():
    maps = run("print(open('/proc/self/maps').read(), *sys.modules)").stdout
    assert "libserrate.so" in maps
    assert not [name for name in ("libarrow", "serrate_cpu", "serrate_cuda", "awkward", "distributed") if name in maps]
