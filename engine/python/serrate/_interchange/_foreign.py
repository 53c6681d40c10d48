"""What serrate._core asks about objects that are not of Python's own types."""

import datetime
import decimal
import numbers
import operator
import uuid
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from serrate import _core
from serrate._interchange import _arrow, _buffers, _dlpack, _numpy
from serrate._interchange._buffers import library_of


def import_array(data: Any, backend: str | None, copy: bool | None) -> Any:
    """Another library's array as ours, or None if it is not one."""
    if isinstance(data, np.ndarray):
        return _numpy.from_numpy(data, backend=backend, copy=copy)
    if library_of(data) == "serrate" and hasattr(type(data), "snapshot"):
        return _core.Array(data.snapshot(), backend=backend)
    # Behaviors, such as vector's, make subclasses in other modules.
    is_awkward = any(base.__module__.startswith("awkward.") for base in type(data).__mro__)
    if is_awkward and (hasattr(type(data), "layout") or hasattr(type(data), "form")):
        return _buffers.from_awkward(data, backend=backend, copy=bool(copy))
    if hasattr(type(data), "__arrow_c_array__") or hasattr(type(data), "__arrow_c_stream__"):
        return _arrow.from_arrow(data, backend=backend, copy=copy)
    if hasattr(type(data), "__dlpack__"):
        return _dlpack.from_dlpack(data, backend=backend, copy=copy)
    return None


def plain(value: Any) -> tuple[Any, str | None]:
    """One step towards Python's own types. A time comes as its ticks and its dtype, and a decimal as its digits."""
    if isinstance(value, decimal.Decimal):
        return str(value), "decimal"
    if isinstance(value, uuid.UUID):
        return value.bytes, None
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return (None if value is np.ma.masked else value[()]), None
    if library_of(value) == "pandas" and not isinstance(value, Iterable):
        if type(value).__name__ in ("NaTType", "NAType"):
            return None, None
        if isinstance(value, datetime.datetime | datetime.timedelta):
            time: Any = value
            value = (time if time.unit == "ns" else time.as_unit("us")).to_numpy()
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(value, datetime.time) and value.tzinfo is None:
        # As a time of day from a file is read.
        value = datetime.datetime.combine(datetime.date(1970, 1, 1), value)
    if isinstance(value, datetime.date):
        value = np.datetime64(value)
    elif isinstance(value, datetime.timedelta):
        value = np.timedelta64(value // datetime.timedelta(microseconds=1), "us")
    if isinstance(value, np.datetime64 | np.timedelta64):
        return int(value.astype(np.int64)), value.dtype.name
    if isinstance(value, np.void) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}, None
    if isinstance(value, np.ndarray):
        return (list(value) if value.dtype.kind in "mMV" else value.tolist()), None
    if isinstance(value, np.bool_):
        return bool(value), None
    if isinstance(value, numbers.Integral):
        return int(value), None
    if isinstance(value, numbers.Complex):
        return (float(value) if isinstance(value, numbers.Real) else complex(value)), None
    if isinstance(value, bytearray | memoryview):
        return bytes(value), None
    if isinstance(value, Mapping):
        return dict(value), None
    if (array := import_array(value, None, None)) is not None:
        return array, None
    if isinstance(value, SupportsIndex) and not isinstance(value, Iterable | type):
        return operator.index(value), None
    if isinstance(value, Iterable) and not isinstance(value, type):
        return list(value), None
    raise TypeError(f"an array cannot be made from an object of type {type(value).__name__}")


def operand(value: Any) -> tuple[Any, str | None]:
    """An argument of an operation, and its dtype if it is a NumPy scalar."""
    if isinstance(value, np.number | np.bool_) and value.dtype.kind != "m":
        return value.item(), value.dtype.name
    if (not isinstance(value, np.ndarray) or value.ndim > 0) and (array := import_array(value, None, None)) is not None:
        return array, None
    return plain(value)


@cache
def dtype_named(name: str) -> np.dtype[Any]:
    return np.dtype(name)


@cache
def name_of(dtype: np.dtype[Any]) -> str:
    return dtype.name


def scalar(value: Any, dtype: str) -> Any:
    kind = dtype_named(dtype)
    return np.array(value, np.int64).view(kind)[()] if kind.kind in "mM" else kind.type(value)


def describe(array: NDArray[Any]) -> tuple[NDArray[np.uint8], str, int]:
    """The bytes, dtype and size of a contiguous array."""
    if array.dtype.kind not in "biufcmM":
        raise TypeError(f"a buffer must hold numbers or times, not {array.dtype}")
    return array.reshape(-1).view(np.uint8), name_of(array.dtype), array.size


def view(memory: Any, dtype: str) -> NDArray[Any]:
    return np.frombuffer(memory, dtype_named(dtype))
