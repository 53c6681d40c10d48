"""Requests that run side by side, on threads that neither Ctrl-C nor the end of the process waits for."""

import functools
import os
import tempfile
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from typing import IO, Any, TypeVar

from serrate import _core
from serrate._remote._failures import Lasting

# A position in a file, and the bytes from there.
Block = tuple[int, bytes]
# Whether anyone still waits for a request.
IsWanted = Callable[[], bool]
Request = Callable[[IsWanted], list[Block]]
Result = TypeVar("Result")

MOST_REQUESTS_AT_ONCE = 16
SECONDS_BEFORE_RETRIES = (0.0, 0.2, 1.0)
# Between two polls the engine looks at its cancellation token.
POLL_SECONDS = 0.05


class Workers:
    """What the files of one call share within one process. Threads last only while there is work."""

    def __init__(self) -> None:
        # For file systems and file objects that take one caller at a time.
        self.turn = threading.Lock()
        self._lock = threading.Lock()
        self._jobs: deque[Callable[[], None]] = deque()
        self._threads = 0
        self._spool: IO[bytes] | None = None
        # Where each file that came whole starts in the spool, by its name.
        self.spooled: dict[str, int] = {}

    def submit(self, job: Callable[[], None]) -> None:
        with self._lock:
            self._jobs.append(job)
            if self._threads < MOST_REQUESTS_AT_ONCE:
                threading.Thread(target=self._serve, name="serrate-fetch", daemon=True).start()
                self._threads += 1

    def _serve(self) -> None:
        while True:
            with self._lock:
                if not self._jobs:
                    self._threads -= 1
                    return
                job = self._jobs.popleft()
            job()

    def spool(self) -> IO[bytes]:
        """A temporary file with no name. Whoever writes to it holds `turn`."""
        if self._spool is None:
            self._spool = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._spool.close)
        return self._spool


class PerProcess:
    """Gives a forked or unpickled copy workers of its own."""

    def __init__(self) -> None:
        self._workers: dict[int, Workers] = {}

    def __call__(self) -> Workers:
        return self._workers.get(os.getpid()) or self._workers.setdefault(os.getpid(), Workers())

    def __reduce__(self) -> tuple[type["PerProcess"], tuple[()]]:
        return PerProcess, ()


def persist(attempt: Callable[[], Result], is_wanted: IsWanted) -> Result:
    """For one round trip, so that a server that often fails does not undo those that came before."""
    for seconds in SECONDS_BEFORE_RETRIES:
        try:
            return attempt()
        except (Lasting, FileNotFoundError, PermissionError, ImportError, MemoryError):
            raise
        except Exception:
            if not is_wanted():
                raise
        time.sleep(seconds)
    return attempt()


class Pending:
    """Requests that start at once, and a last one that follows them all. Dropping it abandons those not yet made."""

    def __init__(
        self,
        workers: PerProcess,
        explain: Callable[[Exception], Exception],
        requests: Iterable[Request],
        last: Request | None = None,
    ) -> None:
        self._workers, self._explain, self._requests, self._last = workers, explain, list(requests), last
        self._start()

    def _start(self) -> None:
        self._process = os.getpid()
        self._blocks: list[Block] = []
        self._failure: Exception | None = None
        self._over = threading.Event()
        self._counting = threading.Lock()
        self._left = len(self._requests)
        reference = weakref.ref(self)
        for request in self._requests:
            self._workers().submit(functools.partial(Pending._make, reference, request))

    @staticmethod
    def _make(reference: "weakref.ref[Pending]", request: Request) -> None:
        def is_wanted() -> bool:
            return (pending := reference()) is not None and not pending._over.is_set()

        try:
            blocks = request(is_wanted) if is_wanted() else []
        except Exception as error:
            if pending := reference():
                pending._failure = pending._failure or pending._explain(error)
                pending._over.set()
            return
        if (pending := reference()) and (last := pending._add(blocks)):
            del pending
            Pending._make(reference, last)

    def _add(self, blocks: list[Block]) -> Request | None:
        """The last request, if its time has come."""
        with self._counting:
            self._blocks += blocks
            self._left -= 1
            if self._left == 0 and self._last is not None:
                return self._last
            if self._left <= 0:
                self._over.set()
        return None

    def poll(self) -> list[Block] | None:
        """The blocks in order, or None if they have not all come after a short wait."""
        if self._process != os.getpid():
            self._start()
        if not self._over.wait(POLL_SECONDS):
            return None
        if self._failure is not None:
            # A copy, so that this object is not kept alive by a traceback that it holds itself.
            raise type(self._failure)(*self._failure.args)
        return sorted(self._blocks, key=lambda block: block[0])

    def wait(self) -> list[Block]:
        token: Any = _core.cancellation_token.get(None)
        while (blocks := self.poll()) is None:
            if token is not None and token.is_cancelled():
                raise _core.CancelledError("cancelled")
        return blocks
