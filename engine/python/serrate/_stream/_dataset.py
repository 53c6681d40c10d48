"""The files that a stream's input names, and their parts."""

import os
import re
from collections.abc import Callable, Generator, Mapping
from functools import partial
from typing import Any, NamedTuple

from serrate import _core
from serrate._io import list_files
from serrate._remote._store import Store, is_file_object
from serrate._root import check_schema, list_trees
from serrate._root._uproot import import_uproot

# Also "file.root.1", "file.root:Events" and a URL with a query.
_ROOT_NAME = re.compile(r"\.root(\.\d+)?($|[:?])", re.IGNORECASE)

# serrate._cluster.results, for some client.
OnWorkers = Callable[[Callable[[], Callable[[Any], Any]], list[Any]], Generator[Any, None, None]]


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


def is_root_name(source: object) -> bool:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return isinstance(name, str | os.PathLike) and _ROOT_NAME.search(os.fsdecode(name)) is not None


def check_dataset(name: str, dataset: object, given: object) -> None:
    """`dataset` is its key in the input of that name, or None if the input is not a dict."""
    place = name if dataset is None else f"{name}[{dataset!r}]"
    if isinstance(given, list | tuple | Mapping) and not given:
        raise ValueError(f"{place} is empty; it must name at least one file")
    if isinstance(given, Mapping):
        if not isinstance(given.get("files", ""), str):
            raise TypeError(f'{place} is in the form of coffea\'s filesets; give its "files" alone')
    elif not names_files(given):
        raise TypeError(f"{place} must name files, or be a dict of datasets that do; it has {type(given).__name__}")
    elif is_root_name(dataset) and isinstance(given, str) and given.isidentifier() and not os.path.exists(given):
        raise ValueError(f'the keys of {name} name datasets; for a tree in a file, write "{dataset}:{given}"')


def find_files(given: Any, store: Store, tree: str | None, schema: str | None, *, absolute: bool) -> Files:
    def located(path: str) -> str:
        # Work starts again after a signal that it survives, and what a pipe gave could not be read twice.
        if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
            raise OSError(f"cannot stream {path!r}: it is a pipe or a device; save it, or read JSON with from_json")
        return os.path.abspath(path) if absolute and path not in store.files else path

    if tree is None and schema is None and not any(map(is_root_name, _sources(given))):
        return Files([(located(path), folders) for path, folders in list_files(given, store)], store, None, None)
    check_schema(schema)
    import_uproot()
    found = [(located(path), own) for path, own in list_trees(given, tree, store)]
    trees = dict(found)
    for path, own in found:
        if own != trees[path]:
            raise ValueError(f'cannot stream two trees of "{path}" as one dataset; give each a name, in a dict')
    return Files([(path, "") for path, _ in found], store, trees, schema)


def _survey(files: Mapping[Any, Files], part_rows: int | None, which: tuple[Any, tuple[str, str]]) -> tuple[Any, str]:
    dataset = files[which[0]]._replace(names=[which[1]]).open(part_rows)
    return dataset.parts(), str(dataset.blank().type)


def plan_for_workers(
    files: Mapping[Any, Files], part_rows: int | None, on_workers: OnWorkers
) -> tuple[dict[Any, Files], dict[Any, list[Any]]]:
    """For each dataset, some files that have its type, and its parts.

    A NanoAOD file takes about a second to open, so the workers open those. The fields that folders give to other
    formats depend on all the files, which are therefore opened here.
    """
    roots = [(name, file) for name, own in files.items() if own.trees is not None for file in own.names]
    parts: dict[Any, list[Any]] = {name: [] for name in files}
    firsts: dict[Any, dict[tuple[str, bool], tuple[str, str]]] = {name: {} for name in files}
    surveys = on_workers(partial(partial, _survey, files, part_rows), roots)
    for (name, file), (own_parts, kind) in zip(roots, surveys, strict=True):
        parts[name] += own_parts
        firsts[name].setdefault((kind, bool(own_parts)), file)
    samples = {name: own._replace(names=list(firsts[name].values())) for name, own in files.items()}
    for name, own in files.items():
        if own.trees is None:
            dataset = own.open(part_rows)
            samples[name], parts[name] = own.sampled(dataset), dataset.parts()
    return samples, parts
