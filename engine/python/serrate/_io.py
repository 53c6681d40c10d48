"""Parquet, Arrow and JSON files."""

import inspect
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from fnmatch import fnmatchcase
from typing import IO, TYPE_CHECKING, Any, TypedDict, Unpack, cast, overload

from serrate import _core
from serrate._aliases import ArrayLike
from serrate._backends import findable
from serrate._behaviors._context import Behavior
from serrate._core import Array, Format, Record, operations
from serrate._interchange._metadata import Metadata, as_rows, restore, table_metadata
from serrate._keywords import ARROW_HINTS, ARROW_LAYOUT, HIGH_LEVEL, awkward_keywords
from serrate._remote._failures import public_name
from serrate._remote._store import Options, Store, is_file_object, is_url, local_output, opened, path_text

if TYPE_CHECKING:
    import pyarrow.parquet

PathLike = str | os.PathLike[str]
Source = PathLike | IO[bytes]
Paths = Source | Iterable[Source]
Columns = str | Sequence[str | Sequence[str]]
PARQUET_FIXED = {
    **ARROW_LAYOUT,
    "parquet_flavor": None,
    "parquet_version": "2.6",
    "parquet_coerce_timestamps": None,
    "parquet_old_int96_timestamps": None,
    "parquet_extra_options": None,
}
# Where to_parquet_row_groups splits one array. It is Awkward's default.
ROWS_IN_GIVEN_GROUP = 1 << 20


def list_files(given: Paths, store: Store, only: Format | None = None) -> list[tuple[str, str]]:
    """Each file's path or its name in the store, and the folders between it and the root of its dataset."""
    is_one = isinstance(given, str | bytes | os.PathLike) or is_file_object(given)
    sources: list[Any] = [given] if is_one else list(cast(Iterable[Source], given))
    if not sources:
        raise ValueError("at least one path is needed")
    files = []
    for source in sources:
        if not isinstance(source, os.PathLike) and is_file_object(source):
            files.append((store.add_object(source), ""))
        else:
            path = path_text(source)
            files += store.add_url(path, only) if is_url(path) else _core.list_files(path, only)
    return files


def _paths_matching(array: Array, pattern: str | Sequence[str]) -> list[tuple[str, ...]]:
    """The paths of fields that a pattern such as "Muon.p*" names. A field's own name may have dots or wildcards."""
    fields = array.fields
    is_text = isinstance(pattern, str)
    head, *rest = pattern.split(".", 0 if pattern in fields else 1) if isinstance(pattern, str) else pattern
    names = [head] if head in fields else [name for name in fields if fnmatchcase(name, head)]
    if not rest:
        return [(name,) for name in names]
    return [(name, *path) for name in names for path in _paths_matching(array[name], rest[0] if is_text else rest)]


def _keep_paths(array: Array, paths: list[tuple[str, ...]], above: tuple[str, ...] = ()) -> Array:
    for name in (array[above] if above else array).fields:
        below = [path[1:] for path in paths if path[0] == name]
        if not below:
            array = operations["without_field"](array, [*above, name])
        elif all(below):
            array = _keep_paths(array, below, (*above, name))
    return array


def _select_columns(array: Array, patterns: Iterable[str | Sequence[str]]) -> Array:
    paths = []
    for pattern in patterns:
        names = pattern.split(".") if isinstance(pattern, str) else pattern
        if not isinstance(names, list | tuple) or not names or not all(isinstance(name, str) for name in names):
            raise TypeError(f"a column is chosen by its name, not by {pattern!r}; a tuple of names is a path")
        matches = _paths_matching(array, pattern)
        if not matches:
            # A misspelt name gets a suggestion.
            array[tuple(names)]
        paths += matches
    tops = {path[0] for path in paths}
    # One subscript is quicker than dropping each of a wide file's other fields.
    return _keep_paths(array[[name for name in array.fields if name in tops]] if tops else array, paths)


def _read_files(
    path: Paths, store: Store, kind: Format, columns: Columns | None, backend: str | None, **settings: object
) -> tuple[Array, list[Metadata]]:
    array, metadata = _core.read_files(list_files(path, store, kind), store, kind, settings, findable(backend))
    if columns is not None:
        array = _select_columns(array, [columns] if isinstance(columns, str) else columns)
    return array, metadata


