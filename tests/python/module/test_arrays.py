"""The module as an Awkward user meets it."""

import copy
import datetime
import gc
import inspect
import pickle
import threading
import xml.etree.ElementTree as xml
from html.parser import HTMLParser

import awkward as ak
import numpy as np
import pytest
import serrate as sr
from conftest import run_python

NESTED = [[3, 1, 2], [], [5, 4]]
EVENTS = [{"n": 1, "hits": [{"e": 1.5}, {"e": 2.5}]}, {"n": 2, "hits": []}]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>", "==", "!=", "<", "<=", ">", ">="]
OPERATIONS = sr._core.operations


def test_operations_have_awkwards_parameters_and_defaults():
    lacking = {"highlevel", "behavior", "attrs", "out", "how"}
    shared = [name for name in OPERATIONS if hasattr(ak, name)]
    assert len(shared) > 65
    for name in shared:
        ours, theirs = (inspect.signature(getattr(module, name)).parameters.values() for module in (sr, ak))
        assert [(p.name, p.kind, p.default) for p in ours if p.name != "how"] == [
            (p.name, p.kind, p.default) for p in theirs if p.name not in lacking
        ], name


def test_the_defaults_in_a_signature_are_those_that_apply():
    x = sr.Array([[3.0, None, 1.0], [], [2.0, 2.0]])
    given = {"arrays": [x, x], "n": 2, "q": 0.5, "to": "int8", "fill_value": 1, "value": 0, "target": 1, "counts": 1}
    given |= {"sorted": [1.0], "mask": x > 1, "condition": [True]}
    checked = 0
    for name, function in OPERATIONS.items():
        parameters = inspect.signature(function).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        required = [given.get(p.name, x) for p in parameters if p.default is p.empty and p.kind != p.VAR_POSITIONAL]
        if name == "with_field":
            required[0] = sr.zip([x])
        elif name == "to_regular":
            required = [x[:, :0]]
        elif name == "broadcast_arrays":
            required = [x, 1]
        # Only along an axis does mask_identity show.
        axis = {"axis": 1} if "mask_identity" in defaults else {}
        for extra in ({}, axis) if defaults else ():
            assert sr.digest(function(*required, **extra)) == sr.digest(function(*required, **defaults | extra)), name
            checked += 1
    assert checked > 120


def test_the_other_public_names_stay():
    directions = {
        f"{way}_{kind}"
        for way in ("from", "to")
        for kind in ("arrow", "awkward", "buffers", "feather", "json", "numpy", "parquet", "root")
    }
    assert {name for name in vars(sr) if name[0] != "_"} - set(OPERATIONS) - directions == {
        *("Array", "Record", "Histogram", "ArgumentError", "BackendError", "BackendInfo", "Explanation", "MemoryUse"),
        *("backend", "backends", "default_backend", "load_plugin", "memory_use", "to_backend"),
        *("CancellationToken", "CancelledError", "cancellation_scope"),
        *("copy", "from_dlpack", "from_iter", "to_arrow_table", "to_list", "type"),
        *("digest", "explain", "materialize", "plan", "query", "stream", "inf", "nan", "newaxis", "pi"),
        *("behavior", "mixin_class", "mixin_class_method", "with_named_axis", "without_named_axis", "errors", "str"),
        *("types", "ArrayBuilder", "to_dataframe", "to_parquet_row_groups", "from_arrow_schema"),
        *("corrections", "Total", "total"),
        *("hist", "random", "vectors"),
    }
    assert directions < set(vars(sr))


def test_keywords_for_what_serrate_lacks_pass_only_at_their_defaults():
    assert sr.num(NESTED, highlevel=True, behavior=None, attrs=None).to_list() == [3, 0, 2]
    with pytest.raises(TypeError, match="highlevel must be left out"):
        sr.num(NESTED, highlevel=False)
    with pytest.raises(TypeError, match='did you mean "axis"'):
        sr.num(NESTED, axes=1)


