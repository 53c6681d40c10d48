"""ArrayBuilder: an array made one item at a time."""

import builtins
import datetime
import numbers
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, SupportsComplex, SupportsFloat, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from serrate import _core
from serrate._array import LINE_WIDTH
from serrate._behaviors._context import Attrs
from serrate._core import Array, Record, operations
from serrate._interchange._foreign import plain
from serrate._interchange._numpy import to_numpy
from serrate.types import ArrayType

_MOST_NESTING = 200
_Moment = datetime.date | np.datetime64
_Duration = datetime.timedelta | np.timedelta64


class _Named(dict[str, Any]):
    """The fields of a record that has a name."""

    name: str


@dataclass
class _Open:
    """A list, tuple or record that has not ended."""

    kind: str
    items: Any
    size: int = 0
    slot: int | str | None = None


class _Nested:
    """Begins and ends a list, tuple or record around a `with` block."""

    def __init__(self, builder: "ArrayBuilder", kind: str, begin: Callable[[], None]) -> None:
        self._builder, self._kind, self._begin = builder, kind, begin

    def __enter__(self) -> None:
        self._depth = len(self._builder._open)
        self._begin()

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            self._builder._end(self._kind)
        else:
            self._builder._discard(self._kind, self._depth)

    def __repr__(self) -> str:
        return self._builder._repr(f"ArrayBuilder.{self._kind}")


