"""The branches and the clusters of a TTree."""

import math
import struct
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from serrate._root._model import Branch, Field, Group, Refused
from serrate._root._uproot import Server, import_uproot

# A basket's key with no names: its size, two bytes, its contents' size, four bytes, the key's size, twelve bytes, the
# number of entries, where they end, and a byte.
KEY = struct.Struct(">i2xi4xh12xiix")


def _branches_with_data(parent: Any, above: str = "") -> Iterator[tuple[str, Any]]:
    """Each with its path. A split object's own branch only holds those of its members."""
    for branch in parent.branches:
        if not isinstance(branch.interpretation, import_uproot().AsGrouped):
            yield above + branch.name, branch
        yield from _branches_with_data(branch, f"{above}{branch.name}/")


def _stored_baskets(branch: Any) -> int:
    seeks = branch.member("fBasketSeek")[: max(branch.member("fWriteBasket"), 0)]
    return len(seeks) if seeks.all() else int(seeks.astype(bool).argmin())


def _as_stored(basket: Any) -> bytes:
    """A basket from the tree's metadata, as it would lie in the file if it were not compressed."""
    contents, ends = bytes(basket.data), basket.byte_offsets
    table = b"" if ends is None else np.append(len(ends), ends + KEY.size).astype(">i4").tobytes()
    size = len(contents) + len(table)
    return KEY.pack(KEY.size + size, size, KEY.size, basket.num_entries, KEY.size + len(contents)) + contents + table


def _as_numbers(name: str, branch: Any, entries: int) -> Branch | Refused | None:
    """None unless each entry is a number, a fixed array of them, or a list of either."""
    uproot = import_uproot()
    whole = branch.interpretation
    is_jagged = type(whole) is uproot.AsJagged
    item = whole.content if is_jagged else whole
    # A TObject's fBits are followed by two more bytes if a TRef points to it.
    if type(item) is not uproot.AsDtype or branch.member("fStreamerType", none_if_missing=True) == uproot.const.kBits:
        return None
    dtype, shape = item.to_dtype.base, item.to_dtype.shape
    if dtype.kind not in "biuf" or item.from_dtype.base != dtype.newbyteorder(">") or math.prod(shape) == 0:
        return None
    count = _stored_baskets(branch)
    starts = branch.member("fBasketEntry")[: count + 1].astype(np.int64) if count else np.zeros(1, np.int64)
    embedded = branch.embedded_baskets if starts[-1] != branch.num_entries else []
    if embedded:
        starts = np.append(starts, starts[-1] + np.cumsum([basket.num_entries for basket in embedded]))
    sizes = branch.member("fBasketBytes", none_if_missing=True)
    if sizes is None:
        return None
    is_sound = len(starts) == count + len(embedded) + 1 and len(sizes) >= count and starts[0] == 0
    if not is_sound or starts[-1] < entries or (starts[1:] < starts[:-1]).any():
        return Refused(f"its table of baskets is damaged, and does not cover the tree's {entries} entries")
    places = np.empty((count, 2), np.int64)
    places[:, 0], places[:, 1] = branch.member("fBasketSeek")[:count], sizes[:count]
    header_bytes = whole.header_bytes if is_jagged else 0
    baskets = [_as_stored(basket) for basket in embedded]
    return Branch(name, dtype.name, shape, is_jagged, header_bytes, starts.tobytes(), places.tobytes(), baskets)


def _link_counters(numbers: list[tuple[Any, Branch]]) -> None:
    """Only for branches such as `pt[n]`. The members of split objects have rules of their own."""
    simple = [(branch.member("fLeaves")[0], made) for branch, made in numbers if branch.classname == "TBranch"]
    counters = {id(leaf): made for leaf, made in simple if "int" in made.dtype and not (made.is_jagged or made.shape)}
    for leaf, made in simple:
        counter = counters.get(id(leaf.member("fLeafCount")))
        # The last item of `starts` is the number of entries.
        if made.is_jagged and counter is not None and counter.starts[-8:] == made.starts[-8:]:
            made.counter = counter


def _clusters(tree: Any, branches: list[Any]) -> list[int]:
    """Where the largest branch begins a basket, and ROOT a cluster if it made any."""
    # Early versions of ROOT count in floats.
    entries = int(tree.num_entries)
    largest = max(branches, key=lambda branch: branch.member("fTotBytes"), default=None)
    starts = np.array([] if largest is None else largest.member("fBasketEntry")[: _stored_baskets(largest)], np.int64)
    starts = np.unique(starts[(starts > 0) & (starts < entries)])
    ends, sizes = (tree.member(name, none_if_missing=True) for name in ("fClusterRangeEnd", "fClusterSize"))
    firsts = np.append(0, [] if ends is None else ends + 1).astype(np.int64)
    sizes = np.append([] if sizes is None else sizes, tree.member("fAutoFlush", none_if_missing=True) or 0)
    within = np.searchsorted(firsts[1:], starts, side="right")
    at_clusters = starts[(starts - firsts[within]) % np.maximum(sizes[within].astype(np.int64), 1) == 0]
    return [0, *(at_clusters if len(at_clusters) else starts).tolist(), entries]


def _form(branch: Any) -> Any:
    import awkward as ak

    uproot, whole = import_uproot(), branch.interpretation
    # uproot reads a list of leaves that has arrays, but declares no form for it.
    if type(whole) is uproot.AsDtype:
        return ak.from_numpy(np.zeros(0, whole.to_dtype), regulararray=True).layout.form
    form = whole.awkward_form(branch.file)
    # For a TRef it declares fields that it leaves out.
    is_strided = isinstance(whole.content if isinstance(whole, uproot.AsJagged) else whole, uproot.AsStridedObjects)
    kept = [name for name in form.columns() if "@" not in name]
    return form.select_columns(kept) if is_strided and kept != form.columns() else form


def _read(branch: Any, entry_start: int, entry_stop: int) -> Any:
    stop = entry_stop
    # uproot 5.7 fails on these if a range ends where a basket begins.
    if isinstance(branch.interpretation, import_uproot().AsStridedObjects):
        while stop in branch.entry_offsets:
            stop += 1
    return branch.array(entry_start=entry_start, entry_stop=stop)[: entry_stop - entry_start]


def describe_ttree(tree: Any, server: Server) -> tuple[Group, list[int]]:
    """A field for each branch, named as in uproot's `arrays`, or by its path if another has that name."""
    found = list(_branches_with_data(tree))
    uses = Counter(branch.name for _, branch in found)
    fields: dict[str, Field] = {}
    numbers = []
    for path, branch in found:
        name = branch.name if uses[branch.name] == 1 else path
        if name in fields:
            continue
        if branch.num_entries < tree.num_entries:
            fields[name] = Refused(f"it has {branch.num_entries} entries, and the tree has {tree.num_entries}")
        elif (made := _as_numbers(name, branch, tree.num_entries)) is None:
            cost = int(branch.member("fZipBytes"))
            fields[name] = server.column(name, partial(_read, branch), partial(_form, branch), cost)
        else:
            fields[name] = made
            numbers += [(branch, made)] if isinstance(made, Branch) else []
    _link_counters(numbers)
    return Group(fields), _clusters(tree, [branch for _, branch in found])
