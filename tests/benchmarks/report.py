"""Tables, and their place in docs/performance.md."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from workloads import ROOT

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


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    """The columns after the first `labels` hold numbers."""
    alignment = ["---"] * labels + ["---:"] * (len(header) - labels)
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [header, alignment, *rows])


def _marked(key: str, text: str) -> str:
    return f"<!-- {key}: written by ./dev bench -->\n\n{text}\n\n<!-- end of {key} -->"


def _find_block(key: str, page: str) -> re.Match[str] | None:
    start, end = map(re.escape, _marked(key, "\0").split("\0"))
    return re.search(f"{start}(.*?){end}", page, re.DOTALL)


def read_block(key: str) -> str:
    found = _find_block(key, PAGE.read_text(encoding="utf-8"))
    return found[1] if found else ""


def write_block(key: str, text: str) -> None:
    """A new block goes at the end of the page or, if its key is "section/part", at the end of that section."""
    page, block = PAGE.read_text(encoding="utf-8"), _marked(key, text)
    if found := _find_block(key, page):
        page = page[: found.start()] + block + page[found.end() :]
    elif section := _find_block(key.rpartition("/")[0], page):
        page = f"{page[: section.end(1)]}\n\n{block}{page[section.end(1) :]}"
    else:
        page = f"{page}\n{block}\n"
    PAGE.write_text(page, encoding="utf-8")


@dataclass
class Report:
    """What one part of a run found. It prints each paragraph as it is added."""

    paragraphs: list[str] = field(default_factory=list)

    def say(self, text: str) -> None:
        self.paragraphs.append(text)
        print(text, end="\n\n", flush=True)

    def table(self, caption: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        self.say(f"{caption}\n\n{markdown_table(['', *header], rows)}")
