"""What a Hist keeps in each bin."""

import dataclasses as _dataclasses

__all__ = ["Double", "Int64", "MultiCell", "Weight"]


@_dataclasses.dataclass(frozen=True)
class Double:
    """A count or a sum of weights, as a float. It has no variances once it is weighted or scaled.

    >>> sr.hist.Hist.new.Int(0, 2).Double().fill([1, 1], weight=0.25).values().tolist()
    [0.0, 0.5]
    """


@_dataclasses.dataclass(frozen=True)
class Int64:
    """A count, as an integer. It takes no weights.

    >>> sr.hist.Hist.new.Int(0, 2).Int64().fill([1, 1]).values().tolist()
    [0, 2]
    """


@_dataclasses.dataclass(frozen=True)
class Weight:
    """A sum of weights, and the sum of their squares.

    >>> sr.hist.Hist.new.Int(0, 2).Weight().fill([1, 1], weight=3).variances().tolist()
    [0.0, 18.0]
    """


@_dataclasses.dataclass(frozen=True)
class MultiCell:
    """`nelem` sums, for entries that each have a list of that many weights. They are the first dimension of `values`.

    >>> sr.hist.Hist.new.Int(0, 2).MultiCell(3).fill([1], weight=[[5, 6, 7]]).values().tolist()
    [[0.0, 5.0], [0.0, 6.0], [0.0, 7.0]]
    """

    nelem: int

    def __post_init__(self) -> None:
        if self.nelem < 1:
            raise ValueError(f"MultiCell needs at least one weight for each entry, not {self.nelem}")
