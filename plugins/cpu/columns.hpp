// Reducing the columns of a matrix that is stored by rows.
#pragma once

#include "context.hpp"

namespace serrate::cpu {

/// Runs a reduction if its lists are such columns: all are equally long, and the program gathers its inputs at
/// RANK * count + LIST. Returns whether they are.
bool reduce_columns(Context& context, const serrate_reduce_args& args);

}  // namespace serrate::cpu
