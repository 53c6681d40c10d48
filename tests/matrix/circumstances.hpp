// Where, when and how a run was made, so that its report can be judged and repeated later.
#pragma once

#include <span>
#include <utility>

#include "options.hpp"

namespace serrate::matrix {

/// Each is a heading and its text.
using Circumstances = std::vector<std::pair<std::string, std::string>>;

/// `arguments` are the command's, without the program's name.
Circumstances circumstances_of(const Options& options, std::span<char*> arguments);

}  // namespace serrate::matrix
