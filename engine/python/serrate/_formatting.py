"""An array as text, with NumPy's `formatter` and `precision` deciding how each value is written."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from serrate._core import Array, Record, operations

Formatter = Mapping[str, Callable[[Any], str]]

# The keys that apply to each kind of value, the most specific first. A timedelta64 is also an integer.
_KEYS: dict[type, tuple[str, ...]] = {
    np.timedelta64: ("timedelta",),
    np.datetime64: ("datetime",),
    np.bool_: ("bool",),
    np.integer: ("int", "int_kind"),
    np.floating: ("float", "float_kind"),
    np.complexfloating: ("complexfloat", "complex_kind"),
    str: ("str", "str_kind"),
    bytes: ("bytes", "str_kind"),
}


def formatted(array: Array | Record, rows: int, width: int, formatter: Formatter | None, precision: int | None) -> str:
    """The first and last rows, one on each line, without the type. Loads the items that it shows."""
    digits = 3 if precision is None else precision

    def text(value: Any, room: int) -> str:
        if isinstance(value, Array):
            return _enclose("[]", len(value), room, lambda k, left: text(value[k], left))
        if isinstance(value, Record):
            names, is_tuple = value.fields, operations["is_tuple"](value)
            labels = ["" if is_tuple else f"{name}: " for name in names]
            brackets = "()" if is_tuple else "{}"
            return _enclose(
                brackets, len(names), room, lambda k, left: labels[k] + text(value[names[k]], left - len(labels[k]))
            )
        return _value_text(value, formatter or {}, digits)

    if isinstance(array, Record):
        return text(array, width)
    length = len(array)
    shown = range(length) if length <= rows else [*range(rows // 2), None, *range(length - (rows - 1) // 2, length)]
    return "[" + ",\n ".join("..." if row is None else text(array[row], width - 2) for row in shown) + "]"


def _enclose(brackets: str, count: int, room: int, entry: Callable[[int, int], str]) -> str:
    """Joins as many entries as fit."""
    text = brackets[0]
    for k in range(count):
        text += ", " if k else ""
        left = room - len(text) - len(", ...]" if k + 1 < count else "]")
        if left <= 0 or len(part := entry(k, left)) > left:
            return f"{text}...{brackets[1]}"
        text += part
    return text + brackets[1]


def _value_text(value: Any, formatter: Formatter, digits: int) -> str:
    keys = next((keys for kind, keys in _KEYS.items() if isinstance(value, kind)), None)
    if chosen := keys and next((formatter[key] for key in (*keys, "all") if key in formatter), None):
        return chosen(value)
    if isinstance(value, np.floating):
        return f"{value:.{digits}g}"
    if isinstance(value, np.complexfloating):
        return f"{value.real:.{digits}g}{value.imag:+.{digits}g}j"
    return repr(value) if isinstance(value, str | bytes) else str(value)
