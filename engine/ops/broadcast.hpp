// Walking down several arrays together, by Awkward's rules.
#pragma once

#include "ops/traverse.hpp"

namespace serrate {

struct Broadcast {
  /// Gives the results for these inputs of equal length, or none to go further down.
  std::function<Contents(const Contents&, const Place&)> action;
  /// An item repeats along another array's list.
  bool left = true;
  /// Arrays that are regular throughout line up their innermost dimensions, as in NumPy.
  bool right = true;
  bool enters_records = true;
  /// What the nodes above the results inherit: what the inputs' have in common, those of the input at the same
  /// position, those that all have alike, or none.
  enum class Inherit { shared, own, alike, none } inherit = Inherit::shared;

  /// The results for a call's operands, among which a scalar or a single row repeats.
  Contents run(const Call& call) const;
  /// The same from some way down.
  Contents step(const Call& call, const Contents& inputs, const Place& place) const;
};

/// The depth that NumPy's rule brings all inputs to, or 0 where it does not apply.
int numpy_depth(const Contents& inputs);

/// Throws unless the packed lists have equal counts. A check that passes is remembered.
void require_matching(const Lists& a, const Lists& b, const Place& place, ErrorKind kind,
                      const std::function<std::string(std::string, std::string, std::int64_t)>& message);

}  // namespace serrate
