"""Files of another kind are named as what they are, and streams of JSON documents are read."""

import base64
import gzip
import io
import json
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
import serrate as sr

TABLE = pa.table({"v": [1, 2], "w": [3, 4]})


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def refusal(read, path):
    """The message of the error, without the file's name."""
    with pytest.raises((OSError, ValueError)) as caught:
        read(path).tolist()
    assert str(path) in str(caught.value)
    return str(caught.value).replace(str(path), "")


def stream(path):
    return sr.stream("x", x=path)


OTHERS = {
    "commas": ("CSV", b'a,b\n1,"2,5"\n'),
    "tabs": ("TSV", b"a\tb\r\n1\t2\r\n"),
    "semicolons": ("CSV", b'\xef\xbb\xbf"a";"b"\n1;2,5\n'),
    "numbers": ("CSV", b"1,2\n3,4\n"),
    "a header like a magic": ("CSV", b"ORCID,name\n1,x\n"),
    "root": ("ROOT", b"root" + (62400).to_bytes(4, "big") + (100).to_bytes(4, "big") + bytes(200)),
    "hdf5": ("HDF5", b"\x89HDF\r\n\x1a\n" + bytes(100)),
    "orc": ("ORC", saved(lambda file: pyarrow.orc.write_table(TABLE, file))),
    "avro": ("Avro", b"Obj\x01\x04\x14avro.codec"),
    "npy": ("numpy.load", saved(lambda file: np.save(file, [1]))),
    "npz": ("zip", saved(lambda file: np.savez(file, a=[1]))),
    "pickle": ("pickle", pickle.dumps([1, 2, 3])),
    "lfs": ("git lfs pull", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n"),
    "login": ("web page", b"<!DOCTYPE html>\n<html></html>"),
}


@pytest.mark.parametrize("name", OTHERS)
def test_every_reader_names_the_kind(serrate, tmp_path, name):
    kind, data = OTHERS[name]
    for file in "data", "data.parquet", "data.json":
        (path := tmp_path / file).write_bytes(data)
        messages = [refusal(read, path) for read in (sr.from_parquet, sr.from_feather, sr.from_json, stream)]
        for message in [*messages, serrate.error("query", "-e", "x", f"x={path}").replace(str(path), "")]:
            assert kind in message
            assert "not valid JSON" not in message


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("one.csv", b"name\nabc\n"),
        ("title.csv", b"Report\n\na,b\n1,2\n"),
        ("packed.gz", gzip.compress(b"a,b\n1,2\n")),
        ("excel.txt", "a\tb\n1\t2\n".encode("utf-16")),
    ],
)
def test_other_forms_of_csv(tmp_path, name, data):
    (path := tmp_path / name).write_bytes(data)
    assert "CSV" in refusal(stream, path)


def test_json_with_commas_and_tabs_is_not_csv():
    assert sr.from_json('"a\\",b"\n"c\\",d"').tolist() == ['a",b', 'c",d']
    assert sr.from_json("\t1\t\n\t2\t\n").tolist() == [1, 2]
    assert sr.from_json(" [1,2]\n [3,4]").tolist() == [[1, 2], [3, 4]]


def test_a_file_for_another_reader_names_that_reader(tmp_path):
    readers = {"parquet": sr.from_parquet, "feather": sr.from_feather, "json": sr.from_json}
    for name in readers:
        getattr(sr, f"to_{name}")([{"v": 1}], path := tmp_path / "data")
        for other in readers.keys() - {name}:
            assert f"read it with from_{name}" in refusal(readers[other], path)


def encrypted(path, **settings):
    encryption = pytest.importorskip("pyarrow.parquet.encryption")

    class Keys(encryption.KmsClient):
        def wrap_key(self, key, name):
            return base64.b64encode(key)

    properties = encryption.CryptoFactory(lambda _: Keys()).file_encryption_properties(
        encryption.KmsConnectionConfig(), encryption.EncryptionConfiguration("footer", **settings)
    )
    pq.write_table(TABLE, path, encryption_properties=properties)
    return path


