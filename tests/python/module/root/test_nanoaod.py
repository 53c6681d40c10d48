"""schema="nanoaod", against plain loops over what uproot reads."""

import pickle

import awkward as ak
import numpy as np
import pytest
import serrate as sr
import vector
from root_files import assert_same, nanoaod, write_tree

ROWS = 120
PARTS = [nanoaod(ROWS, seed) for seed in range(3)]
EVENTS = [row for part in PARTS for row in ak.zip(part, depth_limit=1).to_list()]


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nanoaod")
    return [write_tree(folder / f"{k}.root", part, 25) for k, part in enumerate(PARTS)]


@pytest.fixture
def events(paths):
    return sr.from_root(paths, schema="nanoaod")


def pt_at(objects, index):
    return objects[index]["pt"] if 0 <= index < len(objects) else None


def matched(rows, name, index, target, is_kept=lambda each: True):
    return [[pt_at(row[target], each[index]) for each in row[name] if is_kept(each)] for row in rows]


def test_branches_are_grouped(events):
    assert events.fields == ["event", "MET", "HLT", "Muon", "Electron", "Jet", "GenPart"]
    assert events.HLT.IsoMu20.to_list() == [row["HLT_IsoMu20"] for row in EVENTS]
    assert_same(events.Muon.jetIdx, ak.concatenate([part["Muon"].jetIdx for part in PARTS]))
    assert events.Jet.isTightLeptonVeto.to_list() == [[jet["jetId"] == 6 for jet in row["Jet"]] for row in EVENTS]
    assert events.Electron.isMedium.to_list() == [[each["cutBased"] >= 3 for each in row["Electron"]] for row in EVENTS]


def test_a_collection_loads_one_buffer_of_offsets(paths):
    jets = sr.from_root(paths[0], schema="nanoaod").Jet
    assert sr.plan(jets.pt * jets.eta + jets.mass).count("offsets") == 1


def test_objects_are_vectors(events):
    first, second = sr.unzip(sr.combinations(events.Muon, 2))
    ours = sr.flatten(first + second)
    a, b = (
        vector.array({name: np.asarray(sr.flatten(side[name]), float) for name in ["pt", "eta", "phi", "mass"]})
        for side in (first, second)
    )
    np.testing.assert_allclose(np.asarray(ours.mass), (a + b).mass, rtol=1e-6)
    np.testing.assert_allclose(np.asarray(sr.flatten(first.delta_r(second))), a.deltaR(b), rtol=1e-6)
    assert ours.charge.to_list() == sr.flatten(first.charge + second.charge).to_list()
    assert events.Muon.sum().charge.to_list() == [sum(muon["charge"] for muon in row["Muon"]) for row in EVENTS]
    np.testing.assert_allclose(
        np.asarray(events.MET.px), [row["MET_pt"] * np.cos(row["MET_phi"]) for row in EVENTS], rtol=1e-6
    )


SELECTIONS = {
    "all": (lambda events: events, EVENTS),
    "a range": (lambda events: events[130:150], EVENTS[130:150]),
    "a range over files": (lambda events: events[110:250], EVENTS[110:250]),
    "backwards": (lambda events: events[::-7], EVENTS[::-7]),
    "repeats": (lambda events: events[[300, 4, 4]], [EVENTS[300], EVENTS[4], EVENTS[4]]),
    "a cut": (lambda events: events[events.MET.pt > 60], [row for row in EVENTS if row["MET_pt"] > 60]),
    "two cuts": (lambda events: events[events.HLT.IsoMu20][5:], [row for row in EVENTS if row["HLT_IsoMu20"]][5:]),
    "joined": (lambda events: sr.concatenate([events[200:], events[:9]]), EVENTS[200:] + EVENTS[:9]),
    "materialized": (sr.materialize, EVENTS),
    "none": (lambda events: events[events.MET.pt < 0], []),
}


@pytest.mark.parametrize("name", SELECTIONS)
def test_references_survive_a_selection_of_events(paths, name, backend):
    select, rows = SELECTIONS[name]
    events = select(sr.from_root(paths, schema="nanoaod"))
    assert events.Muon.matched_jet.pt.to_list() == matched(rows, "Muon", "jetIdx", "Jet")
    assert events.Electron.matched_gen.pt.to_list() == matched(rows, "Electron", "genPartIdx", "GenPart")
    assert events.GenPart.children.pt.to_list() == family(rows, children)


