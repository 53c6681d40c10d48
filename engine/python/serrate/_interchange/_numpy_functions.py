"""NumPy's functions, applied to our arrays, with NumPy's meaning where Awkward's function of that name differs."""

import inspect
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from serrate import _core
from serrate._array import copy
from serrate._core import Array, Record, operations
from serrate._interchange._numpy import from_numpy, to_numpy
from serrate._methods import method
from serrate._outline import outline_of

Function = Callable[..., Any]
# Each takes the arguments of NumPy's function that it supports, under NumPy's names. It may give NotImplemented.
FUNCTIONS: dict[Function, Function] = {}
# Of NumPy's other functions, these read no values or respect a mask. The rest would read what lies under it.
KEEP_MASKS = {
    *(np.shape, np.ndim, np.size, np.iscomplexobj, np.isrealobj, np.result_type, np.diff, np.unique, np.cumprod),
    *(np.reshape, np.transpose, np.squeeze, np.swapaxes, np.moveaxis, np.expand_dims, np.flip, np.roll),
    *(np.take, np.repeat, np.tile, np.split, np.array_split, np.nonzero),
}


def implements(*functions: Function) -> Callable[[Function], Function]:
    def register(ours: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(functions, ours))
        return ours

    return register


def _nan_missing(a: Any) -> Any:
    return a if outline_of(a).nan is None else operations["mask"](a, operations["isnan"](a), valid_when=False)


def _is_numpys_case(name: str, x: Any) -> bool:
    """Whether NumPy has rules for these items that we lack: for records, or a rectangle of complex numbers or times."""
    outline = outline_of(x)
    if "record" in outline.items:
        return name in ("sort", "argsort")
    if outline.kinds == {"c"}:
        return outline.is_full_rectangle and name not in ("mean", "var", "std")
    is_ours = name in ("min", "max", "argmin", "argmax", "sort", "argsort", "searchsorted")
    return outline.is_full_rectangle and bool(outline.kinds & {"m", "M"}) and not is_ours


def _with_nan(x: Any, reduced: Any, axis: Any, keepdims: bool, test: str = "any", positions: bool = False) -> Any:
    """The reduction, but NaN, or the position of the first, for the lists in which any or all items are NaN."""
    if (nan := outline_of(x).nan) is None:
        return reduced
    is_nan = operations["isnan"](x)
    applies = operations[test](is_nan, axis, keepdims=keepdims, mask_identity=test == "all")
    instead = operations["argmax"](is_nan, axis, keepdims=keepdims) if positions else outline_of(reduced).nan
    if not isinstance(reduced, Array):
        return (nan if instead is None else instead) if applies else reduced
    return operations["where"](applies, instead, reduced)


def _counter(name: str) -> Function:
    def reduce(a: Any, axis: Any = None, keepdims: bool = False) -> Any:
        skips_complex_nan = name.startswith("nan") and "c" in outline_of(a).kinds
        return operations[name](_nan_missing(a) if skips_complex_nan else a, axis=axis, keepdims=keepdims)

    return reduce


def _statistic(name: str) -> Function:
    def reduce(a: Any, axis: Any = None, keepdims: bool = False, initial: Any = None, ddof: float = 0) -> Any:
        if _is_numpys_case(name, a):
            return NotImplemented
        options = {"ddof": ddof} if ddof else {} if initial is None else {"initial": initial, "mask_identity": False}
        reduced = operations[name](a, axis=axis, keepdims=keepdims, **options)
        if name in ("mean", "var", "std", "nanargmin", "nanargmax") or (name.startswith("nan") and initial is not None):
            return reduced
        return _with_nan(a, reduced, axis, keepdims, "all" if name.startswith("nan") else "any", "arg" in name)

    return reduce


for _name in ["sum", "prod", "nansum", "nanprod", "any", "all", "count_nonzero"]:
    implements(getattr(np, _name))(_counter(_name))
for _name in ["min", "max", "argmin", "argmax", "mean", "var", "std"]:
    implements(getattr(np, _name))(_statistic(_name))
    implements(getattr(np, f"nan{_name}"))(_statistic(f"nan{_name}"))
