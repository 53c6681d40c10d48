"""sr.stream, in this process and on a Dask cluster on loopback."""

import json
import os
import pty
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import serrate as sr
from conftest import run_python
from serrate._cluster import count_gpus

FILES, ROWS, GROUP = 4, 1000, 50
SKIM = "events[num(events.pt) > 2]"
# Weights of many magnitudes, whose float sum would depend on its order.
MIXED = f"""{{
    "plain": histogram(events.pt, bins=20, range=(0, 200)),
    "weighted": histogram(sin(events.pt), bins=10, range=(-1, 1), weights=events.weight),
    "rows": ({SKIM}, table[events.kind] * sum(events.pt, axis=1)),
    "constant": sum(table),
}}"""
TABLE = np.array([0.5, 1.5, 2.5])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    random = np.random.default_rng(1)
    for number in range(FILES):
        counts = random.poisson(2, ROWS)
        weight = random.normal(size=ROWS) * 10.0 ** random.integers(-30, 30, ROWS)
        # The first file's type is narrower than the dataset's.
        pt = random.exponential(40, counts.sum()).astype(np.float32 if number == 0 else np.float64)
        events = sr.Array({"pt": sr.unflatten(pt, counts), "weight": weight, "kind": random.integers(0, 3, ROWS)})
        pq.write_table(pa.table(events), folder / f"{number}.parquet", row_group_size=GROUP)
    return folder


def in_memory(text, folder):
    return sr.digest(sr.query(text, events=sr.from_parquet(folder, backend="reference"), table=TABLE))


def test_a_stream_gives_the_bits_of_a_run_in_memory(backend, folder):
    for source, rows in ((folder, GROUP), (f"{folder}/*.parquet", None), (sorted(folder.iterdir()), 7 * GROUP)):
        result = sr.stream(MIXED, events=source, table=TABLE, part_rows=rows)
        assert (sr.digest(result), sr.backend(result["rows"][0])) == (in_memory(MIXED, folder), backend)


def test_rows_are_written_in_order_and_other_results_at_the_end(folder, tmp_path):
    assert sr.stream(SKIM, events=folder, part_rows=GROUP, output=tmp_path / "skim.parquet") is None
    assert sr.digest(sr.from_parquet(tmp_path / "skim.parquet")) == in_memory(SKIM, folder)
    sr.stream("histogram(events.kind, bins=1, range=(0, 3))", events=folder, output=tmp_path / "h.json")
    assert json.loads((tmp_path / "h.json").read_text())["counts"] == [FILES * ROWS]
    with pytest.raises(ValueError, match="must end in"):
        sr.stream(SKIM, events=folder, output=tmp_path / "skim.csv")


@pytest.mark.parametrize("text", ["sort(events.weight)", "sum(events.pt)", "events[10:20]", "histogram(events.pt)"])
def test_a_query_whose_parts_cannot_be_combined_is_refused_unread(folder, text):
    with sr.explain() as report, pytest.raises(ValueError, match=r"query:1:\d+: cannot stream"):
        sr.stream(text, events=folder)
    assert report.columns == []


def test_a_wrong_call_is_refused(folder):
    with pytest.raises(TypeError, match="exactly one input must name files"):
        sr.stream("a", a=folder, b=folder)
    with pytest.raises(TypeError, match=r"distributed\.Client"):
        sr.stream("a", a=folder, client="scheduler")


def test_progress_is_reported_and_an_exception_there_keeps_the_old_file(folder, tmp_path):
    seen = []
    report = sr.explain(sr.stream, "events.kind", events=folder, progress=lambda *rows: seen.append(rows))
    assert report.columns == ["kind"]
    assert (seen[0], seen[-1], seen) == ((0, FILES * ROWS), (FILES * ROWS, FILES * ROWS), sorted(seen))

    def interrupt(done, rows):
        if done > ROWS:
            signal.raise_signal(signal.SIGINT)

    (output := tmp_path / "skim.parquet").write_text("old")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        sr.stream(SKIM, events=folder, part_rows=GROUP, output=output, progress=interrupt)
    signal.signal(signal.SIGINT, previous)
    assert (list(tmp_path.iterdir()), output.read_text()) == ([output], "old")


