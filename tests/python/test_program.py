"""The program as a user meets it: what it prints, and what it says when something is wrong."""

import json
import os
import platform
import shutil
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture
def events(tmp_path):
    jets = [[{"pt": 10.0, "eta": 0.5}, {"pt": 250.0, "eta": -2.0}], [], [{"pt": -1.0, "eta": 0.0}]]
    pq.write_table(pa.table({"Jet": jets}), tmp_path / "events.parquet")
    return tmp_path / "events.parquet"


def listed(serrate, **options):
    return {row["name"]: row for row in json.loads(serrate.output("backends", "--format", "json", **options))}


def test_the_required_backends_are_usable(serrate, backends):
    rows = listed(serrate)
    assert all(rows[name]["usable"] for name in backends)


def test_a_histogram_is_a_plot_with_its_flows(serrate, events):
    plot = serrate.query("histogram(events.Jet.pt, bins=4, range=(0, 200))", events=events)
    assert "█" in plot
    assert plot.endswith("1 in 4 bins; underflow 1, overflow 1\n")


def test_an_array_prints_with_its_type(serrate, events):
    assert serrate.query("events.Jet.pt", events=events) == (
        "[[10.0, 250.0],\n [],\n [-1.0]]\ntype: 3 * option[var * ?float64]\n"
    )


def test_users_text_sends_no_escape_codes(serrate):
    assert "\x1b" not in serrate.query(r'[{"\x1b[31m": "\x1b[2J"}][0]["\x1b[31m"], zip({"\x1b[31m": ["\x1b"]})')
    assert "\x1b" not in serrate.error("query", "-e", r'zip({"\x1b[31m": [1]})["\x1b"]')


def test_explain_names_columns_kernels_bytes_and_time(serrate, events):
    done = serrate.run("query", "-e", "sum(events.Jet.eta)", f"events={events}", "--explain", "--format", "json")
    report = dict(line.split(maxsplit=1) for line in done.stderr.partition("\n\n")[0].splitlines())
    assert done.stdout == "-1.5\n"
    assert list(report) == ["backend", "columns", "kernels", "bytes", "time"]
    assert report["columns"].startswith("events.Jet.eta (")
    assert "reduce" in report["kernels"]


def test_the_flag_overrides_the_environment_which_overrides_the_default(serrate):
    def backend(*flags, **env):
        return serrate.run("query", "-e", "1", "--explain", *flags, env=env).stderr.split()[1]

    assert backend() == "cpu"
    assert backend(SERRATE_BACKEND="reference") == "reference"
    assert backend("--backend", "cpu", SERRATE_BACKEND="nowhere") == "cpu"


def test_the_digest_depends_on_type_and_bits_but_not_layout(serrate):
    def digest(text):
        return serrate.query(text, "--digest")

    assert digest("to_packed([[1], [2, 3]])") == digest("to_packed([[2, 3], [9], [1]])[::-2]")
    others = ["[[1], [2, 3]]", "[[1, 2], [3]]", "[[1.0], [2, 3]]", "[0.0]", "[-0.0]", "[0, None]", "[None, 0]"]
    assert len({digest(f"to_packed({text})") for text in others}) == len(others)


def test_an_unknown_backend_lists_the_known_ones(serrate):
    message = serrate.error("query", "-e", "1", "--backend", "cppu")
    assert message.startswith('no backend "cppu" in {cpu, ')
    assert message.endswith('did you mean "cpu"?')
    assert serrate.error("query", "-e", "1", env={"SERRATE_BACKEND": "tpu"}).startswith("SERRATE_BACKEND: no backend")


def test_cuda_without_a_gpu_loads_and_is_an_error(serrate):
    if not os.environ.get("SERRATE_BUILT_CUDA"):
        pytest.skip("the cuda plugin was not built")
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    row = listed(serrate, env=hidden)["cuda"]
    assert not row["usable"]
    assert "not a usable plugin" not in row["detail"]
    message = serrate.error("query", "-e", "sum([1, 2])", "--backend", "cuda", env=hidden)
    assert message == f'backend "cuda" is not usable: {row["detail"]}'


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("text", "it is not a 64-bit shared library"),
        ("truncated", "it is truncated"),
        ("no_export", "it does not export serrate_plugin()"),
        ("wrong_version", "it was built for ABI version 2.0 and this Serrate has 1.1; rebuild it"),
    ],
)
def test_a_file_that_is_no_plugin_is_reported_with_its_reason(serrate, tmp_path, fault, reason):
    file = tmp_path / "serrate_broken.so"
    if fault == "text":
        file.write_text("not a library")
    elif fault == "truncated":
        file.write_bytes((serrate.prefix / "lib/serrate/plugins/serrate_reference.so").read_bytes()[:9000])
    else:
        shutil.copy(serrate.prefix / f"lib/test/serrate_test_{fault}.so", file)
    env = {"SERRATE_PLUGIN_PATH": str(tmp_path)}
    assert serrate.error("query", "-e", "1", "--plugin", file) == f"{file} is not a usable plugin: {reason}"
    assert serrate.error("query", "-e", "1", "--backend", "broken", env=env).endswith(reason)
    assert listed(serrate, env=env)["broken"]["detail"].endswith(reason)
    assert serrate.output("query", "-e", "sum([1, 2])", "--format", "json", env=env) == "3\n"


