// What one vector has: its properties, and its coordinates in another system.
#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "physics/vectors/vector.hpp"

namespace serrate::vectors {
namespace {

struct Property {
  std::vector<std::string_view> names;
  int least_dimension;
  std::function<Array(const Vector&)> formula;
};

Array or_else(const Array& values, double where_nan) { return where(isnan(values), where_nan, values); }

Array transverse_energy(const Vector& v) { return v.t() * ratio(v.rho(), v.mag()); }

Array transverse_mass2(const Vector& v) { return v.has("tau") ? v.tau2() + v.rho2() : v.t2() - square(v.z()); }

const std::vector<Property>& properties() {
  static const auto& table = *new std::vector<Property>{
      {{"x", "px"}, 2, &Vector::x},
      {{"y", "py"}, 2, &Vector::y},
      {{"rho", "pt"}, 2, &Vector::rho},
      {{"rho2", "pt2"}, 2, &Vector::rho2},
      {{"phi"}, 2, &Vector::phi},
      {{"z", "pz"}, 3, &Vector::z},
      {{"theta"}, 3, &Vector::theta},
      {{"eta", "pseudorapidity"}, 3, &Vector::eta},
      {{"costheta"}, 3, [](const Vector& v) { return v.has("z") ? or_else(v.z() / v.mag(), 1) : cos(v.theta()); }},
      {{"cottheta"},
       3,
       [](const Vector& v) { return v.has("z") ? or_else(v.z() / v.rho(), HUGE_VAL) : sinh(v.eta()); }},
      {{"mag", "p"}, 3, &Vector::mag},
      {{"mag2", "p2"}, 3, &Vector::mag2},
      {{"t", "E", "e", "energy"}, 4, &Vector::t},
      {{"t2", "E2", "e2", "energy2"}, 4, &Vector::t2},
      {{"tau", "M", "m", "mass"}, 4, &Vector::tau},
      {{"tau2", "M2", "m2", "mass2"}, 4, &Vector::tau2},
      {{"beta"}, 4, [](const Vector& v) { return ratio(v.mag(), v.t()); }},
      {{"gamma"}, 4, [](const Vector& v) { return or_else(v.t() / v.tau(), HUGE_VAL); }},
      {{"rapidity"}, 4, &Vector::rapidity},
      {{"Et", "et", "transverse_energy"}, 4, transverse_energy},
      {{"Et2", "et2", "transverse_energy2"}, 4, [](const Vector& v) { return square(transverse_energy(v)); }},
      {{"Mt", "mt", "transverse_mass"}, 4, [](const Vector& v) { return signed_root(transverse_mass2(v)); }},
      {{"Mt2", "mt2", "transverse_mass2"}, 4, transverse_mass2},
  };
  return table;
}

// The property, and that name of it in static storage. Null if there is none.
std::pair<const Property*, std::string_view> find_property(std::string_view name) {
  for (const Property& candidate : properties()) {
    const auto found = std::ranges::find(candidate.names, name);
    if (found != candidate.names.end()) return {&candidate, *found};
  }
  return {};
}

}  // namespace

bool is_property(std::string_view name) { return find_property(name).first != nullptr; }

Array computed(const Vector& v, std::string_view name) { return find_property(name).first->formula(v); }

Array property(const Array& v, std::string_view name) {
  const std::vector<std::string> fields = v.fields();
  if (std::ranges::find(fields, name) != fields.end()) return v[std::string(name)];
  const auto [found, spelling] = find_property(name);
  if (found == nullptr) throw Error(ErrorKind::value, "vectors have no property " + quote(name));
  const Operands given(spelling, {v}, 1);
  given.require(given.first(), found->least_dimension);
  return given.rounded(found->formula(given.first()));
}

Array in_coordinates(const Array& v, const std::vector<std::string>& names, const std::vector<Array>& added) {
  std::vector<Array> arguments{v};
  arguments.insert(arguments.end(), added.begin(), added.end());
  const Operands given("in_coordinates", arguments, 1);
  const Vector& own = given.first();
  const int dimension = static_cast<int>(names.size());
  if (dimension < 2 || dimension > 4 || std::ssize(added) != std::max(dimension - own.dimension, 0)) {
    given.call().fail(ErrorKind::value, "it needs two to four names, and a value for each that the vectors lack");
  }
  Coordinates coordinates;
  for (int k = 0; k < dimension; ++k) {
    const bool is_own = k < own.dimension;
    const std::string_view name = names[k].empty() && is_own ? own.stored[k].first : coordinate_named(names[k]);
    const bool fits = k == 0   ? name == "x" || name == "rho"
                      : k == 1 ? name == (coordinates[0].first == "x" ? "y" : "phi")
                               : dimension_of(name) == k + 1;
    if (!fits) given.call().fail(ErrorKind::value, quote(names[k]) + " is no coordinate for that position");
    coordinates.emplace_back(name, is_own ? computed(own, name) : given.number(k - own.dimension));
  }
  return given.changed(coordinates, dimension);
}

}  // namespace serrate::vectors
