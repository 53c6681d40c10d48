"""JSON's schema, spellings and layout, against Awkward and Python's json module."""

import json
import math

import awkward as ak
import numpy as np
import pytest
import serrate as sr

WORDS = {"nan_string": "?", "posinf_string": "big", "neginf_string": "-big"}


def array_of(items, kind="array", size=None):
    return {"type": kind, "items": items} | ({} if size is None else {"minItems": size, "maxItems": size})


def object_of(kind="object", **properties):
    return {"type": kind, "properties": properties}


INTEGER = {"type": "integer"}
HIT = object_of(
    ["object", "null"],
    xy=array_of({"type": "number"}, size=2),
    good={"type": "boolean"},
    tag={"type": ["null", "string"]},
    cells=array_of(INTEGER),
)
EVENT = object_of(run=INTEGER, hits=array_of(HIT), pair=array_of(HIT, ["array", "null"], 2))
ONE_HIT = {"good": True, "xy": [1, 2.5], "cells": [7, 8], "other": {"deep": [{}]}}
EVENTS = [
    {"run": 2**63 - 1, "hits": [None, ONE_HIT, ONE_HIT | {"tag": 'é}"\\', "good": False}], "pair": None},
    {"pair": [ONE_HIT, None], "hits": [], "run": -1},
    {"run": 0, "hits": [None]},
]


@pytest.mark.parametrize(
    ("text", "schema", "lines"),
    [
        (json.dumps(EVENTS), array_of(EVENT), False),
        (json.dumps(EVENTS) * 2, array_of(EVENT), True),
        ("[]", json.dumps(array_of(EVENT)), False),
        ("", EVENT, True),
        (json.dumps(EVENTS[0], indent=1), EVENT, False),
        (" \r\n".join(json.dumps(event, indent=1) for event in EVENTS), EVENT, True),
        ('[{"a": 1, "a": 2}]', array_of(object_of(a=INTEGER)), False),
    ],
)
def test_a_schema_gives_awkwards_type_and_values(text, schema, lines):
    expected = ak.from_json(text, schema=schema, line_delimited=lines)
    for given in {lines, None} if text else {lines}:
        result = sr.from_json(text, schema=schema, line_delimited=given)
        assert (result.to_list(), str(result.type)) == (expected.to_list(), str(expected.type))


@pytest.mark.parametrize(
    ("text", "items", "message"),
    [
        ("[1,\n 2.0]", INTEGER, r":2: JSON schema mismatch: \$\[\*\] must be of type integer, not 2.0"),
        ("[9223372036854775808]", INTEGER, "must be of type integer"),
        ("[null]", INTEGER, "not null"),
        ('["1"]', {"type": "number"}, 'not "1"'),
        ("[[1]]", {"type": "boolean"}, "not an array"),
        ("[{}]", object_of(a=INTEGER), r"\$\[\*\].a is absent"),
        ("[[1]]", array_of(INTEGER, size=2), "must have 2 items, not 1"),
        ('["c"]', {"type": "string", "enum": ["a", "b"]}, 'no "c" in its enum'),
        ("[1, 2", INTEGER, "not valid JSON"),
        ("[1] 2", INTEGER, "must be of type array"),
        ("[1]]", INTEGER, "JSON"),
        ("", INTEGER, "it is empty"),
    ],
)
def test_text_that_does_not_fit_the_schema_is_refused(text, items, message):
    with pytest.raises(ValueError, match=message):
        sr.from_json(text, schema=array_of(items))


@pytest.mark.parametrize(
    "schema",
    [
        INTEGER,
        [],
        "{",
        {"type": "array"},
        {"type": "object", "properties": []},
        array_of({}),
        array_of({"type": "float"}),
        array_of({"type": ["integer", "string"]}),
        array_of(array_of(INTEGER, size=-1)),
        array_of({"type": "string", "enum": []}),
        "[" * 100_000,
    ],
    ids=lambda schema: str(schema)[:60],
)
def test_a_schema_must_give_one_type(schema):
    with pytest.raises((TypeError, ValueError), match="the JSON schema"):
        sr.from_json("[]", schema=schema)


def test_an_enum_gives_its_strings():
    schema = array_of({"type": ["string", "null"], "enum": ["e", "mu", None]})
    assert sr.from_json('["mu", null, "e"]', schema=schema).to_list() == ["mu", None, "e"]


@pytest.mark.parametrize("has_schema", [False, True])
def test_spelled_numbers_come_back(has_schema):
    x = sr.Array([[complex(math.inf, -math.inf), None, complex(1, math.nan)], []])
    text = sr.to_json(x, complex_record_fields=("r", "i"), **WORDS)
    assert text == '[[{"r": "big", "i": "-big"}, null, {"r": 1.0, "i": "?"}], []]'
    parts = object_of(["object", "null"], r={"type": "number"}, i={"type": "number"})
    schema = array_of(array_of(parts)) if has_schema else None
    assert str(sr.from_json(text, schema=schema, complex_record_fields=("r", "i"), **WORDS).to_list()) == str(
        x.to_list()
    )


def test_complex_parts_must_be_numbers_with_two_names():
    with pytest.raises(ValueError, match=r'the field "i" .* not string'):
        sr.from_json('[{"r": 1, "i": "one"}]', complex_record_fields=("r", "i"))
    for fields in ("ri", ("r", "r"), ("r",), (1, 2)):
        with pytest.raises(TypeError, match="complex_record_fields"):
            sr.to_json([1j], complex_record_fields=fields)


@pytest.mark.parametrize("indent", [None, 0, 3])
@pytest.mark.parametrize("spaces", [0, 1, 2])
def test_layout_is_that_of_pythons_json(indent, spaces, tmp_path):
    rows = [{"a": [[], [1.5, None]], "b": {}, "c": "x"}, {"a": [], "b": {}, "c": ""}]
    separators = ("," + " " * spaces, ":" + " " * spaces)
    settings = {"num_indent_spaces": indent, "num_readability_spaces": spaces}
    sr.to_json(sr.Array(rows), tmp_path / "rows.json", **settings)
    assert (tmp_path / "rows.json").read_text() == json.dumps(rows, indent=indent, separators=separators)
    lines = "".join(json.dumps(row, separators=separators) + "\r\n" for row in rows)
    assert sr.to_json(sr.Array(rows), line_delimited="\r\n", **settings) == lines


def test_callbacks_convert_what_json_lacks():
    x = sr.Array([b"a", 1j, np.datetime64("2020-02-29")])
    assert sr.to_json(x, convert_other=str) == """["b'a'", "1j", "2020-02-29"]"""
    text = sr.to_json(
        x, convert_bytes=bytes.hex, complex_record_fields=["r", "i"], convert_other=lambda day: [day.year]
    )
    assert text == '["61", {"r": 0.0, "i": 1.0}, [2020]]'
    assert sr.to_json([b"a"], convert_bytes=lambda same: same) == "[[97]]"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "old.json"
    path.write_text("old")
    with pytest.raises(UnicodeDecodeError):
        sr.to_json([b"a", b"\xff"], path, convert_bytes=bytes.decode)
    with pytest.raises(ValueError, match="cannot be negative"):
        sr.to_json([1], path, num_indent_spaces=-1)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
