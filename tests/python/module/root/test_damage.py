"""A damaged ROOT file is an error that names it."""

import re

import awkward as ak
import numpy as np
import pytest
import serrate as sr
import uproot
from root_files import BY_ROOT, assert_as_in_uproot, baskets, write_tree

COUNTS = np.arange(400) % 3
COLUMNS = {"x": np.arange(400) % 7, "y": ak.unflatten(np.arange(COUNTS.sum()) % 5 / 2, COUNTS)}


def flipped(data, position, bits=0xFF):
    return data[:position] + bytes([data[position] ^ bits]) + data[position + 1 :]


def outcomes(path, data, positions, read):
    """For each position, the digest of what is read once that byte is damaged, or "refused"."""
    found = []
    for position in positions:
        path.write_bytes(flipped(data, position, 1 << position % 8))
        try:
            found.append(sr.digest(read(path)))
        except (OSError, ValueError, MemoryError) as error:
            assert str(path) in str(error), position
            found.append("refused")
    return found


@pytest.mark.parametrize("codec", ["zlib", "lz4", "lzma"])
@pytest.mark.parametrize("branch", ["x", "y", "ny"])
def test_no_byte_of_a_basket_with_a_checksum_changes_the_values(tmp_path, codec, branch):
    path = write_tree(tmp_path / "x.root", COLUMNS, 200, codec)
    right = sr.digest(sr.from_root(path))
    first, stop = baskets(path, branch)[1]
    found = outcomes(path, path.read_bytes(), range(first, stop, 1 + (stop - first) // 150), sr.from_root)
    assert set(found) == {right, "refused"}


@pytest.mark.parametrize("codec", ["zstd", "none"])
def test_a_basket_without_a_checksum_is_read_or_refused(tmp_path, codec):
    path = write_tree(tmp_path / "x.root", COLUMNS, 200, codec)
    positions = [position for name in ("y", "ny") for position in range(*baskets(path, name)[0])[:150]]
    assert "refused" in outcomes(path, path.read_bytes(), positions, sr.from_root)


def test_no_byte_of_a_vector_branch_changes_the_values(tmp_path):
    def read(path):
        return sr.from_root(path, "Events").floats

    positions = range(*baskets(BY_ROOT, "floats")[0], 2)
    found = outcomes(tmp_path / "x.root", BY_ROOT.read_bytes(), positions, read)
    assert set(found) == {sr.digest(read(BY_ROOT)), "refused"}


def test_damage_to_the_metadata_is_harmless_or_named(tmp_path):
    path = write_tree(tmp_path / "x.root", COLUMNS, 200)
    with uproot.open(path) as file:
        tree = file.key("Events")
        positions = [*range(0, 300, 2), *range(tree.fSeekKey, tree.fSeekKey + tree.fNbytes, 7)]
    assert "refused" in outcomes(path, path.read_bytes(), positions, sr.from_root)
    assert_as_in_uproot(sr.from_root(BY_ROOT, "Events"), BY_ROOT)


def test_the_checksums_of_an_rntuple_count(tmp_path):
    with uproot.open(BY_ROOT) as file:
        ntuple = file["Tuple"]
        places = [column.pages[0].locator for column in ntuple.page_link_list[1] if column.pages]
        places.append(ntuple.footer.cluster_group_records[0].page_list_link.locator)
    positions = [place.offset + k for place in places for k in range(0, place.num_bytes, 1 + place.num_bytes // 5)]
    found = outcomes(tmp_path / "x.root", BY_ROOT.read_bytes(), positions, lambda path: sr.from_root(path, "Tuple"))
    assert set(found) == {"refused"}


def test_a_damaged_basket_is_named_and_spares_the_others(tmp_path):
    path = write_tree(tmp_path / "x.root", COLUMNS, 200, "zlib")
    sound = path.with_name("sound.root")
    sound.write_bytes(path.read_bytes())
    path.write_bytes(flipped(path.read_bytes(), baskets(path, "y")[1][1] - 10))
    events = sr.from_root(path)
    with pytest.raises(OSError, match=r'x\.root": basket 1 of the branch "y" is damaged: it does not decompress'):
        events.y.to_list()
    assert_as_in_uproot(events[["x", "ny"]], sound)
    assert_as_in_uproot(events[:200], sound, rows=slice(200))


def test_a_counter_that_disagrees_with_its_lists(tmp_path):
    path = write_tree(tmp_path / "x.root", COLUMNS, codec="none")
    path.write_bytes(flipped(path.read_bytes(), baskets(path, "ny")[0][1] - 1, 1))
    with pytest.raises(OSError, match=r'x\.root.*"y" is damaged: it has 3192 bytes where "ny" calls for 3200'):
        sr.from_root(path).y.to_list()


@pytest.mark.parametrize("share", [0, 0.001, 0.01, 0.5, 0.999])
def test_a_truncated_file(tmp_path, share):
    data = BY_ROOT.read_bytes()
    (path := tmp_path / "x.root").write_bytes(data[: int(len(data) * share)])
    with pytest.raises(OSError, match=r"x\.root.*(empty|truncated|header is damaged)"):
        sr.from_root(path, "Events")


@pytest.mark.parametrize(("write", "kind"), [(sr.to_parquet, "a Parquet file"), (sr.to_json, "JSON")])
def test_a_file_of_another_kind(tmp_path, write, kind):
    write([{"x": 1}], path := tmp_path / "x.root")
    with pytest.raises(OSError, match=f"{re.escape(str(path))}.*not a ROOT file: it is {kind}"):
        sr.from_root(path)


def test_a_file_that_changes_after_it_was_opened(tmp_path):
    events = sr.from_root(write_tree(tmp_path / "x.root", COLUMNS))
    write_tree(tmp_path / "x.root", COLUMNS, 100)
    with pytest.raises(OSError, match=r"x\.root.*changed after it was opened"):
        events.x.to_list()
