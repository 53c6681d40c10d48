"""The types of arrays, with Awkward's classes. Each is also its type string, and equals that string.

>>> import serrate as sr
>>> sr.Array([[1.5], []]).type.content
ListType(NumpyType('float64'))
"""

import functools
import json
import operator
import re
import sys
from collections.abc import Iterable, Mapping
from types import EllipsisType
from typing import IO, Any, ClassVar, Self

import numpy as np

from serrate import _core

__all__ = [
    "ArrayType",
    "ListType",
    "NumpyType",
    "OptionType",
    "RecordType",
    "RegularType",
    "ScalarType",
    "Type",
    "UnionType",
    "UnknownType",
    "from_datashape",
]

_Parameters = Mapping[str, Any] | None
_Behavior = Mapping[Any, Any] | None

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_UNIT = r"\[((?a:\s)*[0-9]+)?([YMWDhms]|[mu\u03bcnpfa]s)\]"
_PRIMITIVE = re.compile(rf"bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)|(datetime|timedelta)64({_UNIT})?")
_DECIMAL = re.compile(r"decimal(32|64|128|256)\(\d+, -?\d+\)")
_KEYWORDS = ("unknown", "string", "bytes", "option", "tuple", "struct", "union", "categorical")
# The parameters that make a different type.
_NOMINAL = ("__array__", "__list__", "__record__", "__categorical__")
_STRINGS = {"string": "string", "bytestring": "bytes"}


class _TypeString(str):
    """What the type of an item and the type of a whole array have in common."""

    __slots__ = ("__dict__",)
    # The attributes that the constructor takes, in its order.
    _arguments: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def _make(cls, **parts: Any) -> Self:
        draft = str.__new__(cls)
        vars(draft).update(parts)
        made = str.__new__(cls, draft._str("", True, None))
        vars(made).update(parts)
        return made

    def _str(self, indent: str, compact: bool, behavior: _Behavior) -> str:
        raise NotImplementedError

    def _is_equal_to(self, other: Any, all_parameters: bool) -> bool:
        raise NotImplementedError

    def _values(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in self._arguments)

    def is_equal_to(self, other: object, *, all_parameters: bool = False) -> bool:
        """Compares in any order of fields and branches. Only parameters that name a type count, or `all_parameters`."""
        return self._is_equal_to(other, all_parameters)

    def show(self, stream: IO[str] | EllipsisType | None = ...) -> str | None:
        """Prints the type with each field and branch on its own line, or returns that if `stream` is None."""
        text = self._str("", False, None)
        if stream is None:
            return text
        print(text, file=None if stream is ... else stream)
        return None


class Type(_TypeString):
    """The type of one item."""

    parameters: dict[str, Any]

    @classmethod
    def _with(cls, parameters: _Parameters, **parts: Any) -> Self:
        if not isinstance(parameters, Mapping | None):
            raise TypeError(f"the parameters of a {cls.__name__} must be a mapping or None, not {parameters!r}")
        return cls._make(parameters=dict(parameters or {}), **parts)

    def __getattr__(self, name: str) -> Any:
        # A plain Type is only text, as in the pickles of version 0.1.0.
        if self.__class__ is Type and not name.startswith("__"):
            return getattr(_parse(self), name)
        raise AttributeError(f"the type {self} has no attribute {name!r}")

    def parameter(self, key: str) -> Any:
        """The parameter's value, or None."""
        return self.parameters.get(key)

    def copy(self, **changes: Any) -> Self:
        """The same type with other values for some of its constructor's arguments."""
        given = {name: getattr(self, name) for name in (*self._arguments, "parameters")}
        return self.__class__(**given | changes)

    def _str(self, indent: str, compact: bool, behavior: _Behavior) -> str:
        return self._marked(self._text(indent, compact, behavior))

    def _marked(self, text: str) -> str:
        return text if self.parameter("__categorical__") is None else f"categorical[type={text}]"

    def _parameters_text(self, *hidden: str) -> str:
        shown = {k: v for k, v in self.parameters.items() if v is not None and k not in ("__categorical__", *hidden)}
        return f"parameters={json.dumps(shown)}" if shown else ""

    def _own_name(self, key: str, behavior: _Behavior) -> Any:
        return behavior.get(("__typestr__", self.parameter(key))) if behavior else None

    def _is_equal_to(self, other: Any, all_parameters: bool) -> bool:
        if not isinstance(other, Type):
            return False
        a, b = (_parse(side) if side.__class__ is Type else side for side in (self, other))
        keys = {*a.parameters, *b.parameters} if all_parameters else _NOMINAL
        alike = a.__class__ is b.__class__ and all(a.parameter(key) == b.parameter(key) for key in keys)
        return alike and a._has_parts_of(b, all_parameters)

    def _has_parts_of(self, other: Self, all_parameters: bool) -> bool:
        return all(
            a._is_equal_to(b, all_parameters) if isinstance(a, Type) else a == b
            for a, b in zip(self._values(), other._values(), strict=True)
        )

    def __repr__(self) -> str:
        if self.__class__ is Type:
            return repr(_parse(self))
        last = [f"parameters={self.parameters!r}"] if self.parameters else []
        return f"{self.__class__.__name__}({', '.join([*map(repr, self._values()), *last])})"

    def __reduce__(self) -> tuple[Any, ...]:
        if self.__class__ is Type:
            return Type, (str(self),)
        return functools.partial(self.__class__, parameters=self.parameters), self._values()