def test_references_survive_cuts_on_both_collections(events):
    events["Jet"] = events.Jet[events.Jet.pt > 50]
    muons = events.Muon[events.Muon.pt > 30]
    expected = matched(EVENTS, "Muon", "jetIdx", "Jet", lambda muon: muon["pt"] > 30)
    assert muons.matched_jet.pt.to_list() == expected
    assert muons[:, ::-1].matched_jet.pt.to_list() == [row[::-1] for row in expected]
    assert sr.flatten(muons).matched_jet.pt.to_list() == [pt for row in expected for pt in row]
    assert sr.firsts(muons).matched_jet.pt.to_list() == [row[0] if row else None for row in expected]
    assert sr.combinations(muons, 2)["1"].matched_jet.pt.to_list() == [
        [row[j] for i in range(len(row)) for j in range(i + 1, len(row))] for row in expected
    ]
    assert sr.with_field(muons, muons.pt * 2, "pt").matched_jet.pt.to_list() == expected


def test_references_of_one_event_and_of_one_object(events):
    expected = matched(EVENTS, "Muon", "jetIdx", "Jet")
    row = next(k for k in range(200, len(EVENTS)) if expected[k] and expected[k][0])
    assert events[row].Muon.matched_jet.pt.to_list() == expected[row]
    assert events[row].Muon[0].matched_jet.pt == expected[row][0]


def test_references_chain_and_come_in_pairs(events):
    def muons_of(row, jet):
        return [pt_at(row["Muon"], jet[index]) for index in ("muonIdx1", "muonIdx2")]

    assert events.Jet.matched_muons.pt.to_list() == [[muons_of(row, jet) for jet in row["Jet"]] for row in EVENTS]
    assert events.Muon.matched_jet.matched_muons.pt.to_list() == [
        [pt_at(row["Jet"], muon["jetIdx"]) and muons_of(row, row["Jet"][muon["jetIdx"]]) for muon in row["Muon"]]
        for row in EVENTS
    ]


def test_muons_and_electrons_join_as_leptons(events):
    leptons = sr.with_name(sr.concatenate([events.Muon, events.Electron], axis=1), "PtEtaPhiMCandidate")[200:]
    pairs = zip(*(matched(EVENTS[200:], name, "genPartIdx", "GenPart") for name in ("Muon", "Electron")), strict=True)
    assert leptons.matched_gen.pt.to_list() == [muons + electrons for muons, electrons in pairs]
    assert leptons.px.to_list() == sr.concatenate([events.Muon.px, events.Electron.px], axis=1)[200:].to_list()
    first, second = sr.unzip(sr.combinations(leptons, 2))
    assert (first + second).charge.to_list() == (first.charge + second.charge).to_list()


def test_references_follow_objects_to_another_backend(events):
    moved = sr.to_backend(events.Muon, "reference").matched_jet
    assert sr.backend(moved) == "reference"
    assert moved.pt.to_list() == matched(EVENTS, "Muon", "jetIdx", "Jet")


def test_references_in_streamed_parts(paths):
    def analyse(events):
        chosen = events[events.HLT.IsoMu20]
        return chosen.Muon.matched_jet.pt, chosen.GenPart.distinctChildren.pt

    rows = [row for row in EVENTS if row["HLT_IsoMu20"]]
    jets, particles = sr.stream(analyse, events=paths, schema="nanoaod", part_rows=25)
    assert jets.to_list() == matched(rows, "Muon", "jetIdx", "Jet")
    assert particles.to_list() == family(rows, distinct_children)


# The generator's record


def parent(particles, k):
    return particles[k]["genPartIdxMother"]


def is_copy(particles, k):
    return parent(particles, k) >= 0 and particles[parent(particles, k)]["pdgId"] == particles[k]["pdgId"]


def distinct_parent(particles, k):
    return distinct_parent(particles, parent(particles, k)) if is_copy(particles, k) else parent(particles, k)


def children(particles, k):
    return [j for j in range(len(particles)) if parent(particles, j) == k]


def distinct_children(particles, k):
    return [j for j in range(len(particles)) if distinct_parent(particles, j) == k]


def distinct_children_deep(particles, k):
    if parent(particles, k) < 0 or is_copy(particles, k):
        return []
    copies, others = [k], []
    for j in range(len(particles)):
        if parent(particles, j) in copies:
            (copies if is_copy(particles, j) else others).append(j)
    return others + [j for j in copies[1:] if not children(particles, j)]


