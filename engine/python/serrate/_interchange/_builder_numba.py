"""An ArrayBuilder in code that Numba compiles. That code calls Awkward's builder, so the items move into one."""

import functools
import importlib
import sys
from typing import Any

from serrate._builder import ArrayBuilder, _Open
from serrate._core import Array
from serrate._interchange._buffers import from_awkward
from serrate._methods import method


class _HandedOver(ArrayBuilder):
    """What a builder becomes when compiled code first receives it."""

    _guest: Any

    def index(self, i: int) -> ArrayBuilder:
        self._guest.index(i)
        return self

    def field(self, key: str) -> ArrayBuilder:
        self._guest.field(key)
        return self

    def __len__(self) -> int:
        return len(self._guest)

    def _array(self) -> Array:
        return Array(from_awkward(self._guest.snapshot()))

    def _add(self, item: object) -> None:
        if isinstance(item, dict):
            self._begin(_Open("record", item))
            self._end("record")
        elif isinstance(item, list):
            self._begin(_Open("list", item))
            self._end("list")
        elif isinstance(item, tuple):
            self._begin(_Open("tuple", dict(enumerate(item)), len(item)))
            self._end("tuple")
        else:
            self._guest.append(item)

    def _begin(self, opened: _Open) -> None:
        if opened.kind == "list":
            self._guest.begin_list()
            for item in opened.items:
                self._add(item)
            return
        is_record = opened.kind == "record"
        if is_record:
            self._guest.begin_record(getattr(opened.items, "name", None))
        else:
            self._guest.begin_tuple(opened.size)
        choose = self._guest.field if is_record else self._guest.index
        for slot, item in opened.items.items():
            choose(slot)
            self._add(item)
        if opened.slot is not None:
            choose(opened.slot)

    def _end(self, kind: str) -> None:
        getattr(self._guest, f"end_{kind}")()

    def _discard(self, kind: str, depth: int) -> None:
        # Awkward's builder cannot take items back.
        self._end(kind)


@functools.cache
def _builder_type() -> Any:
    """Awkward's Numba type for builders, except that a builder is returned as the object that was passed in."""
    extending = importlib.import_module("numba.extending")
    theirs = importlib.import_module("awkward").ArrayBuilder().numba_type.__class__
    ours = type("SerrateBuilderType", (theirs,), {})
    extending.register_model(ours)(sys.modules[theirs.__module__].ArrayBuilderModel)

    def box(kind: Any, value: Any, context: Any) -> Any:
        builder = context.context.make_helper(context.builder, kind, value).pyattrs
        context.pyapi.incref(builder)
        return builder

    extending.box(ours)(box)
    made = ours(None)
    made.name = "serrate.ArrayBuilder"
    return made


@method("_numba_type_", ArrayBuilder, wrap=property)
def _numba_type(self: ArrayBuilder) -> Any:
    if "numba" not in sys.modules:
        raise AttributeError("_numba_type_")
    return _builder_type()


@method("_attrs", ArrayBuilder, wrap=property)
def _attrs(self: ArrayBuilder) -> ArrayBuilder:
    """Compiled code carries this object along as `pyattrs`."""
    return self


@method("_layout", ArrayBuilder, wrap=property)
def _layout(self: ArrayBuilder) -> Any:
    """What compiled code adds its items to."""
    if not isinstance(self, _HandedOver):
        _numba_type(self)
        moved = _HandedOver()
        moved._guest = sys.modules["awkward"].ArrayBuilder()
        for item in self._items:
            moved._add(item)
        for opened in self._open:
            moved._begin(opened)
        vars(self).update(_guest=moved._guest, _items=[], _open=[])
        self.__class__ = _HandedOver
    return vars(self)["_guest"]._layout
