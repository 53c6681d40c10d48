// Data on the host, one object an item: literals, and what to_list() gives.
#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace serrate {

class Value {
 public:
  using None = std::monostate;
  using List = std::vector<Value>;
  using Record = std::vector<std::pair<std::string, Value>>;
  struct Tuple {
    List items;
    bool operator==(const Tuple& other) const;
  };
  struct Bytes {
    std::string data;
    bool operator==(const Bytes&) const = default;
  };
  /// A datetime or timedelta. The lowest `ticks` is NaT.
  struct Time {
    std::int64_t ticks = 0;
    std::string dtype;  ///< Such as "datetime64[ns]".
    bool operator==(const Time&) const = default;
  };
  /// An integer is a uint64_t only from 2^63 up.
  using Variant = std::variant<None, bool, std::int64_t, std::uint64_t, double, std::complex<double>, std::string,
                               Bytes, Time, List, Tuple, Record>;

  // NOLINTBEGIN(google-explicit-constructor)
  Value();
  Value(None none);
  Value(bool value);
  template <std::signed_integral T>
  Value(T value) : Value(Variant(std::int64_t{value})) {}
  template <std::unsigned_integral T>
  Value(T value)
      : Value(std::in_range<std::int64_t>(value) ? Variant(static_cast<std::int64_t>(value))
                                                 : Variant(std::uint64_t{value})) {}
  Value(double value);
  Value(std::complex<double> value);
  Value(std::string text);
  Value(const char* text);
  Value(Bytes bytes);
  Value(Time time);
  Value(List list);
  Value(Tuple tuple);
  Value(Record record);
  // NOLINTEND(google-explicit-constructor)
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  /// An exact decimal number, such as "-30.50". Its alternative is std::string, and is_decimal() tells it from text.
  static Value decimal(std::string digits);
  bool is_decimal() const { return is_decimal_; }

  /// The alternative T, or null.
  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&data_);
  }
  /// The alternative T. Throws std::bad_variant_access for another.
  template <class T>
  const T& get() const {
    return std::get<T>(data_);
  }
  bool is_none() const { return data_.index() == 0; }
  const Variant& variant() const { return data_; }

  bool operator==(const Value& other) const;

 private:
  explicit Value(Variant data);
  [[no_unique_address]] Variant data_;  // So that the flag lies in its padding.
  bool is_decimal_ = false;
};

/// One JSON value. Floats stay floats and round-trip; those that are not finite are "nan", "inf" and "-inf". Tuples are
/// lists, bytes are lists of integers, a complex number is {"real", "imag"}, and a time is ISO 8601 text for a
/// datetime, a count of its unit for a timedelta, or "NaT". A decimal is a number with all its digits.
std::string to_json(const Value& value);

}  // namespace serrate
