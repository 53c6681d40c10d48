// Sums of flags, which need not be widened to integers first.
#pragma once

#include <optional>

#include "loops.hpp"

namespace serrate::cpu {

/// For a reduction that adds up a BOOL that was cast to INT64: its program, giving the BOOL instead.
std::optional<serrate_program> counted_flags(const serrate_reduce_args& args);

/// Counts the flags that are true and present, as INT64.
extern const Reducer kFlagCounter;

}  // namespace serrate::cpu
