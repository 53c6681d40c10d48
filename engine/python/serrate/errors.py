"""The exceptions that Awkward keeps in a module of this name."""

from numpy.exceptions import AxisError

from serrate._core import FieldNotFoundError

__all__ = ["AxisError", "FieldNotFoundError"]
