"""Allocations that Python or NumPy makes for us."""

from collections.abc import Callable
from typing import TypeVar

from serrate import _core

Result = TypeVar("Result")


def allocating(size: int, make: Callable[[], Result], purpose: str = "") -> Result:
    """make(), which asks for about `size` bytes. If they are not there, every backend first returns its pool."""
    try:
        return make()
    except MemoryError:
        _core.trim_pools()
    try:
        return make()
    except MemoryError:
        raise MemoryError(f"out of host memory, asking for {size} bytes{purpose}") from None
