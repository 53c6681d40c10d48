#pragma once

#include <serrate/array.hpp>

namespace serrate {

/// The pieces of one dataset, end to end. Those of one type keep it, and others are widened as by concatenate() or, if
/// they are JSON, as the rows of one file are.
Array join_rows(const std::vector<Array>& pieces, bool are_json = false);

}  // namespace serrate
