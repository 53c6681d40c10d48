"""materialize on any nest, the printed plan, and what explain puts down to each line."""

import dataclasses
import re

import numpy as np
import pytest
import serrate as sr


@pytest.fixture
def path(tmp_path):
    pt = sr.unflatten(np.arange(3000.0), np.full(1000, 3))
    sr.to_parquet(sr.Array({"Jet": sr.zip({"pt": pt, "eta": pt % 5 - 2, "phi": pt / 1000})}), tmp_path / "e.parquet")
    return tmp_path / "e.parquet"


def test_twenty_histograms_read_and_wait_as_one_does(path, backend):
    def spectra(count):
        jets = sr.from_parquet(path).Jet
        return {k: sr.histogram(jets[abs(jets.eta) < 2].pt + k, bins=2, range=(0, 6000)) for k in range(count)}

    one, twenty = sr.explain(spectra, 1), sr.explain(spectra, 20)
    assert sorted(twenty.columns) == ["Jet.eta", "Jet.pt"]
    assert twenty.bytes_read == one.bytes_read
    assert twenty.synchronizations <= one.synchronizations
    pt = np.arange(3000.0)
    for k, spectrum in twenty.result.items():
        assert spectrum.counts.tolist() == np.histogram(pt[abs(pt % 5 - 2) < 2] + k, 2, (0, 6000))[0].tolist()


def test_materialize_reaches_into_any_nest():
    @dataclasses.dataclass(slots=True)
    class Slotted:
        inside: object

    class Plain:
        pass

    x = sr.Array([[1, 2], [3]])
    arrays = [x + k for k in range(1, 5)]
    plain = Plain()
    plain.inside, plain.itself = arrays[0], plain
    nest = {"a": [plain, None, "text"], 7: (Slotted({"deep": arrays[1]}), arrays[2]), "numpy": np.ones(2)}
    assert sr.materialize(nest) is nest
    assert [array.is_virtual for array in arrays] == [False, False, False, True]


def test_a_plan_names_the_scripts_lines_and_reads_nothing(path):
    with sr.explain() as report:
        jets = sr.from_parquet(path).Jet
        totals = sr.sum(jets.pt * 2, axis=1)
        text = sr.plan({"totals": totals})
    assert report.columns == []
    assert "Jet.pt" in text
    number = int(re.search(r"reduce .* test_plan\.py:(\d+) +sum, with multiply", text)[1])
    with open(__file__) as source:
        assert "totals = sr.sum" in source.readlines()[number - 1]


def test_explain_puts_work_down_to_lines_whatever_is_returned(path, backend):
    kept = []

    def analysis():
        jets = sr.from_parquet(path).Jet
        ordered = sr.sort(jets.pt)
        kept.append(sr.histogram(ordered, bins=2, range=(0, 10)))
        return "done"

    report = sr.explain(analysis)
    assert report.result == "done"
    lines = {line.text.partition("(")[0]: line for line in report.lines}
    assert lines["ordered = sr.sort"].kernels["sort"] == 1
    assert lines["ordered = sr.sort"].bytes_allocated >= 24000
    assert lines["kept.append"].kernels["histogram"] == 1
    assert sum(line.bytes_loaded for line in report.lines) >= 24000
    assert sum(line.kernels.total() for line in report.lines) == report.kernels.total()
    assert all(line.file == __file__ for line in report.lines)
    assert "ordered = sr.sort(jets.pt)" in repr(report)


def test_the_program_explains_and_plans_by_line(serrate, path):
    arguments = ("query", "-e", "pt = sort(events.Jet.pt)\nmax(pt, axis=1)", f"events={path}")
    report = serrate.run(*arguments, "--explain").stderr
    assert re.search(r"-e:1 .*1 sort.* pt = sort\(events.Jet.pt\)", report), report
    assert re.search(r"-e:2 .* reduce.* max\(pt, axis=1\)", report), report
    plan = serrate.output(*arguments, "--plan")
    assert re.search(r"sort .* -e:1 +sort", plan), plan
