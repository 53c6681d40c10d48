"""A Hist's exact sums: those that wait to be filled, and those on the host.

Category axes are sparse. Each combination of categories that has been filled has a flat Histogram of its own, over the
bins and flows of the other axes. So a fill costs only the bins that it can reach, and an axis grows for nothing.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from serrate import _core
from serrate._core import Histogram

# One for each category axis, and None for its overflow.
Categories = tuple[str | int | None, ...]
# A row for each bin: its count, or the digits of its fixed-point sums. Adding rows adds the bins exactly.
Limbs = NDArray[np.int64]

# Beyond either, the waiting fills are done. A weighted bin takes 1.6 kB, so their outputs stay near 200 MB.
MOST_WAITING_FILLS = 256
MOST_WAITING_BINS = 1 << 17


def limbs_of(histogram: Histogram) -> Limbs:
    edges, _, state = histogram.__getstate__()
    return state.reshape(len(edges) + 1, -1)[1:-1]


def from_limbs(limbs: Limbs) -> Histogram:
    histogram = Histogram.__new__(Histogram)
    histogram.__setstate__((np.arange(len(limbs) + 1.0), limbs.shape[1] > 1, np.pad(limbs, ((1, 1), (0, 0))).ravel()))
    return histogram


class Fill(NamedTuple):
    """The bins of each combination of these categories, one combination after another."""

    histogram: Histogram
    bins: int
    categories: tuple[Categories, ...]
    factor: float = 1.0

    def slices(self) -> Iterator[tuple[tuple[float, Categories], Histogram]]:
        keys = [(self.factor, chosen) for chosen in product(*self.categories)]
        if len(keys) == 1:
            yield keys[0], self.histogram
        elif keys:
            yield from zip(keys, map(from_limbs, np.split(limbs_of(self.histogram), len(keys))), strict=True)


Slices = dict[tuple[float, Categories], Histogram]


def _added(start: Slices, more: Iterable[tuple[tuple[float, Categories], Histogram]]) -> Slices:
    slices = dict(start)
    for key, histogram in more:
        slices[key] = slices[key] + histogram if key in slices else histogram
    return slices


@dataclass(frozen=True)
class Sums:
    """Scaling would round, and then depend on how the data was split. So sums stay as they are, under their factor."""

    slices: Slices = field(default_factory=dict)
    waiting: tuple[Fill, ...] = ()

    def settled(self) -> "Sums":
        if not self.waiting:
            return self
        _core.materialize([fill.histogram for fill in self.waiting])
        return Sums(_added(self.slices, (each for fill in self.waiting for each in fill.slices())))

    def __add__(self, other: "Sums") -> "Sums":
        slices = _added(self.slices, other.slices.items()) if other.slices else self.slices
        sums = Sums(slices, self.waiting + other.waiting)
        is_long = len(sums.waiting) > MOST_WAITING_FILLS or sum(fill.bins for fill in sums.waiting) > MOST_WAITING_BINS
        return sums.settled() if is_long else sums

    def scaled(self, by: float) -> "Sums":
        slices = (((factor * by, chosen), histogram) for (factor, chosen), histogram in self.slices.items())
        return Sums(_added({}, slices), tuple(fill._replace(factor=fill.factor * by) for fill in self.waiting))

    def regrouped(self, rename: Callable[[Categories], Categories | None], reshape: Callable[[Limbs], Limbs]) -> "Sums":
        """Of settled sums. Slices that get one name add up, and those that get None are dropped."""
        kept = (
            ((factor, renamed), from_limbs(reshape(limbs_of(histogram))))
            for (factor, chosen), histogram in self.slices.items()
            if (renamed := rename(chosen)) is not None
        )
        return Sums(_added({}, kept))

    def rounded(self, squares: bool) -> Iterator[tuple[Categories, NDArray[Any]]]:
        """Of settled sums: terms to add up, in an order that does not depend on that of the fills."""
        for (factor, chosen), histogram in sorted(self.slices.items(), key=lambda entry: entry[0][0]):
            numbers = (histogram._squares() if squares else histogram._sums())[1:-1]
            yield chosen, numbers if factor == 1 else numbers * (factor * factor if squares else factor)

    def __reduce__(self) -> tuple[Any, ...]:
        # Nearly all limbs are zero.
        slices = ((key, limbs_of(histogram)) for key, histogram in self.settled().slices.items())
        return unpack, ([(key, len(limbs), zlib.compress(limbs.data, 1)) for key, limbs in slices],)


def unpack(packed: list[tuple[tuple[float, Categories], int, bytes]]) -> Sums:
    """Stored pickles name this function."""
    return Sums(
        {
            key: from_limbs(np.frombuffer(zlib.decompress(data), np.int64).reshape(bins, -1))
            for key, bins, data in packed
        }
    )
