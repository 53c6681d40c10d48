"""Random arrays, and the same types and values in other layouts."""

import awkward as ak
import hypothesis
import hypothesis_awkward.strategies as strategies
import numpy as np
from awkward import contents, index
from hypothesis import strategies as st

DTYPES = ["bool", "float16", "float32", "float64", "complex64", "complex128", "datetime64[ms]", "timedelta64[s]"]
DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def draw_arrays(count, seed):
    """Half are of any type. The others hold only numbers, to which more operations apply."""
    arrays = []
    numeric = {f"allow_{kind}": False for kind in ("string", "bytestring", "record", "union", "empty")}
    plans = [(count // 2, {"dtypes": st.sampled_from(DTYPES).map(np.dtype)})]
    plans += [
        (count // 2 // len(DTYPES), {"dtypes": st.just(np.dtype(name)), "min_length": 1, **numeric}) for name in DTYPES
    ]
    for number, (examples, options) in enumerate(plans):

        @hypothesis.seed(seed * len(plans) + number)
        @hypothesis.settings(
            max_examples=examples,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(strategies.constructors.arrays(allow_virtual=False, max_depth=4, **options))
        def collect(array):
            arrays.append(array)

        collect()
    return arrays


def integers(values):
    return index.Index64(np.asarray(values, np.int64))


def take(layout, positions):
    return layout._carry(integers(positions), False)


def rebuild(layout, leaf=lambda data: data):
    """The plainest layout of this type and value, on which Awkward has the fewest accidents."""
    keep = {"parameters": layout.parameters}
    if layout.is_numpy and layout.data.ndim == 1:
        is_text = layout.parameter("__array__") is not None
        return layout if is_text else contents.NumpyArray(leaf(np.array(layout.data)), **keep)
    if layout.is_numpy:
        return rebuild(layout.to_RegularArray(), leaf)
    if layout.is_option:
        valid = layout.mask_as_bool(valid_when=True)
        inner = rebuild(layout.project(), leaf)
        return contents.IndexedOptionArray(integers(np.where(valid, np.cumsum(valid) - 1, -1)), inner, **keep)
    if layout.is_indexed:
        return rebuild(take(layout.content, layout.index.data), leaf)
    if layout.is_regular:
        inner = rebuild(layout.content[: layout.length * layout.size], leaf)
        return contents.RegularArray(inner, layout.size, layout.length, **keep)
    if layout.is_list:
        lists = layout.to_ListOffsetArray64(True)
        return contents.ListOffsetArray(lists.offsets, rebuild(lists.content[: lists.offsets[-1]], leaf), **keep)
    if layout.is_record:
        fields = [rebuild(field[: layout.length], leaf) for field in layout.contents]
        return contents.RecordArray(fields, None if layout.is_tuple else layout.fields, layout.length, **keep)
    if layout.is_union:
        branches = [rebuild(layout.project(tag), leaf) for tag in range(len(layout.contents))]
        return contents.UnionArray(
            layout.tags, contents.UnionArray.regular_index(layout.tags, backend=layout.backend), branches, **keep
        )
    return layout


def scramble(layout, random):
    """Takes a rebuilt layout. Adds late starts, gaps, other orders, and rubbish under masks."""
    keep = {"parameters": layout.parameters}

    def rubbish(content, count):
        return random.integers(0, content.length, count) if content.length else np.zeros(0, np.int64)

    if layout.is_option:
        valid, content = layout.index.data >= 0, layout.content
        if not content.length:
            return layout
        filled = take(content, np.where(valid, layout.index.data, rubbish(content, len(valid))))
        masked = contents.ByteMaskedArray(index.Index8(~valid), scramble(rebuild(filled), random), False, **keep)
        return masked.to_BitMaskedArray(bool(random.integers(2)), bool(random.integers(2)))
    if layout.is_regular:
        spare = take(
            layout.content,
            [*range(layout.content.length), *rubbish(layout.content, layout.size - 1 if layout.size else 0)],
        )
        return contents.RegularArray(scramble(rebuild(spare), random), layout.size, layout.length, **keep)
    if layout.is_list:
        offsets, has_gaps = layout.offsets.data, bool(random.integers(2))
        order, starts = list(rubbish(layout.content, 2)), np.zeros(layout.length, np.int64)
        first = len(order)
        for row in random.permutation(layout.length) if has_gaps else range(layout.length):
            starts[row] = len(order)
            order += [*range(offsets[row], offsets[row + 1]), *rubbish(layout.content, int(has_gaps))]
        content = scramble(rebuild(take(layout.content, order)), random)
        if has_gaps:
            return contents.ListArray(integers(starts), integers(starts + np.diff(offsets)), content, **keep)
        return contents.ListOffsetArray(index.Index32((offsets + first).astype(np.int32)), content, **keep)
    if layout.is_record or layout.is_union:
        return layout.copy(contents=[scramble(child, random) for child in layout.contents])
    return layout


def dtypes_in(array):
    """Those of which the array has values."""
    found = set()

    def note(data):
        found.update([str(data.dtype)] if len(data) else [])
        return data

    rebuild(array.layout, note)
    return found


def tamed(array, random):
    """Small numbers, whose sums and products are exact in any order, with ties and no NaN."""

    def leaf(data):
        whole = random.integers(0 if data.dtype.kind in "bu" else -2, 3, len(data))
        if data.dtype.kind == "c":
            return (whole + 1j * random.integers(-1, 2, len(data))).astype(data.dtype)
        return (whole / 2 if data.dtype.kind == "f" else whole).astype(data.dtype)

    return ak.Array(rebuild(array.layout, leaf))
