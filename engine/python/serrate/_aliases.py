"""The types that the public functions take and give."""

import datetime
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np

from serrate._core import Array, Record


class _ArrowArray(Protocol):
    def __arrow_c_array__(self) -> tuple[object, object]: ...


class _ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> object: ...


class SupportsJSON(Protocol):
    def to_json(self) -> str: ...


class SupportsDLPack(Protocol):
    def __dlpack__(self, *arguments: Any, **options: Any) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


SupportsArrow: TypeAlias = _ArrowArray | _ArrowStream
Number: TypeAlias = complex | np.number[Any] | np.bool_
# An operation may also give None where there is no value, such as the maximum of nothing, and a time for times.
Scalar: TypeAlias = np.number[Any] | np.bool_
# Lists, dicts, strings and the arrays of NumPy and Awkward are all iterable.
ArrayLike: TypeAlias = (
    Array
    | Record
    | Iterable[object]
    | SupportsArrow
    | SupportsDLPack
    | Number
    | np.generic
    | datetime.date
    | datetime.timedelta
    | None
)
ArraysLike: TypeAlias = Iterable[ArrayLike] | Mapping[str, ArrayLike]
