"""Times corrections against the correctionlib package, on one thread, in nanoseconds for each item.

PYTHONPATH=build/python build/venv/bin/python tests/benchmarks/corrections.py
"""

import json
import timeit
from functools import partial
from typing import Any

import correctionlib
import numpy as np
import serrate as sr

ITEMS = 2_000_000
TYPES = {"flavour": "int", "eta": "real", "pt": "real"}
RNG = np.random.default_rng(0)
Node = dict[str, Any]


def binning(name: str, edges: Any, content: list[Any]) -> Node:
    return {"nodetype": "binning", "input": name, "edges": list(edges), "content": content, "flow": "clamp"}


def table() -> Node:
    edges = [[-5.2, -2.5, -1.3, 0.0, 1.3, 2.5, 5.2], [10.0, 30.0, 60.0, 120.0, 300.0, 3000.0]]
    node = {"nodetype": "multibinning", "inputs": ["eta", "pt"], "edges": edges, "flow": "clamp"}
    return node | {"content": RNG.random(30).tolist()}


def formulas() -> Node:
    node = {"nodetype": "formula", "parser": "TFormula", "variables": ["pt"]}
    node["expression"] = "max(0.0001,[0]+[1]/(pow(log10(x),2)+[2])+[3]*exp(-[4]*pow(log10(x)-[5],2)))"
    content = [node | {"parameters": RNG.random(6).tolist()} for _ in range(10)]
    return binning("pt", np.sort(RNG.uniform(10, 200, 11)), content)


CASES = {
    "6 x 5 table": table(),
    "3 flavours of tables": {
        "nodetype": "category",
        "input": "flavour",
        "content": [{"key": key, "value": table()} for key in (0, 4, 5)],
    },
    "100 bins of width 1": binning("pt", np.arange(101.0), RNG.random(100).tolist()),
    "82 x 10 formulas": binning("eta", np.linspace(-5.2, 5.2, 83), [formulas() for _ in range(82)]),
    "hashprng, normal": {"nodetype": "hashprng", "inputs": ["eta", "pt"], "distribution": "normal"},
}


def nanoseconds(correction: Any, columns: list[Any]) -> float:
    def run(given: list[Any]) -> None:
        sr.materialize(correction.evaluate(*given))

    return min(timeit.repeat(partial(run, columns), number=1, repeat=5)) / ITEMS * 1e9


def main() -> None:
    eta, pt = RNG.normal(0, 2, ITEMS), 15 + RNG.exponential(40, ITEMS)
    columns = [RNG.choice([0, 4, 5], ITEMS).astype(np.int32), eta.astype(np.float32), pt.astype(np.float32)]
    arrays = [sr.Array(column, backend="cpu:threads=1") for column in columns]
    inputs = [{"name": name, "type": kind} for name, kind in TYPES.items()]
    signature = {"version": 1, "inputs": inputs, "output": {"name": "value", "type": "real"}}
    corrections = [signature | {"name": name, "data": data} for name, data in CASES.items()]
    text = json.dumps({"schema_version": 2, "corrections": corrections})
    ours, theirs = sr.corrections.CorrectionSet(text), correctionlib.CorrectionSet(text)
    print(f"{'':22} {'serrate':>8} {'correctionlib':>14}")
    for name in CASES:
        print(f"{name:22} {nanoseconds(ours[name], arrays):8.1f} {nanoseconds(theirs[name], columns):14.1f}")


if __name__ == "__main__":
    main()
