"""Awkward's keywords for the functions that are written in Python. _dispatch.py treats those of operations."""

import functools
from collections.abc import Callable
from copy import copy
from typing import Any, ParamSpec, TypeVar

from serrate._behaviors._context import ARRAYS, has_context, inherit, refuse_layouts

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# With these, a function's result takes `attrs` and `behavior`, or else those of its first argument.
HIGH_LEVEL: dict[str, object] = {"highlevel": True, "behavior": None, "attrs": None}
ARROW_LAYOUT: dict[str, Any] = {"emptyarray_to": None, "categorical_as_dictionary": False}
# Files and tables get no extension types, and missing values are always counted.
ARROW_HINTS = "extensionarray count_nulls"


def awkward_keywords(
    ignored: str = "", /, **defaults: object
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Lets a function take the `ignored` keywords, which change no type or value, and others at these defaults."""
    tuning = frozenset(ignored.split())
    gives_array = "attrs" in defaults

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        def take_keywords(options: dict[str, Any]) -> tuple[Any, Any]:
            labels = (options.pop("attrs", None), options.pop("behavior", None)) if gives_array else (None, None)
            for name in [name for name in options if name in tuning or name in defaults]:
                value = options.pop(name)
                if name == "highlevel" and not value:
                    raise refuse_layouts(f"{call.__qualname__}: Serrate lacks highlevel=False", TypeError)
                if name in defaults and value != defaults[name]:
                    raise TypeError(f"{call.__qualname__}: Serrate lacks {name}={value!r}, so {name} must be left out")
            return labels

        @functools.wraps(function)
        def call(*arguments: Any, **options: Any) -> Result:
            attrs, behavior = take_keywords(options) if options else (None, None)
            result = function(*arguments, **options)
            source = arguments[0] if arguments else None
            if attrs is None and behavior is None and (result is source or not gives_array or not has_context(source)):
                return result
            # The caller's own object stays as it is.
            return inherit(copy(result), [source], attrs, behavior) if isinstance(result, ARRAYS) else result

        return call

    return decorate
