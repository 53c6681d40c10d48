// The dtypes that users see, and NumPy 2's rules for combining them.
#pragma once

#include <serrate/plugin.h>

#include <cstdint>
#include <optional>
#include <string>

namespace serrate {

struct Dtype {
  enum class Family { real, complex, datetime, timedelta };

  Dtype(serrate_dtype real = SERRATE_FLOAT64) : storage(real) {}  // NOLINT(google-explicit-constructor)
  Dtype(serrate_dtype part, Family kind, std::string time_unit = {})
      : storage(part), family(kind), unit(std::move(time_unit)) {}

  /// From NumPy's name. Throws for an unknown one.
  static Dtype named(const std::string& name);
  std::string name() const;

  bool is_bool() const { return storage == SERRATE_BOOL; }
  bool is_float() const;
  bool is_integer() const { return family == Family::real && !is_bool() && !is_float(); }
  bool is_unsigned() const;
  bool is_complex() const { return family == Family::complex; }
  bool is_time() const { return family == Family::datetime || family == Family::timedelta; }
  /// Of the storage.
  int bytes() const;

  bool operator==(const Dtype&) const = default;

  /// What kernels see: a complex number is two of these, and a time is an INT64.
  serrate_dtype storage;
  Family family = Family::real;
  /// Of a time, such as "ns" or "15s". Empty for NumPy's generic unit.
  std::string unit;
};

inline constexpr std::int64_t kNotATime = INT64_MIN;

/// NumPy's result_type. Throws where there is none.
Dtype promote(const Dtype& a, const Dtype& b);

/// The same, where `literal` is the default dtype of a Python number, of which only the kind counts.
Dtype promote_with_literal(const Dtype& typed, const Dtype& literal);

/// The smallest float that holds a real dtype's values, as NumPy's elementary functions choose it.
Dtype float_for(const Dtype& dtype);

/// The coarsest unit that both are multiples of. Throws for months or years with days or less.
std::string common_unit(const std::string& a, const std::string& b);

/// How many `fine` units make a `coarse` one, or nothing if that is no whole number.
std::optional<std::int64_t> units_in(const std::string& coarse, const std::string& fine);

/// "15s" is {15, "s"}.
std::pair<std::int64_t, std::string> split_unit(const std::string& unit);

}  // namespace serrate
