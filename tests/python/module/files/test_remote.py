"""URLs and file objects, against a local HTTP server and fsspec's memory file system."""

import gzip
import io
import textwrap
import threading
import traceback
import urllib.request
import zipfile
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import serrate as sr
from conftest import run_python
from file_server import FileServer

ROWS, GROUPS = 80_000, 4
SECRETS = ["alice", "hunter2", "t0ken", "s3cret"]


def table_of(seed=0):
    random = np.random.default_rng(seed)
    items = pa.StructArray.from_arrays([random.random(2 * ROWS), random.random(2 * ROWS)], ["pt", "eta"])
    lists = pa.ListArray.from_arrays(np.arange(0, 2 * ROWS + 1, 2, dtype=np.int32), items)
    return pa.table({"a": random.random(ROWS), "b": random.random(ROWS), "jets": lists, "c": random.random(ROWS)})


def write(path, table):
    if path.suffix == ".arrow":
        pyarrow.feather.write_feather(table, path, compression="uncompressed", chunksize=ROWS // GROUPS)
    else:
        pq.write_table(table, path, compression=None, use_dictionary=False, row_group_size=ROWS // GROUPS)


TABLE = table_of()
A = TABLE["a"].to_pylist()
READERS = {
    "parquet": lambda url, **options: sr.from_parquet(f"{url}.parquet", **options),
    "arrow": lambda url, **options: sr.from_feather(f"{url}.arrow", **options),
}
each_format = pytest.mark.parametrize("kind", READERS)


@pytest.fixture
def server(tmp_path):
    for kind in READERS:
        write(tmp_path / f"x.{kind}", TABLE)
    with FileServer(tmp_path) as running:
        yield running
        running.shutdown()


@pytest.fixture
def memory():
    system = fsspec.filesystem("memory")
    yield system
    system.store.clear()


def parquet_bytes(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def everything_said_by(error):
    linked = [other for other in (error.__cause__, error.__context__) if other is not None]
    return " ".join([repr(error), *traceback.format_exception_only(error), *map(everything_said_by, linked)])


# What is fetched


@each_format
def test_a_url_gives_what_the_file_gives(server, tmp_path, kind):
    remote, local = READERS[kind](f"{server.url}/x"), READERS[kind](tmp_path / "x")
    assert remote.type == local.type
    assert sr.array_equal(remote, local)
    assert sr.array_equal(sr.stream("x.jets.pt", x=f"{server.url}/x.{kind}", part_rows=1), local.jets.pt)


def test_only_the_footer_and_the_used_chunks_are_fetched(server, tmp_path):
    footer = pq.read_metadata(tmp_path / "x.parquet")

    def chunks(leaf, *groups):
        found = [footer.row_group(group).column(leaf) for group in groups]
        return [(chunk.data_page_offset, chunk.data_page_offset + chunk.total_compressed_size) for chunk in found]

    x = sr.from_parquet(f"{server.url}/x.parquet")
    assert len(server.sent) == 2
    assert server.bytes_sent() < 70_000
    server.sent.clear()
    assert sr.sum(x.jets.eta) == pytest.approx(sum(TABLE["jets"].combine_chunks().values.field("eta").to_pylist()))
    assert sorted(server.sent) == chunks(3, 0, 1, 2, 3)
    server.sent.clear()
    assert x[30_000:30_002].a.tolist() == A[30_000:30_002]
    assert server.sent == chunks(0, 1)


def test_an_arrow_file_gives_only_the_used_column(server):
    assert sr.from_feather(f"{server.url}/x.arrow").a.tolist() == A
    assert server.bytes_sent() < 8 * ROWS + 100_000


@pytest.mark.parametrize(
    ("settings", "requests"), [({}, GROUPS), ({"max_gap": 10**9}, 1), ({"max_block": 200_000}, 2 * GROUPS)]
)
def test_ranges_are_merged_and_split(server, tmp_path, settings, requests):
    x, local = sr.from_parquet(f"{server.url}/x.parquet", **settings), sr.from_parquet(tmp_path / "x.parquet")
    server.sent.clear()
    assert (x.a + x.b).tolist() == (local.a + local.b).tolist()
    assert len(server.sent) == requests


@pytest.mark.parametrize(("sample", "requests"), [(None, 3), (10**6, 2)])
def test_a_long_footer_takes_one_more_request(server, tmp_path, sample, requests):
    pq.write_table(TABLE, tmp_path / "long.parquet", row_group_size=200)
    x = sr.from_parquet(f"{server.url}/long.parquet", footer_sample_size=sample)
    assert len(server.sent) == requests
    assert x.a.tolist() == A


@each_format
def test_ranges_are_fetched_at_the_same_time(server, kind):
    x = READERS[kind](f"{server.url}/x")
    together = threading.Barrier(GROUPS, timeout=20)
    server.mishap = lambda request: [together.wait(), None][1]
    assert x.a.tolist() == A


def test_the_files_of_a_list_are_fetched_at_the_same_time(server, tmp_path):
    for k in range(3):
        pq.write_table(TABLE, tmp_path / f"{k}.parquet")
    together = threading.Barrier(3, timeout=20)
    server.mishap = lambda request: [together.wait(), None][1]
    assert sr.from_parquet([f"{server.url}/{k}.parquet" for k in range(3)]).a.tolist() == 3 * A


def test_json_is_read_from_a_url(server, tmp_path):
    rows = [{"n": n} for n in range(30_000)]
    sr.to_json(rows, tmp_path / "rows.json")
    (tmp_path / "one.jsonl.gz").write_bytes(gzip.compress(b"[1, 2]\n"))
    for name, expected in ("rows.json", rows), ("one.jsonl.gz?key=1", [[1, 2]]):
        assert sr.from_json(f"{server.url}/{name}").tolist() == expected
        assert sr.stream("x", x=f"{server.url}/{name}").tolist() == expected
    assert sr.from_json('"http://is/text"') == "http://is/text"


def test_storage_options_reach_the_server(server):
    server.mishap = lambda request: None if request.headers["X-Key"] == "s3cret" else 403
    options = {"headers": {"X-Key": "s3cret"}}
    assert sr.from_parquet(f"{server.url}/x.parquet", storage_options=options).a.tolist() == A
    assert sr.stream("x.a", x=f"{server.url}/x.arrow", storage_options=options).tolist() == A
    with pytest.raises(OSError, match="403 Forbidden"):
        sr.from_parquet(f"{server.url}/x.parquet")


def test_a_signed_url_is_sent_as_it_is_written(server):
    target, seen = "/%78.parquet?sig=a%2Fb%2B%3D%7e&name=UTF-8%27%27x%3B", set()
    server.mishap = lambda request: seen.add(request.path)
    assert sr.from_parquet(server.url + target + "&note=é 5%").a.tolist() == A
    assert seen == {target + "&note=%C3%A9%205%25"}


def test_to_json_fetches_each_row_group_once(server, tmp_path):
    values = np.random.default_rng(0).integers(0, 1000, 200_000)
    pq.write_table(pa.table({"a": values}), tmp_path / "long.parquet", row_group_size=50_000)
    x = sr.from_parquet(f"{server.url}/long.parquet")
    server.sent.clear()
    assert sr.to_json(x.a) == str(values.tolist())
    assert server.bytes_sent() < (tmp_path / "long.parquet").stat().st_size


def test_a_stream_holds_few_of_the_fetched_bytes(server, tmp_path):
    script = """
        import re, sys, serrate as sr
        def peak(files):
            sr.stream("histogram(x.jets.pt + x.jets.eta, 2, (0, 2))", x=[sys.argv[1]] * files)
            return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        print(-peak(20) + peak(100))
    """
    server.has_tags = False
    assert int(run_python(script, f"{server.url}/x.parquet").stdout) < server.bytes_sent() / 8


# Servers that misbehave


@each_format
@pytest.mark.parametrize("mishap", ["drop", "cut", 503])
@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_request_that_fails_once_is_made_again(server, kind, mishap, has_ranges):
    seen = set()
    server.has_ranges = has_ranges
    server.mishap = lambda request: (
        None if request.headers["Range"] in seen else seen.add(request.headers["Range"]) or mishap
    )
    assert READERS[kind](f"{server.url}/x").a.tolist() == A


@each_format
def test_each_request_of_an_opening_has_its_own_attempts(server, kind):
    mishaps = defaultdict(lambda: iter(["cut", 503]))
    server.mishap = lambda request: next(mishaps[request.headers["Range"]], None)
    assert len(READERS[kind](f"{server.url}/x")) == ROWS


@pytest.mark.parametrize("fault", ["gzip", "no size"])
def test_a_file_whose_ranges_are_of_no_use_is_fetched_whole(server, tmp_path, fault):
    def answer(request):
        def send_header(name, value):
            if name == "Content-Length" and fault == "gzip":
                plain(name="Content-Encoding", value="gzip")
            plain(name, value.split("/")[0] + "/*" if name == "Content-Range" and fault == "no size" else value)

        def plain(name, value):
            type(request).send_header(request, name, value)

        request.send_header = send_header

    data = parquet_bytes(a=A)
    (tmp_path / "y.parquet").write_bytes(gzip.compress(data, 1) if fault == "gzip" else data)
    server.mishap = answer
    assert sr.from_parquet(f"{server.url}/y.parquet").a.tolist() == A
    assert len(server.sent) == 2


@each_format
@pytest.mark.parametrize("mishap", ["drop", "cut", 500, 403, 404])
def test_a_lasting_failure_names_the_url_without_credentials_and_the_array_recovers(server, kind, mishap):
    url = f"{server.url}/x.{kind}"
    private = url.replace("//", "//alice:hunter2@") + "?key=t0ken"
    read = sr.from_parquet if kind == "parquet" else sr.from_feather
    x = read(private, storage_options={"headers": {"X-Key": "s3cret"}})
    server.mishap = lambda request: mishap
    with pytest.raises(FileNotFoundError if mishap == 404 else OSError, match=f'^cannot read "{url}": ') as caught:
        x.a.tolist()
    assert not [secret for secret in SECRETS if secret in everything_said_by(caught.value)]
    server.mishap = lambda request: None
    assert x.a.tolist() == A


def test_nothing_else_shows_credentials(server, tmp_path):
    (tmp_path / "bad.json").write_text("[1, 2")
    (tmp_path / "empty.parquet").touch()
    login = server.url.replace("//", "//alice:hunter2@")
    with sr.explain() as report:
        sr.stream("x.a", x=f"http://alice:hunter2@127.0.0.1:{server.server_port}/x.parquet?key=t0ken")
        sr.stream("x.b", x=f"{server.url}/x.parquet", storage_options={"headers": {"X-Key": "s3cret"}})
    said = [str(report)]
    for message, call in {
        "bad.json:1: not valid JSON": lambda: sr.from_json(f"{login}/bad.json?key=t0ken"),
        "the file is empty": lambda: sr.from_parquet(f"{login}/empty.parquet?key=t0ken"),
        "read it with from_parquet": lambda: sr.from_feather(f"{login}/x.parquet?t0ken"),
        "x.parquet": lambda: sr.stream("x.jets[:, 5]", x=f"{login}/x.parquet?key=t0ken"),
        "no file matches": lambda: sr.from_parquet(f"{login}/*.none"),
        "web page": lambda: sr.from_parquet(f"{server.url}?from=a:b@c&key=t0ken"),
        "a folder's URL": lambda: sr.from_parquet(f"{login}?from=a:b@c&key=t0ken"),
        "Protocol not known": lambda: sr.from_parquet("nowhere://alice:hunter2/@host/x?key=t0ken"),
        "No such file": lambda: sr.from_parquet(f"{login}/no ne.parquet?name='a b'&key=t0ken"),
        "Unsupported method": lambda: sr.to_parquet([1], f"{login}/y.parquet?name=UTF-8''x&key=t0ken"),
        "must be a str": lambda: sr.from_parquet(Path(f"{login}/x.parquet?key=t0ken")),
        "drops a slash": lambda: sr.to_json([1], Path(f"{login}/x.json?key=t0ken")),
        "cannot write": lambda: sr.to_parquet([1], f"{login}/y.parquet?key=t0ken"),
        "TypeError": lambda: sr.from_parquet(f"{login}/x.parquet", storage_options={"unknown": "s3cret"}),
    }.items():
        with pytest.raises((OSError, ValueError, IndexError, TypeError), match=message) as caught:
            call()
        said.append(everything_said_by(caught.value))
    assert not [text for text in said for secret in SECRETS if secret in text]


@each_format
def test_a_server_that_ignores_ranges_sends_the_file_once(server, kind):
    server.has_ranges = False
    x = READERS[kind](f"{server.url}/x")
    assert (x.a.tolist(), x.c.tolist()) == (A, TABLE["c"].to_pylist())
    assert len(server.sent) == 1


@each_format
def test_a_server_may_shorten_ranges(server, kind):
    server.longest_range = 50_000
    assert READERS[kind](f"{server.url}/x").a.tolist() == A


@each_format
@pytest.mark.parametrize("has_tags", [True, False])
@pytest.mark.parametrize("rows", [ROWS, 10])
def test_a_file_that_changes_is_an_error(server, tmp_path, kind, has_tags, rows):
    server.has_tags = has_tags
    path = tmp_path / f"x.{kind}"
    x, size = READERS[kind](f"{server.url}/x"), path.stat().st_size
    write(path, table_of(1)[:rows])
    assert (path.stat().st_size == size) == (rows == ROWS)
    with pytest.raises(OSError, match=f"x.{kind}.*the file changed"):
        x.a.tolist()


def test_a_file_that_changes_during_a_stream_is_an_error(server, tmp_path):
    write(tmp_path / "y.parquet", TABLE)
    urls = [f"{server.url}/x.parquet"] * 12 + [f"{server.url}/y.parquet"]
    with pytest.raises(OSError, match=r"y\.parquet.*the file changed"):
        sr.stream("x.a", x=urls, progress=lambda done, _: done or write(tmp_path / "y.parquet", table_of(1)))


# Stopping, forking and ending

CALLS = {
    "opening": "sr.from_parquet(url + '.parquet')",
    "parquet": "parquet.a.tolist()",
    "arrow": "arrow.a.tolist()",
    "stream": "sr.stream('x.a', x=url + '.parquet', part_rows=1, progress=lambda *_: stall())",
    "json": "sr.from_json(url + '.json')",
}
STALLING = """
import os, signal, sys, threading
sys.path.insert(0, sys.argv[1])
import serrate as sr
from file_server import FileServer

server = FileServer(sys.argv[2])
url = server.url + "/x"
parquet, arrow = sr.from_parquet(url + ".parquet"), sr.from_feather(url + ".arrow")
is_stalled, go_on = threading.Event(), threading.Event()
def stall():
    server.mishap = lambda request: is_stalled.set() or go_on.wait() and None
def call():
    if "stream" not in sys.argv[3]:
        stall()
    eval("lambda: " + sys.argv[3])()
"""


def run_stalled(tmp_path, call, script):
    return run_python(STALLING + textwrap.dedent(script), Path(__file__).parents[2], tmp_path, CALLS[call]).stdout


@pytest.mark.usefixtures("server")
@pytest.mark.parametrize("call", CALLS)
def test_ctrl_c_stops_the_wait_for_a_silent_server(tmp_path, call):
    script = """
        threading.Thread(target=lambda: is_stalled.wait() and os.kill(os.getpid(), signal.SIGINT)).start()
        try:
            call()
        except KeyboardInterrupt:
            go_on.set()
            print(parquet.a[-1], arrow.a[-1])
    """
    assert run_stalled(tmp_path, call, script) == f"{A[-1]} {A[-1]}\n"


@pytest.mark.usefixtures("server")
@pytest.mark.parametrize("call", CALLS)
def test_a_process_forks_and_ends_while_a_thread_waits(tmp_path, call):
    script = """
        threading.Thread(target=call, daemon=True).start()
        is_stalled.wait()
        if os.fork() == 0:
            os._exit(7)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_stalled(tmp_path, call, script) == "7\n"


@pytest.mark.usefixtures("server")
def test_a_forked_process_reads_its_parents_arrays(tmp_path):
    script = """
        parquet.b.tolist()
        if os.fork() == 0:
            print(parquet.a[-1], arrow.a[-1], flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_stalled(tmp_path, "parquet", script) == f"{A[-1]} {A[-1]}\n"


@pytest.mark.parametrize("call", ["parquet", "arrow", "json"])
def test_a_token_stops_the_wait(server, call):
    token, go_on = sr.CancellationToken(), threading.Event()
    x = READERS.get(call, READERS["arrow"])(f"{server.url}/x")
    server.mishap = lambda request: token.cancel() or (go_on.wait() and None)
    with sr.cancellation_scope(token), pytest.raises(sr.CancelledError):
        sr.from_json(f"{server.url}/x.json") if call == "json" else x.a.tolist()
    go_on.set()


def test_without_fsspec_a_url_says_what_to_install_and_a_file_object_works():
    script = """
        import io, sys
        sys.modules["fsspec"] = None
        import serrate as sr
        sr.to_parquet([1, 2], file := io.BytesIO())
        print(sr.from_parquet(file).tolist())
        sr.from_parquet("memory://x.parquet")
    """
    done = run_python(script, status=1)
    assert done.stdout == "[1, 2]\n"
    assert done.stderr.splitlines()[-1].startswith("ImportError: ")
    assert "serrate[remote]" in done.stderr.splitlines()[-1]


# Folders, file objects and writers

PARTITIONED = {
    "data/site=north%2Fwest/year=2024/part.parquet": parquet_bytes(v=[1]),
    "data/site=south/year=2025/000001_0": parquet_bytes(v=[2, 3]),
    "data/site=south/year=2025/README": b"notes",
    "data/_temporary/part.parquet": b"partial",
    "data/_SUCCESS": b"",
}
SOUTH = [{"v": v, "site": "south", "year": 2025} for v in (2, 3)]


@pytest.mark.parametrize("protocol", ["memory", "http", "file"])
def test_folders_and_globs_have_their_partitions(server, memory, tmp_path, protocol):
    root = {"memory": "memory://bucket", "http": server.url, "file": f"file://{tmp_path}"}[protocol]
    for name, data in PARTITIONED.items():
        memory.pipe(f"/bucket/{name}", data)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    north = [{"v": 1, "site": "north/west", "year": 2024}]
    assert sr.from_parquet(f"{root}/data/").tolist() == north + SOUTH
    assert sr.stream("x", x=f"{root}/data/").tolist() == north + SOUTH
    assert sr.from_parquet(f"{root}/data/site*/*/*_0").tolist() == SOUTH
    assert sr.from_parquet(f"{root}/data/site*/*2025").tolist() == SOUTH
    with pytest.raises(OSError, match="it has no Arrow file"):
        sr.from_feather(f"{root}/data/")


def test_a_cut_on_a_partition_key_fetches_nothing_more_of_other_files(server, tmp_path):
    for site in "ab":
        (tmp_path / f"data/site={site}").mkdir(parents=True)
        write(tmp_path / f"data/site={site}/x.parquet", TABLE)
    x, asked = sr.from_parquet(f"{server.url}/data/"), set()
    server.mishap = lambda request: asked.add(unquote(request.path))
    assert x[x.site == "b"].a.tolist() == A
    assert asked == {"/data/site=b/x.parquet"}


def test_a_file_of_another_system_may_be_missing_or_change(memory):
    with pytest.raises(FileNotFoundError, match=r"memory://x\.parquet"):
        sr.from_parquet("memory://x.parquet")
    memory.pipe("/x.parquet", parquet_bytes(a=A))
    x = sr.from_parquet("memory://x.parquet")
    memory.pipe("/x.parquet", parquet_bytes(a=A[::-1]))
    with pytest.raises(OSError, match="the file changed"):
        x.a.tolist()


def test_a_change_is_named_where_it_makes_a_read_fail(memory, monkeypatch):
    def refuse(*arguments, **keywords):
        raise OSError("the requested range is not satisfiable")

    memory.pipe("/x.parquet", parquet_bytes(a=A))
    x = sr.from_parquet("memory://x.parquet")
    memory.pipe("/x.parquet", parquet_bytes(a=[1]))
    monkeypatch.setattr(type(memory), "cat_file", refuse)
    with pytest.raises(OSError, match="the file changed"):
        x.a.tolist()


def test_urls_that_differ_only_in_their_query_and_local_paths_join(server, tmp_path):
    def by_query(request):
        request.path = "/" + request.path.split("=")[1]

    server.mishap = by_query
    for k in range(3):
        (tmp_path / str(k)).write_bytes(parquet_bytes(v=[k]))
    assert sr.from_parquet([f"{server.url}/get?id=0", tmp_path / "1", f"{server.url}/get?id=2"]).v.tolist() == [0, 1, 2]


@each_format
def test_file_objects_can_be_read_after_they_are_closed(server, tmp_path, kind):
    read = sr.from_parquet if kind == "parquet" else sr.from_feather
    path = tmp_path / f"x.{kind}"
    for opened in path.open("rb"), io.BytesIO(path.read_bytes()), fsspec.open(f"{server.url}/x.{kind}"):
        with opened as file:
            x = read(file)
            assert sr.stream("x.a", x=file).tolist() == A
            assert file.tell() == 0
        assert x.a.tolist() == A


def test_other_file_objects_are_read_while_they_are_open(server, tmp_path):
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        archive.write(tmp_path / "x.parquet", "x.parquet")
    with zipfile.ZipFile(tmp_path / "x.zip") as archive, archive.open("x.parquet") as file:
        x = sr.from_parquet(file)
        assert x.a.tolist() == A
    with pytest.raises(OSError, match="it has been closed"):
        x.b.tolist()
    assert sr.from_parquet(f"zip://x.parquet::{server.url}/x.zip").a.tolist() == A
    with urllib.request.urlopen(f"{server.url}/x.parquet") as unseekable:
        assert sr.from_parquet(unseekable).a.tolist() == A
    with (tmp_path / "x.parquet").open() as text, pytest.raises(TypeError, match="binary mode"):
        sr.from_parquet(text)


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_what_fsspec_open_returns_is_opened_with_its_compression(memory, compression):
    sr.to_parquet([1, 2], fsspec.open("memory://x", "wb", compression=compression))
    assert memory.cat("/x").startswith(b"\x1f\x8b" if compression else b"PAR1")
    assert sr.from_parquet(fsspec.open("memory://x", compression=compression)).tolist() == [1, 2]
    memory.pipe("/y", gzip.compress(b"[3]") if compression else b"[3]")
    assert sr.from_json(fsspec.open("memory://y", compression=compression)).tolist() == [3]


def test_writers_take_urls(memory):
    rows = [{"v": [1.5]}, {"v": []}]
    for kind in "parquet", "feather", "json":
        getattr(sr, f"to_{kind}")(rows, f"memory://out/x.{kind}", storage_options={})
        assert getattr(sr, f"from_{kind}")(f"memory://out/x.{kind}").tolist() == rows
    assert sr.to_parquet_row_groups([rows, rows], "memory://out/twice.parquet").num_rows == 4
    sr.stream("x", x="memory://out/twice.parquet", output="memory://out/twice.jsonl")
    assert memory.cat("/out/twice.jsonl") == 2 * b'{"v": [1.5]}\n{"v": []}\n'
    with pytest.raises(TypeError, match="union"):
        sr.to_parquet([1, "two"], "memory://out/x.parquet")
    assert sr.from_parquet("memory://out/x.parquet").tolist() == rows


def test_a_cluster_reads_urls(server):
    distributed = pytest.importorskip("distributed")
    server.mishap = lambda request: None if request.headers["X-Key"] == "s3cret" else 403
    options = {"headers": {"X-Key": "s3cret"}}
    with distributed.Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as client:
        result = sr.stream("x.a", x=f"{server.url}/x.parquet", storage_options=options, client=client, backend="cpu")
    assert result.tolist() == A
