// Which steps of a query can run on one part of the rows at a time. A call follows its operation's rule.
#pragma once

#include "ops/table/rows.hpp"
#include "query/syntax.hpp"

namespace serrate::query {

/// The share of what the node gives for these children, of which at least one depends on the part. It is `whole` for
/// a node that only packs or picks objects, which keep their own. Throws if the node needs all rows at once.
Share share_of(const Node& node, const std::vector<Object>& children);

/// Marks the result of a step, or each of several.
void set_share(Object& object, Share share);

}  // namespace serrate::query
