"""The few facts about a type that decide how another library can take an array."""

from typing import Any, NamedTuple

import numpy as np

from serrate import _core


class Outline(NamedTuple):
    # What lies under the lists, options and unions: dtypes, "string", "bytes", "record" or "unknown".
    items: list[str]
    # Whether there is a list of variable length or a union.
    is_ragged: bool
    has_option: bool

    @property
    def dtypes(self) -> list[np.dtype[Any]]:
        """Those of the items, or none unless all are numbers or times."""
        is_numeric = {"string", "bytes", "record", "unknown"}.isdisjoint(self.items)
        return [np.dtype(name) for name in self.items] if is_numeric else []

    @property
    def kinds(self) -> set[str]:
        return {dtype.kind for dtype in self.dtypes}

    @property
    def is_full_rectangle(self) -> bool:
        return not self.is_ragged and not self.has_option


def outline_of(array: Any) -> Outline:
    return Outline(*_core.outline_of(array))
