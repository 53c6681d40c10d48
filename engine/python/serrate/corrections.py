"""Corrections in correctionlib's schema 2, with that package's interface, and luminosity masks.

>>> from serrate import corrections as correctionlib
>>> scales = correctionlib.CorrectionSet.from_string('''{"schema_version": 2, "corrections": [{
...   "name": "scale", "version": 1,
...   "inputs": [{"name": "pt", "type": "real"}], "output": {"name": "k", "type": "real"},
...   "data": {"nodetype": "binning", "input": "pt", "edges": [0, 50, "inf"], "content": [1.1, 1.0], "flow": "error"}
... }]}''')
>>> scales["scale"].evaluate(sr.Array([[20.0, 80.0], [], [None]])).to_list()
[[1.1, 1.0], [], [None]]
"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from serrate import _core

__all__ = ["CompoundCorrection", "Correction", "CorrectionSet", "LumiMask", "Variable"]

_Kind = TypeVar("_Kind", bound="_Evaluator")


@dataclass(frozen=True)
class Variable:
    """An input or the output of a correction. Its type is "real", "int" or "string"."""

    name: str
    type: str
    description: str


class _Evaluator:
    def __init__(self, engine: _core.Correction, owner: "CorrectionSet") -> None:
        self._engine = engine
        self._owner = owner

    @property
    def name(self) -> str:
        """Its key in the set."""
        return self._engine.name

    @property
    def description(self) -> str:
        """The file's description of it, or an empty string."""
        return self._engine.description

    @property
    def inputs(self) -> list[Variable]:
        """What `evaluate` takes, in order."""
        return [Variable(*fields) for fields in self._engine.inputs]

    @property
    def output(self) -> Variable:
        """What `evaluate` gives."""
        return Variable(*self._engine.output)

    def evaluate(self, *args: Any) -> Any:
        """An Array of float64 for the arguments, which broadcast together, or a float if all are scalars.

        A missing item gives a missing result. An item that has no bin or category is a ValueError that names its row.
        """
        return self._engine.evaluate(args)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}({', '.join(each.name for each in self.inputs)})>"


class Correction(_Evaluator):
    """A function of named inputs, from `CorrectionSet[name]`."""

    @property
    def version(self) -> int:
        """The number that its authors gave it."""
        return self._engine.version

    def __reduce__(self) -> tuple[Any, ...]:
        return CorrectionSet.__getitem__, (self._owner, self.name)


class CompoundCorrection(_Evaluator):
    """Corrections that apply one after another, from `CorrectionSet.compound[name]`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _compound_of, (self._owner, self.name)


def _compound_of(owner: "CorrectionSet", name: str) -> CompoundCorrection:
    return owner.compound[name]


class _Corrections(Mapping[str, _Kind]):
    def __init__(self, kind: type[_Kind], engines: dict[str, _core.Correction], owner: "CorrectionSet") -> None:
        self._kind = kind
        self._engines = engines
        self._owner = owner

    def __getitem__(self, name: str) -> _Kind:
        if name not in self._engines:
            raise KeyError(f"no correction {_core.not_among(str(name), list(self._engines))}")
        return self._kind(self._engines[name], self._owner)

    def __iter__(self) -> Iterator[str]:
        return iter(self._engines)

    def __len__(self) -> int:
        return len(self._engines)


class CorrectionSet(Mapping[str, Correction]):
    """The corrections of one file, by name. `data` is JSON text, or a model from `correctionlib.schemav2`."""

    def __init__(self, data: Any) -> None:
        text = data.model_dump_json(exclude_unset=True) if hasattr(data, "model_dump_json") else data
        self.__setstate__((_bytes_of(text), "<string>"))

    @classmethod
    def from_file(cls, filename: str | os.PathLike[str]) -> Self:
        """Reads a JSON file, which may be compressed with gzip."""
        self = cls.__new__(cls)
        self.__setstate__((Path(filename).read_bytes(), os.fspath(filename)))
        return self

    @classmethod
    def from_string(cls, data: str | bytes) -> Self:
        """Reads JSON text."""
        return cls(data)

    def __getstate__(self) -> tuple[bytes, str]:
        return self._source

    def __setstate__(self, source: tuple[bytes, str]) -> None:
        self._source = source
        self._description, self._plain, self._compound = _core.read_corrections(*source)

    @property
    def schema_version(self) -> int:
        """Always 2."""
        return 2

    @property
    def description(self) -> str:
        """The file's description of itself, or an empty string."""
        return self._description

    @property
    def compound(self) -> Mapping[str, CompoundCorrection]:
        """The compound corrections, by name."""
        return _Corrections(CompoundCorrection, self._compound, self)

    def __getitem__(self, name: str) -> Correction:
        return _Corrections(Correction, self._plain, self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._plain)

    def __len__(self) -> int:
        return len(self._plain)


class LumiMask:
    """The certified luminosity blocks of each run, from a JSON file of runs and ranges.

    >>> mask = sr.corrections.LumiMask.from_string('{"7": [[1, 120], [125, 400]]}')
    >>> mask([7, 7, 8], [120, 121, 1]).to_list()
    [True, False, False]
    """

    def __init__(self, jsonfile: str | os.PathLike[str]) -> None:
        self.__setstate__((Path(jsonfile).read_bytes(), os.fspath(jsonfile)))

    @classmethod
    def from_string(cls, data: str | bytes) -> Self:
        """Reads JSON text."""
        self = cls.__new__(cls)
        self.__setstate__((_bytes_of(data), "<string>"))
        return self

    def __getstate__(self) -> tuple[bytes, str]:
        return self._source

    def __setstate__(self, source: tuple[bytes, str]) -> None:
        self._source = source
        self._engine = _core.read_lumi_mask(*source)

    def __call__(self, runs: Any, lumis: Any) -> Any:
        """An Array that says whether each block is certified, or a bool for two scalars."""
        return self._engine.contains((runs, lumis))


def _bytes_of(text: object) -> bytes:
    if not isinstance(text, str | bytes):
        raise TypeError(f"JSON text is needed, not {type(text).__name__}")
    return text.encode() if isinstance(text, str) else text
