"""Writes what the table of operations says: describe_operations.py MODULE_FILE OUTPUT.

An output that ends in .pyi gets the type stubs. In a Markdown page, each section's table of functions is replaced.
"""

import re
import sys
from importlib import util
from pathlib import Path
from typing import NamedTuple

HEADER = """# mypy: disable-error-code="overload-overlap"
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, overload

from numpy.typing import DTypeLike

from serrate._aliases import ArrayLike, ArraysLike, Number, Scalar
from serrate._core import Array, Histogram, Record
"""
TABLE = "| Function | Gives | Example |\n| --- | --- | --- |\n"


class Operation(NamedTuple):
    """A record of ops/table/operation.hpp, as python/operations.cpp hands it over."""

    name: str
    section: str
    signature: list[str]
    typed_signature: list[str]
    rows: list[str]
    returns: str
    cases: list[tuple[str, str]]
    summary: str
    example: str
    result: str


def name_of(parameter: str) -> str:
    return parameter.partition(":")[0].lstrip("*")


def narrowed(operation: Operation, given: str) -> list[str]:
    """The parameters of one of the result's cases."""
    changes = {name_of(part): part for part in re.split(r", (?=\w+:)", given)}
    if rows := changes.pop("rows", None):
        changes |= {name: rows.replace("rows", name) for name in operation.rows}
    parameters = [changes.get(name_of(part), part) for part in operation.typed_signature]
    # Where *args was taken away, a bare * marks the keywords.
    return [part if ":" in part else "*" for part in parameters]


def stub(operation: Operation) -> str:
    forms = [(narrowed(operation, given), returns) for given, returns in operation.cases]
    forms.append((operation.typed_signature, operation.returns))
    doc = f"{operation.summary}\n\n    >>> sr.to_list({operation.example})\n    {operation.result}\n    "
    decorator = "@overload\n" if operation.cases else ""
    return "".join(
        f'\n{decorator}def {operation.name}({", ".join(parameters)}) -> {returns}:\n    """{doc}"""\n'
        for parameters, returns in forms
    )


def table_row(operation: Operation) -> str:
    call = f"`{operation.name}({', '.join(operation.signature)})`"
    example = f"`{operation.example.replace('sr.', '')}` is `{operation.result}`"
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in (call, operation.summary, example)) + " |\n"


def with_tables(page: str, operations: list[Operation]) -> str:
    for section in {operation.section for operation in operations}:
        start = page.index(TABLE, page.index(f"\n## {section}\n")) + len(TABLE)
        rows = "".join(table_row(operation) for operation in operations if operation.section == section)
        page = page[:start] + rows + re.sub(r"\A(\|.*\n)*", "", page[start:])
    return page


def main() -> None:
    spec = util.spec_from_file_location("_core", sys.argv[1])
    assert spec is not None and spec.loader is not None
    core = util.module_from_spec(spec)
    spec.loader.exec_module(core)
    operations = [Operation(*record) for record in core.describe_operations()]
    output = Path(sys.argv[2])
    if output.suffix == ".pyi":
        stubs = "".join(stub(operation) for operation in operations if operation.name in core.operations)
        text = f"{HEADER}\n__all__ = {list(core.operations)!r}\n{stubs}"
    else:
        text = with_tables(output.read_text(encoding="utf-8"), operations)
    output.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
