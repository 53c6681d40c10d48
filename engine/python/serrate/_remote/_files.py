"""The bytes of one file, from an HTTP server, another of fsspec's file systems or a file object."""

import copy
import functools
import hashlib
import os
import re
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import IO, Any, NoReturn
from urllib.parse import quote, urlsplit

from serrate._remote._failures import Lasting, public_error
from serrate._remote._requests import Block, IsWanted, Pending, PerProcess, persist

# Enough to tell a file's kind.
HEAD_BYTES = 4096
# Arrow looks for a footer in this much of a file's end. It is also what is compared to notice a change.
TAIL_BYTES = 64 << 10
CHANGED = "the file changed after it was opened; open it again"

# Several calls may have been given one file object.
_OBJECTS = PerProcess()


@dataclass(frozen=True)
class Settings:
    max_gap: int = 64_000
    # Small enough that one long column is still fetched in parallel.
    max_block: int = 16_000_000
    # By default a hundredth of the file, up to a megabyte.
    footer_sample_size: int | None = None
    workers: PerProcess = field(default_factory=PerProcess)


def _joined(spans: list[tuple[int, int]], max_gap: int, max_block: int) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for first, stop in sorted(spans):
        if runs and first - runs[-1][1] <= (max_gap if stop - runs[-1][0] <= max_block else 0):
            runs[-1] = runs[-1][0], max(stop, runs[-1][1])
        else:
            runs.append((first, stop))
    return [(start, min(start + max_block, stop)) for first, stop in runs for start in range(first, stop, max_block)]


def _footer_size(tail: bytes) -> int:
    """Parquet and Arrow files end with the footer, its size and their magic."""
    magic = next((magic for magic in (b"PAR1", b"ARROW1") if tail.endswith(magic)), None)
    return 0 if magic is None else int.from_bytes(tail.removesuffix(magic)[-4:], "little") + 4 + len(magic)


