"""Computes the parts of a stream on the workers of a Dask cluster."""

import ctypes
import fcntl
import hashlib
import itertools
import os
import pickle
import socket
import tempfile
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Sequence
from functools import cache, lru_cache
from typing import Any

from serrate import _core
from serrate._backends import default_backend, findable

# Called once on each worker. It gives the function that computes a part there.
Prepare = Callable[[], Callable[[Any], Any]]

# Enough to keep workers busy behind a slow part. Finished parts wait in the workers' memory for their turn.
PARTS_PER_THREAD = 4
FEWEST_PARTS_AT_ONCE = 16

# The driver's CUDA_ERROR_STUB_LIBRARY and CUDA_ERROR_NO_DEVICE.
NO_GPU = (34, 100)

_choosing = threading.Lock()


def count_gpus() -> int:
    """Asks the driver, since opening each backend would take memory on every GPU. A driver that fails counts as one."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    if (status := driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))) != 0:
        return 0 if status in NO_GPU else 1
    return count.value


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


def worker_backend(asked: str | None = None) -> tuple[str, str]:
    """The backend that is asked for or that SERRATE_BACKEND names, else auto's, with a GPU of this worker's own.

    It comes with a warning for the client, which is empty unless a GPU goes unused.
    """
    named = asked or os.environ.get("SERRATE_BACKEND") or "auto"
    plugin, _, text = named.partition(":")
    if plugin not in ("auto", "cuda"):
        return named, ""
    settings = text.split(",") if text else []
    with _choosing:
        gpus = count_gpus()
        # A setting without a name is the device's number.
        if gpus > 0 and all("=" in setting for setting in settings):
            settings.insert(0, str(claim_number() % gpus))
    on_gpu, best = (f"{name}:{','.join(settings)}".removesuffix(":") for name in ("cuda", "auto"))
    if plugin == "cuda":
        return on_gpu, ""
    try:
        return _core.backend_name(findable(on_gpu)), ""
    except (_core.BackendError, MemoryError) as error:
        found = _core.backend_name(best)
        warning = f"a Dask worker on {socket.gethostname()} has a GPU but runs on cpu: {error}"
        return found, warning if gpus > 0 and found.startswith("cpu") else ""


def _dumps(item: object) -> bytes:
    """Also takes lambdas, and what __main__ defines. Dask depends on cloudpickle."""
    import cloudpickle

    pickled: bytes = cloudpickle.dumps(item)
    return pickled


@lru_cache(maxsize=2)
def _prepare(job: bytes) -> tuple[str, str, Callable[[Any], Any]]:
    asked, prepare, _ = pickle.loads(job)
    backend, warning = worker_backend(asked)
    # Arrays are unpickled onto the default backend.
    with default_backend(backend):
        return backend, warning, pickle.loads(prepare)()


def run_part(part: bytes, job: bytes) -> tuple[bytes, str]:
    backend, warning, compute = _prepare(job)
    with default_backend(backend):
        # Pickled here, so that a waiting result holds no GPU memory.
        return _dumps(compute(pickle.loads(part))), warning


def check_client(client: Any) -> None:
    if not (hasattr(client, "submit") and hasattr(client, "nthreads")):
        raise TypeError(f"client must be a distributed.Client, not {type(client).__name__}")


def results(client: Any, backend: str | None, prepare: Prepare, parts: Sequence[Any]) -> Generator[Any, None, None]:
    """Each part's result, in order. Closing the generator drops the parts that wait."""
    # The token is new for each run, since workers keep a job's plan and its files may have been rewritten. As a task's
    # result, and not scattered, the job can be made again when its worker dies.
    job = client.submit(bytes, pickle.dumps((backend, _dumps(prepare), os.urandom(16))), pure=False)
    running: deque[Any] = deque()
    warned: set[str] = set()
    submitted = 0
    try:
        for done in range(len(parts)):
            if done % FEWEST_PARTS_AT_ONCE == 0:
                # Workers come and go.
                most = max(FEWEST_PARTS_AT_ONCE, PARTS_PER_THREAD * sum(client.nthreads().values()))
            while submitted < len(parts) and len(running) < most:
                part = pickle.dumps(parts[submitted])
                running.append(client.submit(run_part, part, job, pure=False, priority=-submitted))
                submitted += 1
            result, warning = running[0].result()
            if warning and warning not in warned:
                warned.add(warning)
                warnings.warn(warning, RuntimeWarning, stacklevel=2)
            yield pickle.loads(result)
            running.popleft().release()
    finally:
        for future in (*running, job):
            future.release()