@pytest.mark.parametrize(
    "data",
    [
        NESTED,
        EVENTS,
        [],
        [1, None, 2.5],
        [(1, "a"), (2, "é")],
        [b"x", True, 1 + 2j],
        {"x": [1, 2], "y": np.array([0.5, 1.5], np.float32)},
        ([1], [2, 3]),
        range(3),
        '[{"a": 1}, {"a": null}]',
        [np.array([1, 2], np.int8), np.array([], np.int8)],
        [np.float32(1.5), np.int16(2)],
        [np.datetime64("2020-01-02"), None],
        [datetime.datetime(2020, 1, 2, 3)],
        [datetime.timedelta(seconds=3)],
        np.arange(12, dtype=np.uint16).reshape(2, 3, 2),
    ],
    ids=repr,
)
def test_an_array_has_awkwards_type_and_value(data):
    ours, theirs = sr.Array(data), ak.Array(data)
    assert (ours.type, ours.to_list(), ours.fields) == (str(theirs.type), theirs.to_list(), theirs.fields)
    assert (len(ours), ours.ndim) == (len(theirs), theirs.ndim)


@pytest.mark.parametrize(
    "text",
    [
        *(f"x {operator} 2" for operator in OPERATORS),
        *(f"7 {operator} x" for operator in OPERATORS),
        *("-x", "+x", "abs(-x)", "~x", "divmod(x, 2)[1]", "x + [10, 20, 30]", "np.array([10, 20, 30]) * x"),
        *("f * 2.0", "f * np.float64(2)", "np.float32(2) * x", "f + np.int8(1)", "f[0] * f", "f * m.sum(f)"),
        *("x[0]", "x[-1, 0]", "x[np.int64(2)]", "x[::-1, 1:]", "x[..., np.newaxis]", "x[x > 2]", "x[[2, 0]]"),
        *("x[np.array([True, False, True])]", "x[:10**30]", "x.mask[x > 2]", "x.mask[[True, False, True]]"),
        *("e.hits.e", "e['hits', 'e']", "e[['n']]", "e[0]", "e[0].hits[1].e", "e[0]['n']", "m.firsts(x)[1]"),
        *("np.sqrt(x * x)", "np.maximum(x, 3)", "np.sum(x, axis=1)", "np.sum(x)", "np.max(x, 1)", "np.mean(x)"),
        *("np.where(x > 2, x, 0)", "np.concatenate([x, x], axis=1)", "np.sort(x)", "np.argmin(x, axis=1)"),
        *("np.ones_like(x, dtype=np.float32)", "np.count_nonzero(x)", "np.ravel(x)", "np.dot(f, f)"),
        *("m.values_astype(x, np.float32)", "m.values_astype(x, 'i2')", "m.zeros_like(x, dtype=bool)"),
        *("m.unzip(e, how=dict)['n']", "m.sum(f)", "m.any(x)", "m.max(x[1])", "m.num(x, axis=np.int32(0))"),
        *("m.Record({'a': 1})", "m.Array(e, with_name='Event')", "m.from_iter(iter([1, 2]))", "m.copy(e[0])"),
        *("2.5 in f", "9 in f", "bool(f[:1])", "[row.to_list() for row in x]", "list(f)", "list(reversed(f))"),
    ],
)
def test_an_expression_gives_what_awkward_gives(text):
    def run(m):
        names = {"x": m.Array(NESTED), "e": m.Array(EVENTS), "f": m.Array(np.array([1.5, 2.5], np.float32))}
        result = eval(text, {"np": np, "m": m, **names})
        if isinstance(result, m.Array | m.Record):
            return type(result).__name__, str(result.type), result.to_list()
        # Awkward gives some scalars as arrays of no dimensions.
        return repr(result[()] if isinstance(result, np.ndarray) else result)

    assert run(sr) == run(ak)


def test_numpy_runs_our_operations_without_loading():
    def never():
        raise AssertionError

    x = sr.from_buffers({"class": "NumpyArray", "primitive": "float32", "form_key": "x"}, 3, {"x-data": never})
    assert np.hypot(np.sqrt(x), np.float32(1)).type == np.clip(x, 0, 1).type == "3 * float32"
    assert np.add.accumulate(x).type == np.sort(x).type == "3 * float32"


