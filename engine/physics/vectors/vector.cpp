#include "physics/vectors/vector.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ops/broadcast.hpp"
#include "physics/vectors/gathers.hpp"

namespace serrate::vectors {
namespace {

// Each field and its coordinate. Of several that records have, the first counts.
constexpr std::pair<std::string_view, std::string_view> kFields[] = {
    {"x", "x"},      {"px", "x"},    {"y", "y"},         {"py", "y"},    {"rho", "rho"}, {"pt", "rho"}, {"phi", "phi"},
    {"z", "z"},      {"pz", "z"},    {"theta", "theta"}, {"eta", "eta"}, {"t", "t"},     {"E", "t"},    {"e", "t"},
    {"energy", "t"}, {"tau", "tau"}, {"M", "tau"},       {"m", "tau"},   {"mass", "tau"}};

std::string_view as_momentum(std::string_view coordinate) {
  constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {
      {"x", "px"}, {"y", "py"}, {"rho", "pt"}, {"z", "pz"}, {"t", "energy"}, {"tau", "mass"}};
  for (const auto& [plain, spelling] : kSpellings) {
    if (plain == coordinate) return spelling;
  }
  return coordinate;
}

// The first outermost records, or null.
Content records_in(const Content& content) {
  if (!content || content.record() != nullptr) return content;
  return content.children().empty() ? Content() : records_in(content.children()[0]);
}

// 0 unless the name is one of the six.
int dimension_in(std::string_view name) {
  constexpr std::array<std::string_view, 6> kNames{"Vector2D",   "Momentum2D", "Vector3D",
                                                   "Momentum3D", "Vector4D",   "Momentum4D"};
  const auto position = static_cast<int>(std::ranges::find(kNames, name) - kNames.begin());
  return position == std::ssize(kNames) ? 0 : 2 + position / 2;
}

// Whether NumPy's promotion with float32 leaves float32. Throws unless the items are real numbers.
bool fits_float32(const Call& call, const Content& content) {
  if (const Primitive* numbers = content.primitive();
      numbers != nullptr && numbers->dtype.family == Dtype::Family::real) {
    return promote(numbers->dtype, SERRATE_FLOAT32) == SERRATE_FLOAT32;
  }
  if (content.unknown() != nullptr) return false;
  if (content.children().empty() || content.record() != nullptr || content.is_string()) {
    call.fail(ErrorKind::type, "real numbers are needed, not " + type_of(content));
  }
  return std::ranges::all_of(content.children(), [&call](const Content& child) { return fits_float32(call, child); });
}

// On the call's backend, also if it was a literal.
Array operand(const Call& call, std::size_t which) {
  return Array(std::make_shared<const Array::State>(Array::State{call[which], {}, call.is_scalar(which)}));
}

Array widened(const Array& numbers) { return values_astype(numbers, "float64", true); }

}  // namespace

std::string_view coordinate_named(std::string_view field) {
  for (const auto& [name, coordinate] : kFields) {
    if (name == field) return coordinate;
  }
  return {};
}

int dimension_of(std::string_view coordinate) {
  if (coordinate == "t" || coordinate == "tau") return 4;
  return coordinate == "z" || coordinate == "theta" || coordinate == "eta" ? 3 : 2;
}

bool holds_records(const Array& array) { return static_cast<bool>(records_in(array.state().content)); }

bool is_named_vector(const Array& v) {
  const Content records = records_in(v.state().content);
  return records && dimension_in(records.parameters().text("__record__")) != 0;
}

Array signed_root(const Array& square) { return copysign(sqrt(abs(square)), square); }

Array ratio(const Array& numerator, const Array& denominator) {
  return where(numerator == 0.0, 0.0, numerator / denominator);
}

Vector::Vector(const Call& call, std::size_t which) : records(operand(call, which)) {
  const Content node = records_in(call[which]);
  if (!node) call.fail(ErrorKind::type, "vectors are needed, not " + type_of(call[which]));
  name = node.parameters().text("__record__");
  const std::vector<std::string> fields = records.fields();
  const auto field_for = [&fields](std::string_view wanted) -> std::string_view {
    for (const auto& [field, coordinate] : kFields) {
      if (coordinate == wanted && std::ranges::find(fields, field) != fields.end()) return field;
    }
    return {};
  };
  const auto read = [&](std::string_view coordinate) {
    const std::string field(field_for(coordinate));
    if (field.empty()) return false;
    const Array values = records[field];
    is_float32 &= fits_float32(call, values.state().content);
    is_momentum |= field != coordinate;
    stored.emplace_back(coordinate, widened(values));
    return true;
  };
  const auto lacks = [&](std::string_view what) {
    call.fail(ErrorKind::type, fmt::format("a vector needs the fields {}, which {} lacks", what, type_of(node)));
  };

  const bool is_cartesian = !field_for("x").empty() && !field_for("y").empty();
  if (!read(is_cartesian ? "x" : "rho") || !read(is_cartesian ? "y" : "phi")) lacks("x and y, or pt and phi");
  const int named = dimension_in(name);
  if (named != 2 && (read("z") || read("theta") || read("eta"))) dimension = 3;
  if (named != 3 && dimension == 3 && (read("t") || read("tau"))) dimension = 4;
  if (dimension < named) lacks(dimension == 2 ? "z, theta or eta" : "t, energy, tau or mass");
  if (named != 0) is_momentum = name.starts_with("Momentum");
}

bool Vector::has(std::string_view coordinate) const {
  return std::ranges::any_of(stored, [coordinate](const auto& entry) { return entry.first == coordinate; });
}

const Array& Vector::operator[](std::string_view coordinate) const {
  return std::ranges::find(stored, coordinate, &Coordinates::value_type::first)->second;
}

Array Vector::x() const { return has("x") ? (*this)["x"] : before_gathers(rho() * before_gathers(cos(phi()))); }

Array Vector::y() const { return has("y") ? (*this)["y"] : before_gathers(rho() * before_gathers(sin(phi()))); }

Array Vector::rho() const { return has("rho") ? (*this)["rho"] : before_gathers(sqrt(rho2())); }

Array Vector::rho2() const { return has("rho") ? square(rho()) : square(x()) + square(y()); }

Array Vector::phi() const { return has("phi") ? (*this)["phi"] : before_gathers(arctan2(y(), x())); }

Array Vector::z() const {
  if (has("z")) return (*this)["z"];
  return before_gathers(has("eta") ? rho() * before_gathers(sinh(eta())) : ratio(rho(), before_gathers(tan(theta()))));
}

Array Vector::theta() const {
  if (has("theta")) return (*this)["theta"];
  return before_gathers(has("eta") ? 2.0 * arctan(exp(-eta())) : arctan2(rho(), z()));
}

Array Vector::eta() const {
  if (has("eta")) return (*this)["eta"];
  return before_gathers(has("z") ? arcsinh(ratio(z(), rho())) : -log(tan(0.5 * theta())));
}

Array Vector::mag() const { return before_gathers(sqrt(mag2())); }

Array Vector::mag2() const { return before_gathers(rho2() + square(z())); }

Array Vector::t() const { return has("t") ? (*this)["t"] : before_gathers(sqrt(t2())); }

Array Vector::t2() const { return has("t") ? square(t()) : maximum(tau2() + mag2(), 0.0); }

Array Vector::tau() const { return has("tau") ? (*this)["tau"] : signed_root(tau2()); }

Array Vector::tau2() const { return has("tau") ? tau() * abs(tau()) : t2() - mag2(); }

Array Vector::rapidity() const {
  // With the mass at hand, t - z need not cancel.
  return before_gathers(has("tau") ? arcsinh(z() / sqrt(tau2() + rho2())) : arctanh(z() / t()));
}

Operands::Operands(std::string_view name, const std::vector<Array>& arguments, std::size_t vector_count)
    : call_(name, arguments) {
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    if (k < vector_count) {
      is_float32_ &= vectors_.emplace_back(call_, k).is_float32;
      continue;
    }
    call_.refuse_none(k);
    is_float32_ &= fits_float32(call_, call_[k]) || call_.literal_number(k) != nullptr;
    numbers_.push_back(widened(operand(call_, k)));
  }
}

