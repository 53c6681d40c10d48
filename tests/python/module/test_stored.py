"""What earlier releases stored must open whole. Each has a folder in stored/, which is never written again."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import serrate as sr

RELEASES = sorted((Path(__file__).parents[1] / "stored").iterdir())
releases = pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)


def events():
    columns = {
        "jets": [[{"pt": 1.5, "tag": True}, {"pt": -0.0, "tag": None}], [], None],
        "name": ["é", "", None],
        "raw": [b"\0", b"", b"ab"],
        "pair": [(1, "a"), (2, "b"), (3, "c")],
        "wave": np.array([1 + 2j, np.nan, -1j], np.complex64),
        "half": np.array([0.1, np.inf, -0.0], np.float16),
        "day": np.array(["2020-02-29", "NaT", "1969-12-31"], "datetime64[D]"),
        "grid": np.arange(6, dtype=np.uint8).reshape(3, 2),
    }
    return sr.zip({name: sr.Array(column) for name, column in columns.items()}, depth_limit=1, with_name="Event")


def objects():
    return {
        "array": events(),
        "union": sr.Array([1, "a", [2.5], None]),
        "record": events()[0],
        "counts": sr.histogram([0.5, 1.5, 1.5, 9.0], bins=2, range=(0, 2)),
        "weighted": sr.histogram([0.5, 0.5], bins=1, range=(0, 1), weights=[1e30, 1.0]),
    }


@releases
def test_files_open_with_their_type_and_bits(folder):
    assert sr.digest(sr.from_parquet(folder / "events.parquet")) == sr.digest(events())
    assert sr.digest(sr.stream("x", x=folder / "events.arrow")) == sr.digest(events())


@releases
def test_pickles_open_with_their_type_and_bits(folder):
    stored = pickle.loads((folder / "objects.pickle").read_bytes())
    for name, expected in objects().items():
        assert sr.digest(stored[name]) == sr.digest(expected), name
    assert stored["type"] == events().type
    assert sr.digest(sr.from_buffers(*stored["buffers"])) == sr.digest(events())
    # The exact sum was kept, not only its rounded value.
    assert (stored["weighted"] + sr.histogram([0.5], bins=1, range=(0, 1), weights=[-1e30])).counts.tolist() == [1]
