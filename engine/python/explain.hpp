#pragma once

#include "runtime/graph/origin.hpp"

namespace serrate::python {

/// The line of the user's code that has called into the package, or null if there is none. Needs the GIL.
std::shared_ptr<const SourceLine> calling_line();

}  // namespace serrate::python
