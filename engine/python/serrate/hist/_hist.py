"""The class Hist, and the chain of calls that `Hist.new` begins."""

import math
import numbers
import operator
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from serrate._aliases import ArrayLike
from serrate._core import Array
from serrate.hist import _axes
from serrate.hist._axes import Axes, Axis, Category, import_hist, own_axis
from serrate.hist._filling import in_order, plan_fill
from serrate.hist._flattening import unpack
from serrate.hist._sums import Categories, Limbs, Sums
from serrate.hist.storage import Double, Int64, MultiCell, Weight

Storage = Double | Int64 | MultiCell | Weight

# What only reads a histogram, and is left to hist.
_BORROWED = {
    "T",
    "density",
    "empty",
    "integrate",
    "profile",
    "show",
    "size",
    "sort",
    "stack",
    "storage_type",
    "to_numpy",
}
_BORROWED |= {"plot", "plot1d", "plot2d", "plot2d_full", "plot_pie", "plot_pull", "plot_ratio"}
_ALL = slice(None)
_TO_HIST = "to_hist() gives a hist.Hist, whose bins can be changed"


@dataclass(frozen=True)
class WeightedSum:
    value: float
    variance: float

    def __add__(self, other: "WeightedSum") -> "WeightedSum":
        if not isinstance(other, WeightedSum):
            return NotImplemented
        return WeightedSum(self.value + other.value, self.variance + other.variance)


def _own_storage(given: Any) -> Storage:
    """From one of ours, one of hist's, or the name of one."""
    name = given.title() if isinstance(given, str) else getattr(given, "__name__", type(given).__name__)
    if name == "MultiCell":
        return MultiCell(given.nelem)
    for kind in (Double, Int64, Weight):
        if name == kind.__name__:
            return kind()
    raise TypeError(f"the storage must be Double, Int64, Weight or MultiCell, not {given!r}")


def is_fillable(item: object) -> bool:
    """Whether it is a Hist of ours, or a histogram of hist or boost-histogram."""
    boost = sys.modules.get("boost_histogram")
    return isinstance(item, Hist) or (boost is not None and isinstance(item, boost.Histogram))


class New:
    """Each call adds an axis, and one that names a storage gives the histogram."""

    def __init__(self, *axes: Axis) -> None:
        self._axes = axes

    def Regular(self, bins: int, start: float, stop: float, **options: Any) -> "New":
        return New(*self._axes, _axes.Regular(bins, start, stop, **options))

    def Variable(self, edges: Iterable[float], **options: Any) -> "New":
        return New(*self._axes, _axes.Variable(edges, **options))

    def Integer(self, start: int, stop: int, **options: Any) -> "New":
        return New(*self._axes, _axes.Integer(start, stop, **options))

    def Boolean(self, name: str = "", label: str = "", metadata: Any = None) -> "New":
        return New(*self._axes, _axes.Boolean(name=name, label=label, metadata=metadata))

    def IntCategory(self, categories: Iterable[int], **options: Any) -> "New":
        return New(*self._axes, _axes.IntCategory(categories, **options))

    def StrCategory(self, categories: Iterable[str], **options: Any) -> "New":
        return New(*self._axes, _axes.StrCategory(categories, **options))

    Reg, Var, Int, Bool, IntCat, StrCat = Regular, Variable, Integer, Boolean, IntCategory, StrCategory

    def Double(self, **options: Any) -> "Hist":
        return Hist(*self._axes, storage=Double(), **options)

    def Int64(self, **options: Any) -> "Hist":
        return Hist(*self._axes, storage=Int64(), **options)

    def Weight(self, **options: Any) -> "Hist":
        return Hist(*self._axes, storage=Weight(), **options)

    def MultiCell(self, nelem: int, **options: Any) -> "Hist":
        return Hist(*self._axes, storage=MultiCell(nelem), **options)

    def __getattr__(self, name: str) -> Any:
        advice = "; give the edges to Var, as in Var(np.geomspace(1, 1000, 31))"
        raise AttributeError(f"Hist.new has no {name}{advice if name in ('Log', 'Sqrt', 'Pow', 'Func') else ''}")


