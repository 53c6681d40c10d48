#pragma once

#include <serrate/column_source.hpp>

namespace serrate {

/// Replaces the sources, whose rows are about to be joined, with ones that tell each other what is read. A column is
/// then decoded in all files at once, which keeps the threads busy where each file has few row groups.
void read_side_by_side(std::span<std::shared_ptr<const ColumnSource>* const> sources);

}  // namespace serrate
