"""Queries on data larger than memory."""

import os
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from serrate import _core
from serrate._aliases import ArrayLike
from serrate._backends import default_backend
from serrate._io import PathLike, Source, list_files
from serrate._remote._store import Options, Store, is_file_object, local_output, path_text

if TYPE_CHECKING:
    import distributed


def _names_files(given: object) -> bool:
    items = given if isinstance(given, list | tuple) and given else [given]
    return all(isinstance(item, str | os.PathLike) or is_file_object(item) for item in items)


def _require_regular(paths: list[str]) -> None:
    """Work starts again after a signal that it survives, and what a pipe gave could not be read twice."""
    for path in paths:
        if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
            raise OSError(f"cannot stream {path!r}: it is a pipe or a device; save it, or read JSON with from_json")


def stream(
    text: str,
    inputs: Mapping[str, ArrayLike | Source] | None = None,
    /,
    *,
    output: PathLike | None = None,
    backend: str | None = None,
    part_rows: int | None = None,
    progress: Callable[[int, int], object] | bool | None = None,
    client: "distributed.Client | None" = None,
    storage_options: Options = None,
    **named: ArrayLike | Source,
) -> Any:
    """Runs text in the query language a few row groups at a time: sr.stream(text, events="run/*.parquet").

    One input is a file, a glob, a folder, a URL, a file object or a list of these, and any others are arrays, which
    each part sees whole. Histograms add up and rows keep their order, to the bits of a run on all rows. A query whose
    parts cannot be combined raises ValueError before any column is read.

    output: a .parquet, .arrow, .json or .jsonl file that gets the result as it comes; None is then returned.
    part_rows: the size of a part, which is at least one row group.
    progress: called with the rows done and all rows; or whether to draw a bar, by default only on a terminal.
    client: a distributed.Client, whose workers then compute the parts, each on `backend` or on the best that it has.
    storage_options: for the fsspec file systems of the input and the output, where those are URLs.

    >>> sr.to_parquet([{"pt": [20.5, 7.0]}, {"pt": [55.0]}], "events.parquet")
    >>> sr.stream("histogram(events.pt, 2, (0, 100))", events="events.parquet").counts.tolist()
    [2, 1]
    """
    others: dict[str, Any] = {**(inputs or {}), **named}
    streamed = [name for name, given in others.items() if _names_files(given)]
    if len(streamed) != 1:
        raise TypeError(f"exactly one input must name files, not {len(streamed)}; give the others as arrays")
    store = Store(storage_options)
    files = list_files(others.pop(streamed[0]), store)
    _require_regular([path for path, _ in files])
    shows_bar = progress is True or (progress is None and os.isatty(2))
    remote = None
    with default_backend(backend) if backend is not None and client is None else nullcontext():
        if client is not None:
            files = [(path if path in store.files else os.path.abspath(path), folders) for path, folders in files]
        plan = _core.Stream(text, streamed[0], files, store, others, part_rows)
        if client is not None:
            from serrate import _cluster

            job = _cluster.Job(text, streamed[0], plan.samples(files), store, others, backend, os.urandom(16))
            remote = _cluster.starter(client, job, plan.parts())
        with nullcontext() if output is None else local_output(path_text(output), storage_options) as path:
            return plan.run(path, shows_bar, progress if callable(progress) else None, remote)
