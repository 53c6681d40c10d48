// Turns a graph into bytecode: orders its steps, routes values through the accumulators, and gives the rest slots.
#pragma once

#include "interpreter/bytecode.hpp"
#include "interpreter/graph.hpp"

namespace serrate::cuda {

/// Fills all of `code` but its sinks. False if the graph needs more than kMostSteps.
bool assemble(const Graph& graph, Bytecode& code);

}  // namespace serrate::cuda
