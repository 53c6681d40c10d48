"""Draws the README's picture: python dimuon.py dimuon.parquet, for the CMS muons in the test data."""

import sys
from pathlib import Path

import numpy as np
import serrate as sr
from matplotlib.figure import Figure

QUERY = Path(__file__).parents[1] / "examples" / "queries" / "dimuon.query"
PEAKS = {"J/ψ": 3.097, "Z": 91.19}

events = sr.from_parquet(sys.argv[1], backend="auto")
spectrum = sr.query(QUERY.read_text(encoding="utf-8"), events=events)
edges = 10**spectrum.edges

figure = Figure(figsize=(8, 2.8), layout="constrained")
axes = figure.subplots()
axes.stairs(spectrum.counts, edges, fill=True)
for name, mass in PEAKS.items():
    axes.text(mass, spectrum.counts[np.searchsorted(edges, mass) - 1] + 2, name, ha="center")
axes.set(xscale="log", xlabel="Mass of two opposite muons [GeV]", ylabel="Pairs", xlim=edges[[0, -1]])
axes.set_title(f"CMS Open Data, {len(events):,} collisions of 2012", loc="right", fontsize=10)
axes.xaxis.set_major_formatter("{x:g}")
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
