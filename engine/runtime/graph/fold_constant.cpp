// A file of its own, because it instantiates all of the SDK's math.
#include "runtime/graph/fold_constant.hpp"

#include <serrate/sdk/boundary.hpp>
#include <serrate/sdk/evaluate.hpp>

namespace serrate {

std::uint64_t fold_constant(const serrate_instruction& instruction, std::uint64_t a, std::uint64_t b) {
  if (instruction.op == SERRATE_OP_CAST && instruction.type == instruction.operand_type) return a;
  const sdk::DefaultFloatMode mode;
  const serrate_input no_input{};
  return sdk::evaluate(instruction, &no_input, {}, a, b, 0);
}

}  // namespace serrate
