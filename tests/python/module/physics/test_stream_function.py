"""sr.stream with a Python function, against the same function on all the rows."""

import collections
import io
import json
import signal
import traceback

import hist
import numpy as np
import pytest
import serrate as sr
import uproot
from conftest import ROOT, run_python
from examples import script_and_output

FILES, ROWS, GROUP = 3, 600, 50
KINDS = {"parquet": {}, "root": {"schema": "nanoaod"}}
Counts = collections.namedtuple("Counts", "events jets")


def make_events(number):
    random = np.random.default_rng(number)
    counts = random.poisson(2, ROWS)
    # The first file's type is narrower than the dataset's.
    pt = random.exponential(40, counts.sum()).astype(np.float32 if number == 0 else np.float64)
    jets = {"pt": pt} | {name: random.normal(size=len(pt)) for name in ("eta", "phi", "mass")}
    muons = {"pt": pt / 2, "jetIdx": np.zeros(len(pt), np.int32)}
    events = np.arange(ROWS) + number * ROWS
    return sr.Array(
        {
            "event": events,
            # Later parts bring new runs, to both of the fills that use them.
            "run": (events // 130) * 7 % 11,
            # Of many magnitudes, so that a float sum would depend on its order.
            "weight": random.normal(size=ROWS) * 10.0 ** random.integers(-30, 30, ROWS),
            "Jet": sr.unflatten(sr.zip(jets), counts),
            "Muon": sr.unflatten(sr.zip(muons), counts),
        }
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    for number in range(FILES):
        events = make_events(number)
        sr.to_parquet(events, folder / f"{number}.parquet", row_group_size=GROUP)
        columns = {name: sr.to_awkward(events[name]) for name in events.fields}
        with uproot.recreate(folder / f"{number}.root") as file:
            tree = file.mktree("Events", {name: column.type.content for name, column in columns.items()})
            for start in range(0, ROWS, GROUP):
                tree.extend({name: column[start : start + GROUP] for name, column in columns.items()})
            file.mktree("Runs", {"count": np.int64}).extend({"count": np.array([ROWS])})
    return folder


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def analysis():
    """A closure, which a worker can run without importing this file."""

    def analyse(events):
        jets = events.Jet[events.Jet.pt > 20]
        ours = sr.hist.Hist.new.Reg(8, 0, 200).IntCat([], growth=True).Weight()
        ours.fill(jets.pt * 1.1, events.run, weight=events.weight).fill(jets.pt, events.run + 5, weight=0.1)
        theirs = hist.Hist.new.Int(0, 4).IntCat([], growth=True).Double()
        theirs.fill(sr.num(jets), events.run)
        return {
            "ours": ours * 0.3,
            "theirs": theirs,
            "plain": sr.histogram(jets.eta, 5, (-2, 2), weights=events.weight),
            "cutflow": {"all": sr.total(events.weight), "none": None},
            "counts": (len(events), sr.sum(sr.num(jets))),
            "rows": (events[sr.num(jets) > 2], {"pt": sr.max(jets.pt, axis=1)}),
        }

    return analyse


def whole(folder, kind):
    if kind == "root":
        return sr.from_root(f"{folder}/*.root", schema="nanoaod", backend="reference")
    return sr.from_parquet(f"{folder}/*.parquet", backend="reference")


def assert_same(result, expected):
    assert list(result) == list(expected)
    for name in ("ours", "theirs", "plain", "cutflow", "counts"):
        assert result[name] == expected[name], name
    assert sr.digest(result["rows"]) == sr.digest(expected["rows"])
    assert type(result["rows"][0].Jet) is type(expected["rows"][0].Jet)


@pytest.mark.parametrize("kind", KINDS)
def test_parts_of_any_size_give_the_bits_of_the_whole(backend, folder, kind):
    expected = analysis()(whole(folder, kind))
    assert list(expected["ours"].axes[1]) == [0, 7, 3, 10, 6, 2, 9, 5, 1, 8, 4, 12, 15, 11, 14, 13]
    for source, rows in ((f"{folder}/*.{kind}", GROUP), (sorted(folder.glob(f"*.{kind}")), 7 * GROUP)):
        result = sr.stream(analysis(), events=source, part_rows=rows, **KINDS[kind])
        assert_same(result, expected)
        assert sr.backend(result["rows"][0]) == backend


@pytest.mark.parametrize("kind", KINDS)
def test_dask_gives_the_bits_of_the_whole(client, folder, kind, monkeypatch):
    monkeypatch.chdir(folder)
    result = sr.stream(analysis(), events=f"*.{kind}", part_rows=3 * GROUP, client=client, **KINDS[kind])
    assert_same(result, analysis()(whole(folder, kind)))


def test_each_part_has_the_branches_of_all_files(client, tmp_path):
    for name, rows in {"a": {"x": [1]}, "b": {"x": np.zeros(0), "z": np.zeros(0)}, "c": {"x": [2], "y": [3]}}.items():
        sr.to_root(rows, tmp_path / f"{name}.root")
    for where in (None, client):
        rows = sr.stream(lambda e: sr.zip([e.x, e.y, e.z]), events=f"{tmp_path}/*.root", client=where)
        assert rows.to_list() == [(1, None, None), (2, 3, None)]
        assert str(rows["0"].type) == "2 * int64"


def test_parts_run_on_the_backend_that_is_named(client, folder):
    def count(events):
        return {(sr.backend(events), sr.backend(sr.Array([1]))): len(events)}

    for where in (None, client):
        result = sr.stream(count, events=folder, backend="reference", client=where)
        assert result == {("reference", "reference"): FILES * ROWS}


def test_references_are_followed_within_each_part(folder):
    def matched(events):
        return events.Muon[events.run > 2].matched_jet.pt

    result = sr.stream(matched, events=f"{folder}/*.root", schema="nanoaod", part_rows=GROUP)
    assert sr.digest(result) == sr.digest(matched(whole(folder, "root")))


def test_named_datasets_come_back_by_name(client, folder):
    datasets = {"signal": f"{folder}/0.root:Events", "data": [folder / "1.parquet", folder / "2.parquet"]}
    datasets["runs"] = f"{folder}/*.root:Runs"
    for where in (None, client):
        seen = []
        result = sr.stream(
            lambda events, factor: {events.attrs["dataset"]: len(events) * factor},
            events=datasets,
            factor=2,
            client=where,
            progress=lambda *rows, seen=seen: seen.append(rows),
        )
        assert result == {"signal": {"signal": 1200}, "data": {"data": 2400}, "runs": {"runs": 6}}
        assert seen == [(done, 1803) for done in (0, 600, 1200, 1800, 1801, 1802, 1803)]


def test_a_tree_is_named_and_a_url_or_a_file_object_is_read(folder):
    import fsspec

    assert sr.stream(lambda runs: sr.sum(runs["count"]), runs=f"{folder}/*.root", tree="Runs") == FILES * ROWS
    for kind, options in KINDS.items():
        content = (folder / f"1.{kind}").read_bytes()
        fsspec.filesystem("memory").pipe(f"/streamed/1.{kind}", content)
        for source in (f"memory://streamed/*.{kind}", io.BytesIO(content)):
            rows = sr.stream(lambda events: events.event, events=source, part_rows=GROUP, **options)
            assert rows.to_list() == list(range(ROWS, 2 * ROWS))


def test_query_text_reads_root_files_and_keeps_inputs_named_tree_and_schema(folder):
    assert sr.stream("e.count", e=f"{folder}/*.root:Runs").to_list() == [ROWS] * FILES
    assert sr.stream("schema[tree.run]", tree=folder / "0.parquet", schema=np.arange(11) * 2)[130] == 14


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_columns_that_are_used_are_read(folder, kind):
    options = {"events": f"{folder}/*.{kind}", "part_rows": GROUP, **KINDS[kind]}
    report = sr.explain(sr.stream, lambda events: sr.total(events.Jet.eta * events.weight), **options)
    assert sorted(report.columns) == ["Jet.eta", "weight"]


def test_small_groups_are_merged_but_not_across_files(tmp_path):
    random = np.random.default_rng(0)
    # Some 20 MB, which a query would take in three parts.
    sr.to_parquet(random.random((300_000, 8)), tmp_path / "a.parquet", row_group_size=10_000, compression=None)
    sizes = sr.stream(lambda events: sr.Array([len(events)]), events=[tmp_path / "a.parquet"] * 2)
    assert sizes.to_list() == [200_000, 100_000] * 2


def test_containers_keep_their_classes_and_may_lack_keys(folder):
    def count(events):
        runs = collections.Counter(events.run.to_list())
        return Counts(runs, np.uint8(200)) if events.event[0] >= GROUP else None

    result = sr.stream(count, events=folder, part_rows=GROUP)
    assert (type(result), type(result.events), result.jets) == (Counts, collections.Counter, 200 * 35)
    assert result.events == collections.Counter(sr.from_parquet(folder).run[GROUP:].to_list())


def test_a_dataset_with_no_rows_gives_an_empty_result(client, tmp_path):
    sr.to_parquet(make_events(1)[:0], tmp_path / "empty.parquet")
    for where in (None, client):
        result = sr.stream(analysis(), events=tmp_path / "empty.parquet", client=where)
        assert_same(result, analysis()(make_events(1)[:0]))


def test_rows_go_to_the_output_in_order(client, folder, tmp_path):
    def skim(events):
        return events[sr.num(events.Jet) > 2]

    for where in (None, client):
        assert sr.stream(skim, events=folder, part_rows=GROUP, output=tmp_path / "skim.parquet", client=where) is None
        assert sr.digest(sr.from_parquet(tmp_path / "skim.parquet")) == sr.digest(skim(whole(folder, "parquet")))
    with pytest.raises(TypeError, match="must return one array of rows"):
        sr.stream(len, events=folder, output=tmp_path / "count.parquet")
    assert [path.name for path in tmp_path.iterdir()] == ["skim.parquet"]


@pytest.mark.parametrize("first", [0, ROWS + 7, FILES * ROWS])
def test_rows_go_to_one_ttree(client, folder, tmp_path, first):
    def skim(events):
        return events[events.event >= first]

    sr.to_root(skim(whole(folder, "root")), tmp_path / "whole.root")
    options = {"events": f"{folder}/*.root", "schema": "nanoaod", "part_rows": GROUP, "output": tmp_path / "skim.root"}
    for where in (None, client):
        assert sr.stream(skim, client=where, **options) is None
        assert sr.digest(sr.from_root(tmp_path / "skim.root")) == sr.digest(sr.from_root(tmp_path / "whole.root"))


def test_parts_of_a_ttree_must_agree_in_type(folder, tmp_path):
    def drifting(events):
        return sr.zip({"x": events.event * (1 if events.event[0] == 0 else 0.5)})

    with pytest.raises(TypeError, match=r"has \{x: float64\} where earlier parts had \{x: int64\}"):
        sr.stream(drifting, events=folder, part_rows=GROUP, output=tmp_path / "skim.root")
    assert not list(tmp_path.iterdir())


SHARED = sr.hist.Hist.new.Int(0, 11).Double()


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda e: {"sum": (1, sr.sum(e.weight))}, TypeError, r"result\['sum'\]\[1\], of type float64: .*sr\.total"),
        (lambda e: 0.5, TypeError, "would depend on the size of the parts"),
        (lambda e: sr.to_numpy(e.run), TypeError, r"return sr\.Array\(x\) for rows"),
        (lambda e: [1], TypeError, "could be rows or sums"),
        (lambda e: len(e) > 0, TypeError, "of type bool: return histograms"),
        (lambda e: 1 if e.event[0] else e.run, TypeError, "50 to 99 .* is an integer, but was an array in earlier"),
        (lambda e: (1,) * (1 + bool(e.event[0])), TypeError, "is a tuple of 2, but was a tuple of 1"),
        (lambda e: sr.histogram(e.Jet.pt), ValueError, "rows 50 to 99 .* different edges"),
        (lambda e: SHARED.fill(e.run), ValueError, "the same histogram for two parts"),
        (lambda e: next(iter(())), RuntimeError, "StopIteration"),
    ],
)
def test_a_result_that_cannot_be_combined_is_explained(folder, function, error, message):
    with pytest.raises(error, match=message):
        sr.stream(function, events=folder, part_rows=GROUP)


