"""Running a query, and what can be done with any result."""

from collections import deque
from collections.abc import Mapping, ValuesView
from types import ModuleType
from typing import Any, TypeVar

from serrate import _core
from serrate._aliases import ArrayLike
from serrate._core import Array, Histogram, Record, Total
from serrate._keywords import HIGH_LEVEL, awkward_keywords
from serrate.hist import Hist

Nest = TypeVar("Nest")


def _results_in(nest: object) -> list[Array | Record | Histogram]:
    """Looks into mappings, lists, tuples and sets, and at the attributes of other objects."""
    found = []
    pending = [nest]
    # Holding each object keeps its id from being used again.
    seen: dict[int, object] = {}
    while pending:
        item = pending.pop()
        if isinstance(item, Array | Record | Histogram):
            found.append(item)
        elif id(item) in seen or isinstance(item, str | int | float | type | ModuleType):
            continue
        else:
            seen[id(item)] = item
            pending += _parts_of(item)[::-1]
    return found


def _parts_of(item: object) -> list[object]:
    if isinstance(item, Total):
        return [item.__getstate__()]
    if isinstance(item, Mapping):
        return list(item.values())
    if isinstance(item, list | tuple | set | frozenset | deque | ValuesView):
        return list(item)
    # The attributes, be they in a dict, in slots or in both.
    state = object.__getstate__(item) if hasattr(item, "__dict__") or hasattr(item, "__slots__") else None
    return [] if state is None else [state]


@awkward_keywords(**HIGH_LEVEL)
def materialize(array: Nest) -> Nest:
    """Loads and computes every array and histogram in a result, and returns the result.

    It may be any nest of dicts, lists, tuples, dataclasses and other objects. All that is in it is planned together:
    each column is read once, common work is done once, and the histograms come back together. An object that holds
    all of a file's events has every column read, so pass only its results. A generator is left alone.

    An array that uses only a small part of its source's memory gets a copy of that part, so the rest can be freed.

    >>> x = sr.Array([[1.0, 2.0], [3.0]])
    >>> done = sr.materialize({"twice": x * 2, "spectra": [sr.histogram(x * k, 2, (0, 8)) for k in (1, 2)]})
    >>> done["twice"].is_virtual
    False
    """
    _core.materialize([array] if isinstance(array, (Array, Histogram)) else _results_in(array))
    return array


def plan(result: object) -> str:
    r"""The steps that `materialize` has yet to take for a result, as a table. Runs nothing.

    >>> print(sr.plan(sr.query("y = x * 2\nsum(y, axis=1)", x=sr.Array([[1, 2], [3]]))))
    step  runs    after  line     for
    1     reduce         query:2  sum (fused: multiply)
    """
    return _core.plan(_results_in(result))


def _rounded(result: object) -> object:
    """With plain values for the totals and the Hists in dicts and tuples, which the engine does not hash."""
    if isinstance(result, Total):
        return float(result)
    if isinstance(result, Hist):
        return repr((result.axes, result.storage)), result.values(flow=True), result.variances(flow=True)
    if isinstance(result, dict):
        return {key: _rounded(item) for key, item in result.items()}
    return tuple(map(_rounded, result)) if isinstance(result, tuple) else result


def digest(result: object) -> str:
    """A 128-bit hash of a result's type and value bits, which does not depend on layout or backend.

    >>> sr.digest(sr.Array([[1], [2, 3]])) == sr.digest(sr.Array([[2, 3], [1]])[::-1])
    True
    """
    return _core.digest(_rounded(result))


def query(text: str, inputs: Mapping[str, ArrayLike] | None = None, /, **named: ArrayLike) -> Any:
    """Runs text in the query language on arrays, as `serrate query` does. The text decides the type of the result.

    >>> sr.query("num(x[x > 1])", x=[[1, 2, 3], [], [4]]).to_list()
    [2, 0, 1]
    """
    return _core.run_query(text, {**(inputs or {}), **named})
