"""Interruptions, full disks, changing files, limits and large inputs, as the program meets them."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
from conftest import require_nameless_files

SUFFIXES = ["parquet", "arrow", "json", "jsonl"]
# Hours of work in little memory.
ENDLESS = "a, b, c = unzip(combinations(x, 3))\nsum(sin(a * b + c), axis=1)"


def start(serrate, *arguments, **options):
    def hear_signals():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    command = [serrate.prefix / "bin/serrate", "query", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, preexec_fn=hear_signals, **pipes, **options)


def is_writing(process, folder):
    """Whether it has a temporary file open there, with a name or without."""
    with contextlib.suppress(FileNotFoundError):
        files = [file.readlink() for file in Path(f"/proc/{process.pid}/fd").iterdir()]
        return any(file.parent == folder and file.name[0] in "#." for file in files)
    return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("number", "suffix", "flags"),
    [
        (signal.SIGINT, "parquet", []),
        (signal.SIGINT, "jsonl", ["--stream"]),
        (signal.SIGTERM, "arrow", ["--stream"]),
        (signal.SIGKILL, "parquet", ["--stream"]),
    ],
)
def test_an_interruption_stops_the_work_and_leaves_the_old_file(serrate, tmp_path, number, suffix, flags):
    if number == signal.SIGKILL:
        require_nameless_files(tmp_path)
    pq.write_table(pa.table({"": [np.arange(300.0)] * 20_000}), tmp_path / "x.parquet")
    (out := tmp_path / f"out.{suffix}").write_text("old")
    with start(serrate, "-e", ENDLESS, f"x={tmp_path}/x.parquet", "--output", out, *flags) as process:
        try:
            wait_until(lambda: is_writing(process, tmp_path))
            time.sleep(0.3)
            process.send_signal(number)
            assert process.wait(timeout=60) == -number
        finally:
            process.kill()
    assert out.read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"x.parquet", out.name}


def test_without_nameless_files_the_hidden_one_is_removed(serrate, tmp_path):
    env = os.environ | {"LD_PRELOAD": str(serrate.prefix / "lib/test/serrate_test_no_tmpfile.so")}
    out = tmp_path / "out.parquet"
    serrate.output("query", "-e", "to_packed([1, 2])", "--output", out, env=env)
    serrate.error("query", "-e", "to_packed([1, 'a'])", "--output", out, env=env)
    pq.write_table(pa.table({"": [np.arange(300.0)] * 20_000}), tmp_path / "x.parquet")
    with start(serrate, "-e", ENDLESS, f"x={tmp_path}/x.parquet", "--output", out, env=env) as process:
        try:
            wait_until(lambda: list(tmp_path.glob(".serrate-*.partial")))
            process.terminate()
            assert process.wait(timeout=60) == -signal.SIGTERM
        finally:
            process.kill()
    assert serrate.value("x", x=out) == [1, 2]
    assert {path.name for path in tmp_path.iterdir()} == {"x.parquet", out.name}


def test_an_output_follows_links_and_keeps_the_mode_and_owner(serrate, tmp_path):
    (tmp_path / "far").mkdir()
    (link := tmp_path / "link.json").symlink_to("far/target.json")
    target = tmp_path / "far/target.json"
    serrate.query("[1]", "--output", link)
    assert (link.is_symlink(), json.loads(target.read_text())) == (True, [1])
    owner = (12345, 54321) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(target, *owner)
    target.chmod(0o640)
    serrate.query("[2]", "--output", link)
    assert (link.is_symlink(), json.loads(target.read_text())) == (True, [2])
    assert (target.stat().st_mode & 0o777, target.stat().st_uid, target.stat().st_gid) == (0o640, *owner)
    (loop := tmp_path / "loop.json").symlink_to("loop.json")
    assert "symbolic links" in serrate.error("query", "-e", "[1]", "--output", loop)


def test_a_read_only_output_is_refused(serrate, tmp_path):
    (out := tmp_path / "out.json").write_text("old")
    out.chmod(0o444)
    # Root would write to any file.
    plain_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if plain_user and subprocess.run([*plain_user, "true"]).returncode != 0:
        pytest.skip("root cannot drop its privileges here")
    command = [*plain_user, serrate.prefix / "bin/serrate", "query", "-e", "[1]", "--output", out]
    assert "Permission denied" in subprocess.run(command, capture_output=True, text=True).stderr
    assert out.read_text() == "old"


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("flags", [[], ["--stream", "--part-rows", "1000"]])
def test_a_full_disk_leaves_the_old_file(serrate, tmp_path, suffix, flags):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))

    pq.write_table(pa.table({"v": np.random.default_rng(0).random(50_000)}), tmp_path / "x.pq", row_group_size=1000)
    (out := tmp_path / f"out.{suffix}").write_text("old")
    message = serrate.error("query", "-e", "x", f"x={tmp_path}/x.pq", "--output", out, *flags, preexec_fn=little_room)
    assert message.startswith(f'cannot write "{out}": ')
    assert "File too large" in message
    assert out.read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"x.pq", out.name}


@pytest.mark.parametrize("flags", [[], ["--format", "json"], ["--digest"]])
def test_a_full_standard_output_is_a_failure(serrate, flags):
    with open("/dev/full", "w") as full:
        command = [serrate.prefix / "bin/serrate", "query", "-e", "[1, 2]", *flags]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "serrate: cannot write the result: No space left on device\n")


def test_the_output_may_replace_the_input(serrate, tmp_path):
    pq.write_table(pa.table({"v": range(10)}), path := tmp_path / "x.parquet", row_group_size=2)
    serrate.query("x[x.v > 6]", "--stream", "--part-rows", "1", "--output", path, x=path)
    assert pq.read_table(path).to_pydict() == {"v": [7, 8, 9]}


@pytest.mark.parametrize("change", ["replace", "truncate"])
@pytest.mark.parametrize("victim", ["0.parquet", "1.parquet"])
def test_a_file_that_changes_while_streaming_is_an_error(serrate, tmp_path, change, victim):
    for name in ("0.parquet", "1.parquet"):
        pq.write_table(pa.table({"v": np.arange(400_000)}), tmp_path / name, row_group_size=20_000)
    with start(serrate, "-e", "x.v", f"x={tmp_path}", "--stream", "--part-rows", 1, "--format", "json") as process:
        # The pipe is full long before the first file has been read, which holds the program up.
        assert process.stdout.read(5) == "[0, 1"
        if change == "replace":
            pq.write_table(pa.table({"v": -np.arange(400_000)}), tmp_path / "new", row_group_size=20_000)
            os.replace(tmp_path / "new", tmp_path / victim)
        else:
            os.truncate(tmp_path / victim, 1000)
        rest, message = process.stdout.read(), process.stderr.read()
    assert process.returncode == 1
    assert f'{victim}": the file changed after it was ' in message
    assert "-" not in rest
    assert not rest.endswith("]\n")


@pytest.mark.long
@pytest.mark.parametrize("write", [pq.write_table, feather.write_feather])
def test_a_damaged_byte_anywhere_never_crashes(serrate, tmp_path, write):
    rows = [{"hits": [{"tag": "ab", "at": [1, 2]}, None], "pair": [1, 2]}, {"hits": None, "pair": None}] * 4
    table = pa.Table.from_pylist(rows)
    table = table.set_column(1, "pair", table["pair"].cast(pa.list_(pa.int64(), 2)))
    options = {"row_group_size": 4, "compression": "none"}
    write(
        table,
        path := tmp_path / "x",
        **(options if write is pq.write_table else {"chunksize": 4, "compression": "uncompressed"}),
    )
    whole = path.read_bytes()
    random = np.random.default_rng(0)
    statuses = set()
    for position in random.choice(len(whole), 100, replace=False):
        path.write_bytes(whole[:position] + bytes([random.choice([0x01, 0x7F, 0xFF])]) + whole[position + 1 :])
        done = serrate.run("query", "-e", "x", f"x={path}", "--digest")
        assert done.returncode == 0 or done.stderr.startswith("serrate: "), (position, done.returncode, done.stderr)
        assert not done.stderr.endswith("\n\n")
        statuses.add(done.returncode)
    assert statuses == {0, 1}


@pytest.mark.parametrize("codec", ["zstd", "lz4"])
@pytest.mark.parametrize("is_dictionary", [False, True])
def test_a_damaged_size_of_a_compressed_buffer_is_not_a_lack_of_memory(serrate, tmp_path, codec, is_dictionary):
    values = pa.array(np.arange(12_345))
    feather.write_feather(
        pa.table({"a": values.dictionary_encode() if is_dictionary else values}), path := tmp_path / "x", codec
    )
    size = (8 * 12_345).to_bytes(8, "little")
    assert path.read_bytes().count(size) == 1
    path.write_bytes(path.read_bytes().replace(size, size[:6] + b"\x7f\0"))
    done = serrate.run("query", "-e", "x", f"x={path}", "--digest")
    assert done.stderr.endswith("the size of a compressed buffer is damaged\n")


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("(" * 100_000 + "1" + ")" * 100_000, "200"),
        ("-" * 100_000 + "1", "200"),
        ("x = 1\n" + "x = [x]\n" * 1000 + "x", "nested too deeply"),
        ("x = [1]\n" + "x = singletons(x)\n" * 1000 + "x", "nested more than 200 deep"),
        ("x = 1\n" + "x = x, x\n" * 100 + "x", "at most 1000000 items"),
        ("x = [1]\n" + "x = zip([x, x])\n" * 100 + "x", "more than 1000000 fields"),
        ("#" * (16 << 20) + "\n1", "at most 16 MiB"),
        ("local_index(pad_none([[1]], 10**17))", "800.0 PB"),
        ("combinations(local_index(pad_none([1], 68, axis=0)), 34, axis=0)", "more than 2^63"),
        ("histogram([1], bins=10**9)", "from 1 to 134217728 bins"),
    ],
    ids=lambda text: text[:24],
)
def test_a_limit_is_refused_with_its_size(serrate, tmp_path, query, reason):
    (tmp_path / "big.query").write_text(query)
    message = serrate.error("query", tmp_path / "big.query", "--digest")
    assert reason in message.splitlines()[0]
    assert len(message) < 1000


def test_json_may_nest_to_the_limit_and_no_further(serrate, tmp_path):
    (path := tmp_path / "x.json").write_text("[" * 199 + "1" + "]" * 199)
    assert serrate.value("flatten(x, axis=None) + 1", x=path) == [2]
    path.write_text("[" * 100_000 + "]" * 100_000)
    assert "nested more than 200 deep" in serrate.error("query", "-e", "x", f"x={path}")


def test_a_json_key_may_be_long_but_not_giant(serrate, tmp_path):
    (path := tmp_path / "x.json").write_text(json.dumps([{"k" * (15 << 20): 1, "a": 2}]))
    assert serrate.value("x.a", x=path) == [2]
    path.write_text(json.dumps([{"k" * (16 << 20): 1, "a": 2}]))
    assert serrate.error("query", "-e", "x.a", f"x={path}").endswith("a key is longer than 16 MiB")


def many_fields(path, count):
    pq.write_table(pa.table({f"c{k}": [[k], [], [1, 2]] for k in range(count)}), path)
    return "x[num(x.c0) > 0]", [], [{f"c{k}": [k] for k in range(count)}, {f"c{k}": [1, 2] for k in range(count)}]


def many_json_fields(path, count):
    rows = [{f"c{k}": k for k in range(count)[::step]} for step in (1, -1) * 5]
    path.write_text(json.dumps(rows))
    return "zip({" + ", ".join(f"'c{k}': x.c{k} + 0" for k in range(count)) + "})", [], rows


def many_row_groups(path, count):
    pq.write_table(pa.table({"v": [[k, 1] for k in range(count)]}), path, row_group_size=1)
    return "sum(x.v, axis=1)", [], list(range(1, count + 1))


def many_parts(path, count):
    query, _, expected = many_row_groups(path, count)
    return query, ["--stream", "--part-rows", "1"], expected


def many_lines(path, count):
    path.write_text("[[1, 2], []]")
    lines = ["v0 = x", *(f"v{k + 1} = v{k}[v{k} > 0] + 1" for k in range(count)), f"v{count}"]
    return "\n".join(lines), [], [[count + 1, count + 2], []]


@pytest.mark.parametrize(
    ("make", "count"),
    [
        (many_fields, 2000),
        (many_json_fields, 2000),
        (many_row_groups, 10_000),
        (many_parts, 10_000),
        (many_lines, 10_000),
    ],
)
def test_thousands_of_fields_groups_and_lines(serrate, tmp_path, make, count):
    query, flags, expected = make(tmp_path / "x", count)
    (tmp_path / "query").write_text(query)
    output = serrate.output("query", tmp_path / "query", f"x={tmp_path}/x", "--format", "json", *flags)
    assert json.loads(output) == expected
