"""Random numbers that depend only on a seed, a row's key and an item's rank in its row."""

from typing import cast as _cast

from serrate import _aliases, _core
from serrate._behaviors import _context

__all__ = ["normal", "uniform"]


def _draw(name: str, key: _aliases.ArrayLike, like: _aliases.ArrayLike, seed: int) -> _core.Array:
    numbers = _core.plain_operations[name](key, like=like, seed=seed)
    return _cast(_core.Array, _context.inherit(numbers, [like, key]))


def uniform(key: _aliases.ArrayLike, *, like: _aliases.ArrayLike = None, seed: int = 0) -> _core.Array:
    """A number in [0, 1) for each item of `like`, or else for each row. `key` has an integer for each row.

    >>> sr.round(sr.random.uniform([0, 1], like=[[7], []]), 4).to_list()
    [[0.7606], []]
    """
    return _draw("uniform", key, like, seed)


def normal(key: _aliases.ArrayLike, *, like: _aliases.ArrayLike = None, seed: int = 0) -> _core.Array:
    """The same from the standard normal distribution, and independent of `uniform` with the same seed.

    >>> bool(sr.random.normal([11, 12, 13], seed=1)[2] == sr.random.normal([13], seed=1)[0])
    True
    """
    return _draw("normal", key, like, seed)
