"""serrate.corrections: arguments, edges, errors, files and kernels."""

import doctest
import gzip
import json
import math
import pickle
import re

import awkward as ak
import correctionlib
import correctionlib.schemav2
import numpy as np
import pytest
import serrate as sr
from serrate.corrections import CorrectionSet, Variable

INF, NAN = math.inf, math.nan


def document(data, **types):
    inputs = [{"name": name, "type": kind} for name, kind in (types or {"x": "real"}).items()]
    correction = {"name": "c", "version": 3, "inputs": inputs, "output": {"name": "k", "type": "real"}, "data": data}
    return {"schema_version": 2, "corrections": [correction]}


def correction(data, **types):
    return CorrectionSet.from_string(json.dumps(document(data, **types)))["c"]


def binning(edges, content, flow="error", name="x"):
    return {"nodetype": "binning", "input": name, "edges": edges, "content": content, "flow": flow}


def category(name, values, default=None):
    content = [{"key": key, "value": value} for key, value in values.items()]
    return {"nodetype": "category", "input": name, "content": content, "default": default}


def formula(expression, parameters=(), variables=("x",)):
    node = {"nodetype": "formula", "parser": "TFormula", "expression": expression}
    return node | {"variables": variables, "parameters": parameters}


def raises(kind, message):
    return pytest.raises(kind, match=re.escape(message))


STEPS = binning([0, 10, 20], [1.0, 2.0])
FLAVOURS = category("flavour", {0: STEPS, 5: formula("2*x")})
TAGGING = category("way", {"nominal": FLAVOURS, "up": 9.0})


@pytest.fixture
def tagging(backend):
    return correction(TAGGING, way="string", flavour="int", x="real")


def test_scalars_give_a_float(tagging):
    for flavour, x in [(5, 1.5), (np.int32(5), np.float32(1.5)), (np.uint64(5), np.float64(1.5))]:
        value = tagging.evaluate(np.str_("nominal"), flavour, x)
        assert (type(value), value) == (float, 3.0)
    assert tagging.evaluate("nominal", False, 12) == 2.0
    assert tagging.evaluate("nominal", 0, None) is None
    constant = document(1.5)
    constant["corrections"][0]["inputs"] = []
    assert CorrectionSet(json.dumps(constant))["c"].evaluate() == 1.5


def test_arguments_broadcast_and_missing_items_stay_missing(tagging):
    found = tagging.evaluate("nominal", sr.Array([0, 5, None, 7, 5]), sr.Array([[5, None, 15], [4], [99], [], None]))
    assert found.to_list() == [[1.0, None, 2.0], [8.0], None, [], None]
    assert str(found.type) == "5 * option[var * ?float64]"
    assert tagging.evaluate("up", 0, sr.Array([[5, 6], []])).to_list() == [[9.0, 9.0], []]
    assert tagging.evaluate("nominal", np.array([0, 5]), np.array([[1], [11]])).to_list() == [[1, 2], [2, 22]]
    assert tagging.evaluate("nominal", 5, ak.Array([1, [2, 3]])).to_list() == [2, [4, 6]]
    assert str(tagging.evaluate("nominal", [[], []], [[], []]).type) == "2 * var * float64"


def test_an_array_of_floats_is_truncated_for_an_int_input(tagging):
    assert tagging.evaluate("nominal", np.array([5.0, 5.9, -0.5], np.float32), 3.0).to_list() == [6.0, 6.0, 1.0]
    with raises(ValueError, f'input "flavour" is {-(2**63)} in row 1'):
        tagging.evaluate("nominal", [0.0, NAN], 3.0)


def test_a_masked_value_is_not_checked(tagging):
    x = sr.Array([5.0, -99.0])
    assert tagging.evaluate("nominal", 0, sr.mask(x, x > 0)).to_list() == [1.0, None]