FUNCTIONS |= {
    np.ptp: _statistic("ptp"),
    np.median: _statistic("median"),
    np.amin: FUNCTIONS[np.min],
    np.amax: FUNCTIONS[np.max],
    np.copy: lambda a: copy(a),
    np.cumsum: lambda a, axis=None: operations["cumsum"](a, axis),
    np.ravel: lambda a: operations["ravel"](a),
    np.real: lambda val: operations["real"](val),
    np.imag: lambda val: operations["imag"](val),
    np.angle: lambda z, deg=False: operations["angle"](z, deg),
    np.round: lambda a, decimals=0: operations["round"](a, decimals),
    np.around: lambda a, decimals=0: operations["round"](a, decimals),
    np.zeros_like: lambda a, dtype=None: operations["zeros_like"](a, dtype=dtype),
    np.ones_like: lambda a, dtype=None: operations["ones_like"](a, dtype=dtype),
    np.broadcast_arrays: lambda args: operations["broadcast_arrays"](*args),
    np.isclose: lambda a, b, rtol=1e-5, atol=1e-8, equal_nan=False: operations["isclose"](a, b, rtol, atol, equal_nan),
}


@implements(np.full_like)
def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    return operations["full_like"](a, fill_value, dtype=dtype) if np.ndim(fill_value) == 0 else NotImplemented


