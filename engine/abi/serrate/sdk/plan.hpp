// Facts about a program that an interpreter wants before it runs: how long values live, and whose NaN bits show.
#pragma once

#include <serrate/plugin.h>

#include <cstdint>
#include <serrate/sdk/opcodes.hpp>

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {

/// How many of a, b and c an operation reads.
inline int operand_count(int op) { return op_info(op).arity; }

inline int operand(const serrate_instruction& step, int which) {
  return which == 0 ? step.a : which == 1 ? step.b : step.c;
}

struct Plan {
  /// The last instruction that reads each value; instruction_count for a result or `present`.
  std::int16_t last_use[SERRATE_MAX_INSTRUCTIONS];
  /// A register for each value. It is never that of the value's own operands.
  std::uint8_t slot[SERRATE_MAX_INSTRUCTIONS];
  /// False where only arithmetic and comparisons read the value, so that its NaN need not be canonical.
  bool bits_show[SERRATE_MAX_INSTRUCTIONS];
  int slot_count = 0;
  bool uses_lists = false;

  explicit Plan(const serrate_program& program) {
    find_uses(program);
    assign_slots(program);
  }

  /// Call it again after changing last_use.
  void assign_slots(const serrate_program& program) {
    std::int16_t busy_until[SERRATE_MAX_INSTRUCTIONS];
    slot_count = 0;
    for (int k = 0; k < program.instruction_count; ++k) {
      int free = 0;
      while (free < slot_count && busy_until[free] >= k) ++free;
      if (free == slot_count) ++slot_count;
      busy_until[free] = last_use[k];
      slot[k] = static_cast<std::uint8_t>(free);
    }
  }

 private:
  void find_uses(const serrate_program& program) {
    const int count = program.instruction_count;
    for (int k = 0; k < count; ++k) {
      const serrate_instruction& step = program.instructions[k];
      const OpInfo info = op_info(step.op);
      uses_lists |= step.op == SERRATE_OP_LIST || step.op == SERRATE_OP_RANK;
      last_use[k] = static_cast<std::int16_t>(k);
      bits_show[k] = false;
      for (int which = 0; which < info.arity; ++which) use(operand(step, which), k, info.reads_nan_bits);
    }
    for (int r = 0; r < program.result_count; ++r) use(program.results[r], count, true);
    if (program.present != SERRATE_NO_VALUE) use(program.present, count, true);
  }

  void use(int value, int reader, bool shows) {
    last_use[value] = static_cast<std::int16_t>(reader);
    bits_show[value] |= shows;
  }
};

}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
