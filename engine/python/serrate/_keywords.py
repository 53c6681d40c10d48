"""Awkward's keywords that Serrate's readers and writers do not have. Operations treat theirs in operations.cpp."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

HIGH_LEVEL = {"highlevel": True, "behavior": None, "attrs": None}
ARROW_LAYOUT = {"list_to32": False, "emptyarray_to": None, "categorical_as_dictionary": False}
# Serrate writes no extension types, and always counts the missing values.
ARROW_HINTS = "extensionarray count_nulls"


def awkward_keywords(
    ignored: str = "", /, **defaults: object
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Lets a function take the `ignored` keywords, which change no type or value, and others at these defaults."""
    tuning = frozenset(ignored.split())

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        @functools.wraps(function)
        def call(*arguments: Any, **options: Any) -> Result:
            for name in options and [name for name in options if name in tuning or name in defaults]:
                value = options.pop(name)
                if name in defaults and value != defaults[name]:
                    raise TypeError(f"{call.__qualname__}: Serrate lacks {name}={value!r}, so {name} must be left out")
            return function(*arguments, **options)

        return call

    return decorate
