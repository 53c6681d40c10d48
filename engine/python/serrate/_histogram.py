"""A Histogram's views (NumPy arrays, the UHI plotting protocol, a picture for notebooks), and exact totals."""

import numbers
import operator
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from serrate import _core
from serrate._aliases import ArrayLike
from serrate._core import Histogram, Total
from serrate._methods import method

# The picture, in pixels.
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 560, 260, 64, 24, 12, 28


class Bins(np.ndarray[Any, np.dtype[Any]]):
    """A NumPy array that can also be called, because UHI wants methods with the names of our attributes."""

    _with_flows: Callable[[], NDArray[Any]]

    def __call__(self, flow: bool = False) -> NDArray[Any]:
        return self._with_flows() if flow else self._with_flows()[1:-1]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.view(np.ndarray).__reduce_ex__(protocol)


def _bins(items: NDArray[Any], with_flows: Callable[[], NDArray[Any]]) -> Bins:
    bins = items[1:-1].view(Bins)
    bins._with_flows = with_flows
    return bins


class Traits(NamedTuple):
    circular: bool = False
    discrete: bool = False
    underflow: bool = True
    overflow: bool = True


class Axis:
    """UHI's axis: a sequence of each bin's lower and upper edge."""

    traits = Traits()

    def __init__(self, edges: NDArray[np.float64]) -> None:
        self.edges = edges

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __getitem__(self, index: int) -> tuple[float, float]:
        return float(self.edges[:-1][index]), float(self.edges[1:][index])

    def __iter__(self) -> Iterator[tuple[float, float]]:
        return pairwise(self.edges.tolist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Axis) and np.array_equal(self.edges, other.edges)


@method("counts", Histogram, wrap=property)
def _counts(self: Histogram) -> Bins:
    """The count, or the sum of weights, in each bin. Called, it gives UHI's effective number of entries."""

    def entries() -> NDArray[Any]:
        sums, squares = self._sums(), self._squares()
        return np.divide(sums**2, squares, out=np.zeros_like(squares), where=squares != 0) if self.is_weighted else sums

    return _bins(self._sums(), entries)


@method("variances", Histogram, wrap=property)
def _variances(self: Histogram) -> Bins:
    """The sum of squared weights in each bin; without weights, the count."""
    return _bins(self._squares(), self._squares)


@method("values", Histogram)
def values(self: Histogram, flow: bool = False) -> NDArray[np.float64]:
    """The counts as floats; with `flow`, between the underflow and the overflow."""
    sums = self._sums().astype(np.float64)
    return sums if flow else sums[1:-1]


@method("underflow", Histogram, wrap=property)
def _underflow(self: Histogram) -> Any:
    """The count below the first edge."""
    return self._sums()[0]


@method("overflow", Histogram, wrap=property)
def _overflow(self: Histogram) -> Any:
    """The count above the last edge."""
    return self._sums()[-1]


@method("kind", Histogram, wrap=property)
def _kind(self: Histogram) -> str:
    """For UHI."""
    return "COUNT"


@method("axes", Histogram, wrap=property)
def _axes(self: Histogram) -> tuple[Axis]:
    """For UHI."""
    return (Axis(self.edges),)


@method("__radd__", Histogram, Total)
def _radd(self: Histogram | Total, other: object) -> Any:
    # Python's sum() starts from 0.
    return self if isinstance(other, int) and other == 0 else NotImplemented


@method("_to_boost_histogram_", Histogram)
def _to_boost_histogram(self: Histogram) -> Any:
    import boost_histogram as bh

    edges = self.edges
    is_regular = np.array_equal(edges, np.linspace(edges[0], edges[-1], len(edges)))
    axis = bh.axis.Regular(len(edges) - 1, edges[0], edges[-1]) if is_regular else bh.axis.Variable(edges.tolist())
    result = bh.Histogram(axis, storage=bh.storage.Weight() if self.is_weighted else bh.storage.Double())
    result[...] = np.stack([self._sums(), self._squares()], axis=-1) if self.is_weighted else self._sums()
    return result


