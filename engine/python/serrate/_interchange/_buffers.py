"""Awkward's forms and buffers, and its arrays."""

import json
import operator
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from serrate import _core
from serrate._aliases import ArrayLike, SupportsJSON
from serrate._backends import findable
from serrate._behaviors._context import attrs_of, label
from serrate._core import Array, Record
from serrate._keywords import HIGH_LEVEL, awkward_keywords

if TYPE_CHECKING:
    import awkward

DEFAULT_KEY = "{form_key}-{attribute}"
INDEX_DTYPES = {"i8": "int8", "u8": "uint8", "i32": "int32", "u32": "uint32", "i64": "int64"}


def library_of(data: object) -> str:
    return type(data).__module__.partition(".")[0]


def contiguous(array: Any, copy: bool) -> NDArray[Any]:
    """The items in row-major order and the machine's byte order, in the same memory if that is allowed and possible."""
    array = np.asarray(array)
    native = array.dtype.newbyteorder("=")
    return np.array(array, native, order="C", copy=True if copy else None)


def _buffers_named_in(form: Any) -> Iterator[tuple[dict[str, Any], str, str]]:
    """Each buffer's node, attribute and dtype. What is malformed is left for the engine to report."""
    pending = [form]
    while pending:
        node = pending.pop()
        if not isinstance(node, dict):
            continue
        if isinstance(node.get("primitive"), str):
            yield node, "data", node["primitive"]
        for attribute in ("offsets", "starts", "stops", "index", "mask", "tags"):
            if isinstance(code := node.get(attribute), str) and code in INDEX_DTYPES:
                yield node, attribute, INDEX_DTYPES[code]
        contents = node.get("contents")
        pending += contents.values() if isinstance(contents, dict) else contents if isinstance(contents, list) else []
        pending.append(node.get("content"))


def _can_change(buffer: Any) -> bool:
    """Whether anyone can write to the memory. Bytes, and what to_buffers gives, are immutable."""
    while isinstance(buffer, np.ndarray | memoryview):
        buffer = buffer.base if isinstance(buffer, np.ndarray) else buffer.obj
    return not isinstance(buffer, bytes | _core._Memory)


