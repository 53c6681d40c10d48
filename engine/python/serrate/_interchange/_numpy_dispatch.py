"""NumPy's ufuncs, applied to our arrays."""

from typing import Any

import numpy as np

from serrate._behaviors import _axes, _overloads
from serrate._behaviors._context import arrays_among, behavior_of, inherit, require_host
from serrate._core import Array, Record, operations
from serrate._interchange._numpy import from_numpy
from serrate._interchange._numpy_functions import as_tuple, on_rectangles
from serrate._methods import method
from serrate._outline import outline_of

REDUCERS: dict[np.ufunc, Any] = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.minimum: np.min,
    np.maximum: np.max,
    np.fmin: np.nanmin,
    np.fmax: np.nanmax,
    np.logical_and: np.all,
    np.logical_or: np.any,
}


def _on_host(ufunc: Any, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Lets the ufunc's own library compute the innermost items."""
    if any(given is None for given in inputs):
        raise TypeError(f"{ufunc.__name__}: None is not an operand; fill_none replaces missing values")

    def on_items(*operands: Any, **keywords: Any) -> tuple[Array, ...]:
        arrays = arrays_among(operands)
        for array in arrays:
            require_host(array, f"The ufunc {ufunc.__name__}{' with keywords' * bool(keywords)}")
        results = ufunc(*(np.asarray(x) if isinstance(x, Array) else x for x in operands), **keywords)
        return tuple(from_numpy(part, backend="cpu") for part in as_tuple(results))

    arrays = arrays_among(inputs)
    result = inherit(_overloads.apply_ufunc(ufunc, inputs, options, behavior_of(*arrays), on_items), arrays)
    if axes := _axes.joined(arrays, lines_up_innermost=True):
        for part in arrays_among([result]):
            _axes.set_axes(part, axes)
    return result


def _fill(ufunc: Any, outputs: tuple[Any, ...], inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if not all(isinstance(output, np.ndarray) for output in outputs):
        raise TypeError(f"{ufunc.__name__}: only a NumPy array can be written to; assign the result instead")
    casting, where = options.pop("casting", "same_kind"), np.asarray(options.pop("where", True))
    result = ufunc(*inputs, **options)
    for output, part in zip(outputs, as_tuple(result), strict=True):
        np.copyto(output, np.asarray(part), casting, where)
    return outputs if len(outputs) > 1 else outputs[0]


@method("__array_ufunc__", Array, Record)
def _array_ufunc(self: Array, ufunc: Any, how: str, *inputs: Any, **options: Any) -> Any:
    name = ufunc.__name__
    if how == "__call__" and not options and name in operations and vars(np).get(name) is ufunc:
        return operations[name](*inputs)
    if how == "reduce" and ufunc in REDUCERS:
        return REDUCERS[ufunc](*inputs, **{"axis": 0} | options)
    if how == "accumulate" and ufunc is np.add:
        return np.cumsum(inputs[0], options.pop("axis", 0), **options)
    if how != "__call__" or getattr(ufunc, "signature", None):
        if how == "at" and isinstance(inputs[0], Array):
            raise TypeError(f"{name}.at: only a NumPy array can be written to")
        return on_rectangles(getattr(ufunc, how), inputs, options)
    if "out" in options:
        return _fill(ufunc, options.pop("out"), inputs, options)
    if "where" in options:
        raise TypeError(f"{name}: where= leaves items unset; use sr.where or sr.mask")
    if name in ("erf", "erfc") and not options and outline_of(self).items in (("float32",), ("float64",)):
        return operations[name](*inputs)
    return _on_host(ufunc, inputs, options)
