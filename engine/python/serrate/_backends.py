"""Finding backends and choosing one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import util
from pathlib import Path
from typing import NamedTuple, overload

from serrate import _core
from serrate._aliases import ArrayLike
from serrate._core import Array, Record
from serrate._keywords import HIGH_LEVEL, awkward_keywords

ENTRY_POINT_GROUP = "serrate.backends"
PLUGINS = Path(__file__).parent / "lib" / "serrate" / "plugins"

_known_plugins = {"auto"}


class BackendInfo(NamedTuple):
    """A plugin: `detail` says what it runs on and whether it compiles kernels or, if it is not usable, why not."""

    name: str
    path: str
    usable: bool
    detail: str
    variants: list[str]


class MemoryUse(NamedTuple):
    """A backend's memory in bytes: in arrays now, the most so far, and freed but kept for reuse."""

    in_use: int
    peak: int
    pooled: int


def _is_built_in(plugin: str) -> bool:
    return os.path.exists(os.path.join(PLUGINS, f"serrate_{plugin}.so"))


def packaged_plugins(only: str | None = None) -> Iterator[BackendInfo]:
    """The plugins that other packages declare, with their paths or with the reason that they have none."""
    from importlib import metadata

    for entry in metadata.entry_points(group=ENTRY_POINT_GROUP):
        if only not in (None, entry.name):
            continue
        if _is_built_in(entry.name):
            yield BackendInfo(entry.name, entry.value, False, "hidden by Serrate's own plugin of that name", [])
            continue
        try:
            supplied = entry.load()
            yield BackendInfo(entry.name, os.fsdecode(supplied() if callable(supplied) else supplied), True, "", [])
        except Exception as error:
            yield BackendInfo(entry.name, entry.value, False, f"its entry point failed: {error}", [])


def _load_packaged(only: str | None = None) -> list[BackendInfo]:
    """Returns those that failed."""
    failed = []
    for plugin in packaged_plugins(only):
        try:
            if not plugin.usable:
                failed.append(plugin)
            elif plugin.name not in _known_plugins:
                _known_plugins.add(_core.load_plugin(plugin.path))
        except _core.BackendError as error:
            failed.append(plugin._replace(usable=False, detail=str(error)))
    return failed


def findable(name: str | None) -> str | None:
    """Returns the name, after loading the plugin of another package if the name needs that."""
    if name is None:
        return None
    if not isinstance(name, str):
        raise TypeError(f"a backend is named by a string, such as 'cpu', not by {type(name).__name__}")
    plugin = name.partition(":")[0]
    if plugin not in _known_plugins:
        if _is_built_in(plugin):
            _known_plugins.add(plugin)
        elif failed := _load_packaged(plugin):
            raise _core.BackendError(f"cannot load backend {plugin!r}: {failed[0].detail}")
    return name


def backends() -> list[BackendInfo]:
    """Every plugin, as usable or with the reason that it is not.

    >>> {plugin.name: plugin.usable for plugin in sr.backends()}["reference"]
    True
    """
    failed = _load_packaged()
    return [BackendInfo(*row) for row in _core.backends()] + failed


def load_plugin(path: str | os.PathLike[str]) -> str:
    """Loads a plugin file and returns its backend's name.

    >>> path = next(plugin.path for plugin in sr.backends() if plugin.name == "reference")
    >>> sr.load_plugin(path)
    'reference'
    """
    return _core.load_plugin(os.fsdecode(path))


def backend(*arrays: ArrayLike) -> str:
    """The name of the backend that the arrays are on, or "mixed". With no array, that of the default backend.

    >>> sr.backend(sr.Array([1, 2], backend="reference"))
    'reference'
    """
    names = {_core.backend_of(array) for array in arrays} or {_core.backend_name(None)}
    return names.pop() if len(names) == 1 else "mixed"


@overload
def to_backend(array: Record, backend: str | None) -> Record: ...  # type: ignore[overload-overlap]
@overload
def to_backend(array: ArrayLike, backend: str | None) -> Array: ...
@awkward_keywords(**HIGH_LEVEL)
def to_backend(array: ArrayLike, backend: str | None) -> Array | Record:
    """The array on a backend, such as "auto", "cuda:1" or "cpu:threads=4", or the default. Nothing moves yet.

    >>> sr.backend(sr.to_backend([[1, 2], []], "cpu:threads=2"))
    'cpu:threads=2'
    """
    return _core.to_backend(array, findable(backend) or _core.backend_name(None))


@contextmanager
def default_backend(name: str) -> Iterator[None]:
    """Within the block, new arrays go on this backend. It applies to the current thread or asyncio task.

    >>> with sr.default_backend("reference"):
    ...     sr.backend(sr.Array([1, 2]))
    'reference'
    """
    findable(name)
    token = _core.default_backend.set(_core.backend_token(name))
    try:
        yield
    finally:
        _core.default_backend.reset(token)


def memory_use(backend: str | None = None, *, trim: bool = False) -> MemoryUse:
    """How much memory a backend holds. With `trim`, it first returns its pool to the system and forgets its peak.

    Columns that were read from files count. Memory that is borrowed from NumPy or Arrow does not.

    >>> doubled = sr.materialize(sr.from_numpy(np.ones(1000), backend="reference") * 2)
    >>> sr.memory_use("reference").in_use >= 8000
    True
    """
    return MemoryUse(*_core.memory(findable(backend), trim))


def _offer_pips_nvrtc() -> None:
    """The cuda plugin's compiler is another process, which cannot see Python's search path."""
    spec = util.find_spec("nvidia")
    roots = (spec and spec.submodule_search_locations) or []
    # Those of CUDA 13 and of CUDA 12.
    folders = [Path(root, name, "lib") for root in roots for name in ("cu13", "cuda_nvrtc")]
    if found := os.pathsep.join(str(folder) for folder in folders if folder.is_dir()):
        os.environ.setdefault("SERRATE_NVRTC_PATH", found)


_offer_pips_nvrtc()
_chosen = os.environ.get("SERRATE_BACKEND", "").partition(":")[0]
if _chosen not in ("", "auto") and not _is_built_in(_chosen):
    _load_packaged(_chosen)
