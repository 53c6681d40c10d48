"""Arrow's PyCapsule protocol, in and out."""

from typing import TYPE_CHECKING, Any

from serrate import _core
from serrate._aliases import ArrayLike, SupportsArrow
from serrate._backends import findable
from serrate._buffers import from_buffers, to_buffers
from serrate._core import Array
from serrate._keywords import ARROW_HINTS, ARROW_LAYOUT, HIGH_LEVEL, awkward_keywords
from serrate._methods import method

if TYPE_CHECKING:
    import pyarrow


class _Capsules:
    """Hands pyarrow capsules that are already made."""

    def __init__(self, capsules: Any) -> None:
        self.capsules = capsules

    def __arrow_c_schema__(self) -> Any:
        return self.capsules

    def __arrow_c_array__(self, requested_schema: object = None) -> Any:
        return self.capsules


@awkward_keywords(generate_bitmasks=False, **HIGH_LEVEL)
def from_arrow(array: SupportsArrow, *, backend: str | None = None, copy: bool = False) -> Array:
    """An array, table or stream of any library that has Arrow's PyCapsule protocol: pyarrow, Polars, DuckDB and others.

    The memory of a single chunk is shared, and must not change afterwards, unless `copy` is true.

    >>> import pyarrow as pa
    >>> sr.from_arrow(pa.table({"hits": [[1, 2], []]})).to_list()
    [{'hits': [1, 2]}, {'hits': []}]
    """
    findable(backend)
    if hasattr(array, "__arrow_c_array__"):
        schema, data = array.__arrow_c_array__()
        result = _core.from_arrow_array(schema, data, backend)
    elif hasattr(array, "__arrow_c_stream__"):
        result = _core.from_arrow_stream(array.__arrow_c_stream__(), backend)
        if not isinstance(result, Array):
            import pyarrow as pa

            return from_arrow(pa.nulls(0, pa.field(_Capsules(result)).type), backend=backend)
    else:
        raise TypeError(f"{type(array).__name__} has neither __arrow_c_array__ nor __arrow_c_stream__")
    return from_buffers(*to_buffers(result), backend=backend, copy=True) if copy else result


@awkward_keywords(ARROW_HINTS, string_to32=False, bytestring_to32=False, **ARROW_LAYOUT)
def to_arrow(array: ArrayLike) -> "pyarrow.Array":
    """The array as a pyarrow.Array, which shares a host backend's numbers.

    >>> sr.to_arrow([[1, 2], None]).to_pylist()
    [[1, 2], None]
    """
    import pyarrow as pa

    return pa.array(_Capsules(_core.to_arrow(array, False, False)))


@awkward_keywords(ARROW_HINTS, string_to32=False, bytestring_to32=False, **ARROW_LAYOUT)
def to_arrow_table(array: ArrayLike) -> "pyarrow.Table":
    """The array as a pyarrow.Table: a column for each field or, if it is not of records, one named "".

    >>> sr.to_arrow_table([{"n": 2, "hits": [1, 2]}]).column_names
    ['n', 'hits']
    """
    import pyarrow as pa

    return pa.table(pa.record_batch(_Capsules(_core.to_arrow(array, True, False))))


# The protocol lets a producer ignore the schema that is requested.
@method("__arrow_c_array__", Array)
def _arrow_c_array(self: Array, requested_schema: object = None) -> Any:
    return _core.to_arrow(self, False, False)


@method("__arrow_c_stream__", Array)
def _arrow_c_stream(self: Array, requested_schema: object = None) -> Any:
    return _core.to_arrow(self, False, True)
