"""Arrow's PyCapsule protocol, in and out."""

import functools
import importlib.util
import re
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from serrate import _core
from serrate._aliases import ArrayLike, SupportsArrow
from serrate._backends import findable
from serrate._behaviors._context import Behavior
from serrate._core import Array, operations
from serrate._interchange._buffers import from_buffers, library_of, to_buffers
from serrate._interchange._metadata import EXTENSION, Metadata, as_rows, extension_metadata, restore, table_metadata
from serrate._keywords import ARROW_HINTS, ARROW_LAYOUT, awkward_keywords
from serrate._methods import method

if TYPE_CHECKING:
    import pyarrow

_UNCOUNTABLE = re.compile(r"(datetime|timedelta)64\[\d*[pfa]s]|timedelta64\[\d*[YM]]")


class _Capsules:
    """Hands pyarrow capsules that are already made."""

    def __init__(self, capsules: Any) -> None:
        self.capsules = capsules

    def __arrow_c_schema__(self) -> Any:
        return self.capsules

    def __arrow_c_array__(self, requested_schema: object = None) -> Any:
        return self.capsules


@functools.cache
def _extension_type() -> Any:
    import pyarrow as pa

    class Labelled(pa.ExtensionType):  # type: ignore[misc]
        """Awkward's extension type. It is not registered, which would make Awkward's own registration fail."""

        def __init__(self, storage: Any, metadata: bytes) -> None:
            self._metadata = metadata
            super().__init__(storage, EXTENSION)

        def __arrow_ext_serialize__(self) -> bytes:
            return self._metadata

        @classmethod
        def __arrow_ext_deserialize__(cls, storage: Any, metadata: bytes) -> Any:
            return cls(storage, metadata)

        def __reduce__(self) -> tuple[Any, ...]:
            return _labelled, (self.storage_type, self._metadata)

    return Labelled


def _labelled(storage: Any, metadata: bytes) -> Any:
    return _extension_type()(storage, metadata)


def _import(array: Any, backend: str | None) -> tuple[Array, Metadata]:
    if hasattr(array, "__arrow_c_array__"):
        schema, data = array.__arrow_c_array__()
        return _core.from_arrow_array(schema, data, backend)
    if hasattr(array, "__arrow_c_stream__"):
        result, metadata = _core.from_arrow_stream(array.__arrow_c_stream__(), backend)
        if not isinstance(result, Array):
            import pyarrow as pa

            result = _import(pa.nulls(0, pa.field(_Capsules(result)).type), backend)[0]
        return result, metadata
    if isinstance(array, list | tuple) and all(hasattr(batch, "__arrow_c_array__") for batch in array):
        if not array:
            return _core.from_list([], backend), {}
        parts, stored = zip(*(_import(batch, backend) for batch in array), strict=True)
        return operations["concatenate"](parts), stored[0]
    raise TypeError(f"{type(array).__name__} has neither __arrow_c_array__ nor __arrow_c_stream__")


@awkward_keywords(generate_bitmasks=False, highlevel=True)
def from_arrow(
    array: SupportsArrow | Sequence[SupportsArrow],
    *,
    backend: str | None = None,
    copy: bool | None = None,
    behavior: Behavior | None = None,
    attrs: Mapping[str, Any] | None = None,
) -> Array:
    """An array, table or stream of any library that has Arrow's PyCapsule protocol: pyarrow, Polars, DuckDB and others.

    The memory of a single chunk is shared unless `copy` is true. That of pandas can change, and is copied unless `copy`
    is false. A list of record batches is joined. `attrs` are added to those that were stored.

    >>> import pyarrow as pa
    >>> sr.from_arrow(pa.table({"hits": [[1, 2], []]})).to_list()
    [{'hits': [1, 2]}, {'hits': []}]
    """
    result, metadata = _import(array, findable(backend))
    if library_of(array) == "pandas" if copy is None else copy:
        result = from_buffers(*to_buffers(result), backend=backend, copy=True)
    return restore(result, [metadata], attrs, behavior)


