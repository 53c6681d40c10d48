// What each ufunc does to real numbers.
#pragma once

#include <string_view>

#include "layout/dtype.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {

/// The dtype that a ufunc computes in, given its operands' common one.
enum class Domain {
  any,          ///< That dtype, bool included.
  signed_only,  ///< The same, but bool is an error.
  number,       ///< Bool becomes int8.
  bits,         ///< Bool or an integer.
  shift,        ///< An integer; bool becomes int8.
  integer,      ///< An integer; bool is an error.
  floating,     ///< The smallest float that holds it.
  scaling,      ///< That float for the first operand alone. The second is an integer, and becomes int64.
  special,      ///< As in SciPy: float32 stays, and all else becomes float64.
  ratio,        ///< Integers become float64.
  wide,         ///< Always float64.
  logical,      ///< Always bool.
  comparison,   ///< Like `any`, and exact between signed and unsigned integers.
};

struct Ufunc {
  std::string_view name;
  int arity;
  Domain domain;
  /// Takes operands of the computing dtype; a unary function gets its operand twice. Gives BOOL, or a value that is
  /// then rounded or wrapped to that dtype.
  Buffer (*function)(const Buffer&, const Buffer&);
  /// For its record in the table of operations.
  std::string_view summary = {};
  std::string_view example_arguments = {};
  std::string_view example_result = {};
  /// The result's dtype, where it is neither BOOL nor the computing dtype.
  std::optional<serrate_dtype> result = std::nullopt;
  /// The name that it was found by, which may be a synonym.
  std::string_view called = {};
};

/// By its name or a synonym. Throws if there is none.
const Ufunc& find_ufunc(std::string_view name);

}  // namespace serrate
