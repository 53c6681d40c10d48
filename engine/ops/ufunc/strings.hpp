// Comparing strings pair by pair.
#pragma once

#include "layout/content.hpp"

namespace serrate {

/// `literal`, if not null, is the text of every string of `b`.
Buffer equal_strings(const List& a, const List& b, const std::string* literal);

/// Negative where `a` sorts first, and 0 where they are equal. The order is that of their bytes.
Buffer compare_strings(const List& a, const List& b);

}  // namespace serrate
