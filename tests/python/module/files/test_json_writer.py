"""The text of to_json and of the program's JSON files, against Python's json module."""

import datetime
import json

import numpy as np
import pytest
import serrate as sr
from conftest import run_python

ROW = {
    "run": -7,
    "good": True,
    'a "key"': 'a "quote"\n',
    "hits": [{"x": 1.5, "cells": [1, None]}, None, {"x": None, "cells": []}],
    "mixed": [1, "two", [3.5], None],
    "pair": (1, "b"),
    "nothing": {},
}


def test_floats_are_written_as_python_writes_them():
    random = np.random.default_rng(0)
    any_bits = random.integers(0, 2**64, 20_000, np.uint64).view(np.float64)
    powers = 10.0 ** np.arange(-8, 20)
    short = np.concatenate([random.integers(-999, 999, 500) * power for power in powers])
    long = random.normal(size=50_000) * random.choice(powers, 50_000)
    edges = [powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf), [0.0, -0.0, 5e-324, 2.0**53 + 2]]
    numbers = np.concatenate([any_bits[np.isfinite(any_bits)], short, long, *edges])
    assert sr.to_json(numbers) == json.dumps(numbers.tolist())


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "uint64", "float16", "float32"])
def test_every_width_of_number(dtype):
    numbers = np.array([0, 1, -1, 100, -(2**63)] if "int" in dtype else [0, 0.1, -2.5]).astype(dtype)
    assert sr.to_json(numbers) == json.dumps(numbers.tolist())


@pytest.mark.parametrize("count", [0, 1, 3, 70_000])
def test_rows_of_every_kind_in_every_layout(count, tmp_path):
    rows = [None if k % 5 == 2 else ROW | {"run": k} for k in range(count)]
    x = sr.Array(rows)
    assert sr.to_json(x) == json.dumps(rows)
    assert sr.to_json(x, num_readability_spaces=0) == json.dumps(rows, separators=(",", ":"))
    assert sr.to_json(x[:100], num_indent_spaces=2) == json.dumps(rows[:100], indent=2, separators=(", ", ": "))
    sr.to_json(x[::-1], tmp_path / "rows.jsonl", line_delimited="\r\n")
    assert (tmp_path / "rows.jsonl").read_bytes().decode() == "".join(json.dumps(row) + "\r\n" for row in rows[::-1])


def test_the_program_writes_the_same_text(serrate, tmp_path):
    rows = [{"run": k, "pt": [k / 8] * (k % 3)} for k in range(70_000)]
    sr.to_parquet(rows, tmp_path / "in.parquet", row_group_size=30_000)
    for flags in [[], ["--stream", "--part-rows", "1"]]:
        for name in ["out.json", "out.jsonl"]:
            serrate.query("x", "--output", tmp_path / name, *flags, x=tmp_path / "in.parquet")
        assert (tmp_path / "out.json").read_text() == json.dumps(rows) + "\n"
        assert (tmp_path / "out.jsonl").read_text() == "".join(json.dumps(row) + "\n" for row in rows)


def test_other_leaves_beside_plain_ones():
    x = sr.Array([{"n": 1, "t": datetime.datetime(2020, 1, 2), "b": b"\x00\xff", "z": [1j]}, None])
    row = {"n": 1, "t": "2020-01-02T00:00:00.000000", "b": [0, 255], "z": [{"real": 0.0, "imag": 1.0}]}
    assert sr.to_json(x) == json.dumps([row, None])


def test_a_converter_is_called_in_order():
    words = [b"%d" % k for k in range(100_000)]
    seen = []
    sr.to_json(words, convert_bytes=seen.append)
    assert seen == words


def test_a_file_is_written_in_less_memory_than_its_text(tmp_path):
    script = """
        import os, re, sys, numpy as np, serrate as sr
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        x = sr.from_numpy(np.random.default_rng(0).random(6_000_000))
        sr.to_json(x[:100_000], sys.argv[1])
        before = peak()
        sr.to_json(x, sys.argv[1])
        print(1024 * (peak() - before) / os.path.getsize(sys.argv[1]))
    """
    assert float(run_python(script, tmp_path / "out.json").stdout) < 0.2
