"""Making an Array or a Record, and their methods for people and for Python's protocols."""

import builtins
import copy as copying
import html
import keyword
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import EllipsisType
from typing import IO, Any, cast, overload

from serrate import _core
from serrate._aliases import ArrayLike
from serrate._backends import findable, to_backend
from serrate._behaviors import _axes
from serrate._behaviors._context import (
    Behavior,
    attrs_of,
    behavior_of,
    choose_class,
    inherit,
    label,
    lasting_attrs,
    with_global,
)
from serrate._core import Array, Record, operations
from serrate._formatting import Formatter, formatted
from serrate._interchange._buffers import from_buffers, to_buffers
from serrate._interchange._foreign import import_array
from serrate._io import from_json
from serrate._keywords import HIGH_LEVEL, awkward_keywords
from serrate._methods import method
from serrate._type import type as type
from serrate._type import type_of

LINE_WIDTH = 100
NOTEBOOK_ROWS = 20


@overload
def from_iter(  # type: ignore[overload-overlap]
    iterable: dict[str, Any] | tuple[Any, ...], *, allow_record: bool = True, backend: str | None = None
) -> Record: ...
@overload
def from_iter(iterable: Iterable[object], *, allow_record: bool = True, backend: str | None = None) -> Array: ...
@awkward_keywords("initial resize", **HIGH_LEVEL)
def from_iter(iterable: Iterable[object], *, allow_record: bool = True, backend: str | None = None) -> Array | Record:
    """An array of Python objects, with the type inferred as in Awkward. A dict or a tuple gives a Record.

    >>> print(sr.from_iter([{"x": 1.5, "y": [1]}, {"x": None, "y": []}]).type)
    2 * {x: ?float64, y: var * int64}
    """
    if not allow_record and isinstance(iterable, dict):
        raise ValueError("a dict gives a Record, which allow_record=False forbids")
    return _core.from_list(iterable, findable(backend))


@overload
def to_list(array: Array) -> list[Any]: ...
@overload
def to_list(array: ArrayLike) -> Any: ...
def to_list(array: ArrayLike) -> Any:
    """The contents as lists, dicts, tuples, numbers, strings and None.

    >>> sr.to_list(sr.Array([[1, 2], []]) * 10)
    [[10, 20], []]
    """
    return _core.to_list(array)


method("type", Array, Record, wrap=property)(type_of)


@overload
def copy(array: Record) -> Record: ...  # type: ignore[overload-overlap]
@overload
def copy(array: ArrayLike) -> Array: ...
def copy(array: ArrayLike) -> Array | Record:
    """The same values on the same backend, computed, in memory that no other library holds.

    >>> numbers = np.array([1, 2])
    >>> own = sr.copy(sr.from_numpy(numbers, copy=False))
    >>> numbers[0] = 9
    >>> own.to_list()
    [1, 2]
    """
    if isinstance(array, Record):
        return inherit(cast(Record, _core.subscript(copy(_core.as_one_row(array)), 0)), [array])
    return inherit(from_buffers(*to_buffers(array), backend=_core.backend_of(array), copy=True), [array])


_copy = copy


def _columns(data: Mapping[str, Any], backend: str | None, copy: bool | None) -> Any:
    columns = {name: _make_array(column, backend, copy) for name, column in data.items()}
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the columns must have one length, not {lengths}")
    if not columns:
        return from_iter([{}], backend=backend)[:0]
    return operations["zip"](columns, depth_limit=1)


def _make_array(data: Any, backend: str | None, copy: bool | None) -> Array:
    array: Any
    if isinstance(data, Array):
        array = data if backend is None else to_backend(data, backend)
        array = _copy(array) if copy else array
    elif isinstance(data, list | tuple):
        array = _core.from_list(data if isinstance(data, list) else list(data), findable(backend))
    elif isinstance(data, Mapping):
        array = _columns(data, backend, copy)
    elif isinstance(data, str):
        array = from_json(data, backend=backend)
    elif (array := import_array(data, backend, copy)) is None and isinstance(data, Iterable):
        array = None if isinstance(data, Record) else from_iter(list(data), backend=backend)
    if not isinstance(array, Array):
        raise TypeError(f"an Array needs a sequence of items, which this {builtins.type(data).__name__} is not")
    return array


def _make_record(data: Any, backend: str | None, copy: bool | None) -> Record:
    record: Any
    if isinstance(data, Record):
        record = data if backend is None else to_backend(data, backend)
    elif isinstance(data, str):
        record = from_json(data, backend=backend)
    elif (record := import_array(data, backend, copy)) is None:
        record = from_iter(data, backend=backend)
    if not isinstance(record, Record):
        raise TypeError(f"a Record needs a dict or a tuple, not {builtins.type(data).__name__}")
    return record


def _add_constructor(kind: builtins.type, make: Callable[[Any, str | None, bool | None], Array | Record]) -> None:
    @method("__init__", kind)
    def initialise(
        self: Array | Record,
        data: Any,
        *,
        behavior: Behavior | None = None,
        with_name: str | None = None,
        check_valid: bool = False,
        backend: str | None = None,
        attrs: Mapping[str, Any] | None = None,
        named_axis: _axes.NamedAxis | None = None,
        copy: bool | None = None,
    ) -> None:
        source = make(data, backend, copy)
        self._hold(source if with_name is None else _core.plain_operations["with_name"](source, with_name))
        if attrs is not None or behavior is not None or vars(source):
            inherit(self, [source], attrs, behavior)
        if named_axis is not None:
            _axes.set_axes(self, _axes.checked(named_axis, _axes.depth_of(self)))
        choose_class(self)

    # Python names this in the message for a wrong keyword.
    initialise.__qualname__ = kind.__name__


