"""Writes an array as a TTree or an RNTuple, with uproot."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from serrate import _core
from serrate._aliases import ArrayLike
from serrate._core import Array, operations
from serrate._interchange._buffers import to_awkward
from serrate._interchange._metadata import as_rows
from serrate._io import Source
from serrate._remote._store import Options, local_output
from serrate._results import materialize
from serrate._root._references import ENTRY, RANK
from serrate._root._uproot import import_uproot, reason_of
from serrate.types import OptionType, RecordType, Type, UnionType

# Each with uproot's class and its default level.
CODECS = {"zstd": ("ZSTD", 3), "zlib": ("ZLIB", 1), "lz4": ("LZ4", 1), "lzma": ("LZMA", 6)}
# A cluster is small enough for threads to share a column, and large enough to compress well.
CLUSTER_ROWS = 1 << 15
CLUSTER_BYTES = 64 << 20
BRANCH_TYPE = re.compile(r"(var \* )?([1-9]\d* \* )*(bool|u?int\d+|float32|float64)|string")
# NanoAOD has no mass for these collections, so theirs is the one that the schema adds.
MASSLESS = ("FsrPhoton", "IsoTrack", "SoftActivityJet", "TrigObj")


def _codec(name: str | None, level: int | None) -> Any:
    if name is None:
        return None
    if not isinstance(name, str) or name.lower() not in CODECS:
        raise ValueError(f"to_root: compression must be one of {', '.join(CODECS)} or None, not {name!r}")
    kind, default = CODECS[name.lower()]
    return getattr(import_uproot(), kind)(default if level is None else level)


def _leaves(array: Array, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Array]]:
    if not array.fields:
        yield path, array
    for field in array.fields:
        yield from _leaves(array[field], (*path, field))


def _type_paths(kind: Type, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Unlike _leaves, also those in only some branches of a union."""
    if isinstance(kind, RecordType) and kind.contents:
        for name, content in zip(kind.fields or map(str, range(len(kind.contents))), kind.contents, strict=True):
            yield from _type_paths(content, (*path, name))
    elif isinstance(kind, UnionType):
        for content in kind.contents:
            yield from _type_paths(content, path)
    elif hasattr(kind, "content"):
        yield from _type_paths(kind.content, path)
    else:
        yield path


def _without_additions(array: ArrayLike) -> Array:
    """The rows, without the fields that the schema adds again when they are read."""
    rows = Array(as_rows(array))
    if not rows.fields or not isinstance(rows.type.content, RecordType | OptionType):
        raise TypeError(f'to_root needs records with fields, not {rows.type}; name it, as in {{"x": array}}')
    for hidden in [path for path, _ in _leaves(rows) if path[-1] in (ENTRY, RANK)]:
        rows = operations["without_field"](rows, list(hidden))
    for name in filter(rows.fields.__contains__, MASSLESS):
        is_vector = {"pt", "eta", "phi", "mass"} <= set(rows[name].fields)
        if is_vector and str((mass := rows[name, "mass"]).type.content) == "var * float32":
            rows = rows if operations["any"](mass) else operations["without_field"](rows, [name, "mass"])
    return rows


def _branches(rows: Array) -> dict[str, Array]:
    by_path = dict(_leaves(rows))
    paths = dict.fromkeys(_type_paths(rows.type.content))
    if unshared := [".".join(path) for path in paths if path not in by_path and path[-1] not in (ENTRY, RANK)]:
        raise TypeError(
            f"to_root: a TTree cannot have {', '.join(unshared)}, which only some types of a union have; keep the "
            "common fields, as in x[x.fields], or all, as in fill_none(merge_union_of_records(x), 0)"
        )
    leaves: dict[str, Array] = {}
    for path, column in by_path.items():
        if (name := "_".join(path)) in leaves:
            raise ValueError(f'to_root: two fields would become the branch "{name}"')
        leaves[name] = column
    return {name: _as_branch(name, column) for name, column in materialize(leaves).items()}


def _as_branch(name: str, column: Array) -> Array:
    if _core.outline_of(column)[2]:
        if _core.has_missing(column):
            raise ValueError(
                f'to_root: "{name}" has missing values, and a TTree has none; use fill_none or rntuple=True'
            )
        column = operations["drop_none"](column)
    if not BRANCH_TYPE.fullmatch(kind := str(column.type.content)):
        column = operations["without_parameters"](column) if "string" not in kind and "bytes" not in kind else column
        if not BRANCH_TYPE.fullmatch(str(column.type.content)):
            raise TypeError(f'to_root: a TTree cannot have "{name}", of type {kind}; drop it, or try rntuple=True')
    return column


def _counters(branches: dict[str, Array]) -> dict[str, str]:
    """For each branch of lists, the name of its counter: nMuon for Muon_pt, unless that has other numbers."""
    counts = {name: column for name, column in branches.items() if re.fullmatch(r"u?int\d+", str(column.type.content))}
    chosen = {}
    for name, column in branches.items():
        if not str(column.type.content).startswith("var"):
            continue
        own, words = operations["num"](column), name.split("_")
        names = [f"n{'_'.join(words[:count])}" for count in range(1, len(words) + 1)]
        # Those that the array has come first, such as nProton_multiRP.
        for counter in [*filter(counts.__contains__, names), *names, f"n{name}_"]:
            if counter not in branches:
                counts.setdefault(counter, own)
            if counter in counts and operations["all"](counts[counter] == own):
                chosen[name] = counter
                break
        else:
            raise ValueError(f'to_root: the names for a counter of "{name}", such as "n{name}", are taken')
    return chosen


