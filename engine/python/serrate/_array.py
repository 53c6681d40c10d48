"""Making an Array or a Record, and their methods for people and for Python's protocols."""

import builtins
import html
import inspect
import keyword
from collections.abc import Iterable, Iterator, Mapping
from types import EllipsisType
from typing import IO, Any, cast, overload

from serrate import _core
from serrate._aliases import ArrayLike
from serrate._backends import findable, to_backend
from serrate._buffers import from_buffers, to_buffers
from serrate._core import Array, Record, operations
from serrate._foreign import import_array
from serrate._io import from_json
from serrate._keywords import HIGH_LEVEL, awkward_keywords
from serrate._methods import method
from serrate._type import Type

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


@awkward_keywords(behavior=None)
def type(array: ArrayLike) -> Type:
    """Awkward's type string, such as '3 * var * ?float32'.

    >>> sr.type([[1.5, None], []])
    '2 * var * ?float64'
    """
    return Type(array.typestr if isinstance(array, Array | Record) else _core.type_of(array))


@method("type", Array, Record, wrap=property)
def _type(self: Array | Record) -> Type:
    """Awkward's type string, such as '3 * var * ?float32', with its `length` and `content`."""
    return Type(self.typestr)


@overload
def copy(array: Record) -> Record: ...  # type: ignore[overload-overlap]
@overload
def copy(array: ArrayLike) -> Array: ...
def copy(array: ArrayLike) -> Array | Record:
    """The same values on the same backend, computed, in memory that no other library holds.

    >>> numbers = np.array([1, 2])
    >>> own = sr.copy(sr.from_numpy(numbers))
    >>> numbers[0] = 9
    >>> own.to_list()
    [1, 2]
    """
    if isinstance(array, Record):
        return cast(Record, copy(_core.to_dense(array)[1])[0])
    return from_buffers(*to_buffers(array), backend=_core.backend_of(array), copy=True)


_copy = copy


def _columns(data: Mapping[str, Any], backend: str | None, copy: bool) -> Any:
    columns = {name: make_array(column, backend=backend, copy=copy) for name, column in data.items()}
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the columns must have one length, not {lengths}")
    if not columns:
        return from_iter([{}], backend=backend)[:0]
    return operations["zip"](columns, depth_limit=1)


@awkward_keywords("check_valid", behavior=None, attrs=None, named_axis=None)
def make_array(data: Any, *, with_name: str | None = None, backend: str | None = None, copy: bool = False) -> Array:
    array: Any
    if isinstance(data, Array):
        array = data if backend is None else to_backend(data, backend)
        array = _copy(array) if copy else array
    elif isinstance(data, list | tuple):
        array = from_iter(data if isinstance(data, list) else list(data), backend=backend)
    elif isinstance(data, Mapping):
        array = _columns(data, backend, copy)
    elif isinstance(data, str):
        array = from_json(data, backend=backend)
    elif (array := import_array(data, backend, copy)) is None and isinstance(data, Iterable):
        array = None if isinstance(data, Record) else from_iter(list(data), backend=backend)
    if not isinstance(array, Array):
        raise TypeError(f"an Array needs a sequence of items, which this {builtins.type(data).__name__} is not")
    return array if with_name is None else operations["with_name"](array, with_name)


@awkward_keywords("check_valid", behavior=None, attrs=None, named_axis=None)
def make_record(data: Any, *, with_name: str | None = None, backend: str | None = None) -> Record:
    record: Any
    if isinstance(data, Record):
        record = data if backend is None else to_backend(data, backend)
    elif isinstance(data, str):
        record = from_json(data, backend=backend)
    elif (record := import_array(data, backend, copy=False)) is None:
        record = from_iter(data, backend=backend)
    if not isinstance(record, Record):
        raise TypeError(f"a Record needs a dict or a tuple, not {builtins.type(data).__name__}")
    return record if with_name is None else operations["with_name"](record, with_name)


# Python names these in the message for a wrong keyword.
make_array.__qualname__ = inspect.unwrap(make_array).__qualname__ = "Array"
make_record.__qualname__ = inspect.unwrap(make_record).__qualname__ = "Record"


@method("__repr__", Array, Record)
def _repr(self: Array | Record) -> str:
    kind = _core.printable(self.type)
    kind = kind if len(kind) <= LINE_WIDTH // 2 else kind[: LINE_WIDTH // 2 - 3] + "..."
    place = "" if (name := _core.backend_of(self)) == "cpu" else f" backend='{name}'"
    return f"<{self.__class__.__name__} {_core.one_line(self, LINE_WIDTH - len(kind) - 18)} type='{kind}'{place}>"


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
    stream: IO[str] | EllipsisType | None = ...,
) -> str | None:
    """Prints the first and last rows, and the type, or returns them if `stream` is None.

    Loads nothing: ?? stands for what has yet to be loaded.
    """
    text = _core.show(self, max(limit_rows, 2), max(limit_cols, 10))
    if not type:
        text = text.rpartition("\ntype: ")[0]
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
    return self.__class__(self)


@method("__deepcopy__", Array, Record)
def _deep_copy(self: Any, memo: object) -> Any:
    return copy(self)


def unpickle(form: dict[str, Any], length: int, buffers: dict[str, Any], is_record: bool) -> Any:
    array = from_buffers(form, length, buffers)
    return array[0] if is_record else array


@method("__reduce__", Array, Record)
def _reduce(self: Array | Record) -> tuple[Any, ...]:
    is_record = isinstance(self, Record)
    return unpickle, (*to_buffers(_core.to_dense(self)[1] if is_record else self), is_record)
