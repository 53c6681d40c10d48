"""to_root, read back by uproot and by from_root."""

import io

import numpy as np
import pytest
import serrate as sr
import uproot
from root_files import assert_as_in_uproot, assert_same, nanoaod, write_tree

DTYPES = ["bool", "float32", "float64", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]


@pytest.fixture
def skim(tmp_path):
    return tmp_path / "skim.root"


@pytest.fixture
def events(tmp_path):
    return sr.from_root(write_tree(tmp_path / "events.root", nanoaod(200), 50), schema="nanoaod")


@pytest.mark.parametrize("rntuple", [False, True])
@pytest.mark.parametrize("compression", ["zstd", "zlib", "lz4", "lzma", None])
def test_each_dtype_is_kept(skim, compression, rntuple):
    columns = {f"flat_{dtype}": sr.values_astype([1, 0, 100] * 50, dtype) for dtype in DTYPES}
    columns |= {f"list_{dtype}": sr.values_astype([[1, 0], [], [100]] * 50, dtype) for dtype in DTYPES}
    columns |= {"text": sr.Array(["a", "", "µ"] * 50), "matrix": sr.from_numpy(np.arange(900).reshape(150, 2, 3))}
    sr.to_root(columns, skim, compression=compression, rntuple=rntuple)
    with uproot.open(skim) as file:
        assert file.classname_of("Events") == ("ROOT::RNTuple" if rntuple else "TTree")
        for name, column in columns.items():
            assert_same(column, file["Events"][name].array(), name)
    assert_as_in_uproot(sr.from_root(skim), skim)


@pytest.mark.parametrize("rntuple", [False, True])
def test_a_skim_reads_back_with_its_references(events, skim, rntuple):
    chosen = events[events.MET.pt > 50]
    chosen["Muon"] = chosen.Muon[chosen.Muon.pt > 30]
    chosen["Muon", "scaled"] = chosen.Muon.pt * 2
    sr.to_root(chosen, skim, rntuple=rntuple)
    assert not [name for name in uproot.open(skim)["Events"].keys() if "_entry" in name or "_rank" in name]  # noqa: SIM118
    again = sr.from_root(skim, schema="nanoaod")
    assert again.fields == chosen.fields
    for pick in (
        lambda rows: rows.event,
        lambda rows: rows.MET.px,
        lambda rows: rows.Muon.scaled,
        lambda rows: rows.Muon.matched_jet.pt,
        lambda rows: rows.GenPart.children.pdgId,
    ):
        assert_same(pick(again), sr.to_awkward(pick(chosen)))


def test_a_skim_of_derived_objects(events, skim):
    chosen = events[sr.num(events.Muon) > 1]
    leading = chosen.Muon[sr.argmax(chosen.Muon.pt, axis=1, keepdims=True)][:, 0]
    pairs = sr.combinations(chosen.Muon, 2, fields=["a", "b"])
    sr.to_root({"lead": leading, "pair": pairs, "mass": (pairs.a + pairs.b).mass}, skim)
    flat = sr.from_root(skim)
    assert not [name for name in flat.fields if "_entry" in name]
    assert flat.lead_pt.to_list() == leading.pt.to_list()
    assert flat.pair_b_eta.to_list() == pairs.b.eta.to_list()


def test_the_fields_that_a_union_does_not_share_are_not_dropped(skim):
    muons, electrons = sr.Array([[{"pt": 1.5, "id": True}], []]), sr.Array([[], [{"pt": 2.5, "r9": 0.5}]])
    leptons = sr.concatenate([muons, electrons], axis=1)
    with pytest.raises(TypeError, match=r"cannot have L\.id, L\.r9, which only some"):
        sr.to_root({"L": leptons}, skim)
    sr.to_root({"L": leptons[leptons.fields]}, skim)
    assert sr.from_root(skim).fields == ["nL", "L_pt"]
    sr.to_root({"L": sr.fill_none(sr.merge_union_of_records(leptons), 0)}, skim)
    assert sr.from_root(skim)[["L_id", "L_r9"]].to_list() == [{"L_id": [1], "L_r9": [0]}, {"L_id": [0], "L_r9": [0.5]}]


@pytest.mark.parametrize("rntuple", [False, True])
def test_sums_read_back_as_four_vectors(events, skim, rntuple):
    sums = {"H": events.Muon.sum(), "Twice": events.Muon.add(events.Muon), "Scaled": events.Muon * 2}
    assert sums["Twice"].charge.to_list() == (2 * events.Muon.charge).to_list()
    sr.to_root(sums, skim, rntuple=rntuple)
    again = sr.from_root(skim, schema="nanoaod")
    for name, vectors in sums.items():
        assert sr.array_equal(again[name].mass, vectors.mass, equal_nan=True)
    with pytest.raises(AttributeError, match=r"did you mean H\.charge\?"):
        again.H_charge  # noqa: B018


