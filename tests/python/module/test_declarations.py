"""Each public function's docstring, example and types, and what is generated from the table of operations."""

import ast
import doctest
import graphlib
import inspect
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import serrate as sr
from conftest import ROOT

PUBLIC = {name: value for name, value in vars(sr).items() if callable(value) and not name.startswith("_")}
FUNCTIONS = [name for name, value in PUBLIC.items() if not inspect.isclass(value)]
PACKAGE = Path(sr.__file__).parent
MODULES = [*PACKAGE.glob("*.py"), *PACKAGE.glob("_*/*.py")]


def test_every_public_name_has_a_docstring():
    assert [name for name, value in PUBLIC.items() if not value.__doc__] == []


@pytest.mark.parametrize("name", [*FUNCTIONS, "Explanation"])
def test_a_docstring_has_an_example_that_holds(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {"sr": sr, "np": np}, name, None, 0)
    assert any(f"sr.{name}(" in line.source for line in example.examples) or name == "Explanation"
    failures = []
    doctest.DocTestRunner(verbose=False).run(example, out=failures.append)
    assert not failures, "".join(failures)


def test_each_operations_example_is_also_a_query():
    records = sr._core.describe_operations()
    assert len(records) > 150
    for *_, example, result in records:
        value = sr.to_list(sr.query(example.replace("sr.", "")))
        # A query gives a list of arrays as a tuple.
        assert repr(list(value) if result.startswith("[") else value) == result, example


def test_the_page_of_operations_is_up_to_date(tmp_path):
    page = ROOT / "docs/operations.md"
    copy = shutil.copy(page, tmp_path)
    subprocess.run([sys.executable, ROOT / "engine/python/describe_operations.py", sr._core.__file__, copy], check=True)
    assert Path(copy).read_text() == page.read_text(), "run ./dev build serrate_docs"


def test_only_what_the_data_decides_returns_any():
    untyped = {
        node.name
        for path in [*MODULES, PACKAGE / "_operations.pyi"]
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.FunctionDef) and node.name in FUNCTIONS and ast.unparse(node.returns) == "Any"
    }
    assert untyped == {"query", "stream", "to_list"}


def test_the_stubs_type_a_users_program(tmp_path):
    right = """
        from typing import assert_type
        import numpy as np
        import serrate as sr
        x = sr.sort(sr.Array([[1.0]]) * 2, axis=1)
        n: int = len(sr.histogram(x.mask[x > 1], bins=np.linspace(0, 1), weights=x).edges)
        assert_type(sr.sqrt(sr.sum(sr.where(x > 1, x, np.ones(1)), axis=1)), sr.Array)
        mean: float = float(sr.sqrt(sr.mean(x))) + int(sr.num(x, axis=0))
        assert_type(sr.where(x > 1), tuple[sr.Array, ...])
        assert_type(sr.unzip(sr.zip({"a": x, "b": [1]}), how=dict), dict[str, sr.Array])
        assert_type(sr.with_field(sr.Record({"a": 1}), 2, "b"), sr.Record)
        assert_type(sr.materialize({"x": sr.from_numpy(np.ones(2))}), dict[str, sr.Array])
        assert_type(sr.to_json(sr.values_astype(x, np.float32)), str)
    """
    wrong = """
        sr.sum(x, axes=1)
        sr.num(x, axis=1.5)
        sr.combinations(x, 2.5)
        text: str = sr.from_parquet("f").fields
        sr.sum(x).to_list()
    """
    right, wrong = inspect.cleandoc(right).splitlines(), inspect.cleandoc(wrong).splitlines()
    (tmp_path / "program.py").write_text("\n".join(right + wrong))
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir=/dev/null", "program.py"]
    lines = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path).stdout.splitlines()
    found = {":".join(line.split(":")[:2]) for line in lines if ": error:" in line}
    assert found == {f"program.py:{len(right) + k + 1}" for k in range(len(wrong))}, lines


def test_the_packages_modules_import_each_other_one_way():
    def imported(path):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module in (
                "serrate",
                "serrate._behaviors",
                "serrate._interchange",
            ):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module.startswith("serrate."):
                yield node.module.rpartition(".")[2]

    order = list(
        graphlib.TopologicalSorter({p.stem: set(imported(p)) for p in MODULES if p.stem != "__init__"}).static_order()
    )
    assert order.index("_buffers") < order.index("_foreign") < order.index("_array")
