"""DLPack, in and out."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from serrate import _core
from serrate._aliases import SupportsDLPack
from serrate._backends import findable
from serrate._core import Array
from serrate._keywords import HIGH_LEVEL, awkward_keywords
from serrate._methods import method
from serrate._outline import outline_of

HOST = 1
CUDA = 2
ROCM = 10
CUDA_MANAGED = 13
# The array API's numbers for their default streams.
LEGACY_STREAM = 1
ROCM_STREAM = 0


def _backend_on(kind: int, number: int, wanted: str | None) -> str | None:
    """A backend that uses that GPU, or else the usual one for it, whose error then gives the reason."""
    usual = f"cuda:{number}" if kind == CUDA else "kokkos"
    for name in (wanted, usual, "kokkos"):
        with suppress(_core.BackendError):
            if _core.dlpack_device(name) == (kind, number):
                return name
    return usual


@awkward_keywords("regulararray", prefer_cpu=True, primitive_policy="error", **HIGH_LEVEL)
def from_dlpack(array: SupportsDLPack, *, backend: str | None = None, copy: bool | None = None) -> Array:
    """A tensor of CuPy, PyTorch, NumPy or any library with DLPack, after the work that its current stream has queued.

    A tensor on a GPU stays on that GPU unless `backend` says otherwise. It is copied. With `copy=False` its
    memory is shared, and must not change afterwards.

    >>> print(sr.from_dlpack(np.zeros((2, 3), np.float32)).type)
    2 * 3 * float32
    """
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"{type(array).__name__} has no __dlpack__")
    findable(backend)
    kind, number = array.__dlpack_device__()
    home, options = backend, {}
    if kind in (CUDA, CUDA_MANAGED):
        home, options = _backend_on(CUDA, int(number), backend), {"stream": LEGACY_STREAM}
    elif kind == ROCM:
        home, options = _backend_on(ROCM, int(number), backend), {"stream": ROCM_STREAM}
    try:
        capsule = array.__dlpack__(**options, max_version=(1, 0))
    except TypeError:
        capsule = array.__dlpack__(**options)
    result = _core.from_dlpack(capsule, home, copy is None or copy)
    return result if backend is None or backend == home else _core.to_backend(result, backend)


def _dlpack_device(self: Array) -> tuple[int, int]:
    return _core.dlpack_device(_core.backend_of(self))


@method("__dlpack_device__", Array, wrap=property)
def _offer_dlpack(self: Array) -> Callable[[], tuple[int, int]]:
    # Awkward's operators and subscripts offer no hook. They take whatever has this attribute for a matrix, and would
    # broadcast lists of equal length as one. Without it they read the items, and keep the lists.
    if sys._getframe(1).f_globals.get("__name__") == "awkward.operations.ak_to_layout":
        outline = outline_of(self)
        if not outline.is_full_rectangle or not outline.kinds & set("biufc"):
            raise AttributeError("__dlpack_device__")
    return partial(_dlpack_device, self)


@method("__dlpack__", Array)
def _dlpack(
    self: Array,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    here = _dlpack_device(self)
    wanted = here if dl_device is None else tuple(dl_device)
    if wanted not in (here, (HOST, 0)):
        raise BufferError(f"the array is on DLPack's device {here}, and can go only to the host, not to {wanted}")
    if wanted[0] == HOST and stream not in (None, -1):
        raise ValueError("the host has no streams")
    versioned = max_version is not None and max_version[0] >= 1
    return _core.to_dlpack(self, stream or 0, versioned, wanted[0] == HOST, copy)
