"""ROOT files."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, cast

from serrate import _core
from serrate._backends import findable
from serrate._behaviors._context import Behavior, label
from serrate._core import Array
from serrate._io import Paths, Source, list_files
from serrate._remote._store import Options, Store, is_file_object
from serrate._root._collections import BEHAVIOR
from serrate._root._references import KEY, Origin
from serrate._root._uproot import import_uproot

# As in "file.root:folder/Events". hadd and Rucio leave names such as "file.root.1", and a URL may have a query.
_WITH_TREE = re.compile(r"(.*\.root(?:\.\d+)?(?:\?[^:]*)?):(?!:)(.+)", re.IGNORECASE | re.DOTALL)


def check_schema(schema: object) -> None:
    if schema not in (None, "nanoaod"):
        raise ValueError(f'schema must be "nanoaod" or None, not {schema!r}')


def list_trees(paths: Paths | Mapping[str, str], tree: str | None, store: Store) -> list[tuple[str, str | None]]:
    """Each file's path or its name in the store, and its tree if one is named."""
    is_one = isinstance(paths, str | bytes | os.PathLike) or is_file_object(paths)
    sources: list[Any] = [paths] if is_one else list(cast(Iterable[Source], paths))
    if not sources:
        raise ValueError("at least one path is needed")
    found = []
    for source in sources:
        own = paths[source] if isinstance(paths, Mapping) else None
        if isinstance(source, str) and not os.path.exists(source) and (split := _WITH_TREE.fullmatch(source)):
            source, own = split.groups()
        if not isinstance(tree if own is None else own, str | None):
            raise TypeError(f"a tree is named by a string, not by {tree if own is None else own!r}")
        if own is not None and tree is not None and own != tree:
            raise ValueError(f"the tree is named both {own!r} and {tree!r}")
        if isinstance(source, str | os.PathLike) and os.path.isdir(source):
            raise IsADirectoryError(f'"{source}" is a folder; name its files, as in "{os.path.join(source, "*.root")}"')
        found += [(name, own or tree) for name, _ in list_files(source, store)]
    return found


def with_schema(events: Array, schema: str | None) -> Array:
    """Gives its behaviors to an array that was opened with that schema: a range of entries, or several files.

    With "nanoaod", every array that is computed from the result keeps `events` alive, in an attr that starts with KEY.
    """
    if schema is None:
        return events
    origin = Origin(events)
    return label(Array(events), {f"{KEY}{id(origin)}": origin}, BEHAVIOR)


def from_root(
    paths: Paths | Mapping[str, str],
    tree: str | None = None,
    schema: str | None = None,
    *,
    storage_options: Options = None,
    backend: str | None = None,
    behavior: Behavior | None = None,
    attrs: Mapping[str, Any] | None = None,
) -> Array:
    """A virtual array over a TTree or an RNTuple in a ROOT file, a glob, a URL, a file object or several of these.

    The tree may be left out if each file has only one, or be given as in "file.root:Events" or {"file.root": "Events"}.
    Each branch is a field, which is read when it is first used. A branch that some files lack is missing in their rows.

    With `schema="nanoaod"`, Muon_pt and Muon_eta become the fields of a collection Muon. Its objects are four-vectors,
    and follow their index branches under coffea's names, as in `Muon.matched_jet` and `GenPart.parent`.

    >>> sr.to_root([{"run": 1, "Muon": [{"pt": 20.5}, {"pt": 7.0}]}, {"run": 2, "Muon": []}], "events.root")
    >>> sr.from_root("events.root:Events").fields
    ['run', 'nMuon', 'Muon_pt']
    >>> sr.from_root("events.root", schema="nanoaod").Muon.pt.to_list()
    [[20.5, 7.0], []]
    """
    check_schema(schema)
    import_uproot()
    store = Store(storage_options)
    events = with_schema(_core.read_root(list_trees(paths, tree, store), store, schema, findable(backend)), schema)
    if schema is not None and behavior is not None:
        behavior = {**BEHAVIOR, **behavior}
    return label(events, {**events.attrs, **attrs} if attrs else None, behavior)
