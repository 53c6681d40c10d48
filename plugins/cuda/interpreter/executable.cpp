#include "interpreter/executable.hpp"

#include <algorithm>
#include <serrate/sdk/types.hpp>
#include <stdexcept>

#include "interpreter/assemble.hpp"

namespace serrate::cuda {

Executable::Executable(Context& context, const Job& job, const std::function<void(Graph&)>& consume)
    : context_(context) {
  const serrate_program& program = *job.program;
  code_.sinks = job.sinks;
  if (try_assembling(program, consume)) return;

  std::vector<std::int32_t> values(program.results, program.results + program.result_count);
  if (program.present != SERRATE_NO_VALUE) values.push_back(program.present);
  std::vector<serrate_output> outputs;
  std::vector<serrate_input> inputs;
  std::vector<serrate_instruction> loads;
  std::vector<std::int32_t> results;
  for (const std::int32_t value : values) {
    const std::uint8_t type = program.instructions[value].type;
    char* memory = results_.emplace_back(context, program.length * sdk::item_size(type)).get();
    results.push_back(static_cast<std::int32_t>(loads.size()));
    loads.push_back({.op = SERRATE_OP_LOAD, .type = type, .operand_type = type, .immediate = inputs.size()});
    inputs.push_back({.data = memory, .length = program.length, .dtype = type});
    outputs.push_back({.data = memory, .dtype = type});
  }
  evaluate_slowly(context, program, values, outputs);

  serrate_program loader = program;
  loader.instructions = loads.data();
  loader.inputs = inputs.data();
  loader.results = results.data();
  loader.instruction_count = loader.input_count = static_cast<std::int32_t>(loads.size());
  if (program.present != SERRATE_NO_VALUE) loader.present = results.back();
  if (!try_assembling(loader, consume)) throw std::runtime_error("this GPU has too little shared memory");
}

bool Executable::try_assembling(const serrate_program& program, const std::function<void(Graph&)>& consume) {
  Graph graph(program);
  consume(graph);
  return assemble(graph, code_) && slots_start(code_.sinks) + code_.slot_bytes <= context_.shared_bytes();
}

// Smaller blocks, once shared memory limits occupancy, leave less of it unused.
int Executable::block_warps() const {
  const int room = context_.shared_bytes() / kInterpreterBlocks;
  const int start = slots_start(code_.sinks);
  int warps = kBlockWarps;
  while (warps > 1 && warps * code_.slot_bytes > std::max(room, start)) warps /= 2;
  return warps;
}

std::size_t Executable::shared_bytes() const { return slots_start(code_.sinks) + block_warps() * code_.slot_bytes; }

}  // namespace serrate::cuda
