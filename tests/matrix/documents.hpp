// A report as a file. Whatever bytes a plugin put in its messages, the file is well formed.
#pragma once

#include "circumstances.hpp"
#include "report.hpp"

namespace serrate::matrix {

/// JUnit XML: a suite for each backend, and a test for each case and seed.
std::string to_junit(const Report& report);

/// One page that needs no other file: the circumstances, the table with each failed cell linked to its messages, and
/// the skipped cases with their reasons.
std::string to_html(const Report& report, const Circumstances& circumstances);

}  // namespace serrate::matrix
