"""Follows NanoAOD's index branches, into the collections as they were read.

An object knows its event by its field `_entry`, and an array knows those collections by one of its attrs. So neither is
disturbed by cuts. Here a position counts through the objects of all events.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from serrate import _core
from serrate._behaviors._context import attrs_of, inherit
from serrate._core import Array, Record, operations

ENTRY, RANK = "_entry", "_rank"
# Each Origin has a key of its own, so that it shows if the objects of two get into one array.
KEY = "@nanoaod "

flatten, num, where, mask = (operations[name] for name in ("flatten", "num", "where", "mask"))


class Collection:
    def __init__(self, lists: Array) -> None:
        self.lists = lists
        self.items = flatten(lists)
        self.counts = num(lists)
        self.starts = np.cumsum(self.counts) - self.counts

    def position(self, rows: Array, index: Array) -> Any:
        """-1 where the event has no such object."""
        index = operations["values_astype"](index, np.int64)
        return where((index >= 0) & (index < self.counts[rows]), self.starts[rows] + index, -1)

    def at(self, positions: Any) -> Any:
        return self.items[mask(positions, positions >= 0)]


class Ancestry:
    """The relations between all generated particles, as positions."""

    def __init__(self, particles: Collection) -> None:
        self._particles = particles
        self._own = operations["local_index"](particles.items, axis=0)
        rows = operations["broadcast_arrays"](operations["local_index"](particles.counts), particles.lists[ENTRY])[0]
        self.parents = particles.position(flatten(rows), particles.items["genPartIdxMother"])

    def _of(self, values: Any, positions: Any) -> Any:
        """Any value where the position is -1."""
        return values[np.maximum(positions, 0)]

    def _is_same_kind(self, positions: Any) -> Any:
        kinds = self._particles.items["pdgId"]
        return (positions >= 0) & (self._of(kinds, positions) == kinds)

    @cached_property
    def _first_copies(self) -> Any:
        """Each round doubles the steps that are taken. Their number is bounded, since a record may run in a circle."""
        copies = where(self._is_same_kind(self.parents), self.parents, self._own)
        for _ in range(int(operations["max"](self._particles.counts, mask_identity=False, initial=0)).bit_length()):
            copies, before = copies[copies], copies
            if operations["all"](copies == before):
                break
        return copies

    @cached_property
    def distinct_parents(self) -> Any:
        found = self.parents[self._first_copies]
        return where(self._is_same_kind(found), -1, found)

    def _owned(self, owners: Any, comes_last: Any = 0) -> Any:
        """For each particle, a list of those that have it as their owner."""
        keys = operations["unflatten"](2 * owners + comes_last, self._particles.counts)
        order = flatten(operations["argsort"](keys, stable=True) + self._particles.starts)
        order = order[owners[order] >= 0]
        ends: Any = np.searchsorted(owners[order], self._own, side="right")
        starts = where(self._own > 0, self._of(ends, self._own - 1), 0)
        return operations["unflatten"](self._particles.items[order], ends - starts)

    @cached_property
    def children(self) -> Any:
        return self._owned(self.parents)

    @cached_property
    def distinct_children(self) -> Any:
        return self._owned(self.distinct_parents)

    @cached_property
    def distinct_children_deep(self) -> Any:
        is_copy = self._is_same_kind(self.parents)
        owners = self._of(self._first_copies, self.parents)
        counts = (self.parents >= 0) & (~is_copy | (num(self.children) == 0)) & (self.distinct_parents[owners] >= 0)
        return self._owned(where(counts, owners, -1), is_copy)


class Origin:
    """Events as they were read."""

    def __init__(self, events: Array) -> None:
        self._events = events
        self._collections: dict[str, Collection] = {}
        self._first_entry: int | None = None
        self._moved: dict[str, Origin] = {}

    def on(self, backend: str) -> "Origin":
        """For objects that to_backend has moved."""
        if backend == _core.backend_of(self._events):
            return self
        if backend not in self._moved:
            self._moved[backend] = Origin(_core.to_backend(self._events, backend))
        return self._moved[backend]

    def collection(self, name: str, purpose: str) -> Collection:
        if name not in self._events.fields:
            raise ValueError(f"{purpose} needs the collection {name}, which the file does not have")
        if name not in self._collections:
            lists = self._events[name]
            # Some files of a dataset may lack it.
            is_optional = _core.outline_of(num(lists))[2]
            self._collections[name] = Collection(operations["fill_none"](lists, [], axis=0) if is_optional else lists)
        return self._collections[name]

    @cached_property
    def ancestry(self) -> Ancestry:
        return Ancestry(self.collection("GenPart", "a particle's family"))

    def rows(self, entries: Array, target: str) -> Any:
        """A part of a stream begins at a later entry than 0, which any object tells. The target is read anyway."""
        if self._first_entry is None and len(entries) > 0:
            names = sorted(self._events.fields, key=target.__ne__)
            known = (self.collection(each, "") for each in names if ENTRY in self._events[each].fields)
            some = next(each for each in known if len(each.items) > 0)
            self._first_entry = int(some.items[ENTRY][0] - operations["argmax"](some.counts > 0))
        return entries - (self._first_entry or 0)


def follow(objects: Any, target: str, purpose: str, fields: list[str], look_up: Callable[..., Any]) -> Any:
    """Calls look_up(origin, rows, *fields) on flat arrays, and gives its result the objects' lists and options."""
    origins = [origin for key, origin in attrs_of(objects).items() if key.startswith(KEY)]
    if len(origins) > 1:
        raise ValueError(f"{purpose}: the array mixes several calls of from_root; give all the files to one call")
    if not origins or ENTRY not in objects.fields:
        raise ValueError(f'{purpose} needs objects that still come from from_root(..., schema="nanoaod")')
    for field in fields:
        if field not in objects.fields:
            raise ValueError(f"{purpose} needs the field {field}, which these objects do not have")

    def on_items(entries: Array, *indexes: Array) -> tuple[Any]:
        origin = origins[0].on(_core.backend_of(entries))
        return (look_up(origin, origin.rows(entries, target), *indexes),)

    many = _core.as_one_row(objects) if isinstance(objects, Record) else objects
    found = inherit(_core.broadcast_with(on_items, [many[field] for field in [ENTRY, *fields]], False, 0)[0], [objects])
    return found[0] if isinstance(objects, Record) else found
