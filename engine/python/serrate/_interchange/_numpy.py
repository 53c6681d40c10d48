"""NumPy's arrays, in and out."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike as NumpyLike
from numpy.typing import DTypeLike, NDArray

from serrate import _core
from serrate._aliases import ArrayLike
from serrate._backends import findable
from serrate._core import Array, Record, operations
from serrate._interchange._buffers import contiguous, to_buffers
from serrate._keywords import HIGH_LEVEL, awkward_keywords
from serrate._methods import method
from serrate._outline import outline_of


def _flat(array: Any, recordarray: bool, backend: str | None, copy: bool) -> Any:
    if array.dtype.names is not None:
        if not recordarray:
            raise TypeError("a structured array needs recordarray=True")
        array = array.reshape(-1)
        fields = {name: from_numpy(array[name], backend=backend, copy=copy) for name in array.dtype.names}
        return operations["zip"](fields, depth_limit=1)
    if np.ma.isMaskedArray(array):
        missing = _flat(np.ma.getmaskarray(array), recordarray, backend, copy)
        return operations["mask"](_flat(array.data, recordarray, backend, copy), missing, valid_when=False)
    if array.dtype.kind in "SUT":
        # With one more string, an empty array has the type too.
        return _core.from_list([b"" if array.dtype.kind == "S" else "", *array.reshape(-1).tolist()], backend)[1:]
    if array.dtype.kind == "O":
        return _core.from_list(array.reshape(-1).tolist(), backend)
    return _core.from_flat(contiguous(array, copy), backend, not copy)


@awkward_keywords(primitive_policy="error", **HIGH_LEVEL)
def from_numpy(
    array: NumpyLike,
    *,
    regulararray: bool = False,
    recordarray: bool = True,
    backend: str | None = None,
    copy: bool | None = None,
) -> Array:
    """A NumPy array as ours: dimensions become regular lists, masks options and structured dtypes records.

    The items are copied. With `copy=False` contiguous memory is shared, and must not change afterwards. `regulararray`
    changes nothing, since Serrate has one layout for regular dimensions.

    >>> sr.from_numpy(np.ma.masked_less([[1, 2], [3, 4]], 2)).to_list()
    [[None, 2], [3, 4]]
    """
    array = np.asanyarray(array)
    items: Array = _flat(array, recordarray, findable(backend), copy is None or copy)
    return items if array.ndim == 1 else _core.from_dense(array.shape, items)


def _structured(items: Array, names: list[str], allow_missing: bool) -> NDArray[Any]:
    columns = {name: to_numpy(items[name], allow_missing=allow_missing) for name in names}
    dtype = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    result: NDArray[Any] = np.zeros(len(items), dtype)
    if any(map(np.ma.isMaskedArray, columns.values())):
        result = np.ma.MaskedArray(result, mask=False)
    for name, column in columns.items():
        result[name] = column
    return result


def _plain(items: Array, form: dict[str, Any], buffers: Any) -> NDArray[Any]:
    """The items that are not missing."""
    if form["class"] == "NumpyArray":
        return buffers[form["form_key"] + "-data"]  # type: ignore[no-any-return]
    if form["class"] == "EmptyArray":
        return np.empty(0)
    if form["parameters"].get("__list__", "").startswith("decimal"):
        return np.array([number for number in items.to_list() if number is not None], object)
    if (kind := form["parameters"].get("__array__")) in ("string", "bytestring"):
        return np.array([text for text in items.to_list() if text is not None], "U" if kind == "string" else "S")
    raise ValueError(f"NumPy has no array for items of type {items.type.partition(' * ')[2]}")


def _hidden_value(dtype: np.dtype[Any]) -> Any:
    """What stands under a mask. It is not zero, which a function that ignores the mask would take for data."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).max
    return {"f": np.nan, "c": np.nan, "m": "NaT", "M": "NaT", "b": False, "O": None}.get(dtype.kind, "")


def to_numpy(array: ArrayLike, *, allow_missing: bool = True) -> NDArray[Any]:
    """A rectangular array as NumPy's: masked if its type has an option, and structured if it has records.

    Plain numbers come read-only, and share a host backend's memory. Decimals come as decimal.Decimal objects.

    >>> sr.to_numpy(sr.pad_none([[1, 2, 3], [4]], 2, clip=True)).filled(0)
    array([[1, 2],
           [4, 0]])
    """
    shape, items = _core.to_dense(array)
    if (names := items.fields) or items.typestr.endswith(("* {}", "* ()")):
        result = _structured(items, names, allow_missing)
    else:
        form, _, buffers = to_buffers(items)
        if form["class"] == "IndexedOptionArray":
            result = _plain(items, form["content"], buffers)
            missing = buffers[form["form_key"] + "-index"] < 0
            if missing.any():
                if not allow_missing:
                    raise ValueError("the array has missing values; fill_none replaces them")
                result, present = np.full(len(items), _hidden_value(result.dtype), result.dtype), result
                result[~missing] = present
            result = np.ma.MaskedArray(result, missing) if allow_missing else result
        else:
            result = _plain(items, form, buffers)
    return result.reshape(shape)


@method("to_numpy", Array)
def _to_numpy(self: Array, allow_missing: bool = True) -> NDArray[Any]:
    """The array as NumPy's; see serrate.to_numpy."""
    return to_numpy(self, allow_missing=allow_missing)


@method("__array__", Array, Record)
def _array(self: Array, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
    if copy is False and not (_core.is_on_host(self) and _core.is_lendable(self) and not outline_of(self).has_option):
        raise ValueError(f"NumPy cannot have this array without a copy: {self.typestr} on {_core.backend_of(self)}")
    return np.array(to_numpy(self, allow_missing=False), dtype, copy=copy)
