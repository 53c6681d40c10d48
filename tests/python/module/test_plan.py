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


def test_work_on_memory_that_its_owner_changes_is_neither_shared_nor_put_off():
    block = np.zeros(4)
    x = sr.from_numpy(block, backend="cpu", copy=False)
    spectra, results = [], []
    for k in range(3):
        block[:] = [k, k, 2, 0]
        spectra.append(sr.histogram(x[:2], bins=3, range=(0, 3)))
        results.append(sr.materialize([x * 2, x[x > 1], x[:2] + 1]))
    assert [spectrum.counts.tolist() for spectrum in spectra] == [[2, 0, 0], [0, 2, 0], [0, 0, 2]]
    assert sr.to_list(results[2]) == [[4, 4, 4, 0], [2, 2, 2], [3, 3]]
    assert sr.to_list(results[0]) == [[0, 0, 4, 0], [2], [1, 1]]


def test_a_generator_that_raises_fails_its_own_histogram_alone():
    def broken():
        raise KeyError("gone")

    form = {"class": "NumpyArray", "primitive": "float64", "form_key": "x"}
    with sr.explain():
        bad = sr.histogram(sr.from_buffers(form, 1, {"x-data": broken}), 2, (0, 2))
        good = sr.histogram([0.5], 2, (0, 2))
    assert good.counts.tolist() == [1, 0]
    with pytest.raises(KeyError, match="gone"):
        bad.counts  # noqa: B018


def test_waiting_histograms_stay_within_a_memory_limit():
    with sr.default_backend("cpu:memory=40MB"):
        x = sr.from_numpy(np.arange(250_000.0))
        spectra = [sr.histogram(sr.materialize(x + k), 1, (0, 1e6)) for k in range(100)]
        assert [spectrum.counts[0] for spectrum in spectra] == [250_000] * 100


def test_a_value_far_larger_than_memory_serves_two_histograms():
    with sr.default_backend("cpu:memory=8MB"):
        y = sr.from_numpy(np.arange(1500.0))
        waves = np.sin(y[:, None] * y[None, :])
        assert [sr.histogram(waves, bins, (-1, 1)).counts.sum() for bins in (2, 3)] == [1500**2] * 2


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
    nest = {"a": [plain, None, "text"], 7: (Slotted({"deep": arrays[1]}), {1: arrays[2]}.values()), "numpy": np.ones(2)}
    assert sr.materialize(nest) is nest
    assert [array.is_virtual for array in arrays] == [False, False, False, True]


def test_a_plan_names_the_scripts_lines_and_reads_nothing(path):
    with sr.explain() as report:
        jets = sr.from_parquet(path).Jet
        totals = sr.sum(jets.pt * 2, axis=1)
        text = sr.plan({"totals": totals})
    assert report.columns == []
    assert "Jet.pt" in text
    number = int(re.search(r"reduce .* test_plan\.py:(\d+) +sum \(fused: multiply\)", text)[1])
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
