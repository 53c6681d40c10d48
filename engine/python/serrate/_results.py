"""Running a query, and what can be done with any result."""

from collections.abc import Mapping
from typing import Any, TypeVar

from serrate import _core
from serrate._keywords import HIGH_LEVEL, awkward_keywords

Result = TypeVar("Result")


@awkward_keywords(**HIGH_LEVEL)
def materialize(array: Result) -> Result:
    """Returns an array, a histogram, or a tuple, list or dict of these, once it is loaded and computed."""
    _core.materialize(array)
    return array


def digest(result: Any) -> str:
    """A 128-bit hash of a result's type and value bits, which does not depend on layout or backend."""
    return _core.digest(result)


def query(text: str, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> Any:
    """Runs text in the query language on arrays, as `serrate query` does: sr.query("num(x)", x=x)."""
    return _core.run_query(text, {**(inputs or {}), **named})
