"""Named axes: a dict from names to positions, which may be negative, and how each operation changes it."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from serrate import _core
from serrate._behaviors._context import AXES, attrs_of, label
from serrate._core import Array, Record
from serrate._outline import outline_of

Axes = dict[str, int]
NamedAxis = Mapping[str, int] | tuple[str | None, ...]


def axes_of(array: object) -> Axes:
    return dict(attrs_of(array).get(AXES, {}))


def depth_of(array: object) -> int:
    return _core.depth_of(array) - isinstance(array, Record) if isinstance(array, Array | Record) else 0


def set_axes(array: object, axes: Axes) -> None:
    attrs = attrs_of(array)
    attrs.pop(AXES, None)
    label(array, attrs | {AXES: axes} if axes else attrs, None)


def checked(given: NamedAxis, depth: int) -> Axes:
    if not isinstance(given, tuple | Mapping):
        raise TypeError(f"named_axis must be a tuple of names or a dict of positions, not {type(given).__name__}")
    axes = {name: k for k, name in enumerate(given) if name is not None} if isinstance(given, tuple) else dict(given)
    for name, position in axes.items():
        if not isinstance(name, str):
            raise ValueError(f"an axis is named by a string, not by {name!r}")
        if not -depth <= operator.index(position) < depth:
            raise ValueError(f"named_axis puts {name!r} at axis {position}, and the array has {depth} dimensions")
    return {name: int(position) for name, position in axes.items()}


def position_of(name: str, axes: Axes) -> int:
    if name not in axes:
        raise _core.ArgumentError(f"no axis is named {name!r}: one of {list(axes)} or an integer is needed")
    return axes[name]


def _moved(axes: Axes, old_depth: int, new_depth: int, move: Callable[[int], int | None]) -> Axes:
    """`move` counts from the outside, and gives None for an axis that goes. A negative position stays negative."""
    places = {name: move(position + old_depth * (position < 0)) for name, position in axes.items()}
    return {name: place - new_depth * (axes[name] < 0) for name, place in places.items() if place is not None}


def joined(arrays: Sequence[Array | Record], lines_up_innermost: bool) -> Axes:
    """The names of arrays that are broadcast together, which must agree."""
    depth = max(map(depth_of, arrays), default=0)
    is_regular = lines_up_innermost and not any(outline_of(array).is_ragged for array in arrays)
    axes: Axes = {}
    for array in arrays:
        own = depth_of(array)
        shift = (depth - own) * is_regular
        for name, position in _moved(axes_of(array), own, depth, shift.__add__).items():
            for other, place in axes.items():
                if other != name and (place - position) % max(depth, 1) == 0:
                    raise ValueError(
                        f"The named axes are incompatible. Got: {other} and {name} for positional axis {position}"
                    )
            axes.setdefault(name, position)
    return axes


def after_operation(name: str, given: Mapping[str, Any], axes: Axes, depth: int, result: Array | Record) -> Axes:
    """`given` has the call's arguments and defaults, and `depth` is that of its arrays."""
    change = depth_of(result) - depth
    if name in ("ravel", "unflatten", "categories", "group_by", "histogram") or (
        change and given.get("axis", 0) is None
    ):
        return {}
    if not change or "axis" not in given:
        return axes
    axis = given["axis"] + depth * (given["axis"] < 0)
    if name == "num":
        return {key: 0 for key, position in axes.items() if position % depth == axis}
    if name in ("is_none", "local_index"):
        return _moved(axes, depth, depth + change, lambda k: k if k <= axis else None)
    if change > 0:
        return _moved(axes, depth, depth + change, lambda k: k + change * (k > axis))
    return _moved(axes, depth, depth - 1, lambda k: None if k == axis else k - (k > axis))


def by_position(key: Mapping[str | int, Any], array: Array | Record) -> tuple[Any, ...]:
    """A subscript such as {"jets": 0} as (:, 0)."""
    entries: list[Any] = [slice(None)] * depth_of(array)
    for axis, entry in key.items():
        position = position_of(axis, axes_of(array)) if isinstance(axis, str) else axis
        if not -len(entries) <= position < len(entries):
            raise IndexError(f"the array has no axis {position}")
        entries[position] = slice(None) if entry is ... else entry
    while entries and isinstance(entries[-1], slice) and entries[-1] == slice(None):
        entries.pop()
    return tuple(entries)


def _is_field(entry: object) -> bool:
    return isinstance(entry, str) or (isinstance(entry, list) and bool(entry) and isinstance(entry[0], str))


def after_subscript(array: Array | Record, key: object, result: Array | Record) -> Axes:
    given = key if isinstance(key, tuple) else (key,)
    entries = [entry for entry in given if not _is_field(entry)]
    if not entries:
        return axes_of(array)
    spans = [0 if entry is None or entry is ... else depth_of(entry) or 1 for entry in entries]
    depth = depth_of(array)
    # For each axis of the result, the one that it was.
    sources: list[int | None] = []
    axis = 0
    for entry, span in zip(entries, spans, strict=True):
        count = max(depth - sum(spans), 0) if entry is ... else span
        if entry is None:
            sources.append(None)
        elif not hasattr(type(entry), "__index__") or getattr(entry, "ndim", 0) > 0:
            sources += range(axis, axis + count)
        axis += count
    sources += range(axis, depth)
    # Index arrays of several dimensions, or several of them, make new axes.
    if len(entries) == len(given) and len(sources) != depth_of(result):
        return {}
    return _moved(axes_of(array), depth, len(sources), lambda k: sources.index(k) if k in sources else None)