_add_constructor(Array, _make_array)
_add_constructor(Record, _make_record)


class Mask:
    def __init__(self, array: Array) -> None:
        self._array = array.__copy__()

    def __getitem__(self, condition: ArrayLike) -> Array:
        return cast(Array, operations["mask"](self._array, condition))


@method("mask", Array, wrap=property)
def _mask(self: Array) -> Mask:
    """x.mask[condition] is missing where the condition is false, and keeps the places."""
    return Mask(self)


@method("__repr__", Array, Record)
def _repr(self: Array | Record) -> str:
    kind = _core.printable(self.type)
    kind = kind if len(kind) <= LINE_WIDTH // 2 else kind[: LINE_WIDTH // 2 - 3] + "..."
    place = "" if (name := _core.backend_of(self)) == "cpu" else f" backend='{name}'"
    axes = "".join(f" {_core.printable(name)}:{position}" for name, position in _axes.axes_of(self).items())
    items = _core.one_line(self, LINE_WIDTH - len(kind) - 18)
    return f"<{self.__class__.__name__} {items}{axes} type='{kind}'{place}>"


@method("__str__", Array, Record)
def _str(self: Array | Record) -> str:
    return _core.one_line(self, LINE_WIDTH)


@method("show", Array, Record)
def show(
    self: Array | Record,
    limit_rows: int = NOTEBOOK_ROWS,
    limit_cols: int = LINE_WIDTH,
    *,
    type: bool = True,
    named_axis: bool = False,
    nbytes: bool = False,
    backend: bool = False,
    all: bool = False,
    stream: IO[str] | EllipsisType | None = ...,
    formatter: Formatter | None = None,
    precision: int | None = None,
) -> str | None:
    """Prints the first and last rows, and the type, or returns them if `stream` is None.

    Loads nothing: ?? stands for what has yet to be loaded.
    """
    text = _core.show(self, max(limit_rows, 2), max(limit_cols, 10))
    if formatter is not None or precision is not None:
        text = formatted(self, max(limit_rows, 2), max(limit_cols, 10), formatter, precision)
    elif not type:
        text = text.rpartition("\ntype: ")[0]
    if named_axis or all:
        text += f"\nnamed axis: {_core.printable(', '.join(f'{k}:{v}' for k, v in _axes.axes_of(self).items()))}"
    if nbytes or all:
        text += f"\nnbytes: {_core.nbytes(self)}"
    if backend or all:
        text += f"\nbackend: {_core.backend_of(self)}"
    if stream is None:
        return text
    print(text, file=None if stream is ... else stream)
    return None


@method("_repr_html_", Array, Record)
def _repr_html(self: Array | Record) -> str:
    text = f"{_core.show(self, NOTEBOOK_ROWS, LINE_WIDTH)}\nbackend: {_core.backend_of(self)}"
    # Notebooks typeset what stands between dollar signs, but not inside <pre>.
    return f'<pre style="white-space: pre-wrap">{html.escape(text)}</pre>'


@method("__dir__", Array, Record)
def _dir(self: Array | Record) -> list[str]:
    fields = {name for name in self.fields if name.isidentifier() and not keyword.iskeyword(name)}
    return sorted(fields.union(dir(self.__class__)))


@method("_ipython_key_completions_", Array, Record)
def _key_completions(self: Array | Record) -> list[str]:
    return self.fields


@method("__iter__", Array)
def _iter(self: Array) -> Iterator[Any]:
    return map(self.__copy__().__getitem__, range(len(self)))


@method("__reversed__", Array)
def _reversed(self: Array) -> Iterator[Any]:
    return _iter(self[::-1])


@method("__iter__", Record)
def _iter_record(self: Record) -> Iterator[Any]:
    raise TypeError("a Record cannot be iterated over; see its fields")


@method("__contains__", Array)
def _contains(self: Array, item: Any) -> bool:
    if item is None:
        return _core.has_missing(self)
    return bool(operations["any"](operations["ravel"](self) == item))


@method("__bool__", Array)
def _bool(self: Array) -> bool:
    if len(self) != 1:
        raise ValueError("the truth of an array whose length is not 1 is ambiguous; use sr.any or sr.all")
    return bool(self[0])


@method("__divmod__", Array)
def _divmod(self: Array, other: Any) -> tuple[Array, Array]:
    return self // other, self % other


@method("__rdivmod__", Array)
def _rdivmod(self: Array, other: Any) -> tuple[Array, Array]:
    return other // self, other % self


@method("__copy__", Array, Record)
def _shallow_copy(self: Any) -> Any:
    twin = self.__class__.__new__(self.__class__)
    twin._hold(self)
    if vars(self):
        vars(twin).update(vars(self))
        label(twin, attrs_of(self), None)
    return twin


@method("__deepcopy__", Array, Record)
def _deep_copy(self: Any, memo: dict[int, Any]) -> Any:
    return label(copy(self), copying.deepcopy(attrs_of(self), memo), None)


def unpickle(
    form: dict[str, Any],
    length: int,
    buffers: dict[str, Any],
    is_record: bool,
    attrs: dict[str, Any] | None = None,
    behavior: Behavior | None = None,
) -> Any:
    array = from_buffers(form, length, buffers, copy=False)
    return label(_core.subscript(array, 0) if is_record else array, attrs, behavior)


@method("__reduce__", Array, Record)
def _reduce(self: Array | Record) -> tuple[Any, ...]:
    is_record = isinstance(self, Record)
    behavior = behavior_of(self)
    own = None if behavior is with_global(None) else behavior
    return unpickle, (*to_buffers(_core.as_one_row(self) if is_record else self), is_record, lasting_attrs(self), own)
