// The table of functions that a query can call.
#pragma once

#include <span>

#include "query/arguments.hpp"

namespace serrate::query {

struct Function {
  std::string_view name;
  /// As Arguments takes it.
  std::string_view signature;
  Object (*call)(const Arguments&);
};

std::span<const Function> all_functions();

/// Throws, with a suggestion, if there is none.
const Function& find_function(std::string_view name);

}  // namespace serrate::query