@pytest.mark.parametrize("plaintext_footer", [False, True])
@pytest.mark.parametrize("keys", [{"column_keys": {"column": ["v"]}}, {"uniform_encryption": True}])
def test_an_encrypted_parquet_file_is_called_encrypted(tmp_path, plaintext_footer, keys):
    path = encrypted(tmp_path / "a.parquet", plaintext_footer=plaintext_footer, **keys)
    for read in sr.from_parquet, stream:
        assert "encrypted" in refusal(read, path)


def test_plain_columns_beside_encrypted_ones_are_read(tmp_path):
    path = encrypted(tmp_path / "a.parquet", plaintext_footer=True, column_keys={"column": ["v"]})
    assert sr.from_parquet(path).w.tolist() == [3, 4]


ROWS = [{"a": 1, "b": [1.5], "s": '}"\\'}, {"a": 2, "b": [], "s": "{"}, {"a": 3, "b": [2.5, 3.5], "s": ""}]
INDENTED = [json.dumps(row, indent=2) for row in ROWS]
STREAMS = {
    "indented": "\n".join(INDENTED) + "\n",
    "touching": "".join(INDENTED),
    "blank lines and CRLF": "\n\n".join(INDENTED).replace("\n", "\r\n"),
    "no indentation": "\n".join(json.dumps(row, indent=0) for row in ROWS),
    "one line first": "\n".join([json.dumps(ROWS[0]), *INDENTED[1:]]),
    "one line between": "\n".join([INDENTED[0], json.dumps(ROWS[1]), INDENTED[2]]),
    "wrapped": "\n".join(json.dumps(row).replace(', "b"', ',\n "b"') for row in ROWS),
    "joined files with marks": "".join(f"\ufeff{text}\n" for text in INDENTED),
}


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_of_indented_documents_is_read(serrate, tmp_path, name):
    assert sr.from_json(STREAMS[name], line_delimited=True).tolist() == ROWS
    assert sr.from_json(STREAMS[name]).tolist() == ROWS
    for file in "rows.json", "rows.jsonl":
        (tmp_path / file).write_bytes(STREAMS[name].encode())
        assert serrate.value("x", x=tmp_path / file) == ROWS


def test_a_stream_of_lists_or_of_one_document():
    assert sr.from_json("[[1]\n,[2]]\n[\n[3]\n]").tolist() == [[[1], [2]], [[3]]]
    assert sr.from_json("[1]\n[[2]\n, [3]]\n[[4]\n]").tolist() == [[1], [[2], [3]], [[4]]]
    assert sr.from_json(INDENTED[0], line_delimited=True).tolist() == ROWS[:1]
    assert sr.from_json("[\n1\n]", line_delimited=True).tolist() == [[1]]
    with pytest.raises(ValueError, match="not valid JSON"):
        sr.from_json(STREAMS["indented"], line_delimited=False)


@pytest.mark.parametrize("line_delimited", [None, True])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n "a": 1\n}\n{\n "a": x\n}\n{\n "a": 3\n}', '5: not valid JSON: "x" is not'),
        ('{\n "a": x\n}\n{\n "a": 2\n}', '2: not valid JSON: "x" is not'),
        ('{\n "a": 1\n}\n{\n "a": 2,\n "b": "open\n}\n{\n "a": 3\n}', "6: not valid JSON: a string is not closed"),
        ('{\n "a": 1\n}\n{\n "a": 2,\n "b": [1', "6: not valid JSON: .* may be truncated"),
        ('{\n "a": 1\n}\n{\n "a": 2\n{\n "a": 3\n}', "6: not valid JSON: "),
        ('{"a": 1}\n{"a": [2,\n{"a": 3}\n{"a": 4}', "2: not valid JSON: "),
        ('{"a": 1}\n{"a": "b\n{"a": "c"}\n{"a": "}"}\n{"a": 4}', "2: not valid JSON: "),
    ],
)
def test_a_fault_in_a_stream_names_its_line(text, message, line_delimited):
    with pytest.raises(ValueError, match=f"^JSON:{message}"):
        sr.from_json(text, line_delimited=line_delimited)