class ArrayBuilder:
    """Collects items one at a time, and infers their type as `from_iter` does. `initial` and `resize` have no effect.

    >>> builder = sr.ArrayBuilder()
    >>> with builder.record("Point"):
    ...     builder.field("x").real(1.5)
    >>> builder.null()
    >>> print(builder.snapshot().type)
    2 * ?Point[x: float64]
    """

    def __init__(
        self,
        *,
        behavior: Mapping[Any, Any] | None = None,
        attrs: Mapping[str, Any] | None = None,
        initial: int = 1024,
        resize: float = 8,
    ) -> None:
        if not isinstance(behavior, Mapping | None):
            raise TypeError("behavior must be None or a mapping")
        self.behavior = behavior
        self.attrs = Attrs({} if attrs is None else attrs)
        self._items: builtins.list[Any] = []
        self._open: builtins.list[_Open] = []
        self._has_names = False

    def snapshot(self) -> Array:
        """The items that are complete, as an array that later items do not change."""
        return Array(self._array(), behavior=self.behavior, attrs=dict(self.attrs))

    def append(self, obj: object) -> None:
        """Adds any item that `from_iter` takes. Changing it afterwards has no effect."""
        self._add(_copy_of(obj, len(self._open)))

    def extend(self, obj: Iterable[object]) -> None:
        """Appends each item."""
        for item in obj:
            self.append(item)

    def null(self) -> None:
        """Adds a missing value."""
        self._add(None)

    def boolean(self, x: bool | np.bool_) -> None:
        """Adds a boolean."""
        self._add(bool(_checked(x, numbers.Real | np.bool_, "a boolean")))

    def integer(self, x: SupportsIndex) -> None:
        """Adds an integer."""
        self.append(int(operator.index(x)))

    def real(self, x: SupportsFloat) -> None:
        """Adds a float."""
        self._add(float(_checked(x, SupportsFloat, "a real number")))

    def complex(self, x: SupportsComplex | SupportsFloat) -> None:
        """Adds a complex number."""
        self._add(builtins.complex(_checked(x, numbers.Number, "a number")))

    def datetime(self, x: _Moment | str) -> None:
        """Adds a date and time, which may be ISO 8601 text."""
        self._add(np.datetime64(x) if isinstance(x, str) else _checked(x, _Moment, "a datetime"))

    def timedelta(self, x: _Duration) -> None:
        """Adds a duration."""
        self._add(_checked(x, _Duration, "a timedelta"))

    def string(self, x: str) -> None:
        """Adds a string."""
        self._add(_checked(x, str, "a string"))

    def bytestring(self, x: bytes) -> None:
        """Adds a string of bytes."""
        self._add(_checked(x, bytes, "bytes"))

    def begin_list(self) -> None:
        """Begins a list, which takes the items up to `end_list`."""
        self._begin(_Open("list", []))

    def end_list(self) -> None:
        """Ends the innermost list."""
        self._end("list")

    def begin_tuple(self, numfields: int) -> None:
        """Begins a tuple. Call `index` before each of its items; those left out are missing."""
        if operator.index(numfields) < 0:
            raise ValueError(f"a tuple cannot have {numfields} fields")
        self._begin(_Open("tuple", {}, numfields))

    def index(self, i: int) -> "ArrayBuilder":
        """Chooses the tuple's field for the next item, and returns the builder."""
        innermost = self._innermost("tuple", "index")
        if not 0 <= operator.index(i) < innermost.size:
            raise ValueError(f"a tuple of {innermost.size} fields has no index {i}")
        innermost.slot = i
        return self

    def end_tuple(self) -> None:
        """Ends the innermost tuple."""
        self._end("tuple")

    def begin_record(self, name: str | None = None) -> None:
        """Begins a record. Call `field` before each of its items. Records with different names make a union."""
        fields: dict[str, Any] = {}
        if name is not None:
            fields = _Named()
            fields.name = _checked(name, str, "a string")
            self._has_names = True
        self._begin(_Open("record", fields))

    def field(self, key: str) -> "ArrayBuilder":
        """Chooses the record's field for the next item, and returns the builder."""
        self._innermost("record", "field").slot = _checked(key, str, "a string")
        return self

    def end_record(self) -> None:
        """Ends the innermost record."""
        self._end("record")

    def list(self) -> _Nested:
        """Makes a list of what a `with` block adds. An exception discards it."""
        return _Nested(self, "list", self.begin_list)

    def tuple(self, numfields: int) -> _Nested:
        """Makes a tuple of what a `with` block adds. An exception discards it."""
        return _Nested(self, "tuple", lambda: self.begin_tuple(numfields))

    def record(self, name: str | None = None) -> _Nested:
        """Makes a record of what a `with` block adds. An exception discards it."""
        return _Nested(self, "record", lambda: self.begin_record(name))

    @property
    def type(self) -> ArrayType:
        """The type of a snapshot."""
        return self.snapshot().type

    @property
    def typestr(self) -> str:
        """The type of a snapshot, as a plain string."""
        return str(self.type)

    def to_list(self) -> builtins.list[Any]:
        """The items of a snapshot, as Python objects."""
        return self.snapshot().to_list()

    tolist = to_list

    def to_numpy(self, allow_missing: bool = True) -> NDArray[Any]:
        """A snapshot as a NumPy array."""
        return to_numpy(self.snapshot(), allow_missing=allow_missing)

    def show(self, *arguments: Any, **options: Any) -> str | None:
        """Shows a snapshot, with the arguments of `Array.show`."""
        return self.snapshot().show(*arguments, **options)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self.snapshot().__array__(dtype, copy)

    def __len__(self) -> int:
        return len(self._items)

    def __bool__(self) -> bool:
        return bool(self.snapshot())

    def __repr__(self) -> str:
        return self._repr("ArrayBuilder")

    def _repr(self, name: str) -> str:
        kind, room = _core.printable(self.typestr), LINE_WIDTH - len(f"<{name} type=''>")
        return f"<{name} type='{kind if len(kind) <= room else kind[: room - 3] + '...'}'>"

    def _array(self) -> Array:
        return _assemble(self._items) if self._has_names else _core.from_list(self._items, None)

    def _discard(self, kind: str, depth: int) -> None:
        del self._open[depth:]

    def _innermost(self, kind: str, method: str) -> _Open:
        if not self._open or self._open[-1].kind != kind:
            raise ValueError(f"{method} was called without begin_{kind} at the same level")
        return self._open[-1]

    def _require_place(self) -> None:
        if not self._open or (innermost := self._open[-1]).kind == "list":
            return
        chooser = "field" if innermost.kind == "record" else "index"
        if innermost.slot is None:
            raise ValueError(f"call {chooser} before adding an item to a {innermost.kind}")
        if innermost.slot in innermost.items:
            raise ValueError(f"{chooser} {innermost.slot!r} of this {innermost.kind} has an item already")

    def _add(self, item: object) -> None:
        self._require_place()
        if not self._open:
            self._items.append(item)
        elif (innermost := self._open[-1]).kind == "list":
            innermost.items.append(item)
        else:
            innermost.items[innermost.slot] = item

    def _begin(self, opened: _Open) -> None:
        self._require_place()
        _check_depth(len(self._open))
        self._open.append(opened)

    def _end(self, kind: str) -> None:
        ended = self._innermost(kind, f"end_{kind}")
        self._open.pop()
        self._add(builtins.tuple(map(ended.items.get, range(ended.size))) if kind == "tuple" else ended.items)