def test_ctrl_c_stops_a_stream_whose_parts_would_take_hours(tmp_path):
    sr.to_parquet(sr.Array({"x": np.ones((1, 4_000_000))}), tmp_path / "long.parquet")
    code = """
        import os, signal, sys, threading
        import serrate as sr
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            sr.stream("a, b = unzip(combinations(e.x, 2))\\nsum(sin(a * b), axis=1)", e=[sys.argv[1]] * 50)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_python(code, tmp_path / "long.parquet").stdout == "stopped\n"


def test_a_terminal_shows_a_bar(folder):
    reader, terminal = pty.openpty()
    code = "import serrate as sr, sys; sr.stream('e.kind', e=sys.argv[1])"
    subprocess.run([sys.executable, "-c", code, folder], stderr=terminal, check=True)
    os.close(terminal)
    assert "100%  4.0k of 4.0k rows" in os.read(reader, 4096).decode()
    os.close(reader)
    assert run_python(code, folder).stderr == ""


@pytest.fixture
def start_cluster():
    """Starts a worker process for each backend. None leaves the choice to the worker."""
    distributed = pytest.importorskip("distributed")
    import dask

    started = []

    def start(*backends, env=None):
        local = {"host": "127.0.0.1", "dashboard_address": None}
        options = [{"env": {"SERRATE_BACKEND": name or "", **(env or {})}, "nthreads": 1, **local} for name in backends]
        cluster = distributed.SpecCluster(
            scheduler={"cls": distributed.Scheduler, "options": local | {"dashboard_address": "127.0.0.1:0"}},
            workers={k: {"cls": distributed.Nanny, "options": chosen} for k, chosen in enumerate(options)},
        )
        started.extend([cluster, client := distributed.Client(cluster)])
        client.wait_for_workers(len(backends))
        return client

    # By default, a dead worker is tried for half a minute.
    with dask.config.set({"distributed.comm.timeouts.connect": "8s"}):
        yield start
    for closeable in reversed(started):
        closeable.close()


def busy_backends(client, workers=None):
    """The backend on which each worker has launched kernels."""

    def busy():
        import serrate

        return [name for name, (launches, *_) in serrate._core.activity().items() if launches["histogram"] > 2]

    return sorted(name for names in client.run(busy, workers=workers).values() for name in names)


def test_mixed_workers_give_the_same_bits_though_one_is_killed(start_cluster, backends, folder, tmp_path):
    other = "kokkos" if "kokkos" in backends else "reference"
    client = start_cluster("cpu", other, "cpu:threads=2")
    expected = in_memory(MIXED, folder)
    victim = min(client.run(os.getpid).values())
    options = {"events": folder, "table": TABLE, "client": client, "part_rows": GROUP}
    # Until every worker has imported what it needs, the quickest takes all.
    for _ in range(10):
        assert sr.digest(sr.stream(MIXED, **options)) == expected
        if len(busy_backends(client)) == 3:
            break
    assert busy_backends(client) == sorted(["cpu", other, "cpu:threads=2"])

    def kill(done, rows):
        if done == ROWS:
            os.kill(victim, signal.SIGKILL)

    assert sr.digest(sr.stream(MIXED, progress=kill, **options)) == expected
    assert not Path(f"/proc/{victim}").exists()

    sr.stream(SKIM, output=tmp_path / "skim.parquet", **options | {"part_rows": None})
    assert sr.digest(sr.from_parquet(tmp_path / "skim.parquet")) == in_memory(SKIM, folder)
    with pytest.raises(IndexError, match=r"in the part of .*0\.parquet that begins at row 0"):
        sr.stream("events.pt[:, 0]", **options)


def test_workers_forget_the_type_that_a_rewritten_file_had(start_cluster, tmp_path):
    client = start_cluster("cpu")
    for value in (0.5, 2**53 + 1):
        pq.write_table(pa.table({"a": [value]}), tmp_path / "x.parquet")
        assert sr.stream("x.a", x=tmp_path, client=client).to_list() == [value]


def test_workers_take_a_gpu_unasked_and_agree_with_the_others(cuda, start_cluster, folder):
    client = start_cluster(None, None, "cpu")
    expected = in_memory(MIXED, folder)
    options = {"events": folder, "table": TABLE, "client": client, "part_rows": GROUP}
    for _ in range(20):
        assert sr.digest(sr.stream(MIXED, **options)) == expected
        if len(busy_backends(client)) == 3:
            break
    assert busy_backends(client) == ["cpu", "cuda", "cuda:1" if count_gpus() > 1 else "cuda"]


def test_each_gpu_worker_computes_on_its_own_device_and_starts_no_other(two_gpus, start_cluster, folder, tmp_path):
    def prepare():
        from serrate import _cluster

        _cluster.count_gpus = lambda: 2

    def has_started_the_first():
        import ctypes

        flags, active = ctypes.c_uint(), ctypes.c_int()
        assert ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active)) == 0
        return bool(active.value)

    client = start_cluster(None, None, env={"TMPDIR": str(tmp_path), **two_gpus})
    client.run(prepare)
    expected = in_memory(MIXED, folder)
    for _ in range(20):
        assert sr.digest(sr.stream(MIXED, events=folder, table=TABLE, client=client, part_rows=GROUP)) == expected
        if len(busy_backends(client)) == 2:
            break
    started = client.run(has_started_the_first)
    found = sorted((*busy_backends(client, [worker]), started[worker]) for worker in started)
    assert found == [("cuda", True), ("cuda:1", False)]


def test_a_worker_that_cannot_use_its_gpu_warns_the_client_once(start_cluster, folder, tmp_path):
    def claim_a_gpu():
        from serrate import _cluster

        _cluster.count_gpus = lambda: 1

    client = start_cluster(None, env={"TMPDIR": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""})
    options = {"events": folder, "table": TABLE, "client": client, "part_rows": GROUP}
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        sr.stream(MIXED, **options)
        client.run(claim_a_gpu)
        sr.stream(MIXED, backend="cpu", **options)
    for backend in (None, "auto:threads=1"):
        with pytest.warns(RuntimeWarning, match='has a GPU but runs on cpu: .*backend "cuda') as caught:
            assert sr.digest(sr.stream(MIXED, backend=backend, **options)) == in_memory(MIXED, folder)
        assert len(caught) == 1
    assert busy_backends(client) == ["cpu", "cpu:threads=1"]


def test_gpus_are_counted_as_the_driver_shows_them(cuda):
    listed = subprocess.check_output(["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], text=True).split()
    code = "from serrate._cluster import count_gpus; print(count_gpus())"
    for visible in ([], listed[:1], listed):
        assert run_python(code, env={"CUDA_VISIBLE_DEVICES": ",".join(visible)}).stdout == f"{len(visible)}\n"


def test_gpu_workers_on_one_machine_take_different_devices(tmp_path):
    code = "from serrate import _cluster as c; c.count_gpus = lambda: 2; print(c.worker_backend('cuda')[0]); input()"
    workers = []

    def start():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        workers.append(subprocess.Popen([sys.executable, "-uc", code], env=os.environ | {"TMPDIR": tmp_path}, **pipes))
        return workers[-1].stdout.readline().strip()

    try:
        assert [start(), start(), start()] == ["cuda:0", "cuda:1", "cuda:0"]
        workers[1].kill()
        workers[1].wait()
        assert start() == "cuda:1"
    finally:
        for worker in workers:
            worker.kill()
            worker.communicate()


def test_a_gpu_worker_keeps_its_settings_and_a_device_that_is_named():
    code = """
    from serrate import _cluster as c
    c.count_gpus, c.claim_number = lambda: 2, lambda: 3
    print(*(c.worker_backend(name)[0] for name in ["cuda:memory=8GB", "cuda:0,memory=8GB", "cpu:memory=1GB"]))
    """
    assert run_python(code).stdout == "cuda:1,memory=8GB cuda:0,memory=8GB cpu:memory=1GB\n"


def test_a_pipe_is_refused_before_any_of_it_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "a.jsonl")
    for source in ("-", pipe, tmp_path):
        with pytest.raises(OSError, match="it is a pipe or a device"):
            sr.stream("x", x=source)
