"""Prints the pins of one dependency group in pyproject.toml that this Python environment lacks."""

import sys
import tomllib
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path


def pins(group: str) -> Iterator[str]:
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text(encoding="utf-8"))
    for entry in project["dependency-groups"][group]:
        if isinstance(entry, str):
            yield entry
        else:
            yield from pins(entry["include-group"])


def is_installed(pin: str) -> bool:
    name, version = pin.split("==")
    try:
        return metadata.version(name.partition("[")[0]) == version
    except metadata.PackageNotFoundError:
        return False


if __name__ == "__main__":
    print(*(pin for pin in pins(sys.argv[1]) if not is_installed(pin)))
