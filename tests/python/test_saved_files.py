"""Files as people save them give the clean file's result, or a message with the cause."""

import bz2
import gzip
import json
import lzma
import os
import subprocess
import time

import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest

ROWS = [{"name": "é 😀", "v": [1.0, 2.5]}, {"name": None, "v": []}, {"name": "c", "v": [3.0]}]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
DOCUMENT = json.dumps(ROWS, indent=2, ensure_ascii=False)
ENCODINGS = [(mark, f"utf-{kind}") for mark in ("", "\ufeff") for kind in ("8", "16-le", "16-be", "32-le", "32-be")]

SAVED = {
    **{f"{name}{len(mark)}.json": (mark + DOCUMENT).encode(name) for mark, name in ENCODINGS},
    "powershell.jsonl": LINES.replace("\n", "\r\n").encode("utf-16"),
    "blank lines.ndjson": ("\n" + LINES.replace("\n", "\n \t\n")).encode(),
    "no final newline.jsonl": LINES.rstrip().encode(),
    "joined with cat.jsonl": "".join("\ufeff" + line for line in LINES.splitlines(keepends=True)).encode(),
    "old mac.jsonl": LINES.replace("\n", "\r").encode(),
    "lines.json": LINES.encode(),
    "ÉVÉNEMENTS.JSONL": LINES.encode(),
    "loose.jsonl": '{"name": "é 😀", "v": [1, 2.5]}\n{"v": []}\n{"v": [3], "name": "c"}'.encode(),
    "x.jsonl.gz": gzip.compress(LINES.encode()),
    "x.JSON.GZ": gzip.compress(DOCUMENT.encode("utf-16")),
    "members.gz": b"".join(gzip.compress(line.encode()) for line in LINES.splitlines(keepends=True)),
    "compressed.json": gzip.compress(DOCUMENT.encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_json_gives_the_clean_files_result_from_a_path_and_from_standard_input(serrate, tmp_path, name):
    (tmp_path / "clean.json").write_text(json.dumps(ROWS))
    (tmp_path / name).write_bytes(SAVED[name])
    assert serrate.value("x", x=tmp_path / name) == ROWS
    command = [serrate.prefix / "bin/serrate", "query", "-e", "x", "x=-", "--digest"]
    piped = subprocess.run(command, input=SAVED[name], capture_output=True, check=True).stdout.decode()
    assert piped == serrate.query("x", "--digest", x=tmp_path / "clean.json")


def test_a_document_named_as_lines_is_ambiguous(serrate, tmp_path):
    (tmp_path / "x.jsonl").write_text(DOCUMENT)
    assert "one value spans all lines; name the file .json" in serrate.error(
        "query", "-e", "x", f"x={tmp_path}/x.jsonl"
    )


def test_one_compressed_line_is_still_one_row(serrate, tmp_path):
    (tmp_path / "x.jsonl.gz").write_bytes(gzip.compress(b"[1, 2]\n"))
    assert serrate.value("x", x=tmp_path / "x.jsonl.gz") == [[1, 2]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('[\n"a",\n"é"]'.encode("cp1252"), ":3: not valid JSON: the text is not UTF-8"),
        (
            '[\n"\ud800 "]'.encode("utf-16", "surrogatepass"),
            ":2: the text begins as UTF-16, but this line is not valid",
        ),
        ("[1,\n2]".encode("utf-16")[:-1], ":2: the text begins as UTF-16, but it ends inside a character"),
        ("[1,\n2 3]".encode("utf-16"), ":2: not valid JSON: "),
        (gzip.compress(b"[1]\n[2]\n[3,]"), ":3: not valid JSON: "),
        (gzip.compress(LINES.encode())[:-9], ": its gzip data is truncated"),
        (gzip.compress(LINES.encode())[:-8] + bytes(8), ": its gzip data is damaged"),
        (b"[1,\n]", ":2: not valid JSON: a comma or colon has no value after it"),
        (b"[1,\n2]\nx", ":3: not valid JSON: more text follows the value"),
        pytest.param(b"[" + b"[1],\n" * 2 * 10**6 + b"2 3]", ":2000001: not valid JSON: a comma", id="10 MB"),
        pytest.param(
            b"[" + b"[1],\n" * 2 * 10**6 + b'"\xff"]', ":2000001: not valid JSON: the text is not", id="bytes"
        ),
        (b"// rows\n[1]", ":1: not valid JSON: JSON has no comments"),
        (bz2.compress(b"[1]"), " is compressed with bzip2"),
        (lzma.compress(b"[1]"), " is compressed with xz"),
        (pa.compress(b"[1]", "zstd", asbytes=True), " is compressed with zstd"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_names_its_cause(serrate, tmp_path, data, message):
    (path := tmp_path / "x.json").write_bytes(data)
    assert serrate.error("query", "-e", "x", f"x={path}").startswith(f"{path}{message}")


def test_a_last_line_cut_anywhere_is_called_truncated(serrate, tmp_path):
    line = '{"a": [1.5e3, null], "b": "xy", "c": true}'
    for length in range(1, len(line)):
        (path := tmp_path / "x.jsonl").write_text(f"{line}\n{line[:length]}")
        message = serrate.error("query", "-e", "x", f"x={path}")
        assert message.startswith(f"{path}:2: not valid JSON: ")
        assert message.endswith("the text may be truncated")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_query_saved_on_windows_runs(serrate, tmp_path, encoding):
    text = "# Größe\r\né = [1,\r\n  2]\r\n\r\nsum(é) + \\\r\n 1\r\n"
    (path := tmp_path / "My Query.QUERY").write_bytes(text.encode(encoding))
    assert serrate.output("query", path, "--format", "json") == "4\n"
    path.write_bytes(text.replace("sum", "summ").encode(encoding))
    assert serrate.error("query", path).startswith(f'{path}:5:1: no function "summ"')


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
@pytest.mark.parametrize("pages", ["1.0", "2.0"])
def test_parquet_opens_with_any_codec(serrate, tmp_path, codec, pages):
    path = tmp_path / "mes données.PARQUET"
    pq.write_table(pa.Table.from_pylist(ROWS), path, compression=codec, data_page_version=pages, row_group_size=2)
    assert serrate.value("x", x=path) == ROWS


@pytest.mark.parametrize("codec", ["uncompressed", "lz4", "zstd"])
def test_arrow_opens_with_any_codec(serrate, tmp_path, codec):
    feather.write_feather(pa.Table.from_pylist(ROWS), tmp_path / "x.Feather", compression=codec, chunksize=2)
    assert serrate.value("x", x=tmp_path / "x.Feather") == ROWS


@pytest.mark.parametrize("write", [pq.write_table, feather.write_feather])
def test_parquet_and_arrow_open_from_a_pipe_and_under_a_wrong_name(serrate, tmp_path, write):
    write(pa.Table.from_pylist(ROWS), path := tmp_path / "x.json")
    assert serrate.value("x", x=path) == ROWS
    for flags in ([], ["--stream"]):
        command = [serrate.prefix / "bin/serrate", "query", "-e", "x", "x=-", "--format", "json", *flags]
        assert json.loads(subprocess.run(command, input=path.read_bytes(), capture_output=True).stdout) == ROWS


def test_standard_input_that_does_not_block_is_waited_for(serrate):
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    command = [serrate.prefix / "bin/serrate", "query", "-e", "x", "x=-", "--format", "json"]
    with subprocess.Popen(command, stdin=reader, stdout=subprocess.PIPE) as child, open(writer, "w") as pipe:
        time.sleep(0.3)
        pipe.write(json.dumps(ROWS))
        pipe.close()
        assert json.load(child.stdout) == ROWS
    os.close(reader)


def test_a_pipe_among_other_files_is_not_streamed(serrate, tmp_path):
    os.mkfifo(tmp_path / "a.json")
    (tmp_path / "b.json").write_text("[1]")
    assert "a pipe is read only once" in serrate.error("query", "-e", "x", f"x={tmp_path}", "--stream")


def test_standard_input_serves_once_and_data_is_no_query(serrate, tmp_path):
    assert "only once" in serrate.error("query", "-", "x=-", status=2, input="1")
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "x.parquet")
    assert "is data, not a query" in serrate.error("query", tmp_path / "x.parquet", status=2)


def test_users_text_stays_text_everywhere(serrate, tmp_path):
    hostile = '\x1b]0;title\x07\x1b[2J\x9b31m\r\x08"</script>\\'
    rows = [{hostile: hostile, "b": hostile.encode()}]
    pq.write_table(pa.Table.from_pylist(rows), path := tmp_path / "\x1b[31m.parquet")
    assert serrate.value(f"x[[{hostile!r}]]", x=path) == [{hostile: hostile}]
    (cut := tmp_path / "\x1b[31m cut.parquet").write_text("PAR1")
    (bad := tmp_path / "\x1b[31m.json").write_text(hostile)
    runs = [
        ["-e", "x", f"x={path}", "--explain"],
        ["-e", "x", f"x={path}", "--stream", "--explain", "--format", "json"],
        ["-e", f"{{{hostile!r}: x.b, 'f': fields(x)}}", f"x={path}"],
        ["-e", f"with_name(x, {hostile!r})", f"x={path}"],
        ["-e", f"zip([x.b], parameters={{{hostile!r}: {hostile!r}}})", f"x={path}"],
        ["-e", "x.missing", f"x={path}"],
        ["-e", "x + 1", f"x={path}"],
        ["-e", "x", f"x={cut}"],
        ["-e", "x", f"x={bad}"],
        ["-e", "x", f"x={tmp_path}/\x1b[2J*"],
        ["-e", "1", "--output", f"{tmp_path}/\x1b[2J/out.json"],
        ["-e", "1", "--backend", hostile],
        ["-e", "1", "--plugin", bad],
        ["-e", "1", "--format", hostile],
        [bad],
    ]
    for arguments in runs:
        done = subprocess.run([serrate.prefix / "bin/serrate", "query", *arguments], capture_output=True)
        shown = (done.stdout + done.stderr).decode()
        assert shown
        assert all(letter == "\n" or letter.isprintable() for letter in shown), arguments
