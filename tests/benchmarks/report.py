"""Tables and a chart for one machine, and their place in docs/performance.md."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from workloads import QUERIES, ROOT

PAGE = ROOT / "docs" / "performance.md"


def figure(value: float) -> str:
    """To three digits."""
    if not math.isfinite(value):
        return "n/a"
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.1f}" if value >= 9.995 else f"{value:#.3g}"


def milliseconds(seconds: float) -> str:
    return figure(seconds * 1e3)


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.0f}"


def percent(share: float) -> str:
    return f"{100 * share:.0f}%"


def times(ratio: float) -> str:
    shown = figure(ratio)
    return (shown.rstrip("0").rstrip(".") if "." in shown else shown) + "\N{MULTIPLICATION SIGN}" * math.isfinite(ratio)


def row(
    label: str, values: Mapping[str, float], names: Iterable[str], show: Callable[[float], str] = milliseconds
) -> list[str]:
    return [label, *(show(values[name]) if name in values else "" for name in names)]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], alignment: Sequence[str]) -> str:
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [header, alignment, *rows])


@dataclass
class Report:
    """What one run found. It prints each part as it is added."""

    key: str
    title: str
    parts: list[str] = field(default_factory=list)
    targets: list[list[str]] = field(default_factory=list)
    query_times: dict[str, dict[str, float]] = field(default_factory=dict)

    def say(self, text: str) -> None:
        self.parts.append(text)
        print(text, end="\n\n", flush=True)

    def table(self, caption: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        self.say(f"{caption}\n\n{_table(['', *header], rows, ['---'] + ['---:'] * len(header))}")

    def target(self, work: str, target: str, measured: str, met: bool | None) -> None:
        """`met` is None for what could not be measured."""
        self.targets.append([work, target, measured, {True: "yes", False: "**no**", None: "not measured"}[met]])

    def save(self, path: Path, identity: str, done: list[str]) -> None:
        draft = path.with_name(path.name + ".new")
        draft.write_text(json.dumps({"identity": identity, "done": done, "report": asdict(self)}), encoding="utf-8")
        draft.replace(path)

    def resume(self, path: Path, identity: str) -> list[str]:
        """Takes over what was saved there, if anything, and returns the names of its parts."""
        if not path.exists():
            return []
        try:
            saved = json.loads(path.read_text(encoding="utf-8"))
        except ValueError:
            saved = None
        if not isinstance(saved, dict) or saved.get("identity") != identity:
            raise SystemExit(f"{path} does not hold a run of this build, on this machine and with these options")
        vars(self).update(saved["report"])
        return list(saved["done"])

    def summary(self) -> str:
        return _table(["Work", "Target", "Measured", "Met"], self.targets, ["---"] * 4)

    def write(self, setting: str) -> None:
        """Replaces this machine's section of the page, or adds it."""
        chart = Path("figures") / f"{self.key}.svg"
        if self.query_times:
            self._draw(PAGE.parent / chart)
        start, end = f"<!-- {self.key}: written by ./dev bench -->", f"<!-- end of {self.key} -->"
        pictures = [f"![The time of each query]({chart.as_posix()})"] if self.query_times else []
        section = "\n\n".join([start, f"## {self.title}", setting, self.summary(), *pictures, *self.parts, end])
        page = PAGE.read_text(encoding="utf-8")
        page, found = re.subn(f"{re.escape(start)}.*?{re.escape(end)}", lambda _: section, page, flags=re.DOTALL)
        PAGE.write_text(page if found else f"{page}\n{section}\n", encoding="utf-8")

    def _draw(self, path: Path) -> None:
        import matplotlib
        from matplotlib.figure import Figure

        chart = Figure(figsize=(8, 3.6), layout="constrained")
        axes = chart.subplots()
        for (label, seconds), marker in zip(self.query_times.items(), "osD^vP*X", strict=False):
            points = [1e3 * seconds.get(name, math.nan) for name in QUERIES]
            axes.plot(QUERIES, points, marker, label=label.replace("`", ""))
        axes.set(yscale="log", ylabel="milliseconds (lower is faster)")
        axes.yaxis.set_major_formatter("{x:,g}")
        axes.grid(alpha=0.3)
        chart.legend(loc="outside right upper", frameon=False)
        path.parent.mkdir(exist_ok=True)
        with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "serrate"}):
            chart.savefig(path, metadata={"Date": None, "Creator": None})
