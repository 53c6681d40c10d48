"""Vectors, against the package `vector` and against exact arithmetic."""

import doctest
import itertools
import pickle

import awkward as ak
import mpmath
import numpy as np
import pytest
import serrate as sr
import vector
from conftest import run_python

PLANES = [("x", "y"), ("rho", "phi")]
SPACES = [(*plane, third) for plane in PLANES for third in ("z", "theta", "eta")]
SYSTEMS = [*PLANES, *SPACES, *((*space, fourth) for space in SPACES for fourth in ("t", "tau"))]
SYNONYMS = {"x": "px", "y": "py", "rho": "pt", "z": "pz", "t": "energy", "tau": "mass"}
COUNTS = [3, 0, 1, 5, 2]
MATRIX = {row + column: np.sin(k) for k, (row, column) in enumerate(itertools.product("xyzt", repeat=2))}
EULER = [a + b + c for a, b, c in itertools.product("xyz", repeat=3) if a != b != c]

# By least dimension. v and w are vectors, and f has a number for each row.
ALONE = {
    2: """v * 2.5; f * v; v / f; -v; +v; abs(v); v ** 2; v ** 3; np.square(v); np.sqrt(v); np.cbrt(v); v.unit()
        v.scale(-0.5); v.scale2D(f); v.neg2D; v.rotateZ(f); v.rotateZ(-7); v.transform2D(MATRIX); v.to_2D(); v.to_3D()
        v.to_4D(); v.to_xy(); v.to_rhophieta(); v.to_pxpypzenergy(); v.to_ptphithetamass(); v == v; v != v * 2
        v.isclose(v * (1 + 1e-7)); v.isclose(v * 1.1); v.is_parallel(v * 2); v.is_antiparallel(-v)
        xp.sum(v, axis=1); xp.sum(v, axis=-1, keepdims=True); xp.sum(v, axis=0); v[0, 1] * 2""",
    3: """v.scale3D(f); v.neg3D; v.rotateX(f); v.rotateY(1); v.rotate_nautical(f, 2, 3); v.transform3D(MATRIX)
        v.rotate_quaternion(0.1, f, 0.3, 0.4); v.to_2D().to_3D(eta=f); v.to_3D().to_4D(mass=0.5)""",
    4: """v.scale4D(f); v.neg4D; v.to_beta3(); v.boostX(0.3); v.boostY(beta=f / 4); v.boostZ(gamma=-2.5)
        v.boostX(gamma=3); v.transform4D(MATRIX); v.is_timelike(); v.is_spacelike(); v.is_lightlike(3)""",
}
PAIRED = {
    2: """v + w; v - w; v + w + v; v.add(w); v.dot(w); v.deltaphi(w); v == w; v.isclose(w)
        v.is_parallel(w, 0.5); v.is_antiparallel(w, 0.5); v.is_perpendicular(w, 0.5); v[0, 0] + w; v.to_2D().like(w)""",
    3: """v.deltaR(w); v.deltaR2(w); v.deltaeta(w); v.deltaangle(w); v.to_3D().cross(w.to_3D())
        v.rotate_axis(w.to_3D(), f)""",
    4: """v.boost(w); v.boost_p4(w); v.boost_beta3(w.to_beta3()); v.boostCM_of(w); v.boostCM_of_p4(w)
        v.boostCM_of_beta3(w.to_beta3()); v.deltaRapidityPhi(w); v.deltaRapidityPhi2(w)""",
}


def random_vectors(system, seed, momentum=True):
    """Timelike vectors as Awkward has them, and as Serrate does."""
    x, y, z, tau = np.random.default_rng(seed).normal(0, 3, (4, sum(COUNTS)))
    source = vector.array({"x": x, "y": y, "z": z, "tau": abs(tau) + 0.5})
    fields = {SYNONYMS.get(name, name) if momentum else name: getattr(source, name) for name in system}
    name = f"{'Momentum' if momentum else 'Vector'}{len(system)}D"
    plain = ak.unflatten(ak.zip(fields | {"charge": np.sign(x)}, with_name=name), COUNTS)
    return ak.Array(plain, behavior=vector.backends.awkward.behavior), sr.from_awkward(plain)


def assert_close(ours, theirs, what):
    if fields := getattr(theirs, "fields", None):
        name = type(theirs).__name__
        assert type(ours).__name__.startswith(name.replace("Array", "").replace("Record", "")), what
        assert ("charge" in ours.fields) == ("charge" in fields), what
        for coordinate in "xyzt"[: int(name[-2])]:
            assert_close(getattr(ours, coordinate), getattr(theirs, coordinate), f"{what}: {coordinate}")
        return
    ours, theirs = ak.Array([sr.to_list(ours)]), ak.Array([ak.to_list(theirs)])
    assert ak.almost_equal(ours, theirs, rtol=1e-10, atol=1e-11), f"{what}: {ours} and {theirs}"


