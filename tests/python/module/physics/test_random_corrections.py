"""Seeded random corrections, against the correctionlib package."""

import json
import math
import random

import correctionlib
import numpy as np
import pytest
import serrate as sr

TYPES = {"way": "string", "a": "real", "b": "real", "c": "real", "i": "int", "j": "int"}
INPUTS = [{"name": name, "type": kind} for name, kind in TYPES.items()]
OUTPUT = {"name": "value", "type": "real"}
# These round once in each step, so both sides give the same bits.
FORMULAS = [
    "[0]+[1]*x",
    "[0]*(1+[1]*y)/(7.5+x*x)",
    "sqrt(abs([0]*[0]-x))-[1]/3",
    "max(-x,min([0],y))*(x>=[1])",
    "(x<[0]||y==0.5&&x!=[1])-2*(y<=x[0])",
]
GENERIC = [{"nodetype": "formula", "parser": "TFormula", "variables": ["c", "a"], "expression": e} for e in FORMULAS]
ROWS = 150


class Maker:
    """Makes random nodes. Siblings often come from one seed, so that they have one shape and different numbers."""

    def __init__(self, seed, is_total):
        self.numbers = random.Random(seed)
        self.is_total = is_total

    def number(self):
        return self.numbers.randint(-40, 40) / self.numbers.choice([8, 10])

    def children(self, shape, count, depth):
        seeds = [shape.random() for _ in range(shape.choice([1, 1, 2, 4]))]
        depth = depth - 1 if count < 12 else min(depth - 1, 1 if count < 80 else 0)
        return [self.node(random.Random(self.numbers.choice(seeds)), depth) for _ in range(count)]

    def edges(self, shape, most):
        kind = shape.choice(["uniform", "grid", "own", "own", "shared"])
        source = self.numbers if kind in ("own", "uniform") else shape
        bins = source.randint(1, shape.choice([3, most]))
        if kind == "uniform":
            return {"n": bins, "low": source.choice([-4.0, -3.3]), "high": source.choice([4.0, 2.7])}, bins
        if kind == "grid":
            step = shape.choice([0.125, 0.5, 1.0, 2.0])
            return [step * (k - bins // 2) for k in range(bins + 1)], bins
        return [k / 16 for k in sorted(source.sample(range(-80, 80), bins + 1))], bins

    def bins(self, shape, depth):
        names = shape.sample(["a", "b", "c", "i"], shape.choice([1, 1, 2, 3]))
        edges, counts = zip(*(self.edges(shape, [70, 11, 4][len(names) - 1]) for _ in names), strict=True)
        flow = shape.choice(["clamp", "wrap", "value", "clamp" if self.is_total else "error"])
        node = {"flow": self.children(shape, 1, depth)[0] if flow == "value" else flow}
        node["content"] = self.children(shape, math.prod(counts), depth)
        if len(names) == 1:
            return node | {"nodetype": "binning", "input": names[0], "edges": edges[0]}
        return node | {"nodetype": "multibinning", "inputs": names, "edges": edges}

    def category(self, shape, depth):
        name = shape.choice(["way", "i", "j"])
        source = shape.choice([shape, self.numbers])
        pool = ["up", "down", "flat"] if name == "way" else range(-6, 7)
        keys = source.sample(pool, source.randint(1, len(pool)))
        has_default = self.is_total or shape.random() < 0.5
        default, *values = self.children(shape, len(keys) + 1, depth)
        content = [{"key": key, "value": value} for key, value in zip(keys, values, strict=True)]
        return {"nodetype": "category", "input": name, "content": content, "default": default if has_default else None}

    def node(self, shape, depth):
        kinds = ["bins", "bins", "category", "category", "transform"] if depth > 0 else ["number", "number", "formula"]
        kind = shape.choice([*kinds, shape.choice(["formularef", "hashprng", "number"])])
        parameters = [self.number(), self.number()]
        if kind in ("bins", "category"):
            return getattr(self, kind)(shape, depth)
        if kind == "transform":
            rule, content = self.node(shape, depth - 1), self.node(shape, depth - 1)
            return {"nodetype": kind, "input": shape.choice(["a", "b", "i"]), "rule": rule, "content": content}
        if kind == "formula":
            return shape.choice(GENERIC) | {"variables": shape.sample(["a", "b", "c"], 2), "parameters": parameters}
        if kind == "formularef":
            return {"nodetype": kind, "index": shape.randrange(len(GENERIC)), "parameters": parameters}
        if kind == "hashprng":
            return {"nodetype": kind, "inputs": shape.sample(["c", "i", "j"], 2), "distribution": "stdflat"}
        return self.number()

    def correction(self, name, depth):
        data = self.numbers.choice([self.bins, self.category])(random.Random(self.numbers.random()), depth)
        signature = {"name": name, "version": 1, "inputs": INPUTS, "output": OUTPUT}
        return signature | {"generic_formulas": GENERIC, "data": data}


def both(corrections, compound=()):
    text = json.dumps({"schema_version": 2, "corrections": corrections, "compound_corrections": compound})
    return sr.corrections.CorrectionSet.from_string(text), correctionlib.CorrectionSet.from_string(text)


def arguments(seed):
    """Half of the reals lie on edges. Some inputs are scalars."""
    rng = np.random.default_rng(seed)
    reals = np.where(rng.random((3, ROWS)) < 0.5, rng.integers(-90, 90, (3, ROWS)) / 16, rng.normal(0, 3, (3, ROWS)))
    columns = [*reals, *rng.integers(-7, 8, (2, ROWS))]
    columns[1:] = [column[0].item() if rng.random() < 0.2 else column for column in columns[1:]]
    return [str(rng.choice(["up", "down"])), *columns]


def rows_of(given, rows):
    return [each[rows] if isinstance(each, np.ndarray) else each for each in given]


def scalars_of(given, row):
    return [each.item() if isinstance(each, np.generic) else each for each in rows_of(given, row)]


@pytest.mark.parametrize("seed", range(100))
def test_a_random_correction_gives_correctionlibs_values(backend, seed):
    ours, theirs = (each["c"] for each in both([Maker(seed, is_total=True).correction("c", 1 + seed % 3)]))
    given = arguments(seed)
    expected = theirs.evaluate(*given).tolist()
    assert ours.evaluate(*given).to_list() == expected
    assert [ours.evaluate(*scalars_of(given, row)) for row in range(5)] == expected[:5]


@pytest.mark.parametrize("seed", range(100, 160))
def test_a_random_correction_refuses_the_rows_that_correctionlib_does(backend, seed):
    ours, theirs = (each["c"] for each in both([Maker(seed, is_total=False).correction("c", 1 + seed % 3)]))
    given = arguments(seed)
    expected = {}
    for row in range(ROWS):
        try:
            expected[row] = theirs.evaluate(*scalars_of(given, row))
        except (RuntimeError, IndexError):
            expected[row] = None
    good = [row for row, value in expected.items() if value is not None]
    assert ours.evaluate(*rows_of(given, good)).to_list() == [expected[row] for row in good]
    for bad in [row for row, value in expected.items() if value is None][:4]:
        with pytest.raises(ValueError, match=f'correction "c": input "\\w+" is \\S+ in row {len(good)}, '):
            ours.evaluate(*rows_of(given, [*good, bad, bad]))


@pytest.mark.parametrize("output_op", ["+", "*", "/", "last"])
@pytest.mark.parametrize("input_op", ["+", "*", "/"])
def test_a_compound_correction_updates_its_inputs(backend, input_op, output_op):
    parts = []
    for k, (names, expression) in enumerate([("ab", "2+x*x+abs(y)"), ("ca", "1.5+abs(x-y)"), ("bca", "9+x*y*x*y+z*z")]):
        data = {"nodetype": "formula", "parser": "TFormula", "variables": list(names), "expression": expression}
        inputs = [{"name": name, "type": "real"} for name in names]
        parts.append({"name": f"p{k}", "version": 1, "inputs": inputs, "output": OUTPUT, "data": data})
    parts.append(Maker(3, is_total=True).correction("table", 2))
    compound = {"name": "all", "inputs": INPUTS, "output": OUTPUT, "stack": ["p0", "p1", "p2", "p0", "table"]}
    compound |= {"inputs_update": ["a", "c"], "input_op": input_op, "output_op": output_op}
    ours, theirs = (each.compound["all"] for each in both(parts, [compound]))
    np.testing.assert_array_equal(ours.evaluate(*arguments(1)).to_list(), theirs.evaluate(*arguments(1)))


@pytest.mark.parametrize("names", ["a", "ij", "abci", "abcijabci"])
@pytest.mark.parametrize("distribution", ["stdflat", "stdnormal", "normal"])
def test_hashprng_draws_correctionlibs_numbers(backend, distribution, names):
    data = {"nodetype": "hashprng", "inputs": list(names), "distribution": distribution}
    signature = {"name": "c", "version": 1, "inputs": INPUTS, "output": OUTPUT}
    ours, theirs = (each["c"] for each in both([signature | {"data": data}]))
    rng = np.random.default_rng(0)
    given = ["up", *rng.normal(size=(3, 20_000)), *rng.integers(-(2**62), 2**62, (2, 20_000))]
    found = ours.evaluate(*given)
    # The two sides have their own logarithms.
    most = 0 if distribution == "stdflat" else 4
    np.testing.assert_array_max_ulp(sr.to_numpy(found), theirs.evaluate(*given), most)
    assert ours.evaluate(*scalars_of(given, 7)) == found[7]
    with sr.default_backend("reference"):
        assert ours.evaluate(*rows_of(given, slice(500))).to_list() == found[:500].to_list()


UNARY = "log log10 exp erf sqrt abs cos sin tan acos asin atan cosh sinh tanh asinh atanh".split()  # noqa: SIM905


@pytest.mark.parametrize(
    "expression",
    [
        *(f"{name}(x)" for name in UNARY),
        *("acosh(1+x)", "atan2(x,-y)", "pow(x,y)", "pow(x,2)", "x^y^z", "-x^2", "2^-x", "-2^2*x", "x--y", "x- -1.5e-1"),
        *("x/y/z", "x-y-z", "1+2*3-x/4*5", "x<y==y<z", "x>0.5||y>0.5&&z>0.5", "x[2]+t", "-(x+y)*-z", " ( x ) * 3. "),
        *("max(x,sqrt(-y))", "min(x,sqrt(-y))", "max(sqrt(-y),x)", "1/0+x", "sqrt(-x)&&1", "-[0]^2+[1]"),
    ],
)
def test_a_formula_means_what_it_does_in_correctionlib(backend, expression):
    data = {"nodetype": "formula", "parser": "TFormula", "variables": list("abca"), "parameters": [3.0, 0.25]}
    signature = {"name": "c", "version": 1, "inputs": INPUTS[1:4], "output": OUTPUT}
    ours, theirs = (each["c"] for each in both([signature | {"data": data | {"expression": expression}}]))
    given = np.random.default_rng(0).uniform(0.05, 0.95, (3, 200))
    # The two sides have their own elementary functions.
    np.testing.assert_allclose(sr.to_numpy(ours.evaluate(*given)), theirs.evaluate(*given), rtol=1e-15)
