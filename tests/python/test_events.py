"""The nine physics queries and the two jobs, on real files, on every backend and in both modes."""

import ast
import json
import math

import pytest
from conftest import ROOT

QUERIES = ROOT / "docs/examples/queries"
NAMES = [f"q{number}" for number in range(1, 9)] + ["dimuon"]
RUNS = [("dimuon", "dimuon"), *(("ttbar", name) for name in NAMES[:-1])]
RUNS += [(file, name) for file in ("mixed", "edges") for name in NAMES]


class Unbinned(ast.NodeTransformer):
    def visit_Call(self, node):
        return node.args[0] if node.func.id == "histogram" else node


def everywhere(backends):
    return [("--backend", backend, *mode) for backend in backends for mode in ((), ("--materialize",))]


def assert_close(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        assert_close(list(actual.values()), list(expected.values()))
    elif isinstance(expected, list):
        for ours, theirs in zip(actual, expected, strict=True):
            assert_close(ours, theirs)
    else:
        assert math.isclose(actual, expected, rel_tol=1e-12) if isinstance(expected, float) else actual == expected


@pytest.mark.parametrize(("file", "name"), RUNS)
def test_a_query_gives_the_expected_counts_and_one_digest(serrate, backends, test_data, file, name):
    events = test_data / "events" / f"{file}.parquet"
    expected = json.loads(events.with_suffix(".expected.json").read_text())[name]
    text = (QUERIES / f"{name}.query").read_text()
    unbinned = ast.unparse(Unbinned().visit(ast.parse(text)))
    digests = set()
    for flags in everywhere(backends):
        result = serrate.value(text, *flags, events=events)
        counts = [part["counts"] for part in result] if isinstance(result, list) else result["counts"]
        assert counts == expected, flags
        digests.add(tuple(serrate.query(query, "--digest", *flags, events=events) for query in (text, unbinned)))
    assert len(digests) == 1


@pytest.mark.parametrize(("job", "name"), [("paths", "features"), ("tokens", "batch")])
def test_a_job_gives_the_expected_rows_and_one_digest(serrate, backends, test_data, job, name):
    jobs = test_data / "jobs"
    text = (jobs / f"{job}.query").read_text()
    inputs = {name: jobs / f"{name}.jsonl"}
    assert_close(serrate.value(text, **inputs), json.loads((jobs / f"{job}.expected.json").read_text()))
    assert len({serrate.query(text, "--digest", *flags, **inputs) for flags in everywhere(backends)}) == 1
