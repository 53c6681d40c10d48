// The program in this folder uses every name, option and default argument of version 0.1.0's headers, and must go on
// compiling and passing as it is. Add to it for a new release; a change to a line of it breaks someone's program.
//
// Structs are filled both by name and in order, since users do both.
#pragma once

#include <gtest/gtest.h>

#include <serrate/io.hpp>
#include <string>

namespace released {

inline serrate::Array json(std::string_view text) { return serrate::from_json(text); }

/// JSON without spaces.
inline std::string text(const serrate::Value& value) {
  std::string result = serrate::to_json(value);
  std::erase(result, ' ');
  return result;
}

inline std::string text(const serrate::Array& array) { return text(array.to_list()); }

}  // namespace released
