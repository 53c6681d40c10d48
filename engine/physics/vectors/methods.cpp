// Sums, products, distances, rotations and boosts.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numbers>

#include "base/text.hpp"
#include "physics/vectors/vector.hpp"

namespace serrate::vectors {
namespace {

using std::numbers::pi;
using Triple = std::array<Array, 3>;
using In = const Operands&;

constexpr std::array<std::string_view, 4> kCartesian{"x", "y", "z", "t"};

Triple space(const Vector& v) { return {v.x(), v.y(), v.z()}; }
Coordinates named(const Triple& p) { return {{"x", p[0]}, {"y", p[1]}, {"z", p[2]}}; }
Triple times(const Triple& p, const Array& factor) { return {p[0] * factor, p[1] * factor, p[2] * factor}; }
Triple plus(const Triple& p, const Triple& q) { return {p[0] + q[0], p[1] + q[1], p[2] + q[2]}; }
Array dot(const Triple& p, const Triple& q) { return p[0] * q[0] + p[1] * q[1] + p[2] * q[2]; }

Triple cross(const Triple& p, const Triple& q) {
  return {p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], p[0] * q[1] - p[1] * q[0]};
}

// Into [-pi, pi). An angle that is there already keeps its bits.
Array wrapped(const Array& angle) { return angle - 2 * pi * floor((angle + pi) * (0.5 / pi)); }

// With a condition for each row, where() would choose between whole lists, which needs their offsets.
Array for_each_item(const Array& number, const Array& like) { return number + zeros_like(like); }

// ---- Arithmetic

Array spatial_dot(const Vector& a, const Vector& b) {
  return a.dimension == 2 ? a.x() * b.x() + a.y() * b.y() : dot(space(a), space(b));
}

// t1 t2 - p1.p2 cancels for light particles that are nearly parallel. If the masses are stored, Lagrange's identity
// gives its product with t1 t2 + p1.p2 as a sum of positive terms.
Array minkowski_dot(const Vector& a, const Triple& p, const Vector& b, const Triple& q) {
  const Array t = b.t();
  const Array energies = a.t() * t;
  const Array momenta = dot(p, q);
  if (!a.has("tau") || !b.has("tau")) return energies - momenta;
  const Triple normal = cross(p, q);
  const Array product = a.tau2() * square(t) + b.tau2() * dot(p, p) + dot(normal, normal);
  return where(minimum(momenta, energies) > 0.0, product / (energies + momenta), energies - momenta);
}

Array dot_product(In in) {
  const Vector &a = in.first(), &b = in.second();
  return in.rounded(a.dimension == 4 ? minkowski_dot(a, space(a), b, space(b)) : spatial_dot(a, b));
}

Array combine(In in, std::string_view ufunc) {
  const Vector &a = in.first(), &b = in.second();
  const auto both = [ufunc](const Array& x, const Array& y) { return apply_ufunc(ufunc, {x, y}); };
  if (a.dimension == 2) return in.made({{"x", both(a.x(), b.x())}, {"y", both(a.y(), b.y())}});
  const Triple p = space(a), q = space(b);
  Coordinates result = named({both(p[0], q[0]), both(p[1], q[1]), both(p[2], q[2])});
  if (a.has("tau") && b.has("tau")) {
    // A mass survives being rounded to float32, where t^2 - p^2 does not.
    const Array masses = maximum(a.tau2(), -dot(p, p)) + maximum(b.tau2(), -dot(q, q));
    result.emplace_back("tau", signed_root(both(masses, 2.0 * minkowski_dot(a, p, b, q))));
  } else if (a.dimension == 4) {
    result.emplace_back("t", both(a.t(), b.t()));
  }
  return in.made(result);
}

// Scales the first `count` coordinates, in their own system.
Coordinates scaled(const Vector& v, const Array& factor, int count) {
  Coordinates result(v.stored.begin(), v.stored.begin() + count);
  for (auto& [name, value] : result) {
    if (name == "phi") {
      value = where(for_each_item(factor, value) < 0.0, wrapped(value + pi), value);
    } else if (name == "theta") {
      value = where(for_each_item(factor, value) < 0.0, pi - value, value);
    } else {
      value = value * (name == "eta" ? sign(factor) : name == "rho" || name == "tau" ? abs(factor) : factor);
    }
  }
  return result;
}

// A dimension of 0 is the vectors' own.
template <int Dimension>
Array scale(In in) {
  return in.changed(scaled(in.first(), in.number(), Dimension != 0 ? Dimension : in.first().dimension));
}

Array norm(const Vector& v) { return v.dimension == 2 ? v.rho() : v.dimension == 3 ? v.mag() : v.tau(); }
Array norm2(const Vector& v) { return v.dimension == 2 ? v.rho2() : v.dimension == 3 ? v.mag2() : v.tau2(); }

Array unit(In in) {
  const Array size = abs(norm(in.first()));
  Coordinates result = in.first().stored;
  for (auto& [name, value] : result) {
    if (name != "phi" && name != "theta" && name != "eta") value = ratio(value, size);
  }
  return in.changed(result);
}

// The square of a spacelike vector keeps its sign.
Array raised(In in) {
  const Array size = norm(in.first());
  return in.rounded(where(for_each_item(in.number(), size) == 2.0, norm2(in.first()), power(size, in.number())));
}

// ---- Distances and comparisons

Array delta_phi(In in) { return wrapped(in.first().phi() - in.second().phi()); }
Array delta_eta(In in) { return in.first().eta() - in.second().eta(); }
Array delta_r2(In in) { return square(delta_phi(in)) + square(delta_eta(in)); }

Array delta_rapidity_phi2(In in) {
  return square(delta_phi(in)) + square(in.first().rapidity() - in.second().rapidity());
}

// Unlike the arccosine, this is accurate for small angles.
Array delta_angle(In in) {
  const Triple p = space(in.first()), q = space(in.second()), normal = cross(p, q);
  return in.rounded(arctan2(sqrt(dot(normal, normal)), dot(p, q)));
}

Array lengths(In in) {
  const Vector &a = in.first(), &b = in.second();
  return a.dimension == 2 ? a.rho() * b.rho() : a.mag() * b.mag();
}

Array projection(In in) { return spatial_dot(in.first(), in.second()); }

// Compares stored coordinates where both have the same, and otherwise Cartesian ones.
Array all_coordinates(In in, const std::function<Array(const Array&, const Array&)>& agree) {
  const Vector &a = in.first(), &b = in.second();
  const auto at = [&](int k) {
    const std::string_view name = b.has(a.stored[k].first) ? a.stored[k].first : kCartesian[k];
    return agree(computed(a, name), computed(b, name));
  };
  Array result = at(0);
  for (int k = 1; k < a.dimension; ++k) result = result & at(k);
  return result;
}

Array are_equal(In in) {
  return all_coordinates(in, [](const Array& a, const Array& b) { return a == b; });
}

Array are_close(In in) {
  return all_coordinates(in, [&in](const Array& a, const Array& b) {
    const Array is_near = isfinite(b) & (abs(a - b) <= in.number(1) + in.number(0) * abs(b));
    return is_near | (a == b) | ((in.number(2) != 0.0) & isnan(a) & isnan(b));
  });
}

// ---- Rotations and boosts

std::pair<Array, Array> turned(const Array& a, const Array& b, const Array& angle) {
  const Array c = cos(angle), s = sin(angle);
  return {c * a - s * b, s * a + c * b};
}

Triple rotated(Triple p, int axis, const Array& angle) {
  Array &a = p[(axis + 1) % 3], &b = p[(axis + 2) % 3];
  std::tie(a, b) = turned(a, b, angle);
  return p;
}

template <int Axis>
Array rotate(In in) {
  return in.changed(named(rotated(space(in.first()), Axis, in.number())));
}

Array rotate_z(In in) {
  const Vector& v = in.first();
  if (v.has("phi")) return in.changed({{"rho", v.rho()}, {"phi", wrapped(v.phi() + in.number())}});
  const auto [x, y] = turned(v.x(), v.y(), in.number());
  return in.changed({{"x", x}, {"y", y}});
}

Array by_quaternion(In in, const Array& real, const Triple& q) {
  const Triple p = space(in.first());
  const Triple in_plane = plus(times(p, square(real) - dot(q, q)), times(q, 2.0 * dot(q, p)));
  return in.changed(named(plus(in_plane, times(cross(q, p), 2.0 * real))));
}

Array rotate_axis(In in) {
  const Array half = 0.5 * in.number();
  return by_quaternion(in, cos(half), times(space(in.second()), sin(half) / in.second().mag()));
}

// The last argument names the axes. As in ROOT, the angles turn the frame, and the first goes with the last axis.
Array rotate_euler(std::vector<Array> arguments) {
  const std::optional<Value> order = arguments.size() == 5 ? arguments.back().state().literal : std::nullopt;
  const std::string axes = order && order->get_if<std::string>() != nullptr ? *order->get_if<std::string>() : "";
  if (axes.size() != 3 || axes.find_first_not_of("xyz") != std::string::npos || axes[0] == axes[1] ||
      axes[1] == axes[2]) {
    throw Error(ErrorKind::value, R"(rotate_euler: it needs three angles, and an order of axes such as "zxz")");
  }
  arguments.pop_back();
  const Operands in("rotate_euler", arguments, 1);
  in.require(in.first(), 3);
  Triple p = space(in.first());
  for (int k = 0; k < 3; ++k) p = rotated(p, axes[2 - k] - 'x', -in.number(k));
  return in.changed(named(p));
}

// The numbers are the matrix, row by row.
template <int Dimension>
Array transform(In in) {
  std::vector<Array> old;
  old.reserve(Dimension);
  for (int k = 0; k < Dimension; ++k) old.push_back(computed(in.first(), kCartesian[k]));
  Coordinates result;
  for (std::size_t row = 0; row < Dimension; ++row) {
    Array value = in.number(row * Dimension) * old[0];
    for (int k = 1; k < Dimension; ++k) value = value + in.number(row * Dimension + k) * old[k];
    result.emplace_back(kCartesian[row], value);
  }
  return in.changed(result);
}

// By the four-velocity {u, gamma}. A stored mass stays as it is.
Array boosted(In in, const Triple& u, const Array& gamma) {
  const Vector& v = in.first();
  const Triple p = space(v);
  const Array along = dot(u, p), t = v.t();
  Coordinates result = named(plus(p, times(u, along / (1.0 + gamma) + t)));
  result.push_back(v.has("tau") ? v.stored[3] : Coordinates::value_type{"t", gamma * t + along});
  return in.changed(result);
}

// By a velocity in three dimensions, or by a four-momentum. A direction of -1 goes to its rest frame.
template <int Direction>
Array boost(In in) {
  const Vector& by = in.second();
  in.require(by, 3);
  const Array factor = 1.0 / sqrt(by.dimension == 4 ? by.tau2() : 1.0 - by.mag2());
  return boosted(in, times(space(by), Direction * factor), by.dimension == 4 ? by.t() * factor : factor);
}

template <int Axis, bool IsGamma>
Array boost_along(In in) {
  const Array& given = in.number();
  const Array gamma = IsGamma ? abs(given) : 1.0 / sqrt(1.0 - square(given));
  Triple u{0.0, 0.0, 0.0};
  u[Axis] = IsGamma ? copysign(sqrt(square(gamma) - 1.0), given) : given * gamma;
  return boosted(in, u, gamma);
}

// ---- The table

// What a second vector must be: absent, of the first one's dimension, of at least the method's, or of any.
enum Second : std::uint8_t { kAlone, kSame, kEnough, kAny };

struct Method {
  int least_dimension;
  Second second;
  std::size_t numbers;
  Array (*formula)(In);
};

const std::map<std::string_view, Method>& methods() {
  static const auto& table = *new std::map<std::string_view, Method>{
      {"add", {2, kSame, 0, [](In in) { return combine(in, "add"); }}},
      {"subtract", {2, kSame, 0, [](In in) { return combine(in, "subtract"); }}},
      {"dot", {2, kSame, 0, dot_product}},
      {"cross",
       {3, kSame, 0,
        [](In in) {
          in.require(in.first(), 3, 3);
          return in.made(named(cross(space(in.first()), space(in.second()))));
        }}},
      {"scale", {2, kAlone, 1, scale<0>}},
      {"scale2D", {2, kAlone, 1, scale<2>}},
      {"scale3D", {3, kAlone, 1, scale<3>}},
      {"scale4D", {4, kAlone, 1, scale<4>}},
      {"divide",
       {2, kAlone, 1, [](In in) { return in.changed(scaled(in.first(), 1.0 / in.number(), in.first().dimension)); }}},
      {"absolute", {2, kAlone, 0, [](In in) { return in.rounded(norm(in.first())); }}},
      {"square", {2, kAlone, 0, [](In in) { return in.rounded(norm2(in.first())); }}},
      {"sqrt", {2, kAlone, 0, [](In in) { return in.rounded(power(norm2(in.first()), 0.25)); }}},
      {"cbrt", {2, kAlone, 0, [](In in) { return in.rounded(power(norm2(in.first()), 1.0 / 6)); }}},
      {"power", {2, kAlone, 1, raised}},
      {"unit", {2, kAlone, 0, unit}},
      {"to_beta3", {4, kAlone, 0, [](In in) { return in.changed(scaled(in.first(), 1.0 / in.first().t(), 3), 3); }}},
      {"deltaphi", {2, kEnough, 0, [](In in) { return in.rounded(delta_phi(in)); }}},
      {"deltaeta", {3, kEnough, 0, [](In in) { return in.rounded(delta_eta(in)); }}},
      {"deltaR", {3, kEnough, 0, [](In in) { return in.rounded(sqrt(delta_r2(in))); }}},
      {"deltaR2", {3, kEnough, 0, [](In in) { return in.rounded(delta_r2(in)); }}},
      {"deltaangle", {3, kEnough, 0, delta_angle}},
      {"deltaRapidityPhi", {4, kEnough, 0, [](In in) { return in.rounded(sqrt(delta_rapidity_phi2(in))); }}},
      {"deltaRapidityPhi2", {4, kEnough, 0, [](In in) { return in.rounded(delta_rapidity_phi2(in)); }}},
      {"equal", {2, kSame, 0, are_equal}},
      {"not_equal", {2, kSame, 0, [](In in) { return ~are_equal(in); }}},
      {"isclose", {2, kSame, 3, are_close}},
      {"is_parallel", {2, kSame, 1, [](In in) { return projection(in) > (1.0 - abs(in.number())) * lengths(in); }}},
      {"is_antiparallel", {2, kSame, 1, [](In in) { return projection(in) < (abs(in.number()) - 1.0) * lengths(in); }}},
      {"is_perpendicular", {2, kSame, 1, [](In in) { return abs(projection(in)) < abs(in.number()) * lengths(in); }}},
      {"is_timelike", {4, kAlone, 1, [](In in) { return in.first().tau2() > abs(in.number()); }}},
      {"is_spacelike", {4, kAlone, 1, [](In in) { return in.first().tau2() < -abs(in.number()); }}},
      {"is_lightlike", {4, kAlone, 1, [](In in) { return abs(in.first().tau2()) < abs(in.number()); }}},
      {"rotateX", {3, kAlone, 1, rotate<0>}},
      {"rotateY", {3, kAlone, 1, rotate<1>}},
      {"rotateZ", {2, kAlone, 1, rotate_z}},
      {"rotate_axis", {3, kEnough, 1, rotate_axis}},
      {"rotate_quaternion",
       {3, kAlone, 4,
        [](In in) {
          return by_quaternion(in, in.number(0), {in.number(1), in.number(2), in.number(3)});
        }}},
      {"transform2D", {2, kAlone, 4, transform<2>}},
      {"transform3D", {3, kAlone, 9, transform<3>}},
      {"transform4D", {4, kAlone, 16, transform<4>}},
      {"boost", {4, kAny, 0, boost<1>}},
      {"boostCM_of", {4, kAny, 0, boost<-1>}},
      {"boostX_beta", {4, kAlone, 1, boost_along<0, false>}},
      {"boostY_beta", {4, kAlone, 1, boost_along<1, false>}},
      {"boostZ_beta", {4, kAlone, 1, boost_along<2, false>}},
      {"boostX_gamma", {4, kAlone, 1, boost_along<0, true>}},
      {"boostY_gamma", {4, kAlone, 1, boost_along<1, true>}},
      {"boostZ_gamma", {4, kAlone, 1, boost_along<2, true>}},
  };
  return table;
}

}  // namespace

