// Opens a backend in each of the configurations that the matrix runs.
#pragma once

#include <string>
#include <vector>

#include "cell.hpp"

namespace serrate::matrix {

struct BackendUnderTest {
  std::string name;
  std::vector<Subject> subjects;  ///< None if it is unusable. Their contexts live as long as the process.
  std::string detail;             ///< What it runs on, or why it cannot.
};

/// Settings in `name` are kept. The others range over the plugin's variants and, for a host backend that has variants,
/// over several thread counts.
BackendUnderTest open_backend(const std::string& name);

}  // namespace serrate::matrix
