"""Arrays as pandas DataFrames, with a level of the index for each level of lists."""

import functools
import importlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from serrate import _core
from serrate._aliases import ArrayLike
from serrate._core import Array, Record, operations
from serrate._interchange._numpy import to_numpy
from serrate.types import ListType, NumpyType, OptionType, RecordType, RegularType, Type, UnionType, UnknownType

if TYPE_CHECKING:
    from pandas import DataFrame  # type: ignore[import-untyped, import-not-found, unused-ignore]

# For each level of lists, the position of every row there. It is empty outside all lists.
_Levels = list[NDArray[np.int64]]
_Path = tuple[str, ...]
_Join = Literal["inner", "outer", "left", "right"]

# A float64 holds every integer up to this one.
_MOST_EXACT = 2**53


def _level_name(depth: int) -> str:
    return "sub" * depth + "entry"


@overload
def to_dataframe(
    array: ArrayLike, *, how: _Join = "inner", levelname: Callable[[int], str] = ..., anonymous: str = "values"
) -> "DataFrame": ...
@overload
def to_dataframe(
    array: ArrayLike, *, how: None, levelname: Callable[[int], str] = ..., anonymous: str = "values"
) -> "list[DataFrame]": ...
def to_dataframe(
    array: ArrayLike,
    *,
    how: _Join | None = "inner",
    levelname: Callable[[int], str] = _level_name,
    anonymous: str = "values",
) -> "DataFrame | list[DataFrame]":
    """A pandas DataFrame with a column for each field, and a level of the index for each level of lists.

    Fields whose lists differ are joined as `how` says, and `how=None` gives a list of the tables that would be joined.
    A column that is in no record is named by `anonymous`.

    >>> sr.to_dataframe([[1.5, 2.5], [], [3.5]])["values"].to_dict()
    {(0, 0): 1.5, (0, 1): 2.5, (2, 0): 3.5}
    """
    pandas = importlib.import_module("pandas")
    is_record = isinstance(array, Record)
    rows = _core.as_one_row(array) if is_record else Array(array)
    groups: list[tuple[_Levels, dict[_Path, Any]]] = []
    for path, levels, items in _leaves(rows, (), [], anonymous):
        levels = levels[1:] if is_record else levels
        if not groups or len(groups[-1][0]) != len(levels) or not all(map(np.array_equal, groups[-1][0], levels)):
            groups.append((levels, {}))
        groups[-1][1][path or (anonymous,)] = _values(pandas, items, may_gain_gaps=how not in ("inner", None))

    tables = []
    for levels, columns in groups:
        table = pandas.DataFrame(dict(enumerate(columns.values())))
        names = [levelname(depth) for depth in range(len(levels))]
        table.index = pandas.MultiIndex.from_arrays(levels, names=names) if levels else table.index.rename(levelname(0))
        # Tables that are joined need labels of one depth.
        depth = max(len(path) for _, others in groups if how or others is columns for path in others)
        labels = pandas.MultiIndex.from_tuples([path + ("",) * (depth - len(path)) for path in columns])
        table.columns = labels if depth > 1 else labels.get_level_values(0)
        tables.append(table)
    if how is None:
        return tables
    if not tables:
        return pandas.DataFrame(index=pandas.RangeIndex(len(rows), name=levelname(0)))
    return functools.reduce(functools.partial(_join, pandas, how), tables)


def _present(kind: Type) -> Type:
    return kind.content if isinstance(kind, OptionType) else kind


def _is_dimension(kind: Type) -> bool:
    return isinstance(kind, ListType | RegularType) and kind.parameter("__array__") not in ("string", "bytestring")


def _leaves(array: Array, path: _Path, levels: _Levels, anonymous: str) -> Iterator[tuple[_Path, _Levels, Array]]:
    """Each column's fields from the outside in, its rows and its items."""
    kind = _present(array.type.content)
    branches = [_present(branch) for branch in kind.contents] if isinstance(kind, UnionType) else [kind]
    if all(map(_is_dimension, branches)):
        counts = to_numpy(operations["fill_none"](operations["num"](array, axis=1), 0))
        outer = [np.repeat(level, counts) for level in levels or [np.arange(len(array))]]
        ranks = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        yield from _leaves(operations["flatten"](array), path, [*outer, ranks], anonymous)
    elif isinstance(kind, RecordType):
        for name in array.fields:
            yield from _leaves(array[name], (*path, name), levels, anonymous)
    elif any(isinstance(branch, RecordType) for branch in branches):
        records = [item if item is None else _fields(item, anonymous) for item in array]
        yield from _leaves(Array(records), path, levels, anonymous)
    else:
        yield path, levels, array


def _fields(item: object, anonymous: str) -> dict[str, Any]:
    return {name: item[name] for name in item.fields} if isinstance(item, Record) else {anonymous: item}


def _values(pandas: Any, items: Array, may_gain_gaps: bool) -> Any:
    kind = _present(items.type.content)
    if isinstance(kind, UnknownType):
        return np.full(len(items), np.nan)
    if not isinstance(kind, NumpyType):
        # Awkward writes a missing string as "nan".
        spellings = {} if kind.startswith("decimal") else {"string": "nan", "bytestring": b"nan"}
        text = spellings.get(kind.parameter("__array__"))
        return pandas.Series(
            [text if item is None else item for item in items.to_list()], dtype=str if text == "nan" else object
        )
    values = to_numpy(items)
    if values.dtype.kind in "mM":
        unit = np.datetime_data(values.dtype)[0]
        if unit in ("ps", "fs", "as") or (unit in ("Y", "M") and values.dtype.kind == "m"):
            raise ValueError(f"pandas cannot hold {values.dtype}; choose another dtype with values_astype")
    gaps = np.ma.getmaskarray(values)
    data = np.ma.getdata(values)
    # pandas makes room for NaN by converting integers to floats, which would round large ones.
    is_at_risk = data.dtype.kind in "iu" and (may_gain_gaps or gaps.any())
    if is_at_risk and (((data > _MOST_EXACT) | (data < -_MOST_EXACT)) & ~gaps).any():
        return pandas.arrays.IntegerArray(data, gaps, copy=True)
    return pandas.Series(values if gaps.any() else data, copy=True)


def _join(pandas: Any, how: _Join, left: "DataFrame", right: "DataFrame") -> "DataFrame":
    """Joins on the levels that both have. A row that the deeper table lacks is at position 0 of its further levels."""
    shared = min(left.index.nlevels, right.index.nlevels)
    names = max(left.index.names, right.index.names, key=len)
    keys = []
    for side, table in (("left", left), ("right", right)):
        levels = {depth: table.index.get_level_values(depth) for depth in range(table.index.nlevels)}
        keys.append(pandas.DataFrame(levels).assign(**{side: np.arange(len(table))}))
    pairs = keys[0].merge(keys[1], how=how, on=list(range(shared)))
    parts = [
        table.reset_index(drop=True).reindex(pairs[side].fillna(-1).astype(np.int64)).reset_index(drop=True)
        for side, table in (("left", left), ("right", right))
    ]
    joined = pandas.concat(parts, axis=1)
    positions = [pairs[depth].fillna(0).to_numpy(np.int64) for depth in range(len(names))]
    joined.index = pandas.MultiIndex.from_arrays(positions, names=names)
    return joined
