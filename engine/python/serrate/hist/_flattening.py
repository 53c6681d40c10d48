"""What hist's own `fill_flattened` asks of an array: this module is its `_histogram_module_`."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from serrate._core import Array, operations


def unpack(array: Array) -> dict[str, Array] | None:
    return {name: array[name] for name in array.fields} or None


def entries(values: Sequence[Any]) -> Iterator[Array]:
    """Flat arrays of one length, without the entries in which any value is missing."""
    return (operations["flatten"](x, axis=None) for x in operations["broadcast_arrays"](*values, right_broadcast=False))


def broadcast_and_flatten(values: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(map(np.asarray, entries(values)))


Array._histogram_module_ = sys.modules[__name__]  # type: ignore[attr-defined]