def compare(expressions, dimension, **pairs):
    factors = [0.5, 1.0, -2.0, 3.0, -0.25]
    pairs |= {"xp": (ak, sr), "f": (ak.Array(factors), sr.Array(factors))}
    theirs, ours = ({name: pair[side] for name, pair in pairs.items()} | globals() for side in (0, 1))
    for least, text in expressions.items():
        for expression in text.replace("\n", ";").split(";") if least <= dimension else ():
            assert_close(eval(expression.strip(), ours), eval(expression.strip(), theirs), expression)


@pytest.mark.parametrize("momentum", [True, False])
@pytest.mark.parametrize("system", SYSTEMS, ids="-".join)
def test_every_public_name_is_there_and_every_property_agrees(system, momentum):
    theirs, ours = random_vectors(system, 1, momentum)
    internal = {"lib", "azimuthal", "longitudinal", "temporal"}
    for name in set(dir(type(theirs))) - set(dir(ak.Array)) - internal:
        if name[0] != "_" and "Class" not in name:
            assert hasattr(ours, name), name
            if not callable(expected := getattr(theirs, name)):
                assert_close(getattr(ours, name), expected, name)


@pytest.mark.parametrize("system", SYSTEMS, ids="-".join)
def test_methods_of_one_vector_agree(system):
    compare(ALONE, len(system), v=random_vectors(system, 2))


@pytest.mark.parametrize("system", SYSTEMS, ids="-".join)
def test_methods_of_two_vectors_agree(system):
    alike = [other for other in SYSTEMS if len(other) == len(system)]
    for other in {system, alike[alike.index(system) - 1], alike[-1 - alike.index(system)]}:
        compare(PAIRED, len(system), v=random_vectors(system, 3), w=random_vectors(other, 4, momentum=False))


def test_every_order_of_euler_angles_agrees():
    rotations = "; ".join(f"v.rotate_euler(0.3, f, -1.1, '{order}')" for order in EULER)
    compare({3: rotations}, 3, v=random_vectors(SPACES[0], 5))


@pytest.mark.parametrize("system", [SYSTEMS[8], SYSTEMS[-1]], ids="-".join)
def test_missing_vectors_stay_missing_and_are_left_out_of_sums(system, backend):
    v, w = random_vectors(system, 6), random_vectors(system, 7)
    masked = [side.mask[side.charge > 0] for side in v]
    expressions = """v + w; v.deltaR(w); v.boost(w); v * f; v.eta; xp.firsts(w) + w; xp.firsts(w).energy
        xp.sum(v, axis=1); xp.sum(v, axis=1, mask_identity=True)"""
    compare({4: expressions}, 4, v=masked, w=w)
    assert (masked[1] + w[1]).typestr.startswith("5 * var * ?Momentum4D[x: float64")
    assert (masked[1] * 2).typestr.endswith("charge: float64]")


@pytest.mark.parametrize("angle", [1e-2, 1e-4, 1e-6])
@pytest.mark.parametrize("mass", [0, 0.000511, 0.1057])
def test_the_mass_of_a_light_and_nearly_parallel_pair_is_accurate_in_float32(angle, mass, backend):
    random = np.random.default_rng(8)
    shape = (20, 2)
    columns = {"pt": random.uniform(20, 2000, shape), "mass": np.full(shape, mass)}
    columns |= {name: random.uniform(-2.5, 2.5, (20, 1)) + np.array([0, angle]) for name in ("eta", "phi")}
    columns = {name: column.astype(np.float32) for name, column in columns.items()}

    def exact(row):
        x = y = z = t = 0
        for k in (0, 1):
            pt, m, eta, phi = (mpmath.mpf(float(column[row, k])) for column in columns.values())
            x, y, z = x + pt * mpmath.cos(phi), y + pt * mpmath.sin(phi), z + pt * mpmath.sinh(eta)
            t += mpmath.hypot(pt * mpmath.cosh(eta), m)
        return float(mpmath.sqrt(t * t - x * x - y * y - z * z))

    with mpmath.workdps(50):
        expected = [exact(row) for row in range(20)]
    pairs = sr.zip(columns, with_name="Momentum4D")
    masses = (pairs[:, 0] + pairs[:, 1]).mass
    assert masses.typestr == "20 * float32"
    np.testing.assert_allclose(np.asarray(masses), expected, rtol=2**-23)
    if angle >= 1e-4:
        np.testing.assert_allclose(np.asarray(sr.sum(pairs, axis=1).mass), expected, rtol=2e-6)


