// Ufuncs on the leaves of a broadcast.
#pragma once

#include "ops/traverse.hpp"
#include "ops/ufunc/table.hpp"

namespace serrate {

struct Term {
  Primitive numbers;
  /// Set for a Python number.
  const Value* literal = nullptr;
};

Array apply_ufunc(const Ufunc& ufunc, const std::vector<Array>& operands);

/// The ufunc on numbers of equal length. A unary one takes its operand twice.
Primitive compute_ufunc(const Call& call, const Ufunc& ufunc, const Term& a, const Term& b, const Place& place = {});

/// The same where either is a time. Gives nothing where NumPy has no such operation, and fails where NumPy would wrap.
std::optional<Primitive> compute_time_ufunc(const Ufunc& ufunc, const Primitive& a, const Primitive& b,
                                            const Place& place);

}  // namespace serrate
