"""Turns the arguments of Hist.fill into one pending flat histogram."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from serrate import _core
from serrate._core import HistAxis
from serrate.hist._axes import Axes, Category
from serrate.hist._flattening import entries
from serrate.hist._sums import Categories, Fill


def in_order(axes: Axes, positional: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
    """One value for each axis."""
    if len(positional) > len(axes):
        raise TypeError(f"fill: there are {len(positional)} values for {len(axes)} axes; give weights as weight=")
    values = dict(enumerate(positional))
    for name, value in named.items():
        if name not in axes.name:
            raise TypeError(f"fill: no axis {_core.not_among(name, list(axes.name))}")
        if axes.name.index(name) in values:
            raise TypeError(f"fill: the axis {name!r} is given both by position and by name")
        values[axes.name.index(name)] = value
    for position, axis in enumerate(axes):
        if values.get(position) is None:
            raise TypeError(f"fill: there are no values for the axis {axis.name or position!r}")
    return [values[position] for position in range(len(axes))]


def _first_seen(value: Any, others: list[Any]) -> list[Any]:
    """The distinct values of the entries that will be counted, in the order in which they first occur."""
    ops = _core.operations
    items = next(entries([value, *others]))
    order = ops["argsort"](items)
    runs = ops["run_lengths"](items[order])
    distinct: list[Any] = items[ops["sort"](order[ops["cumsum"](runs) - runs])].to_list()
    return distinct


def plan_fill(axes: Axes, values: list[Any], weight: Any, cells: int) -> Fill:
    """Launches nothing, unless an array goes on a category axis."""
    natives: list[HistAxis] = []
    arrays: list[Any] = []
    categories: list[Categories] = []
    bins = cells or 1
    for axis, value in zip(axes, values, strict=True):
        if not isinstance(axis, Category):
            continue
        if isinstance(value, str) or not hasattr(value, "__len__"):
            category = axis._checked(value)
            is_known = axis.traits.growth or category in axis._births
            categories.append((category,) if is_known else (None,) if axis.traits.overflow else ())
            continue
        if axis.traits.growth:
            others = [other for other in (*values, None if cells else weight) if hasattr(other, "__len__")]
            found = _first_seen(value, [other for other in others if not isinstance(other, str)])
            categories.append(tuple(map(axis._checked, found)))
            natives.append(HistAxis.category(found, False))
        else:
            categories.append(tuple(axis._slots()))
            natives.append(axis._native())
        arrays.append(value)
    for axis, value in zip(axes, values, strict=True):
        if not isinstance(axis, Category):
            natives.append(axis._native())
            arrays.append(value)
            bins *= axis.extent
    histogram = _core.fill_hist(natives, arrays, 1 if weight is None and not arrays else weight, cells)
    return Fill(histogram, bins * math.prod(map(len, categories)), tuple(categories))