def test_vectors_of_no_length_have_vectors_values():
    rows = [{"x": 0.0, "y": 0.0, "z": z, "t": t} for z, t in ((0.0, 0.0), (2.0, 3.0), (-2.0, 1.0))]
    theirs, ours = vector.Array(rows), sr.Array(rows, with_name="Vector4D")
    for name in ("phi", "eta", "theta", "costheta", "cottheta", "tau", "beta", "gamma"):
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(np.asarray(getattr(ours, name)), getattr(theirs, name), 1e-15, err_msg=name)


def test_nearest_is_the_least_of_the_table(backend):
    (_, jets), (_, muons) = random_vectors(SYSTEMS[-1], 9), random_vectors(SYSTEMS[8], 10)
    muons = muons[muons.charge > 0]
    table = [[[float(j.deltaR(m)) for m in ms] for j in js] for js, ms in zip(jets, muons, strict=True)]
    assert jets.metric_table(muons).to_list() == table
    found, distance = jets.nearest(muons, return_metric=True, threshold=1.5)
    assert distance.to_list() == [[min(row, default=None) for row in rows] for rows in table]
    expected = [
        [ms[row.index(min(row))] if row and min(row) <= 1.5 else None for row in rows]
        for rows, ms in zip(table, muons.to_list(), strict=True)
    ]
    assert found.to_list() == expected
    assert 0 < sr.count(found.pt) < sr.count(distance)
    assert sr.query("nearest(j, m, threshold=1.5)", j=jets, m=muons).to_list() == expected
    assert jets.nearest(jets, metric=lambda a, b: -b.pt).pt[3].to_list() == [sr.max(jets.pt[3])] * 5
    regular = sr.to_regular(jets[sr.num(jets) > 1][:, :2])
    assert regular.nearest(regular).to_list() == regular.to_list()


def test_nearest_does_not_check_its_own_positions(backend):
    (_, jets), (_, muons) = random_vectors(SYSTEMS[-1], 9), random_vectors(SYSTEMS[8], 10)
    jets, muons = sr.materialize((jets, muons))
    with sr.explain() as building:
        jets.nearest(muons)
    assert building.kernels["reduce"] == 0


def test_the_mass_of_the_triplet_with_the_highest_pt_agrees(backend):
    def top_mass(xp, jets):
        a, b, c = xp.unzip(xp.combinations(jets, 3))
        tops = (a + b + c)[np.maximum(a.charge, b.charge) > 0]
        return xp.flatten(tops[xp.argmax(tops.pt, axis=1, keepdims=True)].mass)

    theirs, ours = random_vectors(SYSTEMS[-1], 17)
    assert sr.count(top_mass(sr, ours)) > 0
    assert_close(top_mass(sr, ours), top_mass(ak, theirs), "mass")


def test_cartesian_coordinates_are_computed_for_each_jet_and_not_for_each_triplet():
    columns = dict(zip(("pt", "eta", "phi", "mass"), np.random.default_rng(11).random((4, 80)), strict=True))
    jets = sr.unflatten(sr.zip(columns, with_name="Momentum4D"), [8] * 10)
    jets = jets[jets.pt > 0.1]
    # Equal work is done once, so these have values as soon as the sum has computed the same.
    each = [jets.px, jets.py, jets.pz, jets.energy]
    a, b, c = sr.unzip(sr.combinations(jets, 3))
    total = (a + b + c)[a.pt > 0.2]
    assert [x.is_virtual for x in each] == [True] * 4
    sr.materialize(total.pt)
    assert [x.is_virtual for x in each] == [False, False, True, True]
    fused = sr.digest(total)
    assert [x.is_virtual for x in each] == [False] * 4
    a, b, c = sr.materialize((a, b, c))
    assert sr.digest((a + b + c)[a.pt > 0.2]) == fused


def test_nothing_is_loaded_until_it_is_needed():
    form, length, buffers = sr.to_buffers(random_vectors(SYSTEMS[-1], 12)[1])
    loaded = []

    def loader(key):
        return lambda: loaded.append(key) or buffers[key]

    v = sr.from_buffers(form, length, {key: loader(key) for key in buffers})
    pt = (v + v.rotateZ(1) * 2).pt
    assert loaded == []
    sr.materialize(pt)
    assert len(loaded) == 3, "the offsets, pt and phi"


def test_a_query_gives_the_same_bits():
    v, w = random_vectors(SYSTEMS[-1], 13)[1], random_vectors(SYSTEMS[8], 14)[1]
    text = "mass(v + w * 2), delta_r(-v, w), pt(boost(v, w)), energy(vector_sum(v, axis=1))"
    expected = ((v + w * 2).mass, (-v).delta_r(w), v.boost(w).pt, sr.sum(v, axis=1).energy)
    assert sr.digest(sr.query(text, v=v, w=w)) == sr.digest(expected)


