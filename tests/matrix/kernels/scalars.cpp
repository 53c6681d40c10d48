#include "scalars.hpp"

#include <fmt/format.h>

#include <numeric>
#include <serrate/sdk/types.hpp>
#include <unordered_set>

#include "call.hpp"

namespace serrate::matrix {
namespace {

// The program's first values are its operands. Each later instruction gets a row for each distinct set of them.
void add_rows(std::string& table, const Subject& reference, Program program) {
  const int first = std::ssize(program.inputs);
  program.results.resize(program.instructions.size());
  std::iota(program.results.begin(), program.results.end(), 0);
  const std::vector<Column> values = run(reference, map_call(program));
  for (int k = first; k < std::ssize(values); ++k) {
    const serrate_instruction& step = program.instructions[k];
    const std::string start =
        fmt::format("{},{},{},{}", op_text(step.op), dtype_text(step.operand_type), dtype_text(step.type),
                    step.op == SERRATE_OP_NARROW ? dtype_text(static_cast<int>(step.immediate)) : "");
    std::unordered_set<std::string> seen;
    for (std::int64_t i = 0; i < program.lists.length; ++i) {
      const auto hex = [&](int value) {
        return fmt::format("{:0{}x}", values[value].bits(i), 2 * sdk::item_size(values[value].dtype));
      };
      const int arity = sdk::op_info(step.op).arity;
      const std::string row = fmt::format("{},{},{},{},{}\n", start, hex(step.a), arity > 1 ? hex(step.b) : "",
                                          arity > 2 ? hex(step.c) : "", hex(k));
      if (seen.insert(row).second) table += row;
    }
  }
}

}  // namespace

std::string scalar_table(const std::vector<Case>& cases, const Subject& reference, std::uint64_t seed) {
  std::vector<serrate_op> ops{SERRATE_OP_SELECT, SERRATE_OP_CAST};
  ops.insert(ops.end(), operations().begin(), operations().end());
  std::string table;
  for (const serrate_op op : ops) {
    const std::string id = "map/" + (op == SERRATE_OP_CAST ? "convert" : op_text(op));
    if (std::ranges::find(cases, id, &Case::id) == cases.end()) continue;
    Random random(seed, id);
    for (const serrate_dtype type : kValueTypes) {
      const sdk::OpInfo info = sdk::op_info(op);
      if ((info.types >> type & 1U) == 0) continue;
      std::vector operands{operand(random, type)};
      if (info.arity > 1) operands.push_back(operand(random, type, std::ssize(special_values(type))));
      if (info.arity > 2) operands.push_back(operand(random, SERRATE_BOOL));
      Program program = loading(Lists(Shape{operands[0]->length()}), operands);
      if (op == SERRATE_OP_CAST) {
        program.convert_every_way(0);
      } else if (op == SERRATE_OP_SELECT) {
        program.select(2, 0, 1);
      } else {
        program.apply(op, 0, info.arity - 1);
      }
      add_rows(table, reference, program);
    }
  }
  if (table.empty()) throw std::runtime_error("no case of a scalar operation matches; they are named like map/sin");
  return "op,operand_type,type,immediate,a,b,c,result\n" + table;
}

}  // namespace serrate::matrix
