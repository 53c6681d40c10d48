"""Awkward's keywords for the functions that are written in Python. serrate._dispatch treats those of operations."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from serrate._context import inherit, refuse_layouts
from serrate._core import Array, Record

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# With these, a function's result takes `attrs` and `behavior`, or else those of its first argument.
HIGH_LEVEL = {"highlevel": True, "behavior": None, "attrs": None}
ARROW_LAYOUT = {"emptyarray_to": None, "categorical_as_dictionary": False}
# Files and tables get no extension types, and missing values are always counted.
ARROW_HINTS = "extensionarray count_nulls"


def awkward_keywords(
    ignored: str = "", /, **defaults: object
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Lets a function take the `ignored` keywords, which change no type or value, and others at these defaults."""
    tuning = frozenset(ignored.split())
    gives_array = "attrs" in defaults

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        @functools.wraps(function)
        def call(*arguments: Any, **options: Any) -> Result:
            attrs, behavior = (options.pop(name, None) if gives_array else None for name in ("attrs", "behavior"))
            for name in options and [name for name in options if name in tuning or name in defaults]:
                value = options.pop(name)
                if name == "highlevel" and not value:
                    raise refuse_layouts(f"{call.__qualname__}: Serrate lacks highlevel=False", TypeError)
                if name in defaults and value != defaults[name]:
                    raise TypeError(f"{call.__qualname__}: Serrate lacks {name}={value!r}, so {name} must be left out")
            result = function(*arguments, **options)
            if not gives_array or not isinstance(result, Array | Record):
                return result
            if attrs is None and behavior is None:
                is_plain = not arguments or not isinstance(arguments[0], Array | Record) or not vars(arguments[0])
                if is_plain or result is arguments[0]:
                    return result
            # The caller's own object stays as it is.
            return inherit(result.__copy__(), arguments[:1], attrs, behavior)

        return call

    return decorate
