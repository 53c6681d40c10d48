"""Calling uproot: its import, its errors, its access to a file's bytes, and the columns that it reads for us."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from serrate._core import Array, CancelledError
from serrate._interchange._buffers import from_awkward
from serrate._root._model import Refused, Served

# Gives the bytes from the first position of each pair up to the second.
ByteReader = Callable[[list[tuple[int, int]]], list[bytes]]
CHECKSUM_BYTES = 8


def import_uproot() -> Any:
    try:
        import uproot
    except ImportError:
        raise ImportError('a ROOT file needs uproot; install it with: pip install "serrate[root]"') from None
    return uproot


def reason_of(error: BaseException) -> str:
    """uproot's messages go on with the file's name, and may begin with a listing of its bytes."""
    text = " ".join(str(error).partition("\nin file ")[0].rpartition("\n\n")[2].split())
    return f"{type(error).__name__}: {text[:200]}" if text else type(error).__name__


@contextmanager
def reading(file: str, what: str) -> Iterator[None]:
    """Damage can make uproot raise anything."""
    start = f'cannot read "{file}": '
    try:
        yield
    except CancelledError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and str(error).startswith("cannot read "):
            raise
        kind = MemoryError if isinstance(error, MemoryError) else OSError
        raise kind(f"{start}{what} is damaged, or uproot does not know its format ({reason_of(error)})") from error


def without_checksum(data: bytes) -> bytes:
    """Checks a page or a list of pages of an RNTuple."""
    import xxhash

    body, checksum = data[:-CHECKSUM_BYTES], data[-CHECKSUM_BYTES:]
    if xxhash.xxh3_64_intdigest(body) != int.from_bytes(checksum, "little"):
        raise ValueError("a checksum does not match")
    return body


@functools.cache
def _source_class() -> type:
    chunk = import_uproot().source.chunk

    class EngineSource(chunk.Source):  # type: ignore[misc, name-defined]
        """Holds no descriptor and no thread, so that thousands of files can be open."""

        closed = False

        def __init__(self, name: str, *, read: ByteReader, size: int, **options: object) -> None:
            super().__init__()
            self._file_path, self._read, self._num_bytes = name, read, size
            # Where the pages of an RNTuple begin that have a checksum after them. uproot does not look at it.
            self.checked_pages: set[int] = set()

        def __exit__(self, *exception: object) -> None:
            pass

        def chunk(self, start: int, stop: int) -> Any:
            if start not in self.checked_pages:
                return self.chunks([(start, stop)], None)[0]
            return chunk.Chunk.wrap(self, without_checksum(self._read([(start, stop + CHECKSUM_BYTES)])[0]), start)

        def chunks(self, ranges: list[tuple[int, int]], notifications: Any) -> list[Any]:
            # uproot asks for more than a small file has.
            spans = [(int(start), min(int(stop), max(self._num_bytes, int(start)))) for start, stop in ranges]
            made = [
                chunk.Chunk.wrap(self, data, start) for (start, _), data in zip(spans, self._read(spans), strict=True)
            ]
            for each in made if notifications is not None else ():
                notifications.put(each)
            return made

    return EngineSource


def open_file(name: str, read: ByteReader, size: int) -> Any:
    uproot = import_uproot()
    # uproot learns classes from each file, and keeps them for all. Another file's may be damaged, or just share a name.
    classes = {
        key: type(kind.__name__, (kind,), {"known_versions": dict(kind.known_versions)})
        if issubclass(kind, uproot.model.DispatchByVersion)
        else kind
        for key, kind in uproot.classes.copy().items()
        if kind.__module__ != "uproot.dynamic"
    }
    options = {"handler": _source_class(), "read": read, "size": size, "object_cache": None, "array_cache": None}
    return uproot.ReadOnlyFile(name, custom_classes=classes, **options)


class Server:
    """Makes the columns of one file that uproot reads."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._blanks: dict[str, Array] = {}

    def column(
        self, name: str, source: Callable[..., Any], find_form: Callable[[], Any], cost: int
    ) -> Served | Refused:
        """`source` takes entry_start and entry_stop."""
        import awkward as ak

        try:
            form = find_form()
            if (key := str(form.type)) not in self._blanks:
                self._blanks[key] = from_awkward(form.length_zero_array(), backend="cpu")
        except (OSError, CancelledError):
            raise
        except Exception as error:
            return Refused(f"uproot makes no array of it ({reason_of(error)})")

        def read(first: int, last: int) -> Array:
            with reading(self._file, f'the branch "{name}"'):
                array = source(entry_start=first, entry_stop=last) if last > first else form.length_zero_array()
                # uproot infers some types from the values that it finds.
                is_as_declared = ak.type(array).content == form.type
                return from_awkward(array if is_as_declared else ak.enforce_type(array, form.type), backend="cpu")

        return Served(self._blanks[key], read, cost, isinstance(form.type, ak.types.ListType) and key[:6] == "var * ")