def test_the_search_path_comes_first_and_the_working_directory_is_not_searched(serrate, tmp_path):
    copy = shutil.copy(serrate.prefix / "lib/serrate/plugins/serrate_reference.so", tmp_path)

    def serving(**options):
        rows = json.loads(serrate.output("backends", "--format", "json", **options))
        return [row["path"] for row in rows if row["name"] == "reference" and row["usable"]]

    assert serving(env={"SERRATE_PLUGIN_PATH": str(tmp_path)}) == [copy]
    assert serving(env={"SERRATE_PLUGIN_PATH": "::"}, cwd=tmp_path) == serving() != [copy]


def test_a_missing_or_truncated_input_is_named(serrate, events, tmp_path):
    for name in ("absent.parquet", "absent.json", "absent"):
        message = serrate.error("query", "-e", "x", f"x={tmp_path / name}")
        assert name in message
        assert message.endswith("No such file or directory")
    assert "absent.query" in serrate.error("query", tmp_path / "absent.query")
    events.write_bytes(events.read_bytes()[:-20])
    message = serrate.error("query", "-e", "x", f"x={events}")
    assert str(events) in message
    assert "truncated" in message


def test_a_misspelt_name_gets_a_suggestion_and_a_caret(serrate, events):
    def lines(text):
        return serrate.error("query", "-e", text, f"events={events}").splitlines()

    first, line, caret = lines("jets = events.Jet\njets.Pt > 3")
    assert first == '-e:2:6: no field "Pt" in {pt, eta}; did you mean "pt"?'
    assert caret.index("^") == line.index("Pt")
    assert lines("summ(events)")[0].endswith('no function "summ"; did you mean "sum"?')
    assert lines("event.Jet")[0].endswith('did you mean "events"?')
    assert lines("num(events.Jet, axes=1)")[0].endswith('did you mean "axis"?')


def test_a_syntax_error_shows_its_line_and_a_caret(serrate, tmp_path):
    (tmp_path / "bad.query").write_text("a = 1\nb = a + * 2\nb\n")
    first, line, caret = serrate.error("query", tmp_path / "bad.query").splitlines()
    assert first.startswith(f"{tmp_path}/bad.query:2:9: ")
    assert caret.index("^") == line.index("*")


@pytest.mark.parametrize(
    "arguments",
    [[], ["frobnicate"], ["query"], ["query", "-e", "x", "file.json"], ["query", "-e", "1", "--format", "xml"]],
)
def test_a_wrong_call_has_status_2(serrate, arguments):
    assert serrate.error(*arguments, status=2).endswith("see serrate --help")


def test_conformance_fails_for_a_required_backend_that_is_missing(serrate):
    assert serrate.run("conformance", "--require", "nowhere", "--filter", "scatter").returncode != 0
    assert " 0 failed" in serrate.output("conformance", "--backend", "reference", "--filter", "scatter*")


def test_the_oldest_x86_64_gives_the_same_bits(serrate, events, tmp_path):
    if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
        pytest.skip("this needs qemu-x86_64, from the package qemu-user, on x86-64")

    def emulated(*arguments):
        command = ["qemu-x86_64", "-cpu", "qemu64,-sse3", serrate.prefix / "bin/serrate", "query", *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=300)

    (lists := tmp_path / "x.json").write_text(json.dumps([[k / 7 for k in range(n)] for n in range(200)]))
    query = ["-e", "sum(sort(sqrt(x * x + sin(x)))[x > 2], axis=1)", f"x={lists}", "--backend", "cpu"]
    assert emulated(*query, "--digest").stdout == serrate.output("query", *query, "--digest")
    assert emulated(*query, "-o", tmp_path / "out.json").returncode == 0
    refused = emulated("-e", "x", f"x={events}")
    assert refused.stderr == f'serrate: cannot read "{events}": Arrow\'s library needs a processor with SSE4.2\n'