def test_an_error_names_the_correction_the_input_and_the_first_row(tagging):
    x = sr.Array([[1.0], [], [50.0, 20.0], [3.0]])
    with raises(ValueError, 'correction "c": input "x" is 20 in row 2 at [1], outside the range [0, 20)'):
        tagging.evaluate("nominal", [[0], [], [5, 0], [4]], x)
    with raises(ValueError, 'correction "c": input "flavour" is 4 in row 0 at [0], and there is no such key in {0, 5}'):
        tagging.evaluate("nominal", [4, 0, 0, 0], x)
    with raises(ValueError, 'input "way" is "nominl", and there is no key "nominl" in {nominal, up}; did you mean'):
        tagging.evaluate("nominl", 0, 1.0)
    with raises(ValueError, 'input "i" is 1 in row 0, and there is no such key in {}'):
        correction(category("i", {}), i="int").evaluate([1])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (("up", 0), 'correction "c" takes 3 inputs (way, flavour, x), not 2'),
        ((1, 0, 1.0), 'input "way" takes one string, not int64'),
        ((["up"], 0, 1.0), 'input "way" takes one string, not 1 * string'),
        (("up", 0.5, 1.0), 'input "flavour" takes integers, not float64'),
        (("up", 0, "1"), 'input "x" takes real numbers, not string'),
        (("up", 0, [1j]), 'input "x" takes real numbers, not complex128'),
        (("up", 0, [{"pt": 1}]), 'input "x" takes real numbers, not {pt: int64}'),
    ],
)
def test_an_argument_of_the_wrong_type_is_refused(tagging, given, message):
    with raises(TypeError, message):
        tagging.evaluate(*given)


