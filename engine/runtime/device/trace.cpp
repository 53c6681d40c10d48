#include "runtime/device/trace.hpp"

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <cstdio>
#include <serrate/sdk/plan.hpp>
#include <serrate/sdk/types.hpp>
#include <vector>

#include "base/table.hpp"
#include "base/text.hpp"

namespace serrate {
namespace {

using Words = std::span<const std::uint64_t>;

std::string extent(std::int64_t length, const serrate_lists& lists, std::string_view noun = "item") {
  return counted(length, noun) + (lists.offsets == nullptr ? "" : " in " + counted(lists.count, "list"));
}

std::string operands(const serrate_program& program, const serrate_instruction& step) {
  switch (step.op) {
    case SERRATE_OP_CONSTANT:
      return " " + word_text(step.type, step.immediate);
    case SERRATE_OP_LIST:
    case SERRATE_OP_RANK:
      return " in " + counted(program.lists.count, "list");
    case SERRATE_OP_LOAD:
    case SERRATE_OP_GATHER: {
      const serrate_input& input = program.inputs[step.immediate];
      return fmt::format(" input {} ({} * {}){}", step.immediate, input.length, dtype_text(input.dtype),
                         step.op == SERRATE_OP_GATHER ? fmt::format(" at v{}", step.a) : "");
    }
    case SERRATE_OP_SELECT:
      return fmt::format(" v{} if v{} else v{}", step.a, step.c, step.b);
    case SERRATE_OP_NARROW:
      return fmt::format(" v{} to {}", step.a, dtype_text(static_cast<int>(step.immediate)));
    default:
      std::string text;
      for (int k = 0; k < sdk::operand_count(step.op); ++k) text += fmt::format(" v{}", sdk::operand(step, k));
      return text;
  }
}

// To follow the kernel's line. With `outputs`, each result has the dtype that it is stored as.
std::string program_text(const serrate_program& program, Words values, const serrate_output* outputs = nullptr) {
  std::vector<std::string> results;
  for (int r = 0; r < program.result_count; ++r) {
    results.push_back(fmt::format("v{}", program.results[r]));
    if (outputs != nullptr) results.back() += std::string(" as ") + dtype_text(outputs[r].dtype);
  }
  Table lines;
  for (int k = 0; k < program.instruction_count; ++k) {
    const serrate_instruction& step = program.instructions[k];
    lines.push_back(
        {fmt::format("  v{}: {} = {}{}", k, dtype_text(step.type), op_text(step.op), operands(program, step))});
    if (values.empty()) continue;
    lines.back().push_back(word_text(step.type, values[k]));
    if (step.type == SERRATE_FLOAT32 || step.type == SERRATE_FLOAT64) {
      lines.back().back() += fmt::format(" (0x{:0{}x})", values[k], 2 * sdk::item_size(step.type));
    }
  }
  return fmt::format("\n{}\n  results: {}{}", aligned(lines),
                     results.empty() ? "none" : fmt::to_string(fmt::join(results, ", ")),
                     program.present == SERRATE_NO_VALUE ? "" : fmt::format("; present: v{}", program.present));
}

}  // namespace

void trace(std::string_view backend, std::string_view call) {
  std::fputs(fmt::format("[{}] {}\n", printable(backend), call).c_str(), stderr);
}

std::string describe_call(const serrate_map_args& args, Words values) {
  return "map " + counted(args.program->length, "item") + program_text(*args.program, values, args.outputs);
}

std::string describe_call(const serrate_scan_args& args, Words values) {
  return "scan " + extent(args.program->length, args.lists) + (args.leading_zero != 0 ? ", leading zero" : "") +
         program_text(*args.program, values);
}

std::string describe_call(const serrate_compact_args& args, Words values) {
  return "compact " + extent(args.program->length, args.lists) + program_text(*args.program, values, args.outputs);
}

std::string describe_call(const serrate_reduce_args& args, Words values) {
  return fmt::format("reduce {}, {}{}{}", extent(args.program->length, args.lists), reducer_text(args.reducer),
                     args.found != nullptr ? ", found" : "", program_text(*args.program, values));
}

std::string describe_call(const serrate_histogram_args& args, Words values) {
  return fmt::format("histogram {}, {} from {} to {}{}", counted(args.program->length, "item"),
                     counted(args.bins, "bin"), args.low, args.high, program_text(*args.program, values));
}

std::string describe_call(const serrate_sort_args& args) {
  return fmt::format("sort {}, {}, {}, {}", extent(args.values.length, args.lists), dtype_text(args.values.dtype),
                     args.descending != 0 ? "descending" : "ascending", args.positions != 0 ? "positions" : "values");
}

std::string describe_call(const serrate_scatter_args& args) {
  return fmt::format("scatter {} into {}", counted(args.length, "item"), args.output_length);
}

std::string describe_call(const serrate_search_args& args) {
  return fmt::format("search {} for {}, {}", extent(args.sorted_length, args.sorted_lists),
                     counted(args.needle_length, "needle"), args.right != 0 ? "right" : "left");
}

std::string describe_copy(std::size_t bytes, serrate_copy_kind kind) {
  return fmt::format("copy {} {}", counted(static_cast<long long>(bytes), "byte"),
                     std::array{"from the host", "to the host", "within"}.at(kind));
}

std::string describe_download(std::span<const serrate_download> ranges) {
  std::size_t bytes = 0;
  for (const serrate_download& range : ranges) bytes += range.bytes;
  return fmt::format("download_together {} in {}", counted(static_cast<long long>(bytes), "byte"),
                     counted(std::ssize(ranges), "range"));
}

const char* dtype_text(int dtype) {
  static constexpr std::array kNames = {"bool",  "int64", "uint64", "float32", "float64", "int8",
                                        "int16", "int32", "uint8",  "uint16",  "uint32",  "float16"};
  return kNames.at(dtype);
}

std::string op_text(int op) {
  std::string words;
  for (const char letter : std::string_view(sdk::op_info(op).name)) {
    if (std::isupper(letter) != 0 && !words.empty()) words += '_';
    words += static_cast<char>(std::tolower(letter));
  }
  return words;
}

std::string reducer_text(int reducer) {
  return std::array{"sum", "product", "min", "max", "argmin", "argmax", "complex_product"}.at(reducer);
}

std::string word_text(int type, std::uint64_t word) {
  return type == SERRATE_FLOAT32   ? fmt::to_string(sdk::from_word<float>(word))
         : type == SERRATE_FLOAT64 ? fmt::to_string(sdk::from_word<double>(word))
         : type == SERRATE_INT64   ? fmt::to_string(sdk::from_word<std::int64_t>(word))
                                   : fmt::to_string(word);
}

}  // namespace serrate
