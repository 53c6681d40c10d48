#pragma once

#include <string_view>

#include "query/source_text.hpp"
#include "query/syntax.hpp"

namespace serrate::query {

/// How deeply brackets, unary operators and powers may nest. Other chains, such as `a + b + c` and `a.b[0].c`, may
/// have any length.
inline constexpr int nesting_limit = 200;

/// The longest query, in bytes.
inline constexpr std::size_t size_limit = 16 << 20;

/// Parses a query, in time linear in its length. `name` is what messages call the text, such as its path.
/// Throws an Error of kind `syntax`, worded by locate(). The result does not refer to `text`.
Query parse(std::string_view text, std::string_view name);

}  // namespace serrate::query