def _keep_counter_dtypes(tree: Any, dtypes: dict[str, Any]) -> None:
    """uproot makes every counter an int32, and has no setting for that. Older NanoAOD has uint32."""
    writer = tree._cascading
    for name, dtype in dtypes.items():
        branch = writer._branch_data[writer._branch_lookup[name]]
        other = writer._branch_np(name, dtype, dtype, kind="counter")
        branch.update({key: other[key] for key in ("branch_type", "dtype", "fTitle")})
    writer._relocate(tree.file, tree.file.sink)


def _clusters(rows: Array) -> Iterator[Any]:
    step = min(CLUSTER_ROWS, max(len(rows) * CLUSTER_BYTES // max(rows.nbytes, 1), 1))
    return (to_awkward(rows[start : start + step]) for start in range(0, len(rows), step))


def _make_ttree(file: Any, tree: str, branches: dict[str, Array], counters: dict[str, str]) -> Any:
    types = {name: to_awkward(column[:0]).type.content for name, column in branches.items()}
    made = file.mktree(tree, types, counter_name=counters.__getitem__)
    dtypes = {name: np.dtype(str(types[name])) for name in counters.values() if name in types}
    if others := {name: dtype for name, dtype in dtypes.items() if dtype != np.int32}:
        _keep_counter_dtypes(made, others)
    return made


def _write_ttree(file: Any, tree: str, parts: Iterable[Array]) -> None:
    made, first = None, set()
    for branches in map(_branches, parts):
        types = {f"{name}: {column.type.content}" for name, column in branches.items()}
        if made is None:
            made, first = _make_ttree(file, tree, branches, _counters(branches)), types
        # uproot would cast the numbers.
        if types != first:
            now, before = (", ".join(sorted(own)) for own in (types - first, first - types))
            raise TypeError(f"to_root: a part has {{{now}}} where earlier parts had {{{before}}}")
        for cluster in _clusters(operations["zip"](branches, depth_limit=1)):
            made.extend({name: cluster[name] for name in branches})


def _write_rntuple(file: Any, tree: str, rows: Array) -> None:
    for path in {leaf[:count] for leaf, _ in _leaves(rows) for count in range(1, len(leaf))}:
        # uproot would read them back as lists.
        if _core.outline_of(rows[path])[2]:
            name = ".".join(path)
            raise TypeError(f'to_root: the records of "{name}" may be missing; use drop_none, or write their fields')
    rows = materialize(rows)
    try:
        made = file.mkrntuple(tree, to_awkward(rows[:0]).layout.form)
    except (AssertionError, NotImplementedError, TypeError, ValueError, KeyError) as error:
        raise TypeError(f"to_root: uproot cannot write this type as an RNTuple ({reason_of(error)})") from error
    for cluster in _clusters(rows):
        made.extend(cluster)


def _write_file(path: str, codec: Any, fill: Callable[[Any], None]) -> None:
    uproot = import_uproot()

    def write(descriptor: int) -> None:
        try:
            with open(descriptor, "r+b", closefd=False) as sink, uproot.recreate(sink, compression=codec) as file:
                fill(file)
        except OSError as error:
            if error.errno is None or error.filename is not None:
                raise
            raise OSError(f'cannot write "{path}": {error.strerror}') from error

    _core.write_through(path, write)


def write_parts(path: str, start: Callable[[], Iterable[Array]]) -> None:
    """Writes the arrays of start() to one TTree, as they come."""

    def with_rows() -> Iterator[Array]:
        """An empty part tells nothing of the counters, and is written only if all are empty."""
        has_rows = False
        for part in start():
            if len(part) > 0:
                has_rows = True
                yield part
        if not has_rows:
            yield part

    _write_file(
        path, _codec("zstd", None), lambda file: _write_ttree(file, "Events", map(_without_additions, with_rows()))
    )


def to_root(
    array: ArrayLike,
    destination: Source,
    tree: str = "Events",
    *,
    rntuple: bool = False,
    compression: str | None = "zstd",
    compression_level: int | None = None,
    storage_options: Options = None,
) -> None:
    """Writes an array of records, or a dict of arrays, as a TTree. The file appears whole or not at all.

    Numbers keep their dtypes. A collection Muon becomes the branches nMuon, Muon_pt and so on, which
    `from_root(..., schema="nanoaod")` groups again. With `rntuple=True` the fields stay nested, and may also have
    missing values and lists of lists.

    `compression` is "zstd", "zlib", "lz4", "lzma" or None. The destination may be a binary file object, or a URL whose
    fsspec file system gets `storage_options`.

    >>> sr.to_root({"run": [1, 2], "MET": [{"pt": 20.5}, {"pt": 7.0}]}, "skim.root")
    >>> print(sr.from_root("skim.root").type)
    2 * {run: int64, MET_pt: float64}
    """
    codec = _codec(compression, compression_level)
    if not isinstance(tree, str) or not tree.rpartition("/")[2]:
        raise ValueError(f"to_root: the tree needs a name, not {tree!r}")
    rows = _without_additions(array)
    with local_output(destination, storage_options) as path:
        _write_file(
            path, codec, lambda file: _write_rntuple(file, tree, rows) if rntuple else _write_ttree(file, tree, [rows])
        )
