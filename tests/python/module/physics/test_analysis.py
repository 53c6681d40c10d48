"""The ttbar analysis of the tutorial, and the Awkward script that it comes from."""

import re
import runpy
import shutil
import subprocess
import sys

import matplotlib.image
import pytest
import serrate as sr
from conftest import ROOT, run_python
from examples import script_and_output

EXAMPLE = ROOT / "docs/examples/analysis"


def lines_of(*arguments):
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True, timeout=300).splitlines()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("analysis") / "example")
    (folder / "top_mass.png").unlink()
    lines_of(folder / "simulate.py", folder / "events.root", 100_000)
    return folder


def test_the_tutorial_prints_what_it_says(folder, monkeypatch):
    monkeypatch.chdir(folder)
    script, output = script_and_output(ROOT / "docs/analysis.md")
    assert run_python(script, env={"MPLBACKEND": "agg"}).stdout.splitlines() == output
    red, _, blue, _ = matplotlib.image.imread("top_mass.png").reshape(-1, 4).T
    assert (blue - red > 0.3).sum() > 300, "the figure has no curve"


@pytest.fixture(scope="module")
def client():
    from distributed import Client

    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        yield client


def test_the_bits_are_the_same_whole_streamed_and_on_dask(backend, folder, client, tmp_path):
    analyse = runpy.run_path(EXAMPLE / "ttbar.py")["analyse"]
    corrections = sr.corrections.CorrectionSet.from_file(EXAMPLE / "corrections.json")
    simulate = runpy.run_path(EXAMPLE / "simulate.py")["simulate"]
    for number, count in enumerate((3000, 1, 5000)):
        sr.to_root(simulate(count), tmp_path / f"{number}.root")
    files = f"{tmp_path}/*.root"
    expected = analyse(sr.from_root(files, schema="nanoaod", backend="reference"), corrections)
    assert (expected[sum, :, :].values() > 20).all()
    inputs = {"events": files, "corrections": corrections, "schema": "nanoaod", "backend": backend}
    results = [
        analyse(sr.from_root(files, schema="nanoaod"), corrections),
        sr.stream(analyse, **inputs),
        sr.stream(analyse, **inputs, client=client),
    ]
    assert [sr.digest(result) for result in results] == [sr.digest(expected)] * 3


@pytest.fixture(scope="module")
def original(test_data, tmp_path_factory):
    """The Awkward script, a sample, and what the script prints for it."""
    script, sample = test_data / "analysis/ttbar.py", tmp_path_factory.mktemp("sample") / "events.root"
    lines_of(script.with_name("make_samples.py"), test_data / "events/ttbar.root", sample, 20_000, "ttbar")
    table = lines_of(script, sample)
    assert table[0].split() == ["nominal", "45.8216", "24.5661"]
    return script, sample, table


def test_the_example_prints_the_table_of_the_awkward_script_and_its_time(backend, original):
    script, sample, table = original
    *ours, seconds = lines_of(EXAMPLE / "ttbar.py", sample, script.with_name("corrections.json"), "--backend", backend)
    assert ours == table
    assert re.fullmatch(r"\d+\.\d{3} s", seconds)


def test_the_awkward_script_needs_two_changed_lines(backend, original, tmp_path, monkeypatch):
    script, sample, table = original
    text = script.read_text().replace("import awkward as ak\n", "import serrate as ak\n")
    text = text.replace("import correctionlib\n", "from serrate import corrections as correctionlib\n")
    assert text.count("serrate") == 2
    (tmp_path / "ttbar.py").write_text(text)
    shutil.copy(script.with_name("corrections.json"), tmp_path)
    monkeypatch.setenv("SERRATE_BACKEND", backend)
    assert lines_of(tmp_path / "ttbar.py", sample) == table
