"""Decimals are exact. Python's decimal module gives the expected values."""

import decimal
import json
import operator
import pickle
import random
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import serrate as sr

TYPES = [
    pa.decimal32(9, 2),
    pa.decimal64(18, 0),
    pa.decimal128(12, 2),
    pa.decimal128(30, 18),
    pa.decimal128(5, -3),
    pa.decimal256(60, 25),
]
types = pytest.mark.parametrize("kind", TYPES, ids=str)
PRICES = [Decimal("12.50"), None, Decimal("0.10"), Decimal("-30.05")]


@pytest.fixture(autouse=True)
def exact_context():
    with decimal.localcontext(prec=200):
        yield


def samples(kind, seed=0):
    """Of every size and sign that the type holds."""
    draw = random.Random(seed)
    most = 10**kind.precision - 1
    ticks = [draw.randint(-(10**digits) + 1, 10**digits - 1) for digits in range(kind.precision + 1) for _ in range(3)]
    ticks = [*(ticks * 40)[:190], most, -most, 1, -1, 2**24, -(2**24), 150, 250, -250, 0]
    draw.shuffle(ticks)
    return [Decimal(max(min(tick, most), -most)).scaleb(-kind.scale) for tick in ticks]


def array(values, kind, backend=None):
    return sr.from_arrow(pa.array(values, kind), backend=backend)


def prices():
    return array(PRICES, pa.decimal128(6, 2))


@types
def test_values_keep_their_digits_and_their_type(tmp_path, kind):
    values = [*samples(kind), None]
    table = pa.table({"c": pa.array(values, kind)})
    x = sr.from_arrow(table)
    assert x.c.typestr == str(x.c.type) == f"201 * ?{kind}"
    assert {value.as_tuple().exponent for value in x.c[:-1].to_list()} == {-kind.scale}
    assert x.c.to_list() == json.loads(sr.to_json(x.c), parse_float=Decimal) == values
    assert sr.from_arrow(table.slice(7)).c.to_list() == values[7:]
    assert sr.to_arrow_table(pickle.loads(pickle.dumps(x))) == table
    sr.to_feather(x, tmp_path / "a.arrow")
    assert sr.to_arrow_table(sr.from_feather(tmp_path / "a.arrow")) == table
    if kind.scale >= 0:
        sr.to_parquet(x, tmp_path / "a.parquet")
        assert (
            pq.read_table(tmp_path / "a.parquet") == sr.to_arrow_table(sr.from_parquet(tmp_path / "a.parquet")) == table
        )


@pytest.mark.parametrize("digits", [4, 9, 18, 38])
def test_every_physical_type_of_parquet_is_read(tmp_path, digits):
    duckdb.sql(f"copy (select unnest([1.25, null, -30.5])::decimal({digits}, 2) as p) to '{tmp_path}/a.parquet'")
    assert sr.from_parquet(tmp_path / "a.parquet").p.to_list() == [Decimal("1.25"), None, Decimal("-30.50")]


@types
def test_order_is_numeric(kind, backend):
    values = samples(kind)
    x = array(values, kind, backend)
    assert sr.sort(x).to_list() == sorted(values)
    assert sr.unique(x).to_list() == sorted(set(values))
    assert sr.firsts(sr.group_by(x, x)).to_list() == sorted(set(values))
    assert (sr.min(x), sr.max(x), sr.argmax(x)) == (min(values), max(values), values.index(max(values)))
    lists = sr.unflatten(x, [5, 0, 195])
    assert sr.min(lists, axis=1).to_list() == [min(values[:5]), None, min(values[5:])]


@types
def test_sums_are_exact(kind, backend):
    values = samples(kind)
    x = array([*values, None], kind, backend)
    assert sr.sum(x) == sum(values)
    assert sr.sum(sr.unflatten(x, [5, 0, 196]), axis=1).to_list() == [sum(values[:5]), 0, sum(values[5:])]
    assert sr.cumsum(x).to_list() == [*(sum(values[: k + 1]) for k in range(200)), None]


@types
@pytest.mark.parametrize("other", [TYPES[0], TYPES[2]], ids=str)
def test_arithmetic_and_comparisons_are_exact(kind, other, backend):
    a, b = samples(kind), samples(other, 1)
    x, y = array(a, kind, backend), array(b, other, backend)
    for function in (operator.add, operator.sub, operator.mul, operator.lt, operator.ge, operator.eq, operator.ne):
        assert function(x, y).to_list() == list(map(function, a, b))
        for scalar in (2, -7, a[3] if function is not operator.mul else Decimal("1.05")):
            assert function(scalar, x).to_list() == [function(scalar, value) for value in a]
    assert np.maximum(x, y).to_list() == list(map(max, a, b))
    assert (-x).to_list() == [-value for value in a]
    assert abs(x).to_list() == list(map(abs, a))


@types
def test_rounding_is_exact(kind, backend):
    values = samples(kind)
    x = array(values, kind, backend)
    for digits in (-70, -2, 0, 1, 11):
        assert sr.round(x, digits).to_list() == [round(value, digits) for value in values]
    for function, mode in ((np.floor, decimal.ROUND_FLOOR), (np.ceil, decimal.ROUND_CEILING)):
        assert function(x).to_list() == [value.to_integral_value(mode) for value in values]


