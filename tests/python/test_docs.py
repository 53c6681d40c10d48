"""Runs the subscripts and operators in docs/operations.md, and checks that the docs agree with the code."""

import re
import subprocess
import sys

import differences
import pytest
from conftest import ROOT

PAGE = (ROOT / "docs/operations.md").read_text()
SETUP = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
EXAMPLES = re.findall(r"^\| `([^`]+)` \| `([^`]+)` \|", PAGE, re.MULTILINE)


@pytest.mark.parametrize(("example", "result"), EXAMPLES)
def test_an_example_gives_its_result(serrate, example, result):
    assert serrate.query(SETUP + example, "--format", "json") == result + "\n"


def test_the_demo_says_what_it_simulates_and_compares_the_backends(serrate, backends, tmp_path):
    (tmp_path / "bin").symlink_to(serrate.prefix / "bin")
    output = subprocess.check_output([sys.executable, ROOT / "docs/examples/demo.py", tmp_path], text=True)
    assert "simulated, not measured" in output
    digests = dict(re.findall(r"^  (\w+) +[\d.]+ s  (.+)", output, re.MULTILINE))
    assert set(backends) <= set(digests)
    assert len(set(digests.values())) == 1


def test_every_difference_from_awkward_has_its_rule():
    rules = {heading.lower() for heading in re.findall(r"^### (.*)", (ROOT / "docs/awkward.md").read_text(), re.M)}
    listed = re.findall(r"^\w{10} +(.*)", (ROOT / "tests/cases/differences.txt").read_text(), re.M)
    assert {rule.lower() for rule in listed} <= rules
    assert {rule.__name__.replace("_", " ") for rule in differences.RULES} <= rules


def test_the_page_on_adding_an_operation_quotes_the_source():
    files = ["engine/include/serrate/operations.hpp", "engine/ops/missing.cpp", "tests/matrix/operations/cells.cpp"]
    source = "".join("".join((ROOT / file).read_text().split()) for file in files)
    blocks = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs/adding-an-operation.md").read_text(), re.DOTALL)
    assert len(blocks) == 4
    for block in blocks:
        assert "".join(block.split()) in source
