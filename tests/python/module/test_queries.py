"""The queries, jobs and case files through the module, with Python evaluating the text, on every backend."""

import ast
import json
import math
import re
from functools import cache

import numpy as np
import pytest
import serrate as sr
from conftest import ROOT
from test_events import QUERIES, RUNS, assert_close

DIFFERENT = set(re.findall(r"^\w{10}", (ROOT / "tests/cases/differences.txt").read_text(), re.M))
ERRORS = {"AxisError": np.exceptions.AxisError, "FieldNotFoundError": IndexError}
ERRORS |= {kind.__name__: kind for kind in (IndexError, TypeError, ValueError)}
# Where Serrate takes for a wrong type what Awkward takes for a wrong value, or the reverse.
OTHER_ERRORS = {"05afa2f3e6": TypeError, "2169354580": TypeError, "e2f0464a44": TypeError, "c66d252738": ValueError}


def evaluate(text, **inputs):
    *steps, last = ast.parse(text).body
    names = vars(sr) | inputs
    exec(compile(ast.Module(steps, []), "query", "exec"), names)
    return eval(compile(ast.Expression(last.value), "query", "eval"), names)


@pytest.mark.parametrize(("file", "name"), RUNS)
def test_a_query_gives_the_expected_counts_and_the_engines_digest(backend, test_data, file, name):
    path = test_data / "events" / f"{file}.parquet"
    text = (QUERIES / f"{name}.query").read_text()
    result = evaluate(text, events=sr.from_parquet(path))
    counts = [part.counts.tolist() for part in result] if isinstance(result, tuple) else result.counts.tolist()
    assert counts == json.loads(path.with_suffix(".expected.json").read_text())[name]
    assert sr.digest(result) == sr.digest(sr.query(text, events=sr.from_parquet(path, backend="reference")))


@pytest.mark.parametrize(("job", "name"), [("paths", "features"), ("tokens", "batch")])
def test_a_job_gives_the_expected_rows_and_the_engines_digest(backend, test_data, job, name):
    jobs = test_data / "jobs"
    text = (jobs / f"{job}.query").read_text()
    rows = sr.from_json(jobs / f"{name}.jsonl")
    result = evaluate(text, **{name: rows})
    assert sr.backend(result) == backend
    assert_close(json.loads(sr.to_json(result)), json.loads((jobs / f"{job}.expected.json").read_text()))
    assert sr.digest(result) == sr.digest(sr.query(text, {name: sr.to_backend(rows, "reference")}))


def buffer_of(items, dtype):
    if dtype.startswith("complex"):
        return np.array([complex(float(z["real"]), float(z["imag"])) for z in items], dtype)
    if dtype.startswith("float"):
        return np.array([float(item) for item in items], dtype)
    return np.array(items, np.int64).view(dtype) if "64[" in dtype else np.array(items, dtype)


def dtypes_in(form):
    key = form.get("form_key")
    if "primitive" in form:
        yield f"{key}-data", form["primitive"]
    for attribute in ("offsets", "starts", "stops", "index", "mask", "tags"):
        if code := form.get(attribute):
            yield f"{key}-{attribute}", ("uint" if code[0] == "u" else "int") + code[1:]
    contents = form.get("contents", [])
    for child in [*(contents.values() if isinstance(contents, dict) else contents), form.get("content")]:
        yield from dtypes_in(child) if child else ()


def input_of(given, virtual):
    dtypes = dict(dtypes_in(given["form"]))
    buffers = {key: buffer_of(items, dtypes[key]) for key, items in given["buffers"].items()}
    if virtual:
        buffers = {key: buffer.copy for key, buffer in buffers.items()}
    return sr.from_buffers(given["form"], given["length"], buffers)


def matches(actual, expected, relative, absolute):
    def close(ours, theirs, scale):
        return str(ours) == str(theirs) or abs(ours - theirs) <= relative * scale + absolute < math.inf

    if isinstance(actual, float):
        return not isinstance(expected, int | list | dict | None) and close(actual, x := float(expected), abs(x))
    if isinstance(actual, complex):
        z = complex(float(expected["real"]), float(expected["imag"]))
        scale = abs(z) if math.isfinite(abs(z)) else 0
        return close(actual.real, z.real, scale) and close(actual.imag, z.imag, scale)
    if isinstance(actual, dict):
        same_keys = isinstance(expected, dict) and actual.keys() == expected.keys()
        return same_keys and all(matches(actual[key], expected[key], relative, absolute) for key in actual)
    if isinstance(actual, list | tuple | bytes):
        same_length = isinstance(expected, list) and len(actual) == len(expected)
        return same_length and all(matches(*pair, relative, absolute) for pair in zip(actual, expected, strict=True))
    return type(actual) is type(expected) and actual == expected


def with_ticks(result):
    """The case files give times as integers."""
    if isinstance(result, np.datetime64 | np.timedelta64):
        return int(result.astype(np.int64))
    if not isinstance(result, sr.Array) or "64[" not in result.type:
        return result
    form, length, buffers = sr.to_buffers(result)
    ticks = {key: items.view(np.int64) if items.dtype.kind in "mM" else items for key, items in buffers.items()}
    return sr.from_buffers(re.sub(r"(datetime|timedelta)64\[\w+\]", "int64", json.dumps(form)), length, ticks)


def agrees(result, expect):
    if "items" in expect:
        return len(result) == len(expect["items"]) and all(map(agrees, result, expect["items"]))
    kind = sr.type(result) if not isinstance(result, list | tuple) else ""
    relative = 2e-3 if "float16" in kind else 1e-5 if "float32" in kind or "complex64" in kind else 1e-12
    same_value = matches(sr.to_list(with_ticks(result)), expect["value"], relative, expect.get("absolute_tolerance", 0))
    return same_value and expect.get("type", kind) == kind


def outcome(case, virtual):
    """Whether it does what the case expects, and what identifies what it does."""
    inputs = {name: input_of(given, virtual) for name, given in case["inputs"].items()}
    try:
        result = evaluate(case["query"], **inputs)
        identity = sr.digest(result)
    except (IndexError, TypeError, ValueError) as error:
        assert not isinstance(error, sr.BackendError)
        expected = OTHER_ERRORS.get(case["id"]) or ERRORS.get(case["expect"].get("error"), ())
        return isinstance(error, expected), repr(error)
    return "error" not in case["expect"] and agrees(result, case["expect"]), identity


@cache
def reference_outcomes(path):
    with sr.default_backend("reference"):
        return [(case, outcome(case, False)) for case in map(json.loads, path.read_text().splitlines())]


def check_cases(path):
    outcomes = reference_outcomes(path)
    wrong = [(case["id"], case["query"]) for case, (right, _) in outcomes if right == (case["id"] in DIFFERENT)]
    assert not wrong
    unequal = [case["id"] for case, first in outcomes for lazy in (False, True) if outcome(case, lazy) != first]
    assert not unequal
    return len(outcomes)


def test_the_reported_cases_pass(backend):
    assert check_cases(ROOT / "tests/cases/reported.jsonl") == 49


def test_the_recorded_cases_pass(backend, test_data):
    assert check_cases(test_data / "cases/recorded.jsonl") > 2000
