#include "layout/dtype.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <serrate/error.hpp>
#include <serrate/sdk/types.hpp>

#include "base/text.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

using Family = Dtype::Family;
using std::int64_t;

struct Unit {
  std::string_view name;
  int64_t next;  // How many of the next unit it holds; 0 where that varies.
};
constexpr std::array<Unit, 13> kUnits = {{{"Y", 12},
                                          {"M", 0},
                                          {"W", 7},
                                          {"D", 24},
                                          {"h", 60},
                                          {"m", 60},
                                          {"s", 1000},
                                          {"ms", 1000},
                                          {"us", 1000},
                                          {"ns", 1000},
                                          {"ps", 1000},
                                          {"fs", 1000},
                                          {"as", 0}}};

std::size_t unit_index(std::string_view name) {
  return std::find_if(kUnits.begin(), kUnits.end(), [name](const Unit& unit) { return unit.name == name; }) -
         kUnits.begin();
}

// The unit as a multiple of kUnits[index], which is no coarser; 0 if it is none, or too large.
int64_t multiple_of(const std::string& unit, std::size_t index) {
  auto [count, name] = split_unit(unit);
  for (std::size_t k = unit_index(name); k < index; ++k) {
    if (__builtin_mul_overflow(count, kUnits[k].next, &count)) return 0;
  }
  return count;
}

std::size_t finer_index(const std::string& a, const std::string& b) {
  return std::max(unit_index(split_unit(a).second), unit_index(split_unit(b).second));
}

serrate_dtype signed_integer(int bytes) {
  return bytes == 2 ? SERRATE_INT16 : bytes == 4 ? SERRATE_INT32 : SERRATE_INT64;
}

serrate_dtype promote_real(const Dtype& a, const Dtype& b) {
  const auto wider = [](const Dtype& x, const Dtype& y) { return x.bytes() >= y.bytes() ? x.storage : y.storage; };
  if (a.is_bool() || b.is_bool()) return a.is_bool() ? b.storage : a.storage;
  if (a.is_float() || b.is_float()) return wider(float_for(a), float_for(b));
  if (a.is_unsigned() == b.is_unsigned()) return wider(a, b);
  const Dtype& positive = a.is_unsigned() ? a : b;
  if (positive.bytes() == 8) return SERRATE_FLOAT64;
  return wider(a.is_unsigned() ? b : a, signed_integer(2 * positive.bytes()));
}

int kind_rank(const Dtype& dtype) { return dtype.is_bool() ? 0 : dtype.is_integer() ? 1 : dtype.is_complex() ? 3 : 2; }

}  // namespace

Dtype Dtype::named(const std::string& name) {
  static constexpr std::pair<std::string_view, const char*> kShortNames[] = {
      {"float", "float64"}, {"int", "int64"}, {"complex", "complex128"}, {"f2", "float16"}, {"f4", "float32"},
      {"f8", "float64"},    {"i1", "int8"},   {"i2", "int16"},           {"i4", "int32"},   {"i8", "int64"},
      {"u1", "uint8"},      {"u2", "uint16"}, {"u4", "uint32"},          {"u8", "uint64"},  {"c8", "complex64"},
      {"c16", "complex128"}};
  for (const auto& [short_name, full] : kShortNames) {
    if (name == short_name) return named(full);
  }
  if (name.starts_with("M8") || name.starts_with("m8"))
    return named((name[0] == 'M' ? "datetime64" : "timedelta64") + name.substr(2));
  std::vector<std::string> names;
  for (int code = SERRATE_BOOL; code <= SERRATE_FLOAT16; ++code) {
    if (name == dtype_name(static_cast<serrate_dtype>(code))) return static_cast<serrate_dtype>(code);
  }
  if (name == "complex64") return {SERRATE_FLOAT32, Family::complex};
  if (name == "complex128") return {SERRATE_FLOAT64, Family::complex};
  const std::size_t bracket = name.find('[');
  if (const std::string base = name.substr(0, bracket); base == "datetime64" || base == "timedelta64") {
    const Family family = base == "datetime64" ? Family::datetime : Family::timedelta;
    if (bracket == std::string::npos) return {SERRATE_INT64, family};
    const auto [count, unit] = split_unit(name.substr(bracket + 1, name.size() - bracket - 2));
    if (name.back() == ']' && count > 0 && unit_index(unit) < kUnits.size()) {
      return {SERRATE_INT64, family, count == 1 ? unit : std::to_string(count) + unit};
    }
  }
  for (int code = SERRATE_BOOL; code <= SERRATE_FLOAT16; ++code) {
    names.emplace_back(dtype_name(static_cast<serrate_dtype>(code)));
  }
  names.insert(names.end(), {"complex64", "complex128", "datetime64[unit]", "timedelta64[unit]"});
  throw Error(ErrorKind::type, "no dtype " + not_among(name, names));
}