class Hist:
    """A histogram of any number of axes, with the constructor and the binning of hist.Hist.

    Fills wait until it is read or materialized. Its sums are exact, so they have the same bits on every backend and
    however the data is split. The axes and the storage may be those of serrate.hist or of hist.

    >>> h = sr.hist.Hist(sr.hist.axis.Regular(2, 0, 100, name="pt"), storage="weight")
    >>> (2 * h.fill([20, 70, 100], weight=[1, 2, 3])).sum(flow=True)
    WeightedSum(value=12.0, variance=56.0)
    """

    __module__ = "serrate.hist"
    new: ClassVar[New] = New()
    kind: ClassVar[str] = "COUNT"
    # So that NumPy's numbers leave `*` to us, and nothing iterates by subscripts.
    __array_ufunc__ = None
    __iter__ = None

    def __init__(
        self, *axes: Any, storage: Any = None, metadata: Any = None, label: str | None = None, name: str | None = None
    ) -> None:
        if storage is None and axes and not hasattr(axes[-1], "traits") and not isinstance(axes[-1], tuple):
            axes, storage = axes[:-1], axes[-1]
        self.axes = Axes(map(own_axis, axes))
        self.storage = Double() if storage is None else _own_storage(storage)
        self.metadata, self.label, self.name = metadata, label, name
        for taken in filter(None, self.axes.name):
            if taken == "weight" or self.axes.name.count(taken) > 1:
                raise ValueError(f"each axis needs a name of its own, other than 'weight'; rename {taken!r}")
        self._sums = Sums()
        self._fills = 0
        self._is_weighted = False

    def fill(self, /, *values: ArrayLike, weight: ArrayLike | None = None, **named: ArrayLike) -> Self:
        """Adds entries, given a value or an array for each axis, by position or by name. Returns the histogram.

        The values and the weight broadcast from the left, so an event's weight applies to each of its jets. An entry
        with a missing value or weight is skipped. With MultiCell storage, each weight is a list.

        >>> sr.hist.Hist.new.Int(0, 3).Double().fill([[0, 2], None, [2, None]], weight=[1, 5, 10]).values().tolist()
        [1.0, 0.0, 11.0]
        """
        if weight is not None and self.storage == Int64():
            raise TypeError("Int64 storage holds counts and takes no weights; use Weight or Double")
        fill = plan_fill(self.axes, in_order(self.axes, values, named), weight, self._cells)
        self._sums += Sums(waiting=(fill,))
        self._fills += 1
        self._is_weighted |= weight is not None
        for axis, categories in zip(self._sparse, fill.categories, strict=True):
            if axis.traits.growth:
                for category in categories:
                    axis._births.setdefault(category, self._fills)
        return self

    def fill_flattened(self, /, *values: ArrayLike, weight: ArrayLike | None = None, **named: ArrayLike) -> Self:
        """hist's name for a fill with ragged input. One array of records gives the values of the axes by name."""
        if len(values) == 1 and not named and isinstance(values[0], Array) and (fields := unpack(values[0])):
            values, named = (), {name: field for name, field in fields.items() if name in self.axes.name}
        return self.fill(*values, weight=weight, **named)

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    def values(self, flow: bool = False) -> NDArray[Any]:
        """The count or the sum of weights in each bin, as a new NumPy array. `flow` adds the axes' flow bins."""
        return self._rounded(flow, squares=False)

    def variances(self, flow: bool = False) -> NDArray[Any] | None:
        """The sums of squared weights. As in hist, None if there were weights or factors and no Weight storage."""
        if self.storage == Weight():
            return self._rounded(flow, squares=True)
        return None if self._is_weighted or self._cells else self.values(flow)

    counts = values

    def view(self, flow: bool = False) -> Any:
        """The view of `to_hist()`. It is read-only, since a change would not reach this histogram."""
        view = self.to_hist().view(flow)
        view.flags.writeable = False
        return view

    def reset(self) -> Self:
        """Empties the bins. Categories stay."""
        self._sums, self._is_weighted = Sums(), False
        return self

    def sum(self, flow: bool = False) -> Any:
        """The exact sum of the bins, rounded once. With Weight storage it has a `value` and a `variance`."""
        return self._reduced([], {} if flow else {k: slice(0, len(axis)) for k, axis in enumerate(self.axes)})

    def project(self, *axes: int | str) -> Any:
        """The histogram of these axes alone. The others are summed, with their flows."""
        kept = [self.axes._position(axis) for axis in axes]
        if len(set(kept)) < len(kept):
            raise ValueError(f"project: an axis is given twice in {axes}")
        return self._reduced(kept, {})

    def __getitem__(self, key: Any) -> Any:
        """Takes `:`, `sum`, a bin's number or a category's name for each axis, or a dict of those by axis.

        hist does any other subscript, such as a range or a rebinning, and the result is then a hist.Hist.
        """
        items = self._subscripts(key)
        kept, ranges = [], {}
        for position, (axis, item) in enumerate(zip(self.axes, items, strict=True)):
            if isinstance(item, str) and isinstance(axis, Category):
                item = axis.index(item)
            if isinstance(item, int | np.integer):
                if not -len(axis) <= item < len(axis):
                    raise IndexError(f"no bin {item} among the {len(axis)} of the axis {axis.name or position!r}")
                first = int(item) % len(axis)
                ranges[position] = slice(first, first + 1)
            elif isinstance(item, slice) and item == _ALL:
                kept.append(position)
            elif item is not sum and not (isinstance(item, slice) and item == slice(None, None, sum)):
                return self.to_hist()[key]
        return self._reduced(kept, ranges)

    def __setitem__(self, key: Any, value: object) -> None:
        raise TypeError(f"the bins of serrate's Hist cannot be assigned to; {_TO_HIST}")

    def to_hist(self) -> Any:
        """A hist.Hist with the same axes and the rounded sums, to plot, fit or write to a file."""
        hist = import_hist()
        axes = [axis._to_hist() for axis in self.axes]
        storage = getattr(hist.storage, type(self.storage).__name__)(*vars(self.storage).values())
        result = hist.Hist(*axes, storage=storage, metadata=self.metadata, label=self.label, name=self.name)
        view = result.view(flow=True)
        if self.storage == Weight():
            view["value"], view["variance"] = self.values(flow=True), self.variances(flow=True)
        else:
            view[...] = self.values(flow=True)
        # Scaling tells hist that the variances are unknown.
        return result * 1 if self._is_weighted and self.storage == Double() else result

    def _to_boost_histogram_(self) -> Any:
        return self.to_hist()

    def __getattr__(self, name: str) -> Any:
        if name in _BORROWED:
            return getattr(self.to_hist(), name)
        raise AttributeError(f"serrate's Hist has no attribute {name!r}; {_TO_HIST}")

    def copy(self) -> Self:
        result = object.__new__(type(self))
        vars(result).update(vars(self), axes=Axes(axis._copy() for axis in self.axes))
        return result

    __copy__ = copy

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, Hist):
            return self._by_hist(operator.add, other)
        return self._joined(other, later_by=self._fills + 1)

    def __radd__(self, other: int) -> Self:
        # Python's sum() starts from 0.
        return self.copy() if isinstance(other, int) and other == 0 else NotImplemented

    def __sub__(self, other: Any) -> Any:
        return self + other._scaled(-1.0) if isinstance(other, Hist) else self._by_hist(operator.sub, other)

    def __mul__(self, factor: Any) -> Any:
        if not isinstance(factor, numbers.Real):
            return self._by_hist(operator.mul, factor)
        if not math.isfinite(factor):
            raise ValueError(f"a histogram cannot be scaled by {factor}")
        result = self._scaled(float(factor))
        result.storage = Double() if self.storage == Int64() else self.storage
        return result

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> Any:
        if not isinstance(divisor, numbers.Real):
            return self._by_hist(operator.truediv, divisor)
        return self * (1 / float(divisor))

    # In place, as in `for h in histograms: h *= factor`.

    def __iadd__(self, other: Any) -> Self:
        return self._become(self + other)

    def __isub__(self, other: Any) -> Self:
        return self._become(self - other)

    def __imul__(self, factor: Any) -> Self:
        return self._become(self * factor)

    def __itruediv__(self, divisor: Any) -> Self:
        return self._become(self / divisor)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Hist):
            return NotImplemented
        return (self.axes, self.storage) == (other.axes, other.storage) and all(
            np.array_equal(self._rounded(True, squares), other._rounded(True, squares), equal_nan=True)
            for squares in {False, self.storage == Weight()}
        )

    def __repr__(self) -> str:
        return f"Hist({', '.join([*map(repr, self.axes), f'storage={self.storage}'])})  # Sum: {self.sum()}"

    def __getstate__(self) -> dict[str, Any]:
        self._settle()
        return vars(self)

    @property
    def _cells(self) -> int:
        return self.storage.nelem if isinstance(self.storage, MultiCell) else 0

    @property
    def _sparse(self) -> list[Category]:
        return [axis for axis in self.axes if isinstance(axis, Category)]

    def _positions(self) -> tuple[list[int], list[int]]:
        """Those of the category axes, and those of the others."""
        sparse = [k for k, axis in enumerate(self.axes) if isinstance(axis, Category)]
        return sparse, [k for k in range(self.ndim) if k not in sparse]

    def _scaled(self, factor: float) -> Self:
        result = self.copy()
        result._sums, result._is_weighted = self._sums.scaled(factor), True
        return result

    def _by_hist(self, operation: Callable[[Any, Any], Any], other: object) -> Any:
        """Bin by bin, with another histogram or an array of their shape."""
        if not (isinstance(other, np.ndarray) or is_fillable(other)):
            return NotImplemented
        return operation(self.to_hist(), other.to_hist() if isinstance(other, Hist) else other)

    def _become(self, result: object) -> Self:
        if not isinstance(result, Hist):
            raise TypeError(f"only numbers and its own kind change serrate's Hist in place; {_TO_HIST}")
        vars(self).update(vars(result))
        return self

    def _settle(self) -> Sums:
        self._sums = self._sums.settled()
        return self._sums

    def _joined(self, other: "Hist", later_by: int) -> Self:
        """The sum, in which the other's fills count as so much later. That decides the order of grown categories.

        With 0 the two are parts of one run, and the categories come as if each fill had seen the rows of both.
        """
        if (self.ndim, self.storage) != (other.ndim, other.storage):
            shapes = (f"{each.ndim} axes and {each.storage}" for each in (self, other))
            raise ValueError(f"cannot add histograms of {', and of '.join(shapes)}")
        result = self.copy()
        for ours, theirs in zip(result.axes, other.axes, strict=True):
            can_merge = (type(ours), ours.traits, ours.name) == (type(theirs), theirs.traits, theirs.name)
            if isinstance(ours, Category) and isinstance(theirs, Category) and ours.traits.growth and can_merge:
                births = [*ours._births.items(), *((key, n + later_by) for key, n in theirs._births.items())]
                ours._births = {}
                for category, birth in sorted(births, key=lambda entry: entry[1]):
                    ours._births.setdefault(category, birth)
            elif ours != theirs:
                raise ValueError(f"cannot add histograms whose axes differ: {ours} and {theirs}")
        result._sums = self._sums + other._sums
        result._fills = max(self._fills, other._fills + later_by)
        result._is_weighted |= other._is_weighted
        return result

    def _subscripts(self, key: Any) -> list[Any]:
        """One for each axis."""
        if isinstance(key, Mapping):
            named = {self.axes._position(axis): item for axis, item in key.items()}
            return [named.get(position, _ALL) for position in range(self.ndim)]
        items = list(key) if isinstance(key, tuple) else [key]
        for position, item in enumerate(items):
            if item is ...:
                items[position : position + 1] = [_ALL] * (self.ndim - len(items) + 1)
                break
        if len(items) != self.ndim:
            raise IndexError(f"the histogram has {self.ndim} axes, not {len(items)}; ... stands for any others")
        return items

    def _reduced(self, kept: list[int], ranges: dict[int, slice]) -> Any:
        """Keeps these axes in this order. Each other one is summed: over its range of bins, or whole with its flows."""
        sparse, dense = self._positions()
        allowed = {sparse.index(k): set(self.axes[k]._bins()[bins]) for k, bins in ranges.items() if k in sparse}
        extents = [self.axes[k].extent for k in dense]
        window = [_ALL] * len(dense)
        for k in set(ranges) - set(sparse):
            shift = self.axes[k].traits.underflow
            window[dense.index(k)] = slice(ranges[k].start + shift, ranges[k].stop + shift)
        summed = [dense.index(k) for k in dense if k not in kept]
        order = [*summed, *(dense.index(k) for k in kept if k in dense), len(dense), len(dense) + 1]

        def rename(chosen: Categories) -> Categories | None:
            is_wanted = all(chosen[k] in categories for k, categories in allowed.items())
            return tuple(chosen[sparse.index(k)] for k in kept if k in sparse) if is_wanted else None

        def reshape(limbs: Limbs) -> Limbs:
            bins = limbs.reshape(*extents, self._cells or 1, -1)[tuple(window)].transpose(order)
            total: Limbs = bins.sum(axis=tuple(range(len(summed))))
            return total.reshape(-1, limbs.shape[1])

        sums = self._settle().regrouped(rename, reshape)
        result = self.copy()
        result.axes, result._sums = Axes(result.axes[k] for k in kept), sums
        if kept:
            return result
        value = result.values().tolist()
        return WeightedSum(value, result._rounded(False, squares=True).item()) if self.storage == Weight() else value

    def _rounded(self, flow: bool, squares: bool) -> NDArray[Any]:
        sparse, dense = self._positions()
        places = [{category: k for k, category in enumerate(axis._slots())} for axis in self._sparse]
        extents = [axis.extent for axis in self.axes]
        numbers = np.zeros([self._cells or 1, *extents], np.int64 if self.storage == Int64() else np.float64)
        by_slice = numbers.transpose([*(k + 1 for k in (*sparse, *dense)), 0])
        with np.errstate(all="ignore"):
            for chosen, term in self._settle().rounded(squares):
                target = by_slice[tuple(place[category] for place, category in zip(places, chosen, strict=True))]
                target += term.reshape(target.shape).astype(target.dtype)
        if not flow:
            numbers = numbers[
                :, *(slice(axis.traits.underflow, axis.traits.underflow + len(axis)) for axis in self.axes)
            ]
        return numbers if self._cells else numbers[0, ...]
