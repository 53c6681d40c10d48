"""Behaviors, attrs and named axes."""

import copy
import gc
import numbers
import pickle
import re
import weakref

import awkward as ak
import numpy as np
import pytest
import serrate as sr

BEHAVIOR = {}


@sr.mixin_class(BEHAVIOR)
class Point:
    @property
    def radius(self):
        return np.hypot(self.x, self.y)

    @sr.mixin_class_method(np.add, {"Point"})
    def plus(self, other):
        return sr.zip({"x": self.x + other.x, "y": self.y + other.y}, with_name="Point")

    @sr.mixin_class_method(np.multiply, {numbers.Number})
    def times(self, factor):
        return sr.zip({"x": self.x * factor, "y": self.y * factor}, with_name="Point")


@sr.mixin_class(BEHAVIOR)
class Hit(Point):
    def __awkward_validation__(self):
        if "x" not in self.fields:
            raise LookupError("a hit needs x")


def total(points, masks):
    return sr.zip({"x": sr.sum(points.x, axis=1), "y": sr.sum(points.y, axis=1)}, with_name="Point")


def farthest(points, masks):
    return sr.argmax(points.radius, axis=1, mask_identity=False)


BEHAVIOR |= {(sr.sum, "Point"): total, (sr.argmax, "Point"): farthest}
A, B = {"x": 3, "y": 4}, {"x": 5, "y": 12}


@pytest.fixture
def points(backend):
    return sr.Array([[None, A, B], [], None], with_name="Point", behavior=BEHAVIOR, backend=backend)


def test_methods_follow_named_records_through_operations(points):
    assert points.radius.to_list() == [[None, 5, 13], [], None]
    assert points[0, 1].radius == 5
    assert sr.combinations(sr.drop_none(points), 2)["1"].radius.to_list() == [[13], []]
    assert [type(x).__name__ for x in (points.mask[points.x > 3], copy.copy(points), points.x)] == [
        *("PointArray", "PointArray", "Array")
    ]
    assert pickle.loads(pickle.dumps(points[0, 2])).radius == 13


def test_overloaded_ufuncs_broadcast(points):
    assert (points + points[0, 1]).to_list() == [[None, {"x": 6, "y": 8}, {"x": 8, "y": 16}], [], None]
    assert (2 * points).radius.to_list() == [[None, 10, 26], [], None]
    assert (points * sr.Array([0.5, 1, 1])).x.to_list() == [[None, 1.5, 2.5], [], None]
    assert (sr.with_name(points, "Hit") + points).y.to_list() == [[None, 8, 24], [], None]
    with pytest.raises(TypeError, match="no subtract overloads for custom types: Point, Point"):
        points - points


def test_overloaded_reducers_skip_missing_records(points):
    assert sr.sum(points, axis=1).to_list() == [{"x": 8, "y": 16}, {"x": 0, "y": 0}, None]
    assert sr.argmax(points, axis=1).to_list() == [2, None, None]
    assert sr.sum(points).to_list() == {"x": 8, "y": 16}


def test_the_global_behavior_applies_to_every_array_but_gives_way(monkeypatch):
    monkeypatch.setitem(sr.behavior, ("*", "Point"), BEHAVIOR["*", "Hit"])
    x = sr.query("with_name(x, 'Point')", x=sr.Array([A]))
    assert isinstance(x, Hit)
    x.behavior = BEHAVIOR
    assert isinstance(x, Point) and not isinstance(x, Hit)


def test_a_plan_names_the_users_line_and_not_the_packages(points):
    text = sr.plan(np.sum((points + points).x, axis=1))
    assert set(re.findall(r"(\w+)\.py:", text)) == {"test_behaviors"}


def test_a_class_that_refuses_a_change_leaves_the_array_as_it_was():
    hits = sr.Array([A], with_name="Hit", behavior=BEHAVIOR)
    with pytest.raises(LookupError):
        del hits["x"]
    assert hits.to_list() == [A]


def test_attrs_are_inherited_as_copies_and_the_first_array_wins():
    x, y = sr.Array([[1], []], attrs={"a": 1, "@live": print}), sr.Array([1, 2], attrs={"a": 2, "b": 2})
    for result in (x + y, sr.zip([x, y])["0"], np.hypot(x, y), sr.Array({"x": x, "y": y}), sr.to_backend(x * y, "cpu")):
        assert result.attrs == {"a": 1, "b": 2, "@live": print}
        result.attrs["a"] = 9
    assert x.attrs["a"] == 1
    assert sr.num(x, attrs={"c": 3}).attrs == {"c": 3}
    assert pickle.loads(pickle.dumps(x)).attrs == {"a": 1}
    assert sr.from_awkward(sr.to_awkward(y)).attrs == y.attrs


def test_an_array_in_its_own_attrs_is_collected():
    x = sr.Array([1])
    x.attrs["@self"] = x
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("name", ["attrs", "behavior", "layout", "named_axis", "nbytes", "is_tuple", "_private"])
def test_a_field_keeps_a_name_that_version_0_1_0_left_free(name):
    assert getattr(sr.Array([{name: 7}], attrs={"a": 1})[:1], name).to_list() == [7]


@pytest.mark.parametrize("axes", [("events", "jets", "hits"), {"events": -3, "hits": -1}, (None, "jets", "hits")])
@pytest.mark.parametrize(
    "text",
    [
        *("x[0]", "x[:, :1]", "x[..., 0]", "x[None]", "x[x > 1]", "x[{'hits': 0}]", "x * 2", "m.sort(x, 'hits')"),
        *("m.sum(x, axis='hits')", "m.max(x, axis=1)", "m.sum(x, axis='hits', keepdims=True)", "m.ravel(x)"),
        *("m.flatten(x, axis='hits')", "m.firsts(x, axis='hits')", "m.concatenate([x, x], axis='hits')"),
    ],
)
def test_named_axes_move_as_in_awkward(axes, text):
    def run(m):
        result = eval(text, {"m": m, "x": m.Array([[[1, 2], [3]], [[4]]], named_axis=axes)})
        return result.to_list(), {name: k % result.ndim for name, k in result.named_axis.items()}

    assert run(sr) == run(ak)


def test_show_gives_what_is_asked_for():
    text = sr.Array(np.zeros(3, np.int16), named_axis=("events",), backend="cpu").show(all=True, stream=None)
    assert text.endswith("type: 3 * int16\nnamed axis: events:0\nnbytes: 6\nbackend: cpu")


def test_named_axes_must_exist_and_agree():
    x = sr.Array([[1]], named_axis=("events", "jets"))
    with pytest.raises(ValueError, match="no axis is named 'jet'"):
        sr.sum(x, axis="jet")
    with pytest.raises(ValueError, match="events and jets for positional axis 0"):
        x + sr.sum(x, axis="events")
    with pytest.raises(ValueError, match="has 2 dimensions"):
        sr.with_named_axis(x, {"hits": 2})