@awkward_keywords(generate_bitmasks=False, highlevel=True)
def from_parquet(
    path: Paths,
    *,
    columns: Columns | None = None,
    row_groups: Iterable[int] | None = None,
    storage_options: Options = None,
    max_gap: int | None = None,
    max_block: int | None = None,
    footer_sample_size: int | None = None,
    backend: str | None = None,
    behavior: Behavior | None = None,
    attrs: Mapping[str, Any] | None = None,
) -> Array:
    """A virtual array over a Parquet file, a glob, a folder or several of these, in order of name within each.

    Folders named `key=value` become fields, and a field that some files lack is missing in their rows.

    `columns` picks fields by name or pattern, as in "Muon.pt", ("Muon", "pt") or "Jet_*". It is not needed for speed,
    since only the columns that are used are read. `row_groups` picks groups of rows, which are numbered from 0 through
    all the files. `attrs` are added to those in the files.

    A path may be a binary file object, or a URL whose fsspec file system gets `storage_options`. Byte ranges that lie
    within `max_gap` of each other are fetched together, in blocks of up to `max_block`, and the footer is sought in
    the last `footer_sample_size` bytes.

    >>> sr.to_parquet([{"run": 1, "pt": [20.5, 7.0]}, {"run": 2, "pt": []}], "events.parquet")
    >>> sr.from_parquet("events.parquet", columns="pt").to_list()
    [{'pt': [20.5, 7.0]}, {'pt': []}]
    """
    groups = None if row_groups is None else sorted(row_groups) if isinstance(row_groups, Set) else list(row_groups)
    if groups and len(set(groups)) < len(groups):
        raise ValueError("from_parquet: row_groups names a group twice")
    store = Store(storage_options, max_gap=max_gap, max_block=max_block, footer_sample_size=footer_sample_size)
    return restore(*_read_files(path, store, Format.parquet, columns, backend, row_groups=groups), attrs, behavior)


def _write_file(
    array: ArrayLike,
    kind: Format,
    destination: Source,
    compression: str | bool | None,
    more: Callable[[], ArrayLike | None] | None = None,
    storage_options: Options = None,
    **settings: object,
) -> None:
    codec = "zstd" if compression is True else compression or "none"
    if not isinstance(codec, str):
        raise TypeError(f"compression must name one codec for all columns, and cannot be {compression!r}")
    settings["compression"] = "uncompressed" if codec.lower() == "none" else codec.lower()
    settings["metadata"] = table_metadata(array)
    with local_output(destination, storage_options) as path:
        _core.write_file(as_rows(array), more, kind, path, settings)


