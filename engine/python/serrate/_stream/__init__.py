"""Queries and functions on data larger than memory."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from serrate import _core
from serrate._backends import default_backend
from serrate._io import PathLike
from serrate._remote._store import Options, Store, local_output, path_text
from serrate._stream._dataset import Files, check_dataset, find_files, is_root_name, names_files
from serrate._stream._function import FunctionStream

if TYPE_CHECKING:
    import distributed

Listener = Callable[[int, int], object]


def _streamed_name(inputs: Mapping[str, object], is_text: bool) -> str:
    if not is_text and ("events" in inputs or len(inputs) == 1):
        return "events" if "events" in inputs else next(iter(inputs))
    names = [name for name, given in inputs.items() if names_files(given)]
    if len(names) == 1:
        return names[0]
    advice = "give the others as arrays" if is_text else "call it events"
    if is_text and (inputs.keys() & {"tree", "schema"} or any(isinstance(given, Mapping) for given in inputs.values())):
        advice += ". tree=, schema= and a dict of datasets need a function in the place of the text"
    raise TypeError(f"exactly one input must name files, not {len(names)}; {advice}")


@contextmanager
def _reporter(shows_bar: bool, listener: Listener | None) -> Iterator[Callable[[int, int], None]]:
    def report(done: int, rows: int) -> None:
        if (token := _core.cancellation_token.get(None)) is not None and token.is_cancelled():
            raise _core.CancelledError("cancelled")
        if bar is not None:
            bar.show(done, rows)
        if listener is not None:
            listener(done, rows)

    with closing(_core.ProgressBar()) if shows_bar else nullcontext() as bar:
        yield report


def _prepare_query(text: str, name: str, files: Files, others: dict[str, Any]) -> Callable[[Any], Any]:
    return _core.Stream(text, name, files.open(), others).run_part


def stream(
    work: str | Callable[..., Any],
    inputs: Mapping[str, Any] | None = None,
    /,
    *,
    tree: Any = None,
    schema: Any = None,
    output: PathLike | None = None,
    backend: str | None = None,
    part_rows: int | None = None,
    progress: Listener | bool | None = None,
    client: "distributed.Client | None" = None,
    storage_options: Options = None,
    **named: Any,
) -> Any:
    """Runs a function or a query a few row groups at a time: sr.stream(analyse, events="run/*.root").

    One input is a file, a glob, a folder, a URL, a file object or a list of these, and each part sees any others whole.
    Histograms add up and rows keep their order, to the bits of a run on all rows.

    A function gets each part as a virtual array, and the other inputs as keywords. It may return histograms, totals,
    integers and arrays of rows, in dicts and tuples. If the input is a dict of datasets, the results come back under
    the same names, and a part has its name in `attrs["dataset"]`.

    Text is in the query language. If its parts cannot be combined, it raises ValueError before any column is read.

    tree, schema: as in from_root, for a function. For text they are inputs like any other.
    output: a .parquet, .arrow, .json or .jsonl file that gets the result as it comes; None is then returned.
        A function's rows may also go to a .root file, as the TTree "Events".
    part_rows: the size of a part, which is at least one row group.
    progress: called with the rows done and all rows; or whether to draw a bar, by default only on a terminal.
    client: a distributed.Client, whose workers then compute the parts, each on `backend` or on the best that it has.
    storage_options: for the fsspec file systems of the input and the output, where those are URLs.

    >>> sr.to_parquet([{"pt": [20.5, 7.0]}, {"pt": [55.0]}], "events.parquet")
    >>> sr.stream(lambda events: {"events": len(events), "pt": sr.total(events.pt)}, events="events.parquet")
    {'events': 2, 'pt': <Total 82.5>}
    >>> sr.stream("histogram(events.pt, 2, (0, 100))", events="events.parquet").counts.tolist()
    [2, 1]
    """
    if not isinstance(inputs, Mapping | None):
        raise TypeError("an input needs a name, as in stream(..., events=path)")
    others = {**(inputs or {}), **named}
    if isinstance(work, str):
        others |= {name: given for name, given in {"tree": tree, "schema": schema}.items() if given is not None}
        tree = schema = None
    elif not callable(work):
        raise TypeError(f"stream takes a function or the text of a query, not {type(work).__name__}")
    name = _streamed_name(others, isinstance(work, str))
    given = others.pop(name)
    is_several = isinstance(given, Mapping)
    datasets = given if is_several else {None: given}
    for dataset, paths in datasets.items():
        check_dataset(name, dataset, paths)
    if is_several and output is not None:
        raise ValueError("output= takes the rows of one dataset; call stream for each")
    if is_root_name(output) and isinstance(work, str):
        raise ValueError("output= can be a ROOT file only for a function; give one, or name a .parquet file")
    if is_root_name(output) and re.search(r"\.root:[^?]*$", path_text(output), re.IGNORECASE):
        raise ValueError('output= names a file, and its tree is always "Events"')
    if client is not None:
        from serrate import _cluster

        _cluster.check_client(client)
    store = Store(storage_options)
    files = {
        dataset: find_files(paths, store, tree, schema, absolute=client is not None)
        for dataset, paths in datasets.items()
    }
    shows_bar = progress is True or (progress is None and os.isatty(2))
    listener = progress if callable(progress) else None
    with ExitStack() as stack:
        if backend is not None and client is None:
            stack.enter_context(default_backend(backend))
        path = None if output is None else stack.enter_context(local_output(path_text(output), storage_options))
        if isinstance(work, str):
            dataset = files[None].open(part_rows)
            query = _core.Stream(work, name, dataset, others)
            if client is None:
                return query.run(path, shows_bar, listener, None)
            prepare = partial(_prepare_query, work, name, files[None].sampled(dataset), others)
            start = partial(_cluster.results, client, backend, prepare, dataset.parts())
            return query.run(path, shows_bar, listener, lambda: start().__next__)
        report = stack.enter_context(_reporter(shows_bar, listener))
        parts = FunctionStream(partial(work, **others), files, part_rows, client, backend, report)
        if path is not None:
            return parts.write(path, is_root_name(output))
        return parts.combine() if is_several else parts.combine()[None]
