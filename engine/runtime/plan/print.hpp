#pragma once

#include <string>

#include "runtime/graph/buffer.hpp"

namespace serrate {

/// A table of the steps that computing these buffers has yet to take. It runs nothing.
std::string print_plan(std::span<const Buffer> buffers);

}  // namespace serrate
