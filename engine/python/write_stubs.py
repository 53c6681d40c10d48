"""Writes the type stubs of the operations, from the built module's table: write_stubs.py MODULE_FILE STUB_FILE."""

import inspect
import sys
from collections.abc import Callable
from importlib import util
from pathlib import Path

HEADER = """from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from serrate._core import Array, Histogram
"""

# A parameter that is not listed has the type of its default or, failing that, takes anything that can be an array.
PARAMETERS = {
    "axis": "int | None",
    "bins": "int | Sequence[float] | Any",
    "ddof": "float",
    "depth_limit": "int | None",
    "dtype": "DTypeLike | None",
    "fields": "Sequence[str] | None",
    "n": "float",
    "name": "str | None",
    "nested": "bool | Sequence[int] | Sequence[str] | None",
    "parameters": "Mapping[str, Any] | None",
    "range": "Sequence[float] | None",
    "target": "int",
    "to": "DTypeLike",
    "where": "str | Sequence[str] | None",
    "with_name": "str | None",
}
# The rest give an array or a scalar, by their arguments.
RESULTS = {
    "Array": "argcartesian argcombinations argsort cartesian combinations concatenate cumsum drop_none flatten "
    "from_regular group_by is_none local_index pad_none ravel run_lengths singletons softmax sort to_regular "
    "unflatten unique",
    "Histogram": "histogram",
    "bool": "array_equal",
    "int": "len",
    "list[Array]": "broadcast_arrays",
    "list[str]": "fields",
}


def stub(name: str, function: Callable[..., object]) -> str:
    parts = []
    starred = False
    parameters = list(inspect.signature(function).parameters.values())
    if name == "unzip":
        parameters.append(inspect.Parameter("how", inspect.Parameter.KEYWORD_ONLY, default=...))
    for parameter in parameters:
        if parameter.kind is parameter.KEYWORD_ONLY and not starred:
            parts.append("*")
        starred = parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_POSITIONAL)
        default = parameter.default
        kind = type(default).__name__ if isinstance(default, int | float | str) else "Any"
        star = "*" if parameter.kind is parameter.VAR_POSITIONAL else ""
        value = "" if default is parameter.empty else " = ..." if default is ... else f" = {default!r}"
        parts.append(f"{star}{parameter.name}: {PARAMETERS.get(parameter.name, kind)}{value}")
    result = next((kind for kind, names in RESULTS.items() if name in names.split()), "Any")
    return f'\ndef {name}({", ".join(parts)}) -> {result}:\n    """{function.__doc__}"""\n'


def main() -> None:
    spec = util.spec_from_file_location("_core", sys.argv[1])
    assert spec is not None and spec.loader is not None
    core = util.module_from_spec(spec)
    spec.loader.exec_module(core)
    stubs = "".join(stub(name, function) for name, function in core.operations.items())
    Path(sys.argv[2]).write_text(f"{HEADER}\n__all__ = {list(core.operations)!r}\n{stubs}", encoding="utf-8")


if __name__ == "__main__":
    main()
