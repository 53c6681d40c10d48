#pragma once

#include <serrate/array.hpp>

#include "layout/content.hpp"

namespace serrate {

/// What int64 beside uint64 becomes: float64 as in NumPy, or uint64 as in one JSON file.
enum class MixedSigns { real, natural };

/// The pieces of one dataset, end to end. Records have the fields of all pieces, missing in those that lack them, and
/// numbers and times widen. A value that the wider dtype would change is an error when its column is loaded.
Content join_pieces(const std::vector<Content>& pieces, MixedSigns signs = MixedSigns::real);

/// The same for the rows of some files and of `empty` ones. Those add the fields that the others lack, and widen none,
/// since a writer with no values often guesses their type.
Content join_pieces(const std::vector<Content>& pieces, const std::vector<Content>& empty, MixedSigns signs);

Array join_rows(const std::vector<Array>& pieces);

}  // namespace serrate