def test_assigning_a_field_changes_only_that_object():
    events = sr.Array(EVENTS)
    before, mask = copy.copy(events), events.mask
    events["twice"] = events.n * 2
    events["hits", "half"] = events.hits.e / 2
    del events["n"]
    assert events[0].to_list() == {"hits": [{"e": 1.5, "half": 0.75}, {"e": 2.5, "half": 1.25}], "twice": 2}
    assert before.to_list() == mask[[True, True]].to_list() == EVENTS
    with pytest.raises(AttributeError, match=r"x\['twice'\] = y"):
        events.twice = 1
    with pytest.raises(TypeError, match="only fields"):
        events[0] = 1
    with pytest.raises(IndexError, match="no field"):
        del events["n"]


def test_bytes_that_are_not_utf8_survive_in_a_string():
    assert sr.Array(["é\udcff"]).to_list() == ["é\udcff"]


def test_a_mask_outlives_its_temporary():
    mask = (sr.Array(NESTED) * 2).mask
    gc.collect()
    assert mask[[True, False, False]].to_list() == [[6, 2, 4], None, None]


def holding_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("x[3]", IndexError, "out of range"),
        ("x[:, 0]", IndexError, "row 1"),
        ("e['N']", IndexError, 'did you mean "n"'),
        ("e.N", AttributeError, 'did you mean "n"'),
        ("x + x[::-1]", ValueError, "cannot broadcast"),
        ("sr.sum(x, axis=2)", np.exceptions.AxisError, "axis 2"),
        ("x[1.5]", TypeError, "an index cannot be"),
        ("x + object()", TypeError, "unsupported operand"),
        ("sr.sqrt(sr.Array(['a']))", TypeError, "sqrt"),
        ("sr.num(x, axis='1')", TypeError, "an integer is needed"),
        ("bool(x)", ValueError, "ambiguous"),
        ("hash(x)", TypeError, "unhashable"),
        ("sr.Array([1], behavior=1)", TypeError, "behavior must be None or a mapping"),
        ("x.layout", AttributeError, "to_awkward"),
        ("sr.contents", AttributeError, "from_awkward"),
        ("np.sum(x, dtype=np.int8)", ValueError, "NumPy computes this call of sum"),
        ("sr.Array([1], name='a')", TypeError, r"Array\(\) got an unexpected keyword"),
        ("sr.Array(3)", TypeError, "needs a sequence"),
        ("sr.Array([object()])", TypeError, "of type object"),
        ("sr.Array([{1: 2}])", TypeError, "must be a string"),
        ("sr.Array([2**64])", ValueError, "64 bits"),
        ("sr.Array({'a': [1], 'b': [1, 2]})", ValueError, "one length"),
        ("sr.Array(holding_itself())", ValueError, "nested more than"),
        ("sr.num(holding_itself())", ValueError, "nested more than"),
        ("len(sr.Array.__new__(sr.Array))", TypeError, "never initialised"),
        ("sr.materialize(sr.pad_none(x, 2**55, clip=True))", MemoryError, "allocating"),
        ("sr.to_backend(x, 'cpuu')", ValueError, 'did you mean "cpu"'),
        ("x + sr.to_backend(x, 'reference')", ValueError, '"cpu" and another on "reference"'),
        ("sr.from_parquet('no such file')", FileNotFoundError, "no such file"),
        ("sr.query('x +', x=x)", SyntaxError, "query:1"),
    ],
)
def test_a_mistake_raises_the_usual_exception(text, kind, message):
    with pytest.raises(kind, match=message):
        eval(text, globals() | {"x": sr.Array(NESTED), "e": sr.Array(EVENTS)})


@pytest.mark.parametrize("protocol", [2, 5])
def test_pickling_keeps_type_and_bits(protocol):
    events = sr.Array([*EVENTS, None], with_name="Event")
    weighted = sr.histogram(sr.Array([1.0, 1.0]), bins=2, weights=[1e30, 1.0])
    for original in (events, events[0], sr.Array(np.array([-0.0, np.nan], np.float16)), weighted):
        assert sr.digest(pickle.loads(pickle.dumps(original, protocol))) == sr.digest(original)
    restored = pickle.loads(pickle.dumps(weighted, protocol))
    assert (restored + sr.histogram([1.0], bins=weighted.edges, weights=[-1e30])).counts.tolist() == [0, 1]
    assert pickle.loads(pickle.dumps(sr.sum)) is sr.sum


