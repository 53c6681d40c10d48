"""ROOT files for the tests, and their comparison with what uproot reads."""

from pathlib import Path

import awkward as ak
import numpy as np
import serrate as sr
import uproot

BY_ROOT = Path(__file__).parent / "module/root/by_root.root"
CODECS = {"zlib": uproot.ZLIB(1), "lz4": uproot.LZ4(1), "zstd": uproot.ZSTD(1), "lzma": uproot.LZMA(1), "none": None}


def write_tree(path, columns, basket_rows=10**9, codec="zstd", tree="Events"):
    """A list of records becomes a counter and a branch for each field, as in NanoAOD."""
    columns = {name: ak.Array(column) for name, column in columns.items()}
    with uproot.recreate(path, compression=CODECS[codec]) as file:
        made = file.mktree(tree, {name: column.type.content for name, column in columns.items()})
        for start in range(0, len(next(iter(columns.values()))), basket_rows):
            made.extend({name: ak.to_packed(column[start : start + basket_rows]) for name, column in columns.items()})
    return path


def baskets(path, branch, tree="Events"):
    """The first and the end position of each one that lies in the file."""
    with uproot.open(path) as file:
        places = zip(
            *(file[tree][branch].member(name).tolist() for name in ("fBasketSeek", "fBasketBytes")), strict=True
        )
        return [(first, first + size) for first, size in places if first]


def assert_same(ours, theirs, name=""):
    """Of the same type, and with the same values."""
    theirs = sr.from_awkward(theirs)
    assert str(ours.type) == str(theirs.type), name
    assert sr.digest(ours) == sr.digest(theirs), name


def assert_as_in_uproot(events, path, tree="Events", rows=slice(None)):
    assert events.fields
    with uproot.open(path) as file:
        stored = file[tree]
        for name in events.fields:
            assert_same(events[name], stored[name].array()[rows], name)


def nanoaod(rows, seed=0):
    """Random events. An index may be -1, or beyond its collection, as in files whose collections were pruned."""
    random = np.random.default_rng(seed)

    def collection(most, **makers):
        counts = random.integers(0, most + 1, rows)
        ranks = np.concatenate([np.arange(count) for count in counts])
        momenta = {"pt": (5, 100), "eta": (-3, 3), "phi": (-3, 3), "mass": (0, 5)}
        fields = {name: random.uniform(*ends, len(ranks)).astype(np.float32) for name, ends in momenta.items()}
        fields |= {name: make(ranks).astype(np.int32) for name, make in makers.items()}
        return ak.unflatten(ak.zip(fields), counts)

    def among(*values):
        return lambda ranks: random.choice(values, len(ranks))

    index, charge = among(-1, 0, 1, 2, 3), among(-1, 1)
    return {
        "event": np.arange(rows, dtype=np.uint64) + np.uint64(seed * rows),
        "MET_pt": random.uniform(0, 100, rows).astype(np.float32),
        "MET_phi": random.uniform(-3, 3, rows).astype(np.float32),
        "HLT_IsoMu20": random.random(rows) < 0.5,
        "Muon": collection(3, charge=charge, jetIdx=index, genPartIdx=index),
        "Electron": collection(2, charge=charge, jetIdx=index, genPartIdx=index, cutBased=among(0, 1, 2, 3, 4)),
        "Jet": collection(5, muonIdx1=index, muonIdx2=index, jetId=among(0, 2, 6)),
        "GenPart": collection(
            12,
            genPartIdxMother=lambda ranks: np.maximum(ranks - random.integers(1, 4, len(ranks)), -1),
            pdgId=among(6, 24, 13),
            statusFlags=among(1, 8192, 8193),
        ),
    }
