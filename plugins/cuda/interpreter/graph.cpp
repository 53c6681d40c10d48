#include "interpreter/graph.hpp"

#include <algorithm>
#include <bit>
#include <serrate/sdk/plan.hpp>
#include <serrate/sdk/scalar.hpp>
#include <span>
#include <utility>

namespace serrate::cuda {
namespace {

struct Entry {
  int op;
  int type;
  Handler handler;
  Handler swapped = kNone;
};

#define SERRATE_ENTRY(NAME, OPCODE, Op, T, SWAPPED) {OPCODE, sdk::kValueType<T>, NAME, SWAPPED},
constexpr Entry kBinaryEntries[] = {SERRATE_BINARY_HANDLERS(SERRATE_ENTRY)};
#undef SERRATE_ENTRY
#define SERRATE_ENTRY(NAME, OPCODE, Op, T, ...) {OPCODE, sdk::kValueType<T>, NAME},
constexpr Entry kUnaryEntries[] = {SERRATE_UNARY_HANDLERS(SERRATE_ENTRY)};
constexpr Entry kCommonEntries[] = {SERRATE_COMMON_HANDLERS(SERRATE_ENTRY)};
#undef SERRATE_ENTRY
// Keyed by the result's type in place of an opcode.
#define SERRATE_ENTRY(NAME, From, To) {sdk::kValueType<To>, sdk::kValueType<From>, NAME},
constexpr Entry kCastEntries[] = {SERRATE_CAST_HANDLERS(SERRATE_ENTRY)};
#undef SERRATE_ENTRY

const Entry* find(std::span<const Entry> entries, int op, int type) {
  const auto found = std::ranges::find_if(entries, [&](const Entry& e) { return e.op == op && e.type == type; });
  return found == entries.end() ? nullptr : &*found;
}

// Truth tables, in which bit 2 a + b is the result.
constexpr int kFirst = 0b1100;
constexpr int kSecond = 0b1010;

int truth_table(int op) {
  switch (op) {
    case SERRATE_OP_AND:
      return kFirst & kSecond;
    case SERRATE_OP_OR:
      return kFirst | kSecond;
    case SERRATE_OP_EQUAL:
      return ~(kFirst ^ kSecond);
    case SERRATE_OP_LESS:
      return ~kFirst & kSecond;
    case SERRATE_OP_LESS_EQUAL:
      return ~kFirst | kSecond;
    default:
      return kFirst ^ kSecond;
  }
}

Handler offset(Handler first, int by) { return static_cast<Handler>(first + by); }
Handler sized(Handler family, int dtype) { return offset(family, std::countr_zero<unsigned>(sdk::item_size(dtype))); }
Handler by_width(Handler narrow, Width width) { return offset(narrow, width == Width::kWide ? 1 : 0); }
bool is_float(int type) { return type == SERRATE_FLOAT32 || type == SERRATE_FLOAT64; }

Width width_of(int type) {
  return type == SERRATE_BOOL ? Width::kFlags : type == SERRATE_FLOAT32 ? Width::kNarrow : Width::kWide;
}

// Whether the machine may leave a NaN that the ABI defines as canonical.
bool needs_settling(const serrate_instruction& step) {
  return is_float(step.type) && sdk::op_info(step.op).kind == sdk::OpInfo::Kind::arithmetic;
}

bool ignores_sign(int op) {
  return op == SERRATE_OP_ADD || op == SERRATE_OP_SUBTRACT || op == SERRATE_OP_MULTIPLY || op == SERRATE_OP_EQUAL ||
         op == SERRATE_OP_NOT_EQUAL || op == SERRATE_OP_AND || op == SERRATE_OP_OR || op == SERRATE_OP_XOR ||
         op == SERRATE_OP_SHIFT_LEFT;
}

}  // namespace

Graph::Graph(const serrate_program& program) : program_(program), exact_values_(program.instruction_count, kNoValue) {
  nodes_.reserve(2 * static_cast<std::size_t>(program.instruction_count + program.result_count));
  values_.reserve(program.instruction_count);
  for (int k = 0; k < program.instruction_count; ++k) values_.push_back(translate(program.instructions[k]));
  overlap_gathers();
}

// Makes gathers asynchronous where many can start together. An asynchronous copy serves lanes one by one where they
// read the same item, so that excludes gathers at LIST.
void Graph::overlap_gathers() {
  std::vector<Node*> chosen;
  std::vector<bool> waits(nodes_.size());  // For one of the chosen.
  const auto is_waiting = [&](Value value) { return value != kNoValue && waits[value]; };
  for (std::size_t k = 0; k < nodes_.size(); ++k) {
    Node& node = nodes_[k];
    waits[k] = is_waiting(node.a) || is_waiting(node.b) || is_waiting(node.condition);
    if (waits[k] || node.handler != kGather4 || node.a == list_) continue;
    if (program_.inputs[node.detail].length < kLeastOverlappedLength) continue;
    waits[k] = true;
    chosen.push_back(&node);
  }
  if (std::ssize(chosen) < kLeastOverlappedGathers) return;
  for (Node* node : chosen) node->handler = kStartGather4;
}

Value Graph::add(const Node& node) {
  Node added = node;
  added.b = operand(node.b);
  added.a = operand(node.a);
  nodes_.push_back(added);
  return static_cast<Value>(nodes_.size()) - 1;
}

// Each use of a constant gets its own, since making one again is cheaper than keeping it.
Value Graph::operand(Value value) {
  if (value == kNoValue || !nodes_[value].is_constant()) return value;
  nodes_.push_back(Node(nodes_[value]));
  return static_cast<Value>(nodes_.size()) - 1;
}

Value Graph::constant(Width width, std::uint64_t word) {
  if (width == Width::kFlags && word != 0) word = kAllFlags;
  return add({.handler = offset(kConstantFlags, static_cast<int>(width)), .width = width, .immediate = word});
}

Value Graph::present() {
  return program_.present == SERRATE_NO_VALUE ? constant(Width::kFlags, 1) : values_[program_.present];
}

Value Graph::exact(int instruction) {
  const Value value = values_[instruction];
  if (!needs_settling(program_.instructions[instruction])) return value;
  if (exact_values_[instruction] == kNoValue) {
    const Width width = nodes_[value].width;
    exact_values_[instruction] = add({.handler = by_width(kCanonicalFloat, width), .width = width, .a = value});
  }
  return exact_values_[instruction];
}

void Graph::store(Handler family, const serrate_output* outputs) {
  for (int r = 0; r < program_.result_count; ++r) {
    const int dtype = outputs[r].dtype;
    Value value = exact_result(r);
    if (dtype == SERRATE_BOOL) {
      value = add({.handler = kFlagsToNarrow, .width = Width::kNarrow, .a = value, .immediate = 1});
    } else if (dtype > SERRATE_FLOAT64) {
      value = add({.handler = dtype == SERRATE_FLOAT16 ? kToHalf : kLowHalf, .width = Width::kNarrow, .a = value});
    }
    consume({.handler = sized(family, dtype), .a = value, .immediate = std::bit_cast<std::uint64_t>(outputs[r].data)});
  }
}

void Graph::count(const Job& job) {
  const bool weighted = job.goal == Goal::kWeigh;
  const int type = result_type(0);
  Value slot = result(0);
  if (type == SERRATE_FLOAT32) slot = add({.handler = kFloatToDouble, .width = Width::kWide, .a = slot});
  if (type != SERRATE_INT64) {
    slot = add({.handler = kBin, .width = Width::kWide, .a = slot, .immediate = sdk::to_word(job.sinks.bins.count)});
  }
  consume({.handler = weighted ? kWeigh : kCount,
           .a = slot,
           .b = weighted ? result(1) : kNoValue,
           .condition = present(),
           .general = weighted});
}

void Graph::reach(const Job& job) {
  switch (job.goal) {
    case Goal::kStore:
      return store(kStore1, job.outputs);
    case Goal::kMark:
      return consume({.handler = kMark, .a = present()});
    case Goal::kStoreKept:
      return store(kStoreKept1, job.outputs);
    case Goal::kAddUp:
      return consume({.handler = kAddUp, .a = result(0)});
    case Goal::kPrefix:
      return consume(
          {.handler = kPrefix, .a = result(0), .immediate = std::bit_cast<std::uint64_t>(job.outputs[0].data)});
    default:
      return count(job);
  }
}

void Graph::hold(Value value, std::uint64_t neutral) {
  held_[0] = value;
  if (program_.present == SERRATE_NO_VALUE) return;
  held_ = {select(present(), value, constant(nodes_[value].width, neutral)), present()};
}

Value Graph::translate(const serrate_instruction& step) {
  switch (step.op) {
    case SERRATE_OP_CONSTANT:
      return constant(width_of(step.type), step.immediate);
    case SERRATE_OP_INDEX:
      return add({.handler = kIndex, .width = Width::kWide});
    case SERRATE_OP_LIST:
      return list();
    case SERRATE_OP_RANK: {
      const Value index = add({.handler = kIndex, .width = Width::kWide});
      if (program_.lists.offsets == nullptr) return index;
      const Value start = load({program_.lists.offsets, 0, SERRATE_INT64, 0}, SERRATE_MAX_INPUTS, list());
      return inline_binary(SERRATE_OP_SUBTRACT, SERRATE_INT64, index, start);
    }
    case SERRATE_OP_LOAD:
    case SERRATE_OP_GATHER:
      return load(program_.inputs[step.immediate], static_cast<int>(step.immediate),
                  step.op == SERRATE_OP_LOAD ? kNoValue : values_[step.a]);
    case SERRATE_OP_SELECT: {
      const Value a = exact(step.a);
      return select(values_[step.c], a, exact(step.b));
    }
    case SERRATE_OP_CAST:
      return cast(step);
    case SERRATE_OP_NARROW:
      if (step.operand_type != SERRATE_INT64) return general(step, values_[step.a], kNoValue);
      return widen(add({.handler = kLowHalf, .width = Width::kNarrow, .a = values_[step.a]}),
                   static_cast<int>(step.immediate));
    case SERRATE_OP_BITS:
      if (step.operand_type == SERRATE_FLOAT32) return widen(exact(step.a), SERRATE_UINT32);
      if (step.type != SERRATE_FLOAT32) return exact(step.a);
      return add({.handler = kLowHalf, .width = Width::kNarrow, .a = values_[step.a]});
    case SERRATE_OP_MINIMUM:
    case SERRATE_OP_MAXIMUM:
    case SERRATE_OP_COPYSIGN: {
      const Value a = exact(step.a);
      return binary(step, a, exact(step.b));
    }
    default:
      return sdk::operand_count(step.op) == 1 ? unary(step) : binary(step, values_[step.a], values_[step.b]);
  }
}

Value Graph::list() {
  if (program_.lists.offsets == nullptr) return constant(Width::kWide, 0);
  if (list_ == kNoValue) list_ = add({.handler = kList, .width = Width::kWide});
  return list_;
}

Value Graph::load(const serrate_input& input, int number, Value position) {
  const Value item = add({.handler = sized(position == kNoValue ? kLoad1 : kGather1, input.dtype),
                          .width = sdk::item_size(input.dtype) == 8 ? Width::kWide : Width::kNarrow,
                          .a = position,
                          .immediate = std::bit_cast<std::uint64_t>(input.data),
                          .detail = static_cast<std::uint8_t>(number)});
  if (input.dtype == SERRATE_BOOL) return add({.handler = kNonZero, .width = Width::kFlags, .a = item});
  if (input.dtype == SERRATE_FLOAT16) return add({.handler = kFromHalf, .width = Width::kNarrow, .a = item});
  return input.dtype <= SERRATE_FLOAT64 ? item : widen(item, input.dtype);
}

Value Graph::widen(Value narrow, int dtype) {
  return add({.handler = dtype >= SERRATE_UINT8 ? kWidenUnsigned : kWidenSigned,
              .width = Width::kWide,
              .a = narrow,
              .detail = static_cast<std::uint8_t>(32 - 8 * sdk::item_size(dtype))});
}

Value Graph::logic(int table, Value a, Value b) {
  const int transposed = (table & 0b1001) | (table & 0b0100) >> 1 | (table & 0b0010) << 1;
  return add({.handler = kLogic,
              .width = Width::kFlags,
              .a = a,
              .b = b,
              .detail = static_cast<std::uint8_t>(table),
              .swapped = b == kNoValue ? kNone : kLogic,
              .swapped_detail = static_cast<std::uint8_t>(transposed)});
}

Value Graph::select(Value condition, Value a, Value b) {
  const Width width = nodes_[a].width;
  if (width == Width::kFlags) {
    const Value chosen = logic(kFirst & kSecond, condition, a);
    return logic(kFirst | kSecond, chosen, logic(~kFirst & kSecond, condition, b));
  }
  const Handler handler = width == Width::kWide ? kSelectWide : kSelectNarrow;
  Node node{.handler = handler, .width = width, .a = a, .b = b, .condition = condition};
  if (nodes_[a].is_constant()) {
    std::swap(node.a, node.b);
    node.detail = kAllFlags;
  }
  if (nodes_[node.b].is_constant()) {
    node.handler = offset(handler, 1);
    node.immediate = nodes_[std::exchange(node.b, kNoValue)].immediate;
  } else {
    node.swapped = handler;
    node.swapped_detail = node.detail ^ kAllFlags;
  }
  return add(node);
}

Value Graph::cast(const serrate_instruction& step) {
  const Value a = values_[step.a];
  const Width width = width_of(step.type);
  if (step.type == SERRATE_BOOL) {
    return inline_binary(SERRATE_OP_NOT_EQUAL, step.operand_type, a, constant(nodes_[a].width, 0));
  }
  if (step.operand_type == SERRATE_BOOL) {
    const std::uint64_t one = !is_float(step.type) ? 1 : width == Width::kWide ? sdk::to_word(1.0) : sdk::to_word(1.0F);
    return add({.handler = by_width(kFlagsToNarrow, width), .width = width, .a = a, .immediate = one});
  }
  if (!is_float(step.type) && !is_float(step.operand_type)) return a;
  const Entry* entry = find(kCastEntries, step.type, step.operand_type);
  return entry != nullptr ? add({.handler = entry->handler, .width = width, .a = a}) : general(step, a, kNoValue);
}

Value Graph::unary(const serrate_instruction& step) {
  const Value a = values_[step.a];
  if (step.type == SERRATE_BOOL) return logic(~kFirst, a, kNoValue);
  if (step.op == SERRATE_OP_NOT) {
    return inline_binary(SERRATE_OP_XOR, step.type, a, constant(Width::kWide, ~std::uint64_t{0}));
  }
  const Entry* entry = find(kUnaryEntries, step.op, step.type);
  if (entry == nullptr) return general(step, a, kNoValue);
  return add({.handler = entry->handler, .width = width_of(step.type), .a = a});
}

Value Graph::binary(const serrate_instruction& step, Value a, Value b) {
  if (step.operand_type == SERRATE_BOOL) return logic(truth_table(step.op), a, b);
  if (step.operand_type == SERRATE_UINT64 && (step.op == SERRATE_OP_LESS || step.op == SERRATE_OP_LESS_EQUAL)) {
    const Value sign = constant(Width::kWide, std::uint64_t{1} << 63);
    const Value signed_a = inline_binary(SERRATE_OP_XOR, SERRATE_INT64, a, sign);
    return inline_binary(step.op, SERRATE_INT64, signed_a, inline_binary(SERRATE_OP_XOR, SERRATE_INT64, b, sign));
  }
  const Value value = inline_binary(step.op, step.operand_type, a, b);
  return value != kNoValue ? value : general(step, a, b);
}

// kNoValue if the operation has no handler of its own.
Value Graph::inline_binary(int op, int type, Value a, Value b) {
  const Width width = sdk::op_info(op).is_comparison() ? Width::kFlags : width_of(type);
  if (is_float(type)) {
    const Handler square = by_width(kSquareFloat, width);
    if (op == SERRATE_OP_MULTIPLY && a == b) return add({.handler = square, .width = width, .a = a});
    // Squaring a loaded value as it is read saves a step, and a slot for the other term.
    if (op == SERRATE_OP_ADD && nodes_[b].handler == square && nodes_[nodes_[b].a].is_asynchronous()) {
      return add({.handler = by_width(kAddSquareFloat, width), .width = width, .a = a, .b = nodes_[b].a});
    }
  }
  const Entry* entry = find(kBinaryEntries, op, type == SERRATE_UINT64 && ignores_sign(op) ? SERRATE_INT64 : type);
  if (entry == nullptr) return kNoValue;
  Node node{.handler = entry->handler, .width = width, .a = a, .b = b, .swapped = entry->swapped};
  if (nodes_[a].is_constant() && node.swapped != kNone) {
    std::swap(node.a, node.b);
    std::swap(node.handler, node.swapped);
  }
  if (nodes_[node.b].is_constant()) {
    node.handler = offset(node.handler, 1);
    node.swapped = kNone;
    node.immediate = nodes_[std::exchange(node.b, kNoValue)].immediate;
  }
  return add(node);
}

Value Graph::general(const serrate_instruction& step, Value a, Value b) {
  const Entry* entry = find(kCommonEntries, step.op, step.operand_type);
  const GeneralOperation operation{step.op, step.type, step.operand_type, static_cast<std::uint8_t>(step.immediate)};
  return add({.handler = entry != nullptr ? entry->handler : kGeneral,
              .width = width_of(step.type),
              .a = a,
              .b = b,
              .immediate = std::bit_cast<std::uint64_t>(operation),
              .general = true});
}

}  // namespace serrate::cuda
