#pragma once

#include "runtime/graph/node.hpp"

namespace serrate {

/// As in expression.hpp, for offsets that are known by their fingerprint alone.
Buffer within(const Buffer& positions, const Within& place);

}  // namespace serrate