class UnknownType(Type):
    """The type of items of which none has been seen."""

    def __new__(cls, *, parameters: _Parameters = None) -> Self:
        if parameters:
            raise TypeError("an UnknownType cannot have parameters")
        return cls._with(None)

    def _text(self, indent: str, compact: bool, behavior: _Behavior) -> str:
        return "unknown"


class NumpyType(Type):
    """Booleans, numbers or times of the dtype that `primitive` names."""

    _arguments = ("primitive",)
    primitive: str

    def __new__(cls, primitive: str, *, parameters: _Parameters = None) -> Self:
        if not _PRIMITIVE.fullmatch(primitive):
            raise TypeError(f"unrecognized primitive {primitive!r}; name a dtype, such as 'int8' or 'datetime64[15s]'")
        return cls._with(parameters, primitive=np.dtype(primitive).name if "[" in primitive else str(primitive))

    def _text(self, indent: str, compact: bool, behavior: _Behavior) -> str:
        if (kind := self.parameter("__array__")) in ("char", "byte"):
            return str(kind)
        parameters = self._parameters_text()
        return f"{self.primitive}[{parameters}]" if parameters else self.primitive


class _Lists(Type):
    content: Type

    def _text(self, indent: str, compact: bool, behavior: _Behavior) -> str:
        size = vars(self).get("size")
        if self.parameter("__array__") == "bytestring" and _DECIMAL.fullmatch(str(self.parameter("__list__"))):
            return str(self.parameter("__list__"))
        if name := self._own_name("__list__", behavior) or _STRINGS.get(str(self.parameter("__array__"))):
            return str(name) if size is None else f"{name}[{size}]"
        text = f"{'var' if size is None else size} * {self.content._str(indent, compact, behavior)}"
        parameters = self._parameters_text()
        return f"[{text}, {parameters}]" if parameters else text


class ListType(_Lists):
    """Lists of any length, or strings."""

    _arguments = ("content",)

    def __new__(cls, content: Type, *, parameters: _Parameters = None) -> Self:
        return cls._with(parameters, content=_item(content))


class RegularType(_Lists):
    """Lists that all have `size` items."""

    _arguments = ("content", "size")
    size: int
    length = property(operator.attrgetter("size"))

    def __new__(cls, content: Type, size: int, *, parameters: _Parameters = None) -> Self:
        return cls._with(parameters, content=_item(content), size=_count(size))


class OptionType(Type):
    """Items that may be missing."""

    _arguments = ("content",)
    content: Type

    def __new__(cls, content: Type, *, parameters: _Parameters = None) -> Self:
        return cls._with(parameters, content=_item(content))

    def _str(self, indent: str, compact: bool, behavior: _Behavior) -> str:
        text = self._marked(self.content._str(indent, compact, behavior))
        if parameters := self._parameters_text():
            return f"option[{text}, {parameters}]"
        is_dimension = isinstance(self.content, _Lists) and str(self.content.parameter("__array__")) not in _STRINGS
        return f"option[{text}]" if is_dimension else f"?{text}"


