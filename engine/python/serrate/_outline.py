"""The few facts about a type that decide how another library can take an array."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from serrate import _core


@dataclass(frozen=True)
class Outline:
    # What lies under the lists, options and unions: dtypes, decimal types, "string", "bytes", "record" or "unknown".
    items: tuple[str, ...]
    # Whether there is a list of variable length or a union.
    is_ragged: bool
    has_option: bool

    @cached_property
    def has_decimals(self) -> bool:
        return any(name.startswith("decimal") for name in self.items)

    @cached_property
    def dtypes(self) -> list[np.dtype[Any]]:
        """Those of the items, or none unless all are numbers or times."""
        is_numeric = {"string", "bytes", "record", "unknown"}.isdisjoint(self.items) and not self.has_decimals
        return [np.dtype(name) for name in self.items] if is_numeric else []

    @cached_property
    def kinds(self) -> set[str]:
        return {dtype.kind for dtype in self.dtypes}

    @cached_property
    def nan(self) -> Any:
        """NaN or NaT in the first dtype that has one, or None."""
        dtype = next((dtype for dtype in self.dtypes if dtype.kind in "fcmM"), None)
        return None if dtype is None else np.array("NaT" if dtype.kind in "mM" else np.nan, dtype)[()]

    @cached_property
    def is_full_rectangle(self) -> bool:
        return not self.is_ragged and not self.has_option


_outline = cache(Outline)


def outline_of(array: Any) -> Outline:
    items, is_ragged, has_option = _core.outline_of(array)
    return _outline(tuple(items), is_ragged, has_option)
