"""from_root against uproot: codecs, types, ways to name files, and what is read."""

import io
import pickle
import shutil

import awkward as ak
import numpy as np
import pytest
import serrate as sr
import uproot
from conftest import run_python
from file_server import FileServer
from root_files import BY_ROOT, CODECS, assert_as_in_uproot, assert_same, baskets, nanoaod, write_tree

DTYPES = ["bool", "float32", "float64", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]
ROWS, BASKET_ROWS = 1000, 300


def numbers_of_each_dtype():
    random = np.random.default_rng(0)
    counts = random.integers(0, 4, ROWS)
    counts[BASKET_ROWS : 2 * BASKET_ROWS] = 0

    def some(dtype, count):
        """Any bits, in few enough patterns to compress."""
        patterns = np.frombuffer(random.bytes(64), dtype) if dtype != "bool" else [False, True]
        return random.choice(patterns, count)

    flat = {f"flat_{dtype}": some(dtype, ROWS) for dtype in DTYPES}
    lists = {dtype: ak.unflatten(some(dtype, counts.sum()), counts) for dtype in DTYPES}
    return flat | {"lists": ak.zip(lists), "matrix": some("int16", ROWS * 6).reshape(ROWS, 2, 3)}


@pytest.fixture
def path(tmp_path):
    return write_tree(tmp_path / "events.root", nanoaod(ROWS), BASKET_ROWS)


@pytest.fixture
def server(tmp_path):
    with FileServer(tmp_path) as running:
        yield running
        running.shutdown()


@pytest.mark.parametrize("codec", CODECS)
def test_each_dtype_in_each_codec(tmp_path, codec, backend):
    path = write_tree(tmp_path / "x.root", numbers_of_each_dtype(), BASKET_ROWS, codec)
    events = sr.from_root(path)
    assert sr.backend(events) == backend
    assert len(events.fields) == 2 * len(DTYPES) + 2
    assert_as_in_uproot(events, path)


@pytest.mark.parametrize("codec", ["zlib", "lz4", "zstd"])
def test_a_basket_of_several_compressed_blocks(tmp_path, codec):
    numbers = np.arange(2_200_000) % 1001
    assert_same(sr.from_root(write_tree(tmp_path / "x.root", {"x": numbers}, codec=codec)).x, ak.Array(numbers))


@pytest.mark.parametrize("rows", [slice(0, 1), slice(299, 301), slice(350, 500), slice(950, None), [999, 5, 5]])
def test_some_rows(tmp_path, rows):
    path = write_tree(tmp_path / "x.root", numbers_of_each_dtype(), BASKET_ROWS)
    assert_as_in_uproot(sr.from_root(path)[rows], path, rows=rows)


@pytest.mark.parametrize("tree", ["Events", "Tuple", "Split"])
@pytest.mark.parametrize("rows", [slice(None), slice(20, 40), slice(25, 27), slice(55, None), slice(3, 3)])
def test_what_only_root_writes(tree, rows):
    events = sr.from_root(BY_ROOT, tree)
    assert len(events.fields) == (12 if tree == "Events" else 7)
    assert_as_in_uproot(events[rows], BY_ROOT, tree, rows)


