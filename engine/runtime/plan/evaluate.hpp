#pragma once

#include "runtime/graph/buffer.hpp"

namespace serrate {

/// Computes the nodes, without recursion. They are planned together: expressions of one length share a kernel, each
/// generator knows what else will be loaded, and lengths that do not depend on one another are fetched in one wait.
void evaluate(std::span<const NodePtr> nodes);

}  // namespace serrate