void Operands::require(const Vector& v, int least, int most) const {
  if (v.dimension >= least && v.dimension <= most) return;
  call_.fail(ErrorKind::type, fmt::format("it needs vectors of {}{} dimensions, not of {}", least,
                                          most > least ? " or more" : "", v.dimension));
}

Array Operands::rounded(const Array& values) const {
  return is_float32_ ? before_gathers(values_astype(values, "float32")) : values;
}

Array Operands::made(const Coordinates& coordinates) const {
  return assemble(coordinates, static_cast<int>(coordinates.size()), false);
}

Array Operands::changed(const Coordinates& coordinates, int dimension) const {
  return assemble(coordinates, dimension != 0 ? dimension : first().dimension, true);
}

Array Operands::assemble(const Coordinates& coordinates, int dimension, bool keeps_fields) const {
  const Vector& v = first();
  const bool is_momentum = v.is_momentum || (!keeps_fields && second().is_momentum);
  const bool keeps_name = keeps_fields && dimension == v.dimension && !v.name.empty();
  const std::string name = keeps_name ? v.name : fmt::format("{}{}D", is_momentum ? "Momentum" : "Vector", dimension);
  const Parameters parameters = record_parameters(call_, {.with_name = name}, 0);
  // Under a name such as "Jet", only the fields say that these are momenta.
  const bool spells_momentum = is_momentum && dimension_in(name) == 0;

  // A stored property, such as p, would hide the new value.
  const auto is_kept = [&](const std::string& field) {
    const std::string_view coordinate = coordinate_named(field);
    if (coordinate.empty()) return !is_property(field);
    const int level = dimension_of(coordinate);
    const auto replaces = [level](const auto& entry) { return dimension_of(entry.first) == level; };
    return level <= dimension ? std::ranges::none_of(coordinates, replaces) : level > v.dimension;
  };
  std::vector<Array> arrays;
  for (const auto& [coordinate, values] : coordinates) arrays.push_back(rounded(values));
  if (keeps_fields) arrays.push_back(v.records);
  const Call call(call_.name(), arrays);
  const auto action = [&](const Contents& inputs, const Place&) -> Contents {
    Contents fields(inputs.begin(), inputs.begin() + std::ssize(coordinates));
    const Record* old = inputs.back().record();
    if (!std::ranges::all_of(fields, &Content::primitive) || (keeps_fields && old == nullptr)) return {};
    std::vector<std::string> names;
    for (const auto& [coordinate, values] : coordinates) {
      names.emplace_back(spells_momentum ? as_momentum(coordinate) : coordinate);
    }
    for (std::size_t k = 0; old != nullptr && k < old->names.size(); ++k) {
      if (!is_kept(old->names[k])) continue;
      names.push_back(old->names[k]);
      fields.push_back(old->fields[k]);
    }
    return {make_record(call.device(), inputs[0].length(), fields, names, parameters)};
  };
  return call.result(Broadcast{action}.run(call)[0]);
}

}  // namespace serrate::vectors