def test_the_values_that_root_was_given():
    last = sr.from_root(BY_ROOT, "Events")[69]
    assert last.floats.to_list() == last.listed.to_list() == [69, 69.25, 69.5]
    assert last.pairs.to_list() == [[69, 0], [69.25, -1], [69.5, -2]]
    assert last.leaves.z.to_list() == [69, 1]
    assert (last.text, last.leaves.y, last.nested.to_list()) == ("rrr", -69, [[], [69], [69, 69]])
    assert sr.from_root(BY_ROOT, "Split")[69].to_list() == {
        **{"number": 69.5, "floats": [69] * 3, "shorts": [-29] * 3, "flags": [False] * 3},
        **{"large": -(2**63 // 40) * 39, "positive": 2**32 - 70, "text": "aaa"},
    }


def test_baskets_with_no_table_of_positions():
    events = sr.from_root(BY_ROOT, "Odd")
    assert events.listed.to_list() == events.ints.to_list() == [[], [7], [7, 8], [7, 8, 9]]


def test_referenced_objects_as_delphes_writes_them():
    assert_as_in_uproot(sr.from_root(BY_ROOT, "Odd")[["tracks.fBits", "tracks.link"]], BY_ROOT, "Odd")


def test_a_class_of_the_same_name_in_another_file_does_not_count(monkeypatch):
    with uproot.open(BY_ROOT) as file:
        other = file.file.class_named("Track", 1)
        monkeypatch.setitem(file.file.class_named("TVector2").known_versions, 3, other)
    assert sr.from_root(BY_ROOT, "Events").point[69].to_list() == {"fX": 69, "fY": 138}


def test_a_branch_that_is_shorter_than_its_tree_is_refused_when_used():
    events = sr.from_root(BY_ROOT, "Odd")
    with pytest.raises(ValueError, match=r'"late" of .*by_root\.root.* has 2 entries, and the tree has 4'):
        events.late.to_list()


@pytest.mark.parametrize("name", ["ttbar.root", "ttbar-rntuple.root"])
def test_each_branch_of_real_nanoaod(test_data, name):
    events = sr.from_root(test_data / "events" / name)
    assert len(events.fields) > 900
    assert_as_in_uproot(events, test_data / "events" / name)


def test_a_tree_of_no_entries(tmp_path):
    path = write_tree(tmp_path / "x.root", {name: column[:0] for name, column in nanoaod(1).items()})
    assert len(sr.from_root(path)) == 0
    assert_as_in_uproot(sr.from_root(path), path)
    assert sr.from_root(path, schema="nanoaod").Muon.matched_jet.pt.to_list() == []


def test_the_bits_do_not_depend_on_the_threads(path):
    code = "import sys, serrate as sr; print(sr.digest(sr.from_root(sys.argv[1])))"
    digests = {run_python(code, path, env={"SERRATE_THREADS": count}).stdout.strip() for count in ("1", "5")}
    assert digests == {sr.digest(sr.from_root(path))}


def test_one_thread_starts_no_other(path):
    code = """
        import os, sys, serrate as sr
        events = sr.from_root(sys.argv[1])
        before = len(os.listdir("/proc/self/task"))
        sr.materialize(events)
        print(len(os.listdir("/proc/self/task")) - before)
    """
    started = [int(run_python(code, path, env={"SERRATE_THREADS": count}).stdout) for count in ("1", "3")]
    assert started[1] > started[0] == 0


def test_a_cancelled_read_can_be_repeated(path):
    events, token = sr.from_root(path), sr.CancellationToken()
    token.cancel()
    for work in (lambda: sr.materialize(events), lambda: sr.from_root(path)):
        with pytest.raises(sr.CancelledError), sr.cancellation_scope(token):
            work()
    assert_as_in_uproot(events, path)


def test_ctrl_c_stops_a_branch_within_a_few_baskets(tmp_path):
    numbers = np.tile(np.random.default_rng(0).integers(0, 9999, 250_000, np.int32), 60)
    path = write_tree(tmp_path / "x.root", {"x": numbers}, 250_000, "zlib")
    code = """
        import signal, sys, threading, time, serrate as sr
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def bytes_read():
            return int(open("/proc/self/io").read().split()[1])
        def press():
            while bytes_read() < start + 10**6:
                time.sleep(0.001)
            signal.raise_signal(signal.SIGINT)
            pressed.append(bytes_read())
        x = sr.from_root(sys.argv[1]).x
        start, pressed, presser = bytes_read(), [], threading.Thread(target=press)
        try:
            presser.start(), sr.sum(x), presser.join()
        except KeyboardInterrupt:
            presser.join()
            print(bytes_read() - pressed[0], sr.sum(x))
    """
    after, total = map(int, run_python(code, path, env={"SERRATE_THREADS": "2"}).stdout.split())
    assert after < path.stat().st_size / 2
    assert total == numbers.sum()


def test_an_array_can_be_pickled(path):
    assert_as_in_uproot(pickle.loads(pickle.dumps(sr.from_root(path))), path)


# Naming files and trees


def test_each_way_to_name_a_tree(path):
    with open(path, "rb") as file:
        for events in (
            sr.from_root(path),
            sr.from_root(str(path), "Events"),
            sr.from_root(f"{path}:Events"),
            sr.from_root({path: "Events"}),
            sr.from_root([f"{path.parent}/*.root:Events"]),
            sr.from_root(file),
            sr.from_root(io.BytesIO(path.read_bytes()), tree="Events"),
        ):
            assert_as_in_uproot(events, path)


def test_a_tree_in_a_folder_of_a_file_with_a_colon_in_its_name(tmp_path):
    path = write_tree(tmp_path / "x.root", {"x": [1, 2]}, tree="folder/T").rename(tmp_path / "12:30.root")
    assert sr.from_root(path).x.to_list() == sr.from_root(f"{path}:folder/T").x.to_list() == [1, 2]


def test_several_files_join_in_order_and_may_lack_branches(tmp_path):
    first = write_tree(tmp_path / "a.root", {"x": [[1], [2, 3]], "trigger": [True, False]})
    second = write_tree(tmp_path / "b.root", {"x": [[], [4]]}, codec="zlib")
    assert sr.from_root(tmp_path / "*.root").x.to_list() == [[1], [2, 3], [], [4]]
    assert sr.from_root([second, first]).trigger.to_list() == [None, None, True, False]


def test_a_tree_that_is_not_there_or_not_named(tmp_path):
    with pytest.raises(ValueError, match=r'by_root.root.*no TTree or RNTuple named "events", only "Events", "Odd"'):
        sr.from_root(BY_ROOT, "events")
    with pytest.raises(ValueError, match=r'by_root.root.*has the trees "Events", "Odd", "Tuple", "Split"; name one'):
        sr.from_root(BY_ROOT)
    with uproot.recreate(tmp_path / "x.root") as file:
        file["histogram"] = np.histogram([1.0])
    for tree in (None, "histogram"):
        with pytest.raises(ValueError, match=r"x\.root.*no TTree or RNTuple"):
            sr.from_root(tmp_path / "x.root", tree)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda path: sr.from_root(path, schema="delphes"), ValueError, 'schema must be "nanoaod" or None'),
        (lambda path: sr.from_root(f"{path}:A", "B"), ValueError, "named both 'A' and 'B'"),
        (lambda path: sr.from_root(path, 1), TypeError, "a tree is named by a string"),
        (lambda path: sr.from_root([]), ValueError, "at least one path"),
        (lambda path: sr.from_root(f"{path}.1"), OSError, r"events\.root\.1.*No such file"),
        (lambda path: sr.from_root(f"{path}.*"), OSError, "no file matches"),
        (lambda path: sr.from_root(path.parent), OSError, r"is a folder; name its files, as in .*\*\.root"),
    ],
)
def test_a_wrong_call(path, call, kind, message):
    with pytest.raises(kind, match=message):
        call(path)