def test_the_mass_that_the_schema_adds_is_not_written(skim):
    sr.to_root({"FsrPhoton": [[{"pt": 1.5, "eta": 0.5, "phi": 0.0}], []]}, skim)
    events, branches = sr.from_root(skim, schema="nanoaod"), sr.from_root(skim).fields
    sr.to_root(sr.materialize(events), skim)
    assert sr.from_root(skim).fields == branches
    events["FsrPhoton", "mass"] = events.FsrPhoton.mass + 1
    sr.to_root(events, skim)
    assert sr.from_root(skim).FsrPhoton_mass.to_list() == [[1], []]


@pytest.mark.parametrize("rntuple", [False, True])
def test_a_skim_that_no_event_passes(events, skim, rntuple):
    sr.to_root(events[events.MET.pt < 0], skim, rntuple=rntuple)
    assert str(sr.from_root(skim, schema="nanoaod").Muon.pt.type) == "0 * var * float32"


@pytest.mark.parametrize("schema", [None, pytest.param("nanoaod", marks=pytest.mark.long)])
def test_a_skim_of_real_nanoaod_has_its_branches(test_data, skim, schema):
    source = test_data / "events/ttbar.root"
    sr.to_root(sr.from_root(source, schema=schema)[::3], skim)
    original, written = (uproot.open(path)["Events"] for path in (source, skim))
    for name in original.keys():  # noqa: SIM118
        expected = original[name].array()[::3]
        is_counted_anew = schema and name[0] == "n"
        assert_same(sr.from_awkward(written[name].array()), np.int32(expected) if is_counted_anew else expected, name)


def test_many_rows_become_several_baskets(skim):
    columns = {"x": sr.Array(np.arange(100_000)), "y": sr.unflatten(np.arange(150_000.0), np.arange(100_000) % 4)}
    sr.to_root(columns, skim, "folder/T")
    assert uproot.open(skim)["folder/T/y"].num_baskets > 1
    assert sr.array_equal(sr.from_root(skim)[["x", "y"]], sr.Array(columns))


def test_lists_of_other_lengths_get_their_own_counter(skim):
    columns = {"nJet": [2, 1], "Jet_pt": [[1.5], []], "Jet_eta": [[0.5, 1.0], [2.0]]}
    sr.to_root(columns, skim)
    assert {name: uproot.open(skim)["Events"][name].array().to_list() for name in columns} == columns
    assert sr.from_root(skim)[list(columns)].to_list() == sr.Array(columns).to_list()


def test_an_rntuple_has_nested_lists_and_missing_values(skim):
    rows = [{"x": [[1], []], "y": None, "z": {"a": 1.5}}, {"x": [], "y": 2, "z": {"a": 2.5}}]
    sr.to_root(rows, skim, rntuple=True)
    assert sr.from_root(skim).to_list() == uproot.open(skim)["Events"].arrays().to_list() == rows


def test_a_file_object_and_the_file_that_is_being_read(events, tmp_path):
    sr.to_root(events[["event"]], file := io.BytesIO())
    assert sr.from_root(io.BytesIO(file.getvalue())).event.to_list() == list(range(200))
    sr.to_root(events[:3], tmp_path / "events.root")
    assert sr.from_root(tmp_path / "events.root").event.to_list() == [0, 1, 2]


@pytest.mark.parametrize(
    ("rows", "options", "kind", "message"),
    [
        ([1, 2], {}, TypeError, "needs records with fields"),
        ({"x": [1, None]}, {}, ValueError, '"x" has missing values'),
        ({"x": [[1, None]]}, {}, ValueError, '"x" has missing values'),
        ({"x": [[[1]]]}, {}, TypeError, r'cannot have "x", of type var \* var \* int64'),
        ({"x": [1j]}, {}, TypeError, "complex128"),
        ({"x": [1j]}, {"rntuple": True}, TypeError, "cannot write this type"),
        ({"x": [[]]}, {"rntuple": True}, TypeError, "cannot write this type"),
        ({"x": [[{"a": 1}, None]]}, {"rntuple": True}, TypeError, 'the records of "x" may be missing'),
        ({"x": [[{"a": 1}, None]]}, {}, ValueError, '"x_a" has missing values'),
        ({"a_b": [1], "a": [{"b": 2}]}, {}, ValueError, 'two fields would become the branch "a_b"'),
        ({"x": [1]}, {"compression": "gzip"}, ValueError, "compression must be one of"),
        ({"x": [1]}, {"compression_level": 99}, ValueError, "level"),
        ({"x": [1]}, {"tree": ""}, ValueError, "needs a name"),
    ],
)
def test_a_refused_write_leaves_the_old_file(skim, rows, options, kind, message):
    skim.write_text("old")
    with pytest.raises(kind, match=message):
        sr.to_root(rows, skim, **options)
    assert [path.read_text() for path in skim.parent.iterdir()] == ["old"]


def test_a_folder_that_is_not_there(tmp_path):
    with pytest.raises(OSError, match=r'cannot write ".*absent/x\.root"'):
        sr.to_root({"x": [1]}, tmp_path / "absent/x.root")
