"""How a vector's attributes reach the engine, and give way to its fields."""

from collections.abc import Callable
from typing import Any, TypeVar

from serrate import _core
from serrate._behaviors._context import has_context, inherit

Class = TypeVar("Class", bound=type)


def labelled(result: Any, *sources: Any) -> Any:
    return inherit(result, sources) if any(map(has_context, sources)) else result


def call(name: str, *arguments: Any) -> Any:
    return labelled(_core.vector_method(name, arguments), *arguments)


class Computed:
    """A property that the engine computes. It knows the formula by the attribute's name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, vectors: Any, owner: type | None = None) -> Any:
        if vectors is None:
            return self
        try:
            return labelled(_core.vector_property(vectors, self._name), vectors)
        except TypeError as error:
            # Records may have a vector's name without its coordinates, and hasattr must work on them.
            raise AttributeError(str(error)) from None


class _UnlessAField:
    def __init__(self, name: str, attribute: Any) -> None:
        self._name, self._attribute = name, attribute

    def __get__(self, vectors: Any, owner: type | None = None) -> Any:
        if vectors is not None and self._name in vectors.fields:
            return vectors[self._name]
        return self._attribute.__get__(vectors, owner)


def fields_first(mixin: Class) -> Class:
    """Makes each public attribute of the class give way to a field of its name."""
    for name, attribute in list(vars(mixin).items()):
        if not name.startswith("_"):
            setattr(mixin, name, _UnlessAField(name, attribute))
    return mixin


def in_coordinates(vectors: Any, names: list[str], given: dict[str, Any]) -> Any:
    """`given` may hold those of the coordinates that the vectors lack, which are otherwise 0."""
    lacking = names[vectors._dimension :]
    if unused := given.keys() - set(lacking):
        raise TypeError(f"{min(unused)} is not among the coordinates that this conversion adds: {lacking}")
    added = tuple(given.get(name, 0.0) for name in lacking)
    return labelled(_core.vector_in_coordinates(vectors, names, added), vectors, *added)


def conversion(names: list[str]) -> Callable[..., Any]:
    def convert(self: Any, **given: Any) -> Any:
        return in_coordinates(self, names, given)

    convert.__name__ = convert.__qualname__ = "to_" + "".join(names)
    convert.__doc__ = f"The vectors in the coordinates {', '.join(names)}. Keywords give those that they lack."
    return convert
