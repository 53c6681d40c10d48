#pragma once

#include <string>
#include <string_view>

namespace serrate::python {

/// The docstring of a function in the query language's table, or nothing if it has none.
std::string summary_of(std::string_view function);

}  // namespace serrate::python
