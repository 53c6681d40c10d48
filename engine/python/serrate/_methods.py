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
