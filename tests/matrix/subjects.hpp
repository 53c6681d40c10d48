// Opens a backend in each of the configurations that the matrix runs.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "cell.hpp"

namespace serrate::matrix {

struct BackendUnderTest {
  std::string name;
  std::vector<Subject> subjects;  ///< None if it is unusable. Their contexts live as long as the process.
  std::string detail;             ///< What it runs on, or why it cannot.
  bool ends_with_abi_1_0 = false;
  /// For the three modes of an operation. Each has every variant, and together they have every thread count of each.
  std::array<std::vector<Subject>, 3> by_mode;

  std::span<const Subject> subjects_for(const Case& tested, bool full) const;
};

/// Settings in `name` are kept. The others range over the plugin's variants and, for a host backend that has variants,
/// over several thread counts. A plugin with an optional entry that the engine calls also runs with "abi=1.0".
BackendUnderTest open_backend(const std::string& name);

/// The reference plugin that is installed with Serrate, whatever other plugin has its name. Throws if it is unusable.
const Subject& open_reference();

}  // namespace serrate::matrix