def test_a_wrong_call_is_explained(folder, tmp_path):
    for arguments, error, message in [
        ({"a": folder, "b": folder}, TypeError, "not 2; call it events"),
        ({"events": {"a": folder}, "output": tmp_path / "a.parquet"}, ValueError, "the rows of one dataset"),
        ({"events": [f"{folder}/0.root:Events", f"{folder}/0.root:Runs"]}, ValueError, "two trees"),
        ({"events": folder / "0.root", "schema": "nano"}, ValueError, 'must be "nanoaod"'),
        ({"events": folder / "0.parquet", "schema": "nanoaod"}, OSError, "a ROOT file"),
        ({}, TypeError, "not 0; call it events"),
        ({"events": sr.Array([1])}, TypeError, "events must name files"),
        ({"events": []}, ValueError, "events is empty"),
        ({"events": {"a": folder, "b": []}}, ValueError, r"events\['b'\] is empty"),
        ({"events": {f"{folder}/0.root": "Events"}}, ValueError, 'write ".*0.root:Events"'),
        ({"events": {"a": {"files": {f"{folder}/0.root": "Events"}}}}, TypeError, 'give its "files" alone'),
        ({"events": folder, "output": tmp_path / "skim.root:T"}, ValueError, 'its tree is always "Events"'),
    ]:
        with pytest.raises(error, match=message):
            sr.stream(len, **arguments)
    with pytest.raises(TypeError, match="an input needs a name"):
        sr.stream(len, folder)
    with pytest.raises(TypeError, match="need a function"):
        sr.stream("events", events=folder / "0.root", schema="nanoaod")
    with pytest.raises(ValueError, match="a ROOT file only for a function"):
        sr.stream("events", events=folder, output=tmp_path / "skim.root")


