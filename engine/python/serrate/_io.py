"""Parquet and JSON."""

import os
from collections.abc import Iterable, Sequence
from typing import IO, Any

from serrate import _core
from serrate._backends import findable
from serrate._core import Array

PathLike = str | os.PathLike[str]


def list_files(given: PathLike | Iterable[PathLike], only_parquet: bool = False) -> list[str]:
    paths = [given] if isinstance(given, str | bytes | os.PathLike) else list(given)
    if not paths:
        raise ValueError("at least one path is needed")
    return [file for path in paths for file in _core.list_files(os.fsdecode(path), only_parquet)]


def from_parquet(
    path: PathLike | Iterable[PathLike], *, columns: str | Sequence[str] | None = None, backend: str | None = None
) -> Array:
    """A virtual array over a Parquet file, a glob, a folder or several of these, in order of name within each.

    Only the columns that are used are read, so `columns`, which picks top-level fields, is not needed for speed.
    """
    array = _core.from_parquet(list_files(path, only_parquet=True), findable(backend))
    if columns is None:
        return array
    return array[[columns] if isinstance(columns, str) else list(columns)]  # type: ignore[no-any-return]


def to_parquet(array: Any, destination: PathLike) -> None:
    """Writes a Parquet file, which appears whole or not at all."""
    _core.to_parquet(array, os.fsdecode(destination))


def from_json(
    source: str | bytes | os.PathLike[str] | IO[Any], *, line_delimited: bool | None = None, backend: str | None = None
) -> Any:
    """Parses JSON from a string, bytes, a pathlib.Path or an open file, inferring the type as Awkward does.

    By default the text is JSON Lines if its first line is a whole value and more lines follow.
    """
    name = "JSON"
    if isinstance(source, os.PathLike):
        name = os.fsdecode(source)
        with open(name, "rb") as file:
            source = file.read()
        if line_delimited is None and name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")):
            line_delimited = True
    text = source if isinstance(source, str | bytes | bytearray) else source.read()
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else bytes(text)
    return _core.from_json(data, line_delimited, name, findable(backend))


def to_json(array: Any, file: PathLike | IO[str] | None = None, *, line_delimited: bool = False) -> str | None:
    """The array as JSON, or a line for each row: returned, or written to an open file or, whole, to a path."""
    text = _core.to_json(array, line_delimited)
    if file is None:
        return text
    if isinstance(file, str | os.PathLike):
        _core.write_text(text, os.fsdecode(file))
    else:
        file.write(text)
    return None
