"""Runs the tutorial and the README's example."""

import matplotlib.image
import pytest
from conftest import ROOT, run_python
from examples import script_and_output


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/python.md",
        "docs/limits.md",
        "docs/behaviors.md",
        "docs/types.md",
        "docs/vectors.md",
        "docs/histograms.md",
        "docs/random.md",
        "docs/corrections.md",
        "docs/root.md",
    ],
)
def test_a_page_prints_what_it_says(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script, output = script_and_output(ROOT / page)
    assert output
    assert run_python(script, env={"MPLBACKEND": "agg"}).stdout.splitlines() == output
    if page == "docs/python.md":
        red, _, blue, _ = matplotlib.image.imread("dimuon.png").reshape(-1, 4).T
        assert (blue - red > 0.3).sum() > 1000, "the figure has no curve"
