"""Awkward's forms and buffers, and its arrays."""

import json
import operator
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serrate import _core
from serrate._backends import findable
from serrate._core import Array, Record
from serrate._foreign import contiguous, library_of
from serrate._keywords import HIGH_LEVEL, awkward_keywords

DEFAULT_KEY = "{form_key}-{attribute}"
INDEX_DTYPES = {"i8": "int8", "u8": "uint8", "i32": "int32", "u32": "uint32", "i64": "int64"}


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


def _items(given: Any, key: str, dtype: str, byteorder: str, copy: bool) -> NDArray[Any]:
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
    form: Any,
    length: int,
    container: Mapping[str, Any],
    buffer_key: str | Callable[..., str] = DEFAULT_KEY,
    *,
    backend: str | None = None,
    byteorder: str = "<",
    copy: bool = False,
) -> Array:
    """An array from an Awkward form (a dict, its JSON or Awkward's object) and its buffers.

    A buffer is a NumPy array, raw bytes in `byteorder`, or a callable that returns one of these. A callable runs when
    its buffer is first needed, on the thread that needs it, and is then released. If it raises, it can run again.
    Memory is shared, and must not change afterwards, unless `copy` is true.
    """
    text = form if isinstance(form, str) else json.dumps(form) if isinstance(form, dict) else None
    if text is None:
        if not hasattr(form, "to_json"):
            raise TypeError(f"a form is a dict, its JSON or Awkward's object, not {type(form).__name__}")
        text = form.to_json()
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


@awkward_keywords(form_key="node{id}", id_start=0, backend=None, byteorder="<")
def to_buffers(
    array: Any, container: MutableMapping[str, Any] | None = None, buffer_key: str = DEFAULT_KEY
) -> tuple[dict[str, Any], int, MutableMapping[str, Any]]:
    """The form as a dict, the length, and read-only NumPy buffers: one layout for each type and value."""
    form, length, buffers = _core.to_buffers(array)
    container = {} if container is None else container
    for name, buffer in buffers.items():
        form_key, attribute = name.split("-")
        container[buffer_key.format(form_key=form_key, attribute=attribute)] = buffer
    return json.loads(form), length, container


def from_awkward(array: Any, *, backend: str | None = None, copy: bool = False) -> Any:
    """An Awkward array, record or layout as ours. Its virtual buffers stay virtual, and the others are shared."""
    import awkward as ak

    layout = ak.to_layout(array, allow_record=True, primitive_policy="error")
    if isinstance(layout, ak.record.Record):
        return from_awkward(layout.array, backend=backend, copy=copy)[layout.at]
    if layout.backend.name != "cpu":
        layout = ak.to_backend(layout, "cpu", highlevel=False)
    return from_buffers(*ak.to_buffers(layout), backend=backend, copy=copy)


def to_awkward(array: Any) -> Any:
    """The array or record as Awkward's, computed. It shares a host backend's memory."""
    import awkward as ak

    if isinstance(array, Record):
        return to_awkward(_core.to_dense(array)[1])[0]
    return ak.from_buffers(*to_buffers(array))
