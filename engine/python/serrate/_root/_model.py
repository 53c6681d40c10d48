"""The fields of a tree, as the engine takes them. engine/io/root/tree.hpp has the same classes."""

import enum
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from serrate._core import Array


@dataclass
class Pages:
    """How an RNTuple stores a column. The pages of one cluster count as a basket."""

    is_split: bool
    are_ends: bool
    # As int64: each page's position in its basket, its size, its number of items, and whether a checksum follows it.
    of_baskets: list[bytes]


@dataclass
class Branch:
    """Numbers, whose baskets the engine decodes."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    is_jagged: bool
    header_bytes: int
    # As int64: each basket's first entry and then the number of entries, and each basket's position and size.
    starts: bytes
    places: bytes
    embedded: list[bytes]
    counter: "Branch | None" = None
    pages: Pages | None = None


@dataclass
class Served:
    """A column that uproot reads, from one entry up to another."""

    blank: Array
    read: Callable[[int, int], Array]
    cost: int
    is_jagged: bool


class Derived(enum.Enum):
    ENTRY = 0
    RANK = 1
    ZERO = 2


@dataclass
class Refused:
    reason: str


@dataclass
class Group:
    """Records, or lists of records."""

    fields: dict[str, "Field"] = field(default_factory=dict)
    is_list: bool = False
    record_name: str = ""


Field: TypeAlias = Branch | Served | Derived | Refused | Group