@types
def test_conversions_give_the_nearest_float_and_the_whole_part(kind, backend):
    values = samples(kind)
    assert sr.values_astype(array(values, kind, backend), "float64").to_list() == list(map(float, values))
    small = [value for value in values if abs(value) < 2**63]
    assert sr.values_astype(array(small, kind, backend), "int64").to_list() == list(map(int, small))


def test_integer_columns_are_exact_operands():
    x = array([Decimal("0.01")] * 2, pa.decimal128(3, 2))
    assert (x * np.array([2**64 - 1, 3], np.uint64)).to_list() == [Decimal(2**64 - 1) / 100, Decimal("0.03")]
    assert (x + np.array([-(2**63), 3])).to_list() == [Decimal("0.01") - 2**63, Decimal("3.01")]


def test_floats_and_statistics_take_decimals_as_floats():
    x = prices()
    assert (x > 10).to_list() == [True, None, False, False]
    assert (x == Decimal("0.1")).to_list() == (x == 0.1).to_list() == [False, None, True, False]
    assert (x * 0.5).to_list() == (x / 2).to_list() == [6.25, None, 0.05, -15.025]
    assert (sr.mean(x[:3]), sr.median(x), sr.count(x)) == (6.3, 0.1, 3)
    assert sr.histogram(x, bins=2, range=(0, 20)).counts.tolist() == [1, 1]
    assert sr.histogram(x, bins=2, range=(0, 20), weights=x).counts.tolist() == [0.1, 12.5]


def test_merging_finds_a_type_for_all():
    x = prices()
    for filler in (0, 1.5, Decimal("0.125")):
        assert sr.fill_none(x, filler).to_list() == [filler if value is None else value for value in PRICES]
    assert sr.fill_none(x, 0).typestr == sr.zeros_like(sr.fill_none(x, 0)).typestr == "4 * decimal128(6, 2)"
    assert sr.where(x > 0, x, 0).to_list() == [PRICES[0], None, PRICES[2], 0]
    joined = sr.concatenate([x, array([Decimal("0.001")], pa.decimal32(3, 3))])
    assert (joined.typestr, joined.to_list()) == ("5 * ?decimal128(7, 3)", [*PRICES, Decimal("0.001")])
    for table in ([Decimal("0.1"), Decimal(5)], [0.1, 5.0]):
        assert sr.isin(x, table).to_list() == [False, None, True, False]
    assert sr.enforce_type(x, "?decimal64(10, 1)").to_list() == [Decimal("12.5"), None, Decimal("0.1"), -30]


def test_python_numpy_and_pandas_get_decimal_objects():
    x = prices()
    assert sr.Array(PRICES).typestr == "4 * ?decimal128(4, 2)"
    assert sr.Array(PRICES).to_list() == list(x) == sr.to_numpy(x).tolist() == PRICES
    assert sr.to_dataframe(x)["values"].tolist() == PRICES
    assert np.asarray(sr.drop_none(x), float).tolist() == [12.5, 0.1, -30.05]
    assert (np.sum(x), np.max(x)) == (Decimal("-17.45"), Decimal("12.50"))
    assert np.histogram(sr.drop_none(x), 2)[0].tolist() == [1, 2]
    assert sr.to_json(x) == "[12.50, null, 0.10, -30.05]"
    assert "12.50" in repr(x)


def test_files_whose_decimals_were_widened_give_one_column(tmp_path):
    pq.write_table(pa.table({"p": PRICES}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"p": [Decimal("0.001")]}), tmp_path / "b.parquet")
    for x in (sr.from_parquet(tmp_path).p, sr.stream("x.p", x=tmp_path)):
        assert (x.typestr, x.to_list()) == ("5 * ?decimal128(5, 3)", [*PRICES, Decimal("0.001")])


def test_a_query_streams_decimals(tmp_path):
    pq.write_table(pa.table({"p": PRICES}), tmp_path / "a.parquet", row_group_size=1)
    sr.stream(
        "x.p[fill_none(x.p > 0, False)] * 2", x=tmp_path / "a.parquet", part_rows=1, output=tmp_path / "out.jsonl"
    )
    assert (tmp_path / "out.jsonl").read_text() == "25.00\n0.20\n"


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x % 2,
        lambda x: x == b"0123456789abcdef",
        lambda x: sr.max(x, initial=3),
        lambda x: sr.enforce_type(x, "?bytes"),
    ],
)
def test_what_is_not_supported_says_how_to_convert(call):
    with pytest.raises(TypeError, match="values_astype"):
        call(prices())


def test_the_bytes_of_a_decimal_are_no_dimension():
    x = sr.drop_none(prices())
    with pytest.raises(ValueError, match="axis 1 does not exist"):
        sr.num(x)
    with pytest.raises(IndexError, match="too many dimensions"):
        x[:, 0]


def test_an_overflow_names_its_row():
    x = array([1, 10**38 - 1], pa.decimal128(38, 0))
    assert (x - 1).typestr == "2 * decimal128(38, 0)"
    with pytest.raises(ValueError, match=r"row 1 has a number that decimal128\(38, 0\) cannot hold"):
        x + 1
    with pytest.raises(ValueError, match="cannot hold"):
        sr.sum(x)
    for text in ("NaN", "1E+99"):
        with pytest.raises(ValueError, match="decimal"):
            sr.Array([Decimal(text)])