def from_arrow_schema(schema: "pyarrow.Schema") -> dict[str, Any]:
    """The form, as to_buffers gives it, of what from_arrow makes of a table with this schema.

    >>> import pyarrow as pa
    >>> sr.from_arrow_schema(pa.schema([("run", pa.int32())]))["fields"]
    ['run']
    """
    import pyarrow as pa

    return to_buffers(from_arrow(pa.Table.from_batches([], schema)))[0]


@awkward_keywords("count_nulls", **ARROW_LAYOUT)
def to_arrow(
    array: ArrayLike,
    *,
    list_to32: bool = False,
    string_to32: bool = False,
    bytestring_to32: bool = False,
    extensionarray: bool = True,
) -> "pyarrow.Array":
    """The array as a pyarrow.Array, which shares a host backend's numbers.

    Offsets have 64 bits, unless a `_to32` keyword asks for 32 and they fit. A Record, or an array with attrs, gets an
    extension type that says so, unless `extensionarray` is false.

    >>> sr.to_arrow([[1, 2], None]).to_pylist()
    [[1, 2], None]
    """
    import pyarrow as pa

    # Files and tables keep such a unit in their metadata, which a pyarrow.Array lacks.
    rows = _core.Array(as_rows(array))
    if found := _UNCOUNTABLE.search(rows.typestr):
        raise TypeError(f"Arrow has no type for {found[0]}; choose another dtype with values_astype")
    settings = {"list_to32": list_to32, "string_to32": string_to32, "bytestring_to32": bytestring_to32}
    plain = pa.array(_Capsules(_core.to_arrow(rows, False, False, settings)))
    has_nulls = plain.null_count > 0 or pa.types.is_null(plain.type)
    if not extensionarray or (metadata := extension_metadata(array, has_nulls)) is None:
        return plain
    # An array has room for one extension type.
    plain = plain.storage if isinstance(plain, pa.ExtensionArray) else plain
    labelled = _labelled(plain.type, metadata).wrap_array(plain)
    if importlib.util.find_spec("awkward") is None:
        return labelled
    # Awkward reads only its own class for the type. Its first conversion registers that, for pyarrow's import to find.
    importlib.import_module("awkward").to_arrow([0])
    return pa.array(_Capsules(labelled.__arrow_c_array__()))


@awkward_keywords(ARROW_HINTS, **ARROW_LAYOUT)
def to_arrow_table(
    array: ArrayLike, *, list_to32: bool = False, string_to32: bool = False, bytestring_to32: bool = False
) -> "pyarrow.Table":
    """The array as a pyarrow.Table: a column for each field or, if it is not of records, one named "".

    The keywords are those of to_arrow. The schema's metadata keeps the attrs.

    >>> sr.to_arrow_table([{"n": 2, "hits": [1, 2]}]).column_names
    ['n', 'hits']
    """
    import pyarrow as pa

    settings = {"list_to32": list_to32, "string_to32": string_to32, "bytestring_to32": bytestring_to32}
    capsules = _core.to_arrow(as_rows(array), True, False, {**settings, "metadata": table_metadata(array)})
    return pa.table(pa.record_batch(_Capsules(capsules)))


def _as_requested(array: Array, schema: object) -> "pyarrow.Array | None":
    """The array in the type of a schema's capsule. Without pyarrow the request is ignored, as the protocol allows."""
    if schema is None or importlib.util.find_spec("pyarrow") is None:
        return None
    import pyarrow as pa

    wanted = pa.field(_Capsules(schema)).type
    given = pa.array(_Capsules(_core.to_arrow(array, False, False, {})))
    if pa.types.is_dictionary(wanted) and not pa.types.is_dictionary(given.type):
        given = given.cast(wanted.value_type).dictionary_encode()
    return given.cast(wanted)


@method("__arrow_c_array__", Array)
def _arrow_c_array(self: Array, requested_schema: object = None) -> Any:
    if (cast := _as_requested(self, requested_schema)) is not None:
        return cast.__arrow_c_array__()
    return _core.to_arrow(self, False, False, {})


@method("__arrow_c_stream__", Array)
def _arrow_c_stream(self: Array, requested_schema: object = None) -> Any:
    if (cast := _as_requested(self, requested_schema)) is not None:
        return sys.modules["pyarrow"].chunked_array([cast]).__arrow_c_stream__()
    return _core.to_arrow(self, False, True, {})
