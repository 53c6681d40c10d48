#include "compiled/source.hpp"

#include <algorithm>
#include <bit>
#include <serrate/sdk/plan.hpp>
#include <span>
#include <string_view>

#include "runtime/tuning.hpp"

namespace serrate::cuda::compiled {
namespace {

void append(std::string& text, std::string_view part) { text += part; }
void append(std::string& text, int number) { text += std::to_string(number); }

template <class... Parts>
std::string join(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

// About how many machine instructions one item takes.
int size_of(const serrate_instruction& step) {
  using enum sdk::OpInfo::Cost;
  const sdk::OpInfo info = sdk::op_info(step.op);
  if (info.arity == 0) return step.op == SERRATE_OP_CONSTANT ? 0 : 2;
  switch (info.cost) {
    case power:
      return 80;
    case elementary:
      return 40;
    case remainder:
      return 25;
    case division:
      return 10;
    case gather:
      return 4;
    default:
      return 1;
  }
}

class Writer {
 public:
  explicit Writer(const Job& job) : job_(job), program_(*job.program), plan_(program_) {
    find_needed();
    for (int k = 0; k < program_.instruction_count; ++k) {
      if (!needed_[k]) continue;
      body_ += join("    const auto v", k, " = ", expression(k), ";\n");
      size_ += size_of(program_.instructions[k]);
    }
    write_sink();
  }

  Source finish() && {
    if (source_.words.empty()) source_.words.push_back(0);
    const bool reduces = job_.goal == Goal::kReduce;
    int rows = kThreadItems;
    while (rows > kFewestCompiledRows && rows * size_ > kCompiledTurnSize) rows /= 2;
    const std::string call =
        reduces ? join("reduce<Program, ", job_.reducer, ", ", program_.instructions[program_.results[0]].type, ", ",
                       program_.present != SERRATE_NO_VALUE ? "true" : "false", ">(job")
                : join("run<Program, Goal{", static_cast<int>(job_.goal), "}>(spans, sinks");
    // clang-format off
    source_.text = join(
        "#include \"compiled/", reduces ? "reduce" : "run", ".cuh\"\n"
        "namespace serrate::cuda::compiled {\n"
        "struct Program {\n"
        "  static constexpr int kRows = ", rows, ";\n"
        "  static constexpr bool kUsesLists = ", source_.uses_lists ? "true" : "false", ";\n"
        "  template <class Taker>\n"
        "  static SERRATE_DEVICE void evaluate(const Items<kRows>& items, const uint64_t* w, Taker& sink) {\n",
        body_,
        "  }\n"
        "};\n"
        "extern \"C\" __global__ void __launch_bounds__(kBlockThreads, kCompiledBlocks) ", kKernelName, "(\n    ",
        reduces ? "const __grid_constant__ Reduction job" : "const Spans spans, const __grid_constant__ Sinks sinks",
        ", const serrate_lists lists,\n"
        "    const __grid_constant__ Arguments<", static_cast<int>(source_.words.size()), "> arguments) {\n"
        "  ", call, ", lists, arguments.words);\n"
        "}\n"
        "}\n");
    // clang-format on
    return std::move(source_);
  }

 private:
  void find_needed() {
    const Goal goal = job_.goal;
    for (int r = 0; r < program_.result_count && goal != Goal::kMark; ++r) needed_[program_.results[r]] = true;
    if (program_.present != SERRATE_NO_VALUE && goal != Goal::kStoreKept) needed_[program_.present] = true;
    for (int k = program_.instruction_count - 1; k >= 0; --k) {
      const serrate_instruction& step = program_.instructions[k];
      for (int which = 0; needed_[k] && which < sdk::operand_count(step.op); ++which) {
        needed_[sdk::operand(step, which)] = true;
      }
    }
  }

  std::string word(std::uint64_t value) {
    source_.words.push_back(value);
    return join("w[", static_cast<int>(source_.words.size()) - 1, "]");
  }

  std::string address(const void* memory) { return word(std::bit_cast<std::uint64_t>(memory)); }

  // Equal lengths share a word, so that gathers at one position share its check.
  std::string length(std::int64_t items) {
    const auto found = std::ranges::find(lengths_, items, &Length::items);
    return found != lengths_.end() ? found->name : lengths_.emplace_back(Length{items, word(items)}).name;
  }

  std::string place(const serrate_instruction& step) {
    const bool is_list = step.op == SERRATE_OP_LIST;
    if (program_.lists.offsets == nullptr) return is_list ? "list(items)" : "index(items)";
    source_.uses_lists = true;
    return is_list ? "list(items)" : join("rank(items, ", address(program_.lists.offsets), ")");
  }

  std::string read(const serrate_instruction& step) {
    const serrate_input& input = program_.inputs[step.immediate];
    const std::string from = address(input.data);
    if (step.op == SERRATE_OP_LOAD) return join("load<", input.dtype, ">(items, ", from, ")");
    const bool is_inside = program_.instructions[step.a].op == SERRATE_OP_LIST && input.length >= program_.lists.count;
    return join("gather<", input.dtype, ">(v", step.a, ", ", from, is_inside ? "" : ", " + length(input.length), ")");
  }

  std::string expression(int value) {
    const serrate_instruction& step = program_.instructions[value];
    switch (step.op) {
      case SERRATE_OP_CONSTANT:
        return join("constant<", step.type, ">(items, ", word(step.immediate), ")");
      case SERRATE_OP_INDEX:
        return "index(items)";
      case SERRATE_OP_LIST:
      case SERRATE_OP_RANK:
        return place(step);
      case SERRATE_OP_LOAD:
      case SERRATE_OP_GATHER:
        return read(step);
      case SERRATE_OP_SELECT:
        return join("select(v", step.a, ", v", step.b, ", v", step.c, ")");
      case SERRATE_OP_CAST:
        return join("cast<", step.type, ">(v", step.a, ")");
      case SERRATE_OP_NARROW:
        return join("narrow<", static_cast<int>(step.immediate), ">(v", step.a, ")");
      case SERRATE_OP_BITS:
        return join("bits<", step.type, ">(v", step.a, ")");
      default:
        return join("compute<", step.op, plan_.bits_show[value] ? ", true>(v" : ", false>(v", step.a,
                    sdk::operand_count(step.op) == 2 ? join(", v", step.b) : "", ")");
    }
  }

  void write_sink() {
    const Goal goal = job_.goal;
    if (goal == Goal::kStore || goal == Goal::kStoreKept) {
      body_ += "    const auto targets = sink.targets(items);\n";
      for (int r = 0; r < program_.result_count; ++r) {
        const serrate_output& output = job_.outputs[r];
        body_ +=
            join("    store<", output.dtype, ">(targets, ", address(output.data), ", v", program_.results[r], ");\n");
      }
      return;
    }
    body_ += "    sink.take(items";
    if (goal != Goal::kMark) body_ += join(", v", program_.results[0]);
    if (goal == Goal::kPrefix) body_ += ", " + address(job_.outputs[0].data);
    if (goal != Goal::kPrefix && goal != Goal::kAddUp) {
      body_ +=
          program_.present == SERRATE_NO_VALUE ? ", constant<SERRATE_BOOL>(items, 1)" : join(", v", program_.present);
    }
    body_ += ");\n";
  }

  struct Length {
    std::int64_t items;
    std::string name;
  };

  const Job& job_;
  const serrate_program& program_;
  const sdk::Plan plan_;
  bool needed_[SERRATE_MAX_INSTRUCTIONS] = {};
  std::vector<Length> lengths_;
  std::string body_;
  int size_ = 0;
  Source source_;
};

}  // namespace

bool is_compilable(const Job& job) {
  const serrate_program& program = *job.program;
  const auto is_small = [](std::int64_t length) { return length <= INT32_MAX; };
  return job.goal != Goal::kWeigh && is_small(program.length) && is_small(program.lists.count) &&
         std::ranges::all_of(std::span(program.inputs, program.input_count), is_small, &serrate_input::length);
}

Source write_source(const Job& job) { return Writer(job).finish(); }

}  // namespace serrate::cuda::compiled
