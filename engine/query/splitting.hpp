// Which steps of a query can run on one part of the rows at a time. Whatever has no rule here is refused.
#pragma once

#include <span>

#include "query/arguments.hpp"
#include "query/syntax.hpp"

namespace serrate::query {

/// Whether anything in the object depends on the part.
bool depends_on_part(const Object& object);

/// The share of what the node gives for these children, of which at least one depends on the part. It is `whole` for
/// a node that only packs or picks objects, which keep their own. Throws if the node needs all rows at once.
Share share_of(const Node& node, const std::vector<Object>& children);

/// Marks the result of a step, or each of several.
void set_share(Object& object, Share share);

/// Whether a rule says how that function treats rows, be it only to refuse.
bool has_splitting_rule(std::string_view function);

/// Throws the error of a query that cannot be split.
[[noreturn]] void refuse_split(const std::string& reason);

}  // namespace serrate::query