def test_without_uproot_the_error_says_what_to_install(path):
    code = """
        import sys
        sys.modules["uproot"] = None
        import serrate as sr
        for call in (lambda: sr.from_root(sys.argv[1]), lambda: sr.to_root({"x": [1]}, sys.argv[1])):
            try:
                call()
            except ImportError as error:
                print(error)
    """
    assert run_python(code, path).stdout.count('pip install "serrate[root]"') == 2


def test_the_program_says_what_to_do_with_a_root_file(serrate, path):
    assert "from_root" in serrate.error("query", "-e", "x", f"x={path}")


# What is read


@pytest.fixture
def wide(tmp_path):
    """Its baskets are larger than the gaps that a request bridges."""
    random = np.random.default_rng(0)
    jets = ak.unflatten(ak.zip({"pt": random.random(160_000), "eta": random.random(160_000)}), 2)
    columns = {name: random.random(80_000) for name in "abc"} | {"Jet": ak.from_regular(jets)}
    return write_tree(tmp_path / "wide.root", columns, 20_000, "none")


def test_a_url_gives_what_the_file_gives(server, path, tmp_path):
    shutil.copy(BY_ROOT, tmp_path)
    assert_as_in_uproot(sr.from_root(f"{server.url}/events.root:Events"), path)
    for tree in ("Events", "Split"):
        assert_as_in_uproot(sr.from_root(f"{server.url}/by_root.root", tree), BY_ROOT, tree)
    assert len(sr.from_root(f"{server.url}/e*.root")) == ROWS


def test_only_the_baskets_in_use_are_fetched(server, wide):
    events = sr.from_root(f"{server.url}/wide.root", schema="nanoaod")
    assert server.bytes_sent() < wide.stat().st_size / 20
    server.sent.clear()
    sr.sum(events.b)
    assert sorted(server.sent) == baskets(wide, "b")
    server.sent.clear()
    sr.sum(events[25_000:30_000].Jet.eta)
    assert sorted(server.sent) == [baskets(wide, "nJet")[1], baskets(wide, "Jet_eta")[1]]


def test_only_the_pages_in_use_are_fetched(server, wide, tmp_path):
    sr.to_root(sr.from_root(wide, schema="nanoaod"), path := tmp_path / "x.root", rntuple=True, compression=None)
    events = sr.from_root(f"{server.url}/x.root")
    server.sent.clear()
    assert_same(events[:10].Jet.eta, uproot.open(path)["Events"].arrays().Jet.eta[:10])
    # For each row of the first cluster, the end of its list and two numbers.
    assert server.bytes_sent() == uproot.open(path)["Events"].cluster_summaries[0].num_entries * 24


def test_a_server_that_fails_leaves_the_array_usable(server, wide):
    events = sr.from_root(f"{server.url}/wide.root")
    server.mishap = lambda request: 403
    with pytest.raises(OSError, match=r"wide\.root"):
        sr.sum(events.a)
    server.mishap = lambda request: None
    assert_as_in_uproot(events, wide)


def test_explain_lists_the_branches_that_were_read(path):
    events = sr.from_root(path, schema="nanoaod")
    assert sorted(sr.explain(sr.sum(events.Muon.pt, axis=1) + events.MET.pt).columns) == ["MET.pt", "Muon.pt"]