def test_a_query_streams_unless_it_sums_across_rows(tmp_path):
    events = sr.Array({"v": random_vectors(SYSTEMS[-1], 18)[1], "w": random_vectors(SYSTEMS[8], 19)[1]})
    sr.to_parquet(events[:2], tmp_path / "0.parquet")
    sr.to_parquet(events[2:], tmp_path / "1.parquet")
    text = "mass(x.v + x.w), nearest(x.v, x.w).charge, metric_table(x.v, x.w), pt(vector_sum(x.v, axis=1))"
    assert sr.to_list(sr.stream(text, x=str(tmp_path))) == sr.to_list(sr.query(text, x=events))
    with pytest.raises(ValueError, match="vector_sum with axis=None works across rows"):
        sr.stream("vector_sum(x.v)", x=str(tmp_path))


def test_a_field_comes_before_a_property_or_a_method():
    v = sr.Array([{"px": 3, "py": 4, "pt2": 7, "unit": "GeV"}], with_name="Momentum2D")
    assert (v.pt2.to_list(), v.unit.to_list(), v[0].unit, v.pt.to_list()) == ([7], ["GeV"], "GeV", [5.0])
    assert (v @ v).to_list() == [25.0]
    assert (v * 2).pt2.to_list() == [100.0]


def test_records_that_only_have_the_name_still_work():
    v = sr.Array([{"pt": 3, "id": 1}], with_name="Momentum4D")
    assert v.pt.to_list() == [3]
    assert pickle.loads(pickle.dumps(v)).to_list() == v.to_list()
    assert not hasattr(v, "mass")
    with pytest.raises(TypeError, match="add: a vector needs the fields x and y, or pt and phi"):
        v + v


def test_a_users_behavior_wins():
    class Own(sr.Array):
        rho = "own"

    rows = [{"x": 3, "y": 4}, None]
    assert sr.Array(rows, with_name="Vector2D", behavior={("*", "Vector2D"): Own}).rho == "own"
    behavior = {(np.add, "Vector2D", "Vector2D"): lambda a, b: a.x + b.y, (sr.sum, "Vector2D"): lambda v, _: sr.num(v)}
    v = sr.Array(rows, with_name="Vector2D", behavior=behavior)
    assert (v + v).to_list() == [7, None]
    assert sr.sum(v[np.newaxis], axis=1).to_list() == [1]
    assert (v * 2).rho.to_list() == [10.0, None]


def test_a_mixin_gives_another_name_the_same_and_attrs_follow():
    behavior = {}

    @sr.mixin_class(behavior)
    class Hit(sr.vectors.Momentum2D):
        __module__ = "__main__"

    hits = sr.Array([{"px": 3, "py": 4}], with_name="Hit", behavior=behavior, attrs={"unit": "GeV"})
    assert type(hits.rotateZ(1)).__name__ == "HitArray"
    assert (hits + hits).pt.to_list() == [10.0]
    assert (hits * 2).fields == hits.rotateZ(1).fields == ["px", "py"]
    assert (hits * 2 + hits * 3).pt.to_list() == [25.0]
    assert dict((hits + hits).pt.attrs) == {"unit": "GeV"}


def test_a_union_of_electrons_and_muons_holds_vectors():
    v = random_vectors(SYSTEMS[-1], 15)[1]
    leptons = sr.concatenate([v, sr.with_field(v, True, "tight")], axis=1)
    assert "union" in leptons.typestr
    assert (leptons + leptons).mass.to_list() == sr.concatenate([(v + v).mass] * 2, axis=1).to_list()


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("v + v.to_3D()", "add: it needs vectors of 4 dimensions, not of 3"),
        ("v.deltaR(v.to_2D())", "deltaR: it needs vectors of 3 or more dimensions, not of 2"),
        ("v.deltaR(v.pt)", "deltaR: vectors are needed"),
        ("v.rotateZ('a')", "rotateZ: real numbers are needed"),
        ("v + 1", "no add overloads"),
        ("v * v", "no multiply overloads"),
        ("v.boostX()", "either beta or gamma"),
        ("v.boost_beta3(v)", "3 dimensions"),
        ("v.to_4D(mass=1)", "mass is not among"),
        ("v.rotate_euler(1, 2, 3, 'zzx')", "an order of axes"),
    ],
)
def test_a_mistake_is_named(expression, message):
    with pytest.raises((TypeError, ValueError), match=message):
        eval(expression, {"v": random_vectors(SYSTEMS[-1], 16)[1]})


@pytest.mark.parametrize(
    "first", ["import sys; sys.modules['vector'] = None", "import vector; vector.register_awkward()"]
)
def test_the_package_vector_makes_no_difference(first):
    script = (
        "import serrate as sr; v = sr.Array([{'x': 3, 'y': 4}], with_name='Vector2D'); print((v + v).rho, sr.behavior)"
    )
    assert run_python(f"{first}\n{script}").stdout == "[10.0] {}\n"


def test_the_example_holds():
    assert doctest.testmod(sr.vectors, extraglobs={"sr": sr}, verbose=False) == (0, 2)
