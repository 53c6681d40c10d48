"""The table and the figure that lead docs/performance.md, made from the tables further down that page."""

import re

from report import PAGE, markdown_table, read_block, times, write_block
from timing import geometric_mean, ratios
from workloads import EVENTS, QUERIES

FIGURE = "figures/queries.svg"


def query_times(block: str, label: str) -> dict[str, float]:
    """The milliseconds in a row of the page, or none if it has no such row."""
    found = re.search(rf"^\| {re.escape(label)} \|(.*)\|$", read_block(block), re.MULTILINE)
    cells = zip(QUERIES, found[1].split("|"), strict=True) if found else []
    return {name: float(cell.replace(",", "")) for name, cell in cells if cell.strip()}


def draw(lines: list[tuple[str, str, int, dict[str, float]]]) -> None:
    """Each line has a label, a style, a number of events and their milliseconds."""
    import matplotlib
    from matplotlib.figure import Figure

    chart = Figure(figsize=(8.5, 4), layout="constrained")
    axes = chart.subplots()
    for label, style, events, milliseconds in lines:
        rates = [events / time / 1e3 for time in milliseconds.values()]
        axes.plot(list(milliseconds), rates, style, label=label, fillstyle="full" if "Serrate" in label else "none")
    axes.set(yscale="log", ylabel="million events a second (higher is faster)")
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.grid(alpha=0.3)
    chart.legend(loc="outside right upper", frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "serrate"}):
        chart.savefig(PAGE.parent / FIGURE, metadata={"Date": None, "Creator": None})


def write_summary() -> None:
    """Of the CPUs on the page, it takes the one with the most cores."""
    cores = max(map(int, re.findall(r"<!-- cpu-(\d+)/queries:", PAGE.read_text(encoding="utf-8"))))
    one, every, awkward, numba = (
        query_times(f"cpu-{cores}/queries", label)
        for label in ("`cpu`, 1 thread", "`cpu`, all threads", "Awkward", "Numba, `prange`")
    )
    warm, first = (query_times("gpu/queries", label) for label in ("`cuda`, warmed up", "`cuda`, first run"))
    on_gpu, on_cpu = (query_times("gpu/awkward", f"Awkward on {place}") for place in ("CUDA", "the CPU"))
    from_file = (query_times(f"cpu-{cores}/file", label) for label in ("`cpu`, all threads", "Awkward"))
    rows = []
    for where, peer, ours, theirs in (
        ("One core", "Awkward", one, awkward),
        (f"{cores} cores", f"Numba loops on {cores} cores", every, numba),
        (f"{cores} cores, from a Parquet file", "Awkward, from that file", *from_file),
        ("A GPU, first run", "Awkward on that GPU, warmed up", first, on_gpu),
        ("A GPU, warmed up", "Awkward on that GPU, warmed up", warm, on_gpu),
        ("A GPU, warmed up", "Awkward on the CPU", warm, on_cpu),
    ):
        if gains := ratios(theirs, ours).values():
            rows.append([where, peer, *map(times, (geometric_mean(gains), min(gains), max(gains)))])
    draw(
        [
            ("Serrate, GPU, warmed up", "C0o", EVENTS["cuda"], warm),
            ("Serrate, GPU, first run", "C0v", EVENTS["cuda"], first),
            ("Awkward, GPU", "C0o", EVENTS["cuda"], on_gpu),
            (f"Serrate, {cores} cores", "C1s", EVENTS["cpu"], every),
            (f"Numba, {cores} cores", "C1s", EVENTS["cpu"], numba),
            ("Serrate, one core", "C2D", EVENTS["cpu"], one),
            ("Awkward, CPU", "C2D", EVENTS["cpu"], awkward),
        ]
    )
    table = markdown_table(["Serrate on", "Against", "Speed-up, mean", "Least", "Most"], rows, labels=2)
    write_block("summary", f"{table}\n\n![Events per second for each query]({FIGURE})")


if __name__ == "__main__":
    write_summary()
