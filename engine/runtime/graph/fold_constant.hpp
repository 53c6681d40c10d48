#pragma once

#include <serrate/plugin.h>

#include <cstdint>

namespace serrate {

/// Runs one instruction on the host, with the bits that every backend would give.
std::uint64_t fold_constant(const serrate_instruction& instruction, std::uint64_t a, std::uint64_t b);

}  // namespace serrate
