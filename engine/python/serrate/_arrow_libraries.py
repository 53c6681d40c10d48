"""Loads Arrow's C++ libraries from the pyarrow package, when a file is first read or written."""

import ctypes
import mmap
import sys
from functools import partial
from importlib import import_module, util
from pathlib import Path

from serrate._memory import allocating


def folder() -> Path | None:
    spec = util.find_spec("pyarrow")
    return Path(spec.origin).parent if spec is not None and spec.origin is not None else None


def _try_mapping(size: int, use: int) -> None:
    try:
        mmap.mmap(-1, size, mmap.MAP_PRIVATE, use).close()
    except OSError:
        raise MemoryError from None


def require_room() -> None:
    """If memory runs out while Arrow's allocators start, the process crashes at exit."""
    if "pyarrow" in sys.modules:
        return
    for size, use in ((128 << 20, mmap.PROT_READ), (24 << 20, mmap.PROT_READ | mmap.PROT_WRITE)):
        allocating(size, partial(_try_mapping, size, use), " to load Arrow")


def file_functions() -> object:
    require_room()
    # Importing pyarrow itself would take several times as long.
    if (libraries := folder()) is not None:
        for name in ("libarrow.so.*", "libparquet.so.*"):
            for library in sorted(libraries.glob(name))[:1]:
                ctypes.CDLL(str(library))
    try:
        return import_module("serrate._files").functions
    except ImportError as error:
        raise ImportError(f"files need the version of pyarrow that Serrate was built with: {error}") from None