std::string Dtype::name() const {
  if (family == Family::real) return dtype_name(storage);
  if (is_complex()) return storage == SERRATE_FLOAT32 ? "complex64" : "complex128";
  return (family == Family::datetime ? "datetime64" : "timedelta64") + (unit.empty() ? "" : "[" + unit + "]");
}

bool Dtype::is_float() const { return family == Family::real && serrate::is_float(storage); }

bool Dtype::is_unsigned() const {
  return storage == SERRATE_UINT64 || (storage >= SERRATE_UINT8 && storage <= SERRATE_UINT32);
}

int Dtype::bytes() const { return sdk::item_size(storage); }

Dtype promote(const Dtype& a, const Dtype& b) {
  if (a == b) return a;
  if (a.is_time() || b.is_time()) {
    if (a.family == b.family) return {SERRATE_INT64, a.family, common_unit(a.unit, b.unit)};
    if (a.family == Family::timedelta && kind_rank(b) <= 1) return a;
    if (b.family == Family::timedelta && kind_rank(a) <= 1) return b;
    throw Error(ErrorKind::type, fmt::format("{} and {} have no common dtype", a.name(), b.name()));
  }
  const serrate_dtype real = promote_real(a.storage, b.storage);
  return a.is_complex() || b.is_complex() ? Dtype(real, Family::complex) : Dtype(real);
}

Dtype promote_with_literal(const Dtype& typed, const Dtype& literal) {
  if (typed.is_time() || literal.is_time()) return promote(typed, literal);
  if (kind_rank(literal) <= kind_rank(typed)) return typed;
  if (literal.is_complex() && typed.is_float()) return promote(typed, {SERRATE_FLOAT32, Family::complex});
  return literal;
}

Dtype float_for(const Dtype& dtype) {
  if (dtype.is_float() || dtype.is_complex()) return dtype;
  return dtype.bytes() == 1 ? SERRATE_FLOAT16 : dtype.bytes() == 2 ? SERRATE_FLOAT32 : SERRATE_FLOAT64;
}

std::pair<int64_t, std::string> split_unit(const std::string& unit) {
  int64_t count = 1;
  const char* rest = std::from_chars(unit.data(), unit.data() + unit.size(), count).ptr;
  return {count, rest};
}

std::string common_unit(const std::string& a, const std::string& b) {
  if (a.empty() || b.empty()) return a + b;
  const std::size_t index = finer_index(a, b);
  const int64_t first = multiple_of(a, index);
  const int64_t second = multiple_of(b, index);
  if (first == 0 || second == 0) {
    throw Error(ErrorKind::type, fmt::format("times in [{}] and in [{}] have no common unit", a, b));
  }
  const int64_t count = std::gcd(first, second);
  return (count == 1 ? "" : std::to_string(count)) + std::string(kUnits[index].name);
}

std::optional<int64_t> units_in(const std::string& coarse, const std::string& fine) {
  if (coarse.empty() || fine.empty()) return 1;
  const std::size_t index = finer_index(coarse, fine);
  const int64_t whole = multiple_of(coarse, index);
  const int64_t part = multiple_of(fine, index);
  if (whole == 0 || part == 0 || whole % part != 0) return std::nullopt;
  return whole / part;
}

}  // namespace serrate
