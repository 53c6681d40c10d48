"""Parquet, Arrow and JSON files."""

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import IO, Any, overload

from serrate import _core
from serrate._aliases import ArrayLike
from serrate._backends import findable
from serrate._core import Array, Format, operations
from serrate._keywords import ARROW_HINTS, ARROW_LAYOUT, HIGH_LEVEL, awkward_keywords

PathLike = str | os.PathLike[str]
JSON_SPELLINGS = dict.fromkeys(["nan_string", "posinf_string", "neginf_string", "complex_record_fields"])


def list_files(given: PathLike | Iterable[PathLike], only: Format | None = None) -> list[str]:
    if hasattr(given, "read"):
        raise TypeError("a path is needed, not an open file")
    paths = [given] if isinstance(given, str | bytes | os.PathLike) else list(given)
    if not paths:
        raise ValueError("at least one path is needed")
    return [file for path in paths for file in _core.list_files(os.fsdecode(path), only)]


def _paths_matching(array: Array, pattern: str) -> list[tuple[str, ...]]:
    """The paths of fields that a pattern such as "Muon.p*" names. A field's own name may have dots or wildcards."""
    fields = array.fields
    if pattern in fields:
        return [(pattern,)]
    head, dot, rest = pattern.partition(".")
    names = [name for name in fields if fnmatchcase(name, head)]
    if not dot:
        return [(name,) for name in names]
    return [(name, *path) for name in names for path in _paths_matching(array[name], rest)]


def _keep_paths(array: Array, paths: list[tuple[str, ...]], above: tuple[str, ...] = ()) -> Array:
    for name in (array[above] if above else array).fields:
        below = [path[1:] for path in paths if path[0] == name]
        if not below:
            array = operations["without_field"](array, [*above, name])
        elif all(below):
            array = _keep_paths(array, below, (*above, name))
    return array


def _select_columns(array: Array, patterns: Iterable[str]) -> Array:
    paths = []
    for pattern in patterns:
        if not isinstance(pattern, str):
            raise TypeError(f"a column is chosen by its name, not by {pattern!r}")
        matches = _paths_matching(array, pattern)
        if not matches:
            # A misspelt name gets a suggestion.
            array[tuple(pattern.split("."))]
        paths += matches
    tops = {path[0] for path in paths}
    # One subscript is quicker than dropping each of a wide file's other fields.
    return _keep_paths(array[[name for name in array.fields if name in tops]] if tops else array, paths)


def _read_files(
    path: PathLike | Iterable[PathLike], kind: Format, columns: str | Sequence[str] | None, backend: str | None
) -> Array:
    array = _core.read_files(list_files(path, kind), kind, findable(backend))
    if columns is None:
        return array
    return _select_columns(array, [columns] if isinstance(columns, str) else columns)


@awkward_keywords(
    "max_gap max_block footer_sample_size", row_groups=None, storage_options=None, generate_bitmasks=False, **HIGH_LEVEL
)
def from_parquet(
    path: PathLike | Iterable[PathLike], *, columns: str | Sequence[str] | None = None, backend: str | None = None
) -> Array:
    """A virtual array over a Parquet file, a glob, a folder or several of these, in order of name within each.

    `columns` picks fields by name or pattern, as in "Muon.pt" or "Jet_*". It is not needed for speed, since only the
    columns that are used are read.

    >>> sr.to_parquet([{"run": 1, "pt": [20.5, 7.0]}, {"run": 2, "pt": []}], "events.parquet")
    >>> sr.from_parquet("events.parquet", columns="pt").to_list()
    [{'pt': [20.5, 7.0]}, {'pt': []}]
    """
    return _read_files(path, Format.parquet, columns, backend)


@awkward_keywords(ARROW_HINTS, storage_options=None, compression="zstd", compression_level=None, **ARROW_LAYOUT)
def to_parquet(array: ArrayLike, destination: PathLike) -> None:
    """Writes a Parquet file, which appears whole or not at all.

    >>> sr.to_parquet([[1, 2], None], "lists.parquet")
    >>> print(sr.from_parquet("lists.parquet").type)
    2 * option[var * int64]
    """
    _core.write_file(array, Format.parquet, os.fsdecode(destination))


@awkward_keywords("use_threads memory_map", generate_bitmasks=False, **HIGH_LEVEL)
def from_feather(
    path: PathLike | Iterable[PathLike], *, columns: str | Sequence[str] | None = None, backend: str | None = None
) -> Array:
    """from_parquet for Arrow's IPC file format, which is Feather 2.

    >>> sr.to_feather([{"run": 1, "pt": [20.5, 7.0]}, {"run": 2, "pt": []}], "events.arrow")
    >>> sr.from_feather("events.arrow", columns="pt").to_list()
    [{'pt': [20.5, 7.0]}, {'pt': []}]
    """
    return _read_files(path, Format.arrow, columns, backend)


@awkward_keywords(
    ARROW_HINTS, feather_version=2, compression="uncompressed", compression_level=None, chunksize=None, **ARROW_LAYOUT
)
def to_feather(array: ArrayLike, destination: PathLike) -> None:
    """Writes an uncompressed Arrow IPC file, which appears whole or not at all. Unlike Parquet, it can hold unions.

    >>> sr.to_feather([1, "two"], "mixed.arrow")
    >>> sr.from_feather("mixed.arrow").to_list()
    [1, 'two']
    """
    _core.write_file(array, Format.arrow, os.fsdecode(destination))


@awkward_keywords("buffersize initial resize", schema=None, **JSON_SPELLINGS, **HIGH_LEVEL)
def from_json(
    source: str | bytes | os.PathLike[str] | IO[Any], *, line_delimited: bool | None = None, backend: str | None = None
) -> Array:
    r"""Parses JSON from a string, bytes, a pathlib.Path or an open file, inferring the type as Awkward does.

    By default the text is JSON Lines if its first line is a whole value and more lines follow. Text that is one
    object gives a Record, and one number or string gives that.

    >>> sr.from_json('{"x": [1, 2]}\n{"x": []}').x.to_list()
    [[1, 2], []]
    """
    name = "JSON"
    if isinstance(source, os.PathLike):
        name = os.fsdecode(source)
        if line_delimited is None and name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")):
            line_delimited = True
        if os.path.isfile(name):
            return _core.read_json(name, line_delimited, findable(backend))
        # The engine starts again after a signal, and what a pipe gave could not be read twice.
        with open(name, "rb") as file:
            source = file.read()
    text = source if isinstance(source, str | bytes | bytearray) else source.read()
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else bytes(text)
    return _core.from_json(data, line_delimited, name, findable(backend))


@overload
def to_json(array: ArrayLike, file: None = None, *, line_delimited: bool = False) -> str: ...
@overload
def to_json(array: ArrayLike, file: PathLike | IO[str], *, line_delimited: bool = False) -> None: ...
@awkward_keywords(num_indent_spaces=None, convert_bytes=None, convert_other=None, **JSON_SPELLINGS)
def to_json(array: ArrayLike, file: PathLike | IO[str] | None = None, *, line_delimited: bool = False) -> str | None:
    """The array as JSON, or a line for each row: returned, or written to an open file or, whole, to a path.

    >>> sr.to_json([{"x": [1.5, None]}])
    '[{"x": [1.5, null]}]'
    """
    if file is None:
        return _core.to_json(array, line_delimited)
    if isinstance(file, str | os.PathLike):
        _core.write_json(array, line_delimited, os.fsdecode(file))
    else:
        file.write(_core.to_json(array, line_delimited))
    return None
