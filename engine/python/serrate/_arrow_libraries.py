"""Loads Arrow's C++ libraries from the pyarrow package, when a file is first read or written."""

import ctypes
from importlib import util
from pathlib import Path


def folder() -> Path | None:
    spec = util.find_spec("pyarrow")
    return Path(spec.origin).parent if spec is not None and spec.origin is not None else None


def load() -> None:
    # Importing pyarrow itself would take several times as long.
    if (libraries := folder()) is not None:
        for name in ("libarrow.so.*", "libparquet.so.*"):
            for library in sorted(libraries.glob(name))[:1]:
                ctypes.CDLL(str(library))
    try:
        ctypes.CDLL(str(Path(__file__).parent / "lib" / "libserrate_arrow_formats.so"))
    except OSError as error:
        raise ImportError(f"files need the version of pyarrow that Serrate was built with: {error}") from None
