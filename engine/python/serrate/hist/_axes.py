"""The kinds of axis. The engine checks their arguments and finds each value's bin."""

import copy
import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from serrate._core import HistAxis, not_among

_ADVICE = {
    "growth": "only category axes grow; give a range that holds the values",
    "circular": "wrap the values before filling, as in phi % (2 * sr.pi)",
    "transform": "give the edges to a Variable axis, as in Variable(np.geomspace(1, 1000, 31))",
}


def import_hist() -> Any:
    try:
        import hist
    except ImportError as error:
        raise ImportError("this needs the package hist: pip install 'serrate[hist]'") from error
    return hist


class Traits(NamedTuple):
    underflow: bool
    overflow: bool
    growth: bool = False
    continuous: bool = False
    circular: bool = False

    @property
    def discrete(self) -> bool:
        return not self.continuous


class Axis:
    """A sequence of bins, as UHI describes it."""

    _is_continuous: ClassVar[bool] = False

    def __init__(
        self,
        *,
        name: str = "",
        label: str = "",
        metadata: Any = None,
        flow: bool = True,
        underflow: bool | None = None,
        overflow: bool | None = None,
        **unsupported: object,
    ) -> None:
        for option, given in unsupported.items():
            if option not in _ADVICE:
                raise TypeError(f"{type(self).__name__} has no argument {option!r}")
            if given:
                raise ValueError(f"{type(self).__name__} does not support {option}: {_ADVICE[option]}")
        self.name, self.label, self.metadata = name, label or name, metadata
        below, above = (bool(flow if given is None else given) for given in (underflow, overflow))
        self.traits = Traits(below, above, continuous=self._is_continuous)
        self._native()

    def _native(self) -> HistAxis:
        raise NotImplementedError

    def _arguments(self) -> tuple[Any, ...]:
        """Those that the constructor takes by position."""
        raise NotImplementedError

    def _bins(self) -> Sequence[Any]:
        return list(pairwise(self.edges.tolist()))

    def _options(self) -> dict[str, Any]:
        """The keywords that are not at their defaults."""
        options: dict[str, Any] = {flow: False for flow in self._flows() if not getattr(self.traits, flow)}
        options |= {"growth": self.traits.growth, "name": self.name, "label": self.label != self.name and self.label}
        return {key: given for key, given in options.items() if given or key in self._flows()}

    def _flows(self) -> tuple[str, ...]:
        return ("underflow", "overflow")

    def _copy(self) -> Self:
        return copy.copy(self)

    def _to_hist(self) -> Any:
        kind = getattr(import_hist().axis, type(self).__name__)
        return kind(*self._arguments(), **self._options(), metadata=self.metadata)

    def __getattr__(self, name: str) -> Any:
        if name in ("bin", "index", "value"):
            return getattr(self._to_hist(), name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    @property
    def edges(self) -> NDArray[np.float64]:
        return np.arange(len(self) + 1.0)

    @property
    def centers(self) -> NDArray[np.float64]:
        return (self.edges[:-1] + self.edges[1:]) / 2

    @property
    def widths(self) -> NDArray[np.float64]:
        return np.diff(self.edges)

    @property
    def size(self) -> int:
        return len(self)

    @property
    def extent(self) -> int:
        """The number of bins, with the flows."""
        return len(self) + self.traits.underflow + self.traits.overflow

    def __len__(self) -> int:
        return len(self._bins())

    def __getitem__(self, index: int) -> Any:
        return self._bins()[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._bins())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return (self._arguments(), self.traits, self.name) == (other._arguments(), other.traits, other.name)

    def __repr__(self) -> str:
        options = (f"{key}={given!r}" for key, given in self._options().items())
        return f"{type(self).__name__}({', '.join([*map(repr, self._arguments()), *options])})"


class Regular(Axis):
    """Equal bins. NaN is overflow. So is `stop`, unless there is no overflow: then it is in the last bin.

    >>> list(sr.hist.axis.Regular(2, 0, 100, name="pt", underflow=False))
    [(0.0, 50.0), (50.0, 100.0)]
    """

    _is_continuous = True

    def __init__(self, bins: int, start: float, stop: float, **options: Any) -> None:
        self._size, self._start, self._stop = operator.index(bins), float(start), float(stop)
        super().__init__(**options)

    def _native(self) -> HistAxis:
        return HistAxis.regular(self._size, self._start, self._stop, self.traits.underflow, self.traits.overflow)

    def _arguments(self) -> tuple[Any, ...]:
        return self._size, self._start, self._stop

    def __len__(self) -> int:
        return self._size

    @property
    def edges(self) -> NDArray[np.float64]:
        # Rounded as hist rounds them.
        fractions: NDArray[np.float64] = np.arange(self._size + 1.0) / self._size
        return (1 - fractions) * self._start + fractions * (self._start + (self._stop - self._start))


class Variable(Axis):
    """Bins between increasing edges, with the rule of Regular for NaN and for the last edge.

    >>> sr.hist.axis.Variable([0, 10, 100]).widths.tolist()
    [10.0, 90.0]
    """

    _is_continuous = True

    def __init__(self, edges: Iterable[float], **options: Any) -> None:
        self._edges = [float(edge) for edge in edges]
        super().__init__(**options)

    def _native(self) -> HistAxis:
        return HistAxis.variable(self._edges, self.traits.underflow, self.traits.overflow)

    def _arguments(self) -> tuple[Any, ...]:
        return (self._edges,)

    def __len__(self) -> int:
        return len(self._edges) - 1

    @property
    def edges(self) -> NDArray[np.float64]:
        return np.array(self._edges)


class Integer(Axis):
    """A bin for each integer in range(start, stop).

    >>> list(sr.hist.axis.Integer(2, 5))
    [2, 3, 4]
    """

    def __init__(self, start: int, stop: int, **options: Any) -> None:
        self._start, self._stop = operator.index(start), operator.index(stop)
        super().__init__(**options)

    def _native(self) -> HistAxis:
        return HistAxis.integer(self._start, self._stop, self.traits.underflow, self.traits.overflow)

    def _arguments(self) -> tuple[Any, ...]:
        return self._start, self._stop

    def _bins(self) -> Sequence[Any]:
        return range(self._start, self._stop)

    @property
    def edges(self) -> NDArray[np.float64]:
        return super().edges + self._start


class Boolean(Axis):
    """Two bins: for False or zero, and for the rest.

    >>> list(sr.hist.axis.Boolean(name="passed"))
    [False, True]
    """

    def __init__(self, *, name: str = "", label: str = "", metadata: Any = None) -> None:
        super().__init__(name=name, label=label, metadata=metadata, flow=False)

    def _native(self) -> HistAxis:
        return HistAxis.boolean()

    def _arguments(self) -> tuple[Any, ...]:
        return ()

    def _bins(self) -> Sequence[Any]:
        return (False, True)

    def _flows(self) -> tuple[str, ...]:
        return ()


class Category(Axis):
    _kinds: ClassVar[tuple[type[Any], ...]]

    def __init__(self, categories: Iterable[Any], *, growth: bool = False, **options: Any) -> None:
        given = [self._checked(category) for category in categories]
        # For each category, in order, the number of the fill that brought it.
        self._births = dict.fromkeys(given, 0)
        if len(self._births) < len(given):
            raise ValueError(f"the category {Counter(given).most_common(1)[0][0]!r} is given more than once")
        super().__init__(**options)
        self.traits = Traits(underflow=False, overflow=self.traits.overflow and not growth, growth=bool(growth))

    def _checked(self, category: object) -> Any:
        if not isinstance(category, self._kinds):
            raise TypeError(f"{type(self).__name__} takes {self._kinds[0].__name__} categories, not {category!r}")
        return self._kinds[0](category)

    def _native(self) -> HistAxis:
        return HistAxis.category(list(self._births), self.traits.overflow)

    def _arguments(self) -> tuple[Any, ...]:
        return (list(self._births),)

    def _bins(self) -> Sequence[Any]:
        return list(self._births)

    def _flows(self) -> tuple[str, ...]:
        return () if self.traits.growth else ("overflow",)

    def _copy(self) -> Self:
        result = copy.copy(self)
        result._births = dict(self._births)
        return result

    def _slots(self) -> list[Any]:
        """The categories, and then None for the overflow."""
        return [*self._births, None] if self.traits.overflow else list(self._births)

    def index(self, category: Any) -> int:
        if category not in self._births:
            raise KeyError(f"no category {not_among(str(category), [str(known) for known in self._births])}")
        return list(self._births).index(category)


class IntCategory(Category):
    """A bin for each of these integers, and an overflow for all others. With `growth`, others get bins of their own.

    >>> list(sr.hist.Hist.new.IntCat([5], growth=True).Double().fill([4, 5, 0]).axes[0])
    [5, 4, 0]
    """

    _kinds = (int, np.integer, np.bool_)


class StrCategory(Category):
    """The same as IntCategory, for strings.

    >>> sr.hist.axis.StrCategory(["4j1b", "4j2b"], name="region").index("4j2b")
    1
    """

    _kinds = (str,)


class Axes(tuple[Axis, ...]):
    """A histogram's axes, by position or by name."""

    __slots__ = ()

    @property
    def name(self) -> tuple[str, ...]:
        return tuple(axis.name for axis in self)

    def __getattr__(self, name: str) -> tuple[Any, ...]:
        """That attribute of each axis. As in hist, arrays are shaped to broadcast against the histogram's values."""
        if name in ("edges", "centers", "widths"):
            return tuple(np.meshgrid(*(getattr(axis, name) for axis in self), indexing="ij", sparse=True))
        if name in ("label", "size", "extent"):
            return tuple(getattr(axis, name) for axis in self)
        raise AttributeError(f"the axes have no attribute {name!r}")

    def _position(self, which: int | str) -> int:
        if not isinstance(which, str):
            if not -len(self) <= which < len(self):
                raise IndexError(f"no axis {which} among {len(self)}")
            return which % len(self)
        if which not in self.name:
            raise KeyError(f"no axis {not_among(which, list(self.name))}")
        return self.name.index(which)

    def __getitem__(self, which: Any) -> Any:
        return super().__getitem__(self._position(which) if isinstance(which, str) else which)


def own_axis(given: Any) -> Axis:
    """A copy of one of our axes, or the like of one of hist's."""
    if isinstance(given, Axis):
        return given._copy()
    if isinstance(given, tuple) and len(given) == 3:
        return Regular(*given)
    kinds = {kind.__name__: kind for kind in (Regular, Variable, Integer, Boolean, IntCategory, StrCategory)}
    kind: Any = kinds.get(type(given).__name__)
    if kind is None:
        raise TypeError(f"an axis must be one of serrate.hist.axis, such as Regular(10, 0, 1), not {given!r}")
    options = {key: getattr(given, key) for key in ("name", "label", "metadata") if hasattr(given, key)}
    if kind is Boolean:
        return Boolean(**options)
    options |= {key: getattr(given.traits, key) for key in ("underflow", "overflow", "growth", "circular")}
    if kind is Regular:
        return Regular(len(given), given.value(0), given.value(len(given)), transform=given.transform, **options)
    if kind is Integer:
        return Integer(given[0], given[-1] + 1, **options)
    return Variable(given.edges, **options) if kind is Variable else kind(given, **options)
