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

/// A reduction of the lists before a filter, in which the dropped items are absent.
struct Masked {
  Buffer result;
  /// Absent items keep their places, so a sum of floats has the same bits only if this is at most sdk::kShortList.
  Length longest;
};

/// For a sum or a product of filtered lists, if the filter has not run and nothing else wants it.
std::optional<Masked> as_masked(const Task& reduction);

}  // namespace serrate
