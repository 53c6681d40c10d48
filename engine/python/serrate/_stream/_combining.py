"""What a streamed function may return, and how the results of its parts combine."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from serrate import _core
from serrate._behaviors._context import behavior_of, inherit, label, lasting_attrs
from serrate._core import Array, Histogram, Total
from serrate._interchange._buffers import from_buffers, to_buffers
from serrate._results import materialize
from serrate.hist._hist import Hist, is_fillable


class Rows(list[Array]):
    """The pieces of one array, in order."""


def _mapped(function: Callable[[Any, str], Any], nest: Any, place: str = "result") -> Any:
    """Dicts and named tuples keep their classes."""
    if isinstance(nest, dict):
        result = copy.copy(nest)
        for key, item in nest.items():
            result[key] = _mapped(function, item, f"{place}[{key!r}]")
        return result
    if isinstance(nest, tuple):
        return _tuple_like(nest, [_mapped(function, item, f"{place}[{k}]") for k, item in enumerate(nest)])
    return function(nest, place)


def _tuple_like(like: tuple[Any, ...], items: list[Any]) -> Any:
    return getattr(like, "_make", tuple)(items)


def _is_integer(item: object) -> bool:
    return isinstance(item, int | np.integer) and not isinstance(item, bool | np.timedelta64)


def _advice(item: object) -> str:
    if isinstance(item, float | np.floating):
        return "its sum would depend on the size of the parts; return sr.total(x) for sr.sum(x), and divide afterwards"
    if isinstance(item, list | np.ndarray):
        return "it could be rows or sums; return sr.Array(x) for rows, or else a histogram or a tuple"
    return "return histograms, totals, integers or arrays, in dicts and tuples"


def _leaves_of(result: object) -> list[Any]:
    """Raises if one of them cannot be combined."""
    leaves = []

    def check(item: object, place: str) -> None:
        if not (isinstance(item, Array | Histogram | Total | None) or is_fillable(item) or _is_integer(item)):
            raise TypeError(f"cannot combine {place}, of type {type(item).__name__}: {_advice(item)}")
        leaves.append(item)

    _mapped(check, result)
    return leaves


def _detached(item: Any, place: str) -> Any:
    if isinstance(item, Array):
        own = from_buffers(*to_buffers(item))
        return Rows([label(own, lasting_attrs(item), behavior_of(item))])
    if isinstance(item, Hist):
        item._settle()
    return int(item) if _is_integer(item) else item


class Finisher:
    """Computes the results of parts, so that they hold nothing of the parts' columns."""

    def __init__(self) -> None:
        self._latest: list[object] = []

    def __call__(self, result: object) -> Any:
        leaves = _leaves_of(result)
        fillable = list(filter(is_fillable, leaves))
        if set(map(id, fillable)) & set(map(id, self._latest)):
            raise ValueError(
                "the function returned the same histogram for two parts, which would count entries twice; "
                "make the histogram inside the function, or fill a copy"
            )
        self._latest = fillable
        materialize([item for item in leaves if isinstance(item, Array | Histogram | Total | Hist)])
        return _mapped(_detached, result)


def _kind(item: object) -> str:
    if isinstance(item, tuple):
        return f"a tuple of {len(item)}"
    kinds = {dict: "a dict", Rows: "an array", int: "an integer", Total: "a total", Hist: "a serrate.hist.Hist"}
    kinds[Histogram] = "a serrate.Histogram"
    return next((name for kind, name in kinds.items() if isinstance(item, kind)), "a hist.Hist")


def added(earlier: Any, later: Any, place: str = "result") -> Any:
    """Of results that a Finisher gave, which it uses up. None adds nothing, and neither does a missing key."""
    if earlier is None or later is None:
        return later if earlier is None else earlier
    if _kind(earlier) != _kind(later):
        raise TypeError(f"{place} is {_kind(later)}, but was {_kind(earlier)} in earlier parts")
    if isinstance(earlier, dict):
        for key, item in later.items():
            earlier[key] = added(earlier.get(key), item, f"{place}[{key!r}]")
        return earlier
    if isinstance(earlier, tuple):
        return _tuple_like(earlier, [added(earlier[k], item, f"{place}[{k}]") for k, item in enumerate(later)])
    if isinstance(earlier, Rows):
        earlier.extend(filter(len, later))
        return earlier
    return earlier._joined(later, later_by=0) if isinstance(earlier, Hist) else earlier + later


def joined(result: object) -> Any:
    """With an array for each Rows."""
    return _mapped(lambda item, _: inherit(_core.join_rows(item), item[:1]) if isinstance(item, Rows) else item, result)
