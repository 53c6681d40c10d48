"""NumPy's ufuncs and functions, applied to our arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from serrate._array import copy
from serrate._core import Array, Record, operations
from serrate._methods import method
from serrate._numpy import to_numpy

# For each list of parameters in NumPy's order and by our names, the functions that have it.
SIGNATURES = {
    "array axis dtype out keepdims": "sum prod nansum nanprod",
    "array axis out keepdims initial": "min max amin amax nanmin nanmax",
    "array axis out keepdims": "any all ptp argmin argmax nanargmin nanargmax",
    "x axis dtype out keepdims": "mean nanmean",
    "x axis dtype out ddof keepdims": "var std nanvar nanstd",
    "array axis": "count_nonzero",
    "array axis out": "median",
    "array q axis out": "quantile",
    "array axis dtype out": "cumsum",
    "array axis kind order": "sort argsort",
    "arrays axis out": "concatenate",
    "array decimals out": "round around",
    "array min max out": "clip",
    "array dtype": "zeros_like ones_like",
    "array fill_value dtype": "full_like",
    "array copy nan posinf neginf": "nan_to_num",
    "a b rtol atol equal_nan": "isclose",
    "a1 a2 equal_nan": "array_equal",
    "array values": "isin",
    "sorted values side": "searchsorted",
    "array": "ravel real",
    "val": "imag",
    "": "where broadcast_arrays",
}
PARAMETERS = {getattr(np, name): signature.split() for signature, names in SIGNATURES.items() for name in names.split()}
FUNCTION_NAMES = {"amin": "min", "amax": "max", "around": "round"}
KEYWORD_NAMES = {"a_min": "min", "a_max": "max", "v": "values", "test_elements": "values"}


@method("__array_ufunc__", Array, Record)
def _array_ufunc(self: Array, ufunc: np.ufunc, how: str, *inputs: Any, **options: Any) -> Any:
    name = ufunc.__name__
    if how != "__call__" or options or getattr(np, name, None) is not ufunc:
        return NotImplemented
    if name == "divmod":
        return operations["floor_divide"](*inputs), operations["remainder"](*inputs)
    return operations[name](*inputs) if name in operations else NotImplemented


def _as_numpy(value: Any) -> Any:
    if isinstance(value, Array | Record):
        return to_numpy(value)
    return type(value)(map(_as_numpy, value)) if type(value) in (list, tuple) else value


@method("__array_function__", Array, Record)
def _array_function(
    self: Array, function: Callable[..., Any], types: object, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    if function is np.copy and len(arguments) == 1:
        return copy(self)
    parameters = PARAMETERS.get(function)
    if parameters is None:
        # As in Awkward, any other function gets NumPy arrays, if the lists are rectangular.
        return function(*_as_numpy(arguments), **{name: _as_numpy(value) for name, value in options.items()})
    name = FUNCTION_NAMES.get(function.__name__, function.__name__)
    if not parameters:
        return operations[name](*arguments, **options)
    if len(arguments) > len(parameters):
        raise TypeError(f"numpy.{name} takes at most {len(parameters)} arguments by position on a Serrate array")
    given = dict(zip(parameters, arguments, strict=False))
    for keyword, value in options.items():
        given[parameters[0] if keyword == "a" else KEYWORD_NAMES.get(keyword, keyword)] = value
    for unused in ("dtype", "out", "order", "stable"):
        if unused in given and given[unused] is None:
            del given[unused]
    # Every sort is stable.
    given.pop("kind", None)
    if name == "cumsum":
        given.setdefault("axis", None)
    return operations[name](**given)
