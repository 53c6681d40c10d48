"""The cases of every operation in the table of operations, and their data.

Ufuncs, reducers and statistics get their cases from their section of the table. Any other operation needs a line here.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import serrate as sr
from workloads import draw_offsets, draw_values


@dataclass(frozen=True)
class Case:
    """Python text over the names of `draw_inputs`. A peer with no text of its own is left out, except that Awkward
    runs Serrate's text if it or NumPy has the function."""

    text: str
    awkward: str | None = None
    numpy: str | None = None
    polars: str | None = None
    # Otherwise Awkward's formula cancels in float32, so its result is timed but cannot be compared.
    is_well_conditioned: bool = True


def draw_inputs(items: int, backend: str) -> dict[str, Any]:
    """Each holds about that many items. Those of strings hold a quarter as many strings."""
    random = np.random.default_rng(4)
    counts = np.diff(draw_offsets("mean 5", items))
    strings = items // 4
    string_counts = np.diff(draw_offsets("mean 5", strings))

    def words(distinct: int, prefix: str = "") -> Any:
        letters = random.integers(ord("a"), ord("z") + 1, (distinct, len(prefix) + 16), dtype=np.uint8)
        letters[:, : len(prefix)] = list(prefix.encode())
        lengths = len(prefix) + random.integers(6, 17, distinct)
        lists = sr.unflatten(letters[np.arange(letters.shape[1]) < lengths[:, None]], lengths)
        return sr.enforce_type(lists, "string")[random.integers(0, distinct, strings)]

    def lists(values: Any) -> Any:
        return sr.unflatten(values, counts)

    with sr.default_backend(backend):
        flat, other = sr.Array(draw_values(items, 2)), sr.Array(draw_values(items, 3))
        keys = sr.Array(random.integers(0, 100, items))
        x, y, n = lists(flat), lists(other), lists(keys)
        names = words(strings // 4)
        first, second = sr.zip({"a": flat[::2], "b": keys[::2]}), sr.zip({"a": flat[1::2], "c": other[1::2]})
        shuffle = random.permutation(items)
        momenta = {"pt": x * 50 + 1, "eta": y * 4 - 2, "phi": n / np.float32(16) - 3, "mass": y}
        vectors = sr.zip(
            {key: sr.values_astype(part, "float64") for key, part in momenta.items()}, with_name="Momentum4D"
        )
        arrays = {
            "flat": flat,
            "other": other,
            "keys": keys,
            "ids": sr.Array(random.integers(0, 1 << 40, items // 4)[random.integers(0, items // 4, items)]),
            "edges": sr.Array(np.linspace(0, 1, 101) ** 2),
            "counts": sr.Array(counts),
            "x": x,
            "y": y,
            "n": n,
            "z": x + y * 1j,
            "flags": y > 0.5,
            "deep": sr.unflatten(x, np.diff(draw_offsets("mean 5", len(x)))),
            "long": sr.unflatten(flat, np.diff(draw_offsets("mean 100", items))),
            "grid": sr.unflatten(flat, 8),
            "wide": sr.unflatten(flat, 1000),
            "even": sr.from_regular(sr.unflatten(flat, 8)),
            "holes": sr.mask(x, y > 0.1),
            "gaps": sr.mask(x, random.random(len(x)) > 0.1),
            "records": sr.zip({"a": x, "b": n}),
            "names": names,
            "kinds": words(10),
            "paths": words(strings // 4, "/store/data/Run2018A/SingleMuon/NANOAOD/"),
            "phrases": sr.unflatten(names, string_counts),
            "digits": sr.Array([str(number) for number in range(1000, 9000, 7)])[random.integers(0, 1000, strings)],
            "coded": sr.to_categorical(words(100)),
            "mixed": sr.concatenate([flat[: items // 2], x[: len(x) // 2]])[
                random.permutation(items // 2 + len(x) // 2)
            ],
            "either": sr.concatenate([first, second])[shuffle],
            "v": vectors,
            "u": vectors[:, ::-1],
        }
        return {name: sr.materialize(sr.to_packed(array)) for name, array in arrays.items()}


# An array and an axis: each axis of lists and of lists of lists, then long and regular lists, and options.
AXES = ["x, axis=1", "x, axis=0", "x, axis=None", "deep, axis=1", "holes, axis=1"]
MORE_AXES = ["deep, axis=0", "long, axis=1", "long, axis=0", "grid, axis=0", "wide, axis=0", "gaps, axis=0"]
# The others take the same paths as these.
ALONG_MORE_AXES = {"sum", "max", "argmax", "mean", "sort", "cumsum", "median"}
IN_NUMPY = {"x, axis=None": "flat", "grid, axis=0": "grid", "wide, axis=0": "wide"}
IN_POLARS = {"sum", "min", "max", "mean", "median"}
INTEGER_UFUNCS = {"bitwise_and", "bitwise_count", "bitwise_or", "bitwise_xor", "gcd", "invert", "lcm"}
SHIFTS = {"left_shift": "n", "right_shift": "n", "ldexp": "x"}


def along_axes(name: str, text: str = "") -> Iterator[Case]:
    """`text` has {0} for the array and {1} for the axis."""
    for where in AXES + MORE_AXES * (name in ALONG_MORE_AXES):
        array, axis = where.split(", ")
        if axis == "axis=None" and name in ("sort", "argsort", "softmax"):
            array, axis = "flat", "axis=0"
        in_numpy = IN_NUMPY.get(where) if hasattr(np, name) else None
        in_polars = {"x, axis=None": f"flat.{name}()", "x, axis=1": f"x.list.{name}()"}.get(where)
        call = f"{name}({text or '{0}, {1}'})"
        yield Case(
            call.format(array, axis),
            awkward="" if name == "softmax" and where in ("x, axis=0", "deep, axis=1") else None,
            numpy=call.format(in_numpy, axis + ", stable=True" * name.endswith("sort")) if in_numpy else None,
            polars=in_polars if name in IN_POLARS else None,
            is_well_conditioned=name not in ("corr", "linear_fit") or axis != "axis=1",
        )


def of_ufunc(name: str, arity: int) -> Iterator[Case]:
    if name in SHIFTS:
        yield Case(f"{name}({SHIFTS[name]}, n & 7)")
    elif name in INTEGER_UFUNCS:
        yield Case(f"{name}(n{', n + 7' * (arity - 1)})")
    else:
        yield Case(f"{name}(x{' + 1' * (name == 'arccosh')}{', y' * (arity - 1)})")


def _dense(text: str) -> Case:
    return Case(text, numpy=text)


def _histogram(array: str, arguments: str) -> Case:
    wide = arguments.replace("(0, 1)", "(float64(0), float64(1))").replace("other", "other.astype(float64)")
    return Case(f"histogram({array}, {arguments}).counts", numpy=f"histogram({array}, {wide})[0]")


def _grouped_sum(key: str, values: str = "flat") -> Case:
    frame = f"DataFrame({{'key': {key}, 'value': {values}}})"
    return Case(
        f"sum(group_by({values}, {key}), axis=1)",
        awkward=f"order = argsort({key})\nsum(unflatten({values}[order], run_lengths({key}[order])), axis=1)",
        polars=f"{frame}.group_by('key').agg(col('value').sum()).sort('key')['value']",
    )


def _isin(array: str, members: str, numpy: bool = True) -> Case:
    text = f"isin({array}, {members})"
    return Case(text, numpy=text if numpy else None, polars=f"{array}.is_in({members}.implode())")


def _vector(name: str, theirs: str = "", arguments: str = "v") -> list[Case | str]:
    return [Case(f"{name}({arguments})", awkward=theirs or f"v.{name}")]


CASES: dict[str, list[Case | str]] = {
    "add": [
        "add(holes, y)",
        "add(x, counts)",
        "add(mixed, 1)",
        "add(z, z)",
        "add(deep, 1)",
        _dense("add(wide, wide[0])"),
    ],
    "multiply": ["multiply(z, z)", "multiply(gaps, 2)"],
    "equal": [
        Case("equal(kinds, 'serrate')", awkward="kinds == 'serrate'", polars="kinds == 'serrate'"),
        Case("equal(names[1:], names[:-1])", awkward="names[1:] == names[:-1]", polars="names[1:] == names[:-1]"),
        Case("equal(paths[1:], paths[:-1])", awkward="paths[1:] == paths[:-1]", polars="paths[1:] == paths[:-1]"),
    ],
    "less": [Case("less(names[1:], names[:-1])", awkward="", polars="names[1:] < names[:-1]")],
    "all": ["all(flags, axis=1)"],
    "any": ["any(flags, axis=1)", "any(x > 0.9, axis=1)"],
    "sum": ["sum(flags, axis=1)", "sum(n, axis=1)", "sum(n, axis=0)"],
    "floor_divide": ["floor_divide(n, 7)", _dense("floor_divide(ids, 1000)")],
    "remainder": ["remainder(n, 7)", _dense("remainder(keys - 50, 7)")],
    "var": [_dense("var(wide, axis=0)")],
    "power": ["power(x, 2)", "power(n, 3)"],
    "almost_equal": ["almost_equal(x, x * 1)"],
    "angle": ["angle(z)"],
    "array_equal": ["array_equal(x, x * 1)", "array_equal(holes, holes * 1)"],
    "broadcast_arrays": ["broadcast_arrays(x, counts)"],
    "clip": [Case("clip(flat, 0.25, 0.5)", numpy="clip(flat, 0.25, 0.5)", polars="flat.clip(0.25, 0.5)")],
    "full_like": ["full_like(x, 7)", "full_like(records, 7)"],
    "imag": ["imag(z)"],
    "isclose": ["isclose(x, y)"],
    "nan_to_none": ["nan_to_none(x)"],
    "nan_to_num": ["nan_to_num(x)"],
    "ones_like": ["ones_like(x)"],
    "real": ["real(z)"],
    "round": ["round(x, 2)"],
    "values_astype": ["values_astype(x, 'float64')", "values_astype(x * 100, 'int32')"],
    "where": ["where(flags, x, y)", "where(flags, holes, y)", "where(flat > 0.5)"],
    "zeros_like": ["zeros_like(x)"],
    "concatenate": [
        "concatenate([x, y])",
        "concatenate([x, y], axis=1)",
        "concatenate([deep, deep], axis=2)",
        "concatenate([holes, y], axis=1)",
        _dense("concatenate([wide, wide], axis=1)"),
        "concatenate([names, kinds])",
        "concatenate([mixed, mixed])",
    ],
    "flatten": ["flatten(x[:, 1:])", "flatten(deep, axis=2)", "flatten(gaps)", "flatten(holes, axis=None)"],
    "from_regular": ["from_regular(grid)"],
    "len": [Case("len(x)", awkward="len(x)")],
    "local_index": ["local_index(x)", "local_index(x, axis=0)", "local_index(deep, axis=1)"],
    "num": ["num(x)", "num(deep, axis=2)", "num(gaps)"],
    "ravel": ["ravel(deep)", "ravel(records)"],
    "to_packed": [
        "to_packed(x[::-1])",
        "to_packed(x[:, 1:])",
        "to_packed(x[flags])",
        "to_packed(x[counts > 4])",
        "to_packed(records[argsort(y)])",
        "to_packed(names[::-1])",
        "to_packed(either[::2])",
    ],
    "to_regular": ["to_regular(even)"],
    "unflatten": ["unflatten(flat, counts + 0)", "unflatten(flat, 8)"],
    "drop_none": ["drop_none(holes)", "drop_none(gaps)"],
    "fill_none": ["fill_none(holes, 0)", "fill_none(gaps, [], axis=0)"],
    "firsts": ["firsts(x)", "firsts(deep, axis=2)", "firsts(phrases)"],
    "is_none": ["is_none(holes, axis=1)", "is_none(gaps)"],
    "mask": ["mask(x, y > 0.5)", "mask(x, counts > 4)"],
    "pad_none": ["pad_none(x, 4)", "pad_none(x, 4, clip=True)", "pad_none(deep, 4, axis=2)"],
    "singletons": ["singletons(holes, axis=1)", "singletons(gaps)"],
    "fields": ["fields(records)"],
    "unzip": ["unzip(records)"],
    "with_field": ["with_field(records, y, 'c')", "with_field(records, counts, 'c')"],
    "with_name": ["with_name(records, 'Hit')"],
    "without_field": ["without_field(records, 'a')"],
    "zip": ["zip({'a': x, 'b': y})", "zip({'a': x, 'b': counts})"],
    "zip_no_broadcast": ["zip_no_broadcast({'a': x, 'b': y})"],
    "broadcast_fields": ["broadcast_fields(records, records[['a']])"],
    "categories": [
        "categories(coded)",
        Case("categories(to_categorical(kinds))", awkward="categories(str.to_categorical(kinds))"),
    ],
    "enforce_type": ["enforce_type(records, 'var * {a: float64, b: ?int32}')"],
    "from_categorical": ["from_categorical(coded)"],
    "is_categorical": ["is_categorical(coded)"],
    "is_tuple": ["is_tuple(records)"],
    "is_valid": ["is_valid(deep)"],
    "merge_option_of_records": ["merge_option_of_records(mask(records, flags))"],
    "merge_union_of_records": ["merge_union_of_records(either)"],
    "parameters": ["parameters(x)"],
    "strings_astype": [Case("strings_astype(digits, 'int64')", polars="digits.cast(Int64)")],
    "to_categorical": [Case("to_categorical(kinds)", awkward="str.to_categorical(kinds)")],
    "validity_error": ["validity_error(deep)"],
    "with_parameter": ["with_parameter(x, 'unit', 'GeV')"],
    "without_parameters": ["without_parameters(v)"],
    "sort": [
        *along_axes("sort"),
        Case("sort(keys)", numpy="sort(keys, stable=True)", polars="keys.sort()"),
        Case("sort(ids)", numpy="sort(ids, stable=True)", polars="ids.sort()"),
        *(Case(f"sort({array})", polars=f"{array}.sort()") for array in ("names", "kinds", "paths")),
        "sort(phrases)",
    ],
    "argsort": [*along_axes("argsort"), "argsort(names)"],
    "unique": [
        Case("unique(n)", polars="n.list.unique().list.sort()"),
        *(Case(f"unique({a})", numpy=f"unique({a})", polars=f"{a}.unique().sort()") for a in ("keys", "ids", "flat")),
        *(Case(f"unique({array})", polars=f"{array}.unique().sort()") for array in ("names", "kinds")),
    ],
    "run_lengths": ["run_lengths(keys)", "run_lengths(n)", "run_lengths(kinds)"],
    "group_by": [
        _grouped_sum("keys"),
        _grouped_sum("ids"),
        _grouped_sum("kinds", "flat[: len(kinds)]"),
        "group_by(x, n)",
    ],
    "isin": [
        _isin("keys", "keys[:5]"),
        _isin("ids", "ids[:50_000]"),
        _isin("names", "names[:1000]", numpy=False),
        "isin(n, n[:, :2])",
    ],
    "searchsorted": [
        Case("searchsorted(edges, flat)", awkward="", numpy="searchsorted(edges, flat)"),
        Case("searchsorted(sort(ids), ids)", awkward="", numpy="searchsorted(sort(ids), ids)"),
        Case("searchsorted(sort(x), y)", awkward=""),
    ],
    "argcartesian": ["argcartesian([x, y])"],
    "argcombinations": ["argcombinations(x, 2)"],
    "cartesian": ["to_packed(cartesian([x, y]))", "to_packed(cartesian([x, y], nested=True))"],
    "combinations": [
        "to_packed(combinations(x, 2))",
        "to_packed(combinations(x, 3))",
        "to_packed(combinations(deep, 2, axis=2))",
    ],
    "histogram": [
        _histogram("flat", "100, (0, 1)"),
        _histogram("flat", "100, (0, 1), weights=other"),
        _histogram("flat", "edges"),
        _histogram("flat", "edges, weights=other"),
        _histogram("flat", "10_000, (0, 1), weights=other"),
    ],
    "boost": [
        Case("b = boost(v, u)\nb.px, b.py, b.pz, b.energy", awkward="b = v.boost(u)\nb.px, b.py, b.pz, b.energy")
    ],
    "delta_phi": _vector("delta_phi", "v.deltaphi(u)", "v, u"),
    "delta_r": _vector("delta_r", "v.deltaR(u)", "v, u"),
    "metric_table": _vector("metric_table", "a, b = unzip(cartesian([v, u], nested=True))\na.deltaR(b)", "v, u"),
    "nearest": [
        Case(
            "nearest(v, u).pt",
            awkward="a, b = unzip(cartesian([v, u], nested=True))\n"
            "firsts(b.pt[argmin(a.deltaR(b), axis=2, keepdims=True)], axis=2)",
        )
    ],
    "vector_sum": [Case("vector_sum(v, axis=1).px", awkward="sum(v, axis=1).px")],
    **{name: _vector(name) for name in ("energy", "eta", "mass", "phi", "pt", "px", "py", "pz", "rapidity")},
    # NumPy's numbers are other ones, so there is no result to agree with.
    "normal": ["normal(counts, like=x)"],
    "uniform": ["uniform(counts, like=x)"],
}
ARGUMENTS = {
    "corr": "{0}, {0} * {0}, {1}",
    "covar": "{0}, {0} * {0}, {1}",
    "linear_fit": "{0}, {0} * {0}, {1}",
    "moment": "{0}, 3, {1}",
    "quantile": "{0}, 0.25, {1}",
}


def all_cases() -> dict[str, list[Case]]:
    """The cases of each operation. One that is another's second name has none of its own."""
    found = {}
    for name, section, parameters, *_, summary, _, _ in sr._core.describe_operations():
        if summary.startswith("Another name for"):
            continue
        cases: list[Case] = []
        if section == "Ufuncs":
            cases += of_ufunc(name, len(parameters))
        elif section in ("Reducers", "Statistics"):
            cases += along_axes(name, ARGUMENTS.get(name, ""))
        cases += (Case(case) if isinstance(case, str) else case for case in CASES.get(name, []))
        if not cases:
            raise LookupError(f"the operation {name} has no case; add one to CASES in {__file__}")
        found[name] = cases
    return found
