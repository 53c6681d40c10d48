"""Adds methods that are written in Python to the classes of serrate._core. _core.pyi declares them."""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def method(name: str, *classes: type, wrap: Callable[[Any], Any] | None = None) -> Callable[[Function], Function]:
    def add(function: Function) -> Function:
        for owner in classes:
            setattr(owner, name, wrap(function) if wrap else function)
        return function

    return add


def unless_a_field(name: str, setter: Callable[[Any, Any], None] | None = None) -> Callable[[Any], property]:
    """Makes a property that gives way to a field of its name, which version 0.1.0 gave for that attribute."""

    def wrap(getter: Callable[[Any], Any]) -> property:
        return property(lambda self: self[name] if name in self.fields else getter(self), setter, doc=getter.__doc__)

    return wrap