@pytest.mark.parametrize(
    "edges",
    [
        [0, 0.7, 3],
        list(range(-9, 9)),
        list(range(-20, 20, 2)),
        list(range(0, 80, 4)),
        [k / 4 for k in range(40)],
        [k / 10 for k in range(32)],
        ["-inf", 0, "inf"],
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_bin_has_its_lower_edge_and_nan_lies_above_all(backend, edges, dtype):
    bins = list(range(len(edges) - 1))
    exact = np.array([float(edge) for edge in edges])
    near = exact.astype(dtype)
    x = np.concatenate([near, np.nextafter(near, -INF), np.nextafter(near, INF), [NAN, INF, -INF, -0.0]], dtype=dtype)
    rank = np.searchsorted(exact, x, side="right") - 1
    assert correction(binning(edges, bins, "clamp")).evaluate(x).to_list() == rank.clip(0, bins[-1]).tolist()
    assert correction(binning(edges, bins, -1)).evaluate(x).to_list() == np.where(rank > bins[-1], -1, rank).tolist()


def test_uniform_and_wrapped_bins_put_nan_in_the_last(backend):
    uniform = {"n": 3, "low": -1, "high": 2}
    x = [NAN, INF, -INF, math.nextafter(2, 0), -1]
    assert correction(binning(uniform, [0, 1, 2], "clamp")).evaluate(x).to_list() == [2, 2, 0, 2, 0]
    assert correction(binning(uniform, [0, 1, 2], 7)).evaluate(x).to_list() == [7, 7, 7, 2, 0]
    for edges in (uniform, [-1, 0, 1, 2]):
        assert correction(binning(edges, [0, 1, 2], "wrap")).evaluate([NAN, INF, 2, -1.5]).to_list() == [2, 2, 0, 2]
    with raises(ValueError, 'input "x" is nan in row 0, outside the range [-1, 2)'):
        correction(binning(uniform, [0, 1, 2])).evaluate(x)


def test_keys_may_be_any_int64(backend):
    keys = [-(2**63), *range(10), 2**53 + 1, 2**63 - 1]
    found = correction(category("i", {key: k for k, key in enumerate(keys)}, -1), i="int").evaluate([*keys, 2**53])
    assert found.to_list() == [*range(len(keys)), -1]


def test_a_transform_rounds_halves_of_an_integer_away_from_zero(backend):
    content = category("i", {k: k for k in range(-3, 4)})
    node = {"nodetype": "transform", "input": "i", "rule": formula("x"), "content": content}
    found = correction(node, i="int", x="real").evaluate(0, [0.5, -0.5, 2.5, -1.4, math.nextafter(0.5, 0)])
    assert found.to_list() == [1, -1, 3, -1, 0]


def kernels_of(result):
    return [line.split()[1] for line in str(sr.plan(result)).splitlines()[1:]]


def test_hundreds_of_formulas_are_one_kernel_that_waits(backend):
    def by_pt(k):
        edges = [0, *range(k + 1, k + 12 + k % 7), "inf"]
        return binning(edges, [formula(f"[0]+{k}*log(x)", [j]) for j in range(len(edges) - 1)], "clamp")

    jec = correction(
        binning([k / 10 for k in range(41)], [by_pt(k) for k in range(40)], "clamp", "y"), x="real", y="real"
    )
    found = jec.evaluate(sr.Array(np.array([1.0, 5.0])), sr.Array(np.array([0.05, 0.25])))
    assert kernels_of(found) == ["map"]
    assert found.to_list() == [1.0, 3 + 2 * math.log(5)]


def test_only_the_inputs_that_decide_the_result_are_loaded(tagging):
    def refuse():
        raise AssertionError("loaded")

    form = {"class": "NumpyArray", "primitive": "float64", "form_key": "x"}
    assert tagging.evaluate("up", 0, sr.from_buffers(form, 2, {"x-data": refuse})).to_list() == [9.0, 9.0]
    assert tagging.evaluate("nominal", 5, sr.from_buffers(form, 2, {"x-data": refuse})).is_virtual


def test_a_set_describes_itself_and_pickles(backend):
    whole = document(STEPS) | {"description": "all"}
    whole["corrections"][0]["inputs"][0]["description"] = "GeV"
    twice = {"name": "twice", "stack": ["c", "c"], "inputs_update": ["x"], "input_op": "*", "output_op": "+"}
    whole["compound_corrections"] = [twice | {key: whole["corrections"][0][key] for key in ("inputs", "output")}]
    found = pickle.loads(pickle.dumps(CorrectionSet(correctionlib.schemav2.CorrectionSet.model_validate(whole))))
    assert (list(found), list(found.compound), found.description, found.schema_version) == (["c"], ["twice"], "all", 2)
    c, compound = pickle.loads(pickle.dumps([found["c"], found.compound["twice"]]))
    assert (c.name, c.version, c.description, c.output) == ("c", 3, "", Variable("k", "real", ""))
    assert c.inputs == compound.inputs == [Variable("x", "real", "GeV")]
    assert compound.evaluate(3.0) == 2.0
    with raises(ValueError, 'correction "c": input "x" is 30 in row 1'):
        compound.evaluate([3.0, 15.0])
    assert "twice" not in found
    with raises(KeyError, 'no correction "twise" in {twice}; did you mean "twice"?'):
        found.compound["twise"]


@pytest.mark.parametrize("packing", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ends", [("-inf", "+inf"), (-INF, INF)])
def test_files_as_people_save_them_read_the_same(tmp_path, packing, encoding, ends):
    whole = document(binning([ends[0], 0, ends[1]], [1, NAN])) | {"description": 'η "NaN" \\" Infinity'}
    (tmp_path / "c.json").write_bytes(packing(json.dumps(whole, ensure_ascii=False, indent=1).encode(encoding)))
    found = CorrectionSet.from_file(tmp_path / "c.json")
    assert found.description == whole["description"]
    np.testing.assert_array_equal(found["c"].evaluate([-1e300, 1e300]).to_list(), [1, NAN])


def nested(depth):
    return category("i", {0: nested(depth - 1)}) if depth else 1.0


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (binning([0, 1], [binning([0, 2, 1], [1, 2])]), "data.content[0].edges[2]: the edges must ascend"),
        (binning([0], []), "data.edges: at least one bin is needed"),
        (binning({"n": 1, "low": 0, "high": "inf"}, [1]), "data.edges: uniform bins need finite ends"),
        (binning([0, 1], [1, 2]), "data.content: it has 2 items, and the edges call for 1"),
        (binning([0, 1], ["one"]), 'data.content[0]: a number is needed, not "one"'),
        (binning([0, 1], [1], "clamped"), 'data.flow: no flow "clamped" in {clamp, error, wrap}'),
        (binning([0, 1], [1], None), 'data: "flow" is missing'),
        (binning([0, 1], [1], name="pt"), 'data.input: no input "pt" in {x, i}'),
        (category("x", {}), 'data.input: input "x" has the type real, and int or string is needed here'),
        (category("i", {"1": 1}), 'data.content[0].key: a 64-bit integer is needed, not "1"'),
        ({"nodetype": "lwtnn"}, 'data.nodetype: no node type "lwtnn"'),
        ({"nodetype": "formularef", "index": 0}, "data.index: it is 0, and the correction has 0 generic formulas"),
        (formula("x+"), 'data: in "x+" at character 3, a number, variable or function is needed'),
        (formula("x y"), 'data: in "x y" at character 3, an operator is needed'),
        (formula("max(x)"), 'data: in "max(x)" at character 6, "," is needed'),
        (formula("2*ln(x)"), 'data: in "2*ln(x)" at character 3, there is no function or variable "ln"'),
        (formula("y"), 'data: in "y" at character 1, y does not exist: the formula has 1 variable'),
        (formula("[1]", [1]), 'data: in "[1]" at character 1, [1] does not exist: the formula has 1 parameter'),
    ],
)
def test_a_bad_node_is_refused_with_its_place(tmp_path, data, message):
    (tmp_path / "bad.json").write_text(json.dumps(document(data, x="real", i="int")))
    with raises(ValueError, f"bad.json: corrections[0].{message}"):
        CorrectionSet.from_file(tmp_path / "bad.json")


def test_a_bad_file_is_refused(tmp_path):
    whole = document(STEPS)
    stack = {"name": "s", "inputs": [], "output": whole["corrections"][0]["output"], "inputs_update": []}
    stack |= {"input_op": "*", "output_op": "*"}
    for given, message in [
        ('{\n "schema_version": 2,,', "<string>: parse error at line 2, column 22"),
        ("[]", "<string>: an object is needed, not a list"),
        (gzip.compress(b"{}")[:-5], "its gzip data is truncated"),
        (whole | {"schema_version": 1}, "schema_version: it is 1, and only 2 can be read"),
        (whole | {"corrections": whole["corrections"] * 2}, "corrections[1].name: an earlier correction is also named"),
        (whole | {"compound_corrections": [stack | {"stack": ["d"]}]}, 'stack[0]: no correction "d" in {c}'),
        (
            whole | {"compound_corrections": [stack | {"stack": ["c"]}]},
            '"c" has the real input "x", which the compound',
        ),
        (whole | {"compound_corrections": [stack | {"stack": []}]}, "stack: at least one correction is needed"),
    ]:
        with raises(ValueError, message):
            CorrectionSet.from_string(json.dumps(given) if isinstance(given, dict) else given)
    with pytest.raises(FileNotFoundError):
        CorrectionSet.from_file(tmp_path / "absent.json")


def test_nesting_is_limited_and_length_is_not(backend):
    assert correction(formula("(" * 100 + "x" + ")" * 100)).evaluate([2.0]).to_list() == [2.0]
    assert correction(formula("+".join(["x"] * 5000))).evaluate([2.0]).to_list() == [10_000.0]
    assert correction(nested(100), i="int").evaluate([0, 0]).to_list() == [1.0, 1.0]
    for expression in ("(" * 101 + "x" + ")" * 101, "-" * 100_000 + "x", "x^" * 100_000 + "x"):
        with raises(ValueError, "the formula nests more than 100 deep"):
            correction(formula(expression))
    with raises(ValueError, "the nodes nest more than 100 deep"):
        correction(nested(101), i="int")


def test_the_corrections_of_an_analysis_match_correctionlib(backend, test_data):
    path = str(test_data / "analysis" / "corrections.json")
    ours, theirs = CorrectionSet.from_file(path), correctionlib.CorrectionSet.from_file(path)
    rng = np.random.default_rng(0)
    counts = rng.poisson(4, 500)
    eta, pt = rng.normal(0, 3, (2, counts.sum())).astype(np.float32)
    flavour = rng.choice([0, 4, 5], counts.sum())
    eta, pt, flavour = (ak.unflatten(each, counts) for each in (eta, 15 + 20 * pt * pt, flavour))
    for name, *given in [
        ("jes_uncertainty", eta, pt),
        ("jet_resolution", abs(eta), pt),
        ("btag_sf", "up", flavour, abs(eta), pt),
        ("pileup", "down", ak.Array(rng.uniform(-5, 120, 500))),
    ]:
        assert ours[name].evaluate(*given).to_list() == theirs[name].evaluate(*given).to_list()


def test_the_docstrings_examples_hold():
    results = doctest.testmod(sr.corrections, extraglobs={"sr": sr})
    assert (results.failed, results.attempted) == (0, 5)
