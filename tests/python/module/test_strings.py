"""sr.str, against its own examples and Awkward."""

import doctest
import inspect
import itertools
import operator

import awkward as ak
import pytest
import serrate as sr

NAMES = [name for name in dir(ak.str) if not name.startswith(("_", "akstr")) and callable(getattr(ak.str, name))]
TEXTS = [["Top quark", None, " αβ 12 "], [], None, ["", "mumu", "42"]]
ARGUMENTS = {
    "width": 7,
    "characters": " 2",
    "pattern": "u",
    "replacement": "--",
    "start": 1,
    "stop": 3,
    "num_repeats": [2, 1, 1, 0],
    "separator": "+",
    "value_set": ["42", None, "mumu"],
}


@pytest.mark.parametrize("name", NAMES)
def test_a_docstring_has_an_example_that_holds(name):
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(getattr(sr.str, name)), {"sr": sr}, name, None, 0)
    failures = []
    assert doctest.DocTestRunner(verbose=False).run(example, out=failures.append).attempted
    assert not failures, "".join(failures)


def encoded(value):
    if isinstance(value, list):
        return [encoded(item) for item in value]
    return value.replace("αβ", "ab").encode() if isinstance(value, str) else value


@pytest.mark.parametrize("convert", [lambda value: value, encoded], ids=["text", "bytes"])
@pytest.mark.parametrize("name", NAMES)
def test_a_function_gives_awkwards_values(name, convert):
    parameters = list(inspect.signature(getattr(ak.str, name)).parameters.values())[1:]
    arguments = [ARGUMENTS[p.name] for p in parameters if p.default is p.empty]
    arguments = {"extract_regex": ["(?P<first>[a-z])u"], "join_element_wise": [["a", "b", "c", "d"], ["+"] * 4]}.get(
        name, arguments
    )
    texts = TEXTS[1:] if name == "join" else TEXTS
    ours, theirs = (getattr(m.str, name)(m.Array(convert(texts)), *convert(arguments)) for m in (sr, ak))
    assert ours.to_list() == theirs.to_list()


def test_other_fields_and_types_stay():
    x = sr.Array([{"name": "mu", "n": 1}], with_name="Lepton")
    assert sr.str.upper(x).type == x.type
    assert sr.str.upper(x).to_list() == [{"name": "MU", "n": 1}]
    assert sr.str.split_whitespace(sr.Array([["a b"]])[:0]).type == "0 * var * var * string"
    assert sr.str.extract_regex(["a"], "(?P<x>a)").type == "1 * ?{x: string}"
    assert sr.str.is_in(["a"], sr.Array(["a"], attrs={"k": 1})).attrs == {"k": 1}
    assert sr.str.join(["a", "b"], "-") == "a-b"
    assert sr.str.join([["a", None], ["b"]], "-").to_list() == [None, "b"]


@pytest.mark.parametrize("compare", [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge])
def test_strings_compare_as_in_python(backend, compare):
    words = ["", "a", "ab", "b", "bb", "aab", "abb", "é", "a\0", "z" * 80, "z" * 79 + "y"]
    left, right = zip(*itertools.product(words, words), strict=True)
    x = sr.Array([*left, None], backend=backend)
    assert compare(x, sr.Array([*right, "a"], backend=backend)).to_list() == [*map(compare, left, right), None]
    for word in words:
        assert compare(x, word).to_list() == [*(compare(own, word) for own in left), None]
        assert compare(x[:0], word).to_list() == []