@implements(np.nan_to_num)
def _nan_to_num(x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    return operations["nan_to_num"](x, copy, nan, posinf, neginf)


@implements(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, min: Any = None, max: Any = None, out: Any = None) -> Any:
    clipped = operations["clip"](a, min if a_min is None else a_min, max if a_max is None else a_max)
    return clipped if out is None else np.positive(clipped, out=out)


@implements(np.concatenate)
def _concatenate(arrays: Any, axis: Any = 0) -> Any:
    parts = [operations["ravel"](part) for part in arrays] if axis is None else arrays
    return operations["concatenate"](parts, axis or 0)


@implements(np.where)
def _where(condition: Any, x: Any = ..., y: Any = ...) -> Any:
    return operations["where"](*(given for given in (condition, x, y) if given is not ...))


@implements(np.array_equal)
def _array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    same = partial(operations["array_equal"], check_parameters=False, check_regular=False)
    kinds = [outline_of(x).kinds for x in (a1, a2)]
    if not all(kinds) or kinds[0] & {"m", "M"} != kinds[1] & {"m", "M"}:
        return same(a1, a2, equal_nan, dtype_exact=False)
    if not same(*(operations["zeros_like"](x, dtype=bool) for x in (a1, a2))):
        return False
    equal = operations["equal"](a1, a2)
    if equal_nan:
        equal = equal | (operations["isnan"](a1) & operations["isnan"](a2))
    return bool(operations["all"](equal) if isinstance(equal, Array) else equal)


@implements(np.allclose)
def _allclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    return bool(operations["all"](operations["isclose"](a, b, rtol, atol, equal_nan)))


@implements(np.argsort)
def _argsort(a: Any, axis: Any = -1, kind: Any = None, stable: Any = None) -> Any:
    if _is_numpys_case("argsort", a):
        return NotImplemented
    return operations["argsort"](_nan_missing(operations["ravel"](a) if axis is None else a), axis or 0)


@implements(np.sort)
def _sort(a: Any, axis: Any = -1, kind: Any = None, stable: Any = None) -> Any:
    if _is_numpys_case("sort", a):
        return NotImplemented
    a, axis = (operations["ravel"](a), 0) if axis is None else (a, axis)
    if (nan := outline_of(a).nan) is None:
        return operations["sort"](a, axis)
    # A sort puts missing values last, where NumPy wants NaN.
    result = operations["fill_none"](operations["sort"](_nan_missing(a), axis), nan, -1)
    if not outline_of(a).has_option:
        return result
    return operations["mask"](result, operations["is_none"](operations["sort"](a, axis), -1), valid_when=False)


@implements(np.quantile)
def _quantile(a: Any, q: Any, axis: Any = None, keepdims: bool = False) -> Any:
    fractions = np.asarray(q, np.float64)
    if fractions.ndim > 1 or fractions.size == 0 or _is_numpys_case("quantile", a):
        return NotImplemented

    def at(fraction: float) -> Any:
        reduced = operations["quantile"](a, fraction, axis, keepdims=keepdims)
        return _with_nan(a, reduced, axis, keepdims)

    if fractions.ndim == 0:
        return at(float(fractions))
    parts = [at(fraction) for fraction in fractions.tolist()]
    if not isinstance(parts[0], Array):
        return Array(parts, backend=_core.backend_of(a))
    return operations["concatenate"]([part[np.newaxis] for part in parts])


@implements(np.isin)
def _isin(element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False) -> Any:
    if test_elements is not None and not np.isscalar(test_elements):
        values = operations["ravel"](test_elements)
        test_elements = _core.to_backend(values, _core.backend_of(element)) if isinstance(element, Array) else values
    found = operations["isin"](element, test_elements)
    return ~found if invert else found


@implements(np.searchsorted)
def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    if _is_numpys_case("searchsorted", a) and _is_numpys_case("searchsorted", v):
        return NotImplemented
    if outline_of(a).nan is None and outline_of(v).nan is None:
        return operations["searchsorted"](a, v, side)
    home = _core.backend_of(v if isinstance(v, Array) else a)
    table = a if isinstance(a, Array) else Array(a, backend=home)
    numbers = table[~operations["isnan"](table)]
    ranks = operations["searchsorted"](numbers, v, side)
    end = operations["num"](numbers if side == "left" else table, -1)
    return operations["where"](np.isnan(Array(v, backend=home) if isinstance(v, list | tuple) else v), end, ranks)


def _as_numpy(value: Any, allow_missing: bool) -> Any:
    if isinstance(value, Array | Record):
        return to_numpy(value, allow_missing=allow_missing)
    if type(value) is dict:
        return {name: _as_numpy(item, allow_missing) for name, item in value.items()}
    if type(value) in (list, tuple, deque):
        return type(value)(_as_numpy(item, allow_missing) for item in value)
    return value


def on_rectangles(function: Function, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Calls the function on NumPy arrays, if the lists are rectangular and no value is missing."""
    if any(isinstance(output, Array) for output in as_tuple(options.get("out"))):
        raise TypeError(f"{function.__name__}: only a NumPy array can be written to; assign the result instead")
    # Without dispatch, an array that hides in some other container cannot bring the call back here.
    plain = getattr(function, "_implementation", function)
    try:
        arguments, options = _as_numpy((arguments, options), allow_missing=function in KEEP_MASKS)
    except ValueError as error:
        raise ValueError(
            f"NumPy computes this call of {function.__name__}, and cannot take its input: {error}"
        ) from None
    return plain(*arguments, **options)


def as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


@cache
def _defaults(function: Function) -> dict[str, Any]:
    return {name: parameter.default for name, parameter in inspect.signature(function).parameters.items()}


@method("__array_function__", Array, Record)
def _array_function(self: Array, function: Function, types: object, arguments: tuple[Any, ...], options: Any) -> Any:
    if function is np.histogram and arguments and arguments[0] is self and outline_of(self).has_decimals:
        arguments = (operations["values_astype"](self, "float64"), *arguments[1:])
    if (ours := FUNCTIONS.get(function)) is None:
        return on_rectangles(function, arguments, options)
    theirs, known = _defaults(function), _defaults(ours)
    # NumPy has checked the call.
    given = {"args": arguments} if "args" in theirs else dict(zip(theirs, arguments, strict=False))
    given |= options
    # Other arguments pass at their defaults.
    others = [name for name in given if name not in known and given[name] is not None]
    if all(given[name] is theirs.get(name) for name in others) and type(given.get("axis")) is not tuple:
        result = ours(**{name: value for name, value in given.items() if name in known})
        if result is not NotImplemented:
            return result
    result = on_rectangles(function, arguments, options)
    is_new_array = isinstance(result, np.ndarray) and result.ndim > 0 and given.get("out") is None
    return from_numpy(result, backend=_core.backend_of(self)) if is_new_array else result
