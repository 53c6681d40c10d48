"""The properties and methods of the six kinds of vector. Their formulas are in engine/physics/vectors."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

from serrate import _core
from serrate._core import operations
from serrate.vectors._attributes import Computed, call, conversion, fields_first, in_coordinates, labelled

Metric = Callable[[Any, Any], Any]
# For the third and the fourth dimension, the default first.
COORDINATES = (("z", "pz", "theta", "eta"), ("t", "E", "e", "energy", "tau", "M", "m", "mass"))


def _to_dimension(vectors: Any, dimension: int, given: dict[str, Any]) -> Any:
    names = [""] * min(vectors._dimension, dimension)
    for choices in COORDINATES[vectors._dimension - 2 : dimension - 2]:
        names.append(next((name for name in choices if name in given), choices[0]))
    return in_coordinates(vectors, names, given)


def _transform(vectors: Any, axes: str, matrix: Mapping[str, Any]) -> Any:
    return call(f"transform{len(axes)}D", vectors, *(matrix[row + column] for row in axes for column in axes))


def _boost_along(vectors: Any, axis: str, beta: Any, gamma: Any) -> Any:
    if (beta is None) == (gamma is None):
        raise TypeError(f"boost{axis} needs either beta or gamma")
    return call(f"boost{axis}_beta", vectors, beta) if gamma is None else call(f"boost{axis}_gamma", vectors, gamma)


def _of_dimension(vectors: Any, dimension: int) -> Any:
    if getattr(vectors, "_dimension", None) != dimension:
        raise TypeError(f"this boost needs vectors of {dimension} dimensions")
    return vectors


def _delta_r(vectors: Any, other: Any) -> Any:
    return call("deltaR", vectors, other)


def _pairs(vectors: Any, other: Any, axis: int | None) -> Any:
    if axis is None:
        return vectors, other
    return operations["unzip"](operations["cartesian"]([vectors, other], axis=axis, nested=True))


def _with_conversions(mixin: Any) -> Any:
    """Adds to_xy, to_ptphietamass and the 38 others."""
    for planes, thirds, fourths in (
        ((["x", "y"], ["rho", "phi"]), ("z", "theta", "eta"), ("t", "tau")),
        ((["px", "py"], ["pt", "phi"]), ("pz", "theta", "eta"), ("energy", "mass")),
    ):
        for plane, third, fourth in product(planes, thirds, fourths):
            for names in (plane, [*plane, third], [*plane, third, fourth]):
                setattr(mixin, "to_" + "".join(names), conversion(names))
    return mixin


@fields_first
@_with_conversions
class Vector2D:
    """Vectors with the fields x and y, or rho and phi."""

    _dimension = 2
    x, y, rho, rho2, phi = (Computed() for _ in range(5))

    @staticmethod
    def _serrate_ufunc(ufunc: Any, operands: Sequence[Any]) -> Any:
        return _core.vector_overload(ufunc.__name__, tuple(operands))

    @staticmethod
    def _serrate_sum(array: Any, axis: int | None, keepdims: bool, mask_identity: bool) -> Any:
        return _core.vector_sum(array, axis, bool(keepdims), bool(mask_identity))

    def __matmul__(self, other: Any) -> Any:
        return call("dot", self, other)

    def add(self, other: Any) -> Any:
        """The sum, as from `+`."""
        return call("add", self, other)

    def subtract(self, other: Any) -> Any:
        """The difference, as from `-`."""
        return call("subtract", self, other)

    def dot(self, other: Any) -> Any:
        """The scalar product. In four dimensions, time counts as positive and space as negative."""
        return call("dot", self, other)

    def scale(self, factor: Any) -> Any:
        """The product with a number, as from `*`."""
        return call("scale", self, factor)

    def scale2D(self, factor: Any) -> Any:
        """Scales x and y, and leaves the other stored coordinates."""
        return call("scale2D", self, factor)

    @property
    def neg2D(self) -> Any:
        """The same as scale2D(-1)."""
        return call("scale2D", self, -1)

    def unit(self) -> Any:
        """The vectors divided by their length or, in four dimensions, by their mass."""
        return call("unit", self)

    def deltaphi(self, other: Any) -> Any:
        """The difference in azimuth, from -pi to pi."""
        return call("deltaphi", self, other)

    delta_phi = deltaphi

    def rotateZ(self, angle: Any) -> Any:
        """Rotates about the z axis."""
        return call("rotateZ", self, angle)

    def transform2D(self, obj: Mapping[str, Any]) -> Any:
        """Multiplies by the matrix with the entries obj["xx"], obj["xy"], obj["yx"] and obj["yy"]."""
        return _transform(self, "xy", obj)

    def equal(self, other: Any) -> Any:
        """Whether all coordinates are equal, as from `==`."""
        return call("equal", self, other)

    def not_equal(self, other: Any) -> Any:
        """Whether any coordinate differs, as from `!=`."""
        return call("not_equal", self, other)

    def isclose(self, other: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
        """Whether all coordinates are close, by NumPy's rule."""
        return call("isclose", self, other, rtol, atol, equal_nan)

    def allclose(self, other: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
        """Whether isclose holds for all vectors."""
        close = call("isclose", self, other, rtol, atol, equal_nan)
        return bool(operations["all"](close) if isinstance(close, _core.Array) else close)

    def is_parallel(self, other: Any, tolerance: Any = 1e-5) -> Any:
        """Whether the cosine of the angle in space is within the tolerance of 1."""
        return call("is_parallel", self, other, tolerance)

    def is_antiparallel(self, other: Any, tolerance: Any = 1e-5) -> Any:
        """Whether it is within the tolerance of -1."""
        return call("is_antiparallel", self, other, tolerance)

    def is_perpendicular(self, other: Any, tolerance: Any = 1e-5) -> Any:
        """Whether it is within the tolerance of 0."""
        return call("is_perpendicular", self, other, tolerance)

    def to_Vector2D(self) -> Any:
        """The part in the plane of x and y."""
        return _to_dimension(self, 2, {})

    def to_Vector3D(self, **given: Any) -> Any:
        """The part in space. A keyword gives a third coordinate to vectors that lack one."""
        return _to_dimension(self, 3, given)

    def to_Vector4D(self, **given: Any) -> Any:
        """Four-vectors. Keywords such as mass= give the coordinates that are lacking, which are otherwise 0."""
        return _to_dimension(self, 4, given)

    to_2D, to_3D, to_4D = to_Vector2D, to_Vector3D, to_Vector4D

    def like(self, other: Any) -> Any:
        """The vectors in the dimension of the others."""
        return _to_dimension(self, other._dimension, {})


@fields_first
class Vector3D(Vector2D):
    """Vectors that also have z, theta or eta."""

    _dimension = 3
    z, theta, eta, costheta, cottheta, mag, mag2 = (Computed() for _ in range(7))

    def cross(self, other: Any) -> Any:
        """The vector product, in three dimensions only."""
        return call("cross", self, other)

    def scale3D(self, factor: Any) -> Any:
        """Scales the part in space, and leaves a stored t or tau."""
        return call("scale3D", self, factor)

    @property
    def neg3D(self) -> Any:
        """The same as scale3D(-1)."""
        return call("scale3D", self, -1)

    def deltaeta(self, other: Any) -> Any:
        """The difference in pseudorapidity."""
        return call("deltaeta", self, other)

    def deltaR(self, other: Any) -> Any:
        """The distance in pseudorapidity and azimuth."""
        return call("deltaR", self, other)

    def deltaR2(self, other: Any) -> Any:
        """The square of deltaR."""
        return call("deltaR2", self, other)

    delta_r, delta_r2 = deltaR, deltaR2

    def deltaangle(self, other: Any) -> Any:
        """The angle in space."""
        return call("deltaangle", self, other)

    def rotateX(self, angle: Any) -> Any:
        """Rotates about the x axis."""
        return call("rotateX", self, angle)

    def rotateY(self, angle: Any) -> Any:
        """Rotates about the y axis."""
        return call("rotateY", self, angle)

    def rotate_axis(self, axis: Any, angle: Any) -> Any:
        """Rotates about another vector, whose length does not matter."""
        return call("rotate_axis", self, axis, angle)

    def rotate_euler(self, phi: Any, theta: Any, psi: Any, order: str = "zxz") -> Any:
        """Rotates by Euler angles, with ROOT's conventions."""
        return call("rotate_euler", self, phi, theta, psi, order.lower())

    def rotate_nautical(self, yaw: Any, pitch: Any, roll: Any) -> Any:
        """The same as rotate_euler(roll, pitch, yaw, "zyx")."""
        return call("rotate_euler", self, roll, pitch, yaw, "zyx")

    def rotate_quaternion(self, u: Any, i: Any, j: Any, k: Any) -> Any:
        """Rotates by the quaternion whose real part is u."""
        return call("rotate_quaternion", self, u, i, j, k)

    def transform3D(self, obj: Mapping[str, Any]) -> Any:
        """Multiplies by the matrix with the entries obj["xx"] to obj["zz"]."""
        return _transform(self, "xyz", obj)

    def metric_table(
        self, other: Any, axis: int | None = 1, metric: Metric = _delta_r, return_combinations: bool = False
    ) -> Any:
        """For each vector, a list of its distances to the others in its list. The metric is deltaR by default."""
        pairs = _pairs(self, other, axis)
        return (metric(*pairs), pairs) if return_combinations else metric(*pairs)

    def nearest(
        self, other: Any, axis: int = 1, metric: Metric = _delta_r, return_metric: bool = False, threshold: Any = None
    ) -> Any:
        """For each vector, the nearest of the others in its list, or None if none is within the threshold."""
        own, candidates = _pairs(self, other, axis)
        limit = () if threshold is None else (threshold,)
        found = labelled(_core.vector_least_distant((candidates, metric(own, candidates), *limit)), self, other)
        return found if return_metric else found[0]


@fields_first
class Vector4D(Vector3D):
    """Lorentz vectors, which also have t or tau."""

    _dimension = 4
    t, t2, tau, tau2, beta, gamma, rapidity = (Computed() for _ in range(7))

    def scale4D(self, factor: Any) -> Any:
        """The same as scale."""
        return call("scale4D", self, factor)

    @property
    def neg4D(self) -> Any:
        """The same as scale4D(-1)."""
        return call("scale4D", self, -1)

    def deltaRapidityPhi(self, other: Any) -> Any:
        """The distance in rapidity and azimuth."""
        return call("deltaRapidityPhi", self, other)

    def deltaRapidityPhi2(self, other: Any) -> Any:
        """The square of deltaRapidityPhi."""
        return call("deltaRapidityPhi2", self, other)

    def to_beta3(self) -> Any:
        """The velocity, in three dimensions."""
        return call("to_beta3", self)

    def boost(self, booster: Any) -> Any:
        """Boosts by a velocity in three dimensions, or by a four-momentum."""
        return call("boost", self, booster)

    def boost_p4(self, p4: Any) -> Any:
        """Boosts by a four-momentum."""
        return call("boost", self, _of_dimension(p4, 4))

    def boost_beta3(self, beta3: Any) -> Any:
        """Boosts by a velocity."""
        return call("boost", self, _of_dimension(beta3, 3))

    def boostCM_of(self, booster: Any) -> Any:
        """Boosts into the rest frame of a velocity or a four-momentum."""
        return call("boostCM_of", self, booster)

    def boostCM_of_p4(self, p4: Any) -> Any:
        """Boosts into the rest frame of a four-momentum."""
        return call("boostCM_of", self, _of_dimension(p4, 4))

    def boostCM_of_beta3(self, beta3: Any) -> Any:
        """Boosts into the rest frame of a velocity."""
        return call("boostCM_of", self, _of_dimension(beta3, 3))

    def boostX(self, beta: Any = None, gamma: Any = None) -> Any:
        """Boosts along x. The sign of beta or gamma gives the direction."""
        return _boost_along(self, "X", beta, gamma)

    def boostY(self, beta: Any = None, gamma: Any = None) -> Any:
        """Boosts along y."""
        return _boost_along(self, "Y", beta, gamma)

    def boostZ(self, beta: Any = None, gamma: Any = None) -> Any:
        """Boosts along z."""
        return _boost_along(self, "Z", beta, gamma)

    def transform4D(self, obj: Mapping[str, Any]) -> Any:
        """Multiplies by the matrix with the entries obj["xx"] to obj["tt"]."""
        return _transform(self, "xyzt", obj)

    def is_timelike(self, tolerance: Any = 0) -> Any:
        """Whether tau2 is above the tolerance."""
        return call("is_timelike", self, tolerance)

    def is_spacelike(self, tolerance: Any = 0) -> Any:
        """Whether tau2 is below minus the tolerance."""
        return call("is_spacelike", self, tolerance)

    def is_lightlike(self, tolerance: Any = 1e-5) -> Any:
        """Whether tau2 is within the tolerance of 0."""
        return call("is_lightlike", self, tolerance)


@fields_first
class Momentum2D(Vector2D):
    """Vectors with the synonyms px, py and pt."""

    px, py, pt, pt2 = (Computed() for _ in range(4))


@fields_first
class Momentum3D(Vector3D, Momentum2D):
    """Vectors that also have the synonyms pz and p."""

    pz, p, p2, pseudorapidity = (Computed() for _ in range(4))


@fields_first
class Momentum4D(Vector4D, Momentum3D):
    """Lorentz vectors that also have an energy and a mass, and their transverse parts."""

    E, e, energy, E2, e2, energy2, M, m, mass, M2, m2, mass2 = (Computed() for _ in range(12))
    Et, et, transverse_energy, Et2, et2, transverse_energy2 = (Computed() for _ in range(6))
    Mt, mt, transverse_mass, Mt2, mt2, transverse_mass2 = (Computed() for _ in range(6))
