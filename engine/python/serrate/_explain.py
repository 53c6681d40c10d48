"""What some work read, launched and moved."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from serrate import _core
from serrate._results import materialize

_open: list["Explanation"] = []
_NOTHING = object()


def _size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


class Line(NamedTuple):
    """What one line of a script or query cost. A line whose work was fused into another's kernel has no kernels."""

    file: str
    number: int
    text: str
    kernels: Counter[str]
    bytes_loaded: int
    bytes_allocated: int
    seconds: float


@dataclass(eq=False, repr=False)
class Explanation:
    """A report on the work of all threads between two moments. Print it, or read its attributes.

    >>> x = sr.Array([[1, 2], [3]])
    >>> with sr.explain() as report:
    ...     totals = sr.sum(x * x, axis=1).to_list()
    >>> [(line.text, line.kernels["reduce"]) for line in report.lines]
    [('totals = sr.sum(x * x, axis=1).to_list()', 1)]
    """

    result: Any = None
    backends: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    bytes_read: int = 0
    kernels: Counter[str] = field(default_factory=Counter)
    synchronizations: int = 0
    bytes_to_backend: int = 0
    bytes_to_host: int = 0
    bytes_allocated: int = 0
    seconds: float = 0.0
    lines: list[Line] = field(default_factory=list)
    _table: str = field(default="", init=False)

    def __enter__(self) -> Self:
        _open.append(self)
        _core.listen_for_columns(True)
        self._before = _core.activity()
        self._recording = _core.Recording()
        self._start = time.perf_counter()
        return self

    def __exit__(self, failure: object, *exception: object) -> None:
        try:
            if failure is None:
                self._recording.fill_histograms()
        finally:
            self.seconds += time.perf_counter() - self._start
            _core.listen_for_columns(False)
            _open.remove(self)
            lines, self._table = self._recording.finish()
            del self._recording
        self.lines += [Line(*line[:3], Counter(line[3]), *line[4:]) for line in lines]
        for name, (launches, *counters) in _core.activity().items():
            earlier_launches, *earlier = self._before.get(name, ({}, 0, 0, 0, 0))
            kernels = Counter(launches) - Counter(earlier_launches)
            waits, sent, received, allocated = (now - then for now, then in zip(counters, earlier, strict=True))
            if kernels or waits or sent:
                self.backends.append(name)
            self.kernels += kernels
            self.synchronizations += waits
            self.bytes_to_backend += sent
            self.bytes_to_host += received
            self.bytes_allocated += allocated

    def __repr__(self) -> str:
        kernels = ", ".join(f"{count} {kernel}" for kernel, count in sorted(self.kernels.items()))
        return (
            f"backend   {', '.join(self.backends) or 'none'}\n"
            f"columns   {', '.join(self.columns) or 'none'} ({_size(self.bytes_read)} read)\n"
            f"kernels   {self.kernels.total()}{': ' if kernels else ''}{kernels}\n"
            f"waits     {self.synchronizations}\n"
            f"bytes     {_size(self.bytes_to_backend)} to the backend, {_size(self.bytes_to_host)} back, "
            f"{_size(self.bytes_allocated)} allocated\n"
            f"time      {self.seconds * 1e3:.2f} ms\n\n{self._table}"
        ).rstrip()


def note_column(column: str, size: int) -> None:
    for explanation in list(_open):
        if column not in explanation.columns:
            explanation.columns.append(column)
        explanation.bytes_read += size


def explain(work: object = _NOTHING, /, *arguments: object, **options: object) -> Explanation:
    """Reports the columns read, kernels launched, bytes moved and time taken, in all and line by line.

    explain(result) computes what is still pending in a result. Checks and selections of rows run at their call, so to
    include them, pass a function and its arguments, or write `with sr.explain() as report:` around the work. The
    function may return anything: the arrays in it are computed, and so is each histogram that it made and kept.

    >>> report = sr.explain(lambda x: sr.sum(x * x, axis=1), sr.Array([[1, 2], [3]]))
    >>> report.result.to_list(), report.kernels
    ([5, 9], Counter({'reduce': 1}))
    """
    explanation = Explanation()
    if work is not _NOTHING:
        with explanation:
            explanation.result = work(*arguments, **options) if callable(work) else work
            materialize(explanation.result)
    return explanation