def _bytes_in(size: str) -> int:
    if not (found := re.fullmatch(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b\s*", size.lower())):
        raise TypeError(f'row_group_size must be a number of rows or a size such as "64 MiB", not {size!r}')
    return int(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " "))


def _write_parquet(
    array: ArrayLike,
    destination: Source,
    more: Callable[[], ArrayLike | None] | None,
    compression: str | bool | None = "zstd",
    row_group_size: int | str | None = None,
    parquet_page_version: str = "1.0",
    **settings: Any,
) -> None:
    if parquet_page_version not in ("1.0", "2.0"):
        raise ValueError(f'parquet_page_version must be "1.0" or "2.0", not {parquet_page_version!r}')
    size = (
        {"row_group_bytes": _bytes_in(row_group_size)}
        if isinstance(row_group_size, str)
        else {"row_group_size": row_group_size}
    )
    settings |= {**size, "data_page_v2": parquet_page_version == "2.0"}
    _write_file(array, Format.parquet, destination, compression, more, **settings)


@awkward_keywords(ARROW_HINTS, **PARQUET_FIXED)
def to_parquet(
    array: ArrayLike,
    destination: Source,
    *,
    list_to32: bool = False,
    string_to32: bool = False,
    bytestring_to32: bool = False,
    compression: str | bool | None = "zstd",
    compression_level: int | None = None,
    row_group_size: int | str | None = None,
    data_page_size: int | None = None,
    parquet_page_version: str = "1.0",
    parquet_metadata_statistics: bool = True,
    parquet_dictionary_encoding: bool = True,
    parquet_byte_stream_split: bool = False,
    parquet_compliant_nested: bool = True,
    storage_options: Options = None,
) -> None:
    """Writes a Parquet file, with the array's attrs. The file appears whole or not at all.

    `compression` is "zstd", "snappy", "gzip", "brotli", "lz4" or None. `row_group_size` is a number of rows, or a size
    in memory such as "64 MiB". Each setting applies to all columns. The destination may be a binary file object, or a
    URL whose fsspec file system gets `storage_options`.

    >>> sr.to_parquet([[1, 2], None], "lists.parquet", compression="snappy")
    >>> print(sr.from_parquet("lists.parquet").type)
    2 * option[var * int64]
    """
    _write_parquet(more=None, **locals())


@awkward_keywords(ARROW_HINTS, **PARQUET_FIXED)
def to_parquet_row_groups(
    iterator: Iterable[ArrayLike], destination: Source, *, row_group_size: int | str | None = None, **settings: Any
) -> "pyarrow.parquet.FileMetaData":
    """Writes arrays of one type to a Parquet file, holding one at a time, and returns its footer as pyarrow reads it.

    Each array begins a new row group. The attrs are those of the first, and the settings are those of to_parquet.

    >>> sr.to_parquet_row_groups(([run, run] for run in range(3)), "runs.parquet").num_row_groups
    3
    >>> sr.from_parquet("runs.parquet", row_groups=[2]).to_list()
    [2, 2]
    """
    import pyarrow.parquet

    if isinstance(iterator, Array | Record) or hasattr(iterator, "shape") or hasattr(type(iterator), "layout"):
        raise TypeError("to_parquet_row_groups takes an iterable of arrays; write a single array with to_parquet")
    inspect.signature(to_parquet).bind(iterator, destination, **settings)
    arrays = (array if isinstance(array, Array | Record) else Array(array) for array in iterator)
    if (first := next(arrays, None)) is None:
        raise ValueError("to_parquet_row_groups needs at least one array")
    size = ROWS_IN_GIVEN_GROUP if row_group_size is None else row_group_size
    with local_output(destination, settings.pop("storage_options", None)) as path:
        _write_parquet(first, path, lambda: as_rows(next(arrays, None)), row_group_size=size, **settings)
        return pyarrow.parquet.read_metadata(path)


@awkward_keywords("use_threads memory_map", generate_bitmasks=False, highlevel=True)
def from_feather(
    path: Paths,
    *,
    columns: Columns | None = None,
    storage_options: Options = None,
    backend: str | None = None,
    behavior: Behavior | None = None,
    attrs: Mapping[str, Any] | None = None,
) -> Array:
    """from_parquet for Arrow's IPC file format, which is Feather 2.

    >>> sr.to_feather([{"run": 1, "pt": [20.5, 7.0]}, {"run": 2, "pt": []}], "events.arrow")
    >>> sr.from_feather("events.arrow", columns="pt").to_list()
    [{'pt': [20.5, 7.0]}, {'pt': []}]
    """
    return restore(*_read_files(path, Store(storage_options), Format.arrow, columns, backend), attrs, behavior)


@awkward_keywords(ARROW_HINTS, feather_version=2, **ARROW_LAYOUT)
def to_feather(
    array: ArrayLike,
    destination: Source,
    *,
    list_to32: bool = False,
    string_to32: bool = False,
    bytestring_to32: bool = False,
    compression: str | bool | None = "uncompressed",
    compression_level: int | None = None,
    chunksize: int | None = None,
    storage_options: Options = None,
) -> None:
    """Writes an Arrow IPC file, which appears whole or not at all. Unlike Parquet, it can hold unions.

    `compression` may be "zstd" or "lz4", and `chunksize` is the number of rows in a batch.

    >>> sr.to_feather([1, "two"], "mixed.arrow")
    >>> sr.from_feather("mixed.arrow").to_list()
    [1, 'two']
    """
    _write_file(kind=Format.arrow, **locals())


def _spellings(nan: str | None, posinf: str | None, neginf: str | None, fields: Sequence[str] | None) -> dict[str, Any]:
    if fields is not None and (isinstance(fields, str) or len(fields) != 2 or fields[0] == fields[1]):
        raise TypeError(f"complex_record_fields must be two different names, not {fields!r}")
    return {"nan_string": nan, "posinf_string": posinf, "neginf_string": neginf, "complex_record_fields": fields}


@awkward_keywords("buffersize initial resize", **HIGH_LEVEL)
def from_json(
    source: str | bytes | os.PathLike[str] | IO[Any],
    *,
    line_delimited: bool | None = None,
    schema: str | bytes | Mapping[str, Any] | None = None,
    nan_string: str | None = None,
    posinf_string: str | None = None,
    neginf_string: str | None = None,
    complex_record_fields: Sequence[str] | None = None,
    storage_options: Options = None,
    backend: str | None = None,
) -> Array:
    r"""Parses JSON from a string, bytes, a pathlib.Path, an open file or a URL, which takes `storage_options`.

    By default the text is JSON Lines if its first value is followed by another on a later line. Text that is one
    object gives a Record, and one number or string gives that.

    The type is inferred as in Awkward, unless a JSON Schema gives it. The `_string` keywords name strings that stand
    for floats, and an object with both of `complex_record_fields` becomes a complex number.

    >>> sr.from_json('{"x": [1, 2]}\n{"x": []}').x.to_list()
    [[1, 2], []]
    >>> sr.from_json('[1, "big"]', schema={"type": "array", "items": {"type": "number"}}, posinf_string="big").to_list()
    [1.0, inf]
    """
    settings = _spellings(nan_string, posinf_string, neginf_string, complex_record_fields)
    if schema is not None:
        schema = schema.decode() if isinstance(schema, bytes) else schema
        settings["schema"] = schema if isinstance(schema, str) else json.dumps(schema)
    settings["line_delimited"] = line_delimited
    name = "JSON"
    if isinstance(source, os.PathLike) or (isinstance(source, str) and is_url(source)):
        path = path_text(source)
        name = public_name(path) if is_url(path) else path
        if line_delimited is None and _core.format_by_extension(name) == Format.json_lines:
            settings["line_delimited"] = True
        if is_url(path):
            source = Store(storage_options).read_all(path)
        elif os.path.isfile(path):
            return _core.read_json(None, path, settings, findable(backend))
        else:
            # The engine starts again after a signal, and what a pipe gave could not be read twice.
            with open(path, "rb") as file:
                source = file.read()
    if isinstance(source, str | bytes | bytearray):
        text = source
    else:
        with opened(source) as file:
            text = file.read()
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else bytes(text)
    return _core.read_json(data, name, settings, findable(backend))


class _JsonSettings(TypedDict, total=False):
    line_delimited: bool | str
    num_indent_spaces: int | None
    num_readability_spaces: int
    nan_string: str | None
    posinf_string: str | None
    neginf_string: str | None
    complex_record_fields: Sequence[str] | None
    convert_bytes: Callable[[bytes], object] | None
    convert_other: Callable[[Any], object] | None
    storage_options: Options


@overload
def to_json(array: ArrayLike, file: None = None, **settings: Unpack[_JsonSettings]) -> str: ...
@overload
def to_json(array: ArrayLike, file: PathLike | IO[str], **settings: Unpack[_JsonSettings]) -> None: ...
def to_json(
    array: ArrayLike,
    file: PathLike | IO[str] | None = None,
    *,
    line_delimited: bool | str = False,
    num_indent_spaces: int | None = None,
    num_readability_spaces: int = 1,
    nan_string: str | None = None,
    posinf_string: str | None = None,
    neginf_string: str | None = None,
    complex_record_fields: Sequence[str] | None = None,
    convert_bytes: Callable[[bytes], object] | None = None,
    convert_other: Callable[[Any], object] | None = None,
    storage_options: Options = None,
) -> str | None:
    """The array as JSON, or a line for each row: returned, or written to an open file or, whole, to a path or URL.

    `line_delimited` may be the text that ends a line. `num_readability_spaces` follow each comma and colon. The
    spellings are those of from_json. `convert_bytes` gives what to write for a bytestring, and `convert_other` for a
    time, and for a bytestring or a complex number that no other keyword covers.

    >>> sr.to_json([{"x": [1.5, None]}])
    '[{"x": [1.5, null]}]'
    >>> sr.to_json([b"one", sr.nan], convert_bytes=bytes.decode, nan_string="?", num_readability_spaces=0)
    '["one","?"]'
    """
    settings = _spellings(nan_string, posinf_string, neginf_string, complex_record_fields) | {
        "line_end": (line_delimited if isinstance(line_delimited, str) else "\n") if line_delimited else None,
        "num_indent_spaces": num_indent_spaces,
        "num_readability_spaces": num_readability_spaces,
        "convert_bytes": convert_bytes,
        "convert_other": convert_other,
    }
    if file is None:
        return _core.to_json(array, settings)
    if isinstance(file, str | os.PathLike):
        with local_output(file, storage_options) as path:
            _core.write_json(array, path, settings)
    else:
        file.write(_core.to_json(array, settings))
    return None
