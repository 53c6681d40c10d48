// A report as a file. Whatever bytes a plugin put in its messages, the file is well formed.
#pragma once

#include "report.hpp"

namespace serrate::matrix {

/// JUnit XML: a suite for each backend, and a test for each case and seed.
std::string to_junit(const Report& report);

/// One page that needs no other file: the table, with each failed cell linked to its messages.
std::string to_html(const Report& report);

}  // namespace serrate::matrix
