"""Applying Arrow's compute functions to the strings of an array."""

from collections.abc import Callable
from typing import Any

from serrate import _core
from serrate._behaviors import _axes
from serrate._behaviors._context import arrays_among, inherit, require_host
from serrate._core import Array, Record, operations
from serrate._interchange._arrow import from_arrow, to_arrow
from serrate._interchange._numpy import from_numpy
from serrate._outline import outline_of


def _is_text(strings: Array) -> bool:
    return "bytes" not in outline_of(strings).items


def _plain(array: Array) -> Any:
    """As a pyarrow.Array, with any strings in the one layout that all functions take."""
    import pyarrow as pa

    given = to_arrow(array, extensionarray=False)
    if outline_of(array).items not in (("string",), ("bytes",)):
        return given
    kind = pa.large_string() if _is_text(array) else pa.large_binary()
    return given.cast(kind if array.ndim == 1 else pa.large_list(kind))


def compute(function: str, strings: Array, *arguments: Any, missing: bool = False, **options: Any) -> Array:
    """Calls a function of pyarrow.compute. "utf8_" becomes "ascii_" or "binary_" for bytes. Any `arguments` that are
    arrays go item by item with the strings. The result keeps an option only with `missing`."""
    import pyarrow as pa
    import pyarrow.compute as pc

    require_host(strings, "A string function")
    given = _plain(strings)
    if function == "binary_join":
        given = given.cast(pa.large_list(pa.large_string() if _is_text(strings) else pa.large_binary()))
    as_text = False
    if not _is_text(strings) and function.startswith("utf8_"):
        name = function.removeprefix("utf8_").removesuffix("_codeunits").replace("is_digit", "is_decimal")
        as_text = not hasattr(pc, f"binary_{name}")
        function = ("ascii_" if as_text else "binary_") + name.replace("is_numeric", "is_decimal")
    if not _is_text(strings) and (as_text or function == "string_is_ascii"):
        as_text, given = True, given.view(pa.large_string())

    def operand(value: Any) -> Any:
        return _plain(value) if isinstance(value, Array) else value

    result = getattr(pc, function)(given, *map(operand, arguments), **options)
    if as_text and pa.types.is_large_string(result.type):
        result = result.view(pa.large_binary())
    elif as_text and pa.types.is_list(result.type):
        result = result.view(pa.list_(pa.large_binary()))
    home = _core.backend_of(strings)
    found = result.drop_null()
    if pa.types.is_struct(found.type):
        found = found.cast(pa.struct([field.with_nullable(False) for field in found.type]))
    present: Array = operations["drop_none"](from_arrow(found, backend=home))
    if not missing:
        return present
    # An index with missing values puts the results back in their places.
    valid = from_numpy(result.is_valid().to_numpy(zero_copy_only=False), backend=home)
    return present[operations["mask"](operations["cumsum"](valid) - 1, valid)]  # type: ignore[no-any-return]


def on_strings(function: Callable[..., Array], *inputs: Any, depth: int = 0) -> Array:
    """Broadcasts the inputs, and calls the function on flat arrays of the first one's strings, or with `depth` its
    lists of strings. With a single input, whatever is not a string stays as it is."""

    def at_level(first: Array, *others: Array) -> tuple[Array] | None:
        kind = _core.names_of(first)[2]
        if depth or kind in ("string", "bytes"):
            return (function(first, *others),)
        if kind == "unknown":
            return (function(Array([""], backend=_core.backend_of(first))[:0], *others),)
        if kind and others:
            raise _core.ArgumentError(f"strings are needed, not {kind}")
        return (first,) if kind else None

    arrays = arrays_among(inputs)
    (result,) = _core.broadcast_with(at_level, list(inputs), True, depth)
    inherit(result, arrays)
    if isinstance(result, Array | Record) and (axes := _axes.joined(arrays, lines_up_innermost=False)):
        _axes.set_axes(
            result, {name: k for name, k in axes.items() if 0 <= k < _axes.depth_of(result)} if depth else axes
        )
    return result  # type: ignore[no-any-return]
