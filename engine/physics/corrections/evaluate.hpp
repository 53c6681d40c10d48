// From a correction's tree to one expression.
#pragma once

#include "physics/corrections/tree.hpp"

namespace serrate::corrections {

/// By input: INT64 or FLOAT64 items of one length, and the text of those that are strings.
struct Inputs {
  std::vector<Buffer> numbers;
  std::vector<std::string> texts;
};

/// Items that have no bin or no category.
struct Check {
  Buffer failed;
  /// The message for an item that failed, given its position and the words that say where it is.
  std::function<std::string(std::int64_t, const std::string&)> message;
};

/// Floats as INT64, rounded towards zero. NaN becomes the lowest, so that it is not taken for the key 0.
Buffer truncated(const Buffer& x);

/// The correction's value for each item. It holds only for items that fail none of the checks, which are added in the
/// order that an item meets them.
Buffer evaluate(const Correction::State& correction, Inputs inputs, std::vector<Check>& checks);

}  // namespace serrate::corrections
