"""Work on lists that the planner rearranges gives what the plain steps give."""

import awkward as ak
import numpy as np
import pytest
import serrate as sr


def ragged(seed, rows=300, mean=4, longest=0, dtype=np.float32):
    random = np.random.default_rng(seed)
    counts = random.poisson(mean, rows)
    counts[rows // 2] = longest
    values = random.normal(size=counts.sum()) * 10.0 ** random.integers(0, 7, counts.sum())
    return ak.unflatten(values.astype(dtype), counts)


@pytest.mark.parametrize("reducer", ["sum", "prod"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize("longest", [0, 64, 65, 100, 5000])
def test_a_reduction_of_filtered_lists_has_the_bits_of_the_two_steps(backend, reducer, dtype, longest):
    x = sr.materialize(sr.Array(ragged(1, longest=longest, dtype=dtype), backend=backend))
    reduce = getattr(sr, reducer)
    for values in (x, x.mask[x < 50]):
        fused = sr.digest(reduce(values[x > -1], axis=1))
        assert fused == sr.digest(reduce(sr.materialize(sr.to_packed(values[x > -1])), axis=1))


def test_dropped_items_leave_no_trace_in_a_sum(backend):
    x = sr.Array([[-0.0, np.nan], [np.inf, 2.0], [np.nan], []], backend=backend)
    sums = sr.to_numpy(sr.sum(x[x < 5], axis=1))
    assert sums.tobytes() == sr.to_numpy(sr.sum(sr.Array([[-0.0], [2.0], [], []]), axis=1)).tobytes()
    assert sums.tolist() == [0, 2, 0, 0]


def test_a_sum_of_filtered_short_lists_runs_no_filter(backend):
    x = sr.materialize(sr.Array(ragged(2), backend=backend))
    with sr.explain() as cost:
        sr.materialize(sr.sum(x[x > 0], axis=1))
    assert set(cost.kernels) == {"reduce"}


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_joined_lists_have_each_piece_s_fields(backend, count):
    def joined(library, convert):
        pieces = []
        for k in range(count):
            x = convert(ragged(k, rows=40, mean=k))[k:][:30]
            piece = library.with_field(library.zip({"x": x, "twice": 2 * x}), k, "piece")
            pieces.append(piece[piece.x > 0] if k % 2 else piece)
        both = library.concatenate(pieces, axis=1)
        return both[both.twice < 100].to_list()

    assert joined(sr, lambda x: sr.Array(x, backend=backend)) == joined(ak, lambda x: x)


def test_a_sum_over_joined_lists_copies_no_column(backend):
    x, y = (sr.materialize(sr.Array(ragged(seed, mean=50), backend=backend)) for seed in (3, 4))
    with sr.explain() as cost:
        sr.materialize(sr.sum(sr.concatenate([x, y], axis=1), axis=1))
    assert cost.bytes_allocated < x.nbytes / 2


@pytest.mark.parametrize("chosen", [2, 3, 5, 13, 17])
def test_the_members_of_long_combinations(backend, chosen):
    x = ak.unflatten(np.arange(3 * chosen + 2), [chosen + 2, 0, chosen, chosen - 1, 1])
    assert sr.combinations(sr.Array(x, backend=backend), chosen).to_list() == ak.combinations(x, chosen).to_list()


def test_a_value_for_each_event_reaches_the_pairs_of_selected_events(backend):
    def near(library, convert):
        x, y = convert(ragged(5)), convert(ragged(6, mean=2))
        x = x - library.num(y)
        chosen = library.num(x) % 3 != 0
        a, b = library.unzip(library.cartesian([x[chosen], y[y > 0][chosen]], nested=True))
        best = library.argmax(a - b, axis=2, keepdims=True)
        return library.mask(a + b, library.num(a) > 2)[library.mask(best, library.num(a) > 2)].to_list()

    assert near(sr, lambda x: sr.Array(x, backend=backend)) == near(ak, lambda x: x)
