"""A function for each entry in the engine's table. The build writes their stubs from the same table."""

from serrate._core import operations

globals().update(operations)
__all__ = list(operations)