class RecordType(Type):
    """Records, or tuples if `fields` is None."""

    _arguments = ("contents", "fields")
    contents: list[Type]
    fields: list[str] | None

    def __new__(cls, contents: Iterable[Type], fields: Iterable[str] | None, *, parameters: _Parameters = None) -> Self:
        types, names = list(map(_item, contents)), None if fields is None else list(fields)
        if names is not None and len(names) != len(types):
            raise ValueError(f"a RecordType has {len(names)} fields and {len(types)} contents")
        return cls._with(parameters, contents=types, fields=names)

    @property
    def is_tuple(self) -> bool:
        """Whether the fields are numbered, and have no names."""
        return self.fields is None

    def _names(self) -> list[str]:
        return self.fields or [str(index) for index in range(len(self.contents))]

    def has_field(self, field: str) -> bool:
        """Whether there is such a field. Those of a tuple are "0", "1" and so on."""
        return field in self._names()

    def field_to_index(self, field: str) -> int:
        """The field's position."""
        if not self.has_field(field):
            raise IndexError(f"no field {field!r} in {self}")
        return self._names().index(field)

    def index_to_field(self, index: int) -> str:
        """The name of the field at a position."""
        if not 0 <= index < len(self.contents):
            raise IndexError(f"no field {index} in {self}")
        return self._names()[index]

    def content(self, index_or_field: int | str) -> Type:
        """The type of one field."""
        return self.contents[self.field_to_index(index_or_field) if isinstance(index_or_field, str) else index_or_field]

    def _text(self, indent: str, compact: bool, behavior: _Behavior) -> str:
        if own := self._own_name("__record__", behavior):
            return str(own)
        labels = [f"{name if _IDENTIFIER.fullmatch(name) else json.dumps(name)}: " for name in self.fields or ()]
        members = functools.partial(_members, self.contents, labels, indent, compact, behavior)
        name = str(self.parameter("__record__") or "")
        if _IDENTIFIER.fullmatch(name) and name not in _KEYWORDS and not _PRIMITIVE.fullmatch(name):
            return f"{name}[{members(self._parameters_text('__record__'))}]"
        if parameters := self._parameters_text():
            return f"tuple[[{members()}], {parameters}]" if self.is_tuple else f"struct[{{{members()}}}, {parameters}]"
        return f"({members()})" if self.is_tuple else f"{{{members()}}}"

    def _has_parts_of(self, other: Self, all_parameters: bool) -> bool:
        ours, theirs = (dict(zip(side._names(), side.contents, strict=True)) for side in (self, other))
        alike = self.is_tuple == other.is_tuple and ours.keys() == theirs.keys()
        return alike and all(ours[name]._is_equal_to(theirs[name], all_parameters) for name in ours)


class UnionType(Type):
    """Items that each have one of several types."""

    _arguments = ("contents",)
    contents: list[Type]

    def __new__(cls, contents: Iterable[Type], *, parameters: _Parameters = None) -> Self:
        return cls._with(parameters, contents=list(map(_item, contents)))

    def _text(self, indent: str, compact: bool, behavior: _Behavior) -> str:
        return f"union[{_members(self.contents, [], indent, compact, behavior, self._parameters_text())}]"

    def _has_parts_of(self, other: Self, all_parameters: bool) -> bool:
        unpaired = list(other.contents)
        for ours in self.contents:
            pair = next((k for k, theirs in enumerate(unpaired) if ours._is_equal_to(theirs, all_parameters)), None)
            if pair is None:
                return False
            del unpaired[pair]
        return not unpaired


class _WholeType(_TypeString):
    """`x.type` starts as only the engine's text, which is parsed when its content is first needed."""

    behavior: _Behavior = None

    @functools.cached_property
    def content(self) -> Type:
        """The type of each item."""
        return _parse(self.partition(" * ")[2] if isinstance(self, ArrayType) else self)

    def _is_equal_to(self, other: Any, all_parameters: bool) -> bool:
        alike = isinstance(other, self.__class__) and self._values()[1:] == other._values()[1:]
        return alike and self.content._is_equal_to(other.content, all_parameters)

    def __repr__(self) -> str:
        return f"{self.__class__.__name__}({', '.join(map(repr, (*self._values(), self.behavior)))})"

    def __reduce__(self) -> tuple[Any, ...]:
        # The rest of a behavior is classes and functions, which need not pickle.
        names = {k: v for k, v in (self.behavior or {}).items() if isinstance(k, tuple) and "__typestr__" in k}
        return self.__class__, (*self._values(), names or None)


