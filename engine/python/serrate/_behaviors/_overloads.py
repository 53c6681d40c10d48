"""Behaviors: registering classes, and the ufuncs and reducers that they overload."""

import functools
import sys
from collections.abc import Callable, MutableMapping, Sequence
from typing import Any, TypeVar

import numpy as np

from serrate import _core
from serrate._behaviors._context import ARRAYS, Behavior, label, with_global
from serrate._core import Array, Record, operations

Class = TypeVar("Class", bound=type)
Method = TypeVar("Method", bound=Callable[..., Any])


def mixin_class(registry: MutableMapping[Any, Any], name: str | None = None) -> Callable[[Class], Class]:
    """Gives the methods of a class to the records of that name, and to arrays of them.

    It makes the classes NameRecord and NameArray in the class's module, and enters them in `registry`.

    >>> behavior = {}
    >>> @sr.mixin_class(behavior)
    ... class Box:
    ...     __module__ = "__main__"
    ...     def area(self):
    ...         return self.width * self.height
    >>> sr.zip({"width": [2, 3], "height": [4, 5]}, with_name="Box", behavior=behavior).area().to_list()
    [8, 15]
    """

    def register(mixin: Class) -> Class:
        key = name or mixin.__name__
        for base, entry in ((Record, key), (Array, ("*", key))):
            made = type(mixin.__name__ + base.__name__, (mixin, base), {"__module__": mixin.__module__})
            setattr(sys.modules[mixin.__module__], made.__name__, made)
            registry[entry] = made
        for owner in mixin.__mro__:
            for method in vars(owner).values():
                if overload := getattr(method, "_overloads", None):
                    _register_method(registry, key, owner.__name__, method, *overload)
        return mixin

    return register


