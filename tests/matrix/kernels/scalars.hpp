// Operands and results of the scalar operations as a file, for a backend that cannot use the C++ SDK.
#pragma once

#include "cell.hpp"

namespace serrate::matrix {

/// CSV, as docs/backends.md describes it, for the operations that these cases test. Throws if they test none.
std::string scalar_table(const std::vector<Case>& cases, const Subject& reference, std::uint64_t seed);

}  // namespace serrate::matrix
