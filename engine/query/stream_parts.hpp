#pragma once

#include <serrate/array.hpp>

namespace serrate {

/// A part's rows in the type of its dataset, which `blank` has. Loads nothing.
Array widen_part(const Array& rows, const Array& blank);

}  // namespace serrate
