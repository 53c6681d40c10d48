// Keeps what belongs to one particle from being computed for each pair that it is in.
#pragma once

#include <serrate/array.hpp>

namespace serrate::vectors {

/// The same numbers. If they are a formula of columns that were all gathered at the same positions, they become a
/// gather of that formula of the columns: `cos(phi[first])` becomes `cos(phi)[first]`. The planner caches an expensive
/// value whose items a gather repeats, and otherwise computes only the items that are read.
Array before_gathers(const Array& numbers);

}  // namespace serrate::vectors