def family(rows, relation):
    def pts(particles, found):
        return [particles[j]["pt"] for j in found] if isinstance(found, list) else pt_at(particles, found)

    return [[pts(row["GenPart"], relation(row["GenPart"], k)) for k in range(len(row["GenPart"]))] for row in rows]


RELATIONS = {
    "parent": parent,
    "distinctParent": distinct_parent,
    "children": children,
    "distinctChildren": distinct_children,
    "distinctChildrenDeep": distinct_children_deep,
}


@pytest.mark.parametrize("name", RELATIONS)
def test_a_particles_family(events, name):
    expected = family(EVENTS, RELATIONS[name])
    assert getattr(events.GenPart, name).pt.to_list() == expected
    last_muons = events.GenPart[(events.GenPart.pdgId == 13) & events.GenPart.hasFlags("isPrompt", "isLastCopy")]
    assert getattr(last_muons, name).pt.to_list() == [
        [pt for pt, each in zip(pts, row["GenPart"], strict=True) if (each["pdgId"], each["statusFlags"]) == (13, 8193)]
        for pts, row in zip(expected, EVENTS, strict=True)
    ]


@pytest.mark.parametrize("file", ["ttbar.root", "ttbar-rntuple.root"])
def test_real_nanoaod(test_data, file):
    flat, events = (sr.from_root(test_data / "events" / file, schema=schema) for schema in (None, "nanoaod"))
    wanted = {"GenPart": ["pt", "pdgId", "genPartIdxMother"], "Muon": ["jetIdx"], "Jet": ["pt"]}
    rows = sr.Array(
        {name: sr.zip({each: flat[f"{name}_{each}"] for each in wanted[name]}) for name in wanted}
    ).to_list()
    assert events.Muon.matched_jet.pt.to_list() == matched(rows, "Muon", "jetIdx", "Jet")
    for name, relation in RELATIONS.items():
        assert getattr(events.GenPart, name).pt.to_list() == family(rows, relation), name
    assert set(sr.flatten(events.Muon.matched_gen.pdgId, axis=None).to_list()) <= {-13, 13}


def test_a_record_that_runs_in_a_circle_ends(tmp_path):
    particles = ak.zip({"pdgId": [[1, 1, 1]], "genPartIdxMother": [[1, 2, 0]]})
    events = sr.from_root(write_tree(tmp_path / "x.root", {"GenPart": particles}), schema="nanoaod")
    assert events.GenPart.distinctParent.pdgId.to_list() == [[None] * 3]


# What is missing


def test_files_that_lack_a_collection(tmp_path, paths):
    data = write_tree(tmp_path / "data.root", {name: PARTS[0][name] for name in ("event", "Muon")})
    events = sr.from_root([data, paths[1]], schema="nanoaod")
    expected = [[None] * len(row["Muon"]) for row in EVENTS[:ROWS]]
    assert events.Muon.matched_jet.pt.to_list() == expected + matched(EVENTS[ROWS : 2 * ROWS], "Muon", "jetIdx", "Jet")
    assert events.GenPart.children.pt.to_list() == [None] * ROWS + family(EVENTS[ROWS : 2 * ROWS], children)
    with pytest.raises(ValueError, match=r"Muon\.matched_gen needs the collection GenPart"):
        _ = sr.from_root(data, schema="nanoaod").Muon.matched_gen


def test_a_reference_that_cannot_be_followed_says_why(events, paths):
    with pytest.raises(ValueError, match="Muon\\.matched_fsrPhoton needs the field fsrPhotonIdx"):
        _ = events.Muon.matched_fsrPhoton
    with pytest.raises(ValueError, match="mixes several calls of from_root"):
        _ = sr.concatenate([events, sr.from_root(paths, schema="nanoaod")]).Muon.matched_jet
    with pytest.raises(ValueError, match="still come from from_root"):
        _ = pickle.loads(pickle.dumps(events)).Muon.matched_jet
    with pytest.raises(ValueError, match="hasFlags takes one or more of isPrompt"):
        events.GenPart.hasFlags("isLast")


def test_a_users_behavior_comes_first(paths):
    behavior = {}

    @sr.mixin_class(behavior)
    class Jet(sr.vectors.Momentum4D):
        kind = "mine"

    events = sr.from_root(paths[0], schema="nanoaod", behavior=behavior, attrs={"year": 2015})
    assert (events.Muon.matched_jet.kind, events.attrs["year"]) == ("mine", 2015)
