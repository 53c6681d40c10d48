"""Costs that must follow the size of the work, counted in bytes and kernels."""

import gc
import weakref

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import serrate as sr
from conftest import run_python

ROWS = 100_000
random = np.random.default_rng(0)


def in_use():
    gc.collect()
    return sr.memory_use().in_use


def events():
    """About 10 MB, computed, so that all of it is the backend's own memory."""
    counts = random.poisson(5, ROWS)
    jets = sr.zip({"pt": random.random(counts.sum()), "hits": np.arange(counts.sum())})
    names = sr.Array([f"event {k}" for k in range(ROWS)])
    table = sr.zip({"id": np.arange(ROWS), "jets": sr.unflatten(jets, counts), "name": names}, depth_limit=1)
    return sr.materialize(sr.to_packed(table[::-1]))


SMALL_RESULTS = {
    "a mask": lambda x: x[x.id % 1000 == 0],
    "positions": lambda x: x[[5, 3, 5]],
    "a range": lambda x: x[100:110],
    "a packed range": lambda x: sr.to_packed(x[:10]),
    "a step": lambda x: x[::5000],
    "one record": lambda x: x[7],
    "one list": lambda x: x.jets[7],
    "an option": lambda x: sr.mask(x, x.id % 2 == 0)[:10],
    "lists of lists": lambda x: sr.unflatten(x, np.full(ROWS // 4, 4))[[3, 900]],
    "many fields": lambda x: sr.zip({f"f{k}": x.id + k for k in range(40)})[x.id % 1000 == 0],
    "a union": lambda x: sr.concatenate([x.jets, x.name])[:: ROWS // 4],
    "a wide union": lambda x: sr.concatenate([x.jets, x.name, x.id, x[["id"]], x[["name"]]])[:: ROWS // 4],
}


@pytest.mark.parametrize("derive", SMALL_RESULTS.values(), ids=SMALL_RESULTS)
def test_a_small_result_lets_go_of_its_source(backend, derive):
    before = in_use()
    source = events()
    assert in_use() - before > 100 * ROWS
    expected = derive(source).to_list(), derive(source).type
    result = sr.materialize(derive(source))
    del source
    assert in_use() - before < ROWS
    assert (result.to_list(), result.type) == expected


def test_a_large_part_is_not_copied(backend):
    source = events()
    with sr.explain() as report:
        sr.materialize([source, source[: ROWS // 2]])
    assert report.bytes_allocated < 16 * ROWS


def test_small_results_share_what_they_shared(backend):
    some = events().jets[::1000]
    pt, hits = sr.materialize([some.pt, some.hits])
    with sr.explain() as report:
        sr.zip({"pt": pt, "hits": hits})
    assert report.kernels.total() == 0


def record_types(library, count, rows):
    values = np.arange(float(count * rows)).reshape(count, rows)
    lists = library.unflatten(np.arange(2 * rows), np.full(rows, 2))
    return [
        library.zip({"value": values[k], "hits": lists, f"own{k}": -values[k]}, depth_limit=1) for k in range(count)
    ]


UNION_USES = {
    "materialize": lambda union: union,
    "a common number": lambda union: union.value,
    "a common list": lambda union: union.hits,
    "shuffled rows": lambda union: union[np.arange(len(union)) * 7919 % len(union)],
    "joined again": lambda union: sr.concatenate([union, union[::-1]]).value,
    "as buffers": lambda union: sr.to_buffers(union)[2],
}


@pytest.mark.parametrize("use", UNION_USES.values(), ids=UNION_USES)
def test_a_union_costs_its_items_however_many_types_it_has(backend, use):
    def allocated(count):
        parts = record_types(sr, count, 64_000 // count)
        with sr.explain() as report:
            sr.materialize(use(sr.concatenate(parts)))
        return report.bytes_allocated

    assert allocated(125) < 1.5 * allocated(25)


def test_a_union_of_many_types_has_awkwards_items(backend):
    def results(library):
        union = library.concatenate(record_types(library, 20, 3))
        rows = library.mask(union, np.arange(60) % 4 != 0)[np.arange(60) * 7 % 60]
        return [rows, rows.value, rows.hits, library.concatenate([union[::-1], [1, "a"], union])]

    expected = [result.to_list() for result in results(ak)]
    assert [result.to_list() for result in results(sr)] == expected
    assert [result.to_list() for result in sr.materialize(results(sr))] == expected


@pytest.mark.parametrize("is_ragged", [False, True])
def test_successive_cuts_hold_a_few_indexes(backend, is_ragged):
    columns = {f"field{k}": random.random(20_000) for k in range(60)}
    x = sr.materialize(sr.zip(columns))
    if is_ragged:
        x["lists"] = sr.unflatten(np.arange(40_000), np.full(20_000, 2))
    before = sr.memory_use(trim=True).in_use
    with sr.explain() as report:
        for name in columns:
            x = x[x[name] > 1e-3]
    assert sr.memory_use().peak - before < 16 * 8 * 20_000
    assert report.kernels.total() < 1.5 * len(columns)
    kept = np.all([column > 1e-3 for column in columns.values()], axis=0)
    assert x.field0.to_list() == columns["field0"][kept].tolist()
    if is_ragged:
        assert x.lists.to_list() == np.arange(40_000).reshape(-1, 2)[kept].tolist()


def test_a_running_total_holds_a_few_terms(backend):
    total, alive, most = sr.Array(np.zeros(ROWS)), weakref.WeakValueDictionary(), 0
    for step in range(100):
        chunk = alive[step] = np.full(ROWS, float(step))
        total = total + sr.from_numpy(chunk, copy=False)
        most = max(most, len(alive))
    assert most <= 18
    assert sr.all(total == 4950)


def test_a_running_total_over_files_loads_a_few_at_a_time(backend, tmp_path):
    pq.write_table(pa.table({"x": np.ones(ROWS)}), path := tmp_path / "a.parquet")
    before = sr.memory_use(trim=True).in_use
    total = sr.Array(np.zeros(ROWS))
    for _ in range(100):
        total = total + sr.from_parquet(path).x
    assert sr.all(total == 100)
    assert sr.memory_use().peak - before < 24 * 8 * ROWS


def test_a_running_total_of_reductions_computes_a_few_at_a_time(backend):
    x = sr.materialize(sr.unflatten(sr.Array(np.arange(2.0 * ROWS) % 200), np.full(ROWS, 2)))
    before = sr.memory_use(trim=True).in_use
    total = sr.materialize(sum(sr.sum(x[x >= cut], axis=1) for cut in range(200)))
    assert sr.memory_use().peak - before < 32 * 8 * ROWS
    assert total[:3].to_list() == [1 * 2, 2 * 3 + 3 * 4, 4 * 5 + 5 * 6]


def test_a_sum_of_arrays_that_are_in_use_stays_one_kernel(backend):
    terms = [sr.materialize(sr.Array(np.full(ROWS, float(k)))) for k in range(20)]
    with sr.explain() as report:
        sr.materialize(sum(terms))
    assert report.kernels.total() == 1


@pytest.mark.parametrize("kind", ["parquet", "feather", "root", "json"])
def test_columns_from_a_file_count_as_memory_in_use(backend, kind, tmp_path):
    getattr(sr, f"to_{kind}")(sr.zip({"x": random.random(ROWS), "y": random.random(ROWS)}), path := tmp_path / "a")
    gc.collect()
    before = sr.memory_use(trim=True).in_use
    table = sr.materialize(getattr(sr, f"from_{kind}")(path))
    assert 16 * ROWS <= in_use() - before < 19 * ROWS
    del table
    assert in_use() == before
    assert sr.memory_use().peak >= before + 16 * ROWS


IDLE = """
import os, sys, time
import numpy as np
import serrate as sr

def fill_pool():
    x = sr.Array(np.ones(1 << 20))
    arrays = [sr.materialize(x + k) for k in range(1, 9)]
    del arrays
    assert sr.memory_use().pooled >= 32 << 20

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE")

def wait_until(is_done):
    while not is_done():
        assert sr.sum(sr.Array([1, 2]) + 1) == 5
        time.sleep(0.05)
"""


def test_an_idle_pool_is_emptied_and_its_peak_stays(backend):
    if backend == "reference":
        pytest.skip("it has no pool")
    code = """
fill_pool()
wait_until(lambda: sr.memory_use().pooled < 1 << 20)
assert sr.memory_use().peak >= 64 << 20
fill_pool()
"""
    assert run_python(IDLE + code, env={"SERRATE_BACKEND": backend}).stderr == ""


def test_the_pool_of_decoded_columns_is_emptied_also_in_a_forked_child(tmp_path):
    pq.write_table(pa.table({"x": np.zeros(12 << 20)}), path := tmp_path / "a.parquet")
    code = """
fill_pool()
if os.fork() == 0:
    table = sr.materialize(sr.from_parquet(sys.argv[1]))
    full = resident()
    del table
    wait_until(lambda: resident() < full - (64 << 20))
    sys.exit()
assert os.wait()[1] == 0
"""
    run_python(IDLE + code, path, env={"SERRATE_BACKEND": "cpu", "SERRATE_THREADS": "1"})


@pytest.mark.parametrize("items", ["[0.5] * count", "range(count)", "(0.5 for _ in range(count))"])
def test_from_iter_holds_no_other_copy_of_its_items(items):
    code = f"""
    import serrate as sr

    def peak():
        return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024

    count = 4_000_000
    items = {items}
    sr.from_iter([1.5, 2.5])
    before = peak()
    assert len(sr.from_iter(items)) == count
    print((peak() - before) // count)
    """
    assert int(run_python(code, env={"SERRATE_BACKEND": "cpu"}).stdout) < 24
