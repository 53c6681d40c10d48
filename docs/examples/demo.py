"""Simulates dimuon events, plots their mass spectrum with Serrate, and compares every usable backend's result."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

Floats = NDArray[np.float64]

QUERY = Path(__file__).parent / "queries" / "dimuon.query"
EVENTS = 1_000_000
MUON_MASS = 0.105658  # GeV, like every mass and momentum here.
MOMENTUM_RESOLUTION = 0.012
EXTRA_MUONS_PER_EVENT = 0.3

# Mass, width and share of the events, for J/psi, psi(2S), three Upsilons and Z. The rest is continuum.
RESONANCES = [
    (3.0969, 0.0, 0.14),
    (3.6861, 0.0, 0.015),
    (9.4604, 0.0, 0.06),
    (10.0234, 0.0, 0.02),
    (10.3551, 0.0, 0.01),
    (91.188, 2.495, 0.11),
]

# The plugins that a build can lack, and what each one needs.
OPTIONAL_BACKENDS = {"cuda": "nvcc 12 or later, and SERRATE_CUDA on", "kokkos": "Kokkos, and SERRATE_KOKKOS on"}


def parent_masses(random: np.random.Generator, count: int) -> Floats:
    masses = 10 ** random.normal(0.7, 0.55, count)
    shares = [share for _, _, share in RESONANCES]
    kinds = random.choice(len(shares) + 1, count, p=[*shares, 1 - sum(shares)])
    for kind, (mass, width, _) in enumerate(RESONANCES):
        chosen = kinds == kind
        masses[chosen] = mass + width / 2 * random.standard_cauchy(int(chosen.sum()))
    return np.clip(masses, 2.01 * MUON_MASS, 1000)


def decay(random: np.random.Generator, mass: Floats) -> Floats:
    """The momenta of two muons from each moving parent, with axes (muon, x y z, event)."""
    direction = random.normal(size=(3, len(mass)))
    at_rest = direction / np.linalg.norm(direction, axis=0) * np.sqrt(mass**2 / 4 - MUON_MASS**2)
    parent = random.normal(size=(3, len(mass))) * np.array([[8], [8], [20]])
    energy = np.sqrt(mass**2 + (parent**2).sum(axis=0))
    boosted = at_rest + parent * (parent * at_rest).sum(axis=0) / (mass * (energy + mass))
    return np.stack([parent / 2 + boosted, parent / 2 - boosted])


def simulate(path: Path) -> None:
    """Writes events that each have a pair of muons from one decay, and sometimes unrelated muons."""
    random = np.random.default_rng(1)
    offsets = np.concatenate([[0], np.cumsum(2 + random.poisson(EXTRA_MUONS_PER_EVENT, EVENTS))])
    first, count = offsets[:-1], int(offsets[-1])
    momentum = random.normal(size=(3, count)) * np.array([[5], [5], [12]])
    momentum[:, first], momentum[:, first + 1] = decay(random, parent_masses(random, EVENTS))
    charge = random.choice([-1, 1], count)
    charge[first + 1] = -charge[first]

    x, y, z = momentum * random.normal(1, MOMENTUM_RESOLUTION, count)
    pt = np.hypot(x, y)
    floats = {"pt": pt, "eta": np.arcsinh(z / pt), "phi": np.arctan2(y, x), "mass": np.full(count, MUON_MASS)}
    columns = {name: pa.array(values, pa.float32()) for name, values in floats.items()}
    columns["charge"] = pa.array(charge, pa.int32())
    fields = [pa.field(name, column.type, nullable=False) for name, column in columns.items()]
    muons = pa.StructArray.from_arrays(list(columns.values()), fields=fields)
    list_type = pa.list_(pa.field("element", muons.type, nullable=False))
    lists = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), muons, type=list_type)
    table = pa.table([lists], schema=pa.schema([pa.field("Muon", list_type, nullable=False)]))
    pq.write_table(table, path, row_group_size=EVENTS // 8, use_dictionary=False)


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True).strip()


def compare_backends(program: Path, query: list[str]) -> bool:
    """Prints each backend's time and digest, and returns whether they all agree."""
    backends = json.loads(output_of(program, "backends", "--format", "json"))
    left_out = {name: f"not built; it needs {needs}" for name, needs in OPTIONAL_BACKENDS.items()}
    digests = []
    print("\nThe same query on each backend, timed from starting the program to its exit:")
    for backend in backends:
        name = backend["name"] or backend["path"]
        if not backend["usable"]:
            left_out[name] = backend["detail"]
            continue
        left_out.pop(name, None)
        start = time.perf_counter()
        digests.append(output_of(program, *query, "--backend", name, "--digest"))
        print(f"  {name:<10} {time.perf_counter() - start:7.3f} s  {digests[-1]}", flush=True)
    for name, reason in left_out.items():
        print(f"  {name:<10} left out: {reason}")
    agree = len(set(digests)) == 1
    print(f"\nAll {len(digests)} usable backends gave the same bits." if agree else "\nFAILED: the digests differ.")
    return agree


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that has bin/serrate, and that gets the events")
    build = parser.parse_args().build
    program, events = build / "bin" / "serrate", build / "simulated-dimuon.parquet"

    print(f"\nSimulating {EVENTS:,} events into {events}.")
    print("They are simulated, not measured: J/psi, Upsilon and Z peaks over a made-up continuum.\n", flush=True)
    simulate(events)
    query = ["query", str(QUERY), f"events={events}"]
    print("The spectrum of log10(mass / GeV), with J/psi at 0.49, Upsilon at 0.98 and Z at 1.96:")
    print("$ serrate", *query, flush=True)
    try:
        subprocess.run([program, *query], check=True)
        return 0 if compare_backends(program, query) else 1
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"demo: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
