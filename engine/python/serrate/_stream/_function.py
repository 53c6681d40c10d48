"""Streams a Python function over the parts of one or several datasets."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, NamedTuple

from serrate import _core
from serrate._behaviors._context import attrs_of, label
from serrate._core import Array, operations
from serrate._root import with_schema
from serrate._root._references import ENTRY
from serrate._root._writing import write_parts
from serrate._stream._combining import Finisher, Rows, added, joined
from serrate._stream._dataset import Files, OnWorkers, Part, plan_for_workers

# Each call costs a whole analysis some tens of milliseconds of Python, and only the columns that it uses are read. So
# the engine's parts, of about 8 MB of a file, are merged: up to this many rows, and this many at a time.
PART_ROWS = 1 << 18
MOST_MERGED = 32


class Task(NamedTuple):
    # None if the stream has a single dataset.
    dataset: Any
    # None for the one call that a dataset with no rows gets.
    part: Part | None
    # The rows of the dataset's earlier files.
    rows_before: int = 0


def _merged(parts: list[Part]) -> list[Part]:
    merged: list[Part] = []
    count = 0
    for part in parts:
        if part.first_row == 0 or merged[-1].rows + part.rows > PART_ROWS or count == MOST_MERGED:
            merged.append(part)
            count = 1
        else:
            merged[-1] = merged[-1]._replace(last_group=part.last_group, rows=merged[-1].rows + part.rows)
            count += 1
    return merged


def _tasks_of(name: object, given: list[Any], merges: bool) -> list[Task]:
    parts = [Part(*part) for part in given]
    tasks, rows = [], 0
    for part in _merged(parts) if merges else parts:
        tasks.append(Task(name, part, rows - part.first_row))
        rows += part.rows
    return tasks or [Task(name, None)]


@contextmanager
def _naming(task: Task) -> Iterator[None]:
    """An exception keeps its type and traceback. One that is more than a message gets the place as a note."""
    try:
        yield
    except _core.CancelledError:
        raise
    except Exception as error:
        part = task.part
        place = "a dataset with no rows"
        if part is not None:
            place = f"rows {part.first_row} to {part.first_row + part.rows - 1} of {part.path}"
        if task.dataset is not None:
            place += f" (dataset {task.dataset!r})"
        if [*map(type, error.args)] == [str] and str(error) == error.args[0]:
            error.args = (f"in {place}: {error}",)
        if place not in str(error):
            error.add_note(f"in {place}")
        raise


def _counted_from(events: Array, rows_before: int) -> Array:
    """As from_root does, numbers the entries of NanoAOD's objects through all the files."""
    for name in events.fields:
        if ENTRY in events[name].fields:
            events = operations["with_field"](events, events[name, ENTRY] + rows_before, [name, ENTRY])
    return events


class Worker:
    """Calls the function on parts, in this process."""

    def __init__(
        self, function: Callable[[Array], object], files: Mapping[Any, Files], opened: dict[Any, _core.Dataset]
    ) -> None:
        self._function, self._files, self._opened = function, files, opened
        self._finish = Finisher()

    def __call__(self, task: Task) -> Any:
        with _naming(task):
            return self._finish(self._function(self._events(task)))

    def _events(self, task: Task) -> Array:
        files = self._files[task.dataset]
        if task.dataset not in self._opened:
            self._opened[task.dataset] = files.open()
        dataset = self._opened[task.dataset]
        events = dataset.blank() if task.part is None else dataset.read(task.part)
        if files.schema is not None and task.rows_before > 0:
            events = _counted_from(events, task.rows_before)
        events = with_schema(events, files.schema)
        return events if task.dataset is None else label(events, {**attrs_of(events), "dataset": task.dataset}, None)


class FunctionStream:
    def __init__(
        self,
        function: Callable[[Array], object],
        files: Mapping[Any, Files],
        part_rows: int | None,
        client: Any,
        backend: str | None,
        report: Callable[[int, int], None],
    ) -> None:
        self._function, self._report = function, report
        self._on_workers: OnWorkers | None = None
        self._files, self._opened = dict(files), {}
        if client is None:
            self._opened = {name: own.open(part_rows) for name, own in files.items()}
            parts = {name: dataset.parts() for name, dataset in self._opened.items()}
        else:
            from serrate import _cluster

            self._on_workers = partial(_cluster.results, client, backend)
            self._files, parts = plan_for_workers(files, part_rows, self._on_workers)
        self._tasks = [task for name in files for task in _tasks_of(name, parts[name], part_rows is None)]

    def combine(self) -> dict[Any, Any]:
        """The result of each dataset."""
        totals = dict.fromkeys(self._files)
        with closing(self._results()) as results:
            for task, result in results:
                with _naming(task):
                    totals[task.dataset] = added(totals[task.dataset], result)
        return {name: joined(total) for name, total in totals.items()}

    def write(self, path: str, is_root: bool) -> None:
        def rows() -> Iterator[Array]:
            with closing(self._results()) as results:
                for task, result in results:
                    if not isinstance(result, Rows):
                        with _naming(task):
                            raise TypeError("with output=, the function must return one array of rows")
                    yield result[0]

        if is_root:
            write_parts(path, rows)
        else:
            _core.write_parts(path, lambda: rows().__next__, len(self._tasks))

    def _computed(self) -> Generator[Any, None, None]:
        prepare = partial(Worker, self._function, self._files, self._opened)
        if self._on_workers is not None:
            return self._on_workers(prepare, self._tasks)
        worker = prepare()
        # Not map(), for which a StopIteration from the function would be the end of the parts.
        return (worker(task) for task in self._tasks)

    def _results(self) -> Generator[tuple[Task, Any], None, None]:
        sizes = [0 if task.part is None else task.part.rows for task in self._tasks]
        done, rows = 0, sum(sizes)
        self._report(done, rows)
        with closing(self._computed()) as results:
            for task, size, result in zip(self._tasks, sizes, results, strict=True):
                done += size
                self._report(done, rows)
                yield task, result
