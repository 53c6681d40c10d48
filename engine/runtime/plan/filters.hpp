// Moving an expression from after a filter to before it, so that the filter needs no array of positions.
#pragma once

#include <optional>

#include "runtime/graph/node.hpp"

namespace serrate {

/// The compaction that has yet to decide this length, or null.
TaskPtr pending_filter(const Length& length);

/// For values of the items that a pending filter keeps: the same values for every item that it looks at. Nothing if
/// they depend on where a kept item lands, or cost too much to compute for the dropped items too. Nulls stay null.
std::optional<std::vector<Buffer>> before_filter(const Task& filter, std::span<const NodePtr> values);

}  // namespace serrate