class ArrayType(_WholeType):
    """The type of an array: its `length` and the type of its items."""

    _arguments = ("content", "length")

    def __new__(cls, content: Type, length: int, behavior: _Behavior = None) -> Self:
        return cls._make(content=_item(content), length=_count(length), behavior=behavior)

    @functools.cached_property
    def length(self) -> int:
        """The number of items."""
        return int(self.partition(" * ")[0])

    size = property(operator.attrgetter("length"))

    def _str(self, indent: str, compact: bool, behavior: _Behavior) -> str:
        return f"{self.length} * {self.content._str(indent, compact, self.behavior)}"


class ScalarType(_WholeType):
    """The type of a single record or number."""

    _arguments = ("content",)

    def __new__(cls, content: Type, behavior: _Behavior = None) -> Self:
        return cls._make(content=_item(content), behavior=behavior)

    def _str(self, indent: str, compact: bool, behavior: _Behavior) -> str:
        return self.content._str(indent, compact, self.behavior)


def from_datashape(datashape: str, highlevel: bool = True) -> ArrayType | ScalarType | Type:
    """The type that a string describes: of an array or a record, or with `highlevel=False` of one item.

    >>> sr.types.from_datashape("3 * ?int8")
    ArrayType(OptionType(NumpyType('int8')), 3, None)
    """
    parsed = _parse(datashape)
    if not highlevel:
        return parsed
    if isinstance(parsed, RegularType) and not parsed.parameters:
        return ArrayType(parsed.content, parsed.size)
    if isinstance(parsed, RecordType):
        return ScalarType(parsed)
    raise ValueError(f"{parsed} is not the type of an array or a record; for the type of an item, pass highlevel=False")


def _parse(text: str) -> Type:
    return _from_node(*json.loads(_core.parse_type(text)))


def _from_node(kind: str, detail: Any, parameters: dict[str, Any], children: list[Any]) -> Type:
    contents = [_from_node(*child) for child in children]
    if kind == "numbers":
        return NumpyType(detail, parameters=parameters)
    if kind == "record":
        return RecordType(contents, detail, parameters=parameters)
    if kind == "union":
        return UnionType(contents, parameters=parameters)
    if kind == "option":
        return OptionType(contents[0], parameters=parameters)
    if kind == "list" and detail is not None:
        return RegularType(contents[0], detail, parameters=parameters)
    return ListType(contents[0], parameters=parameters) if kind == "list" else UnknownType()


def _item(content: object) -> Type:
    if not isinstance(content, Type):
        raise TypeError(f"the type of an item is needed, such as NumpyType('int64'), not {content!r}")
    return _parse(content) if content.__class__ is Type else content


def _count(size: object) -> int:
    if isinstance(size, bool) or not isinstance(size, int | np.integer) or size < 0:
        raise ValueError(f"a size must be an integer that is not negative, not {size!r}")
    return int(size)


def _members(
    contents: list[Type], labels: list[str], indent: str, compact: bool, behavior: _Behavior, parameters: str = ""
) -> str:
    """What stands within the brackets of a record or a union."""
    inner = indent + "    "
    texts = [content if compact and not behavior else content._str(inner, compact, behavior) for content in contents]
    texts = [label + text for label, text in zip(labels, texts, strict=True)] if labels else texts
    comma = ", " if texts and parameters else ""
    if compact:
        return ", ".join(texts) + comma + parameters
    return f"\n{inner}" + f",\n{inner}".join(texts) + f"{comma}\n{indent}{parameters}"


# Awkward has a module for each class, such as types.numpytype.
for _name in __all__[:-1]:
    globals()[_name.lower()] = sys.modules[f"{__name__}.{_name.lower()}"] = sys.modules[__name__]
