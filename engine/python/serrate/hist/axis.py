"""The axes of a Hist. They take the arguments of hist's, apart from `transform`, `circular` and growing numbers."""

from serrate.hist._axes import Boolean, IntCategory, Integer, Regular, StrCategory, Variable

__all__ = ["Boolean", "IntCategory", "Integer", "Regular", "StrCategory", "Variable"]
