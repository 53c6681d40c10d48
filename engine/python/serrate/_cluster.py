"""Computes the parts of a streamed query on the workers of a Dask cluster."""

import ctypes
import fcntl
import hashlib
import itertools
import os
import pickle
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from serrate import _core
from serrate._backends import default_backend, findable
from serrate._remote._store import Store

# A file's path and version, the groups and rows of it, and the fields that its folders give.
Part = tuple[str, str, tuple[int, int, int, int], dict[str, Any]]

# Enough to keep workers busy behind a slow part. Finished parts wait in the workers' memory for their turn.
PARTS_PER_THREAD = 4
FEWEST_PARTS_AT_ONCE = 16

_choosing = threading.Lock()


class Job(NamedTuple):
    text: str
    name: str
    # Files that have the type of the whole dataset.
    samples: list[tuple[str, str]]
    store: Store
    others: dict[str, Any]
    backend: str | None
    # New for each run, since workers keep a job's plan and its files may have been rewritten.
    token: bytes


def count_gpus() -> int:
    """Asks the driver, since opening each backend would take memory on every GPU."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    return count.value if driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 else 0


@cache
def claim_number() -> int:
    """The lowest number that no other living process has, among this user's on this machine that see the same GPUs."""
    visible = hashlib.sha256(os.fsencode(os.environ.get("CUDA_VISIBLE_DEVICES", "all"))).hexdigest()[:8]
    for number in itertools.count():
        path = os.path.join(tempfile.gettempdir(), f"serrate-{os.getuid()}-{visible}-{number}.lock")
        # It stays open, and the system lets go of the lock however the process ends.
        descriptor = os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            os.close(descriptor)
    return number


def worker_backend(asked: str | None = None) -> str:
    """The backend that is asked for or that SERRATE_BACKEND names, else a GPU of this worker's own, else cpu."""
    named = asked or os.environ.get("SERRATE_BACKEND")
    plugin, _, text = (named or "cuda").partition(":")
    settings = text.split(",") if text else []
    # A setting without a name is the device's number.
    if named and (plugin != "cuda" or any("=" not in setting for setting in settings)):
        return named
    with _choosing:
        gpus = count_gpus()
        name = ",".join([f"cuda:{claim_number() % gpus}", *settings]) if gpus > 0 else named or "cuda"
    if named:
        return name
    try:
        return _core.backend_name(findable(name))
    except (_core.BackendError, MemoryError):
        return "cpu"


@lru_cache(maxsize=2)
def _prepare(pickled: bytes) -> _core.Stream:
    backend, arrays = pickle.loads(pickled)
    with default_backend(worker_backend(backend)):
        job = pickle.loads(arrays)
        return _core.Stream(job.text, job.name, job.samples, job.store, job.others, None)


def run_part(part: Part, pickled: bytes) -> bytes:
    # Pickled here, so that a waiting result holds no GPU memory.
    return pickle.dumps(_prepare(pickled).run_part(*part))


def _results(client: Any, job: Job, parts: list[Part]) -> Iterator[Any]:
    # As a task's result, and not scattered, it can be made again when its worker dies.
    pickled = client.submit(bytes, pickle.dumps((job.backend, pickle.dumps(job))), pure=False)
    running: deque[Any] = deque()
    submitted = 0
    try:
        for done in range(len(parts)):
            if done % FEWEST_PARTS_AT_ONCE == 0:
                # Workers come and go.
                most = max(FEWEST_PARTS_AT_ONCE, PARTS_PER_THREAD * sum(client.nthreads().values()))
            while submitted < len(parts) and len(running) < most:
                running.append(client.submit(run_part, parts[submitted], pickled, pure=False, priority=-submitted))
                submitted += 1
            yield pickle.loads(running[0].result())
            running.popleft().release()
    finally:
        for future in (*running, pickled):
            future.release()


def starter(client: Any, job: Job, parts: list[Part]) -> Callable[[], Callable[[], Any]]:
    """Each call starts the job, and gives a function that waits for the next part's result."""
    if not (hasattr(client, "submit") and hasattr(client, "nthreads")):
        raise TypeError(f"client must be a distributed.Client, not {type(client).__name__}")
    return lambda: _results(client, job, parts).__next__
