// The values that a query computes with, and that Python passes to an operation.
#pragma once

#include <serrate/query.hpp>
#include <span>

namespace serrate {

/// How a value that was computed from one part of an input relates to the value for all of it.
enum class Share {
  whole,   ///< It is that value. A list or dict is always so, and its items have shares of their own.
  rows,    ///< The parts' arrays, end to end, are that value.
  counts,  ///< The parts' histograms add up to it.
};

/// None, numbers and strings are literal Arrays.
struct Object {
  struct Sequence {
    std::vector<Object> items;
    bool is_tuple = true;
  };
  struct Dict {
    std::vector<std::string> keys;
    std::vector<Object> items;
  };
  /// `x.mask`, waiting for its subscript.
  struct Masking {
    Array array;
  };

  std::variant<Array, Histogram, Sequence, Dict, Range, Ellipsis, Masking> value;
  Share share = Share::whole;

  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&value);
  }

  /// What a tuple, list or dict holds, and otherwise nothing.
  std::span<const Object> items() const;

  /// The Python value, if this is None, a number or a string written in the query.
  const Value* literal() const;
  bool is_none() const { return literal() != nullptr && literal()->is_none(); }
  /// "a histogram", for messages.
  std::string describe() const;

  // Each throws if the object is of another kind. Scalars that were computed count.
  Array to_array() const;
  bool to_bool() const;
  std::int64_t to_integer() const;
  double to_real() const;
  std::string to_text() const;
  /// The items of a tuple or list, or the rows of an array.
  std::vector<Object> to_items() const;
  /// One string, or several.
  std::vector<std::string> to_texts() const;
  Value to_value() const;
  Result to_result() const;
};

Object sequence_of(const std::vector<Array>& arrays, bool is_tuple = true);

}  // namespace serrate
