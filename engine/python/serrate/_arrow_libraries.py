"""Loads Arrow's C++ libraries from the pyarrow package, when a file is first read or written."""

import ctypes
from importlib import import_module, util
from pathlib import Path


def folder() -> Path | None:
    spec = util.find_spec("pyarrow")
    return Path(spec.origin).parent if spec is not None and spec.origin is not None else None


def file_functions() -> object:
    # Importing pyarrow itself would take several times as long.
    if (libraries := folder()) is not None:
        for name in ("libarrow.so.*", "libparquet.so.*"):
            for library in sorted(libraries.glob(name))[:1]:
                ctypes.CDLL(str(library))
    try:
        return import_module("serrate._files").functions
    except ImportError as error:
        raise ImportError(f"files need the version of pyarrow that Serrate was built with: {error}") from None