class RemoteFile:
    """A file as it was when it was first opened. It holds none of its bytes."""

    def __init__(self, name: str, settings: Settings, secrets: list[str]) -> None:
        self.name, self._settings = name, settings
        self._explain = functools.partial(public_error, verb="read", name=name, secrets=secrets)
        # What was first seen of it, such as its size.
        self._facts: dict[str, object] = {}
        # Whether those include a tag that changes with the contents.
        self._has_tag = False

    def open(self) -> Pending:
        """The first bytes and the footer. The last block ends where the file does."""
        return Pending(self._settings.workers, self._explain, [self._read_ends])

    def fetch(self, spans: list[tuple[int, int]], joins: bool) -> Pending:
        """Blocks that cover the bytes from the first position of each pair up to the second."""
        blocks = _joined(spans, self._settings.max_gap if joins else 0, self._settings.max_block)
        requests = [functools.partial(self._read_block, first, stop) for first, stop in blocks]
        return Pending(self._settings.workers, self._explain, requests, self._check_unchanged)

    def read_all(self) -> bytes:
        *_, (position, last) = ends = self.open().wait()
        blocks = ends if position == 0 else self.fetch([(0, position + len(last))], False).wait()
        return b"".join(data for _, data in blocks)

    def _read_some(self, first: int, stop: int, is_wanted: IsWanted) -> bytes:
        """The bytes from `first`, but perhaps not all up to `stop`."""
        raise NotImplementedError

    def _look(self) -> None:
        """Notes the size and the version, unless reading does."""

    def _note(self, **facts: object) -> None:
        if any(self._facts.setdefault(key, value) != value for key, value in facts.items() if value is not None):
            raise Lasting(CHANGED)

    @property
    def _size(self) -> int:
        size = self._facts.get("size")
        if not isinstance(size, int):
            raise Lasting("its size is not known")
        return size

    def _read_piece(self, first: int, stop: int, is_wanted: IsWanted) -> bytes:
        try:
            piece = self._read_some(first, stop, is_wanted)
            if not 0 < len(piece) <= stop - first:
                raise OSError(f"{len(piece)} bytes came, where {stop - first} were asked for")
        except Exception:
            # The cause may be that the file has changed.
            self._look()
            raise
        return piece

    def _read(self, first: int, stop: int, is_wanted: IsWanted) -> bytes:
        pieces = []
        while first < stop:
            pieces.append(persist(functools.partial(self._read_piece, first, stop, is_wanted), is_wanted))
            first += len(pieces[-1])
        return b"".join(pieces)

    def _read_block(self, first: int, stop: int, is_wanted: IsWanted) -> list[Block]:
        return [(first, self._read(first, stop, is_wanted))]

    def _read_ends(self, is_wanted: IsWanted) -> list[Block]:
        persist(self._look, is_wanted)
        head = persist(lambda: self._read_some(0, HEAD_BYTES, is_wanted), is_wanted)
        size = self._size
        sample = max(self._settings.footer_sample_size or min(size // 100, 1 << 20), TAIL_BYTES)
        start, tail = size, b""
        # The sample, and then any more of the footer.
        while start > (needed := max(size - max(sample, _footer_size(tail)), len(head))):
            start, tail = needed, self._read(needed, start, is_wanted) + tail
        whole = head + tail if start <= len(head) else None
        self._note_tail(whole or tail)
        return [(0, head), (start, tail)] if whole is None else [(0, whole)]

    def _note_tail(self, tail: bytes) -> None:
        self._tail_size = min(len(tail), TAIL_BYTES)
        self._note(tail=hashlib.sha256(tail[-TAIL_BYTES:]).digest())

    def _check_unchanged(self, is_wanted: IsWanted) -> list[Block]:
        persist(self._look, is_wanted)
        if not self._has_tag:
            self._note_tail(self._read(self._size - self._tail_size, self._size, is_wanted))
        return []


class FileSystemFile(RemoteFile):
    def __init__(self, name: str, settings: Settings, secrets: list[str], system: Any, path: str) -> None:
        super().__init__(name, settings, secrets)
        self._path, self._made = path, (os.getpid(), system)

    @property
    def _system(self) -> Any:
        # A forked process cannot use its parent's connections.
        if self._made[0] != os.getpid():
            self._made = os.getpid(), copy.copy(self._made[1])
        return self._made[1]

    def _call(self, method: str, **arguments: int) -> Any:
        with nullcontext() if self._system.async_impl else self._settings.workers().turn:
            return getattr(self._system, method)(self._path, **arguments)

    def _look(self) -> None:
        self._call("invalidate_cache")
        info = {key.lower().replace("_", ""): value for key, value in self._call("info").items()}
        tag = info.get("etag") or info.get("generation")
        self._has_tag = tag is not None
        times = [info.get(key) for key in ("mtime", "lastmodified", "modificationtime", "modify", "created")]
        self._note(size=info["size"], tag=tag, times=times)

    def _read_some(self, first: int, stop: int, is_wanted: IsWanted) -> bytes:
        stop = min(stop, self._size)
        return bytes(self._call("cat_file", start=first, end=stop)) if first < stop else b""


class HttpFile(FileSystemFile):
    """Makes its own requests in fsspec's session, since only a response's status and headers say what it holds."""

    def _look(self) -> None:
        pass

    def _url(self) -> Any:
        """A query goes as it was given, with its path. aiohttp would turn %2F into a slash, and spoil a signature."""
        url, given = self._system.encode_url(self._path), urlsplit(self._path)
        if not given.query:
            return url
        target = quote(re.sub(r"%(?![\dA-Fa-f]{2})", "%25", f"{given.path}?{given.query}"), safe="%/?:@!$&'()*+,;=[]")
        return type(url)(f"{url.scheme}://{url.raw_authority}{target}", encoded=True)

    async def _request(self, headers: dict[str, str]) -> Any:
        import aiohttp

        system = self._system
        options = dict(system.kwargs)
        if "timeout" not in system.client_kwargs:
            # aiohttp's default limits the whole transfer, however steadily it comes.
            options.setdefault("timeout", aiohttp.ClientTimeout(sock_connect=30, sock_read=60))
        options["headers"] = {**(options.get("headers") or {}), "Accept-Encoding": "identity", **headers}
        return await (await system.set_session()).get(self._url(), **options)

    async def _range_or_whole(self, first: int, stop: int) -> Any:
        response = await self._request({"Range": f"bytes={first}-{stop - 1}"})
        # A range is of no use if it is a piece of a compressed body, or does not tell the file's size.
        is_encoded = response.headers.get("Content-Encoding", "identity") != "identity"
        if response.status != 206 or not (is_encoded or response.headers.get("Content-Range", "").endswith("/*")):
            return response
        response.release()
        return await self._request({})

    def _read_some(self, first: int, stop: int, is_wanted: IsWanted) -> bytes:
        from fsspec.asyn import sync

        workers, loop = self._settings.workers(), self._system.loop
        if self.name not in workers.spooled:
            response = sync(loop, self._range_or_whole, first, stop)
            try:
                if self._holds_range(response, first):
                    return bytes(sync(loop, response.read)) if self._size > 0 else b""
                with workers.turn:
                    if self.name not in workers.spooled:
                        workers.spooled[self.name] = self._download(response, workers.spool(), is_wanted)
            finally:
                loop.call_soon_threadsafe(response.release)
        return os.pread(workers.spool().fileno(), min(stop, self._size) - first, workers.spooled[self.name] + first)

    def _holds_range(self, response: Any, first: int) -> bool:
        """False if it holds the whole file."""
        status = response.status
        if status in (404, 410):
            raise FileNotFoundError
        if status == 416:
            self._note(size=0)
            return True
        if status not in (200, 206):
            from http.client import responses

            may_pass = status >= 500 or status in (408, 429)
            raise (OSError if may_pass else Lasting)(f"the server answered {status} {responses.get(status, '')}")
        tag = response.headers.get("ETag")
        self._has_tag = tag is not None and not tag.startswith("W/")
        self._note(tag=tag, time=response.headers.get("Last-Modified"))
        if status == 200:
            return False
        found = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
        if found is None or int(found[1]) != first:
            raise Lasting("the server sent another range than was asked for")
        self._note(size=int(found[2]))
        return True

    def _download(self, response: Any, spool: IO[bytes], is_wanted: IsWanted) -> int:
        """Appends the body, and returns where it starts."""
        from fsspec.asyn import sync

        start = spool.seek(0, os.SEEK_END)
        while piece := sync(self._system.loop, response.content.read, 1 << 20):
            if not is_wanted():
                raise Lasting("it was abandoned")
            spool.write(piece)
        spool.flush()
        self._note(size=spool.tell() - start)
        return start


class ObjectFile(RemoteFile):
    """A file object that can seek. Its position is left as it was."""

    def __init__(self, name: str, settings: Settings, file: IO[bytes]) -> None:
        super().__init__(name, settings, [])
        self._file = file

    @contextmanager
    def _borrowed(self) -> Iterator[IO[bytes]]:
        with _OBJECTS().turn:
            if getattr(self._file, "closed", False):
                raise Lasting("it has been closed; keep it open, or materialize the array first")
            position = self._file.tell()
            try:
                yield self._file
            finally:
                self._file.seek(position)

    def _look(self) -> None:
        with self._borrowed() as file:
            file.seek(0, os.SEEK_END)
            self._note(size=file.tell())

    def _read_some(self, first: int, stop: int, is_wanted: IsWanted) -> bytes:
        with self._borrowed() as file:
            file.seek(first)
            return bytes(file.read(stop - first))


class DescriptorFile(RemoteFile):
    """An open file on a disk, through a descriptor of its own, so that it can be read after the file is closed."""

    def __init__(self, name: str, settings: Settings, descriptor: int) -> None:
        super().__init__(name, settings, [])
        self._descriptor = os.dup(descriptor)
        weakref.finalize(self, os.close, self._descriptor)

    def _look(self) -> None:
        status = os.fstat(self._descriptor)
        self._note(size=status.st_size, time=status.st_mtime_ns)

    def _read_some(self, first: int, stop: int, is_wanted: IsWanted) -> bytes:
        return os.pread(self._descriptor, stop - first, first)

    def __reduce__(self) -> NoReturn:
        raise TypeError("an open file cannot go to another process; give its path")
