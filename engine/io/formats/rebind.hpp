#pragma once

#include <span>
#include <string_view>

namespace serrate::files {

struct Binding {
  std::string_view symbol;
  void* function;
};

/// Has the loaded libraries whose file names begin with one of `libraries` call these functions, in place of those that
/// they import by these names. Where the system forbids that, it is let be. The functions must never be unloaded.
void rebind(std::span<const std::string_view> libraries, std::span<const Binding> bindings) noexcept;

}  // namespace serrate::files