def test_a_failure_names_the_file_and_the_rows_and_keeps_its_type_and_traceback(client, folder):
    def divide(events):
        return 1 // int(events.event[0] - 700)

    def look_up(events):
        return {}["jes"]

    for where in (None, client):
        options = {"part_rows": GROUP, "client": where, "tree": "Events"}
        with pytest.raises(ZeroDivisionError) as caught:
            sr.stream(divide, events={"ttbar": f"{folder}/*.root"}, **options)
        assert str(caught.value).startswith(f"in rows 100 to 149 of {folder}/1.root (dataset 'ttbar'): integer div")
        assert traceback.extract_tb(caught.tb)[-1].name == "divide"
        with pytest.raises(AttributeError) as caught:
            sr.stream(lambda events: events.Jets, events=folder / "2.root", **options)
        assert str(caught.value).startswith(f'in rows 0 to 49 of {folder}/2.root: no field "Jets"')
        with pytest.raises(KeyError) as caught:
            sr.stream(look_up, events=folder / "2.root", **options)
        assert (caught.value.args, caught.value.__notes__) == (("jes",), [f"in rows 0 to 49 of {folder}/2.root"])


def test_ctrl_c_and_a_token_stop_a_stream(client, folder, tmp_path):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    for where in (None, client):
        options = {"events": folder, "part_rows": GROUP, "client": where}
        for output in (None, tmp_path / "skim.parquet"):
            with pytest.raises(KeyboardInterrupt):
                sr.stream(
                    lambda events: events.run,
                    progress=lambda done, _: done > ROWS and signal.raise_signal(signal.SIGINT),
                    output=output,
                    **options,
                )
        with sr.cancellation_scope(token := sr.CancellationToken()), pytest.raises(sr.CancelledError):
            sr.stream(len, progress=lambda done, _: done > ROWS and token.cancel(), **options)
    signal.signal(signal.SIGINT, previous)
    assert list(tmp_path.iterdir()) == []


