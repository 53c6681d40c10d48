"""The remote files that the paths of one call name."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import PurePosixPath
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote, urlsplit

from serrate import _core
from serrate._core import Format
from serrate._remote._failures import Lasting, hiding_credentials, public_name, secrets_of
from serrate._remote._files import DescriptorFile, FileSystemFile, HttpFile, ObjectFile, RemoteFile, Settings
from serrate._remote._requests import MOST_REQUESTS_AT_ONCE, Pending

Options = Mapping[str, Any] | None

# Perhaps after others, as in "simplecache::https://".
_URL = re.compile(r"([a-z][a-z\d+.-]+::)*[a-z][a-z\d+._-]+://", re.IGNORECASE)
_MAGICS = {b"PAR1": Format.parquet, b"ARROW1": Format.arrow}


def is_url(path: object) -> bool:
    return isinstance(path, str) and _URL.match(path) is not None and not os.path.exists(path)


def path_text(given: Any) -> str:
    path = os.fsdecode(given)
    protocol, slash, _ = path.partition(":/")
    if (
        slash
        and not isinstance(given, str)
        and not is_url(path)
        and is_url(f"{protocol}://")
        and not os.path.exists(f"{protocol}:")
    ):
        raise TypeError(f"a URL must be a str, since a pathlib.Path drops a slash of {protocol}://")
    return path


def opened(given: Any) -> AbstractContextManager[Any]:
    """The file object itself, or the file of what fsspec.open() returns."""
    return given if hasattr(given, "fs") and not hasattr(given, "read") else nullcontext(given)


def is_file_object(given: object) -> bool:
    """Asks its type, since an array may have a field of any name. What fsspec.open() returns counts."""
    kind = type(given)
    return hasattr(kind, "read") or (hasattr(kind, "__enter__") and (hasattr(given, "read") or hasattr(given, "fs")))


def _file_system(url: str, options: Options) -> tuple[Any, str]:
    try:
        import fsspec
    except ImportError:
        raise ImportError('a URL needs fsspec; install it with: pip install "serrate[remote]"') from None
    system, path = fsspec.core.url_to_fs(url, **(options or {}))
    return system, path


def _is_http(system: Any) -> bool:
    return "https" in system.protocol


def _is_hidden(relative: str) -> bool:
    *folders, name = relative.split("/")
    return name[:1] in "._" or any(part[:1] == "." or (part[:1] == "_" and "=" not in part) for part in folders)


def _entries(system: Any, path: str) -> tuple[str, dict[str, bool]]:
    """The root of a dataset, and each file or folder that the path names, with whether it is a folder."""
    system.invalidate_cache()
    # Any URL could be a page of links, and its query is no glob.
    is_http = _is_http(system)
    if is_http and "*" not in urlsplit(path).path:
        return path, {path: urlsplit(path).path.endswith("/") and not urlsplit(path).query}
    wildcard = re.search(r"\*" if is_http else r"[*?[]", path)
    if wildcard is None or (not is_http and system.exists(path)):
        return path, {path: system.isdir(path)}
    if not (found := system.glob(path, detail=True)):
        raise Lasting("no file matches")
    return path[: wildcard.start()].rpartition("/")[0], {
        name: info["type"] == "directory" for name, info in found.items()
    }


class Store:
    def __init__(self, options: Options = None, **settings: int | None) -> None:
        for name, value in settings.items():
            if value is not None and value < (0 if name == "max_gap" else 1):
                raise ValueError(f"{name} cannot be {value}")
        given: dict[str, Any] = {name: int(value) for name, value in settings.items() if value is not None}
        self._options, self._settings = options, Settings(**given)
        # By the names that stand for them in the engine, and so in its messages.
        self.files: dict[str, RemoteFile] = {}
        # In the order in which they are opened, once for an array and twice for a stream.
        self._order: list[str] = []
        self._ranks: dict[str, int] = {}
        self._opening: dict[str, Pending] = {}

    def __getstate__(self) -> dict[str, Any]:
        # A worker of a cluster gets parts in no order.
        return self.__dict__ | {"_options": None, "_order": [], "_opening": {}}

    def open(self, name: str) -> tuple[RemoteFile, Pending]:
        """The file and its ends. Those of the next files are fetched meanwhile."""
        rank, earlier = self._ranks[name], self._opening
        ends = earlier.pop(name, None) or self.files[name].open()
        # The parts of a stream may overtake each other.
        behind = {other: earlier.get(other) for other in self._order[max(rank - MOST_REQUESTS_AT_ONCE, 0) : rank]}
        ahead = {
            other: earlier.get(other) or self.files[other].open()
            for other in self._order[rank + 1 : rank + MOST_REQUESTS_AT_ONCE]
        }
        self._opening = {other: pending for other, pending in (behind | ahead).items() if pending is not None}
        return self.files[name], ends

    def add_object(self, given: Any) -> str:
        """Returns its name. A file of the usual kinds can still be read after it is closed."""
        if isinstance(given, io.TextIOBase):
            raise TypeError('a file object must be opened in binary mode, "rb"')
        if hasattr(given, "fs") and getattr(given, "compression", None):
            with opened(given) as file:
                given = io.BytesIO(file.read())
        if hasattr(given, "fs") and isinstance(getattr(given, "path", None), str):
            return self._add(self._file(given.fs, given.path, secrets_of(given.path, given.fs.storage_options)))
        label = getattr(given, "name", None)
        name = self._new_name(f"<{public_name(label) if isinstance(label, str) else type(given).__name__}>")
        if not (given.seekable() if hasattr(given, "seekable") else hasattr(given, "seek")):
            given = io.BytesIO(given.read())
        if type(given.raw if type(given) in (io.BufferedReader, io.BufferedRandom) else given) is io.FileIO:
            given.flush()
            return self._add(DescriptorFile(name, self._settings, given.fileno()))
        # The copy shares the bytes.
        own = io.BytesIO(given.getvalue()) if type(given) is io.BytesIO else given
        return self._add(ObjectFile(name, self._settings, own))

    def add_url(self, url: str, only: Format | None) -> list[tuple[str, str]]:
        """As _core.list_files, with names for paths."""
        secrets = secrets_of(url, self._options or {})
        with hiding_credentials("read", url, self._options or {}):
            system, given = _file_system(url, self._options)
            root, entries = _entries(system, given)
            if entries == {given: False}:
                return [(self._add(self._file(system, given, secrets, url)), "")]
            paths = []
            for entry, is_folder in entries.items():
                if is_folder:
                    paths += self._in_folder(system, entry, only, secrets)
                elif only is None or _core.format_by_extension(entry) in (only, None):
                    paths.append(entry)
            if not paths:
                kinds = {None: "Parquet, Arrow or JSON", Format.parquet: "Parquet", Format.arrow: "Arrow"}
                raise Lasting(f"it has no {kinds[only]} file")
        folders = (path.removeprefix(root).strip("/").rpartition("/")[0] for path in sorted(paths))
        return [
            (self._add(self._file(system, path, secrets)), unquote(between) if _is_http(system) else between)
            for path, between in zip(sorted(paths), folders, strict=True)
        ]

    def read_all(self, url: str) -> bytes:
        with hiding_credentials("read", url, self._options or {}):
            file = self._file(*_file_system(url, self._options), secrets_of(url, self._options or {}), url)
        return file.read_all()

    def _in_folder(self, system: Any, folder: str, only: Format | None, secrets: list[str]) -> list[str]:
        above = folder.rstrip("/") + "/"
        paths = [path for path in system.find(above) if "?" not in path or not _is_http(system)]
        formats = {path: _core.format_by_extension(path) for path in paths if not _is_hidden(path.removeprefix(above))}
        # As on a disk, a file with no extension, or with Spark's ".c000", counts by its first bytes.
        plain = [path for path in formats if not PurePosixPath(path).suffix.strip(".c0123456789")]
        for start in range(0, len(plain), MOST_REQUESTS_AT_ONCE):
            some = plain[start : start + MOST_REQUESTS_AT_ONCE]
            for path, ends in [(path, self._file(system, path, secrets).open()) for path in some]:
                head = ends.wait()[0][1]
                formats[path] = next((kind for magic, kind in _MAGICS.items() if head.startswith(magic)), None)
        columnar = [path for path, kind in formats.items() if kind in ([only] if only else _MAGICS.values())]
        return columnar if columnar or only else [path for path, kind in formats.items() if kind is not None]

    def _file(self, system: Any, path: str, secrets: list[str], url: str | None = None) -> RemoteFile:
        name = self._new_name(public_name(url or system.unstrip_protocol(path)))
        return (HttpFile if _is_http(system) else FileSystemFile)(name, self._settings, secrets, system, path)

    def _new_name(self, name: str) -> str:
        """Two URLs may differ only in what is hidden. The end stays, since it tells the format."""
        return f"({len(self.files) + 1}) {name}" if name in self.files else name

    def _add(self, file: RemoteFile) -> str:
        self.files[file.name] = file
        self._ranks[file.name] = len(self._order)
        self._order.append(file.name)
        return file.name


@contextmanager
def local_output(destination: Any, options: Options) -> Iterator[str]:
    """A path to write to. For a URL or a file object it is temporary, and is copied there if the block succeeds."""
    is_path = isinstance(destination, str | bytes | os.PathLike)
    is_object = not is_path and (hasattr(destination, "write") or is_file_object(destination))
    if not is_object and not is_url(url := path_text(destination)):
        yield url
        return
    if not is_object:
        with hiding_credentials("write", url, options or {}):
            system, path = _file_system(url, options)
    with TemporaryDirectory() as folder:
        local = os.path.join(folder, "output" + ("" if is_object else PurePosixPath(public_name(url)).suffix))
        yield local
        if is_object:
            with open(local, "rb") as file, opened(destination) as target:
                copyfileobj(file, target)
        else:
            with hiding_credentials("write", url, options or {}):
                system.put_file(local, path)
