"""What an Array or a Record carries beside its items: attrs, and the behavior that chooses its class."""

import sys
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any, TypeVar

from serrate import _core
from serrate._core import Array, Record

Behavior = Mapping[Any, Any]
Result = TypeVar("Result")
# Awkward's key for the named axes, among the attrs.
AXES = "__named_axis__"
# isinstance takes a tuple several times as fast as a union that is made at each call.
ARRAYS = (Array, Record)
# The classes for names that no behavior has, by name and base class. serrate.vectors enters its own.
BUILT_IN: dict[tuple[str, type], type] = {}


def _check_key(key: object) -> None:
    if not isinstance(key, str):
        raise TypeError(f"'attrs' keys must be strings, not {key!r}")


class Attrs(MutableMapping[str, Any]):
    """An array's own copy of its attrs. Those whose key starts with "@" are not stored in pickles and files."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        if not isinstance(given, (dict, Mapping)):
            raise TypeError(f"attrs must be None or a mapping, not {type(given).__name__}")
        self._entries: dict[str, Any] = dict(given)
        for key in self._entries:
            _check_key(key)

    def __getitem__(self, key: str) -> Any:
        return self._entries[key]

    def __setitem__(self, key: str, value: Any) -> None:
        _check_key(key)
        self._entries[key] = value

    def __delitem__(self, key: str) -> None:
        del self._entries[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"Attrs({self._entries!r})"

    def to_dict(self) -> dict[str, Any]:
        return dict(self._entries)


def has_context(array: object) -> bool:
    return isinstance(array, ARRAYS) and bool(vars(array))


def attrs_of(*arrays: object) -> dict[str, Any]:
    """The attrs of all the arrays. The first that has a key decides its value."""
    merged: dict[str, Any] = {}
    for array in reversed(arrays):
        if isinstance(array, ARRAYS) and (attrs := array.__dict__.get("_attrs")) is not None:
            merged |= attrs._entries
    return merged


def lasting_attrs(array: object) -> dict[str, Any]:
    return {key: value for key, value in attrs_of(array).items() if not key.startswith("@")}


def behavior_of(*arrays: object) -> Behavior | None:
    """The arrays' own behaviors, joined in the same way."""
    distinct = {}
    for array in arrays:
        if isinstance(array, ARRAYS) and (found := array.__dict__.get("_behavior")) is not None:
            distinct[id(found)] = found
    return dict(ChainMap(*distinct.values())) if len(distinct) > 1 else next(iter(distinct.values()), None)


def with_global(behavior: Behavior | None) -> Behavior:
    # A user may put another dict in the place of serrate.behavior.
    shared: dict[Any, Any] = sys.modules["serrate"].behavior
    if behavior is None:
        return shared
    return ChainMap(behavior, shared) if shared else behavior  # type: ignore[arg-type]


def choose_class(array: Array | Record) -> None:
    """Gives the object the class that is registered for its records or lists, and lets that class check it."""
    own, within, _ = _core.names_of(array)
    base = Array if isinstance(array, Array) else Record
    chosen: type = base
    if within:
        behavior = with_global(array.__dict__.get("_behavior"))
        candidates = (behavior.get(own), behavior.get(("*", within)), BUILT_IN.get((within, base)))
        chosen = next((found for found in candidates if isinstance(found, type) and issubclass(found, base)), base)
    if type(array) is not chosen:
        array.__class__ = chosen
    if validate := getattr(chosen, "__awkward_validation__", None):
        validate(array)


def label(result: Result, attrs: Mapping[str, Any] | None, behavior: Behavior | None) -> Result:
    """Gives new arrays, alone or in a tuple, list or dict, these attrs and this behavior."""
    if isinstance(result, ARRAYS):
        if attrs is not None and (attrs or not isinstance(attrs, dict) or "_attrs" in vars(result)):
            vars(result)["_attrs"] = Attrs(attrs)
        if behavior is not None:
            if not isinstance(behavior, (dict, Mapping)):
                raise TypeError(f"behavior must be None or a mapping, not {type(behavior).__name__}")
            vars(result)["_behavior"] = behavior
            choose_class(result)
    elif isinstance(result, (tuple, list, dict)):
        for part in result.values() if isinstance(result, dict) else result:
            label(part, attrs, behavior)
    return result


def inherit(
    result: Result, sources: Iterable[object], attrs: Mapping[str, Any] | None = None, behavior: Behavior | None = None
) -> Result:
    """The same with those of the sources, unless others are given."""
    sources = [result, *sources]
    return label(
        result, attrs_of(*sources) if attrs is None else attrs, behavior_of(*sources) if behavior is None else behavior
    )


def arrays_among(arguments: Iterable[object]) -> list[Array | Record]:
    """The arguments that are arrays, and the arrays in those that are lists, tuples or dicts."""
    found = []
    for argument in arguments:
        parts = argument.values() if isinstance(argument, dict) else argument
        for part in parts if isinstance(argument, (list, tuple, dict)) else [argument]:  # type: ignore[attr-defined]
            if isinstance(part, ARRAYS):
                found.append(part)
    return found


def require_host(array: Array | Record, what: str) -> None:
    if not _core.is_on_host(array):
        place = _core.backend_of(array)
        raise ValueError(f"{what} runs on the host, and the array is on {place}; move it with to_backend(x, 'cpu')")


def refuse_layouts(what: str, kind: type[Exception] = AttributeError) -> Exception:
    return kind(f"{what}. Awkward's layouts and forms are within reach through to_awkward and from_awkward")
