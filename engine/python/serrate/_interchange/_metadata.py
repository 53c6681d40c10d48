"""What Arrow's metadata keeps, under Awkward's keys: attrs, and that a single Record was stored."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from serrate import _core
from serrate._behaviors._context import Behavior, label, lasting_attrs
from serrate._core import Array, Record

Metadata = Mapping[bytes, bytes]
ATTRS = "AWKWARD_ATTRS"
PANDAS_ATTRS = "PANDAS_ATTRS"
TABLE = "ak:parameters"
EXTENSION = "awkward"


def as_rows(array: Any) -> Any:
    return _core.as_one_row(array) if isinstance(array, Record) else array


def _dump(value: object) -> str:
    try:
        return json.dumps(value)
    except TypeError as error:
        raise TypeError(f'attrs are stored as JSON, unless their key starts with "@": {error}') from None


def table_metadata(array: object) -> list[tuple[str, str]]:
    entries = [(ATTRS, _dump(attrs))] if (attrs := lasting_attrs(array)) else []
    if isinstance(array, Record):
        entries.append((TABLE, _dump([{"record_is_scalar": True}])))
    return entries


def extension_metadata(array: object, has_nulls: bool) -> bytes | None:
    """The same for a bare Arrow array, which needs an extension type for it. None if there is nothing to keep."""
    attrs, is_record = lasting_attrs(array), isinstance(array, Record)
    if not attrs and not is_record:
        return None
    # Awkward's reader needs these keys.
    blank = dict.fromkeys(["node_type", "mask_parameters", "node_parameters", "record_is_tuple"])
    mask = "BitMaskedArray" if has_nulls else None
    return _dump({**blank, "mask_type": mask, "record_is_scalar": is_record, "attrs": attrs}).encode()


def _load(metadata: Metadata, key: str, kind: type) -> Any:
    """What another program has garbled counts as absent, so that the data can still be read."""
    try:
        value = json.loads(metadata[key.encode()]) if key.encode() in metadata else None
    except (ValueError, RecursionError):
        value = None
    return value if isinstance(value, kind) else kind()


def restore(
    array: Any, stored: Iterable[Metadata], attrs: Mapping[str, Any] | None, behavior: Behavior | None
) -> Array:
    """The Array or Record that was stored. Later metadata overrides earlier, and `attrs` overrides all."""
    merged: dict[str, Any] = {}
    is_record = False
    for metadata in stored:
        is_awkwards = metadata.get(b"ARROW:extension:name") == EXTENSION.encode()
        extension = _load(metadata, "ARROW:extension:metadata", dict) if is_awkwards else {}
        if isinstance(extension.get("attrs"), dict):
            merged |= extension["attrs"]
        merged |= _load(metadata, PANDAS_ATTRS, dict) | _load(metadata, ATTRS, dict)
        is_record = extension.get("record_is_scalar") or {"record_is_scalar": True} in _load(metadata, TABLE, list)
    result: Array = array[0] if is_record and len(array) == 1 else array
    return label(result, {**merged, **(attrs or {})}, behavior)