@method("__repr__", Histogram)
def _repr(self: Histogram) -> str:
    edges = self.edges
    return f"<Histogram of {len(edges) - 1} bins from {edges[0]:g} to {edges[-1]:g}, sum {self.values().sum():g}>"


@method("_repr_svg_", Histogram)
def _repr_svg(self: Histogram) -> str:
    heights = np.nan_to_num(self.values(), nan=0, posinf=0, neginf=0)
    low, high = min(heights.min(), 0), max(heights.max(), 0)
    edges = self.edges
    with np.errstate(all="ignore"):
        fractions = (edges - edges[0]) / (edges[-1] - edges[0])
    x = LEFT + (WIDTH - LEFT - RIGHT) * (fractions if np.isfinite(fractions).all() else np.linspace(0, 1, len(edges)))
    # Bins that share a pixel are drawn as their highest.
    firsts = np.unique(x[:-1].round(), return_index=True)[1]
    heights, x = np.maximum.reduceat(heights, firsts), np.append(x[firsts], x[-1])
    floor, scale = HEIGHT - BOTTOM, (HEIGHT - BOTTOM - TOP) / (high - low or 1)
    steps = "".join(f"V{floor - (y - low) * scale:.1f}H{right:.1f}" for y, right in zip(heights, x[1:], strict=True))
    zero = f"{floor + low * scale:.1f}"
    labels = [
        (LEFT, floor + 18, "start", f"{edges[0]:.6g}"),
        (WIDTH - RIGHT, floor + 18, "end", f"{edges[-1]:.6g}"),
        (WIDTH // 2, floor + 18, "middle", f"underflow {self.underflow:g}, overflow {self.overflow:g}"),
        (LEFT - 6, TOP + 8, "end", f"{high:.4g}"),
        (LEFT - 6, floor, "end", f"{low:.4g}"),
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" font-family="sans-serif" '
        f'font-size="12"><rect width="100%" height="100%" fill="white"/>'
        f'<path d="M{LEFT} {zero}{steps}V{zero}" fill="#c6dbef" stroke="#2171b5"/>'
        f'<path d="M{LEFT} {TOP}V{floor}H{WIDTH - RIGHT}" fill="none" stroke="black"/>'
        + "".join(f'<text x="{at}" y="{y}" text-anchor="{anchor}">{text}</text>' for at, y, anchor, text in labels)
        + "</svg>"
    )


def total(array: ArrayLike) -> Total:
    """The exact sum of all the numbers, for cutflows and sums of weights. Missing values are skipped.

    Totals add with `+` and `sum`, to the same bits however the data was split, and `float` rounds one. So do `*`, `/`
    and comparisons with numbers. Like a histogram, it is computed when it is first read or materialized.

    >>> float(sr.total([[1e20, 1.5], []]) + sr.total([-1e20, None]))
    1.5
    """
    return _core.total(array)


def _on_rounded(operation: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[[Total, Any], Any]:
    def apply(self: Total, other: Any) -> Any:
        other = float(other) if isinstance(other, Total) else other
        return operation(other, float(self)) if reflected else operation(float(self), other)

    return apply


for _name in ("mul", "truediv"):
    method(f"__r{_name}__", Total)(_on_rounded(getattr(operator, _name), reflected=True))
for _name in ("mul", "truediv", "lt", "le", "gt", "ge"):
    method(f"__{_name}__", Total)(_on_rounded(getattr(operator, _name)))
_are_equal = Total.__eq__


@method("__eq__", Total)
def _total_equals(self: Total, other: object) -> Any:
    return float(self) == other if isinstance(other, numbers.Real) else _are_equal(self, other)


@method("__bool__", Total)
def _total_is_not_zero(self: Total) -> bool:
    return float(self) != 0


@method("__array__", Total)
def _total_as_array(self: Total, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
    return np.array(float(self), dtype)


@method("__format__", Total)
def _format_total(self: Total, spec: str) -> str:
    return format(float(self), spec) if spec else str(self)


@method("__repr__", Total)
def _repr_total(self: Total) -> str:
    return f"<Total {float(self)!r}>"