def test_looking_at_an_array_loads_nothing(capsys):
    form, length, buffers = sr.to_buffers(sr.Array(EVENTS))
    loaded = []
    events = sr.from_buffers(form, length, {key: lambda key=key: loaded.append(key) for key in buffers})
    assert repr(events.n) == "<Array [??, ??] type='2 * int64'>"
    assert str(events) == "[{n: ??, hits: ??}, {n: ??, hits: ??}]"
    assert "hits: var * {e: float64}" in events._repr_html_()
    assert {"n", "hits", "to_list"} <= set(dir(events))
    assert events._ipython_key_completions_() == ["n", "hits"]
    events.show()
    assert capsys.readouterr().out.startswith("[{n: ??, hits: ??},\n {n: ??")
    assert events.is_virtual
    assert loaded == []


def test_a_repr_is_one_short_line():
    assert repr(sr.Array(NESTED)) == "<Array [[3, 1, 2], [], [5, 4]] type='3 * var * int64'>"
    assert repr(sr.Array([{"a": 1}], backend="reference")[0]) == "<Record {a: 1} type='{a: int64}' backend='reference'>"
    assert len(repr(sr.Array({f"field{k}": np.arange(10**4) for k in range(100)}))) <= 100


def test_names_and_strings_stay_text_in_views():
    class Page(HTMLParser):
        tags, text = (), ""

        def handle_starttag(self, tag, attributes):
            self.tags += (tag,)

        def handle_data(self, data):
            self.text += data

    hostile = "</pre><b>&lt;\x1b[2J"
    array = sr.Array([{hostile: hostile}], with_name=hostile)
    for shown in (array, array[0]):
        page = Page()
        page.feed(shown._repr_html_())
        assert page.tags == ("pre",)
        assert page.text.count("</pre><b>&lt;") >= 3
        assert "\x1b" not in page.text + repr(shown) + str(shown)


def test_the_default_backend_holds_within_a_block_and_its_thread():
    seen = []
    with sr.default_backend("reference"):
        with sr.default_backend("cpu:threads=3"):
            seen.append(sr.backend(sr.Array([1])))
        seen += [sr.backend(), sr.backend(sr.from_json("[1]")), sr.backend(sr.num(NESTED))]
        thread = threading.Thread(target=lambda: seen.append(sr.backend()))
        thread.start()
        thread.join()
    assert seen == ["cpu:threads=3", "reference", "reference", "reference", "cpu"]
    assert sr.backend() == "cpu"
    assert sr.backend(sr.Array([1]), sr.Array([1], backend="reference")) == "mixed"


def test_lists_and_numpy_operands_follow_the_array(backend):
    x = sr.Array(NESTED)
    with sr.default_backend("cpu:threads=5"):
        result = (x[np.array([2, 0])] + [1, 2]) * np.int8(2)
    assert (sr.backend(result), result.to_list()) == (backend, [[12, 10], [10, 6, 8]])


def test_plugins_are_listed_and_loaded_by_path(serrate, backends):
    assert set(backends) <= {plugin.name for plugin in sr.backends() if plugin.usable}
    with pytest.raises(sr.BackendError, match="does not export"):
        sr.load_plugin(serrate.prefix / "lib/test/serrate_test_no_export.so")
    code = "import serrate as sr, sys; print(sr.Array([1, 2], backend=sr.load_plugin(sys.argv[1])) * 2)"
    assert run_python(code, serrate.prefix / "tests/plugins/serrate_hidden.so").stdout == "[2, 4]\n"


def test_another_package_supplies_a_backend(serrate, tmp_path):
    (tmp_path / "vendor.py").write_text(f"PLUGIN = {str(serrate.prefix / 'tests/plugins/serrate_hidden.so')!r}")
    info = tmp_path / "vendor-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: vendor\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[serrate.backends]\nhidden = vendor:PLUGIN\nbroken = vendor:MISSING\n")
    env = {"PYTHONPATH": f"{tmp_path}:{serrate.prefix / 'python'}"}

    def output(code, **more):
        return run_python(f"import serrate as sr; print({code})", env=env | more).stdout

    assert "backend='hidden'" in output("repr(sr.to_backend([1], 'hidden'))")
    assert "backend='hidden'" in output("repr(sr.Array([1]))", SERRATE_BACKEND="hidden")
    assert "has no attribute 'MISSING'" in output("[b.detail for b in sr.backends() if not b.usable]")
    program = run_python("from serrate.__main__ import main; main()", "backends", env=env)
    assert "hidden     usable" in program.stdout
    assert "leaving out backend 'broken'" in program.stderr