def test_a_script_sends_its_functions_and_corrections_to_the_workers(client, folder):
    inputs = [{"name": "pt", "type": "real"}]
    data = {"nodetype": "binning", "input": "pt", "edges": [0, 30, 60], "content": [0.5, 2.0], "flow": "clamp"}
    correction = {"name": "sf", "version": 1, "inputs": inputs, "output": {"name": "sf", "type": "real"}, "data": data}
    script = """
        import collections, sys
        import serrate as sr
        from distributed import Client

        SF = sr.corrections.CorrectionSet.from_string(sys.argv[3])
        Sums = collections.namedtuple("Sums", "weight events")

        def analyse(events, mask):
            good = events[mask(events.run, events.event)]
            return Sums(sr.total(SF["sf"].evaluate(good.Jet.pt)), len(good))

        def with_mask(mask):
            return lambda events: analyse(events, mask)

        function = with_mask(sr.corrections.LumiMask.from_string('{"7": [[140, 239]]}'))
        with Client(sys.argv[1]) as client:
            result = sr.stream(function, events=sys.argv[2], client=client, part_rows=50)
        print(float(result.weight), result.events)
    """
    corrections = json.dumps({"schema_version": 2, "corrections": [correction]})
    pt = sr.to_numpy(sr.flatten(make_events(0).Jet.pt[140:240]))
    printed = run_python(script, client.scheduler.address, folder, corrections).stdout
    assert printed == f"{np.where(pt < 30, 0.5, 2.0).sum()} 100\n"


def test_a_part_is_freed_before_the_next_is_read(folder):
    def in_use(events):
        before = sr.memory_use().in_use
        kept = sr.hist.Hist.new.Reg(2, 0, 100).Double().fill(events.Muon.matched_jet.pt)
        return kept, {before: 1}

    _, levels = sr.stream(in_use, events=[folder / "1.root"] * 3, schema="nanoaod", part_rows=GROUP)
    assert max(levels) - min(levels) < GROUP * 8


def test_the_manuals_example_prints_what_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (page := tmp_path / "section.md").write_text((ROOT / "docs/streaming.md").read_text().split("## A Python func")[1])
    script, output = script_and_output(page)
    assert len(output) == 3
    assert run_python(script).stdout.splitlines() == output
