"""Finds a tree in a file, and describes it for the engine."""

from typing import Any

from serrate._root._model import Group
from serrate._root._nanoaod import grouped
from serrate._root._rntuple import describe_rntuple
from serrate._root._ttree import describe_ttree
from serrate._root._uproot import ByteReader, Server, import_uproot, open_file, reading

KINDS = {
    "TTree": describe_ttree,
    "TNtuple": describe_ttree,
    "TNtupleD": describe_ttree,
    "ROOT::RNTuple": describe_rntuple,
}


def _find(file: str, top: Any, wanted: str | None, schema: str | None) -> tuple[str, str]:
    """The tree's path and its class."""
    with reading(file, "its list of contents"):
        wanted = "Events" if wanted is None and schema == "nanoaod" and "Events" in top else wanted
        if wanted is not None and wanted in top and (kind := top.classname_of(wanted)) in KINDS:
            return wanted, kind
        trees = {path: kind for path, kind in top.classnames(cycle=False).items() if kind in KINDS}
    if wanted is None and len(trees) == 1:
        return trees.popitem()
    listed = ", ".join(f'"{path}"' for path in list(trees)[:20]) + (" and more" if len(trees) > 20 else "")
    if wanted is None and trees:
        raise ValueError(f'cannot read "{file}": it has the trees {listed}; name one')
    lack = "no TTree or RNTuple" if wanted is None else f'no TTree or RNTuple named "{wanted}"'
    raise ValueError(f'cannot read "{file}": it has {lack}' + (f", only {listed}" if trees else ""))


def describe(file: str, read: ByteReader, size: int, tree: str | None, schema: str | None) -> tuple[Group, list[int]]:
    """The fields, and each cluster's first entry followed by the number of entries."""
    import_uproot()
    with reading(file, "its header"):
        opened = open_file(file, read, size)
    if size < opened.fEND:
        raise OSError(f'cannot read "{file}": it is truncated, to {size} of its {opened.fEND} bytes')
    with reading(file, "its list of contents"):
        top = opened.root_directory
    path, kind = _find(file, top, tree, schema)
    with reading(file, f'the metadata of "{path}"'):
        fields, clusters = KINDS[kind](top[path], Server(file))
        if clusters != sorted(clusters) or clusters[-1] >= 1 << 48:
            raise ValueError(f"it has {clusters[-1]} entries")
    return fields if schema is None else grouped(fields), clusters
