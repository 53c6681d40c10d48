"""The public face of attrs, behaviors and named axes."""

from collections.abc import Mapping
from typing import Any

from serrate import _core
from serrate._aliases import ArrayLike
from serrate._behaviors import _axes
from serrate._behaviors._context import Attrs, Behavior, behavior_of, choose_class, refuse_layouts
from serrate._core import Array, Record
from serrate._keywords import HIGH_LEVEL, awkward_keywords
from serrate._methods import method, unless_a_field


def _set_attrs(self: Array | Record, attrs: Mapping[str, Any]) -> None:
    vars(self)["_attrs"] = Attrs(attrs)


@method("attrs", Array, Record, wrap=unless_a_field("attrs", _set_attrs))
def _attrs(self: Array | Record) -> Attrs:
    """A mapping for your own notes on the array, which results inherit."""
    attrs: Attrs = vars(self).setdefault("_attrs", Attrs({}))
    return attrs


def _set_behavior(self: Array | Record, behavior: Behavior | None) -> None:
    if behavior is not None and not isinstance(behavior, Mapping):
        raise TypeError(f"behavior must be None or a mapping, not {type(behavior).__name__}")
    # A copy goes first, in case the new class refuses the array.
    for array in (self.__copy__(), self):
        vars(array)["_behavior"] = behavior
        choose_class(array)


@method("behavior", Array, Record, wrap=unless_a_field("behavior", _set_behavior))
def _behavior(self: Array | Record) -> Behavior | None:
    """The array's own classes and overloads, which come before those in serrate.behavior."""
    return behavior_of(self)


@method("named_axis", Array, Record, wrap=unless_a_field("named_axis"))
def _named_axis(self: Array | Record) -> dict[str, int]:
    """The position of each axis that has a name."""
    return _axes.axes_of(self)


@method("positional_axis", Array, Record, wrap=unless_a_field("positional_axis"))
def _positional_axis(self: Array | Record) -> tuple[int, ...]:
    """The numbers of the axes."""
    return tuple(range(_axes.depth_of(self)))


@method("nbytes", Array, Record, wrap=unless_a_field("nbytes"))
def _nbytes(self: Array | Record) -> int:
    """The size of the buffers once they are computed. A slice of lists counts all the items that it keeps alive."""
    return _core.nbytes(self)


@method("is_tuple", Array, Record, wrap=unless_a_field("is_tuple"))
def _is_tuple(self: Array | Record) -> bool:
    """Whether the outermost records are tuples."""
    return bool(_core.plain_operations["is_tuple"](self))


@method("layout", Array, Record, wrap=unless_a_field("layout"))
def _layout(self: Array | Record) -> Any:
    raise refuse_layouts("an array has no layout")


@awkward_keywords(**HIGH_LEVEL)
def with_named_axis(array: ArrayLike, named_axis: _axes.NamedAxis) -> Array:
    """The array with names for its axes: a tuple from the outside in, where None skips one, or a dict of positions.

    >>> jets = sr.with_named_axis([[1, 2], [], [3]], ("events", "jets"))
    >>> counts = sr.sum(jets, axis="jets")
    >>> counts.to_list(), counts.named_axis
    ([3, 0, 3], {'events': 0})
    """
    result: Any = array.__copy__() if isinstance(array, Record) else Array(array)
    _axes.set_axes(result, _axes.checked(named_axis, _axes.depth_of(result)))
    return result  # type: ignore[no-any-return]


def without_named_axis(array: ArrayLike, **high_level: Any) -> Array:
    """The array without names for its axes.

    >>> sr.without_named_axis(sr.Array([1, 2], named_axis=("events",))).named_axis
    {}
    """
    result = with_named_axis(array, (), **high_level)
    _axes.set_axes(result, {})
    return result