Array method(std::string_view name, const std::vector<Array>& arguments) {
  if (name == "rotate_euler") return rotate_euler(arguments);
  const auto found = methods().find(name);
  if (found == methods().end()) throw Error(ErrorKind::value, "vectors have no method " + quote(name));
  const auto& [least, second, numbers, formula] = found->second;
  const std::size_t vector_count = second == kAlone ? 1 : 2;
  if (arguments.size() != vector_count + numbers) {
    throw Error(ErrorKind::type, fmt::format("{}: it needs {} and {}", name, counted(vector_count, "vector"),
                                             counted(numbers, "number")));
  }
  const Operands in(found->first, arguments, vector_count);
  in.require(in.first(), least);
  if (second == kSame) in.require(in.second(), in.first().dimension, in.first().dimension);
  if (second == kEnough) in.require(in.second(), least);
  return formula(in);
}

std::optional<Array> overload(std::string_view ufunc, const std::vector<Array>& operands) {
  std::string kinds;
  for (const Array& operand : operands) kinds += holds_records(operand) ? 'v' : 'n';
  const auto is = [&](std::string_view wanted, std::initializer_list<std::string_view> names) {
    return kinds == wanted && std::ranges::find(names, ufunc) != names.end();
  };
  if (is("vv", {"add", "subtract", "equal", "not_equal"})) return method(ufunc, operands);
  if (is("vn", {"multiply"})) return method("scale", operands);
  if (is("nv", {"multiply"})) return method("scale", {operands[1], operands[0]});
  if (is("vn", {"divide", "true_divide"})) return method("divide", operands);
  if (is("vn", {"power", "pow"})) return method("power", operands);
  if (is("v", {"negative"})) return method("scale", {operands[0], -1});
  if (is("v", {"positive"})) return operands[0];
  if (is("v", {"abs", "absolute"})) return method("absolute", operands);
  if (is("v", {"square", "sqrt", "cbrt"})) return method(ufunc, operands);
  return std::nullopt;
}

}  // namespace serrate::vectors