def _items(given: Any, key: str, dtype: str, byteorder: str, copy: bool | None) -> NDArray[Any]:
    copy = _can_change(given) if copy is None else copy
    if isinstance(given, bytes | bytearray) or (isinstance(given, memoryview) and given.format == "B"):
        kind = np.dtype(dtype).newbyteorder(byteorder)  # type: ignore[arg-type]
        given = np.frombuffer(given, kind, memoryview(given).nbytes // kind.itemsize)
    elif isinstance(given, list) and not given:
        given = np.empty(0, dtype)
    items = contiguous(given, copy)
    if items.dtype.kind not in "biufcmM" or items.ndim == 0:
        raise TypeError(f"buffer {key!r} must be an array of {dtype} or its bytes, not {type(given).__name__}")
    return items


def _generate(generator: Callable[[], Any], convert: Callable[[Any], NDArray[Any]]) -> NDArray[Any]:
    return convert(generator())


@awkward_keywords("allow_noncanonical_form", enable_virtualarray_caching=True, **HIGH_LEVEL)
def from_buffers(
    form: dict[str, Any] | str | SupportsJSON,
    length: int,
    container: Mapping[str, Any],
    buffer_key: str | Callable[..., str] = DEFAULT_KEY,
    *,
    backend: str | None = None,
    byteorder: str = "<",
    copy: bool | None = None,
) -> Array:
    """An array from an Awkward form (a dict, its JSON or Awkward's object) and its buffers.

    A buffer is a NumPy array, raw bytes in `byteorder`, or a callable that returns one of these. A callable runs when
    its buffer is first needed, on the thread that needs it, and is then released. If it raises, it can run again.
    Memory that can change is copied. With `copy=False` it is shared, and must not change afterwards.

    >>> numbers = {"class": "NumpyArray", "primitive": "int64", "form_key": "x"}
    >>> form = {"class": "ListOffsetArray", "offsets": "i64", "content": numbers, "form_key": "lists"}
    >>> sr.from_buffers(form, 2, {"lists-offsets": np.array([0, 2, 3]), "x-data": lambda: np.arange(3)}).to_list()
    [[0, 1], [2]]
    """
    if isinstance(form, dict | str):
        text = form if isinstance(form, str) else json.dumps(form)
    elif hasattr(form, "to_json"):
        text = form.to_json()
    else:
        raise TypeError(f"a form is a dict, its JSON or Awkward's object, not {type(form).__name__}")
    try:
        nodes = form if isinstance(form, dict) else json.loads(text)
    except (json.JSONDecodeError, RecursionError):
        nodes = None
    buffers: dict[str, Any] = {}
    for node, attribute, dtype in _buffers_named_in(nodes):
        names = {"form_key": node.get("form_key"), "attribute": attribute}
        key = buffer_key.format(**names) if isinstance(buffer_key, str) else buffer_key(**names, form=node)
        try:
            given = container[key]
        except KeyError:
            raise ValueError(f"buffer {json.dumps(key)} is missing") from None
        if library_of(given) == "awkward" and hasattr(given, "is_materialized"):
            given = given.materialize() if given.is_materialized else given.materialize
        convert = partial(_items, key=key, dtype=dtype, byteorder=byteorder, copy=copy)
        buffers[DEFAULT_KEY.format(**names)] = partial(_generate, given, convert) if callable(given) else convert(given)
    return _core.from_buffers(text, operator.index(length), buffers, findable(backend))


@awkward_keywords(form_key="node{id}", id_start=0, backend=None)
def to_buffers(
    array: ArrayLike,
    container: MutableMapping[str, Any] | None = None,
    buffer_key: str = DEFAULT_KEY,
    *,
    byteorder: str = "<",
) -> tuple[dict[str, Any], int, MutableMapping[str, Any]]:
    """The form as a dict, the length, and read-only NumPy buffers: one layout for each type and value.

    >>> form, length, buffers = sr.to_buffers([[7, 8], [9]])
    >>> form["class"], length, buffers["node0-offsets"].tolist()
    ('ListOffsetArray', 2, [0, 2, 3])
    """
    form, length, buffers = _core.to_buffers(array)
    container = {} if container is None else container
    for name, buffer in buffers.items():
        form_key, attribute = name.split("-")
        stored = buffer if byteorder == "<" else buffer.astype(buffer.dtype.newbyteorder(byteorder))  # type: ignore[arg-type]
        container[buffer_key.format(form_key=form_key, attribute=attribute)] = stored
    return json.loads(form), length, container


def from_awkward(array: "awkward.Array | awkward.Record", *, backend: str | None = None, copy: bool = False) -> Array:
    """An Awkward array, record or layout as ours: a record gives a Record.

    Its virtual buffers stay virtual, and the others are shared.

    >>> import awkward as ak
    >>> sr.num(sr.from_awkward(ak.Array([[1, 2], []]))).to_list()
    [2, 0]
    """
    import awkward as ak

    layout = ak.to_layout(array, allow_record=True, primitive_policy="error")
    attrs = dict(array.attrs) if isinstance(array, ak.Array | ak.Record) else None
    if isinstance(layout, ak.record.Record):
        return label(cast(Array, from_awkward(layout.array, backend=backend, copy=copy)[layout.at]), attrs, None)
    if layout.backend.name != "cpu":
        layout = ak.to_backend(layout, "cpu", highlevel=False)
    return label(from_buffers(*ak.to_buffers(layout), backend=backend, copy=copy), attrs, None)


def to_awkward(array: ArrayLike) -> "awkward.Array | awkward.Record":
    """The array or record as Awkward's, computed. It shares a host backend's memory.

    >>> sr.to_awkward(sr.Array([[1, 2], []]))
    <Array [[1, 2], []] type='2 * var * int64'>
    """
    import awkward as ak

    is_record = isinstance(array, Record)
    rows = ak.from_buffers(*to_buffers(_core.as_one_row(array) if is_record else array), attrs=attrs_of(array) or None)
    return rows[0] if is_record else rows
