"""What Awkward and Numba ask of an array that is given to them."""

import sys
from collections.abc import Callable
from typing import Any

from serrate._behaviors._context import require_host
from serrate._core import Array, Record
from serrate._interchange._buffers import to_awkward
from serrate._methods import method


def _as_awkward(value: Any) -> Any:
    if isinstance(value, Array | Record):
        return to_awkward(value)
    if type(value) is dict:
        return {key: _as_awkward(item) for key, item in value.items()}
    return type(value)(map(_as_awkward, value)) if type(value) in (list, tuple) else value


@method("__awkward_function__", Array, Record)
def _awkward_function(
    self: Array, function: Callable[..., Any], arrays: Any, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    converted = [_as_awkward(list(given) if given is arrays else given) for given in arguments]
    return function(*converted, **_as_awkward(options))


@method("_numba_type_", Array, Record, wrap=property)
def _numba_type(self: Array | Record) -> Any:
    """Numba then has Awkward's code read the array, through `_numbaview`."""
    if "_numbaview" not in vars(self):
        require_host(self, "Numba's compiled code")
        guest = to_awkward(self)
        guest.numba_type  # noqa: B018 (it makes the view)
        vars(self).setdefault("_numbaview", guest._numbaview)
    return sys.modules["numba"].typeof(self._numbaview)
