"""What an Awkward user's code expects beside the operations: keywords, types and exceptions."""

import inspect
import io
import pickle

import awkward as ak
import numpy as np
import pytest
import serrate as sr

NESTED = [[3, 1, 2], [], [5, 4]]


def test_readers_and_writers_take_awkwards_defaults():
    x = sr.Array(NESTED)
    calls = {
        "from_iter": (NESTED,),
        "from_numpy": (np.eye(2),),
        "from_dlpack": (np.eye(2),),
        "from_json": ("[[1], []]",),
        "from_arrow": (sr.to_arrow(x),),
        "from_buffers": sr.to_buffers(x),
        "materialize": (x,),
        "to_arrow": (x,),
        "to_arrow_table": (x,),
        "to_backend": (x, "cpu"),
    }
    for name, arguments in calls.items():
        parameters = list(inspect.signature(getattr(ak, name)).parameters.values())[len(arguments) :]
        result = getattr(sr, name)(*arguments, **{p.name: p.default for p in parameters})
        assert sr.to_list(result) == sr.to_list(getattr(sr, name)(*arguments)), name
    assert sr.Array(NESTED, behavior=None, check_valid=True).to_list() == NESTED
    assert sr.from_iter(NESTED, initial=8, resize=2).to_list() == NESTED
    assert sr.materialize(array=x) is x


def test_a_keyword_that_would_change_the_result_is_refused_by_name():
    with pytest.raises(TypeError, match="to_arrow: Serrate lacks emptyarray_to='int8'"):
        sr.to_arrow([], emptyarray_to="int8")
    with pytest.raises(TypeError, match=r"from_numpy.*highlevel=False"):
        sr.from_numpy(np.eye(2), highlevel=False)
    with pytest.raises(ValueError, match="allow_record"):
        sr.from_iter({"a": 1}, allow_record=False)


@pytest.mark.parametrize("columns", ["n", ["run", "n"], "Muon.pt", ["Muon.p*", "Jet_*"], "M*.pt", "Muon.id.loose"])
def test_parquet_columns_are_picked_as_in_awkward(columns, tmp_path):
    muon = {"pt": 1.5, "eta": 0.5, "phi": 2.0, "id": {"loose": True, "tight": False}}
    row = {"n": 1, "Muon": [muon], "MET": {"pt": 3.0, "phi": 1.0}, "Jet_pt": [1.0], "Jet_eta": [2.0], "run": 7}
    path = tmp_path / "events.parquet"
    ak.to_parquet(ak.Array([row, row]), path, extensionarray=False)
    with sr.explain() as report:
        picked = sr.from_parquet(path, columns=columns)
    assert not report.columns
    expected = ak.from_parquet(path, columns=columns)
    assert (picked.fields, picked.to_list()) == (expected.fields, expected.to_list())


@pytest.mark.parametrize("write", [sr.to_parquet, sr.to_feather])
def test_a_single_number_is_refused_under_the_writers_name(tmp_path, write):
    with pytest.raises(TypeError, match=f"^{write.__name__}: an array is needed"):
        write(1, tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


def test_a_parquet_column_is_named_exactly_or_refused(tmp_path):
    path = tmp_path / "events.parquet"
    sr.to_parquet([{"a.b": 1, "Muon": [{"pt": 1.5, "eta": 0.5}]}], path)
    assert sr.from_parquet(path, columns="a.b").to_list() == [{"a.b": 1}]
    assert sr.from_parquet(path, columns=[("a.b",), ("M*", "eta")]).to_list() == [{"a.b": 1, "Muon": [{"eta": 0.5}]}]
    assert sr.from_parquet(path, columns=[]).to_list() == [{}]
    assert sr.from_parquet(path, columns=["Muon", "Muon.pt"]).Muon.fields == ["pt", "eta"]
    with pytest.raises(IndexError, match='did you mean "pt"'):
        sr.from_parquet(path, columns="Muon.Pt")


@pytest.mark.parametrize(
    "data", [NESTED, [[1.5, None], None], np.zeros((2, 3)), [[{"a, b]": [1], "c": "x"}], None], [[[1], 2]]]
)
def test_a_type_comes_apart_as_awkwards_does(data):
    ours, theirs = sr.Array(data).type, ak.Array(data).type
    assert ours == sr.type(data) == sr.Array(data).typestr == pickle.loads(pickle.dumps(ours)) == str(theirs)
    assert ours.length == theirs.length
    while isinstance(getattr(theirs, "content", None), ak.types.Type):
        ours, theirs = ours.content, theirs.content
        assert ours == str(theirs)
        assert getattr(ours, "size", None) == getattr(theirs, "size", None)
    assert repr(ours) == repr(theirs)


def test_show_writes_to_a_stream_or_returns_its_text():
    x, stream = sr.Array([1, 2]), io.StringIO()
    assert x.show(type=True, stream=stream) is None
    values = x.show(type=False, stream=None)
    assert "".join(values.split()) == "[1,2]"
    assert stream.getvalue() == values + "\ntype: 2 * int64\n"


def test_numpy_copies_ragged_arrays():
    assert np.copy(sr.Array(NESTED)).to_list() == NESTED


@pytest.mark.parametrize(
    "text",
    [
        "m.Array([{'a': 1}]) + 1",
        "m.mask(x, x)",
        "m.where(x, x)",
        "m.with_field(x, 1, 'a')",
        "m.unflatten(m.ravel(x), [2.5, 2.5])",
        "m.sum(x, axis=1.0)",
        "m.flatten(x, axis=2)",
        "m.num(x, axis=2)",
        "x + x[:2]",
        "x[1.5]",
    ],
)
def test_code_that_catches_awkwards_exception_catches_ours(text):
    with pytest.raises((TypeError, ValueError)) as theirs:
        eval(text, {"m": ak, "x": ak.Array(NESTED)})
    with pytest.raises(theirs.type) as ours:
        eval(text, {"m": sr, "x": sr.Array(NESTED)})
    assert isinstance(ours.value, IndexError) == isinstance(theirs.value, IndexError)
    assert type(pickle.loads(pickle.dumps(ours.value))) is ours.type