def _checked(value: Any, kind: Any, wanted: str) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{wanted} is needed, not {type(value).__name__}")
    return value


def _check_depth(depth: int) -> None:
    if depth >= _MOST_NESTING:
        raise ValueError(f"the value is nested more than {_MOST_NESTING} deep")


def _copy_of(value: Any, depth: int) -> Any:
    """The value in Python's own types and times, in containers that nobody else holds."""
    if type(value) is int and not -(2**63) <= value < 2**64:
        raise ValueError("the integer does not fit in 64 bits")
    if (
        value is None
        or type(value) in (bool, int, float, complex)
        or isinstance(value, str | bytes | _Moment | _Duration)
    ):
        return value
    _check_depth(depth)
    if isinstance(value, Array | Record):
        # to_list would turn nanoseconds into integers.
        if "datetime64" not in value.typestr and "timedelta64" not in value.typestr:
            return value.to_list()
        fields = {name: value[name] for name in value.fields} if isinstance(value, Record) else None
        value = list(value) if fields is None else tuple(fields.values()) if operations["is_tuple"](value) else fields
    if isinstance(value, dict):
        return {_checked(name, str, "a string"): _copy_of(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_copy_of(item, depth + 1) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return _copy_of(plain(value)[0], depth + 1)


def _kind_of(item: object) -> object:
    """Items of one kind share a branch of a union."""
    if isinstance(item, _Named | tuple):
        return ("named", item.name) if isinstance(item, _Named) else ("tuple", len(item))
    return float if type(item) in (int, complex) else type(item)


def _assemble(items: list[Any]) -> Array:
    """What from_iter gives, except that records keep their names."""
    if not any(isinstance(item, list | tuple | dict) for item in items):
        return _core.from_list(items, None)
    groups: dict[object, list[int]] = {}
    for position, item in enumerate(items):
        if item is not None:
            groups.setdefault(_kind_of(item), []).append(position)
    columns = [_column([items[position] for position in group]) for group in groups.values()]
    if len(columns[0]) == len(items):
        return columns[0]
    places = {position: k for k, position in enumerate(position for group in groups.values() for position in group)}
    index = _core.from_list([places.get(position) for position in range(len(items))], None)
    ordered: Array = operations["concatenate"](columns, mergebool=False)[index]
    return ordered


def _column(items: list[Any]) -> Array:
    """An array of items of one kind."""
    first, column = items[0], None
    if isinstance(first, list):
        column = operations["unflatten"](_assemble([x for item in items for x in item]), list(map(len, items)))
    elif isinstance(first, tuple) and first:
        column = operations["zip"]([_assemble(list(field)) for field in zip(*items, strict=True)], depth_limit=1)
    elif isinstance(first, dict) and (names := dict.fromkeys(name for item in items for name in item)):
        fields = {name: _assemble([item.get(name) for item in items]) for name in names}
        column = operations["zip"](fields, depth_limit=1)
    array: Array = _core.from_list(items, None) if column is None else column
    return operations["with_name"](array, first.name) if isinstance(first, _Named) else array