def _swapped(method: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    return method(right, left)


def _register_method(
    registry: MutableMapping[Any, Any],
    name: str,
    owner: str,
    method: Callable[..., Any],
    ufunc: np.ufunc,
    others: set[Any] | None,
    transpose: bool,
) -> None:
    if others is None:
        registry.setdefault((ufunc, name), method)
        return
    for other in others | {name}:
        registry.setdefault((ufunc, name, other), method)
        if transpose:
            registry.setdefault((ufunc, other, name), functools.partial(_swapped, method))
    # A method that takes its own class also takes the classes that derive from it.
    if owner in others:
        others.add(name)


def mixin_class_method(
    ufunc: np.ufunc, rhs: set[Any] | None = None, *, transpose: bool = True
) -> Callable[[Method], Method]:
    """Makes a method of a mixin class overload a ufunc. For a binary one, `rhs` has the other side's names or types.

    >>> behavior = {}
    >>> @sr.mixin_class(behavior)
    ... class Step:
    ...     __module__ = "__main__"
    ...     @sr.mixin_class_method(np.absolute)
    ...     def length(self):
    ...         return np.hypot(self.x, self.y)
    >>> abs(sr.Array([{"x": 3, "y": 4}], with_name="Step", behavior=behavior)).to_list()
    [5.0]
    """
    if rhs is not None and not isinstance(rhs, set):
        raise ValueError(f"rhs must be a set of names or types, not {type(rhs).__name__}")

    def mark(method: Method) -> Method:
        method._overloads = (ufunc, None if rhs is None else set(rhs), transpose)  # type: ignore[attr-defined]
        return method

    return mark


def _signature_of(operand: Any) -> Any:
    if not isinstance(operand, Array):
        return type(operand)
    name, _, kind = _core.names_of(operand)
    return name or (np.dtype(kind).type if kind not in ("", "string", "bytes", "unknown") else None)


def _fits(given: Any, wanted: Any) -> bool:
    return given == wanted or (isinstance(given, type) and isinstance(wanted, type) and issubclass(given, wanted))


def _find_ufunc(behavior: Behavior, signature: tuple[Any, ...]) -> Any:
    if signature in behavior:
        return behavior[signature]
    if all(isinstance(part, str) for part in signature[1:]):
        return None
    keys = (key for key in behavior if isinstance(key, tuple) and len(key) == len(signature))
    return next((behavior[key] for key in keys if all(map(_fits, signature, key))), None)


def _built_in(ufunc: Any, operands: Sequence[Any], options: dict[str, Any]) -> Any:
    """What the operands' classes make of the ufunc, as those of serrate.vectors do, or else NotImplemented."""
    hooks = [getattr(type(x), "_serrate_ufunc", None) for x in operands if isinstance(x, ARRAYS) and x.fields]
    return hooks[0](ufunc, operands) if hooks and hooks[0] and all(hooks) and not options else NotImplemented


def _may_overload(ufunc: Any, operands: Sequence[Any], behavior: Behavior) -> bool:
    keys = [key for key in behavior if isinstance(key, tuple) and (key[0] is ufunc or key[0] is np.ufunc)]
    return any(_core.names_of(x)[1] in key for key in keys for x in operands if isinstance(x, ARRAYS))


def _overloaded(ufunc: Any, operands: list[Any], options: dict[str, Any], behavior: Behavior) -> Any:
    signature = [_signature_of(operand) for operand in operands]
    names = [part for part in signature if isinstance(part, str)]
    if names and None not in signature and (function := _find_ufunc(behavior, (ufunc, *signature))):
        return function(*operands, **options)
    for name in names:
        catch_all = behavior.get((np.ufunc, name)) or (ufunc.nin > 1 and behavior.get((ufunc, name)))
        if catch_all and (result := catch_all(ufunc, "__call__", operands, options)) is not NotImplemented:
            return result
    if None not in signature and (result := _built_in(ufunc, operands, options)) is not NotImplemented:
        return result
    if names and None not in signature and any(isinstance(x, Array) and x.ndim == 1 and x.fields for x in operands):
        kinds = ", ".join(getattr(part, "__name__", part) for part in signature)
        raise _core.ArgumentError(f"no {ufunc.__name__} overloads for custom types: {kinds}; pick a field")
    return None


def is_scalar(value: object) -> bool:
    return value is None or np.isscalar(value) or getattr(value, "shape", None) == ()


def apply_ufunc(
    ufunc: Any, inputs: Sequence[Any], options: dict[str, Any], behavior: Behavior | None, on_items: Callable[..., Any]
) -> Any:
    """Broadcasts the inputs, and applies overloads to named records and lists, and `on_items` to the other items."""
    known = with_global(behavior)

    def cast(value: Any) -> Any:
        casts = (known.get(("__cast__", kind)) for kind in type(value).__mro__)
        return next(filter(None, casts), lambda same: same)(value)

    inputs = [cast(value) for value in inputs]
    # On whole arrays, this loads nothing and need not set missing items aside.
    if not _may_overload(ufunc, inputs, known) and (whole := _built_in(ufunc, inputs, options)) is not NotImplemented:
        return whole

    def at_level(*arrays: Array) -> tuple[Any, ...] | None:
        pairs = zip(inputs, arrays, strict=True)
        operands = [given if is_scalar(given) else label(array, None, behavior) for given, array in pairs]
        result = _overloaded(ufunc, operands, options, known)
        if result is None and all(_core.names_of(array)[2] for array in arrays):
            result = on_items(*operands, **options)
        return result if result is None or isinstance(result, tuple) else (result,)

    results = _core.broadcast_with(at_level, inputs, False, 0)
    return results if len(results) > 1 else results[0]


def find_reducer(name: str, array: object, behavior: Behavior | None) -> Any:
    within = _core.names_of(array)[1] if isinstance(array, Array) else ""
    return with_global(behavior).get((operations[name], within)) if within else None


def apply_reducer(name: str, function: Callable[[Array, bool], Any], given: dict[str, Any], behavior: Any) -> Any:
    masks, gives_positions = given["mask_identity"], name in ("argmin", "argmax")

    def on_lists(lists: Array) -> tuple[Any]:
        return (function(label(lists, None, behavior), masks and not gives_positions),)

    return _core.reduce_with(on_lists, given["array"], given["axis"], given["keepdims"], masks, gives_positions)
