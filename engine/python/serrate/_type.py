"""The type of an array, a record or a scalar."""

import re
from collections.abc import Mapping
from typing import Any, overload

import numpy as np

from serrate import _core
from serrate._aliases import ArrayLike
from serrate._behaviors._context import behavior_of, with_global
from serrate._core import Array, Record
from serrate.types import ArrayType, NumpyType, ScalarType
from serrate.types import Type as Type  # Pickles of version 0.1.0 look for it here.

# What may be the name of a record or a list: a word before a bracket, or the value of a parameter.
_NAMES = re.compile(r'\b\w+(?=\[)|(?<=__": ")[^"]+')


def type_of(array: Array | Record) -> ArrayType | ScalarType:
    """Awkward's type, such as '3 * var * ?float32'. It is a string, and also an object of `sr.types`."""
    return _from_text(array.typestr, behavior_of(array))


@overload
def type(array: Array | list[Any], *, behavior: Mapping[Any, Any] | None = None) -> ArrayType: ...
@overload
def type(array: ArrayLike | np.dtype[Any], *, behavior: Mapping[Any, Any] | None = None) -> ArrayType | ScalarType: ...
def type(array: ArrayLike | np.dtype[Any], *, behavior: Mapping[Any, Any] | None = None) -> ArrayType | ScalarType:
    """The type of an array, a record, a scalar or a dtype. It is a string, and also an object of `sr.types`.

    >>> print(sr.type([[1.5, None], []]))
    2 * var * ?float64
    >>> sr.type(np.float32(1))
    ScalarType(NumpyType('float32'), None)
    """
    if isinstance(array, np.dtype):
        return ScalarType(NumpyType(array.name), behavior)
    if behavior is None and isinstance(array, Array | Record):
        return type_of(array)
    return _from_text(_core.type_of(array), behavior)


def _from_text(text: str, behavior: Mapping[Any, Any] | None) -> ArrayType | ScalarType:
    made: ArrayType | ScalarType = str.__new__(ArrayType, text) if text[0].isdigit() else str.__new__(ScalarType, text)
    if behavior is not None:
        made.behavior = behavior
    if "[" in text and (known := with_global(behavior)):
        keys = (("__typestr__", name) for name in _NAMES.findall(text))
        if renamed := {key: known[key] for key in keys if key in known}:
            names = {**(behavior or {}), **renamed}
            return (
                ArrayType(made.content, made.length, names)
                if isinstance(made, ArrayType)
                else ScalarType(made.content, names)
            )
    return made
