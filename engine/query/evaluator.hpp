#pragma once

#include "ops/table/object.hpp"
#include "query/syntax.hpp"

namespace serrate::query {

/// Runs a parsed query; `text` is for messages. If an input is one part of some rows, then each value is marked with
/// its share, and a step whose parts could not be combined is an error.
Object evaluate(const Query& query, std::string_view text, const std::map<std::string, Object>& inputs,
                const QueryOptions& options);

}  // namespace serrate::query
