"""Calls that involve attrs, named axes or behaviors. serrate._core makes all other calls directly."""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from serrate import _core
from serrate._behaviors import _axes, _overloads
from serrate._behaviors._context import (
    ARRAYS,
    AXES,
    Behavior,
    arrays_among,
    attrs_of,
    behavior_of,
    inherit,
    label,
    refuse_layouts,
)
from serrate._behaviors._context import choose_class as choose_class
from serrate._core import Array, Record, operations, plain_operations

# These give a result for each argument, which keeps that argument's attrs.
ONE_EACH = ("broadcast_arrays", "broadcast_fields")
# The names of their arguments' axes need not agree.
UNPAIRED = ("array_equal", "almost_equal", "broadcast_fields", "fill_none", "isin", "searchsorted", "unflatten")


@cache
def _signature(name: str) -> inspect.Signature:
    return inspect.signature(operations[name])


def _bind(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> inspect.BoundArguments:
    try:
        bound = _signature(name).bind(*arguments, **options)
    except TypeError as error:
        raise _core.ArgumentError(f"{name}: {error}") from None
    bound.apply_defaults()
    return bound


def _compute(name: str, arguments: tuple[Any, ...], options: dict[str, Any], behavior: Behavior | None) -> Any:
    plain = plain_operations[name]
    if any(isinstance(argument, ARRAYS) and _core.has_names(argument) for argument in arguments):
        if isinstance(ufunc := vars(np).get(name), np.ufunc) and len(arguments) == ufunc.nin:
            return _overloads.apply_ufunc(ufunc, arguments, options, behavior, plain)
        if reducer := _overloads.find_reducer(name, arguments[0], behavior):
            return _overloads.apply_reducer(name, reducer, _bind(name, arguments, options).arguments, behavior)
        if name == "sum" and (built_in := getattr(type(arguments[0]), "_serrate_sum", None)):
            return built_in(**_bind(name, arguments, options).arguments)
    return plain(*arguments, **options)


def _with_axes(
    name: str, arrays: list[Array | Record], arguments: tuple[Any, ...], options: dict[str, Any], behavior: Any
) -> tuple[Any, Callable[[Array | Record], _axes.Axes]]:
    """The result, and a function that gives the named axes of each array in it."""
    bound = _bind(name, arguments, options)
    given = bound.arguments
    paired = arrays[:1] if name in UNPAIRED else arrays
    axes = _axes.joined(paired, lines_up_innermost=name not in ("zip", "with_field", "mask", "concatenate"))
    if isinstance(given.get("axis"), str):
        given["axis"] = _axes.position_of(given["axis"], axes)
    if given.get("check_named_axis"):
        names = [_axes.axes_of(array) for array in arrays]
        if len(names) == 2 and all(names) and names[0] != names[1]:
            return False, _axes.axes_of
    depth = max(map(_axes.depth_of, paired), default=0)
    return _compute(name, bound.args, bound.kwargs, behavior), partial(_axes.after_operation, name, given, axes, depth)


def _call(
    name: str, /, *arguments: Any, highlevel: bool = True, behavior: Any = None, attrs: Any = None, **options: Any
) -> Any:
    if not highlevel:
        raise refuse_layouts(
            f"{name}: Serrate lacks highlevel=False, so highlevel must be left out", _core.ArgumentError
        )
    if arguments and hasattr(type(arguments[0]), "__next__"):
        arguments = (list(arguments[0]), *arguments[1:])
    arrays = arrays_among([*arguments, *options.values()])
    known = behavior_of(*arrays) if behavior is None else behavior
    inherited = attrs_of(*arrays)
    axes_after = None
    if AXES in inherited or isinstance(options.get("axis"), str):
        result, axes_after = _with_axes(name, arrays, arguments, options, known)
    else:
        result = _compute(name, arguments, options, known)
    if name in ONE_EACH:
        for part, source in zip(result, arguments, strict=True):
            inherit(part, [source], attrs, behavior)
    else:
        label(result, inherited if attrs is None else attrs, known)
    if axes_after and name != "broadcast_fields":
        for part in arrays_among([result]):
            _axes.set_axes(part, axes_after(part))
    return result


@cache
def operation(name: str) -> Callable[..., Any]:
    return partial(_call, name)


def subscript(array: Array | Record, key: Any) -> Any:
    key = _axes.by_position(key, array) if isinstance(key, dict) else key
    attrs = attrs_of(array)
    result = label(_core.subscript(array, key), attrs, behavior_of(array))
    if AXES in attrs and isinstance(result, Array | Record):
        _axes.set_axes(result, _axes.after_subscript(array, key, result))
    return result


def _become(array: Array | Record, changed: Array | Record) -> None:
    array._hold(changed)
    vars(array).pop("_numbaview", None)


def assign(array: Array | Record, where: Any, what: Any) -> None:
    _become(array, _call("with_field", array, what, where, behavior=behavior_of(array)))


def remove(array: Array | Record, where: Any) -> None:
    _core.subscript(array, where)
    _become(array, _call("without_field", array, where))
