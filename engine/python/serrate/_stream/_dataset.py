"""The files that a stream's input names, and their parts."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from serrate import _core
from serrate._io import list_files
from serrate._remote._store import Store, is_file_object
from serrate._root import check_schema, list_trees
from serrate._root._uproot import import_uproot

# Also "file.root.1", "file.root:Events" and a URL with a query.
_ROOT_NAME = re.compile(r"\.root(\.\d+)?($|[:?])", re.IGNORECASE)


class Part(NamedTuple):
    """serrate::Part: some consecutive row groups or clusters of one file."""

    path: str
    version: str
    first_group: int
    last_group: int
    first_row: int
    rows: int
    partition: dict[str, Any]


class Files(NamedTuple):
    """All that another machine needs to open a dataset."""

    # Each path or name in the store, with its folders.
    names: list[tuple[str, str]]
    store: Store
    # For each ROOT file, its tree if one is named. None for other formats.
    trees: dict[str, str | None] | None
    schema: str | None

    def open(self, part_rows: int | None = None) -> _core.Dataset:
        return _core.Dataset(self.names, self.store, self.trees, self.schema, part_rows)

    def sampled(self, dataset: _core.Dataset) -> "Files":
        """Fewer files, whose dataset has the same type and can read the same parts."""
        return self._replace(names=dataset.samples(self.names))


def _sources(given: object) -> list[Any]:
    return list(given) if isinstance(given, list | tuple | Mapping) and given else [given]


def names_files(given: object) -> bool:
    is_path = (isinstance(item, str | os.PathLike) or is_file_object(item) for item in _sources(given))
    return not isinstance(given, Mapping) and all(is_path)


def _is_root_name(source: object) -> bool:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return isinstance(name, str | os.PathLike) and _ROOT_NAME.search(os.fsdecode(name)) is not None


def find_files(given: Any, store: Store, tree: str | None, schema: str | None, *, absolute: bool) -> Files:
    def located(path: str) -> str:
        # Work starts again after a signal that it survives, and what a pipe gave could not be read twice.
        if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
            raise OSError(f"cannot stream {path!r}: it is a pipe or a device; save it, or read JSON with from_json")
        return os.path.abspath(path) if absolute and path not in store.files else path

    if tree is None and schema is None and not any(map(_is_root_name, _sources(given))):
        return Files([(located(path), folders) for path, folders in list_files(given, store)], store, None, None)
    check_schema(schema)
    import_uproot()
    found = [(located(path), own) for path, own in list_trees(given, tree, store)]
    trees = dict(found)
    for path, own in found:
        if own != trees[path]:
            raise ValueError(f'cannot stream two trees of "{path}" as one dataset; give each a name, in a dict')
    return Files([(path, "") for path, _ in found], store, trees, schema)