def test_materialize_and_digest_take_any_result(serrate):
    x = sr.Array(NESTED) + 1
    result = {"x": x, "rest": (sr.histogram(x, bins=2), sr.sum(x), None)}
    assert x.is_virtual
    assert sr.materialize(result) is result
    assert not x.is_virtual
    text = f'x = to_packed({NESTED}) + 1\n{{"x": x, "rest": (histogram(x, bins=2), sum(x), None)}}'
    assert sr.digest(result) == sr.digest(sr.query(text)) == serrate.query(text, "--digest").strip()


def test_explain_reports_columns_and_kernels(tmp_path):
    sr.to_parquet(sr.Array({"a": [1.0, 2.0], "b": [3.0, 4.0], "c": [5.0, 6.0]}), tmp_path / "x.parquet")
    x = sr.from_parquet(tmp_path / "x.parquet")
    report = sr.explain(sr.sqrt(x.a * x.a + x.b))
    assert (sorted(report.columns), report.kernels, report.backends) == (["a", "b"], {"map": 1}, ["cpu"])
    assert "kernels   1: 1 map" in str(report)
    assert sr.explain(sr.histogram, x.c, range=(0, 9)).columns == ["c"]
    with sr.explain() as block:
        spectrum = sr.histogram(x.c, range=(0, 9))
    assert (block.columns, block.kernels, spectrum.counts.sum()) == ([], {"histogram": 1}, 2)


def test_a_histogram_has_numpys_counts_and_adds():
    values, weights = np.array([-1, 0.5, 0.5, 1.5, 9, 9]), np.array([1, 2, 3, 4, 5, 6.0])
    plain, weighted = (sr.histogram(values, bins=2, range=(0, 2), weights=w) for w in (None, weights))
    assert (plain.counts.tolist(), plain.counts.dtype, plain.edges.tolist()) == ([2, 1], np.int64, [0, 1, 2])
    assert (plain.underflow, plain.overflow, plain.variances.tolist()) == (1, 2, [2, 1])
    assert (weighted.counts.tolist(), weighted.variances.tolist(), weighted.overflow) == ([5, 4], [13, 16], 11)
    assert weighted.variances(flow=True).tolist() == [1, 13, 16, 61]
    assert weighted.counts().tolist() == [25 / 13, 1]
    assert repr(plain.counts.sum()) == "np.int64(3)"
    assert sum([plain, plain, weighted]).counts.tolist() == [9, 6]
    with pytest.raises(ValueError, match="different edges"):
        plain + sr.histogram(values)


def test_hist_and_mplhep_accept_a_histogram():
    import hist
    import mplhep
    from matplotlib.figure import Figure
    from uhi.typing.plottable import PlottableAxisGeneric, PlottableHistogram

    for weights in (None, [1.0, 2.0, 3.0, 4.0]):
        ours = sr.histogram([-1, 0.5, 0.5, 2.5], bins=[0, 1, 3], weights=weights)
        assert isinstance(ours, PlottableHistogram)
        assert isinstance(ours.axes[0], PlottableAxisGeneric)
        theirs = hist.Hist(ours)
        assert theirs.values(flow=True).tolist() == ours.values(flow=True).tolist()
        assert theirs.variances().tolist() == ours.variances.tolist()
        drawn = mplhep.histplot(ours, ax=Figure().subplots(), flow="none")[0].stairs.get_data()
        assert (drawn.values.tolist(), drawn.edges.tolist()) == (ours.counts.tolist(), [0, 1, 3])


@pytest.mark.parametrize("bins", [2, 10**6, [-np.inf, 0, np.inf]], ids=str)
def test_a_histogram_draws_itself(bins):
    picture = sr.histogram([-0.5, 0.5, 0.5], bins=bins, range=(-1, 1))._repr_svg_()
    steps = xml.fromstring(picture)[1].get("d")
    assert "V122.0H" in steps
    assert "V12.0H" in steps
    assert "nan" not in picture
    assert len(picture) < 10**4
